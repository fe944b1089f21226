//! Finds nodes that wait for each other, and ends an artificial deadlock by Parks' rule (1995).
//!
//! A node that cannot fire waits for one other: the producer of an edge that lacks tokens, or the
//! consumer of one that lacks room. As Geilen and Basten (2003) showed, only a cycle of such waits
//! is a deadlock, however busy the rest of the graph is. It matters when a sink waits on it. If a
//! full edge that may grow is part of it, the smallest does; otherwise it is a true deadlock.
//!
//! The board shows each stage as it last came back, and a task sees only what was on the board
//! when it began. So the board is always a state that the graph could be in, and a cycle on it is
//! there for good.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tidemill_graph::words::counted;
use tidemill_graph::{Diagnostic, Digraph};

use super::board::Standing;
use super::schedule::{Runner, Schedule};
use crate::machine::Wait;
use crate::{Error, Result};

/// A deadlock's message points at so many of its nodes.
const SHOWN: usize = 8;

impl Schedule<'_> {
    /// Ends what no sink needs any more, or grows an edge, and says whether that may let something
    /// fire. A true deadlock fails the run.
    pub(super) fn unstick(&mut self) -> bool {
        if std::mem::take(&mut self.board.has_quitter) && self.doom() {
            return true;
        }
        let network = self.setting.network;
        let mut sinks = (0..network.nodes.len()).filter(|&node| network.nodes[node].is_sink);
        let Some(outcome) = sinks.find_map(|sink| self.follow(sink)) else { return false };
        outcome.map_err(|error| self.fail(error, (usize::MAX, 0))).is_ok()
    }

    /// Dooms the nodes from which no way leads to a sink that is left. A cycle of them would
    /// otherwise keep itself going.
    fn doom(&mut self) -> bool {
        let (board, network) = (&mut self.board, self.setting.network);
        let is_left = |node: &usize| !board.nodes[*node].is_finished;
        let arcs = network.edges.iter().filter_map(|edge| Some((edge.consumer()?, edge.from.0)));
        let upstream = Digraph::new(network.nodes.len(), arcs.filter(|(_, from)| is_left(from)));
        let sinks = (0..network.nodes.len()).filter(|&node| network.nodes[node].is_sink);
        let is_needed = upstream.reached(sinks.filter(is_left));
        let mut any = false;
        for (node, is_needed) in is_needed.into_iter().enumerate() {
            let standing = &mut board.nodes[node];
            if !is_needed
                && !standing.is_finished
                && !std::mem::replace(&mut standing.is_doomed, true)
            {
                (any, board.revision) = (true, board.revision + 1);
                board.wake_node(node);
            }
        }
        any
    }

    /// Follows a sink's waits. If they lead to a failure or round a cycle, deals with that.
    fn follow(&mut self, sink: usize) -> Option<Result<()>> {
        let mut node = sink;
        for _ in 0..=self.setting.network.nodes.len() {
            match self.wait_of(node) {
                Some((_, next)) => node = next,
                None => return self.board.nodes[node].failure.clone().map(Err),
            }
        }
        let (mut waits, mut places) = (Vec::new(), HashMap::new());
        node = sink;
        while let Entry::Vacant(place) = places.entry(node) {
            let (wait, next) = self.wait_of(node)?;
            place.insert(waits.len());
            waits.push((std::mem::replace(&mut node, next), wait));
        }
        // Nodes that are stuck for good do no harm if the sink only waits for them to make room.
        let (way, cycle) = waits.split_at(places[&node]);
        let grown = self.grow(cycle).or_else(|| self.grow(way));
        Some(grown.unwrap_or_else(|| Err(self.deadlock(cycle))))
    }

    /// What a node waits for, and who can end that.
    fn wait_of(&mut self, node: usize) -> Option<(Wait, usize)> {
        let Standing { stage, wait, is_finished, is_doomed, .. } = self.board.nodes[node];
        let wait = match &mut self.stages[stage] {
            _ if is_finished || is_doomed => return None,
            Runner::Shared(shared) if shared.is_busy() => return None,
            Runner::Shared(shared) => shared.ready(&mut self.board).err()??,
            Runner::Serial(_) => wait?,
        };
        let edge = &self.setting.network.edges[wait.edge];
        let other = if wait.is_for_room { edge.consumer()? } else { edge.from.0 };
        let is_inner = matches!(self.stages[stage], Runner::Serial(_))
            && self.board.nodes[other].stage == stage;
        (is_inner || self.board.lines[wait.edge].blocks(wait)).then_some((wait, other))
    }

    /// Grows the smallest full edge among `waits` that may grow, if there is one.
    fn grow(&mut self, waits: &[(usize, Wait)]) -> Option<Result<()>> {
        let (board, setting) = (&mut self.board, self.setting);
        let full = waits.iter().filter(|(_, wait)| wait.is_for_room);
        let may_grow = full.filter(|(_, wait)| setting.network.edges[wait.edge].grows);
        let &(node, wait) = may_grow.min_by_key(|(_, wait)| board.lines[wait.edge].capacity)?;
        let (edge, line) = (&setting.network.edges[wait.edge], &mut board.lines[wait.edge]);
        let more = (line.capacity / 2).max(wait.tokens);
        let reserved = edge.reserve(more, setting.resources).map_err(|error| {
            let help =
                "its reader waits for another input first; if that is meant, raise `--memory`";
            let error = Error::coded("out-of-memory", error).help(help);
            let site = setting.graph.site(setting.run, setting.network.nodes[node].site);
            site.locate(error.context(format!("{} wait", counted(line.capacity, "token"))), None)
        });
        line.capacity = line.capacity.saturating_add(more);
        (board.revision, board.nodes[node].wait) = (board.revision + 1, None);
        board.wake_node(node);
        Some(reserved.map(|reserved| self.memory.push(reserved)))
    }

    fn deadlock(&self, cycle: &[(usize, Wait)]) -> Error {
        let (setting, network) = (self.setting, self.setting.network);
        let start = (0..cycle.len()).min_by_key(|&at| cycle[at].0).unwrap_or(0);
        let cycle = || cycle.iter().cycle().skip(start).take(cycle.len());
        let mut error = Diagnostic::error("deadlock", "the run has deadlocked");
        for &(node, wait) in cycle().take(SHOWN) {
            let (node, edge) = (&network.nodes[node], &network.edges[wait.edge]);
            let (from, to) = (edge.from.0, edge.consumer().unwrap_or(edge.from.0));
            let what = match wait.is_for_room {
                true => format!("`{}` to make room", network.nodes[to].name),
                false => {
                    format!("{} from `{}`", counted(wait.tokens, "token"), network.nodes[from].name)
                }
            };
            let label = format!("`{}` waits for {what} on `{}`", node.name, edge.name);
            let span = setting.graph.scope.wiring.nodes[node.site].node.span;
            error = error.at(span, "").note(label);
        }
        let help = match cycle().any(|(_, wait)| wait.is_for_room) {
            true => "raise the `capacity` of a full edge",
            false => "a loop needs a token to start from, and must not lose its last one",
        };
        Error::rejected(vec![error.help(help)])
    }
}
