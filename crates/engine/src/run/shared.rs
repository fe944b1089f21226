//! A stage that all threads share. Each task is a small run of its own, over some rounds, on a
//! machine that starts just early enough to fill the windows. Tasks may end in any order, but
//! their tokens enter the edges in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::board::Board;
use super::line::{pad, prime};
use crate::Result;
use crate::machine::{Halt, Machine, Pipe, Queue, Setting, Wait};
use crate::plan::{ENDLESS, Sharing, Stage};

/// Tasks grow until they take about this long.
const TASK: Duration = Duration::from_micros(250);
const PENDING_PER_THREAD: usize = 4;

pub(super) struct Shared<'a> {
    setting: Setting<'a>,
    stage: &'a Stage,
    sharing: &'a Sharing,
    /// Each edge in, with the tokens of a round and its history; each edge out, with those tokens.
    inputs: Vec<(usize, u64, u64)>,
    outputs: Vec<(usize, u64)>,
    /// The rounds that there are at most, and those handed out.
    rounds: u64,
    started: u64,
    /// The rounds in a task.
    size: u64,
    /// The tasks that have not handed on their tokens, in order, each there once it has ended.
    pending: VecDeque<Option<Box<Round<'a>>>>,
    handed_on: u64,
    #[allow(clippy::vec_box, reason = "a task takes the box")]
    spare: Vec<Box<Round<'a>>>,
    is_finished: bool,
}

/// A machine, and the task that it is on.
pub(super) struct Round<'a> {
    pub(super) machine: Machine<'a>,
    pub(super) rounds: Range<u64>,
    number: u64,
    /// The tokens of each input, history included.
    tokens: Vec<Queue>,
    starts: Vec<u64>,
}

impl Round<'_> {
    pub(super) fn run(&mut self) -> Result<Halt> {
        let halt = self.machine.run(None)?;
        self.machine.cells.iter_mut().find_map(|cell| cell.failure.take()).map_or(Ok(halt), Err)
    }
}

impl<'a> Shared<'a> {
    pub(super) fn new(
        setting: Setting<'a>,
        stage: &'a Stage,
        sharing: &'a Sharing,
        board: &mut Board<'_>,
    ) -> Result<Self> {
        let (network, overlap) = (setting.network, stage.overlap(setting.network));
        let mut inputs = Vec::new();
        for edge in network.nodes[stage.nodes[0]].entering() {
            let tokens = stage.tokens(network, edge, true);
            let history = overlap * (tokens / sharing.round[0]) + network.window(edge);
            prime(&mut board.lines[edge].queue, &network.edges[edge], history)?;
            inputs.push((edge, tokens, history));
        }
        let leaving = stage.nodes.iter().flat_map(|&node| network.nodes[node].leaving());
        let leaving = leaving.filter(|&edge| !stage.holds(network, edge));
        let rounds = stage.nodes.iter().zip(&sharing.round).filter(|(_, firings)| **firings > 0);
        let rounds = rounds.map(|(&node, &firings)| match network.nodes[node].limit {
            ENDLESS => ENDLESS,
            limit => limit.div_ceil(firings),
        });
        Ok(Shared {
            outputs: leaving.map(|edge| (edge, stage.tokens(network, edge, false))).collect(),
            rounds: rounds.max().unwrap_or(0),
            started: 0,
            size: sharing.least,
            pending: VecDeque::new(),
            handed_on: 0,
            spare: Vec::new(),
            is_finished: false,
            setting,
            stage,
            sharing,
            inputs,
        })
    }

