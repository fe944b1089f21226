//! The kinds of tokens and nodes.

macro_rules! kinds {
    ($($(#[$docs:meta])* $kind:ident,)*) => {
        /// What a token or node is. Symbols and keywords are told apart by their text.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum SyntaxKind {
            $($(#[$docs])* $kind,)*
        }

        const KINDS: &[SyntaxKind] = &[$(SyntaxKind::$kind,)*];
    };
}

kinds! {
    /// Spaces, tabs or a byte order mark.
    Whitespace,
    /// One line ending.
    Newline,
    /// From `#` to the end of the line.
    Comment,
    /// A name.
    Name,
    /// A word in a place where it is a keyword.
    Keyword,
    /// A name in backticks.
    Quoted,
    /// A number.
    Number,
    /// `r"..."`.
    RawText,
    /// The `"` at either end of a [`Text`](Self::Text).
    Quote,
    /// Characters in a text that stand for themselves.
    Characters,
    /// `\n`, `{{` and the like.
    Escape,
    /// The `{` of an insert.
    InsertOpen,
    /// The `:04` of an insert.
    InsertFormat,
    /// The `}` of an insert.
    InsertClose,
    /// `(`, `[`, `{` or `-[`.
    Open,
    /// `)`, `]` or `}`.
    Close,
    /// An operator, `->` or other punctuation.
    Symbol,
    /// Characters that are no token.
    Unknown,
    /// The end of the file. It is in no tree.
    End,

    /// The root.
    File,
    /// `param name: type = default from node`.
    Param,
    /// `flag name = node every rate`.
    Flag,
    /// `actor A, B(time: 2)`.
    Actors,
    /// `name = kind(arguments)`.
    Definition,
    /// A chain of edges with its clauses, or a lone node written in place.
    Edges,
    /// `for name in range block`.
    For,
    /// Conditions and blocks in turn, for a whole chain of `else if`.
    If,
    /// `graph Name(parameters) in ports out ports block`.
    Graph,
    /// `import "file"`.
    Import,
    /// Statements in braces.
    Block,
    /// `name: path = default`, in the head of a graph.
    Parameter,
    /// `in a, b` or `out c`.
    Ports,
    /// `a..b` or `a..=b`.
    Range,
    /// `-[produced:consumed]->`.
    Rates,
    /// The rate `*`.
    Dynamic,
    /// A word such as `tokens` or `when`, or the `=` of a default, and its expression.
    Clause,
    /// `value` or `key: value`, in a call.
    Argument,
    /// A number, raw text, `true` or `false`.
    Literal,
    /// A name, plain or in backticks, used as an expression.
    Reference,
    /// Text in quotes.
    Text,
    /// `{value:format}`, in a text.
    Insert,
    /// `[a, b]`.
    List,
    /// `(a)`.
    Group,
    /// `a[b]`.
    Index,
    /// `a.b`.
    Field,
    /// `a(arguments)`.
    Call,
    /// `-a` or `!a`.
    Unary,
    /// `a + b` and the like.
    Binary,
    /// `if a { b } else { c }`, as an expression.
    Conditional,
    /// Tokens that were skipped after a mistake.
    Error,
}

impl SyntaxKind {
    /// Whether this is a space, a line ending or a comment.
    pub fn is_trivia(self) -> bool {
        matches!(self, SyntaxKind::Whitespace | SyntaxKind::Newline | SyntaxKind::Comment)
    }
}

impl From<SyntaxKind> for rowan::SyntaxKind {
    fn from(kind: SyntaxKind) -> Self {
        rowan::SyntaxKind(kind as u16)
    }
}

/// The `.flow` language, as `rowan` knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Flow {}

impl rowan::Language for Flow {
    type Kind = SyntaxKind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> SyntaxKind {
        KINDS[usize::from(raw.0)]
    }

    fn kind_to_raw(kind: SyntaxKind) -> rowan::SyntaxKind {
        kind.into()
    }
}
