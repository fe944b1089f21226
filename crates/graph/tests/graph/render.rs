//! Diagnostics as text.

use tidemill_expr::{FileId, Span};
use tidemill_graph::{Diagnostic, Sources};

fn span_of(sources: &mut Sources, path: &str, text: &str, word: &str) -> Span {
    let start = text.find(word).unwrap() as u32;
    Span { file: sources.add(path, text), start, end: start + word.len() as u32 }
}

fn pointing_at(text: &str, word: &str) -> String {
    let mut sources = Sources::default();
    let span = span_of(&mut sources, "a.flow", text, word);
    Diagnostic::error("code", "message").at(span, "here").render(&sources, false)
}

#[test]
fn a_byte_order_mark_and_carriage_returns_change_nothing() {
    for word in ["é", "two", "four"] {
        let stored = pointing_at("\u{feff}é -> two\r\nthree -> four\r\n", word);
        assert_eq!(stored, pointing_at("é -> two\nthree -> four\n", word));
    }
}

#[test]
fn a_very_long_line_is_cut_down() {
    let text = format!("{0}culprit{0}", "é -> ".repeat(50_000));
    let rendered = pointing_at(&text, "culprit");
    assert!(rendered.contains("culprit") && rendered.contains("a.flow:1:250001"), "{rendered}");
    for rendered in [rendered, pointing_at(&text, &text)] {
        assert!(rendered.len() < 1000, "{rendered}");
    }
}

#[test]
fn labels_may_lie_in_several_files() {
    let mut sources = Sources::default();
    let used = span_of(&mut sources, "main.flow", "import \"lib.flow\"\nx = Soft()\n", "Soft()");
    let inner = span_of(&mut sources, "lib.flow", "graph Soft() {\n  blur(-1)\n}\n", "-1");
    let warning = Diagnostic::warning("code", "message").at(inner, "").at(used, "in this use");
    insta::assert_snapshot!(warning.note("a fact").help("a way out").render(&sources, false));
}

#[test]
fn spans_that_fit_no_text_are_harmless() {
    let mut sources = Sources::default();
    let file = sources.add("a.flow", "é");
    let bare = Diagnostic::error("code", "message");
    assert_eq!(bare.render(&sources, false), "error[code]: message");
    assert!(bare.render(&sources, true).contains('\x1b'));
    for (file, start, end) in [(file, 1, 1), (file, 2, 2), (file, 7, 3), (FileId(9), 0, 1)] {
        let rendered = bare.clone().at(Span { file, start, end }, "").render(&sources, false);
        assert!(rendered.starts_with("error[code]: message"));
    }
}
