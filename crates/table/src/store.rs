//! Tables in a cache on disk, each as one Arrow IPC stream.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use tidemill_engine::{Decoder, Encoder, Resources, Result};

use crate::{Table, failed, memory};

pub(crate) fn encode(table: &Table, out: &mut Encoder<'_>) -> Result<()> {
    let mut writer = StreamWriter::try_new(out, table.schema()).map_err(failed)?;
    for batch in table.batches() {
        let columns = batch.columns().iter().map(compact).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(batch.schema(), columns, &options);
        writer.write(&batch.map_err(failed)?).map_err(failed)?;
    }
    writer.finish().map_err(failed)
}

/// Text points into buffers that other batches share, and each would be written with all of them.
fn compact(values: &ArrayRef) -> ArrayRef {
    values.as_string_view_opt().map_or_else(|| Arc::clone(values), |text| Arc::new(text.gc()))
}

pub(crate) fn decode(input: &mut Decoder<'_>) -> Result<Table> {
    let resources = Resources::clone(input);
    let reader = StreamReader::try_new(input, None).map_err(failed)?;
    let schema = reader.schema();
    let counted = reader.map(|batch| {
        resources.keep_going()?;
        let batch = batch.map_err(failed)?;
        memory::claim(&resources, &batch).map(|()| batch)
    });
    Table::new(&resources, schema, counted.collect::<Result<Vec<_>>>()?)
}
