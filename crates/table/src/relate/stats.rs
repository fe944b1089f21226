//! `table.stats`.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringViewArray};
use arrow_schema::DataType;
use fearless_simd::{Level, dispatch};
use tidemill_engine::{Actor, Context, Error, Result, Setup, actor};

use super::each;
use super::summary::moments::{LANES, Spread, Sums, lanes};
use super::summary::{presence, reals};
use crate::shape::{self, Summary};
use crate::{Column, Table};

/// Values are summed up in blocks of so many, wherever their batches end.
const BLOCK: usize = 512;

/// Describes each column in a row: `column`, `count`, `missing`, `mean`, `sd`, `min` and `max`.
///
/// NaN counts as missing, and `sd` is that of a sample. True counts as 1. A column that holds no
/// numbers has only its counts.
#[actor(
    "table.stats",
    inputs(table = "A table, or chunks of one."),
    outputs(out),
    refine = shape::sums_up
)]
fn stats(setup: &Setup<'_>) -> Result<Actor> {
    Ok(shape::summary(setup, || Stats(None)))
}

struct Stats(Option<Vec<Tally>>);

#[derive(Default)]
struct Tally {
    name: String,
    rows: usize,
    count: usize,
    /// The numbers of a block that is not yet full.
    waiting: Vec<f64>,
    sums: Sums,
    spread: Spread,
    /// The least and the greatest, once there is a number.
    ends: Option<(f64, f64)>,
}

impl Tally {
    fn add(&mut self, cx: &Context<'_>, column: &Column) -> Result<()> {
        let has_numbers = column.is_numeric() || column.data_type == DataType::Boolean;
        for part in &column.parts {
            cx.keep_going()?;
            let present = presence(part)?;
            self.rows += part.len();
            self.count += part.len() - present.as_ref().map_or(0, |present| present.null_count());
            if has_numbers {
                let reals = reals(part)?;
                match present {
                    None => self.take(&reals),
                    Some(present) => {
                        self.take(&present.valid_indices().map(|at| reals[at]).collect::<Vec<_>>());
                    }
                }
            }
        }
        Ok(())
    }

    fn take(&mut self, numbers: &[f64]) {
        let lacking = (BLOCK - self.waiting.len()) % BLOCK;
        let (head, rest) = numbers.split_at(lacking.min(numbers.len()));
        self.waiting.extend(head);
        if self.waiting.len() == BLOCK {
            self.flush();
        }
        let (blocks, tail) = rest.as_chunks::<BLOCK>();
        blocks.iter().for_each(|block| self.sum_up(block));
        self.waiting.extend(tail);
    }

    fn flush(&mut self) {
        let block = std::mem::take(&mut self.waiting);
        self.sum_up(&block);
    }

    fn sum_up(&mut self, block: &[f64]) {
        dispatch!(Level::new(), _simd => self.sum_up_on_vectors(block));
    }

    #[inline(always)]
    fn sum_up_on_vectors(&mut self, block: &[f64]) {
        let Some(&first) = block.first() else { return };
        self.sums.add_all(block);
        self.spread.add_all(block);
        let (least, most) = self.ends.unwrap_or((first, first));
        let (lower, raise) =
            (|a: f64, b| if b < a { b } else { a }, |a: f64, b| if b > a { b } else { a });
        let lows = lanes([least; LANES], block, |low, x| *low = lower(*low, x));
        let highs = lanes([most; LANES], block, |high, x| *high = raise(*high, x));
        self.ends =
            Some((lows.into_iter().fold(least, lower), highs.into_iter().fold(most, raise)));
    }

    fn mean(&self) -> Option<f64> {
        self.ends.map(|_| self.sums.value() / self.count as f64)
    }
}

impl Summary for Stats {
    fn add(&mut self, cx: &Context<'_>, rows: &Table) -> Result<()> {
        let start = |name: &str| Tally { name: name.into(), ..Tally::default() };
        let tallies = self.0.get_or_insert_with(|| rows.names().map(start).collect());
        if !rows.names().eq(tallies.iter().map(|tally| &tally.name)) {
            return Err(Error::coded(
                "type-mismatch",
                "the columns change from one chunk to the next",
            ));
        }
        let columns = tallies.iter_mut().zip(rows.columns());
        each(cx, columns, |(tally, column)| tally.add(cx, &column)).map(drop)
    }

    fn finish(self, cx: &Context<'_>) -> Result<Table> {
        let mut all = self.0.unwrap_or_default();
        all.iter_mut().for_each(Tally::flush);
        let counts = |of: fn(&Tally) -> usize| -> ArrayRef {
            Arc::new(Int64Array::from_iter_values(all.iter().map(|tally| of(tally) as i64)))
        };
        let reals = |of: fn(&Tally) -> Option<f64>| -> ArrayRef {
            Arc::new(all.iter().map(of).collect::<Float64Array>())
        };
        let names = StringViewArray::from_iter_values(all.iter().map(|tally| &tally.name));
        let columns = [
            ("column", Arc::new(names) as ArrayRef),
            ("count", counts(|tally| tally.count)),
            ("missing", counts(|tally| tally.rows - tally.count)),
            ("mean", reals(Tally::mean)),
            ("sd", reals(|tally| tally.spread.variance().map(f64::sqrt))),
            ("min", reals(|tally| tally.ends.map(|ends| ends.0))),
            ("max", reals(|tally| tally.ends.map(|ends| ends.1))),
        ];
        Table::from_arrays(cx, columns)
    }
}
