//! The streams of a wiring as a net, and the way back to the source.

mod gates;
mod setters;
mod steering;

use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, Edge, Node, NodeKind, Role, Wiring};

use crate::net::Actor;
use crate::proof::explain;
use crate::{Analysis, Control, Iteration, Net};

/// A wired graph in the terms of BPDF: its firing nodes, and the hidden gates and rejoins that
/// guards on library actors stand for.
#[derive(Clone, Debug)]
pub struct Lowered<'a> {
    /// What was lowered.
    pub wiring: &'a Wiring,
    /// The result. Hidden actors come after the others.
    pub net: Net,
    /// The node of each actor; none for a hidden one.
    pub nodes: Vec<Option<usize>>,
    /// The actor of each node; none for a value.
    pub actors: Vec<Option<usize>>,
    /// The link that each channel is a stretch of, and which stretch.
    pub links: Vec<(usize, Stretch)>,
}

/// Which part of a link a channel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stretch {
    /// From the producer to a hidden gate, which drops the tokens for which the guard fails.
    BeforeGate,
    /// The part that has the link's guard, initial tokens and capacity. Most links are only this.
    Main,
    /// From a hidden rejoin to the consumer. All the links into that input share it.
    AfterRejoin,
}

impl<'a> Lowered<'a> {
    /// Lowers `wiring`, unless a flag, a guard or a parameter that a node sets breaks a rule.
    pub fn new(wiring: &'a Wiring) -> Result<Self, Vec<Diagnostic>> {
        let net = Net::default();
        let mut lowered = Lowered { wiring, net, nodes: vec![], actors: vec![], links: vec![] };
        for (index, wired) in wiring.nodes.iter().enumerate() {
            let phases = match &wired.node.kind {
                NodeKind::Abstract { times, .. } => times.len().max(1),
                NodeKind::Library { .. } => 1,
            };
            let add = || lowered.add_actor(wired.node.name.clone(), phases, Some(index));
            let actor = (wired.role != Role::Value).then(add);
            lowered.actors.push(actor);
        }
        lowered.add_setters().map_err(|error| vec![error])?;
        lowered.add_links().map_err(|error| vec![error])?;
        lowered.add_readers();
        Ok(lowered)
    }

    /// Its iteration and the waits for values, if the rates balance and the periods are safe.
    /// Liveness is not checked.
    pub fn solve(&self) -> Result<(Iteration, Vec<Control>), Vec<Diagnostic>> {
        let analysis = Analysis::of_rates(&self.net);
        if let Some(error) =
            explain(self, &analysis).or_else(|| self.check_setters(&analysis).err())
        {
            return Err(vec![error]);
        }
        Ok(analysis.iteration.zip(analysis.controls).expect("there is no fault"))
    }

    /// The name of a channel's link, or for a hidden stretch those of its own ends.
    pub fn channel_name(&self, channel: usize) -> String {
        let ends = &self.net.channels[channel];
        match self.links[channel] {
            (link, Stretch::Main) => self.wiring.link_name(link),
            _ => format!("{}->{}", self.net.name(ends.from), self.net.name(ends.to)),
        }
    }

    /// The edge that a channel is a stretch of.
    pub fn edge(&self, channel: usize) -> &'a Edge {
        &self.wiring.links[self.links[channel].0].edge
    }

    /// The node of an actor, or for a hidden one the node that it leads to.
    pub(crate) fn node(&self, actor: usize) -> &'a Node {
        let node = self.nodes[actor].unwrap_or_else(|| {
            let channel = self.net.channels.iter().position(|channel| channel.from == actor);
            self.wiring.links[self.links[channel.expect("a gate has an output")].0].to.0
        });
        &self.wiring.nodes[node].node
    }

    fn add_actor(&mut self, name: Name, phases: usize, node: Option<usize>) -> usize {
        self.net.actors.push(Actor { name, phases });
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}
