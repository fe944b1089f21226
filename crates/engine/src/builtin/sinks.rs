//! Actors that end streams.

use std::mem::take;
use std::sync::atomic::Ordering;

use serde_json::Value as Json;
use tidemill_expr::Type;
use tidemill_graph::Role;

use crate::run::Note;
use crate::{Batch, Context, List, Printed, Refinement, Reservation, Result, actor};

/// Tokens that are held until their stream ends, and the memory that they count for.
struct Held<T>(Vec<T>, Vec<Reservation>);

impl<T> Default for Held<T> {
    fn default() -> Self {
        Held(Vec::new(), Vec::new())
    }
}

/// Turns a finite stream into one value: the list of its tokens.
///
/// If the stream has a hole, there is no list, and all that reads it is left out.
#[actor("collect", aggregate = List, finish = collected, refine = list_type)]
fn collect(
    cx: &Context<'_>,
    #[state] held: &mut Held<Batch>,
    #[input] tokens: &Batch,
) -> Result<()> {
    held.1.push(cx.reserve(tokens.bytes() + size_of::<Batch>())?);
    held.0.push(tokens.clone());
    Ok(())
}

fn collected(_: &Context<'_>, held: &mut Held<Batch>) -> Result<List> {
    Ok(List::new(take(&mut held.0), take(&mut held.1)))
}

fn list_type(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = Type::List(node.input(0).clone().into());
    Ok(())
}

/// Shows each token on a line of standard output, or under `printed` with `--json`.
///
/// An image is shown by its file, size and type, and a table in columns. Where a graph prints from
/// several nodes, their lines start with the node's name and come when the run ends.
#[actor("print", finish = report)]
fn print(cx: &Context<'_>, #[state] held: &mut Held<Json>, #[input] tokens: &Batch) -> Result<()> {
    let reader = cx.site.run.options.observer.as_ref().filter(|observer| observer.prints());
    let texts = reader.and_then(|reader| tokens.texts(reader.most_lines()));
    let plain = texts.is_none().then(|| tokens.json());
    let mut shown = texts.into_iter().flatten().chain(plain.into_iter().flatten());
    match direct_observer(cx) {
        Some(observer) => {
            cx.site.run.has_printed.store(true, Ordering::Relaxed);
            observer.print(&mut shown)?;
        }
        None => {
            held.1.push(cx.reserve(tokens.len() * size_of::<Json>())?);
            held.0.extend(shown);
        }
    }
    Ok(())
}

fn direct_observer<'a>(cx: &Context<'a>) -> Option<&'a dyn crate::Observer> {
    let run = cx.site.run;
    run.options.observer.as_deref().filter(|_| run.prints_at_once && cx.site.scope.depth() == 0)
}

fn report(cx: &Context<'_>, held: &mut Held<Json>) -> Result<()> {
    if direct_observer(cx).is_none() {
        let (site, tokens) = (cx.site, take(&mut held.0));
        let name = format!("{}{}", site.scope.instance, site.wired().node.name);
        let printed = Printed { name, tokens, is_value: site.wired().role == Role::Value };
        site.note(Note::Printed { printed, _memory: take(&mut held.1) });
    }
    Ok(())
}

/// Drops its tokens. They are still computed in full.
#[actor("discard", light)]
fn discard(#[input] _tokens: &Batch) {}