    /// The rounds that a task could have now, or what it waits for. It finishes if it is spent.
    pub(super) fn ready(&mut self, board: &mut Board<'_>) -> Result<u64, Option<Wait>> {
        let mut nodes = self.stage.nodes.iter();
        let is_sink = |node: &usize| self.setting.network.nodes[*node].is_sink;
        let is_unread = self.outputs.iter().all(|&(edge, _)| board.lines[edge].abandoned);
        if board.nodes[self.stage.nodes[0]].is_doomed || is_unread && !nodes.any(is_sink) {
            self.rounds = self.started;
        }
        // Towards the end tasks shrink, so that the threads end together.
        let share =
            (self.rounds - self.started).div_ceil(2 * self.setting.resources.cores() as u64);
        let mut count =
            self.size.min(share.max(self.sharing.least)).min(self.rounds - self.started);
        let wait =
            |edge, tokens, is_for_room| Err(Some(Wait { edge, pipe: 0, tokens, is_for_room }));
        let is_dry = |&(edge, tokens, _): &(usize, u64, u64)| {
            let queue = &board.lines[edge].queue;
            let is_used_up = queue.available() == 0 && self.stage.is_fine;
            queue.closed && (is_used_up || !self.stage.is_fine && queue.available() < tokens)
        };
        if count == 0 || self.inputs.iter().any(is_dry) {
            self.rounds = self.started;
            if self.pending.is_empty() {
                self.finish(board);
            }
            return Err(None);
        }
        for &(edge, tokens, _) in &self.inputs {
            let queue = &board.lines[edge].queue;
            // The last round takes what is left.
            let rounds = (queue.available() / tokens).max(queue.closed.into());
            count = count.min(rounds);
            if count == 0 {
                return wait(edge, tokens, false);
            }
        }
        for &(edge, tokens) in &self.outputs {
            count = count.min(board.lines[edge].room() / tokens);
            if count == 0 {
                return wait(edge, tokens, true);
            }
        }
        // Each task that waits for an earlier one holds a machine.
        if self.pending.len() >= PENDING_PER_THREAD * self.setting.resources.threads() {
            return Err(None);
        }
        // More is on its way, and a task of a few rounds is mostly overhead.
        if count < self.size.min(share) / 2 && !self.pending.is_empty() {
            Err(None)
        } else {
            Ok(count)
        }
    }

    pub(super) fn is_fine(&self) -> bool {
        self.stage.is_fine
    }

