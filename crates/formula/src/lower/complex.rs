//! Operations on complex numbers, as operations on their parts.

use tidemill_expr::{BinaryOp, Operation, Scalar};

use super::{Lower, TYPED};
use crate::builder::Term;
use crate::program::Binary::{self, *};
use crate::program::{Id, Unary};

impl Lower<'_> {
    /// `z` or `w` may be real where it is a factor, and `w` where it is a divisor.
    pub(super) fn complex(&mut self, operation: Operation, z: Term, w: Term) -> Term {
        let (a, b, c, d) = (z.re, z.im.unwrap_or(z.re), w.re, w.im.unwrap_or(w.re));
        let mut by_parts = |op: Binary| [self.binary(op, a, c), self.binary(op, b, d)];
        let scales = z.im.is_none() || w.im.is_none();
        let [re, im] = match operation {
            Operation::Binary(BinaryOp::Add) => by_parts(Add),
            Operation::Binary(BinaryOp::Subtract) => by_parts(Subtract),
            Operation::Binary(BinaryOp::Multiply) if scales => by_parts(Multiply),
            Operation::Binary(BinaryOp::Divide) if scales => by_parts(Divide),
            Operation::Binary(BinaryOp::Equal) => {
                let [re, im] = by_parts(Equal);
                return self.binary(And, re, im).into();
            }
            Operation::Binary(BinaryOp::NotEqual) => {
                let [re, im] = by_parts(NotEqual);
                return self.binary(Or, re, im).into();
            }
            Operation::Binary(BinaryOp::Multiply) => {
                [self.products(Subtract, [a, c, b, d]), self.products(Add, [a, d, b, c])]
            }
            Operation::Binary(BinaryOp::Divide) => {
                let [a, b, c, d] = [a, b, c, d].map(|part| self.convert(part, Scalar::F64));
                let norm = self.products(Add, [c, c, d, d]);
                [(Add, [a, c, b, d]), (Subtract, [b, c, a, d])].map(|(op, factors)| {
                    let scaled = self.products(op, factors);
                    let part = self.binary(Divide, scaled, norm);
                    self.convert(part, Scalar::F32)
                })
            }
            Operation::Unary(_) => [a, b].map(|part| self.unary(Unary::Negate, part)),
            Operation::Conj => [a, self.unary(Unary::Negate, b)],
            Operation::Exp => {
                let size = self.call("exp", a, a);
                ["cos", "sin"].map(|routine| {
                    let part = self.call(routine, b, b);
                    self.binary(Multiply, size, part)
                })
            }
            Operation::Cast(_) => [a, b],
            Operation::Re => return a.into(),
            Operation::Im => return b.into(),
            Operation::Arg => return self.call("atan2", b, a).into(),
            Operation::Abs => {
                let [a, b] = [a, b].map(|part| self.convert(part, Scalar::F64));
                let norm = self.products(Add, [a, a, b, b]);
                let size = self.unary(Unary::Sqrt, norm);
                return self.convert(size, Scalar::F32).into();
            }
            _ => panic!("{TYPED}"),
        };
        Term { re, im: Some(im) }
    }

    /// `a * b op c * d`.
    fn products(&mut self, op: Binary, [a, b, c, d]: [Id; 4]) -> Id {
        let (left, right) = (self.binary(Multiply, a, b), self.binary(Multiply, c, d));
        self.binary(op, left, right)
    }
}
