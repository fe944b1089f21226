//! Reading and writing tables.

mod chunks;
mod escape;
mod files;
mod inputs;
mod ipc;
mod open;
mod options;
mod ordered;
mod parquet;
mod read;
mod reader;
mod records;
mod source;
mod text;
mod write;

pub use files::Files;
pub use ordered::gathered;
pub(crate) use ordered::share;
pub use source::Source;
use tidemill_engine::Definition;

pub(crate) const ACTORS: &[fn() -> Definition] = &[read::READ, read::CHUNKS, write::WRITE];
