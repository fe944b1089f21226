//! Second-order sections for `signal.iir`.
//!
//! An analogue low-pass prototype is moved to the wanted band, and then to discrete time by the
//! bilinear transform. Each pair of its poles keeps its own zeros throughout.

use std::f64::consts::PI;

use num_complex::Complex64;
use tidemill_engine::{Batch, List, Refinement, Result, Scalar, Type, actor, choice};

use super::{ascending, cycles};
use crate::filter::taps::bad;

choice! {
    /// Which frequencies a filter passes.
    enum Band {
        Lowpass = "lowpass",
        Highpass = "highpass",
        Bandpass = "bandpass",
        Bandstop = "bandstop",
    }
}

/// Designs the sections of a Butterworth filter, whose passband is as flat as can be.
#[actor("signal.butterworth", value, refine = section_list)]
fn butterworth(
    /// What it passes.
    shape: Band,
    /// The frequency in hertz at which it is 3 dB down. For a band, the lower one.
    cutoff: f64,
    /// For a band, the upper one.
    high: Option<f64>,
    /// The sample rate in hertz.
    #[param(min = 1e-6)]
    rate: f64,
    /// How many poles, or pairs of poles for a band. Each makes it 6 dB an octave steeper.
    #[param(min = 1, max = 64, default = 4)]
    order: usize,
) -> Result<List> {
    let roots = ellipse(order, 1.0, 1.0).map(|pole| (pole, 0.0));
    Ok(sections(roots, 1.0, Mapping::new(shape, cutoff, high, rate)?))
}

/// Designs the sections of a Chebyshev filter, which is steeper than Butterworth's but ripples.
///
/// With `ripple` it is of type I and ripples in the passband; with `attenuation` it is of type II
/// and ripples in the stopband.
#[actor("signal.chebyshev", value, refine = section_list)]
fn chebyshev(
    /// What it passes.
    shape: Band,
    /// The frequency in hertz at which the band with ripples ends. For a band, the lower one.
    cutoff: f64,
    /// For a band, the upper one.
    high: Option<f64>,
    /// The sample rate in hertz.
    #[param(min = 1e-6)]
    rate: f64,
    /// How many poles, or pairs of poles for a band.
    #[param(min = 1, max = 32, default = 4)]
    order: usize,
    /// How far the passband dips, in decibels.
    #[param(min = 1e-6, max = 40.0)]
    ripple: Option<f64>,
    /// How far down the stopband stays, in decibels.
    #[param(min = 1.0, max = 200.0)]
    attenuation: Option<f64>,
) -> Result<List> {
    let mapping = Mapping::new(shape, cutoff, high, rate)?;
    let excess = |decibels: f64| (decibels / 10.0 * 10f64.ln()).exp_m1().sqrt();
    let poles = |size: f64| {
        let spread = size.asinh() / order as f64;
        ellipse(order, spread.sinh(), spread.cosh())
    };
    match (ripple, attenuation) {
        (Some(ripple), None) => {
            let gain = if order.is_multiple_of(2) { 10f64.powf(-ripple / 20.0) } else { 1.0 };
            Ok(sections(poles(1.0 / excess(ripple)).map(|pole| (pole, 0.0)), gain, mapping))
        }
        (None, Some(attenuation)) => {
            let pairs = poles(excess(attenuation)).zip(ellipse(order, 1.0, 1.0));
            Ok(sections(pairs.map(|(pole, zero)| (pole.inv(), zero.im)), 1.0, mapping))
        }
        _ => Err(bad("it needs either `ripple`, for type I, or `attenuation`, for type II")),
    }
}

/// One pole of each conjugate pair on the left half of an ellipse, the most resonant last.
fn ellipse(order: usize, across: f64, up: f64) -> impl Iterator<Item = Complex64> {
    ((order + 1) % 2..order).step_by(2).map(move |place| {
        let (sin, cos) = (PI * place as f64 / (2 * order) as f64).sin_cos();
        Complex64::new(-across * cos, up * sin)
    })
}

