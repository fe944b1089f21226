//! Turns a function of samples or pixels into a row kernel, vectorised for the processor in use.

use fearless_simd::{Level, dispatch};
use tidemill_engine::{Alarm, Array, Channels, Resources, Result, Window};

use crate::sample::Sample;

/// Runs `code` compiled for the widest vectors that the processor has. That reaches only what is
/// inlined into it, hence the `#[inline(always)]` throughout the kernels.
#[inline(always)]
pub(crate) fn vectorised<R>(code: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => code())
}

/// What a function of samples does with opacity.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Alpha {
    /// Treats it like any sample.
    Mapped,
    /// Copies it from the first input.
    Kept,
}

/// Applies `function` to each sample.
pub(crate) fn map<A: Sample, B: Sample>(
    resources: &Resources,
    image: &Array,
    function: impl Fn(A) -> B + Copy + Send + Sync + 'static,
) -> Result<Array> {
    map_pixels(resources, image, image.shape().channels, move |[sample]| [function(sample)])
}

/// The same image, raising `alarm` if a sample fails `test`.
pub(crate) fn watch<T: Sample>(
    resources: &Resources,
    image: &Array,
    test: impl Fn(T) -> bool + Copy + Send + Sync + 'static,
    alarm: Alarm,
) -> Result<Array> {
    Array::from_rows(resources, image.shape().clone(), &[image], 0, move || {
        let alarm = alarm.clone();
        move |windows: &[Window<'_>], out: &mut [T]| {
            out.copy_from_slice(windows[0].row(0));
            let passed = vectorised(
                #[inline(always)]
                || out.iter().fold(true, |passed, &sample| passed & test(sample)),
            );
            if !passed {
                alarm.raise();
            }
        }
    })
}

/// Applies `function` to each sample but opacity.
pub(crate) fn map_colour<T: Sample>(
    resources: &Resources,
    image: &Array,
    function: impl Fn(T) -> T + Copy + Send + Sync + 'static,
) -> Result<Array> {
    zip(resources, [image, image], Alpha::Kept, move |sample, _| function(sample))
}

/// Applies `function` to each pair of samples of two images of one shape.
pub(crate) fn zip<T: Sample>(
    resources: &Resources,
    images: [&Array; 2],
    alpha: Alpha,
    function: impl Fn(T, T) -> T + Copy + Send + Sync + 'static,
) -> Result<Array> {
    let shape = images[0].shape().clone();
    let channels = shape.channels;
    Array::from_rows(resources, shape, &images, 0, move || {
        move |windows: &[Window<'_>], out: &mut [T]| {
            let (a, b) = (windows[0].row::<T>(0), windows[1].row::<T>(0));
            vectorised(
                #[inline(always)]
                || match (alpha, channels) {
                    (Alpha::Kept, Channels::GrayAlpha) => zip_row::<T, 2>(a, b, out, function),
                    (Alpha::Kept, Channels::Rgba) => zip_row::<T, 4>(a, b, out, function),
                    _ => zip_row::<T, 1>(a, b, out, function),
                },
            );
        }
    })
}

/// With `N` above 1, the last of every `N` samples is copied from `a`.
#[inline(always)]
fn zip_row<T: Sample, const N: usize>(
    a: &[T],
    b: &[T],
    out: &mut [T],
    function: impl Fn(T, T) -> T,
) {
    for (index, ((out, &a), &b)) in out.iter_mut().zip(a).zip(b).enumerate() {
        // Counting in bytes keeps the index as narrow as the samples.
        *out = if N > 1 && index as u8 % N as u8 == N as u8 - 1 { a } else { function(a, b) };
    }
}

/// Applies `function` to each `I` samples, giving `O` samples of an image with these `channels`.
pub(crate) fn map_pixels<A: Sample, B: Sample, const I: usize, const O: usize>(
    resources: &Resources,
    image: &Array,
    channels: Channels,
    function: impl Fn([A; I]) -> [B; O] + Copy + Send + Sync + 'static,
) -> Result<Array> {
    Array::from_rows(resources, image.shape().with(channels, B::SCALAR), &[image], 0, move || {
        move |windows: &[Window<'_>], out: &mut [B]| {
            let pixels = windows[0].row::<A>(0);
            vectorised(
                #[inline(always)]
                || map_row(pixels, out, function),
            );
        }
    })
}

#[inline(always)]
fn map_row<A: Copy, B: Copy, const I: usize, const O: usize>(
    pixels: &[A],
    out: &mut [B],
    function: impl Fn([A; I]) -> [B; O],
) {
    // Sample by sample, as whole pixels would be moved as odd-sized integers and not vectorised.
    for (out, pixel) in out.chunks_exact_mut(O).zip(pixels.chunks_exact(I)) {
        for (out, sample) in out.iter_mut().zip(function(std::array::from_fn(|at| pixel[at]))) {
            *out = sample;
        }
    }
}
