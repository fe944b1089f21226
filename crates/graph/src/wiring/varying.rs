//! Arguments that follow an integer parameter over its range.

use std::path::Path;

use tidemill_expr::{Expr, Value};

use super::arguments::about;
use super::draft::Draft;
use crate::words::listed;
use crate::{
    Argument, ArgumentValue, Diagnostic, IntegerParam, Monomial, Parameter, ParameterKind, Varying,
};

/// The parameters of one argument whose ends are tried in every combination.
const MOST_COMBINED: usize = 6;

impl Draft<'_> {
    /// Those that vary of the arguments `given` for `parameters`.
    pub(super) fn find_varying(
        &mut self,
        node: usize,
        parameters: &[Parameter],
        given: &[Option<&Argument>],
    ) -> Vec<Varying> {
        let graph = self.graph;
        let mut found = Vec::new();
        for (place, (parameter, argument)) in parameters.iter().zip(given).enumerate() {
            let Some(Argument { value: ArgumentValue::Expr { expr, .. }, span, .. }) = argument
            else {
                continue;
            };
            if parameter.kind == ParameterKind::Term {
                continue;
            }
            let fixed = |name: &str| whole(graph.param(name).filter(|p| !p.varies())?.value);
            let expr = expr.simplify(&fixed).unwrap_or_else(|_| expr.clone());
            let names = expr.free_names();
            let params: Vec<_> = names.iter().filter_map(|(name, _)| graph.param(name)).collect();
            if !params.iter().any(|param| param.varies()) {
                continue;
            }
            let is_closed = params.len() == names.len();
            if is_closed && let Some(error) = misfit(parameter, &expr, &params) {
                self.blame(node, error.at(*span, ""));
            }
            let rate = Monomial::of(&expr).filter(|_| is_closed);
            let is_set_by_node = params.iter().any(|param| param.from.is_some());
            let parameters = params.iter().map(|param| param.name.clone()).collect();
            found.push(Varying { place, expr, parameters, rate, is_set_by_node });
        }
        found
    }
}

/// Tries the ends of the ranges, which settles it for any argument that only rises or falls with
/// each parameter. The run checks every value that it meets.
fn misfit(parameter: &Parameter, expr: &Expr, params: &[&IntegerParam]) -> Option<Diagnostic> {
    if parameter.kind == ParameterKind::Formula {
        return None;
    }
    (0..1usize << params.len().min(MOST_COMBINED)).find_map(|corner| {
        let end = |at: usize| match corner >> (at % MOST_COMBINED) & 1 {
            0 => *params[at].range.start(),
            _ => *params[at].range.end(),
        };
        let value = |name: &str| whole(end(params.iter().position(|p| *p.name == *name)?));
        let cause = match expr.evaluate(&value) {
            Ok(value) => parameter.kind.admit(value, Path::new("")).err()?,
            Err(error) => format!("fails: {}", error.message),
        };
        let values = (0..params.len()).map(|at| format!("`{}` is {}", params[at].name, end(at)));
        let message = format!("when {}, `{}` {cause}", listed(values, "and"), parameter.name);
        let error = Diagnostic::error("bad-argument", message).note(about(parameter));
        Some(error.help("narrow the range: the argument must fit for every value in it"))
    })
}

fn whole(value: u64) -> Option<Value> {
    value.try_into().ok().map(Value::Int)
}
