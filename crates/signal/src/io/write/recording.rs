//! One recording, from its header to its last frame.

use tidemill_engine::{Batch, Context, GrowingFile, Result, StreamDestination};

use super::target::{Container, Target};
use crate::frame::Frame;
use crate::io::convert::{Damage, encode};
use crate::io::encoding::Encoding;
use crate::io::sigmf;

/// What is converted at a time: little enough to stay in the cache.
const PIECE_FLOATS: usize = 16 << 10;

pub(super) struct Recording {
    target: Target,
    file: GrowingFile,
    meta: Option<GrowingFile>,
    /// The bytes of samples so far, until the header has been told.
    unsealed: Option<u64>,
    remixed: Vec<f32>,
    stored: Vec<u8>,
}

impl Recording {
    pub fn start(
        cx: &Context<'_>,
        destination: &StreamDestination,
        target: Target,
    ) -> Result<Self> {
        let (mut file, mut meta) = (destination.create(cx, &target.path)?, None);
        match &target.container {
            Container::Raw => {}
            Container::Wav(header) => {
                // Until the length is known the header says so, and the file plays to its end.
                file.append(&header.bytes(None))?;
                let stated = f64::from(header.rate);
                if let Some(rate) = target.samples.rate.filter(|rate| rate.as_real() != stated) {
                    let message = format!("states {stated} Hz for {rate}, as WAV has no fractions");
                    cx.warn("rounded-rate", &message, "resample the signal, or write SigMF");
                }
            }
            Container::SigMf { meta: path } => {
                let meta = meta.insert(destination.create(cx, path)?);
                meta.append(sigmf::describe(target.samples).as_bytes())?;
            }
        }
        let (remixed, stored) = Default::default();
        Ok(Recording { target, file, meta, unsealed: Some(0), remixed, stored })
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn encoding(&self) -> Encoding {
        self.target.samples.encoding
    }

    pub fn is_wanted(&self) -> bool {
        self.file.is_wanted()
    }

    pub fn append(&mut self, batch: &Batch) -> Result<Damage> {
        let (encoding, to) = (self.encoding(), self.target.samples.frame());
        let from = Frame { channels: self.target.arriving.channels.into(), ..to };
        let mut damage = Damage::default();
        let frames = PIECE_FLOATS.div_ceil(to.width());
        for mut floats in from.floats(batch)?.chunks(frames * from.width()) {
            if from != to {
                remix(from, to, floats, &mut self.remixed);
                floats = &self.remixed;
            }
            let bytes = if encoding.is_native() {
                damage += Damage::of(encoding, floats);
                bytemuck::cast_slice(floats)
            } else {
                self.stored.resize(floats.len() * encoding.bytes, 0);
                damage += encode(encoding, floats, &mut self.stored);
                &self.stored[..]
            };
            // After a failed write the length is not known, so the header stays as it is.
            let before = self.unsealed.take();
            self.file.append(bytes)?;
            self.unsealed = before.map(|before| before + bytes.len() as u64);
        }
        Ok(damage)
    }

    pub fn finish(mut self, cx: &Context<'_>) -> Result<()> {
        self.seal()?;
        self.file.finish(cx)?;
        self.meta.as_mut().map_or(Ok(()), |meta| meta.finish(cx))
    }

    /// Puts the length in the header, if it has one and that can still be reached.
    fn seal(&mut self) -> Result<()> {
        match (&self.target.container, self.unsealed.take()) {
            (Container::Wav(header), Some(len)) if self.file.is_rewritable() => {
                self.file.append(&[0][..len as usize % 2])?;
                self.file.rewrite_start(&header.bytes(Some(len)))
            }
            _ => Ok(()),
        }
    }
}

/// What an aborted run leaves is a sound file too.
impl Drop for Recording {
    fn drop(&mut self) {
        // The run has failed already, and a header without a length still plays.
        let _ = self.seal();
    }
}

/// The mean of each frame's channels, in each channel of `to`.
fn remix(from: Frame, to: Frame, floats: &[f32], remixed: &mut Vec<f32>) {
    let parts = from.parts();
    remixed.resize(floats.len() / from.width() * to.width(), 0.0);
    for (old, new) in floats.chunks(from.width()).zip(remixed.chunks_mut(to.width())) {
        for part in 0..parts {
            let mean = old[part..].iter().step_by(parts).sum::<f32>() / from.channels as f32;
            new[part..].iter_mut().step_by(parts).for_each(|sample| *sample = mean);
        }
    }
}
