//! Cuts text into tokens. Every byte lands in one; what makes no sense is `Unknown`.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::SyntaxKind::{self, *};
use super::literal;
use crate::limits;

/// How deeply texts may stand in each other's inserts.
const TEXT_DEPTH: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: SyntaxKind,
    pub start: u32,
    pub end: u32,
    /// For an opening bracket: whether anything closes it.
    pub closed: bool,
    /// For a line ending: whether the statement goes on, because an arrow comes next.
    pub continued: bool,
}

impl Token {
    pub fn text(self, source: &str) -> &str {
        &source[self.start as usize..self.end as usize]
    }
}

/// The tokens of `source`, and then `End`.
pub(super) fn tokens(source: &str) -> Vec<Token> {
    let mut lexer = Lexer { source, at: 0, tokens: Vec::new() };
    while !lexer.rest().is_empty() {
        lexer.token(0);
    }
    lexer.push(End, 0);
    match_brackets(source, &mut lexer.tokens);
    let mut arrow_next = false;
    for token in lexer.tokens.iter_mut().rev() {
        token.continued = arrow_next;
        if !token.kind.is_trivia() {
            arrow_next = matches!(token.text(source), "->" | "-[");
        }
    }
    lexer.tokens
}

/// The bracket that closes `open`.
pub(super) fn closer(open: &str) -> &'static str {
    match open {
        "(" => ")",
        "{" => "}",
        _ => "]",
    }
}

/// Knowing in advance which brackets are never closed lets the parser blame the bracket, and not
/// the innocent line after it.
fn match_brackets(source: &str, tokens: &mut [Token]) {
    const FORGIVEN: usize = 4;
    let mut open: Vec<usize> = Vec::new();
    for at in 0..tokens.len() {
        if tokens[at].kind == Open {
            open.push(at);
        } else if tokens[at].kind == Close {
            let close = tokens[at].text(source);
            let nearest = (open.len().saturating_sub(FORGIVEN)..open.len()).rev();
            let partner = nearest
                .map(|depth| (depth, closer(tokens[open[depth]].text(source))))
                .find(|(_, wanted)| *wanted == close || *wanted == "}");
            if let Some((depth, _)) = partner.filter(|(_, wanted)| *wanted == close) {
                tokens[open[depth]].closed = true;
                open.truncate(depth);
            }
        }
    }
}

struct Lexer<'a> {
    source: &'a str,
    at: usize,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn push(&mut self, kind: SyntaxKind, length: usize) {
        let (start, end) = (self.at as u32, (self.at + length) as u32);
        self.tokens.push(Token { kind, start, end, closed: false, continued: false });
        self.at += length;
    }

    /// Reads one token, or one whole text.
    fn token(&mut self, depth: usize) {
        let rest = self.rest();
        if !rest.starts_with('"') {
            let (kind, length) = plain(rest);
            return self.push(kind, length);
        }
        let (at, count) = (self.at, self.tokens.len());
        if self.text(depth).is_none() {
            self.at = at;
            self.tokens.truncate(count);
            self.push(Unknown, until(rest, is_line_end));
        }
    }

    /// `None` if the line ends first.
    fn text(&mut self, depth: usize) -> Option<()> {
        self.push(Quote, 1);
        // In `"C:\new\table.csv"` every backslash happens to start a valid escape.
        let drive = matches!(
            self.rest().as_bytes(),
            [b'A'..=b'Z', b':', b'\\', b'n' | b'r' | b't', b'a'..=b'z', ..]
        );
        loop {
            let rest = self.rest();
            match (rest.chars().next()?, literal::escape(rest)) {
                ('\n' | '\r', _) => return None,
                ('"', _) => break,
                ('\\', Some((escaped, _))) if drive && escaped.is_control() => {
                    self.push(Unknown, 1)
                }
                (_, Some((_, length))) => self.push(Escape, length),
                ('\\' | '}', None) => self.push(Unknown, 1),
                ('{', None) if depth < TEXT_DEPTH => self.insert(depth + 1)?,
                ('{', None) => return None,
                _ => self.push(Characters, until(rest, |c| "\"\\{}\r\n".contains(c))),
            }
        }
        self.push(Quote, 1);
        Some(())
    }

    fn insert(&mut self, depth: usize) -> Option<()> {
        self.push(InsertOpen, 1);
        let mut braces = 0;
        loop {
            let rest = self.rest();
            match rest.chars().next()? {
                '\n' | '\r' => return None,
                '}' if braces == 0 => break,
                ':' if braces == 0 => {
                    self.push(InsertFormat, until(rest, |c| "}\"\r\n".contains(c)));
                }
                next => {
                    braces += i32::from(next == '{') - i32::from(next == '}');
                    self.token(depth);
                }
            }
        }
        self.push(InsertClose, 1);
        Some(())
    }
}

