//! What a flow holds, without its types.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::panic::Location;

use tidemill_analysis::{Decision, Guard};
use tidemill_engine::Registry;
use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Span, Value};
use tidemill_graph::{
    Diagnostic, Edge, Endpoint, Flag, Graph, Initial, IntegerParam, Node, NodeId, NodeKind, Port,
};

use super::failure::Places;
use super::node::{Call, Kind};

/// Conditions that must all hold, by their places in [`Draft::conditions`].
pub(super) type Conditions = BTreeSet<usize>;

pub(super) struct Draft {
    pub registry: Registry,
    pub places: Places,
    pub streams: Vec<Wire>,
    pub conditions: Vec<Expr>,
    pub mistakes: Vec<Diagnostic>,
    /// Without edges, which wait until every loop has been closed.
    graph: Graph,
    /// Each stream that is read, and where.
    readers: Vec<(usize, Endpoint)>,
    /// Where each loop was opened, and what closes it.
    loops: Vec<(Span, Option<Branch>)>,
    /// How many nodes have asked for each name.
    names: HashMap<String, usize>,
}

/// A stream: the edges that reading it makes.
#[derive(Clone)]
pub(super) struct Wire {
    /// One, or several that rejoin.
    pub branches: Vec<Branch>,
    /// When any of them is on.
    pub guard: Conditions,
}

/// An edge without its consumer.
#[derive(Clone)]
pub(super) struct Branch {
    pub from: Origin,
    pub guard: Conditions,
    pub initial: Initial,
    pub capacity: Option<u64>,
}

#[derive(Clone)]
pub(super) enum Origin {
    Port(Endpoint),
    Loop(usize),
}

impl Draft {
    pub fn new(registry: Registry) -> Self {
        Draft {
            registry,
            places: Places::default(),
            streams: Vec::new(),
            conditions: Vec::new(),
            mistakes: Vec::new(),
            graph: Graph::default(),
            readers: Vec::new(),
            loops: Vec::new(),
            names: HashMap::new(),
        }
    }

    /// Where the user called.
    #[track_caller]
    pub fn here(&mut self) -> Span {
        self.places.span(Location::caller())
    }

    /// Adds a node that reads the streams `inputs`. It fires when all that it needs are on, so
    /// those are the conditions that its outputs get.
    #[track_caller]
    pub fn add_node(&mut self, call: Call, inputs: &[usize]) -> (NodeId, Conditions) {
        let span = self.here();
        let actor = match call.kind {
            Kind::Library(name) => name.into(),
            Kind::Declared(define) => self.registry.add(define()),
            Kind::Closure(definition) => self.registry.add(*definition),
        };
        let declared = self.registry.declaration(&actor);
        let name = declared.map_or(&*actor, |declared| declared.name).to_owned();
        let ports = declared.map_or(&[][..], |declared| &declared.signature.inputs);
        let is_optional = |port: usize| ports.get(port).is_some_and(|port| port.optional);
        let needed = inputs.iter().enumerate().filter(|(port, _)| !is_optional(*port));
        let guard = needed.flat_map(|(_, &input)| self.streams[input].guard.clone()).collect();

        let mut arguments = Vec::new();
        for given in call.arguments {
            match given.into_argument(&mut self.places) {
                Ok(argument) => arguments.push(argument),
                Err(mistake) => self.mistakes.push(mistake),
            }
        }
        let name = self.unique(call.name.unwrap_or(name));
        let kind = NodeKind::Library { actor, actor_span: span, arguments };
        let node = self.graph.add_node(Node { name, kind, span, instance: None });
        let end = |port| Endpoint { node, port: Port::Position(port), span };
        self.readers.extend(inputs.iter().enumerate().map(|(port, &input)| (input, end(port))));
        (node, guard)
    }

    pub fn add_output(&mut self, node: NodeId, port: usize, guard: &Conditions) -> usize {
        let span = self.graph.node(node).map_or(Span::NONE, |node| node.span);
        self.add_branch(Origin::Port(Endpoint { node, port: Port::Position(port), span }), guard)
    }

    #[track_caller]
    pub fn add_loop(&mut self) -> usize {
        let span = self.here();
        self.loops.push((span, None));
        self.add_branch(Origin::Loop(self.loops.len() - 1), &Conditions::new())
    }

    /// `with` must leave a port, and have no initial tokens or capacity of its own.
    pub fn close_loop(&mut self, stream: usize, with: Branch) {
        if let Origin::Loop(opened) = self.streams[stream].branches[0].from {
            self.loops[opened].1 = Some(with);
        }
    }

