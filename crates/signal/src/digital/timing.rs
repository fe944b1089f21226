//! Symbol timing recovery, by Gardner's detector (1986) and cubic interpolation.
//!
//! Between two symbols that differ, a signal that is sampled at the right times crosses zero just
//! halfway. What it is there instead, times the step between the two, says how early the clock is.

use std::ops::{Add, Mul, Sub};

use tidemill_engine::{
    Actor, Complex32, Hertz, Rate, Refinement, Result, Setup, Token, Writer, actor,
};

use super::{loop_gains, one_channel};
use crate::frame::{Frame, vectorised};
use crate::ops::units::required;
use crate::ops::{bad_argument, not_both, real_constant, stateful};

/// Finds the clock of a stream of symbols, and gives one sample from the middle of each.
///
/// It takes BPSK, QPSK or demodulated FSK after the matched filter, at any level and with or
/// without a carrier offset. Give one of `baud` and `samples`.
#[actor("digital.symbol_sync", inputs(input), outputs(out), refine = symbols)]
fn symbol_sync(
    setup: &Setup<'_>,
    /// Symbols in a second.
    #[param(min = 1e-6, structural)]
    baud: Option<f64>,
    /// Samples in a symbol, from 2 to 10,000. It need not be whole.
    #[param(structural)]
    samples: Option<f64>,
    /// The loop's noise bandwidth, as a share of the symbol rate. More locks sooner, and jitters.
    #[param(min = 0.0, max = 0.05, default = 0.02)]
    bandwidth: f64,
    /// The loop's damping factor.
    #[param(min = 0.1, max = 10.0, default = 1.0)]
    damping: f64,
    /// The most by which the symbol rate may be off, as a share of itself.
    #[param(min = 0.0, max = 0.1, default = 0.005)]
    max_deviation: f64,
) -> Result<Actor> {
    fn of<T: Sample>(mut clock: Clock<T>) -> Actor {
        let window = clock.window;
        let actor = stateful(move |_, inputs| {
            let samples = inputs[0].tokens()?;
            let mut symbols = Writer::new(samples.len() / 2);
            vectorised(
                #[inline(always)]
                || clock.follow(samples, &mut symbols),
            );
            Ok(symbols.into())
        });
        actor.window(0, window)
    }
    let frame = Frame::of_input(setup, 0)?;
    let (period, gains) = (period(baud, samples, frame.rate)?, loop_gains(bandwidth, damping));
    Ok(match frame.is_complex {
        true => of(Clock::<Complex32>::new(period, gains, max_deviation)),
        false => of(Clock::<f32>::new(period, gains, max_deviation)),
    })
}

fn symbols(node: &mut Refinement<'_>) -> Result<()> {
    not_both(node, "baud", "samples")?;
    node.signature.outputs[0].rate = Rate::Dynamic;
    if let Some(frame) = Frame::arriving(node, 0)? {
        period(real_constant(node, "baud"), real_constant(node, "samples"), frame.rate)?;
    }
    one_channel(node)
}

/// The samples in a symbol.
fn period(baud: Option<f64>, samples: Option<f64>, rate: Option<Hertz>) -> Result<f64> {
    let period = match baud {
        Some(baud) => required(rate, "baud")? / baud,
        None => samples.ok_or_else(|| bad_argument("it needs `baud` or `samples`".into()))?,
    };
    if !(2.0..=10_000.0).contains(&period) {
        let message = format!("it needs 2 to 10,000 samples in a symbol, but gets {period}");
        return Err(bad_argument(message).help("change the sample rate with `signal.resample`"));
    }
    Ok(period)
}

/// Times count 2^-32 samples. Being whole, they round alike wherever a batch starts.
const SAMPLE: f64 = (1u64 << 32) as f64;

/// The symbols by which a correction comes late. The processor can then work on that many more at
/// once, and a loop that takes dozens of symbols to settle hardly notices.
const LAG: usize = 3;

/// The weight of the newest symbol in the mean power, by which errors are scaled.
const SMOOTHING: f32 = 1.0 / 32.0;

