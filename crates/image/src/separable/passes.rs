//! The arithmetic of one pass of a convolution, for each type of sample.
//!
//! The vectors are written out because the compiler does not find them in these loops. Each pass
//! keeps four 512-bit vectors of sums, which narrower processors hold as more and smaller ones.

use std::marker::PhantomData;

use fearless_simd::{f32x16, prelude::*, u8x32, u16x32, u64x8};

use crate::sample::Sample;

/// A weighted sum of pairs of samples, a block at a time.
pub(super) trait Pass: 'static {
    type In: Sample;
    type Out: Sample;
    type Weight: Copy + Send + Sync;
    type Sums<S: Simd>;

    /// Samples in a block.
    const BLOCK: usize;

    fn weights(taps: &[f64]) -> Vec<Self::Weight>;

    fn start<S: Simd>(simd: S, pairs: usize) -> Self::Sums<S>;

    fn add<S: Simd>(
        simd: S,
        sums: &mut Self::Sums<S>,
        pair: [&[Self::In]; 2],
        weight: Self::Weight,
    );

    fn end<S: Simd>(sums: Self::Sums<S>, out: &mut [Self::Out]);
}

/// Whole-number samples, moved to and from 16-bit lanes.
pub(super) trait Whole: Sample {
    fn load<S: Simd>(simd: S, samples: &[Self]) -> u16x32<S>;

    fn store<S: Simd>(lanes: u16x32<S>, samples: &mut [Self]);
}

impl Whole for u8 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, samples: &[u8]) -> u16x32<S> {
        let (low, high) = u8x32::from_slice(simd, &samples[..32]).widen();
        low.combine(high)
    }

    #[inline(always)]
    fn store<S: Simd>(lanes: u16x32<S>, samples: &mut [u8]) {
        let (low, high) = lanes.split();
        low.narrow(high).store_slice(&mut samples[..32]);
    }
}

impl Whole for u16 {
    #[inline(always)]
    fn load<S: Simd>(simd: S, samples: &[u16]) -> u16x32<S> {
        u16x32::from_slice(simd, &samples[..32])
    }

    #[inline(always)]
    fn store<S: Simd>(lanes: u16x32<S>, samples: &mut [u16]) {
        lanes.store_slice(&mut samples[..32]);
    }
}

/// Weights with `bits` of fraction that sum to exactly one half. It is their running sum that is
/// rounded, so that the errors cancel.
fn fixed_weights(taps: &[f64], bits: u32) -> impl Iterator<Item = u32> {
    taps.iter().scan((0.0, 0), move |(exact, given), tap| {
        *exact += tap;
        let total = (*exact * (1u64 << bits) as f64).round() as u32;
        Some(total - std::mem::replace(given, total))
    })
}

/// 8-bit samples in 16-bit lanes, with seven bits of fraction between the passes.
pub(super) struct Narrow<In, Out>(PhantomData<(In, Out)>);

/// Each pair loses up to 1/128 of a level, so with more a flat image might not stay flat.
pub(super) const NARROW_TAPS: usize = 41;

impl<In: Whole, Out: Whole> Narrow<In, Out> {
    const SHIFT_IN: u32 = if size_of::<In>() == 1 { 7 } else { 0 };
    const SHIFT_OUT: u32 = if size_of::<Out>() == 1 { 7 } else { 0 };
}

impl<In: Whole, Out: Whole> Pass for Narrow<In, Out> {
    type In = In;
    type Out = Out;
    type Weight = u16;
    type Sums<S: Simd> = [u16x32<S>; 4];

    const BLOCK: usize = 128;

    fn weights(taps: &[f64]) -> Vec<u16> {
        fixed_weights(taps, 16).map(|weight| weight as u16).collect()
    }

