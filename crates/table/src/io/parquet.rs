//! Reads Parquet. Threads share the row groups, and the columns within one.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use parking_lot::Mutex;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowStringType, ProjectionMask};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use tidemill_engine::{Context, Error, Resources, Result};

use super::ordered::gathered;
use super::reader::{Reader, Wanted, damaged, decoded, plain_batch};
use super::source::{Cursor, Source};
use crate::{BATCH_ROWS, Table, failed};

pub(super) const MAGIC: &[u8] = b"PAR1";
const FORMAT: &str = "Parquet";

pub(super) struct Parquet {
    source: Source,
    metadata: ArrowReaderMetadata,
    places: Vec<usize>,
    schema: SchemaRef,
    /// The first row group that has not been started.
    group: usize,
    /// A row group that is too large to be read at once.
    open: Option<Started>,
}

struct Started {
    bands: Vec<Mutex<Band>>,
    rows_left: usize,
}

/// Reads some neighbouring columns of one row group.
struct Band {
    reader: ParquetRecordBatchReader,
    schema: SchemaRef,
}

impl Parquet {
    pub fn open(source: Source, wanted: &Wanted) -> Result<Self> {
        if source.bytes(source.size().saturating_sub(4), 4)? != MAGIC {
            return Err(Error::unreadable("it starts as Parquet does, but its end is missing")
                .help("it may have been cut short, or may still be being written"));
        }
        let options =
            ArrowReaderOptions::new().with_arrow_string_type(Some(ArrowStringType::Utf8View));
        let metadata = decoded(FORMAT, || ArrowReaderMetadata::load(&source, options))?;
        let (places, schema) = wanted.of(metadata.schema());
        Ok(Parquet { source, metadata, places, schema, group: 0, open: None })
    }

    fn rows(&self, group: usize) -> usize {
        self.metadata.metadata().row_group(group).num_rows().max(0) as usize
    }

    /// The rows in a batch of a group. The decoder takes room for so many, even for its last.
    fn step(&self, group: usize) -> usize {
        let rows = self.rows(group).max(1);
        rows.div_ceil(rows.div_ceil(BATCH_ROWS))
    }

    /// About what one row of a group takes in memory.
    fn row_bytes(&self, group: usize) -> usize {
        let width = |ty: &DataType| ty.primitive_width().unwrap_or(16);
        let fixed: usize = self.schema.fields().iter().map(|field| width(field.data_type())).sum();
        let parquet = self.metadata.parquet_schema();
        let columns = self.metadata.metadata().row_group(group).columns().iter().enumerate();
        let varying = columns.filter_map(|(leaf, column)| {
            let at = self.places.binary_search(&parquet.get_column_root_idx(leaf)).ok()?;
            let is_fixed = self.schema.field(at).data_type().is_primitive();
            (!is_fixed).then(|| column.uncompressed_size().max(0) as usize)
        });
        fixed
            .max(1)
            .saturating_add(varying.fold(0, usize::saturating_add) / self.rows(group).max(1))
    }

    /// Enough bands for each thread to get a few from so many `groups`.
    fn bands(&self, resources: &Resources, groups: usize) -> Vec<Range<usize>> {
        let columns = self.places.len();
        let count = (8 * resources.threads()).div_ceil(groups.max(1)).min(columns).max(1);
        (0..count).map(|at| at * columns / count..(at + 1) * columns / count).collect()
    }

