//! How often each stage fires, how many firings make a task, and how long each queue is.

use std::collections::BTreeSet;

use tidemill_analysis::{Channel, Net, analyse};
use tidemill_graph::{Rate, Role};

use super::{Plan, Stage};
use crate::Extent;
use crate::run::BoundGraph;

/// Small tokens that one task moves along an edge: many to a lock, and few to a cache.
const BATCH_TOKENS: u64 = 4096;

/// Stands for a count without end. A real count and a rate, both of 64 bits, stay below it.
const ENDLESS: u128 = u128::MAX;

/// Sets each stage's limit to the firings that its tokens allow and some sink needs. No source
/// then reads ahead of what will be used, so what fires does not depend on timing.
pub(super) fn limit_firings(plan: &mut Plan, graph: &BoundGraph, iterations: Option<u64>) {
    let Plan { stages, queues } = &*plan;
    let own = |stage: &Stage| {
        let head = stage.steps[0].node;
        if graph.scope.wiring.nodes[head].role == Role::Value {
            return 1;
        }
        let extent = graph.made(head).extent.as_ref().and_then(Extent::count);
        let asked = iterations
            .zip(graph.repetitions[head])
            .map(|(n, each)| u128::from(n) * u128::from(each));
        firings(extent.map_or(ENDLESS, u128::from).min(asked.unwrap_or(ENDLESS)))
    };

    let mut allowed: Vec<u128> = stages.iter().map(own).collect();
    let mut changed: BTreeSet<usize> = (0..stages.len()).collect();
    while let Some(stage) = changed.pop_first() {
        for queue in stages[stage].outputs.iter().map(|&queue| &queues[queue]) {
            let Some(produce) = queue.produce.filter(|_| allowed[stage] != ENDLESS) else {
                continue;
            };
            let tokens = allowed[stage] * u128::from(produce) + u128::from(queue.initial);
            let possible = firings(tokens / u128::from(queue.consume));
            if possible < allowed[queue.to] {
                allowed[queue.to] = possible;
                changed.insert(queue.to);
            }
        }
    }

    let needed = needed(plan, &allowed);
    for (stage, needed) in plan.stages.iter_mut().zip(needed) {
        stage.limit = needed.try_into().ok();
    }
}

/// Of the `allowed` firings of each stage, those whose tokens reach a sink.
pub(crate) fn needed(Plan { stages, queues }: &Plan, allowed: &[u128]) -> Vec<u128> {
    let demand = |(stage, allowed): (&Stage, &u128)| if stage.is_sink { *allowed } else { 0 };
    let mut needed: Vec<u128> = stages.iter().zip(allowed).map(demand).collect();
    let mut changed: BTreeSet<usize> = (0..stages.len()).collect();
    while let Some(stage) = changed.pop_last() {
        for queue in stages[stage].inputs.iter().map(|&queue| &queues[queue]) {
            let tokens = needed[stage].saturating_mul(queue.consume.into());
            let wanted = match (tokens.saturating_sub(queue.initial.into()), queue.produce) {
                (0, _) => 0,
                (tokens, Some(produce @ 1..)) => firings(tokens.div_ceil(produce.into())),
                _ => ENDLESS,
            };
            let wanted = wanted.min(allowed[queue.from]);
            if wanted > needed[queue.from] {
                needed[queue.from] = wanted;
                changed.insert(queue.from);
            }
        }
    }
    needed
}

fn firings(count: u128) -> u128 {
    if count > u64::MAX.into() { ENDLESS } else { count }
}

/// Gives each queue the room that the proof needs, and a task's worth more for each thread.
pub(super) fn size_queues(plan: &mut Plan, graph: &BoundGraph, threads: u64) {
    let wiring = &graph.scope.wiring;
    let mut net = Net::default();
    for stage in &mut plan.stages {
        net.add_actor(stage.steps[0].label.clone());
        let signatures = stage.steps.iter().map(|step| &wiring.nodes[step.node].signature);
        let ports =
            signatures.flat_map(|signature| signature.inputs.iter().chain(&signature.outputs));
        let widest = ports.filter_map(|port| port.rate.as_constant()).fold(1, u64::max);
        // A short stream is still spread over the threads, in case its firings are slow.
        let share = stage.limit.unwrap_or(u64::MAX) / (4 * threads);
        stage.batch = if stage.is_fine { (BATCH_TOKENS / widest).min(share).max(1) } else { 1 };
    }
    for queue in &plan.queues {
        net.add_channel(Channel {
            from: queue.from,
            to: queue.to,
            produce: queue.produce.map_or(Rate::Dynamic, Rate::from),
            consume: queue.consume.into(),
            initial: queue.initial,
            capacity: queue.fixed.then_some(queue.capacity),
        });
    }
    let bounds = analyse(&net).bounds;
    for (index, queue) in plan.queues.iter_mut().enumerate().filter(|(_, queue)| !queue.fixed) {
        let given = plan.stages[queue.from].batch.saturating_mul(queue.produce.unwrap_or(1));
        let taken = plan.stages[queue.to].batch.saturating_mul(queue.consume);
        let proved = match &bounds {
            Some(bounds) => u64::try_from(&bounds[index]).unwrap_or(u64::MAX),
            None => queue.initial,
        };
        queue.capacity = proved.saturating_add(given.max(taken).saturating_mul(threads));
        queue.fixed = bounds.is_some() && !graph.may_grow;
    }
}
