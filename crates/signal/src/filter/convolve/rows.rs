//! Dealing samples into rows like cards, and gathering them again.
//!
//! A perfect shuffle of `n` samples moves the one at `i` to `2 i` modulo `n - 1`. So for `2^k`
//! frames of any width, `k` shuffles sort the samples by their place in the frame. Where the width
//! is `2^j`, so do `j` shuffles in reverse. Before AVX-512, shuffles that cross 128 bits are slow,
//! and it is quicker to turn squares of four samples by four.

use fearless_simd::{Level, dispatch, f32x4, prelude::*};

/// The most rows for which a block fits in registers. More go by squares.
pub(super) const FEW_ROWS: usize = 8;

macro_rules! by_count {
    ($level:expr, $count:expr, $blocks:ident $arguments:tt) => {
        by_count!($level, $count, $blocks $arguments, 2 3 4 5 6 7 8)
    };
    ($level:expr, $count:expr, $blocks:ident $arguments:tt, $($rows:literal)*) => {
        match $count {
            $($rows => dispatch!($level, simd => $blocks::<_, $rows>(simd, $arguments)),)*
            _ => false,
        }
    };
}

/// Deals `frames` of `count` samples into as many `rows`, which start `pitch` apart.
pub(super) fn deal(level: Level, frames: &[f32], count: usize, rows: &mut [f32], pitch: usize) {
    if suits_squares(level, frames, count) {
        return dispatch!(level, simd => deal_squares(simd, frames, count, rows, pitch));
    }
    if by_count!(level, count, deal_blocks(frames, &mut *rows, pitch)) {
        return;
    }
    for (place, row) in rows.chunks_mut(pitch).take(count).enumerate() {
        for (sample, frame) in row.iter_mut().zip(frames.chunks_exact(count)) {
            *sample = frame[place];
        }
    }
}

/// The reverse of [`deal`].
pub(super) fn gather(level: Level, rows: &[f32], pitch: usize, frames: &mut [f32], count: usize) {
    if suits_squares(level, frames, count) {
        return dispatch!(level, simd => gather_squares(simd, rows, pitch, frames, count));
    }
    if by_count!(level, count, gather_blocks(rows, pitch, &mut *frames)) {
        return;
    }
    for (place, row) in rows.chunks(pitch).take(count).enumerate() {
        for (sample, frame) in row.iter().zip(frames.chunks_exact_mut(count)) {
            frame[place] = *sample;
        }
    }
}

fn suits_squares(level: Level, frames: &[f32], count: usize) -> bool {
    count >= 4 && frames.len() >= 4 * count && (count > FEW_ROWS || super::lanes(level) < 16)
}

/// Calls `turn` with the first frame and the first row of runs of squares, and their frames. The
/// last in each direction overlap those before them.
#[inline(always)]
fn squares(frames: usize, count: usize, mut turn: impl FnMut(usize, usize, usize)) {
    for row in (0..count).step_by(4).map(|row| row.min(count - 4)) {
        for (first, len) in [(0, frames & !3), (frames - 4, 4)] {
            turn(first, row, len);
        }
    }
}

#[inline(always)]
fn deal_squares<S: Simd>(simd: S, frames: &[f32], count: usize, rows: &mut [f32], pitch: usize) {
    squares(
        frames.len() / count,
        count,
        #[inline(always)]
        |first, row, len| {
            let ranges = [0, 1, 2, 3].map(|at| (row + at) * pitch + first).map(|at| at..at + len);
            let rows = rows.get_disjoint_mut(ranges).expect("rows lie apart");
            let [a, b, c, d] = rows.map(|row| row.as_chunks_mut::<4>().0);
            let fours = frames[first * count..].chunks_exact(4 * count);
            for ((((four, a), b), c), d) in fours.zip(a).zip(b).zip(c).zip(d) {
                let load = |at: usize| f32x4::from_slice(simd, &four[at * count + row..][..4]);
                [*a, *b, *c, *d] = turned([load(0), load(1), load(2), load(3)]);
            }
        },
    );
}

