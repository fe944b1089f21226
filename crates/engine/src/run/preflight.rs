//! Finds, from a plan alone, what would go wrong with the files of a run.

use std::collections::HashMap;
use std::sync::Arc;

use tidemill_graph::{Rate, Role};

use super::{BoundGraph, Run};
use crate::plan::Plan;
use crate::{Error, Extent, Facts, Result};

pub(super) fn inspect(graph: &BoundGraph, run: &Run, nodes: &[usize], plan: &Plan) -> Result<()> {
    let limits = plan.limits();
    check_pairs(graph, run, nodes)?;
    claim_outputs(graph, run, nodes, &limits)?;
    let is_aggregate = |node: usize| graph.scope.wiring.nodes[node].role == Role::Aggregate;
    match nodes.iter().find(|&&node| is_aggregate(node) && limits[&node].is_none()) {
        Some(&node) if !plan.is_dynamic() => {
            let error = Error::coded("endless", "it waits for the end of a stream that has none");
            let error = error.help("give the source a `count`, or run with `--iterations`");
            Err(graph.site(run, node).locate(error, None))
        }
        _ => Ok(()),
    }
}

fn items(graph: &BoundGraph, node: usize) -> Option<&[Arc<Facts>]> {
    if let Some(Extent::Items(items)) = &graph.made(node).extent { Some(items) } else { None }
}

/// File sources of one region are read in step, so they must last equally long.
fn check_pairs(graph: &BoundGraph, run: &Run, nodes: &[usize]) -> Result<()> {
    let mut sources = nodes.iter().filter_map(|&node| {
        let outputs = &graph.scope.wiring.nodes[node].signature.outputs;
        let is_paced = outputs.iter().all(|port| port.rate != Rate::Dynamic);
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
    let (one, two) = (first.name(), second.name());
    let message =
        format!("`{one}` has {length} items and `{two}` has {other}, but they are read {ratio}");
    let mut diagnostic = tidemill_graph::Diagnostic::error("unequal-inputs", message);
    if length.min(other) == 1 {
        diagnostic = diagnostic.help("to use one item with every other, read it as a value");
    }
    let diagnostic =
        first.point(second.point(diagnostic, format!("{other} items")), format!("{length} items"));
    Err(Error::rejected(vec![diagnostic]))
}

/// Claims each output path that can be told now. The firings claim the rest as they come.
fn claim_outputs(
    graph: &BoundGraph,
    run: &Run,
    nodes: &[usize],
    limits: &HashMap<usize, Option<u64>>,
) -> Result<()> {
    let wiring = &graph.scope.wiring;
    // The facts of each firing, for the nodes that take them one for one from a file source.
    let mut facts: HashMap<usize, &[Arc<Facts>]> = HashMap::new();
    for &node in nodes {
        let wired = &wiring.nodes[node];
        let link =
            wired.inputs.iter().map(|links| &wiring.links[links[0]]).find(|link| link.streams);
        let inherited = link.filter(|link| link.edge.initial.count() == 0).and_then(|link| {
            let given = &wiring.nodes[link.from.0].signature.outputs[link.from.1].rate;
            let taken = &wired.signature.inputs[link.to.1].rate;
            facts.get(&link.from.0).copied().filter(|_| given == taken)
        });
        let known = items(graph, node).or(inherited);
        facts.extend(known.map(|known| (node, known)));

        let (site, limit) = (graph.site(run, node), limits[&node]);
        for destination in &graph.made(node).destinations {
            let firings = match known {
                Some(known) => limit.unwrap_or(u64::MAX).min(known.len() as u64),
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
