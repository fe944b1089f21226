//! The types of a formula's parts, found before any token is seen.

use std::fmt;

use crate::{EvalError, Expr, ExprKind, Number, Overflow, Scalar, Value};

/// The type of a number in an expression. A literal has none yet, and adapts to what it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A whole literal, or what is made of such alone. By itself it is an `i64`.
    Whole,
    /// A real one. By itself it is an `f64`.
    Real,
    /// A number of this type.
    Of(Scalar),
}

impl Sort {
    pub(crate) const BOOL: Sort = Sort::Of(Scalar::Bool);
    pub(crate) const COMPLEX: Sort = Sort::Of(Scalar::C32);

    /// The type that holds it where it meets nothing.
    pub fn scalar(self) -> Scalar {
        match self {
            Sort::Whole => Scalar::I64,
            Sort::Real => Scalar::F64,
            Sort::Of(scalar) => scalar,
        }
    }

    pub(crate) fn is_literal(self) -> bool {
        !matches!(self, Sort::Of(_))
    }

    pub(crate) fn is_whole(self) -> bool {
        self != Sort::BOOL && self.scalar().range().is_some()
    }

    /// The sort in which it can have a fraction.
    pub(crate) fn fractional(self) -> Sort {
        match self {
            Sort::Whole => Sort::Real,
            Sort::Of(scalar) if self.is_whole() => {
                Sort::Of(if scalar.bits() <= 16 { Scalar::F32 } else { Scalar::F64 })
            }
            _ => self,
        }
    }

    /// The sort in which the two meet, if there is one.
    pub(crate) fn join(self, other: Sort) -> Option<Sort> {
        use Scalar::*;
        match (self, other) {
            _ if self == other => Some(self),
            (Sort::BOOL, _) | (_, Sort::BOOL) => None,
            (Sort::Whole, sort) | (sort, Sort::Whole) => Some(sort),
            (Sort::Real, sort) | (sort, Sort::Real) => Some(sort.fractional()),
            (Sort::Of(a), Sort::Of(b)) => match a.range().zip(b.range()) {
                None => [C32, F64, F32].into_iter().find(|&real| real == a || real == b),
                Some((a, b)) => [U16, U32, U64, I16, I32, I64]
                    .into_iter()
                    .filter(|wide| {
                        wide.range().is_some_and(|to| to.0 <= a.0.min(b.0) && a.1.max(b.1) <= to.1)
                    })
                    .min_by_key(|wide| wide.bits()),
            }
            .map(Sort::Of),
        }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Sort::Whole => f.write_str("a whole number"),
            Sort::Real => f.write_str("a real number"),
            Sort::BOOL => f.write_str("true or false"),
            Sort::Of(scalar) => write!(f, "`{scalar}`"),
        }
    }
}

type Names<'a> = &'a dyn Fn(&str) -> Option<Sort>;

impl Expr {
    /// The same formula with a type on every constant and a cast wherever one is implied, and the
    /// type of its result. To evaluate that, give each name as a [`Number`] of its sort's type.
    ///
    /// ```
    /// use tidemill_expr::{BinaryOp, Expr, ExprKind, Scalar, Sort, Span, Value};
    ///
    /// let x = Expr::new(ExprKind::Name("x".into()), Span::NONE);
    /// let half = ExprKind::Binary(BinaryOp::Divide, x, Value::Int(2).into());
    /// let (half, result) = Expr::new(half, Span::NONE).typed(&|_| Some(Sort::Of(Scalar::U8)))?;
    /// assert_eq!((&*half.to_string(), result), ("f32(x) / f32(2.0)", Scalar::F32));
    /// # Ok::<(), tidemill_expr::EvalError>(())
    /// ```
    pub fn typed(&self, names: Names<'_>) -> Result<(Expr, Scalar), EvalError> {
        let (expr, sort) = infer(self, names)?;
        // A result that literals alone decide adapts to the first name that has a type of number.
        let adapted = self.free_names().into_iter().find_map(|(name, _)| match names(&name)? {
            Sort::COMPLEX => Some(Sort::Of(Scalar::F32)),
            model => model.join(sort).filter(|_| !model.is_literal()),
        });
        let result = adapted.filter(|_| sort.is_literal()).unwrap_or(sort).scalar();
        Ok((convert(expr, sort, result)?, result))
    }
}

