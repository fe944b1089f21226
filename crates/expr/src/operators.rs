//! What each operation does to values.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::{BinaryOp, Operation, Overflow, Sort, Value, arithmetic, text};

/// Every operation but `&&` and `||`, which do not need both operands.
pub(crate) fn apply(
    operation: Operation,
    operands: &[Value],
    overflow: Overflow,
    work: &mut u64,
) -> Result<Value, String> {
    let name = operation.name();
    let operands = match (operation, operands) {
        (Operation::Len, [Value::List(items)]) => return Ok(Value::Int(items.len() as i64)),
        (Operation::Len, [other]) => {
            let fault = || format!("`len` takes a list or text, but got {}", other.sort());
            let text = other.as_os_str().ok_or_else(fault)?.to_string_lossy();
            *work = work.saturating_add(text.len() as u64 / 64);
            return Ok(Value::Int(text.chars().count() as i64));
        }
        (Operation::Binary(op), [left, right]) => match untyped(op, left, right)? {
            Some(value) => return Ok(value),
            None => operands,
        },
        (_, [Value::List(items)]) if operation.takes_list() => items,
        _ => operands,
    };
    if operation.takes_list() {
        *work = work.saturating_add(operands.len() as u64);
    }
    match (operation, operands.iter().find(|operand| operand.number_sort().is_none())) {
        (Operation::Sum, _) if operands.is_empty() => Ok(Value::Int(0)),
        _ if operands.is_empty() => Err(format!("`{name}` of an empty list has no value")),
        (_, None) => numeric(operation, operands, overflow),
        (Operation::Unary(_), Some(other)) => Err(format!("`{name}` cannot take {}", other.sort())),
        (Operation::Binary(op), Some(_)) => {
            let is_text = op == BinaryOp::Add && operands[0].as_os_str().is_some();
            let way_out = if is_text { "; to put it in text, write \"{value}\"" } else { "" };
            let (left, right) = (operands[0].sort(), operands[1].sort());
            Err(format!("`{name}` cannot take {left} and {right}{way_out}"))
        }
        (_, Some(other)) => Err(format!("`{name}` takes numbers, but got {}", other.sort())),
    }
}

fn numeric(operation: Operation, operands: &[Value], overflow: Overflow) -> Result<Value, String> {
    let sorts: SmallVec<[Sort; 3]> = operands.iter().filter_map(Value::number_sort).collect();
    let sort = operation.works_in(&sorts, operands.last())?;
    let numbers = operands.iter().filter_map(Value::as_number).zip(sorts).enumerate();
    let numbers = numbers
        .map(|(place, (number, own))| {
            number.cast(operation.operand(place, own, sort), Overflow::Fail)
        })
        .collect::<Result<SmallVec<[_; 3]>, _>>()?;
    let result = arithmetic::apply(operation, &numbers, overflow)?;
    Ok(if operation.gives(sort).is_literal() { result.plain() } else { result.into() })
}

/// Joining, and comparing values that have no type. `None` for all else.
fn untyped(op: BinaryOp, left: &Value, right: &Value) -> Result<Option<Value>, String> {
    use BinaryOp::*;
    Ok(match (op, left, right) {
        (_, Value::Number(_), _) | (_, _, Value::Number(_)) => None,
        (Equal | NotEqual, ..) => equal(left, right).map(|same| Value::Bool(same == (op == Equal))),
        _ if op.is_comparison() => order(left, right).map(|order| Value::Bool(op.holds(order))),
        (Add, Value::List(a), Value::List(b)) => Some(Value::List([&**a, &**b].concat().into())),
        (Add, Value::Text(_) | Value::Path(_), Value::Text(_) | Value::Path(_)) => {
            let mut text = text::Builder::default();
            text.push(left, "")?;
            text.push(right, "")?;
            Some(text.finish())
        }
        _ => None,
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

/// `None` if the two cannot be compared at all.
fn equal(left: &Value, right: &Value) -> Option<bool> {
    match (left, right) {
        (Value::Bool(a), Value::Bool(b)) => Some(a == b),
        (Value::Number(_), _) | (_, Value::Number(_)) => Some(left == right),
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
