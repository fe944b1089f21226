//! Draws each edge as it is written, to a node or to a port of a subgraph.

use std::rc::Rc;

use tidemill_expr::{Name, Span};
use tidemill_graph::{Diagnostic, Port, words};

use super::marks::Marks;
use super::scope::{Place, ScopeId, indexed};
use super::unroll::{Chain, Unit, UnitKind};
use super::{Builder, Built};
use crate::ast::{self, Target};

#[derive(Clone)]
pub(super) struct Wire {
    pub from: Pin,
    pub to: Pin,
    pub marks: Rc<Marks>,
    pub scope: ScopeId,
}

/// One end of a wire. `port` matters only for a node.
#[derive(Clone)]
pub(super) struct Pin {
    pub place: Place,
    pub port: Port,
    pub span: Span,
}

impl Builder<'_> {
    pub(super) fn draw_wires(&mut self) {
        let plain = Rc::new(Marks::default());
        for chain in std::mem::take(&mut self.chains) {
            self.attempt(chain.edges.span, chain.scope, |builder| builder.draw(chain, &plain));
        }
    }

    fn draw(&mut self, chain: Chain, plain: &Rc<Marks>) -> Built {
        let Chain { edges, scope, first_unit } = chain;
        let clauses = self.clauses(edges, scope)?.map_or_else(|| plain.clone(), Rc::new);
        let (mut in_place, mut producers, mut from_list) = (first_unit.., Vec::new(), false);
        for (step, stage) in edges.stages.iter().enumerate() {
            let marks = match &stage.rates {
                Some(written) => {
                    let rates =
                        Some((self.rate(&written[0], scope)?, self.rate(&written[1], scope)?));
                    Rc::new(Marks { rates, ..Marks::clone(&clauses) })
                }
                None => clauses.clone(),
            };
            let mut outputs = Vec::new();
            for end in &stage.ends {
                let place = match &end.target {
                    Target::InPlace(_) => Place::Unit(in_place.next().expect("an endless range")),
                    Target::Named(name) => self.resolve(name, end.port.as_ref(), scope)?,
                };
                for (position, from) in producers.iter().cloned().enumerate() {
                    let port = match &end.port {
                        Some(name) => Port::Named(name.clone()),
                        None if from_list => Port::Position(position),
                        None => Port::First,
                    };
                    let to = self.pin(place, port, true, end.span)?;
                    if let Place::Junction(junction) = to.place {
                        self.junctions[junction].feeds.push(self.wires.len());
                    }
                    self.wires.push(Wire { from, to, marks: marks.clone(), scope });
                    self.refund();
                }
                if step + 1 < edges.stages.len() {
                    // Only at the head of a chain is a port an output.
                    let port = end.port.as_ref().filter(|_| step == 0);
                    outputs.push(self.output_pin(place, port, end.span)?);
                }
            }
            (producers, from_list) = (outputs, stage.is_list);
        }
        Ok(())
    }

    pub(super) fn output_pin(
        &mut self,
        place: Place,
        port: Option<&Name>,
        span: Span,
    ) -> Built<Pin> {
        let pin = self.pin(place, port.cloned().map_or(Port::First, Port::Named), false, span)?;
        if let Place::Junction(junction) = pin.place {
            self.junctions[junction].is_read = true;
        }
        Ok(pin)
    }

    /// The ports of a library node are the checker's to find; those of a graph are found here.
    fn pin(&mut self, place: Place, port: Port, is_input: bool, span: Span) -> Built<Pin> {
        let fault = |message: String| Diagnostic::error("unknown-port", message).at(span, "");
        let unit = match place {
            Place::Unit(unit) => unit,
            Place::Junction(junction) => {
                let junction = &self.junctions[junction];
                let name = &junction.port.name;
                return match port {
                    Port::Named(_) => {
                        Err(fault(format!("`{name}` is a port, and has none of its own")))
                    }
                    _ if is_input && junction.is_input => Err(fault(format!(
                        "`{name}` is an input of this graph, so edges start from it"
                    ))),
                    _ => Ok(Pin { place, port, span }),
                };
            }
        };
        let Unit { kind: UnitKind::Use(_, Some(inside)), .. } = self.units[unit] else {
            return Ok(Pin { place, port, span });
        };
        let (graph, first) = self.scopes.frame(inside).ports.expect("a use has ports");
        let (ports, first, side) = match is_input {
            true => (&graph.inputs, first, "input"),
            false => (&graph.outputs, first + graph.inputs.len(), "output"),
        };
        self.charge(ports.len() / 16, span)?;
        let names = || ports.iter().map(|port| &*port.name);
        let position = match &port {
            Port::First => Some(0),
            Port::Position(position) => Some(*position),
            Port::Named(name) => names().position(|known| *known == **name),
        };
        if let Some(position) = position.filter(|&position| position < ports.len()) {
            return Ok(Pin { place: Place::Junction(first + position), port, span });
        }
        let (owner, count) = (&graph.name.name, words::counted(ports.len(), side));
        let error = match &port {
            Port::Named(name) => {
                fault(format!("`{owner}` has no {side} called `{name}`")).suggest(name, names())
            }
            Port::Position(_) => {
                fault(format!("`{owner}` has {count}, but the list has more nodes"))
            }
            Port::First => fault(format!("`{owner}` has no {side}s")),
        };
        Err(error.at(graph.name.span, "the graph is declared here"))
    }

    pub(super) fn resolve(
        &mut self,
        reference: &ast::Reference,
        port: Option<&Name>,
        scope: ScopeId,
    ) -> Built<Place> {
        let (name, indices) = (&reference.name.name, self.indices(reference, scope)?);
        self.find_place(name, &indices, reference.span, scope).map_err(|error| match error.help {
            Some(_) => error,
            None => {
                let actor = port.map_or_else(|| name.to_string(), |port| format!("{name}.{port}"));
                error.help(format!(
                    "declare it as `{name} = ...`, or for an actor write `{actor}()`"
                ))
            }
        })
    }

    pub(super) fn find_place(
        &self,
        name: &str,
        indices: &[i64],
        span: Span,
        scope: ScopeId,
    ) -> Built<Place> {
        let found = match indices.is_empty() {
            true => self.scopes.place(name, scope),
            false => self.scopes.member(name, indices, scope),
        };
        found.ok_or_else(|| self.unknown_node(name, indices, span, scope))
    }

    fn unknown_node(&self, name: &str, indices: &[i64], span: Span, scope: ScopeId) -> Diagnostic {
        let message = format!("there is no node called `{}`", indexed(name, indices));
        let error = Diagnostic::error("unknown-node", message).at(span, "");
        let root = self.scopes.frame(scope).root;
        let mut members = self.scopes.family(name, scope).into_iter().flat_map(|all| all.keys());
        if let Some(first) = members.next() {
            let last = members.next_back().unwrap_or(first);
            let (first, last) = (indexed(name, first), indexed(name, last));
            error.help(format!("the family runs from `{first}` to `{last}`"))
        } else if self.scopes.place(name, scope).is_some() {
            error.help(format!("`{name}` is one node, not a family; leave out the index"))
        } else if self.scopes.graph(name, scope).is_some() {
            error.help(format!("`{name}` is a graph; to use it, write `{name}()`"))
        } else if let Some((there, declared)) = self.scopes.hidden(name) {
            match self.scopes.frame(there).root == root {
                true => error
                    .at(declared, "this one is local to a pass of its `for`")
                    .help(format!("to reach it from outside, make it a family: `{name}[i] = ...`")),
                false => error
                    .at(declared, "this one is in another graph")
                    .help("edges enter and leave a graph through its `in` and `out` ports"),
            }
        } else {
            error.suggest(name, self.scopes.place_names(scope))
        }
    }
}
