//! Calls an actor's code: hands it facts, keeps holes from it, and holds it to its rates.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::cell::{Cell, Firing, Input};
use super::{Setting, images};
use crate::plan::{Kind, within};
use crate::resources::guarded;
use crate::run::{Note, Site};
use crate::{
    Batch, Context, Error, Extent, Facts, Outputs, Pause, Progress, Resources, Result, Worker,
};

/// Does the firings that `cell` has in hand, and leaves their tokens there.
#[inline]
pub(super) fn fire(
    setting: Setting<'_>,
    cell: &mut Cell<'_>,
    worker: &mut dyn Worker,
) -> Result<()> {
    let firing = cell.firing.expect("it has been prepared");
    let outcome = if firing.is_dummy { Ok(()) } else { attempt(setting, cell, worker, firing) };
    cell.taken.fill(Batch::default());
    outcome
}

#[inline]
fn attempt(
    setting: Setting<'_>,
    cell: &mut Cell<'_>,
    worker: &mut dyn Worker,
    firing: Firing,
) -> Result<()> {
    setting.resources.keep_going()?;
    let (node, site) = (cell.node, site(setting, cell));
    let mut facts = match &node.actor.extent {
        Some(Extent::Items(items)) => Some(Arc::clone(&items[cell.real as usize])),
        _ => node.fact_order.iter().find_map(|&input| cell.taken[input].facts.clone()),
    };
    let lacks_value = cell.controls.iter().any(|seen| seen.value.is_none());
    let is_hole =
        |(batch, input): (&Batch, &Input<'_>)| batch.is_hole() && !input.pace.is_dynamic();
    if lacks_value || !node.actor.is_router && cell.taken.iter().zip(&cell.inputs).any(is_hole) {
        setting.has_blind_flag.fetch_or(lacks_value, Ordering::Relaxed);
        return give_holes(setting, cell, firing);
    }
    let mut holes = None;
    if cell.may_stop && !node.actor.is_router {
        holes = hide_holes(cell);
    }
    let traced = setting.run.trace.as_ref().map(|trace| {
        let firings = cell.real..cell.real + firing.count;
        let item = facts.as_ref().map_or_else(|| format!("firings {firings:?}"), |f| f.to_string());
        let named = Some((Arc::clone(trace), node.label.clone()));
        let resources = Resources { trace: named, ..setting.resources.clone() };
        (resources, trace.span(&node.label, "node", Some(item)))
    });
    let cx = Context {
        site,
        resources: traced.as_ref().map_or(setting.resources, |(resources, _)| resources),
        firings: cell.real..cell.real + firing.count,
        facts: facts.as_ref(),
        due: &cell.due,
        last: &cell.last,
        waker: setting.waker,
        supplied: &[],
        has_met_hole: cell.spoiled,
    };
    let outcome = guarded(|| {
        if !node.is_fine && node.kind == Kind::Library {
            images::flatten_numbers(&cx, &mut cell.taken)?;
        }
        cell.given = worker.fire(&cx, &mut cell.taken)?;
        if node.is_fine {
            Ok(())
        } else {
            images::settle(&cx, cell.node, &mut cell.taken, &mut cell.given)
        }
    });
    let outcome = outcome.and_then(|()| {
        if let Some(error) = cell.given.failure.take() {
            let error = site.locate(error, facts.as_deref());
            cell.failure = Some(if node.is_sink { return Err(error) } else { error });
        }
        if let Some(progress) = &cell.given.progress {
            facts = facts_taken(cell, progress).or(facts.take());
        }
        hold_to_rates(setting, cell, firing, facts.as_ref())
    });
    match outcome.map_err(|error| site.locate(error, facts.as_deref())) {
        // In a batch of small tokens it is not known which one was at fault.
        Err(error) if error.is_unreadable() && !node.is_fine => {
            setting.run.note(site.address(cell.real), Note::Hole(error.0.diagnostic));
            cell.given = holes_for(cell, firing.count);
            Ok(())
        }
        outcome => outcome.map(|()| holes.into_iter().for_each(|input| skip_hole(cell, input))),
    }
}

/// Tells a node with state that it has had its last firing.
pub(super) fn finish(
    setting: Setting<'_>,
    cell: &mut Cell<'_>,
    worker: &mut dyn Worker,
) -> Result<()> {
    let (node, site) = (cell.node, site(setting, cell));
    let is_guarded = node.entering().any(|edge| setting.network.edges[edge].guard.is_some());
    let lacks_tokens = is_guarded && setting.has_blind_flag.load(Ordering::Relaxed);
    if node.is_aggregate && (cell.spoiled || lacks_tokens) {
        let error = Error::coded("incomplete", "it has no result, as its input has a hole");
        site.note(Note::Problem(site.locate(error, None).0.diagnostic));
        cell.given = cell.outputs.iter().map(|_| Batch::holes(1)).collect();
        return Ok(());
    }
    cell.due.fill(node.is_aggregate.into());
    let cx = Context {
        site,
        resources: setting.resources,
        firings: cell.real..cell.real,
        facts: None,
        due: &cell.due,
        last: &cell.last,
        waker: setting.waker,
        supplied: &[],
        has_met_hole: cell.spoiled || lacks_tokens,
    };
    let outcome = guarded(|| {
        cell.given = worker.finish(&cx)?;
        images::settle(&cx, node, &mut [], &mut cell.given)
    });
    let none = Firing { count: 0, is_short: false, is_dummy: false };
    let outcome = outcome.and_then(|()| hold_to_rates(setting, cell, none, None));
    outcome.map_err(|error| site.locate(error, None))
}

pub(super) fn site<'a>(setting: Setting<'a>, cell: &Cell<'_>) -> Site<'a> {
    setting.graph.site(setting.run, cell.node.site)
}

/// A firing that takes a hole runs no code, and gives holes.
#[cold]
fn give_holes(setting: Setting<'_>, cell: &mut Cell<'_>, firing: Firing) -> Result<()> {
    cell.spoiled = true;
    let site = site(setting, cell);
    if cell.node.kind == Kind::Library && !setting.graph.made(site.node).destinations.is_empty() {
        setting.run.note(site.address(cell.real), Note::Skipped);
    }
    // A parameter whose value is a hole has its declared one, for the sake of the rates.
    cell.set_own(setting, |name| setting.network.values[name])?;
    cell.given = holes_for(cell, firing.count);
    cell.set_own(setting, |name| setting.network.greatest(name))
}

fn holes_for(cell: &Cell<'_>, count: u64) -> Outputs {
    let outputs = cell.outputs.iter();
    outputs.map(|output| Batch::holes(output.pace.tokens(cell.fired, count) as usize)).collect()
}

/// Shows an actor no token in place of holes on a dynamic input. Returns the input that it may
/// then wait for in vain.
fn hide_holes(cell: &mut Cell<'_>) -> Option<usize> {
    let waited = cell.wants.map(|(input, _)| input).filter(|&input| cell.taken[input].is_hole());
    for (batch, last) in cell.taken.iter_mut().zip(&mut cell.last).filter(|(b, _)| b.is_hole()) {
        (*batch, *last) = (Batch::default(), false);
    }
    waited
}

/// If the actor still waits for `input`, the next token there is dropped, and holes take its place.
fn skip_hole(cell: &mut Cell<'_>, input: usize) {
    let Some(progress) = &mut cell.given.progress else { return };
    if progress.fired == 0
        && matches!(progress.pause, Some(Pause::Waits { input: at, .. }) if at == input)
    {
        let dynamic = cell.inputs[..input].iter().filter(|input| input.pace.is_dynamic()).count();
        progress.taken.resize(progress.taken.len().max(dynamic + 1), 0);
        (progress.taken[dynamic], progress.pause, cell.spoiled) = (1, None, true);
        for port in (0..cell.outputs.len()).filter(|&port| cell.outputs[port].pace.is_dynamic()) {
            cell.given.give(port, Batch::holes(1));
        }
    }
}

/// The facts of the first dynamic input that tokens were taken from.
fn facts_taken(cell: &Cell<'_>, progress: &Progress) -> Option<Arc<Facts>> {
    let dynamic = cell.taken.iter().zip(&cell.inputs).filter(|(_, input)| input.pace.is_dynamic());
    dynamic.zip(&progress.taken).find(|(_, taken)| **taken > 0)?.0.0.facts.clone()
}

/// Checks what was given, and lets it inherit the facts.
#[inline]
fn hold_to_rates(
    setting: Setting<'_>,
    cell: &mut Cell<'_>,
    firing: Firing,
    facts: Option<&Arc<Facts>>,
) -> Result<()> {
    let node = cell.node;
    if let Some(progress) = &cell.given.progress {
        if progress.fired as u64 > firing.count
            || !cell.may_stop && cell.failure.is_none() && progress.fired as u64 != firing.count
        {
            return Err(Error::coded(
                "broken-rate",
                "it did not do the firings that it was asked for",
            ));
        }
        for (due, output) in cell.due.iter_mut().zip(&cell.outputs) {
            *due = output.pace.tokens(cell.fired, progress.fired as u64) as usize;
        }
    }
    if !node.sets.is_empty() && firing.count > 0 && cell.failure.is_none() {
        follow_own_parameters(setting, cell)?;
    }
    for port in (0..cell.outputs.len()).filter(|&port| !cell.outputs[port].pace.is_dynamic()) {
        let batches = cell.given.batches.iter().filter(|(at, _)| *at == port);
        let (given, due) = (batches.map(|(_, batch)| batch.len()).sum::<usize>(), cell.due[port]);
        if given != due && !(firing.is_short && given < due) {
            return Err(broken_rate(site(setting, cell), port, given, due));
        }
    }
    if facts.is_some() && !node.actor.is_router {
        let bare = cell.given.batches.iter_mut().filter(|(_, batch)| batch.facts.is_none());
        bare.for_each(|(_, batch)| batch.facts = facts.cloned());
    }
    Ok(())
}

#[cold]
pub(crate) fn broken_rate(site: Site<'_>, port: usize, given: usize, due: usize) -> Error {
    let name = &site.wired().signature.outputs[port].name;
    let message = format!("gave {given} tokens on `{name}`, where its rate says {due}");
    Error::coded("broken-rate", message)
}

/// A setter's rates may name the value that it has just given.
fn follow_own_parameters(setting: Setting<'_>, cell: &mut Cell<'_>) -> Result<()> {
    for (value, (name, port)) in cell.set.iter_mut().zip(&cell.node.sets) {
        let given =
            cell.given.batches.iter().find(|(at, _)| at == port).and_then(|(_, b)| b.value(0));
        let range = &setting.graph.scope.wiring.graph.param(name).expect("it is declared").range;
        *value = within(name, range, given)?;
    }
    cell.apply_parameters(setting, None)?;
    for (due, output) in cell.due.iter_mut().zip(&cell.outputs) {
        *due = output.pace.tokens(cell.fired, 1) as usize;
    }
    // The next firing claims room for the most that it can give.
    cell.set_own(setting, |name| setting.network.greatest(name))
}
