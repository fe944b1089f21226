//! Casts, with their checks.

use tidemill_expr::{Number, Overflow, Scalar};

use super::{Lower, TYPED};
use crate::builder::is_within;
use crate::program::{Binary, Id, Unary, is_real};

impl Lower<'_> {
    pub(super) fn cast(&mut self, a: Id, to: Scalar) -> Id {
        let from = self.scalar(a);
        match (is_real(from), is_real(to)) {
            _ if from == to => a,
            _ if to == Scalar::Bool => self.with(Binary::NotEqual, a, 0.0),
            _ if from == Scalar::Bool => {
                let [yes, no] = [true, false].map(|truth| {
                    self.constant(Number::from(truth).cast(to, Overflow::Fail).expect("0 or 1"))
                });
                self.select(a, yes, no)
            }
            (false, false) => self.narrow(a, to),
            (false, true) => {
                // Vectors convert from `i32` alone.
                let is_small = is_within(self.bounds(a), Scalar::I32);
                let a = self.convert(a, if is_small { Scalar::I32 } else { from });
                self.convert(a, to)
            }
            (true, false) => self.truncate(a, to),
            (true, true) if to == Scalar::F32 => self.demote(a),
            (true, true) => self.convert(a, to),
        }
    }

    fn narrow(&mut self, a: Id, to: Scalar) -> Id {
        let (from, (low, high)) = (self.scalar(a), to.range().expect(TYPED));
        let (least, most) = from.range().expect(TYPED);
        let [low, high] =
            [low.max(least), high.min(most)].map(|end| self.constant(Number::whole(from, end)));
        let (is_low, is_high) =
            (self.binary(Binary::Less, a, low), self.binary(Binary::Less, high, a));
        let (wrapped, overflows) = (self.convert(a, to), self.binary(Binary::Or, is_low, is_high));
        self.resolve(wrapped, overflows, is_low)
    }

    fn truncate(&mut self, a: Id, to: Scalar) -> Id {
        // As in the evaluator, only what fits in an `i64` wraps.
        let whole = if self.overflow == Overflow::Wrap { Scalar::I64 } else { to };
        let (low, high) = whole.range().expect(TYPED);
        let holds = |wide: &Scalar| is_within((low, high), *wide);
        let wide = [Scalar::I32, Scalar::I64].into_iter().find(holds).unwrap_or(Scalar::U64);
        let converted = self.convert(a, wide);
        if self.overflow == Overflow::Saturate {
            return self.narrow(converted, to);
        }
        // These ends are 0 or powers of two, so a real number holds them exactly.
        let (a, low) = (self.unary(Unary::Trunc, a), self.like(a, low as f64));
        let above = self.binary(Binary::LessOrEqual, low, a);
        let below = self.with(Binary::Less, a, (high + 1) as f64);
        let fits = self.binary(Binary::And, above, below);
        let misfits = self.unary(Unary::Not, fits);
        self.fail_if(misfits);
        self.convert(converted, to)
    }

    fn demote(&mut self, a: Id) -> Id {
        let single = self.convert(a, Scalar::F32);
        let size = self.unary(Unary::Abs, single);
        let (was_finite, is_infinite) =
            (self.is_finite(a), self.with(Binary::Equal, size, f64::INFINITY));
        let overflows = self.binary(Binary::And, was_finite, is_infinite);
        let is_low = self.is_negative(single);
        self.resolve(single, overflows, is_low)
    }
}
