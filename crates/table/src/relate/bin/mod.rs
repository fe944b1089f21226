//! `table.bin`.

mod axis;
mod request;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use axis::{Axis, MOST_BINS};
use request::{Request, Settings};
use tidemill_engine::{Actor, Context, Error, Refinement, Result, Setup, Term, Terms, actor};

use super::summary::{Aggregates, Plan, has_aggregate};
use super::{Setting, each};
use crate::formula::title;
use crate::shape::{self, Summary};
use crate::{Table, formula};

/// Sums up the rows in each bin of one or two axes: `table.bin(a, bins: 50, e: mean(e))`.
///
/// The result has a row for every bin, empty ones too, and the second axis runs fastest. An axis
/// `a` gives the columns `a`, which is the centre, `a_low` and `a_high`. A bin holds its lower edge,
/// and the last also its upper. Rows outside all bins are left out.
///
/// Each setting is one for both axes, or a list with one for each.
#[actor("table.bin", inputs(table = "A table, or chunks of one."), outputs(out), refine = check)]
fn bin(
    setup: &Setup<'_>,
    /// The axes, and then aggregates as in `table.group`. Without any aggregate there is a `count`.
    columns: Terms,
    /// How many bins there are: 10, unless this, `width` or `edges` says otherwise.
    bins: Option<Setting>,
    /// The width of a bin, which with `log` is in powers of ten. Bins then start at the low end of
    /// `range`, or else at a multiple of their width.
    width: Option<Setting>,
    /// The edges of all bins, rising.
    edges: Option<Setting>,
    /// `[low, high]`. Without it the bins cover all finite values, which chunks do not allow.
    range: Option<Setting>,
    /// Whether bins are equally wide in the logarithm.
    log: Option<Setting>,
) -> Result<Actor> {
    let (axes, plan) = parted(&columns.0)?;
    let settings = [bins, width, edges, range, log].map(|given| given.map(|given| given.0));
    let requests = Settings::from(settings).requests(axes.len())?;
    let (wanted, plan): (Arc<[_]>, _) = (axes.into_iter().zip(requests).collect(), Arc::new(plan));
    Ok(shape::summary(setup, move || Binning {
        wanted: Arc::clone(&wanted),
        axes: Vec::new(),
        aggregates: Aggregates::new(Arc::clone(&plan)),
    }))
}

/// The names of an axis's columns: for the centre, the lower edge and the upper.
fn titles(axis: &Term) -> [String; 3] {
    ["", "_low", "_high"].map(|ending| title(axis) + ending)
}

/// The axes among `terms`, and the plan for the aggregates.
fn parted(terms: &[Term]) -> Result<(Vec<Term>, Plan)> {
    let (aggregates, axes): (Vec<_>, Vec<_>) =
        terms.iter().cloned().partition(|term| has_aggregate(&term.expr));
    let axes: Vec<Term> = axes.iter().flat_map(formula::items).collect();
    // A misspelt setting must not pass for an axis.
    if let Some(axis) =
        axes.iter().find(|axis| axis.key.is_some() && axis.expr.as_constant().is_some())
    {
        let key = title(axis);
        let error = Error::coded("unknown-argument", format!("there is no parameter `{key}`"));
        let note = format!("the settings are `{}`", Settings::NAMES.join("`, `"));
        return Err(error.at(axis.span).note(note).suggest(&key, Settings::NAMES));
    }
    if !(1..=2).contains(&axes.len()) {
        let message = format!("it takes one axis or two, not {}", axes.len());
        let error = Error::coded("bad-argument", message);
        return Err(error.note("each formula without an aggregate is an axis"));
    }
    let plan = Plan::new(&aggregates, &axes.iter().flat_map(titles).collect::<Vec<_>>())?;
    Ok((axes, plan))
}

fn check(node: &mut Refinement<'_>) -> Result<()> {
    shape::sums_up(node)?;
    formula::refuse_positions(node, &["columns"])?;
    let (axes, _) = parted(node.terms("columns"))?;
    if shape::takes_chunks(node)? && !node.has("range") && !node.has("edges") {
        let message = "the bins must be known before the first chunk comes";
        let help = "give a `range` or `edges`; `table.stats()` finds the least and the greatest";
        return Err(Error::coded("needs-table", message).help(help));
    }
    if Settings::NAMES.iter().all(|name| node.has(name) == node.constant(name).is_some()) {
        let settings = Settings::from(Settings::NAMES.map(|name| node.constant(name).cloned()));
        settings.requests(axes.len())?;
    }
    Ok(())
}

struct Binning {
    wanted: Arc<[(Term, Request)]>,
    axes: Vec<Axis>,
    aggregates: Aggregates,
}

impl Binning {
    fn cells(&self) -> usize {
        self.axes.iter().map(Axis::bins).product()
    }
}

impl Summary for Binning {
    fn add(&mut self, cx: &Context<'_>, rows: &Table) -> Result<()> {
        let mut values = Vec::new();
        for (at, (term, request)) in self.wanted.iter().enumerate() {
            let placed = |error: Error| error.at(term.span);
            let reals = formula::column(cx, rows, term)?.reals().map_err(placed)?;
            if at == self.axes.len() {
                self.axes.push(Axis::new(cx, request, &reals).map_err(placed)?);
            }
            values.push(reals);
        }
        let cells = self.cells();
        if cells > MOST_BINS {
            return Err(axis::too_many(cells as f64));
        }
        let _memory = cx.reserve(4 * rows.rows())?;
        let numbers = each(cx, rows.batches().iter().enumerate(), |(part, batch)| {
            let mut cells = vec![0; batch.num_rows()];
            self.axes
                .iter()
                .zip(&values)
                .for_each(|(axis, all)| axis.place(&all[part], &mut cells));
            Ok(cells)
        })?;
        let inputs = self.aggregates.inputs(cx, rows)?;
        self.aggregates.add(cx, &inputs, 0, cells, Some(&numbers))
    }

    fn finish(self, cx: &Context<'_>) -> Result<Table> {
        let (cells, mut keys) = (self.cells(), Vec::new());
        drop(cx.reserve(cells * self.axes.len() * 3 * 8)?);
        let mut stride = cells;
        for (axis, (term, _)) in self.axes.iter().zip(self.wanted.iter()) {
            stride /= axis.bins();
            for (at, name) in titles(term).into_iter().enumerate() {
                let values = (0..cells).map(|cell| axis.describe(cell / stride % axis.bins())[at]);
                keys.push((name, Arc::new(Float64Array::from_iter_values(values)) as ArrayRef));
            }
        }
        self.aggregates.finish(cx, keys)
    }
}
