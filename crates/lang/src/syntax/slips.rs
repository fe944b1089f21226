//! What to say when the next token is not what the grammar wants.

use tidemill_expr::Span;
use tidemill_graph::{Diagnostic, closest};

use super::SyntaxKind::*;
use super::lexer::{self, Token};
use super::literal;
use super::parser::{Parsed, Parser};
use crate::limits;

const STATEMENTS: [&str; 6] = ["param", "flag", "actor", "for", "graph", "import"];
const CLAUSES: [&str; 5] = ["tokens", "init", "capacity", "when", "every"];

const ARROW: &str = "an edge is written `->`";
const COMMENT: &str = "a comment starts with `#`";
const BRACE: &str = "for a brace itself write `{{` or `}}`, or use raw text: r\"...\"";
const BACKSLASH: &str = "write paths with `/`, which works on Windows too; for a backslash \
                         itself write `\\\\`, or use raw text: r\"...\"";

fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("syntax", message)
}

impl Parser<'_> {
    pub(super) fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        self.fail(|parser| parser.unexpected(what))
    }

    pub(super) fn unexpected(&self, wanted: &str) -> Diagnostic {
        let span = self.span(self.next());
        if let Some(slashes) = self.mistaken_comment() {
            return slashes_for_comment(self.span(slashes));
        }
        if self.kind() == Unknown {
            return unknown_token(self.text(), span, self.in_text());
        }
        if let Some(open) = self.open.iter().rfind(|bracket| !bracket.closed) {
            return self.unclosed(*open);
        }
        let found = match self.kind() {
            Newline => "the end of the line".into(),
            End => "the end of the file".into(),
            Quote | RawText => "text".into(),
            _ => format!("`{}`", self.text()),
        };
        let error = error(format!("expected {wanted}, but found {found}")).at(span, "");
        match self.way_out(wanted) {
            Some(help) => error.help(help),
            None => error,
        }
    }

    fn way_out(&self, wanted: &str) -> Option<String> {
        let mut behind = self.behind().map(|token| token.text(self.source));
        let (last, before_last) = (behind.next().unwrap_or(""), behind.next().unwrap_or(""));
        let line_ends = matches!(self.kind(), Newline | End);
        let after_edge = wanted.starts_with("`->`") || wanted.ends_with("line");
        let help = match (last, self.text()) {
            _ if self.in_text() => BRACE,
            ("->", _) if line_ends => "to go on with a chain, start the next line with the arrow",
            (_, "->" | "-[") if wanted == "a statement" => "an edge needs a node before its arrow",
            (_, "-[") => "`-[` always begins an arrow; for a minus sign, put a space after it",
            (key, "=") if !self.open.is_empty() && matches!(before_last, "(" | "," | "") => {
                return Some(format!("name an argument as `{key}: ...`, or compare with `==`"));
            }
            (_, "=") if wanted == "`{`" => "to compare, write `==`",
            (_, "<") if after_edge => "edges run from left to right: write `a -> b`",
            (_, ">" | ">>" | "-" | "|") if after_edge => ARROW,
            (_, ",") if after_edge => "for several nodes at one end of an edge, write `[a, b]`",
            (_, "and") => "write `&&`",
            (_, "or") => "write `||`",
            ("not", _) => "write `!` for `not`",
            (_, "elif") => "write `else if`",
            (_, "if") if after_edge => "guard an edge with `when`",
            (_, "tokens" | "init" | "capacity") if after_edge => {
                "put it after the edge, before `when`"
            }
            (_, "->") if after_edge => "clauses follow the last node, so split the chain here",
            _ if line_ends && wanted == "`{`" => "put the `{` on this line",
            _ if line_ends && wanted == "a value" => "to go on over lines, put the value in `( )`",
            (_, word) if after_edge && self.kind() == Name => {
                return closest(word, CLAUSES).map(|clause| format!("did you mean `{clause}`?"));
            }
            _ => return None,
        };
        Some(help.into())
    }

    /// A `//` that comes next, or that is followed by what looks like words.
    fn mistaken_comment(&self) -> Option<Token> {
        let is_slashes = |token: &Token| token.kind == Symbol && token.text(self.source) == "//";
        if is_slashes(&self.next()) {
            return Some(self.next());
        }
        let wordy = matches!(self.kind(), Name | Unknown | Number);
        self.behind().find(|token| token.kind != Name).filter(|token| wordy && is_slashes(token))
    }

    fn in_text(&self) -> bool {
        let mut inserts =
            self.behind().filter(|token| matches!(token.kind, InsertOpen | InsertClose));
        let quotes = self.behind().filter(|token| token.kind == Quote).count();
        quotes % 2 == 1 || inserts.next().is_some_and(|token| token.kind == InsertOpen)
    }

    pub(super) fn unclosed(&self, open: Token) -> Diagnostic {
        let bracket = open.text(self.source);
        let error = error(format!("this `{bracket}` is never closed"))
            .at(self.span(open), "")
            .help(format!("add the missing `{}`", lexer::closer(bracket)));
        match self.kind() {
            End => error,
            _ => error.at(self.span(self.next()), "it is still open here"),
        }
    }

    pub(super) fn unknown_statement(&self) -> Diagnostic {
        let word = self.text();
        let error = error(format!("no statement starts with `{word}` and another name"))
            .at(self.span(self.next()), "");
        let second = self.second().text(self.source);
        match word {
            "let" | "var" | "const" => error.help("write `param name = value` or `name = actor()`"),
            "def" | "fn" | "function" => error.help("a reusable part starts with `graph`"),
            "elif" | "else" => error.help("`else if` follows the `}` of an `if`"),
            _ => error
                .help(format!("to join two nodes, write `{word} -> {second}`"))
                .suggest(word, STATEMENTS),
        }
    }

    pub(super) fn named_chain(&self) -> Diagnostic {
        error("a name is given to one node, not to a chain")
            .at(self.span(self.next()), "")
            .help("end the line here, and start the chain on the next one with the node's name")
    }

    pub(super) fn chained_comparison(&self) -> Diagnostic {
        error("comparisons do not chain")
            .at(self.span(self.next()), "")
            .help("write `a < b && b < c`")
    }
}

