//! Which formula nodes may fire as one.
//!
//! A joined node waits for a token on every input before it gives one on any output. That changes
//! no stream, and no stream's length, if each token that leaves the group needed all of those
//! anyway: every node that a stream enters must reach every node that one leaves, by edges without
//! initial tokens. Call such a group *closed*. A single node is closed, and so is the union of a
//! closed group with another that takes all its tokens at once.

use tidemill_formula::{Compiled, Runner};
use tidemill_graph::Digraph;

use super::looped::{formula_of, input_frames};
use crate::Result;
use crate::builtin::map::{Operand, apply, frame, whole};
use crate::plan::{Edge, Feed, Input, Kind, Network, Node, Target};
use crate::run::{BoundGraph, actor_name};

/// The most initial tokens on an edge within a loop. Moving more along in each firing costs as
/// much as firing the nodes one by one, in batches of that size.
const MOST_DELAYED: u64 = 32;
/// The code of a loop with state grows with its channels.
const MOST_CHANNELS: usize = 64;
/// A longer chain is cut, so that each part compiles quickly and stays on vectors.
const MOST_CHAINED: usize = 32;

/// Nodes, in the order of the network.
pub(super) struct Group {
    pub nodes: Vec<usize>,
}

/// The groups that are worth joining. It may fire some of their nodes ahead.
pub(super) fn groups(network: &mut Network, graph: &BoundGraph) -> Result<Vec<Group>> {
    // Holes and facts come with large tokens, and pass through nodes one by one.
    let large = (0..network.nodes.len()).filter(|&node| !network.nodes[node].is_fine);
    let is_tainted = network.digraph().0.reached(large);
    let nodes = network.nodes.iter().zip(is_tainted);
    let may_join: Vec<bool> =
        nodes.map(|(node, tainted)| !tainted && may_join(network, graph, node)).collect();
    let arcs = network.edges.iter().filter(|edge| is_short(edge));
    let arcs = arcs.filter_map(|edge| Some((edge.from.0, edge.consumer()?)));
    let arcs = arcs.filter(|&(from, to)| may_join[from] && may_join[to]);

    let mut groups: Vec<Group> = Vec::new();
    let mut homes: Vec<Option<usize>> = vec![None; network.nodes.len()];
    // Readers come before their producers, so a whole tree of formulas gathers at its root.
    for mut nodes in Digraph::new(network.nodes.len(), arcs).components().members.into_iter().rev()
    {
        nodes.sort_unstable();
        let (group, first) = (Group { nodes: nodes.clone() }, nodes[0]);
        let is_map =
            actor_name(&graph.scope.wiring.nodes[network.nodes[first].site]) == Some("map");
        // By itself a library actor is quicker, as its vectors are wider.
        if !may_join[first]
            || !is_map && !group.has_inner_edge(network)
            || !group.close(network, graph)?
        {
            continue;
        }
        let outer = group.leaving(network).filter(|&edge| !group.holds(network, edge));
        let mut readers = outer.map(|edge| {
            let edge = &network.edges[edge];
            let Target::Input(to, _) = edge.to else { return None };
            homes[to].filter(|_| edge.initial.is_empty())
        });
        let reader = readers.next().flatten().filter(|&home| {
            readers.all(|other| other == Some(home))
                && groups[home].nodes.len() + nodes.len() <= MOST_CHAINED
        });
        let home = reader.unwrap_or_else(|| {
            groups.push(Group { nodes: Vec::new() });
            groups.len() - 1
        });
        nodes.iter().for_each(|&node| homes[node] = Some(home));
        groups[home].nodes.extend(nodes);
    }
    groups.iter_mut().for_each(|group| group.sort(network));
    groups.retain(|group| group.has_inner_edge(network));
    Ok(groups)
}

fn may_join(network: &Network, graph: &BoundGraph, node: &Node) -> bool {
    let is_narrow =
        || frame(&node.outputs[0].ty).is_some_and(|frame| frame.channels <= MOST_CHANNELS);
    node.kind == Kind::Library
        && node.actor.formula.is_some()
        && node.controls.is_empty()
        && node.sets.is_empty()
        && node.entering().chain(node.leaving()).all(|edge| network.edges[edge].stated.is_none())
        && is_narrow()
        && input_frames(node, graph).is_some()
        && formula_of(node, graph).parameters.iter().all(|name| network.values.contains_key(name))
}

fn is_short(edge: &Edge) -> bool {
    edge.initial_count() <= MOST_DELAYED
}

impl Group {
    pub fn place(&self, node: usize) -> Option<usize> {
        self.nodes.iter().position(|&member| member == node)
    }

