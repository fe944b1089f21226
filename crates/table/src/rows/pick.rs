//! Actors that keep some of the rows.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use tidemill_engine::{
    Actor, Batch, Context, Error, Pause, Progress, Refinement, Result, Setup, Term, actor,
};

use super::{give, stepping, the_table};
use crate::formula::{self, keep};
use crate::{Table, shape};

/// Keeps the rows in which a condition is true, as in `table.filter(a > 2 && e < 0.1)`.
///
/// A row in which the condition is missing is dropped.
#[actor("table.filter", inputs(table = "A table, or chunks."), outputs(out), refine = refine_filter)]
fn filter(
    node: &Setup<'_>,
    /// A formula that gives true or false.
    condition: Term,
) -> Actor {
    let remembers = shape::is_chunked(node) && formula::is_positional(&condition);
    stepping(remembers, move |cx, table, pasts| {
        formula::derive(cx, table, &[], Some(&condition), pasts)
    })
}

fn refine_filter(node: &mut Refinement<'_>) -> Result<()> {
    shape::by_rows(node)?;
    formula::refuse_looking_ahead(node, &["condition"])
}

/// Keeps one row in so many, or a random share of the rows.
///
/// Which rows stay depends only on their numbers and the seed.
#[actor("table.thin", inputs(table = "A table, or chunks."), outputs(out), refine = refine_thin)]
fn thin(
    node: &Setup<'_>,
    /// Keeps rows 0, `every`, 2 `every` and so on.
    #[param(min = 1)]
    every: Option<usize>,
    /// In place of that, the chance that each row is kept.
    #[param(min = 0.0, max = 1.0)]
    fraction: Option<f64>,
    /// Decides which rows that chance picks.
    #[param(default = 0)]
    seed: u64,
) -> Actor {
    let chosen = move |first: usize, len: usize| match (every, fraction) {
        (Some(every), _) => {
            let mut bits = BooleanBufferBuilder::new(len);
            bits.append_n(len, false);
            ((every - first % every) % every..len)
                .step_by(every)
                .for_each(|row| bits.set_bit(row, true));
            bits.finish()
        }
        (_, fraction) => {
            let (below, start) =
                ((fraction.unwrap_or(1.0) * (1u64 << 53) as f64) as u64, mix(seed));
            BooleanBuffer::collect_bool(len, |row| {
                mix(start.wrapping_add((first + row) as u64)) >> 11 < below
            })
        }
    };
    stepping(shape::is_chunked(node), move |cx, table, seen: &mut usize| {
        let pick = |first, batch: &RecordBatch| keep(cx, batch, &chosen(first, batch.num_rows()));
        let batches = formula::each_batch(cx, table, *seen, &pick)?;
        *seen += table.rows();
        Table::new(cx, Arc::clone(table.schema()), batches)
    })
}

/// Output `n` of the SplitMix64 generator, which needs none of those before it.
fn mix(n: u64) -> u64 {
    let mut bits = n.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for (shift, factor) in [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)] {
        bits = (bits ^ bits >> shift).wrapping_mul(factor);
    }
    bits
}

fn refine_thin(node: &mut Refinement<'_>) -> Result<()> {
    if node.has("every") == node.has("fraction") {
        return Err(Error::coded("bad-argument", "it takes either `every` or `fraction`")
            .help("write `table.thin(10)` or `table.thin(fraction: 0.1)`"));
    }
    shape::by_rows(node)
}

/// Keeps the first rows. Of chunks, no more are read than it needs.
#[actor("table.head", inputs(table = "A table, or chunks."), outputs(out), refine = shape::by_rows)]
fn head(
    node: &Setup<'_>,
    /// How many rows, at most.
    #[param(default = 10)]
    count: usize,
) -> Actor {
    if !shape::is_chunked(node) {
        return stepping(false, move |_, table, ()| Ok(table.slice(0..count)));
    }
    let start = move || {
        let mut left = count;
        move |_: &Context<'_>, inputs: &mut [Batch]| {
            let rows = the_table(&inputs[0])?.slice(0..left);
            left -= rows.rows();
            let pause = (left == 0).then_some(Pause::Ended);
            Ok(give(rows).after(Progress { fired: 1, pause, ..Progress::default() }))
        }
    };
    Actor::with_state(start).may_end()
}
