//! Tidemill's expressions, types and reference evaluator.
//!
//! One grammar serves arguments, rates, guards and formulas. This crate knows nothing of graphs.

mod arithmetic;
mod display;
mod error;
mod evaluate;
mod number;
mod operation;
mod operators;
mod routine;
mod signal;
mod span;
mod text;
mod tree;
mod types;
mod typing;
mod value;

pub use error::{EvalError, Fault};
pub use evaluate::{MAX_LIST_DEPTH, MAX_SIZE, Partial};
pub use number::{Number, Overflow};
pub use operation::{OF_COLUMNS, Operation, function_names};
pub use routine::Routine;
pub use signal::{Hertz, Signal};
pub use span::{FileId, Span};
pub use tree::{BinaryOp, Expr, ExprKind, Piece, UnaryOp};
pub use types::{Scalar, Type};
pub use typing::Sort;
pub use value::{FilePath, Value};

/// The name of a node, port, parameter or column. Cheap to clone.
pub type Name = std::sync::Arc<str>;
