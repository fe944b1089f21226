//! `table.groups`.

use std::sync::Arc;

use arrow_array::{ArrayRef, UInt32Array};
use serde_json::Value as Json;
use tidemill_engine::{
    Actor, Batch, Context, Error, Extent, Facts, Refinement, Resources, Result, Setup, Term, Token,
    Type, Value, actor,
};
use tidemill_expr::{FilePath, Name};

use super::gather::{Members, Whole, detached, take};
use super::keys::Numbering;
use crate::formula::plain_name;
use crate::{BATCH_ROWS, Column, Table, column, formula};

/// Streams a table for each group of rows that share a key, in order of first appearance.
///
/// The keys become facts, so `table.groups(births, by: year) -> table.write("out/{year}.csv")`
/// writes a file for each year, and `index` counts the groups.
#[actor("table.groups", source, outputs(out), refine = check)]
fn groups(
    setup: &Setup<'_>,
    /// The name of a node that gives a table.
    table: Batch,
    /// The key: a column, or a list of columns.
    by: Term,
) -> Result<Actor> {
    let (resources, origin) = (setup.resources(), table.facts());
    let table = &table.tokens::<Table>()?[0];
    let names = key_names(std::slice::from_ref(&by))?;
    let column = |name: &Name| table.column(name).map_err(|error| error.at(by.span));
    let keys = names.iter().map(column).collect::<Result<Vec<_>>>()?;
    let mut numbering = Numbering::new(keys.len());
    let found = numbering.add(resources, &keys)?;
    let memory = resources.reserve(numbering.len() * (size_of::<Facts>() + 64 * keys.len()))?;
    let origin = origin.cloned().unwrap_or_else(|| Facts::of(FilePath::new("", "")));
    let mut facts = Vec::new();
    for (part, rows) in found.firsts.iter().enumerate() {
        facts.extend(rows.iter().map(|&row| {
            let values = keys.iter().map(|key| fact(&key.parts[part], row as usize));
            Facts { keys: names.iter().cloned().zip(values).collect(), ..origin.clone() }
        }));
    }
    let members = Members::new(resources, numbering.len(), &found.numbers)?;
    let columns = Whole::all(resources, &table.columns().collect::<Vec<_>>())?;
    let shared = Arc::new((members, columns, memory));
    let start = move || {
        let shared = Arc::clone(&shared);
        move |cx: &Context<'_>, _: &mut [Batch]| {
            let one = |group| pick(cx, &shared.1, shared.0.of(group as u32));
            Ok([Batch::new(cx.firings().map(one).collect::<Result<_>>()?)].into())
        }
    };
    Ok(Actor::new(start).extent(Extent::items(facts)))
}

fn check(node: &mut Refinement<'_>) -> Result<()> {
    let given = node.type_of("table");
    if given != Type::Any && given != Table::token_type() {
        let message = format!("`table` must name a table, not `{given}`");
        return Err(Error::coded("bad-argument", message));
    }
    node.signature.outputs[0].keys = key_names(node.terms("by"))?;
    node.signature.outputs[0].ty = Table::token_type();
    Ok(())
}

/// A fact needs a name, so a key is no formula.
fn key_names(by: &[Term]) -> Result<Vec<Name>> {
    let name = |term: Term| {
        plain_name(&term).map(Name::from).ok_or_else(|| {
            let error = Error::coded("bad-argument", format!("`{}` is no column", term.expr));
            error.at(term.span).help("make it one first, with `table.derive`")
        })
    };
    let names: Vec<Name> = by.iter().flat_map(formula::items).map(name).collect::<Result<_>>()?;
    if names.is_empty() {
        return Err(Error::coded("bad-argument", "`by` must name at least one column"));
    }
    Ok(names)
}

/// One value as a fact. What is no number or truth value is text, as `print()` shows it.
fn fact(values: &ArrayRef, row: usize) -> Option<Value> {
    Some(match column::json(values, row) {
        Json::Null => return None,
        Json::Bool(truth) => Value::Bool(truth),
        Json::String(text) => Value::Text(text.into()),
        other => match (other.as_i64(), other.as_f64()) {
            (Some(whole), _) => Value::Int(whole),
            // Adding 0 turns -0 into 0.
            (_, Some(real)) if other.is_f64() => Value::Real(real + 0.0),
            _ => Value::Text(other.to_string().into()),
        },
    })
}

fn pick(resources: &Resources, columns: &[Whole], rows: &[u32]) -> Result<Table> {
    let batches: Vec<_> =
        rows.chunks(BATCH_ROWS).map(|rows| UInt32Array::from(rows.to_vec())).collect();
    let column = |Whole { name, values, .. }: &Whole| {
        let parts = batches.iter().map(|rows| take(values, rows).map(detached));
        let (name, data_type) = (name.clone(), values.data_type().clone());
        Ok(Column { name, data_type, parts: parts.collect::<Result<_>>()? })
    };
    Table::from_columns(resources, &columns.iter().map(column).collect::<Result<Vec<_>>>()?)
}
