//! Filters and rate changers.

pub(crate) mod window;

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
