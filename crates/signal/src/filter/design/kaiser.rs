//! Kaiser's window, and his estimates of the shape and length that meet a specification.

use std::f64::consts::TAU;

#[derive(Clone, Copy)]
pub(in crate::filter) struct Kaiser {
    beta: f64,
    peak: f64,
}

impl Kaiser {
    /// The window whose ripples are about `attenuation` decibels down.
    pub(in crate::filter) fn new(attenuation: f64) -> Self {
        let beta = match attenuation {
            ..=21.0 => 0.0,
            ..=50.0 => 0.5842 * (attenuation - 21.0).powf(0.4) + 0.07886 * (attenuation - 21.0),
            _ => 0.1102 * (attenuation - 8.7),
        };
        Kaiser { beta, peak: bessel(beta * beta) }
    }

    /// From the first tap to the last, for a `transition` in cycles a sample.
    pub(in crate::filter) fn span(attenuation: f64, transition: f64) -> f64 {
        (attenuation - 7.95) / (2.285 * TAU * transition)
    }

    /// Its height at `place`, which runs from -1 to 1. It goes on smoothly beyond.
    pub(in crate::filter) fn at(self, place: f64) -> f64 {
        bessel(self.beta * self.beta * (1.0 - place * place)) / self.peak
    }
}

/// The modified Bessel function of order 0, at the root of `square`.
fn bessel(square: f64) -> f64 {
    let terms = (1..).scan(1.0, |term: &mut f64, k: u32| {
        *term *= square / f64::from(4 * k * k);
        (term.abs() > 1e-17).then_some(*term)
    });
    1.0 + terms.sum::<f64>()
}
