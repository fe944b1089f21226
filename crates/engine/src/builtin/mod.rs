//! The core actors, which work on tokens of any type.

mod each;
pub(crate) mod map;
mod merge;
mod routing;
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
    routing::KEEP,
    routing::SWITCH,
    routing::SELECT,
    routing::TAKE_FIRST,
    merge::MERGE,
    each::definition,
    map::definition,
];
