//! Windows and Fourier transforms of blocks.

use std::mem::take;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use rustfft::{Fft, FftDirection, FftPlanner};
use tidemill_engine::{Actor, Complex32, Refinement, Result, Setup, actor};

use super::arithmetic::zip;
use super::channels::{gather, place};
use super::complex::promote;
use super::pure;
use crate::filter::window::Window;
use crate::frame::{Frame, give_frames, same_frames};

/// Multiplies each block by a window function, in the periodic form that an FFT needs.
#[actor("signal.window", inputs(input), outputs(out), refine = windowed_blocks, light)]
fn window(
    setup: &Setup<'_>,
    /// Frames in a block. The last block may be shorter, and gets the start of the window.
    #[param(min = 1, max = 16_777_216, structural)]
    size: usize,
    /// The window function.
    #[param(default = "hann")]
    shape: Window,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let memory = Arc::new(setup.resources().reserve(size * frame.width() * size_of::<f32>())?);
    let each_float = |weight: f64| std::iter::repeat_n(weight as f32, frame.width());
    let weights: Arc<[f32]> = shape.periodic(size).into_iter().flat_map(each_float).collect();
    let actor = pure(move |_, inputs| {
        let (mut batch, _) = (take(&mut inputs[0]), &memory);
        for block in frame.floats_mut(&mut batch)?.chunks_mut(weights.len()) {
            zip(block, &weights, |part: f32, weight: f32| part * weight);
        }
        Ok(batch)
    });
    Ok(actor.takes_short_firing())
}

/// Gives the discrete Fourier transform of each block, unscaled, as `numpy.fft.fft` does.
#[actor("signal.fft", inputs(input), outputs(out), refine = transformed_blocks)]
fn fft(
    setup: &Setup<'_>,
    /// Frames in a block, of any number. Zeros fill up the last block.
    #[param(min = 1, max = 16_777_216, structural)]
    size: usize,
    /// Whether the bins run from the lowest frequency to the highest, as after `fftshift`.
    #[param(default = false)]
    centered: bool,
) -> Result<Actor> {
    let mut transform = Transform::new(size, FftDirection::Forward);
    let turn = if centered { size / 2 } else { 0 };
    transforming(setup, size, move |block| {
        transform.apply(block);
        block.rotate_right(turn);
    })
}

/// Undoes `signal.fft`: gives the inverse transform of each block, divided by its size.
#[actor("signal.ifft", inputs(input), outputs(out), refine = transformed_blocks)]
fn ifft(
    setup: &Setup<'_>,
    /// Frames in a block, of any number. Zeros fill up the last block.
    #[param(min = 1, max = 16_777_216, structural)]
    size: usize,
    /// Whether the bins run from the lowest frequency to the highest, as after `fftshift`.
    #[param(default = false)]
    centered: bool,
) -> Result<Actor> {
    let mut transform = Transform::new(size, FftDirection::Inverse);
    let (turn, scale) = (if centered { size / 2 } else { 0 }, 1.0 / size as f32);
    transforming(setup, size, move |block| {
        block.rotate_left(turn);
        transform.apply(block);
        block.iter_mut().for_each(|sample| *sample *= scale);
    })
}

/// An actor that applies `change` to each channel of each block.
fn transforming(
    setup: &Setup<'_>,
    size: usize,
    mut change: impl FnMut(&mut [Complex32]) + Clone + Send + Sync + 'static,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let (out, mut lane) = (frame.complex(), Vec::new());
    let actor = pure(move |_, inputs| {
        let mut batch = promote(take(&mut inputs[0]), frame)?;
        if batch.len() < size {
            let short = out.floats(&batch)?;
            batch = out.make(size, |padded| {
                padded[..short.len()].copy_from_slice(short);
                padded[short.len()..].fill(0.0);
            });
        }
        for block in out.floats_mut(&mut batch)?.chunks_exact_mut(size * out.width()) {
            if out.channels == 1 {
                change(cast_slice_mut(block));
                continue;
            }
            lane.resize(size, Complex32::ZERO);
            for channel in 0..out.channels {
                gather(block, out, channel, cast_slice_mut(&mut lane));
                change(&mut lane);
                place(cast_slice(&lane), 2, block, out.width(), 2 * channel);
            }
        }
        Ok(batch)
    });
    Ok(actor.takes_short_firing())
}

/// A planned FFT. Copies share the plan.
#[derive(Clone)]
pub(super) struct Transform {
    plan: Arc<dyn Fft<f32>>,
    scratch: Vec<Complex32>,
}

impl Transform {
    pub fn new(size: usize, direction: FftDirection) -> Self {
        Transform { plan: FftPlanner::new().plan_fft(size, direction), scratch: Vec::new() }
    }

    /// Transforms one block. Several at once might be paired up, and round differently.
    pub fn apply(&mut self, block: &mut [Complex32]) {
        self.scratch.resize(self.plan.get_inplace_scratch_len(), Complex32::ZERO);
        self.plan.process_with_scratch(block, &mut self.scratch);
    }
}

fn windowed_blocks(node: &mut Refinement<'_>) -> Result<()> {
    in_blocks(node)?;
    same_frames(node)
}

fn transformed_blocks(node: &mut Refinement<'_>) -> Result<()> {
    in_blocks(node)?;
    give_frames(node, |frame| Ok(frame.complex()))
}

fn in_blocks(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].rate = node.rate("size")?;
    node.signature.outputs[0].rate = node.rate("size")?;
    Ok(())
}
