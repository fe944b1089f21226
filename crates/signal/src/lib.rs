//! Actors for sampled signals. A token is one frame of all channels, in `f32` or complex `f32`.

mod digital;
mod filter;
mod frame;
mod io;
mod ops;

use tidemill_engine::Definition;

/// Every actor of this library.
pub fn actors() -> Vec<fn() -> Definition> {
    [io::ACTORS, filter::ACTORS, ops::ACTORS, digital::ACTORS].concat()
}
