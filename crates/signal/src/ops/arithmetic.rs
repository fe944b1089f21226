//! Scaling, sums and products, sample by sample.

use std::mem::take;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use tidemill_engine::{
    Actor, Batch, Complex32, Context, Error, OneForOne, Outputs, Refinement, Result, Setup, Tuning,
    Value, Worker, actor, pass_wide,
};

use super::channels::{all_arriving, all_inputs, spread};
use super::complex::promote;
use super::number::{Number, Symbol, with_formula};
use super::{bad_argument, pure};
use crate::frame::{Frame, same_frames, vectorised};

/// Multiplies every sample by a number.
#[actor("signal.gain", inputs(input), outputs(out), refine = same_frames, light)]
fn gain(
    setup: &Setup<'_>,
    /// The number. For a level in decibels, it is `pow(10, level / 20)`.
    factor: f32,
) -> Result<Actor> {
    let gain = Gain { frame: Frame::of_input(setup, 0)?, factor };
    let actor = Actor::new(move || gain).in_place().ignores_position();
    with_formula(actor, setup, |inputs| gain.apply(inputs[0].clone()))
}

#[derive(Clone, Copy)]
struct Gain {
    frame: Frame,
    factor: f32,
}

impl Gain {
    #[inline(always)]
    fn apply<N: Number>(self, sample: N) -> N {
        sample * self.factor
    }
}

// Any frame is a run of floats that all scale alike.
impl OneForOne for Gain {
    type Token = f32;

    #[inline(always)]
    fn one(&mut self, part: &f32) -> f32 {
        self.apply(*part)
    }
}

impl Worker for Gain {
    fn fire(&mut self, _: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let mut batch = take(&mut inputs[0]);
        self.pass(&mut [], cast_slice_mut(self.frame.floats_mut(&mut batch)?));
        Ok([batch].into())
    }

    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        self.factor = tuning.argument(0)?.unwrap_or(self.factor);
        Ok(())
    }

    fn pass(&mut self, twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
        pass_wide(self, twins, block);
    }
}

/// Adds any number of signals, in the order of their edges.
///
/// A signal of one channel spreads over all channels of the others. The sum is complex if any is.
#[actor("signal.add", inputs(inputs), outputs(out), refine = widest_frame, light)]
fn add(setup: &Setup<'_>) -> Result<Actor> {
    folding(setup, Sum)
}

/// Multiplies any number of signals, in the order of their edges.
///
/// A signal of one channel spreads over all channels of the others. The product is complex if any
/// is.
#[actor("signal.multiply", inputs(inputs), outputs(out), refine = widest_frame, light)]
fn multiply(setup: &Setup<'_>) -> Result<Actor> {
    folding(setup, Product)
}

/// Adds signals with a weight for each, as a mixing desk does. A radio's mixer is `signal.shift`.
///
/// A signal of one channel spreads over all channels of the others. The mix is complex if any is.
#[actor("signal.mix", inputs(inputs), outputs(out), refine = mixed_frame, light)]
fn mix(
    setup: &Setup<'_>,
    /// One for each edge, in order. Without them it gives the mean, which cannot clip.
    weights: Option<Vec<f32>>,
) -> Result<Actor> {
    let edges = setup.signature().inputs.len();
    let weights = weights.unwrap_or_else(|| vec![1.0 / edges as f32; edges]);
    one_for_each(weights.len(), edges)?;
    folding(setup, Weighted(weights.into()))
}

/// Arithmetic that takes in one input after another.
trait Fold: Clone + Send + Sync + 'static {
    /// What the result starts as.
    #[inline(always)]
    fn first<A: Number>(&self) -> Option<impl Fn(A) -> A> {
        None::<fn(A) -> A>
    }

    /// What the sample on `edge` makes of the result so far.
    fn next<A: Number<B>, B: Number>(&self, edge: usize) -> impl Fn(A, B) -> A;
}

#[derive(Clone)]
struct Sum;

impl Fold for Sum {
    fn next<A: Number<B>, B: Number>(&self, _: usize) -> impl Fn(A, B) -> A {
        |sum, sample| sum + sample
    }
}

#[derive(Clone)]
struct Product;

