//! Actors that relate rows to each other: sorting, joining, grouping and summing up.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
