//! Edges, as written.

use std::sync::Arc;

use tidemill_expr::{Expr, Name, Span, Value};

use crate::{NodeId, Rate};

/// A first-in, first-out channel from one node to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    /// The producer.
    pub from: Endpoint,
    /// The consumer.
    pub to: Endpoint,
    /// Its own name, which only SDF3 XML can give.
    pub name: Option<Name>,
    /// The rates written on it, produced then consumed.
    pub rates: Option<(Rate, Rate)>,
    /// The tokens on it before anything fires.
    pub initial: Initial,
    /// The most tokens it may hold, initial ones included.
    pub capacity: Option<u64>,
    /// When it is on. The free names are those of the graph's flags.
    pub guard: Option<Expr>,
    /// Where it was written, from its producer to its consumer.
    pub span: Span,
}

impl Edge {
    /// A plain edge.
    pub fn new(from: impl Into<Endpoint>, to: impl Into<Endpoint>) -> Self {
        Edge {
            from: from.into(),
            to: to.into(),
            name: None,
            rates: None,
            initial: Initial::Zeros(0),
            capacity: None,
            guard: None,
            span: Span::NONE,
        }
    }
}

/// One end of an edge.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// The node.
    pub node: NodeId,
    /// Which of its ports.
    pub port: Port,
    /// Where it was written.
    pub span: Span,
}

impl From<NodeId> for Endpoint {
    fn from(node: NodeId) -> Self {
        Endpoint { node, port: Port::First, span: Span::NONE }
    }
}

impl From<(NodeId, &str)> for Endpoint {
    fn from((node, port): (NodeId, &str)) -> Self {
        Endpoint { node, port: Port::Named(port.into()), span: Span::NONE }
    }
}

/// How an edge picks a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Port {
    /// None was written: the first in that direction.
    First,
    /// `node.port`.
    Named(Name),
    /// The input at this place, as `[a, b] -> c` picks them, or a variadic one.
    Position(usize),
}

/// The tokens on an edge before anything fires.
#[derive(Clone, Debug, PartialEq)]
pub enum Initial {
    /// `tokens N`.
    Zeros(u64),
    /// `init [...]`.
    Values(Arc<[Value]>),
}

impl Initial {
    /// How many there are.
    pub fn count(&self) -> u64 {
        match self {
            Initial::Zeros(count) => *count,
            Initial::Values(values) => values.len() as u64,
        }
    }
}
