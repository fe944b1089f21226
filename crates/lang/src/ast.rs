//! A file with its shapes checked and its literals read.
//!
//! A loop's body may be visited a million times, and a graph may be built on any thread during a
//! run, so elaboration works on these plain structures rather than on the syntax tree.

use tidemill_expr::{Expr, Name, Span};

#[derive(Default)]
pub(crate) struct File {
    pub imports: Vec<Word>,
    pub params: Vec<Param>,
    pub graphs: Vec<Graph>,
    pub body: Vec<Statement>,
}

/// A name, and where it was written.
#[derive(Clone)]
pub(crate) struct Word {
    pub name: Name,
    pub span: Span,
}

/// A `param`, or an argument in the head of a graph.
pub(crate) struct Param {
    pub name: Word,
    pub is_path: bool,
    pub range: Option<Range>,
    pub default: Option<Expr>,
    pub from: Option<Output>,
    pub span: Span,
}

pub(crate) struct Range {
    pub start: Expr,
    pub end: Expr,
    pub inclusive: bool,
    pub span: Span,
}

pub(crate) struct Graph {
    pub name: Word,
    pub params: Vec<Param>,
    pub inputs: Vec<Word>,
    pub outputs: Vec<Word>,
    pub body: Vec<Statement>,
}

pub(crate) enum Statement {
    Node(Reference, Call),
    Actor(Reference, Call),
    Flag(Box<Flag>),
    Edges(Box<Edges>),
    For(Word, Range, Vec<Statement>),
    /// The first branch whose condition holds, or that has none.
    If(Vec<(Option<Expr>, Vec<Statement>)>, Span),
}

impl Statement {
    /// A span that no other statement has.
    pub fn span(&self) -> Span {
        match self {
            Statement::Node(name, _) | Statement::Actor(name, _) => name.span,
            Statement::Flag(flag) => flag.span,
            Statement::Edges(edges) => edges.span,
            Statement::For(_, range, _) => range.span,
            Statement::If(_, span) => *span,
        }
    }
}

/// `name`, or `name[i][j]`.
pub(crate) struct Reference {
    pub name: Word,
    pub indices: Vec<Expr>,
    pub span: Span,
}

/// `kind(arguments)`.
pub(crate) struct Call {
    pub kind: Word,
    pub arguments: Vec<Argument>,
    pub span: Span,
}

pub(crate) struct Argument {
    pub key: Option<Word>,
    pub value: Expr,
    pub span: Span,
}

/// The output that sets a flag or an integer parameter.
pub(crate) struct Output {
    pub node: Reference,
    pub port: Option<Name>,
    pub span: Span,
}

pub(crate) struct Flag {
    pub name: Word,
    pub modifier: Output,
    pub period: Option<Expr>,
    pub span: Span,
}

pub(crate) struct Edges {
    pub stages: Vec<Stage>,
    pub tokens: Option<Expr>,
    pub init: Option<Expr>,
    pub capacity: Option<Expr>,
    pub guard: Option<Expr>,
    pub span: Span,
}

impl Edges {
    pub fn ends(&self) -> impl Iterator<Item = &End> {
        self.stages.iter().flat_map(|stage| &stage.ends)
    }

    /// How many edges the statement draws.
    pub fn count(&self) -> usize {
        self.stages.windows(2).map(|pair| pair[0].ends.len() * pair[1].ends.len()).sum()
    }
}

/// What stands between two arrows.
pub(crate) struct Stage {
    /// The rates on the arrow before it. `None` inside is `*`.
    pub rates: Option<Box<[Option<Expr>; 2]>>,
    pub ends: Vec<End>,
    pub is_list: bool,
}

pub(crate) struct End {
    pub target: Target,
    pub port: Option<Name>,
    pub span: Span,
}

pub(crate) enum Target {
    Named(Reference),
    InPlace(Call),
}
