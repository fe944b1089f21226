//! Arithmetic that is written once, and both runs on samples and spells itself out as a formula.

use std::ops::{Add, Mul};

use tidemill_expr::{BinaryOp, Expr, ExprKind, Span, Value};

/// What combines with a `B`: a sample, or a [`Symbol`].
pub(super) trait Number<B = Self>:
    Sized + Add<B, Output = Self> + Mul<B, Output = Self> + Mul<f32, Output = Self>
{
}

impl<A, B> Number<B> for A where A: Add<B, Output = A> + Mul<B, Output = A> + Mul<f32, Output = A> {}

/// A number that records what is done to it.
pub(super) struct Symbol(pub Expr);

impl Symbol {
    /// The sample on an input.
    pub fn input(name: &str) -> Symbol {
        Symbol::of(ExprKind::Name(name.into()))
    }

    /// The sample on one of the edges into a variadic input.
    pub fn edge(name: &str, edge: usize) -> Symbol {
        Symbol::of(ExprKind::Index(Symbol::input(name).0, Value::Int(edge as i64).into()))
    }

    fn of(kind: ExprKind) -> Symbol {
        Symbol(Expr::new(kind, Span::NONE))
    }
}

impl Add for Symbol {
    type Output = Symbol;

    fn add(self, other: Symbol) -> Symbol {
        Symbol::of(ExprKind::Binary(BinaryOp::Add, self.0, other.0))
    }
}

impl Mul for Symbol {
    type Output = Symbol;

    fn mul(self, other: Symbol) -> Symbol {
        Symbol::of(ExprKind::Binary(BinaryOp::Multiply, self.0, other.0))
    }
}

impl Mul<f32> for Symbol {
    type Output = Symbol;

    fn mul(self, factor: f32) -> Symbol {
        self * Symbol::of(ExprKind::Call("f32".into(), vec![Value::Real(factor.into()).into()]))
    }
}
