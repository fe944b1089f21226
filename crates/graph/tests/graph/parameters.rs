//! What each kind of parameter admits.

use std::path::Path;

use tidemill_expr::{FilePath, Value};
use tidemill_graph::ParameterKind::{self, *};

fn admit(kind: ParameterKind, value: Value) -> Result<Value, String> {
    kind.admit(value, Path::new("base"))
}

#[test]
fn values_take_the_form_that_the_actor_expects() {
    let path = |base| Value::Path(FilePath::new(base, "a.png"));
    assert_eq!(admit(Input, Value::Text("a.png".into())), Ok(path("base")));
    assert_eq!(admit(Output(&[]), path("own")), Ok(path("own")));
    assert_eq!(admit(Text, path("own")), Ok(Value::Text("a.png".into())));
    let list = |value| Value::List([value].into());
    assert_eq!(admit(List(Real(0.0, 1.0).into()), list(Value::Int(1))), Ok(list(Value::Real(1.0))));
}

#[test]
fn a_refusal_says_what_would_do() {
    let unbounded = Real(f64::NEG_INFINITY, f64::INFINITY);
    let cases = [
        (unbounded.clone(), Value::Real(f64::NAN), "must be a number, but is NaN"),
        (unbounded, Value::Real(f64::INFINITY), "must be a number, but is inf"),
        (Integer(1, i64::MAX), Value::Int(0), "must be a whole number of at least 1, but is 0"),
        (Integer(i64::MIN, 3), Value::Real(2.5), "must be a whole number of at most 3, but is 2.5"),
        (Bool, Value::Int(1), "must be true or false, but is 1"),
        (Input, Value::Text("".into()), "must name a file, but is empty"),
        (
            List(Text.into()),
            Value::List([Value::Text("a".into()), Value::Int(1)].into()),
            "at index 1 must be text, but is 1",
        ),
    ];
    for (kind, value, message) in cases {
        assert_eq!(admit(kind, value), Err(message.to_owned()));
    }
}
