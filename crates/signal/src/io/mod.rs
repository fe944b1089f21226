//! Signal files.

mod convert;
mod encoding;
pub(crate) mod format;
mod layout;
mod read;
mod sigmf;
mod wav;
mod write;

use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[read::READ, write::WRITE];
