//! Properties that hold for any text, tried on seeded mutations of real graphs.

use tidemill_expr::FileId;
use tidemill_lang::format;
use tidemill_lang::syntax::{SyntaxKind, parse};

use crate::support::{corpus, describe, load, rendered};

const ROUNDS: u64 = 12_000;

const PIECES: &[&str] = &[
    " ",
    "\n",
    "\r\n",
    "\r",
    "\t",
    "\n\n",
    " # note\n",
    "\n# note\n",
    "\u{feff}",
    "\u{a0}",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "`",
    "\\",
    "->",
    "-[",
    "-",
    "!",
    "*",
    ".",
    "..",
    ":",
    ",",
    "=",
    "é",
    "→",
    "0",
    "1e9",
    "r",
    " if ",
    " else ",
    " when ",
    " in ",
    "//",
    "\"{",
    "f()",
    "[i]",
    ".x",
];

fn mutate(random: &mut fastrand::Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..random.usize(1..4) {
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(at + random.usize(..12));
        match random.u8(..8) {
            0 => text.replace_range(at..end, ""),
            1 => text.insert_str(at, &text.clone()[at..end]),
            2 => text.truncate(at),
            // Layout alone leaves most files valid, which is what tests the formatter.
            3..6 => text.insert_str(at, PIECES[random.usize(..10)]),
            _ => text.insert_str(at, PIECES[random.usize(..PIECES.len())]),
        }
    }
    text
}

/// The tree's shape and its comments, without spaces or line endings.
fn skeleton(text: &str) -> (Vec<String>, Vec<String>) {
    let (mut shape, mut comments) = (Vec::new(), Vec::new());
    for element in parse(text, FileId(0)).tree().descendants_with_tokens() {
        match (element.kind(), element.as_token()) {
            (SyntaxKind::Comment, Some(comment)) => comments.push(comment.text().trim_end().into()),
            (kind, _) if kind.is_trivia() => {}
            (kind, token) => {
                let (depth, text) = (element.ancestors().count(), token.map(|token| token.text()));
                shape.push(format!("{depth} {kind:?} {text:?}"));
            }
        }
    }
    (shape, comments)
}

#[test]
fn any_text_parses_losslessly_and_formats_to_the_same_graph() {
    let corpus = corpus();
    let (mut formatted, mut built) = (0, 0);
    for seed in 0..ROUNDS {
        let random = &mut fastrand::Rng::with_seed(seed);
        // The first file holds most of the grammar, so it gets a larger share.
        let source = if seed % 3 == 0 { 0 } else { random.usize(..corpus.len()) };
        let text = mutate(random, &corpus[source].1);
        assert_eq!(parse(&text, FileId(0)).tree().to_string(), text, "seed {seed}");

        let loaded = load(&text);
        assert!(loaded.graph.is_some() || !rendered(&loaded).is_empty(), "seed {seed}");
        for span in
            loaded.diagnostics.iter().flat_map(|found| &found.labels).map(|label| label.span)
        {
            assert!(text.get(span.start as usize..span.end as usize).is_some(), "seed {seed}");
        }

        let Ok(tidy) = format(&text) else { continue };
        assert_eq!(format(&tidy).as_ref(), Ok(&tidy), "seed {seed}");
        assert_eq!(skeleton(&tidy), skeleton(&text), "seed {seed}");
        let before = loaded.graph.as_ref().map(describe);
        assert_eq!(load(&tidy).graph.as_ref().map(describe), before, "seed {seed}");
        formatted += 1;
        built += u64::from(before.is_some());
    }
    assert!(formatted > ROUNDS / 10 && built > ROUNDS / 20, "{formatted} and {built}");
}
