//! Ports that a stream of truth values steers, as edges under a flag.
//!
//! In `switch.true -> f -> select.true`, `f` gets a token just when the control stream is true. If
//! the same stream drives both ends, it can be a flag that guards both edges. So each actor has a
//! *branch*, the values of control streams under which it fires, and the two ends of every channel
//! must agree on theirs. That is the clock calculus of synchronous languages.
//!
//! Leave the dummy firings out of a run under flags, and it is a run of the graph as written, with
//! the same tokens in the same queues. The order of firing does not matter to a Kahn network, even
//! one with capacities, so liveness and bounds carry over.

use std::collections::BTreeMap;
use std::sync::Arc;

use tidemill_graph::{Digraph, PortIndex, PortSpec, Steering};

use super::Lowered;
use crate::{Decision, Flag, Guard, Net, Term};

/// Branches within branches.
const MOST_NESTED: usize = 32;

/// A flag, and the value that it must have.
type Case = (usize, bool);

impl Lowered<'_> {
    /// The net with a flag for each control stream, if its channels then stay the same. A graph
    /// whose own nodes set flags or parameters has none.
    pub(crate) fn steered_by_flags(&self) -> Option<Net> {
        let mut net = self.net.clone();
        if !net.flags.is_empty() || net.params.values().any(|param| param.setter.is_some()) {
            return None;
        }
        let mut flags = BTreeMap::new();
        let mut ends = Vec::new();
        for (channel, &(link, _)) in net.channels.iter_mut().zip(&self.links) {
            let (output, input) = self.wiring.link_ports(link);
            let link = &self.wiring.links[link];
            let mut case = |node: usize, port: &PortSpec, rate: &mut _| {
                let Some(Steering { input, when }) = port.steering else { return Some(None) };
                let next = flags.len();
                *rate = 1.into();
                Some(Some((*flags.entry(self.control(node, input)?).or_insert(next), when)))
            };
            let given = case(link.from.0, output, &mut channel.produce)?;
            ends.push([given, case(link.to.0, input, &mut channel.consume)?]);
        }
        if !(0..ends.len()).all(|channel| net.is_static(channel)) {
            return None;
        }
        let mut flags = Vec::from_iter(flags);
        flags.sort_by_key(|&(_, flag)| flag);
        for ((node, _), _) in flags {
            let (name, modifier) = (self.wiring.nodes[node].node.name.clone(), self.actors[node]?);
            net.flags.push(Flag { name, modifier, period: Term::one() });
        }
        let branches = branches(&net, &ends)?;
        for ((guard, channel), [given, _]) in net.guards.iter_mut().zip(&net.channels).zip(&ends) {
            let mut cases = branches[channel.from].iter().chain(given);
            let all = cases.try_fold(Decision::Always(true), |all, &(flag, when)| {
                all.and(&Decision::On(flag, Arc::new([!when, when].map(Decision::Always))))
            });
            *guard = Guard::unless_true(all?);
        }
        Some(net)
    }

    /// The port that gives `input` of `node` all its tokens, one in each firing.
    fn control(&self, node: usize, input: usize) -> Option<PortIndex> {
        let &[index] = &self.wiring.nodes[node].inputs.get(input)?[..] else { return None };
        let (link, (given, taken)) = (&self.wiring.links[index], self.wiring.link_ports(index));
        let is_in_step = [given, taken].iter().all(|port| port.rate.as_constant() == Some(1));
        (link.streams && is_in_step && link.edge.initial.count() == 0).then_some(link.from)
    }
}

/// The branch of each actor, outermost case first, given the cases at the `ends` of each channel.
fn branches(net: &Net, ends: &[[Option<Case>; 2]]) -> Option<Vec<Vec<Case>>> {
    let joins = net.channels.iter().map(|channel| (channel.from, channel.to));
    let digraph = Digraph::undirected(net.actors.len(), joins);
    let mut actors = Vec::from_iter(0..net.actors.len());
    // A walk can leave only the branches that it has entered, so it must start outside them all.
    let depths = spread(&digraph, ends, &actors, |depth: &isize, entered, left| {
        Some(depth + isize::from(entered.is_some()) - isize::from(left.is_some()))
    })?;
    actors.sort_by_key(|&actor| depths[actor]);
    spread(&digraph, ends, &actors, |branch: &Vec<Case>, entered, left| {
        let mut branch = branch.clone();
        branch.extend(entered);
        (branch.len() <= MOST_NESTED && (left.is_none() || branch.pop() == left)).then_some(branch)
    })
}

/// A label for each actor, unless two ways to one disagree. The first of `starts` in each
/// connected part gets the default. `cross` gives the label beyond a channel, from the one before
/// it and the cases at its near and far ends.
fn spread<T: Clone + Default + PartialEq>(
    digraph: &Digraph,
    ends: &[[Option<Case>; 2]],
    starts: &[usize],
    cross: impl Fn(&T, Option<Case>, Option<Case>) -> Option<T>,
) -> Option<Vec<T>> {
    let mut labels: Vec<Option<T>> = vec![None; starts.len()];
    for &start in starts {
        let mut waiting = Vec::from_iter(labels[start].is_none().then(|| (start, T::default())));
        while let Some((actor, label)) = waiting.pop() {
            match &labels[actor] {
                Some(known) if *known == label => continue,
                Some(_) => return None,
                None => {}
            }
            for &arc in digraph.leaving(actor) {
                let (near, far) = (ends[arc / 2][arc % 2], ends[arc / 2][1 - arc % 2]);
                waiting.push((digraph.arcs()[arc].1, cross(&label, near, far)?));
            }
            labels[actor] = Some(label);
        }
    }
    labels.into_iter().collect()
}
