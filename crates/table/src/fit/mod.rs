//! Models of a table's columns: fits and clusters.

mod curve;
mod kmeans;
mod linear;
mod observed;
mod points;
mod squares;

use tidemill_engine::{Context, Definition, Error, Result, Term};
use tidemill_expr::{ExprKind, Value};

use crate::{Column, Table, formula};

pub(crate) const ACTORS: &[fn() -> Definition] = &[kmeans::KMEANS, linear::FIT, curve::FIT_CURVE];

/// The columns that `terms` stand for. A constant is refused: it is most often a misspelt one of
/// the actor's `options`.
fn variables(
    cx: &Context<'_>,
    table: &Table,
    terms: &[Term],
    options: &[&str],
) -> Result<Vec<Column>> {
    for term in terms.iter().flat_map(formula::items) {
        let is_constant = match (&*cx.formula(&term)?.kind, &term.key) {
            (ExprKind::Constant(Value::Text(name)), Some(_)) => table.place(name).is_err(),
            (ExprKind::Constant(value), _) => !matches!(value, Value::Text(_) | Value::List(_)),
            _ => false,
        };
        if is_constant {
            let name = term.key.as_deref().map_or_else(|| term.expr.to_string(), String::from);
            let error =
                Error::coded("bad-argument", format!("`{name}` is neither a column nor an option"));
            return Err(error.at(term.span).suggest(&name, options.iter().copied()));
        }
    }
    formula::columns(cx, table, terms)
}

fn warn_of_left_out(cx: &Context<'_>, left_out: usize, table: &Table) {
    if left_out > 0 {
        let message = format!(
            "left out {left_out} of {} rows, for a missing, NaN or infinite value",
            table.rows()
        );
        cx.warn("rows-left-out", &message, "to say that this is meant, filter them out first");
    }
}
