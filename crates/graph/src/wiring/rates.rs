//! Checking the rates, tokens and capacities written on edges.

use tidemill_expr::Span;

use super::draft::{Draft, Known};
use crate::words::counted;
use crate::{Diagnostic, Link, Monomial, NodeKind, Rate};

impl Draft<'_> {
    /// `is_sure` says of each node whether its role can be relied on.
    pub(super) fn check_rates(&mut self, is_sure: &[bool]) {
        for link in 0..self.links.len() {
            let link = self.links[link].clone();
            if link.streams {
                self.check_queue(&link);
            } else if is_sure[link.from.0] {
                self.check_value_edge(&link);
            }
        }
        for node in 0..self.nodes.len() {
            if let Some(error) = self.unequal_phases(node) {
                self.blame(node, error);
            }
        }
    }

    fn check_value_edge(&mut self, Link { edge, from, .. }: &Link) {
        let written = match () {
            _ if edge.initial.count() > 0 => "initial tokens",
            _ if edge.capacity.is_some() => "a capacity",
            _ if edge.rates.is_some() => "rates",
            _ => return,
        };
        let message = format!("an edge that carries a value cannot have {written}");
        let error = Diagnostic::error("value-edge", message)
            .at(edge.span, format!("`{}` has one result, not a stream of them", self.name(from.0)))
            .help("write a plain `->`: every firing reads the same value");
        self.blame(from.0, error);
    }

    fn check_queue(&mut self, Link { edge, from, to, .. }: &Link) {
        let initial = edge.initial.count();
        if let Some(capacity) = edge.capacity.filter(|&capacity| capacity < initial) {
            let tokens = counted(initial, "initial token");
            let message = format!("a capacity of {capacity} has no room for {tokens}");
            let error = Diagnostic::error("small-capacity", message)
                .at(edge.span, "")
                .help(format!("the capacity includes them: write `capacity {initial}` or more"));
            self.blame(from.0, error);
        }
        let Some((produce, consume)) = &edge.rates else { return };
        // An abstract actor's rates are the written ones, so there is nothing to compare.
        if [from.0, to.0].iter().all(|&node| self.nodes[node].is_abstract()) {
            self.check_terms(from.0, produce, edge.span);
            self.check_terms(to.0, consume, edge.span);
            return;
        }
        let gives = self.nodes[from.0].signature.outputs[from.1].rate.clone();
        let takes = self.nodes[to.0].signature.inputs[to.1].rate.clone();
        let ends = [(from.0, produce, &gives, "gives"), (to.0, consume, &takes, "takes")];
        for (node, written, own, verb) in ends {
            let name = self.name(node).to_owned();
            if !self.check_terms(node, written, edge.span) || self.known[node] != Known::All {
                continue;
            }
            if self.current(written) != self.current(own) {
                let message = format!("`{name}` {verb} {own} in each firing, not {written}");
                let error = Diagnostic::error("wrong-rate", message)
                    .at(edge.span, "")
                    .help("a library actor brings its own rate: write that, or a plain `->`");
                self.blame(node, error);
            }
        }
    }

    /// Whether `rate` moves any tokens and names only integer parameters.
    fn check_terms(&mut self, node: usize, rate: &Rate, span: Span) -> bool {
        let graph = self.graph;
        let Some(phases) = rate.phases() else { return true };
        let mut message = phases
            .iter()
            .all(|phase| phase.factor == 0)
            .then(|| format!("a rate of {rate} never moves a token"));
        for name in phases.iter().flat_map(|phase| &phase.params) {
            match graph.param(name) {
                Some(param) => self.control(param.from.as_ref(), node, span),
                None => message = Some(format!("`{name}` is not an integer parameter")),
            }
        }
        let Some(message) = message else { return true };
        let error = Diagnostic::error("bad-rate", message)
            .at(span, "")
            .help("a rate is a product of whole numbers and integer parameters, above zero");
        self.blame(node, error);
        false
    }

    /// The tokens in each phase at the current values of the integer parameters.
    fn current(&self, rate: &Rate) -> Option<Vec<Option<u64>>> {
        let tokens = |phase: &Monomial| {
            let mut params = phase.params.iter();
            params.try_fold(phase.factor, |n, name| n.checked_mul(self.graph.param(name)?.value))
        };
        Some(rate.phases()?.iter().map(tokens).collect())
    }

    /// An abstract actor has one cycle of phases, which all its lists must describe.
    fn unequal_phases(&self, index: usize) -> Option<Diagnostic> {
        let node = &self.nodes[index];
        let NodeKind::Abstract { times, .. } = &node.node.kind else { return None };
        let inputs = node.signature.inputs.iter().zip(&node.inputs);
        let ports = inputs.chain(node.signature.outputs.iter().zip(&node.outputs));
        let rates = ports.filter_map(|(spec, links)| {
            Some((spec.rate.phases()?.len(), self.links[*links.first()?].edge.span))
        });
        let mut lists = [(times.len(), node.node.span)].into_iter().chain(rates);
        let (phases, first) = lists.find(|list| list.0 > 1)?;
        let (other, second) = lists.find(|list| list.0 > 1 && list.0 != phases)?;
        let message = format!("`{}` cannot have both {phases} and {other} phases", node.node.name);
        let error = Diagnostic::error("unequal-phases", message)
            .at(second, format!("{other} phases here"))
            .at(first, format!("{phases} phases here"));
        Some(error.help("give every list of one actor the same length, repeating where need be"))
    }
}
