//! Actors that turn a table into a stream.

use tidemill_engine::{
    Actor, Argument, Batch, Context, Error, Extent, Firing, Given, Hertz, Outputs, ParameterKind,
    Rate, Refinement, Result, Signal, Term, Terms, Token, Type, Value, actor,
};

use super::value::Element;
use super::{give, some_items, the_table};
use crate::{Table, formula, shape};

/// A table that an argument names.
#[derive(Clone)]
struct Named(Table);

impl Argument for Named {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        the_table(&Batch::read(given)?).cloned().map(Named)
    }
}

/// Refines an actor that streams the table which `parameter` names, or else the chunks on its input.
fn refine_source(node: &mut Refinement<'_>, parameter: &str, example: &str) -> Result<()> {
    if node.has(parameter) {
        let ty = node.type_of(parameter);
        if ty.meet(&Table::token_type()).is_none() {
            return Err(Error::coded(
                "bad-argument",
                format!("`{parameter}` must name a table, not `{ty}`"),
            ));
        }
        node.signature.inputs.clear();
        node.signature.firing = Firing::Source;
    } else if *node.input(0) == Table::token_type() {
        return Err(Error::coded(
            "type-mismatch",
            "its input takes chunks, and a whole table is an argument",
        )
        .help(format!(
            "name the table's node, as in `t = table.read(...)`, and write `{example}`"
        )));
    } else {
        shape::takes_chunks(node)?;
        node.signature.outputs[0].rate = Rate::Dynamic;
    }
    Ok(())
}

/// Streams the rows of a table, each as a table of one row.
#[actor("table.rows", inputs(chunks = "Chunks, in place of `table`."), outputs(out), refine = refine_rows)]
fn rows(
    /// The name of a table's node.
    table: Option<Named>,
    /// Streams that table as chunks of so many rows instead.
    #[param(min = 1, structural)]
    chunk: Option<usize>,
) -> Actor {
    let Some(Named(table)) = table else {
        return Actor::new(|| {
            |_: &Context<'_>, inputs: &mut [Batch]| {
                let (chunk, mut outputs) = (the_table(&inputs[0])?, Outputs::default());
                (0..chunk.rows())
                    .for_each(|row| outputs.give(0, Batch::new(vec![chunk.slice(row..row + 1)])));
                Ok(outputs)
            }
        });
    };
    // A table without rows is one chunk, which brings its columns.
    let count = chunk.map_or(table.rows(), |size| table.rows().div_ceil(size).max(1));
    let start = move || {
        let (table, size) = (table.clone(), chunk.unwrap_or(1));
        move |cx: &Context<'_>, _: &mut [Batch]| {
            let first = firings(cx).start * size;
            Ok(give(table.slice(first..first + size)))
        }
    };
    Actor::new(start).extent(Extent::Count(count as u64))
}

fn refine_rows(node: &mut Refinement<'_>) -> Result<()> {
    if node.has("chunk") && !node.has("table") {
        return Err(Error::coded("bad-argument", "`chunk` needs a `table` to cut up"));
    }
    node.signature.outputs[0].ty =
        if node.has("chunk") { shape::CHUNK } else { Table::token_type() };
    refine_source(node, "table", "table.rows(t)")
}

fn firings(cx: &Context<'_>) -> std::ops::Range<usize> {
    cx.firings().start as usize..cx.firings().end as usize
}

/// Streams columns as a signal, as in `table.samples(left, right, from: t, rate: 8000)`.
///
/// Each row becomes a frame, with a channel for each column. A missing value is an error.
#[actor("table.samples", inputs(chunks = "Chunks, in place of `from`."), outputs(out), refine = refine_samples)]
fn samples(
    /// Columns or formulas.
    columns: Terms,
    /// The name of a table's node.
    from: Option<Named>,
    /// Frames in a second.
    #[param(structural)]
    _rate: Option<f64>,
    /// `"f32"`, which the signal actors take, or `"f64"`, `"i64"`, `"bool"` or `"text"`.
    #[param(default = "f32", structural)]
    r#type: Element,
) -> Actor {
    let Some(Named(table)) = from else {
        return Actor::with_state(move || {
            let (terms, mut first) = (columns.0.clone(), 0);
            move |cx: &Context<'_>, inputs: &mut [Batch]| {
                let chunk = the_table(&inputs[0])?.clone().numbered_from(first);
                let frames = r#type.frames(&formula::columns(cx, &chunk, &terms)?, first)?;
                first += chunk.rows();
                Ok([frames].into())
            }
        });
    };
    let extent = Extent::Count(table.rows() as u64);
    let start = move || {
        let (terms, table, mut worked_out) = (columns.0.clone(), table.clone(), None);
        move |cx: &Context<'_>, _: &mut [Batch]| {
            let (names, values): &(Vec<String>, Table) = match &mut worked_out {
                Some(known) => known,
                none => none.insert(channels(cx, &table, &terms)?),
            };
            let mut columns: Vec<_> = values.slice(firings(cx)).columns().collect();
            columns.iter_mut().zip(names).for_each(|(column, name)| column.name.clone_from(name));
            Ok([r#type.frames(&columns, firings(cx).start)?].into())
        }
    };
    Actor::with_state(start).extent(extent)
}

/// The names of the channels, and a table of them. One column may fill several.
fn channels(cx: &Context<'_>, table: &Table, terms: &[Term]) -> Result<(Vec<String>, Table)> {
    let mut columns = formula::columns(cx, table, terms)?;
    let renamed = columns
        .iter_mut()
        .enumerate()
        .map(|(at, column)| std::mem::replace(&mut column.name, at.to_string()));
    Ok((renamed.collect(), Table::from_columns(cx, &columns)?))
}

fn refine_samples(node: &mut Refinement<'_>) -> Result<()> {
    let bad = |message: &str| Error::coded("bad-argument", message);
    let terms = node.terms("columns");
    if let Some(term) =
        terms.iter().find(|term| !term.wired.is_empty() || !term.parameters.is_empty())
    {
        return Err(bad("a formula here can name only columns and constants")
            .at(term.span)
            .help("make it a column first, with `table.derive`"));
    }
    let channels = u16::try_from(some_items(terms)?.len())
        .map_err(|_| bad("a frame has at most 65535 channels"))?;
    let rate = node.constant("rate").and_then(Value::as_real);
    let rate = rate
        .map(|rate| {
            Hertz::from_real(rate).ok_or_else(|| bad("`rate` must be above 0 and below 10^13"))
        })
        .transpose()?;
    node.signature.outputs[0].ty = match Element::named(node).and_then(Element::scalar) {
        Some(element) => Signal { channels, rate, ..Signal::of(element) }.into(),
        None if channels == 1 && rate.is_none() => Type::Text,
        None => return Err(bad("text has one column, and no `rate`")),
    };
    node.sets_sample_rates = true;
    formula::refuse_positions(node, &["columns"])?;
    refine_source(node, "from", "table.samples(x, from: t)")
}
