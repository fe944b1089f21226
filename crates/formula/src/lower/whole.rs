//! Operations on whole numbers, with their checks.

use tidemill_expr::{BinaryOp, Operation, Overflow, Scalar};

use super::{Lower, TYPED};
use crate::builder::is_within;
use crate::program::Binary::{self, *};
use crate::program::{Id, Step, is_signed};

impl Lower<'_> {
    pub(super) fn whole(&mut self, operation: Operation, a: Id, b: Id) -> Id {
        match operation {
            Operation::Unary(_) => self.negate(a),
            Operation::Binary(BinaryOp::Add) => self.arithmetic(Add, a, b),
            Operation::Binary(BinaryOp::Subtract) => self.arithmetic(Subtract, a, b),
            Operation::Binary(BinaryOp::Multiply) => self.arithmetic(Multiply, a, b),
            Operation::Binary(BinaryOp::FloorDivide) => self.quotient(a, b),
            Operation::Binary(BinaryOp::Remainder) => self.remainder(a, b),
            Operation::Binary(BinaryOp::BitAnd) => self.binary(And, a, b),
            Operation::Binary(BinaryOp::BitOr) => self.binary(Or, a, b),
            Operation::Binary(BinaryOp::BitXor) => self.binary(Xor, a, b),
            Operation::Binary(BinaryOp::ShiftLeft) => self.shift(ShiftLeft, a, b),
            Operation::Binary(BinaryOp::ShiftRight) => self.shift(ShiftRight, a, b),
            Operation::Abs => {
                let (is_negative, zero) = (self.is_negative(a), self.like(a, 0.0));
                let (below, above) =
                    (self.select(is_negative, a, zero), self.select(is_negative, zero, a));
                self.arithmetic(Subtract, above, below)
            }
            Operation::Pow => {
                let (exponent, one) = (self.as_whole(b).expect(TYPED), self.like(a, 1.0));
                (0..128 - exponent.leading_zeros()).rev().fold(one, |power, bit| {
                    let square = self.arithmetic(Multiply, power, power);
                    if exponent >> bit & 1 == 1 {
                        self.arithmetic(Multiply, square, a)
                    } else {
                        square
                    }
                })
            }
            Operation::Floor | Operation::Ceil | Operation::Round | Operation::Trunc => a,
            _ => panic!("{TYPED}"),
        }
    }

    fn negate(&mut self, a: Id) -> Id {
        let zero = self.like(a, 0.0);
        self.arithmetic(Subtract, zero, a)
    }

    fn arithmetic(&mut self, op: Binary, a: Id, b: Id) -> Id {
        let (scalar, wrapped) = (self.scalar(a), self.binary(op, a, b));
        let exact = self.exact_bounds(Step::Binary(op, a, b)).expect("these have bounds");
        if self.overflow == Overflow::Wrap || is_within(exact, scalar) {
            return wrapped;
        }
        let (overflows, is_low) = match (op, is_signed(scalar), wider(scalar)) {
            (Multiply, _, Some(wide)) => {
                let [a, b] = [a, b].map(|factor| self.convert(factor, wide));
                let product = self.binary(Multiply, a, b);
                return self.cast(product, scalar);
            }
            (Multiply, is_signed, None) => {
                let high = self.binary(MultiplyHigh, a, b);
                let fill = if is_signed {
                    self.with(ShiftRight, wrapped, 63.0)
                } else {
                    self.like(a, 0.0)
                };
                (self.binary(NotEqual, high, fill), self.is_negative(high))
            }
            (Add, false, _) => (self.binary(Less, wrapped, a), self.constant(false.into())),
            (_, false, _) => (self.binary(Less, a, b), self.constant(true.into())),
            // The result's sign is not that of `a`, although `b` pushed the same way.
            (_, true, _) => {
                let turned = self.binary(Xor, a, wrapped);
                let pushed = self.binary(Xor, b, if op == Add { wrapped } else { a });
                let both = self.binary(And, turned, pushed);
                (self.is_negative(both), self.is_negative(a))
            }
        };
        self.resolve(wrapped, overflows, is_low)
    }

    fn shift(&mut self, op: Binary, a: Id, count: Id) -> Id {
        let most = self.scalar(a).bits() - 1;
        let most = self.like(count, most.into());
        for is_outside in [self.is_negative(count), self.binary(Less, most, count)] {
            self.fail_if(is_outside);
        }
        let shifted = self.binary(op, a, count);
        if op == ShiftRight {
            return shifted;
        }
        let back = self.binary(ShiftRight, shifted, count);
        let (overflows, is_low) = (self.binary(NotEqual, back, a), self.is_negative(a));
        self.resolve(shifted, overflows, is_low)
    }

    fn quotient(&mut self, a: Id, b: Id) -> Id {
        let Division { quotient, is_by_zero, overflows, .. } = self.divide(a, b);
        let (zero, is_low) = (self.like(a, 0.0), self.is_negative(a));
        let quotient = self.select(is_by_zero, zero, quotient);
        let is_some = self.binary(NotEqual, a, zero);
        let is_endless = self.binary(And, is_by_zero, is_some);
        let quotient = self.resolve(quotient, is_endless, is_low);
        let never = self.constant(false.into());
        self.resolve(quotient, overflows, never)
    }

    fn remainder(&mut self, a: Id, b: Id) -> Id {
        let Division { remainder, is_by_zero, .. } = self.divide(a, b);
        self.select(is_by_zero, a, remainder)
    }

    /// Rounds down. Where the processor would trap, it divides by 1.
    fn divide(&mut self, a: Id, b: Id) -> Division {
        let (is_by_zero, mut overflows) = (self.with(Equal, b, 0.0), self.constant(false.into()));
        if self.overflow == Overflow::Fail {
            self.fail_if(is_by_zero);
        }
        if let Some(power) = self.as_whole(b).filter(|&by| by > 0 && by & (by - 1) == 0) {
            let quotient = self.with(ShiftRight, a, power.ilog2().into());
            let mask = self.with(Subtract, b, 1.0);
            return Division {
                quotient,
                remainder: self.binary(And, a, mask),
                is_by_zero,
                overflows,
            };
        }
        let [zero, one] = [0.0, 1.0].map(|value| self.like(a, value));
        if is_signed(self.scalar(a)) {
            let [least, _] = self.ends(a);
            let (is_least, negates) = (self.binary(Equal, a, least), self.with(Equal, b, -1.0));
            overflows = self.binary(And, is_least, negates);
        }
        let traps = self.binary(Or, is_by_zero, overflows);
        let b = self.select(traps, one, b);
        let truncated = self.binary(Divide, a, b);
        let product = self.binary(Multiply, truncated, b);
        let rest = self.binary(Subtract, a, product);
        let signs = self.binary(Xor, rest, b);
        let (is_inexact, differ) = (self.binary(NotEqual, rest, zero), self.is_negative(signs));
        let rounded_up = self.binary(And, is_inexact, differ);
        let [excess, lack] = [one, b].map(|amount| self.select(rounded_up, amount, zero));
        let quotient = self.binary(Subtract, truncated, excess);
        Division { quotient, remainder: self.binary(Add, rest, lack), is_by_zero, overflows }
    }
}

struct Division {
    quotient: Id,
    remainder: Id,
    is_by_zero: Id,
    /// Whether it is the least number divided by -1.
    overflows: Id,
}

/// The type that holds every product of two.
fn wider(scalar: Scalar) -> Option<Scalar> {
    use Scalar::*;
    let pairs = [(U8, U16), (U16, U32), (U32, U64), (I8, I16), (I16, I32), (I32, I64)];
    pairs.into_iter().find(|(narrow, _)| *narrow == scalar).map(|(_, wide)| wide)
}
