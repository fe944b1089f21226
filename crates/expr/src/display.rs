//! Expressions as they would be typed.

use std::fmt::{self, Write};

use crate::{Expr, ExprKind, Piece, Scalar, Value};

/// Binding strengths above those of every [`BinaryOp`](crate::BinaryOp).
const PREFIX: u8 = u8::MAX - 1;
const ATOM: u8 = u8::MAX;

/// Writes the expression as it would be typed, with only the brackets that it needs.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.kind {
            ExprKind::Constant(value) => write!(f, "{value}"),
            ExprKind::Name(name) => f.write_str(name),
            ExprKind::Quoted(name) => write!(f, "`{name}`"),
            ExprKind::List(items) => write!(f, "[{}]", commas(items)),
            ExprKind::Index(list, index) => write!(f, "{}[{index}]", operand(list, ATOM)),
            ExprKind::Unary(op, inner) => write!(f, "{}{}", op.symbol(), operand(inner, PREFIX)),
            ExprKind::Binary(op, left, right) => {
                let left = operand(left, op.precedence() + u8::from(op.is_comparison()));
                write!(f, "{left} {} {}", op.symbol(), operand(right, op.precedence() + 1))
            }
            ExprKind::If(test, yes, no) => write!(f, "if {test} {{ {yes} }} else {{ {no} }}"),
            ExprKind::Call(name, arguments) => write!(f, "{name}({})", commas(arguments)),
            ExprKind::Text(pieces) => {
                f.write_char('"')?;
                for piece in pieces {
                    match piece {
                        Piece::Literal(literal) => escape(literal, f)?,
                        Piece::Insert { value, format } if format.is_empty() => {
                            write!(f, "{{{value}}}")?;
                        }
                        Piece::Insert { value, format } => write!(f, "{{{value}:{format}}}")?,
                    }
                }
                f.write_char('"')
            }
        }
    }
}

/// `expr`, in brackets if it binds less tightly than `least`.
fn operand(expr: &Expr, least: u8) -> impl fmt::Display {
    let strength = match &*expr.kind {
        ExprKind::Binary(op, ..) => op.precedence(),
        ExprKind::Unary(..) => PREFIX,
        ExprKind::Constant(value) if value.as_real().is_some_and(f64::is_sign_negative) => PREFIX,
        _ => ATOM,
    };
    fmt::from_fn(
        move |f| if strength < least { write!(f, "({expr})") } else { write!(f, "{expr}") },
    )
}

fn commas(items: &[impl fmt::Display]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let mut items = items.iter();
        items.next().map(|first| write!(f, "{first}")).transpose()?;
        items.try_for_each(|item| write!(f, ", {item}"))
    })
}

fn escape(text: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    text.chars().try_for_each(|c| match c {
        '{' | '}' => write!(f, "{c}{c}"),
        '"' | '\\' => write!(f, "\\{c}"),
        _ if c.is_control() && c != '\0' => write!(f, "{}", c.escape_debug()),
        _ => f.write_char(c),
    })
}

/// Writes the value as it would be typed.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut quoted = |text: &str| {
            f.write_char('"')?;
            escape(text, f)?;
            f.write_char('"')
        };
        match self {
            Value::Text(text) => quoted(text),
            Value::Path(path) => quoted(&path.written.to_string_lossy()),
            Value::Bool(truth) => write!(f, "{truth}"),
            Value::Int(whole) => write!(f, "{whole}"),
            Value::Real(real) => write!(f, "{real:?}"),
            Value::Number(number) => match (number.scalar(), number.plain()) {
                (Scalar::C32, _) => write!(f, "{number}"),
                // No literal is that large.
                (_, Value::Number(_)) => write!(f, "wrap(u64({}))", number.bits() as i64),
                (scalar, _) => write!(f, "{scalar}({number})"),
            },
            Value::List(items) => write!(f, "[{}]", commas(items)),
        }
    }
}
