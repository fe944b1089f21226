//! The expression tree.

use std::cmp::Ordering;
use std::collections::HashSet;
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
    /// `list[index]`. With text for an index, it is `value.part`.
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

impl UnaryOp {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            UnaryOp::Negate => "-",
            UnaryOp::Not => "!",
        }
    }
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

/// Each operator, how it is written and its precedence, in the order of the enum.
const BINARY_OPS: [(BinaryOp, &str, u8); 19] = [
    (BinaryOp::Add, "+", 8),
    (BinaryOp::Subtract, "-", 8),
    (BinaryOp::Multiply, "*", 9),
    (BinaryOp::Divide, "/", 9),
    (BinaryOp::FloorDivide, "//", 9),
    (BinaryOp::Remainder, "%", 9),
    (BinaryOp::BitAnd, "&", 6),
    (BinaryOp::BitOr, "|", 4),
    (BinaryOp::BitXor, "^", 5),
    (BinaryOp::ShiftLeft, "<<", 7),
    (BinaryOp::ShiftRight, ">>", 7),
    (BinaryOp::Equal, "==", 3),
    (BinaryOp::NotEqual, "!=", 3),
    (BinaryOp::Less, "<", 3),
    (BinaryOp::LessOrEqual, "<=", 3),
    (BinaryOp::Greater, ">", 3),
    (BinaryOp::GreaterOrEqual, ">=", 3),
    (BinaryOp::And, "&&", 2),
    (BinaryOp::Or, "||", 1),
];

impl BinaryOp {
    /// The operator that is written so.
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        BINARY_OPS.iter().find(|(_, known, _)| *known == symbol).map(|(op, ..)| *op)
    }

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        BINARY_OPS[self as usize].1
    }

    /// How tightly it binds, from 1 upwards. The order is Rust's.
    pub fn precedence(self) -> u8 {
        BINARY_OPS[self as usize].2
    }

    /// Whether it is one of `== != < <= > >=`, which do not chain.
    pub fn is_comparison(self) -> bool {
        self.precedence() == BinaryOp::Equal.precedence()
    }

    /// Whether this comparison holds for operands in this `order`, which NaN does not have.
    pub(crate) fn holds(self, order: Option<Ordering>) -> bool {
        use BinaryOp::*;
        match order {
            Some(Ordering::Less) => matches!(self, Less | LessOrEqual | NotEqual),
            Some(Ordering::Equal) => matches!(self, LessOrEqual | Equal | GreaterOrEqual),
            Some(Ordering::Greater) => matches!(self, Greater | GreaterOrEqual | NotEqual),
            None => self == NotEqual,
        }
    }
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

    /// Its free names, plain or in backticks, each once and where it first appears.
    pub fn free_names(&self) -> Vec<(Name, Span)> {
        let (mut names, mut seen) = (Vec::new(), HashSet::new());
        let mut waiting = vec![self];
        while let Some(expr) = waiting.pop() {
            if let ExprKind::Name(name) | ExprKind::Quoted(name) = &*expr.kind
                && !expr.is_pi()
                && seen.insert(name)
            {
                names.push((name.clone(), expr.span));
            }
            waiting.extend(expr.children().rev());
        }
        names
    }

    /// Its operands, in the order written.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Expr> {
        let (few, many, pieces): (_, &[Expr], &[Piece]) = match &*self.kind {
            ExprKind::Constant(_) | ExprKind::Name(_) | ExprKind::Quoted(_) => {
                ([None; 3], &[], &[])
            }
            ExprKind::Unary(_, a) => ([Some(a), None, None], &[], &[]),
            ExprKind::Index(a, b) | ExprKind::Binary(_, a, b) => {
                ([Some(a), Some(b), None], &[], &[])
            }
            ExprKind::If(a, b, c) => ([Some(a), Some(b), Some(c)], &[], &[]),
            ExprKind::List(items) | ExprKind::Call(_, items) => ([None; 3], items, &[]),
            ExprKind::Text(pieces) => ([None; 3], &[], pieces),
        };
        let inserts = pieces.iter().filter_map(|piece| match piece {
            Piece::Insert { value, .. } => Some(value),
            Piece::Literal(_) => None,
        });
        few.into_iter().flatten().chain(many).chain(inserts)
    }

    /// The same form with other operands. Those that `children` runs short of stay as they are.
    #[must_use]
    pub fn with_children(&self, children: impl IntoIterator<Item = Expr>) -> Expr {
        let mut kind = ExprKind::clone(&self.kind);
        let slots: Vec<&mut Expr> = match &mut kind {
            ExprKind::Constant(_) | ExprKind::Name(_) | ExprKind::Quoted(_) => Vec::new(),
            ExprKind::Unary(_, a) => vec![a],
            ExprKind::Index(a, b) | ExprKind::Binary(_, a, b) => vec![a, b],
            ExprKind::If(a, b, c) => vec![a, b, c],
            ExprKind::List(items) | ExprKind::Call(_, items) => items.iter_mut().collect(),
            ExprKind::Text(pieces) => (pieces.iter_mut())
                .filter_map(|piece| match piece {
                    Piece::Insert { value, .. } => Some(value),
                    Piece::Literal(_) => None,
                })
                .collect(),
        };
        slots.into_iter().zip(children).for_each(|(slot, child)| *slot = child);
        Expr::new(kind, self.span)
    }

    pub(crate) fn is_pi(&self) -> bool {
        matches!(&*self.kind, ExprKind::Name(name) if &**name == "pi")
    }
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Expr::new(ExprKind::Constant(value), Span::NONE)
    }
}
