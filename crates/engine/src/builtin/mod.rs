//! The core actors, which work on tokens of any type.

mod each;
mod sinks;
mod sources;

use crate::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    sources::RANGE,
    sources::REPEAT,
    sources::ITEMS,
    sinks::COLLECT,
    sinks::PRINT,
    sinks::DISCARD,
    each::definition,
];
