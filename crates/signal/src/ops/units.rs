//! From hertz and seconds to frames, and a phase that stays exact however long a stream runs.

use std::f64::consts::TAU;

use tidemill_engine::{Error, Hertz, Result};

use super::bad_argument;

const UNITS_IN_A_TURN: f64 = (1u128 << 64) as f64;

/// A phase that advances evenly. It counts 2^-64 turns, so whole turns drop out as it wraps, and
/// any frame's phase is one multiplication away.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rotation {
    start: u64,
    step: u64,
}

impl Rotation {
    /// `frequency` is in hertz, or without a rate in cycles per frame. `phase` is in radians.
    pub fn new(frequency: f64, phase: f64, rate: Option<Hertz>) -> Result<Rotation> {
        let (frames, seconds) = rate.map_or((1, 1), Hertz::fraction);
        let (frames, seconds) = (frames as f64, seconds as f64);
        let cycles = frequency * seconds;
        let step = cycles / frames;
        if step.abs() > 0.5 {
            return Err(too_high(frequency, rate));
        }
        // The 53 bits of `step` would drift audibly within days, so add what rounding took away.
        let rest = ((-step).mul_add(frames, cycles) + frequency.mul_add(seconds, -cycles)) / frames;
        let (step, rest) = (step * UNITS_IN_A_TURN, rest * UNITS_IN_A_TURN);
        // Rounding up puts a frame that falls on the edge of a square wave after that edge.
        let step = step.trunc() as i128 + (step.fract() + rest).ceil() as i128;
        let start = ((phase / TAU).fract() * UNITS_IN_A_TURN).ceil() as i128;
        Ok(Rotation { start: start as u64, step: step as u64 })
    }

    /// The phase of a frame, in 2^-32 turns.
    #[inline(always)]
    pub fn at(self, frame: u64) -> u32 {
        (self.start.wrapping_add(self.step.wrapping_mul(frame)) >> 32) as u32
    }
}

fn too_high(frequency: f64, rate: Option<Hertz>) -> Error {
    match rate {
        Some(rate) => {
            bad_argument(format!("`frequency` is {frequency} Hz, beyond half the rate of {rate}"))
                .help("it would alias; raise the sample rate, or give the alias itself")
        }
        None => needs_rate(&format!("a `frequency` of {frequency} Hz"))
            .help(format!("{STATE_RATE}, or give cycles per frame, from -0.5 to 0.5")),
    }
}

/// A length that is given in frames or in seconds, to the nearest frame.
pub(super) fn length(
    frames: Option<u64>,
    seconds: Option<f64>,
    rate: Option<Hertz>,
) -> Result<Option<u64>> {
    let Some(seconds) = seconds else { return Ok(frames) };
    let frames = (seconds * required(rate, "seconds")?).round();
    if frames >= i64::MAX as f64 {
        return Err(bad_argument(format!("{seconds:e} seconds are too many frames to count")));
    }
    Ok(Some(frames as u64))
}

/// The sample rate, which `parameter` means nothing without.
pub(crate) fn required(rate: Option<Hertz>, parameter: &str) -> Result<f64> {
    rate.map(Hertz::as_real).ok_or_else(|| needs_rate(&format!("`{parameter}`")).help(STATE_RATE))
}

const STATE_RATE: &str = "state one with `rate:` at the source or with `signal.set_rate`";

fn needs_rate(what: &str) -> Error {
    Error::coded("unknown-rate", format!("{what} needs a sample rate, but the signal has none"))
}