#[inline(always)]
fn gather_squares<S: Simd>(simd: S, rows: &[f32], pitch: usize, frames: &mut [f32], count: usize) {
    squares(
        frames.len() / count,
        count,
        #[inline(always)]
        |first, row, len| {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|at| rows[(row + at) * pitch + first..][..len].chunks_exact(4));
            let fours = frames[first * count..].chunks_exact_mut(4 * count);
            for ((((four, a), b), c), d) in fours.zip(a).zip(b).zip(c).zip(d) {
                let load = |row| f32x4::from_slice(simd, row);
                for (at, part) in turned([load(a), load(b), load(c), load(d)]).iter().enumerate() {
                    four[at * count + row..][..4].copy_from_slice(part);
                }
            }
        },
    );
}

#[inline(always)]
fn turned<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [[f32; 4]; 4] {
    let ((low, high), (next_low, next_high)) = (a.interleave(c), b.interleave(d));
    let ((a, b), (c, d)) = (low.interleave(next_low), high.interleave(next_high));
    [a.into(), b.into(), c.into(), d.into()]
}

/// Says whether there were enough frames for a block.
#[inline(always)]
fn deal_blocks<S: Simd, const ROWS: usize>(
    simd: S,
    (frames, rows, pitch): (&[f32], &mut [f32], usize),
) -> bool {
    let Some(starts) = block_starts::<S>(frames.len() / ROWS) else { return false };
    for start in starts {
        let block = load::<S, ROWS>(simd, &frames[start * ROWS..], 2 * S::f32s::LEN);
        store::<S, ROWS>(transposed::<S, ROWS>(block, true), &mut rows[start..], pitch);
    }
    true
}

#[inline(always)]
fn gather_blocks<S: Simd, const ROWS: usize>(
    simd: S,
    (rows, pitch, frames): (&[f32], usize, &mut [f32]),
) -> bool {
    let Some(starts) = block_starts::<S>(frames.len() / ROWS) else { return false };
    for start in starts {
        let block = transposed::<S, ROWS>(load::<S, ROWS>(simd, &rows[start..], pitch), false);
        store::<S, ROWS>(block, &mut frames[start * ROWS..], 2 * S::f32s::LEN);
    }
    true
}

/// Two vectors for each row.
type Block<S, const ROWS: usize> = [[<S as Simd>::f32s; 2]; ROWS];

/// The last block overlaps the one before it.
#[inline(always)]
fn block_starts<S: Simd>(frames: usize) -> Option<impl Iterator<Item = usize>> {
    let len = 2 * S::f32s::LEN;
    let last = frames.checked_sub(len)?;
    Some((0..frames.div_ceil(len)).map(move |block| last.min(block * len)))
}

#[inline(always)]
fn load<S: Simd, const ROWS: usize>(simd: S, from: &[f32], pitch: usize) -> Block<S, ROWS> {
    let lanes = S::f32s::LEN;
    let mut block = [[S::f32s::splat(simd, 0.0); 2]; ROWS];
    for (row, pair) in block.iter_mut().enumerate() {
        let (low, high) = from[row * pitch..][..2 * lanes].split_at(lanes);
        *pair = [S::f32s::from_slice(simd, low), S::f32s::from_slice(simd, high)];
    }
    block
}

#[inline(always)]
fn store<S: Simd, const ROWS: usize>(block: Block<S, ROWS>, to: &mut [f32], pitch: usize) {
    let lanes = S::f32s::LEN;
    for (row, pair) in block.iter().enumerate() {
        let (low, high) = to[row * pitch..][..2 * lanes].split_at_mut(lanes);
        pair[0].store_slice(low);
        pair[1].store_slice(high);
    }
}

#[inline(always)]
fn transposed<S: Simd, const ROWS: usize>(
    mut block: Block<S, ROWS>,
    into_rows: bool,
) -> Block<S, ROWS> {
    let (rounds, forwards) = match ROWS.is_power_of_two() {
        true => (ROWS.ilog2(), !into_rows),
        false => (S::f32s::LEN.ilog2() + 1, into_rows),
    };
    for _ in 0..rounds {
        let before = block;
        for low in 0..ROWS {
            let high = low + ROWS;
            if forwards {
                block[low] = before[low / 2][low % 2].interleave(before[high / 2][high % 2]).into();
            } else {
                (block[low / 2][low % 2], block[high / 2][high % 2]) =
                    before[low][0].deinterleave(before[low][1]);
            }
        }
    }
    block
}
