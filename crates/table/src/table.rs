//! The table token.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{Field, Schema, SchemaRef};
use serde_json::{Map, Value as Json};
use tidemill_engine::{Decoder, Encoder, Error, Resources, Result, Token, Type};

use crate::{Column, column, failed, memory, show, store};

/// No batch has more rows than this, so that batches are the pieces that threads share.
pub const BATCH_ROWS: usize = 1 << 16;

/// Named columns of equal length, held as Arrow record batches. It never changes, and clones share
/// their data. No result may depend on where one batch ends and the next begins.
#[derive(Clone, Debug)]
pub struct Table {
    schema: SchemaRef,
    batches: Arc<[RecordBatch]>,
    rows: usize,
    /// If formulas must take it for a part of a larger table, the number of its first row there.
    pub(crate) first_row: Option<usize>,
}

impl Table {
    /// The rows of `batches`, which must all have `schema`. Their memory is counted from now on.
    pub fn new(
        resources: &Resources,
        schema: SchemaRef,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
            let message = format!("two columns are named `{}`", field.name());
            return Err(Error::coded("repeated-column", message));
        }
        let mut pieces = Vec::new();
        for batch in batches {
            memory::claim(resources, &batch)?;
            let rows = batch.num_rows();
            let starts = (0..rows).step_by(BATCH_ROWS);
            pieces.extend(starts.map(|start| batch.slice(start, BATCH_ROWS.min(rows - start))));
        }
        Ok(Table::of(schema, pieces))
    }

    fn of(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        Table { schema, batches: batches.into(), rows, first_row: None }
    }

    /// A table of whole columns.
    pub fn from_arrays<N: Into<String>>(
        resources: &Resources,
        columns: impl IntoIterator<Item = (N, ArrayRef)>,
    ) -> Result<Self> {
        let columns = columns.into_iter().map(|(name, values)| Column {
            name: name.into(),
            data_type: values.data_type().clone(),
            parts: vec![values],
        });
        Table::from_columns(resources, &columns.collect::<Vec<_>>())
    }

    /// A table of columns whose parts have the same lengths.
    pub fn from_columns(resources: &Resources, columns: &[Column]) -> Result<Self> {
        let schema = Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()));
        let batch = |at: usize| {
            let parts = columns.iter().map(|column| Arc::clone(&column.parts[at])).collect();
            Table::batch(resources, &schema, parts, columns[0].parts[at].len())
        };
        let count = columns.first().map_or(0, |column| column.parts.len());
        let batches = (0..count).map(batch).collect::<Result<Vec<_>>>()?;
        Table::new(resources, schema, batches)
    }

    /// One batch for [`new`](Self::new), counted at once. An actor that makes its batches so stops
    /// at the memory limit, and not after its last.
    pub fn batch(
        resources: &Resources,
        schema: &SchemaRef,
        columns: Vec<ArrayRef>,
        rows: usize,
    ) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(Arc::clone(schema), columns, &options);
        let batch = batch.map_err(failed)?;
        memory::claim(resources, &batch).map(|()| batch)
    }

    /// The names and types of its columns.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Its rows, in batches of 1 to [`BATCH_ROWS`].
    pub fn batches(&self) -> &[RecordBatch] {
        &self.batches
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The names of its columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.schema.fields().iter().map(|field| field.name().as_str())
    }

    /// The place of a column, or an error that suggests another name.
    pub fn place(&self, name: &str) -> Result<usize> {
        self.names().position(|own| own == name).ok_or_else(|| unknown(name, self.names()))
    }

    /// The column of this name.
    pub fn column(&self, name: &str) -> Result<Column> {
        self.place(name).map(|place| self.column_at(place))
    }

    /// The column at this place.
    pub fn column_at(&self, place: usize) -> Column {
        let field: &Field = self.schema.field(place);
        let parts = self.batches.iter().map(|batch| Arc::clone(batch.column(place))).collect();
        Column { name: field.name().clone(), data_type: field.data_type().clone(), parts }
    }

    /// All its columns.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        (0..self.schema.fields().len()).map(|place| self.column_at(place))
    }

    /// One value for each row, as a column that is cut like its own.
    pub fn align(&self, name: impl Into<String>, values: &ArrayRef) -> Column {
        Column::cut(name.into(), values, self.batches.iter().map(RecordBatch::num_rows))
    }

    /// It with more columns. One that has the name of its own takes that one's place.
    pub fn with(
        &self,
        resources: &Resources,
        more: impl IntoIterator<Item = Column>,
    ) -> Result<Self> {
        let mut columns: Vec<Column> = self.columns().collect();
        for column in more {
            match columns.iter_mut().find(|own| own.name == column.name) {
                Some(own) => *own = column,
                None => columns.push(column),
            }
        }
        Table::from_columns(resources, &columns)
    }

    /// It as the rows of a larger table from this one on.
    pub(crate) fn numbered_from(self, first: usize) -> Self {
        Table { first_row: Some(first), ..self }
    }

    /// Some of its rows, without a copy.
    #[must_use]
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let mut end = 0;
        let batches = self.batches.iter().filter_map(|batch| {
            let start = end;
            end += batch.num_rows();
            let (from, to) = (rows.start.max(start), rows.end.min(end));
            (from < to).then(|| batch.slice(from - start, to - from))
        });
        let first_row = self.first_row.map(|first| first + rows.start);
        Table { first_row, ..Table::of(Arc::clone(&self.schema), batches.collect()) }
    }
}

/// The error for a name that is none of these columns'.
pub(crate) fn unknown<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 20;
    let names: Vec<&str> = names.collect();
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    let more = if names.len() > SHOWN { ", and more" } else { "" };
    Error::coded("unknown-column", format!("there is no column `{name}`"))
        .note(format!("the columns are {}{more}", shown.join(", ")))
        .suggest(name, names)
}

impl Token for Table {
    fn token_type() -> Type {
        Type::Named("table")
    }

    fn to_json(&self) -> Json {
        let row = |batch: &RecordBatch, row: usize| {
            let cells = batch.columns().iter().map(|values| column::json(values, row));
            Json::Object(self.names().map(String::from).zip(cells).collect::<Map<_, _>>())
        };
        let batches = self.batches.iter();
        batches.flat_map(|batch| (0..batch.num_rows()).map(move |at| row(batch, at))).collect()
    }

    fn to_text(&self, most_lines: Option<usize>) -> Option<String> {
        Some(show::text(self, most_lines))
    }

    fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
        tokens.iter().try_for_each(|table| store::encode(table, out))
    }

    fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        (0..count).map(|_| store::decode(input)).collect()
    }
}
