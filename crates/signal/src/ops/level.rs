//! Measuring how strong a signal is, and keeping that steady.

use std::mem::take;

use tidemill_engine::{Actor, Complex32, Refinement, Result, Setup, actor};

use super::arithmetic::zip;
use super::complex::measure;
use super::maths::length;
use super::{is_set, multirate, stateful};
use crate::frame::{Frame, give_frames, same_frames, vectorised};

/// Gives the root mean square of each block, for each channel.
#[actor("signal.rms", inputs(input), outputs(out), refine = one_for_a_block, light)]
fn rms(
    setup: &Setup<'_>,
    /// Frames in a block. The last block may be shorter.
    #[param(min = 1, max = 1_000_000_000, structural)]
    _block: usize,
    /// Whether to give one number for all channels together, as a detector needs.
    #[param(default = false, structural)]
    _pooled: bool,
) -> Result<Actor> {
    let (frame, out) = (Frame::of_input(setup, 0)?, Frame::of_output(setup, 0)?);
    let actor = multirate(move |cx, inputs| {
        let floats = frame.floats(&inputs[0])?;
        Ok(out.make(cx.count(), |levels| block_levels(floats, frame.parts(), out.channels, levels)))
    });
    Ok(actor.takes_short_firing())
}

fn one_for_a_block(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].rate = node.rate("block")?;
    let is_pooled = is_set(node, "pooled");
    give_frames(node, |frame| {
        Ok(Frame { channels: if is_pooled { 1 } else { frame.channels }, ..frame.real() })
    })
}

/// Fills `levels` with the RMS of each channel of equal blocks of samples of so many `parts`.
///
/// The order of a sum depends only on the size of its block.
fn block_levels(floats: &[f32], parts: usize, channels: usize, levels: &mut [f32]) {
    let (width, block) = (parts * channels, floats.len() / (levels.len() / channels));
    let share = width as f64 / block as f64;
    // Where frames fit the lanes evenly, each lane sums one part of one channel.
    let in_lanes = block >= LANES && LANES.is_multiple_of(width);
    for (block, levels) in floats.chunks_exact(block).zip(levels.chunks_exact_mut(channels)) {
        let lanes = in_lanes.then(|| lane_sums(block, width, square));
        let sum_of = |part: usize| match &lanes {
            Some(lanes) => lanes[part],
            None => block.chunks_exact(width).map(|frame| square(frame[part].into())).sum(),
        };
        for (channel, level) in levels.iter_mut().enumerate() {
            let sum: f64 = (channel * parts..(channel + 1) * parts).map(sum_of).sum();
            *level = (sum * share).sqrt() as f32;
        }
    }
}

#[inline(always)]
fn square(part: f64) -> f64 {
    part * part
}

/// Sums that grow side by side.
const LANES: usize = 32;

/// For frames of `width` floats, a divisor of [`LANES`]: the first `width` results are the sums of
/// `term` for each place in a frame.
pub(super) fn lane_sums(floats: &[f32], width: usize, term: impl Fn(f64) -> f64) -> [f64; LANES] {
    let (rows, rest) = floats.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    lanes.iter_mut().zip(rest).for_each(|(sum, &part)| *sum = term(part.into()));
    vectorised(
        #[inline(always)]
        move || {
            for row in rows {
                for lane in 0..LANES {
                    lanes[lane] += term(row[lane].into());
                }
            }
            for half in [16, 8, 4, 2, 1] {
                if half >= width {
                    for lane in 0..half {
                        lanes[lane] += lanes[lane + half];
                    }
                }
            }
            lanes
        },
    )
}

/// Holds the level of each channel steady: automatic gain control.
///
/// An envelope follows the magnitude of the samples, and each sample is scaled by `reference` over
/// that envelope. The gain starts at 1, and settles equally fast at any level. Where `attack` is
/// far above `decay` it holds the peaks at `reference`, and where they are equal the mean magnitude.
#[actor("signal.agc", inputs(input), outputs(out), refine = same_frames)]
fn agc(
    setup: &Setup<'_>,
    /// The level to hold.
    #[param(min = 1e-9, max = 1e9, default = 1.0)]
    reference: f64,
    /// The share of the way to a higher magnitude that the envelope goes in one frame.
    #[param(min = 0.0, max = 1.0, default = 0.1)]
    attack: f64,
    /// The same, to a lower one.
    #[param(min = 0.0, max = 1.0, default = 0.001)]
    decay: f64,
    /// The most that it amplifies.
    #[param(min = 1e-9, max = 1e9, default = 65536.0)]
    max_gain: f64,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let mut envelope =
        Envelope::new(frame.channels, Some(reference), attack, decay, reference / max_gain);
    let reference = reference as f32;
    Ok(stateful(move |_, inputs| {
        let mut batch = take(&mut inputs[0]);
        let mut levels = measure(&batch, frame, length)?;
        envelope.follow(levels.tokens_mut()?, |_, envelope| envelope);
        let (floats, levels) = (frame.floats_mut(&mut batch)?, levels.tokens()?);
        if frame.is_complex {
            zip(floats, levels, move |sample: Complex32, level: f32| sample * (reference / level));
        } else {
            zip(floats, levels, move |sample: f32, level: f32| sample * (reference / level));
        }
        Ok(batch)
    }))
}

/// A smoothed magnitude for each channel.
#[derive(Clone)]
pub(super) struct Envelope {
    levels: Vec<Option<f64>>,
    attack: f64,
    decay: f64,
    floor: f64,
}

impl Envelope {
    /// One that starts at `start`, or else at the first magnitude, and never falls below `floor`.
    pub fn new(channels: usize, start: Option<f64>, attack: f64, decay: f64, floor: f64) -> Self {
        Envelope { levels: vec![start; channels], attack, decay, floor }
    }

    /// Takes in frames of magnitudes, and replaces each by the `result` of it and the envelope.
    pub fn follow(&mut self, magnitudes: &mut [f32], result: impl Fn(f32, f32) -> f32) {
        let Envelope { attack, decay, floor, .. } = *self;
        let channels = self.levels.len();
        for (channel, kept) in self.levels.iter_mut().enumerate() {
            let first = f64::from(magnitudes[channel]);
            let mut level = kept.unwrap_or(if first.is_finite() { first } else { floor });
            for magnitude in magnitudes[channel..].iter_mut().step_by(channels) {
                // One bad sample must not spoil all that follow.
                if magnitude.is_finite() {
                    let target = f64::from(*magnitude).max(floor);
                    let (up, down) = (
                        level * (1.0 - attack) + target * attack,
                        level * (1.0 - decay) + target * decay,
                    );
                    level = std::hint::select_unpredictable(target > level, up, down);
                }
                *magnitude = result(*magnitude, level.max(floor) as f32);
            }
            *kept = Some(level);
        }
    }
}
