//! Flags and integer parameters, and the rules for the nodes that set them.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::iter::successors;

use tidemill_expr::{Name, Scalar, Span, Type};
use tidemill_graph::words::abridged;
use tidemill_graph::{ArgumentValue, Diagnostic, Digraph, Endpoint, NodeKind, Role};

use super::Lowered;
use crate::net::Param;
use crate::{Analysis, Flag, Term};

impl Lowered<'_> {
    pub(super) fn add_setters(&mut self) -> Result<(), Diagnostic> {
        let graph = &self.wiring.graph;
        for param in graph.params() {
            let (name, range, value) = (&param.name, param.range.clone(), param.value);
            if *range.start() == 0 || !range.contains(&value) {
                let message = format!("`{name}` must lie in its range, which starts at 1 or above");
                return Err(Diagnostic::error("bad-param", message).at(param.span, ""));
            }
            let is_whole =
                |ty| !matches!(ty, Scalar::Bool | Scalar::F32 | Scalar::F64 | Scalar::C32);
            let setter =
                param.from.as_ref().map(|end| self.setter(name, end, "whole number", is_whole));
            let (setter, readers) = (setter.transpose()?, BTreeSet::new());
            self.net.params.insert(name.clone(), Param { range, value, setter, readers });
        }
        for flag in graph.flags() {
            let (name, period) = (flag.name.clone(), &flag.period);
            if period.factor == 0 || period.params.iter().any(|name| graph.param(name).is_none()) {
                let error = Diagnostic::error("bad-rate", format!("`{period}` is no period"))
                    .at(flag.span, "")
                    .help("a period is a product of whole numbers and integer parameters");
                return Err(error);
            }
            let modifier = self.setter(&name, &flag.modifier, "`bool`", |ty| ty == Scalar::Bool)?;
            self.net.flags.push(Flag { name, modifier, period: Term::of(period) });
        }
        Ok(())
    }

    /// The actor that sets `name` at `end`, where it must give one `noun` in each firing.
    fn setter(
        &self,
        name: &str,
        end: &Endpoint,
        noun: &str,
        fits: fn(Scalar) -> bool,
    ) -> Result<usize, Diagnostic> {
        let (node, port) = self.wiring.output(end).expect("wiring has found every setter");
        let wired = &self.wiring.nodes[node];
        let cause = match (self.actors[node].filter(|_| wired.role == Role::Stream), port) {
            (None, _) => "it has one result, not a stream of them".to_owned(),
            (_, Some(port)) if port.rate.as_constant() != Some(1) => {
                format!("it gives {} tokens in each firing", port.rate)
            }
            (_, Some(port)) if port.ty != Type::Any && !port.ty.scalar().is_some_and(fits) => {
                format!("it gives {}", port.ty)
            }
            (Some(actor), _) => return Ok(actor),
        };
        let message = format!("`{}` cannot set `{name}`", wired.node.name);
        let error = Diagnostic::error("bad-setter", message)
            .at(end.span, cause)
            .help(format!("name a port that gives one {noun} in each firing"));
        Err(wired.node.trace(error))
    }

    /// Notes who needs the value of each parameter that a node sets.
    pub(super) fn add_readers(&mut self) {
        let net = &mut self.net;
        if net.params.values().all(|param| param.setter.is_none()) {
            return;
        }
        let mut read = |name: &Name, actor: usize| {
            if let Some(param) = net.params.get_mut(name).filter(|param| param.setter.is_some()) {
                param.readers.insert(actor);
            }
        };
        for channel in &net.channels {
            channel.produce.params().for_each(|name| read(name, channel.from));
            channel.consume.params().for_each(|name| read(name, channel.to));
        }
        for flag in &net.flags {
            flag.period.params().for_each(|name| read(name, flag.modifier));
        }
        for (wired, actor) in self.wiring.nodes.iter().zip(&self.actors) {
            let (NodeKind::Library { arguments, .. }, Some(actor)) = (&wired.node.kind, actor)
            else {
                continue;
            };
            for argument in arguments {
                if let ArgumentValue::Expr { expr, .. } = &argument.value {
                    expr.free_names().iter().for_each(|(name, _)| read(name, *actor));
                }
            }
        }
    }

    /// Checks that whoever sets a parameter fires once, and reads nothing that depends on it.
    pub(crate) fn check_setters(&self, analysis: &Analysis) -> Result<(), Diagnostic> {
        let (Some(iteration), Some(controls)) = (&analysis.iteration, &analysis.controls) else {
            return Ok(());
        };
        let net = &self.net;
        let mut upstream = None;
        for (name, param) in &net.params {
            let Some(setter) = param.setter else { continue };
            let who = net.name(setter);
            let span = self.wiring.graph.param(name).map_or(Span::NONE, |param| param.span);
            let error = |message| Diagnostic::error("bad-setter", message).at(span, "");
            let firings = iteration.firings(setter);
            if !firings.is_one() {
                let message =
                    format!("`{who}` sets `{name}`, so it must fire once in an iteration");
                return Err(error(message)
                    .at(self.node(setter).span, format!("fires {firings} times"))
                    .help("set it from a node that takes a whole iteration's tokens at once"));
            }
            let upstream = upstream.get_or_insert_with(|| {
                let channels = net.channels.iter().map(|channel| (channel.to, channel.from));
                let controls = controls.iter().map(|control| (control.to, control.from));
                Digraph::new(net.actors.len(), channels.chain(controls))
            });
            let takes = net.channels.iter().filter(|channel| channel.to == setter);
            let takes_it = takes.flat_map(|channel| channel.consume.params()).any(|p| p == name);
            let way = if takes_it {
                Some(vec![setter])
            } else {
                way_in(upstream, setter, &param.readers)
            };
            if let Some(way) = way {
                let message =
                    format!("`{who}` sets `{name}`, but what it reads depends on `{name}`");
                let names = abridged(way.iter().map(|&actor| net.name(actor)), " -> ");
                let how = if way.len() > 1 {
                    format!(", and leads to `{who}`: {names}")
                } else {
                    "".into()
                };
                return Err(error(message)
                    .at(self.node(way[0]).span, format!("`{}` uses `{name}`{how}", net.name(way[0])))
                    .help(format!("only the output rates of `{who}`, and nodes that do not lead to it, may use `{name}`")));
            }
        }
        Ok(())
    }
}

/// The actors on a shortest way to `setter` from one of `readers`, over arcs that point upstream.
fn way_in(upstream: &Digraph, setter: usize, readers: &BTreeSet<usize>) -> Option<Vec<usize>> {
    let (mut open, mut feeds) = (VecDeque::from([setter]), HashMap::new());
    while let Some(actor) = open.pop_front() {
        for feeder in upstream.leaving(actor).iter().map(|&arc| upstream.arcs()[arc].1) {
            if feeds.contains_key(&feeder) {
                continue;
            }
            feeds.insert(feeder, actor);
            if readers.contains(&feeder) {
                let next = |actor: &usize| (*actor != setter).then(|| feeds[actor]);
                return Some([feeder].into_iter().chain(successors(Some(actor), next)).collect());
            }
            open.push_back(feeder);
        }
    }
    None
}
