//! The functions that expressions may call.

use crate::{BinaryOp, EvalError, Fault, Name, Scalar, Span, Value, operators};

#[derive(Clone, Copy)]
enum Function {
    Real(fn(f64) -> f64),
    Real2(fn(f64, f64) -> f64),
    /// Leaves whole numbers as they are.
    Round(fn(f64) -> f64),
    Test(fn(f64) -> bool),
    Cast(Scalar),
    Abs,
    Sign,
    Pow,
    /// The argument that stands in this relation to all the others.
    Extreme(BinaryOp),
    Clamp,
    Sum,
    Len,
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("abs", Function::Abs),
    ("acos", Function::Real(f64::acos)),
    ("acosh", Function::Real(f64::acosh)),
    ("asin", Function::Real(f64::asin)),
    ("asinh", Function::Real(f64::asinh)),
    ("atan", Function::Real(f64::atan)),
    ("atan2", Function::Real2(f64::atan2)),
    ("atanh", Function::Real(f64::atanh)),
    ("bool", Function::Cast(Scalar::Bool)),
    ("cbrt", Function::Real(f64::cbrt)),
    ("ceil", Function::Round(f64::ceil)),
    ("clamp", Function::Clamp),
    ("cos", Function::Real(f64::cos)),
    ("cosh", Function::Real(f64::cosh)),
    ("degrees", Function::Real(f64::to_degrees)),
    ("exp", Function::Real(f64::exp)),
    ("exp2", Function::Real(f64::exp2)),
    ("f32", Function::Cast(Scalar::F32)),
    ("f64", Function::Cast(Scalar::F64)),
    ("floor", Function::Round(f64::floor)),
    ("hypot", Function::Real2(f64::hypot)),
    ("i16", Function::Cast(Scalar::I16)),
    ("i32", Function::Cast(Scalar::I32)),
    ("i64", Function::Cast(Scalar::I64)),
    ("i8", Function::Cast(Scalar::I8)),
    ("is_finite", Function::Test(f64::is_finite)),
    ("is_nan", Function::Test(f64::is_nan)),
    ("len", Function::Len),
    ("ln", Function::Real(f64::ln)),
    ("log", Function::Real(f64::ln)),
    ("log10", Function::Real(f64::log10)),
    ("log2", Function::Real(f64::log2)),
    ("max", Function::Extreme(BinaryOp::Greater)),
    ("min", Function::Extreme(BinaryOp::Less)),
    ("pow", Function::Pow),
    ("radians", Function::Real(f64::to_radians)),
    ("round", Function::Round(f64::round)),
    ("sign", Function::Sign),
    ("sin", Function::Real(f64::sin)),
    ("sinh", Function::Real(f64::sinh)),
    ("sqrt", Function::Real(f64::sqrt)),
    ("sum", Function::Sum),
    ("tan", Function::Real(f64::tan)),
    ("tanh", Function::Real(f64::tanh)),
    ("trunc", Function::Round(f64::trunc)),
    ("u16", Function::Cast(Scalar::U16)),
    ("u32", Function::Cast(Scalar::U32)),
    ("u64", Function::Cast(Scalar::U64)),
    ("u8", Function::Cast(Scalar::U8)),
];

/// The name of every function and cast.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|(name, _)| *name)
}

fn find(name: &str) -> Option<Function> {
    FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
}

/// Checks what can be checked of a call before its arguments are known.
pub(crate) fn check_call(name: &Name, given: usize, span: Span) -> Result<(), EvalError> {
    let (fits, wanted) = match find(name) {
        Some(Function::Extreme(_)) => (given > 0, "a list or several numbers"),
        Some(Function::Real2(_) | Function::Pow) => (given == 2, "2 arguments"),
        Some(Function::Clamp) => (given == 3, "3 arguments"),
        Some(_) => (given == 1, "1 argument"),
        None => {
            let message = format!("there is no function called `{name}`");
            return Err(EvalError { message, span, fault: Fault::UnknownFunction(name.clone()) });
        }
    };
    let fault = || EvalError::invalid(format!("`{name}` takes {wanted}, but got {given}"), span);
    fits.then_some(()).ok_or_else(fault)
}

