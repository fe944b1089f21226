//! Filters and rate changers.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
