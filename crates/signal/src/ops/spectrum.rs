//! Power spectra by Welch's method: the mean of the periodograms of overlapping, windowed segments.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use rustfft::FftDirection;
use tidemill_engine::expansion::Firing;
use tidemill_engine::{
    Actor, Batch, Complex32, Context, Error, Hertz, List, Outputs, Refinement, Result, Setup, Type,
    Worker, actor, choice,
};

use super::arithmetic::zip;
use super::channels::{gather, place};
use super::fourier::Transform;
use super::level::lane_sums;
use super::maths::power;
use super::{bad_argument, pure, whole_constant};
use crate::filter::window::Window;
use crate::frame::{Frame, vectorised};

choice! {
    /// The unit of a spectrum.
    enum Scaling { Density = "density", Spectrum = "spectrum" }
}

/// Gives the power spectrum of each channel, as `scipy.signal.welch` does.
///
/// Without `block`, the result is one value: the list of bins for the whole stream. With it, the
/// bins of each block are streamed. A real signal has `size // 2 + 1` bins, from 0 to half the
/// sample rate, and a complex one `size`.
#[actor("signal.spectrum", inputs(input), outputs(out), refine = spectrum_ports)]
#[allow(clippy::too_many_arguments, reason = "they are its parameters")]
fn spectrum(
    setup: &Setup<'_>,
    /// Frames in a segment.
    #[param(min = 2, max = 16_777_216, default = 256, structural)]
    size: usize,
    /// Frames for each spectrum. A last, shorter block gives one if it holds a segment.
    #[param(min = 2, max = 1_000_000_000, structural)]
    block: Option<usize>,
    /// Frames that a segment shares with the next. Half of `size` if left out.
    overlap: Option<usize>,
    /// The window function.
    #[param(default = "hann")]
    window: Window,
    /// `"density"` is power per hertz, or without a sample rate per cycle a frame. With
    /// `"spectrum"`, the bin of a tone holds its power.
    #[param(default = "density")]
    scaling: Scaling,
    /// Whether each segment's mean is taken away first.
    #[param(default = true)]
    detrend: bool,
    /// Whether the bins of a complex signal run from the lowest frequency to the highest.
    #[param(default = false)]
    centered: bool,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let weights = window.periodic(size);
    let rate = frame.rate.map_or(1.0, Hertz::as_real);
    let mut welch = Welch {
        frame,
        hop: hop(size, overlap)?,
        scale: match scaling {
            Scaling::Density => (rate * weights.iter().map(|w| w * w).sum::<f64>()).recip(),
            Scaling::Spectrum => weights.iter().sum::<f64>().powi(-2),
        },
        weights: weights.iter().map(|&weight| weight as f32).collect(),
        detrend,
        centered: centered && frame.is_complex,
        transform: Transform::new(size, FftDirection::Forward),
        segment: vec![Complex32::ZERO; size],
        sums: Vec::new(),
        segments: 0,
    };
    // Refuses at once sums that would not fit.
    setup.resources().reserve(size * frame.channels * size_of::<f64>())?;
    if block.is_none() {
        let start = move || WholeStream { welch: welch.clone(), pending: Vec::new() };
        return Ok(Actor::with_state(start).ignores_position());
    }
    let actor = pure(move |cx, inputs| {
        let (floats, bins) = (frame.floats(&inputs[0])?, bins(frame, size));
        let spectra = if inputs[0].len() < size { 0 } else { cx.count() };
        Ok(frame.real().make(spectra * bins, |out| {
            let blocks = floats.chunks_exact(floats.len() / cx.count());
            for (block, out) in blocks.zip(out.chunks_exact_mut(bins * frame.channels)) {
                welch.add(block);
                welch.take_mean(out);
            }
        }))
    });
    Ok(actor.takes_short_firing())
}

fn spectrum_ports(node: &mut Refinement<'_>) -> Result<()> {
    let size = whole_constant(node, "size").unwrap_or(256);
    hop(size, whole_constant(node, "overlap"))?;
    let frame = Frame::arriving(node, 0)?;
    let bin = frame.map_or(Type::Any, |frame| frame.real().signal().into());
    // Bins are not samples in time.
    node.sets_sample_rates = true;
    match whole_constant(node, "block") {
        None => {
            node.signature.firing = Firing::Aggregate;
            node.signature.outputs[0].ty = Type::List(bin.into());
        }
        Some(block) if block < size => {
            let message = format!("a `block` of {block} frames holds no segment of {size}");
            return Err(bad_argument(message).help("lower `size`, or raise `block`"));
        }
        Some(block) => {
            node.signature.inputs[0].rate = (block as u64).into();
            node.signature.outputs[0].rate =
                (frame.map_or(size, |frame| bins(frame, size)) as u64).into();
            node.signature.outputs[0].ty = bin;
        }
    }
    Ok(())
}

