//! What is written on an edge: rates, initial tokens, a capacity and a guard.

use tidemill_expr::{BinaryOp, Expr, ExprKind, Partial, Span, UnaryOp, Value};
use tidemill_graph::{Diagnostic, Initial, Monomial, Rate};

use super::scope::ScopeId;
use super::term::{self, bad_value};
use super::{Builder, Built};
use crate::ast;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Marks {
    pub rates: Option<(Rate, Rate)>,
    /// Never empty.
    pub initial: Option<Initial>,
    pub capacity: Option<u64>,
    pub guard: Option<Expr>,
}

impl Marks {
    /// The marks of one edge made of this wire and the one that follows it, or what clashes.
    pub fn then(&self, next: &Marks) -> Result<Marks, &'static str> {
        fn both<T: Clone>(
            first: &Option<T>,
            second: &Option<T>,
            combine: impl FnOnce(&T, &T) -> Result<T, &'static str>,
        ) -> Result<Option<T>, &'static str> {
            match (first, second) {
                (Some(first), Some(second)) => combine(first, second).map(Some),
                _ => Ok(first.as_ref().or(second.as_ref()).cloned()),
            }
        }
        Ok(Marks {
            rates: both(&self.rates, &next.rates, |first, second| {
                let agree = first == second || first.1 == second.0;
                agree.then(|| (first.0.clone(), second.1.clone())).ok_or("rates that disagree")
            })?,
            // The tokens nearer the consumer are taken first.
            initial: both(&self.initial, &next.initial, |first, second| match (first, second) {
                (Initial::Zeros(a), Initial::Zeros(b)) => {
                    a.checked_add(*b).map(Initial::Zeros).ok_or("more tokens than can be counted")
                }
                (Initial::Values(a), Initial::Values(b)) => {
                    Ok(Initial::Values([&**b, &**a].concat().into()))
                }
                _ => Err("`tokens` on one side and `init` on the other"),
            })?,
            capacity: both(&self.capacity, &next.capacity, |_, _| Err("a capacity on each side"))?,
            guard: both(&self.guard, &next.guard, |first, second| {
                let all = ExprKind::Binary(BinaryOp::And, first.clone(), second.clone());
                Ok(if first == second { first.clone() } else { Expr::new(all, first.span) })
            })?,
        })
    }

    /// About how many steps a copy takes.
    pub fn weight(&self) -> usize {
        let phases = |rate: &Rate| match rate {
            Rate::Fixed(tokens) => tokens.params.len(),
            Rate::Phases(phases) => phases.iter().map(|phase| 1 + phase.params.len()).sum(),
            Rate::Dynamic => 0,
        };
        let rates = self.rates.as_ref().map_or(0, |(first, second)| phases(first) + phases(second));
        let values =
            if let Some(Initial::Values(values)) = &self.initial { values.len() } else { 0 };
        rates + values + self.guard.as_ref().map_or(0, term::parts) as usize
    }
}

