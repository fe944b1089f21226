//! Finds the nearest centre in `f32`, with a proof of how much nearer it is than any other.
//!
//! With `x` and `c` taken from a common origin, `(1 - g)(|x|² + |c|²) - 2x·c` is worked out, where
//! `g` covers every rounding. That is a lower bound on the squared distance, and is short of it by
//! less than `2g(|x|² + |c|²)`. As `|c|² <= 2|x|² + 2|x - c|²`, an upper bound follows from the row
//! alone, so one far centre does not blur the others.

use fearless_simd::prelude::*;
use fearless_simd::{Simd, f32x4};

/// The rows that are screened together.
pub const TILE: usize = 32;
/// The centres that share a pass over a row.
const GROUP: usize = 4;
/// More than all underflow can add up to.
const FLOOR: f32 = 1e-30;

/// One value for each row of a tile.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes(pub [f32; TILE]);

/// The centres of one iteration.
pub struct Screen {
    /// For each group of centres, `(1 - g)|c|²` and then `-2c` for each column.
    groups: Vec<[f32; GROUP]>,
    width: usize,
    rounding: f32,
    /// The low bits of an `f32` that hold a cluster's number in place of digits.
    pub label_mask: u32,
}

impl Screen {
    /// No coordinate of a centre or a row may be much above 2^50.
    pub fn new(centres: &[f64], width: usize) -> Self {
        let k = centres.len() / width;
        let rounding = (2 * width + 8) as f32 * f32::EPSILON;
        let mut groups = vec![[0.0; GROUP]; k.div_ceil(GROUP) * (width + 1)];
        groups.iter_mut().step_by(width + 1).for_each(|norms| *norms = [f32::MAX / 2.0; GROUP]);
        for (at, centre) in centres.chunks(width).enumerate() {
            let group = &mut groups[at / GROUP * (width + 1)..];
            let norm: f64 = centre.iter().map(|c| c * c).sum();
            group[0][at % GROUP] = norm as f32 * (1.0 - rounding);
            group[1..].iter_mut().zip(centre).for_each(|(to, c)| to[at % GROUP] = -2.0 * *c as f32);
        }
        let label_mask = k.next_multiple_of(GROUP).next_power_of_two() as u32 - 1;
        Screen { groups, width, rounding, label_mask }
    }

    /// Gives each row of `tile` a mark: its label in the low bits, and above them the `drift` up to
    /// which that label is sure. Where it is not sure even now, those upper bits are 0.
    #[inline(always)]
    pub fn mark<S: Simd>(&self, simd: S, tile: &[Lanes], drift: f32, marks: &mut [u32; TILE]) {
        let (tile, lanes) = (&tile[..self.width], S::f32s::LEN);
        let splat = |value: f32| S::f32s::splat(simd, value);
        let digits = S::u32s::splat(simd, !self.label_mask);
        let blur = 2.0 * (self.label_mask + 1) as f32 * f32::EPSILON;
        for start in (0..TILE).step_by(2 * lanes) {
            let load = |column: &Lanes, half: usize| {
                S::f32s::from_slice(simd, &column.0[start + half * lanes..][..lanes])
            };
            let mut norms = [splat(0.0); 2];
            for column in tile {
                for (half, norm) in norms.iter_mut().enumerate() {
                    *norm = load(column, half).mul_add(load(column, half), *norm);
                }
            }
            let norms = [norms[0] * (1.0 - self.rounding), norms[1] * (1.0 - self.rounding)];
            let (mut best, mut second) = ([splat(f32::MAX); 2], [splat(f32::MAX); 2]);
            let mut label = S::u32s::splat(simd, 0);
            for group in self.groups.chunks_exact(self.width + 1) {
                let mut scores = [norms; GROUP];
                for (score, &norm) in scores.iter_mut().zip(&group[0]) {
                    *score = [score[0] + norm, score[1] + norm];
                }
                for (column, factors) in tile.iter().zip(&group[1..]) {
                    let x = [load(column, 0), load(column, 1)];
                    for (score, factor) in scores.iter_mut().zip(factors) {
                        let factor = splat(*factor);
                        *score = [x[0].mul_add(factor, score[0]), x[1].mul_add(factor, score[1])];
                    }
                }
                for score in &scores {
                    for half in 0..2 {
                        let tagged = S::f32s::from_bits(score[half].to_bits() & digits | label);
                        second[half] = second[half].min(best[half].max(tagged));
                        best[half] = best[half].min(tagged);
                    }
                    label += 1;
                }
            }
            for half in 0..2 {
                let slack = norms[half].mul_add(8.0 * self.rounding, FLOOR);
                let near = best[half].max(0.0).mul_add(1.0 + 8.0 * self.rounding + blur, slack);
                let far = second[half].mul_add(1.0 - blur, -FLOOR).max(0.0);
                let gap = far.sqrt() - near.sqrt();
                let until = ((gap + drift) * (1.0 - 2.0 * f32::EPSILON)).max(f32::MIN_POSITIVE);
                let until = gap.simd_gt(0.0).select(until, splat(0.0));
                let mark = until.to_bits() & digits | best[half].to_bits() & !digits;
                mark.store_slice(&mut marks[start + half * lanes..][..lanes]);
            }
        }
    }
}

