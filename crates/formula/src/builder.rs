//! Puts a program together.
//!
//! It tracks the bounds of every whole number. A test that those decide is a constant, so checks
//! that cannot fail, as in `255 - x` on `u8`, leave nothing behind.

use std::collections::HashMap;

use tidemill_expr::{Number, Scalar};

use crate::program::{Binary, Id, Place, Program, Step, Stream, Unary, is_real};

/// A [`Program`] under way.
#[derive(Default)]
pub(crate) struct Builder {
    pub program: Program,
    known: HashMap<(Step, Scalar), Id>,
    bounds: Vec<Option<Bounds>>,
}

/// The least and the greatest that a whole number can be.
pub(crate) type Bounds = (i128, i128);

/// One sample of a firing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub re: Id,
    /// Only a complex sample has it.
    pub im: Option<Id>,
}

impl Term {
    fn parts(self) -> impl Iterator<Item = Id> {
        std::iter::once(self.re).chain(self.im)
    }
}

impl From<Id> for Term {
    fn from(re: Id) -> Self {
        Term { re, im: None }
    }
}

impl Builder {
    /// Adds an input, and gives the sample of each of its channels.
    pub fn input(&mut self, element: Scalar, channels: usize) -> Vec<Term> {
        let (index, Stream { part, parts }) = (self.program.inputs.len(), layout(element));
        self.program.inputs.push(Stream { part, parts: parts * channels });
        let sample = |channel| self.term(element, Step::Input, index, channel * parts);
        (0..channels).map(sample).collect()
    }

    /// Adds a cell, and gives what it holds. It is a parameter unless it is [updated](Self::update).
    pub fn cell(&mut self, element: Scalar) -> Term {
        self.program.cells += 1;
        self.term(element, Step::Cell, self.program.cells - 1, 0)
    }

    /// Has `cell` hold `next`, which is of its type, in the next firing.
    pub fn update(&mut self, cell: Term, next: Term) {
        for (cell, next) in cell.parts().zip(next.parts()) {
            let (Step::Cell(place), scalar) = self.program.steps[cell] else {
                panic!("only a cell can be updated");
            };
            assert_eq!(scalar, self.scalar(next));
            self.program.updates.push((place, next));
        }
    }

    /// Adds an output, with these samples, of one type, for its channels.
    pub fn output(&mut self, channels: &[Term]) {
        let (index, scalar) = (self.program.outputs.len(), self.scalar(channels[0].re));
        let parts: Vec<Id> = channels.iter().flat_map(|sample| sample.parts()).collect();
        self.program.outputs.push(Stream { part: scalar, parts: parts.len() });
        for (part, mut id) in parts.into_iter().enumerate() {
            assert_eq!(scalar, self.scalar(id));
            // Which NaN an instruction passes on depends on the order of its operands, and that
            // may differ between a loop's body and its tail.
            if is_real(scalar) {
                let (is_nan, nan) =
                    (self.binary(Binary::NotEqual, id, id), self.like(id, f64::NAN));
                id = self.select(is_nan, nan, id);
            }
            self.program.stores.push((Place { index, part }, id));
        }
    }

    /// The whole program.
    pub fn finish(self) -> Program {
        self.program
    }

    fn term(&mut self, element: Scalar, step: fn(Place) -> Step, index: usize, at: usize) -> Term {
        let Stream { part: scalar, parts } = layout(element);
        let mut read = |part| self.push(step(Place { index, part }), scalar);
        Term { re: read(at), im: (parts == 2).then(|| read(at + 1)) }
    }

    pub fn scalar(&self, id: Id) -> Scalar {
        self.program.scalar(id)
    }

    pub fn bounds(&self, id: Id) -> Bounds {
        self.bounds[id].expect("a whole number")
    }

    pub fn as_constant(&self, id: Id) -> Option<Number> {
        if let Step::Constant(number) = self.program.steps[id].0 { Some(number) } else { None }
    }

    pub fn as_whole(&self, id: Id) -> Option<i128> {
        self.as_constant(id)?.as_whole()
    }

    pub fn constant(&mut self, number: Number) -> Id {
        self.push(Step::Constant(number), number.scalar())
    }

