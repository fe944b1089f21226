//! Parts formulas such as `max(a) - min(a)` into their aggregates and what is done with those.

use tidemill_engine::{Error, Result, Term};
use tidemill_expr::{Expr, ExprKind, Name, Span};

/// What an aggregate works out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Function {
    CircularMean,
    Count,
    Distinct,
    First,
    Last,
    Max,
    Mean,
    Median,
    Min,
    Quantile,
    Sd,
    Sum,
    Variance,
}

/// A function, its name, and the least and the most arguments that it takes.
type Entry = (Function, &'static str, usize, usize);

const FUNCTIONS: &[Entry] = &[
    (Function::CircularMean, "circular_mean", 1, 2),
    (Function::Count, "count", 0, 1),
    (Function::Distinct, "distinct", 1, 1),
    (Function::First, "first", 1, 1),
    (Function::Last, "last", 1, 1),
    (Function::Max, "max", 1, 1),
    (Function::Mean, "mean", 1, 1),
    (Function::Median, "median", 1, 1),
    (Function::Min, "min", 1, 1),
    (Function::Quantile, "quantile", 2, 2),
    (Function::Sd, "sd", 1, 1),
    (Function::Sum, "sum", 1, 1),
    (Function::Variance, "variance", 1, 1),
];

/// One aggregate of one formula.
pub(super) struct Call {
    pub function: Function,
    /// As it is written. Its result is the column of this name.
    pub name: String,
    pub values: Option<Term>,
    /// The second argument, which is a constant.
    pub setting: Option<Term>,
    pub span: Span,
}

/// The aggregates in some formulas, each once, and the formulas in terms of their results.
pub(in crate::relate) struct Plan {
    pub(super) calls: Vec<Call>,
    pub(super) results: Vec<Term>,
}

/// The entry and the arguments of an aggregate. `min(a, b)` and `sum([a, b])` are none: they work
/// within a row.
fn aggregate(expr: &Expr) -> Option<(&Entry, &[Expr])> {
    let ExprKind::Call(name, arguments) = &*expr.kind else { return None };
    let entry = FUNCTIONS.iter().find(|entry| entry.1 == &**name)?;
    let is_one = matches!(&arguments[..], [one] if !matches!(&*one.kind, ExprKind::List(_)));
    let has_twin = matches!(entry.0, Function::Min | Function::Max | Function::Sum);
    (is_one || !has_twin).then_some((entry, &arguments[..]))
}

pub(in crate::relate) fn has_aggregate(expr: &Expr) -> bool {
    aggregate(expr).is_some() || expr.children().any(has_aggregate)
}

fn mistake(message: String, span: Span) -> Error {
    Error::coded("bad-formula", message).at(span)
}

impl Plan {
    /// Outside their aggregates, `terms` may use only the columns `keys`. No terms count the rows.
    pub fn new(terms: &[Term], keys: &[String]) -> Result<Self> {
        let expr = Expr::new(ExprKind::Call("count".into(), Vec::new()), Span::NONE);
        let (wired, parameters, captured) = Default::default();
        let count = [Term {
            key: Some("count".into()),
            expr,
            wired,
            parameters,
            captured,
            span: Span::NONE,
        }];
        let mut plan = Plan { calls: Vec::new(), results: Vec::new() };
        for term in if terms.is_empty() { &count } else { terms } {
            if !has_aggregate(&term.expr) {
                let example = "write one such as `count()`, `mean(x)` or `first(x)`";
                let error = mistake(format!("`{}` has no aggregate", term.expr), term.span);
                return Err(error.help(example));
            }
            let key = term.key.clone().unwrap_or_else(|| term.expr.to_string().into());
            let mut taken = plan.results.iter().flat_map(|result| result.key.as_deref());
            if taken.any(|name| *name == *key) || keys.iter().any(|name| *name == *key) {
                let message = format!("two columns would be named `{key}`");
                return Err(Error::coded("repeated-column", message).at(term.span));
            }
            let expr = plan.part(term, &term.expr, keys)?;
            plan.results.push(Term { key: Some(key), expr, ..term.clone() });
        }
        Ok(plan)
    }

    /// `expr` with a column in place of each aggregate.
    fn part(&mut self, term: &Term, expr: &Expr, keys: &[String]) -> Result<Expr> {
        let is_supplied = |name: &Name| {
            term.wired.contains(name) || term.parameters.iter().any(|(own, _)| own == name)
        };
        let Some((&(function, word, least, most), arguments)) = aggregate(expr) else {
            return match &*expr.kind {
                ExprKind::Name(name) if is_supplied(name) => Ok(expr.clone()),
                ExprKind::Name(name) | ExprKind::Quoted(name)
                    if keys.iter().all(|key| *key != **name) =>
                {
                    let message = format!("`{name}` is no key, so it needs an aggregate");
                    Err(mistake(message, expr.span).help(format!("write `mean({name})`, say")))
                }
                _ => {
                    let children = expr.children().map(|child| self.part(term, child, keys));
                    Ok(expr.with_children(children.collect::<Result<Vec<_>>>()?))
                }
            };
        };
        if !(least..=most).contains(&arguments.len()) {
            let usage = match function {
                Function::Count => "`count()` or `count(x)`".into(),
                Function::Quantile => "`quantile(x, 0.9)`".into(),
                Function::CircularMean => "`circular_mean(x)`, or `circular_mean(x, 360)`".into(),
                _ => format!("`{word}(x)`"),
            };
            return Err(mistake(format!("`{word}` is used as {usage}"), expr.span));
        }
        if let Some(inner) = arguments.iter().find(|argument| has_aggregate(argument)) {
            let error = mistake("an aggregate cannot hold another".into(), inner.span);
            return Err(error.help("group first, and join the result to the rows"));
        }
        let name = expr.to_string();
        if self.calls.iter().all(|call| call.name != name) {
            let argument = |at: usize| {
                let expr: &Expr = arguments.get(at)?;
                Some(Term { key: None, expr: expr.clone(), span: expr.span, ..term.clone() })
            };
            let (values, setting, span) = (argument(0), argument(1), expr.span);
            self.calls.push(Call { function, name: name.clone(), values, setting, span });
        }
        Ok(Expr::new(ExprKind::Quoted(name.into()), expr.span))
    }
}