    /// Whether a node of the stage is not its first.
    pub(super) fn follows(&self, node: usize) -> bool {
        node != self.stage.nodes[0]
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Hands out a task of `count` rounds.
    pub(super) fn start(&mut self, count: u64, board: &mut Board<'_>) -> Result<Box<Round<'a>>> {
        let mut round = match self.spare.pop() {
            Some(round) => round,
            None => Box::new(self.new_round()?),
        };
        round.rounds = self.started..self.started + count;
        round.number = self.handed_on + self.pending.len() as u64;
        self.started += count;
        for (&(edge, tokens, _), own) in self.inputs.iter().zip(&mut round.tokens) {
            let line = &mut board.lines[edge];
            let taken = (count * tokens).min(line.queue.available());
            own.reset(0, 0);
            line.queue.lend(taken, own);
            line.lent += count * tokens;
            if taken < count * tokens {
                self.rounds = self.started;
            }
        }
        self.outputs.iter().for_each(|&(edge, tokens)| board.lines[edge].claimed += count * tokens);
        self.pending.push_back(None);
        board.wake_node(self.stage.nodes[0]);
        self.rewind(&mut round, board)?;
        Ok(round)
    }

    /// Sets a machine to the start of its task. Large tokens stay with the task, which may have to
    /// be done again.
    pub(super) fn rewind(&self, round: &mut Round<'a>, board: &Board<'_>) -> Result<()> {
        let (network, Round { machine, rounds, tokens, starts, .. }) =
            (self.setting.network, round);
        self.stage.starts(network, rounds.start, starts);
        for ((cell, &start), &firings) in
            machine.cells.iter_mut().zip(&*starts).zip(&self.sharing.round)
        {
            let end = if firings == 0 { ENDLESS } else { rounds.end.saturating_mul(firings) };
            (cell.fired, cell.real, cell.limit) = (start, start, end.min(cell.node.limit));
        }
        machine.restart();
        let position = |node: usize, rate: &tidemill_graph::Rate| {
            let place = self.stage.place(node).expect("the node is in the stage");
            let rate = i128::from(rate.as_constant().unwrap_or(0));
            let own = i128::from(rounds.start) * i128::from(self.sharing.round[place]);
            (i128::from(starts[place]) * rate, own * rate)
        };
        let mut inlets = self.inputs.iter().zip(tokens);
        for (at, pipe) in machine.pipes.iter_mut().enumerate() {
            let (edge, window) = (&network.edges[pipe.edge], network.window(pipe.edge));
            pipe.abandoned = false;
            if machine.outlets.binary_search(&at).is_ok() {
                let (first, wanted) = position(edge.from.0, network.produce(pipe.edge));
                pipe.queue.reset(0, (wanted - first) as u64);
                pipe.abandoned = board.lines[pipe.edge].abandoned;
                continue;
            }
            let to = edge.consumer().expect("the edge leads into the stage");
            let (first, own) = position(to, network.consume(pipe.edge));
            let wanted = first - i128::from(window);
            if machine.inlets.binary_search(&at).is_ok() {
                let (&(.., history), tokens) = inlets.next().expect("each inlet has its tokens");
                pipe.queue.reset(window, (wanted - own + i128::from(history)) as u64);
                let mut kept = (!self.stage.is_fine).then(|| tokens.clone());
                kept.as_mut().unwrap_or(tokens).drain().for_each(|batch| pipe.queue.push(batch));
                pipe.queue.closed = true;
            } else {
                let (given, _) = position(edge.from.0, network.produce(pipe.edge));
                pipe.queue.reset(window, (wanted - given).max(0) as u64);
                pad(&mut pipe.queue, edge, (given - wanted).max(0) as u64)?;
            }
        }
        Ok(())
    }

    /// Takes back a task that has ended.
    pub(super) fn end(&mut self, mut round: Box<Round<'a>>, took: Duration, board: &mut Board<'_>) {
        let count = round.rounds.end - round.rounds.start;
        if count >= self.size / 2 && took < TASK {
            let growth = if took < TASK / 8 { 8 } else { 2 };
            self.size = self.size.saturating_mul(growth).min(self.sharing.most);
        }
        for (&(edge, tokens, _), own) in self.inputs.iter().zip(&mut round.tokens) {
            own.reset(0, 0);
            board.lines[edge].lent = board.lines[edge].lent.saturating_sub(count * tokens);
            board.wake_producer(edge);
        }
        for (cell, firings) in round.machine.cells.iter().zip(&self.sharing.round) {
            let own = cell.fired.saturating_sub(round.rounds.start.saturating_mul(*firings));
            board.count(cell.id, own, own);
        }
        board.wake_node(self.stage.nodes[0]);
        // Without outputs there is no order to keep.
        let place =
            if self.outputs.is_empty() { 0 } else { (round.number - self.handed_on) as usize };
        self.pending[place] = Some(round);
        while let Some(Some(mut round)) = self.pending.pop_front_if(|round| round.is_some()) {
            let Round { machine, rounds, .. } = &mut *round;
            for (&(edge, tokens), &outlet) in self.outputs.iter().zip(&machine.outlets) {
                board.lines[edge].claimed -= (rounds.end - rounds.start) * tokens;
                board.lines[edge].receive(&mut machine.pipes[outlet]);
                board.wake_consumer(edge);
            }
            self.handed_on += 1;
            self.spare.push(round);
        }
    }

    fn new_round(&self) -> Result<Round<'a>> {
        let (setting, network) = (self.setting, self.setting.network);
        let nodes = setting.start(&self.stage.nodes)?;
        let is_inner = |edge| self.stage.holds(network, edge);
        let pipe = |edge: usize| Ok(Pipe::new(edge, network.edges[edge].near));
        let machine = Machine::new(setting, nodes, is_inner, pipe)?;
        let tokens = vec![Queue::default(); self.inputs.len()];
        Ok(Round { machine, rounds: 0..0, number: 0, tokens, starts: Vec::new() })
    }

    fn finish(&mut self, board: &mut Board<'_>) {
        if std::mem::replace(&mut self.is_finished, true) {
            return;
        }
        self.spare.clear();
        for &(edge, ..) in &self.inputs {
            board.lines[edge].abandon();
            board.wake_producer(edge);
        }
        for &(edge, _) in &self.outputs {
            board.lines[edge].queue.closed = true;
            board.wake_consumer(edge);
        }
        self.stage.nodes.iter().for_each(|&node| board.note_finished(node));
    }
}
