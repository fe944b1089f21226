//! The grammar of statements.

use super::SyntaxKind::*;
use super::parser::{Parsed, Parser};
use crate::limits;

impl Parser<'_> {
    /// Reads up to the end of the file or of the block.
    pub(super) fn statements(&mut self) {
        while !self.at_end_of_block() {
            if self.kind() == Newline {
                self.bump();
            } else if self.statement().and_then(|()| self.end_of_statement()).is_err() {
                self.recover();
            }
        }
    }

    pub(super) fn end_of_statement(&mut self) -> Parsed {
        if self.at_end_of_statement() { Ok(()) } else { self.expected("the end of the line") }
    }

    /// A word is a keyword only where it could not be a node's name.
    fn statement(&mut self) -> Parsed {
        let second = self.second();
        let names_node = matches!(second.text(self.source), "=" | "->" | "-[" | ".");
        let may_be_keyword = !names_node && second.kind != Open;
        match self.text() {
            "if" if !names_node => self.node(If, Self::if_chain),
            "param" if may_be_keyword => self.node(Param, Self::param),
            "flag" if may_be_keyword => self.node(Flag, Self::flag),
            "actor" if may_be_keyword => self.node(Actors, Self::actors),
            "for" if may_be_keyword => self.node(For, Self::for_loop),
            "graph" if may_be_keyword => self.node(Graph, Self::graph),
            "import" if may_be_keyword => self.node(Import, Self::import),
            _ if self.kind() == Name && second.kind == Name => self.fail(Self::unknown_statement),
            _ => self.definition_or_edges(),
        }
    }

    fn param(&mut self) -> Parsed {
        self.expect("param")?;
        self.expect_kind(Name, "the parameter's name")?;
        if self.eat(":") {
            let ends_type = |text| matches!(text, "=" | "\n" | "\r\n" | "");
            if self.kind() == Name && ends_type(self.second().text(self.source)) {
                self.path_type("`path`, or a range such as `1..=8`")?;
            } else {
                self.range()?;
                let default = self.clause("=")?;
                return self.clause("from").and_then(|from| self.need_default(default || from));
            }
        }
        self.clause("=").and_then(|default| self.need_default(default))
    }

    fn need_default(&mut self, found: bool) -> Parsed {
        if found { Ok(()) } else { self.expected("`=` and a default value") }
    }

    fn path_type(&mut self, expected: &str) -> Parsed {
        if self.eat("path") {
            return Ok(());
        }
        self.fail(|parser| {
            parser.unexpected(expected).help("other types are not written: leave out the `:`")
        })
    }

    fn flag(&mut self) -> Parsed {
        self.expect("flag")?;
        self.expect_kind(Name, "the flag's name")?;
        self.expect("=")?;
        self.end("the node that sets the flag")?;
        self.clause("every").map(drop)
    }

    fn actors(&mut self) -> Parsed {
        self.expect("actor")?;
        self.commas(|parser| parser.end("an actor's name"))
    }

    fn for_loop(&mut self) -> Parsed {
        self.expect("for")?;
        self.expect_kind(Name, "the loop variable's name")?;
        self.expect("in")?;
        self.range()?;
        self.block()
    }

    fn if_chain(&mut self) -> Parsed {
        while self.eat("if") {
            self.expression()?;
            self.block()?;
            if !self.eat("else") && !self.eat_across_lines("else", &["if", "{"]) {
                return Ok(());
            }
        }
        self.block()
    }

    fn graph(&mut self) -> Parsed {
        self.expect("graph")?;
        self.expect_kind(Name, "the graph's name")?;
        self.separated("(", |parser| parser.node(Parameter, Self::parameter))?;
        for direction in ["in", "out"] {
            if self.at(direction) {
                self.node(Ports, |parser| {
                    parser.expect(direction)?;
                    parser.commas(|parser| parser.expect_kind(Name, "a port's name"))
                })?;
            }
        }
        self.block()
    }

    fn parameter(&mut self) -> Parsed {
        self.expect_kind(Name, "an argument's name")?;
        if self.eat(":") {
            self.path_type("`path`")?;
        }
        self.clause("=").map(drop)
    }

    fn import(&mut self) -> Parsed {
        self.expect("import")?;
        if !matches!(self.kind(), Quote | RawText) {
            return self.expected("a file's name in quotes");
        }
        self.postfix().map(drop)
    }

    fn definition_or_edges(&mut self) -> Parsed {
        let start = self.checkpoint();
        self.end("a statement")?;
        if self.at("=") {
            return self.node_from(start, Definition, |parser| {
                parser.bump();
                parser.expression()?;
                if parser.at_arrow() { parser.fail(Self::named_chain) } else { Ok(()) }
            });
        }
        self.node_from(start, Edges, |parser| {
            if !parser.at_arrow() && !parser.at_end_of_statement() {
                return parser.expected("`->` or `=`");
            }
            while parser.at_arrow() {
                if !parser.eat("->") {
                    parser.node(Rates, Self::rates)?;
                }
                parser.end("a node")?;
            }
            while parser.clause("tokens")? || parser.clause("init")? || parser.clause("capacity")? {
            }
            parser.clause("when").map(drop)
        })
    }

    fn at_arrow(&self) -> bool {
        self.at("->") || self.at("-[")
    }

    /// A node or a list of nodes. It is read as an expression, and lowering checks its shape.
    fn end(&mut self, what: &str) -> Parsed {
        if self.kind() == Name && self.at("if") {
            return self.postfix_from(|parser| Ok(parser.leaf(Reference, Name))).map(drop);
        }
        if self.kind() == Name || self.at("[") {
            self.postfix().map(drop)
        } else {
            self.expected(what)
        }
    }

    fn rates(&mut self) -> Parsed {
        let rate = |parser: &mut Self| match parser.at("*") {
            true => Ok(parser.leaf(Dynamic, Symbol)),
            false => parser.expression(),
        };
        self.bracketed("-[", |parser| {
            rate(parser)?;
            if !parser.eat(":") {
                return parser.expected("`:` between the tokens produced and consumed");
            }
            rate(parser)
        })?;
        self.expect("->")
    }

    fn range(&mut self) -> Parsed {
        self.node(Range, |parser| {
            parser.expression()?;
            if !parser.eat("..") && !parser.eat("..=") {
                return parser.expected("a range such as `0..8`");
            }
            parser.expression().map(drop)
        })
    }

    /// Reads `word` and an expression, if `word` comes next.
    fn clause(&mut self, word: &str) -> Parsed<bool> {
        if !self.at(word) {
            return Ok(false);
        }
        self.node(Clause, |parser| {
            parser.expect(word)?;
            parser.expression().map(|_| true)
        })
    }

    fn commas(&mut self, item: impl Fn(&mut Self) -> Parsed) -> Parsed {
        item(self)?;
        while self.eat(",") {
            item(self)?;
        }
        Ok(())
    }

    fn block(&mut self) -> Parsed {
        let open = self.next();
        if !self.at("{") {
            return self.expected("`{`");
        }
        self.within(limits::BLOCK_DEPTH, self.blocks + 1)?;
        self.node(Block, |parser| {
            parser.bump();
            parser.blocks += 1;
            parser.statements();
            parser.blocks -= 1;
            if parser.eat("}") { Ok(()) } else { parser.fail(|parser| parser.unclosed(open)) }
        })
    }
}
