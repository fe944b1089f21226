//! The nodes and edges of one unit, taken from the net that was proved.

use std::collections::HashMap;
use std::sync::Arc;

use tidemill_analysis::{Iteration, Lowered, Net, Stretch};
use tidemill_expr::Type;
use tidemill_graph::{Firing, Initial, Link, PortSpec, Rate, Role, Wiring};

use super::{Edge, Feed, Kind, Network, Node, Target, hidden};
use crate::run::{BoundGraph, Run, fact_givers};
use crate::token::{token_of, zero_of};
use crate::{Batch, Error, Extent, Reservation, Resources, Result};

/// A graph as the prover sees it, with its hidden gates and rejoins.
pub(crate) struct Model {
    pub(crate) net: Net,
    pub(crate) iteration: Iteration,
    /// The actor of each node of the wiring; none for a value.
    pub(crate) actors: Vec<Option<usize>>,
    /// The node of the wiring of each actor; none for a hidden one.
    pub(crate) nodes: Vec<Option<usize>>,
    /// For each node of the wiring, the channels of the links into it: each with its name, its
    /// link, and which part of that it is.
    channels: Vec<Vec<(usize, String, usize, Stretch)>>,
}

impl Model {
    pub(crate) fn new(wiring: &Wiring) -> Result<Self> {
        let lowered = Lowered::new(wiring).map_err(Error::rejected)?;
        let (iteration, _) = lowered.solve().map_err(Error::rejected)?;
        let mut channels = vec![Vec::new(); wiring.nodes.len()];
        for (channel, &(link, stretch)) in lowered.links.iter().enumerate() {
            let name = lowered.channel_name(channel);
            channels[wiring.links[link].to.0].push((channel, name, link, stretch));
        }
        let Lowered { net, actors, nodes, .. } = lowered;
        Ok(Model { net, iteration, actors, nodes, channels })
    }
}

pub(super) fn lower(
    graph: &BoundGraph,
    run: &Run,
    nodes: &[usize],
    resources: &Resources,
    memory: &mut Vec<Reservation>,
) -> Result<Network> {
    let (wiring, model) = (&graph.scope.wiring, &graph.model);
    let mut network =
        Network { values: model.net.values(), varying: model.net.maxima(), ..Network::default() };
    network.varying.retain(|name, _| graph.varies(run, name));
    let mut places = HashMap::new();
    for &node in nodes {
        let place = network.add_node(written(graph, node));
        places.extend(model.actors[node].map(|actor| (actor, place)));
        for (output, port) in wiring.nodes[node].signature.outputs.iter().enumerate() {
            if wiring.nodes[node].role != Role::Stream || graph.outputs.contains(&(node, output)) {
                let kept = Target::Kept((node, output));
                network.add_edge(Edge::new(String::new(), (place, output), kept, port.ty.clone()));
                network.nodes[place].is_sink = true;
            }
        }
    }
    for (channel, name, at, stretch) in nodes.iter().flat_map(|&node| &model.channels[node]) {
        let (link, ends) = (&wiring.links[*at], &model.net.channels()[*channel]);
        let ty = carried(wiring, *at);
        let mut place = |actor: usize| {
            *places.entry(actor).or_insert_with(|| {
                let mut route = hidden::route(model.net.name(actor).clone(), link.to.0, &ty);
                (route.count, route.proved_as) = (model.iteration.firings(actor), vec![actor]);
                network.add_node(route)
            })
        };
        let (from, to) = (place(ends.from), place(ends.to));
        let output = if model.nodes[ends.from].is_some() { link.from.1 } else { 0 };
        let input = match model.nodes[ends.to] {
            Some(_) => link.to.1,
            None => network.nodes[to].add_input(1.into(), true),
        };
        network.nodes[from].outputs[output].ty = ty.clone();
        let mut edge = Edge::new(name.clone(), (from, output), Target::Input(to, input), ty);
        edge.guard = model.net.guard(*channel).cloned();
        if *stretch == Stretch::Main {
            let initial = initial_tokens(link, &edge.ty, resources, memory);
            edge.initial =
                initial.map_err(|error| graph.site(run, link.to.0).locate(error, None))?;
            (edge.link, edge.stated) = (Some(*at), ends.capacity);
        }
        network.add_edge(edge);
    }
    for node in network.nodes.iter_mut().filter(|node| node.kind == Kind::Abstract) {
        hidden::give_behaviour(node)?;
    }
    Ok(network)
}