    fn band(&self, group: usize, columns: Range<usize>, rows: usize) -> Result<Band> {
        let places = self.places[columns.clone()].iter().copied();
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), places);
        let (source, metadata) = (self.source.clone(), self.metadata.clone());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(source, metadata);
        let builder = builder.with_row_groups(vec![group]).with_projection(mask);
        let reader = decoded(FORMAT, || builder.with_batch_size(rows).build())?;
        let schema = self.schema.project(&columns.collect::<Vec<_>>()).map_err(failed)?;
        Ok(Band { reader, schema: Arc::new(schema) })
    }

    /// The next `rows` rows of all the bands of a group, side by side.
    fn joined<'a>(
        &self,
        resources: &Resources,
        bands: impl Iterator<Item = Option<&'a RecordBatch>>,
        rows: usize,
    ) -> Result<RecordBatch> {
        let mut columns = Vec::new();
        for band in bands {
            let band = band.filter(|band| band.num_rows() == rows).ok_or_else(miscounted)?;
            columns.extend_from_slice(band.columns());
        }
        Table::batch(resources, &self.schema, columns, rows)
    }

    fn groups(&self, resources: &Resources, groups: Range<usize>) -> Result<Vec<RecordBatch>> {
        let bands = self.bands(resources, groups.len());
        let read = gathered(resources, groups.len() * bands.len(), |piece| {
            let columns = bands[piece % bands.len()].clone();
            let group = groups.start + piece / bands.len();
            let mut band = self.band(group, columns, self.step(group))?;
            std::iter::from_fn(|| band.next(resources).transpose()).collect::<Result<Vec<_>>>()
        })?;
        let mut batches = Vec::new();
        for (group, bands) in groups.zip(read.chunks(bands.len())) {
            let (rows, step) = (self.rows(group), self.step(group));
            if bands.iter().any(|band| band.len() != rows.div_ceil(step)) {
                return Err(miscounted());
            }
            for at in 0..bands[0].len() {
                let len = step.min(rows - at * step);
                batches.push(self.joined(resources, bands.iter().map(|band| band.get(at)), len)?);
            }
        }
        Ok(batches)
    }
}

fn miscounted() -> Error {
    damaged(FORMAT, "a column has another number of rows than its group")
}

impl Band {
    fn next(&mut self, resources: &Resources) -> Result<Option<RecordBatch>> {
        resources.keep_going()?;
        let stored = decoded(FORMAT, || self.reader.next().transpose())?;
        let plain =
            |it: RecordBatch| plain_batch(resources, &self.schema, it.columns(), it.num_rows());
        stored.map(plain).transpose()
    }
}

impl Reader for Parquet {
    fn schema(&mut self, _: &Context<'_>) -> Result<SchemaRef> {
        Ok(Arc::clone(&self.schema))
    }

    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>> {
        let count = self.metadata.metadata().num_row_groups();
        if self.open.is_none() {
            let (first, mut total) = (self.group, 0usize);
            while self.group < count {
                let more = self.rows(self.group).saturating_mul(self.row_bytes(self.group));
                if total.saturating_add(more) > bytes {
                    break;
                }
                (total, self.group) = (total.saturating_add(more), self.group + 1);
            }
            if total > 0 || self.group == count {
                return self.groups(cx, first..self.group);
            }
            self.group += 1;
        }
        let group = self.group - 1;
        let step = (bytes / self.row_bytes(group)).clamp(1, BATCH_ROWS);
        let mut open = match self.open.take() {
            Some(open) => open,
            None => {
                let start = |columns| self.band(group, columns, step).map(Mutex::new);
                let bands = self.bands(cx, 1).into_iter().map(start).collect::<Result<_>>()?;
                Started { bands, rows_left: self.rows(group) }
            }
        };
        let parts = gathered(cx, open.bands.len(), |at| open.bands[at].lock().next(cx))?;
        let batch = self.joined(cx, parts.iter().map(Option::as_ref), step.min(open.rows_left))?;
        open.rows_left -= batch.num_rows();
        self.open = Some(open).filter(|open| open.rows_left > 0);
        Ok(vec![batch])
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Cursor>;

    /// Only the headers of pages are read this way.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(512, self.cursor(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if self.within(start, length) < length {
            return Err(ParquetError::EOF("a page reaches past the end of the file".into()));
        }
        Ok(self.bytes(start, length).map_err(|error| ParquetError::External(error.into()))?.into())
    }
}