    pub fn leaving(&self, network: &Network) -> impl Iterator<Item = usize> {
        self.nodes.iter().flat_map(|&node| network.nodes[node].leaving())
    }

    /// Whether an edge would lie within the loop.
    pub fn holds(&self, network: &Network, edge: usize) -> bool {
        self.arc(network, edge).is_some() && is_short(&network.edges[edge])
    }

    fn has_inner_edge(&self, network: &Network) -> bool {
        self.leaving(network).any(|edge| self.holds(network, edge))
    }

    fn arc(&self, network: &Network, edge: usize) -> Option<(usize, usize)> {
        let edge = &network.edges[edge];
        self.place(edge.from.0).zip(self.place(edge.consumer()?))
    }

    /// Its edges without initial tokens, between places.
    fn prompt(&self, network: &Network) -> Digraph {
        let edges = self.leaving(network).filter(|&edge| network.edges[edge].initial.is_empty());
        Digraph::new(self.nodes.len(), edges.filter_map(|edge| self.arc(network, edge)))
    }

    /// Puts each node after those whose tokens it takes at once.
    fn sort(&mut self, network: &Network) {
        let order = self.prompt(network).order(|_| true);
        self.nodes = order.into_iter().map(|place| self.nodes[place]).collect();
    }

    fn is_closed(&self, network: &Network) -> bool {
        let is_outer = |edge: usize| !self.holds(network, edge);
        let (prompt, places) = (self.prompt(network), 0..self.nodes.len());
        let node = |place: usize| &network.nodes[self.nodes[place]];
        let exits: Vec<usize> =
            places.clone().filter(|&at| node(at).leaving().any(is_outer)).collect();
        let mut entering = places.clone().flat_map(|at| node(at).entering());
        let leads = |edge: usize| is_outer(edge) && network.edges[edge].initial.is_empty();
        // Under a guard it must follow some stream. Without initial tokens a cycle is dead.
        (node(0).led_by.is_none() || entering.any(leads))
            && prompt.components().members.len() == self.nodes.len()
            && prompt.arcs().iter().all(|(from, to)| from != to)
            && places.filter(|&at| node(at).entering().any(is_outer)).all(|entry| {
                let reached = prompt.reached([entry]);
                exits.iter().all(|&exit| reached[exit])
            })
    }

    /// Says whether it is closed, if need be after firing nodes on their initial tokens. That moves
    /// a delay from before an exit to after it, as for the oscillator of a phase-locked loop.
    fn close(&self, network: &mut Network, graph: &BoundGraph) -> Result<bool> {
        while !self.is_closed(network) {
            let has_tokens = |input: &Input| match input.feed {
                Feed::Edge(edge) => {
                    self.holds(network, edge) && !network.edges[edge].initial.is_empty()
                }
                Feed::Value(_) => false,
            };
            let has_room = |edge: usize| {
                let edge = &network.edges[edge];
                matches!(edge.to, Target::Input(..))
                    && edge.guard.is_none()
                    && edge.initial_count() < MOST_DELAYED
            };
            let is_fed = self
                .nodes
                .iter()
                .flat_map(|&node| network.nodes[node].entering())
                .any(|edge| !self.holds(network, edge));
            let ready = self.nodes.iter().find(|&&node| {
                let node = &network.nodes[node];
                is_fed && node.inputs.iter().all(has_tokens) && node.leaving().all(has_room)
            });
            match ready {
                Some(&node) if fire_ahead(network, graph, node)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }
}

/// Fires a node that has an initial token on every input, unless that fails.
fn fire_ahead(network: &mut Network, graph: &BoundGraph, node: usize) -> Result<bool> {
    let (node, edges) = (&network.nodes[node], &mut network.edges);
    let (formula, frames) = (formula_of(node, graph), input_frames(node, graph));
    let operands: Vec<_> = frames.into_iter().flatten().map(Operand::Stream).collect();
    let mut circuit = formula.circuit(&operands)?;
    circuit.parameters =
        formula.parameters.iter().map(|name| whole(network.values[name])).collect();
    let tokens: Vec<_> = node.entering().map(|edge| edges[edge].initial[0].part(0..1)).collect();
    let (given, Ok(())) = apply(&mut Runner::new(Compiled::new(circuit).into()), 0, 1, &tokens)?
    else {
        return Ok(false);
    };
    for edge in node.entering() {
        edges[edge].initial[0].advance(1);
        edges[edge].initial.retain(|batch| !batch.is_empty());
    }
    node.leaving().for_each(|edge| edges[edge].initial.push(given[0].clone()));
    Ok(true)
}
