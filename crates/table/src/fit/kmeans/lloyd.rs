//! Lloyd's iteration, which looks only at the rows that may have changed their cluster.
//!
//! In one iteration, a row's lead over its second nearest centre shrinks by at most the two longest
//! steps of the centres. The total of those so far is the *drift*. Each row has a *mark* that says
//! up to which drift its label is sure. A row that is due is screened in `f32`, and one too close to
//! call is settled in `f64`, so the labels are those of the plain method.

use fearless_simd::{Level, Simd, dispatch};
use tidemill_engine::{Resources, Result};

use super::screen::{self, Lanes, Screen, TILE};
use super::sums::{Move, Sums};
use crate::fit::points::{BLOCK, Block, Points, power_of_two};

/// The numbers after a block's rows in `f32`, of which [`screen::gather`] reads a few.
const SPARE: usize = 16;

pub struct Clusters {
    /// One row of numbers for each.
    pub centres: Vec<f64>,
    pub sizes: Vec<i64>,
    pub labels: Vec<i32>,
    /// Whether the last pass changed no label.
    pub has_converged: bool,
}

/// A power of two by which the largest number comes near 2^48. Squares then fit an `f32`.
pub fn scale(points: &Points) -> f64 {
    let most = points.exponents.iter().map(|range| range.most).max().unwrap_or(0);
    power_of_two((1023 + 48 - most as i32).min(1023))
}

/// Moves `centres` up to `iterations` times, and labels the rows by where they end.
pub fn run(
    resources: &Resources,
    points: &Points,
    mut centres: Vec<f64>,
    iterations: usize,
) -> Result<Clusters> {
    let (width, k) = (points.width(), centres.len() / points.width());
    let frame = Frame::new(points);
    let stride = points.rows.min(BLOCK) * width + SPARE;
    let mut memory = resources.buffer(4 * (stride * points.blocks.len() + points.rows))?;
    let (rows, marks) = memory.split_at_mut(4 * stride * points.blocks.len());
    let rows: &mut [f32] = bytemuck::cast_slice_mut(rows);
    let marks: &mut [u32] = bytemuck::cast_slice_mut(marks);
    let mut sums = Sums::new(resources, points, k)?;
    let (mut drift, mut done) = (0.0, 0);
    loop {
        let pass = Pass::new(&frame, &centres, drift, done == 0);
        let pieces = points.blocks.iter().zip(rows.chunks_mut(stride)).zip(marks.chunks_mut(BLOCK));
        let start = || Sums::new(resources, points, k).map(|sums| Scratch::new(sums, width));
        let shares = resources.split_with(pieces, start, |scratch, ((block, rows), marks)| {
            dispatch!(Level::new(), simd => pass.relabel(simd, scratch, block, rows, marks));
            Ok(())
        })?;
        shares.iter().for_each(|share| sums.merge(&share.sums));
        let has_converged = shares.iter().all(|share| !share.has_moved);
        if has_converged || done == iterations {
            let mask = pass.screen.label_mask;
            let labels = marks.iter().map(|mark| (mark & mask) as i32).collect();
            return Ok(Clusters { centres, sizes: sums.sizes, labels, has_converged });
        }
        drift = (drift + step(&mut centres, &sums, frame.scale).next_up()).next_up();
        done += 1;
    }
}

/// Moves each centre that has rows to their mean. Gives the sum of the two longest steps.
fn step(centres: &mut [f64], sums: &Sums, scale: f64) -> f32 {
    let (mut longest, mut second) = (0.0_f64, 0.0_f64);
    let centres = centres.chunks_mut(centres.len() / sums.sizes.len()).enumerate();
    for (cluster, centre) in centres.filter(|(cluster, _)| sums.sizes[*cluster] > 0) {
        let mut square = 0.0;
        for (old, new) in centre.iter_mut().zip(sums.mean(cluster)) {
            square += (new * scale - *old * scale).powi(2);
            *old = new;
        }
        (longest, second) = (longest.max(square), second.max(longest.min(square)));
    }
    (longest.sqrt() + second.sqrt()) as f32
}

/// The coordinates in which rows are screened. Rounding is least near the origin, so that is put
/// among the rows.
struct Frame {
    scale: f64,
    origin: Vec<f64>,
}

impl Frame {
    fn new(points: &Points) -> Self {
        const SAMPLE: usize = 31;
        let scale = scale(points);
        let median = |column: usize| {
            let mut sample: [f64; SAMPLE] = std::array::from_fn(|at| {
                let row = at * points.rows / SAMPLE;
                points.blocks[row / BLOCK][column][row % BLOCK]
            });
            *sample.select_nth_unstable_by(SAMPLE / 2, f64::total_cmp).1 * scale
        };
        Frame { scale, origin: (0..points.width()).map(median).collect() }
    }

