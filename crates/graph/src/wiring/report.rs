//! The mistakes found so far, each told once.

use std::collections::HashSet;

use tidemill_expr::Span;

use crate::{Diagnostic, Node};

/// More diagnostics than anyone reads. Suggestions search every name, so this also bounds the work.
const MOST: usize = 100;

#[derive(Default)]
pub(super) struct Report {
    diagnostics: Vec<Diagnostic>,
    /// The passes of a `for` make one mistake in the same places, under different node names.
    places: HashSet<(&'static str, Vec<Span>)>,
    /// The uses of a `graph` make one mistake in the same words, with different traces.
    words: HashSet<(Option<Span>, String)>,
    cut_short: bool,
    pub failed: bool,
}

impl Report {
    /// Records a mistake at `node`.
    pub fn add(&mut self, node: &Node, diagnostic: Diagnostic) {
        self.add_with(node, diagnostic, |diagnostic| diagnostic);
    }

    /// As [`add`](Self::add), with a costly `finish` that a repeat is spared.
    pub fn add_with(
        &mut self,
        node: &Node,
        diagnostic: Diagnostic,
        finish: impl FnOnce(Diagnostic) -> Diagnostic,
    ) {
        let diagnostic = node.trace(diagnostic);
        if !self.places.contains(&places(&diagnostic)) {
            self.record(diagnostic, finish);
        }
    }

    /// Records a mistake that belongs to no node.
    pub fn add_untraced(&mut self, diagnostic: Diagnostic) {
        self.record(diagnostic, |same| same);
    }

    /// Records what the catalogue says of `node`, which may be several things in one place.
    pub fn add_all(&mut self, node: &Node, diagnostics: Vec<Diagnostic>) {
        let placed = diagnostics.into_iter().map(|diagnostic| {
            let placed = !diagnostic.labels.is_empty();
            node.trace(if placed { diagnostic } else { diagnostic.at(node.span, "") })
        });
        let new: Vec<_> = placed.filter(|found| !self.places.contains(&places(found))).collect();
        new.into_iter().for_each(|diagnostic| self.record(diagnostic, |same| same));
    }

    fn record(&mut self, diagnostic: Diagnostic, finish: impl FnOnce(Diagnostic) -> Diagnostic) {
        self.failed |= diagnostic.is_error();
        if self.diagnostics.len() == MOST {
            self.cut_short = true;
        } else if self.words.insert((chief_place(&diagnostic), diagnostic.message.clone())) {
            if !diagnostic.labels.is_empty() {
                self.places.insert(places(&diagnostic));
            }
            self.diagnostics.push(finish(diagnostic));
        }
    }

    /// The diagnostics, in the order of the source.
    pub fn finish(mut self) -> Vec<Diagnostic> {
        self.diagnostics.sort_by_key(|diagnostic| chief_place(diagnostic).unwrap_or_default());
        if let Some(last) = self.diagnostics.last_mut().filter(|_| self.cut_short) {
            last.notes.push(format!("only the first {MOST} diagnostics are shown"));
        }
        self.diagnostics
    }
}

fn places(diagnostic: &Diagnostic) -> (&'static str, Vec<Span>) {
    (diagnostic.code, diagnostic.labels.iter().map(|label| label.span).collect())
}

fn chief_place(diagnostic: &Diagnostic) -> Option<Span> {
    diagnostic.labels.first().map(|label| label.span)
}
