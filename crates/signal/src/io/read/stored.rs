//! Reads a regular file by position, so that every core can read a stretch of its own.

use std::io::ErrorKind;
use std::sync::Arc;

use tidemill_engine::{
    Actor, Batch, Context, Error, Extent, Outputs, Result, Setup, StoredInput, Worker,
};

use crate::io::convert::decode;
use crate::io::layout::{Flaw, Layout};

pub(super) fn actor(setup: &Setup<'_>, file: StoredInput, name: Arc<str>, layout: Layout) -> Actor {
    match layout.flaw(&name, file.size()) {
        Some(Flaw::Truncated(error)) => setup.report(error),
        Some(Flaw::Trailing(message, help)) => setup.warn("trailing-bytes", &message, help),
        None => {}
    }
    let extent = Extent::Count(layout.frames(file.size()));
    let reader = Reader { file: Arc::new(file), name, layout, stored: Vec::new() };
    Actor::new(move || reader.clone()).extent(extent)
}

#[derive(Clone)]
struct Reader {
    file: Arc<StoredInput>,
    name: Arc<str>,
    layout: Layout,
    /// The bytes of samples that have to be converted.
    stored: Vec<u8>,
}

impl Worker for Reader {
    fn fire(&mut self, cx: &Context<'_>, _: &mut [Batch]) -> Result<Outputs> {
        let Layout { samples, start, .. } = self.layout;
        let position = start + cx.firings().start * samples.frame_bytes() as u64;
        let mut outcome = Ok(());
        let batch = samples.frame().make(cx.count(), |floats| {
            if samples.encoding.is_native() {
                outcome = self.file.read_at(position, bytemuck::cast_slice_mut(floats));
            } else {
                self.stored.resize(floats.len() * samples.encoding.bytes, 0);
                outcome = self.file.read_at(position, &mut self.stored);
                decode(samples.encoding, &self.stored, floats);
            }
        });
        outcome.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                Error::coded("truncated", format!("{} was truncated during the run", self.name))
            }
            _ => Error::new(format!("cannot read {}: {error}", self.name)),
        })?;
        Ok([batch].into())
    }
}
