//! Follows wires through the ports of subgraphs, so that every edge runs from node to node.

use tidemill_expr::Span;
use tidemill_graph::{Diagnostic, Edge, Endpoint, Flag, Initial, IntegerParam};

use super::marks::Marks;
use super::scope::{Place, ScopeId};
use super::wires::{Pin, Wire};
use super::{Builder, Built, term};
use crate::{ast, limits};

/// One port of one use of a graph, where wires from inside and outside meet.
pub(super) struct Junction<'a> {
    pub port: &'a ast::Word,
    pub is_input: bool,
    /// The scope inside the graph.
    scope: ScopeId,
    /// The wires into it.
    pub feeds: Vec<usize>,
    pub is_read: bool,
    /// For an input of a graph that is built on its own: the ports that it feeds.
    pub readers: Option<Vec<Endpoint>>,
}

impl<'a> Junction<'a> {
    pub fn new(port: &'a ast::Word, is_input: bool, scope: ScopeId) -> Self {
        Junction { port, is_input, scope, feeds: Vec::new(), is_read: false, readers: None }
    }
}

/// A way back from a pin, and all that is written along it.
struct Route {
    from: Pin,
    marks: Marks,
    /// Its outermost wire.
    shown: Option<(ScopeId, Span)>,
    ports: usize,
}

