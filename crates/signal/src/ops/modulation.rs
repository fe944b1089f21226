//! Moving a signal in frequency, and putting it on a carrier or taking it off one.

use std::f64::consts::TAU;
use std::mem::take;

use tidemill_engine::{Actor, Batch, Complex32, Error, Refinement, Result, Setup, actor};

use super::arithmetic::zip;
use super::channels::spread;
use super::complex::{measure, promote, real_frames};
use super::level::Envelope;
use super::maths::{angle, length, phasor};
use super::units::{Rotation, required};
use super::{bad_argument, not_both, positional, pure, real_constant, stateful};
use crate::frame::{Frame, give_frames, vectorised};

/// Moves a signal up in frequency, as a radio's mixer does: multiplies it by `exp(j * angle)`.
///
/// The result is complex. To bring a station at `f` down to 0, shift by `-f`.
#[actor("signal.shift", inputs(input), outputs(out), refine = shifted_frames)]
fn shift(
    setup: &Setup<'_>,
    /// In hertz, up to half the sample rate. Without a rate, in cycles per frame.
    frequency: f64,
    /// The angle at the first frame, in radians.
    #[param(default = 0.0)]
    phase: f64,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let (rotation, out) = (Rotation::new(frequency, phase, frame.rate)?, frame.complex());
    Ok(positional(move |cx, inputs| {
        let first = cx.firings().start;
        let carrier = phasors(
            cx.count(),
            #[inline(always)]
            move |at| rotation.at(first + at as u64),
        );
        let (carrier, mut batch) = (spread(carrier, out)?, promote(take(&mut inputs[0]), frame)?);
        zip(out.floats_mut(&mut batch)?, out.floats(&carrier)?, |a: Complex32, b: Complex32| a * b);
        Ok(batch)
    }))
}

fn shifted_frames(node: &mut Refinement<'_>) -> Result<()> {
    let frequency = real_constant(node, "frequency").unwrap_or(0.0);
    give_frames(node, |frame| Rotation::new(frequency, 0.0, frame.rate).map(|_| frame.complex()))
}

/// So many points of the unit circle, each at its `phase`.
fn phasors(count: usize, phase: impl Fn(usize) -> u32) -> Batch {
    Batch::make(count, |out: &mut [Complex32]| {
        vectorised(
            #[inline(always)]
            move || {
                for (at, out) in out.iter_mut().enumerate() {
                    *out = phasor(phase(at));
                }
            },
        );
    })
}

/// Demodulates FM: gives the angle from each complex sample to the next, times `gain`.
///
/// The first output is 0.
#[actor("signal.fm_demod", inputs(input), outputs(out), refine = demodulated_frames)]
fn fm_demod(
    setup: &Setup<'_>,
    /// The output for a turn of one radian a frame. It is 1 if neither this nor `deviation` is given.
    gain: Option<f64>,
    /// The frequency that gives an output of 1, in hertz, in place of `gain`.
    #[param(min = 1e-6)]
    deviation: Option<f64>,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let gain = radians(deviation, frame)?.map(f64::recip).or(gain).unwrap_or(1.0) as f32;
    let actor = pure(move |cx, inputs| {
        let samples = inputs[0].tokens()?;
        Ok(frame.real().make(cx.count(), |out| turns(samples, frame.channels, gain, out)))
    });
    Ok(actor.window(0, 1))
}

/// `gain` times the angle from each sample to the one that comes `step` later.
pub(super) fn turns(samples: &[Complex32], step: usize, gain: f32, out: &mut [f32]) {
    vectorised(
        #[inline(always)]
        move || {
            for ((out, before), now) in out.iter_mut().zip(samples).zip(&samples[step..]) {
                *out = gain * angle(now * before.conj());
            }
        },
    );
}

fn demodulated_frames(node: &mut Refinement<'_>) -> Result<()> {
    check_deviation(node, "gain")?;
    give_frames(node, |frame| match frame.is_complex {
        true => Ok(frame.real()),
        false => Err(Error::coded("type-mismatch", "it takes complex samples, but gets real ones")
            .help("bring the carrier to 0 with `signal.shift`, and filter the result")),
    })
}

