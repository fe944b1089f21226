//! The lossless syntax tree.
//!
//! Parsing always gives a tree, and the tree's text is the file's, byte for byte. A node's range
//! starts and ends at a token that means something: spaces and comments around it belong to its
//! parent. A statement with a mistake keeps the parts that were read, and what could not be read
//! follows it in an [`Error`](SyntaxKind::Error) node.
//!
//! ```
//! use tidemill_expr::FileId;
//! use tidemill_lang::syntax::{SyntaxKind, parse};
//!
//! let text = "a => b  # a slip\nb -> c\n";
//! let parsed = parse(text, FileId(0));
//! assert_eq!(parsed.tree().to_string(), text);
//! assert_eq!(parsed.tree().last_child().unwrap().kind(), SyntaxKind::Edges);
//! assert_eq!(parsed.diagnostics.len(), 1);
//! ```

mod expressions;
mod kind;
mod lexer;
pub(crate) mod literal;
mod parser;
mod slips;
mod statements;

use rowan::GreenNode;
use tidemill_expr::FileId;
use tidemill_graph::Diagnostic;

pub use kind::{Flow, SyntaxKind};
use parser::Parser;
pub(crate) use slips::slashes_for_comment;

/// A node of the tree.
pub type SyntaxNode = rowan::SyntaxNode<Flow>;
/// A leaf of the tree.
pub type SyntaxToken = rowan::SyntaxToken<Flow>;

/// A tree, and the mistakes in it.
#[derive(Clone, Debug)]
pub struct Parse {
    green: GreenNode,
    /// At most one for each statement, in the file's order.
    pub diagnostics: Vec<Diagnostic>,
}

impl Parse {
    /// The root, of kind [`File`](SyntaxKind::File).
    pub fn tree(&self) -> SyntaxNode {
        SyntaxNode::new_root(self.green.clone())
    }
}

/// Parses a file. Text past the limit on size is not read, and gives an empty tree.
pub fn parse(text: &str, file: FileId) -> Parse {
    Parser::run(text, file, Parser::statements)
}

/// Parses text that should be one expression.
pub(crate) fn parse_expression(text: &str, file: FileId) -> Parse {
    Parser::run(text, file, |parser| {
        if parser.expression().and_then(|_| parser.end_of_statement()).is_ok() {
            let _ = parser.expect_kind(SyntaxKind::End, "nothing more");
        }
    })
}
