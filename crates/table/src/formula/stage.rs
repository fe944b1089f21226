//! Runs formulas over a table, with its batches shared among threads.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use tidemill_engine::{Context, Error, Result, Term};
use tidemill_expr::Expr;

use super::arrays::rows_with;
use super::node::{Form, Node, Rows};
use super::plan::{plan, truth};
use super::position::{Past, Surroundings, numbered, reach};
use super::{keep, title};
use crate::{Column, Table};

/// Formulas that all run on one batch before the next, while it is in the cache. Each sees the
/// columns of those before it.
struct Stage<'a> {
    table: &'a Table,
    fields: Vec<Field>,
    /// Each with the place of the column that it gives.
    steps: Vec<(usize, Node)>,
    condition: Option<Node>,
    /// How far they look back.
    reach: usize,
}

impl<'a> Stage<'a> {
    fn new(table: &'a Table) -> Self {
        Stage { table, fields: fields(table), steps: Vec::new(), condition: None, reach: 0 }
    }

    /// Adds a formula. Only the first may have an offset, and only the last be a condition.
    fn add(&mut self, cx: &Context<'_>, term: &Term, is_condition: bool) -> Result<()> {
        let formula = bind(cx, term, &self.fields)?;
        let node = plan(&formula, &self.fields)?;
        self.reach = self.reach.max(reach(&formula).unwrap_or(0));
        if is_condition {
            self.condition = Some(truth(node, "a filter", &formula)?);
            return Ok(());
        }
        let name = title(term);
        let place = self.fields.iter().position(|field| *field.name() == name);
        let place = place.unwrap_or(self.fields.len());
        put(&mut self.fields, place, Field::new(name, node.data_type.clone(), true));
        self.steps.push((place, node));
        Ok(())
    }

    /// The table with their columns, in the rows that the condition keeps.
    fn run(&self, cx: &Context<'_>, past: &Past) -> Result<Table> {
        let schema = match self.steps[..] {
            [] => Arc::clone(self.table.schema()),
            _ => Arc::new(Schema::new(self.fields.clone())),
        };
        let around = &Surroundings::new(self.table, past);
        let batches = each_batch(cx, self.table, past.rows, &|first, batch| {
            let (mut columns, len) = (batch.columns().to_vec(), batch.num_rows());
            let evaluate = |node: &Node, columns: &[ArrayRef]| {
                node.evaluate(&Rows { cx, columns, first, len, around }, None)
            };
            for (place, node) in &self.steps {
                let values = evaluate(node, &columns)?;
                put(&mut columns, *place, values);
            }
            let batch = match self.steps[..] {
                [] => batch.clone(),
                _ => Table::batch(cx, &schema, columns, len)?,
            };
            match &self.condition {
                Some(node) => keep(cx, &batch, &rows_with(&evaluate(node, batch.columns())?, true)),
                None => Ok(batch),
            }
        })?;
        Table::new(cx, schema, batches)
    }
}

/// One formula's column.
pub(super) fn column(cx: &Context<'_>, table: &Table, term: &Term) -> Result<Column> {
    let fields = fields(table);
    let formula = bind(cx, term, &fields)?;
    let (node, past, name) = (plan(&formula, &fields)?, Past::of(table, &formula)?, title(term));
    if let Form::Column(place) = node.form {
        return Ok(Column { name, ..table.column_at(place) });
    }
    let schema = Arc::new(Schema::new(vec![Field::new(&name, node.data_type.clone(), true)]));
    let around = Surroundings::new(table, &past);
    let batches = each_batch(cx, table, past.rows, &|first, batch| {
        let rows =
            Rows { cx, columns: batch.columns(), first, len: batch.num_rows(), around: &around };
        Table::batch(cx, &schema, vec![node.evaluate(&rows, None)?], rows.len)
    })?;
    let parts: Vec<ArrayRef> = batches.iter().map(|batch| Arc::clone(batch.column(0))).collect();
    Ok(Column { name, data_type: node.data_type, parts })
}

/// `table` with a column for each of `terms`, in the rows where `condition` is then true. `pasts`
/// start empty, and are then for the next chunk.
pub(crate) fn derive(
    cx: &Context<'_>,
    table: &Table,
    terms: &[Term],
    condition: Option<&Term>,
    pasts: &mut Vec<Past>,
) -> Result<Table> {
    let steps: Vec<(usize, &Term)> = terms.iter().chain(condition).enumerate().collect();
    let mut table = table.clone();
    // An offset reads other batches, so the columns before it must be whole.
    for (at, steps) in steps.chunk_by(|_, (_, next)| !super::is_positional(next)).enumerate() {
        pasts.resize(pasts.len().max(at + 1), Past::default());
        let mut stage = Stage::new(&table);
        for &(step, term) in steps {
            stage.add(cx, term, step == terms.len())?;
        }
        let derived = stage.run(cx, &pasts[at])?;
        pasts[at] = pasts[at].after(cx, &table, stage.reach)?;
        table = derived;
    }
    Ok(table)
}

/// What `work` makes of each batch and the number of its first row, counted from `first`.
pub(crate) fn each_batch(
    cx: &Context<'_>,
    table: &Table,
    first: usize,
    work: &(dyn Fn(usize, &RecordBatch) -> Result<RecordBatch> + Sync),
) -> Result<Vec<RecordBatch>> {
    let mut results = vec![None; table.batches().len()];
    cx.split(
        numbered(table.batches().iter(), first).zip(&mut results),
        |((first, batch), result)| work(first, batch).map(|made| *result = Some(made)),
    )?;
    Ok(results.into_iter().flatten().collect())
}

fn fields(table: &Table) -> Vec<Field> {
    table.schema().fields().iter().map(|field| Field::clone(field)).collect()
}

fn put<T>(items: &mut Vec<T>, place: usize, item: T) {
    match items.get_mut(place) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

/// A term's formula in this firing. A parameter or loop variable must not hide a column unseen.
fn bind(cx: &Context<'_>, term: &Term, fields: &[Field]) -> Result<Expr> {
    let mut used = term.captured.iter().chain(term.parameters.iter().map(|(name, _)| name));
    let Some(name) = used.find(|name| fields.iter().any(|field| **field.name() == ***name)) else {
        return cx.formula(term);
    };
    let (other, way_out) = match &**name {
        "pi" => ("a constant", "write `acos(-1)` for the constant".into()),
        _ => ("a parameter or loop variable", format!("give the other `{name}` a new name")),
    };
    let message = format!("`{name}` is both a column and {other}");
    let help = format!("put it in backticks for the column, or else {way_out}");
    Err(Error::coded("ambiguous-name", message).at(term.span).help(help))
}
