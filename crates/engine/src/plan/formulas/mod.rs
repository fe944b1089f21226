//! Joins neighbouring formula nodes, cycles included, into one compiled loop.
//!
//! A joined node fires once for each firing of its members. The short edges between them become
//! variables of the loop, so a cycle with one token costs no more than its arithmetic.

mod groups;
mod looped;

use std::sync::Arc;

use tidemill_formula::{Circuit, Compiled, Delay, Source};
use tidemill_graph::words::abridged;

use self::groups::{Group, groups};
use self::looped::{actor, formula_of, input_frames};
use super::{Feed, Kind, Network, Node, Target};
use crate::Result;
use crate::builtin::map::{Operand, numbers_of, whole};
use crate::run::BoundGraph;

/// Replaces groups of nodes that have an [`Actor::formula`](crate::Actor::formula) by one node each.
/// `network` is tidy, and must be tidied again afterwards.
pub(super) fn fuse(network: &mut Network, graph: &BoundGraph) -> Result<()> {
    let (mut is_joined, mut is_inner) =
        (vec![false; network.nodes.len()], vec![false; network.edges.len()]);
    for group in groups(network, graph)? {
        let inner: Vec<usize> =
            group.leaving(network).filter(|&edge| group.holds(network, edge)).collect();
        inner.iter().for_each(|&edge| is_inner[edge] = true);
        group.nodes.iter().for_each(|&node| is_joined[node] = true);
        join(network, graph, &group, &is_inner)?;
    }
    let mut is_inner = is_inner.into_iter();
    network.edges.retain(|_| is_inner.next() == Some(false));
    let kept = (0..network.nodes.len()).filter(|&node| is_joined.get(node) != Some(&true));
    network.reorder(kept.collect());
    Ok(())
}

/// Adds one node that does the work of `group`, and leads the outer edges to and from it.
fn join(network: &mut Network, graph: &BoundGraph, group: &Group, is_inner: &[bool]) -> Result<()> {
    let (mut circuit, mut feeds) = (Circuit::default(), Vec::new());
    for &at in &group.nodes {
        let (node, mut sources) = (&network.nodes[at], Vec::new());
        let frames = input_frames(node, graph).expect("its types are known");
        for (input, &frame) in node.inputs.iter().zip(&frames) {
            sources.push(match input.feed {
                Feed::Edge(edge) if is_inner[edge] => {
                    let edge = &network.edges[edge];
                    let (from, mut initial) =
                        (group.place(edge.from.0).expect("it is a member"), Vec::new());
                    for batch in &edge.initial {
                        initial.extend(numbers_of(batch, frame.element)?);
                    }
                    if initial.is_empty() {
                        Source::Member(from)
                    } else {
                        circuit.delays.push(Delay { from, initial });
                        Source::Delay(circuit.delays.len() - 1)
                    }
                }
                feed => {
                    feeds.push(feed);
                    circuit.inputs.push(frame);
                    Source::Input(feeds.len() - 1)
                }
            });
        }
        let formula = formula_of(node, graph);
        let operands: Vec<_> = frames.into_iter().map(Operand::Stream).collect();
        circuit.members.push(formula.member(&operands, &sources, circuit.parameters.len())?);
        circuit
            .parameters
            .extend(formula.parameters.iter().map(|name| whole(network.values[name])));
        if node.leaving().any(|edge| !is_inner[edge]) {
            circuit.outputs.push(circuit.members.len() - 1);
        }
    }

    let members = || group.nodes.iter().map(|&node| &network.nodes[node]);
    let exits: Vec<usize> = circuit.outputs.iter().map(|&member| group.nodes[member]).collect();
    let sites: Vec<usize> = members().map(|node| node.site).collect();
    let is_fed = feeds.iter().any(|feed| matches!(feed, Feed::Edge(_)));
    let actor = Arc::new(actor(Compiled::new(circuit), sites.clone(), is_fed));
    let name = abridged(members().map(|node| &node.name), " + ").to_string();
    let first = &network.nodes[group.nodes[0]];
    let mut joined = Node {
        members: sites,
        proved_as: members().flat_map(|node| node.proved_as.iter().copied()).collect(),
        count: first.count.clone(),
        is_sink: members().any(|node| node.is_sink),
        ..Node::new(name.into(), Kind::Library, first.site, actor)
    };
    let (at, is_led) = (network.nodes.len(), first.led_by.is_some());
    for feed in feeds {
        let input = joined.add_input(1.into(), false);
        joined.inputs[input].feed = feed;
        joined.fact_order.push(input);
        if let Feed::Edge(edge) = feed {
            network.edges[edge].to = Target::Input(at, input);
            let leads = is_led && network.edges[edge].initial.is_empty();
            joined.led_by = joined.led_by.or(leads.then_some(input));
        }
    }
    for exit in exits {
        let exit = &network.nodes[exit];
        let output = joined.add_output(1.into(), exit.outputs[0].ty.clone());
        for edge in exit.leaving().filter(|&edge| !is_inner[edge]) {
            network.edges[edge].from = (at, output);
        }
    }
    network.add_node(joined);
    Ok(())
}
