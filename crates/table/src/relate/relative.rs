//! `table.relative`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, UInt32Array};
use arrow_buffer::NullBuffer;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Result, Term, Terms, actor};

use super::each;
use super::gather::{Whole, picks, take};
use super::keys::{NONE, cast};
use super::lookup::Lookup;
use crate::{Column, Table, failed, formula};

/// Takes values relative to another row: `table.relative(x, y, to: id == 5, by: time)` has each
/// body's place as seen from body 5 at the same time.
///
/// Each value has that of the reference row subtracted. Where there is no reference, it becomes
/// missing, with a warning. Two references for one key are an error.
#[actor("table.relative")]
fn relative(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The columns to change. One with a name, as in `dx: x`, is added under that name.
    columns: &Terms,
    /// The condition that picks the reference rows.
    to: &Term,
    /// The key that a row shares with its reference. Without it, there is one for all rows.
    by: &Option<Term>,
) -> Result<Table> {
    let condition = formula::evaluate(cx, table, to)?;
    if condition.data_type != DataType::Boolean {
        let message = format!("`to` must be true or false, but holds {}", condition.sort());
        let error = Error::coded("type-mismatch", message).at(to.span);
        return Err(error.help("write a condition, such as `id == 5`"));
    }
    let masks: Vec<&BooleanArray> = condition.parts.iter().map(|part| part.as_boolean()).collect();
    let references = |column: &Column| {
        let keep = |(part, mask)| arrow_select::filter::filter(part, mask).map_err(failed);
        let parts = column.parts.iter().map(|part| &**part).zip(masks.iter().copied());
        Ok(Column { parts: each(cx, parts, keep)?, ..column.clone() })
    };
    let _memory = cx.reserve(4 * table.rows())?;
    let keys = formula::columns(cx, table, by.as_slice())?;
    let rows = if keys.is_empty() {
        only_reference(&masks).map_err(|error| error.at(to.span))?
    } else {
        let known = keys.iter().map(references).collect::<Result<Vec<_>>>()?;
        keyed_references(cx, &keys, &known).map_err(|error| error.at(to.span))?
    };
    if let lone @ 1.. = rows.iter().map(Array::null_count).sum::<usize>() {
        let message = format!("finds no reference for {lone} of {} rows", table.rows());
        cx.warn("no-reference", &message, "their values are now missing; check `to` and `by`");
    }
    let mut changed = Vec::new();
    for column in formula::columns(cx, table, &columns.0)? {
        Column { parts: Vec::new(), ..column.clone() }.reals()?;
        let data_type =
            if column.data_type.is_integer() { DataType::Int64 } else { DataType::Float64 };
        let _room = cx.reserve(8 * table.rows())?;
        let origins = Whole::of(cx, &references(&column)?)?;
        let parts = each(cx, column.parts.iter().zip(&rows), |(values, rows)| {
            difference(
                &cast(values, &data_type)?,
                &cast(&take(&origins.values, rows)?, &data_type)?,
            )
        });
        let parts = parts.map_err(|error| error.context(format!("in `{}`", column.name)))?;
        changed.push(Column { name: column.name, data_type, parts });
    }
    table.with(cx, changed)
}

/// For each row, the place of its reference among those that `masks` picks.
fn only_reference(masks: &[&BooleanArray]) -> Result<Vec<UInt32Array>> {
    let row = match masks.iter().map(|mask| mask.true_count()).sum::<usize>() {
        0 => NONE,
        1 => 0,
        count => {
            let error = Error::coded("ambiguous-reference", format!("`to` picks {count} rows"));
            return Err(error.help("say which belongs to which rows, as in `by: time`"));
        }
    };
    Ok(masks.iter().map(|mask| picks(vec![row; mask.len()])).collect())
}

/// The same, where the references have the keys `known`.
fn keyed_references(
    cx: &Context<'_>,
    keys: &[Column],
    known: &[Column],
) -> Result<Vec<UInt32Array>> {
    let lookup = Lookup::new(cx, known)?;
    each(cx, 0..keys[0].parts.len(), |part| {
        let mut found = lookup.keys.find(keys, part)?;
        let Some(members) = &lookup.members else { return Ok(picks(found)) };
        for (row, key) in found.iter_mut().enumerate() {
            *key = match members.of(*key) {
                [] => NONE,
                [only] => *only,
                several => {
                    let show = |key: &Column| {
                        let value = array_value_to_string(&key.parts[part], row).map_err(failed)?;
                        Ok(format!("{} = {value}", key.name))
                    };
                    let key = keys.iter().map(show).collect::<Result<Vec<_>>>()?.join(", ");
                    let message = format!("`to` picks {} rows for {key}", several.len());
                    let error = Error::coded("ambiguous-reference", message);
                    return Err(error.help("narrow `to`, or add a column to `by`"));
                }
            };
        }
        Ok(picks(found))
    })
}

/// Both hold `i64`, or both `f64`.
fn difference(values: &ArrayRef, origins: &ArrayRef) -> Result<ArrayRef> {
    let nulls = NullBuffer::union(values.nulls(), origins.nulls());
    if let Some(reals) = values.as_primitive_opt::<Float64Type>() {
        let pairs = reals.values().iter().zip(origins.as_primitive::<Float64Type>().values());
        return Ok(Arc::new(Float64Array::new(pairs.map(|(a, b)| a - b).collect(), nulls)));
    }
    let [values, origins] = [values, origins].map(|all| all.as_primitive::<Int64Type>().values());
    let subtract = |(row, (value, origin)): (usize, (&i64, &i64))| {
        let is_missing = || nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        let refusal =
            || Error::coded("overflow", format!("{value} - {origin} does not fit in 64 bits"));
        value.checked_sub(*origin).or_else(|| is_missing().then_some(0)).ok_or_else(refusal)
    };
    let wholes = values.iter().zip(origins).enumerate().map(subtract).collect::<Result<_>>()?;
    Ok(Arc::new(Int64Array::new(wholes, nulls)))
}
