//! Moving frames in time, and changing how often they come without filtering them.

use std::mem::take;

use tidemill_engine::{
    Actor, Batch, Context, Outputs, Refinement, Reservation, Result, Setup, Signal, Worker, actor,
};

use super::channels::{pick, place, repeat};
use super::sources::stated_rate;
use super::units::length;
use super::{bad_argument, multirate, not_both, pure, real_constant};
use crate::frame::{Frame, same_frames};

/// The longest delay, in floats, that is a window on the input. A window is copied for each batch,
/// but needs no state.
const LONGEST_WINDOW: u64 = 1024;

/// Delays a signal, with zeros at first. It gives as many frames as it takes.
///
/// It reads before it writes, so it cannot start a feedback loop: put `tokens N` on an edge of the
/// loop for that. Such an edge also keeps the end of the signal.
#[actor("signal.delay", inputs(input), outputs(out), refine = delayed_frames, light)]
fn delay(
    setup: &Setup<'_>,
    /// By how many frames.
    frames: Option<u64>,
    /// By how long, to the nearest frame, in place of `frames`.
    #[param(min = 0.0)]
    seconds: Option<f64>,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let frames = length(frames, seconds, frame.rate)?.unwrap_or(0);
    let floats = frames.saturating_mul(frame.width() as u64);
    if floats <= LONGEST_WINDOW {
        let actor = pure(|cx, inputs| Ok(inputs[0].part(0..cx.count())));
        return Ok(actor.window(0, frames as usize));
    }
    let len = usize::try_from(floats).unwrap_or(usize::MAX);
    let start = move || DelayLine { frame, len, held: Vec::new(), oldest: 0, memory: None };
    Ok(Actor::with_state(start).ignores_position())
}

fn delayed_frames(node: &mut Refinement<'_>) -> Result<()> {
    not_both(node, "frames", "seconds")?;
    if !node.has("frames") && !node.has("seconds") {
        return Err(bad_argument("it needs `frames` or `seconds`".into()));
    }
    if let Some(frame) = Frame::arriving(node, 0)? {
        length(None, real_constant(node, "seconds"), frame.rate)?;
    }
    same_frames(node)
}

/// A ring of the last `len` floats.
struct DelayLine {
    frame: Frame,
    len: usize,
    held: Vec<f32>,
    oldest: usize,
    memory: Option<Reservation>,
}

impl Worker for DelayLine {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        if self.memory.is_none() {
            self.memory = Some(cx.reserve(self.len.saturating_mul(size_of::<f32>()))?);
            self.held = vec![0.0; self.len];
        }
        let mut batch = take(&mut inputs[0]);
        let mut rest = self.frame.floats_mut(&mut batch)?;
        while !rest.is_empty() {
            let (now, later) = rest.split_at_mut(rest.len().min(self.len - self.oldest));
            now.swap_with_slice(&mut self.held[self.oldest..][..now.len()]);
            (self.oldest, rest) = ((self.oldest + now.len()) % self.len, later);
        }
        Ok([batch].into())
    }
}

/// Repeats each frame.
#[actor("signal.hold", inputs(input), outputs(out), refine = more_frames, light)]
fn hold(
    setup: &Setup<'_>,
    /// Frames given for each one taken.
    #[param(min = 1, max = 1_000_000_000, structural)]
    _factor: usize,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    Ok(multirate(move |cx, inputs| {
        let floats = frame.floats(&inputs[0])?;
        Ok(frame.make(cx.due(0), |out| repeat(floats, frame.width(), out)))
    }))
}

/// Puts zeros after each frame. To filter the images away as well, use `signal.resample`.
#[actor("signal.upsample", inputs(input), outputs(out), refine = more_frames, light)]
fn upsample(
    setup: &Setup<'_>,
    /// Frames given for each one taken.
    #[param(min = 1, max = 1_000_000_000, structural)]
    _factor: usize,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    Ok(multirate(move |cx, inputs| {
        let floats = frame.floats(&inputs[0])?;
        Ok(frame.make(cx.due(0), |out| {
            out.fill(0.0);
            place(floats, frame.width(), out, out.len() / cx.count(), 0);
        }))
    }))
}

fn more_frames(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].rate = node.rate("factor")?;
    same_frames(node)
}

/// Keeps the first frame of every `factor`. To filter against aliasing, use `signal.resample`.
#[actor("signal.downsample", inputs(input), outputs(out), refine = fewer_frames, light)]
fn downsample(
    setup: &Setup<'_>,
    /// Frames taken for each one given. The last group may be shorter.
    #[param(min = 1, max = 1_000_000_000, structural)]
    _factor: usize,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let actor = multirate(move |cx, inputs| {
        let floats = frame.floats(&inputs[0])?;
        let group = floats.len() / cx.count();
        Ok(frame.make(cx.count(), |out| pick(floats, group, 0, out, frame.width())))
    });
    Ok(actor.takes_short_firing())
}

fn fewer_frames(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].rate = node.rate("factor")?;
    same_frames(node)
}

/// States a signal's sample rate, and changes no sample. To convert it, use `signal.resample`.
#[actor("signal.set_rate", inputs(input), outputs(out), refine = restated_rate, light)]
fn set_rate(
    /// Frames in a second.
    #[param(min = 1e-6, max = 1e12, structural)]
    _rate: f64,
) -> Actor {
    pure(|_, inputs| Ok(take(&mut inputs[0])))
}

fn restated_rate(node: &mut Refinement<'_>) -> Result<()> {
    node.sets_sample_rates = true;
    if let Some(signal) = Frame::arriving(node, 0)?.and(node.input(0).signal()) {
        node.signature.outputs[0].ty = Signal { rate: stated_rate(node), ..signal }.into();
    }
    Ok(())
}
