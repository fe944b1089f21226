//! Actors that take a table row by row, in order.

mod boxcar;
mod columns;
mod concat;
mod cumulative;
mod gather;
mod pick;
mod polygon;
mod sequence;
mod spread;
mod value;

use tidemill_engine::{Actor, Batch, Context, Definition, Error, Outputs, Result, Term};

use crate::{Table, formula};

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    boxcar::BOXCAR,
    columns::COLUMNS,
    columns::DERIVE,
    columns::DROP_COLUMNS,
    concat::CONCAT,
    cumulative::CUMULATIVE,
    gather::COLLECT,
    gather::PACK,
    pick::FILTER,
    pick::HEAD,
    pick::THIN,
    polygon::INSIDE,
    sequence::SEQUENCE,
    spread::ROWS,
    spread::SAMPLES,
    value::VALUE,
];

/// The actor that gives what `step` makes of each table. If it `remembers`, the state goes from each
/// chunk to the next, and else each table has a new one.
fn stepping<S: Clone + Default + Send + 'static>(
    remembers: bool,
    step: impl Fn(&Context<'_>, &Table, &mut S) -> Result<Table> + Clone + Send + Sync + 'static,
) -> Actor {
    let start = move || {
        let (step, mut kept) = (step.clone(), S::default());
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            // A firing that runs out of memory is done again, so it must leave no trace.
            let mut state = kept.clone();
            let result = step(cx, the_table(&inputs[0])?, &mut state)?;
            if remembers {
                kept = state;
            }
            Ok(give(result))
        }
    };
    if remembers { Actor::with_state(start) } else { Actor::new(start) }
}

/// Tables have no fixed size, so a call is one firing, and an input holds one.
fn the_table(input: &Batch) -> Result<&Table> {
    Ok(&input.tokens()?[0])
}

fn give(table: Table) -> Outputs {
    [Batch::new(vec![table])].into()
}

/// The items of `terms`, of which there must be some.
fn some_items(terms: &[Term]) -> Result<Vec<Term>> {
    let items: Vec<Term> = terms.iter().flat_map(formula::items).collect();
    if items.is_empty() {
        return Err(Error::coded("bad-argument", "it needs at least one column"));
    }
    Ok(items)
}
