//! What each operation does to numbers.

use std::cmp::Ordering;

use crate::number::misfit;
use crate::{BinaryOp, Number, Operation, Overflow, Routine, Scalar, UnaryOp};

type Outcome = Result<Number, String>;

/// Applies `operation` to `operands`, which have the types that it works in.
pub(crate) fn apply(operation: Operation, operands: &[Number], overflow: Overflow) -> Outcome {
    use Operation::*;
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    match operation {
        Within(_) => Ok(a),
        Cast(to) => a.cast(to, overflow),
        Binary(op) if op.is_comparison() => Ok(op.holds(order(a, b)).into()),
        Min => Ok(extreme(Ordering::Less, operands)),
        Max => Ok(extreme(Ordering::Greater, operands)),
        Clamp if order(operands[1], b) == Some(Ordering::Greater) => {
            Err(format!("`clamp` has a lower bound, {}, above its upper bound, {b}", operands[1]))
        }
        Clamp => Ok(extreme(Ordering::Less, &[extreme(Ordering::Greater, &operands[..2]), b])),
        Sum => (operands[1..].iter())
            .try_fold(a, |sum, &next| apply(Binary(BinaryOp::Add), &[sum, next], overflow)),
        _ if a.scalar() == Scalar::C32 || b.scalar() == Scalar::C32 => Ok(complex(operation, a, b)),
        _ => match a.as_whole().zip(b.as_whole()) {
            Some((x, y)) => whole(operation, a.scalar(), x, y, overflow),
            None => Ok(real(operation, a, b)),
        },
    }
}

fn order(a: Number, b: Number) -> Option<Ordering> {
    match a.as_whole().zip(b.as_whole()) {
        Some((x, y)) => Some(x.cmp(&y)),
        None => a.parts().partial_cmp(&b.parts()),
    }
}

/// The first that stands in this relation to all the others, or NaN if any is.
fn extreme(beats: Ordering, numbers: &[Number]) -> Number {
    let better = |best, next| {
        if order(next, best) == Some(beats) || order(next, next).is_none() { next } else { best }
    };
    numbers.iter().copied().reduce(better).expect("at least one number")
}

/// 128 bits hold every result, or else tell that it is too large, so one check at the end will do.
fn whole(operation: Operation, scalar: Scalar, x: i128, y: i128, overflow: Overflow) -> Outcome {
    use BinaryOp::*;
    use Operation::*;
    let written = || match operation {
        Binary(op) => format!("`{x} {} {y}`", op.symbol()),
        Pow => format!("`pow({x}, {y})`"),
        _ => format!("`{}({x})`", operation.name()),
    };
    let times = |x: i128, y| {
        if overflow == Overflow::Wrap { x.wrapping_mul(y) } else { x.saturating_mul(y) }
    };
    let floored = || if y < 0 { (-x).div_euclid(-y) } else { x.div_euclid(y) };
    let bits = scalar.bits();
    let exact = match operation {
        Binary(op @ (FloorDivide | Remainder)) if y == 0 => match (op, overflow) {
            (_, Overflow::Fail) => return Err(format!("{} divides by zero", written())),
            (Remainder, _) => x,
            (_, Overflow::Wrap) => 0,
            (_, Overflow::Saturate) => x.signum() * i128::MAX,
        },
        Binary(ShiftLeft | ShiftRight) if !(0..bits.into()).contains(&y) => {
            return Err(format!("cannot shift by {y} bits; shifts run from 0 to {}", bits - 1));
        }
        Unary(UnaryOp::Not) if scalar == Scalar::Bool => 1 - x,
        Unary(UnaryOp::Not) => return Ok(Number::whole(scalar, !x)),
        Unary(UnaryOp::Negate) => -x,
        Binary(Add) => x + y,
        Binary(Subtract) => x - y,
        Binary(Multiply) => times(x, y),
        Binary(FloorDivide) => floored(),
        Binary(Remainder) => x - y * floored(),
        Binary(BitAnd) => x & y,
        Binary(BitOr) => x | y,
        Binary(BitXor) => x ^ y,
        Binary(ShiftLeft) => x << y,
        Binary(ShiftRight) => x >> y,
        Abs => x.abs(),
        Sign => x.signum(),
        Pow => (0..64).rev().fold(1, |power, bit| {
            times(times(power, power), if y >> bit & 1 == 1 { x } else { 1 })
        }),
        Floor | Ceil | Round | Trunc => x,
        _ => unreachable!("`{}` takes no whole numbers", operation.name()),
    };
    Number::fit(scalar, exact, overflow).ok_or_else(|| misfit(written(), scalar))
}

/// For these operations, rounding an `f64` result gives the same as working in `f32` would.
fn real(operation: Operation, a: Number, b: Number) -> Number {
    use BinaryOp::*;
    use Operation::*;
    let ([x, _], [y, _]) = (a.parts(), b.parts());
    let result = match operation {
        IsNan => return x.is_nan().into(),
        IsFinite => return x.is_finite().into(),
        Complex => return Number::complex(x, y),
        Unary(_) => -x,
        Binary(Add) => x + y,
        Binary(Subtract) => x - y,
        Binary(Multiply) => x * y,
        Binary(Divide) => x / y,
        Abs => x.abs(),
        Sign if x == 0.0 => 0.0,
        Sign => x.signum(),
        Sqrt => x.sqrt(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round(),
        Trunc => x.trunc(),
        _ if a.scalar() == Scalar::F32 => single(operation.name(), x, y),
        _ => (crate::Routine::named(operation.name()).double)(x, y),
    };
    Number::real(a.scalar(), result)
}

fn single(routine: &str, x: f64, y: f64) -> f64 {
    (Routine::named(routine).single)(x as f32, y as f32).into()
}

/// Squares are taken in `f64`, where those of an `f32` neither overflow nor vanish.
fn complex(operation: Operation, z: Number, w: Number) -> Number {
    use BinaryOp::*;
    use Operation::*;
    let ([a, b], [c, d]) = (z.parts(), w.parts());
    let product = |x: f64, y: f64| f64::from(x as f32 * y as f32);
    let part = |real| Number::real(Scalar::F32, real);
    match operation {
        Re => part(a),
        Im => part(b),
        Abs => part((a * a + b * b).sqrt()),
        Arg => part(single("atan2", b, a)),
        Conj => Number::complex(a, -b),
        Unary(_) => Number::complex(-a, -b),
        Exp => {
            let size = single("exp", a, a);
            Number::complex(size * single("cos", b, b), size * single("sin", b, b))
        }
        Binary(Add) => Number::complex(a + c, b + d),
        Binary(Subtract) => Number::complex(a - c, b - d),
        Binary(Multiply) if z.scalar() != Scalar::C32 => Number::complex(a * c, a * d),
        Binary(Multiply) if w.scalar() != Scalar::C32 => Number::complex(a * c, b * c),
        Binary(Multiply) => {
            Number::complex(product(a, c) - product(b, d), product(a, d) + product(b, c))
        }
        Binary(Divide) if w.scalar() != Scalar::C32 => Number::complex(a / c, b / c),
        Binary(Divide) => {
            let norm = c * c + d * d;
            Number::complex((a * c + b * d) / norm, (b * c - a * d) / norm)
        }
        _ => unreachable!("`{}` takes no complex numbers", operation.name()),
    }
}
