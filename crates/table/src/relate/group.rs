//! `table.group`.

use std::sync::Arc;

use tidemill_engine::{
    Actor, Context, Error, Refinement, Resources, Result, Setup, Term, Terms, actor,
};

use super::gather::{detached, picks, take};
use super::keys::{self, NONE, Numbered, Numbering};
use super::summary::{Aggregates, Plan};
use super::{Held, at_once};
use crate::formula::title;
use crate::shape::{self, Summary};
use crate::{Column, Table, formula};

/// Sums up the rows that share a key: `table.group(by: year, n: count(), m: mean(x))`.
///
/// The result has a row for each group, in order of first appearance: the keys, and then the
/// aggregates. A missing key is a group of its own.
///
/// The aggregates are `count()`, `count(x)`, `sum`, `mean`, `sd`, `variance`, `min`, `max`, `median`,
/// `quantile(x, 0.9)`, `first`, `last`, `distinct` and `circular_mean`. They skip missing values and
/// NaN.
#[actor("table.group", inputs(table = "A table, or chunks of one."), outputs(out), refine = check)]
fn group(
    setup: &Setup<'_>,
    /// The new columns, each a formula of aggregates and keys, as in `span: max(a) - min(a)`.
    /// Without any, there is a `count`.
    aggregates: Option<Terms>,
    /// The key: a column, a formula or a list of those. Without it, all rows are one group.
    by: Option<Term>,
) -> Result<Actor> {
    let by: Arc<[Term]> = by.iter().flat_map(formula::items).collect();
    let plan = Arc::new(plan(&aggregates.unwrap_or_default().0, &by)?);
    Ok(shape::summary(setup, move || Grouping {
        by: Arc::clone(&by),
        numbering: Numbering::new(by.len().max(1)),
        keys: Vec::new(),
        memory: Held::default(),
        aggregates: Aggregates::new(Arc::clone(&plan)),
    }))
}

fn plan(aggregates: &[Term], by: &[Term]) -> Result<Plan> {
    Plan::new(aggregates, &by.iter().map(title).collect::<Vec<_>>())
}

fn check(node: &mut Refinement<'_>) -> Result<()> {
    shape::sums_up(node)?;
    formula::refuse_positions(node, &["aggregates", "by"])?;
    let by: Vec<Term> = node.terms("by").iter().flat_map(formula::items).collect();
    plan(node.terms("aggregates"), &by).map(drop)
}

struct Grouping {
    by: Arc<[Term]>,
    numbering: Numbering,
    /// The keys of the groups so far.
    keys: Vec<Column>,
    memory: Held,
    aggregates: Aggregates,
}

impl Summary for Grouping {
    fn add(&mut self, cx: &Context<'_>, rows: &Table) -> Result<()> {
        let inputs = self.aggregates.inputs(cx, rows)?;
        if self.by.is_empty() {
            return self.aggregates.add(cx, &inputs, 0, 1, None);
        }
        let columns = formula::columns(cx, rows, &self.by)?;
        if self.keys.is_empty() {
            let empty = |column: &Column| Column { parts: Vec::new(), ..column.clone() };
            self.keys = columns.iter().map(empty).collect();
        }
        if !columns.iter().map(Column::field).eq(self.keys.iter().map(Column::field)) {
            return Err(Error::coded(
                "type-mismatch",
                "the keys change from one chunk to the next",
            ));
        }
        columns.iter().try_for_each(keys::check)?;
        // The keys of a few batches are numbered while the aggregates take those before.
        let (count, stride) = (rows.batches().len(), 4 * cx.threads());
        let (mut first, mut numbered) = (0, None::<Numbered>);
        for start in (0..count).step_by(stride).chain([count]) {
            let window = |column: &Column| Column {
                name: column.name.clone(),
                data_type: column.data_type.clone(),
                parts: column.parts[start..count.min(start + stride)].to_vec(),
            };
            let window: Vec<Column> = columns.iter().map(window).collect();
            let groups = self.numbering.len();
            let numbers = numbered.as_ref().map_or(&[][..], |numbered| &numbered.numbers);
            let (next, ()) = at_once(
                cx,
                || {
                    let found = self.numbering.add(cx, &window)?;
                    keep_keys(cx, &window, &found, &mut self.keys, &mut self.memory)?;
                    Ok(found)
                },
                || self.aggregates.add(cx, &inputs, first, groups, Some(numbers)),
            )?;
            (first, numbered) = (start, Some(next));
        }
        Ok(())
    }

    fn finish(self, cx: &Context<'_>) -> Result<Table> {
        drop(self.numbering);
        let keys = self.keys.into_iter().map(|key| Ok((key.name.clone(), key.joined()?)));
        let keys = keys.collect::<Result<_>>()?;
        drop(self.memory);
        self.aggregates.finish(cx, keys)
    }
}

/// Adds the keys that first appear in `columns` to those that are `known`.
fn keep_keys(
    resources: &Resources,
    columns: &[Column],
    found: &Numbered,
    known: &mut [Column],
    memory: &mut Held,
) -> Result<()> {
    for (part, rows) in found.firsts.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
        for (known, column) in known.iter_mut().zip(columns) {
            // What lies under a missing value must not show in a written file.
            let values = &column.parts[part];
            let rows =
                rows.iter().map(|&row| if values.is_null(row as usize) { NONE } else { row });
            let new = detached(take(values, &picks(rows.collect()))?);
            memory.add(resources, new.get_array_memory_size())?;
            known.parts.push(new);
        }
    }
    Ok(())
}