    /// Writes a block row by row, so that a row is one read from memory.
    #[inline(always)]
    fn copy(&self, block: &Block, rows: &mut [f32]) {
        const RUN: usize = 128;
        let (width, mut narrow) = (block.len(), [0.0; RUN]);
        for (start, rows) in (0..block[0].len()).step_by(RUN).zip(rows.chunks_mut(RUN * width)) {
            for (place, (column, origin)) in block.iter().zip(&self.origin).enumerate() {
                for (to, number) in narrow.iter_mut().zip(&column[start..]) {
                    *to = (number * self.scale - origin) as f32;
                }
                rows.chunks_exact_mut(width).zip(&narrow).for_each(|(row, x)| row[place] = *x);
            }
        }
    }
}

/// What one thread keeps during a pass.
struct Scratch {
    sums: Sums,
    has_moved: bool,
    due: Vec<u16>,
    moves: Vec<Move>,
    tile: Vec<Lanes>,
    numbers: Vec<f64>,
}

impl Scratch {
    fn new(sums: Sums, width: usize) -> Self {
        Scratch {
            sums,
            has_moved: false,
            due: vec![0; BLOCK + 2 * TILE],
            moves: Vec::new(),
            tile: vec![Lanes([0.0; TILE]); width.next_multiple_of(4)],
            numbers: Vec::new(),
        }
    }
}

/// One labelling of all rows.
struct Pass<'a> {
    frame: &'a Frame,
    screen: Screen,
    /// The scaled centres, column by column.
    columns: Vec<f64>,
    drift: f32,
    is_first: bool,
}

impl<'a> Pass<'a> {
    fn new(frame: &'a Frame, centres: &[f64], drift: f32, is_first: bool) -> Self {
        let (width, scale) = (frame.origin.len(), frame.scale);
        let origins = frame.origin.iter().cycle();
        let framed: Vec<f64> = centres.iter().zip(origins).map(|(c, o)| c * scale - o).collect();
        let column = |place: usize| centres[place..].iter().step_by(width).map(|c| c * scale);
        let columns = (0..width).flat_map(column).collect();
        Pass { frame, screen: Screen::new(&framed, width), columns, drift, is_first }
    }

    #[inline(always)]
    fn relabel<S: Simd>(
        &self,
        simd: S,
        scratch: &mut Scratch,
        block: &Block,
        rows: &mut [f32],
        marks: &mut [u32],
    ) {
        let Scratch { sums, due, moves, tile, numbers, .. } = scratch;
        let (due, mask) = (&mut due[..], self.screen.label_mask);
        moves.clear();
        if self.is_first {
            self.frame.copy(block, rows);
            marks.fill(0);
        }
        let count = screen::due(simd, marks, self.drift.to_bits() | mask, due);
        due[count..count + TILE].fill(0);
        let (mut fresh, width) = ([0; TILE], block.len());
        for (start, chosen) in (0..count).step_by(TILE).zip(due.as_chunks().0) {
            screen::gather(simd, rows, width, chosen, tile);
            if 2 * count < marks.len() {
                for row in &due[start + TILE..][..TILE] {
                    let row = rows.as_ptr().wrapping_add(usize::from(*row) * width);
                    (0..width - 1).step_by(16).for_each(|at| prefetch(row.wrapping_add(at)));
                    prefetch(row.wrapping_add(width - 1));
                }
            }
            self.screen.mark(simd, tile, self.drift, &mut fresh);
            let mut old = [0; TILE];
            let chosen = &chosen[..TILE.min(count - start)];
            for ((&row, old), fresh) in chosen.iter().zip(&mut old).zip(&mut fresh) {
                if *fresh <= mask {
                    *fresh = self.nearest(block, row.into(), numbers);
                }
                *old = std::mem::replace(&mut marks[usize::from(row)], *fresh);
            }
            let mut changed =
                if self.is_first { 0 } else { screen::differ(simd, &old, &fresh, mask) };
            changed &= (1 << chosen.len()) - 1;
            while changed != 0 {
                let at = changed.trailing_zeros() as usize;
                changed &= changed - 1;
                let (row, from, to) =
                    (chosen[at], (old[at] & mask) as u16, (fresh[at] & mask) as u16);
                moves.push(Move { row, from, to });
            }
        }
        if self.is_first {
            sums.enter(block, marks.iter().map(|mark| (mark & mask) as usize), due);
        }
        sums.shift(block, moves);
        scratch.has_moved |= self.is_first || !moves.is_empty();
    }

    /// The definition of a label: the first centre at the least squared distance in `f64`.
    #[cold]
    fn nearest(&self, block: &Block, row: usize, squares: &mut Vec<f64>) -> u32 {
        squares.clear();
        squares.resize(self.columns.len() / block.len(), 0.0);
        for (column, centres) in block.iter().zip(self.columns.chunks(squares.len())) {
            let x = column[row] * self.frame.scale;
            squares.iter_mut().zip(centres).for_each(|(sum, c)| *sum += (x - c) * (x - c));
        }
        let least = squares.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1));
        least.map_or(0, |(label, _)| label as u32)
    }
}

/// Asks for memory that is soon read. The rows that are due are too scattered for the processor to
/// guess.
#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        fearless_simd::kernel!(
            #[inline(always)]
            fn ask(_sse2: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        );
        if let Some(sse2) = Level::baseline().as_sse2() {
            ask(sse2, _address.cast());
        }
    }
}
