//! Flags, guards and the parameters that nodes set.

use std::collections::HashMap;

use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Span, UnaryOp, Value};

use super::draft::Draft;
use crate::{Diagnostic, Endpoint};

/// Guards tried against values of the flags, for one input.
const MOST_TRIALS: usize = 1 << 20;

impl Draft<'_> {
    /// Joins modifiers to their users, and checks that edges into one input are never on at once.
    pub(super) fn connect_controls(&mut self) {
        let graph = self.graph;
        let modifiers = graph.flags().map(|flag| &flag.modifier);
        for end in modifiers.chain(graph.params().filter_map(|param| param.from.as_ref())) {
            // An abstract actor needs no port to set anything.
            if self.index(end).is_some_and(|node| !self.nodes[node].is_abstract()) {
                self.output(end);
            }
        }
        for link in 0..self.links.len() {
            let link = self.links[link].clone();
            for (name, span) in link.edge.guard.iter().flat_map(Expr::free_names) {
                let modifier = graph.flag(&name).map(|flag| &flag.modifier);
                self.control(modifier, link.from.0, span);
                self.control(modifier, link.to.0, span);
                if modifier.is_none() {
                    let message = format!("there is no flag `{name}`");
                    let error = Diagnostic::error("unknown-flag", message).at(span, "");
                    let flags = graph.flags().map(|flag| &*flag.name);
                    let suggest = |error: Diagnostic| error.suggest(&name, flags);
                    self.report.add_with(&self.nodes[link.to.0].node, error, suggest);
                }
            }
        }
        for node in 0..self.nodes.len() {
            for port in 0..self.nodes[node].inputs.len() {
                if let Some(error) = self.crowded(node, port) {
                    self.blame(node, error);
                }
            }
        }
    }

    /// Notes that `user` waits for what `setter`, if there is one, decides.
    pub(super) fn control(&mut self, setter: Option<&Endpoint>, user: usize, span: Span) {
        if let Some(setter) = setter.and_then(|end| self.position(end.node)) {
            self.controls.push((setter, user, span));
        }
    }

    fn crowded(&self, node: usize, port: usize) -> Option<Diagnostic> {
        let links = Some(&self.nodes[node].inputs[port]).filter(|links| links.len() > 1)?;
        let edge = |place: usize| &self.links[links[place]].edge;
        let guards: Vec<_> = (0..links.len()).map(|place| edge(place).guard.as_ref()).collect();
        let inputs = &self.nodes[node].signature.inputs;
        let input = format!("the input `{}` of `{}`", inputs[port].name, self.name(node));
        let (first, second, flags) = match overlap(&guards) {
            Overlap::None => return None,
            Overlap::At(first, second, flags) => (first, second, flags),
            Overlap::Undecided => {
                let message = format!("the guards into {input} are too intricate to tell apart");
                let error = Diagnostic::error("crowded-input", message).at(edge(0).span, "");
                return Some(error.help("rejoin the branches a few at a time"));
            }
        };
        let mut error = Diagnostic::error("crowded-input", format!("two edges lead to {input}"))
            .at(edge(second).to.span, "the second")
            .at(edge(first).to.span, "the first");
        if !flags.is_empty() {
            let mut flags = Vec::from_iter(flags);
            flags.sort();
            let terms =
                flags.iter().map(|(name, on)| format!("{}{name}", if *on { "" } else { "!" }));
            error =
                error.note(format!("both are on when `{}`", Vec::from_iter(terms).join(" && ")));
        }
        let free = self.nodes[node].inputs.iter().position(Vec::is_empty);
        Some(error.help(match free {
            Some(free) => format!("was one meant for the input `{}`?", inputs[free].name),
            None => {
                "edges may share an input only if their `when` guards exclude each other".into()
            }
        }))
    }
}

type Flags = HashMap<Name, bool>;

enum Overlap {
    None,
    /// These two guards hold for these values.
    At(usize, usize, Flags),
    Undecided,
}

/// Decides one flag at a time, dropping each guard as it fails, so that the usual
/// `a`, `!a && b`, `!a && !b` takes a step for each flag and not one for each combination.
fn overlap(guards: &[Option<&Expr>]) -> Overlap {
    let mut cases = vec![(Flags::new(), Vec::from_iter(0..guards.len()))];
    let mut trials = 0;
    while let Some((flags, mut possible)) = cases.pop() {
        trials += possible.len();
        if trials > MOST_TRIALS {
            return Overlap::Undecided;
        }
        let holds = |place: usize| guards[place].map_or(Some(true), |guard| truth(guard, &flags));
        possible.retain(|&place| holds(place) != Some(false));
        let [first, second, ..] = possible[..] else { continue };
        let open = [first, second].into_iter().filter(|&place| holds(place).is_none());
        let mut names = open.filter_map(|place| guards[place]).flat_map(Expr::free_names);
        let Some((name, _)) = names.find(|(name, _)| !flags.contains_key(name)) else {
            return Overlap::At(first, second, flags);
        };
        for on in [false, true] {
            let mut flags = flags.clone();
            flags.insert(name.clone(), on);
            cases.push((flags, possible.clone()));
        }
    }
    Overlap::None
}

/// Whether `guard` holds, if the flags decided so far say.
fn truth(guard: &Expr, flags: &Flags) -> Option<bool> {
    use BinaryOp::{And, BitAnd, BitOr, Or};
    match &*guard.kind {
        ExprKind::Unary(UnaryOp::Not, operand) => truth(operand, flags).map(|holds| !holds),
        ExprKind::Binary(op @ (And | BitAnd | Or | BitOr), left, right) => {
            let decisive = Some(matches!(op, Or | BitOr));
            let (left, right) = (truth(left, flags), truth(right, flags));
            if left == decisive || right == decisive { decisive } else { left.and(right) }
        }
        ExprKind::If(condition, then, otherwise) => {
            truth(if truth(condition, flags)? { then } else { otherwise }, flags)
        }
        _ => match guard.evaluate(&|name| flags.get(name).copied().map(Value::Bool)) {
            Ok(Value::Bool(holds)) => Some(holds),
            _ => None,
        },
    }
}