/// The first token of `rest`, which starts with no `"`.
fn plain(rest: &str) -> (SyntaxKind, usize) {
    match rest.as_bytes() {
        [b'\r', b'\n', ..] => (Newline, 2),
        [b'\n' | b'\r', ..] => (Newline, 1),
        [b'#', ..] => (Comment, until(rest, is_line_end)),
        [b'r', b'"', ..] => enclosed(rest, 2, '"', RawText),
        [b'`', b'`', ..] => (Unknown, 2),
        [b'`', ..] => enclosed(rest, 1, '`', Quoted),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest),
        [b'-', b'[', ..] => (Open, 2),
        [b'(' | b'[' | b'{', ..] => (Open, 1),
        [b')' | b']' | b'}', ..] => (Close, 1),
        [b'-', b'-', b'>', ..] => (Unknown, 3),
        [b'=' | b'|', b'>', ..] | [b'*' | b'/', b'*', ..] => (Unknown, 2),
        [b'.', b'.', b'=', ..] => (Symbol, 3),
        [b'-', b'>', ..] | [b'=' | b'!' | b'<' | b'>', b'=', ..] => (Symbol, 2),
        [first, second, ..] if first == second && b"./&|<>".contains(first) => (Symbol, 2),
        [first, ..] if b"+-*/%&|^!<>=.,:".contains(first) => (Symbol, 1),
        _ => match rest.chars().next().expect("some text") {
            first if is_space(first) => (Whitespace, until(rest, |c| !is_space(c))),
            first if starts_name(first) => {
                let length = until(rest, |c| !is_xid_continue(c));
                (if length as u64 <= limits::NAME_BYTES.most { Name } else { Unknown }, length)
            }
            first => (Unknown, first.len_utf8()),
        },
    }
}

/// Takes in any letters too, so that `3px` is one mistake.
fn number(rest: &str) -> (SyntaxKind, usize) {
    let word = |from: usize| from + until(&rest[from..], |c| !is_xid_continue(c));
    let mut end = word(0);
    let after_point = rest[end..].strip_prefix('.');
    if after_point.is_some_and(|after| !after.starts_with(|c| c == '.' || starts_name(c))) {
        end = word(end + 1);
    }
    let signed = matches!(rest.as_bytes()[end..], [b'+' | b'-', b'0'..=b'9', ..]);
    if signed && rest[..end].ends_with(['e', 'E']) && !rest.starts_with("0x") {
        end = word(end + 1);
    }
    (if literal::number(&rest[..end]).is_ok() { Number } else { Unknown }, end)
}

fn enclosed(rest: &str, opening: usize, close: char, kind: SyntaxKind) -> (SyntaxKind, usize) {
    let end = opening + until(&rest[opening..], |c| c == close || is_line_end(c));
    if rest[end..].starts_with(close) { (kind, end + 1) } else { (Unknown, end) }
}

fn until(text: &str, stop: impl Fn(char) -> bool) -> usize {
    text.find(stop).unwrap_or(text.len())
}

pub(super) fn starts_name(c: char) -> bool {
    c == '_' || is_xid_start(c)
}

fn is_line_end(c: char) -> bool {
    c == '\n' || c == '\r'
}

fn is_space(c: char) -> bool {
    (c.is_whitespace() && !is_line_end(c)) || c == '\u{feff}'
}
