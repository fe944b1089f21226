//! `row()` and offsets, which depend on where a row lies in the whole table.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};
use tidemill_engine::{Error, Refinement, Resources, Result, Term, Value};
use tidemill_expr::{Expr, ExprKind};

use crate::shape::CHUNK;
use crate::{Table, failed};

/// What formulas need of the chunks before the one in hand. A whole table has no past.
#[derive(Clone, Default)]
pub(crate) struct Past {
    /// How many rows they had.
    pub rows: usize,
    /// Their last rows, as far back as an offset reaches.
    tail: Option<Table>,
}

impl Past {
    /// That of a table which is given to an actor that keeps none.
    pub(super) fn of(table: &Table, formula: &Expr) -> Result<Self> {
        match table.first_row.and_then(|_| find(formula, &|part| offset(part).is_some())) {
            Some(part) => Err(refusal(part)),
            None => Ok(Past { rows: table.first_row.unwrap_or(0), tail: None }),
        }
    }

    /// That of the chunk after `chunk`, for formulas that look back by `reach` rows.
    pub(super) fn after(&self, resources: &Resources, chunk: &Table, reach: usize) -> Result<Self> {
        let rows = self.rows + chunk.rows();
        if reach == 0 {
            return Ok(Past { rows, tail: None });
        }
        let batches = self.tail.iter().chain([chunk]).flat_map(Table::batches).cloned();
        let all = Table::new(resources, Arc::clone(chunk.schema()), batches)?;
        Ok(Past { rows, tail: Some(all.slice(all.rows().saturating_sub(reach)..all.rows())) })
    }
}

/// The rows that an offset can reach.
pub(super) struct Surroundings<'a> {
    table: &'a Table,
    /// Each with the number of its first row.
    batches: Vec<(usize, &'a RecordBatch)>,
}

impl<'a> Surroundings<'a> {
    pub fn new(table: &'a Table, past: &'a Past) -> Self {
        let (tail, kept) =
            past.tail.as_ref().map_or((&[][..], 0), |tail| (tail.batches(), tail.rows()));
        let batches = numbered(tail.iter().chain(table.batches()), past.rows - kept);
        Surroundings { table, batches: batches.collect() }
    }

    /// `len` values of the column at `place`, from `by` rows after row `first` on.
    pub fn shifted(&self, place: usize, first: usize, len: usize, by: i64) -> Result<ArrayRef> {
        let data_type = self.table.schema().field(place).data_type();
        let start = first as i128 + i128::from(by);
        let (mut next, end) = (start, start + len as i128);
        let passed = self
            .batches
            .partition_point(|(first, batch)| (first + batch.num_rows()) as i128 <= start);
        let mut parts = Vec::new();
        for &(first, batch) in
            self.batches[passed..].iter().take_while(|(first, _)| (*first as i128) < end)
        {
            let first = first as i128;
            if next < first {
                parts.push(new_null_array(data_type, (first - next) as usize));
                next = first;
            }
            let count = end.min(first + batch.num_rows() as i128) - next;
            parts.push(batch.column(place).slice((next - first) as usize, count as usize));
            next += count;
        }
        if next < end {
            parts.push(new_null_array(data_type, (end - next) as usize));
        }
        let parts: Vec<&dyn Array> = parts.iter().map(|part| &**part).collect();
        arrow_select::concat::concat(&parts).map_err(failed)
    }
}

/// Each of `batches` with the number of its first row, counted from `next`.
pub(super) fn numbered<'a>(
    batches: impl Iterator<Item = &'a RecordBatch>,
    mut next: usize,
) -> impl Iterator<Item = (usize, &'a RecordBatch)> {
    batches.map(move |batch| {
        next += batch.num_rows();
        (next - batch.num_rows(), batch)
    })
}

/// The `-1` of `x[-1]`.
fn offset(expr: &Expr) -> Option<&Expr> {
    match &*expr.kind {
        ExprKind::Index(column, by)
            if matches!(*column.kind, ExprKind::Name(_) | ExprKind::Quoted(_)) =>
        {
            Some(by)
        }
        _ => None,
    }
}

fn constant_offset(expr: &Expr) -> Option<i64> {
    if let Value::Int(by) = offset(expr)?.as_constant()? { Some(*by) } else { None }
}

/// How many rows a formula looks back, if it has an offset.
pub(super) fn reach(formula: &Expr) -> Option<usize> {
    let own = constant_offset(formula).map(|by| by.min(0).unsigned_abs() as usize);
    formula.children().map(reach).fold(own, Option::max)
}

fn find<'e>(expr: &'e Expr, is_it: &dyn Fn(&Expr) -> bool) -> Option<&'e Expr> {
    if is_it(expr) { Some(expr) } else { expr.children().find_map(|child| find(child, is_it)) }
}

/// Its first `row()` or offset. A name that an edge leads to is a list, and no column.
fn positional(term: &Term) -> Option<&Expr> {
    find(&term.expr, &|part| match &*part.kind {
        ExprKind::Call(name, _) => &**name == "row",
        _ => offset(part).is_some() && !indexes_edge(term, part),
    })
}

fn indexes_edge(term: &Term, part: &Expr) -> bool {
    let list = part.children().next();
    list.is_some_and(
        |list| matches!(&*list.kind, ExprKind::Name(name) if term.wired.contains(name)),
    )
}

/// Whether a formula has `row()` or an offset.
pub(crate) fn is_positional(term: &Term) -> bool {
    positional(term).is_some()
}

/// In `refine`: on chunks, refuses `row()` and offsets in the formulas of these parameters.
pub fn refuse_positions(node: &Refinement<'_>, parameters: &[&str]) -> Result<()> {
    let mut terms = parameters.iter().flat_map(|parameter| node.terms(parameter));
    let part = terms.find_map(positional).filter(|_| *node.input(0) == CHUNK);
    part.map_or(Ok(()), |part| Err(refusal(part)))
}

fn refusal(part: &Expr) -> Error {
    Error::coded(
        "needs-table",
        format!("`{part}` depends on other chunks, which this actor does not see"),
    )
    .at(part.span)
    .help("make it a column first, with `table.derive`")
}

/// The same for an actor that keeps a [`Past`] of the chunks that it gives: refuses only the offsets
/// that are not known to look back.
pub(crate) fn refuse_looking_ahead(node: &Refinement<'_>, parameters: &[&str]) -> Result<()> {
    let is_chunked = node.signature.outputs[0].ty == CHUNK;
    let mut terms =
        parameters.iter().flat_map(|parameter| node.terms(parameter)).filter(|_| is_chunked);
    let is_ahead = |term: &Term, part: &Expr| {
        offset(part).is_some()
            && !indexes_edge(term, part)
            && constant_offset(part).is_none_or(|by| by > 0)
    };
    let Some(part) = terms.find_map(|term| find(&term.expr, &|part| is_ahead(term, part))) else {
        return Ok(());
    };
    let message = format!("`{part}` may lie in a chunk that has not been read yet");
    let help =
        "on chunks an offset is a constant that looks back, as in `x[-1]`; or read the whole table";
    Err(Error::coded("needs-table", message).at(part.span).help(help))
}