impl Fold for Product {
    fn next<A: Number<B>, B: Number>(&self, _: usize) -> impl Fn(A, B) -> A {
        |product, sample| product * sample
    }
}

#[derive(Clone)]
struct Weighted(Arc<[f32]>);

impl Fold for Weighted {
    fn first<A: Number>(&self) -> Option<impl Fn(A) -> A> {
        let weight = self.0[0];
        Some(move |sample| sample * weight)
    }

    fn next<A: Number<B>, B: Number>(&self, edge: usize) -> impl Fn(A, B) -> A {
        let weight = self.0[edge];
        move |sum, sample| sum + sample * weight
    }
}

fn folding(setup: &Setup<'_>, fold: impl Fold) -> Result<Actor> {
    let (frames, out) = (all_inputs(setup)?, Frame::of_output(setup, 0)?);
    let spelt = fold.clone();
    let spell = |inputs: &[Symbol]| {
        let start = spelt.first().map_or(inputs[0].clone(), |first| first(inputs[0].clone()));
        let start = if out.is_complex { start.promoted() } else { start };
        (1..inputs.len()).fold(start, |done, edge| spelt.next(edge)(done, inputs[edge].clone()))
    };
    let actor = pure(move |_, inputs| {
        let mut result = take(&mut inputs[0]);
        if let Some(first) = fold.first() {
            let floats = frames[0].floats_mut(&mut result)?;
            vectorised(
                #[inline(always)]
                move || floats.iter_mut().for_each(|part| *part = first(*part)),
            );
        }
        if out.is_complex {
            result = promote(result, frames[0])?;
        }
        result = spread(result, out)?;
        for (edge, &frame) in frames.iter().enumerate().skip(1) {
            let other = spread(take(&mut inputs[edge]), Frame { channels: out.channels, ..frame })?;
            let (done, samples) = (out.floats_mut(&mut result)?, frame.floats(&other)?);
            match (out.is_complex, frame.is_complex) {
                (false, _) => zip::<f32, f32>(done, samples, fold.next(edge)),
                (true, false) => zip::<Complex32, f32>(done, samples, fold.next(edge)),
                (true, true) => zip::<Complex32, Complex32>(done, samples, fold.next(edge)),
            }
        }
        Ok(result)
    });
    with_formula(actor, setup, spell)
}

/// Combines the floats of `done`, as samples of type `A`, with those of `other`.
pub(super) fn zip<A: bytemuck::Pod, B: bytemuck::Pod>(
    done: &mut [f32],
    other: &[f32],
    combine: impl Fn(A, B) -> A,
) {
    let (done, other): (&mut [A], &[B]) = (cast_slice_mut(done), cast_slice(other));
    vectorised(
        #[inline(always)]
        move || {
            for (done, &other) in done.iter_mut().zip(other) {
                *done = combine(*done, other);
            }
        },
    );
}

/// Inputs that are not known yet are passed over, so that the types in a loop follow from what
/// enters it.
fn widest_frame(node: &mut Refinement<'_>) -> Result<()> {
    let mut known = all_arriving(node)?.into_iter().flatten();
    let Some(first) = known.next() else { return Ok(()) };
    let widest = known.try_fold(first, |all, frame| {
        let (fewer, channels) =
            (all.channels.min(frame.channels), all.channels.max(frame.channels));
        if fewer != 1 && fewer != channels {
            let message = format!("one input has {fewer} channels, but another has {channels}");
            return Err(Error::coded("type-mismatch", message)
                .help("make them alike with `signal.split` and `signal.join`"));
        }
        Ok(Frame { is_complex: all.is_complex || frame.is_complex, channels, ..all })
    })?;
    node.signature.outputs[0].ty = widest.signal().into();
    Ok(())
}

fn mixed_frame(node: &mut Refinement<'_>) -> Result<()> {
    if let (Some(Value::List(weights)), edges @ 1..) =
        (node.constant("weights"), node.input_count())
    {
        one_for_each(weights.len(), edges)?;
    }
    widest_frame(node)
}

fn one_for_each(weights: usize, edges: usize) -> Result<()> {
    if weights == edges {
        return Ok(());
    }
    let message = format!("`weights` has {weights} numbers, but the inputs number {edges}");
    Err(bad_argument(message).help("give one weight for each edge"))
}
