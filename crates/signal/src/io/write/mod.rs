//! `signal.write`.

mod recording;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use recording::Recording;
use target::{Request, Target};
use tidemill_engine::{
    Actor, Batch, Complex32, Context, Error, Facts, Outputs, Pause, Progress, Refinement, Result,
    Scalar, Setup, Signal, StreamDestination, Worker, actor,
};

use super::convert::Damage;
use super::encoding::Kind;
use super::format::constant;
use crate::frame::Frame;

/// Writes a signal as a WAV file, a SigMF recording or raw samples, by the path's extension.
///
/// The rate, channels and encoding are those that reach it, unless they are given here. `-` is
/// standard output. The path may insert the `{stem}` and other facts of the file that the signal
/// was read from. Samples past full scale are clipped and counted, unless the file holds floats.
#[actor("signal.write", inputs(signal = "Frames of `f32` or `c32`."), refine = check_target)]
fn write(
    setup: &Setup<'_>,
    /// Where to write, such as `"out/{stem}.wav"`.
    path: StreamDestination,
    /// `"wav"`, `"sigmf"`, or the encoding of raw samples, such as `"s16"` or `"cu8"`, where the
    /// path does not show it. A path without an extension gets WAV.
    #[param(structural)]
    format: Option<Arc<str>>,
    /// How WAV or SigMF stores a sample, such as `"s16"`, `"s24"` or `"f32"`.
    #[param(structural)]
    encoding: Option<Arc<str>>,
    /// The frames in a second that the header states. Nothing is resampled.
    #[param(structural)]
    rate: Option<f64>,
    /// 1 for the mean of all channels, or more for copies of a single one.
    #[param(min = 1, max = 65535, structural)]
    channels: Option<u32>,
) -> Result<Actor> {
    let request = Request { format, encoding, rate, channels };
    let signal = setup.signature().inputs[0].ty.signal();
    if let Some(fixed) = path.fixed() {
        if let Some(signal) = signal {
            request.target(fixed, signal)?;
        }
        for file in request.files(fixed)? {
            path.claim(setup, &file)?;
        }
    }
    Ok(Actor::with_state(move || Writer {
        destination: path.clone(),
        request: request.clone(),
        signal,
        open: None,
        losses: Losses::default(),
    }))
}

/// Finds before the run what the path and the input's type already show to be impossible.
fn check_target(node: &mut Refinement<'_>) -> Result<()> {
    let request = Request {
        format: constant(node, "format"),
        encoding: constant(node, "encoding"),
        rate: constant(node, "rate"),
        channels: constant(node, "channels"),
    };
    Frame::arriving(node, 0)?;
    let [Some(path), Some(other)] = ["a.wav", "a.f32"].map(|file| node.example_path("path", file))
    else {
        return Ok(());
    };
    match node.input(0).signal() {
        // With `{ext}`, the input decides.
        _ if path.extension() != other.extension() => Ok(()),
        Some(signal) => request.target(&path, signal).map(drop),
        // The path may yet be a stand-in, within `each`.
        None => Ok(()),
    }
}

struct Writer {
    destination: StreamDestination,
    request: Request,
    /// `None` where only the tokens show it, as after `each`.
    signal: Option<Signal>,
    open: Option<Open>,
    losses: Losses,
}

struct Open {
    path: PathBuf,
    facts: Option<Facts>,
    recording: Recording,
}

impl Worker for Writer {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let signal = self.signal.map_or_else(|| signal_of(&inputs[0]), Ok)?;
        let recording = self.recording(cx, signal)?;
        let damage = recording.append(&inputs[0])?;
        let (is_wanted, kind) = (recording.is_wanted(), recording.encoding().kind);
        self.losses.add(kind, damage);
        if is_wanted {
            return Ok(Outputs::default());
        }
        let ended =
            Progress { fired: cx.count(), pause: Some(Pause::Ended), ..Progress::default() };
        Ok(Outputs::default().after(ended))
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        if self.open.is_none() && self.destination.fixed().is_some() {
            self.recording(cx, self.signal.unwrap_or(Signal::of(Scalar::F32)))?;
        }
        if let Some(open) = self.open.take() {
            open.recording.finish(cx)?;
        }
        self.losses.report(cx);
        Ok(Outputs::default())
    }
}

impl Writer {
    /// The file for the tokens that are firing. The one before it is then complete.
    fn recording(&mut self, cx: &Context<'_>, signal: Signal) -> Result<&mut Recording> {
        let is_fixed = self.destination.fixed().is_some();
        if let Some(open) = &mut self.open
            && !is_fixed
            && open.facts.as_ref() != cx.facts()
        {
            open.facts = cx.facts().cloned();
            let path = self.destination.path(cx)?;
            if let Some(done) = self.open.take_if(|open| open.path != path) {
                done.recording.finish(cx)?;
            }
        }
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let path = self.destination.path(cx)?;
                let target = self.request.target(&path, signal)?;
                let recording = Recording::start(cx, &self.destination, target)?;
                none.insert(Open { path, facts: cx.facts().cloned(), recording })
            }
        };
        let Target { arriving, .. } = open.recording.target();
        if *arriving != signal {
            let message = format!("its input changes from {arriving} to {signal} within one file");
            return Err(Error::new(message).help("put `{stem}` in the path"));
        }
        Ok(&mut open.recording)
    }
}

fn signal_of(batch: &Batch) -> Result<Signal> {
    let is_complex = batch.tokens::<Complex32>().is_ok();
    let frame = Frame { is_complex, channels: batch.channels(), rate: None };
    frame.floats(batch).map(|_| frame.signal())
}

/// What a node could not write as it was.
#[derive(Default)]
struct Losses {
    /// In files of whole numbers.
    clipped: Damage,
    /// In files of floats.
    not_finite: u64,
}

impl Losses {
    fn add(&mut self, kind: Kind, damage: Damage) {
        match kind {
            Kind::Float => self.not_finite += damage.beyond + damage.nan,
            _ => self.clipped += damage,
        }
    }

    fn report(&self, cx: &Context<'_>) {
        let samples = |count: u64| format!("{count} sample{}", if count == 1 { "" } else { "s" });
        let Damage { beyond, nan, peak } = self.clipped;
        if beyond > 0 {
            let message = format!("clipped {}; the peak was {peak:?}", samples(beyond));
            cx.warn("clipped", &message, "lower the level with `signal.gain`, or write floats");
        }
        let message = match self.not_finite {
            0 if nan == 0 => return,
            0 => format!("wrote silence for {} of NaN", samples(nan)),
            kept => format!("was given {} of NaN or infinity", samples(kept + nan)),
        };
        cx.warn("not-finite", &message, "look upstream for an unstable filter or a division by 0");
    }
}
