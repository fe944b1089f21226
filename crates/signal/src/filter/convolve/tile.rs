//! The inner loop of every direct filter.
//!
//! A tile is a row of sums, each a vector, whose inputs lie `stride` apart. Loads cost more than
//! multiplications, as most straddle two cache lines. But taps that also lie `stride` apart meet
//! the same vectors of input, one sum further on, so a *run* of such taps shares its loads.

use std::collections::BTreeSet;
use std::hint::black_box;

use fearless_simd::prelude::*;

/// The most taps in a run. With the sums, more would not fit in registers.
const LONGEST_RUN: usize = 4;

/// The order in which a sum takes its terms. It is the same for a tile of any size, which is why
/// results do not depend on batches.
pub(super) struct Order {
    /// For each length of run, from 1, where the input of each such run starts.
    runs: [Vec<usize>; LONGEST_RUN],
    stride: usize,
}

impl Order {
    /// Arranges the terms that read the input at `offsets`.
    pub(super) fn new(offsets: impl IntoIterator<Item = usize>, stride: usize) -> Self {
        let mut left: BTreeSet<usize> = offsets.into_iter().collect();
        let mut runs: [Vec<usize>; LONGEST_RUN] = Default::default();
        while let Some(mut first) = left.first().copied() {
            let mut chain = (0..).take_while(|n| left.remove(&(first + n * stride))).count();
            while chain > 0 {
                let run = chain.div_ceil(chain.div_ceil(LONGEST_RUN));
                runs[run - 1].push(first);
                (first, chain) = (first + run * stride, chain - run);
            }
        }
        Order { runs, stride }
    }

    /// The offsets, in the order in which their taps must be listed.
    pub(super) fn offsets(&self) -> impl Iterator<Item = usize> {
        self.runs.iter().zip(1..).flat_map(move |(firsts, run)| {
            firsts.iter().flat_map(move |first| (0..run).map(move |n| first + n * self.stride))
        })
    }

    /// Whether any loads are shared.
    pub(super) fn has_runs(&self) -> bool {
        self.runs[1..].iter().any(|firsts| !firsts.is_empty())
    }

    /// The sums whose inputs start at `x` and lie `stride` apart, which must be the stride that
    /// the order was made for. A tap is a whole vector if `WIDE`, and otherwise one number.
    #[inline(always)]
    pub(super) fn tile<S: Simd, const SUMS: usize, const WIDE: bool>(
        &self,
        simd: S,
        mut taps: &[f32],
        x: &[f32],
        stride: usize,
    ) -> [S::f32s; SUMS] {
        debug_assert_eq!(stride, self.stride);
        let mut sums = [S::f32s::splat(simd, 0.0); SUMS];
        let [ones, twos, threes, fours] = &self.runs;
        add_runs::<S, SUMS, 1, WIDE>(simd, &mut sums, ones, &mut taps, x, stride);
        add_runs::<S, SUMS, 2, WIDE>(simd, &mut sums, twos, &mut taps, x, stride);
        add_runs::<S, SUMS, 3, WIDE>(simd, &mut sums, threes, &mut taps, x, stride);
        add_runs::<S, SUMS, 4, WIDE>(simd, &mut sums, fours, &mut taps, x, stride);
        sums
    }
}

/// Adds the runs that start at `firsts`, and takes their taps off `taps`.
#[inline(always)]
pub(super) fn add_runs<S: Simd, const SUMS: usize, const RUN: usize, const WIDE: bool>(
    simd: S,
    sums: &mut [S::f32s; SUMS],
    firsts: &[usize],
    taps: &mut &[f32],
    x: &[f32],
    stride: usize,
) {
    const { assert!(SUMS + RUN <= 20) };
    let lanes = S::f32s::LEN;
    let tap_len = if WIDE { lanes } else { 1 };
    let own;
    (own, *taps) = taps.split_at(firsts.len() * RUN * tap_len);
    let span = stride.saturating_mul(SUMS + RUN - 2).saturating_add(lanes);
    for (&first, listed) in firsts.iter().zip(own.chunks_exact(RUN * tap_len)) {
        let mut next = x[first..][..span].as_ptr();
        // Hidden, or all its multiples are worked out ahead and crowd the registers.
        let stride = if WIDE && SUMS + RUN > 9 { black_box(stride) } else { stride };
        let mut run = [sums[0]; RUN];
        for (tap, listed) in run.iter_mut().zip(listed.chunks_exact(tap_len)) {
            *tap = match WIDE {
                true => S::f32s::from_slice(simd, listed),
                false => S::f32s::splat(simd, listed[0]),
            };
        }
        // Written out, as the sums stay in registers only if every index is a constant.
        macro_rules! steps {
            ($($step:literal)*) => {$(
                if const { $step < SUMS + RUN - 1 } {
                    #[allow(unsafe_code, reason = "a check for each load costs a fifth more time")]
                    // SAFETY: `x` is `span` long, which is where the last step's vector ends.
                    let input = unsafe {
                        next = next.add(if $step == 0 { 0 } else { stride });
                        std::slice::from_raw_parts(next, lanes)
                    };
                    add_step(sums, &run, $step, S::f32s::from_slice(simd, input));
                }
            )*};
        }
        steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18);
    }
}

#[inline(always)]
fn add_step<S: Simd, V: SimdFloat<S>>(sums: &mut [V], run: &[V], step: usize, input: V) {
    for (place, tap) in run.iter().enumerate() {
        if let Some(sum) = sums.get_mut(step.wrapping_sub(place)) {
            *sum = input.mul_add(*tap, *sum);
        }
    }
}

/// Whether the processor has the 32 vector registers that a tile of 16 sums needs.
pub(super) const fn is_roomy<S: Simd>() -> bool {
    S::f32s::LEN == 16 || cfg!(target_arch = "aarch64")
}
