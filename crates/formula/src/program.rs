//! The form that every back end reads.
//!
//! It has no branches, no complex numbers and no step that can fail. Both sides of a choice are
//! worked out, and an overflow is a truth value like any other. So a back end has few steps to
//! learn, and can run each on many tokens at once.

use smallvec::{SmallVec, smallvec};
use tidemill_expr::{Number, Routine, Scalar};

/// What one firing computes.
#[derive(Debug, Default)]
pub(crate) struct Program {
    /// Each after its operands, with its type, which is never `c32`.
    pub steps: Vec<(Step, Scalar)>,
    pub inputs: Vec<Stream>,
    pub outputs: Vec<Stream>,
    /// How many numbers are kept outside the loop: parameters, and delayed tokens.
    pub cells: usize,
    pub tables: Vec<Box<[u64]>>,
    /// If any of these is true, the firing fails and changes nothing.
    pub faults: Vec<Id>,
    /// What goes to the outputs, in the order of its places.
    pub stores: Vec<(Place, Id)>,
    /// What goes to cells, for the next firing.
    pub updates: Vec<(Place, Id)>,
}

/// The place of a step in its program.
pub(crate) type Id = usize;

/// The layout of an input or output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stream {
    /// The type of each part of a token. A complex sample is two parts.
    pub part: Scalar,
    pub parts: usize,
}

/// A part of a stream's token, or of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub index: usize,
    pub part: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Constant(Number),
    Input(Place),
    Cell(Place),
    Unary(Unary, Id),
    /// Its operands are of one type.
    Binary(Binary, Id, Id),
    Select(Id, Id, Id),
    /// As Rust's `as`, and never from or to `bool`. A real becomes only `i32`, `i64` or `u64`.
    Convert(Id),
    Call(&'static Routine, Id, Id),
    /// An item of a table, at a `u64` index. Past the end it is the last item.
    Lookup(usize, Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Not,
    Negate,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
}

/// On whole numbers these wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Subtract,
    Multiply,
    /// The upper half of the product.
    MultiplyHigh,
    /// A whole quotient is rounded towards zero, and always exists.
    Divide,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

impl Program {
    /// Whether a firing can fail.
    pub fn can_fail(&self) -> bool {
        !self.faults.is_empty()
    }

    /// For each step, whether anything comes of it.
    pub fn live(&self) -> Vec<bool> {
        let mut live = vec![false; self.steps.len()];
        let results = self.stores.iter().chain(&self.updates).map(|(_, id)| id);
        results.chain(&self.faults).for_each(|&id| live[id] = true);
        for (id, (step, _)) in self.steps.iter().enumerate().rev() {
            if live[id] {
                step.operands().into_iter().for_each(|operand| live[operand] = true);
            }
        }
        live
    }

    /// For each step, whether it may differ from one firing to the next.
    pub fn varying(&self) -> Vec<bool> {
        let mut varying = Vec::with_capacity(self.steps.len());
        for (step, _) in &self.steps {
            varying.push(match step {
                Step::Input(_) => true,
                Step::Cell(place) => self.updates.iter().any(|(updated, _)| updated == place),
                _ => step.operands().into_iter().any(|operand| varying[operand]),
            });
        }
        varying
    }

    pub fn scalar(&self, id: Id) -> Scalar {
        self.steps[id].1
    }
}

impl Stream {
    pub fn token_bytes(self) -> usize {
        self.parts * self.part.bytes()
    }
}

impl Step {
    pub fn operands(self) -> SmallVec<[Id; 3]> {
        match self {
            Step::Constant(_) | Step::Input(_) | Step::Cell(_) => smallvec![],
            Step::Unary(_, a) | Step::Convert(a) | Step::Lookup(_, a) => smallvec![a],
            Step::Binary(_, a, b) | Step::Call(_, a, b) => smallvec![a, b],
            Step::Select(a, b, c) => smallvec![a, b, c],
        }
    }
}

pub(crate) fn is_real(scalar: Scalar) -> bool {
    scalar.range().is_none()
}

pub(crate) fn is_signed(scalar: Scalar) -> bool {
    scalar.range().is_some_and(|(low, _)| low < 0)
}
