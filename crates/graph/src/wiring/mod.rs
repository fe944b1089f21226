//! A graph with every port, rate and type settled.

use std::sync::Arc;

use crate::{Arguments, Edge, EdgeId, Graph, Node, NodeId, Signature};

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
    pub from: (usize, usize),
    /// The consumer, and which of its inputs.
    pub to: (usize, usize),
    /// Whether it is a queue of tokens. If not, it carries one value, which any number of
    /// firings may read.
    pub streams: bool,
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
