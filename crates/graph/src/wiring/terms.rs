//! Arguments that are formulas over the columns of a table.

use tidemill_expr::{Expr, ExprKind, Name, Span};

use super::draft::Draft;
use crate::{
    Argument, ArgumentValue, Bound, Declaration, Diagnostic, Parameter, ParameterKind, Port, Term,
    Varying,
};

/// The arguments for parameters of their own, and those that go to one that takes any number.
pub(super) fn set_apart<'g>(
    Declaration { parameters, .. }: &Declaration,
    given: &'g [Argument],
) -> (Vec<&'g Argument>, Vec<&'g Argument>) {
    let is_open = |parameter: &Parameter| parameter.kind == ParameterKind::Terms;
    let (open, mut positions) = (parameters.iter().position(is_open), 0..);
    given.iter().partition(|argument| match (open, &argument.key) {
        (None, _) => true,
        (Some(open), None) => positions.next() < Some(open),
        (_, Some(key)) => parameters.iter().any(|own| own.name == &**key && !is_open(own)),
    })
}

impl Draft<'_> {
    pub(super) fn bind_terms(
        &mut self,
        node: usize,
        parameter: &Parameter,
        given: &[&Argument],
    ) -> Option<Bound> {
        let terms: Vec<_> = given.iter().map(|given| self.term(node, parameter, given)).collect();
        terms.into_iter().collect::<Option<_>>().map(Bound::Terms)
    }

    fn term(&mut self, node: usize, parameter: &Parameter, given: &Argument) -> Option<Term> {
        let (graph, span) = (self.graph, given.span);
        let ArgumentValue::Expr { expr, captured, .. } = &given.value else {
            let error = Diagnostic::error("bad-argument", "this is a graph, not a column");
            self.blame(node, error.at(span, "").help("backticks select a column of that name"));
            return None;
        };
        let (mut wired, mut parameters) = (Vec::new(), Vec::new());
        for (name, span) in unquoted_names(expr) {
            if let Some(param) = graph.param(&name) {
                self.control(param.from.as_ref(), node, span);
                parameters.push((name, param.value));
            } else if self.is_wired(node, &name) {
                wired.push(name);
            }
        }
        let key = given.key.clone().filter(|_| parameter.kind == ParameterKind::Terms);
        Some(Term { key, expr: expr.clone(), wired, parameters, captured: captured.clone(), span })
    }

    fn is_wired(&self, node: usize, name: &Name) -> bool {
        let named = self.named_inputs.get_or_init(|| {
            let ends = self.graph.edges().filter_map(|(_, edge)| match &edge.to.port {
                Port::Named(port) => Some((edge.to.node, port.clone())),
                _ => None,
            });
            ends.collect()
        });
        named.contains(&(self.nodes[node].id, name.clone()))
    }

    /// One entry for each parameter whose formulas name integer parameters that vary.
    pub(super) fn varying_terms(&self, bound: &[Bound]) -> Vec<Varying> {
        let varying = |(place, bound): (usize, &Bound)| {
            let Bound::Terms(terms) = bound else { return None };
            let names = terms.iter().flat_map(|term| &term.parameters);
            let params = names.filter_map(|(name, _)| self.graph.param(name));
            let params: Vec<_> = params.filter(|param| param.varies()).collect();
            let parameters: Vec<Name> = params.iter().map(|param| param.name.clone()).collect();
            let named = |name: &Name| Expr::new(ExprKind::Name(name.clone()), Span::NONE);
            let expr =
                Expr::new(ExprKind::List(parameters.iter().map(named).collect()), Span::NONE);
            let is_set_by_node = params.iter().any(|param| param.from.is_some());
            (!params.is_empty()).then_some(Varying {
                place,
                expr,
                parameters,
                rate: None,
                is_set_by_node,
            })
        };
        bound.iter().enumerate().filter_map(varying).collect()
    }
}

fn unquoted_names(expr: &Expr) -> Vec<(Name, Span)> {
    fn has(expr: &Expr, name: &Name) -> bool {
        matches!(&*expr.kind, ExprKind::Name(own) if own == name)
            || expr.children().any(|child| has(child, name))
    }
    expr.free_names().into_iter().filter(|(name, _)| has(expr, name)).collect()
}
