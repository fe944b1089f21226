//! Tidemill's typed form of formulas, and their compiler to native code.
//!
//! A [`Circuit`] is one or more [typed](tidemill_expr::Expr::typed) formulas that fire together.
//! It is lowered to a program of simple steps, which becomes a loop in machine code. That loop
//! gives the bits that the reference evaluator would. It stops where the evaluator would fail, and
//! leaves it to say why. This crate knows nothing of graphs.
//!
//! ```
//! use tidemill_expr::{BinaryOp, Expr, ExprKind, Number, Scalar, Sort, Span};
//! use tidemill_formula::{Circuit, Compiled, Delay, Frame, Member, Runner, Source, Target};
//!
//! // A running sum: `x + y`, where `y` is the last result.
//! let [x, y] = ["x", "y"].map(|name| Expr::new(ExprKind::Name(name.into()), Span::NONE));
//! let sum = Expr::new(ExprKind::Binary(BinaryOp::Add, x, y), Span::NONE);
//! let (typed, element) = sum.typed(&|_| Some(Sort::Of(Scalar::U8)))?;
//! let frame = Frame { element, channels: 1, has_opacity: false };
//! let names = vec![("x".into(), Source::Input(0)), ("y".into(), Source::Delay(0))];
//! let circuit = Circuit {
//!     inputs: vec![frame],
//!     parameters: Vec::new(),
//!     delays: vec![Delay { from: 0, initial: vec![Number::whole(element, 0)] }],
//!     members: vec![Member { typed, names, frame, opacity: None }],
//!     outputs: vec![0],
//! };
//!
//! let (mut runner, mut sums) = (Runner::new(Compiled::new(circuit).into()), [0; 4]);
//! let failure = runner.run(0, 4, &[&[1, 2, 3, 250]], &mut [Target::Bytes(&mut sums)]).unwrap_err();
//! assert_eq!((sums, failure.firing), ([1, 3, 6, 0], 3));
//! assert!(failure.error.message.starts_with("`250 + 6` does not fit in `u8`"));
//! # Ok::<(), tidemill_expr::EvalError>(())
//! ```

mod builder;
mod circuit;
mod lower;
mod native;
mod program;
mod runner;
#[cfg(test)]
mod tests;
mod threshold;

pub use circuit::{Circuit, Compiled, Delay, Frame, Member, Source};
pub use native::Target;
pub use runner::{Failure, Runner, evaluate};
