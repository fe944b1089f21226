//! `table.kmeans`.

mod lloyd;
mod screen;
mod start;
mod sums;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array};
use tidemill_engine::{Context, Error, Result, Terms, actor, choice};

use super::points::Points;
use super::{variables, warn_of_left_out};
use crate::{Column, Table};

const ITERATIONS: usize = 300;

choice! {
    /// Where the centres start.
    enum Start { PlusPlus = "kmeans++", Spread = "spread" }
}

/// Puts the rows in `k` clusters by Lloyd's method. `rows` is the input with a column `cluster`,
/// counted from 0. `centres` has a row for each cluster: its `size`, then the columns used.
#[actor("table.kmeans", outputs(rows, centres))]
fn kmeans(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// How many clusters.
    #[param(min = 1, max = 65536)]
    k: usize,
    /// The columns or formulas in which distance is measured, unscaled. By default, all columns of
    /// numbers.
    columns: &Option<Terms>,
    /// `"kmeans++"` draws rows that lie far apart. `"spread"` takes rows at even steps.
    #[param(default = "kmeans++")]
    start: Start,
    /// Stops after so many, if labels still change. Without it, a warning comes after 300.
    iterations: Option<usize>,
    /// Decides which rows `"kmeans++"` draws.
    #[param(default = 0)]
    seed: u64,
) -> Result<(Table, Table)> {
    let columns = match columns {
        Some(Terms(terms)) => variables(cx, table, terms, &["start", "iterations", "seed"])?,
        None => table.columns().filter(Column::is_numeric).collect(),
    };
    refuse_unfit(&columns)?;
    let points = Points::new(cx, &columns)?;
    if points.rows < k {
        let message = format!("cannot make {k} clusters of {} rows", points.rows);
        let note = format!("{} more have a missing, NaN or infinite value", points.left_out());
        let error = Error::coded("too-few-rows", message);
        return Err(if points.left_out() > 0 { error.note(note) } else { error });
    }
    warn_of_left_out(cx, points.left_out(), table);
    let centres = match start {
        Start::PlusPlus => start::plus_plus(cx, &points, k, seed)?,
        Start::Spread => start::spread(&points, k),
    };
    let clusters = lloyd::run(cx, &points, centres, iterations.unwrap_or(ITERATIONS))?;
    if !clusters.has_converged && iterations.is_none() {
        let message = format!("labels still changed after {ITERATIONS} iterations");
        cx.warn("not-converged", &message, "set `iterations:` to allow more, or to accept this");
    }
    if let empty @ 1.. = clusters.sizes.iter().filter(|size| **size == 0).count() {
        let message = format!("no row is in {empty} of the {k} clusters");
        cx.warn("empty-cluster", &message, "ask for fewer clusters, or start elsewhere");
    }

    let labels = points.spread(Arc::new(Int32Array::from(clusters.labels)))?;
    let sizes: ArrayRef = Arc::new(Int64Array::from(clusters.sizes));
    let means = columns.iter().enumerate().map(|(place, column)| -> (&str, ArrayRef) {
        let means = clusters.centres[place..].iter().step_by(columns.len()).copied();
        (&column.name, Arc::new(Float64Array::from_iter_values(means)))
    });
    let centres = Table::from_arrays(cx, [("size", sizes)].into_iter().chain(means))?;
    Ok((table.with(cx, [table.align("cluster", &labels)])?, centres))
}

fn refuse_unfit(columns: &[Column]) -> Result<()> {
    if columns.is_empty() {
        return Err(Error::coded("type-mismatch", "there is no column of numbers to cluster by"));
    }
    if columns.iter().any(|column| column.name == "size") {
        let message = "a column named `size` would clash with the size of each cluster";
        let help = "list the columns and give it another name, as in `table.kmeans(3, x, s: size)`";
        return Err(Error::coded("repeated-column", message).help(help));
    }
    Ok(())
}
