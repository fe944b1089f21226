//! Operations on real numbers.

use tidemill_expr::{BinaryOp, Operation, Routine};

use super::Lower;
use crate::program::{Binary, Id, Step, Unary};

impl Lower<'_> {
    pub(super) fn real(&mut self, operation: Operation, a: Id, b: Id) -> Id {
        let known = self.as_constant(b).map(|number| number.parts()[0]);
        match operation {
            Operation::Unary(_) => self.unary(Unary::Negate, a),
            Operation::Binary(BinaryOp::Add) => self.binary(Binary::Add, a, b),
            Operation::Binary(BinaryOp::Subtract) => self.binary(Binary::Subtract, a, b),
            Operation::Binary(BinaryOp::Multiply) => self.binary(Binary::Multiply, a, b),
            Operation::Binary(BinaryOp::Divide) => match known.filter(|&by| inverts_exactly(by)) {
                Some(divisor) => self.with(Binary::Multiply, a, divisor.recip()),
                None => self.binary(Binary::Divide, a, b),
            },
            Operation::Pow if known == Some(2.0) => self.binary(Binary::Multiply, a, a),
            Operation::Abs => self.unary(Unary::Abs, a),
            Operation::Sqrt => self.unary(Unary::Sqrt, a),
            Operation::Floor => self.unary(Unary::Floor, a),
            Operation::Ceil => self.unary(Unary::Ceil, a),
            Operation::Trunc => self.unary(Unary::Trunc, a),
            Operation::Round => self.round(a),
            Operation::IsNan => self.is_nan(a),
            Operation::IsFinite => self.is_finite(a),
            _ => self.call(operation.name(), a, b),
        }
    }

    pub(super) fn call(&mut self, routine: &str, a: Id, b: Id) -> Id {
        let scalar = self.scalar(a);
        self.push(Step::Call(Routine::named(routine), a, b), scalar)
    }

    pub(super) fn is_finite(&mut self, a: Id) -> Id {
        let size = self.unary(Unary::Abs, a);
        self.with(Binary::Less, size, f64::INFINITY)
    }

    /// Halves go away from zero, where the processor would take them to the even side.
    fn round(&mut self, a: Id) -> Id {
        let whole = self.unary(Unary::Trunc, a);
        let fraction = self.binary(Binary::Subtract, a, whole);
        let fraction = self.unary(Unary::Abs, fraction);
        let stays = self.with(Binary::Less, fraction, 0.5);
        let is_negative = self.is_negative(a);
        let [down, up] = [-1.0, 1.0].map(|step| self.with(Binary::Add, whole, step));
        let away = self.select(is_negative, down, up);
        self.select(stays, whole, away)
    }
}

/// Whether it is a power of two whose inverse even an `f32` holds.
fn inverts_exactly(divisor: f64) -> bool {
    divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs())
}