/// The frames from the start of one segment to that of the next.
fn hop(size: usize, overlap: Option<usize>) -> Result<usize> {
    match overlap.unwrap_or(size / 2) {
        overlap if overlap < size => Ok(size - overlap),
        overlap => {
            Err(bad_argument(format!("`overlap` must be below `size`, {size}, but is {overlap}")))
        }
    }
}

fn bins(frame: Frame, size: usize) -> usize {
    if frame.is_complex { size } else { size / 2 + 1 }
}

/// A running sum of periodograms.
#[derive(Clone)]
struct Welch {
    frame: Frame,
    hop: usize,
    scale: f64,
    weights: Arc<[f32]>,
    detrend: bool,
    centered: bool,
    transform: Transform,
    segment: Vec<Complex32>,
    /// The bins of one channel after another.
    sums: Vec<f64>,
    segments: u64,
}

impl Welch {
    /// Adds the whole segments in `floats`, and says at which float the next one starts.
    fn add(&mut self, floats: &[f32]) -> usize {
        let (frame, size) = (self.frame, self.segment.len());
        let bins = bins(frame, size);
        self.sums.resize(bins * frame.channels, 0.0);
        let mut start = 0;
        while let Some(frames) = floats.get(start..start + size * frame.width()) {
            for channel in 0..frame.channels {
                self.load(frames, channel);
                self.transform.apply(&mut self.segment);
                let sums = self.sums[channel * bins..][..bins].iter_mut().zip(&self.segment);
                vectorised(
                    #[inline(always)]
                    || sums.for_each(|(sum, &bin)| *sum += power(bin)),
                );
            }
            self.segments += 1;
            start += self.hop * frame.width();
        }
        start
    }

    /// Puts one channel of `frames` in `segment`, detrended and windowed.
    fn load(&mut self, frames: &[f32], channel: usize) {
        if self.frame.is_complex {
            gather(frames, self.frame, channel, cast_slice_mut(&mut self.segment));
        } else {
            let samples = frames.chunks_exact(self.frame.channels);
            self.segment.iter_mut().zip(samples).for_each(|(z, frame)| *z = frame[channel].into());
        }
        let mean = if self.detrend { mean(&self.segment) } else { Complex32::ZERO };
        let floats = cast_slice_mut(&mut self.segment);
        zip(floats, &self.weights, move |z: Complex32, weight: f32| (z - mean) * weight);
    }

    /// Gives the mean as frames of bins, and starts anew.
    fn take_mean(&mut self, out: &mut [f32]) {
        let (frame, size) = (self.frame, self.segment.len());
        let (bins, scale) = (bins(frame, size), self.scale / self.segments as f64);
        for (channel, sums) in self.sums.chunks_exact(bins).enumerate() {
            let means = &mut cast_slice_mut::<_, f32>(&mut self.segment)[..bins];
            for (bin, (mean, sum)) in means.iter_mut().zip(sums).enumerate() {
                // A real signal's bin stands for its mirror image too, unless it is its own.
                let is_paired = !frame.is_complex && bin != 0 && 2 * bin != size;
                *mean = (sum * if is_paired { 2.0 * scale } else { scale }) as f32;
            }
            means.rotate_right(if self.centered { size / 2 } else { 0 });
            place(means, 1, out, frame.channels, channel);
        }
        self.sums.clear();
        self.segments = 0;
    }
}

fn mean(samples: &[Complex32]) -> Complex32 {
    let [re, im, ..] = lane_sums(bytemuck::cast_slice(samples), 2, |part| part);
    let count = samples.len() as f64;
    Complex32::new((re / count) as f32, (im / count) as f32)
}

/// The spectrum of all that it is given.
struct WholeStream {
    welch: Welch,
    /// The floats from the start of the next segment on.
    pending: Vec<f32>,
}

impl Worker for WholeStream {
    fn fire(&mut self, _: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        self.pending.extend_from_slice(self.welch.frame.floats(&inputs[0])?);
        let used = self.welch.add(&self.pending);
        self.pending.drain(..used);
        Ok(Outputs::default())
    }

    fn finish(&mut self, _: &Context<'_>) -> Result<Outputs> {
        let (frame, size) = (self.welch.frame, self.welch.segment.len());
        if self.welch.segments == 0 {
            let frames = self.pending.len() / frame.width();
            let message =
                format!("the signal has {frames} frames, too few for a segment of {size}");
            return Err(Error::new(message).help("lower `size`"));
        }
        let bins = frame.real().make(bins(frame, size), |out| self.welch.take_mean(out));
        Ok([Batch::new(vec![List::from(bins)])].into())
    }
}
