//! The Gaussian blur.

use tidemill_engine::{Array, Context, Error, Result, Scalar, actor};

use super::same_type;
use crate::separable::{Narrow, Real, Wide, convolve};

/// Blurs each channel with a Gaussian, cut off at three sigmas. Edge pixels are repeated.
///
/// A result is within one level of the exact one for u8, and within two for u16.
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
    match image.shape().element {
        Scalar::U8 if radius <= Narrow::<u8, u16>::MAX_RADIUS => {
            convolve::<Narrow<u8, u16>, Narrow<u16, u8>>(cx, image, &taps)
        }
        Scalar::U8 => convolve::<Wide<u8, u16, 8>, Wide<u16, u8, 24>>(cx, image, &taps),
        Scalar::U16 => convolve::<Wide<u16, u16, 16>, Wide<u16, u16, 16>>(cx, image, &taps),
        Scalar::F32 => convolve::<Real, Real>(cx, image, &taps),
        other => Err(Error::new(format!("an image is of u8, u16 or f32, not {other}"))),
    }
}
