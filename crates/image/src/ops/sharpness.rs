//! How sharp an image is.

use tidemill_engine::{Array, Channels, Context, Result, actor};

use super::convert::with_channels;
use crate::pointwise::vectorised;
use crate::sample::{Sample, for_sample};

/// Rows in one piece of work. Their sums are added in order, so threads change no bit.
const BAND: usize = 64;
/// Sums that grow side by side.
const LANES: usize = 16;

/// Gives a number that falls as an image gets blurry: the variance of its brightness's Laplacian.
///
/// White counts as 255 for every type of sample, so the usual level of about 100 parts sharp photos
/// from blurry ones. Noise and fine texture raise it too. Opacity is ignored.
#[actor("image.sharpness")]
fn sharpness(cx: &Context<'_>, #[input(by_rows)] image: &Array) -> Result<f64> {
    let gray = with_channels(cx, image, Channels::Gray)?.dense(cx)?;
    let (width, rows) = (gray.shape().width(), gray.shape().rows());
    let mut sums = vec![0.0; rows.div_ceil(BAND)];
    for_sample!(gray.shape().element, T => {
        let row = |y: usize| &gray.samples::<T>()[y.min(rows - 1) * width..][..width];
        cx.split(sums.iter_mut().enumerate(), |(band, sum)| {
            let mut laplacian = vec![0.0; width.next_multiple_of(LANES)];
            for y in band * BAND..rows.min((band + 1) * BAND) {
                let around = [row(y.saturating_sub(1)), row(y), row(y + 1)];
                *sum += vectorised(
                    #[inline(always)]
                    || squares(around, &mut laplacian),
                );
            }
            Ok(())
        })?;
        // With the edge pixels repeated, each difference counts once either way, so the mean is 0.
        let scale = 255.0 / f64::from(T::FULL.to_real());
        Ok(sums.iter().sum::<f64>() * scale * scale / (width * rows) as f64)
    })
}

/// The sum of the squares of a row's Laplacian. `laplacian` is scratch, with zeros past the row.
#[inline(always)]
fn squares<T: Sample>([above, row, below]: [&[T]; 3], laplacian: &mut [f32]) -> f64 {
    let at = |centre: T, around: [T; 4]| {
        let [a, b, c, d] = around.map(|sample| sample.to_real() - centre.to_real());
        (a + b) + (c + d)
    };
    let last = row.len() - 1;
    let inner = row.windows(3).zip(above[1..].iter().zip(&below[1..]));
    for (out, (three, (&up, &down))) in laplacian[1..].iter_mut().zip(inner) {
        *out = at(three[1], [up, down, three[0], three[2]]);
    }
    for x in [0, last] {
        let (left, right) = (row[x.saturating_sub(1)], row[last.min(x + 1)]);
        laplacian[x] = at(row[x], [above[x], below[x], left, right]);
    }
    let mut sums = [0.0; LANES];
    for lanes in laplacian.as_chunks::<LANES>().0 {
        for (sum, &value) in sums.iter_mut().zip(lanes) {
            *sum += f64::from(value) * f64::from(value);
        }
    }
    sums.iter().sum()
}
