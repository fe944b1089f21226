//! From a file to rows.

mod index;
mod masses;
mod sheet;
mod simulation;
mod window;

pub use sheet::{Sheet, Titles};
pub use simulation::{Options, Simulation};
pub use window::{MOST as WINDOW, Window, changed, damaged};
