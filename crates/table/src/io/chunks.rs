//! Streams the files of one table as chunks.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use tidemill_engine::{Batch, Context, Outputs, Pause, Progress, Result, Worker};

use super::inputs::Inputs;
use super::reader::Reader;
use crate::Table;

/// A chunk takes this share of the memory limit, as several are on their way at once and each
/// actor makes more of them.
const SHARE: usize = 32;
const LARGEST: usize = 16 << 20;

pub(super) struct Chunks {
    inputs: Arc<Inputs>,
    /// `None` before the first firing.
    schema: Option<SchemaRef>,
    /// Of the files that have not ended.
    readers: VecDeque<Box<dyn Reader>>,
    has_fired: bool,
}

impl Chunks {
    pub fn new(inputs: Arc<Inputs>) -> Self {
        Chunks { inputs, schema: None, readers: VecDeque::new(), has_fired: false }
    }

    fn next(&mut self, cx: &Context<'_>, is_first: bool) -> Result<Option<Table>> {
        if is_first {
            let (readers, schema) = self.inputs.readers(cx)?;
            (self.readers, self.schema) = (readers.into(), Some(schema));
        }
        let Some(schema) = &self.schema else { return Ok(None) };
        let bytes = (cx.memory_limit() / SHARE).clamp(1, LARGEST);
        while let Some(mut reader) = self.readers.pop_front() {
            let file = self.inputs.files.len() - self.readers.len() - 1;
            let batches = reader.next(cx, bytes).map_err(|it| self.inputs.blame(cx, file, it))?;
            if !batches.is_empty() {
                let rows = Table::new(cx, reader.schema(cx)?, batches)?;
                self.readers.push_front(reader);
                return self.inputs.fitted(cx, file, &rows, schema).map(Some);
            }
        }
        is_first.then(|| Table::new(cx, Arc::clone(schema), [])).transpose()
    }
}

impl Worker for Chunks {
    fn fire(&mut self, cx: &Context<'_>, _: &mut [Batch]) -> Result<Outputs> {
        let is_first = !std::mem::replace(&mut self.has_fired, true);
        // After a hole, a writer would take the rows that it has for the whole table.
        let next = self.next(cx, is_first);
        Ok(
            match next.map_err(|error| if self.schema.is_some() { error.fatal() } else { error })? {
                Some(chunk) => Outputs::from([Batch::new(vec![chunk])])
                    .after(Progress { fired: 1, ..Progress::default() }),
                None => Outputs::default()
                    .after(Progress { pause: Some(Pause::Ended), ..Progress::default() }),
            },
        )
    }
}
