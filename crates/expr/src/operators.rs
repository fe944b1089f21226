//! What each operator does to values.

use std::cmp::Ordering;

use crate::{BinaryOp, UnaryOp, Value, text};

pub(crate) fn unary(op: UnaryOp, operand: &Value) -> Result<Value, String> {
    match (op, operand) {
        (UnaryOp::Negate, Value::Int(whole)) => {
            whole.checked_neg().map(Value::Int).ok_or_else(|| overflow(&format!("-({whole})")))
        }
        (UnaryOp::Negate, Value::Real(real)) => Ok(Value::Real(-real)),
        (UnaryOp::Not, Value::Bool(truth)) => Ok(Value::Bool(!truth)),
        (UnaryOp::Not, Value::Int(bits)) => Ok(Value::Int(!bits)),
        _ => Err(format!("`{}` cannot take {}", op.symbol(), operand.sort())),
    }
}

/// Every operator but `&&` and `||`, which do not need both operands.
pub(crate) fn binary(op: BinaryOp, left: &Value, right: &Value) -> Result<Value, String> {
    use BinaryOp::*;
    let value = match (op, left, right) {
        (Equal | NotEqual, ..) => equal(left, right).map(|same| Value::Bool(same == (op == Equal))),
        (Less | LessOrEqual | Greater | GreaterOrEqual, ..) => order(left, right).map(|order| {
            Value::Bool(matches!(
                (op, order),
                (Less | LessOrEqual, Some(Ordering::Less))
                    | (Greater | GreaterOrEqual, Some(Ordering::Greater))
                    | (LessOrEqual | GreaterOrEqual, Some(Ordering::Equal))
            ))
        }),
        (_, Value::Int(a), Value::Int(b)) if op != Divide => Some(Value::Int(whole(op, *a, *b)?)),
        (BitAnd, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a & b)),
        (BitOr, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a | b)),
        (BitXor, Value::Bool(a), Value::Bool(b)) => Some(Value::Bool(a ^ b)),
        (Add, Value::List(a), Value::List(b)) => Some(Value::List([&**a, &**b].concat().into())),
        (Add, Value::Text(_) | Value::Path(_), Value::Text(_) | Value::Path(_)) => {
            let mut text = text::Builder::default();
            text.push(left, "")?;
            text.push(right, "")?;
            Some(text.finish())
        }
        _ => left.as_real().zip(right.as_real()).and_then(|(a, b)| real(op, a, b)).map(Value::Real),
    };
    value.ok_or_else(|| {
        let way_out = match (op, left, right) {
            (BitXor, Value::Real(_), _) | (BitXor, _, Value::Real(_)) => {
                "; for a power, write `pow(a, b)`"
            }
            (Add, Value::Text(_) | Value::Path(_), _) => "; to put it in text, write \"{value}\"",
            _ => "",
        };
        format!("`{}` cannot take {} and {}{way_out}", op.symbol(), left.sort(), right.sort())
    })
}

pub(crate) fn index(list: &Value, index: &Value) -> Result<Value, String> {
    match (list, index) {
        (Value::List(items), Value::Int(at)) => {
            let item = usize::try_from(*at).ok().and_then(|at| items.get(at));
            item.cloned().ok_or_else(|| match items.len() {
                0 => format!("there is no item {at}: the list is empty"),
                count => format!("there is no item {at}: the list has items 0 to {}", count - 1),
            })
        }
        (_, Value::Text(part)) => Err(format!("{} has no part called `{part}`", list.sort())),
        (Value::List(_), _) => Err(format!("an index is a whole number, but this is {index}")),
        _ => Err(format!("only a list has items, but this is {}", list.sort())),
    }
}

pub(crate) fn overflow(what: &str) -> String {
    format!("`{what}` does not fit in a 64-bit whole number")
}

fn whole(op: BinaryOp, a: i64, b: i64) -> Result<i64, String> {
    use BinaryOp::*;
    let written = || format!("{a} {} {b}", op.symbol());
    // Twice the width holds every result, so one check at the end finds every overflow.
    let (x, y) = (i128::from(a), i128::from(b));
    let floored = || if y < 0 { (-x).div_euclid(-y) } else { x.div_euclid(y) };
    let wide = match op {
        FloorDivide | Remainder if b == 0 => {
            return Err(format!("`{}` divides by zero", written()));
        }
        ShiftLeft | ShiftRight if !(0..64).contains(&b) => {
            return Err(format!("cannot shift by {b} bits; shifts run from 0 to 63"));
        }
        Add => x + y,
        Subtract => x - y,
        Multiply => x * y,
        FloorDivide => floored(),
        Remainder => x - y * floored(),
        BitAnd => x & y,
        BitOr => x | y,
        BitXor => x ^ y,
        ShiftLeft => x << y,
        ShiftRight => x >> y,
        _ => unreachable!("`{}` gives no whole number", op.symbol()),
    };
    i64::try_from(wide).map_err(|_| overflow(&written()))
}

fn real(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    let remainder = || match a % b {
        rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a / b,
        // Going by the remainder keeps `a == b * (a // b) + a % b` where `a / b` rounds up.
        BinaryOp::FloorDivide if remainder().is_finite() => ((a - remainder()) / b).round(),
        BinaryOp::FloorDivide => (a / b).floor(),
        BinaryOp::Remainder => remainder(),
        _ => return None,
    })
}

/// `None` if the two cannot be compared at all.
fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => Some(a == b),
        (Value::List(a), Value::List(b)) => {
            let mut pairs = a.iter().zip(b.iter());
            pairs.try_fold(a.len() == b.len(), |same, (a, b)| Some(same && equal(a, b)?))
        }
        _ => order(left, right).map(|order| order == Some(Ordering::Equal)),
    }
}

/// `None` if the two have no order; `Some(None)` if one is not a number.
fn order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    // A whole number above 2^53 may round to the real number without being equal to it.
    let mixed = |whole: i64, real: f64| {
        let rounded = (whole as f64).partial_cmp(&real)?;
        Some(rounded.then(i128::from(whole).cmp(&(real as i128))))
    };
    Some(match (left, right) {
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Real(a), Value::Real(b)) => a.partial_cmp(b),
        (Value::Int(a), Value::Real(b)) => mixed(*a, *b),
        (Value::Real(a), Value::Int(b)) => mixed(*b, *a).map(Ordering::reverse),
        _ => Some(left.as_os_str()?.cmp(right.as_os_str()?)),
    })
}
