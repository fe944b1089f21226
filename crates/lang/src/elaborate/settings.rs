//! `--set NAME=VALUE`, read by the type of the parameter's default.

use std::ops::RangeInclusive;

use tidemill_expr::{FilePath, Value};
use tidemill_graph::{Diagnostic, words};

use super::Built;
use super::scope::Binding;
use super::term::Term;
use crate::{ast, lower};

const CODE: &str = "bad-setting";

pub(super) fn read(param: &ast::Param, default: &Binding, text: &str) -> Built<Binding> {
    let Binding::Term(default) = default else {
        return Err(refusal(param, text, "it is a graph"));
    };
    // What is still open is a formula in integer parameters.
    let like = default.value.known().unwrap_or(&Value::Int(0));
    let given = match like {
        Value::Text(_) | Value::Path(_) => Some(Value::Text(text.into())),
        Value::List(_) if !text.trim_start().starts_with('[') => value(&format!("[{text}]")),
        _ => value(text),
    };
    if let Some(value) = given.as_ref().and_then(|given| conform(given, like)) {
        let term = Term::given(value);
        let term =
            if param.is_path { term.into_path(&param.name.name, param.span) } else { Ok(term) };
        return term.map(Binding::Term).map_err(|fault| refusal(param, text, &fault.message));
    }
    let error = refusal(param, text, &format!("it takes {}", wanted(like)));
    Err(match (like, given) {
        (Value::Int(_), Some(Value::Real(_))) => {
            error.help("to let it take real numbers, write its default with a point, as in `2.0`")
        }
        _ => error,
    })
}

pub(super) fn read_integer(
    param: &ast::Param,
    range: &RangeInclusive<u64>,
    text: &str,
) -> Built<u64> {
    if param.from.is_some() {
        return Err(refusal(param, text, "a node sets it during the run"));
    }
    match value(text).and_then(|given| conform(&given, &Value::Int(0))) {
        Some(Value::Int(whole @ 0..)) if range.contains(&(whole as u64)) => Ok(whole as u64),
        _ => {
            let cause =
                format!("it takes a whole number from {} to {}", range.start(), range.end());
            Err(refusal(param, text, &cause))
        }
    }
}

pub(crate) fn unknown(name: &str, params: &[ast::Param]) -> Diagnostic {
    let names = params.iter().map(|param| &*param.name.name);
    let known = match params {
        [] => "the file has no parameters".into(),
        _ => format!("the parameters are: {}", words::abridged(names.clone(), ", ")),
    };
    Diagnostic::error(CODE, format!("cannot set `{name}`: there is no such parameter"))
        .note(known)
        .suggest(name, names)
}

fn refusal(param: &ast::Param, text: &str, cause: &str) -> Diagnostic {
    Diagnostic::error(CODE, format!("cannot set `{}` to `{text}`: {cause}", param.name.name))
        .at(param.span, "")
}

fn value(text: &str) -> Option<Value> {
    // Shell scripts and other programs write numbers such as `.5` and `+2`.
    let loose = || text.trim().parse().ok().map(Value::Real);
    lower::expression(text).and_then(|expr| expr.evaluate(&|_| None).ok()).or_else(loose)
}

/// `given` as a value of the same type as `like`.
fn conform(given: &Value, like: &Value) -> Option<Value> {
    /// Above this, a real number may not be the whole number that was typed.
    const EXACT: f64 = (1u64 << 53) as f64;
    match (given, like) {
        (Value::Real(real), Value::Int(_)) => {
            (real.fract() == 0.0 && real.abs() < EXACT).then_some(Value::Int(*real as i64))
        }
        (_, Value::Real(_)) => given.as_real().filter(|real| real.is_finite()).map(Value::Real),
        (Value::Text(text), Value::Path(_)) => Some(Value::Path(FilePath::new("", &**text))),
        (Value::List(items), Value::List(likes)) => {
            let like = typical(likes);
            let items = items.iter().map(|item| conform(item, like.unwrap_or(item)));
            items.collect::<Option<_>>().map(Value::List)
        }
        _ => (given.sort() == like.sort()).then(|| given.clone()),
    }
}

/// The item that gives a list its type: `[1, 0.5]` is a list of real numbers.
fn typical(items: &[Value]) -> Option<&Value> {
    items.iter().find(|item| matches!(item, Value::Real(_))).or(items.first())
}

fn wanted(like: &Value) -> String {
    match like {
        Value::List(items) => match typical(items) {
            Some(Value::Text(_) | Value::Path(_)) => "a list such as [\"a\", \"b\"]".into(),
            Some(item) => format!("a list, each item {}", wanted(item)),
            None => "a list".into(),
        },
        Value::Real(_) => "a number".into(),
        _ => like.sort().into(),
    }
}
