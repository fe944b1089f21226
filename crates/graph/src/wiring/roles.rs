//! Telling values from streams.

use super::draft::{Draft, Known};
use crate::{Diagnostic, Digraph, Firing, Role};

impl Draft<'_> {
    /// Gives every node its role, and says of each whether the role holds whatever becomes of
    /// the mistakes found so far.
    pub(super) fn assign_roles(&mut self) -> Vec<bool> {
        let count = self.nodes.len();
        let firing = |node: usize| self.nodes[node].signature.firing;
        let follows = |node: usize| firing(node) == Firing::PerToken;
        let spreading: Vec<_> = self.links.iter().filter(|link| follows(link.to.0)).collect();
        let spread = Digraph::new(count, spreading.iter().map(|link| (link.from.0, link.to.0)));

        let is_declared = |node: usize| self.known[node] != Known::Nothing;
        let sources = (0..count).filter(|&node| {
            let has_no_inputs = follows(node) && self.nodes[node].inputs.is_empty();
            let starts = firing(node) == Firing::Source || self.nodes[node].is_abstract();
            is_declared(node) && (starts || has_no_inputs)
        });
        // Initial tokens set a loop going by itself. Without any it is a cycle of values.
        let loops = spread.components().of;
        let primed = spreading
            .iter()
            .filter(|link| link.edge.initial.count() > 0 && loops[link.from.0] == loops[link.to.0]);
        let streams = spread.reached(sources.chain(primed.map(|link| link.to.0)));
        let is_hidden =
            |&node: &usize| !is_declared(node) || follows(node) && self.is_cut_off[node];
        let doubtful = spread.reached((0..count).filter(is_hidden));

        for (node, &streams) in self.nodes.iter_mut().zip(&streams) {
            node.role = if streams { Role::Stream } else { Role::Value };
        }
        for index in 0..self.links.len() {
            let link = &mut self.links[index];
            link.streams = streams[link.from.0];
            let consumer = &mut self.nodes[link.to.0];
            match consumer.signature.firing {
                Firing::Aggregate if link.streams => consumer.role = Role::Aggregate,
                Firing::Once if link.streams => self.blame_stream_input(index),
                _ => {}
            }
        }
        for read in 0..self.reads.len() {
            if streams[self.reads[read].from] {
                self.blame_stream_argument(read);
            }
        }
        streams.iter().zip(doubtful).map(|(&streams, doubtful)| streams || !doubtful).collect()
    }

    fn blame_stream_input(&mut self, link: usize) {
        let link = &self.links[link];
        let (from, to) = (self.name(link.from.0), self.name(link.to.0));
        let message = format!("`{to}` reads only values, but `{from}` is a stream");
        let error = Diagnostic::error("needs-value", message)
            .at(link.edge.to.span, "fires once")
            .at(link.edge.from.span, "fires repeatedly")
            .help("put `collect()` between them, to turn the stream into a value");
        self.blame(link.to.0, error);
    }

    fn blame_stream_argument(&mut self, read: usize) {
        let read = &self.reads[read];
        let name = self.name(read.from);
        let message = format!("an argument cannot name `{name}`, which is a stream");
        let error = Diagnostic::error("needs-value", message)
            .at(read.span, "needs one value")
            .at(self.nodes[read.from].node.span, "fires repeatedly")
            .help("lead the stream into a named `collect()`, and pass that");
        self.blame(read.to, error);
    }
}
