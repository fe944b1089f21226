//! Aggregates for each of a growing number of groups, from rows that come in order.
//!
//! An aggregate meets the values of a group one by one in the order of their rows. So no result
//! depends on threads, batches or chunks.

mod accumulators;
mod folds;
pub(super) mod moments;
mod plan;

use std::sync::Arc;

use accumulators::Accumulator;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, NullArray};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use fearless_simd::{Level, dispatch};
pub(super) use plan::{Plan, has_aggregate};
use tidemill_engine::{Context, Error, Resources, Result};

use super::each;
use super::keys::{NONE, cast};
use crate::{Column, Table, formula};

/// The aggregates of one [`Plan`], as far as the rows have come.
pub(super) struct Aggregates {
    plan: Arc<Plan>,
    /// One for each call of the plan, once the type of its values is known.
    running: Vec<(DataType, Box<dyn Accumulator>)>,
}

/// The column that each aggregate reads, if any, and the rows in each batch.
pub(super) struct Inputs(Vec<Option<Column>>, Vec<usize>);

impl Aggregates {
    pub fn new(plan: Arc<Plan>) -> Self {
        Aggregates { plan, running: Vec::new() }
    }

    /// The values that each aggregate reads in the next rows.
    pub fn inputs(&mut self, cx: &Context<'_>, table: &Table) -> Result<Inputs> {
        let mut inputs = Vec::new();
        for (at, call) in self.plan.calls.iter().enumerate() {
            let input = call.values.as_ref().map(|term| formula::column(cx, table, term));
            let input = input.transpose()?;
            let data_type = input.as_ref().map_or(DataType::Null, |input| input.data_type.clone());
            if at == self.running.len() {
                let started = accumulators::start(cx, call, input.as_ref());
                self.running.push((data_type.clone(), started.map_err(|e| e.at(call.span))?));
            }
            if self.running[at].0 != data_type {
                let message = "the type of these values changes from one chunk to the next";
                return Err(Error::coded("type-mismatch", message).at(call.span));
            }
            inputs.push(input);
        }
        Ok(Inputs(inputs, table.batches().iter().map(|batch| batch.num_rows()).collect()))
    }

    /// Takes the batches of `inputs` from `first` on, as many as `numbers` has. That gives the
    /// group of each row, or [`NONE`] to leave it out. Without it, all rows are in group 0.
    pub fn add(
        &mut self,
        cx: &Resources,
        Inputs(inputs, lengths): &Inputs,
        first: usize,
        groups: usize,
        numbers: Option<&[Vec<u32>]>,
    ) -> Result<()> {
        let parts = first..numbers.map_or(lengths.len(), |numbers| first + numbers.len());
        let each_call = each(cx, self.running.iter_mut().zip(inputs), |((_, running), input)| {
            running.grow(cx, groups)?;
            for part in parts.clone() {
                cx.keep_going()?;
                let (rows, numbers) = (lengths[part], numbers.map(|all| &all[part - first][..]));
                let Some(values) = input.as_ref().map(|input| &input.parts[part]) else {
                    running.add(cx, numbers, &(Arc::new(NullArray::new(rows)) as ArrayRef))?;
                    continue;
                };
                let kept = presence(values)?.map(|present| {
                    let mut kept = numbers.map_or_else(|| vec![0; rows], <[u32]>::to_vec);
                    (!present.inner()).set_indices().for_each(|row| kept[row] = NONE);
                    kept
                });
                running.add(cx, kept.as_deref().or(numbers), values)?;
            }
            Ok(())
        });
        each_call.map(drop)
    }

    /// A row for each group: its `keys`, and then the formulas of the plan.
    pub fn finish(self, cx: &Context<'_>, keys: Vec<(String, ArrayRef)>) -> Result<Table> {
        let shown = keys.len();
        let calls = self.plan.calls.iter().zip(self.running);
        let results = each(cx, calls, |(call, (_, running))| {
            Ok((call.name.clone(), running.finish(cx).map_err(|error| error.at(call.span))?))
        })?;
        let known = Table::from_arrays(cx, keys.into_iter().chain(results))?;
        let mut columns: Vec<Column> = known.columns().take(shown).collect();
        for term in &self.plan.results {
            columns.push(formula::evaluate(cx, &known, term)?);
        }
        Table::from_columns(cx, &columns)
    }
}

/// Numbers as `f64`, with anything in place of a missing one.
pub(super) fn reals(values: &ArrayRef) -> Result<ScalarBuffer<f64>> {
    Ok(match values.as_primitive_opt::<Int64Type>() {
        Some(wholes) => {
            wholes.values().iter().map(|&whole| whole as f64).collect::<Vec<_>>().into()
        }
        None => cast(values, &DataType::Float64)?.as_primitive::<Float64Type>().values().clone(),
    })
}

/// Which values are neither missing nor NaN, unless all are.
pub(super) fn presence(values: &ArrayRef) -> Result<Option<NullBuffer>> {
    let mut present = values.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    if values.data_type().is_floating() {
        let reals = reals(values)?;
        let nans = dispatch!(Level::new(), _simd => reals.iter().filter(|x| x.is_nan()).count());
        if nans > 0 {
            let numbers = BooleanBuffer::collect_bool(reals.len(), |row| !reals[row].is_nan());
            present = NullBuffer::union(present.as_ref(), Some(&numbers.into()));
        }
    }
    Ok(present)
}