/// Modulates FM: gives complex samples of magnitude 1, each turned on from the last by the input.
#[actor("signal.fm_mod", inputs(input), outputs(out), refine = modulated_frames)]
fn fm_mod(
    setup: &Setup<'_>,
    /// The turn that an input of 1 causes, in radians a frame.
    sensitivity: Option<f64>,
    /// The frequency that an input of 1 causes, in hertz, in place of `sensitivity`.
    #[param(min = 1e-6)]
    deviation: Option<f64>,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let turns = radians(deviation, frame)?.or(sensitivity).unwrap_or(0.0) / TAU;
    let mut kept = vec![0u64; frame.channels];
    Ok(stateful(move |_, inputs| {
        let samples = inputs[0].tokens::<f32>()?;
        let phases = Batch::make(samples.len(), |phases: &mut [u32]| {
            for (channel, kept) in kept.iter_mut().enumerate() {
                let mut phase = *kept;
                for at in (channel..samples.len()).step_by(frame.channels) {
                    phase = phase.wrapping_add(fraction(f64::from(samples[at]) * turns));
                    phases[at] = (phase >> 32) as u32;
                }
                *kept = phase;
            }
        });
        let phases = phases.tokens::<u32>()?;
        Ok(phasors(
            phases.len(),
            #[inline(always)]
            move |at| phases[at],
        )
        .in_frames(frame.channels))
    }))
}

/// What is left of `turns` without the whole ones, in 2^-64 turns. Sums of those lose nothing.
#[inline(always)]
fn fraction(turns: f64) -> u64 {
    // Adding this to less than 2^11 turns leaves their first 40 binary places in the low bits.
    const ALIGN: f64 = 1.5 * (1 << 12) as f64;
    let turns = if turns.abs() < 1024.0 { turns } else { turns.fract() };
    (turns + ALIGN).to_bits() << 24
}

fn modulated_frames(node: &mut Refinement<'_>) -> Result<()> {
    check_deviation(node, "sensitivity")?;
    if !node.has("sensitivity") && !node.has("deviation") {
        return Err(bad_argument("it needs `sensitivity` or `deviation`".into()));
    }
    give_frames(node, |frame| match frame.is_complex {
        true => Err(Error::coded("type-mismatch", "it takes real samples, but gets complex ones")
            .help("pass them through `signal.real()`")),
        false => Ok(frame.complex()),
    })
}

/// A deviation in radians a frame.
fn radians(deviation: Option<f64>, frame: Frame) -> Result<Option<f64>> {
    deviation.map(|hertz| Ok(TAU * hertz / required(frame.rate, "deviation")?)).transpose()
}

fn check_deviation(node: &Refinement<'_>, alternative: &str) -> Result<()> {
    not_both(node, alternative, "deviation")?;
    let deviation = real_constant(node, "deviation");
    Frame::arriving(node, 0)?.map_or(Ok(()), |frame| radians(deviation, frame).map(drop))
}

/// Demodulates AM: gives the magnitude of each sample, less the level of the carrier.
///
/// That level is a running mean, which starts at the first magnitude. A real input is rectified,
/// and needs a low-pass filter afterwards.
#[actor("signal.am_demod", inputs(input), outputs(out), refine = real_frames)]
fn am_demod(
    setup: &Setup<'_>,
    /// The weight of each new frame in the mean. Tones below `tracking / (2 * pi)` of the sample
    /// rate count as carrier.
    #[param(min = 0.0, max = 1.0, default = 0.001)]
    tracking: f64,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    // The floor keeps a mean of silence from sinking into slow subnormal numbers.
    let mut carrier = Envelope::new(frame.channels, None, tracking, tracking, 1e-100);
    Ok(stateful(move |_, inputs| {
        let mut magnitudes = measure(&inputs[0], frame, length)?;
        carrier.follow(magnitudes.tokens_mut()?, |magnitude, carrier| magnitude - carrier);
        Ok(magnitudes)
    }))
}
