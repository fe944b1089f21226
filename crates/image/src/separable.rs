//! Convolution with a symmetric kernel that sums to one: down the columns, then along the row.
//!
//! Both passes are the same sum over pairs of rows, the second with shifted copies of one row.
//! Going down first means that a row needs nothing kept from the row before.

use std::marker::PhantomData;

use tidemill_engine::{Array, Resources, Result, Window};

use crate::pointwise::vectorised;
use crate::sample::Sample;

/// The arithmetic of one pass.
pub(crate) trait Pass: 'static {
    type In: Sample;
    type Out: Sample;
    type Sum: Copy + Send + Sync;

    /// The weights of the pairs of samples, from the centre out. The centre is paired with itself.
    fn weights(taps: &[f64]) -> Vec<Self::Sum>;

    fn start(pairs: usize) -> Self::Sum;

    fn add(sum: Self::Sum, a: Self::In, b: Self::In, weight: Self::Sum) -> Self::Sum;

    fn end(sum: Self::Sum) -> Self::Out;
}

/// Convolves with `taps`, which run from the centre out.
pub(crate) fn convolve<Down: Pass, Along: Pass<In = Down::Out, Out = Down::In>>(
    resources: &Resources,
    image: &Array,
    taps: &[f64],
) -> Result<Array> {
    let shape = image.shape().clone();
    let (radius, channels, samples) = (taps.len() - 1, shape.channels.count(), shape.row_samples());
    let (down, along) = (Down::weights(taps), Along::weights(taps));
    Array::from_rows(resources, shape, &[image], radius, move || {
        let (down, along) = (down.clone(), along.clone());
        let margin = radius * channels;
        let mut padded = vec![Down::Out::default(); samples + 2 * margin];
        move |windows: &[Window<'_>], out: &mut [Down::In]| {
            let rows = (0..=radius as isize).map(|at| [windows[0].row(-at), windows[0].row(at)]);
            sum_pairs::<Down>(
                &rows.collect::<Pairs<'_, _>>(),
                &down,
                &mut padded[margin..][..samples],
            );
            for at in 0..margin {
                padded[margin - 1 - at] = padded[margin - 1 - at + channels];
                padded[margin + samples + at] = padded[margin + samples + at - channels];
            }
            let shifted = |start: usize| &padded[start..][..samples];
            let rows = (0..=margin)
                .step_by(channels)
                .map(|at| [shifted(margin - at), shifted(margin + at)]);
            sum_pairs::<Along>(&rows.collect::<Pairs<'_, _>>(), &along, out);
        }
    })
}

type Pairs<'a, T> = smallvec::SmallVec<[[&'a [T]; 2]; 16]>;

fn sum_pairs<P: Pass>(pairs: &[[&[P::In]; 2]], weights: &[P::Sum], out: &mut [P::Out]) {
    vectorised(
        #[inline(always)]
        || match out.len() {
            // As many sums as stay in registers.
            128.. if size_of::<P::Sum>() == 2 => sum_blocks::<P, 128>(pairs, weights, out),
            64.. => sum_blocks::<P, 64>(pairs, weights, out),
            16.. => sum_blocks::<P, 16>(pairs, weights, out),
            _ => sum_blocks::<P, 1>(pairs, weights, out),
        },
    );
}

#[inline(always)]
fn sum_blocks<P: Pass, const N: usize>(
    pairs: &[[&[P::In]; 2]],
    weights: &[P::Sum],
    out: &mut [P::Out],
) {
    for start in (0..out.len()).step_by(N) {
        // The last block overlaps the one before, so there is no scalar tail.
        let start = start.min(out.len() - N);
        let mut sums = [P::start(pairs.len()); N];
        for ([a, b], &weight) in pairs.iter().zip(weights) {
            let (a, b) = (&a[start..][..N], &b[start..][..N]);
            for lane in 0..N {
                sums[lane] = P::add(sums[lane], a[lane], b[lane], weight);
            }
        }
        for (out, sum) in out[start..][..N].iter_mut().zip(sums) {
            *out = P::end(sum);
        }
    }
}

