//! Kernels against the reference evaluator.

use std::path::Path;

use fastrand::Rng;
use tidemill_expr::{Expr, Number, Overflow, Scalar, Sort, Value};
use tidemill_graph::{ArgumentValue, NodeKind};

use crate::Target;
use crate::builder::Builder;
use crate::native::{Kernel, lanes};
use crate::program::Program;
use Scalar::*;

const SCALARS: [Scalar; 12] = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, C32];

/// `None` if a constant part of it is at fault.
fn parse(text: &str) -> Option<Expr> {
    let graph =
        tidemill_lang::load_text(Path::new("test.flow"), &format!("f({text})"), &[]).graph?;
    let (_, node) = graph.nodes().next()?;
    let NodeKind::Library { arguments, .. } = &node.kind else { return None };
    let ArgumentValue::Expr { expr, .. } = &arguments[0].value else { return None };
    Some(expr.clone())
}

/// A formula of the inputs `x` and `y`, and of the parameter `p`.
struct Case {
    typed: Expr,
    inputs: [Scalar; 2],
    result: Scalar,
}

impl Case {
    fn new(text: &str, inputs: [Scalar; 2]) -> Result<Case, String> {
        let sorts = [Sort::Of(inputs[0]), Sort::Of(inputs[1]), Sort::Whole];
        let typed = parse(text)
            .ok_or("a constant is at fault")?
            .typed(&|name| Some(sorts["xyp".find(name)?]));
        let (typed, result) = typed.map_err(|error| error.message)?;
        Ok(Case { typed, inputs, result })
    }

    fn program(&self) -> Program {
        let mut builder = Builder::default();
        let [x, y] = self.inputs.map(|input| builder.input(input, 1)[0]);
        let terms = [x, y, builder.cell(I64)];
        let result = builder.formula(&self.typed, &|name| terms["xyp".find(name).unwrap()]);
        builder.output(&[result]);
        builder.finish()
    }

    fn compile(&self) -> Kernel {
        Kernel::compile(self.program().into()).unwrap()
    }

    fn reference(&self, numbers: [Number; 3]) -> Option<Number> {
        let value = self.typed.evaluate(&|name| Some(numbers["xyp".find(name)?].into())).ok()?;
        Some(value.as_number().unwrap().cast(self.result, Overflow::Fail).unwrap())
    }

    /// Compares the kernel with the reference, and says how many firings had a result.
    fn compare(&self, random: &mut Rng) -> usize {
        let p = Number::whole(I64, random.i128(0..9));
        let rows =
            (0..150).map(|_| [sample(self.inputs[0], random), sample(self.inputs[1], random), p]);
        let rows = rows.map(|row| (row, self.reference(row)));
        // A few failures among many results let both loops meet both.
        let (mut rows, failing): (Vec<_>, Vec<_>) = rows.partition(|(_, result)| result.is_some());
        let results = rows.len();
        for row in failing.into_iter().take(12) {
            rows.insert(random.usize(rows.len() / 2..=rows.len()), row);
        }
        let kernel = self.compile();
        let mut rest = &rows[..];
        while !rest.is_empty() {
            let column = |at: usize| bytes(rest.iter().map(|(row, _)| row[at]));
            let mut output = vec![0; rest.len() * self.result.bytes()];
            let outputs = &mut [Target::Bytes(&mut output)];
            let done = kernel.run(rest.len(), &[&column(0), &column(1)], outputs, &mut [p.bits()]);
            for (at, (row, expected)) in rest.iter().enumerate().take(done + 1) {
                let got = (at < done).then(|| Number::read(self.result, &output, at));
                let shown = row.map(Value::from).map(|value| value.to_string());
                assert_eq!(got, *expected, "{} on {shown:?}, {at} of {}", self.typed, rest.len());
            }
            rest = &rest[rest.len().min(done + 1)..];
        }
        results
    }
}

fn bytes(numbers: impl Iterator<Item = Number>) -> Vec<u8> {
    numbers.flat_map(|n| n.bits().to_le_bytes().into_iter().take(n.scalar().bytes())).collect()
}

