//! Polyphase convolution with real taps: `y[m]` is the sum of `x[n] * taps[m * down - n * up]`.
//!
//! How a filter is computed depends on its taps, its shape and the processor, and never on a batch.

mod across;
mod along;
mod direct;
mod partitioned;
mod rows;
#[cfg(test)]
mod tests;
mod tile;

use fearless_simd::{Level, dispatch, prelude::*};

use direct::Direct;
use partitioned::{Cache, Partitions};

/// A filter is direct if it looks back over at most so many firings.
const LONGEST_DIRECT: usize = 768;
/// The firings that the direct head of a longer one covers.
const HEAD: usize = 256;
/// Each size of partition is so many times the one before.
const GROWTH: usize = 16;

/// A firing takes `down` frames and gives `up`, in lowest terms. A frame is `width` numbers, which
/// are filtered apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) up: usize,
    pub(super) down: usize,
    pub(super) width: usize,
}

impl Shape {
    /// The frames that output `phase` of the first firing reads, counted from the start of
    /// `window`, with their taps.
    fn terms(
        self,
        taps: &[f32],
        phase: usize,
        window: usize,
    ) -> impl Iterator<Item = (usize, f32)> {
        let (newest, first) = (window + phase * self.down / self.up, phase * self.down % self.up);
        (0..=newest).rev().zip(taps.iter().copied().skip(first).step_by(self.up))
    }
}

/// A filter, which workers share.
pub(super) struct Convolution {
    head: Direct,
    tail: Vec<Partitions>,
}

/// What one worker needs for itself. No result depends on what it holds.
pub(super) struct Scratch {
    head: direct::Scratch,
    tail: Vec<Cache>,
}

impl Convolution {
    /// There must be at least one tap.
    pub(super) fn new(level: Level, taps: &[f32], shape: Shape) -> Self {
        let per_firing = shape.up * shape.down;
        let lags = taps.len().div_ceil(per_firing);
        if lags <= LONGEST_DIRECT * lanes(level) / 16 {
            return Convolution { head: Direct::new(level, taps, shape), tail: Vec::new() };
        }
        let mut block = HEAD * lanes(level) / 16;
        let head = Direct::new(level, &taps[..block * per_firing], shape);
        let mut late = taps.to_vec();
        late[..block * per_firing].fill(0.0);
        // A firing's later inputs reach the same taps one firing later.
        let (mut tail, lags) = (Vec::new(), lags + usize::from(shape.down > 1));
        while block < lags {
            // Another size costs two more transforms, which a few partitions do not repay.
            let end = if lags > 3 * GROWTH * block { GROWTH * block } else { lags };
            tail.push(Partitions::new(level, &late, shape, block..end));
            block = end;
        }
        Convolution { head, tail }
    }

    /// The frames that it needs before the first firing's.
    pub(super) fn window(&self) -> usize {
        self.tail.iter().map(Partitions::window).fold(self.head.window(), usize::max)
    }

    /// Whether its rounding depends on the numbers of the firings.
    pub(super) fn is_positional(&self) -> bool {
        !self.tail.is_empty()
    }

    pub(super) fn scratch(&self) -> Scratch {
        Scratch {
            head: Default::default(),
            tail: self.tail.iter().map(Partitions::cache).collect(),
        }
    }

    /// Fills `y` with whole firings, from number `first`. `x` is the window and their input.
    pub(super) fn apply(&self, first: u64, x: &[f32], y: &mut [f32], scratch: &mut Scratch) {
        self.head.apply(x, y, &mut scratch.head);
        for (partitions, cache) in self.tail.iter().zip(&mut scratch.tail) {
            partitions.add(first, x, y, cache);
        }
    }
}

/// Numbers that start on a cache line.
#[derive(Default)]
pub(super) struct Lines(Vec<Line>);

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([f32; 16]);

impl Lines {
    /// The first `len`, of which any new ones are zero.
    #[inline]
    pub(super) fn first(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len.div_ceil(16) {
            self.0.resize(len.div_ceil(16), Line::default());
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }

    /// `start`, and then zeros up to `len`.
    pub(super) fn padded(&mut self, start: &[f32], len: usize) -> &[f32] {
        let all = self.first(len);
        all[..start.len()].copy_from_slice(start);
        all[start.len()..].fill(0.0);
        all
    }

    #[inline]
    pub(super) fn all(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

/// The numbers in a vector.
fn lanes(level: Level) -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    dispatch!(level, simd => of(simd))
}

pub(super) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
