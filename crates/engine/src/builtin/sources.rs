//! Actors that start streams.

use std::ops::Range;

use tidemill_expr::Type;

use crate::{
    Argument, Batch, Context, Error, Extent, Given, List, ParameterKind, Refinement, Result, actor,
};

/// Streams the whole numbers from 0 up to, but not including, `count`.
#[actor("range", source = Extent::Count(_count), light)]
fn range(
    cx: &Context<'_>,
    #[output(overwrites)] out: &mut [i64],
    /// How many numbers.
    _count: u64,
) {
    for (number, firing) in out.iter_mut().zip(cx.firings()) {
        *number = firing as i64;
    }
}

/// Streams one value again and again.
#[actor("repeat", source = _count.map_or(Extent::Endless, Extent::Count), refine = repeated_type, light)]
fn repeat(
    cx: &Context<'_>,
    /// A constant, or the name of a value node.
    value: &Batch,
    /// How many times. Without it, for as long as anything reads the stream.
    _count: Option<u64>,
) -> Batch {
    value.repeat(cx.count())
}

fn repeated_type(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = node.type_of("value");
    Ok(())
}

/// Streams the items of a list, each with the facts that it was collected with.
#[actor("items", source = Extent::Count(list.len()), refine = item_type, light)]
fn items(
    cx: &Context<'_>,
    /// A list, or the name of a `collect()` node.
    list: &Indexed,
) -> Result<Batch> {
    let (mut wanted, mut parts) = (cx.firings(), Vec::new());
    while !wanted.is_empty() {
        let part = list.part(wanted.clone());
        wanted.start += part.len() as u64;
        parts.push(part);
    }
    Batch::join(parts.into_iter())
}

fn item_type(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = match node.type_of("list") {
        Type::List(item) => (*item).clone(),
        Type::Any => Type::Any,
        other => {
            return Err(Error::coded(
                "bad-argument",
                format!("`list` must be a list, not {other}"),
            ));
        }
    };
    Ok(())
}

/// A list, and the position at which each of its batches ends.
struct Indexed(List, Vec<u64>);

impl Indexed {
    fn len(&self) -> u64 {
        self.1.last().copied().unwrap_or(0)
    }

    /// As many of these items as lie in one batch.
    fn part(&self, wanted: Range<u64>) -> Batch {
        let index = self.1.partition_point(|&end| end <= wanted.start);
        let (batch, end) = (&self.0.batches()[index], self.1[index]);
        let within = |at: u64| batch.len() - (end - at) as usize;
        batch.part(within(wanted.start)..within(wanted.end.min(end)))
    }
}

impl Argument for Indexed {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let list = Batch::read(given)?.tokens::<List>()?[0].clone();
        let ends = list.batches().iter().scan(0, |end, batch| {
            *end += batch.len() as u64;
            Some(*end)
        });
        let ends = ends.collect();
        Ok(Indexed(list, ends))
    }
}
