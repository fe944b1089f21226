//! Flags, and the guards that are made of them.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use tidemill_expr::{BinaryOp, Expr, ExprKind, UnaryOp};

use super::Flow;

/// A condition for [`Stream::when`](crate::Stream::when): a flag, or several joined by `!`, `&`,
/// `|` and `^`.
#[derive(Clone, Copy)]
pub struct Flag<'f> {
    pub(super) flow: &'f Flow,
    pub(super) condition: usize,
}

impl Flag<'_> {
    fn expr(self) -> Expr {
        self.flow.draft().conditions[self.condition].clone()
    }

    #[track_caller]
    fn derive(self, kind: ExprKind) -> Self {
        let mut draft = self.flow.draft();
        let span = draft.here();
        Flag { condition: draft.add_condition(Expr::new(kind, span)), ..self }
    }
}

impl Not for Flag<'_> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.derive(ExprKind::Unary(UnaryOp::Not, self.expr()))
    }
}

macro_rules! operators {
    ($($name:ident, $method:ident, $op:ident;)*) => {
        $(impl $name for Flag<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Self) -> Self {
                self.flow.must_be(other.flow);
                self.derive(ExprKind::Binary(BinaryOp::$op, self.expr(), other.expr()))
            }
        })*
    };
}

operators! {
    BitAnd, bitand, And;
    BitOr, bitor, Or;
    BitXor, bitxor, NotEqual;
}