/// Constants, choices and tables of a literal sort are left as they are, for `convert`.
fn infer(expr: &Expr, names: Names<'_>) -> Result<(Expr, Sort), EvalError> {
    let fault = |message: String| EvalError::invalid(message, expr.span);
    let unfit = |what: &str| fault(format!("a formula works on numbers, but this is {what}"));
    let Some(operation) = expr.operation()? else {
        return match &*expr.kind {
            ExprKind::Constant(value) => {
                Ok((expr.clone(), value.number_sort().ok_or_else(|| unfit(value.sort()))?))
            }
            ExprKind::Name(name) | ExprKind::Quoted(name) => match names(name) {
                Some(sort) => Ok((expr.clone(), sort)),
                None => infer(&expr.evaluate(&|_| None)?.into(), names),
            },
            ExprKind::If(condition, yes, no) => choice(expr, [condition, yes, no], names),
            ExprKind::Index(table, index) => lookup(expr, table, index, names),
            ExprKind::List(_) => Err(unfit("a list")),
            _ => Err(unfit("text")),
        };
    };
    let mut operands: Vec<Expr> = expr.children().cloned().collect();
    if let ([list], true) = (&operands[..], operation.takes_list()) {
        match &*list.kind {
            ExprKind::List(items) if !items.is_empty() => operands = items.clone(),
            _ => {}
        }
    }
    let inferred = operands.iter().map(|operand| infer(operand, names));
    let (operands, sorts): (Vec<_>, Vec<_>) = inferred.collect::<Result<_, _>>()?;
    let last = operands.last().and_then(Expr::as_constant);
    let sort = operation.works_in(&sorts, last).map_err(fault)?;
    let operands = operands.into_iter().zip(sorts).enumerate();
    let operands = operands
        .map(|(place, (operand, own))| convert(operand, own, operation.operand(place, own, sort)))
        .collect::<Result<Vec<_>, _>>()?;
    let typed = match &*expr.kind {
        ExprKind::Call(name, _) => Expr::new(ExprKind::Call(name.clone(), operands), expr.span),
        _ => expr.with_children(operands),
    };
    Ok((typed, operation.gives(sort)))
}

fn choice(expr: &Expr, parts: [&Expr; 3], names: Names<'_>) -> Result<(Expr, Sort), EvalError> {
    let (condition, truth) = infer(parts[0], names)?;
    if truth != Sort::BOOL {
        let message = format!("`if` needs true or false, but this is {truth}");
        return Err(EvalError::invalid(message, condition.span));
    }
    let ((mut yes, one), (mut no, other)) = (infer(parts[1], names)?, infer(parts[2], names)?);
    let Some(sort) = one.join(other) else {
        let message =
            format!("one branch gives {one} and the other {other}; cast them to one type");
        return Err(EvalError::invalid(message, expr.span));
    };
    if let Sort::Of(to) = sort {
        (yes, no) = (convert(yes, one, to)?, convert(no, other, to)?);
    }
    Ok((expr.with_children([condition, yes, no]), sort))
}

fn lookup(
    expr: &Expr,
    table: &Expr,
    index: &Expr,
    names: Names<'_>,
) -> Result<(Expr, Sort), EvalError> {
    let sort = match table.as_constant() {
        Some(Value::List(items)) => {
            items.iter().map(Value::number_sort).reduce(|all, sort| all?.join(sort?)).flatten()
        }
        _ => None,
    };
    let Some(sort) = sort else {
        let message = "a formula can index only a constant list of numbers".to_owned();
        return Err(EvalError::invalid(message, table.span));
    };
    let (index, own) = infer(index, names)?;
    if !own.is_whole() {
        let message = format!("an index is a whole number, but this is {own}");
        return Err(EvalError::invalid(message, index.span));
    }
    let lookup = expr.with_children([table.clone(), convert(index, own, own.scalar())?]);
    Ok((if let Sort::Of(to) = sort { settle(&lookup, to)? } else { lookup }, sort))
}

fn convert(expr: Expr, sort: Sort, to: Scalar) -> Result<Expr, EvalError> {
    match sort {
        Sort::Of(own) if own == to => Ok(expr),
        Sort::Of(_) => Ok(cast(expr, to)),
        Sort::Whole | Sort::Real => settle(&expr, to),
    }
}

/// Gives the literals that `expr` may come to the type `to`.
fn settle(expr: &Expr, to: Scalar) -> Result<Expr, EvalError> {
    let typed = |value: &Value| {
        let number: Number = value.as_number().expect("it has a sort");
        number.cast(to, Overflow::Fail).map(Value::from).map_err(|message| {
            EvalError::invalid(format!("{message}; cast to a wider type first"), expr.span)
        })
    };
    Ok(match &*expr.kind {
        ExprKind::Constant(value) => {
            let value = match value {
                Value::List(items) => {
                    Value::List(items.iter().map(typed).collect::<Result<_, _>>()?)
                }
                _ => typed(value)?,
            };
            Expr::new(ExprKind::Constant(value), expr.span)
        }
        ExprKind::If(condition, yes, no) => {
            expr.with_children([condition.clone(), settle(yes, to)?, settle(no, to)?])
        }
        ExprKind::Index(table, _) => expr.with_children([settle(table, to)?]),
        _ => cast(expr.clone(), to),
    })
}

fn cast(expr: Expr, to: Scalar) -> Expr {
    let span = expr.span;
    Expr::new(ExprKind::Call(to.to_string().into(), vec![expr]), span)
}
