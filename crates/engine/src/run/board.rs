//! What the stages of a region know of each other, and which of them may be ready.
//!
//! Of those the one furthest downstream goes first, which keeps few tokens alive. One that has
//! waited long comes before it, so that an endless part starves no other.

use std::collections::BinaryHeap;

use super::line::Line;
use crate::Error;
use crate::machine::{Machine, Wait};
use crate::plan::{Edge, Network};

/// A stage that has waited for so many tasks counts as one node further downstream.
const PATIENCE: i64 = 4;

pub(super) struct Board<'a> {
    pub(super) network: &'a Network,
    pub(super) lines: Vec<Line>,
    pub(super) nodes: Vec<Standing>,
    pub(super) unfinished: usize,
    /// Moves when an edge grows or a node is doomed.
    pub(super) revision: u64,
    /// Whether a node has finished before one that feeds it, since this was last cleared.
    pub(super) has_quitter: bool,
    has_failure: bool,
    /// The stages that may be ready. No other is.
    awake: BinaryHeap<(i64, usize)>,
    is_awake: Vec<bool>,
    pub(super) tasks: i64,
    /// Firings of sources that the observer has yet to hear of.
    pub(super) advance: u64,
}

/// Where a node had got to when its stage last came back.
#[derive(Clone, Default)]
pub(super) struct Standing {
    pub(super) stage: usize,
    pub(super) fired: u64,
    pub(super) real: u64,
    pub(super) wait: Option<Wait>,
    pub(super) failure: Option<Error>,
    pub(super) is_finished: bool,
    /// No sink that is left depends on it.
    pub(super) is_doomed: bool,
    /// Where it stands in line: the last node of its stage.
    rank: usize,
}

impl<'a> Board<'a> {
    pub(super) fn new(network: &'a Network) -> Self {
        let line = |edge: &Edge| Line { capacity: edge.near, ..Line::default() };
        Board {
            network,
            lines: network.edges.iter().map(line).collect(),
            nodes: vec![Standing::default(); network.nodes.len()],
            unfinished: network.nodes.len(),
            revision: 0,
            has_quitter: false,
            has_failure: false,
            awake: BinaryHeap::new(),
            is_awake: Vec::new(),
            tasks: 0,
            advance: 0,
        }
    }

    /// Makes these nodes, which are in order, the stage with this number.
    pub(super) fn assign(&mut self, stage: usize, nodes: &[usize]) {
        for &node in nodes {
            (self.nodes[node].stage, self.nodes[node].rank) = (stage, nodes[nodes.len() - 1]);
        }
        self.is_awake.resize(self.is_awake.len().max(stage + 1), false);
        self.wake_node(nodes[0]);
    }

    /// Takes the first of the stages that may be ready.
    pub(super) fn first_awake(&mut self) -> Option<usize> {
        let (_, stage) = self.awake.pop()?;
        self.is_awake[stage] = false;
        Some(stage)
    }

    /// Puts a stage that is ready back, before all others.
    pub(super) fn put_first(&mut self, stage: usize) {
        if !std::mem::replace(&mut self.is_awake[stage], true) {
            self.awake.push((i64::MAX, stage));
        }
    }

    pub(super) fn wake_node(&mut self, node: usize) {
        let Standing { stage, rank, .. } = self.nodes[node];
        if !std::mem::replace(&mut self.is_awake[stage], true) {
            self.awake.push((rank as i64 * PATIENCE - self.tasks, stage));
        }
    }

    pub(super) fn wake_producer(&mut self, edge: usize) {
        self.wake_node(self.network.edges[edge].from.0);
    }

    pub(super) fn wake_consumer(&mut self, edge: usize) {
        self.network.edges[edge].consumer().into_iter().for_each(|node| self.wake_node(node));
    }

    /// Adds firings, and the real ones among them, to a node's.
    pub(super) fn count(&mut self, node: usize, fired: u64, real: u64) {
        self.nodes[node].fired += fired;
        self.nodes[node].real += real;
        if self.network.nodes[node].is_source() {
            self.advance += fired;
        }
    }

    /// Notes where the nodes of a stage that runs in order have got to.
    pub(super) fn note_cells(&mut self, machine: &mut Machine<'_>) {
        for cell in &machine.cells {
            let Standing { fired, real, .. } = self.nodes[cell.id];
            self.count(cell.id, cell.fired - fired, cell.real - real);
            self.nodes[cell.id].failure.clone_from(&cell.failure);
            self.has_failure |= cell.failure.is_some();
            self.nodes[cell.id].wait = cell.wait.filter(|wait| {
                let pipe = &machine.pipes[wait.pipe];
                match wait.is_for_room {
                    true => pipe.room() < wait.tokens,
                    false => pipe.queue.available() < wait.tokens && !pipe.queue.closed,
                }
            });
        }
        for cell in machine.finished.drain(..) {
            self.note_finished(machine.cells[cell].id);
        }
    }

    pub(super) fn note_finished(&mut self, node: usize) {
        self.nodes[node].is_finished = true;
        self.unfinished -= 1;
        let mut feeders = self.network.nodes[node].entering().map(|e| self.network.edges[e].from.0);
        self.has_quitter |= feeders.any(|feeder| !self.nodes[feeder].is_finished);
    }

    pub(super) fn may_stall(&self) -> bool {
        self.has_quitter || self.has_failure || self.network.may_grow
    }
}
