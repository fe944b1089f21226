//! Encodes Parquet and Arrow IPC, to the same bytes wherever the rows were cut into batches.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray, new_empty_array};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use tidemill_engine::{Context, Error, Resources, Result};

use super::{Encoder, Sink};
use crate::io::ordered::{gathered, in_order};
use crate::{BATCH_ROWS, Table, failed};

/// Rows that wait until they fill a group.
struct Pending {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    group_rows: usize,
}

impl Pending {
    /// Groups have `most` rows, unless the memory limit is too low for that.
    fn new(resources: &Resources, schema: &SchemaRef, most: usize) -> Self {
        let width = schema.fields().iter().map(|it| it.data_type().primitive_width().unwrap_or(64));
        let fitting = resources.memory_limit() / 32 / width.sum::<usize>().max(1);
        let group_rows = 1 << fitting.clamp(1, most).ilog2();
        Pending { schema: Arc::clone(schema), batches: Vec::new(), group_rows }
    }

    /// Takes more rows and gives the full groups, or at the end all that is left.
    fn groups(&mut self, resources: &Resources, more: Option<&Table>) -> Result<Vec<Table>> {
        self.batches.extend(more.into_iter().flat_map(Table::batches).cloned());
        let (rows, step) = (self.batches.iter().map(RecordBatch::num_rows).sum(), self.group_rows);
        let ready: usize = if more.is_some() { rows / step * step } else { rows };
        if ready == 0 {
            return Ok(Vec::new());
        }
        let all = Table::new(resources, Arc::clone(&self.schema), self.batches.drain(..))?;
        self.batches = all.slice(ready..rows).batches().to_vec();
        Ok((0..ready).step_by(step).map(|start| all.slice(start..start + step)).collect())
    }
}

pub(super) struct Parquet {
    file: SerializedFileWriter<Vec<u8>>,
    factory: ArrowRowGroupWriterFactory,
    pending: Pending,
}

impl Parquet {
    pub fn new(
        resources: &Resources,
        schema: &SchemaRef,
        compression: Compression,
    ) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_write_batch_size(1 << 12)
            // A column with many values falls back to plain pages before much is spent on it.
            .set_dictionary_page_size_limit(64 << 10);
        for field in schema.fields().iter().filter(|field| field.data_type().is_floating()) {
            let column = ColumnPath::new(vec![field.name().clone()]);
            properties = properties.set_column_dictionary_enabled(column, false);
        }
        let writer = ArrowWriter::try_new(Vec::new(), Arc::clone(schema), Some(properties.build()));
        let (file, factory) =
            writer.and_then(ArrowWriter::into_serialized_writer).map_err(Error::new)?;
        Ok(Parquet { file, factory, pending: Pending::new(resources, schema, 2 * BATCH_ROWS) })
    }
}

impl Encoder for Parquet {
    fn add(&mut self, cx: &Context<'_>, rows: Option<&Table>, sink: Sink<'_>) -> Result<()> {
        let groups = self.pending.groups(cx, rows)?;
        let (file, fields) = (&mut self.file, self.pending.schema.fields());
        let before = file.flushed_row_groups().len();
        let encode = |at: usize| {
            let (group, parquet) = (&groups[at], &self.factory);
            let mut writers = parquet.create_column_writers(before + at).map_err(Error::new)?;
            writers.reverse();
            // A nested column has a writer for each of its leaves.
            let own = |field: &Arc<arrow_schema::Field>| {
                let leaves = compute_leaves(field, &new_empty_array(field.data_type()));
                let own = leaves.map_err(Error::new)?.into_iter().filter_map(|_| writers.pop());
                Ok(parking_lot::Mutex::new(own.collect::<Vec<_>>()))
            };
            let writers = fields.iter().map(own).collect::<Result<Vec<_>>>()?;
            let starts = (0..group.rows()).step_by(BATCH_ROWS);
            let steps: Vec<_> =
                starts.map(|start| group.slice(start..start + BATCH_ROWS)).collect();
            gathered(cx, writers.len(), |place| {
                let mut own = std::mem::take(&mut *writers[place].lock());
                for step in &steps {
                    let values = step.column_at(place).joined()?;
                    let leaves = compute_leaves(&fields[place], &values).map_err(Error::new)?;
                    let mut pairs = own.iter_mut().zip(&leaves);
                    pairs.try_for_each(|(writer, leaf)| writer.write(leaf)).map_err(Error::new)?;
                }
                let chunks = own.into_iter().map(|writer| writer.close().map_err(Error::new));
                chunks.collect::<Result<Vec<_>>>()
            })
        };
        in_order(cx, groups.len(), encode, |chunks| {
            let mut group = file.next_row_group().map_err(Error::new)?;
            for chunk in chunks.into_iter().flatten() {
                chunk.append_to_row_group(&mut group).map_err(Error::new)?;
            }
            group.close().map_err(Error::new)?;
            drain(file.inner_mut(), sink)
        })?;
        if rows.is_none() {
            file.finish().map_err(Error::new)?;
            drain(file.inner_mut(), sink)?;
        }
        Ok(())
    }
}

fn drain(bytes: &mut Vec<u8>, sink: Sink<'_>) -> Result<()> {
    sink(bytes).map(|()| bytes.clear())
}

pub(super) struct Ipc {
    writer: IpcWriter,
    pending: Pending,
}

enum IpcWriter {
    File(FileWriter<Vec<u8>>),
    Stream(StreamWriter<Vec<u8>>),
}

impl Ipc {
    pub fn new(resources: &Resources, schema: &SchemaRef, is_stream: bool) -> Result<Self> {
        let writer = if is_stream {
            StreamWriter::try_new(Vec::new(), schema).map(IpcWriter::Stream)
        } else {
            FileWriter::try_new(Vec::new(), schema).map(IpcWriter::File)
        };
        let pending = Pending::new(resources, schema, BATCH_ROWS);
        Ok(Ipc { writer: writer.map_err(failed)?, pending })
    }
}

impl IpcWriter {
    /// Writes a batch, or else the end.
    fn write(&mut self, batch: Option<&RecordBatch>, sink: Sink<'_>) -> Result<()> {
        let written = match (&mut *self, batch) {
            (IpcWriter::File(file), Some(batch)) => file.write(batch),
            (IpcWriter::File(file), None) => file.finish(),
            (IpcWriter::Stream(stream), Some(batch)) => stream.write(batch),
            (IpcWriter::Stream(stream), None) => stream.finish(),
        };
        written.map_err(failed)?;
        match self {
            IpcWriter::File(file) => drain(file.get_mut(), sink),
            IpcWriter::Stream(stream) => drain(stream.get_mut(), sink),
        }
    }
}

impl Encoder for Ipc {
    fn add(&mut self, cx: &Context<'_>, rows: Option<&Table>, sink: Sink<'_>) -> Result<()> {
        let groups = self.pending.groups(cx, rows)?;
        let batch = |at: usize| {
            let columns = groups[at].columns().map(|column| column.joined().map(compact));
            Table::batch(
                cx,
                groups[at].schema(),
                columns.collect::<Result<_>>()?,
                groups[at].rows(),
            )
        };
        in_order(cx, groups.len(), batch, |batch| self.writer.write(Some(&batch), sink))?;
        if rows.is_none() { self.writer.write(None, sink) } else { Ok(()) }
    }
}

/// Text shares buffers with rows that were filtered out, and those must not reach the file.
fn compact(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Utf8View => Arc::new(values.as_string_view().gc()),
        DataType::BinaryView => Arc::new(values.as_binary_view().gc()),
        _ => values,
    }
}
