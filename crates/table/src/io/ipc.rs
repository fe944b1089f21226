//! Reads Arrow IPC: the file format, whose batches threads share, and the stream format.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow_ipc::{Block, root_as_footer};
use arrow_schema::SchemaRef;
use tidemill_engine::{Context, Error, Resources, Result};

use super::ordered::gathered;
use super::reader::{Reader, Wanted, damaged, decoded, plain_batch};
use super::source::{Cursor, Source};

pub(super) const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
pub(super) const STREAM_MAGIC: &[u8] = &[0xFF; 4];
const FORMAT: &str = "Arrow IPC";

pub(super) struct File {
    source: Source,
    decoder: FileDecoder,
    schema: SchemaRef,
    blocks: Vec<Block>,
    done: usize,
    /// The memory that a stored byte has become so far, which compression makes more than 1.
    growth: Option<usize>,
}

impl File {
    pub fn open(resources: &Resources, source: Source, wanted: &Wanted) -> Result<Self> {
        let end = source.size().saturating_sub(10);
        let trailer = source.bytes(end, 10)?.try_into().ok();
        let len = trailer.and_then(|trailer| read_footer_length(trailer).ok());
        let len = len.filter(|&len| len as u64 <= end).ok_or_else(|| {
            Error::unreadable("it starts as an Arrow file does, but its end is missing")
                .help("it may have been cut short, or may still be being written")
        })?;
        let bytes = source.bytes(end - len as u64, len)?;
        let footer = decoded(FORMAT, || root_as_footer(&bytes))?;
        let stored = footer.schema().ok_or_else(|| damaged(FORMAT, "it has no schema"))?;
        if !stored.endianness().equals_to_target_endianness() {
            return Err(damaged(FORMAT, "it has another byte order"));
        }
        let stored = Arc::new(decoded(FORMAT, || try_fb_to_schema(stored))?);
        let (places, schema) = wanted.of(&stored);
        let mut decoder = FileDecoder::new(stored, footer.version()).with_projection(places);
        for block in footer.dictionaries().iter().flatten() {
            let bytes = contents(resources, &source, block)?;
            decoded(FORMAT, || decoder.read_dictionary(block, &bytes))?;
        }
        let blocks = footer.recordBatches().iter().flatten().copied().collect();
        Ok(File { source, decoder, schema, blocks, done: 0, growth: None })
    }
}

fn length(block: &Block) -> usize {
    (block.bodyLength() as usize).saturating_add(block.metaDataLength() as usize)
}

fn contents(resources: &Resources, source: &Source, block: &Block) -> Result<Buffer> {
    let (start, len) = (block.offset() as u64, length(block));
    if source.within(start, len) < len {
        return Err(damaged(FORMAT, "a batch reaches past the end of the file"));
    }
    let _memory = resources.reserve(len)?;
    // Aligned for every type, so that columns need no copy.
    let mut words = vec![0u128; len.div_ceil(16)];
    let filled = source.fill(start, &mut bytemuck::cast_slice_mut(&mut words)[..len]);
    filled.map_err(Error::unreadable)?;
    Ok(Buffer::from_vec(words).slice_with_length(0, len))
}

/// About what a batch takes, though its columns share one allocation.
fn weight(batch: &RecordBatch) -> usize {
    let used = batch.columns().iter().map(|values| values.to_data().get_slice_memory_size());
    used.flatten().sum()
}

impl Reader for File {
    fn schema(&mut self, _: &Context<'_>) -> Result<SchemaRef> {
        Ok(Arc::clone(&self.schema))
    }

    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>> {
        let room = if bytes == usize::MAX { bytes } else { self.growth.map_or(0, |it| bytes / it) };
        let mut total = 0usize;
        let fitting = self.blocks[self.done..].iter().take_while(|block| {
            total = total.saturating_add(length(block));
            total <= room
        });
        let end = (self.done + fitting.count().max(1)).min(self.blocks.len());
        let blocks = &self.blocks[std::mem::replace(&mut self.done, end)..end];
        let batches = gathered(cx, blocks.len(), |at| {
            let bytes = contents(cx, &self.source, &blocks[at])?;
            let stored = decoded(FORMAT, || self.decoder.read_record_batch(&blocks[at], &bytes))?;
            let stored = stored.ok_or_else(|| damaged(FORMAT, "a batch is absent"))?;
            plain_batch(cx, &self.schema, stored.columns(), stored.num_rows())
        })?;
        let grown =
            blocks.iter().zip(&batches).map(|(block, it)| weight(it) / length(block).max(1));
        self.growth = self.growth.max(grown.max().map(|growth| growth + 1));
        Ok(batches)
    }
}

pub(super) struct Stream {
    reader: StreamReader<BufReader<Cursor>>,
    schema: SchemaRef,
}

impl Stream {
    pub fn open(source: &Source, wanted: &Wanted) -> Result<Self> {
        let open =
            |places| decoded(FORMAT, || StreamReader::try_new_buffered(source.cursor(0), places));
        let (places, schema) = wanted.of(&open(None)?.schema());
        Ok(Stream { reader: open(Some(places))?, schema })
    }
}

impl Reader for Stream {
    fn schema(&mut self, _: &Context<'_>) -> Result<SchemaRef> {
        Ok(Arc::clone(&self.schema))
    }

    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut total) = (Vec::new(), 0);
        while total < bytes
            && let Some(stored) = decoded(FORMAT, || self.reader.next().transpose())?
        {
            cx.keep_going()?;
            let batch = plain_batch(cx, &self.schema, stored.columns(), stored.num_rows())?;
            total += weight(&batch);
            batches.push(batch);
        }
        Ok(batches)
    }
}
