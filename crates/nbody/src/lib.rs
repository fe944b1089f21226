//! Reads the output of N-body simulations as tables, and converts orbits.
//!
//! A `Decoder` finds the frames of one format and turns their bytes into rows.
//! `input` lists a file's frames once, and then reads any rows of it on any thread.

mod formats;
mod input;
mod orbit;
mod read;

use tidemill_engine::Definition;

/// Every actor of this library.
pub const ACTORS: &[fn() -> Definition] = &[
    read::READ,
    read::CHUNKS,
    read::FRAMES,
    orbit::convert::CARTESIAN,
    orbit::convert::ELEMENTS,
    orbit::origin::BARYCENTRIC,
    orbit::origin::HELIOCENTRIC,
];

/// The titles that readers give and conversions look for.
mod title {
    pub const TIME: &str = "t";
    pub const MASS: &str = "mass";
    /// The mass of the body at the origin, which has no row. It is 0 where every body has one.
    pub const CENTRAL_MASS: &str = "central_mass";
    /// The constant of gravity, in the units of the other columns.
    pub const GRAVITY: &str = "gravity";
    pub const STATE: [&str; 6] = ["x", "y", "z", "vx", "vy", "vz"];
    /// Their angles are in radians.
    pub const ELEMENTS: [&str; 6] = ["a", "e", "inc", "node", "peri", "mean_anomaly"];
    pub const PERICENTRE: &str = "q";
    pub const PERI_TIME: &str = "peri_time";
}
