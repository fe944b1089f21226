//! Least squares by Householder's QR, one tile of rows at a time.

use fearless_simd::{Level, dispatch};
use tidemill_engine::{Resources, Result};

use super::points::{Block, Points, power_of_two, sum_pairs};

/// The rows that are reflected together, within the first cache.
const TILE: usize = 256;
/// A term is taken for a combination of earlier ones if less than this share of it is its own.
const INDEPENDENT: f64 = 1e-11;

/// The factor R of some terms and, as its last column, of the values that they are fitted to.
#[derive(Clone)]
pub struct Triangle {
    /// Row by row.
    cells: Vec<f64>,
    /// The power of two by which each column was scaled, so that no square overflows.
    scales: Vec<f64>,
}

impl Triangle {
    /// The columns of `points` are the terms, the values, and if `is_weighted` the roots of the
    /// weights. With `has_intercept`, a column of ones comes before them.
    pub fn of(
        resources: &Resources,
        points: &Points,
        has_intercept: bool,
        is_weighted: bool,
    ) -> Result<Self> {
        let scale =
            |most: u32| power_of_two(if most == 0 { 0 } else { 1023 - most.min(2045) as i32 });
        let own: Vec<f64> = points.exponents.iter().map(|range| scale(range.most)).collect();
        let (plain, weight) = own.split_at(own.len() - usize::from(is_weighted));
        let scales = has_intercept.then_some(&1.0).into_iter().chain(plain);
        let scales: Vec<f64> = scales.map(|scale| scale * weight.first().unwrap_or(&1.0)).collect();
        let side = scales.len();
        let _memory = resources.reserve(8 * side * side * (points.blocks.len() + 1))?;
        let mut shares = vec![0.0; side * side * points.blocks.len()];
        let pieces = points.blocks.iter().zip(shares.chunks_mut(side * side));
        let start = || Ok(vec![0.0; side * TILE]);
        resources.split_with(pieces, start, |tile, (block, cells)| {
            for start in (0..block[0].len()).step_by(TILE) {
                let tile = &mut tile[..side * TILE.min(block[0].len() - start)];
                fill(tile, side, block, start, &own, is_weighted);
                absorb(cells, side, tile);
            }
            Ok(())
        })?;
        let mut cells = vec![0.0; side * side];
        for share in shares.chunks(side * side) {
            resources.keep_going()?;
            let turned = (0..side).flat_map(|column| share[column..].iter().step_by(side));
            absorb(&mut cells, side, &mut turned.copied().collect::<Vec<_>>());
        }
        Ok(Triangle { cells, scales })
    }

    /// How many terms there are.
    pub fn terms(&self) -> usize {
        self.scales.len() - 1
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.cells[row * self.scales.len() + column]
    }

    /// The length of what the first `known` terms leave of a column.
    pub fn length(&self, column: usize, known: usize) -> f64 {
        (known..=column).fold(0.0, |sum: f64, row| sum.hypot(self.at(row, column)))
            / self.scales[column]
    }

    /// The length of what the terms can account for of the values.
    pub fn explained(&self) -> f64 {
        let last = self.terms();
        (0..last).fold(0.0, |sum: f64, row| sum.hypot(self.at(row, last))) / self.scales[last]
    }

    /// The length of the sum of the terms times `coefficients`.
    pub fn length_of(&self, coefficients: &[f64]) -> f64 {
        let row = |row: usize| -> f64 {
            (row..self.terms())
                .map(|at| self.at(row, at) / self.scales[at] * coefficients[at])
                .sum()
        };
        (0..self.terms()).map(row).fold(0.0, f64::hypot)
    }

    /// The first term that adds nothing to those before it.
    pub fn dependent(&self) -> Option<usize> {
        (0..self.terms()).find(|&at| self.length(at, at) <= INDEPENDENT * self.length(at, 0))
    }

    /// The same with a row for each term that pulls its coefficient to 0, as hard as `pulls` says.
    pub fn damped(&self, pulls: impl Iterator<Item = f64>) -> Self {
        let (mut damped, side) = (self.clone(), self.scales.len());
        let mut tile = vec![0.0; side * side];
        pulls.enumerate().for_each(|(at, pull)| tile[at * side + at] = pull * self.scales[at]);
        absorb(&mut damped.cells, side, &mut tile);
        damped
    }

    /// The coefficients with the least sum of squares.
    pub fn solve(&self) -> Vec<f64> {
        let last = self.terms();
        let solution = self.substitute((0..last).map(|row| self.at(row, last)).collect());
        solution.iter().zip(&self.scales).map(|(x, scale)| x * scale / self.scales[last]).collect()
    }

    /// The standard error of each coefficient, if that of each weighted value is 1.
    pub fn errors(&self) -> Vec<f64> {
        let mut lengths = vec![0.0; self.terms()];
        for column in 0..self.terms() {
            let inverse = self.substitute((0..=column).map(|at| f64::from(at == column)).collect());
            lengths.iter_mut().zip(inverse).for_each(|(sum, x)| *sum = x.hypot(*sum));
        }
        lengths.iter().zip(&self.scales).map(|(length, scale)| length * scale).collect()
    }

    fn substitute(&self, mut x: Vec<f64>) -> Vec<f64> {
        for row in (0..x.len()).rev() {
            let known: f64 = (row + 1..x.len()).map(|at| self.at(row, at) * x[at]).sum();
            x[row] = (x[row] - known) / self.at(row, row);
        }
        x
    }
}

/// Puts the scaled and weighted rows from `start` on in `tile`, column by column.
fn fill(
    tile: &mut [f64],
    side: usize,
    block: &Block,
    start: usize,
    scales: &[f64],
    is_weighted: bool,
) {
    let (rows, plain) = (tile.len() / side, block.len() - usize::from(is_weighted));
    let (ones, rest) = tile.split_at_mut(rows * (side - plain));
    ones.fill(1.0);
    for ((to, column), scale) in rest.chunks_mut(rows).zip(block).zip(scales) {
        to.iter_mut().zip(&column[start..]).for_each(|(to, x)| *to = x * scale);
    }
    if is_weighted {
        let (roots, scale) = (&block[plain][start..], scales[plain]);
        for column in tile.chunks_mut(rows) {
            column.iter_mut().zip(roots).for_each(|(x, root)| *x *= root * scale);
        }
    }
}

/// Makes `cells` the factor of its rows and those of `tile`, which is used up.
fn absorb(cells: &mut [f64], side: usize, tile: &mut [f64]) {
    /// A sum of squares below this has lost digits, and is nothing beside a scaled column.
    const NOTHING: f64 = 1e-290;
    let rows = tile.len() / side;
    dispatch!(Level::new(), _simd => for at in 0..side {
        let (own, later) = tile[at * rows..].split_at_mut(rows);
        let square = sum_pairs(own, own, |a, b| a * b);
        if square < NOTHING {
            continue;
        }
        let row = &mut cells[at * side + at..(at + 1) * side];
        let diagonal = -(row[0] * row[0] + square).sqrt().copysign(row[0]);
        let head = std::mem::replace(&mut row[0], diagonal) - diagonal;
        for (cell, column) in row[1..].iter_mut().zip(later.chunks_exact_mut(rows)) {
            let share = (head * *cell + sum_pairs(own, column, |a, b| a * b)) / (diagonal * head);
            *cell += share * head;
            column.iter_mut().zip(&*own).for_each(|(x, own)| *x += share * own);
        }
    });
}