    /// Half a unit for each product that is cut off, and half a level to round.
    #[inline(always)]
    fn start<S: Simd>(simd: S, pairs: usize) -> Self::Sums<S> {
        [u16x32::splat(simd, pairs as u16 / 2 + (1 << Self::SHIFT_OUT) / 2); 4]
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sums: &mut Self::Sums<S>, [a, b]: [&[In]; 2], weight: u16) {
        for (sum, at) in sums.iter_mut().zip([0, 32, 64, 96]) {
            let pair = (In::load(simd, &a[at..]) + In::load(simd, &b[at..])) << Self::SHIFT_IN;
            // This compiles to one multiplication that keeps the high halves.
            let (first, second) = pair.widening_mul(weight);
            *sum += first.bitcast::<u16x32<S>>().unzip_high(second.bitcast::<u16x32<S>>());
        }
    }

    #[inline(always)]
    fn end<S: Simd>(sums: Self::Sums<S>, out: &mut [Out]) {
        for (sum, at) in sums.into_iter().zip([0, 32, 64, 96]) {
            Out::store(sum >> Self::SHIFT_OUT, &mut out[at..]);
        }
    }
}

/// Whole numbers in 64-bit lanes, with 16 bits between the passes. Sum `k` holds every fourth
/// sample from the `k`th on, which needs no shuffle.
pub(super) struct Wide<In, Out>(PhantomData<(In, Out)>);

impl<In: Whole, Out: Whole> Wide<In, Out> {
    const SHIFT_OUT: u32 = (32 + 8 * size_of::<In>() - 8 * size_of::<Out>()) as u32;
}

impl<In: Whole, Out: Whole> Pass for Wide<In, Out> {
    type In = In;
    type Out = Out;
    type Weight = u32;
    type Sums<S: Simd> = [u64x8<S>; 4];

    const BLOCK: usize = 32;

    fn weights(taps: &[f64]) -> Vec<u32> {
        fixed_weights(taps, 32).collect()
    }

    #[inline(always)]
    fn start<S: Simd>(simd: S, _: usize) -> Self::Sums<S> {
        [u64x8::splat(simd, (1 << Self::SHIFT_OUT) / 2); 4]
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sums: &mut Self::Sums<S>, [a, b]: [&[In]; 2], weight: u32) {
        let (a, b): (u64x8<S>, u64x8<S>) =
            (In::load(simd, a).bitcast(), In::load(simd, b).bitcast());
        for half in 0..2 {
            let two =
                ((a >> (16 * half)) & 0xffff_0000_ffff) + ((b >> (16 * half)) & 0xffff_0000_ffff);
            sums[half as usize] += (two & 0xffff_ffff) * u64::from(weight);
            sums[half as usize + 2] += (two >> 32) * u64::from(weight);
        }
    }

    #[inline(always)]
    fn end<S: Simd>([a, b, c, d]: Self::Sums<S>, out: &mut [Out]) {
        let shift = Self::SHIFT_OUT;
        let lanes = (a >> shift) | (b >> shift << 16) | (c >> shift << 32) | (d >> shift << 48);
        Out::store(lanes.bitcast(), out);
    }
}

/// Floating point, with no fused multiply-add, so that every processor rounds alike.
pub(super) struct Real;

impl Pass for Real {
    type In = f32;
    type Out = f32;
    type Weight = f32;
    type Sums<S: Simd> = [f32x16<S>; 4];

    const BLOCK: usize = 64;

    fn weights(taps: &[f64]) -> Vec<f32> {
        taps.iter().map(|&tap| tap as f32).collect()
    }

    #[inline(always)]
    fn start<S: Simd>(simd: S, _: usize) -> Self::Sums<S> {
        [f32x16::splat(simd, 0.0); 4]
    }

    #[inline(always)]
    fn add<S: Simd>(simd: S, sums: &mut Self::Sums<S>, [a, b]: [&[f32]; 2], weight: f32) {
        for (sum, at) in sums.iter_mut().zip([0, 16, 32, 48]) {
            let (a, b) = (
                f32x16::from_slice(simd, &a[at..][..16]),
                f32x16::from_slice(simd, &b[at..][..16]),
            );
            *sum += (a + b) * weight;
        }
    }

    #[inline(always)]
    fn end<S: Simd>(sums: Self::Sums<S>, out: &mut [f32]) {
        for (sum, at) in sums.into_iter().zip([0, 16, 32, 48]) {
            sum.store_slice(&mut out[at..][..16]);
        }
    }
}
