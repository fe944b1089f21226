//! Names the nodes and works out their arguments.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tidemill_expr::{Name, Span, Value};
use tidemill_graph::{Argument, ArgumentValue, Diagnostic, Node, NodeKind, closest};

use super::scope::{Binding, Place, ScopeId, indexed};
use super::template::GraphTemplate;
use super::term::bad_value;
use super::unroll::{Unit, UnitKind};
use super::{Builder, Built};
use crate::ast;

/// A free name of an argument that is also a node. It can only be linked once all nodes exist.
pub(super) struct Reading {
    unit: usize,
    argument: usize,
    name: Name,
    output: (Place, Option<Name>),
    span: Span,
}

/// Gives out names, adding `#2`, `#3` and so on to those that are taken.
#[derive(Default)]
struct Names(FxHashMap<Name, u32>);

impl Names {
    fn claim(&mut self, wanted: &str) -> Name {
        match self.0.entry(wanted.into()) {
            Entry::Vacant(free) => free.insert_entry(1).key().clone(),
            Entry::Occupied(mut taken) => {
                *taken.get_mut() += 1;
                format!("{wanted}#{}", taken.get()).into()
            }
        }
    }
}

impl Builder<'_> {
    /// The units of a frame lie together, after the unit that opened the frame. Within a frame,
    /// names that the author chose come before those that are made up, so they never get a `#`.
    pub(super) fn name_units(&mut self) {
        let (mut names, mut start) = (Names::default(), 0);
        while start < self.units.len() {
            let root = self.scopes.frame(self.units[start].scope).root;
            let in_frame = |unit: &&Unit| self.scopes.frame(unit.scope).root == root;
            let frame = start..start + self.units[start..].iter().take_while(in_frame).count();
            start = frame.end;
            let (chosen, made_up): (Vec<_>, Vec<_>) = frame.partition(|&unit| {
                let Unit { declared, scope, .. } = &self.units[unit];
                declared.as_ref().is_some_and(|(_, indices)| *scope == root || !indices.is_empty())
            });
            for unit in chosen.into_iter().chain(made_up) {
                let Unit { call, scope, .. } = self.units[unit];
                self.attempt(call.span, scope, |builder| builder.name_unit(unit, &mut names));
            }
        }
        let mut names = Names::default();
        for flag in 0..self.flags.len() {
            let (word, scope) = (&self.flags[flag].flag.name, self.flags[flag].scope);
            self.attempt(word.span, scope, |builder| {
                let local = builder.local_name(&word.name, scope);
                builder.flags[flag].name =
                    names.claim(&builder.qualified(&local, word.span, scope)?);
                Ok(())
            });
        }
    }

    fn name_unit(&mut self, unit: usize, names: &mut Names) -> Built {
        let Unit { call, scope, kind, ref declared, .. } = self.units[unit];
        let local = match declared {
            Some((name, indices)) if indices.is_empty() => self.local_name(name, scope),
            Some((name, indices)) => indexed(name, indices),
            None => call.kind.name.to_string(),
        };
        let name = names.claim(&self.qualified(&local, call.span, scope)?);
        if let UnitKind::Use(_, Some(inside)) = kind {
            self.scopes.frame_mut(inside).prefix = format!("{name}.");
        }
        self.units[unit].name = Some(name);
        Ok(())
    }

    /// A name that is local to a pass is indexed by the loop variables.
    fn local_name(&self, name: &str, scope: ScopeId) -> String {
        let values: Vec<_> = self.scopes.counters(scope).iter().map(|(_, value)| *value).collect();
        indexed(name, &values)
    }

    fn qualified(&mut self, local: &str, span: Span, scope: ScopeId) -> Built<String> {
        let name = [&self.scopes.frame(scope).prefix, local].concat();
        self.charge(name.len() / 8, span).map(|()| name)
    }

    pub(super) fn add_nodes(&mut self) -> Vec<Reading> {
        let mut readings = Vec::new();
        for unit in 0..self.units.len() {
            let Unit { call, scope, kind, .. } = self.units[unit];
            let mut made = None;
            self.attempt(call.span, scope, |builder| {
                made = match kind {
                    UnitKind::Library => Some(builder.library(unit, &mut readings)?),
                    UnitKind::Abstract => Some(builder.abstract_actor(call, scope)?),
                    UnitKind::Use(..) => None,
                };
                Ok(())
            });
            if let (Some(kind), Some(name)) = (made, self.units[unit].name.clone()) {
                let instance = self.scopes.frame(scope).instance.clone();
                let node = Node { name, kind, span: call.span, instance };
                self.units[unit].node = Some(self.graph.add_node(node));
                self.refund();
            }
        }
        readings
    }

    fn library(&mut self, unit: usize, readings: &mut Vec<Reading>) -> Built<NodeKind> {
        let Unit { call, scope, .. } = self.units[unit];
        self.charge(4 * call.arguments.len(), call.span)?;
        let mut arguments = Vec::with_capacity(call.arguments.len());
        for (argument, given) in call.arguments.iter().enumerate() {
            let value = match self.binding(&given.value, scope)? {
                Binding::Term(term) => {
                    let expr = term.value.into_expr(given.value.span);
                    let free = if term.links.is_empty() { Vec::new() } else { expr.free_names() };
                    readings.extend(free.into_iter().filter_map(|(name, span)| {
                        let output = term.links.get(&name)?.output.clone()?;
                        Some(Reading { unit, argument, name, output, span })
                    }));
                    let (base, captured) = (term.base, term.captured);
                    ArgumentValue::Expr { expr, base, nodes: Vec::new(), captured }
                }
                Binding::Graph(id) => {
                    let (program, span) = (self.program.clone(), given.span);
                    ArgumentValue::Graph(Arc::new(GraphTemplate { program, id, span }))
                }
                Binding::Integer(_) => {
                    unreachable!("an integer parameter is passed as a free name")
                }
            };
            let key = given.key.as_ref().map(|key| key.name.clone());
            arguments.push(Argument { key, value, span: given.span });
        }
        Ok(NodeKind::Library {
            actor: call.kind.name.clone(),
            actor_span: call.kind.span,
            arguments,
        })
    }

    fn abstract_actor(&mut self, call: &ast::Call, scope: ScopeId) -> Built<NodeKind> {
        let (mut times, mut reentrant) = (vec![1.0], false);
        for ast::Argument { key, value, span } in &call.arguments {
            let key = key.as_ref().map_or("", |key| &key.name);
            if key != "time" && key != "reentrant" {
                let message = "an abstract actor takes only `time:` and `reentrant:`";
                let error = Diagnostic::error("bad-argument", message).at(*span, "");
                return Err(error.suggest(key, ["time", "reentrant"]));
            }
            let fault = |wanted| bad_value(format!("`{key}` is {wanted}"), value.span);
            match (key, self.constant(value, scope, &format!("`{key}`"))?) {
                ("reentrant", Value::Bool(truth)) => reentrant = truth,
                ("reentrant", _) => return Err(fault("true or false")),
                (_, given) => {
                    times = durations(&given)
                        .ok_or_else(|| fault("a number that is not negative, or a list of them"))?;
                    self.charge(times.len(), *span)?;
                }
            }
        }
        Ok(NodeKind::Abstract { times, reentrant })
    }

    /// Tells each argument which of its free names are nodes.
    pub(super) fn link_arguments(&mut self, readings: Vec<Reading>) {
        for readings in readings.chunk_by(|a, b| a.unit == b.unit) {
            let Unit { scope, node: Some(id), .. } = self.units[readings[0].unit] else { continue };
            let mut node = Node::clone(self.graph.node(id).expect("the node was added"));
            let NodeKind::Library { arguments, .. } = &mut node.kind else { continue };
            for Reading { argument, name, output: (place, port), span, .. } in readings {
                let ArgumentValue::Expr { nodes, .. } = &mut arguments[*argument].value else {
                    continue;
                };
                self.attempt(*span, scope, |builder| {
                    let pin = builder.output_pin(*place, port.as_ref(), *span);
                    match pin.and_then(|pin| builder.only_producer(pin, &format!("`{name}`"))) {
                        Ok(producer) => nodes.push((name.clone(), producer)),
                        Err(fault)
                            if name.contains(['.', '[']) || fault.code == crate::limits::CODE =>
                        {
                            return Err(fault);
                        }
                        // A plain name may just as well mean a port or a column.
                        Err(_) => {}
                    }
                    Ok(())
                });
            }
            self.graph = self.graph.with_node_replaced(id, node);
        }
    }

    /// Only the catalogue knows whether a kind is an actor, so this is a warning. Library actors
    /// have no capitals, and a slip usually leaves the graph it was meant for unused.
    pub(super) fn warn_of_slips(&mut self) {
        let mut seen = FxHashSet::default();
        for unit in 0..self.units.len() {
            let Unit { call, scope, kind: UnitKind::Library, .. } = self.units[unit] else {
                continue;
            };
            let ast::Word { name, span } = &call.kind;
            if name.contains('.') || seen.len() > crate::limits::ERRORS || !seen.insert(name) {
                continue;
            }
            let Some(meant) = closest(name, self.scopes.graph_names(scope)) else { continue };
            let id = self.scopes.module(scope).graphs[meant];
            let idle = id.module == 0 && !self.mentioned.contains(&id) && !self.stopped;
            if name.contains(char::is_uppercase) || (idle && !meant.contains(char::is_uppercase)) {
                let message = format!("`{name}` is no graph, so it is taken for a library actor");
                let warning = Diagnostic::warning("like-a-graph", message).at(*span, "");
                self.report(warning.help(format!("did you mean the graph `{meant}`?")), scope);
            }
        }
    }
}

fn durations(value: &Value) -> Option<Vec<f64>> {
    let phases = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
    let time = |phase: &Value| phase.as_real().filter(|time| time.is_finite() && *time >= 0.0);
    phases.iter().map(time).collect::<Option<Vec<_>>>().filter(|times| !times.is_empty())
}