impl Builder<'_> {
    pub(super) fn join_wires(&mut self) {
        for wire in 0..self.wires.len() {
            let Wire { from, to, marks, scope } = self.wires[wire].clone();
            let Some(to) = self.endpoint(&to) else { continue };
            let span = from.span.to(to.span);
            self.attempt(span, scope, |builder| {
                let marks = Marks::clone(&marks);
                let start = Route { from, marks, shown: Some((scope, span)), ports: 0 };
                builder
                    .routes(start)?
                    .into_iter()
                    .try_for_each(|route| builder.add_edge(route, &to))
            });
        }
    }

    fn add_edge(&mut self, route: Route, to: &Endpoint) -> Built {
        let span = route.shown.map_or(to.span, |(_, span)| span);
        limits::EDGES.add(&mut self.counts.edges, 1, span)?;
        let Some(from) = self.endpoint(&route.from) else {
            let Place::Junction(input) = route.from.place else {
                unreachable!("nodes have endpoints")
            };
            if route.marks != Marks::default() {
                let message = "a graph that is passed to an actor cannot have rates, tokens, a \
                               capacity or a guard on an edge from its input";
                return Err(Diagnostic::error("bad-edge", message)
                    .at(span, "")
                    .help("put a node first"));
            }
            self.junctions[input].readers.get_or_insert_default().push(to.clone());
            return Ok(());
        };
        let Marks { rates, initial, capacity, guard } = route.marks;
        let (to, initial) = (to.clone(), initial.unwrap_or(Initial::Zeros(0)));
        self.graph.add_edge(Edge { from, to, name: None, rates, initial, capacity, guard, span });
        Ok(())
    }

    fn endpoint(&self, pin: &Pin) -> Option<Endpoint> {
        let Place::Unit(unit) = pin.place else { return None };
        Some(Endpoint { node: self.units[unit].node?, port: pin.port.clone(), span: pin.span })
    }

    /// Every way back from `start` to a node or to an input of the whole, in the order written.
    fn routes(&mut self, start: Route) -> Built<Vec<Route>> {
        let (mut waiting, mut found) = (vec![start], Vec::new());
        while let Some(route) = waiting.pop() {
            self.charge(1 + route.marks.weight(), route.from.span)?;
            match route.from.place {
                Place::Junction(at) if self.junctions[at].readers.is_none() => {
                    self.check_passable(at, &route)?;
                    for feed in (0..self.junctions[at].feeds.len()).rev() {
                        let longer = self.extend(&route, at, feed)?;
                        self.charge(8 + longer.marks.weight(), route.from.span)?;
                        waiting.push(longer);
                    }
                }
                _ => found.push(route),
            }
        }
        Ok(found)
    }

    fn check_passable(&self, at: usize, route: &Route) -> Built {
        let (junction, span) = (&self.junctions[at], route.from.span);
        let holds_tokens = route.marks.initial.is_some() || route.marks.capacity.is_some();
        let error = match junction.feeds.len() {
            0 => Diagnostic::error(
                "unconnected-port",
                format!("no edge leads to {}", self.describe(at)),
            )
            .at(self.blamed(at), "")
            .at(span, "it is read here"),
            _ if route.ports > self.junctions.len() => {
                let message = format!("a loop through {} has no node on it", self.describe(at));
                Diagnostic::error("bad-edge", message).at(span, "")
            }
            2.. if holds_tokens => {
                let message = format!(
                    "several edges meet at {}, and cannot share tokens or a capacity",
                    self.describe(at)
                );
                Diagnostic::error("bad-edge", message).at(span, "").help("let them meet at a node")
            }
            _ => return Ok(()),
        };
        Err(error)
    }

    /// `route`, one wire longer.
    fn extend(&self, route: &Route, at: usize, feed: usize) -> Built<Route> {
        let wire = &self.wires[self.junctions[at].feeds[feed]];
        let span = wire.from.span.to(wire.to.span);
        let marks = wire.marks.then(&route.marks).map_err(|clash| {
            Diagnostic::error(
                "bad-edge",
                format!("the edge through {} has {clash}", self.describe(at)),
            )
            .at(span, "it enters here")
            .at(route.from.span, "and leaves here")
            .help("the two are one edge; write this on one side only")
        })?;
        marks.guard.iter().try_for_each(|guard| term::check_size(guard, span))?;
        let shown = route.shown.into_iter().chain([(wire.scope, span)]).min();
        Ok(Route { from: wire.from.clone(), marks, shown, ports: route.ports + 1 })
    }

    /// The one output that `pin` stands for, where an edge could not take its place.
    pub(super) fn only_producer(&mut self, pin: Pin, user: &str) -> Built<Endpoint> {
        let span = pin.span;
        let routes =
            self.routes(Route { from: pin, marks: Marks::default(), shown: None, ports: 0 })?;
        let producer = match &routes[..] {
            [only] if only.marks == Marks::default() => self.endpoint(&only.from),
            _ => None,
        };
        producer.map(|producer| Endpoint { span, ..producer }).ok_or_else(|| {
            Diagnostic::error("bad-edge", format!("{user} must come straight from one node"))
                .at(span, "")
                .help("lead one edge to this port, from a node, with no rates, tokens or guard")
        })
    }

    pub(super) fn add_flags_and_integers(&mut self, root: ScopeId) {
        for at in 0..self.flags.len() {
            let (flag, scope, name) =
                (self.flags[at].flag, self.flags[at].scope, self.flags[at].name.clone());
            self.attempt(flag.span, scope, |builder| {
                let modifier = builder.modifier(&flag.modifier, scope, "a flag")?;
                let period = flag
                    .period
                    .as_ref()
                    .map_or(Ok(1.into()), |every| builder.period(every, scope))?;
                builder.graph =
                    builder.graph.with_flag(Flag { name, modifier, period, span: flag.span });
                Ok(())
            });
        }
        // A graph that is built on its own sees the parameters, but not the nodes that set them.
        let is_main = self.scopes.frame(root).ports.is_none();
        for (param, integer) in self.program.integers() {
            self.attempt(param.span, root, |builder| {
                let from = param.from.as_ref().filter(|_| is_main);
                let from =
                    from.map(|from| builder.modifier(from, root, "a parameter")).transpose()?;
                builder.graph = builder.graph.with_param(IntegerParam { from, ..integer.clone() });
                Ok(())
            });
        }
    }

    fn modifier(&mut self, output: &ast::Output, scope: ScopeId, user: &str) -> Built<Endpoint> {
        let place = self.resolve(&output.node, None, scope)?;
        let pin = self.output_pin(place, output.port.as_ref(), output.span)?;
        self.only_producer(pin, user)
    }

    /// An edge into an input that the graph ignores would vanish without a word.
    pub(super) fn warn_of_idle_ports(&mut self) {
        for at in 0..self.junctions.len() {
            let junction = &self.junctions[at];
            if let (true, false, Some(&feed)) =
                (junction.is_input, junction.is_read, junction.feeds.first())
                && self.diagnostics.len() < limits::ERRORS
                && self.failed.insert(junction.port.span)
            {
                let message = format!("nothing reads {}", self.describe(at));
                let warning = Diagnostic::warning("unused-port", message)
                    .at(self.wires[feed].to.span, "so this edge is left out")
                    .at(junction.port.span, "");
                self.report(warning, self.wires[feed].scope);
            }
        }
    }

    /// Where an edge into a junction belongs: at the use for an input, inside for an output.
    fn blamed(&self, at: usize) -> Span {
        let junction = &self.junctions[at];
        let used =
            self.scopes.frame(junction.scope).instance.as_ref().filter(|_| junction.is_input);
        used.map_or(junction.port.span, |used| used.span)
    }

    fn describe(&self, at: usize) -> String {
        let junction = &self.junctions[at];
        let (graph, _) = self.scopes.frame(junction.scope).ports.expect("a junction is in a graph");
        let side = if junction.is_input { "input" } else { "output" };
        format!("the {side} `{}` of `{}`", junction.port.name, graph.name.name)
    }
}
