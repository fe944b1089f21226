//! The rows that a model can use, in blocks that do not depend on a table's batches.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, UInt64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use fearless_simd::{Level, dispatch};
use tidemill_engine::{Reservation, Resources, Result};

use crate::{Column, failed};

/// The rows of each block but the last.
pub const BLOCK: usize = 4096;

/// Some rows, column by column. They are copied only where they span two batches.
pub type Block = Vec<ScalarBuffer<f64>>;

/// The rows that have a finite number in each of some columns.
pub struct Points {
    pub blocks: Vec<Block>,
    pub rows: usize,
    /// For each column, the range of its numbers.
    pub exponents: Vec<Exponents>,
    /// Which rows of the table these are, unless they are all.
    pub kept: Option<BooleanArray>,
    _copies: Vec<Reservation>,
}

/// The least and the greatest exponent field of some numbers, zeros and subnormals aside.
#[derive(Clone, Copy)]
pub struct Exponents {
    pub least: u32,
    pub most: u32,
}

impl Exponents {
    const NONE: Self = Exponents { least: Self::INFINITE, most: 0 };
    const INFINITE: u32 = 0x7ff;

    /// The exponent field of a number.
    #[inline(always)]
    pub fn field(number: f64) -> u32 {
        (number.to_bits() >> 52) as u32 & Self::INFINITE
    }

    fn of(numbers: &[f64]) -> Self {
        dispatch!(Level::new(), _simd => {
            let (mut least, mut most) = (Self::INFINITE - 1, 0);
            for field in numbers.iter().map(|number| Self::field(*number)) {
                (least, most) = (least.min(field.wrapping_sub(1)), most.max(field));
            }
            Exponents { least: least + 1, most }
        })
    }

    fn join(self, other: Self) -> Self {
        Exponents { least: self.least.min(other.least), most: self.most.max(other.most) }
    }
}

impl Points {
    /// The usable rows of one or more columns of a table.
    pub fn new(resources: &Resources, columns: &[Column]) -> Result<Self> {
        let mut copies = Vec::new();
        let mut parts = Vec::new();
        for column in columns {
            if !column.parts.iter().all(|part| part.as_any().is::<Float64Array>()) {
                copies.push(
                    resources.reserve(8 * column.parts.iter().map(Array::len).sum::<usize>())?,
                );
            }
            parts.push(column.reals()?);
        }
        let mut points = Points::cut(resources, &parts)?;
        if parts.iter().flatten().any(|part| part.null_count() > 0)
            || points.exponents.iter().any(|range| range.most == Exponents::INFINITE)
        {
            let kept = usable(&parts, points.rows);
            drop(points);
            copies.push(resources.reserve(8 * kept.true_count() * parts.len())?);
            resources.split(&mut parts, |column| keep(column, &kept))?;
            points = Points { kept: Some(kept), ..Points::cut(resources, &parts)? };
        }
        points._copies.append(&mut copies);
        Ok(points)
    }

    fn cut(resources: &Resources, columns: &[Vec<Float64Array>]) -> Result<Self> {
        let rows: usize = columns[0].iter().map(Array::len).sum();
        let mut pieces = vec![vec![Vec::new(); columns.len()]; rows.div_ceil(BLOCK)];
        for (place, column) in columns.iter().enumerate() {
            let mut row = 0;
            for part in column {
                let (start, end) = (row, row + part.len());
                while row < end {
                    let len = (BLOCK - row % BLOCK).min(end - row);
                    pieces[row / BLOCK][place].push(part.values().slice(row - start, len));
                    row += len;
                }
            }
        }
        let seams = pieces.iter().flatten().filter(|pieces| pieces.len() > 1).count();
        let copies = resources.reserve(8 * BLOCK * seams)?;
        let mut blocks = vec![Block::new(); pieces.len()];
        let none = || vec![Exponents::NONE; columns.len()];
        let work = |ranges: &mut Vec<Exponents>, (block, pieces): (&mut Block, Vec<_>)| {
            for (range, pieces) in ranges.iter_mut().zip(pieces) {
                let numbers = joined(pieces);
                *range = range.join(Exponents::of(&numbers));
                block.push(numbers);
            }
            Ok(())
        };
        let seen = resources.split_with(blocks.iter_mut().zip(pieces), || Ok(none()), work)?;
        let join = |all: Vec<Exponents>, more: Vec<Exponents>| {
            all.into_iter().zip(more).map(|(a, b)| a.join(b)).collect()
        };
        let exponents = seen.into_iter().fold(none(), join);
        Ok(Points { blocks, rows, exponents, kept: None, _copies: vec![copies] })
    }

    /// How many columns there are.
    pub fn width(&self) -> usize {
        self.exponents.len()
    }

    /// The numbers of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.blocks[row / BLOCK].iter().map(move |column| column[row % BLOCK])
    }

    /// How many rows of the table are not among these.
    pub fn left_out(&self) -> usize {
        self.kept.as_ref().map_or(0, |kept| kept.len() - self.rows)
    }

    /// From a value for each of these rows, one for each row of the table, or else a missing one.
    pub fn spread(&self, values: ArrayRef) -> Result<ArrayRef> {
        let Some(kept) = &self.kept else { return Ok(values) };
        let places = kept.values().iter().scan(0, |next, is_kept| {
            *next += u64::from(is_kept);
            Some(next.saturating_sub(1))
        });
        let places =
            UInt64Array::new(places.collect(), Some(NullBuffer::new(kept.values().clone())));
        arrow_select::take::take(&values, &places, None).map_err(failed)
    }
}

fn joined(mut pieces: Vec<ScalarBuffer<f64>>) -> ScalarBuffer<f64> {
    if pieces.len() == 1 {
        return pieces.remove(0);
    }
    pieces.iter().map(|piece| &piece[..]).collect::<Vec<_>>().concat().into()
}

fn usable(columns: &[Vec<Float64Array>], rows: usize) -> BooleanArray {
    let mut kept = vec![true; rows];
    for column in columns {
        let numbers = column.iter().flatten();
        kept.iter_mut().zip(numbers).for_each(|(kept, x)| *kept &= x.is_some_and(f64::is_finite));
    }
    BooleanBuffer::from(kept).into()
}

fn keep(column: &mut [Float64Array], kept: &BooleanArray) -> Result<()> {
    let mut row = 0;
    for part in column {
        let kept = kept.slice(row, part.len());
        row += part.len();
        let fewer: Arc<dyn Array> = arrow_select::filter::filter(part, &kept).map_err(failed)?;
        *part = fewer.as_primitive::<Float64Type>().clone();
    }
    Ok(())
}

/// Two to a power from -1022 to 1023.
pub fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((1023 + power) as u64) << 52)
}

/// The sum of `term` of each pair, in an order that suits vectors of any width.
#[inline(always)]
pub fn sum_pairs(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 16];
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    for (a, b) in a.iter().zip(b) {
        (0..16).for_each(|lane| sums[lane] += term(a[lane], b[lane]));
    }
    let rest: f64 = a_rest.iter().zip(b_rest).map(|(a, b)| term(*a, *b)).sum();
    sums.iter().sum::<f64>() + rest
}
