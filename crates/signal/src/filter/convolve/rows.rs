//! Dealing samples into rows like cards, and gathering them again.
//!
//! A perfect shuffle of `n` samples moves the one at `i` to `2 i` modulo `n - 1`. So for `2^k`
//! frames of any width, `k` shuffles sort the samples by their place in the frame. Where the width
//! is `2^j`, so do `j` shuffles in reverse.

use fearless_simd::{Level, dispatch, prelude::*};

/// The most rows for which a block fits in registers. More are moved a sample at a time.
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
    if by_count!(level, count, gather_blocks(rows, pitch, &mut *frames)) {
        return;
    }
    for (place, row) in rows.chunks(pitch).take(count).enumerate() {
        for (sample, frame) in row.iter().zip(frames.chunks_exact_mut(count)) {
            frame[place] = *sample;
        }
    }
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
