//! How many firings make a batch and a task, and how long each queue is.

use std::collections::HashMap;

use tidemill_analysis::{BigUint, Channel, Verdict, analyse};
use tidemill_expr::Type;
use tidemill_graph::Rate;

use super::{ENDLESS, Edge, Kind, Network, Node, Pace, Stage, Target, product};
use crate::run::{BoundGraph, Run};
use crate::{Options, Reservation, Resources, Result};

/// A batch stays in the first-level cache.
const BATCH_BYTES: u64 = 32 << 10;
/// The batches that a task hands to another thread: many to a wake-up, and few to the second level.
const PARCEL: u64 = 8;
/// Room for batches is cut down if all edges together could pass this, or a quarter of the memory.
const SPARE_BYTES: u64 = 256 << 20;
/// What a latency means for a stream that has no sample rate.
const USUAL_HERTZ: f64 = 48_000.0;

/// Has the prover bound each edge, with every shared stage as one actor. Returns false if the
/// stages have cost the graph its proof.
pub(super) fn bound(network: &mut Network, stages: &[Stage], graph: &BoundGraph) -> bool {
    let mut names = Vec::new();
    // For each node: its actor, and its firings in one firing of that.
    let mut homes = vec![None; network.nodes.len()];
    for stage in stages {
        for (place, &at) in stage.nodes.iter().enumerate() {
            if network.nodes[at].kind != Kind::Relay {
                names.extend(
                    (stage.sharing.is_none() || place == 0).then(|| network.nodes[at].name.clone()),
                );
                let firings = stage.sharing.as_ref().map_or(1, |sharing| sharing.round[place]);
                homes[at] = Some((names.len() - 1, firings, stage.sharing.is_some() && place > 0));
            }
        }
    }
    let proved_as = network.nodes.iter().zip(&homes).flat_map(|(node, home)| {
        node.proved_as.iter().filter_map(move |&actor| Some((actor, home.as_ref()?.0)))
    });
    let proved_as: HashMap<usize, usize> = proved_as.collect();
    let mut net = graph.model.net.regrouped(names, |actor| proved_as.get(&actor).copied());
    let scaled = |rate: &Rate, firings: u64| match rate.as_constant() {
        _ if firings == 0 => Rate::Dynamic,
        Some(tokens) => Rate::from(tokens.saturating_mul(firings)),
        None => rate.clone(),
    };
    let mut channels = Vec::new();
    let mut bounds = Vec::new();
    for (at, edge) in network.edges.iter().enumerate() {
        let peak = |rate| Pace::new(rate, &|name| network.greatest(name)).peak();
        let (produce, consume) = (network.produce(at), network.consume(at));
        let (initial, mut least) = (edge.initial_count(), peak(produce) - 1);
        least = least.saturating_add(peak(consume)).max(initial);
        if let (Target::Input(to, _), Some((from, gives, _))) = (edge.to, homes[edge.from.0]) {
            match homes[to] {
                Some((_, _, true)) => least = least.max(peak(produce).saturating_mul(gives)),
                Some((to, takes, false)) => {
                    let (produce, consume) = (scaled(produce, gives), scaled(consume, takes));
                    let channel =
                        Channel { from, to, produce, consume, initial, capacity: edge.stated };
                    net.add_guarded(channel, edge.guard.clone());
                    channels.push(at);
                }
                None => {}
            }
        }
        bounds.push(least);
    }

    let mut is_proved = true;
    let is_abstract =
        network.nodes.iter().all(|node| matches!(node.kind, Kind::Abstract | Kind::Relay));
    if is_abstract && graph.is_proved {
        // Nothing was regrouped, so the bounds are those that `check` shows.
        for (edge, bound) in network.edges.iter().zip(&mut bounds) {
            let waiting = || graph.waiting.get(&edge.name).copied();
            *bound = edge.link.map_or_else(waiting, |link| graph.bounds[link]).unwrap_or(*bound);
        }
    } else if !channels.is_empty() {
        let analysis = analyse(&net);
        is_proved = analysis.verdict == Some(Verdict::Proved);
        let number = |bound: &BigUint| bound.try_into().unwrap_or(ENDLESS);
        for (&edge, bound) in channels.iter().zip(analysis.bounds.iter().flatten()) {
            bounds[edge] = number(bound);
        }
        let controls = analysis.controls.iter().flatten().zip(&analysis.waiting);
        let waiting: HashMap<_, _> = controls.map(|(c, bound)| ((&c.name, c.to), bound)).collect();
        for (node, home) in network.nodes.iter().zip(&homes) {
            for control in &node.controls {
                let known = home.and_then(|(actor, ..)| waiting.get(&(&control.name, actor)));
                bounds[control.edge] = known.map_or(1, |bound| number(bound));
            }
        }
    }
    let has_choice = network
        .nodes
        .iter()
        .any(|node| node.kind != Kind::Relay && node.rates().any(|rate| *rate == Rate::Dynamic));
    for (edge, bound) in network.edges.iter_mut().zip(bounds) {
        let proved = edge.link.and_then(|link| graph.bounds[link]).filter(|_| has_choice);
        edge.bound = bound.max(proved.unwrap_or(0)).min(edge.stated.unwrap_or(ENDLESS));
        edge.grows = edge.stated.is_none() && (!is_proved || has_choice);
    }
    network.may_grow = !is_proved || has_choice;
    is_proved || has_choice || !graph.is_proved
}

