//! Reads the output of N-body simulations as tables, and converts orbits.

use tidemill_engine::Definition;

/// Every actor of this library.
pub const ACTORS: &[fn() -> Definition] = &[];
