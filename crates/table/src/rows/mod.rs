//! Actors that take a table row by row, in order.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
