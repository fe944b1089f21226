//! A direct filter whose lanes are successive firings.
//!
//! The input is dealt into `down` rows and the output gathered from `up` rows, so that each row
//! advances by one sample a firing. That wastes no lane however few the taps, but suits only small
//! factors.

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch, prelude::*};

use super::rows::{deal, gather};
use super::tile::{Order, is_roomy};
use super::{Lines, Shape, lanes};

/// The samples in the largest tile.
const TILE: usize = 256;
/// About so many samples are dealt at a time, so that the rows stay in the nearest cache.
const STRIP: usize = 3072;

pub(super) struct Across {
    level: Level,
    shape: Shape,
    /// For each output of a firing, its terms and their taps.
    phases: Vec<(Order, Vec<f32>)>,
    /// Frames before the first firing's.
    pub(super) window: usize,
    /// Firings in a strip.
    strip: usize,
    /// From one row of input to the next.
    pitch: usize,
}

#[derive(Default)]
pub(super) struct Scratch {
    inputs: Lines,
    outputs: Lines,
    /// The input and output of a tile that passes the end of its row.
    padded: [Lines; 2],
}

impl Across {
    /// A frame may hold several samples only if the rate does not change.
    pub(super) fn new(level: Level, taps: &[f32], shape: Shape) -> Self {
        let Shape { up, down, width } = shape;
        let window = (taps.len().div_ceil(up) - 1).next_multiple_of(down);
        let strip = (STRIP / up.max(down)).next_multiple_of(TILE);
        let pitch = (strip + window / down).next_multiple_of(32) + 16;
        let phase = |phase| {
            let place = |(frame, tap)| (frame % down * pitch + frame / down * width, tap);
            let terms: BTreeMap<usize, f32> = shape.terms(taps, phase, window).map(place).collect();
            let order = Order::new(terms.keys().copied(), lanes(level));
            let taps = order.offsets().map(|offset| terms[&offset]).collect();
            (order, taps)
        };
        Across { level, shape, phases: (0..up).map(phase).collect(), window, strip, pitch }
    }

    pub(super) fn apply(&self, x: &[f32], y: &mut [f32], scratch: &mut Scratch) {
        let Shape { up, down, .. } = self.shape;
        let Scratch { inputs, outputs, padded } = scratch;
        if (up, down) == (1, 1) {
            return self.row(0, x, y, padded);
        }
        for (strip, y) in y.chunks_mut(self.strip * up).enumerate() {
            let firings = y.len() / up;
            let mut x = &x[strip * self.strip * down..][..self.window + firings * down];
            if down > 1 {
                let rows = inputs.first(down * self.pitch + TILE);
                deal(self.level, x, down, rows, self.pitch);
                x = rows;
            }
            if up == 1 {
                self.row(0, x, y, padded);
                continue;
            }
            let pitch = firings.next_multiple_of(32) + 16;
            let rows = outputs.first(up * pitch);
            for (phase, row) in rows.chunks_exact_mut(pitch).enumerate() {
                self.row(phase, x, &mut row[..firings], padded);
            }
            gather(self.level, rows, pitch, y, up);
        }
    }

    fn row(&self, phase: usize, x: &[f32], y: &mut [f32], padded: &mut [Lines; 2]) {
        let Shape { down, width, .. } = self.shape;
        let reach = (down - 1) * self.pitch + self.window / down * width;
        let (order, taps) = &self.phases[phase];
        let row = Row { order, taps, reach, padded };
        dispatch!(self.level, simd => row.fill(simd, x, y));
    }
}

struct Row<'a> {
    order: &'a Order,
    taps: &'a [f32],
    /// No term's offset is larger.
    reach: usize,
    padded: &'a mut [Lines; 2],
}

impl Row<'_> {
    #[inline(always)]
    fn fill<S: Simd>(mut self, simd: S, x: &[f32], y: &mut [f32]) {
        let mut done = 0;
        while done < y.len() {
            let (x, y) = (&x[done..], &mut y[done..]);
            done += match y.len().div_ceil(S::f32s::LEN) {
                9.. if const { is_roomy::<S>() } => self.tile::<S, 16>(simd, x, y),
                3.. => self.tile::<S, 8>(simd, x, y),
                _ => self.tile::<S, 2>(simd, x, y),
            };
        }
    }

    /// Fills as much of `y` as a tile holds, and returns the tile's size.
    #[inline(always)]
    fn tile<S: Simd, const SUMS: usize>(&mut self, simd: S, x: &[f32], y: &mut [f32]) -> usize {
        let lanes = S::f32s::LEN;
        let len = SUMS * lanes;
        let (needed, is_whole) = (self.reach + len, y.len() >= len);
        let [input, output] = &mut *self.padded;
        let x = if x.len() < needed { input.padded(x, needed) } else { x };
        let tile = if is_whole { &mut y[..len] } else { output.first(len) };
        let sums = self.order.tile::<S, SUMS, false>(simd, self.taps, x, lanes);
        for (place, sum) in sums.iter().enumerate() {
            sum.store_slice(&mut tile[place * lanes..][..lanes]);
        }
        if !is_whole {
            y.copy_from_slice(output.first(y.len()));
        }
        len
    }
}
