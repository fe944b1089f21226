//! How many firings make a batch and a task, and the room that edges get for them.

use tidemill_expr::Type;
use tidemill_graph::Rate;

use super::stages::OVERLAPS;
use super::{ENDLESS, Edge, Kind, Network, Node, Stage, product};
use crate::{Options, Resources};

/// A batch of samples stays in the first-level cache.
const BATCH_BYTES: u64 = 32 << 10;
/// The batches that a task hands to another thread: many to a wake-up, and few to the second level.
const PARCEL: u64 = 4;
/// Between two stages that run in order, more threads need no more parcels than this.
const SERIAL_PARCELS: u64 = 4;
/// Room for batches is cut down if all edges together could pass this, or a quarter of the memory.
const SPARE_BYTES: u64 = 256 << 20;
/// What a latency means for a stream that has no sample rate.
const USUAL_HERTZ: f64 = 48_000.0;

/// Sets the size of each node's batches and each shared stage's tasks, and makes room for them.
pub(super) fn batch(
    network: &mut Network,
    stages: &mut [Stage],
    options: &Options,
    resources: &Resources,
) {
    let threads = resources.threads() as u64;
    let parcels = if threads == 1 { 0 } else { self::parcels(resources) };
    let is_wide = |edge: &&Edge| edge.consumer().is_some_and(|to| is_join(&network.nodes[to]));
    let wide = network.edges.iter().filter(is_wide).count() + stages.len() + threads as usize;
    let batches = 2 * network.edges.len() as u64 + 2 * wide as u64 * parcels * PARCEL;
    let bytes = 1 << (spare_bytes(resources) / batches.max(1)).clamp(256, BATCH_BYTES).ilog2();

    for at in 0..network.nodes.len() {
        network.nodes[at].batch = match options.batch {
            _ if !network.nodes[at].is_fine => 1,
            Some(firings) => firings.max(1),
            None => firings(network, at, bytes, options),
        };
    }
    let batches = if options.batch.is_some() || options.latency.is_some() { 1 } else { PARCEL };
    let spare = Spare { threads, batches, parcels };
    let [mut tasks, mut inside] = [(); 2].map(|()| vec![0; network.edges.len()]);
    for stage in stages {
        size_tasks(network, stage, options.batch, 2 * bytes * batches, &mut tasks, &mut inside);
    }
    // A lane holds nothing within, so the room that the proof put there moves to its end.
    let mut carried = 0u64;
    for at in 0..network.nodes.len() {
        let node = &network.nodes[at];
        let inner = node.entering().filter(|_| node.in_lane);
        let inner = inner.map(|edge| network.edges[edge].bound.saturating_add(inside[edge]));
        carried = inner.last().map_or(0, |bound| bound.saturating_add(carried));
        for edge in node.leaving().collect::<Vec<_>>() {
            make_room(network, edge, carried.saturating_add(inside[edge]), tasks[edge], &spare);
        }
    }
}

/// The most bytes that the least task of a shared stage may move along an edge.
pub(super) fn task_bytes(resources: &Resources) -> u64 {
    spare_bytes(resources) / (parcels(resources) + resources.threads() as u64)
}

fn spare_bytes(resources: &Resources) -> u64 {
    SPARE_BYTES.min(resources.memory.limit() as u64 / 4)
}

/// One for each thread, and some for the stage at the other end.
fn parcels(resources: &Resources) -> u64 {
    resources.threads().min(16) as u64 + SERIAL_PARCELS
}

/// The room for batches between stages.
struct Spare {
    threads: u64,
    /// The batches in a parcel, and the parcels on an edge to or from a shared stage.
    batches: u64,
    parcels: u64,
}