impl Builder<'_> {
    /// The marks that follow a statement of edges, if it has any.
    pub(super) fn clauses(&mut self, edges: &ast::Edges, scope: ScopeId) -> Built<Option<Marks>> {
        let mut marks = Marks::default();
        if let Some(tokens) = &edges.tokens {
            marks.initial = Some(Initial::Zeros(self.natural(tokens, scope, "`tokens`")?));
        }
        if let Some(init) = &edges.init {
            let Value::List(values) = self.constant(init, scope, "`init`")? else {
                let error =
                    bad_value("`init` needs a list, with a value for each token".into(), init.span);
                return Err(error.help(format!("for one token, write `init [{init}]`")));
            };
            marks.initial = Some(Initial::Values(values));
        }
        marks.initial = marks.initial.filter(|initial| initial.count() > 0);
        if let Some(capacity) = &edges.capacity {
            marks.capacity = Some(self.natural(capacity, scope, "`capacity`")?);
        }
        if let Some(guard) = &edges.guard {
            marks.guard = self.guard(guard, scope)?;
        }
        Ok((marks != Marks::default()).then_some(marks))
    }

    fn guard(&mut self, written: &Expr, scope: ScopeId) -> Built<Option<Expr>> {
        let (guard, links) = self.fold(written, scope, &mut Vec::new())?;
        if guard == Partial::Known(Value::Bool(true)) {
            return Ok(None);
        }
        let guard = guard.into_expr(written.span);
        check_logical(&guard)?;
        let flag = |name: &_| Some(self.flags[links.get::<str>(name)?.flag?].name.clone());
        if let Some((name, span)) =
            guard.free_names().into_iter().find(|(name, _)| flag(name).is_none())
        {
            return Err(Diagnostic::error(
                "unknown-flag",
                format!("there is no flag called `{name}`"),
            )
            .at(span, "")
            .help(format!(
                "declare it as `flag {name} = NODE`, or pass it into the graph as an argument"
            ))
            .suggest(&name, self.scopes.flag_names(scope)));
        }
        Ok(Some(term::rename(&guard, &mut |name| flag(name))))
    }

    pub(super) fn rate(&mut self, written: &Option<Expr>, scope: ScopeId) -> Built<Rate> {
        let Some(written) = written else { return Ok(Rate::Dynamic) };
        let rate = self.fold(written, scope, &mut Vec::new())?.0.into_expr(written.span);
        let phases: Vec<Monomial> = match &*rate.kind {
            ExprKind::Constant(Value::List(items)) => {
                self.charge(items.len(), written.span)?;
                let phase = |item| term::natural(item, written.span, "a rate").map(Monomial::from);
                items.iter().map(phase).collect::<Built<_>>()?
            }
            ExprKind::List(items) => {
                items.iter().map(|item| self.monomial(item, scope)).collect::<Built<_>>()?
            }
            _ => return self.positive(&rate, scope).map(Rate::Fixed),
        };
        if phases.iter().all(|phase| phase.factor == 0) {
            return Err(bad_value("some phase of a rate must be above 0".into(), written.span));
        }
        Ok(Rate::Phases(phases))
    }

    pub(super) fn period(&mut self, written: &Expr, scope: ScopeId) -> Built<Monomial> {
        let period = self.fold(written, scope, &mut Vec::new())?.0.into_expr(written.span);
        self.positive(&period, scope)
    }

    fn positive(&self, expr: &Expr, scope: ScopeId) -> Built<Monomial> {
        let monomial = self.monomial(expr, scope)?;
        (monomial.factor > 0)
            .then_some(monomial)
            .ok_or_else(|| bad_value("a rate cannot be 0".into(), expr.span))
    }

    fn monomial(&self, expr: &Expr, scope: ScopeId) -> Built<Monomial> {
        match &*expr.kind {
            ExprKind::Constant(value) => {
                term::natural(value, expr.span, "a rate").map(Monomial::from)
            }
            ExprKind::Name(name) if self.program.is_integer(name) => {
                Ok(Monomial { factor: 1, params: vec![name.clone()] })
            }
            ExprKind::Name(name) => Err(self.not_constant(name, expr.span, expr, scope, "a rate")),
            ExprKind::Binary(BinaryOp::Multiply, left, right) => {
                let (left, right) = (self.monomial(left, scope)?, self.monomial(right, scope)?);
                let too_large = || bad_value("this rate does not fit in 64 bits".into(), expr.span);
                let factor = left.factor.checked_mul(right.factor).ok_or_else(too_large)?;
                let mut params = [left.params, right.params].concat();
                params.sort_unstable();
                Ok(Monomial { factor, params })
            }
            _ => {
                let mut free = expr.free_names().into_iter();
                Err(match free.find(|(name, _)| !self.program.is_integer(name)) {
                    Some((name, span)) => self.not_constant(&name, span, expr, scope, "a rate"),
                    None => not_a_product(expr.span),
                })
            }
        }
    }
}

fn not_a_product(span: Span) -> Diagnostic {
    bad_value(
        "a rate is a product of whole numbers and integer parameters, such as `2*p`".into(),
        span,
    )
}

fn check_logical(guard: &Expr) -> Built {
    use BinaryOp::*;
    match &*guard.kind {
        ExprKind::Constant(Value::Bool(_))
        | ExprKind::Name(_)
        | ExprKind::If(..)
        | ExprKind::Unary(UnaryOp::Not, _)
        | ExprKind::Binary(And | Or | Equal | NotEqual | BitAnd | BitOr | BitXor, ..) => {
            guard.children().try_for_each(check_logical)
        }
        _ => Err(Diagnostic::error("bad-guard", "a guard is made of flags, `!`, `&&` and `||`")
            .at(guard.span, "")
            .help("let a node make the test, and read it with `flag name = node`")),
    }
}
