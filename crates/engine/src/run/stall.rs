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

use tidemill_graph::words::counted;
use tidemill_graph::{Diagnostic, Digraph};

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
        let Some(cycle) = self.find_cycle() else { return false };
        let grown = self.grow(&cycle);
        grown.map_err(|error| self.fail(error, (usize::MAX, 0))).is_ok()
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

    /// Nodes that each wait for the next, and that a sink waits for.
    fn find_cycle(&mut self) -> Option<Vec<(usize, Wait)>> {
        let network = self.setting.network;
        for sink in (0..network.nodes.len()).filter(|&node| network.nodes[node].is_sink) {
            let (mut node, mut steps) = (sink, 0);
            while let Some((_, next)) = self.wait_of(node) {
                (node, steps) = (next, steps + 1);
                if steps > network.nodes.len() {
                    let mut cycle = Vec::new();
                    while cycle.first().is_none_or(|&(first, _)| first != node) {
                        let (wait, next) = self.wait_of(node)?;
                        cycle.push((std::mem::replace(&mut node, next), wait));
                    }
                    return Some(cycle);
                }
            }
        }
        None
    }

    /// What a node waits for, and who can end that.
    fn wait_of(&mut self, node: usize) -> Option<(Wait, usize)> {
        let standing = self.board.nodes[node].clone();
        let wait = match &mut self.stages[standing.stage] {
            _ if standing.is_finished || standing.is_doomed => return None,
            Runner::Shared(shared) if shared.is_busy() => return None,
            Runner::Shared(shared) => shared.ready(&mut self.board).err()??,
            Runner::Serial(_) => standing.wait?,
        };
        let edge = &self.setting.network.edges[wait.edge];
        let other = if wait.is_for_room { edge.consumer()? } else { edge.from.0 };
        let is_inner = matches!(self.stages[standing.stage], Runner::Serial(_))
            && self.board.nodes[other].stage == standing.stage;
        (is_inner || self.board.lines[wait.edge].blocks(wait)).then_some((wait, other))
    }

    fn grow(&mut self, cycle: &[(usize, Wait)]) -> Result<()> {
        let (board, setting) = (&mut self.board, self.setting);
        let full = cycle.iter().filter(|(_, wait)| wait.is_for_room);
        let may_grow = full.filter(|(_, wait)| setting.network.edges[wait.edge].grows);
        let Some(&(node, wait)) = may_grow.min_by_key(|(_, wait)| board.lines[wait.edge].capacity)
        else {
            return Err(self.deadlock(cycle));
        };
        let (edge, line) = (&setting.network.edges[wait.edge], &mut board.lines[wait.edge]);
        let more = (line.capacity / 2).max(wait.tokens);
        let site = setting.graph.site(setting.run, setting.network.nodes[node].site);
        let reserved = edge.reserve(more, setting.resources).transpose().map_err(|error| {
            let help =
                "its reader waits for another input first; if that is meant, raise `--memory`";
            let error = Error::coded("out-of-memory", error).help(help);
            site.locate(error.context(format!("{} wait", counted(line.capacity, "token"))), None)
        });
        self.memory.extend(reserved?);
        line.capacity = line.capacity.saturating_add(more);
        (board.revision, board.nodes[node].wait) = (board.revision + 1, None);
        board.wake_node(node);
        Ok(())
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