fn written(graph: &BoundGraph, at: usize) -> Node {
    let (wiring, model, made) = (&graph.scope.wiring, &graph.model, graph.made(at));
    let (wired, signature) = (&wiring.nodes[at], &wiring.nodes[at].signature);
    let kind = if wired.is_abstract() { Kind::Abstract } else { Kind::Library };
    let mut node = Node::new(wired.node.name.clone(), kind, at, Arc::clone(&made.actor));
    node.members.push(at);
    if let Some(actor) = model.actors[at] {
        (node.count, node.proved_as) = (model.iteration.firings(actor), vec![actor]);
    } else {
        node.limit = 1;
    }
    // An abstract actor has nothing to decide a dynamic rate by.
    let rate = |port: &PortSpec| match port.rate {
        Rate::Dynamic if wired.is_abstract() => 1.into(),
        _ => port.rate.clone(),
    };
    for (port, links) in signature.inputs.iter().zip(&wired.inputs) {
        let input = node.add_input(rate(port), port.optional || wired.is_abstract());
        if !wiring.links[links[0]].streams {
            node.inputs[input].feed = Feed::Value(wiring.links[links[0]].from);
        }
    }
    for port in &signature.outputs {
        node.add_output(rate(port), port.ty.clone());
    }
    node.fact_order = fact_givers(wiring, at).map(|(input, _)| input).collect();
    node.is_aggregate = signature.firing == Firing::Aggregate;
    // What runs a graph for each item may have sinks of its own.
    let has_items = matches!(made.actor.extent, Some(Extent::Items(_)));
    let is_uneven = node.outputs.iter().any(|output| output.rate == Rate::Dynamic);
    node.is_sink = wired.is_abstract() || node.outputs.is_empty() || has_items && is_uneven;
    node.is_fine = is_fine(graph, at);
    node
}

/// Whether a node's tokens are so small that a call should be many firings.
pub(crate) fn is_fine(graph: &BoundGraph, at: usize) -> bool {
    let (wired, made) = (&graph.scope.wiring.nodes[at], graph.made(at));
    let signature = &wired.signature;
    let has_items = matches!(made.actor.extent, Some(Extent::Items(_)));
    let outputs = if signature.firing == Firing::Aggregate { &[][..] } else { &signature.outputs };
    let is_small = signature.inputs.iter().chain(outputs).all(|port| port.ty.bytes().is_some());
    let writes_each = !made.destinations.is_empty() && !made.actor.has_state;
    wired.is_abstract() || is_small && !writes_each && !has_items
}

/// The type of the tokens on a link. Those of abstract actors mean nothing, and are bytes.
fn carried(wiring: &Wiring, link: usize) -> Type {
    let (output, input) = wiring.link_ports(link);
    match input.ty.meet(&output.ty).unwrap_or(Type::Any) {
        Type::Any if wiring.nodes[wiring.links[link].from.0].is_abstract() => hidden::NOTHING,
        ty => ty,
    }
}

fn initial_tokens(
    link: &Link,
    ty: &Type,
    resources: &Resources,
    memory: &mut Vec<Reservation>,
) -> Result<Vec<Batch>> {
    let count = usize::try_from(link.edge.initial.count()).unwrap_or(usize::MAX);
    match &link.edge.initial {
        _ if count == 0 => Ok(Vec::new()),
        Initial::Values(values) if *ty != hidden::NOTHING => {
            values.iter().map(|value| token_of(value, ty)).collect()
        }
        _ => {
            let zero = zero_of(ty)?;
            memory.push(resources.reserve(zero.bytes().saturating_mul(count))?);
            Ok(vec![zero.repeat(count)])
        }
    }
}
