//! Runs `for`, `if` and the uses of graphs, and declares what they hold.

use std::sync::Arc;

use tidemill_expr::{Expr, Name, Partial, Span, Value};
use tidemill_graph::{Diagnostic, Instance, NodeId, words};

use super::join::Junction;
use super::scope::{Binding, Place, ScopeId, indexed};
use super::term::bad_value;
use super::{Builder, Built};
use crate::ast::{self, Statement, Target};
use crate::program::GraphId;
use crate::{limits, lower};

/// A node or a use of a graph.
pub(super) struct Unit<'a> {
    pub call: &'a ast::Call,
    pub scope: ScopeId,
    pub kind: UnitKind,
    /// Its name and indices, unless it is written in place.
    pub declared: Option<(&'a str, Vec<i64>)>,
    /// Its name in the graph, once that is settled.
    pub name: Option<Name>,
    pub node: Option<NodeId>,
}

#[derive(Clone, Copy)]
pub(super) enum UnitKind {
    Library,
    Abstract,
    /// A graph, and the scope inside it once that is open.
    Use(GraphId, Option<ScopeId>),
}

pub(super) struct FlagUse<'a> {
    pub flag: &'a ast::Flag,
    pub scope: ScopeId,
    /// Its name in the graph, once that is settled.
    pub name: Name,
}

/// A statement of edges, and the first of the units that it makes in place.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    pub edges: &'a ast::Edges,
    pub scope: ScopeId,
    pub first_unit: usize,
}

impl<'a> Builder<'a> {
    /// Goes depth first, so that endless recursion meets its limit at once, and keeps its own
    /// stack, so that deep recursion needs none of the thread's.
    pub(super) fn unroll(&mut self, body: &'a [Statement], root: ScopeId) {
        self.block(body, root);
        let (mut waiting, mut seen) = (Vec::new(), 0);
        while !self.stopped {
            let is_use = |&unit: &usize| matches!(self.units[unit].kind, UnitKind::Use(..));
            waiting.extend((seen..self.units.len()).rev().filter(is_use));
            seen = self.units.len();
            let Some(unit) = waiting.pop() else { break };
            let Unit { call, scope, .. } = self.units[unit];
            self.attempt(call.kind.span, scope, |builder| builder.expand(unit));
        }
    }

    fn block(&mut self, body: &'a [Statement], scope: ScopeId) {
        for statement in body {
            // Even a statement that is skipped costs a step, or many could take for ever.
            self.counts.steps += u64::from(!self.failed.is_empty());
            self.attempt(statement.span(), scope, |builder| builder.statement(statement, scope));
        }
    }

    fn statement(&mut self, statement: &'a Statement, scope: ScopeId) -> Built {
        match statement {
            Statement::Node(name, call) => self.named(name, call, self.kind_of(call, scope), scope),
            Statement::Actor(name, call) => self.named(name, call, UnitKind::Abstract, scope),
            Statement::Flag(flag) => self.flag(flag, scope),
            Statement::Edges(edges) => self.chain(edges, scope),
            Statement::For(variable, range, body) => self.repeat(variable, range, body, scope),
            Statement::If(branches, _) => {
                for (condition, body) in branches {
                    if condition.as_ref().map_or(Ok(true), |test| self.holds(test, scope))? {
                        self.block(body, scope);
                        break;
                    }
                }
                Ok(())
            }
        }
    }

    fn holds(&mut self, test: &Expr, scope: ScopeId) -> Built<bool> {
        match self.constant(test, scope, "`if`")? {
            Value::Bool(truth) => Ok(truth),
            other => Err(bad_value(
                format!("`if` needs true or false, but this is {}", other.sort()),
                test.span,
            )),
        }
    }

    fn repeat(
        &mut self,
        variable: &'a ast::Word,
        range: &ast::Range,
        body: &'a [Statement],
        scope: ScopeId,
    ) -> Built {
        let start = self.whole(&range.start, scope, "`for`")?;
        let end = self.whole(&range.end, scope, "`for`")?;
        let passes = passes(start, end, range);
        limits::PASSES.add(&mut self.counts.passes, passes, range.span).map_err(|refusal| {
            refusal.help("`for` builds nodes; for a stream of numbers, use `range(count)`")
        })?;
        let ahead =
            self.fewest_nodes(body, scope, &mut vec![&variable.name]).saturating_mul(passes);
        limits::NODES.check(self.counts.nodes.saturating_add(ahead), range.span)?;
        for value in (start..=end).take(passes as usize) {
            if self.stopped {
                break;
            }
            self.charge(0, range.span)?;
            let pass = self.scopes.open_pass(scope, &variable.name, value);
            self.block(body, pass);
        }
        Ok(())
    }

