//! Pointing from a net at its source.

use tidemill_expr::Span;
use tidemill_graph::Diagnostic;
use tidemill_graph::words::abridged;

use crate::{Channel, Lowered};

/// The labels that one diagnostic puts on the edges of a cycle.
pub(super) const MOST_LABELS: usize = 8;

/// A channel, or the way of a value from its setter to a user.
pub(super) struct Hop {
    pub from: usize,
    pub to: usize,
    /// Where it was written.
    pub span: Span,
    /// Where its consumer was.
    pub end: Span,
    pub arrow: [&'static str; 2],
}

impl Lowered<'_> {
    pub(super) fn channel_hop(&self, channel: usize) -> Hop {
        let (Channel { from, to, .. }, edge) = (&self.net.channels[channel], self.edge(channel));
        Hop { from: *from, to: *to, span: edge.span, end: edge.to.span, arrow: ["->", "<-"] }
    }

    /// The way of the flag or the parameter `name`.
    pub(super) fn control_hop(&self, name: &str, from: usize, to: usize) -> Hop {
        let span = self.declaration(name);
        Hop { from, to, span, end: span, arrow: ["~>", "<~"] }
    }

    /// Where the flag or the parameter `name` was declared.
    pub(super) fn declaration(&self, name: &str) -> Span {
        let graph = &self.wiring.graph;
        let flag = graph.flag(name).map(|flag| flag.span);
        flag.or(graph.param(name).map(|param| param.span)).unwrap_or(Span::NONE)
    }

    /// Who gives and who takes how much.
    pub(super) fn rates(&self, channel: usize) -> String {
        let Channel { from, to, produce, consume, .. } = &self.net.channels[channel];
        let (from, to) = (self.net.name(*from), self.net.name(*to));
        format!("`{from}` gives {produce}, `{to}` takes {consume}")
    }

    /// Adds the uses of `graph`s that led to `hop`.
    pub(super) fn trace(&self, hop: &Hop, diagnostic: Diagnostic) -> Diagnostic {
        self.node(hop.to).trace(diagnostic)
    }

    /// A walk over hops, each taken forward or not, as in `A -> B <- C`.
    pub(super) fn walk(&self, steps: impl Iterator<Item = (Hop, bool)>) -> String {
        let stops = steps.enumerate().map(|(place, (Hop { from, to, arrow, .. }, forward))| {
            let (start, arrow, end) =
                if forward { (from, arrow[0], to) } else { (to, arrow[1], from) };
            let start = if place == 0 { format!("{} ", self.net.name(start)) } else { "".into() };
            format!("{start}{arrow} {}", self.net.name(end))
        });
        abridged(stops, " ")
    }
}

/// Puts a text on each of the first few hops of a cycle. All but the first go on the consumer
/// alone, as the edges of a chain overlap.
pub(super) fn label(
    mut diagnostic: Diagnostic,
    texts: impl Iterator<Item = (Hop, String)>,
) -> Diagnostic {
    for (place, (hop, text)) in texts.take(MOST_LABELS).enumerate() {
        let span = if place == 0 { hop.span } else { hop.end };
        // The passes of a `for` share their places, and one label speaks for them all.
        if diagnostic.labels.iter().all(|label| label.span != span) {
            diagnostic = diagnostic.at(span, text);
        }
    }
    diagnostic
}
