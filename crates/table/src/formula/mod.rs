//! Formulas over the columns of a table.

use tidemill_engine::{Context, Error, Result, Term, Value};
use tidemill_expr::ExprKind;

use crate::{Column, Table};

/// The formula's value in each row. The column has the term's key as its name, or else is named as
/// the formula is written.
pub fn evaluate(cx: &Context<'_>, table: &Table, term: &Term) -> Result<Column> {
    refuse_shadows(table, term)?;
    let formula = cx.formula(term)?;
    let (ExprKind::Name(name) | ExprKind::Quoted(name)) = &*formula.kind else {
        return Err(Error::coded("bad-formula", "this is no column").at(formula.span));
    };
    let column = table.column(name).map_err(|error| error.at(formula.span))?;
    Ok(named(column, term))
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

fn named(column: Column, term: &Term) -> Column {
    Column { name: term.key.as_deref().map_or(column.name, String::from), ..column }
}

/// A parameter or loop variable must not hide a column unseen.
fn refuse_shadows(table: &Table, term: &Term) -> Result<()> {
    let mut used = term.captured.iter().chain(term.parameters.iter().map(|(name, _)| name));
    let Some(name) = used.find(|name| table.names().any(|own| own == &***name)) else {
        return Ok(());
    };
    let message = format!("`{name}` is both a column and a parameter or loop variable");
    let help =
        format!("put it in backticks for the column, or else give the other `{name}` a new name");
    Err(Error::coded("ambiguous-name", message).at(term.span).help(help))
}
