//! Finding each node's actor, and matching its arguments to the actor's parameters.

use std::path::Path;

use tidemill_expr::{Expr, Name, Span, Type, Value};

use super::draft::{Draft, Insert, Known, Read};
use crate::words::{counted, quoted};
use crate::{
    Argument, ArgumentValue, Arguments, Bound, Declaration, Diagnostic, Endpoint, Fallback,
    NodeKind, Parameter, ParameterKind,
};

impl Draft<'_> {
    /// Gives every library node its arguments and its ports.
    pub(super) fn declare_nodes(&mut self) {
        for index in 0..self.nodes.len() {
            let node = self.nodes[index].node.clone();
            if let NodeKind::Library { actor, actor_span, arguments } = &node.kind {
                self.known[index] = self.declare(index, actor, *actor_span, arguments);
            }
        }
        // Only now does every node that an argument may name have its ports.
        for read in 0..self.reads.len() {
            self.connect_read(read);
        }
        let keys: Vec<Name> = self.nodes.iter().flat_map(|node| node.keys()).cloned().collect();
        for Insert { node, name, span, facts, captured } in std::mem::take(&mut self.inserts) {
            if !keys.contains(&name) {
                let facts: Vec<_> =
                    facts.iter().copied().chain(keys.iter().map(|key| &**key)).collect();
                self.blame_unknown_name(node, &name, span, &facts, &captured);
            }
        }
    }

    fn declare(&mut self, node: usize, actor: &str, span: Span, given: &[Argument]) -> Known {
        let catalog = self.catalog;
        let Some(declaration) = catalog.declaration(actor) else {
            let error = Diagnostic::error("unknown-actor", format!("there is no actor `{actor}`"))
                .at(span, "")
                .help("`tidemill actors` lists them all");
            let suggest = |error: Diagnostic| error.suggest(actor, catalog.names());
            self.report.add_with(&self.nodes[node].node, error, suggest);
            return Known::Nothing;
        };
        if let Some(arguments) = self.bind_all(node, declaration, given) {
            let signature = catalog.signature(actor, &arguments, &[]);
            self.nodes[node].arguments = arguments;
            match signature {
                Ok(signature) => {
                    self.nodes[node].set_ports(signature);
                    return Known::All;
                }
                Err(errors) => self.report.add_all(&self.nodes[node].node, errors),
            }
        }
        let shapes_ports = |parameter: &Parameter| {
            use ParameterKind::*;
            parameter.structural || matches!(parameter.kind, Formula | Term | Terms | Graph)
        };
        if declaration.parameters.iter().any(shapes_ports) {
            return Known::Nothing;
        }
        self.nodes[node].set_ports(declaration.signature.clone());
        Known::Ports
    }

    fn bind_all(
        &mut self,
        node: usize,
        declaration: &Declaration,
        given: &[Argument],
    ) -> Option<Arguments> {
        let (given, rest) = super::terms::set_apart(declaration, given);
        let (matched, all_placed) = self.place(node, declaration, &given);
        let mut bound = Vec::with_capacity(matched.len());
        let mut missing = Vec::new();
        for (slot, (parameter, argument)) in declaration.parameters.iter().zip(&matched).enumerate()
        {
            bound.extend(match (argument, &parameter.fallback) {
                _ if parameter.kind == ParameterKind::Terms && !rest.is_empty() => {
                    self.bind_terms(node, parameter, &rest)
                }
                (Some(argument), _) if parameter.kind == ParameterKind::Term => {
                    self.bind_terms(node, parameter, &[argument])
                }
                (Some(argument), _) => self.bind(node, slot, parameter, argument),
                (None, Fallback::Absent) => Some(Bound::Absent),
                (None, Fallback::Default(value)) => {
                    let admitted = parameter.kind.admit(value.clone(), Path::new(""));
                    Some(Bound::Constant(admitted.unwrap_or_else(|_| value.clone())))
                }
                (None, Fallback::Required) => {
                    missing.push(parameter);
                    None
                }
            });
        }
        // An argument without a place was most likely meant for the missing parameter.
        if all_placed && !missing.is_empty() {
            let names = quoted(missing.iter().map(|parameter| parameter.name));
            let message = format!("`{}` needs {names}", declaration.name);
            let error = Diagnostic::error("missing-argument", message);
            let error = missing.iter().fold(error, |error, parameter| error.note(about(parameter)));
            self.blame(node, error.at(self.nodes[node].node.span, ""));
        }
        if !all_placed || bound.len() < matched.len() {
            return None;
        }
        let mut varying = self.find_varying(node, &declaration.parameters, &matched);
        varying.extend(self.varying_terms(&bound));
        Some(Arguments(bound, varying))
    }

    /// The argument for each parameter, and whether every argument found one.
    fn place<'g>(
        &mut self,
        node: usize,
        Declaration { name: actor, parameters, .. }: &Declaration,
        given: &[&'g Argument],
    ) -> (Vec<Option<&'g Argument>>, bool) {
        let names = || parameters.iter().map(|parameter| parameter.name);
        let takes = || match parameters.len() {
            0 => format!("`{actor}` takes no arguments"),
            _ => format!("`{actor}` takes {}", quoted(names())),
        };
        let mut matched: Vec<Option<&Argument>> = vec![None; parameters.len()];
        let mut all_placed = true;
        let mut positions = 0..;
        for &argument in given {
            let slot = match &argument.key {
                Some(key) => names().position(|name| name == &**key),
                None => positions.next(),
            };
            let error = match (slot, &argument.key) {
                (Some(slot), _) if slot < parameters.len() => {
                    let Some(first) = matched[slot] else {
                        matched[slot] = Some(argument);
                        continue;
                    };
                    let message = format!("`{}` is given twice", parameters[slot].name);
                    Diagnostic::error("repeated-argument", message)
                        .at(argument.span, "again here")
                        .at(first.span, "first here")
                }
                (_, Some(key)) => {
                    let message = format!("`{actor}` has no parameter `{key}`");
                    let error = Diagnostic::error("unknown-argument", message);
                    error.at(argument.span, "").note(takes()).suggest(key, names())
                }
                (Some(slot), None) if slot == parameters.len() => {
                    let count = given.iter().filter(|argument| argument.key.is_none()).count();
                    let message = format!("`{actor}` cannot take {}", counted(count, "argument"));
                    Diagnostic::error("extra-argument", message)
                        .at(argument.span, "no parameter is left for this")
                        .note(takes())
                }
                _ => continue,
            };
            self.blame(node, error);
            all_placed = false;
        }
        (matched, all_placed)
    }

    fn bind(
        &mut self,
        node: usize,
        slot: usize,
        parameter: &Parameter,
        argument: &Argument,
    ) -> Option<Bound> {
        let Parameter { name: key, kind, .. } = parameter;
        let refusal = |cause: String| {
            let error = Diagnostic::error("bad-argument", format!("`{key}` {cause}"));
            error.at(argument.span, "").note(about(parameter))
        };
        let outcome = match (&argument.value, kind) {
            (ArgumentValue::Graph(graph), ParameterKind::Graph) => Ok(Bound::Graph(graph.clone())),
            (ArgumentValue::Graph(graph), _) => {
                Err(refusal(format!("must be {kind}, but is the graph `{}`", graph.name())))
            }
            (ArgumentValue::Expr { .. }, ParameterKind::Graph) => {
                Err(refusal("must be the name of a graph".to_owned())
                    .help("define one with `graph Name(...) { ... }`, or import it"))
            }
            (ArgumentValue::Expr { expr, base, nodes, captured }, _) => {
                let expr = self.put_in_params(node, parameter, expr)?;
                if *kind == ParameterKind::Formula {
                    Ok(Bound::Open { expr, base: base.clone(), values: Vec::new(), ty: Type::Any })
                } else if let Some(value) = expr.as_constant() {
                    kind.admit(value.clone(), base).map(Bound::Constant).map_err(refusal)
                } else {
                    let values = self.free_names(node, slot, parameter, &expr, nodes, captured)?;
                    Ok(Bound::Open { expr, base: base.clone(), values, ty: Type::Any })
                }
            }
        };
        outcome.map_err(|error| self.blame(node, error)).ok()
    }

    /// `expr` worked out as far as the current values of the integer parameters allow.
    fn put_in_params(&mut self, node: usize, parameter: &Parameter, expr: &Expr) -> Option<Expr> {
        let graph = self.graph;
        for (name, span) in expr.free_names() {
            if let Some(param) = graph.param(&name) {
                if parameter.structural {
                    self.nodes[node].shaped_by.push((name, span));
                }
                self.control(param.from.as_ref(), node, span);
            }
        }
        let current = |name: &str| i64::try_from(graph.param(name)?.value).ok().map(Value::Int);
        let outcome = expr.simplify(&current).map_err(|error| {
            self.blame(node, Diagnostic::error("bad-argument", error.message).at(error.span, ""));
        });
        outcome.ok()
    }

    /// The nodes that `expr` reads, if each of its free names is a node or a fact.
    fn free_names(
        &mut self,
        node: usize,
        slot: usize,
        parameter: &Parameter,
        expr: &Expr,
        in_scope: &[(Name, Endpoint)],
        captured: &[Name],
    ) -> Option<Vec<(Name, usize, usize)>> {
        let facts = if let ParameterKind::Output(facts) = parameter.kind { facts } else { &[] };
        let mut values: Vec<(Name, usize, usize)> = Vec::new();
        let mut all_known = true;
        for (name, span) in expr.free_names() {
            if facts.contains(&&*name) || values.iter().any(|value| value.0 == name) {
                continue;
            }
            match in_scope.iter().find(|(node, _)| *node == name) {
                Some((_, end)) if !parameter.structural => {
                    let from = self.index(end)?;
                    let value = (slot, values.len());
                    self.reads.push(Read { from, to: node, end: end.clone(), value, span });
                    values.push((name, from, 0));
                    continue;
                }
                Some(_) => self.blame(node, too_late(parameter, &name, span)),
                None if matches!(parameter.kind, ParameterKind::Choice(words) if words.contains(&&*name)) =>
                {
                    let error = Diagnostic::error(
                        "unknown-name",
                        format!("`{}` takes text", parameter.name),
                    );
                    self.blame(
                        node,
                        error.at(span, "").help(format!("write it in quotes: `\"{name}\"`")),
                    );
                }
                None if !facts.is_empty() => {
                    let captured = captured.to_vec();
                    self.inserts.push(Insert { node, name, span, facts, captured });
                    continue;
                }
                None => self.blame_unknown_name(node, &name, span, &[], captured),
            }
            all_known = false;
        }
        all_known.then_some(values)
    }

    fn blame_unknown_name(
        &mut self,
        node: usize,
        name: &str,
        span: Span,
        facts: &[&str],
        captured: &[Name],
    ) {
        let message = format!("nothing is named `{name}` here");
        let mut error = Diagnostic::error("unknown-name", message).at(span, "");
        if !facts.is_empty() {
            error = error.note(format!("this path may name the facts {}", quoted(facts)));
        }
        let nodes = self.nodes.iter().map(|node| &node.node.name);
        let params = self.graph.params().map(|param| &param.name);
        // A node inside a `graph` is written there without the name of its instance.
        let names = captured.iter().chain(params).chain(nodes);
        let known = facts.iter().copied().chain(names.filter_map(|name| name.rsplit('.').next()));
        self.report.add_with(&self.nodes[node].node, error, |error| error.suggest(name, known));
    }

    /// Settles which output of a named node an argument reads.
    fn connect_read(&mut self, read: usize) {
        let Read { to, value: (slot, value), ref end, span, .. } = self.reads[read];
        if let Some((_, output)) = self.output(&Endpoint { span, ..end.clone() })
            && let Some(Bound::Open { values, .. }) = self.nodes[to].arguments.0.get_mut(slot)
        {
            values[value].2 = output;
        }
    }
}

fn too_late(parameter: &Parameter, node: &str, span: Span) -> Diagnostic {
    let key = parameter.name;
    Diagnostic::error("needs-constant", format!("`{key}` cannot wait for the node `{node}`"))
        .at(span, "known only once the graph runs")
        .note(format!("`{key}` decides a rate or a type, and checking runs nothing"))
        .help("pass a constant or a `param`")
}

/// A parameter's entry in the manual, on one line.
pub(super) fn about(Parameter { name, docs, kind, .. }: &Parameter) -> String {
    let summary = docs.split("\n\n").next().unwrap_or_default();
    match summary.split_whitespace().collect::<Vec<_>>().join(" ") {
        summary if summary.is_empty() => format!("`{name}` is {kind}"),
        summary => format!("`{name}`: {summary}"),
    }
}
