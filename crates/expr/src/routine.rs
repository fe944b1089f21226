//! Functions of real numbers that take more than a few instructions. Compiled formulas call the
//! same code as the evaluator does, so the two agree to the bit.

/// A function of one or two real numbers. One of a single argument ignores its second.
#[derive(Debug)]
pub struct Routine {
    /// Its name, or its operator.
    pub name: &'static str,
    /// How many arguments it takes.
    pub arity: usize,
    /// It on `f32`.
    pub single: extern "C" fn(f32, f32) -> f32,
    /// It on `f64`.
    pub double: extern "C" fn(f64, f64) -> f64,
}

impl Routine {
    /// The routine with this name. Panics if there is none.
    pub fn named(name: &str) -> &'static Routine {
        ROUTINES.iter().find(|routine| routine.name == name).expect("a known routine")
    }
}

impl PartialEq for Routine {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Routine {}

impl std::hash::Hash for Routine {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

macro_rules! routine {
    ($name:literal, $method:ident) => {
        routine!($name, 1, |a, _b| a.$method())
    };
    ($name:literal, $arity:literal, |$a:ident, $b:ident| $body:expr) => {{
        extern "C" fn single($a: f32, $b: f32) -> f32 {
            $body
        }
        extern "C" fn double($a: f64, $b: f64) -> f64 {
            $body
        }
        Routine { name: $name, arity: $arity, single, double }
    }};
}

pub(crate) static ROUTINES: &[Routine] = &[
    routine!("acos", acos),
    routine!("acosh", acosh),
    routine!("asin", asin),
    routine!("asinh", asinh),
    routine!("atan", atan),
    routine!("atan2", 2, |y, x| y.atan2(x)),
    routine!("atanh", atanh),
    routine!("cbrt", cbrt),
    routine!("cos", cos),
    routine!("cosh", cosh),
    routine!("degrees", to_degrees),
    routine!("exp", exp),
    routine!("exp2", exp2),
    routine!("hypot", 2, |x, y| x.hypot(y)),
    routine!("ln", ln),
    routine!("log", ln),
    routine!("log10", log10),
    routine!("log2", log2),
    // Compiled code squares by multiplying.
    routine!("pow", 2, |x, y| if y == 2.0 { x * x } else { x.powf(y) }),
    routine!("radians", to_radians),
    routine!("sin", sin),
    routine!("sinh", sinh),
    routine!("tan", tan),
    routine!("tanh", tanh),
    routine!("%", 2, |a, b| remainder(a as _, b as _) as _),
    routine!("//", 2, |a, b| quotient(a as _, b as _) as _),
];

fn remainder(a: f64, b: f64) -> f64 {
    match a % b {
        rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    }
}

fn quotient(a: f64, b: f64) -> f64 {
    // Going by the remainder keeps `a == b * (a // b) + a % b` where `a / b` rounds up.
    match remainder(a, b) {
        rest if rest.is_finite() => ((a - rest) / b).round(),
        _ => (a / b).floor(),
    }
}
