//! Expressions from text to value. The expected values are Python's, where it has the operation.

use tidemill_expr::{Expr, Value};
use tidemill_graph::ArgumentValue;

use crate::support::{first_argument, load, rendered, sound};

fn expression(text: &str) -> Expr {
    match first_argument(&sound(load(&format!("f({text})"))), "f") {
        ArgumentValue::Expr { expr, .. } => expr,
        other => panic!("{other:?}"),
    }
}

#[test]
fn values() {
    for (text, value) in [
        ("1 + 2 * 3 - 4 - 1", "2"),
        ("[7 / 2, 4 / 2, 1 / 0]", "[3.5, 2.0, inf]"),
        ("[-7 // 2, 7 // -2, -7 % 2, 7 % -2]", "[-4, -4, 1, -1]"),
        ("[-7.5 // 2, -7.5 % 2, 1 // 0.1]", "[-4.0, 0.5, 9.0]"),
        ("[1 << 2 + 1, 6 & 3 | 8 ^ 1, -8 >> 1, !0, 0xff + 0b11]", "[8, 11, -4, -1, 258]"),
        ("1 & 1 == 1 && !false || 1 // 0 > 0", "true"),
        ("9007199254740993 > 9007199254740992.0", "true"),
        ("[1 == 1.0, [1, 2] == [1], \"a\" < \"b\", 0 / 0 == 0 / 0]", "[true, false, true, false]"),
        ("if 1 > 2 { 1 // 0 } else if true { 2 } else { [][0] }", "2"),
        (
            "[u8(255.9), i8(-1.9), f32(0.1), bool(2), i64(true)]",
            "[255, -1, 0.10000000149011612, true, 1]",
        ),
        (
            "[pow(2, 10), pow(2, -1), pow(-1, 1001), sqrt(16), cos(pi)]",
            "[1024, 0.5, -1, 4.0, -1.0]",
        ),
        (
            "[min(2, 1), max([1, 2.5, 3]), clamp(9, 0, 5), abs(-2), floor(-1.5)]",
            "[1, 3.0, 5, 2, -2.0]",
        ),
        ("[len([1] + [2]), len(\"größe\"), sum([1, 2]), [[1, 2]][0][1]]", "[2, 5, 3, 2]"),
        (r#""a" + r"\{" + "{{\u{e9}\"\n""#, r#""a\\{{{{é\"\n""#),
        (
            r#""{7:04}|{-7:04}|{pi:.2}|{pi:8.3}|{255:x}|{5:+}""#,
            r#""0007|-007|3.14|   3.142|ff|+5""#,
        ),
        (
            r#""{"a":>3}|{"a":*^4}|{1:<3}|{"abc":.2}|{2.0}|{5:08b}""#,
            r#""  a|*a**|1  |ab|2|00000101""#,
        ),
        ("x * (1 + 2) - (y - z)", "x * 3 - (y - z)"),
        ("if x { 1 // 0 } else { 2 * 2 }", "if x { 1 // 0 } else { 4 }"),
        ("false && x || `pi` > pi - pi", "`pi` > 0.0"),
    ] {
        assert_eq!(expression(text).to_string(), value, "{text}");
    }
}

#[test]
fn faults() {
    for (text, phrase) in [
        ("9223372036854775807 + 1", "does not fit"),
        ("(-9223372036854775807 - 1) // -1", "does not fit"),
        ("1 << 63", "does not fit"),
        ("pow(10, 19)", "does not fit"),
        ("1 << 64", "0 to 63"),
        ("1 % 0", "divides by zero"),
        ("u8(256)", "from 0 to 255"),
        ("u64(-1)", "does not fit"),
        ("i32(0 / 0)", "does not fit"),
        ("f32(1e300)", "does not fit"),
        ("[1, 2][-1]", "items 0 to 1"),
        ("2.0 ^ 2", "`pow(a, b)`"),
        ("\"a\" + 1", "cannot take text and a whole number"),
        ("1 && x", "needs true or false"),
        ("sqr(x)", "did you mean `sqrt`"),
        ("atan2(x)", "takes 2 arguments"),
        ("min([])", "empty list"),
        ("\"{x:4q}\"", "is not a format"),
        ("\"{1.5:x}\"", "does not suit"),
        ("\"{1:99999999999999999999}\"", "wider than the limit"),
    ] {
        let shown = rendered(&load(&format!("f({text})")));
        assert!(shown.contains(phrase), "{text}: {shown}");
    }
}

fn random_formula(random: &mut fastrand::Rng, depth: u32) -> String {
    let (choice, digit) = (if depth == 0 { 0 } else { random.usize(..8) }, random.i64(-3..9));
    let operator = *random.choice(&["+", "-", "*", "//", "%", "&", "|", "^", ">>"]).unwrap();
    let leaf = random.choice(["x".into(), "y".into(), digit.to_string()]).unwrap();
    let mut part = || random_formula(random, depth - 1);
    match choice {
        0 => leaf,
        1 => format!("-({})", part()),
        2 => format!("if {} < {} || y == 2 {{ {} }} else {{ {} }}", part(), part(), part(), part()),
        _ => format!("({} {operator} {})", part(), part()),
    }
}

#[test]
fn printing_and_folding_keep_the_value() {
    let mut compared = 0;
    for seed in 0..2000 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let text = random_formula(random, 3);
        let (x, y) = (random.i64(-5..5), random.i64(-5..5));
        // With both names as parameters, the loader evaluates the formula just as it was typed.
        let direct = load(&format!("param x = {x}\nparam y = {y}\nf({text})")).graph;
        let Some(ArgumentValue::Expr { expr: direct, .. }) =
            direct.map(|graph| first_argument(&graph, "f"))
        else {
            continue;
        };
        let reprinted = expression(&expression(&text).to_string());
        let folded = reprinted.simplify(&|name| (name == "x").then_some(Value::Int(x))).unwrap();
        assert_eq!(
            folded.evaluate(&|_| Some(Value::Int(y))).ok().as_ref(),
            direct.as_constant(),
            "{text}"
        );
        compared += 1;
    }
    assert!(compared > 1000, "{compared}");
}
