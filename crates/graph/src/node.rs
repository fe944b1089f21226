//! Nodes and their arguments, as written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tidemill_expr::{Expr, Name, Span, Value};

use crate::{Diagnostic, Endpoint, Graph};

/// One use of an actor.
#[derive(Clone, Debug)]
pub struct Node {
    /// Unique in its graph: `blur`, `band[3]`, `left.blur` inside the subgraph `left`, or, for a
    /// node written in place, its actor's name, as in `image.invert` and `image.invert#2`.
    pub name: Name,
    /// What it does.
    pub kind: NodeKind,
    /// Where its actor and arguments were written.
    pub span: Span,
    /// The use of a `graph` that made it, if any.
    pub instance: Option<Arc<Instance>>,
}

impl Node {
    /// A node of a library actor.
    pub fn library(name: &str, actor: &str, arguments: Vec<Argument>) -> Self {
        let kind = NodeKind::Library { actor: actor.into(), actor_span: Span::NONE, arguments };
        Node { name: name.into(), kind, span: Span::NONE, instance: None }
    }

    /// An abstract actor whose firings take one unit of time.
    pub fn abstract_actor(name: &str) -> Self {
        let kind = NodeKind::Abstract { times: vec![1.0], reentrant: false };
        Node { name: name.into(), kind, span: Span::NONE, instance: None }
    }

    /// Adds to `diagnostic` the uses of `graph`s that led to this node.
    pub fn trace(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        const SHOWN: usize = 3;
        let uses = std::iter::successors(self.instance.as_deref(), |used| used.parent.as_deref());
        for used in uses.take(SHOWN) {
            diagnostic = diagnostic.at(used.span, format!("in this use of `{}`", used.graph));
        }
        diagnostic
    }
}

/// What a node does.
#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Rates and times, but no behaviour. Each edge is a port of its own.
    Abstract {
        /// How long a firing takes, for each phase.
        times: Vec<f64>,
        /// Whether its firings may overlap.
        reentrant: bool,
    },
    /// An actor from a catalogue.
    Library {
        /// The actor's name, such as `image.gaussian`.
        actor: Name,
        /// Where that name was written.
        actor_span: Span,
        /// Positional arguments, then named ones.
        arguments: Vec<Argument>,
    },
}

/// One use of a `graph`, and the uses around it.
#[derive(Debug)]
pub struct Instance {
    /// The name of the `graph`.
    pub graph: Name,
    /// Where it was used.
    pub span: Span,
    /// The use that holds this one.
    pub parent: Option<Arc<Instance>>,
}

/// An argument of a library node.
#[derive(Clone, Debug)]
pub struct Argument {
    /// The `key` of `key: value`.
    pub key: Option<Name>,
    /// What is passed.
    pub value: ArgumentValue,
    /// Where it was written, its key included.
    pub span: Span,
}

impl Argument {
    /// A constant argument. Paths in it are relative to the working directory.
    pub fn constant(key: Option<&str>, value: Value) -> Self {
        let value = ArgumentValue::Expr {
            expr: value.into(),
            base: Path::new("").into(),
            nodes: Vec::new(),
            captured: Vec::new(),
        };
        Argument { key: key.map(Name::from), value, span: Span::NONE }
    }
}

/// What an argument passes.
#[derive(Clone, Debug)]
pub enum ArgumentValue {
    /// An expression. Only the actor can say whether its free names mean nodes, facts, columns
    /// or ports.
    Expr {
        /// Worked out as far as it can be. Integer parameters stay as free names.
        expr: Expr,
        /// The folder that text is relative to, should the actor take it as a path.
        base: Arc<Path>,
        /// The free names that are also nodes in scope, with the output each would read.
        nodes: Vec<(Name, Endpoint)>,
        /// The parameters and loop variables whose values were put in.
        captured: Vec<Name>,
    },
    /// A graph, for a higher-order actor.
    Graph(Arc<dyn Template>),
}

/// A graph with arguments yet to be given.
pub trait Template: fmt::Debug + Send + Sync {
    /// Its name, for messages.
    fn name(&self) -> &str;

    /// Builds it with these positional arguments. A path may be given for any parameter.
    fn instantiate(&self, arguments: &[Value]) -> Result<Subgraph, Vec<Diagnostic>>;
}

/// A graph with ports of its own.
#[derive(Clone, Debug, Default)]
pub struct Subgraph {
    /// Its nodes and the edges among them.
    pub graph: Graph,
    /// Each input, and the ports inside that it feeds.
    pub inputs: Vec<(Name, Vec<Endpoint>)>,
    /// Each output, and the port inside that feeds it.
    pub outputs: Vec<(Name, Endpoint)>,
}
