//! The derivative of a formula, as a formula. Differences would need a step, and none suits both a
//! date of 2,460,000 and the hour by which a peak at that date is wide.

use std::f64::consts::{LN_2, LN_10};

use tidemill_engine::{Error, Result, Value};
use tidemill_expr::BinaryOp::{self, Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
use tidemill_expr::{Expr, ExprKind, UnaryOp};

/// The derivative by `unknown`, or none where that is 0.
pub fn slope(expr: &Expr, unknown: &str) -> Result<Option<Expr>> {
    if expr.free_names().iter().all(|(name, _)| **name != *unknown) {
        return Ok(None);
    }
    let of = |part: &Expr| slope(part, unknown);
    let by =
        |part: &Expr, factor: Expr| Ok::<_, Error>(of(part)?.map(|d| join(Multiply, factor, d)));
    let slope = match &*expr.kind {
        ExprKind::Name(_) | ExprKind::Quoted(_) => Some(number(1.0)),
        ExprKind::Unary(UnaryOp::Negate, a) => by(a, number(-1.0))?,
        ExprKind::Binary(Add, a, b) => plus(of(a)?, of(b)?),
        ExprKind::Binary(Subtract, a, b) => plus(of(a)?, by(b, number(-1.0))?),
        ExprKind::Binary(Multiply, a, b) => plus(by(a, b.clone())?, by(b, a.clone())?),
        ExprKind::Binary(Divide, a, b) => {
            plus(of(a)?, by(b, negated(expr.clone()))?).map(|d| join(Divide, d, b.clone()))
        }
        ExprKind::Binary(Remainder, a, b) => {
            plus(of(a)?, by(b, negated(join(FloorDivide, a.clone(), b.clone())))?)
        }
        ExprKind::Unary(..) | ExprKind::Binary(..) => None,
        ExprKind::If(condition, a, b) => choose(condition.clone(), of(a)?, of(b)?),
        ExprKind::Call(name, arguments) => match (&**name, &arguments[..]) {
            ("min" | "max" | "clamp", [_, _, ..]) => {
                arguments.iter().try_rfold(None, |otherwise, argument| {
                    let is_it = join(BinaryOp::Equal, expr.clone(), argument.clone());
                    Ok::<_, Error>(choose(is_it, of(argument)?, otherwise))
                })?
            }
            ("sum", [_, _, ..]) => {
                arguments.iter().try_fold(None, |sum, a| Ok::<_, Error>(plus(sum, of(a)?)))?
            }
            ("pow", [a, b]) => {
                let lower = call("pow", [a.clone(), join(Subtract, b.clone(), number(1.0))]);
                let growth = join(Multiply, expr.clone(), call("ln", [a.clone()]));
                plus(by(a, join(Multiply, b.clone(), lower))?, by(b, growth)?)
            }
            ("hypot", [a, b]) => {
                plus(by(a, a.clone())?, by(b, b.clone())?).map(|d| join(Divide, d, expr.clone()))
            }
            ("atan2", [y, x]) => {
                let square = join(Add, square(x.clone()), square(y.clone()));
                plus(by(y, x.clone())?, by(x, negated(y.clone()))?).map(|d| join(Divide, d, square))
            }
            (name, [a]) => by(a, outer(name, a, expr).ok_or_else(|| refusal(expr, unknown))?)?,
            _ => return Err(refusal(expr, unknown)),
        },
        _ => return Err(refusal(expr, unknown)),
    };
    Ok(slope)
}

/// The derivative of a function of one number at `a`, where its own value is `value`.
fn outer(function: &str, a: &Expr, value: &Expr) -> Option<Expr> {
    let of = |function: &str| call(function, [a.clone()]);
    let over = |top: f64, bottom: Expr| join(Divide, number(top), bottom);
    let beside_square = |constant: f64, op| join(op, number(constant), square(a.clone()));
    Some(match function {
        "floor" | "ceil" | "round" | "trunc" | "sign" => number(0.0),
        "f64" => number(1.0),
        "degrees" => number(1.0_f64.to_degrees()),
        "radians" => number(1.0_f64.to_radians()),
        "abs" => of("sign"),
        "sqrt" => over(0.5, value.clone()),
        "cbrt" => over(1.0 / 3.0, square(value.clone())),
        "exp" => value.clone(),
        "exp2" => join(Multiply, number(LN_2), value.clone()),
        "ln" | "log" => over(1.0, a.clone()),
        "log2" => over(1.0 / LN_2, a.clone()),
        "log10" => over(1.0 / LN_10, a.clone()),
        "sin" => of("cos"),
        "cos" => negated(of("sin")),
        "tan" => over(1.0, square(of("cos"))),
        "sinh" => of("cosh"),
        "cosh" => of("sinh"),
        "tanh" => over(1.0, square(of("cosh"))),
        "asin" => over(1.0, call("sqrt", [beside_square(1.0, Subtract)])),
        "acos" => over(-1.0, call("sqrt", [beside_square(1.0, Subtract)])),
        "atan" => over(1.0, beside_square(1.0, Add)),
        "asinh" => over(1.0, call("sqrt", [beside_square(1.0, Add)])),
        "acosh" => over(1.0, call("sqrt", [beside_square(-1.0, Add)])),
        "atanh" => over(1.0, beside_square(1.0, Subtract)),
        _ => return None,
    })
}

fn refusal(expr: &Expr, unknown: &str) -> Error {
    let message = format!("cannot fit `{unknown}` inside `{expr}`");
    let help = "an unknown may be in arithmetic, `if`, and the functions of real numbers";
    Error::coded("bad-formula", message).at(expr.span).help(help)
}

fn number(value: f64) -> Expr {
    Value::Real(value).into()
}

fn join(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    let span = a.span;
    Expr::new(ExprKind::Binary(op, a, b), span)
}

fn call<const N: usize>(function: &str, arguments: [Expr; N]) -> Expr {
    let span = arguments[0].span;
    Expr::new(ExprKind::Call(function.into(), arguments.into()), span)
}

fn negated(a: Expr) -> Expr {
    join(Multiply, number(-1.0), a)
}

fn square(a: Expr) -> Expr {
    call("pow", [call("f64", [a]), number(2.0)])
}

fn plus(a: Option<Expr>, b: Option<Expr>) -> Option<Expr> {
    a.into_iter().chain(b).reduce(|a, b| join(Add, a, b))
}

fn choose(condition: Expr, a: Option<Expr>, b: Option<Expr>) -> Option<Expr> {
    let (or_zero, span) = (|slope: Option<Expr>| slope.unwrap_or(number(0.0)), condition.span);
    (a.is_some() || b.is_some())
        .then(|| Expr::new(ExprKind::If(condition, or_zero(a), or_zero(b)), span))
}