/// Turns the chosen rows into the columns of `tile`, four by four. So `tile` has a multiple of four
/// columns, and `rows` has three numbers to spare at its end.
#[inline(always)]
pub fn gather<S: Simd>(
    simd: S,
    rows: &[f32],
    width: usize,
    chosen: &[u16; TILE],
    tile: &mut [Lanes],
) {
    for (first, columns) in (0..).step_by(4).zip(tile.as_chunks_mut::<4>().0) {
        let rows = &rows[first..];
        for (at, chosen) in chosen.as_chunks::<4>().0.iter().enumerate() {
            let load = |at: usize| {
                let start = usize::from(chosen[at]) * width;
                f32x4::from_slice(simd, &rows[start..start + 4])
            };
            let ((a, b), (c, d)) = (load(0).interleave(load(2)), load(1).interleave(load(3)));
            let ((a, c), (b, d)) = (a.interleave(c), b.interleave(d));
            a.store_slice(&mut columns[0].0[4 * at..][..4]);
            c.store_slice(&mut columns[1].0[4 * at..][..4]);
            b.store_slice(&mut columns[2].0[4 * at..][..4]);
            d.store_slice(&mut columns[3].0[4 * at..][..4]);
        }
    }
}

/// Lists the places of the marks that are at most `limit`, and says how many there are.
#[inline(always)]
pub fn due<S: Simd>(simd: S, marks: &[u32], limit: u32, places: &mut [u16]) -> usize {
    let (words, rest) = marks.as_chunks::<64>();
    let (lanes, mut count) = (S::i32s::LEN, 0);
    let above = S::i32s::splat(simd, limit as i32 + 1);
    for (word, marks) in words.iter().enumerate() {
        let mut bits = 0;
        for (at, marks) in marks.chunks_exact(lanes).enumerate() {
            let marks = S::i32s::from_slice(simd, bytemuck::cast_slice(marks));
            bits |= marks.simd_lt(above).to_bitmask() << (at * lanes);
        }
        // Eight at a time, needed or not, so that the branch is seldom mispredicted.
        let end = count + bits.count_ones() as usize;
        while count < end {
            for place in &mut places[count..count + 8] {
                *place = (64 * word) as u16 + bits.trailing_zeros() as u16;
                bits &= bits.wrapping_sub(1);
            }
            count += 8;
        }
        count = end;
    }
    for (place, mark) in (64 * words.len()..).zip(rest) {
        places[count] = place as u16;
        count += usize::from(*mark <= limit);
    }
    count
}

/// A bit for each row of a tile whose label is another than before.
#[inline(always)]
pub fn differ<S: Simd>(simd: S, old: &[u32; TILE], new: &[u32; TILE], label_mask: u32) -> u64 {
    let (lanes, mut bits) = (S::u32s::LEN, 0);
    for at in (0..TILE).step_by(lanes) {
        let label = |marks: &[u32]| S::u32s::from_slice(simd, &marks[at..at + lanes]) & label_mask;
        bits |= label(old).simd_ne(label(new)).to_bitmask() << at;
    }
    bits
}
