//! Undoes PNG's filters on many rows at once.
//!
//! A pixel is predicted from its left, upper and upper-left neighbours, so a row alone is a chain
//! of dependent steps, on which the `png` crate spends more time than on inflating. But if each
//! row runs one pixel behind the row above, they can all step together, one to a lane of a vector:
//!
//! ```text
//! row 0   . . . c b 0
//! row 1   . . . a 1          Lane 1 needs `a`, its own last result, `b`, the last result of
//! row 2   . . . 2            lane 0, and `c`, which was its `b` a step ago.
//! ```
//!
//! Rows are stored with that skew and with zeros before them, so edges need no special case.

use fearless_simd::{Level, dispatch, mask8x64, prelude::*, u8x16, u8x64, u32x16, u64x8};
use tidemill_engine::{Buffer, Resources, Result, Shape};

use super::copy_big_endian;
use super::filter::{Filter, paeth};
use crate::codec::damaged;

/// The most rows that are in flight.
pub(super) const MAX_ROWS: usize = 16;

/// Bytes in the lane that holds a pixel.
const fn lane_bytes(pixel_bytes: usize) -> usize {
    if pixel_bytes <= 4 { 4 } else { 8 }
}

/// Turns the inflated data of an image, given in pieces of any size, into its rows.
pub(super) struct Unfilter<'a> {
    level: Level,
    pixel_bytes: usize,
    sample_bytes: usize,
    row_bytes: usize,
    stride: usize,
    /// The rows being gathered. Row `r` starts `r` pixels in.
    filtered: Buffer,
    filters: [u8; MAX_ROWS],
    /// The same rows, restored.
    restored: Buffer,
    /// The row above them.
    above: Buffer,
    /// The row being gathered, and how many of its bytes have come, counting its filter type.
    row: usize,
    gathered: usize,
    /// The part of the image that is still to be written.
    image: &'a mut [u8],
}

impl<'a> Unfilter<'a> {
    pub(super) fn new(
        resources: &Resources,
        level: Level,
        shape: &Shape,
        image: &'a mut [u8],
    ) -> Result<Self> {
        let (row_bytes, sample_bytes) = (shape.row_bytes(), shape.element.bytes());
        let pixel_bytes = shape.channels.count() * sample_bytes;
        // An odd number of cache lines spreads a column over the cache's sets.
        let stride = ((row_bytes + MAX_ROWS * pixel_bytes + 32).div_ceil(64) | 1) * 64;
        let [mut filtered, mut above] =
            [resources.buffer(MAX_ROWS * stride)?, resources.buffer(stride)?];
        filtered.fill(0);
        above.fill(0);
        Ok(Unfilter {
            level,
            pixel_bytes,
            sample_bytes,
            row_bytes,
            stride,
            filtered,
            filters: [0; MAX_ROWS],
            restored: resources.buffer(MAX_ROWS * stride)?,
            above,
            row: 0,
            gathered: 0,
            image,
        })
    }

    /// Whether every row has been written.
    pub(super) fn is_done(&self) -> bool {
        self.image.is_empty()
    }

    /// Takes the next piece of data. Any past the last row is ignored.
    pub(super) fn push(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() && !self.is_done() {
            if self.gathered == 0 {
                if data[0] > Filter::Paeth as u8 {
                    return Err(damaged("PNG", format_args!("unknown filter type {}", data[0])));
                }
                (self.filters[self.row], self.gathered, data) = (data[0], 1, &data[1..]);
            }
            let (part, rest) = data.split_at(data.len().min(self.row_bytes + 1 - self.gathered));
            let at = self.start_of(self.row) + self.gathered - 1;
            self.filtered[at..][..part.len()].copy_from_slice(part);
            (self.gathered, data) = (self.gathered + part.len(), rest);
            if self.gathered > self.row_bytes {
                (self.row, self.gathered) = (self.row + 1, 0);
                let last = self.row * self.row_bytes == self.image.len();
                if last || self.row == 64 / lane_bytes(self.pixel_bytes) {
                    self.restore();
                }
            }
        }
        Ok(())
    }

