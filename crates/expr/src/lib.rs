//! Tidemill's expressions, types and reference evaluator.
//!
//! One grammar serves arguments, rates, guards and formulas. This crate knows nothing of graphs.

mod display;
mod error;
mod evaluate;
mod functions;
mod operators;
mod signal;
mod span;
mod text;
mod tree;
mod types;
mod value;

pub use error::{EvalError, Fault};
pub use evaluate::{MAX_LIST_DEPTH, MAX_SIZE, Partial};
pub use functions::function_names;
pub use signal::{Hertz, Signal};
pub use span::{FileId, Span};
pub use tree::{BinaryOp, Expr, ExprKind, Piece, UnaryOp};
pub use types::{Scalar, Type};
pub use value::{FilePath, Value};

/// The name of a node, port, parameter or column. Cheap to clone.
pub type Name = std::sync::Arc<str>;