/// Mostly a small number, or one at an edge.
fn sample(scalar: Scalar, random: &mut Rng) -> Number {
    let edge =
        (1i128 << random.choice([7, 8, 15, 16, 31, 32, 63, 64]).unwrap()) * random.i128(-1..=1);
    match (scalar, random.u8(..8)) {
        (Bool, _) => random.bool().into(),
        (C32, _) => {
            Number::from_bits(C32, sample(F32, random).bits() << 32 | sample(F32, random).bits())
        }
        (_, 0) => Number::from_bits(scalar, random.u64(..)),
        (F32 | F64, 1) => {
            let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e-40, 3e38, 0.499_999_97];
            Number::real(scalar, random.choice(odd).unwrap())
        }
        (F32 | F64, 2) => Number::real(scalar, edge as f64 + f64::from(random.i8(-2..3)) / 2.0),
        (F32 | F64, 3 | 4) => Number::real(scalar, f64::from(random.i8(-8..9)) / 2.0),
        (F32 | F64, _) => Number::real(scalar, 20.0 * random.f64() - 10.0),
        (_, 1 | 2) => Number::whole(scalar, edge + random.i128(-2..3)),
        _ => Number::whole(scalar, random.i128(-3..12)),
    }
}

/// Every operation, with a letter for each operand.
fn forms() -> Vec<String> {
    let operators = "+ - * / // % & | ^ << >> == != < <= > >= && ||".split(' ');
    let others = [
        "-A",
        "!A",
        "if A < B { B } else { C }",
        "if A { B } else { -B }",
        "clamp(A, B, C)",
        "sum([A, B, C])",
        "pow(A, 2)",
        "pow(A, 7)",
        "[3, 1, 4, 1, 5][A]",
        "[0.5, complex(1, 2)][A]",
        "A // 4",
        "A % 8",
        "A // 7",
        "A % -3",
        "A / 4",
        "A << 3",
        "A >> p",
        "A * p",
    ];
    let call = |name| {
        let takes_two = ["min", "max"].contains(&name) || parse(&format!("{name}(x)")).is_none();
        format!("{name}({})", if takes_two { "A, B" } else { "A" })
    };
    let calls =
        tidemill_expr::function_names().filter(|name| !["clamp", "len"].contains(name)).map(call);
    operators.map(|op| format!("A {op} B")).chain(others.map(String::from)).chain(calls).collect()
}

#[test]
fn every_operation_on_every_type() {
    let random = &mut Rng::with_seed(1);
    for form in forms() {
        let text = form.replace('A', "x").replace('B', "y").replace('C', "x");
        let mut results = 0;
        for scalar in SCALARS {
            let other = if form.starts_with("if A {") { I16 } else { scalar };
            let Ok(case) = Case::new(&text, [scalar, other]) else { continue };
            results += case.compare(random);
            assert!([1, 8, 16].contains(&lanes(&case.program())));
            if case.program().can_fail() {
                for mode in ["wrap", "saturate"] {
                    Case::new(&format!("{mode}({text})"), case.inputs).unwrap().compare(random);
                }
            }
        }
        assert!(results > 0, "{form}");
    }
}

fn random_formula(random: &mut Rng, forms: &[String], inputs: [Scalar; 2], depth: u32) -> String {
    loop {
        let leaves = ["x", "y", "x", "y", "x", "y", "p", "2", "-1", "0.5", "100", "f32(3)", "true"];
        if depth == 0 {
            return random.choice(leaves).unwrap().into();
        }
        // Operators come first, and are the more interesting.
        let reach = if random.bool() { 37 } else { forms.len() };
        let mut text = forms[random.usize(..reach)].clone();
        for letter in ["A", "B", "C"] {
            if text.contains(letter) {
                let depth = random.u32(..depth);
                text = text.replace(
                    letter,
                    &format!("({})", random_formula(random, forms, inputs, depth)),
                );
            }
        }
        let text = format!("{}({text})", random.choice(["", "", "", "wrap", "saturate"]).unwrap());
        if Case::new(&text, inputs).is_ok() {
            return text;
        }
    }
}

#[test]
fn random_formulas() {
    let (forms, mut results) = (forms(), 0);
    let seeds = std::env::var("FORMULA_SEEDS").map_or(1000, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let inputs = [(); 2].map(|()| random.choice(SCALARS).unwrap());
        results +=
            Case::new(&random_formula(random, &forms, inputs, 5), inputs).unwrap().compare(random);
    }
    assert!(results > 75 * seeds as usize, "{results}");
}

