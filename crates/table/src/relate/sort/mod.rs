//! `table.sort`.

mod order;
mod radix;

use order::order;
use tidemill_engine::{Context, Error, Refinement, Result, Terms, Value, actor};

use super::gather::{Whole, beside, countable};
use super::{Setting, each, keys};
use crate::{Table, formula};

/// Orders the rows by some columns or formulas: `table.sort(year, mass, descending: [false, true])`.
///
/// Rows with equal keys keep their order. Missing values come last in either direction. NaN is
/// greater than every other number, and text is ordered by code point.
#[actor("table.sort", refine = check_keys)]
fn sort(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The keys. Each decides among the rows that those before it leave tied.
    keys: &Terms,
    /// Whether the greatest comes first: one answer for all keys, or a list with one for each.
    #[param(default = false)]
    descending: &Setting,
) -> Result<Table> {
    let columns = formula::columns(cx, table, &keys.0)?;
    columns.iter().try_for_each(keys::check)?;
    let directions = directions(&descending.0, columns.len())?;
    if table.rows() < 2 || columns.is_empty() {
        return Ok(table.clone());
    }
    let _order_memory = cx.reserve(4 * countable(table.rows())? as usize)?;
    let order = order(cx, columns, directions)?;
    let sorted = each(cx, table.columns(), |column| Whole::of(cx, &column)?.pick(cx, &order))?;
    beside(cx, &sorted)
}

fn check_keys(node: &mut Refinement<'_>) -> Result<()> {
    let terms = node.terms("keys");
    if let Some((term, key)) = terms.iter().find_map(|term| Some((term, term.key.as_ref()?))) {
        let error = Error::coded("unknown-argument", format!("there is no parameter `{key}`"));
        return Err(error.at(term.span).suggest(key, ["descending"]));
    }
    let count = terms.iter().flat_map(formula::items).count();
    node.constant("descending").map_or(Ok(()), |given| directions(given, count).map(drop))
}

/// Whether each of so many keys descends.
fn directions(given: &Value, count: usize) -> Result<Vec<bool>> {
    let truth = |value: &Value| if let Value::Bool(truth) = value { Some(*truth) } else { None };
    let all = match given {
        Value::List(items) => items.iter().map(truth).collect(),
        one => truth(one).map(|truth| vec![truth; count]),
    };
    all.filter(|all: &Vec<bool>| all.len() == count).ok_or_else(|| {
        let message = format!("`descending` must be true or false, or a list of {count} such");
        Error::coded("bad-argument", message)
    })
}