/// Weights in units of 2^-16 that sum to exactly one half. It is their running sum that is
/// rounded, so that the errors cancel.
fn fixed_weights(taps: &[f64]) -> impl Iterator<Item = u16> {
    taps.iter().enumerate().scan((0.0, 0), |(exact, given), (at, tap)| {
        *exact += if at == 0 { tap / 2.0 } else { *tap };
        let total = (*exact * 65536.0_f64).round() as u16;
        Some(total - std::mem::replace(given, total))
    })
}

/// 8-bit samples in 16-bit lanes, with seven bits of fraction between the passes.
pub(crate) struct Narrow<In, Out>(PhantomData<(In, Out)>);

impl Narrow<u8, u16> {
    /// Each pair loses up to 1/128 of a level, so beyond this a flat image might not stay flat.
    pub(crate) const MAX_RADIUS: usize = 40;
}

macro_rules! narrow_pass {
    ($in:ty => $out:ty, shift_in: $shift_in:literal, shift_out: $shift_out:literal) => {
        impl Pass for Narrow<$in, $out> {
            type In = $in;
            type Out = $out;
            type Sum = u16;

            fn weights(taps: &[f64]) -> Vec<u16> {
                fixed_weights(taps).collect()
            }

            /// Half a unit for each product that is cut off, and half a level to round.
            #[inline(always)]
            fn start(pairs: usize) -> u16 {
                pairs as u16 / 2 + (1 << $shift_out) / 2
            }

            #[inline(always)]
            fn add(sum: u16, a: $in, b: $in, weight: u16) -> u16 {
                let pair = (u16::from(a) + u16::from(b)) << $shift_in;
                sum + ((u32::from(pair) * u32::from(weight)) >> 16) as u16
            }

            #[inline(always)]
            fn end(sum: u16) -> $out {
                (sum >> $shift_out) as $out
            }
        }
    };
}
narrow_pass!(u8 => u16, shift_in: 7, shift_out: 0);
narrow_pass!(u16 => u8, shift_in: 0, shift_out: 7);

/// Whole numbers in 32-bit lanes. The sum, with 16 bits of fraction, is rounded by `SHIFT` bits.
pub(crate) struct Wide<In, Out, const SHIFT: u32>(PhantomData<(In, Out)>);

impl<In: Sample + Into<u32>, Out: Sample + Truncate, const SHIFT: u32> Pass
    for Wide<In, Out, SHIFT>
{
    type In = In;
    type Out = Out;
    type Sum = u32;

    fn weights(taps: &[f64]) -> Vec<u32> {
        fixed_weights(taps).map(u32::from).collect()
    }

    #[inline(always)]
    fn start(_: usize) -> u32 {
        1 << (SHIFT - 1)
    }

    #[inline(always)]
    fn add(sum: u32, a: In, b: In, weight: u32) -> u32 {
        sum + (a.into() + b.into()) * weight
    }

    #[inline(always)]
    fn end(sum: u32) -> Out {
        Out::truncate(sum >> SHIFT)
    }
}

pub(crate) trait Truncate {
    fn truncate(sum: u32) -> Self;
}

impl Truncate for u8 {
    #[inline(always)]
    fn truncate(sum: u32) -> u8 {
        sum as u8
    }
}

impl Truncate for u16 {
    #[inline(always)]
    fn truncate(sum: u32) -> u16 {
        sum as u16
    }
}

/// Floating point, with no fused multiply-add, so that every processor rounds alike.
pub(crate) struct Real;

impl Pass for Real {
    type In = f32;
    type Out = f32;
    type Sum = f32;

    fn weights(taps: &[f64]) -> Vec<f32> {
        taps.iter()
            .enumerate()
            .map(|(at, tap)| if at == 0 { tap / 2.0 } else { *tap } as f32)
            .collect()
    }

    #[inline(always)]
    fn start(_: usize) -> f32 {
        0.0
    }

    #[inline(always)]
    fn add(sum: f32, a: f32, b: f32, weight: f32) -> f32 {
        sum + (a + b) * weight
    }

    #[inline(always)]
    fn end(sum: f32) -> f32 {
        sum
    }
}