    /// A constant of the type of `model`.
    pub fn like(&mut self, model: Id, value: f64) -> Id {
        match self.scalar(model) {
            scalar if is_real(scalar) => self.constant(Number::real(scalar, value)),
            scalar => self.constant(Number::whole(scalar, value as i128)),
        }
    }

    pub fn unary(&mut self, op: Unary, a: Id) -> Id {
        self.push(Step::Unary(op, a), self.scalar(a))
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        use Binary::*;
        let scalar = self.scalar(a);
        assert_eq!(scalar, self.scalar(b), "the formula is typed");
        let neutral = match op {
            And if scalar == Scalar::Bool => Some(1),
            Or => Some(0),
            _ => None,
        };
        match op {
            _ if neutral.is_some() && self.as_whole(a) == neutral => b,
            _ if neutral.is_some() && self.as_whole(b) == neutral => a,
            Equal | NotEqual | Less | LessOrEqual => {
                self.push(Step::Binary(op, a, b), Scalar::Bool)
            }
            _ => self.push(Step::Binary(op, a, b), scalar),
        }
    }

    /// `a op value`.
    pub fn with(&mut self, op: Binary, a: Id, value: f64) -> Id {
        let b = self.like(a, value);
        self.binary(op, a, b)
    }

    pub fn select(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        match self.as_whole(condition) {
            Some(0) => no,
            Some(_) => yes,
            None => self.push(Step::Select(condition, yes, no), self.scalar(yes)),
        }
    }

    pub fn convert(&mut self, a: Id, to: Scalar) -> Id {
        if self.scalar(a) == to { a } else { self.push(Step::Convert(a), to) }
    }

    pub fn push(&mut self, mut step: Step, scalar: Scalar) -> Id {
        let bounds = scalar.range().map(|all| {
            self.exact_bounds(step).filter(|exact| is_within(*exact, scalar)).unwrap_or(all)
        });
        if let Some((only, _)) = bounds.filter(|(low, high)| low == high) {
            step = Step::Constant(Number::whole(scalar, only));
        }
        *self.known.entry((step, scalar)).or_insert_with(|| {
            self.program.steps.push((step, scalar));
            self.bounds.push(bounds);
            self.bounds.len() - 1
        })
    }

    /// The bounds that a step would have if it did not wrap, where they are easy to tell.
    pub fn exact_bounds(&self, step: Step) -> Option<Bounds> {
        let truth = |always: bool, never: bool| Some((always.into(), (!never).into()));
        let (op, (a, b), (c, d)) = match step {
            Step::Constant(number) => return number.as_whole().map(|only| (only, only)),
            Step::Convert(a) => return self.bounds[a],
            Step::Unary(Unary::Not, a) if self.scalar(a) == Scalar::Bool => {
                return self.bounds[a].map(|(low, high)| (1 - high, 1 - low));
            }
            Step::Select(_, yes, no) => {
                let (yes, no) = self.bounds[yes].zip(self.bounds[no])?;
                return Some((yes.0.min(no.0), yes.1.max(no.1)));
            }
            Step::Binary(op, left, right) => (op, self.bounds[left]?, self.bounds[right]?),
            _ => return None,
        };
        match op {
            Binary::Add => Some((a + c, b + d)),
            Binary::Subtract => Some((a - d, b - c)),
            Binary::Multiply => {
                let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y));
                corners.into_iter().min().zip(corners.into_iter().max())
            }
            Binary::And => [(a, b), (c, d)]
                .into_iter()
                .filter_map(|(low, high)| (low >= 0).then_some((0, high)))
                .min(),
            Binary::ShiftRight if c == d && (0..64).contains(&c) => Some((a >> c, b >> c)),
            Binary::Less => truth(b < c, a >= d),
            Binary::LessOrEqual => truth(b <= c, a > d),
            Binary::Equal => truth(false, b < c || d < a),
            _ => None,
        }
    }
}

pub(crate) fn is_within((low, high): Bounds, scalar: Scalar) -> bool {
    scalar.range().is_some_and(|(least, most)| least <= low && high <= most)
}

/// That of one sample.
fn layout(element: Scalar) -> Stream {
    match element {
        Scalar::C32 => Stream { part: Scalar::F32, parts: 2 },
        part => Stream { part, parts: 1 },
    }
}
