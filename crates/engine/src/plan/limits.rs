//! How often each node fires, as far as the rates tell.

use std::collections::BTreeSet;

use tidemill_graph::Rate;

use super::{ENDLESS, Kind, Network, Node, Pace, product};
use crate::Extent;

/// Sets each node's limit to the firings that its tokens allow and some sink needs. No source
/// then reads ahead of what will be used, so what fires does not depend on timing.
pub(super) fn limit_firings(network: &mut Network, iterations: Option<u64>) {
    // Past a dynamic rate an iteration means nothing, and the nodes before it set the end.
    let mut is_past = vec![false; network.nodes.len()];
    let own = network.nodes.iter().enumerate().map(|(at, node)| {
        is_past[at] = node.cycle.is_none()
            && node.kind == Kind::Library
            && node.streams().all(|(_, edge)| {
                let is_dynamic =
                    [network.produce(edge), network.consume(edge)].contains(&&Rate::Dynamic);
                is_dynamic || is_past[network.edges[edge].from.0]
            })
            && node.streams().next().is_some();
        let extent = node.actor.extent.as_ref().and_then(Extent::count).unwrap_or(ENDLESS);
        // Where a parameter changes the count, its last value ends the node.
        let count = product(&node.count, &|name| network.greatest(name));
        let asked = iterations.filter(|_| !node.members.is_empty() && !is_past[at]);
        extent.min(node.limit).min(asked.map_or(ENDLESS, |asked| asked.saturating_mul(count)))
    });
    let mut allowed: Vec<u64> = own.collect();
    let paces = paces(network);
    let mut changed: BTreeSet<usize> = (0..network.nodes.len()).collect();
    while let Some(node) = changed.pop_first() {
        for edge in network.nodes[node].leaving() {
            let (Some((produce, consume)), Some(to)) =
                (&paces[edge], network.edges[edge].consumer())
            else {
                continue;
            };
            let initial = network.edges[edge].initial_count();
            let tokens = produce.tokens(0, allowed[node]).saturating_add(initial);
            if allowed[node] == ENDLESS || tokens == ENDLESS {
                continue;
            }
            let whole = consume.firings(0, tokens);
            let short = network.nodes[to].actor.takes_short && consume.tokens(0, whole) < tokens;
            let possible = whole.saturating_add(short.into());
            if possible < allowed[to] {
                allowed[to] = possible;
                changed.insert(to);
            }
        }
    }
    let needed = needed(network, &allowed);
    network.nodes.iter_mut().zip(needed).for_each(|(node, needed)| node.limit = needed);
}

/// Of the `allowed` firings of each node, those whose tokens may reach a sink.
pub(crate) fn needed(network: &Network, allowed: &[u64]) -> Vec<u64> {
    let nodes = network.nodes.iter().zip(allowed);
    let mut needed: Vec<u64> =
        nodes.map(|(node, &allowed)| if node.is_sink { allowed } else { 0 }).collect();
    let paces = paces(network);
    let is_sole_exit = sole_exits(network);
    let mut changed: BTreeSet<usize> = (0..network.nodes.len()).collect();
    while let Some(node) = changed.pop_last() {
        for edge in network.nodes[node].entering() {
            let (from, initial) = (network.edges[edge].from.0, network.edges[edge].initial_count());
            let wanted = match &paces[edge] {
                // No firing depends on a later one of the same node.
                _ if is_sole_exit[from]
                    && network.nodes[from].cycle == network.nodes[node].cycle =>
                {
                    0
                }
                Some((produce, consume)) if needed[node] != ENDLESS => {
                    match consume.tokens(0, needed[node]) {
                        ENDLESS => ENDLESS,
                        tokens if tokens <= initial => 0,
                        tokens => produce.firings(0, tokens - initial - 1).saturating_add(1),
                    }
                }
                _ => ENDLESS,
            };
            let wanted = wanted.min(allowed[from]);
            if wanted > needed[from] {
                needed[from] = wanted;
                changed.insert(from);
            }
        }
    }
    needed
}

/// Whether each node is the only one by which anything leaves its cycle.
fn sole_exits(network: &Network) -> Vec<bool> {
    let cycles = network.nodes.chunk_by(|one, next| one.cycle.is_some() && one.cycle == next.cycle);
    let exits = cycles.flat_map(|cycle| {
        let is_exit = |node: &Node| {
            let mut readers = node.leaving().filter_map(|edge| network.edges[edge].consumer());
            node.is_sink || readers.any(|to| network.nodes[to].cycle != node.cycle)
        };
        let is_sole =
            cycle[0].cycle.is_some() && cycle.iter().filter(|node| is_exit(node)).count() == 1;
        cycle.iter().map(move |node| is_sole && is_exit(node))
    });
    exits.collect()
}

/// Both rates of each edge on which firings alone decide the tokens.
fn paces(network: &Network) -> Vec<Option<(Pace, Pace)>> {
    let pace = |rate: &Rate| {
        let is_constant = rate.params().all(|name| !network.varying.contains_key(name));
        let pace = Pace::new(rate, &|name| network.values[name]);
        (is_constant && !pace.is_dynamic()).then_some(pace)
    };
    let both = |edge: usize| {
        let is_steady = network.edges[edge].guard.is_none();
        Some((pace(network.produce(edge))?, pace(network.consume(edge))?)).filter(|_| is_steady)
    };
    (0..network.edges.len()).map(both).collect()
}
