//! Tidemill's expressions, types and reference evaluator.
//!
//! One grammar serves arguments, rates, guards and formulas. This crate knows nothing of graphs.

mod span;
mod tree;
mod types;
mod value;

pub use span::{FileId, Span};
pub use tree::{BinaryOp, Expr, ExprKind, Piece, UnaryOp};
pub use types::{Scalar, Type};
pub use value::{FilePath, Value};

/// The name of a node, port, parameter or column. Cheap to clone.
pub type Name = std::sync::Arc<str>;
