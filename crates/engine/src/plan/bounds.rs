//! The room that each edge must have, whatever the batches.

use std::collections::HashMap;

use tidemill_analysis::{BigUint, Channel, Verdict, analyse};
use tidemill_expr::Name;
use tidemill_graph::Rate;

use super::{ENDLESS, Edge, Kind, Network, Stage, Target};
use crate::run::{BoundGraph, Run};
use crate::{Reservation, Resources, Result};

/// About what a batch of one large token takes.
const PLACE_BYTES: usize = 192;

/// What a node is to the prover.
#[derive(Clone, Copy)]
struct Home {
    actor: usize,
    /// Its firings in one of that actor's; 0 if it follows a dynamic rate.
    firings: u64,
    /// Whether its inputs lie within that actor.
    is_inner: bool,
}

/// Sets each edge's bound. Returns false if the stages have cost the graph its proof.
pub(super) fn bound(network: &mut Network, stages: &[Stage], graph: &BoundGraph) -> bool {
    let (names, homes) = actors(network, stages);
    let mut bounds: Vec<u64> =
        (0..network.edges.len()).map(|at| least(network, at, &homes)).collect();
    let is_abstract =
        network.nodes.iter().all(|node| matches!(node.kind, Kind::Abstract | Kind::Relay));
    let is_proved = if is_abstract && graph.is_proved {
        // Nothing was regrouped, so the bounds are those that `check` shows.
        for (edge, bound) in network.edges.iter().zip(&mut bounds) {
            let waiting = || graph.waiting.get(&edge.name).copied();
            *bound = edge.link.map_or_else(waiting, |link| graph.bounds[link]).unwrap_or(*bound);
        }
        true
    } else {
        prove(network, graph, names, &homes, &mut bounds)
    };
    let mut written = network.nodes.iter().filter(|node| !node.is_relay());
    let is_dynamic = written.any(|node| node.rates().any(|rate| *rate == Rate::Dynamic));
    network.may_grow = !is_proved || is_dynamic;
    for (edge, bound) in network.edges.iter_mut().zip(bounds) {
        // `check` may have proved dynamic rates by treating what steers them as a flag.
        let steered = edge.link.and_then(|link| graph.bounds[link]).filter(|_| is_dynamic);
        edge.bound = bound.max(steered.unwrap_or(0)).min(edge.stated.unwrap_or(ENDLESS));
        edge.grows = edge.stated.is_none() && network.may_grow;
    }
    is_proved || is_dynamic || !graph.is_proved
}

/// One actor for each shared stage and for each other node, but none for a relay.
fn actors(network: &Network, stages: &[Stage]) -> (Vec<Name>, Vec<Option<Home>>) {
    let (mut names, mut homes) = (Vec::new(), vec![None; network.nodes.len()]);
    for stage in stages {
        let nodes = stage.nodes.iter().enumerate();
        for (place, &at) in nodes.filter(|(_, at)| !network.nodes[**at].is_relay()) {
            let is_inner = stage.sharing.is_some() && place > 0;
            if !is_inner {
                names.push(network.nodes[at].name.clone());
            }
            let firings = stage.sharing.as_ref().map_or(1, |sharing| sharing.round[place]);
            homes[at] = Some(Home { actor: names.len() - 1, firings, is_inner });
        }
    }
    (names, homes)
}

/// Room for a firing at each end, or for a whole round within a shared stage.
fn least(network: &Network, at: usize, homes: &[Option<Home>]) -> u64 {
    let edge = &network.edges[at];
    let (gives, takes) = (network.peak(network.produce(at)), network.peak(network.consume(at)));
    let is_inner = edge.consumer().and_then(|to| homes[to]).is_some_and(|home| home.is_inner);
    let round = homes[edge.from.0].filter(|_| is_inner).map_or(0, |home| home.firings);
    (gives - 1).saturating_add(takes).max(edge.initial_count()).max(gives.saturating_mul(round))
}

/// Has the prover bound the edges between those actors, and says whether they are live.
fn prove(
    network: &Network,
    graph: &BoundGraph,
    names: Vec<Name>,
    homes: &[Option<Home>],
    bounds: &mut [u64],
) -> bool {
    let proved_as = network.nodes.iter().zip(homes).flat_map(|(node, home)| {
        node.proved_as.iter().filter_map(move |&actor| Some((actor, home.as_ref()?.actor)))
    });
    let proved_as: HashMap<usize, usize> = proved_as.collect();
    let mut net = graph.model.net.regrouped(names, |actor| proved_as.get(&actor).copied());
    let scaled = |rate: &Rate, home: Home| match rate.as_constant() {
        _ if home.firings == 0 => Rate::Dynamic,
        Some(tokens) => Rate::from(tokens.saturating_mul(home.firings)),
        None => rate.clone(),
    };
    let mut channels = Vec::new();
    for (at, edge) in network.edges.iter().enumerate() {
        let Target::Input(to, _) = edge.to else { continue };
        if let (Some(from), Some(to @ Home { is_inner: false, .. })) =
            (homes[edge.from.0], homes[to])
        {
            let channel = Channel {
                from: from.actor,
                to: to.actor,
                produce: scaled(network.produce(at), from),
                consume: scaled(network.consume(at), to),
                initial: edge.initial_count(),
                capacity: edge.stated,
            };
            net.add_guarded(channel, edge.guard.clone());
            channels.push(at);
        }
    }
    if channels.is_empty() {
        return true;
    }
    let analysis = analyse(&net);
    let number = |bound: &BigUint| bound.try_into().unwrap_or(ENDLESS);
    for (&edge, bound) in channels.iter().zip(analysis.bounds.iter().flatten()) {
        bounds[edge] = number(bound);
    }
    let controls = analysis.controls.iter().flatten().zip(&analysis.waiting);
    let waiting: HashMap<_, _> = controls.map(|(c, bound)| ((&c.name, c.to), bound)).collect();
    for (node, home) in network.nodes.iter().zip(homes) {
        for control in &node.controls {
            let known = home.and_then(|home| waiting.get(&(&control.name, home.actor)));
            bounds[control.edge] = known.map_or(1, |bound| number(bound));
        }
    }
    analysis.verdict == Some(Verdict::Proved)
}

/// Counts the room that the proof needs against the memory limit.
pub(super) fn reserve(
    network: &Network,
    graph: &BoundGraph,
    run: &Run,
    resources: &Resources,
) -> Result<Vec<Reservation>> {
    let room = |(at, edge): (usize, &Edge)| {
        // No edge holds more than its producer ever gives.
        let given =
            network.nodes[edge.from.0].limit.saturating_mul(network.peak(network.produce(at)));
        let held = edge.bound.saturating_sub(edge.initial_count()).min(given);
        let tokens = held.saturating_add(network.window(at));
        let site = graph.site(run, network.nodes[edge.consumer()?].site);
        Some(edge.reserve(tokens, resources).map_err(|error| site.locate(error, None)))
    };
    network.edges.iter().enumerate().filter_map(room).collect()
}

impl Edge {
    /// Counts so many of its tokens against the memory limit. What a large one points to counts
    /// itself, so only its place in the queue is left.
    pub(crate) fn reserve(&self, tokens: u64, resources: &Resources) -> Result<Reservation> {
        let bytes = tokens.saturating_mul(self.ty.bytes().unwrap_or(PLACE_BYTES) as u64);
        let reserved = resources.reserve(bytes.try_into().unwrap_or(usize::MAX));
        reserved.map_err(|error| error.context(format!("the edge `{}`", self.name)))
    }
}
