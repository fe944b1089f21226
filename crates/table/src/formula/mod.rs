//! Formulas over the columns of a table.
//!
//! A formula becomes a tree of `Node`s. Each stretch of plain arithmetic is one node, which runs as
//! machine code. The nodes between those work on whole arrays and their bit masks: choices, logic,
//! missing values, text, times and offsets.

mod arrays;
mod interval;
mod keep;
mod kernel;
mod node;
mod numbers;
mod plan;
mod position;
mod stage;
mod text;
mod times;

use tidemill_engine::{Context, Error, Result, Term, Value};
use tidemill_expr::{ExprKind, Span};

pub(crate) use self::arrays::type_of;
pub(crate) use self::keep::keep;
pub use self::position::refuse_positions;
pub(crate) use self::position::{is_positional, refuse_looking_ahead};
pub(crate) use self::stage::{derive, each_batch};
use crate::{Column, Table};

/// The formula's value in each row. The column has the term's key as its name, or else is named as
/// the formula is written.
pub fn evaluate(cx: &Context<'_>, table: &Table, term: &Term) -> Result<Column> {
    stage::column(cx, table, term)
}

/// As [`evaluate`], where a column is expected: text is then the name of one.
pub fn column(cx: &Context<'_>, table: &Table, term: &Term) -> Result<Column> {
    match term.expr.as_constant() {
        Some(Value::Text(name)) => {
            Ok(named(table.column(name).map_err(|error| error.at(term.span))?, term))
        }
        _ => evaluate(cx, table, term),
    }
}

/// The same for each of `terms`. A list stands for its items, as in `by: [year, month]`.
pub fn columns(cx: &Context<'_>, table: &Table, terms: &[Term]) -> Result<Vec<Column>> {
    terms.iter().flat_map(items).map(|term| column(cx, table, &term)).collect()
}

/// The items of a list, or else the term itself.
pub fn items(term: &Term) -> Vec<Term> {
    let item = |expr| Term { key: None, expr, ..term.clone() };
    match &*term.expr.kind {
        ExprKind::List(items) => items.iter().cloned().map(item).collect(),
        ExprKind::Constant(Value::List(items)) => {
            items.iter().map(|value| item(value.clone().into())).collect()
        }
        _ => vec![term.clone()],
    }
}

/// The name of the column that a term is, unless it is a formula.
pub(crate) fn plain_name(term: &Term) -> Option<&str> {
    let mut supplied = term.wired.iter().chain(term.parameters.iter().map(|(name, _)| name));
    match &*term.expr.kind {
        ExprKind::Name(name) if supplied.any(|other| other == name) => None,
        ExprKind::Name(name) | ExprKind::Quoted(name) | ExprKind::Constant(Value::Text(name)) => {
            Some(name)
        }
        _ => None,
    }
}

/// The name of the column that a term gives.
pub(crate) fn title(term: &Term) -> String {
    term.key.as_deref().or(plain_name(term)).map_or_else(|| term.expr.to_string(), String::from)
}

fn named(column: Column, term: &Term) -> Column {
    Column { name: term.key.as_deref().map_or(column.name, String::from), ..column }
}

fn mistake(message: impl std::fmt::Display, span: Span) -> Error {
    Error::coded("bad-formula", message).at(span)
}