pub(crate) fn slashes_for_comment(span: Span) -> Diagnostic {
    error("`//` is whole division, and starts no comment").at(span, "").help(COMMENT)
}

/// Explains characters that the lexer could make nothing of.
fn unknown_token(text: &str, span: Span, in_text: bool) -> Diagnostic {
    let first = text.chars().next().unwrap_or_default();
    let (message, help): (&str, String) = match first {
        '\\' if in_text => ("a backslash in text starts an escape", BACKSLASH.into()),
        '}' => ("this `}` closes no insert", BRACE.into()),
        '"' if text.contains("\\\"") && !text.replace("\\\"", "")[1..].contains('"') => {
            ("this text is never closed, because `\\\"` is a quote inside it", BACKSLASH.into())
        }
        '"' if text[1..].contains('"') && text.contains('{') => {
            ("a `{` in this text is never closed", format!("add the `}}`; {BRACE}"))
        }
        _ if first == '"' || text.starts_with("r\"") => {
            ("this text is never closed", "add a `\"` on the same line".into())
        }
        '`' => ("expected a name between two backticks", "write `` `mass (kg)` ``".into()),
        '0'..='9' | '.' => {
            ("this is not a valid number", literal::number(text).err().unwrap_or_default())
        }
        _ if lexer::starts_name(first) => return limits::NAME_BYTES.refusal(span),
        _ => return stray(first, text).at(span, ""),
    };
    error(message).at(span, "").help(help)
}

fn stray(first: char, text: &str) -> Diagnostic {
    let error = match first.is_ascii_graphic() {
        true => error(format!("`{text}` means nothing here")),
        false => {
            error(format!("`{}` (U+{:04X}) means nothing here", first.escape_debug(), first as u32))
        }
    };
    error.help(match text {
        "=>" | "-->" | "|>" | "→" | "⟶" | "⇒" | "➔" | "➜" => ARROW,
        "–" | "—" | "−" => "write a plain `-`, as in `->`",
        "'" | "“" | "”" | "„" | "‘" | "’" | "«" | "»" => {
            "text goes in plain double quotes: \"...\""
        }
        "**" => "for a power, write `pow(a, b)`",
        "/*" => COMMENT,
        ";" => "write one statement on each line, with no `;`",
        "\\" => "a statement goes on inside brackets, and on a line that starts with an arrow",
        "×" | "·" => "write `*`",
        "≤" | "≥" | "≠" => "write `<=`, `>=` or `!=`",
        _ => "remove it; in a column's name, put backticks around the name",
    })
}
