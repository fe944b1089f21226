//! The Gaussian blur.

use tidemill_engine::{Array, Context, Result, actor};

use super::same_type;
use crate::separable::convolve;

/// Blurs each channel with a Gaussian, cut off at three sigmas. Edge pixels are repeated.
///
/// A whole-number result is within one level of the exact one.
#[actor("image.gaussian", refine = same_type)]
fn gaussian(
    cx: &Context<'_>,
    #[input(by_rows)] image: &Array,
    /// The standard deviation, in pixels.
    #[param(min = 0.0, max = 1000.0)]
    sigma: f64,
) -> Result<Array> {
    let radius = (3.0 * sigma).round() as usize;
    if radius == 0 {
        return Ok(image.clone());
    }
    let mut taps: Vec<f64> =
        (0..=radius).map(|at| (-0.5 * (at as f64 / sigma).powi(2)).exp()).collect();
    let sum = 2.0 * taps.iter().sum::<f64>() - taps[0];
    taps.iter_mut().for_each(|tap| *tap /= sum);
    convolve(cx, image, &taps)
}
