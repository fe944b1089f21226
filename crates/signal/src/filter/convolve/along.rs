//! A direct filter whose lanes are successive taps.
//!
//! Each output is a dot product with the input as it lies, so any factors will do. Adding up the
//! lanes costs about as much as two vectors of taps.

use fearless_simd::{Level, dispatch, prelude::*};

use super::tile::{Order, add_runs, is_roomy};
use super::{Lines, Shape, gcd, lanes};

pub(super) struct Along {
    level: Level,
    shape: Shape,
    order: Order,
    /// The same order, term by term.
    offsets: Vec<usize>,
    /// For each output of a firing, a vector for each term.
    taps: Lines,
    /// For each output of a firing, where its input starts.
    starts: Vec<usize>,
    /// Firings so far apart read a whole number of vectors apart, and so can share loads.
    period: usize,
    /// Frames before the first firing's.
    pub(super) window: usize,
}

impl Along {
    /// A frame holds one sample or two.
    pub(super) fn new(level: Level, taps: &[f32], shape: Shape) -> Self {
        let Shape { up, down, width } = shape;
        let lanes = lanes(level);
        let len = (taps.len().div_ceil(up) * width).next_multiple_of(lanes);
        let (window, period) = (len / width - 1, lanes / gcd(down * width, lanes));
        let order = Order::new((0..len).step_by(lanes), period * down * width);
        let offsets: Vec<usize> = order.offsets().collect();
        let (mut table, mut row) = (Lines::default(), vec![0.0; len]);
        for (phase, listed) in table.first(up * len).chunks_exact_mut(len).enumerate() {
            row.fill(0.0);
            for (frame, tap) in shape.terms(taps, phase, window) {
                row[(frame - phase * down / up) * width..][..width].fill(tap);
            }
            for (vector, &offset) in listed.chunks_exact_mut(lanes).zip(&offsets) {
                vector.copy_from_slice(&row[offset..][..lanes]);
            }
        }
        let starts = (0..up).map(|phase| phase * down / up * width).collect();
        Along { level, shape, order, offsets, taps: table, starts, period, window }
    }

    pub(super) fn apply(&self, x: &[f32], y: &mut [f32]) {
        match self.shape.width {
            1 => dispatch!(self.level, simd => self.all::<_, 1>(simd, x, y.as_chunks_mut().0)),
            _ => dispatch!(self.level, simd => self.all::<_, 2>(simd, x, y.as_chunks_mut().0)),
        }
    }

    #[inline(always)]
    fn all<S: Simd, const WIDTH: usize>(&self, simd: S, x: &[f32], y: &mut [[f32; WIDTH]]) {
        let mut done = 0;
        if self.order.has_runs() {
            if const { is_roomy::<S>() } {
                done = self.tiles::<S, 16, true, WIDTH>(simd, x, y, done);
            }
            done = self.tiles::<S, 8, true, WIDTH>(simd, x, y, done);
        }
        done = self.tiles::<S, 8, false, WIDTH>(simd, x, y, done);
        done = self.tiles::<S, 3, false, WIDTH>(simd, x, y, done);
        self.tiles::<S, 1, false, WIDTH>(simd, x, y, done);
    }

    /// Goes on from firing `done` for as long as this size of tile pays, and says how far it got.
    /// A tile is one output of each of `SUMS` firings, which lie a period apart if it `SHARES` loads
    /// and otherwise side by side.
    #[inline(always)]
    fn tiles<S: Simd, const SUMS: usize, const SHARES: bool, const WIDTH: usize>(
        &self,
        simd: S,
        x: &[f32],
        y: &mut [[f32; WIDTH]],
        mut done: usize,
    ) -> usize {
        let (Shape { up, down, .. }, apart) = (self.shape, if SHARES { self.period } else { 1 });
        let (stride, len) = (apart * down * WIDTH, self.offsets.len() * S::f32s::LEN);
        let (firings, group) = (y.len() / up, SUMS * apart);
        while firings >= group && 2 * (firings - done) > group {
            // The last group may do some firings again.
            let first = done.min(firings - group);
            for (phase, start) in self.starts.iter().enumerate() {
                for firing in first..first + apart {
                    let mut taps = &self.taps.all()[phase * len..][..len];
                    let x = &x[firing * down * WIDTH + start..];
                    let mut sums = [S::f32s::splat(simd, 0.0); SUMS];
                    if SHARES {
                        sums = self.order.tile::<S, SUMS, true>(simd, taps, x, stride);
                    } else {
                        let terms = &self.offsets;
                        add_runs::<S, SUMS, 1, true>(simd, &mut sums, terms, &mut taps, x, stride);
                    }
                    store_totals::<S, SUMS, WIDTH>(sums, &mut y[firing * up + phase..], apart * up);
                }
            }
            done = first + group;
        }
        done
    }
}

/// Adds up the frames within each sum, and stores the totals `step` apart. Each round adds
/// neighbours and packs two vectors into one, so a total is the same tree wherever it stands.
#[inline(always)]
fn store_totals<S: Simd, const SUMS: usize, const WIDTH: usize>(
    mut sums: [S::f32s; SUMS],
    y: &mut [[f32; WIDTH]],
    step: usize,
) {
    let frames = S::f32s::LEN / WIDTH;
    macro_rules! rounds {
        ($($packed:literal)*) => {$(
            if $packed < frames {
                let count = SUMS.div_ceil($packed);
                for pair in 0..count.div_ceil(2) {
                    let (a, b) = (sums[2 * pair], sums[(2 * pair + 1).min(count - 1)]);
                    sums[pair] = add_neighbours::<S, WIDTH>(a, b);
                }
            }
        )*};
    }
    rounds!(1 2 4 8);
    let mut totals = [[0.0; WIDTH]; 16];
    let vectors = totals.as_flattened_mut().chunks_exact_mut(S::f32s::LEN);
    for (vector, sum) in vectors.zip(&sums[..SUMS.div_ceil(frames)]) {
        sum.store_slice(vector);
    }
    if step == 1 {
        return y[..SUMS].copy_from_slice(&totals[..SUMS]);
    }
    for (place, total) in totals[..SUMS].iter().enumerate() {
        y[place * step] = *total;
    }
}

#[inline(always)]
fn add_neighbours<S: Simd, const WIDTH: usize>(a: S::f32s, b: S::f32s) -> S::f32s {
    if WIDTH == 1 {
        let (even, odd) = a.deinterleave(b);
        return even + odd;
    }
    let (even, odd) = a.bitcast::<S::f64s>().deinterleave(b.bitcast::<S::f64s>());
    even.bitcast::<S::f32s>() + odd.bitcast::<S::f32s>()
}
