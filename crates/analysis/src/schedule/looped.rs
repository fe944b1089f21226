//! Looped sequences, such as `A^2 (B^2 (b ? C) D^2 E^2)^p`.

use std::fmt;

use num_traits::Zero;
use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Span, UnaryOp};

use crate::Term;

/// A sequence of `T`, written with loops and choices.
#[derive(Clone, Debug, PartialEq)]
pub enum Looped<T> {
    /// One item.
    Item(T),
    /// Its parts in turn: `A B`. It may be empty.
    Sequence(Vec<Looped<T>>),
    /// Its body so many times: `(A B)^3`.
    Repeat(Term, Box<Looped<T>>),
    /// The first branch if the condition holds, and else the second: `(b ? A B : B A)`.
    Choice(Condition, Box<[Looped<T>; 2]>),
}

/// A test of flags, or of an integer parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// What must hold.
    pub test: Expr,
    /// A modifier may run ahead, so a flag has no single current value. It has the one that this
    /// actor's next firing sees.
    pub reader: usize,
}

impl<T> Looped<T> {
    /// The sequence of nothing.
    pub const EMPTY: Self = Looped::Sequence(Vec::new());

    /// `parts` in turn, with no sequence directly inside another.
    pub fn sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                // Appending to a long sequence must not copy it.
                Looped::Sequence(inner) if flat.is_empty() => flat = inner,
                Looped::Sequence(inner) => flat.extend(inner),
                part => flat.push(part),
            }
        }
        if flat.len() == 1 { flat.remove(0) } else { Looped::Sequence(flat) }
    }

    /// This, `count` times, with no loop directly inside another.
    pub fn times(self, count: impl Into<Term>) -> Self {
        let count = count.into();
        match self {
            _ if self.is_empty() || count.factor().is_zero() => Self::EMPTY,
            _ if count.is_one() => self,
            Looped::Repeat(inner, body) => Looped::Repeat(&inner * &count, body),
            body => Looped::Repeat(count, Box::new(body)),
        }
    }

    /// A choice, unless its branches are the same.
    pub fn choice(condition: Condition, then: Self, otherwise: Self) -> Self
    where
        T: PartialEq,
    {
        if then == otherwise {
            then
        } else {
            Looped::Choice(condition, Box::new([then, otherwise]))
        }
    }

    /// Whether it is the sequence of nothing.
    pub fn is_empty(&self) -> bool {
        matches!(self, Looped::Sequence(parts) if parts.is_empty())
    }

    /// The same structure, with each item replaced.
    pub fn flat_map<U: PartialEq>(&self, replace: &impl Fn(&T) -> Looped<U>) -> Looped<U> {
        match self {
            Looped::Item(item) => replace(item),
            Looped::Sequence(parts) => {
                Looped::sequence(parts.iter().map(|part| part.flat_map(replace)))
            }
            Looped::Repeat(count, body) => body.flat_map(replace).times(count.clone()),
            Looped::Choice(condition, branches) => {
                let [then, otherwise] = branches.each_ref().map(|part| part.flat_map(replace));
                Looped::choice(condition.clone(), then, otherwise)
            }
        }
    }
}

impl<T: fmt::Display> fmt::Display for Looped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Looped::Item(item) => write!(f, "{item}"),
            Looped::Sequence(parts) => parts.iter().enumerate().try_for_each(|(place, part)| {
                write!(f, "{}{part}", if place == 0 { "" } else { " " })
            }),
            Looped::Repeat(count, body) => {
                let is_bare = matches!(**body, Looped::Item(_) | Looped::Choice(..));
                if is_bare { write!(f, "{body}") } else { write!(f, "({body})") }?;
                write_power(f, &count.to_string())
            }
            Looped::Choice(Condition { test, .. }, branches) => match &**branches {
                [then, otherwise] if otherwise.is_empty() => write!(f, "({test} ? {then})"),
                [then, otherwise] if then.is_empty() => {
                    write!(f, "({} ? {otherwise})", negated(test.clone()))
                }
                [then, otherwise] => write!(f, "({test} ? {then} : {otherwise})"),
            },
        }
    }
}

/// `^p`, or `^(2*p)`.
pub(super) fn write_power(f: &mut fmt::Formatter<'_>, power: &str) -> fmt::Result {
    if power.contains(['*', '+', '-']) { write!(f, "^({power})") } else { write!(f, "^{power}") }
}

/// An expression that stands nowhere in the source.
pub(super) fn written(kind: ExprKind) -> Expr {
    Expr { kind: kind.into(), span: Span::NONE }
}

/// `name`, or `!name` unless it is `on`.
pub(super) fn literal(name: &Name, on: bool) -> Expr {
    let name = written(ExprKind::Name(name.clone()));
    if on { name } else { negated(name) }
}

pub(super) fn both(op: BinaryOp, left: Expr, right: Expr) -> Expr {
    written(ExprKind::Binary(op, left, right))
}

fn negated(test: Expr) -> Expr {
    written(ExprKind::Unary(UnaryOp::Not, test))
}
