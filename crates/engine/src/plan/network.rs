//! What really runs: the user's nodes, the hidden ones that flags and parameters need, and a queue
//! for every edge and every wait for a value.

use std::sync::Arc;

use tidemill_analysis::{Guard, Term, Values};
use tidemill_expr::{Name, Type};
use tidemill_graph::{Digraph, Rate};

use super::{ENDLESS, OutputId, Pace};
use crate::actor::Closure;
use crate::{Actor, Batch, Extent};

#[derive(Default)]
pub(crate) struct Network {
    /// Once tidy: producers first, with each cycle and each lane in one piece.
    pub(crate) nodes: Vec<Node>,
    pub(crate) edges: Vec<Edge>,
    /// The value of each integer parameter where no control gives another.
    pub(crate) values: Values,
    /// Those that change in this run, with the greatest value of each.
    pub(crate) varying: Values,
    /// Whether no proof bounds its edges.
    pub(crate) may_grow: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Library,
    Abstract,
    /// A gate or a rejoin: it passes on the token of whichever input is on.
    Route,
    /// It hands out the values of a flag or a parameter, and is no part of any proof.
    Relay,
}

pub(crate) struct Node {
    pub(crate) name: Name,
    /// Its name in a trace, after those of the nodes whose rows it makes.
    pub(crate) label: Name,
    pub(crate) kind: Kind,
    /// The node of the wiring that its errors point at.
    pub(crate) site: usize,
    /// The nodes of the wiring that fire whenever it does.
    pub(crate) members: Vec<usize>,
    /// The actors of the proof that it stands for.
    pub(crate) proved_as: Vec<usize>,
    pub(crate) actor: Arc<Actor>,
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    /// Parameters come before flags.
    pub(crate) controls: Vec<Control>,
    /// Its firings in one iteration, dummies included.
    pub(crate) count: Term,
    /// The parameters that it sets and its own rates name, each with the output that gives it.
    pub(crate) sets: Vec<(Name, usize)>,
    /// The arguments that change with a parameter, if any do or a formula does.
    pub(crate) tuned: Option<Vec<(usize, Closure)>>,
    /// Its inputs, in the order in which it takes its facts from them.
    pub(crate) fact_order: Vec<usize>,
    /// The input whose tokens come only when all its edges are on. It then just follows those,
    /// and sees neither flags nor dummy firings.
    pub(crate) led_by: Option<usize>,
    /// Whether it must fire even if no edge needs it to.
    pub(crate) is_sink: bool,
    pub(crate) is_aggregate: bool,
    /// Whether its tokens are so small that it should do many firings at a time.
    pub(crate) is_fine: bool,
    /// The first node of its cycle, if it lies on one.
    pub(crate) cycle: Option<usize>,
    /// Whether it works in place on the buffer of the node before it.
    pub(crate) in_lane: bool,
    /// How often it fires at most.
    pub(crate) limit: u64,
    /// The most firings at a time.
    pub(crate) batch: u64,
}

pub(crate) struct Input {
    pub(crate) rate: Rate,
    pub(crate) optional: bool,
    pub(crate) feed: Feed,
}

#[derive(Clone, Copy)]
pub(crate) enum Feed {
    Edge(usize),
    Value(OutputId),
}

pub(crate) struct Output {
    pub(crate) rate: Rate,
    pub(crate) ty: Type,
    pub(crate) edges: Vec<usize>,
    /// Whether an image here is left as a row kernel, for its readers to run.
    pub(crate) deferred: bool,
}

/// A node's wait for the values of a flag or a parameter.
pub(crate) struct Control {
    pub(crate) name: Name,
    pub(crate) subject: Subject,
    /// Its firings for each value.
    pub(crate) reads: Term,
    pub(crate) edge: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject {
    Flag(usize),
    Parameter,
}

pub(crate) struct Edge {
    pub(crate) name: String,
    /// The link of the wiring that it is the written part of.
    pub(crate) link: Option<usize>,
    /// A node and one of its outputs.
    pub(crate) from: (usize, usize),
    pub(crate) to: Target,
    pub(crate) ty: Type,
    pub(crate) guard: Option<Guard>,
    pub(crate) initial: Vec<Batch>,
    /// The capacity that the user gave it.
    pub(crate) stated: Option<u64>,
    /// The room that the proof needs.
    pub(crate) bound: u64,
    /// Whether no proof bounds it, so that it may have to grow.
    pub(crate) grows: bool,
    /// Its room with batches allowed for: within a stage, and between two.
    pub(crate) near: u64,
    pub(crate) far: u64,
    /// Whether that is a whole batch of its producer's more than the proof needs.
    pub(crate) is_roomy: bool,
    /// The tokens that are worth handing to another thread.
    pub(crate) parcel: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    Input(usize, usize),
    Control(usize, usize),
    /// The tokens outlive the unit: a value, or an output of a subgraph.
    Kept(OutputId),
}

impl Node {
    /// One without ports.
    pub(crate) fn new(name: Name, kind: Kind, site: usize, actor: Arc<Actor>) -> Self {
        Node {
            label: name.clone(),
            name,
            kind,
            site,
            members: Vec::new(),
            proved_as: Vec::new(),
            actor,
            inputs: Vec::new(),
            outputs: Vec::new(),
            controls: Vec::new(),
            count: Term::one(),
            sets: Vec::new(),
            tuned: None,
            fact_order: Vec::new(),
            led_by: None,
            is_sink: false,
            is_aggregate: false,
            is_fine: true,
            cycle: None,
            in_lane: false,
            limit: ENDLESS,
            batch: 1,
        }
    }