    fn add_branch(&mut self, from: Origin, guard: &Conditions) -> usize {
        let (guard, initial) = (guard.clone(), Initial::Zeros(0));
        let branches = vec![Branch { from, guard: guard.clone(), initial, capacity: None }];
        self.add_stream(Wire { branches, guard })
    }

    pub fn add_stream(&mut self, wire: Wire) -> usize {
        self.streams.push(wire);
        self.streams.len() - 1
    }

    /// Streams that rejoin. What follows them is unguarded if one of them is always on.
    #[track_caller]
    pub fn add_rejoin(&mut self, streams: [usize; 2]) -> usize {
        let span = self.here();
        let [first, second] = streams.map(|stream| self.streams[stream].clone());
        let [one, other] = [&first, &second]
            .map(|wire| self.all_of(&wire.guard).unwrap_or_else(|| Value::Bool(true).into()));
        let either = Expr::new(ExprKind::Binary(BinaryOp::Or, one, other), span);
        let flag = |name: &str| self.graph.flags().position(|flag| *flag.name == *name);
        let is_always = Guard::new(&either, &flag)
            .is_some_and(|guard| *guard.decision() == Decision::Always(true));
        let guard = (!is_always).then(|| self.add_condition(either)).into_iter().collect();
        self.add_stream(Wire { branches: [first.branches, second.branches].concat(), guard })
    }

    pub fn add_condition(&mut self, condition: Expr) -> usize {
        self.conditions.push(condition);
        self.conditions.len() - 1
    }

    /// Returns the condition that it holds.
    #[track_caller]
    pub fn add_flag(&mut self, name: &str, modifier: Endpoint, period: u64) -> usize {
        let span = self.declare(name);
        let flag = Flag { name: name.into(), modifier, period: period.into(), span };
        self.graph = self.graph.with_flag(flag);
        self.add_condition(Expr::new(ExprKind::Name(name.into()), span))
    }

    #[track_caller]
    pub fn add_param(
        &mut self,
        name: &str,
        range: RangeInclusive<u64>,
        value: u64,
        from: Option<Endpoint>,
    ) {
        let (span, name) = (self.declare(name), name.into());
        self.graph = self.graph.with_param(IntegerParam { name, range, value, from, span });
    }

    #[track_caller]
    fn declare(&mut self, name: &str) -> Span {
        let span = self.here();
        let flag = self.graph.flag(name).map(|flag| flag.span);
        if let Some(first) = flag.or(self.graph.param(name).map(|param| param.span)) {
            let error = Diagnostic::error("repeated-name", format!("`{name}` is declared twice"));
            self.mistakes.push(error.at(span, "again here").at(first, "first here"));
        }
        span
    }

    pub fn rename(&mut self, node: NodeId, name: &str) {
        if let Some(old) = self.graph.node(node).map(|old| Node::clone(old)) {
            let name = self.unique(name.to_owned());
            self.graph = self.graph.with_node_replaced(node, Node { name, ..old });
        }
    }

    /// `map`, then `map#2`, as for nodes that a file writes in place.
    fn unique(&mut self, name: String) -> Name {
        let count = self.names.entry(name.clone()).or_default();
        *count += 1;
        match *count {
            1 => name.into(),
            count => self.unique(format!("{name}#{count}")),
        }
    }

    pub fn graph(&self) -> Result<Graph, Vec<Diagnostic>> {
        let open = self.loops.iter().filter(|(_, closed)| closed.is_none()).map(|(span, _)| {
            let error = Diagnostic::error("open-loop", "nothing feeds this loop").at(*span, "");
            error.help("pass the stream that comes back to `Feedback::close`")
        });
        let mistakes: Vec<_> = self.mistakes.iter().cloned().chain(open).collect();
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let mut graph = self.graph.clone();
        for (stream, to) in &self.readers {
            for branch in &self.streams[*stream].branches {
                let closing = match branch.from {
                    Origin::Loop(opened) => self.loops[opened].1.as_ref(),
                    Origin::Port(_) => None,
                };
                let Branch { from: Origin::Port(from), guard, .. } = closing.unwrap_or(branch)
                else {
                    unreachable!("every loop is closed by a port");
                };
                graph.add_edge(Edge {
                    initial: branch.initial.clone(),
                    capacity: branch.capacity,
                    guard: self.all_of(&(guard | &branch.guard)),
                    span: to.span,
                    ..Edge::new(from.clone(), to.clone())
                });
            }
        }
        Ok(graph)
    }

    fn all_of(&self, conditions: &Conditions) -> Option<Expr> {
        let each = conditions.iter().map(|&condition| self.conditions[condition].clone());
        each.reduce(|all, next| {
            Expr::new(ExprKind::Binary(BinaryOp::And, all, next.clone()), next.span)
        })
    }
}
