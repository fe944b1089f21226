//! Fires a value node that needs no plan: one token in and one out on each port, and no queue.
//!
//! To plan and schedule that one firing would take longer than many a filter on a small table.

use std::sync::Arc;

use tidemill_graph::{Firing, Role};

use super::preflight::fact_givers;
use super::report::Origin;
use super::{BoundGraph, Note, Run, Site, Values};
use crate::machine::{broken_rate, make_whole};
use crate::plan::is_fine;
use crate::resources::guarded;
use crate::{Batch, Context, Extent, Facts, Resources, Result, Waker};

/// Whether a node, whose actor has been made, can do without a plan.
pub(super) fn admits(graph: &BoundGraph, run: &Run, node: usize) -> bool {
    let (wiring, made) = (&graph.scope.wiring, graph.made(node));
    let (wired, actor) = (&wiring.nodes[node], &made.actor);
    let mut ports = wired.signature.inputs.iter().chain(&wired.signature.outputs);
    let mut edges = wired.inputs.iter().flatten().map(|&link| &wiring.links[link].edge);
    let is_steered = wiring.graph.flags().next().is_some()
        || wiring.graph.params().any(|param| graph.varies(run, &param.name));
    let is_special = actor.may_end
        || actor.is_router
        || actor.formula.is_some()
        || !actor.windows.is_empty()
        || actor.has_state && !wired.outputs.is_empty();
    wired.role == Role::Value
        && wired.signature.firing != Firing::Aggregate
        && !(is_steered || is_special || run.options.explain || graph.iterations == Some(0))
        && made.destinations.is_empty()
        && actor.extent.as_ref().is_none_or(|extent| extent.count() == Some(1))
        && ports.all(|port| port.rate.as_constant() == Some(1))
        && edges.all(|edge| edge.initial.count() == 0)
}

/// Does the firing, and puts its tokens among `values`.
pub(super) fn run(
    graph: &BoundGraph,
    site: Site<'_>,
    values: &Values,
    resources: &Resources,
) -> Result<()> {
    let given = fire(graph, site, values, resources);
    let origin = (site.is_value() && given.is_ok()).then_some(Origin::Computed);
    site.note(Note::Fired { node: site.name(), count: given.is_ok().into(), dummies: 0, origin });
    values
        .extend(given?.into_iter().zip(0..).map(|(token, port)| ((site.node, port), vec![token])));
    graph.observer(site.run).inspect(|observer| observer.advance(1));
    Ok(())
}

fn fire(
    graph: &BoundGraph,
    site: Site<'_>,
    values: &Values,
    resources: &Resources,
) -> Result<Vec<Batch>> {
    let (wiring, wired, actor) = (&graph.scope.wiring, site.wired(), &graph.made(site.node).actor);
    let sources = wired.inputs.iter().map(|links| wiring.links[links[0]].from);
    let mut inputs: Vec<Batch> = sources.map(|(node, output)| values.get(node, output)).collect();
    let facts = match &actor.extent {
        Some(Extent::Items(items)) => Some(Arc::clone(&items[0])),
        _ => fact_givers(wiring, site.node).find_map(|(input, _)| inputs[input].facts.clone()),
    };
    let traced = site.run.trace.as_ref().map(|trace| {
        let named = Some((Arc::clone(trace), wired.node.name.clone()));
        let span = trace.span(&wired.node.name, "node", facts.as_deref().map(Facts::to_string));
        (Resources { trace: named, ..resources.clone() }, span)
    });
    let cx = Context {
        site,
        resources: traced.as_ref().map_or(resources, |(resources, _)| resources),
        firings: 0..1,
        facts: facts.as_ref(),
        due: &vec![1; wired.outputs.len()],
        last: &vec![false; inputs.len()],
        waker: &Waker::default(),
        supplied: &[],
        has_met_hole: false,
    };
    let mut worker = guarded(|| Ok((actor.start)())).map_err(|error| site.locate(error, None))?;
    let mut tokens = vec![Batch::holes(1); wired.outputs.len()];
    let fired = guarded(|| {
        if inputs.iter().any(Batch::is_hole) {
            return Ok(());
        }
        let mut given = worker.fire(&cx, &mut inputs)?;
        given.failure.take().map_or(Ok(()), Err)?;
        inputs.clear();
        for port in 0..tokens.len() {
            let own = given.batches.iter().filter(|(at, _)| *at == port);
            match own.map(|(_, batch)| batch.len()).sum() {
                1 => {}
                count => return Err(broken_rate(site, port, count, 1)),
            }
        }
        for (port, mut token) in given.batches.into_iter().filter(|(_, batch)| !batch.is_empty()) {
            make_whole(&cx, site.node, &mut token)?;
            token.facts = token.facts.take().or_else(|| facts.clone());
            tokens[port] = token;
        }
        Ok(())
    });
    match fired.map_err(|error| site.locate(error, facts.as_deref())) {
        Err(error) if error.is_unreadable() && !is_fine(graph, site.node) => {
            site.run.note(site.address(0), Note::Hole(error.0.diagnostic));
            tokens.fill(Batch::holes(1));
        }
        outcome => outcome?,
    }
    if actor.has_state {
        let cx = Context { firings: 1..1, facts: None, ..cx };
        guarded(|| worker.finish(&cx)).map_err(|error| site.locate(error, None))?;
    }
    Ok(tokens)
}