    fn start_of(&self, row: usize) -> usize {
        row * (self.stride + self.pixel_bytes)
    }

    /// Restores the gathered rows and moves them to the image.
    fn restore(&mut self) {
        match self.pixel_bytes {
            1 => dispatch!(self.level, simd => self.sweep::<_, 1>(simd)),
            2 => dispatch!(self.level, simd => self.sweep::<_, 2>(simd)),
            3 => dispatch!(self.level, simd => self.sweep::<_, 3>(simd)),
            4 => dispatch!(self.level, simd => self.sweep::<_, 4>(simd)),
            6 => dispatch!(self.level, simd => self.sweep::<_, 6>(simd)),
            _ => dispatch!(self.level, simd => self.sweep::<_, 8>(simd)),
        }
        let (rows, rest) = std::mem::take(&mut self.image).split_at_mut(self.row * self.row_bytes);
        for (index, row) in rows.chunks_mut(self.row_bytes).enumerate() {
            let restored = &self.restored[self.start_of(index)..][..self.row_bytes];
            copy_big_endian(restored, row, self.sample_bytes);
        }
        let last = self.start_of(self.row - 1);
        self.above[..self.row_bytes].copy_from_slice(&self.restored[last..][..self.row_bytes]);
        (self.image, self.row) = (rest, 0);
    }

    /// Runs the wavefront from left to right over pixels of `N` bytes.
    ///
    /// Each turn loads 16 bytes from every row, pads the pixels to lanes and transposes them into
    /// a vector for each step. Lanes past the end of a row hold junk that nothing reads.
    #[inline(always)]
    fn sweep<S: Simd, const N: usize>(&mut self, simd: S) {
        let lane = lane_bytes(N);
        let (steps, stride) = (16 / lane, self.stride);
        let pad = u8x64::from_fn(simd, |i| (i % 16 / lane * N + i % lane % N) as u8);
        let unpad = u8x64::from_fn(simd, |i| ((i % 16 / N * lane + i % 16 % N) % 16) as u8);
        let mut front = Wavefront::new(u8x64::from_fn(simd, |i| self.filters[i / lane]));
        let (filtered, restored, above) = (&*self.filtered, &mut *self.restored, &*self.above);
        for at in (0..self.row_bytes + 64 / lane * N).step_by(steps * N) {
            let mut vectors = [u8x64::splat(simd, 0); 4];
            for (index, vector) in vectors[..steps].iter_mut().enumerate() {
                let rows = load_four(simd, &filtered[4 * index * stride + at..], stride);
                *vector = rows.swizzle_dyn_within_blocks(pad);
            }
            vectors = by_step(vectors, lane);
            for (step, vector) in vectors[..steps].iter_mut().enumerate() {
                *vector = front.step(*vector, &above[at + step * N..], lane);
            }
            for (index, vector) in by_row(vectors, lane)[..steps].iter().enumerate() {
                let rows = vector.swizzle_dyn_within_blocks(unpad);
                store_four(rows, &mut restored[4 * index * stride + at..], stride);
            }
        }
    }
}

/// The state of every lane.
struct Wavefront<S: Simd> {
    left: u8x64<S>,
    corner: u8x64<S>,
    /// With its other neighbours zeroed, Paeth's predictor is also None, Sub and Up.
    uses_left: u8x64<S>,
    uses_above: u8x64<S>,
    averages: mask8x64<S>,
}

impl<S: Simd> Wavefront<S> {
    #[inline(always)]
    fn new(filters: u8x64<S>) -> Self {
        let zero = u8x64::splat(filters.simd, 0);
        let both = filters.simd_ge(Filter::Average as u8);
        Wavefront {
            left: zero,
            corner: zero,
            uses_left: (both | filters.simd_eq(Filter::Sub as u8)).select(!zero, zero),
            uses_above: (both | filters.simd_eq(Filter::Up as u8)).select(!zero, zero),
            averages: filters.simd_eq(Filter::Average as u8),
        }
    }

