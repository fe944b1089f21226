//! `nbody.read`, `nbody.chunks` and `nbody.frames`.

mod inputs;
mod warnings;

use std::ops::Range;
use std::sync::Arc;

use inputs::Inputs;
use tidemill_engine::{
    Actor, Batch, Context, Error, Extent, Facts, Refinement, Result, Setup, Token, actor,
};
use tidemill_table::stack::{Columns, conform, stack};
use tidemill_table::{Files, Table, gathered, shape};

use crate::formats::Format;
use crate::input::{Options, Simulation};

/// Reads the output of an N-body simulation as a table, with a row for each body at each time.
///
/// The contents tell the format: Swift, SyMBA, Swifter, Mercury, PKDGRAV, tipsy, CartAndRad, REBOUND,
/// or HNBody's text. A last frame that is still being written is left out, and a time that a
/// restart repeats counts once, each with a warning.
#[actor("nbody.read", value, outputs(out), refine = gives_tables)]
fn read(
    setup: &Setup<'_>,
    /// A file, a pattern, or `-` for standard input.
    path: Files,
    /// The format, in place of what the contents tell.
    format: Option<Format>,
    /// The title of a column of paths, or `""` for none. A pattern has `file` if this is left out.
    file: Option<Arc<str>>,
    /// Whether to add the masses in `mass.NAME` to SyMBA's file `NAME`.
    #[param(default = true)]
    masses: bool,
    /// Whether to read every frame as it comes, also where the time turns back.
    #[param(default = false)]
    repeats: bool,
    /// The titles of the columns of HNBody's text.
    names: Option<Vec<Arc<str>>>,
) -> Result<Actor> {
    let extent = path.as_one_value();
    let inputs = Inputs::new(setup, path, file, masses, Options { format, names, repeats })?;
    Ok(tables(move |cx| {
        let named = |at: usize, error: Error| match &inputs.files[..] {
            [_, _, ..] if error.is_unreadable() => {
                error.context(format!("cannot read {}", inputs.files[at]))
            }
            _ => error,
        };
        let opened = inputs.open(cx, &|code, message, help| cx.warn(code, message, help))?;
        let tables = gathered(cx, opened.len(), |at| {
            let own = opened[at].as_ref().map_err(Error::clone);
            let read = |own: &Simulation| match own.is_just_begun() {
                true => Ok(None),
                false => inputs.read(cx, at, own, 0..own.index.rows()).map(Some),
            };
            own.and_then(read).map_err(|error| named(at, error))
        })?;
        stack(cx, &tables.into_iter().flatten().collect::<Vec<_>>())
    })
    .extent(extent))
}

/// Streams the rows of `nbody.read` in chunks, so that the files may be larger than memory.
///
/// A chunk holds whole frames of one file, unless a frame alone has more than `rows` rows.
#[actor("nbody.chunks", source, outputs(out), refine = gives_chunks)]
#[expect(clippy::too_many_arguments)]
fn chunks(
    setup: &Setup<'_>,
    /// A file, a pattern, or `-` for standard input.
    path: Files,
    /// The format, in place of what the contents tell.
    format: Option<Format>,
    /// The title of a column of paths, or `""` for none. A pattern has `file` if this is left out.
    file: Option<Arc<str>>,
    /// Whether to add the masses in `mass.NAME` to SyMBA's file `NAME`.
    #[param(default = true)]
    masses: bool,
    /// Whether to read every frame as it comes, also where the time turns back.
    #[param(default = false)]
    repeats: bool,
    /// The titles of the columns of HNBody's text.
    names: Option<Vec<Arc<str>>>,
    /// The most rows in a chunk. Without it 32,768, or fewer under a small `--memory`.
    #[param(min = 1)]
    rows: Option<u64>,
) -> Result<Actor> {
    /// Many chunks are on their way at once, and actors make more of each.
    const BYTES_FOR_A_ROW: usize = 4096;
    let fitting = (setup.resources().memory_limit() / BYTES_FOR_A_ROW).clamp(64, 1 << 15);
    let most = rows.unwrap_or(fitting as u64);
    let inputs = Inputs::new(setup, path, file, masses, Options { format, names, repeats })?;
    stream(setup, inputs, &|own| {
        // Summaries need the columns, also of no rows.
        let none = (own.index.rows() == 0).then_some(0..0);
        Box::new(own.parts(most).chain(none).map(|rows| (None, rows)))
    })
}

