//! Actors that turn streams into a table.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, StringViewArray,
    new_empty_array, types,
};
use arrow_schema::DataType;
use tidemill_engine::{
    Actor, Batch, Complex32, Context, Error, Firing, Outputs, Refinement, Result, Scalar, Setup,
    Terms, Token, Type, Worker, actor,
};

use super::columns::names;
use super::give;
use crate::shape::{self, CHUNK};
use crate::{BATCH_ROWS, Table, failed, formula, stack};

/// Turns finite streams into one table, as in `[time, level] -> table.collect(t, level)`.
///
/// Each stream of numbers, truth values or text gives a column. A frame gives one for each channel,
/// and a complex sample two. The table is as long as the shortest stream. One stream of tables or
/// of chunks gives all their rows, as `table.concat` would.
#[actor("table.collect", inputs(streams = "Any number of streams."), outputs(out), refine = refine_collect)]
fn collect(
    node: &Setup<'_>,
    /// A name for each column. Without any, they are `c0`, `c1` and so on.
    columns: Option<Terms>,
) -> Result<Actor> {
    let types: Vec<Type> = node.signature().inputs.iter().map(|port| port.ty.clone()).collect();
    if is_table(&types[0]) {
        return Ok(shape::summary(node, || Stacked(Vec::new())));
    }
    let names = names(&columns.unwrap_or_default().0)?;
    Ok(Actor::with_state(move || Collector {
        names: names.clone(),
        types: types.clone(),
        ..Collector::default()
    }))
}

fn is_table(ty: &Type) -> bool {
    *ty == CHUNK || *ty == Table::token_type()
}

fn refine_collect(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.firing = Firing::Aggregate;
    node.signature.outputs[0].ty = Table::token_type();
    node.signature.inputs[0].variadic = true;
    if node.input_count() == 1 && is_table(node.input(0)) && node.terms("columns").is_empty() {
        node.signature.inputs[0].ty = node.input(0).clone();
        return Ok(());
    }
    refine_streams(node)
}

/// Checks the streams against the names, as far as their types are known.
fn refine_streams(node: &Refinement<'_>) -> Result<()> {
    let names = names(node.terms("columns"))?;
    let types: Vec<Type> = (0..node.input_count()).map(|input| node.input(input).clone()).collect();
    if let Some(ty) =
        types.iter().find(|ty| !matches!(ty, Type::Any | Type::Text) && ty.signal().is_none())
    {
        return Err(unfit(&format!("`{ty}`")));
    }
    if types.is_empty() || types.contains(&Type::Any) {
        Ok(())
    } else {
        titles(&names, empty(&types).len()).map(drop)
    }
}

fn unfit(what: &str) -> Error {
    Error::coded(
        "type-mismatch",
        format!("a column takes numbers, truth values or text, not {what}"),
    )
}

/// Turns streams into the chunks of a table, which can be written as they come.
///
/// The columns are those that `table.collect` would give.
#[actor("table.pack", inputs(streams = "Any number of streams."), outputs(out), refine = refine_pack)]
fn pack(
    /// A name for each column. Without any, they are `c0`, `c1` and so on.
    columns: Option<Terms>,
    /// The rows in a chunk. The last may have fewer.
    #[param(min = 1, default = 65536, structural)]
    _chunk: usize,
) -> Result<Actor> {
    let names = names(&columns.unwrap_or_default().0)?;
    let start = move || {
        let names = names.clone();
        move |cx: &Context<'_>, inputs: &mut [Batch]| Ok(give(table(cx, &names, arrays(inputs)?)?))
    };
    Ok(Actor::new(start).takes_short_firing())
}

fn refine_pack(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].rate = node.rate("chunk")?;
    (node.signature.inputs[0].variadic, node.signature.outputs[0].ty) = (true, CHUNK);
    refine_streams(node)
}

struct Stacked(Vec<Table>);

impl shape::Summary for Stacked {
    fn add(&mut self, _: &Context<'_>, rows: &Table) -> Result<()> {
        self.0.push(rows.clone());
        Ok(())
    }

    fn finish(self, cx: &Context<'_>) -> Result<Table> {
        stack::stack(cx, &self.0)
    }
}

#[derive(Default)]
struct Collector {
    names: Vec<String>,
    types: Vec<Type>,
    full: Vec<Table>,
    /// The columns of each call since, and the rows in all of them.
    recent: Vec<Vec<ArrayRef>>,
    rows: usize,
}

