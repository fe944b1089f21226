//! Filters and rate changers.

mod convolve;
mod design;
mod fir;
mod iir;
mod recursion;
mod resample;
mod sinc;
mod taps;
pub(crate) mod window;

use tidemill_engine::{Definition, Hertz, Result};

use crate::frame::Frame;
use design::{finite, sections};
use taps::bad;

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    fir::FIR,
    iir::IIR,
    iir::BIQUAD,
    resample::RESAMPLE,
    finite::LOWPASS,
    finite::HIGHPASS,
    finite::BANDPASS,
    finite::BANDSTOP,
    finite::ROOT_RAISED_COSINE,
    finite::HILBERT,
    sections::BUTTERWORTH,
    sections::CHEBYSHEV,
];

/// The rate of a stream, which it carries or the argument `key` gives.
fn sample_rate(frame: Frame, given: Option<f64>, key: &str) -> Result<Hertz> {
    match (frame.rate, given) {
        (Some(own), Some(given)) if (own.as_real() - given).abs() > 1e-6 => {
            Err(bad(format!("`{key}` is {given} Hz, but its input comes at {own}"))
                .help(format!("leave `{key}` out")))
        }
        (Some(own), _) => Ok(own),
        (None, Some(given)) => hertz(key, given),
        (None, None) => Err(bad("its input has no sample rate")
            .help(format!("give the source a `rate:`, or pass `{key}:` here"))),
    }
}

fn hertz(key: &str, rate: f64) -> Result<Hertz> {
    Hertz::from_real(rate).ok_or_else(|| bad(format!("`{key}` is no sample rate: {rate} Hz")))
}
