//! Actors that add, choose and drop columns.

use std::sync::Arc;

use tidemill_engine::{Actor, Error, Refinement, Result, Setup, Term, Terms, Value, actor};
use tidemill_expr::ExprKind;

use super::{some_items, stepping};
use crate::{Table, failed, formula, shape};

/// Adds a column for each formula, as in `table.derive(r: hypot(x, y), far: r > 10)`.
///
/// Each formula sees the columns of those before it. One with the name of a column takes its place.
#[actor("table.derive", inputs(table = "A table, or chunks."), outputs(out), refine = refine_derive)]
fn derive(
    node: &Setup<'_>,
    /// `name: formula`, any number of times.
    formulas: Terms,
    /// Keeps only the rows in which this is then true, as a `table.filter` after it would. The new
    /// columns are never stored for the other rows.
    r#where: Option<Term>,
) -> Actor {
    let is_positional = formulas.0.iter().chain(&r#where).any(formula::is_positional);
    stepping(shape::is_chunked(node) && is_positional, move |cx, table, pasts| {
        formula::derive(cx, table, &formulas.0, r#where.as_ref(), pasts)
    })
}

fn refine_derive(node: &mut Refinement<'_>) -> Result<()> {
    shape::by_rows(node)?;
    refuse_unnamed(node.terms("formulas"))?;
    formula::refuse_looking_ahead(node, &["formulas", "where"])
}

/// Each new column needs a name.
pub(super) fn refuse_unnamed(terms: &[Term]) -> Result<()> {
    let Some(term) = terms.iter().find(|term| term.key.is_none()) else { return Ok(()) };
    Err(Error::coded("bad-argument", "this formula has no name for its column")
        .at(term.span)
        .help(format!("write `name: {}`", term.expr)))
}

/// Gives just these columns, in this order, as in `table.columns(x, y, speed: v)`.
#[actor("table.columns", inputs(table = "A table, or chunks."), outputs(out), refine = refine_listed)]
fn columns(
    /// Columns or formulas. `name: ...` gives one a new name.
    columns: Terms,
) -> Actor {
    stepping(false, move |cx, table, ()| {
        Table::from_columns(cx, &formula::columns(cx, table, &columns.0)?)
    })
}

/// Refines a row-wise actor that takes some `columns`, and sees each chunk alone.
pub(super) fn refine_listed(node: &mut Refinement<'_>) -> Result<()> {
    shape::by_rows(node)?;
    some_items(node.terms("columns"))?;
    formula::refuse_positions(node, &["columns"])
}

/// Gives all columns but these.
#[actor("table.drop", inputs(table = "A table, or chunks."), outputs(out), refine = refine_drop)]
fn drop_columns(
    /// The names of columns.
    columns: Terms,
) -> Actor {
    stepping(false, move |cx, table, ()| {
        let dropped = formula::columns(cx, table, &columns.0)?;
        let kept = table
            .names()
            .enumerate()
            .filter(|(_, name)| dropped.iter().all(|column| column.name != *name));
        let kept: Vec<usize> = kept.map(|(place, _)| place).collect();
        if kept.is_empty() {
            return Err(Error::coded("bad-argument", "it would drop every column"));
        }
        let batches = table.batches().iter().map(|batch| batch.project(&kept).map_err(failed));
        let schema = Arc::new(table.schema().project(&kept).map_err(failed)?);
        Table::new(cx, schema, batches.collect::<Result<Vec<_>>>()?)
    })
}

fn refine_drop(node: &mut Refinement<'_>) -> Result<()> {
    shape::by_rows(node)?;
    names(node.terms("columns")).and(some_items(node.terms("columns"))).map(drop)
}

/// The items of `terms`, each of which must be a name or text.
pub(super) fn names(terms: &[Term]) -> Result<Vec<String>> {
    let name = |term: Term| match (&term.key, &*term.expr.kind) {
        (
            None,
            ExprKind::Name(name) | ExprKind::Quoted(name) | ExprKind::Constant(Value::Text(name)),
        ) => Ok(name.to_string()),
        _ => Err(Error::coded("bad-argument", "this is not the name of a column")
            .at(term.span)
            .help("put a name in backticks if it is no plain word, or if a parameter has it too")),
    };
    terms.iter().flat_map(formula::items).map(name).collect()
}