    /// How many nodes and uses `body` makes at least, whatever the loop variables in `unbound`
    /// will be. Most loops that multiply up can so be refused before their first pass.
    fn fewest_nodes(
        &mut self,
        body: &'a [Statement],
        scope: ScopeId,
        unbound: &mut Vec<&'a Name>,
    ) -> u64 {
        self.counts.steps += body.len() as u64;
        let each = body.iter().map(|statement| match statement {
            Statement::Node(..) | Statement::Actor(..) | Statement::Flag(_) => 1,
            Statement::For(variable, range, body) if self.failed.is_empty() => {
                let mut bound = |expr: &Expr| {
                    let varies = expr.free_names().iter().any(|(name, _)| unbound.contains(&name));
                    match (!varies).then(|| self.fold(expr, scope, &mut Vec::new()))?.ok()?.0 {
                        Partial::Known(Value::Int(bound)) => Some(bound),
                        _ => None,
                    }
                };
                let (Some(start), Some(end)) = (bound(&range.start), bound(&range.end)) else {
                    return 0;
                };
                unbound.push(&variable.name);
                let inside = self.fewest_nodes(body, scope, unbound);
                unbound.pop();
                inside.saturating_mul(passes(start, end, range))
            }
            _ => 0,
        });
        each.fold(0, u64::saturating_add)
    }

    fn named(
        &mut self,
        reference: &'a ast::Reference,
        call: &'a ast::Call,
        kind: UnitKind,
        scope: ScopeId,
    ) -> Built {
        let (name, span) = (&*reference.name.name, reference.span);
        let (indices, place) = (self.indices(reference, scope)?, Place::Unit(self.units.len()));
        self.scopes.declare(name, &indices, place, span, scope).map_err(|first| {
            let error = lower::duplicate("node or port", &indexed(name, &indices), span, first);
            if first == span { error.help("give each pass an index of its own") } else { error }
        })?;
        self.add_unit(call, kind, Some((name, indices)), scope)
    }

    pub(super) fn indices(
        &mut self,
        reference: &ast::Reference,
        scope: ScopeId,
    ) -> Built<Vec<i64>> {
        reference.indices.iter().map(|index| self.whole(index, scope, "an index")).collect()
    }

    fn flag(&mut self, flag: &'a ast::Flag, scope: ScopeId) -> Built {
        let ast::Word { name, span } = &flag.name;
        limits::NODES.add(&mut self.counts.nodes, 1, *span)?;
        let declared = self.scopes.declare_flag(&flag.name, self.flags.len(), scope);
        declared.map_err(|first| lower::duplicate("flag", name, *span, first))?;
        self.flags.push(FlagUse { flag, scope, name: name.clone() });
        Ok(())
    }

    fn chain(&mut self, edges: &'a ast::Edges, scope: ScopeId) -> Built {
        limits::EDGES.add(&mut self.counts.wires, edges.count() as u64, edges.span)?;
        self.chains.push(Chain { edges, scope, first_unit: self.units.len() });
        edges.ends().try_for_each(|end| match &end.target {
            Target::InPlace(call) => self.add_unit(call, self.kind_of(call, scope), None, scope),
            Target::Named(_) => Ok(()),
        })
    }

    fn kind_of(&self, call: &ast::Call, scope: ScopeId) -> UnitKind {
        let graph = self.scopes.graph(&call.kind.name, scope);
        graph.map_or(UnitKind::Library, |graph| UnitKind::Use(graph, None))
    }