/// Streams a table for each time of each file, as for a movie.
///
/// Its `index` counts all frames, and its `page` those of its file.
#[actor("nbody.frames", source, outputs(out), refine = gives_tables)]
fn frames(
    setup: &Setup<'_>,
    /// A file, a pattern, or `-` for standard input.
    path: Files,
    /// The format, in place of what the contents tell.
    format: Option<Format>,
    /// The title of a column of paths, or `""` for none. A pattern has `file` if this is left out.
    file: Option<Arc<str>>,
    /// Whether to add the masses in `mass.NAME` to SyMBA's file `NAME`.
    #[param(default = true)]
    masses: bool,
    /// Whether to read every frame as it comes, also where the time turns back.
    #[param(default = false)]
    repeats: bool,
    /// The titles of the columns of HNBody's text.
    names: Option<Vec<Arc<str>>>,
) -> Result<Actor> {
    let inputs = Inputs::new(setup, path, file, masses, Options { format, names, repeats })?;
    stream(setup, inputs, &|own| {
        Box::new(
            (0..own.times()).map(|time| (own.index.is_timed.then_some(time), own.rows_at(time))),
        )
    })
}

fn gives_tables(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = Table::token_type();
    Ok(())
}

fn gives_chunks(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = shape::CHUNK;
    Ok(())
}

/// An actor without inputs, each of whose firings makes a table.
fn tables(make: impl Fn(&Context<'_>) -> Result<Table> + Send + Sync + 'static) -> Actor {
    let make = Arc::new(make);
    Actor::new(move || {
        let make = Arc::clone(&make);
        move |cx: &Context<'_>, _: &mut [Batch]| Ok([Batch::new(vec![make(cx)?])].into())
    })
}

/// The tokens of one file: for each its page, and its rows.
type Parts<'a> = Box<dyn Iterator<Item = (Option<u64>, Range<u64>)> + 'a>;

/// A source of the parts of all files, which have the same columns. An unreadable file is one hole.
fn stream(
    setup: &Setup<'_>,
    inputs: Inputs,
    cut: &dyn for<'a> Fn(&'a Simulation) -> Parts<'a>,
) -> Result<Actor> {
    /// What is kept of each token before it is made.
    const NOTED: usize = size_of::<Facts>() + 96;
    let resources = setup.resources();
    let opened = inputs.open(resources, &|code, message, help| setup.warn(code, message, help))?;
    let (mut columns, mut parts, mut facts, mut memory) =
        (Columns::default(), Vec::new(), Vec::new(), Vec::new());
    for (at, own) in opened.iter().enumerate() {
        let own: Parts<'_> = match own {
            Ok(own) if own.is_just_begun() => continue,
            Ok(own) => {
                columns
                    .add(inputs.labelled(resources, at, own.read(resources, 0..0)?)?.schema())?;
                memory.push(resources.reserve(cut(own).count() * NOTED)?);
                cut(own)
            }
            Err(_) => Box::new(std::iter::once((None, 0..0))),
        };
        for (page, rows) in own {
            parts.push((at, rows));
            facts.push(Facts { page, ..inputs.files[at].clone() });
        }
    }
    let (schema, is_chunked) = (columns.schema(), setup.signature().outputs[0].ty == shape::CHUNK);
    let make = move |cx: &Context<'_>| {
        let _held = &memory;
        let (at, rows) = parts[cx.firings().start as usize].clone();
        let own = opened[at].as_ref().map_err(Error::clone)?;
        // After a hole, a writer would take the other chunks for the whole file.
        let read = inputs.read(cx, at, own, rows);
        conform(cx, &read.map_err(|error| if is_chunked { error.fatal() } else { error })?, &schema)
    };
    Ok(tables(make).extent(Extent::items(facts)))
}
