//! `table.read`.

use tidemill_engine::{Context, Error, Result, actor};

use super::ordered::gathered;
use super::reader::{Reader, Wanted};
use super::source::Source;
use super::{Files, ipc, parquet};
use crate::{Table, stack};

/// Reads a table from Parquet or Arrow IPC files.
#[actor("table.read", value, source = path.as_one_value())]
fn read(
    cx: &Context<'_>,
    /// A file, a pattern, or `-` for standard input.
    path: &Files,
) -> Result<Table> {
    let tables = gathered(cx, path.len(), |at| {
        let (source, all) = (Source::open(cx, &path[at])?, Wanted::default());
        let mut reader: Box<dyn Reader> = match source.bytes(0, 8)? {
            head if head.starts_with(parquet::MAGIC) => {
                Box::new(parquet::Parquet::open(source, &all)?)
            }
            head if head == ipc::FILE_MAGIC => Box::new(ipc::File::open(cx, source, &all)?),
            head if head.starts_with(ipc::STREAM_MAGIC) => {
                Box::new(ipc::Stream::open(&source, &all)?)
            }
            _ => return Err(Error::unreadable("it is neither Parquet nor Arrow IPC")),
        };
        let table = reader.whole(cx)?;
        match path.title(None) {
            Some(title) => stack::with_file(cx, &table, title, &path[at]),
            None => Ok(table),
        }
    })?;
    stack::stack(cx, &tables)
}