#[derive(Clone, Copy)]
struct Clock<T> {
    /// The samples of the previous batch that each one starts with.
    window: usize,
    period: i64,
    gains: [f32; 2],
    max_drift: f32,
    /// When the next symbol is, from the start of the window.
    time: i64,
    /// By how much the period is thought to be off.
    drift: f32,
    corrections: [i64; LAG],
    power: f32,
    last: T,
}

impl<T: Sample> Clock<T> {
    fn new(period: f64, gains: [f64; 2], max_deviation: f64) -> Self {
        let (window, period) = ((period / 2.0).ceil() as usize + 3, period * SAMPLE);
        Clock {
            window,
            period: period as i64,
            gains: gains.map(|gain| (gain * period) as f32),
            max_drift: (max_deviation * period) as f32,
            time: (window as i64) << 32,
            drift: 0.0,
            corrections: [0; LAG],
            power: 0.0,
            last: T::default(),
        }
    }

    #[inline(always)]
    fn follow(&mut self, samples: &[T], symbols: &mut Writer<T>) {
        // A copy stays in registers.
        let mut clock = *self;
        while (clock.time >> 32) as usize + 2 < samples.len() {
            let symbol = interpolate(samples, clock.time);
            let error = clock.error(interpolate(samples, clock.time - clock.period / 2), symbol);
            clock.advance(error);
            symbols.give(symbol);
        }
        clock.time -= ((samples.len() - clock.window) as i64) << 32;
        *self = clock;
    }

    /// How early the clock is, in symbols: about right on average, for the usual pulses.
    #[inline(always)]
    fn error(&mut self, halfway: T, symbol: T) -> f32 {
        let step = std::mem::replace(&mut self.last, symbol) - symbol;
        let (error, power) = (step.dot(halfway), symbol.dot(symbol));
        // One bad sample must not spoil all that follow.
        if !(error + power).is_finite() {
            return 0.0;
        }
        // The floor keeps silence from decaying into slow, subnormal numbers.
        self.power = self.power * (1.0 - SMOOTHING) + (power * SMOOTHING + 1e-30);
        within(error / self.power, 1.5)
    }

    /// The limits on the error and the gains keep every step above half a period.
    #[inline(always)]
    fn advance(&mut self, error: f32) {
        self.drift = within(self.drift + self.gains[1] * error, self.max_drift);
        let [due, second, third] = self.corrections;
        self.corrections = [second, third, (self.drift + self.gains[0] * error) as i64];
        self.time += self.period + due;
    }
}

/// Quicker than `clamp`, which must look out for NaN.
#[inline(always)]
fn within(x: f32, limit: f32) -> f32 {
    let x = if x < limit { x } else { limit };
    if x > -limit { x } else { -limit }
}

/// The cubic through the four samples around `time`, by Lagrange's weights.
#[inline(always)]
fn interpolate<T: Sample>(samples: &[T], time: i64) -> T {
    let first = (time >> 32) as usize - 1;
    let (near, x) = (&samples[first..first + 4], time as u32 as f32 * (1.0 / SAMPLE) as f32);
    let (inner, outer) = (x * (x - 1.0) * (1.0 / 6.0), (x + 1.0) * (x - 2.0) * 0.5);
    (near[0] * (inner * (2.0 - x)) + near[3] * (inner * (x + 1.0)))
        + (near[1] * (outer * (x - 1.0)) - near[2] * (outer * x))
}

trait Sample:
    Token + Copy + Default + Add<Output = Self> + Sub<Output = Self> + Mul<f32, Output = Self>
{
    /// The real part of the product with the other's conjugate.
    fn dot(self, other: Self) -> f32;
}

impl Sample for f32 {
    #[inline(always)]
    fn dot(self, other: f32) -> f32 {
        self * other
    }
}

impl Sample for Complex32 {
    #[inline(always)]
    fn dot(self, other: Complex32) -> f32 {
        self.re * other.re + self.im * other.im
    }
}
