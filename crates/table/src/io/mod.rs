//! Reading and writing tables.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
