//! `table.facts`.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, NullArray, StringViewArray, UInt32Array,
};
use tidemill_engine::{Actor, Batch, Context, Error, Facts, Result, Term, Terms, Value, actor};
use tidemill_expr::ExprKind;

use super::gather::take;
use crate::formula::title;
use crate::{Column, Table, formula, shape};

/// Puts the facts of each table before its columns, as in `table.facts(run: dir)`.
///
/// Rows then still tell their file or group once `table.collect()` or a writer has stacked them.
#[actor("table.facts", inputs(table = "Tables, or chunks."), outputs(out), refine = shape::by_rows)]
fn facts(
    /// Facts such as `dir`, `stem`, `index` or a group's key, or formulas of those.
    columns: Terms,
) -> Result<Actor> {
    let terms: Arc<[Term]> = columns.0.iter().flat_map(formula::items).collect();
    Ok(Actor::new(move || {
        let terms = Arc::clone(&terms);
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let tables = inputs[0].tokens::<Table>()?.iter().zip(cx.firings());
            let tables = tables.map(|(table, firing)| labelled(cx, table, &terms, firing));
            Ok([Batch::new(tables.collect::<Result<Vec<_>>>()?)].into())
        }
    }))
}

/// `table` after a column for each of `facts`.
fn labelled(cx: &Context<'_>, table: &Table, facts: &[Term], firing: u64) -> Result<Table> {
    let mut columns = Vec::new();
    for term in facts {
        let name = title(term);
        if table.names().any(|own| own == name) {
            // A group has its key as a column already.
            if term.key.is_none() && cx.facts().is_some_and(|facts| facts.key(&name).is_some()) {
                continue;
            }
            let message = format!("the table has a column `{name}` of its own");
            let error = Error::coded("repeated-column", message).at(term.span);
            return Err(
                error.help(format!("give the fact another name, as in `from: {}`", term.expr))
            );
        }
        let one = fact(cx, term, firing)?;
        let zeros = |rows| UInt32Array::from(vec![0; rows]);
        let parts = table.batches().iter().map(|batch| take(&one, &zeros(batch.num_rows())));
        let (data_type, parts) = (one.data_type().clone(), parts.collect::<Result<_>>()?);
        columns.push(Column { name, data_type, parts });
    }
    columns.extend(table.columns());
    Table::from_columns(cx, &columns)
}

/// The value of a formula of facts, as an array of one.
fn fact(cx: &Context<'_>, term: &Term, firing: u64) -> Result<ArrayRef> {
    let (formula, facts) = (cx.formula(term)?, cx.facts());
    if let ExprKind::Name(name) | ExprKind::Quoted(name) = &*formula.kind
        && facts.and_then(|facts| facts.key(name)) == Some(&None)
    {
        return Ok(Arc::new(NullArray::new(1)));
    }
    let counted = |name: &str| (name == "index").then_some(Value::Int(firing as i64));
    let known = |name: &str| facts.and_then(|facts| facts.get(name)).or(counted(name));
    let value = formula.evaluate(&known).map_err(|error| {
        let Some(name) = error.unknown_name() else {
            return Error::coded("bad-formula", &error.message).at(error.span);
        };
        let keys = facts.iter().flat_map(|facts| &facts.keys).map(|(key, _)| &**key);
        let names = keys.chain(Facts::NAMES.iter().copied()).filter(|name| known(name).is_some());
        let names: Vec<&str> = names.collect();
        Error::coded("unknown-name", format!("this table has no fact `{name}`"))
            .at(error.span)
            .note(format!("its facts are `{}`", names.join("`, `")))
            .suggest(name, names)
    })?;
    Ok(match &value {
        &Value::Bool(truth) => Arc::new(BooleanArray::from(vec![truth])),
        &Value::Int(whole) => Arc::new(Int64Array::from(vec![whole])),
        &Value::Real(real) => Arc::new(Float64Array::from(vec![real])),
        other => {
            let text =
                other.as_os_str().map_or_else(|| other.to_string(), |t| t.display().to_string());
            Arc::new(StringViewArray::from_iter_values([text]))
        }
    })
}
