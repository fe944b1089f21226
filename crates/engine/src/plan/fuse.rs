//! Groups nodes into stages, and a stage's image filters into passes.
//!
//! A node joins a stage when neither has state and all its streams come from that stage, each
//! with equal rates and no initial token or capacity. It can then always fire right after the
//! stage has, so joining them changes neither what fires nor whether the graph is live.

use std::collections::HashMap;

use tidemill_graph::{Firing, Link, Rate, Role, Wiring};

use super::{Feed, Plan, Queue, Slot, Stage, Step};
use crate::run::BoundGraph;
use crate::{Error, Extent, Result};

pub(super) fn group(graph: &BoundGraph, nodes: &[usize]) -> Result<Plan> {
    let wiring = &graph.scope.wiring;
    let mut stages: Vec<Stage> = Vec::new();
    // For each node: its stage, and its step there.
    let mut places: HashMap<usize, (usize, usize)> = HashMap::new();
    let mut queued = Vec::new();
    for &node in nodes {
        let wired = &wiring.nodes[node];
        let links = || wired.inputs.iter().map(|links| (links[0], &wiring.links[links[0]]));
        let mut homes = links().filter(|(_, link)| link.streams).map(|(_, link)| {
            let plain = is_plain(wiring, link) && !graph.made(link.from.0).stateful;
            places.get(&link.from.0).filter(|_| plain).map(|(stage, _)| *stage)
        });
        let joined = homes.next().flatten().filter(|home| homes.all(|other| other == Some(*home)));
        let joined = joined.filter(|_| !graph.made(node).stateful && is_static(wiring, node));
        let index = joined.unwrap_or_else(|| {
            stages.push(Stage { is_fine: true, ..Stage::default() });
            stages.len() - 1
        });
        let stage = &mut stages[index];
        let (mut inputs, mut needs) = (Vec::new(), Vec::new());
        for (id, link) in links() {
            inputs.push(if !link.streams {
                Feed::Value(link.from)
            } else if joined.is_some() {
                let producer = places[&link.from.0].1;
                let slot = stage.steps[producer].slot + link.from.1;
                stage.slots[slot].readers += 1;
                needs.push(producer);
                Feed::Slot(slot)
            } else {
                stage.inputs.push(queued.len());
                queued.push(id);
                Feed::Queue(stage.inputs.len() - 1)
            });
        }
        places.insert(node, (index, stage.steps.len()));
        stage.order.add(&needs);
        stage.steps.push(Step {
            node,
            inputs,
            slot: stage.slots.len(),
            label: wired.node.name.clone(),
        });
        for output in (0..wired.outputs.len()).map(|output| (node, output)) {
            let kept = wired.role != Role::Stream || graph.outputs.contains(&output);
            stage.slots.push(Slot {
                output,
                readers: 0,
                queues: Vec::new(),
                kept,
                deferred: false,
            });
            stage.is_sink |= kept;
        }
        stage.is_sink |= wired.outputs.is_empty()
            || wired.signature.outputs.iter().any(|port| port.rate == Rate::Dynamic);
        stage.is_fine &= is_fine(graph, node);
    }

    let mut queues = Vec::new();
    for id in queued {
        let link = &wiring.links[id];
        let ((from, step), (to, _)) = (places[&link.from.0], places[&link.to.0]);
        let stage = &mut stages[from];
        stage.slots[stage.steps[step].slot + link.from.1].queues.push(queues.len());
        stage.outputs.push(queues.len());
        let (produce, consume) = match rates(wiring, link) {
            (Rate::Dynamic, consume) => (Some(None), consume.as_constant()),
            (produce, consume) => (produce.as_constant().map(Some), consume.as_constant()),
        };
        let (Some(produce), Some(consume @ 1..)) = (produce, consume) else {
            let message = format!("the rates of `{}` cannot be run", wiring.link_name(id));
            return Err(Error::coded("unsupported", message));
        };
        let (initial, capacity) = (link.edge.initial.count(), link.edge.capacity);
        let (fixed, capacity) = (capacity.is_some(), capacity.unwrap_or(0));
        queues.push(Queue { link: id, from, to, produce, consume, initial, capacity, fixed });
    }
    for stage in &mut stages {
        choose_passes(stage, wiring);
    }
    Ok(Plan { stages, queues })
}

fn rates<'a>(wiring: &'a Wiring, link: &Link) -> (&'a Rate, &'a Rate) {
    let (from, to) = (&wiring.nodes[link.from.0].signature, &wiring.nodes[link.to.0].signature);
    (&from.outputs[link.from.1].rate, &to.inputs[link.to.1].rate)
}

fn is_plain(wiring: &Wiring, link: &Link) -> bool {
    let (produce, consume) = rates(wiring, link);
    produce == consume && link.edge.initial.count() == 0 && is_static(wiring, link.from.0)
}

/// Whether the room that a node's firing needs is the planner's to choose, and known.
fn is_static(wiring: &Wiring, node: usize) -> bool {
    let wired = &wiring.nodes[node];
    let mut links = wired.inputs.iter().chain(&wired.outputs).flatten();
    links.all(|&link| wiring.links[link].edge.capacity.is_none())
        && wired.signature.outputs.iter().all(|port| port.rate.as_constant().is_some())
}

fn is_fine(graph: &BoundGraph, node: usize) -> bool {
    let (signature, made) = (&graph.scope.wiring.nodes[node].signature, graph.made(node));
    let outputs = if signature.firing == Firing::Aggregate { &[][..] } else { &signature.outputs };
    signature.inputs.iter().chain(outputs).all(|port| port.ty.bytes().is_some())
        && made.destinations.is_empty()
        && !matches!(made.extent, Some(Extent::Items(_)))
}

/// An image stays deferred when all who read it do so by rows and in one and the same pass. Any
/// other is made whole at once, so that no row is computed twice.
fn choose_passes(stage: &mut Stage, wiring: &Wiring) {
    #[derive(Clone, Copy, PartialEq)]
    enum Readers {
        None,
        InPass(usize),
        Several,
    }
    let mut readers = vec![Readers::None; stage.slots.len()];
    for index in (0..stage.steps.len()).rev() {
        let wired = &wiring.nodes[stage.steps[index].node];
        let slot = stage.steps[index].slot;
        let mut pass = index;
        if wired.outputs.len() == 1
            && !wired.inputs.is_empty()
            && !stage.slots[slot].leaves_stage()
            && let Readers::InPass(later) = readers[slot]
        {
            stage.slots[slot].deferred = true;
            pass = later;
            let label = &mut stage.steps[pass].label;
            if label.len() < 200 {
                *label = format!("{} + {label}", wired.node.name).into();
            }
        }
        for (feed, port) in stage.steps[index].inputs.iter().zip(&wired.signature.inputs) {
            if let Feed::Slot(slot) = *feed {
                let alike = [Readers::None, Readers::InPass(pass)].contains(&readers[slot]);
                readers[slot] =
                    if port.by_rows && alike { Readers::InPass(pass) } else { Readers::Several };
            }
        }
    }
}
