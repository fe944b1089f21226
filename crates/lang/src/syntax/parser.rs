//! The machinery under the grammar: looking ahead, building nodes and recovering.
//!
//! The first mistake in a statement stops it. The nodes that were begun are finished as they
//! stand, the rest of the statement is skipped, and the next one starts afresh.

use rowan::{Checkpoint, GreenNodeBuilder};
use tidemill_expr::{FileId, Span};
use tidemill_graph::Diagnostic;

use super::Parse;
use super::SyntaxKind::{self, *};
use super::lexer::{self, Token};
use crate::limits;

/// A mistake has been reported, and the statement in hand is given up.
pub(super) struct Stop;

pub(super) type Parsed<T = ()> = Result<T, Stop>;

pub(super) struct Parser<'a> {
    pub source: &'a str,
    file: FileId,
    tokens: Vec<Token>,
    /// The first token that is not in the tree yet.
    taken: usize,
    /// The first token from there on that means something.
    ahead: usize,
    /// The brackets that are open in this statement. Inside them, line endings mean nothing.
    pub open: Vec<Token>,
    /// How many blocks are open.
    pub blocks: u64,
    /// How many expressions are open.
    pub depth: u64,
    builder: GreenNodeBuilder<'static>,
    diagnostics: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub fn run(source: &'a str, file: FileId, grammar: impl FnOnce(&mut Self)) -> Parse {
        let refusal = limits::SOURCE_BYTES.check(source.len() as u64, Span::NONE).err();
        let source = if refusal.is_some() { "" } else { source };
        let mut parser = Parser {
            source,
            file,
            tokens: lexer::tokens(source),
            taken: 0,
            ahead: 0,
            open: Vec::new(),
            blocks: 0,
            depth: 0,
            builder: GreenNodeBuilder::new(),
            diagnostics: refusal.into_iter().collect(),
        };
        parser.builder.start_node(File.into());
        parser.look();
        grammar(&mut parser);
        parser.take_up_to(parser.tokens.len() - 1);
        parser.builder.finish_node();
        Parse { green: parser.builder.finish(), diagnostics: parser.diagnostics }
    }

    /// The next token that means something.
    pub fn next(&self) -> Token {
        self.tokens[self.ahead]
    }

    pub fn kind(&self) -> SyntaxKind {
        self.next().kind
    }

    pub fn text(&self) -> &'a str {
        self.next().text(self.source)
    }

    pub fn at(&self, text: &str) -> bool {
        self.text() == text
    }

    /// The tokens that mean something, from the next one on.
    pub fn upcoming(&self) -> impl Iterator<Item = Token> {
        self.tokens[self.ahead..].iter().copied().filter(|token| !self.skips(token))
    }

    /// The token after the next.
    pub fn second(&self) -> Token {
        self.upcoming().nth(1).unwrap_or(self.next())
    }

    /// The tokens that have been read on this line, latest first, without spaces.
    pub fn behind(&self) -> impl Iterator<Item = Token> {
        let line = self.tokens[..self.taken].iter().rev().take_while(|token| token.kind != Newline);
        line.copied().filter(|token| !token.kind.is_trivia())
    }

    pub fn span(&self, token: Token) -> Span {
        let end = if token.kind == Newline { token.start } else { token.end };
        Span { file: self.file, start: token.start, end }
    }

    pub fn bump(&mut self) {
        self.bump_as(self.kind());
    }

    pub fn bump_as(&mut self, kind: SyntaxKind) {
        if self.kind() != End {
            self.tokens[self.ahead].kind = kind;
            self.take_up_to(self.ahead + 1);
            self.look();
        }
    }

    /// Takes this symbol or keyword if it comes next.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.bump_as(if self.kind() == Name { Keyword } else { self.kind() });
        }
        found
    }

    /// As [`eat`](Self::eat), even from a later line.
    pub fn eat_across_lines(&mut self, text: &str, then: &[&str]) -> bool {
        let mut rest = self.tokens[self.ahead..].iter().filter(|token| !token.kind.is_trivia());
        let mut next = || rest.next().map_or("", |token| token.text(self.source));
        if next() != text || !then.contains(&next()) {
            return false;
        }
        while self.kind() == Newline {
            self.bump();
        }
        self.eat(text)
    }

    pub fn expect(&mut self, text: &str) -> Parsed {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn expect_kind(&mut self, kind: SyntaxKind, what: &str) -> Parsed {
        if self.kind() != kind {
            return self.expected(what);
        }
        self.bump();
        Ok(())
    }

    /// Reads `open`, then `inside`, then the bracket that closes it.
    pub fn bracketed<T>(
        &mut self,
        open: &str,
        inside: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.at(open) {
            self.open.push(self.next());
        }
        self.expect(open)?;
        let result = inside(self)?;
        let close = lexer::closer(open);
        if self.at(close) {
            self.open.pop();
        }
        self.expect(close).map(|()| result)
    }

    /// Reads items with commas between them, and perhaps one after, in brackets.
    pub fn separated(&mut self, open: &str, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        let close = lexer::closer(open);
        self.bracketed(open, |parser| {
            while !parser.at(close) {
                item(parser)?;
                if !parser.eat(",") && !parser.at(close) {
                    return parser.expected(&format!("`,` or `{close}`"));
                }
            }
            Ok(())
        })
    }

    /// A place where a node may later turn out to have begun.
    pub fn checkpoint(&mut self) -> Checkpoint {
        self.take_up_to(self.ahead);
        self.builder.checkpoint()
    }

    pub fn node<T>(&mut self, kind: SyntaxKind, inside: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.checkpoint();
        self.node_from(start, kind, inside)
    }

    pub fn node_from<T>(
        &mut self,
        start: Checkpoint,
        kind: SyntaxKind,
        inside: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.builder.start_node_at(start, kind.into());
        let result = inside(self);
        self.builder.finish_node();
        result
    }

    /// Reports a mistake. Its diagnostic is only made if there is room for it.
    pub fn fail<T>(&mut self, diagnostic: impl FnOnce(&Self) -> Diagnostic) -> Parsed<T> {
        if self.diagnostics.len() < limits::ERRORS {
            self.diagnostics.push(diagnostic(self));
        }
        Err(Stop)
    }

    /// Skips what is left of a statement, with all its brackets and blocks.
    pub fn recover(&mut self) {
        let all_closed = self.open.iter().all(|bracket| bracket.closed);
        let mut depth = if all_closed { self.open.len() } else { 0 };
        self.open.clear();
        self.look();
        let done = |parser: &Self, depth| {
            parser.kind() == End || (depth == 0 && parser.at_end_of_statement())
        };
        if done(self, depth) {
            return;
        }
        self.node(Error, |parser| {
            while !done(parser, depth) {
                match parser.kind() {
                    Open if parser.next().closed => depth += 1,
                    Close => depth = depth.saturating_sub(1),
                    _ => {}
                }
                parser.bump();
            }
        });
    }

    pub fn at_end_of_statement(&self) -> bool {
        self.kind() == Newline || self.at_end_of_block()
    }

    pub fn at_end_of_block(&self) -> bool {
        self.kind() == End || (self.blocks > 0 && self.kind() == Close && self.at("}"))
    }

    fn skips(&self, token: &Token) -> bool {
        match token.kind {
            Newline => token.continued || !self.open.is_empty(),
            kind => kind.is_trivia(),
        }
    }

    fn look(&mut self) {
        let skipped = self.tokens[self.taken..].iter().take_while(|token| self.skips(token));
        self.ahead = self.taken + skipped.count();
    }

    fn take_up_to(&mut self, end: usize) {
        for token in &self.tokens[self.taken..end] {
            self.builder.token(token.kind.into(), token.text(self.source));
        }
        self.taken = end;
    }
}
