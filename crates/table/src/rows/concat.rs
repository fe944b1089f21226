//! `table.concat`.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use tidemill_engine::{
    Actor, Batch, Context, Error, Outputs, Pause, Progress, Rate, Refinement, Result, Setup, Token,
    Type, Worker, actor,
};

use super::{give, the_table};
use crate::shape::{self, CHUNK};
use crate::{Table, stack};

/// Puts tables one below the other, in the order of the edges.
///
/// Columns are matched by name. One that a table lacks is missing in its rows, and numbers of
/// different types are widened. Nothing is copied where the types agree. Streams of chunks are read
/// one after the other, and must all fit the columns of the first.
#[actor("table.concat", inputs(tables = "Any number of tables, or of streams of chunks."), outputs(out), refine = refine)]
fn concat(node: &Setup<'_>) -> Actor {
    if shape::is_chunked(node) {
        return Actor::with_state(InTurn::default);
    }
    Actor::new(|| {
        |cx: &Context<'_>, inputs: &mut [Batch]| {
            let tables = inputs.iter().map(|input| the_table(input).cloned());
            Ok(give(stack::stack(cx, &tables.collect::<Result<Vec<_>>>()?)?))
        }
    })
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    let gets = |ty: &Type| (0..node.input_count()).any(|input| node.input(input) == ty);
    let (has_chunks, has_tables) = (gets(&CHUNK), gets(&Table::token_type()));
    if has_chunks && has_tables {
        return Err(Error::coded("type-mismatch", "it gets both whole tables and chunks")
            .help("read all in chunks, or make the chunks a table with `table.collect()`"));
    }
    let is_known = (0..node.input_count()).any(|input| *node.input(input) != Type::Any);
    let (ty, rate) =
        if has_chunks { (CHUNK, Rate::Dynamic) } else { (Table::token_type(), 1.into()) };
    let (input, output) = (&mut node.signature.inputs[0], &mut node.signature.outputs[0]);
    (input.variadic, input.rate) = (true, rate.clone());
    input.ty = if is_known { ty.clone() } else { Type::Any };
    (output.ty, output.rate) = (ty, rate);
    Ok(())
}

#[derive(Default)]
struct InTurn {
    /// The input that is being read.
    input: usize,
    schema: Option<SchemaRef>,
}

impl InTurn {
    /// Chunks that have been passed on cannot be changed, so the first decides the columns.
    fn conform(&mut self, cx: &Context<'_>, chunk: &Table) -> Result<Table> {
        let first = self.schema.get_or_insert_with(|| Arc::clone(chunk.schema()));
        let mut columns = stack::Columns::default();
        columns.add(first).and_then(|()| columns.add(chunk.schema()))?;
        let needed = columns.schema();
        let fits = |field: &&Arc<arrow_schema::Field>| {
            first
                .field_with_name(field.name())
                .is_ok_and(|own| own.data_type() == field.data_type())
        };
        if let Some(field) = needed.fields().iter().find(|field| !fits(field)) {
            let (name, feeder) = (field.name(), cx.feeder(self.input));
            let message = format!(
                "the column `{name}` of `{feeder}` does not fit the first stream of chunks"
            );
            return Err(Error::coded("type-mismatch", message)
                .help("give the first stream that column and type, with `table.derive`"));
        }
        stack::conform(cx, chunk, first)
    }
}

impl Worker for InTurn {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let mut progress = Progress { taken: vec![0; inputs.len()].into(), ..Progress::default() };
        while inputs.get(self.input).is_some_and(|shown| shown.is_empty() && cx.is_last(self.input))
        {
            self.input += 1;
        }
        progress.pause = match inputs.get(self.input) {
            None => Some(Pause::Ended),
            Some(shown) if shown.is_empty() => Some(Pause::Waits { input: self.input, tokens: 1 }),
            Some(shown) => {
                (progress.fired, progress.taken[self.input]) = (1, 1);
                return Ok(give(self.conform(cx, the_table(shown)?)?).after(progress));
            }
        };
        Ok(Outputs::default().after(progress))
    }
}
