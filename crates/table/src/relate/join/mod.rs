//! `table.join` and `table.select`.

mod pairs;
mod right;

use arrow_array::BooleanArray;
use arrow_buffer::BooleanBuffer;
use right::{On, Remembered};
use std::sync::Arc;
use tidemill_engine::{
    Actor, Batch, Context, Error, Refinement, Resources, Result, Setup, Term, Token, Value, Worker,
    actor, choice,
};

use super::each;
use super::keys::NONE;
use super::lookup::KeySet;
use crate::{Column, Table, failed, formula, shape};

choice! {
    /// Which rows without a match a join keeps.
    pub enum How { Inner = "inner", Left = "left", Full = "full" }
}

/// Pairs each row of `left` with each row of `right` that has the same key.
///
/// The result has the columns of `left`, and then those of `right` but for its keys. Its rows are
/// in the order of `left`, and the matches of one row in the order of `right`. A missing key
/// matches nothing. Numbers of different types match where they are exactly equal.
#[actor(
    "table.join",
    inputs(left = "A table, or chunks of one unless the join is full.", right = "A table."),
    outputs(out),
    refine = check_join
)]
fn join(
    setup: &Setup<'_>,
    /// The key: a column, a formula or a list of those.
    on: Term,
    /// The key in `right`, where that differs.
    right_on: Option<Term>,
    /// `"inner"` keeps only pairs. `"left"` also keeps the rows of `left` that have no match, and
    /// `"full"` then adds those of `right`.
    #[param(default = "inner", structural)]
    how: How,
    /// Is added to the name of a column of `right` that `left` has too.
    #[param(default = "_right")]
    suffix: Arc<str>,
) -> Result<Actor> {
    let (on, is_chunked) = (On::new(on, right_on), shape::is_chunked(setup));
    Ok(on_both(setup, move || {
        let (on, suffix, mut known) = (on.clone(), Arc::clone(&suffix), Remembered::default());
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let (left, right) = both(inputs)?;
            let keys = on.left(cx, left)?;
            let prepare = |right: &Table, right_keys: &[Column]| {
                pairs::Right::new(cx, &on, left, (right, right_keys), &suffix)
            };
            // One small table need not pay for an index of all of a large one.
            let is_alone = !is_chunked && cx.firings().start == 0;
            let joined = if is_alone && how != How::Full && right.rows() / 4 > left.rows() {
                let mut right_keys = on.right(cx, right, &keys)?;
                let kept = matching(cx, &KeySet::new(cx, &keys)?, &right_keys, false)?;
                for key in &mut right_keys {
                    let alone = Table::from_columns(cx, std::slice::from_ref(key))?;
                    *key = keep(cx, &alone, &kept)?.column_at(0);
                }
                prepare(&keep(cx, right, &kept)?, &right_keys)?.join(cx, left, &keys, how)
            } else {
                let right = known.get(cx, &on, (left, &keys), right, &prepare)?;
                right.join(cx, left, &keys, how)
            };
            Ok([Batch::new(vec![joined?])].into())
        }
    }))
}

/// Keeps the rows of `left` whose key is in `right`, each once and in their order.
///
/// With the bodies that ever had `e > 0.5` as `right`, `table.select(on: id)` gives their whole
/// histories. Keys match as in `table.join`.
#[actor(
    "table.select",
    inputs(left = "The table to pick from, or chunks of it.", right = "The table of keys."),
    outputs(out),
    refine = check_sides
)]
fn select(
    setup: &Setup<'_>,
    /// The key: a column, a formula or a list of those.
    on: Term,
    /// The key in `right`, where that differs.
    right_on: Option<Term>,
    /// Whether to keep all the other rows instead, among them those whose key is missing.
    #[param(default = false)]
    invert: bool,
) -> Result<Actor> {
    let on = On::new(on, right_on);
    Ok(on_both(setup, move || {
        let (on, mut known) = (on.clone(), Remembered::default());
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let (left, right) = both(inputs)?;
            let keys = on.left(cx, left)?;
            let set = known.get(cx, &on, (left, &keys), right, &|_, keys| KeySet::new(cx, keys))?;
            let kept = keep(cx, left, &matching(cx, set, &keys, invert)?)?;
            Ok([Batch::new(vec![kept])].into())
        }
    }))
}

/// One worker takes all chunks, so that the index of `right` is made once.
fn on_both<W: Worker>(setup: &Setup<'_>, start: impl Fn() -> W + Send + Sync + 'static) -> Actor {
    if shape::is_chunked(setup) { Actor::with_state(start) } else { Actor::new(start) }
}

fn both(inputs: &[Batch]) -> Result<(&Table, &Table)> {
    Ok((&inputs[0].tokens()?[0], &inputs[1].tokens()?[0]))
}

fn check_sides(node: &mut Refinement<'_>) -> Result<()> {
    shape::by_rows(node)?;
    formula::refuse_positions(node, &["on"])?;
    node.signature.inputs[1].ty = Table::token_type();
    let count = |name| node.terms(name).iter().flat_map(formula::items).count();
    let (left, right) = (count("on"), count("right_on"));
    if left == 0 {
        return Err(Error::coded("bad-argument", "`on` must name at least one key"));
    }
    if node.has("right_on") && left != right {
        let message = format!("`on` and `right_on` must be equally long, not {left} and {right}");
        return Err(Error::coded("bad-argument", message));
    }
    Ok(())
}

fn check_join(node: &mut Refinement<'_>) -> Result<()> {
    check_sides(node)?;
    if shape::takes_chunks(node)? && node.constant("how") == Some(&Value::Text("full".into())) {
        let error = Error::coded("type-mismatch", "a full join cannot take chunks");
        return Err(error.help("use `how: \"left\"`, or put `table.collect()` before it"));
    }
    Ok(())
}

/// For each part of `keys`, whether each row's key is in `set`.
fn matching(
    resources: &Resources,
    set: &KeySet,
    keys: &[Column],
    invert: bool,
) -> Result<Vec<BooleanArray>> {
    each(resources, 0..keys[0].parts.len(), |part| {
        let found = set.find(keys, part)?;
        Ok(BooleanBuffer::collect_bool(found.len(), |row| (found[row] == NONE) == invert).into())
    })
}

fn keep(resources: &Resources, table: &Table, masks: &[BooleanArray]) -> Result<Table> {
    let batches = each(resources, table.batches().iter().zip(masks), |(batch, mask)| {
        let kept = arrow_select::filter::filter_record_batch(batch, mask).map_err(failed)?;
        Table::batch(resources, table.schema(), kept.columns().to_vec(), kept.num_rows())
    })?;
    Table::new(resources, Arc::clone(table.schema()), batches)
}