/// Sets the size of each node's batches and each shared stage's tasks, and makes room for them.
pub(super) fn batch(
    network: &mut Network,
    stages: &mut [Stage],
    options: &Options,
    resources: &Resources,
) {
    let threads = resources.threads() as u64;
    let parcels = if threads == 1 { 0 } else { threads.clamp(2, 16) + 2 };
    let is_wide = |edge: &&Edge| edge.consumer().is_some_and(|to| is_join(&network.nodes[to]));
    let wide = network.edges.iter().filter(is_wide).count() + stages.len() + threads as usize;
    let batches = 2 * network.edges.len() as u64 + wide as u64 * parcels * PARCEL;
    let spare = SPARE_BYTES.min(resources.memory.limit() as u64 / 4);
    let bytes = 1 << (spare / batches.max(1)).clamp(256, BATCH_BYTES).ilog2();

    for at in 0..network.nodes.len() {
        network.nodes[at].batch = match options.batch {
            _ if !network.nodes[at].is_fine => 1,
            Some(firings) => firings.max(1),
            None => firings(network, at, bytes, options),
        };
    }
    let parcel = if options.batch.is_some() || options.latency.is_some() { 1 } else { PARCEL };
    let mut tasks = vec![0; network.edges.len()];
    for stage in stages {
        size_tasks(network, stage, options.batch, bytes * parcel, &mut tasks);
    }
    // A lane holds nothing within, so the room that the proof put there moves to its end.
    let mut carried = 0u64;
    for at in 0..network.nodes.len() {
        let node = &network.nodes[at];
        let inner = node.entering().map(|edge| network.edges[edge].bound).filter(|_| node.in_lane);
        carried = inner.last().map_or(0, |bound| bound.saturating_add(carried));
        for edge in node.leaving().collect::<Vec<_>>() {
            let Some(to) = network.edges[edge].consumer() else { continue };
            let (producer, consumer) = (&network.nodes[at], &network.nodes[to]);
            let tokens = |node: &Node, rate| peak(network, rate).saturating_mul(node.batch);
            let batch = match network.edges[edge].to {
                _ if producer.kind == Kind::Abstract && consumer.kind == Kind::Relay => {
                    product(&producer.count, &|name| network.greatest(name)).min(producer.batch) / 2
                }
                // An abstract graph shows what the proof's own bounds allow.
                _ if consumer.kind == Kind::Abstract && producer.kind != Kind::Library => 0,
                _ => tokens(producer, network.produce(edge))
                    .max(tokens(consumer, network.consume(edge))),
            };
            let is_fine = producer.is_fine || consumer.is_fine;
            let parcel = tasks[edge].max(batch.saturating_mul(if is_fine { parcel } else { 1 }));
            let is_wide = is_fine && is_join(consumer);
            let is_roomy = producer.kind == Kind::Library && consumer.kind != Kind::Abstract;
            // Between two stages that run in order, more threads need no more room.
            let parcels = if tasks[edge] > 0 { parcels } else { parcels.min(4) };
            let edge = &mut network.edges[edge];
            edge.is_roomy = is_roomy && edge.stated.is_none();
            let with = |spare: u64| {
                edge.stated.unwrap_or(edge.bound.saturating_add(carried).saturating_add(spare))
            };
            let near = with(batch.saturating_mul(2));
            edge.far = match is_fine {
                true => near.max(with(parcel.saturating_mul(parcels))),
                false => with(parcel.saturating_mul(threads)),
            };
            (edge.near, edge.parcel) = (if is_wide { edge.far } else { near }, parcel.max(1));
        }
    }
}

