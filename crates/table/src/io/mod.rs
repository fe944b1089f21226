//! Reading and writing tables.

mod files;
mod ipc;
mod ordered;
mod parquet;
mod read;
mod reader;
mod source;
mod write;

pub use files::Files;
use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[read::READ, write::WRITE];