    /// Restores one pixel of each row. `top` starts with the pixel above the first row's.
    #[inline(always)]
    fn step(&mut self, residuals: u8x64<S>, top: &[u8], lane: usize) -> u8x64<S> {
        let simd = residuals.simd;
        let above: u8x64<S> = if lane == 4 {
            let top = u32x16::splat(simd, bytemuck::pod_read_unaligned(&top[..4]));
            top.slide::<15>(self.left.bitcast::<u32x16<S>>()).bitcast()
        } else {
            let top = u64x8::splat(simd, bytemuck::pod_read_unaligned(&top[..8]));
            top.slide::<7>(self.left.bitcast::<u64x8<S>>()).bitcast()
        };
        let (left, above) = (self.left & self.uses_left, above & self.uses_above);
        let average = (left & above) + ((left ^ above) >> 1);
        self.left = residuals + self.averages.select(average, paeth(left, above, self.corner));
        self.corner = above & self.uses_left;
        self.left
    }
}

#[inline(always)]
fn load_four<S: Simd>(simd: S, rows: &[u8], stride: usize) -> u8x64<S> {
    let a = u8x16::from_slice(simd, &rows[..16]);
    let b = u8x16::from_slice(simd, &rows[stride..][..16]);
    let c = u8x16::from_slice(simd, &rows[2 * stride..][..16]);
    let d = u8x16::from_slice(simd, &rows[3 * stride..][..16]);
    a.combine(b).combine(c.combine(d))
}

#[inline(always)]
fn store_four<S: Simd>(vector: u8x64<S>, rows: &mut [u8], stride: usize) {
    let (low, high) = vector.split();
    let ((a, b), (c, d)) = (low.split(), high.split());
    for (index, part) in [a, b, c, d].into_iter().enumerate() {
        part.store_slice(&mut rows[index * stride..][..16]);
    }
}

/// From vectors of four rows each to vectors of one step each. Wide lanes use only two vectors.
#[inline(always)]
fn by_step<S: Simd>([a, b, c, d]: [u8x64<S>; 4], lane: usize) -> [u8x64<S>; 4] {
    if lane == 8 {
        let (a, b) = a.bitcast::<u64x8<S>>().deinterleave(b.bitcast::<u64x8<S>>());
        return [a.bitcast(), b.bitcast(), c, d];
    }
    let (even_ab, odd_ab) = a.bitcast::<u32x16<S>>().deinterleave(b.bitcast::<u32x16<S>>());
    let (even_cd, odd_cd) = c.bitcast::<u32x16<S>>().deinterleave(d.bitcast::<u32x16<S>>());
    let ((a, c), (b, d)) = (even_ab.deinterleave(even_cd), odd_ab.deinterleave(odd_cd));
    [a.bitcast(), b.bitcast(), c.bitcast(), d.bitcast()]
}

/// The inverse of [`by_step`].
#[inline(always)]
fn by_row<S: Simd>([a, b, c, d]: [u8x64<S>; 4], lane: usize) -> [u8x64<S>; 4] {
    if lane == 8 {
        let (a, b) = a.bitcast::<u64x8<S>>().interleave(b.bitcast::<u64x8<S>>());
        return [a.bitcast(), b.bitcast(), c, d];
    }
    let (even_ab, even_cd) = a.bitcast::<u32x16<S>>().interleave(c.bitcast::<u32x16<S>>());
    let (odd_ab, odd_cd) = b.bitcast::<u32x16<S>>().interleave(d.bitcast::<u32x16<S>>());
    let ((a, b), (c, d)) = (even_ab.interleave(odd_ab), even_cd.interleave(odd_cd));
    [a.bitcast(), b.bitcast(), c.bitcast(), d.bitcast()]
}
