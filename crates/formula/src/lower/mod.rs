//! From a typed expression to steps.

mod cast;
mod complex;
mod real;
mod whole;

use std::ops::{Deref, DerefMut};

use tidemill_expr::{
    BinaryOp, Expr, ExprKind, Number, Operation, Overflow, Scalar, UnaryOp, Value,
};

use crate::builder::{Builder, Term};
use crate::program::{Binary, Id, Step, Unary, is_real};

impl Builder {
    /// Adds a formula that [`Expr::typed`] gave, and gives its result. Each of its `names` must be
    /// of the type that it was typed for.
    pub fn formula(&mut self, typed: &Expr, names: &dyn Fn(&str) -> Term) -> Term {
        let reached = self.constant(true.into());
        Lower { builder: self, names, reached, overflow: Overflow::Fail }.expr(typed)
    }
}

struct Lower<'a> {
    builder: &'a mut Builder,
    names: &'a dyn Fn(&str) -> Term,
    /// Whether the evaluator would come to the part in hand. If not, that cannot fail.
    reached: Id,
    overflow: Overflow,
}

impl Lower<'_> {
    fn expr(&mut self, expr: &Expr) -> Term {
        match &*expr.kind {
            ExprKind::Constant(value) => self.number(value.as_number().expect(TYPED)),
            ExprKind::Name(name) | ExprKind::Quoted(name) => (self.names)(name),
            ExprKind::If(condition, yes, no) => {
                let holds = self.expr(condition).re;
                let fails = self.unary(Unary::Not, holds);
                let (yes, no) = (self.when(holds, yes), self.when(fails, no));
                let im = yes.im.zip(no.im).map(|(yes, no)| self.select(holds, yes, no));
                Term { re: self.select(holds, yes.re, no.re), im }
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let left = self.expr(left).re;
                let (op, is_open) = match op {
                    BinaryOp::And => (Binary::And, left),
                    _ => (Binary::Or, self.unary(Unary::Not, left)),
                };
                let right = self.when(is_open, right).re;
                self.binary(op, left, right).into()
            }
            ExprKind::Index(table, index) => {
                let Some(Value::List(items)) = table.as_constant() else { panic!("{TYPED}") };
                let index = self.expr(index).re;
                self.lookup(&items.iter().filter_map(Value::as_number).collect::<Vec<_>>(), index)
            }
            _ => {
                let (operation, outer) = (expr.operation().ok().flatten(), self.overflow);
                if let Some(Operation::Within(overflow)) = operation {
                    self.overflow = overflow;
                }
                let operands: Vec<Term> = expr.children().map(|child| self.expr(child)).collect();
                self.overflow = outer;
                self.apply(operation.expect(TYPED), &operands)
            }
        }
    }

    fn when(&mut self, condition: Id, expr: &Expr) -> Term {
        let outer = self.reached;
        self.reached = self.binary(Binary::And, outer, condition);
        let term = self.expr(expr);
        self.reached = outer;
        term
    }

    fn fail_if(&mut self, condition: Id) {
        let fault = self.builder.binary(Binary::And, self.reached, condition);
        if self.as_whole(fault) != Some(0) {
            self.program.faults.push(fault);
        }
    }

    /// What is left of `wrapped` where it `overflows`, which is at the low end where `is_low`.
    fn resolve(&mut self, wrapped: Id, overflows: Id, is_low: Id) -> Id {
        match self.overflow {
            Overflow::Fail => self.fail_if(overflows),
            Overflow::Wrap => {}
            Overflow::Saturate => {
                let [low, high] = self.ends(wrapped);
                let end = self.select(is_low, low, high);
                return self.select(overflows, end, wrapped);
            }
        }
        wrapped
    }

    /// The least and the greatest number of the type of `a`, which is whole or `f32`.
    fn ends(&mut self, a: Id) -> [Id; 2] {
        let scalar = self.scalar(a);
        match scalar.range() {
            Some((low, high)) => [low, high].map(|end| self.constant(Number::whole(scalar, end))),
            None => [f32::MIN, f32::MAX].map(|end| self.like(a, end.into())),
        }
    }

    fn number(&mut self, number: Number) -> Term {
        let (re, im) = parts(number);
        Term { re: self.constant(re), im: im.map(|im| self.constant(im)) }
    }

    fn lookup(&mut self, items: &[Number], index: Id) -> Term {
        // A negative index becomes a huge one.
        let index = self.convert(index, Scalar::U64);
        let count = self.like(index, items.len() as f64);
        let is_outside = self.binary(Binary::LessOrEqual, count, index);
        self.fail_if(is_outside);
        let mut read = |column: Vec<Number>| {
            let (table, scalar) = (self.program.tables.len(), column.first()?.scalar());
            self.program.tables.push(column.into_iter().map(Number::bits).collect());
            Some(self.push(Step::Lookup(table, index), scalar))
        };
        let re = read(items.iter().map(|&item| parts(item).0).collect()).expect(TYPED);
        Term { re, im: read(items.iter().filter_map(|&item| parts(item).1).collect()) }
    }

    fn apply(&mut self, operation: Operation, operands: &[Term]) -> Term {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        let (a, b) = (first.re, last.re);
        let rest = operands[1..].iter();
        let result = match operation {
            Operation::Within(_) => return first,
            Operation::Sum => {
                let add = Operation::Binary(BinaryOp::Add);
                return rest.fold(first, |sum, &next| self.apply(add, &[sum, next]));
            }
            _ if first.im.or(last.im).is_some() => return self.complex(operation, first, last),
            Operation::Complex => return Term { re: a, im: Some(b) },
            Operation::Cast(Scalar::C32) => {
                let re = self.cast(a, Scalar::F32);
                return Term { re, im: Some(self.like(re, 0.0)) };
            }
            Operation::Cast(to) => self.cast(a, to),
            Operation::Unary(UnaryOp::Not) => self.unary(Unary::Not, a),
            Operation::Binary(op) if op.is_comparison() => self.compare(op, a, b),
            Operation::Min | Operation::Max => {
                rest.fold(a, |best, next| self.extreme(operation, best, next.re))
            }
            Operation::Clamp => {
                let is_reversed = self.binary(Binary::Less, b, operands[1].re);
                self.fail_if(is_reversed);
                let raised = self.extreme(Operation::Max, a, operands[1].re);
                self.extreme(Operation::Min, raised, b)
            }
            Operation::Sign => self.sign(a),
            _ if is_real(self.scalar(a)) => self.real(operation, a, b),
            _ => self.whole(operation, a, b),
        };
        result.into()
    }

    fn compare(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        match op {
            BinaryOp::Equal => self.binary(Binary::Equal, a, b),
            BinaryOp::NotEqual => self.binary(Binary::NotEqual, a, b),
            BinaryOp::Less => self.binary(Binary::Less, a, b),
            BinaryOp::LessOrEqual => self.binary(Binary::LessOrEqual, a, b),
            BinaryOp::Greater => self.binary(Binary::Less, b, a),
            _ => self.binary(Binary::LessOrEqual, b, a),
        }
    }

    fn extreme(&mut self, operation: Operation, best: Id, next: Id) -> Id {
        let beats = if operation == Operation::Min { BinaryOp::Less } else { BinaryOp::Greater };
        let wins = self.compare(beats, next, best);
        let is_nan = self.is_nan(next);
        let wins = self.binary(Binary::Or, wins, is_nan);
        self.select(wins, next, best)
    }

    fn sign(&mut self, a: Id) -> Id {
        let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|value| self.like(a, value));
        let (is_above, is_below) = (self.binary(Binary::Less, zero, a), self.is_negative(a));
        let is_nan = self.is_nan(a);
        let cases = [(is_above, one), (is_below, minus_one), (is_nan, a)];
        cases.into_iter().fold(zero, |other, (holds, sign)| self.select(holds, sign, other))
    }

    fn is_negative(&mut self, a: Id) -> Id {
        self.with(Binary::Less, a, 0.0)
    }

    fn is_nan(&mut self, a: Id) -> Id {
        match self.as_constant(a) {
            None if is_real(self.scalar(a)) => self.binary(Binary::NotEqual, a, a),
            known => self.constant(known.is_some_and(|known| known.parts()[0].is_nan()).into()),
        }
    }
}

const TYPED: &str = "the formula is typed";

fn parts(number: Number) -> (Number, Option<Number>) {
    let [re, im] = number.parts().map(|part| Number::real(Scalar::F32, part));
    if number.scalar() == Scalar::C32 { (re, Some(im)) } else { (number, None) }
}

impl Deref for Lower<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        self.builder
    }
}

impl DerefMut for Lower<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        self.builder
    }
}