/// Makes a call that [`check_call`] has passed.
pub(crate) fn call(name: &str, arguments: &[Value], work: &mut u64) -> Result<Value, String> {
    let function = find(name).expect("the call was checked");
    let arguments = match (function, arguments) {
        (Function::Len, [Value::List(items)]) => return Ok(Value::Int(items.len() as i64)),
        (Function::Len, [other]) => {
            let fault = || format!("`len` takes a list or text, but got {}", other.sort());
            let text = other.as_os_str().ok_or_else(fault)?.to_string_lossy();
            *work = work.saturating_add(text.len() as u64 / 64);
            return Ok(Value::Int(text.chars().count() as i64));
        }
        (Function::Cast(to), [Value::Bool(truth)]) => {
            return cast(&Value::Int((*truth).into()), to);
        }
        (Function::Extreme(_) | Function::Sum, [Value::List(items)]) => items,
        _ => arguments,
    };
    *work = work.saturating_add(arguments.len() as u64);
    if let Some(other) = arguments.iter().find(|argument| argument.as_real().is_none()) {
        return Err(format!("`{name}` takes numbers, but got {}", other.sort()));
    }
    numeric(function, name, arguments)
}

fn numeric(function: Function, name: &str, numbers: &[Value]) -> Result<Value, String> {
    use Value::{Int, Real};
    let real = |at: usize| numbers[at].as_real().expect("a number");
    let whole = |result: Option<i64>| {
        let written = || numbers.iter().map(Value::to_string).collect::<Vec<_>>().join(", ");
        result.map(Int).ok_or_else(|| operators::overflow(&format!("{name}({})", written())))
    };
    Ok(match (function, numbers) {
        (Function::Real(function), _) => Real(function(real(0))),
        (Function::Real2(function), _) => Real(function(real(0), real(1))),
        (Function::Round(_), [Int(n)]) => Int(*n),
        (Function::Round(function), _) => Real(function(real(0))),
        (Function::Test(test), _) => Value::Bool(test(real(0))),
        (Function::Cast(to), _) => cast(&numbers[0], to)?,
        (Function::Abs, [Int(n)]) => whole(n.checked_abs())?,
        (Function::Abs, _) => Real(real(0).abs()),
        (Function::Sign, [Int(n)]) => Int(n.signum()),
        (Function::Sign, _) => Real(if real(0) == 0.0 { 0.0 } else { real(0).signum() }),
        (Function::Pow, [Int(base), Int(power @ 0..)]) => {
            // Past 64 only the parity of the power matters: all else overflows anyway.
            whole(base.checked_pow((*power).min(64 + power % 2) as u32))?
        }
        (Function::Pow, _) => Real(real(0).powf(real(1))),
        (Function::Extreme(_), []) => {
            return Err(format!("`{name}` of an empty list has no value"));
        }
        (Function::Extreme(beats), _) => extreme(beats, numbers),
        (Function::Clamp, [_, low, high]) if real(1) > real(2) => {
            return Err(format!("`clamp` has a lower bound, {low}, above its upper bound, {high}"));
        }
        (Function::Clamp, _) => {
            let raised = extreme(BinaryOp::Greater, &numbers[..2]);
            extreme(BinaryOp::Less, &[raised, numbers[2].clone()])
        }
        (Function::Sum, _) => {
            numbers.iter().try_fold(Int(0), |sum, n| operators::binary(BinaryOp::Add, &sum, n))?
        }
        (Function::Len, _) => unreachable!("`len` takes no numbers"),
    })
}

/// The result is real if any number is, and not a number if any is not.
fn extreme(beats: BinaryOp, numbers: &[Value]) -> Value {
    let best = numbers.iter().reduce(|best, next| {
        let wins = operators::binary(beats, next, best) == Ok(Value::Bool(true));
        if wins || next.as_real().is_some_and(f64::is_nan) { next } else { best }
    });
    match best.expect("at least one number") {
        Value::Int(n) if numbers.iter().any(|n| matches!(n, Value::Real(_))) => {
            Value::Real(*n as f64)
        }
        best => best.clone(),
    }
}

fn cast(number: &Value, to: Scalar) -> Result<Value, String> {
    let real = number.as_real().expect("a number");
    let bits = 8 * to.bytes() as u32;
    let range = match to {
        Scalar::Bool => return Ok(Value::Bool(real != 0.0)),
        Scalar::F64 | Scalar::C32 => return Ok(Value::Real(real)),
        Scalar::F32 if real.is_finite() && (real as f32).is_infinite() => {
            return Err(format!("{number} does not fit in an f32"));
        }
        Scalar::F32 => return Ok(Value::Real(f64::from(real as f32))),
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => 0..=(1i128 << bits.min(63)) - 1,
        _ => -(1i128 << (bits - 1))..=(1i128 << (bits - 1)) - 1,
    };
    let whole = if let Value::Int(whole) = number { i128::from(*whole) } else { real as i128 };
    if real.is_nan() || !range.contains(&whole) {
        let (low, high) = range.into_inner();
        return Err(format!("{number} does not fit in `{to}`, which runs from {low} to {high}"));
    }
    Ok(Value::Int(whole as i64))
}