    /// Each input that a queue feeds, with that edge.
    pub(crate) fn streams(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.inputs.iter().enumerate().filter_map(|(at, input)| match input.feed {
            Feed::Edge(edge) => Some((at, edge)),
            Feed::Value(_) => None,
        })
    }

    /// The edges into its inputs and its controls.
    pub(crate) fn entering(&self) -> impl Iterator<Item = usize> {
        self.streams().map(|(_, edge)| edge).chain(self.controls.iter().map(|control| control.edge))
    }

    pub(crate) fn leaving(&self) -> impl Iterator<Item = usize> + Clone {
        self.outputs.iter().flat_map(|output| output.edges.iter().copied())
    }

    pub(crate) fn rates(&self) -> impl Iterator<Item = &Rate> {
        let outputs = self.outputs.iter().map(|output| &output.rate);
        self.inputs.iter().map(|input| &input.rate).chain(outputs)
    }

    /// Whether it may do fewer firings than it is asked for, or take fewer tokens than it is shown.
    pub(crate) fn may_stop(&self) -> bool {
        self.actor.may_end
            || matches!(self.actor.extent, Some(Extent::Open | Extent::Live))
            || self.inputs.iter().any(|input| matches!(input.rate, Rate::Dynamic))
    }

    pub(crate) fn is_relay(&self) -> bool {
        self.kind == Kind::Relay
    }

    /// Whether its firings measure how far the run has got.
    pub(crate) fn is_source(&self) -> bool {
        self.kind == Kind::Library && self.actor.extent.is_some() && self.streams().next().is_none()
    }

    pub(crate) fn is_live(&self) -> bool {
        matches!(self.actor.extent, Some(Extent::Live))
    }

    pub(crate) fn add_input(&mut self, rate: Rate, optional: bool) -> usize {
        // Tidying puts in the edge.
        self.inputs.push(Input { rate, optional, feed: Feed::Edge(usize::MAX) });
        self.inputs.len() - 1
    }

    pub(crate) fn add_output(&mut self, rate: Rate, ty: Type) -> usize {
        self.outputs.push(Output { rate, ty, edges: Vec::new(), deferred: false });
        self.outputs.len() - 1
    }
}

impl Edge {
    pub(crate) fn new(name: String, from: (usize, usize), to: Target, ty: Type) -> Self {
        Edge {
            name,
            link: None,
            from,
            to,
            ty,
            guard: None,
            initial: Vec::new(),
            stated: None,
            bound: 0,
            grows: false,
            near: ENDLESS,
            far: ENDLESS,
            is_roomy: false,
            parcel: ENDLESS,
        }
    }

    pub(crate) fn consumer(&self) -> Option<usize> {
        match self.to {
            Target::Input(node, _) | Target::Control(node, _) => Some(node),
            Target::Kept(_) => None,
        }
    }

    pub(crate) fn initial_count(&self) -> u64 {
        self.initial.iter().map(|batch| batch.len() as u64).sum()
    }

