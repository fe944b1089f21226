//! Finds, from a plan alone, what would go wrong with the files of a run.

use std::collections::HashMap;
use std::sync::Arc;

use tidemill_graph::words::counted;
use tidemill_graph::{Link, PortSpec, Rate, Role, Wiring};

use super::{BoundGraph, Run};
use crate::plan::Plan;
use crate::{Error, Extent, Facts, Foreseen, Result};

pub(super) fn inspect(graph: &BoundGraph, run: &Run, nodes: &[usize], plan: &Plan) -> Result<()> {
    let limits = plan.limits();
    for region in nodes.chunk_by(|&one, &next| graph.regions[one] == graph.regions[next]) {
        check_pairs(graph, run, region)?;
    }
    claim_outputs(graph, run, nodes, &limits)?;
    let is_aggregate = |node: usize| graph.scope.wiring.nodes[node].role == Role::Aggregate;
    match nodes.iter().find(|&&node| is_aggregate(node) && limits[&node].is_none()) {
        Some(&node) if !plan.network.is_dynamic() => {
            let error = Error::coded("endless", "it waits for the end of a stream that has none");
            let error = error.help("give the source a `count`, or run with `--iterations`");
            Err(graph.site(run, node).locate(error, None))
        }
        _ => Ok(()),
    }
}

fn items(graph: &BoundGraph, node: usize) -> Option<&[Arc<Facts>]> {
    if let Some(Extent::Items(items)) = &graph.made(node).actor.extent { Some(items) } else { None }
}

/// File sources of one region are read in step, so they must last equally long.
fn check_pairs(graph: &BoundGraph, run: &Run, nodes: &[usize]) -> Result<()> {
    let mut inputs =
        nodes.iter().flat_map(|&node| &graph.scope.wiring.nodes[node].signature.inputs);
    let is_static = inputs.all(|port| port.rate.as_constant().is_some());
    let mut sources = nodes.iter().filter_map(|&node| {
        let outputs = &graph.scope.wiring.nodes[node].signature.outputs;
        let is_paced = outputs.iter().all(|port| port.rate != Rate::Dynamic) && is_static;
        Some((
            node,
            items(graph, node)?.len() as u128,
            graph.repetitions[node].filter(|_| is_paced)?,
        ))
    });
    let Some((first, length, pace)) = sources.next() else { return Ok(()) };
    let Some((node, other, other_pace)) = sources.find(|(_, other, other_pace)| {
        length * u128::from(*other_pace) != other * u128::from(pace)
    }) else {
        return Ok(());
    };
    let (first, second) = (graph.site(run, first), graph.site(run, node));
    let ratio =
        if pace == other_pace { "in pairs".into() } else { format!("{pace} to {other_pace}") };
    let [items, other_items] = [length, other].map(|count| counted(count, "item"));
    let (one, two) = (first.name(), second.name());
    let message = format!("`{one}` has {items} and `{two}` has {other}, but they are read {ratio}");
    let mut diagnostic = tidemill_graph::Diagnostic::error("unequal-inputs", message);
    if length.min(other) == 1 {
        diagnostic = diagnostic
            .help("to use one item with every other, read it as a value, as `image.load` does");
    }
    let diagnostic = first.point(second.point(diagnostic, other_items), items);
    Err(Error::rejected(vec![diagnostic]))
}

/// Claims each output path that can be told now. The firings claim the rest as they come.
fn claim_outputs(
    graph: &BoundGraph,
    run: &Run,
    nodes: &[usize],
    limits: &HashMap<usize, Option<u64>>,
) -> Result<()> {
    for &node in nodes {
        let (site, limit) = (graph.site(run, node), limits[&node]);
        let known = foresee(graph, node, limit);
        let known = known.as_deref();
        for destination in &graph.made(node).destinations {
            let firings = match known {
                Some(known) => known.len() as u64,
                // One path for all: a second claim shows the clash.
                None if destination.is_constant() => limit.unwrap_or(1).min(2),
                None => 0,
            };
            for firing in 0..firings {
                let claimed =
                    destination.claim(site, firing, known.map(|known| &known[firing as usize]));
                claimed.map_err(|error| site.locate(error, None))?;
            }
        }
    }
    Ok(())
}

/// The facts of each firing of `node`, where it takes them one for one from a file source. They
/// are noted for its outputs in turn.
pub(super) fn foresee(
    graph: &BoundGraph,
    node: usize,
    limit: Option<u64>,
) -> Option<Arc<[Arc<Facts>]>> {
    let (wiring, made) = (&graph.scope.wiring, graph.made(node));
    let (wired, mut foreseen) = (&wiring.nodes[node], graph.foreseen.lock());
    let is_single = |port: &PortSpec| port.rate.as_constant() == Some(1);
    let known = match &made.actor.extent {
        Some(Extent::Items(items)) => Arc::clone(items),
        _ => {
            let (input, link) = fact_givers(wiring, node).next()?;
            let is_in_step = link.edge.initial.count() == 0
                && link.edge.guard.is_none()
                && (link.streams || wired.role == Role::Value);
            Arc::clone(
                foreseen
                    .get(&link.from)
                    .filter(|_| is_in_step && is_single(&wired.signature.inputs[input]))?,
            )
        }
    };
    let known = match limit.filter(|&limit| limit < known.len() as u64) {
        Some(limit) => known[..limit as usize].into(),
        None => known,
    };
    for (output, port) in wired.signature.outputs.iter().enumerate() {
        let inherits = is_single(port) && wired.role != Role::Aggregate;
        let own = match made.actor.foreseen.get(output).cloned().unwrap_or(Foreseen::Inherited) {
            Foreseen::Inherited => inherits.then(|| Arc::clone(&known)),
            Foreseen::These(facts) => {
                Some(facts).filter(|_| limit == made.actor.extent.as_ref().and_then(Extent::count))
            }
            Foreseen::Unknown => None,
        };
        foreseen.extend(own.map(|own| ((node, output), own)));
    }
    Some(known)
}

/// A node's inputs, in the order in which it takes its facts from them: streams, then streams
/// that initial tokens put out of step, then values.
pub(crate) fn fact_givers(wiring: &Wiring, node: usize) -> impl Iterator<Item = (usize, &Link)> {
    let rank = |link: &Link| if link.streams { link.edge.initial.count().min(1) } else { 2 };
    let links = wiring.nodes[node].inputs.iter().map(|links| &wiring.links[links[0]]).enumerate();
    (0..3).flat_map(move |turn| links.clone().filter(move |(_, link)| rank(link) == turn))
}
