//! Between real and complex samples.

use std::mem::take;

use bytemuck::Pod;
use tidemill_engine::{Actor, Batch, Complex32, Error, Refinement, Result, Setup, Token, actor};

use super::arithmetic::zip;
use super::channels::all_arriving;
use super::maths::{angle, length};
use super::number::{Parts, with_formula};
use super::pure;
use crate::frame::{Frame, give_frames, same_frames, vectorised};

/// Gives the real part of each sample.
#[actor("signal.real", inputs(input), outputs(out), refine = real_frames, light)]
fn real(setup: &Setup<'_>) -> Result<Actor> {
    with_formula(measuring(setup, Parts::real)?, setup, |inputs| inputs[0].clone().real())
}

/// Gives the imaginary part of each sample.
#[actor("signal.imaginary", inputs(input), outputs(out), refine = real_frames, light)]
fn imaginary(setup: &Setup<'_>) -> Result<Actor> {
    with_formula(measuring(setup, Parts::imaginary)?, setup, |inputs| inputs[0].clone().imaginary())
}

/// Gives the absolute value of each sample.
#[actor("signal.magnitude", inputs(input), outputs(out), refine = real_frames, light)]
fn magnitude(setup: &Setup<'_>) -> Result<Actor> {
    measuring(setup, length)
}

/// Gives the angle of each sample, in radians from -pi to pi. That of zero is 0.
#[actor("signal.phase", inputs(input), outputs(out), refine = real_frames, light)]
fn phase(setup: &Setup<'_>) -> Result<Actor> {
    measuring(setup, angle)
}

/// Negates the imaginary part of each sample, which mirrors the spectrum.
#[actor("signal.conjugate", inputs(input), outputs(out), refine = same_frames, light)]
fn conjugate(setup: &Setup<'_>) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let actor = pure(move |_, inputs| {
        let batch = take(&mut inputs[0]);
        if frame.is_complex { convert(&batch, Complex32::conjugate) } else { Ok(batch) }
    });
    with_formula(actor, setup, |inputs| inputs[0].clone().conjugate())
}

/// Makes complex samples of real ones. The first edge brings the real parts, and a second, if
/// there is one, the imaginary parts.
#[actor("signal.complex", inputs(parts), outputs(out), refine = paired_parts, light)]
fn complex(setup: &Setup<'_>) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let actor = pure(move |_, inputs| {
        let mut samples = promote(take(&mut inputs[0]), frame)?;
        if let Some(imaginary) = inputs.get(1) {
            let floats = frame.complex().floats_mut(&mut samples)?;
            zip(floats, imaginary.tokens()?, Complex32::with_imaginary);
        }
        Ok(samples)
    });
    with_formula(actor, setup, |parts| {
        parts[1..].iter().cloned().fold(parts[0].clone().promoted(), Parts::with_imaginary)
    })
}

fn paired_parts(node: &mut Refinement<'_>) -> Result<()> {
    let refuse = |message: String| Err(Error::coded("type-mismatch", message));
    let parts = all_arriving(node)?;
    match parts[..] {
        [_, _, _, ..] => {
            refuse(format!("a complex sample has 2 parts, but {} come in", parts.len()))
        }
        [Some(re), Some(im)] if re.channels != im.channels => refuse(format!(
            "the real part has {} channels, but the imaginary part has {}",
            re.channels, im.channels
        )),
        _ => match parts.iter().flatten().max_by_key(|part| part.is_complex) {
            Some(part) if part.is_complex => {
                refuse("its parts must be real, but one is complex".into())
            }
            Some(part) => {
                node.signature.outputs[0].ty = part.complex().signal().into();
                Ok(())
            }
            None => Ok(()),
        },
    }
}

/// The `refine` of an actor that gives a real sample for each that it takes.
pub(super) fn real_frames(node: &mut Refinement<'_>) -> Result<()> {
    give_frames(node, |frame| Ok(frame.real()))
}

fn measuring(
    setup: &Setup<'_>,
    of: impl Fn(Complex32) -> f32 + Copy + Send + Sync + 'static,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    Ok(pure(move |_, inputs| measure(&inputs[0], frame, of)))
}

/// A real number for each sample of a batch of such frames.
pub(super) fn measure(batch: &Batch, frame: Frame, of: impl Fn(Complex32) -> f32) -> Result<Batch> {
    if frame.is_complex {
        convert(batch, of)
    } else {
        convert(
            batch,
            #[inline(always)]
            move |re: f32| of(re.into()),
        )
    }
}

/// A batch of such frames, with complex samples.
pub(super) fn promote(batch: Batch, frame: Frame) -> Result<Batch> {
    if frame.is_complex { Ok(batch) } else { convert(&batch, |re: f32| Complex32::from(re)) }
}

/// Applies `function` to each sample.
fn convert<A: Token + Pod, B: Token + Default>(
    batch: &Batch,
    function: impl Fn(A) -> B,
) -> Result<Batch> {
    let samples = batch.tokens::<A>()?;
    let made = Batch::make(samples.len(), |out: &mut [B]| {
        vectorised(
            #[inline(always)]
            move || {
                for (out, &sample) in out.iter_mut().zip(samples) {
                    *out = function(sample);
                }
            },
        );
    });
    Ok(made.in_frames(batch.channels()))
}
