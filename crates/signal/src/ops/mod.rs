//! Sources, arithmetic, measurements and demodulators.

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[];