#[test]
fn types_of_results() {
    for (text, inputs, result) in [
        ("x + 0.5 * y", [F32, F32], F32),
        ("f32(x % 1024) / 1024", [I64, I64], F32),
        ("x * f32(0.5)", [I64, I64], F32),
        ("x * 0.5", [I64, I64], F64),
        ("x / 256", [U8, U8], F32),
        ("x * (p / 3)", [F32, F32], F32),
        ("255 - x", [U8, U8], U8),
        ("x - y", [U8, I8], I16),
        ("x - y", [U32, U16], U32),
        ("x * y", [I64, F32], F32),
        ("x * y", [F32, F64], F64),
        ("abs(x * y)", [C32, F64], F32),
        ("pow(x, 2)", [I32, I32], I32),
        ("pow(x, y)", [I32, I32], F64),
        ("if x > 0 { 1 } else { -1 }", [F32, F32], F32),
        ("if x > 9 { 255 } else { 0 }", [U8, U8], U8),
        ("if x { 1 } else { 0 }", [Bool, Bool], I64),
        ("[-1.0, 1.0][x]", [U8, U8], F32),
        ("x > 0", [F32, F32], Bool),
    ] {
        assert_eq!(Case::new(text, inputs).map(|case| case.result), Ok(result), "{text}");
    }
}

#[test]
fn mistakes_of_type() {
    for (text, inputs, phrase) in [
        ("x * 1000", [U8, U8], "1000 does not fit in `u8`"),
        ("x + y", [U64, I8], "cannot take `u64` and `i8`; cast"),
        ("x * (y > 0)", [F32, F32], "`f32(b)`"),
        ("x < y", [C32, C32], "take `re`"),
        ("x ^ 2", [F32, F32], "`pow(a, b)`"),
        ("if x { 1 } else { 2 }", [U8, U8], "needs true or false"),
        ("if x { x } else { y }", [Bool, U8], "one branch"),
        ("[x, y][0]", [U8, U8], "constant list"),
        ("[1, 2][x]", [F32, F32], "whole number"),
        ("\"{x}\"", [U8, U8], "this is text"),
    ] {
        let message = Case::new(text, inputs).err().unwrap();
        assert!(message.contains(phrase), "{text}: {message}");
    }
}

#[test]
fn plain_formulas_run_on_vectors() {
    for (text, input) in [
        ("x > 0", F32),
        ("clamp(x * p + round(y), -1, 1)", F32),
        ("f32(x % 1024) / 1024", I64),
        ("saturate(u8(x * 1.5 + y))", U8),
        ("wrap(x * y) >> 2", I8),
        ("x * 0.25 + y", I32),
        ("abs(x * conj(y) / y)", C32),
        ("if x < y { f32(x) } else { 0 }", F64),
    ] {
        assert!(lanes(&Case::new(text, [input; 2]).unwrap().program()) > 1, "{text}");
    }
}

#[test]
fn checks_that_cannot_fail_are_left_out() {
    for (text, can_fail) in
        [("255 - x", false), ("u8((u16(x) + y) // 2)", false), ("254 - x", true)]
    {
        assert_eq!(Case::new(text, [U8; 2]).unwrap().program().can_fail(), can_fail, "{text}");
    }
}

#[test]
fn thresholds_agree_with_the_reference() {
    let random = &mut Rng::with_seed(4);
    for text in ["x < 0.5", "x <= 0", "x > -1.5", "x >= 2", "0.5 < x", "1 >= x"] {
        let case = Case::new(text, [F32; 2]).unwrap();
        let mut program = case.program();
        program.inputs.truncate(1);
        let numbers: Vec<Number> = (0..333).map(|_| sample(F32, random)).collect();
        let samples: Vec<u32> = numbers.iter().map(|number| number.bits() as u32).collect();
        let mut truths = [false; 333];
        let threshold = crate::threshold::Threshold::of(&program).unwrap();
        threshold
            .run(333, bytemuck::cast_slice(&samples), &mut Target::Truths(&mut truths))
            .unwrap();
        for (&x, truth) in numbers.iter().zip(truths) {
            assert_eq!(case.reference([x; 3]), Some(truth.into()), "{text} at {x}");
        }
    }
}
