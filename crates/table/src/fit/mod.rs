//! Models of a table's columns: fits and clusters.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
