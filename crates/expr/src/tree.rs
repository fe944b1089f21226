//! The expression tree.

use std::sync::Arc;

use crate::{Name, Span, Value};

/// An expression and where it was written. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    /// What it computes.
    pub kind: Arc<ExprKind>,
    /// Where it was written.
    pub span: Span,
}

/// The forms of an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A literal, or a part that has been worked out.
    Constant(Value),
    /// A free name.
    Name(Name),
    /// A name in backticks, which never means a parameter or loop variable.
    Quoted(Name),
    /// `[a, b]`.
    List(Vec<Expr>),
    /// `list[index]`.
    Index(Expr, Expr),
    /// `-a` or `!a`.
    Unary(UnaryOp, Expr),
    /// `a + b` and the like.
    Binary(BinaryOp, Expr, Expr),
    /// `if condition { a } else { b }`.
    If(Expr, Expr, Expr),
    /// A maths function or a cast, such as `sqrt(x)` or `f32(n)`.
    Call(Name, Vec<Expr>),
    /// Text with inserts.
    Text(Vec<Piece>),
}

/// A part of a text with inserts.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Characters that stand for themselves.
    Literal(Name),
    /// `{value}` or `{value:format}`.
    Insert {
        /// What is inserted.
        value: Expr,
        /// What follows the colon; empty without one.
        format: Name,
    },
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// `-`
    Negate,
    /// `!`
    Not,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

impl Expr {
    /// An expression of this form, written at `span`.
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Expr { kind: Arc::new(kind), span }
    }

    /// Its value, if it is a constant.
    pub fn as_constant(&self) -> Option<&Value> {
        match &*self.kind {
            ExprKind::Constant(value) => Some(value),
            _ => None,
        }
    }
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Expr::new(ExprKind::Constant(value), Span::NONE)
    }
}
