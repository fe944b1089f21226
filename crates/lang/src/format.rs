//! The formatter.
//!
//! It settles spaces, indentation and blank lines, and leaves the choice of where to break a line
//! to the author. Since it writes the same tokens in the same order, it cannot lose a comment.

use rowan::WalkEvent;
use tidemill_expr::FileId;
use tidemill_graph::Diagnostic;

use crate::syntax::SyntaxKind::{self, *};
use crate::syntax::{self, SyntaxNode, SyntaxToken};

const INDENT: &str = "  ";
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Lays a file out in the standard way, keeping its comments, line endings and byte order mark.
/// A file with syntax errors is refused; their spans are in `FileId(0)`.
///
/// ```
/// let tidy = tidemill_lang::format("a->blur( sigma:2 ) # soft\n\n\n").unwrap();
/// assert_eq!(tidy, "a -> blur(sigma: 2) # soft\n");
/// ```
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    let parsed = syntax::parse(text, FileId(0));
    if !parsed.diagnostics.is_empty() {
        return Err(parsed.diagnostics);
    }
    let crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    let mut writer = Writer { newline: if crlf { "\r\n" } else { "\n" }, ..Writer::default() };
    writer.out.extend(text.starts_with(BYTE_ORDER_MARK).then_some(BYTE_ORDER_MARK));
    let words = words(&parsed.tree());
    let mut rest = words.as_slice();
    while !rest.is_empty() {
        // Comments are indented like the token they come before.
        let comments = rest.iter().take_while(|word| word.kind() == Comment).count();
        let continues = rest.get(comments).is_some_and(Word::is_arrow);
        let (group, later) = rest.split_at(rest.len().min(comments + 1));
        group.iter().for_each(|word| writer.write(word, continues));
        rest = later;
    }
    if writer.last.is_some() {
        writer.out.push_str(writer.newline);
    }
    Ok(writer.out)
}

/// A token or a whole text, and what came before it.
struct Word {
    token: SyntaxToken,
    parent: SyntaxKind,
    /// The whole text with its inserts, which is never touched.
    verbatim: Option<String>,
    breaks: usize,
    spaces: usize,
}

impl Word {
    fn kind(&self) -> SyntaxKind {
        self.token.kind()
    }

    fn text(&self) -> &str {
        self.verbatim.as_deref().unwrap_or(self.token.text().trim_end())
    }

    fn is_arrow(&self) -> bool {
        matches!((self.text(), self.parent), ("->", Edges) | ("-[", _))
    }

    /// Whether this is a brace of a block that takes more than one line.
    fn is_tall_brace(&self) -> bool {
        let is_tall =
            |block: SyntaxNode| ['\n', '\r'].iter().any(|&end| block.text().contains_char(end));
        self.parent == Block && self.kind() != Comment && self.token.parent().is_some_and(is_tall)
    }

    /// Whether this is the `*` of a rate, which is written `2*p`.
    fn is_rate_product(&self) -> bool {
        let is_rate = |node: SyntaxNode| matches!(node.kind(), Rates | Flag);
        self.text() == "*" && self.token.parent_ancestors().any(is_rate)
    }
}

fn words(tree: &SyntaxNode) -> Vec<Word> {
    let (mut words, mut breaks, mut spaces) = (Vec::new(), 0, 0);
    let mut walk = tree.preorder_with_tokens();
    while let Some(event) = walk.next() {
        let WalkEvent::Enter(element) = event else { continue };
        let (token, verbatim) = match element {
            rowan::NodeOrToken::Token(token) => (token, None),
            rowan::NodeOrToken::Node(node) if node.kind() == Text => {
                walk.skip_subtree();
                (node.first_token().expect("a quote"), Some(node.to_string()))
            }
            rowan::NodeOrToken::Node(_) => continue,
        };
        match token.kind() {
            Newline => breaks += 1,
            Whitespace => spaces = token.text().chars().count(),
            _ => {
                let parent = token.parent().map_or(File, |parent| parent.kind());
                words.push(Word { token, parent, verbatim, breaks, spaces });
                (breaks, spaces) = (0, 0);
            }
        }
    }
    words
}

#[derive(Default)]
struct Writer<'a> {
    out: String,
    newline: &'static str,
    last: Option<&'a Word>,
    /// The indentation that a bracket opened now would come back to.
    level: usize,
    /// The same for each open bracket.
    open: Vec<usize>,
}

impl<'a> Writer<'a> {
    fn write(&mut self, word: &'a Word, continues: bool) {
        let closed = if word.kind() == Close { self.open.pop() } else { None };
        let inside = self.open.last().map_or(0, |level| level + 1);
        match self.last.map(|last| (last, breaks(last, word))) {
            None => {}
            // Keeping the gap lets authors line up their comments.
            Some((_, 0)) if word.kind() == Comment => self.out += &" ".repeat(word.spaces.max(1)),
            Some((last, 0)) => self.out.extend(spaced(last, word).then_some(' ')),
            Some((_, breaks)) => {
                self.level = closed.unwrap_or(inside + usize::from(continues));
                self.out += &self.newline.repeat(breaks);
                self.out += &INDENT.repeat(self.level);
            }
        }
        self.level = closed.unwrap_or(self.level);
        self.open.extend((word.kind() == Open).then_some(self.level));
        self.out += word.text();
        self.last = Some(word);
    }
}

/// How many line endings go between two words.
fn breaks(last: &Word, next: &Word) -> usize {
    let (opens, closes) = (last.kind() == Open, next.kind() == Close);
    if next.kind() == Keyword && next.text() == "else" && last.kind() == Close {
        0
    } else if (opens && next.kind() != Comment && last.is_tall_brace())
        || (closes && next.is_tall_brace())
    {
        1
    } else {
        next.breaks.min(if opens || closes { 1 } else { 2 })
    }
}

/// Whether a space goes between two words on one line.
fn spaced(last: &Word, next: &Word) -> bool {
    match (last.text(), next.text()) {
        // Without the space this would be an arrow.
        ("-", "[") => true,
        ("{", "}") | ("(" | "[" | "-[", _) | (_, ")" | "]" | "," | ":") => false,
        ("." | ".." | "..=", _) | (_, "." | ".." | "..=") => false,
        (":", _) => last.parent != Rates,
        (_, "->") => next.parent != Rates,
        (_, "(" | "[") if matches!(next.parent, Call | Index | Graph) => false,
        _ => last.parent != Unary && !last.is_rate_product() && !next.is_rate_product(),
    }
}