impl Collector {
    /// Joins what came in small batches, so that the table has large ones.
    fn flush(&mut self, cx: &Context<'_>) -> Result<()> {
        let joined = |column: usize| {
            let parts: Vec<&dyn Array> =
                self.recent.iter().map(|columns| &*columns[column]).collect();
            arrow_select::concat::concat(&parts).map_err(failed)
        };
        let columns = (0..self.recent[0].len()).map(joined).collect::<Result<_>>()?;
        self.full.push(table(cx, &self.names, columns)?);
        (self.recent, self.rows) = (Vec::new(), 0);
        Ok(())
    }
}

impl Worker for Collector {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let columns = arrays(inputs)?;
        let is_like = |last: &Vec<ArrayRef>| {
            last.iter()
                .map(|array| array.data_type())
                .eq(columns.iter().map(|array| array.data_type()))
        };
        if self.rows + columns[0].len() > BATCH_ROWS && self.rows > 0
            || !self.recent.last().is_none_or(is_like)
        {
            self.flush(cx)?;
        }
        self.rows += columns[0].len();
        self.recent.push(columns);
        Ok(Outputs::default())
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        if self.recent.is_empty() {
            self.recent.push(empty(&self.types));
        }
        self.flush(cx)?;
        Ok(give(stack::stack(cx, &self.full)?))
    }
}

fn titles(names: &[String], count: usize) -> Result<Vec<String>> {
    match names.len() {
        0 => Ok((0..count).map(|at| format!("c{at}")).collect()),
        given if given == count => Ok(names.to_vec()),
        given => {
            Err(Error::coded("bad-argument", format!("it has {given} names for {count} columns"))
                .note("each channel is a column, and a complex one is two"))
        }
    }
}

fn table(cx: &Context<'_>, names: &[String], columns: Vec<ArrayRef>) -> Result<Table> {
    Table::from_arrays(cx, titles(names, columns.len())?.into_iter().zip(columns))
}

/// The columns of streams of these types that bring nothing.
fn empty(types: &[Type]) -> Vec<ArrayRef> {
    let columns = |ty: &Type| {
        let (data_type, count) =
            match ty.signal().map(|frame| (frame.element, usize::from(frame.channels))) {
                Some((Scalar::C32, channels)) => (DataType::Float32, 2 * channels),
                Some((element, channels)) => (formula::type_of(element), channels),
                None => (if *ty == Type::Text { DataType::Utf8View } else { DataType::Null }, 1),
            };
        vec![new_empty_array(&data_type); count]
    };
    types.iter().flat_map(columns).collect()
}

/// A column for each channel of each input, as long as the shortest input.
fn arrays(inputs: &[Batch]) -> Result<Vec<ArrayRef>> {
    fn numbers<T: ArrowPrimitiveType<Native: Token>>(batch: &Batch) -> Option<Vec<ArrayRef>> {
        Some(apart(batch.tokens().ok()?, batch.channels(), primitive::<T>))
    }
    fn primitive<T: ArrowPrimitiveType>(values: Vec<T::Native>) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), None))
    }
    type Reader = fn(&Batch) -> Option<Vec<ArrayRef>>;
    let readers: [Reader; 13] = [
        numbers::<types::Float32Type>,
        numbers::<types::Float64Type>,
        numbers::<types::Int64Type>,
        |batch| {
            let parts = bytemuck::cast_slice(batch.tokens::<Complex32>().ok()?);
            Some(apart(parts, 2 * batch.channels(), primitive::<types::Float32Type>))
        },
        |batch| {
            Some(apart(batch.tokens::<bool>().ok()?, batch.channels(), |truths| {
                Arc::new(BooleanArray::from(truths))
            }))
        },
        |batch| {
            Some(vec![Arc::new(StringViewArray::from_iter_values(
                batch.tokens::<Arc<str>>().ok()?,
            ))])
        },
        numbers::<types::UInt8Type>,
        numbers::<types::UInt16Type>,
        numbers::<types::UInt32Type>,
        numbers::<types::UInt64Type>,
        numbers::<types::Int8Type>,
        numbers::<types::Int16Type>,
        numbers::<types::Int32Type>,
    ];
    let (rows, mut columns) = (inputs.iter().map(Batch::len).min().unwrap_or(0), Vec::new());
    for input in inputs {
        let read = readers.iter().find_map(|read| read(&input.part(0..rows)));
        columns.extend(read.ok_or_else(|| unfit("such tokens"))?);
    }
    Ok(columns)
}

fn apart<T: Copy>(items: &[T], channels: usize, array: fn(Vec<T>) -> ArrayRef) -> Vec<ArrayRef> {
    (0..channels)
        .map(|channel| array(items.chunks_exact(channels).map(|frame| frame[channel]).collect()))
        .collect()
}
