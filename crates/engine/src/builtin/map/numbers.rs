//! Runs a circuit on batches of numbers.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use tidemill_expr::{Number, Scalar};
use tidemill_formula::{Compiled, Failure, Frame, Runner, Target, evaluate};
use tidemill_graph::words::listed;

use super::formula::{call, mistake};
use crate::{Batch, Complex32, Context, Error, Outputs, Result};

/// Has `$T` stand for the Rust type of `$scalar` in `$number`. `$truth` is for `bool`.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $number:expr, $truth:expr) => {
        with_type!($scalar, $T, $number, $truth;
            U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F32 f32, F64 f64, C32 Complex32)
    };
    ($scalar:expr, $T:ident, $number:expr, $truth:expr; $($name:ident $rust:ty),*) => {
        match $scalar {
            Scalar::Bool => $truth,
            $(Scalar::$name => {
                type $T = $rust;
                $number
            })*
        }
    };
}

/// Does the firings that `cx` names. `sites` has the node of the wiring for each member.
pub(crate) fn fire(
    runner: &mut Runner,
    sites: &[usize],
    cx: &Context<'_>,
    inputs: &[Batch],
) -> Result<Outputs> {
    let (outputs, outcome) = apply(runner, cx.firings().start, cx.count(), inputs)?;
    if let Err(failure) = outcome {
        let compiled = runner.compiled();
        let has_channels = compiled.circuit().members[failure.member].frame.channels > 1;
        let channel = has_channels.then(|| format!(", channel {}", failure.channel));
        let place = format!("in firing {}{}", failure.firing, channel.unwrap_or_default());
        let mut error = blame(compiled, &failure, &place);
        error.0.culprit = Some(sites[failure.member]);
        let fired = runner.done();
        let outputs: Outputs = outputs.iter().map(|batch| batch.part(0..fired)).collect();
        return Ok(outputs.until(fired, error));
    }
    if let Some(refusal) = runner.compiled().refusal() {
        cx.warn("not-compiled", &format!("runs slowly, without machine code: {refusal}"), "");
    }
    Ok(outputs.into_iter().collect())
}

type Given = SmallVec<[Batch; 2]>;

/// The tokens of `count` firings, from number `first` on, and the failure that cuts them short.
pub(crate) fn apply(
    runner: &mut Runner,
    first: u64,
    count: usize,
    inputs: &[Batch],
) -> Result<(Given, Result<(), Box<Failure>>)> {
    let circuit = runner.compiled().circuit();
    let inputs =
        inputs.iter().zip(&circuit.inputs).map(|(batch, frame)| bytes(batch, frame.element));
    let inputs = inputs.collect::<Result<SmallVec<[_; 8]>>>()?;
    let frames = circuit.outputs.iter().map(|&member| circuit.members[member].frame);
    let mut given: Given = frames.clone().map(|frame| blank(frame, count)).collect();
    let targets = given.iter_mut().zip(frames).map(|(batch, frame)| {
        Ok(with_type!(
            frame.element,
            T => Target::Bytes(cast_slice_mut(batch.tokens_mut::<T>()?)),
            Target::Truths(batch.tokens_mut()?)
        ))
    });
    let mut targets = targets.collect::<Result<SmallVec<[_; 4]>>>()?;
    let outcome = runner.run(first, count, &inputs, &mut targets);
    drop(targets);
    Ok((given, outcome))
}

/// Whether it turns each number into another of its type, and cannot fail.
pub(crate) fn works_in_place(compiled: &Compiled) -> bool {
    let circuit = compiled.circuit();
    let ([input], [output]) = (&circuit.inputs[..], &circuit.outputs[..]) else { return false };
    *input == circuit.members[*output].frame
        && input.element != Scalar::Bool
        && !compiled.can_fail()
}

/// Says what failed at `place`, on which values, and in which part of the formula.
pub(crate) fn blame(compiled: &Compiled, failure: &Failure, place: &str) -> Error {
    let values = failure.values.iter().map(|(name, value)| format!("{name} = {value}"));
    let message = format!("{place}, where {}: {}", listed(values, "and"), failure.error);
    let mut error = mistake(message, failure.error.span);
    error.0.diagnostic.code = "formula-failed";
    let lenient = call("saturate", compiled.circuit().members[failure.member].typed.clone());
    match evaluate(&lenient, &failure.values) {
        Ok(_) if !failure.error.message.contains("by zero") => {
            error.help("cast to a wider type, or put `wrap(...)` or `saturate(...)` around it")
        }
        _ => error.help("test for such values first, with `if`"),
    }
}

/// The samples in a batch of this type.
pub(crate) fn numbers_of(batch: &Batch, element: Scalar) -> Result<impl Iterator<Item = Number>> {
    let bytes = bytes(batch, element)?;
    Ok((0..bytes.len() / element.bytes()).map(move |at| Number::read(element, bytes, at)))
}

fn bytes(batch: &Batch, element: Scalar) -> Result<&[u8]> {
    Ok(
        with_type!(element, T => cast_slice(batch.tokens::<T>()?), cast_slice(batch.tokens::<bool>()?)),
    )
}

fn blank(frame: Frame, count: usize) -> Batch {
    let samples = count * frame.channels;
    with_type!(frame.element, T => Batch::blank::<T>(samples), Batch::blank::<bool>(samples))
        .in_frames(frame.channels)
}