    /// Whether it has neither initial tokens nor a stated capacity.
    pub(crate) fn is_bare(&self) -> bool {
        self.initial.is_empty() && self.stated.is_none()
    }
}

impl Network {
    pub(crate) fn add_node(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn add_edge(&mut self, edge: Edge) -> usize {
        self.edges.push(edge);
        self.attach(self.edges.len() - 1);
        self.edges.len() - 1
    }

    pub(crate) fn greatest(&self, parameter: &str) -> u64 {
        *self.varying.get(parameter).unwrap_or(&self.values[parameter])
    }

    /// The most tokens that one firing moves at this rate. A dynamic rate counts as 1.
    pub(crate) fn peak(&self, rate: &Rate) -> u64 {
        Pace::new(rate, &|name| self.greatest(name)).peak()
    }

    pub(crate) fn produce(&self, edge: usize) -> &Rate {
        let (node, output) = self.edges[edge].from;
        &self.nodes[node].outputs[output].rate
    }

    /// The rate at which an edge is read. That of a control is the flag's or parameter's business.
    pub(crate) fn consume(&self, edge: usize) -> &Rate {
        match self.edges[edge].to {
            Target::Input(node, input) => &self.nodes[node].inputs[input].rate,
            _ => &Rate::Dynamic,
        }
    }

    /// The tokens before each batch that the reader of an edge is also shown.
    pub(crate) fn window(&self, edge: usize) -> u64 {
        match self.edges[edge].to {
            Target::Input(node, input) => self.nodes[node].actor.window_of(input),
            _ => 0,
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.nodes.iter().any(Node::is_live)
    }

    /// Whether anything but the graph itself decides how often some node fires.
    pub(crate) fn is_dynamic(&self) -> bool {
        self.nodes.iter().any(|node| {
            node.may_stop()
                || !node.controls.is_empty()
                || node.rates().any(|rate| *rate == Rate::Dynamic)
        })
    }

    pub(crate) fn digraph(&self) -> (Digraph, Vec<usize>) {
        let arcs = self.edges.iter().enumerate();
        let (edges, arcs): (Vec<usize>, Vec<_>) =
            arcs.filter_map(|(at, edge)| Some((at, (edge.from.0, edge.consumer()?)))).unzip();
        (Digraph::new(self.nodes.len(), arcs), edges)
    }

    /// Puts the nodes in order, and finds the cycles and the lanes. The edges say what is joined
    /// to what: after a change to them, this mends the nodes.
    pub(crate) fn tidy(&mut self) {
        self.reorder((0..self.nodes.len()).collect());
        let (digraph, edges) = self.digraph();
        let cycles = digraph.components();
        let is_cyclic = |node: usize| {
            cycles.members[cycles.of[node]].len() > 1
                || digraph.leaving(node).iter().any(|&arc| digraph.arcs()[arc].1 == node)
        };
        let nodes = 0..self.nodes.len();
        let next: Vec<_> = nodes.map(|node| self.next_in_lane(node)).collect();
        for &follower in next.iter().flatten() {
            self.nodes[follower].in_lane = true;
        }
        let mut order = Vec::with_capacity(self.nodes.len());
        let mut firsts = vec![None; cycles.members.len()];
        for head in digraph.order(|arc| self.edges[edges[arc]].initial.is_empty()) {
            let first = *firsts[cycles.of[head]].get_or_insert(order.len());
            self.nodes[head].cycle = is_cyclic(head).then_some(first);
            if !self.nodes[head].in_lane {
                order.extend(std::iter::successors(Some(head), |&node| next[node]));
            }
        }
        self.reorder(order);
    }

    /// Keeps these nodes, in this order. No edge may touch another.
    pub(crate) fn reorder(&mut self, order: Vec<usize>) {
        let mut places = vec![usize::MAX; self.nodes.len()];
        let mut nodes: Vec<_> = self.nodes.drain(..).map(Some).collect();
        for (place, node) in order.into_iter().enumerate() {
            places[node] = place;
            self.nodes.extend(nodes[node].take());
        }
        for node in &mut self.nodes {
            node.outputs.iter_mut().for_each(|output| output.edges.clear());
        }
        for at in 0..self.edges.len() {
            let edge = &mut self.edges[at];
            edge.from.0 = places[edge.from.0];
            if let Target::Input(node, _) | Target::Control(node, _) = &mut edge.to {
                *node = places[*node];
            }
            self.attach(at);
        }
    }

    fn attach(&mut self, edge: usize) {
        let Edge { from, to, .. } = self.edges[edge];
        self.nodes[from.0].outputs[from.1].edges.push(edge);
        match to {
            Target::Input(node, input) => self.nodes[node].inputs[input].feed = Feed::Edge(edge),
            Target::Control(node, control) => self.nodes[node].controls[control].edge = edge,
            Target::Kept(_) => {}
        }
    }

    /// The node that can work on this one's buffer straight after it.
    fn next_in_lane(&mut self, node: usize) -> Option<usize> {
        self.nodes[node].in_lane = false;
        let [edge] = self.nodes[node].leaving().collect::<Vec<_>>()[..] else { return None };
        let next = self.edges[edge].consumer()?;
        let is_free = |edge: usize| self.edges[edge].stated.is_none();
        (self.edges[edge].is_bare()
            && [node, next].into_iter().all(|node| self.works_in_place(node))
            && self.nodes[next].leaving().all(is_free))
        .then_some(next)
    }

    pub(crate) fn works_in_place(&self, node: usize) -> bool {
        let node = &self.nodes[node];
        node.actor.is_in_place
            && node.controls.is_empty()
            && node.streams().count() == 1
            && node.actor.extent.is_none()
            && node.actor.windows.is_empty()
    }
}
