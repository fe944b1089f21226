//! What the readers of all formats have in common.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parking_lot::Mutex;
use tidemill_engine::{Context, Error, Resources, Result};

use crate::Table;

/// Reads one file from its first row to its last.
pub(super) trait Reader: Send {
    /// The columns of all its rows, which may take a pass over the file.
    fn schema(&mut self, cx: &Context<'_>) -> Result<SchemaRef>;

    /// The next rows, which take about `bytes` of memory. There are none at the end.
    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>>;

    /// All its rows.
    fn whole(&mut self, cx: &Context<'_>) -> Result<Table> {
        Table::new(cx, self.schema(cx)?, self.next(cx, usize::MAX)?)
    }

    /// What the user should know of the file, once its schema is known.
    fn warnings(&mut self) -> Result<Vec<Warning>> {
        Ok(Vec::new())
    }
}

pub(super) struct Warning {
    pub code: &'static str,
    pub message: String,
    pub help: String,
}

/// Which of a file's columns to read. A name that the file lacks is passed over, as another file
/// of the pattern may have it.
pub(super) struct Wanted {
    asked: Option<HashSet<String>>,
    /// The names of all the columns that the files have.
    seen: Mutex<BTreeSet<String>>,
}

impl Wanted {
    pub fn new(asked: Option<&[String]>) -> Self {
        Wanted { asked: asked.map(|it| it.iter().cloned().collect()), seen: Mutex::default() }
    }

    /// Fails unless a file that has been opened has a column of this name.
    pub fn check(&self, name: &str) -> Result<()> {
        let seen = self.seen.lock();
        if seen.contains(name) {
            return Ok(());
        }
        let shown: Vec<_> = seen.iter().take(20).map(|name| format!("`{name}`")).collect();
        Err(Error::unreadable(format!("there is no column `{name}`"))
            .note(format!("the columns include {}", shown.join(", ")))
            .suggest(name, seen.iter().map(String::as_str)))
    }

    /// The places of the wanted ones among `names`. If there are none, the first stands in, so
    /// that the rows are still counted.
    pub fn among<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<usize> {
        let names: Vec<_> = names.collect();
        self.seen.lock().extend(names.iter().map(|&name| name.to_owned()));
        let is_wanted = |&at: &usize| self.asked.as_ref().is_none_or(|set| set.contains(names[at]));
        let places: Vec<_> = (0..names.len()).filter(is_wanted).collect();
        if places.is_empty() && !names.is_empty() { vec![0] } else { places }
    }

    /// The places and the columns, as a table holds them, that are wanted of a stored schema.
    pub fn of(&self, stored: &Schema) -> (Vec<usize>, SchemaRef) {
        let places = self.among(stored.fields().iter().map(|field| field.name().as_str()));
        let field = |&at: &usize| {
            Field::new(stored.field(at).name(), plain(stored.field(at).data_type()), true)
        };
        let fields: Vec<_> = places.iter().map(field).collect();
        (places, Arc::new(Schema::new(fields)))
    }
}

/// The one type that actors know for each of the ways to store the same values.
fn plain(stored: &DataType) -> DataType {
    match stored {
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Float16 => DataType::Float32,
        DataType::Dictionary(_, values) => plain(values),
        DataType::RunEndEncoded(_, values) => plain(values.data_type()),
        // The instants stay the same. Showing them in a named zone would take a database of zones.
        DataType::Timestamp(unit, Some(zone)) if !zone.starts_with(['+', '-']) => {
            DataType::Timestamp(*unit, Some(UTC.into()))
        }
        other => other.clone(),
    }
}

pub(super) const UTC: &str = "+00:00";

/// A batch of stored columns, with the types of `schema`.
pub(super) fn plain_batch(
    resources: &Resources,
    schema: &SchemaRef,
    stored: &[ArrayRef],
    rows: usize,
) -> Result<RecordBatch> {
    let cast = |(values, field): (&ArrayRef, &Arc<Field>)| {
        arrow_cast::cast(values, field.data_type()).map_err(Error::unreadable)
    };
    let columns = stored.iter().zip(schema.fields()).map(cast).collect::<Result<_>>()?;
    Table::batch(resources, schema, columns, rows)
}

/// Runs a library's decoder, which may trust a damaged length and panic.
pub(super) fn decoded<T, E: Display>(
    format: &str,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(outcome) => outcome.map_err(|cause| damaged(format, cause)),
        Err(_) => Err(damaged(format, "its lengths contradict each other")),
    }
}

pub(super) fn damaged(format: &str, cause: impl Display) -> Error {
    Error::unreadable(format!("it is damaged, or a kind of {format} that is not read: {cause}"))
}
