//! Diagnostics that point into Rust source.

use std::fmt::{self, Write};
use std::panic::Location;

use tidemill_expr::{FileId, Span};
use tidemill_graph::Diagnostic;

/// Why a [`Flow`](crate::Flow) was rejected, or its run failed.
///
/// It prints the same by `Debug` as by `Display`, so `main` can return it.
pub struct Failure {
    /// The errors, and any warnings that came with them.
    pub diagnostics: Vec<Diagnostic>,
    pub(super) places: Places,
}

impl Failure {
    /// The call that a label of one of the diagnostics points at.
    pub fn location(&self, span: Span) -> Option<&'static Location<'static>> {
        self.places.location(span)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.diagnostics.iter().map(|diagnostic| render(diagnostic, &self.places));
        f.write_str(&Vec::from_iter(each).join("\n\n"))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

/// The calls that built a graph. A program need not have its source at hand, so each call stands
/// in a span as a file of its own, without text.
#[derive(Clone, Default)]
pub(super) struct Places(Vec<&'static Location<'static>>);

impl Places {
    pub fn span(&mut self, call: &'static Location<'static>) -> Span {
        let place = self.0.iter().position(|known| *known == call).unwrap_or_else(|| {
            self.0.push(call);
            self.0.len() - 1
        });
        Span { file: FileId(place as u32), start: 0, end: 0 }
    }

    fn location(&self, span: Span) -> Option<&'static Location<'static>> {
        self.0.get(span.file.0 as usize).copied()
    }
}

pub(super) fn render(diagnostic: &Diagnostic, places: &Places) -> String {
    let Diagnostic { code, message, labels, notes, help, .. } = diagnostic;
    let severity = if diagnostic.is_error() { "error" } else { "warning" };
    let labels = labels.iter().filter_map(|label| {
        let colon = if label.text.is_empty() { "" } else { ": " };
        Some(format!("--> {}{colon}{}", places.location(label.span)?, label.text))
    });
    let notes = notes.iter().map(|note| format!(" = note: {note}"));
    let help = help.iter().map(|help| format!(" = help: {help}"));
    labels.chain(notes).chain(help).fold(
        format!("{severity}[{code}]: {message}"),
        |mut all, line| {
            let _ = write!(all, "\n {}", line.replace('\n', "\n          "));
            all
        },
    )
}