/// The firings of a node whose tokens fill a batch.
fn firings(network: &Network, at: usize, bytes: u64, options: &Options) -> u64 {
    let node = &network.nodes[at];
    let fit = |ty: &Type, rate: &Rate, bytes: u64| {
        let in_time = options.latency.map_or(ENDLESS, |latency| {
            let hertz = ty.signal().and_then(|signal| signal.rate);
            // A sample may wait in a few batches on its way.
            (latency.as_secs_f64() * hertz.map_or(USUAL_HERTZ, |hertz| hertz.as_real()) / 8.0)
                as u64
        });
        (bytes / size(ty)).min(in_time) / peak(network, rate)
    };
    let outputs = node.outputs.iter().filter(|_| !node.is_aggregate);
    let outputs = outputs.map(|output| fit(&output.ty, &output.rate, bytes));
    // What one batch leaves over goes with the next.
    let inputs = node.streams().map(|(input, edge)| {
        fit(&network.edges[edge].ty, &node.inputs[input].rate, bytes + bytes / 8)
    });
    // A long window is copied for each batch, so the batch must outweigh it.
    let windows = node.streams().filter(|_| options.latency.is_none()).map(|(input, edge)| {
        network.window(edge).saturating_mul(2) / peak(network, &node.inputs[input].rate)
    });
    windows.fold(outputs.chain(inputs).fold(bytes, u64::min).max(1), u64::max)
}

/// Sizes the tasks of a shared stage, and notes the tokens that one moves along each outer edge.
fn size_tasks(
    network: &mut Network,
    stage: &mut Stage,
    batch: Option<u64>,
    bytes: u64,
    tasks: &mut [u64],
) {
    let Some(first) = stage.sharing.as_ref().map(|sharing| sharing.round[0]) else { return };
    let head = &network.nodes[stage.nodes[0]];
    let entering = head.entering().map(|edge| (edge, stage.tokens(network, edge, true)));
    let leaving = stage.nodes.iter().flat_map(|&node| network.nodes[node].leaving());
    let (inner, leaving): (Vec<_>, Vec<_>) = leaving.partition(|&edge| stage.holds(network, edge));
    let leaving = leaving.into_iter().map(|edge| (edge, stage.tokens(network, edge, false)));
    let outer: Vec<_> = entering.chain(leaving).collect();
    let fit = |&(edge, tokens): &(usize, u64)| bytes / size(&network.edges[edge].ty) / tokens;
    // What is done twice should be a small part of a task.
    let again = stage.overlap(network).div_ceil(first).saturating_add(1);
    let windows = stage.nodes.iter().zip(stage.sharing.iter().flat_map(|sharing| &sharing.round));
    let windows = windows.flat_map(|(&node, &firings)| {
        let node = &network.nodes[node];
        node.streams().map(move |(input, _)| {
            let tokens = node.inputs[input].rate.as_constant().unwrap_or(1) * firings.max(1);
            node.actor.window_of(input) / tokens
        })
    });
    let least = windows.fold(again - 1, u64::max).saturating_mul(8).max(1);
    let (least, most) = match batch {
        _ if !stage.is_fine => (1, 1),
        Some(firings) => (firings.div_ceil(first).max(1), firings.div_ceil(first).max(1)),
        None => (least, outer.iter().map(fit).fold(u64::from(u32::MAX), u64::min).max(least)),
    };
    for (edge, tokens) in outer {
        tasks[edge] = tasks[edge].max(tokens.saturating_mul(most));
    }
    for edge in inner.into_iter().filter(|_| again > 1) {
        network.edges[edge].bound = network.edges[edge].bound.saturating_mul(again + 1);
    }
    if let Some(sharing) = &mut stage.sharing {
        (sharing.least, sharing.most) = (least, most);
    }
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
            network.nodes[edge.from.0].limit.saturating_mul(peak(network, network.produce(at)));
        let held = edge.bound.saturating_sub(edge.initial_count()).min(given);
        let tokens = held.saturating_add(network.window(at));
        let site = graph.site(run, network.nodes[edge.consumer()?].site);
        Some(edge.reserve(tokens, resources)?.map_err(|error| site.locate(error, None)))
    };
    network.edges.iter().enumerate().filter_map(room).collect()
}

impl Edge {
    /// Counts so many of its tokens against the memory limit, unless they count themselves.
    pub(crate) fn reserve(
        &self,
        tokens: u64,
        resources: &Resources,
    ) -> Option<Result<Reservation>> {
        let bytes = tokens.saturating_mul(self.ty.bytes()? as u64);
        let reserved = resources.reserve(bytes.try_into().unwrap_or(usize::MAX));
        Some(reserved.map_err(|error| error.context(format!("the edge `{}`", self.name))))
    }
}

/// Whether it waits for several edges, so that one may have to wait out a long way round.
fn is_join(node: &Node) -> bool {
    node.entering().nth(1).is_some()
}

fn peak(network: &Network, rate: &Rate) -> u64 {
    Pace::new(rate, &|name| network.greatest(name)).peak()
}

fn size(ty: &Type) -> u64 {
    ty.bytes().unwrap_or(size_of::<u64>()) as u64
}