    fn add_unit(
        &mut self,
        call: &'a ast::Call,
        kind: UnitKind,
        declared: Option<(&'a str, Vec<i64>)>,
        scope: ScopeId,
    ) -> Built {
        if let UnitKind::Use(..) = kind {
            let depth = self.scopes.frame(scope).depth + 1;
            let within = limits::USE_DEPTH.check(depth, call.span);
            within.and(limits::USES.add(&mut self.counts.uses, 1, call.span)).map_err(
                |refusal| {
                    refusal.help(
                        "if a graph uses itself, check the `if` that should end the recursion",
                    )
                },
            )?;
        } else {
            limits::NODES.add(&mut self.counts.nodes, 1, call.span)?;
        }
        self.units.push(Unit { call, scope, kind, declared, name: None, node: None });
        Ok(())
    }

    fn expand(&mut self, unit: usize) -> Built {
        let Unit { call, scope, kind: UnitKind::Use(id, _), .. } = self.units[unit] else {
            unreachable!("only uses are expanded");
        };
        let graph = self.program.graph(id);
        self.mentioned.insert(id);
        self.charge(graph.params.len() * (1 + call.arguments.len() / 16), call.span)?;
        let mut given = vec![None; graph.params.len()];
        for (position, argument) in call.arguments.iter().enumerate() {
            let slot = slot_of(argument, position, graph)?;
            if given[slot].is_some() {
                let message = format!("`{}` is given twice", graph.params[slot].name.name);
                return Err(bad_argument(message, argument.span, graph));
            }
            given[slot] = Some(self.typed(&graph.params[slot], &argument.value, scope)?);
        }
        let outer = self.scopes.frame(scope);
        let (depth, parent) = (outer.depth + 1, outer.instance.clone());
        let inside = self.enter(id, given, call.span)?;
        let frame = self.scopes.frame_mut(inside);
        frame.depth = depth;
        frame.instance =
            Some(Arc::new(Instance { graph: graph.name.name.clone(), span: call.span, parent }));
        self.units[unit].kind = UnitKind::Use(id, Some(inside));
        self.block(&graph.body, inside);
        Ok(())
    }

    /// Opens a frame for a graph, with its arguments and ports. `given` has a place for each
    /// argument.
    pub(super) fn enter(
        &mut self,
        id: GraphId,
        given: Vec<Option<Binding>>,
        span: Span,
    ) -> Built<ScopeId> {
        let graph = self.program.graph(id);
        let inside = self.scopes.open(id.module);
        for (param, given) in graph.params.iter().zip(given) {
            let name = &*param.name.name;
            let binding = match (given, &param.default) {
                (Some(binding), _) => binding,
                (None, Some(default)) => self.typed(param, default, inside).map_err(|fault| {
                    fault.at(span, format!("in this use of `{}`", graph.name.name))
                })?,
                (None, None) => {
                    let message = format!("`{}` needs a value for `{name}`", graph.name.name);
                    return Err(bad_argument(message, span, graph));
                }
            };
            self.scopes.bind(inside, name, binding);
        }
        self.charge(8 * (graph.inputs.len() + graph.outputs.len()), span)?;
        self.scopes.frame_mut(inside).ports = Some((graph, self.junctions.len()));
        for (position, port) in graph.inputs.iter().chain(&graph.outputs).enumerate() {
            let place = Place::Junction(self.junctions.len());
            let declared = self.scopes.declare(&port.name, &[], place, port.span, inside);
            declared.expect("the ports of a graph have different names");
            self.junctions.push(Junction::new(port, position < graph.inputs.len(), inside));
        }
        Ok(inside)
    }
}

fn passes(start: i64, end: i64, range: &ast::Range) -> u64 {
    if end < start { 0 } else { end.abs_diff(start).saturating_add(range.inclusive.into()) }
}

fn slot_of(argument: &ast::Argument, position: usize, graph: &ast::Graph) -> Built<usize> {
    let mut names = graph.params.iter().map(|param| &*param.name.name);
    match &argument.key {
        None if position < graph.params.len() => Ok(position),
        None => Err(too_many(graph, argument.span)),
        Some(key) => names.clone().position(|name| *name == *key.name).ok_or_else(|| {
            let message = format!("`{}` has no argument called `{}`", graph.name.name, key.name);
            bad_argument(message, key.span, graph).suggest(&key.name, &mut names)
        }),
    }
}

pub(super) fn too_many(graph: &ast::Graph, span: Span) -> Diagnostic {
    let takes = words::counted(graph.params.len(), "argument");
    bad_argument(format!("`{}` takes {takes}, but is given more", graph.name.name), span, graph)
}

fn bad_argument(message: String, span: Span, graph: &ast::Graph) -> Diagnostic {
    Diagnostic::error("bad-argument", message)
        .at(span, "")
        .at(graph.name.span, "the graph is declared here")
}
