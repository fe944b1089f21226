//! Actors for tables. A token is a whole [`Table`], or one chunk of a table that is streamed.

mod column;
mod fit;
pub mod formula;
mod io;
mod memory;
mod relate;
mod rows;
pub mod shape;
mod show;
pub mod stack;
mod store;
mod table;

pub use column::Column;
pub use io::{Files, Source, gathered};
pub use table::{BATCH_ROWS, Table};
use tidemill_engine::{Definition, Error};

/// Every actor of this library.
pub fn actors() -> Vec<fn() -> Definition> {
    [io::ACTORS, rows::ACTORS, relate::ACTORS, fit::ACTORS].concat()
}

/// Turns a refusal of Arrow's into an actor's error.
pub fn failed(error: arrow_schema::ArrowError) -> Error {
    Error::new(error)
}
