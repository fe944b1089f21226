//! Taps for `signal.fir`, all with linear phase: a filter of `n` taps delays by `(n - 1) / 2`.

use std::f64::consts::{PI, TAU};

use tidemill_engine::{Batch, Complex32, List, Refinement, Result, Scalar, Type, Value, actor};

use super::kaiser::Kaiser;
use super::{ascending, band, cycles, ideal_lowpass};
use crate::filter::taps::{MOST_TAPS, bad};
use crate::filter::window::{Window, across};

/// Declares a design by the window method. They differ only in the arguments that come first.
macro_rules! windowed {
    ($(#[$($meta:tt)*])* fn $name:ident($($first:tt)*) $(then ($($last:tt)*))? |$rate:ident, $taper:ident| $body:block) => {
        $(#[$($meta)*])*
        #[allow(clippy::too_many_arguments, reason = "they are a graph's named arguments")]
        fn $name(
            $($first)*
            /// The sample rate in hertz at which the filter works: the input's, times any `up`.
            #[param(min = 1e-6)]
            $rate: f64,
            /// How many taps. Give this or `transition`.
            #[param(min = 1, max = 4_194_304)]
            taps: Option<usize>,
            /// The width in hertz from passband to stopband, around each edge. It decides how many
            /// taps there are.
            #[param(min = 0.0)]
            transition: Option<f64>,
            /// How far down the stopband is, in decibels, by Kaiser's window. With `transition` it
            /// is 60 unless given.
            #[param(min = 10.0, max = 200.0)]
            attenuation: Option<f64>,
            /// With `taps`, the window. It is "hamming" unless given.
            window: Option<Window>,
            /// The gain in the passband, as a factor. A filter that raises the rate needs `up`.
            #[param(default = 1.0)]
            gain: f64,
            $($($last)*)?
        ) -> Result<List> {
            let weights = weights(taps, transition.map(|width| width / $rate), attenuation, window)?;
            let $taper = Taper { weights, gain };
            $body
        }
    };
}

windowed! {
    /// Designs the taps of a low-pass filter.
    #[actor("signal.lowpass", value, refine = real_taps)]
    fn lowpass(
        /// The frequency in hertz at which the gain is one half.
        cutoff: f64,
    ) |rate, taper| {
        taper.passing(&[(0.0, cycles("cutoff", cutoff, rate)?)], 0.0).map(list)
    }
}

windowed! {
    /// Designs the taps of a high-pass filter, of which there must be an odd number.
    #[actor("signal.highpass", value, refine = real_taps)]
    fn highpass(
        /// The frequency in hertz at which the gain is one half.
        cutoff: f64,
    ) |rate, taper| {
        taper.passing(&[(cycles("cutoff", cutoff, rate)?, 0.5)], 0.5).map(list)
    }
}

windowed! {
    /// Designs the taps of a band-pass filter.
    #[actor("signal.bandpass", value, refine = band_taps)]
    fn bandpass(
        /// The lower edge in hertz, where the gain is one half.
        low: f64,
        /// The upper edge.
        high: f64,
    ) then (
        /// Whether the taps are complex, and pass the band but not its mirror image. The edges may
        /// then be negative.
        #[param(default = false, structural)]
        complex: bool,
    ) |rate, taper| {
        if complex {
            return one_sided(&taper, low, high, rate);
        }
        let (low, high) = band(low, high, rate)?;
        taper.passing(&[(low, high)], low.midpoint(high)).map(list)
    }
}

windowed! {
    /// Designs the taps of a band-stop filter, of which there must be an odd number.
    #[actor("signal.bandstop", value, refine = real_taps)]
    fn bandstop(
        /// The lower edge in hertz, where the gain is one half.
        low: f64,
        /// The upper edge.
        high: f64,
    ) |rate, taper| {
        let (low, high) = band(low, high, rate)?;
        taper.passing(&[(0.0, low), (high, 0.5)], 0.0).map(list)
    }
}

fn weights(
    taps: Option<usize>,
    transition: Option<f64>,
    attenuation: Option<f64>,
    window: Option<Window>,
) -> Result<Vec<f64>> {
    let (len, attenuation) = match (taps, transition, attenuation, window) {
        (Some(len), None, None, _) => return Ok(window.unwrap_or(Window::Hamming).symmetric(len)),
        (Some(len), None, Some(attenuation), None) => (len, attenuation),
        (None, Some(width), _, None) => {
            let attenuation = attenuation.unwrap_or(60.0);
            let span = Kaiser::span(attenuation, width).ceil();
            if span >= (MOST_TAPS - 1) as f64 {
                return Err(bad(format!("so narrow a `transition` needs over {MOST_TAPS} taps"))
                    .help("widen it, or lower the sample rate first"));
            }
            // An odd length suits every kind of filter, and delays by whole samples.
            ((span as usize + 1) | 1, attenuation)
        }
        (Some(_), Some(_), ..) | (None, None, ..) => {
            return Err(bad("it needs either `taps` or `transition`, to decide its length"));
        }
        _ => {
            return Err(bad("`window` cannot go with `transition` or `attenuation`")
                .help("those choose Kaiser's window; give `taps` and `window` for another"));
        }
    };
    let kaiser = Kaiser::new(attenuation);
    Ok(across(len, |place| kaiser.at(place)))
}

struct Taper {
    weights: Vec<f64>,
    gain: f64,
}

impl Taper {
    /// The filter that passes `bands`, and has just the right gain at `reference`.
    fn passing(&self, bands: &[(f64, f64)], reference: f64) -> Result<Vec<f64>> {
        let len = self.weights.len();
        if len.is_multiple_of(2) && bands.iter().any(|band| band.1 == 0.5) {
            return Err(bad(format!("`taps` must be odd, but is {len}"))
                .help("an even number of taps always blocks half the sample rate"));
        }
        let ideal = |time| -> f64 {
            let one = |&(low, high): &_| ideal_lowpass(high, time) - ideal_lowpass(low, time);
            bands.iter().map(one).sum()
        };
        let taps: Vec<f64> = times(len).zip(&self.weights).map(|(t, w)| w * ideal(t)).collect();
        let found: f64 =
            times(len).zip(&taps).map(|(t, tap)| tap * (TAU * reference * t).cos()).sum();
        if found.abs() < 1e-15 {
            return Err(bad(format!("{len} taps with this window pass nothing")).help("use more"));
        }
        Ok(taps.iter().map(|tap| tap * self.gain / found).collect())
    }
}

/// A low-pass filter, moved to the middle of the band.
fn one_sided(taper: &Taper, low: f64, high: f64, rate: f64) -> Result<List> {
    ascending(low, high)?;
    if low < -rate / 2.0 || high > rate / 2.0 {
        return Err(bad(format!("`low` and `high` must lie within {} Hz of 0", rate / 2.0)));
    }
    let taps = taper.passing(&[(0.0, (high - low) / 2.0 / rate)], 0.0)?;
    let turned = |(time, tap): (f64, &f64)| {
        let (sin, cos) = (TAU * low.midpoint(high) / rate * time).sin_cos();
        Complex32::new((tap * cos) as f32, (tap * sin) as f32)
    };
    Ok(Batch::new(times(taps.len()).zip(&taps).map(turned).collect()).into())
}

/// Designs the taps of a root-raised-cosine filter, which shapes symbols and is matched to itself.
#[actor("signal.root_raised_cosine", value, refine = real_taps)]
fn root_raised_cosine(
    /// Symbols in a second.
    #[param(min = 1e-6)]
    symbol_rate: f64,
    /// The sample rate in hertz at which the filter works: the input's, times any `up`.
    #[param(min = 1e-6)]
    rate: f64,
    /// The bandwidth beyond half the symbol rate, as a share of that.
    #[param(min = 0.0, max = 1.0, default = 0.35)]
    rolloff: f64,
    /// How many taps. Without it, an odd number that covers 11 symbols.
    #[param(min = 1, max = 4_194_304)]
    taps: Option<usize>,
    /// The sum of the taps.
    #[param(default = 1.0)]
    gain: f64,
) -> Result<List> {
    let (period, most) = (rate / symbol_rate, MOST_TAPS / 16);
    if !(1.0..=most as f64).contains(&period) {
        return Err(bad(format!("a symbol must last 1 to {most} samples, but lasts {period}"))
            .help("that is `rate` over `symbol_rate`"));
    }
    let pulse = |time: f64| {
        let (angle, edge) = (PI * time, 4.0 * rolloff * time);
        if time == 0.0 {
            1.0 - rolloff + 4.0 * rolloff / PI
        } else if (edge.abs() - 1.0).abs() < 1e-8 {
            let (sin, cos) = (PI / (4.0 * rolloff)).sin_cos();
            rolloff / 2f64.sqrt() * ((1.0 + 2.0 / PI) * sin + (1.0 - 2.0 / PI) * cos)
        } else {
            ((angle * (1.0 - rolloff)).sin() + edge * (angle * (1.0 + rolloff)).cos())
                / (angle * (1.0 - edge * edge))
        }
    };
    let len = taps.unwrap_or((11.0 * period) as usize | 1);
    let taps: Vec<f64> = times(len).map(|time| pulse(time / period)).collect();
    let sum: f64 = taps.iter().sum();
    Ok(list(taps.iter().map(|tap| tap * gain / sum).collect()))
}

/// Designs the taps of a Hilbert transformer, which turns a cosine into a sine.
#[actor("signal.hilbert", value, refine = band_taps)]
fn hilbert(
    /// How many taps, an odd number. More reach nearer to 0 and to half the sample rate.
    #[param(min = 3, max = 4_194_303, default = 65)]
    taps: usize,
    /// The window.
    #[param(default = "hamming")]
    window: Window,
    /// Whether the taps are complex, and give the analytic signal: the input, delayed to match, with
    /// its transform as the imaginary part.
    #[param(default = false, structural)]
    complex: bool,
) -> Result<List> {
    if taps.is_multiple_of(2) {
        return Err(bad(format!("`taps` must be odd, but is {taps}")));
    }
    let ideal = |time: f64| if time % 2.0 == 0.0 { 0.0 } else { 2.0 / (PI * time) };
    let shifted = times(taps).zip(window.symmetric(taps)).map(|(t, w)| (t, w * ideal(t)));
    if !complex {
        return Ok(list(shifted.map(|(_, tap)| tap).collect()));
    }
    let analytic = |(time, tap): (f64, f64)| Complex32::new(f32::from(time == 0.0), tap as f32);
    Ok(Batch::new(shifted.map(analytic).collect()).into())
}

/// The place of each tap, from the middle.
fn times(len: usize) -> impl Iterator<Item = f64> {
    (0..len).map(move |n| n as f64 - (len - 1) as f64 / 2.0)
}

fn list(taps: Vec<f64>) -> List {
    Batch::new(taps).into()
}

fn real_taps(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = Type::List(Type::Scalar(Scalar::F64).into());
    Ok(())
}

fn band_taps(node: &mut Refinement<'_>) -> Result<()> {
    if node.constant("complex") != Some(&Value::Bool(true)) {
        return real_taps(node);
    }
    node.signature.outputs[0].ty = Type::List(Type::Scalar(Scalar::C32).into());
    Ok(())
}
