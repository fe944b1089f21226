//! The streams of a wiring as a net, and the way back to the source.

use tidemill_expr::Span;
use tidemill_graph::{Diagnostic, Edge, Node, NodeKind, Role, Wiring};

use crate::net::Actor;
use crate::{Channel, Net};

/// The labels that one diagnostic puts on the edges of a cycle.
pub(super) const MOST_LABELS: usize = 8;

pub(super) struct Streams<'a> {
    pub wiring: &'a Wiring,
    pub net: Net,
    /// The node of each actor.
    pub nodes: Vec<usize>,
    /// The link of each channel.
    pub links: Vec<usize>,
}

impl<'a> Streams<'a> {
    /// Fails if the graph says more than a net can.
    pub fn new(wiring: &'a Wiring) -> Result<Self, Diagnostic> {
        if let Some((span, what)) = beyond_constant_rates(wiring) {
            let message = "flags, guards and integer parameters in rates are not proved yet";
            return Err(Diagnostic::error("unsupported", message)
                .at(span, what)
                .note("only graphs with constant, cyclo-static or dynamic rates are checked")
                .help("a plain `param p = 4` may appear in rates, and `if` can choose edges"));
        }
        let mut streams = Streams { wiring, net: Net::default(), nodes: vec![], links: vec![] };
        let mut actors = Vec::with_capacity(wiring.nodes.len());
        for (index, wired) in wiring.nodes.iter().enumerate() {
            actors.push(streams.nodes.len());
            if wired.role != Role::Value {
                let phases = match &wired.node.kind {
                    NodeKind::Abstract { times, .. } => times.len().max(1),
                    NodeKind::Library { .. } => 1,
                };
                streams.net.actors.push(Actor { name: wired.node.name.clone(), phases });
                streams.nodes.push(index);
            }
        }
        for (index, link) in wiring.links.iter().enumerate().filter(|(_, link)| link.streams) {
            let (output, input) = wiring.link_ports(index);
            streams.links.push(index);
            streams.net.add_channel(Channel {
                from: actors[link.from.0],
                to: actors[link.to.0],
                produce: output.rate.clone(),
                consume: input.rate.clone(),
                initial: link.edge.initial.count(),
                capacity: link.edge.capacity,
            });
        }
        Ok(streams)
    }

    pub fn name(&self, actor: usize) -> &str {
        &self.net.actors[actor].name
    }

    pub fn node(&self, actor: usize) -> &Node {
        &self.wiring.nodes[self.nodes[actor]].node
    }

    pub fn edge(&self, channel: usize) -> &Edge {
        &self.wiring.links[self.links[channel]].edge
    }

    pub fn edge_name(&self, channel: usize) -> String {
        self.wiring.link_name(self.links[channel])
    }

    /// Who gives and who takes how much.
    pub fn rates(&self, channel: usize) -> String {
        let Channel { from, to, produce, consume, .. } = &self.net.channels[channel];
        format!("`{}` gives {produce}, `{}` takes {consume}", self.name(*from), self.name(*to))
    }

    /// Puts a text on each of the first few channels of a cycle. All but the first go on the
    /// consumer alone, as the edges of a chain overlap.
    pub fn label(
        &self,
        mut diagnostic: Diagnostic,
        texts: impl Iterator<Item = (usize, String)>,
    ) -> Diagnostic {
        for (place, (channel, text)) in texts.take(MOST_LABELS).enumerate() {
            let edge = self.edge(channel);
            let span = if place == 0 { edge.span } else { edge.to.span };
            // The passes of a `for` share their places, and one label speaks for them all.
            if diagnostic.labels.iter().all(|label| label.span != span) {
                diagnostic = diagnostic.at(span, text);
            }
        }
        diagnostic
    }

    /// Adds the uses of `graph`s that led to `channel`.
    pub fn trace(&self, channel: usize, diagnostic: Diagnostic) -> Diagnostic {
        self.node(self.net.channels[channel].to).trace(diagnostic)
    }

    /// A walk over channels, each taken forward or not, as in `A -> B <- C`.
    pub fn walk(&self, steps: impl Iterator<Item = (usize, bool)>) -> String {
        let stops = steps.enumerate().map(|(place, (channel, forward))| {
            let Channel { from, to, .. } = self.net.channels[channel];
            let (start, arrow, end) = if forward { (from, "->", to) } else { (to, "<-", from) };
            let start = if place == 0 { format!("{} ", self.name(start)) } else { String::new() };
            format!("{start}{arrow} {}", self.name(end))
        });
        tidemill_graph::words::abridged(stops, " ")
    }
}

/// The first thing that makes the graph's behaviour depend on a flag or an integer parameter.
fn beyond_constant_rates(wiring: &Wiring) -> Option<(Span, String)> {
    let graph = &wiring.graph;
    let flags = graph.flags().map(|flag| (flag.span, format!("`{}` is a flag", flag.name)));
    let guards = wiring.links.iter().filter_map(|link| link.edge.guard.as_ref());
    let guards = guards.map(|guard| (guard.span, "this is a guard".to_owned()));
    let set = graph.params().filter(|param| param.from.is_some());
    let set = set.map(|param| (param.span, format!("`{}` changes as the graph runs", param.name)));
    let rates = wiring.links.iter().enumerate().filter_map(|(index, link)| {
        let (output, input) = wiring.link_ports(index);
        let written = link.edge.rates.iter().flat_map(|(produce, consume)| [produce, consume]);
        let rates = written.chain([&output.rate, &input.rate]);
        let name =
            rates.filter_map(|rate| rate.phases()).flatten().find_map(|m| m.params.first())?;
        Some((link.edge.span, format!("this rate uses the integer parameter `{name}`")))
    });
    let firing = wiring.nodes.iter().filter(|node| node.role != Role::Value);
    let shapes = firing.flat_map(|node| &node.shaped_by).map(|(name, span)| {
        (*span, format!("the integer parameter `{name}` may decide a rate here"))
    });
    flags.chain(guards).chain(set).chain(rates).chain(shapes).next()
}
