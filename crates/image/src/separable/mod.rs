//! Convolution with a symmetric kernel that sums to one: down the columns, then along the row.
//!
//! Both passes are the same sum over pairs of rows, the second with shifted copies of one row.
//! Going down first means that a row needs nothing kept from the row before.

mod passes;

use fearless_simd::{Level, Simd, dispatch};
use passes::{Narrow, Pass, Real, Wide};
use tidemill_engine::{Array, Resources, Result, Scalar, Window};

use crate::sample::unsupported;

/// Convolves with `taps`, which run from the centre out. Edge pixels are repeated.
pub(crate) fn convolve(resources: &Resources, image: &Array, taps: &[f64]) -> Result<Array> {
    convolve_at(Level::new(), resources, image, taps)
}

fn convolve_at(level: Level, resources: &Resources, image: &Array, taps: &[f64]) -> Result<Array> {
    let passes = match image.shape().element {
        Scalar::U8 if taps.len() <= passes::NARROW_TAPS => both::<Narrow<u8, u16>, Narrow<u16, u8>>,
        Scalar::U8 => both::<Wide<u8, u16>, Wide<u16, u8>>,
        Scalar::U16 => both::<Wide<u16, u16>, Wide<u16, u16>>,
        Scalar::F32 => both::<Real, Real>,
        other => return Err(unsupported(other)),
    };
    passes(level, resources, image, taps)
}

fn both<Down: Pass, Along: Pass<In = Down::Out, Out = Down::In>>(
    level: Level,
    resources: &Resources,
    image: &Array,
    taps: &[f64],
) -> Result<Array> {
    let shape = image.shape().clone();
    let (radius, channels, samples) = (taps.len() - 1, shape.channels.count(), shape.row_samples());
    // The centre is paired with itself.
    let taps: Vec<f64> = [taps[0] / 2.0].iter().chain(&taps[1..]).copied().collect();
    let (down, along) = (Down::weights(&taps), Along::weights(&taps));
    Array::from_rows(resources, shape, &[image], radius, move || {
        let (down, along) = (down.clone(), along.clone());
        let margin = radius * channels;
        let mut padded = vec![Down::Out::default(); samples + 2 * margin];
        move |windows: &[Window<'_>], out: &mut [Down::In]| {
            let rows = (0..radius + 1).map(|at| at as isize);
            let rows: Vec<_> = rows.map(|at| [windows[0].row(-at), windows[0].row(at)]).collect();
            sum_pairs::<Down>(level, &rows, &down, &mut padded[margin..][..samples]);
            for at in 0..margin {
                padded[margin - 1 - at] = padded[margin - 1 - at + channels];
                padded[margin + samples + at] = padded[margin + samples + at - channels];
            }
            let shifted = |start: usize| &padded[start..][..samples];
            let rows = (0..radius + 1).map(|at| at * channels);
            let rows: Vec<_> =
                rows.map(|at| [shifted(margin - at), shifted(margin + at)]).collect();
            sum_pairs::<Along>(level, &rows, &along, out);
        }
    })
}

fn sum_pairs<P: Pass>(
    level: Level,
    pairs: &[[&[P::In]; 2]],
    weights: &[P::Weight],
    out: &mut [P::Out],
) {
    if out.len() >= P::BLOCK {
        return dispatch!(level, simd => sum_blocks::<P, _>(simd, pairs, weights, out));
    }
    // A short row goes through the same arithmetic, padded to one block.
    let mut rows = vec![P::In::default(); 2 * pairs.len() * P::BLOCK];
    for (padded, row) in rows.chunks_mut(P::BLOCK).zip(pairs.as_flattened()) {
        padded[..row.len()].copy_from_slice(row);
    }
    let pairs: Vec<_> =
        rows.chunks(2 * P::BLOCK).map(|pair| pair.split_at(P::BLOCK).into()).collect();
    let mut block = vec![P::Out::default(); P::BLOCK];
    sum_pairs::<P>(level, &pairs, weights, &mut block);
    out.copy_from_slice(&block[..out.len()]);
}

#[inline(always)]
fn sum_blocks<P: Pass, S: Simd>(
    simd: S,
    pairs: &[[&[P::In]; 2]],
    weights: &[P::Weight],
    out: &mut [P::Out],
) {
    for start in (0..out.len()).step_by(P::BLOCK) {
        // The last block overlaps the one before, so there is no scalar tail.
        let start = start.min(out.len() - P::BLOCK);
        let block = start..start + P::BLOCK;
        let mut sums = P::start(simd, pairs.len());
        for ([a, b], &weight) in pairs.iter().zip(weights) {
            P::add(simd, &mut sums, [&a[block.clone()], &b[block.clone()]], weight);
        }
        P::end(sums, &mut out[block]);
    }
}

#[cfg(test)]
mod tests {
    use tidemill_engine::{Channels, Dense, Shape};

    use super::*;

    #[test]
    fn the_widest_and_the_narrowest_vectors_give_the_same_bytes() {
        let resources = Resources::new(1, usize::MAX).unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        for element in [Scalar::U8, Scalar::U16, Scalar::F32] {
            let mut dense =
                Dense::new(&resources, Shape::image(97, 9, Channels::Rgb, element)).unwrap();
            match element {
                Scalar::F32 => dense.samples_mut().fill_with(|| random.f32()),
                _ => random.fill(dense.bytes_mut()),
            }
            let image = Array::from(dense);
            for radius in [3, 50] {
                let taps = vec![1.0 / (2 * radius + 1) as f64; radius + 1];
                let [widest, narrowest] = [Level::new(), Level::baseline()].map(|level| {
                    convolve_at(level, &resources, &image, &taps)
                        .unwrap()
                        .dense(&resources)
                        .unwrap()
                });
                assert!(widest.bytes() == narrowest.bytes(), "{element}, radius {radius}");
            }
        }
    }
}
