//! What an actor does with a table that comes in chunks.
//!
//! The checker knows chunks as a type of their own. So an actor that needs all rows at once, such
//! as a sort, refuses them, and none can take one chunk for the whole table.

use tidemill_engine::{
    Actor, Batch, Context, Error, Firing, Outputs, Refinement, Result, Setup, Token, Type, Worker,
};

use crate::Table;

/// The type of the tokens that together are one table. Each is a [`Table`] with the same columns.
pub const CHUNK: Type = Type::Named("table chunk");

/// Lets the first input take tables or chunks, and says whether it gets chunks.
pub fn takes_chunks(node: &mut Refinement<'_>) -> Result<bool> {
    let ty = node.input(0).clone();
    if ![Type::Any, Table::token_type(), CHUNK].contains(&ty) {
        return Err(Error::coded("type-mismatch", format!("this takes a table, but gets `{ty}`")));
    }
    node.signature.inputs[0].ty = ty.clone();
    Ok(ty == CHUNK)
}

/// Refines an actor that gives a table for a table, and a chunk for a chunk.
pub fn by_rows(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = if takes_chunks(node)? { CHUNK } else { Table::token_type() };
    Ok(())
}

/// Refines an actor that gives a table for a table, and one table for all chunks.
pub fn sums_up(node: &mut Refinement<'_>) -> Result<()> {
    if takes_chunks(node)? {
        node.signature.firing = Firing::Aggregate;
    }
    node.signature.outputs[0].ty = Table::token_type();
    Ok(())
}

/// Whether a node's first input gets chunks.
pub fn is_chunked(node: &Setup<'_>) -> bool {
    node.signature().inputs[0].ty == CHUNK
}

/// Gathers what it needs of rows that come in order.
pub trait Summary: Send + 'static {
    /// Takes the next rows. It is called at least once, if need be with none.
    fn add(&mut self, cx: &Context<'_>, rows: &Table) -> Result<()>;

    /// Gives the result.
    fn finish(self, cx: &Context<'_>) -> Result<Table>;
}

/// The actor of a node that [`sums_up`] refined.
pub fn summary<S: Summary>(
    node: &Setup<'_>,
    start: impl Fn() -> S + Clone + Send + Sync + 'static,
) -> Actor {
    if node.signature().firing == Firing::Aggregate {
        return Actor::with_state(move || Running(Some(start()), false, Some(0)));
    }
    Actor::new(move || {
        let start = start.clone();
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let mut whole = Running(Some(start()), false, None);
            whole.fire(cx, inputs)?;
            whole.finish(cx)
        }
    })
}

/// A summary, whether it has been given a table, and the rows so far if they come in chunks.
struct Running<S>(Option<S>, bool, Option<usize>);

impl<S: Summary> Worker for Running<S> {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let summary = self.0.as_mut().expect("nothing fires after its end");
        for mut rows in inputs[0].tokens::<Table>()?.iter().cloned() {
            rows.first_row = self.2;
            summary.add(cx, &rows)?;
            self.2 = self.2.map(|before| before + rows.rows());
        }
        self.1 = true;
        Ok(Outputs::default())
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        let summary = self.0.take().filter(|_| self.1);
        let summary = summary.ok_or_else(|| Error::new("no table reached it"))?;
        Ok([Batch::new(vec![summary.finish(cx)?])].into())
    }
}
