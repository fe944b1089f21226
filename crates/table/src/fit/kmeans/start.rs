//! The rows at which the centres start.

use fearless_simd::{Level, dispatch};
use tidemill_engine::{Resources, Result};

use super::lloyd::scale;
use crate::fit::points::{BLOCK, Block, Points, sum_pairs};

/// The middle row of each of `k` equal runs.
pub fn spread(points: &Points, k: usize) -> Vec<f64> {
    (0..k).flat_map(|at| points.row((2 * at + 1) * points.rows / (2 * k))).collect()
}

/// Greedy k-means++. A few rows are drawn in proportion to their squared distance from the centres
/// so far, and the one that lowers the sum of those most is the next centre.
pub fn plus_plus(resources: &Resources, points: &Points, k: usize, seed: u64) -> Result<Vec<f64>> {
    let (mut random, scale) = (fastrand::Rng::with_seed(seed), scale(points));
    let trials = 2 + (k as f64).ln() as usize;
    let mut memory = resources.buffer(8 * points.rows)?;
    // The squared distances to all centres but the newest, which the next pass takes in.
    let squares: &mut [f64] = bytemuck::cast_slice_mut(&mut memory);
    squares.fill(f64::INFINITY);
    let row = |row: usize| points.row(row).collect::<Vec<f64>>();
    let mut drawn = vec![row(random.u64(..points.rows as u64) as usize)];
    let mut centres: Vec<Vec<f64>> = Vec::new();
    loop {
        // For each block, what its sum would be with each of the rows drawn.
        let mut sums = vec![0.0; points.blocks.len() * drawn.len()];
        let pieces = points.blocks.iter().zip(squares.chunks_mut(BLOCK));
        let pieces = pieces.zip(sums.chunks_mut(drawn.len()));
        resources.split(pieces, |((block, squares), sums)| {
            weigh(block, scale, centres.last(), squares, &drawn, sums);
            Ok(())
        })?;
        let of = |trial: usize| sums[trial..].iter().step_by(drawn.len()).copied();
        let totals = (0..drawn.len()).map(|trial| (trial, of(trial).sum::<f64>()));
        let (best, total) = totals.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a row was drawn");
        let sums: Vec<f64> = of(best).collect();
        centres.push(drawn.swap_remove(best));
        if centres.len() == k {
            return Ok(centres.concat());
        }
        let draw = |_| {
            let (at, rest) = find(&sums, random.f64() * total);
            let block = &points.blocks[at];
            let mut squares = squares[at * BLOCK..][..block[0].len()].to_vec();
            weigh(block, scale, centres.last(), &mut squares, &[], &mut []);
            row(at * BLOCK + find(&squares, rest).0)
        };
        drawn = (0..trials).map(draw).collect();
    }
}

/// The weight within which the running sum passes `target`, and how far into it that is.
fn find(weights: &[f64], mut target: f64) -> (usize, f64) {
    let mut found = (0, 0.0);
    for (at, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
        found = (at, target);
        if target < *weight {
            break;
        }
        target -= weight;
    }
    found
}

/// Lowers `squares` for the `newest` centre, and sums what they would be with each of `drawn`.
fn weigh(
    block: &Block,
    scale: f64,
    newest: Option<&Vec<f64>>,
    squares: &mut [f64],
    drawn: &[Vec<f64>],
    sums: &mut [f64],
) {
    const RUN: usize = 256;
    let lesser = |a: f64, b: f64| if a < b { a } else { b };
    dispatch!(Level::new(), _simd => {
        for (start, squares) in (0..).step_by(RUN).zip(squares.chunks_mut(RUN)) {
            for (at, centre) in newest.into_iter().chain(drawn).enumerate() {
                let own = &mut [0.0; RUN][..squares.len()];
                for (column, c) in block.iter().zip(centre) {
                    for (sum, x) in own.iter_mut().zip(&column[start..]) {
                        let apart = x * scale - c * scale;
                        *sum += apart * apart;
                    }
                }
                match at.checked_sub(usize::from(newest.is_some())) {
                    Some(trial) => sums[trial] += sum_pairs(squares, own, lesser),
                    None => squares.iter_mut().zip(own).for_each(|(a, b)| *a = lesser(*a, *b)),
                }
            }
        }
    });
}
