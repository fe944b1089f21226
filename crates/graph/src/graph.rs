//! The immutable graph.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rpds::RedBlackTreeMapSync as Map;
use tidemill_expr::{Name, Span};

use crate::{Edge, Endpoint, Monomial, Node};

/// A node's identity, which edits keep and never give to another node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(u32);

/// An edge's identity, which edits keep and never give to another edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EdgeId(u32);

/// An integer parameter, which may appear in rates.
#[derive(Clone, Debug)]
pub struct IntegerParam {
    /// Its name.
    pub name: Name,
    /// The values that proofs cover.
    pub range: RangeInclusive<u64>,
    /// Its value, where no node sets it.
    pub value: u64,
    /// The port that sets it anew in each iteration.
    pub from: Option<Endpoint>,
    /// Where it was declared.
    pub span: Span,
}

impl IntegerParam {
    /// Whether its range holds more than one value.
    pub fn varies(&self) -> bool {
        self.range.start() < self.range.end()
    }
}

/// A boolean parameter, which guards may name.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Its name.
    pub name: Name,
    /// The port that sets it.
    pub modifier: Endpoint,
    /// Firings of the modifier for each value.
    pub period: Monomial,
    /// Where it was declared.
    pub span: Span,
}

/// A dataflow graph. It never changes: an edit returns a new graph that shares all it can with
/// the old one, and a clone costs a few reference counts.
///
/// ```
/// use tidemill_graph::{Edge, Graph, Node};
///
/// let (graph, a) = Graph::default().with_node(Node::abstract_actor("A"));
/// let (graph, b) = graph.with_node(Node::abstract_actor("B"));
/// let (joined, _) = graph.with_edge(Edge::new(a, b));
/// assert_eq!((graph.edges().count(), joined.edges().count()), (0, 1));
/// assert_eq!(joined.without_node(b).edges().count(), 0);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Map<NodeId, Arc<Node>>,
    edges: Map<EdgeId, Arc<Edge>>,
    params: Map<Name, IntegerParam>,
    flags: Map<Name, Flag>,
    next_id: u32,
}

impl Graph {
    /// The nodes, in the order they were added.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = (NodeId, &Arc<Node>)> {
        self.nodes.iter().map(|(id, node)| (*id, node))
    }

    /// The edges, in the order they were added.
    pub fn edges(&self) -> impl ExactSizeIterator<Item = (EdgeId, &Arc<Edge>)> {
        self.edges.iter().map(|(id, edge)| (*id, edge))
    }

    /// The integer parameters, by name.
    pub fn params(&self) -> impl Iterator<Item = &IntegerParam> {
        self.params.values()
    }

    /// The flags, by name.
    pub fn flags(&self) -> impl Iterator<Item = &Flag> {
        self.flags.values()
    }

    /// The node with this id.
    pub fn node(&self, id: NodeId) -> Option<&Arc<Node>> {
        self.nodes.get(&id)
    }

    /// The edge with this id.
    pub fn edge(&self, id: EdgeId) -> Option<&Arc<Edge>> {
        self.edges.get(&id)
    }

    /// The integer parameter with this name.
    pub fn param(&self, name: &str) -> Option<&IntegerParam> {
        self.params.get(name)
    }

    /// The flag with this name.
    pub fn flag(&self, name: &str) -> Option<&Flag> {
        self.flags.get(name)
    }

    /// The node with this name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.nodes().find(|(_, node)| &*node.name == name).map(|(id, _)| id)
    }

    /// This graph with one more node.
    #[must_use]
    pub fn with_node(&self, node: Node) -> (Graph, NodeId) {
        let mut graph = self.clone();
        let id = graph.add_node(node);
        (graph, id)
    }

    /// This graph with one more edge.
    #[must_use]
    pub fn with_edge(&self, edge: Edge) -> (Graph, EdgeId) {
        let mut graph = self.clone();
        let id = graph.add_edge(edge);
        (graph, id)
    }

    /// This graph with `node` in the place of `id`, on the same edges.
    #[must_use]
    pub fn with_node_replaced(&self, id: NodeId, node: Node) -> Graph {
        Graph { nodes: self.nodes.insert(id, Arc::new(node)), ..self.clone() }
    }

    /// This graph with `edge` in the place of `id`.
    #[must_use]
    pub fn with_edge_replaced(&self, id: EdgeId, edge: Edge) -> Graph {
        Graph { edges: self.edges.insert(id, Arc::new(edge)), ..self.clone() }
    }

    /// This graph with an integer parameter, in the place of any of that name.
    #[must_use]
    pub fn with_param(&self, param: IntegerParam) -> Graph {
        Graph { params: self.params.insert(param.name.clone(), param), ..self.clone() }
    }

    /// This graph with a flag, in the place of any of that name.
    #[must_use]
    pub fn with_flag(&self, flag: Flag) -> Graph {
        Graph { flags: self.flags.insert(flag.name.clone(), flag), ..self.clone() }
    }

    /// This graph without an edge.
    #[must_use]
    pub fn without_edge(&self, id: EdgeId) -> Graph {
        Graph { edges: self.edges.remove(&id), ..self.clone() }
    }

    /// This graph without a node, its edges and the flags that it sets. A parameter that it set
    /// keeps its plain value.
    #[must_use]
    pub fn without_node(&self, id: NodeId) -> Graph {
        let mut graph = Graph { nodes: self.nodes.remove(&id), ..self.clone() };
        for (edge, _) in
            self.edges().filter(|(_, edge)| [edge.from.node, edge.to.node].contains(&id))
        {
            graph.edges.remove_mut(&edge);
        }
        for flag in self.flags().filter(|flag| flag.modifier.node == id) {
            graph.flags.remove_mut(&flag.name);
        }
        for param in self.params().filter(|p| p.from.as_ref().is_some_and(|port| port.node == id)) {
            graph = graph.with_param(IntegerParam { from: None, ..param.clone() });
        }
        graph
    }

    /// As [`with_node`](Self::with_node), but quicker for building: this handle moves on to the
    /// new graph, and every clone keeps the old one.
    pub fn add_node(&mut self, node: Node) -> NodeId {
        let id = NodeId(self.fresh_id());
        self.nodes.insert_mut(id, Arc::new(node));
        id
    }

    /// As [`with_edge`](Self::with_edge), but this handle moves on to the new graph.
    pub fn add_edge(&mut self, edge: Edge) -> EdgeId {
        let id = EdgeId(self.fresh_id());
        self.edges.insert_mut(id, Arc::new(edge));
        id
    }

    fn fresh_id(&mut self) -> u32 {
        self.next_id = self.next_id.checked_add(1).expect("fewer than 2^32 edits of one graph");
        self.next_id
    }
}
