//! The grammar of expressions.
//!
//! Each rule gives the height of the tree it built. A chain such as `1 + 1 + ...` is read by a
//! loop, but all that walks the tree later recurses, so it is the height that must be limited.

use tidemill_expr::BinaryOp;

use super::SyntaxKind::{self, *};
use super::parser::{Parsed, Parser};
use crate::limits::{self, Limit};

type Height = u64;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Height> {
        self.binary(0)
    }

    /// Reads operators that bind more tightly than `above`.
    fn binary(&mut self, above: u8) -> Parsed<Height> {
        let start = self.checkpoint();
        let mut height = self.nested(Self::unary)?;
        let mut compared = false;
        while let Some(op) = self.operator().filter(|op| op.precedence() > above) {
            if op.is_comparison() && compared {
                return self.fail(Self::chained_comparison);
            }
            compared = op.is_comparison();
            let right = self.node_from(start, Binary, |parser| {
                parser.bump();
                parser.nested(|parser| parser.binary(op.precedence()))
            })?;
            height = self.above(height.max(right))?;
        }
        Ok(height)
    }

    fn operator(&self) -> Option<BinaryOp> {
        if self.kind() == Symbol && !self.at(",") {
            BinaryOp::from_symbol(self.text())
        } else {
            None
        }
    }

    fn unary(&mut self) -> Parsed<Height> {
        if !self.at("-") && !self.at("!") {
            return self.postfix();
        }
        let height = self.node(Unary, |parser| {
            parser.bump();
            parser.nested(Self::unary)
        })?;
        self.above(height)
    }

    pub(super) fn postfix(&mut self) -> Parsed<Height> {
        self.postfix_from(Self::atom)
    }

    pub(super) fn postfix_from(&mut self, atom: fn(&mut Self) -> Parsed<Height>) -> Parsed<Height> {
        let start = self.checkpoint();
        let mut height = atom(self)?;
        loop {
            let inner = match self.text() {
                "(" => self.node_from(start, Call, |parser| parser.items("(", Self::argument)),
                "[" => self.node_from(start, Index, |p| p.bracketed("[", Self::expression)),
                "." => self.node_from(start, Field, |parser| {
                    parser.bump();
                    parser.expect_kind(Name, "a name after the `.`").map(|()| 0)
                }),
                _ => return Ok(height),
            }?;
            height = self.above(height.max(inner))?;
        }
    }

    fn atom(&mut self) -> Parsed<Height> {
        let inner = match (self.kind(), self.text()) {
            (Name, "true" | "false") => return Ok(self.leaf(Literal, Keyword)),
            (Name, "if") => self.node(Conditional, Self::conditional),
            (kind @ (Name | Quoted), _) => return Ok(self.leaf(Reference, kind)),
            (kind @ (Number | RawText), _) => return Ok(self.leaf(Literal, kind)),
            (Quote, _) => self.node(Text, Self::quoted_text),
            (Open, "(") => self.node(Group, |parser| parser.bracketed("(", Self::expression)),
            (Open, "[") => self.node(List, |parser| parser.items("[", Self::expression)),
            _ => self.expected("a value"),
        }?;
        self.above(inner)
    }

    /// Makes a node of the next token alone.
    pub(super) fn leaf(&mut self, node: SyntaxKind, token: SyntaxKind) -> Height {
        self.node(node, |parser| parser.bump_as(token));
        0
    }

    fn items(&mut self, open: &str, item: fn(&mut Self) -> Parsed<Height>) -> Parsed<Height> {
        let mut height = 0;
        self.separated(open, |parser| item(parser).map(|next| height = height.max(next)))?;
        Ok(height)
    }

    fn argument(&mut self) -> Parsed<Height> {
        self.node(Argument, |parser| {
            if matches!(parser.kind(), Name | Quoted) && parser.second().text(parser.source) == ":"
            {
                parser.bump();
                parser.bump();
            }
            parser.expression()
        })
    }

    fn conditional(&mut self) -> Parsed<Height> {
        self.expect("if")?;
        let test = self.expression()?;
        let yes = self.bracketed("{", Self::expression)?;
        if !self.eat("else") {
            return self.expected("`else`, since this `if` must give a value");
        }
        let no = match self.at("if") {
            true => self.nested(Self::atom)?,
            false => self.bracketed("{", Self::expression)?,
        };
        Ok(test.max(yes).max(no))
    }

    fn quoted_text(&mut self) -> Parsed<Height> {
        let mut height = 0;
        self.bump();
        loop {
            match self.kind() {
                Characters | Escape => self.bump(),
                InsertOpen => height = height.max(self.node(Insert, Self::insert)?),
                _ => return self.expect_kind(Quote, "`\"`").map(|()| height),
            }
        }
    }

    fn insert(&mut self) -> Parsed<Height> {
        self.bump();
        let height = self.expression()?;
        if self.kind() == InsertFormat {
            self.bump();
        }
        self.expect_kind(InsertClose, "`}`").map(|()| height)
    }

    /// Bounds the parser's own recursion, which runs ahead of the heights that it gives back.
    fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<Height>) -> Parsed<Height> {
        self.within(limits::EXPRESSION_DEPTH, self.depth)?;
        self.depth += 1;
        let height = rule(self);
        self.depth -= 1;
        height
    }

    /// The height of a node whose tallest child has this one.
    fn above(&mut self, height: Height) -> Parsed<Height> {
        self.within(limits::EXPRESSION_DEPTH, height + 1).map(|()| height + 1)
    }

    pub(super) fn within(&mut self, limit: Limit, count: u64) -> Parsed {
        if count <= limit.most {
            return Ok(());
        }
        self.fail(|parser| limit.refusal(parser.span(parser.next())))
    }
}
