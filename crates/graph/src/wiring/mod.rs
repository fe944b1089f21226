//! A graph with every port, rate and type settled.

mod arguments;
mod draft;
mod guards;
mod ports;
mod rates;
mod report;
mod roles;
mod terms;
mod types;
mod units;
mod varying;

use std::sync::Arc;

use tidemill_expr::{Expr, Name, Span};

use crate::{
    Arguments, Catalog, Diagnostic, Edge, EdgeId, Endpoint, Firing, Graph, Node, NodeId, NodeKind,
    PortSpec, Signature, Subgraph,
};

/// A node of a wiring, and one of its inputs or one of its outputs.
pub type PortIndex = (usize, usize);

/// A graph matched against a catalogue. Nodes and links are known by their indices here.
#[derive(Clone, Debug)]
pub struct Wiring {
    /// The graph as written.
    pub graph: Graph,
    /// Its nodes, in the graph's order.
    pub nodes: Vec<WiredNode>,
    /// Its edges, in the graph's order.
    pub links: Vec<Link>,
    /// Its value nodes and stream regions, each after all that it needs.
    pub units: Vec<Unit>,
}

impl Wiring {
    /// Matches `graph` against `catalog`. There is no wiring if any diagnostic is an error.
    pub fn new(graph: &Graph, catalog: &dyn Catalog) -> (Option<Wiring>, Vec<Diagnostic>) {
        let (wired, diagnostics) = draft::wire(graph, &[], catalog);
        (wired.map(|(wiring, _)| wiring), diagnostics)
    }

    /// As [`new`](Self::new), but the subgraph's outputs count as read, and their ports come
    /// with the wiring, in order. Nothing feeds its inputs.
    pub fn of_subgraph(
        subgraph: &Subgraph,
        catalog: &dyn Catalog,
    ) -> (Option<(Wiring, Vec<PortIndex>)>, Vec<Diagnostic>) {
        let outputs: Vec<_> = subgraph.outputs.iter().map(|(_, end)| end).collect();
        draft::wire(&subgraph.graph, &outputs, catalog)
    }

    /// The edge's own name, or else `A->B`, or `A->B#2` for the second link from `A` to `B`.
    pub fn link_name(&self, link: usize) -> String {
        if let Some(name) = &self.links[link].edge.name {
            return name.to_string();
        }
        let Link { from, to, ordinal, .. } = self.links[link];
        let (from, to) = (&self.nodes[from.0].node.name, &self.nodes[to.0].node.name);
        if ordinal == 1 { format!("{from}->{to}") } else { format!("{from}->{to}#{ordinal}") }
    }

    /// The node that `end` names, and that output of it. An abstract actor needs no port.
    pub fn output(&self, end: &Endpoint) -> Option<(usize, Option<&PortSpec>)> {
        let index = self.nodes.binary_search_by_key(&end.node, |node| node.id).ok()?;
        let (node, outputs) = (&self.nodes[index], &self.nodes[index].signature.outputs);
        let port = ports::pick(outputs, &end.port).filter(|_| !node.is_abstract());
        Some((index, port.map(|port| &outputs[port])))
    }

    /// The output that a link leaves and the input that it enters.
    pub fn link_ports(&self, link: usize) -> (&PortSpec, &PortSpec) {
        let Link { from, to, .. } = self.links[link];
        (&self.nodes[from.0].signature.outputs[from.1], &self.nodes[to.0].signature.inputs[to.1])
    }
}

/// A node with its arguments matched and its ports settled.
#[derive(Clone, Debug)]
pub struct WiredNode {
    /// Its id in the graph.
    pub id: NodeId,
    /// The node as written.
    pub node: Arc<Node>,
    /// One argument for each parameter.
    pub arguments: Arguments,
    /// Its ports, with the types that really reach them. A variadic input stands once for each
    /// edge, as does every port of an abstract actor.
    pub signature: Signature,
    /// Whether it fires once or many times.
    pub role: Role,
    /// For each input, the links into it: one, or several whose guards exclude each other.
    pub inputs: Vec<Vec<usize>>,
    /// For each output, the links out of it.
    pub outputs: Vec<Vec<usize>>,
    /// The integer parameters in its structural arguments, and where. Its signature holds for
    /// their current values only, unless its rates name them.
    pub shaped_by: Vec<(Name, Span)>,
}

impl WiredNode {
    /// The group keys that it adds to the facts of its tokens.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.signature.outputs.iter().flat_map(|port| &port.keys)
    }

    /// Whether it has rates and times, but no behaviour.
    pub fn is_abstract(&self) -> bool {
        matches!(self.node.kind, NodeKind::Abstract { .. })
    }

    /// The place of each argument that names an integer parameter with more than one value in its
    /// range, and its expression with such parameters left in.
    pub fn varying(&self) -> impl Iterator<Item = (usize, &Expr)> {
        self.arguments.1.iter().map(|varying| (varying.place, &varying.expr))
    }

    /// The node before it has arguments or ports.
    fn bare(id: NodeId, node: &Arc<Node>) -> Self {
        WiredNode {
            id,
            node: node.clone(),
            arguments: Arguments::default(),
            signature: Signature { inputs: vec![], outputs: vec![], firing: Firing::PerToken },
            role: Role::Stream,
            inputs: Vec::new(),
            outputs: Vec::new(),
            shaped_by: Vec::new(),
        }
    }

    fn set_ports(&mut self, signature: Signature) {
        self.inputs = vec![Vec::new(); signature.inputs.len()];
        self.outputs = vec![Vec::new(); signature.outputs.len()];
        self.signature = signature;
    }
}

/// Whether a node fires once or many times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads only values and fires once. Its outputs, if any, are values.
    Value,
    /// It fires repeatedly, and its outputs are streams.
    Stream,
    /// It fires repeatedly, and its outputs are values.
    Aggregate,
}

/// An edge with its ports settled. Its rates are those of the two ports.
#[derive(Clone, Debug)]
pub struct Link {
    /// Its id in the graph.
    pub id: EdgeId,
    /// The edge as written.
    pub edge: Arc<Edge>,
    /// The producer, and which of its outputs.
    pub from: PortIndex,
    /// The consumer, and which of its inputs.
    pub to: PortIndex,
    /// Whether it is a queue of tokens. If not, it carries one value, which any number of
    /// firings may read.
    pub streams: bool,
    /// Its place among the links from this producer to this consumer, counted from 1.
    pub ordinal: usize,
}

/// What runs as one: a value node, or a region of nodes that streams or flags join.
#[derive(Clone, Debug)]
pub struct Unit {
    /// Its nodes. A producer comes before its consumer wherever their link has no initial
    /// tokens and lies on no cycle of such links.
    pub nodes: Vec<usize>,
    /// The units whose values it reads, by an edge or an argument.
    pub needs: Vec<usize>,
}
