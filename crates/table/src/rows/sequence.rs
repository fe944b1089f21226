//! `table.sequence`.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use arrow_schema::{Field, Schema};
use tidemill_engine::{
    Actor, Batch, Context, Error, Extent, Firing, Refinement, Result, Terms, Token, actor,
};

use super::columns::refuse_unnamed;
use super::give;
use crate::shape::CHUNK;
use crate::{BATCH_ROWS, Table, formula};

/// An `f64` counts exactly up to here.
const MOST_ROWS: f64 = (1u64 << 53) as f64;

/// Makes a table of evenly spaced numbers, with more columns from formulas.
///
/// `table.sequence(100, square: n * n)` counts from 0 to 99 in whole numbers. With `from`, `to` or
/// `step` the numbers are real, and `to` is included: `table.sequence(from: 0, to: 1, step: 0.25)` has
/// five rows, and so has `table.sequence(5, from: 0, to: 1)`.
#[actor("table.sequence", outputs(out), refine = refine)]
fn sequence(
    /// How many rows.
    count: Option<usize>,
    /// `name: formula`, any number of times, as for `table.derive`.
    formulas: Option<Terms>,
    /// The first number; 0 if left out.
    from: Option<f64>,
    /// The last number, or with a `step` the furthest that it may be.
    to: Option<f64>,
    /// From one number to the next; 1 unless `count` and `to` decide it.
    step: Option<f64>,
    /// The name of the column of numbers.
    #[param(default = "n")]
    column: Arc<str>,
    /// Streams the table in chunks of so many rows.
    #[param(min = 1, structural)]
    chunk: Option<usize>,
) -> Result<Actor> {
    let numbers = Numbers::new(count, from, to, step)?;
    let formulas = formulas.unwrap_or_default();
    let size = chunk.unwrap_or(numbers.count).max(1);
    let start = move || {
        let (formulas, column, mut kept) = (formulas.clone(), Arc::clone(&column), Vec::new());
        move |cx: &Context<'_>, _: &mut [Batch]| {
            let first = cx.firings().start as usize * size;
            let table = numbers.table(cx, &column, first..numbers.count.min(first + size))?;
            let mut pasts = kept.clone();
            let table = formula::derive(cx, &table, &formulas.0, None, &mut pasts)?;
            kept = if chunk.is_some() { pasts } else { Vec::new() };
            Ok(give(table))
        }
    };
    Ok(match chunk {
        Some(_) => Actor::with_state(start)
            .extent(Extent::Count(numbers.count.div_ceil(size).max(1) as u64)),
        None => Actor::new(start),
    })
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    let [count, to, step] = ["count", "to", "step"].map(|name| node.has(name));
    if !count && !to || count && to && step {
        return Err(Error::coded(
            "bad-argument",
            "it takes `count` or `to`, and not both with `step`",
        ));
    }
    refuse_unnamed(node.terms("formulas"))?;
    (node.signature.firing, node.signature.outputs[0].ty) = if node.has("chunk") {
        (Firing::Source, CHUNK)
    } else {
        (Firing::Once, Table::token_type())
    };
    formula::refuse_looking_ahead(node, &["formulas"])
}

#[derive(Clone, Copy)]
struct Numbers {
    count: usize,
    /// The first, the step and the last, unless they just count.
    real: Option<[f64; 3]>,
}

impl Numbers {
    fn new(
        count: Option<usize>,
        from: Option<f64>,
        to: Option<f64>,
        step: Option<f64>,
    ) -> Result<Self> {
        let (first, stride) = (from.unwrap_or(0.0), step.unwrap_or(1.0));
        let (count, real) = match (count, to) {
            (Some(count), None) => (
                count,
                from.or(step)
                    .map(|_| [first, stride, first + count.saturating_sub(1) as f64 * stride]),
            ),
            (Some(count @ ..=1), Some(_)) => (count, Some([first, 0.0, first])),
            (Some(count), Some(to)) => {
                (count, Some([first, (to - first) / (count - 1) as f64, to]))
            }
            (None, to) => {
                let to = to.expect("the checker asks for one of them");
                let steps = (to - first) / stride;
                if steps.is_nan() || steps.abs() >= MOST_ROWS {
                    let message =
                        format!("steps of {stride} from {first} do not reach {to} in 2^53 rows");
                    return Err(Error::coded("bad-argument", message));
                }
                // 0.3 / 0.1 is just under 3, but three steps of 0.1 are meant to reach 0.3.
                let slack =
                    (4.0 * f64::EPSILON * (first.abs() + to.abs()) / stride.abs()).min(0.01);
                let reaches = (steps - steps.round()).abs() <= slack;
                let steps = if reaches { steps.round() } else { steps.floor() };
                (
                    (steps + 1.0) as usize,
                    Some([first, stride, if reaches { to } else { first + steps * stride }]),
                )
            }
        };
        Ok(Numbers { count, real })
    }

    fn table(self, cx: &Context<'_>, name: &str, rows: Range<usize>) -> Result<Table> {
        // What cannot fit is refused before any of it is made.
        drop(cx.reserve(rows.len().saturating_mul(size_of::<f64>()))?);
        let field = Field::new(name, self.values(0..0).data_type().clone(), true);
        let schema = Arc::new(Schema::new(vec![field]));
        let mut batches =
            vec![RecordBatch::new_empty(Arc::clone(&schema)); rows.len().div_ceil(BATCH_ROWS)];
        cx.split(batches.iter_mut().zip(rows.clone().step_by(BATCH_ROWS)), |(batch, first)| {
            let rows = first..rows.end.min(first + BATCH_ROWS);
            Table::batch(cx, &schema, vec![self.values(rows.clone())], rows.len())
                .map(|made| *batch = made)
        })?;
        Table::new(cx, schema, batches)
    }

    fn values(self, rows: Range<usize>) -> ArrayRef {
        let Some([first, step, last]) = self.real else {
            return Arc::new(Int64Array::from_iter_values(rows.map(|row| row as i64)));
        };
        let number =
            |row: usize| if row + 1 == self.count { last } else { first + row as f64 * step };
        Arc::new(Float64Array::from_iter_values(rows.map(number)))
    }
}
