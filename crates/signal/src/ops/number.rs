//! Arithmetic that is written once, and both runs on samples and spells itself out as a formula.

use std::ops::{Add, Mul};

use tidemill_engine::{Actor, Complex32, Result, Setup};
use tidemill_expr::{BinaryOp, Expr, ExprKind, Span, UnaryOp, Value};

use crate::frame::Frame;

/// What combines with a `B`: a sample, or a [`Symbol`].
pub(super) trait Number<B = Self>:
    Sized + Add<B, Output = Self> + Mul<B, Output = Self> + Mul<f32, Output = Self>
{
}

impl<A, B> Number<B> for A where A: Add<B, Output = A> + Mul<B, Output = A> + Mul<f32, Output = A> {}

/// What has a real and an imaginary part: a complex sample, or a [`Symbol`].
pub(super) trait Parts {
    type Real;

    fn real(self) -> Self::Real;

    fn imaginary(self) -> Self::Real;

    fn with_imaginary(self, part: Self::Real) -> Self;

    fn conjugate(self) -> Self;
}

impl Parts for Complex32 {
    type Real = f32;

    #[inline(always)]
    fn real(self) -> f32 {
        self.re
    }

    #[inline(always)]
    fn imaginary(self) -> f32 {
        self.im
    }

    #[inline(always)]
    fn with_imaginary(self, im: f32) -> Self {
        Complex32 { im, ..self }
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        self.conj()
    }
}

/// Gives `actor` the formula that `spell` makes of its inputs.
pub(super) fn with_formula(
    actor: Actor,
    setup: &Setup<'_>,
    spell: impl FnOnce(&[Symbol]) -> Symbol,
) -> Result<Actor> {
    // Each complex factor doubles the size of a formula.
    const MOST_INPUTS: usize = 8;
    let inputs = &setup.signature().inputs;
    if inputs.len() > MOST_INPUTS {
        return Ok(actor);
    }
    let symbol =
        |at: usize| Ok(Symbol::new(name(&inputs[at].name), Frame::of_input(setup, at)?.is_complex));
    let symbols: Vec<Symbol> = (0..inputs.len()).map(symbol).collect::<Result<_>>()?;
    Ok(actor.formula(spell(&symbols).into()))
}

/// A sample that records what is done to it. It does so part by part, since a formula would make
/// a real operand complex, and that changes the sign of some zeros.
#[derive(Clone)]
pub(super) struct Symbol {
    re: Expr,
    im: Option<Expr>,
}

impl Symbol {
    pub fn new(sample: Expr, is_complex: bool) -> Symbol {
        match is_complex {
            true => Symbol { re: call("re", [sample.clone()]), im: Some(call("im", [sample])) },
            false => sample.into(),
        }
    }

    /// It as a complex sample.
    pub fn promoted(self) -> Symbol {
        self.clone().with_imaginary(self.imaginary())
    }
}

impl From<Expr> for Symbol {
    fn from(re: Expr) -> Symbol {
        Symbol { re, im: None }
    }
}

impl From<Symbol> for Expr {
    fn from(Symbol { re, im }: Symbol) -> Expr {
        im.map_or(re.clone(), |im| call("complex", [re, im]))
    }
}

impl Parts for Symbol {
    type Real = Symbol;

    fn real(self) -> Symbol {
        self.re.into()
    }

    fn imaginary(self) -> Symbol {
        self.im.unwrap_or_else(|| constant(0.0)).into()
    }

    fn with_imaginary(self, part: Symbol) -> Symbol {
        Symbol { im: Some(part.re), ..self }
    }

    fn conjugate(self) -> Symbol {
        Symbol { im: self.im.map(|im| expr(ExprKind::Unary(UnaryOp::Negate, im))), ..self }
    }
}

impl Add for Symbol {
    type Output = Symbol;

    fn add(self, other: Symbol) -> Symbol {
        let sum = |a, b| binary(BinaryOp::Add, a, b);
        Symbol { re: sum(self.re, other.re), im: self.im.into_iter().chain(other.im).reduce(sum) }
    }
}

impl Mul for Symbol {
    type Output = Symbol;

    fn mul(self, other: Symbol) -> Symbol {
        let product = |a: &Expr, b: &Expr| binary(BinaryOp::Multiply, a.clone(), b.clone());
        let mut re = product(&self.re, &other.re);
        if let (Some(a), Some(b)) = (&self.im, &other.im) {
            re = binary(BinaryOp::Subtract, re, product(a, b));
        }
        let crossed =
            [other.im.map(|b| product(&self.re, &b)), self.im.map(|a| product(&a, &other.re))];
        Symbol { re, im: crossed.into_iter().flatten().reduce(|a, b| binary(BinaryOp::Add, a, b)) }
    }
}

impl Mul<f32> for Symbol {
    type Output = Symbol;

    fn mul(self, factor: f32) -> Symbol {
        self * Symbol::from(constant(factor))
    }
}

pub(super) fn name(name: &str) -> Expr {
    expr(ExprKind::Name(name.into()))
}

fn constant(value: f32) -> Expr {
    call("f32", [Value::Real(value.into()).into()])
}

fn binary(op: BinaryOp, a: Expr, b: Expr) -> Expr {
    expr(ExprKind::Binary(op, a, b))
}

fn call<const N: usize>(function: &str, arguments: [Expr; N]) -> Expr {
    expr(ExprKind::Call(function.into(), arguments.into()))
}

fn expr(kind: ExprKind) -> Expr {
    Expr::new(kind, Span::NONE)
}