/// Sets the room of an edge, on which a task of a shared stage may move `task` tokens.
fn make_room(network: &mut Network, at: usize, carried: u64, task: u64, spare: &Spare) {
    let edge = &network.edges[at];
    let Some(to) = edge.consumer() else { return };
    let (producer, consumer) = (&network.nodes[edge.from.0], &network.nodes[to]);
    let tokens = |node: &Node, rate: &Rate| {
        // A parameter that changes cuts batches short. Room for whole ones would only let the
        // producer run far ahead.
        let varies =
            node.controls.iter().any(|control| network.varying.contains_key(&control.name));
        let most = if varies { BATCH_BYTES / size(&edge.ty) } else { ENDLESS };
        network.peak(rate).saturating_mul(node.batch).min(most).max(network.peak(rate))
    };
    // Abstract actors get just the room that the proof needs, so that their peaks mean something.
    let batch = match (producer.kind, consumer.kind) {
        (Kind::Abstract, Kind::Relay) => {
            product(&producer.count, &|name| network.greatest(name)).min(producer.batch) / 2
        }
        (Kind::Abstract | Kind::Relay | Kind::Route, Kind::Abstract) => 0,
        _ => tokens(producer, network.produce(at)).max(tokens(consumer, network.consume(at))),
    };
    let is_fine = producer.is_fine || consumer.is_fine;
    let (parcel, parcels) = match (is_fine, task) {
        (false, _) => (batch, spare.threads),
        (true, 0) => (batch.saturating_mul(spare.batches), spare.parcels.min(SERIAL_PARCELS)),
        (true, _) => (batch.saturating_mul(spare.batches).max(task), spare.parcels),
    };
    let with =
        |more: u64| edge.stated.unwrap_or(edge.bound.saturating_add(carried).saturating_add(more));
    let near = with(batch.saturating_mul(2));
    let far = with(parcel.saturating_mul(parcels)).max(if is_fine { near } else { 0 });
    let is_roomy = is_fine && producer.kind == Kind::Library && consumer.kind != Kind::Abstract;
    let near = if is_fine && is_join(consumer) { far } else { near };
    let edge = &mut network.edges[at];
    (edge.near, edge.far, edge.parcel) = (near, far, parcel.max(1));
    edge.is_roomy = is_roomy && edge.stated.is_none();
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
        // Wide tokens get twice the bytes, as each call has its cost.
        (bytes / size(ty).div_ceil(2).max(size(ty).min(4))).min(in_time) / network.peak(rate)
    };
    let outputs = node.outputs.iter().filter(|_| !node.is_aggregate);
    let outputs = outputs.map(|output| fit(&output.ty, &output.rate, bytes));
    // What one batch leaves over goes with the next.
    let inputs = node.streams().map(|(input, edge)| {
        fit(&network.edges[edge].ty, &node.inputs[input].rate, bytes + bytes / 8)
    });
    // A long window is copied for each batch, so the batch must outweigh it.
    let windows = node.streams().filter(|_| options.latency.is_none()).map(|(input, edge)| {
        network.window(edge).saturating_mul(2) / network.peak(&node.inputs[input].rate)
    });
    windows.fold(outputs.chain(inputs).fold(bytes, u64::min).max(1), u64::max)
}

/// Sizes the tasks of a shared stage, and notes the tokens that one moves along each outer edge,
/// and the room that filling the windows takes `inside`.
fn size_tasks(
    network: &Network,
    stage: &mut Stage,
    batch: Option<u64>,
    bytes: u64,
    tasks: &mut [u64],
    inside: &mut [u64],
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
    let least = windows.fold(again - 1, u64::max).saturating_mul(OVERLAPS).max(1);
    let (least, most) = match batch {
        _ if !stage.is_fine => (1, 1),
        Some(firings) => (firings.div_ceil(first).max(1), firings.div_ceil(first).max(1)),
        None => (least, outer.iter().map(fit).fold(u64::from(u32::MAX), u64::min).max(least)),
    };
    for (edge, tokens) in outer {
        tasks[edge] = tasks[edge].max(tokens.saturating_mul(most));
    }
    for edge in inner.into_iter().filter(|_| again > 1) {
        inside[edge] = network.edges[edge].bound.saturating_mul(again);
    }
    if let Some(sharing) = &mut stage.sharing {
        (sharing.least, sharing.most) = (least, most);
    }
}

/// Whether it waits for several edges, so that one may have to wait out a long way round.
fn is_join(node: &Node) -> bool {
    node.entering().nth(1).is_some()
}

fn size(ty: &Type) -> u64 {
    ty.bytes().unwrap_or(size_of::<u64>()) as u64
}
