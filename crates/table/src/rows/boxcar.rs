//! `table.boxcar`.
//!
//! The rows are cut into blocks as long as the window, by their numbers in the whole table. A window
//! is then the end of one block and the start of the next, and its sum is that of two running sums.
//! So a row takes constant time, nothing outside its window affects it, and no error builds up.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use tidemill_engine::{
    Actor, Batch, Context, Outputs, Rate, Refinement, Result, Setup, Terms, Value, Worker, actor,
};

use super::columns::refine_listed;
use super::{give, stepping, the_table};
use crate::{BATCH_ROWS, Column, Table, formula, shape, stack};

/// Gives each row the mean of a column over the rows around it, as in `table.boxcar(5, smooth: y)`.
///
/// What is missing, NaN or past an end of the table does not count. A window without a number gives
/// a missing value.
#[actor("table.boxcar", inputs(table = "A table, or chunks."), outputs(out), refine = refine)]
fn boxcar(
    node: &Setup<'_>,
    /// The rows in a window. An even number reaches one row further back than ahead.
    #[param(min = 1)]
    width: usize,
    /// `name: formula` adds a column. A column alone is replaced.
    columns: Terms,
    /// Whether the window ends at its row, and is not centred on it.
    #[param(default = false, structural)]
    trailing: bool,
) -> Actor {
    let ahead = if trailing { 0 } else { (width - 1) / 2 };
    let fresh =
        Boxcar { window: Window { width, ahead }, columns, waiting: None, values: None, given: 0 };
    if shape::is_chunked(node) {
        return Actor::with_state(move || fresh.clone());
    }
    stepping(false, move |cx, table, ()| fresh.add(cx, table)?.give(cx, 0))
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    // The last rows are given only once it is known that they are the last.
    if shape::takes_chunks(node)? && node.constant("trailing") != Some(&Value::Bool(true)) {
        node.signature.outputs[0].rate = Rate::Dynamic;
    }
    refine_listed(node)
}

#[derive(Clone)]
struct Boxcar {
    window: Window,
    columns: Terms,
    /// The rows that have not been given yet.
    waiting: Option<Table>,
    /// What is averaged, in those rows and in the earlier ones that their windows reach.
    values: Option<Table>,
    given: usize,
}

impl Boxcar {
    fn add(&self, cx: &Context<'_>, rows: &Table) -> Result<Self> {
        let values = Table::from_columns(cx, &formula::columns(cx, rows, &self.columns.0)?)?;
        let after = |old: &Option<Table>, new: Table| match old {
            Some(old) => stack::stack(cx, &[old.clone(), new]).map(Some),
            None => Ok(Some(new)),
        };
        let (waiting, values) = (after(&self.waiting, rows.clone())?, after(&self.values, values)?);
        Ok(Boxcar { waiting, values, ..self.clone() })
    }

    /// Gives the waiting rows, but for the last `held`.
    fn give(&mut self, cx: &Context<'_>, held: usize) -> Result<Table> {
        let (waiting, values) =
            self.waiting.as_ref().zip(self.values.as_ref()).expect("rows were added");
        let (earlier, count) =
            (values.rows() - waiting.rows(), waiting.rows().saturating_sub(held));
        let ready = waiting.slice(0..count);
        let smooth = |column: Column| {
            let means =
                self.window.means(cx, &column, self.given - earlier, earlier..earlier + count)?;
            Ok(ready.align(column.name, &means))
        };
        let result = ready.with(cx, values.columns().map(smooth).collect::<Result<Vec<_>>>()?)?;
        let values =
            values.slice((earlier + count).saturating_sub(self.window.back())..values.rows());
        (self.waiting, self.values) = (Some(waiting.slice(count..waiting.rows())), Some(values));
        self.given += count;
        Ok(result)
    }
}

impl Worker for Boxcar {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let mut next = self.add(cx, the_table(&inputs[0])?)?;
        let rows = next.give(cx, self.window.ahead)?;
        *self = next;
        Ok(give(rows))
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        let has_more = self.waiting.as_ref().is_some_and(|rows| rows.rows() > 0);
        if has_more { self.give(cx, 0).map(give) } else { Ok(Outputs::default()) }
    }
}

#[derive(Clone, Copy)]
struct Window {
    width: usize,
    ahead: usize,
}

/// A sum, and how many numbers are in it.
type Sum = (f64, usize);

impl Window {
    fn back(self) -> usize {
        self.width - 1 - self.ahead
    }

    /// The means around these `rows` of a column, whose first row has the number `first`.
    fn means(
        self,
        cx: &Context<'_>,
        column: &Column,
        first: usize,
        rows: Range<usize>,
    ) -> Result<ArrayRef> {
        let len = column.parts.iter().map(|part| part.len()).sum();
        let _scratch = cx.reserve(len * 2 * size_of::<f64>())?;
        let mut values = Vec::with_capacity(len);
        for part in column.reals()? {
            match part.null_count() {
                0 => values.extend_from_slice(part.values()),
                _ => values.extend(part.iter().map(|value| value.unwrap_or(f64::NAN))),
            }
        }
        let (mut means, mut present) = (vec![0.0; rows.len()], vec![false; rows.len()]);
        let size = BATCH_ROWS.max(self.width);
        let pieces = means.chunks_mut(size).zip(present.chunks_mut(size)).zip(rows.step_by(size));
        cx.split(pieces, |((means, present), start)| {
            let from = start.saturating_sub(self.back());
            let near = &values[from..len.min(start + means.len() + self.ahead)];
            let _scratch = cx.reserve(near.len() * size_of::<Sum>())?;
            let sums = self.sums(near, first + from, start - from);
            for ((mean, present), (sum, count)) in means.iter_mut().zip(present).zip(sums) {
                (*mean, *present) = (sum / count as f64, count > 0);
            }
            Ok(())
        })?;
        let nulls = present.contains(&false).then(|| NullBuffer::new(BooleanBuffer::from(present)));
        Ok(Arc::new(Float64Array::new(means.into(), nulls)))
    }

    /// The sums around each of `values` from `start` on. The first of all is in row `first`.
    fn sums(self, values: &[f64], first: usize, start: usize) -> impl Iterator<Item = Sum> {
        let add = |(sum, count): Sum, value: f64| {
            if value.is_nan() { (sum, count) } else { (sum + value, count + 1) }
        };
        let (head, rest) = values.split_at(values.len().min(self.width - first % self.width));
        let mut ends: Vec<Sum> = Vec::with_capacity(values.len());
        for block in std::iter::once(head).chain(rest.chunks(self.width)) {
            let (from, mut sum) = (ends.len(), (0.0, 0));
            ends.extend(block.iter().rev().map(|&value| {
                sum = add(sum, value);
                sum
            }));
            ends[from..].reverse();
        }
        // `sum` runs from the start of the block of the window's last row, of which it has `filled`.
        let (mut next, mut filled) =
            (start + self.ahead, (first + start + self.ahead) % self.width);
        let begun = &values[next.saturating_sub(filled).min(values.len())..next.min(values.len())];
        let mut sum = begun.iter().copied().fold((0.0, 0), add);
        std::iter::from_fn(move || {
            sum = values.get(next).map_or(sum, |&value| add(sum, value));
            (next, filled) = (next + 1, filled + 1);
            if filled == self.width {
                filled = 0;
                return Some(std::mem::take(&mut sum));
            }
            // The first block has none before it.
            let earlier = if next > filled {
                ends.get(next.saturating_sub(self.width)).copied()
            } else {
                None
            };
            Some(earlier.map_or(sum, |earlier| (earlier.0 + sum.0, earlier.1 + sum.1)))
        })
    }
}
