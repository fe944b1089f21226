//! `table.cumulative`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_cast::{CastOptions, cast_with_options};
use tidemill_engine::{Actor, Context, Error, Result, Setup, Terms, actor, choice};

use super::columns::refine_listed;
use super::stepping;
use crate::{Column, failed, formula, shape};

choice! {
    /// What runs along a column.
    enum Running { Sum = "sum", Product = "product", Min = "min", Max = "max", Mean = "mean" }
}

/// Gives each row the sum of a column up to that row, as in `table.cumulative(distance: v * dt)`.
///
/// A row that is missing or NaN stays so, and does not count.
#[actor("table.cumulative", inputs(table = "A table, or chunks."), outputs(out), refine = refine_listed)]
fn cumulative(
    node: &Setup<'_>,
    /// `name: formula` adds a column. A column alone is replaced.
    columns: Terms,
    /// `"sum"`, `"product"`, `"min"`, `"max"` or `"mean"`.
    #[param(default = "sum")]
    of: Running,
) -> Actor {
    stepping(shape::is_chunked(node), move |cx, table, totals: &mut Vec<Total>| {
        let mut columns = formula::columns(cx, table, &columns.0)?;
        totals.resize(columns.len(), Total::default());
        cx.split(columns.iter_mut().zip(totals), |(column, total)| total.run(cx, column, of))?;
        table.with(cx, columns)
    })
}

/// What the rows of a column have come to so far.
#[derive(Clone, Default)]
struct Total {
    whole: Option<i64>,
    real: Option<f64>,
    counted: f64,
    rows: usize,
}

impl Total {
    fn run(&mut self, cx: &Context<'_>, column: &mut Column, of: Running) -> Result<()> {
        // This refuses what is no number, and converts nothing.
        Column { parts: Vec::new(), ..column.clone() }.reals()?;
        let is_real = of == Running::Mean || column.is_numeric() && !column.data_type.is_integer();
        column.data_type = if is_real { Float64Type::DATA_TYPE } else { Int64Type::DATA_TYPE };
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        for part in &mut column.parts {
            cx.keep_going()?;
            let values = cast_with_options(part, &column.data_type, &exact).map_err(failed)?;
            let scanned = if is_real { self.reals(&values, of) } else { self.wholes(&values, of) };
            *part = scanned.map_err(|row| {
                let message = format!(
                    "in row {}, the running `{}` does not fit in `i64`",
                    self.rows + row,
                    column.name
                );
                Error::coded("formula-failed", message).help("cast the column, as in `f64(x)`")
            })?;
            self.rows += part.len();
        }
        Ok(())
    }

    fn wholes(&mut self, values: &ArrayRef, of: Running) -> Result<ArrayRef, usize> {
        scan::<Int64Type>(values, |next| {
            self.whole = match (self.whole, of) {
                (None, _) => Some(next),
                (Some(total), Running::Product) => total.checked_mul(next),
                (Some(total), Running::Min) => Some(total.min(next)),
                (Some(total), Running::Max) => Some(total.max(next)),
                (Some(total), _) => total.checked_add(next),
            };
            self.whole
        })
    }

    fn reals(&mut self, values: &ArrayRef, of: Running) -> Result<ArrayRef, usize> {
        let (mut total, mut counted) = (self.real, self.counted);
        let scanned = scan::<Float64Type>(values, |next| {
            if next.is_nan() {
                return Some(next);
            }
            let now = total.map_or(next, |total| match of {
                Running::Product => total * next,
                Running::Min => total.min(next),
                Running::Max => total.max(next),
                Running::Sum | Running::Mean => total + next,
            });
            (total, counted) = (Some(now), counted + 1.0);
            Some(if of == Running::Mean { now / counted } else { now })
        });
        (self.real, self.counted) = (total, counted);
        scanned
    }
}

/// What `step` gives for each value that is present, or the first row for which it gives nothing.
fn scan<T: ArrowPrimitiveType>(
    values: &ArrayRef,
    mut step: impl FnMut(T::Native) -> Option<T::Native>,
) -> Result<ArrayRef, usize> {
    let values = values.as_primitive::<T>();
    let mut results = values.values().to_vec();
    for (row, value) in results.iter_mut().enumerate().filter(|(row, _)| values.is_valid(*row)) {
        *value = step(*value).ok_or(row)?;
    }
    Ok(Arc::new(PrimitiveArray::<T>::new(results.into(), values.nulls().cloned())))
}