/// From the prototype, whose edge is at 1, to a band. Frequencies are warped.
#[derive(Clone, Copy)]
struct Mapping {
    shape: Band,
    centre: f64,
    width: f64,
}

impl Mapping {
    fn new(shape: Band, cutoff: f64, high: Option<f64>, rate: f64) -> Result<Self> {
        let warped = |key, hertz| cycles(key, hertz, rate).map(|cycles| (PI * cycles).tan());
        let low = warped("cutoff", cutoff)?;
        match (shape, high) {
            (Band::Lowpass | Band::Highpass, None) => {
                Ok(Mapping { shape, centre: 0.0, width: low })
            }
            (Band::Bandpass | Band::Bandstop, Some(high)) => {
                ascending(cutoff, high)?;
                let high = warped("high", high)?;
                Ok(Mapping { shape, centre: (low * high).sqrt(), width: high - low })
            }
            (_, None) => Err(bad("a band needs its upper edge too, as `high`")),
            (_, Some(_)) => Err(bad("only a band has a second edge, `high`")
                .help("pass the sample rate by its key, `rate:`")),
        }
    }

    /// Where the prototype's root at `above / below` lands in the `z` plane. Without a band the
    /// second is the conjugate of the first.
    fn images(self, above: Complex64, below: Complex64) -> [Complex64; 2] {
        let (above, below) = match self.shape {
            Band::Lowpass | Band::Bandpass => (above * self.width, below),
            Band::Highpass | Band::Bandstop => (below * self.width, above),
        };
        let bilinear = |above: Complex64, below: Complex64| (below + above) / (below - above);
        if self.centre == 0.0 {
            return [bilinear(above, below), bilinear(above, below).conj()];
        }
        if below == Complex64::ZERO {
            return [(-1.0).into(), 1.0.into()];
        }
        // The roots of `s^2 - 2 half s + centre^2`, the larger first.
        let half = above / below / 2.0;
        let apart = (half * half - self.centre * self.centre).sqrt();
        let larger = if (half * apart.conj()).re >= 0.0 { half + apart } else { half - apart };
        [larger, self.centre * self.centre / larger].map(|root| bilinear(root, 1.0.into()))
    }
}

/// Each root is a pole of the prototype, with the inverse of the frequency of its zero.
fn sections(roots: impl Iterator<Item = (Complex64, f64)>, gain: f64, mapping: Mapping) -> List {
    let pair = |[a, b]: [Complex64; 2]| [1.0, -(a + b).re, (a * b).re];
    let mirrored = |root: Complex64| pair([root, root.conj()]);
    let mut parts = Vec::new();
    for (pole, zero) in roots {
        let poles = mapping.images(pole, 1.0.into());
        let zeros = mapping.images(Complex64::I, zero.into());
        match (pole.im == 0.0, mapping.centre == 0.0) {
            (true, true) => parts.push([zeros, poles].map(|[root, _]| [1.0, -root.re, 0.0])),
            (true, false) | (false, true) => parts.push([zeros, poles].map(pair)),
            (false, false) => parts.extend([0, 1].map(|n| [zeros[n], poles[n]].map(mirrored))),
        }
    }
    // Each section passes the middle of the passband unchanged, so that none overflows.
    let middle = mapping.images(0.0.into(), 1.0.into())[0];
    let level = |[c0, c1, c2]: [f64; 3]| ((c0 * middle + c1) * middle + c2).norm();
    let row = |(index, [b, a]): (usize, [[f64; 3]; 2])| {
        let scale = level(a) / level(b) * if index == 0 { gain } else { 1.0 };
        List::from(Batch::new([b.map(|b| b * scale), a].concat()))
    };
    Batch::new(parts.into_iter().enumerate().map(row).collect()).into()
}

fn section_list(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = Type::List(Type::List(Type::Scalar(Scalar::F64).into()).into());
    Ok(())
}
