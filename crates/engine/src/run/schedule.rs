//! Decides which stage runs next. This is bookkeeping alone: it runs no actor and knows no thread.
//!
//! Of the stages that are ready the one furthest downstream goes first, which keeps few tokens
//! alive. One that has waited long comes before those, so that an endless part starves no other.

use std::collections::BinaryHeap;
use std::time::Duration;

use super::balance;
use super::line::{Line, first_pipe, joins};
use super::serial::Serial;
use super::shared::{Round, Shared};
use crate::machine::{Cell, Halt, Machine, Setting, Wait};
use crate::plan::{Network, Plan, Stage};
use crate::{Error, Reservation, Result};

/// So many tasks must fit in memory before one more is tried beside them.
const CALM_TASKS: usize = 16;
/// A stage that has waited for so many tasks counts as one node further downstream.
const PATIENCE: i64 = 4;

pub(super) struct Schedule<'a> {
    pub(super) setting: Setting<'a>,
    pub(super) stages: Vec<Runner<'a>>,
    /// The time that each stage has taken.
    pub(super) busy: Vec<Duration>,
    pub(super) board: Board<'a>,
    pub(super) running: usize,
    /// The most tasks at once. It shrinks when memory runs out, and slowly grows back.
    width: usize,
    /// Tasks that have ended since `width` last changed.
    calm: usize,
    retries: Vec<Task<'a>>,
    /// With the stage and the round in which it happened.
    pub(super) error: Option<(Error, (usize, u64))>,
    /// For the edges that have grown.
    pub(super) memory: Vec<Reservation>,
}

pub(super) enum Runner<'a> {
    Serial(Serial<'a>),
    Shared(Shared<'a>),
}

/// What the stages know of each other.
pub(super) struct Board<'a> {
    pub(super) network: &'a Network,
    pub(super) lines: Vec<Line>,
    pub(super) nodes: Vec<Standing>,
    pub(super) unfinished: usize,
    /// Moves when an edge grows or a node is doomed.
    pub(super) revision: u64,
    /// Whether a node has finished before one that feeds it, since this was last cleared.
    pub(super) has_quitter: bool,
    /// The stages that may be ready. No other is.
    awake: BinaryHeap<(i64, usize)>,
    is_awake: Vec<bool>,
    tasks: i64,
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
    pub(super) is_finished: bool,
    /// No sink that is left depends on it.
    pub(super) is_doomed: bool,
    /// Where it stands in line: the last node of its stage.
    rank: usize,
}

pub(super) struct Task<'a> {
    stage: usize,
    pub(super) work: Work<'a>,
    /// Whether other tasks could run beside it.
    crowded: bool,
}

pub(super) enum Work<'a> {
    Serial(Box<Machine<'a>>),
    Shared(Box<Round<'a>>),
}

impl<'a> Schedule<'a> {
    pub(super) fn new(setting: Setting<'a>, plan: &'a Plan) -> Result<Self> {
        let network = &plan.network;
        let lines =
            network.edges.iter().map(|edge| Line { capacity: edge.near, ..Line::default() });
        let board = Board {
            network,
            lines: lines.collect(),
            nodes: vec![Standing::default(); network.nodes.len()],
            unfinished: network.nodes.len(),
            revision: 0,
            has_quitter: false,
            awake: BinaryHeap::new(),
            is_awake: Vec::new(),
            tasks: 0,
            advance: 0,
        };
        let mut schedule = Schedule {
            setting,
            stages: Vec::new(),
            busy: Vec::new(),
            board,
            running: 0,
            width: setting.resources.threads(),
            calm: 0,
            retries: Vec::new(),
            error: None,
            memory: Vec::new(),
        };
        for stage in &plan.stages {
            let runner = schedule.runner(stage)?;
            schedule.install(schedule.stages.len(), runner, &stage.nodes);
        }
        Ok(schedule)
    }

    fn runner(&mut self, stage: &'a Stage) -> Result<Runner<'a>> {
        let (setting, network) = (self.setting, self.setting.network);
        if let Some(sharing) = &stage.sharing {
            return Shared::new(setting, stage, sharing, &mut self.board).map(Runner::Shared);
        }
        let nodes = setting.start(&stage.nodes)?;
        let is_inner = |edge| joins(network, &stage.nodes, edge);
        let machine = Machine::new(setting, nodes, is_inner, |e| first_pipe(network, e))?;
        let may_be_cut = setting.resources.threads() > 1
            && stage.nodes.len() > 1
            && !machine.cells.iter().any(Cell::is_abstract);
        Ok(Runner::Serial(Serial::new(machine, may_be_cut, &mut self.board)))
    }

    /// Makes `runner` the stage at this place, and gives its outer edges their room.
    fn install(&mut self, at: usize, runner: Runner<'a>, nodes: &[usize]) {
        let (board, network) = (&mut self.board, self.setting.network);
        for &node in nodes {
            (board.nodes[node].stage, board.nodes[node].rank) = (at, nodes[nodes.len() - 1]);
            let is_outer = |&edge: &usize| {
                matches!(runner, Runner::Shared(_)) && node == nodes[0]
                    || !joins(network, nodes, edge)
            };
            for edge in network.nodes[node].entering().filter(is_outer) {
                board.lines[edge].capacity =
                    board.lines[edge].capacity.max(network.edges[edge].far);
            }
        }
        if at == self.stages.len() {
            self.stages.push(runner);
            self.busy.push(Duration::ZERO);
            board.is_awake.push(false);
        } else {
            self.stages[at] = runner;
        }
        board.wake_node(nodes[0]);
    }

    /// Whether a task could start now.
    pub(super) fn has_work(&mut self) -> bool {
        self.error.is_none()
            && self.running < self.width
            && (!self.retries.is_empty() || self.first_ready().is_some())
    }

    /// The next task, if one is ready. It must come back through `complete`.
    pub(super) fn next(&mut self) -> Option<Task<'a>> {
        if !self.has_work() {
            return None;
        }
        let task = self.retries.pop().map(Ok).or_else(|| {
            let (stage, rounds) = self.first_ready()?;
            self.board.awake.pop();
            self.board.is_awake[stage] = false;
            self.board.tasks += 1;
            let work = match &mut self.stages[stage] {
                Runner::Serial(serial) => Ok(Work::Serial(serial.start(&mut self.board))),
                Runner::Shared(shared) => shared.start(rounds, &mut self.board).map(|round| {
                    self.board.wake_node(round.machine.cells[0].id);
                    Work::Shared(round)
                }),
            };
            Some(work.map(|work| Task { stage, work, crowded: false }))
        })?;
        match task {
            Ok(task) => {
                self.running += 1;
                Some(Task { crowded: self.width > 1, ..task })
            }
            Err(error) => {
                self.fail(error, (0, 0));
                None
            }
        }
    }

    /// The stage that goes next, with the rounds of its task. It stays first among the awake.
    fn first_ready(&mut self) -> Option<(usize, u64)> {
        loop {
            while let Some(entry @ (_, stage)) = self.board.awake.pop() {
                let ready = match &mut self.stages[stage] {
                    Runner::Serial(serial) => {
                        serial.was_woken = serial.machine.is_none();
                        serial.is_ready().then_some(0)
                    }
                    Runner::Shared(shared) => shared.ready(&mut self.board).ok(),
                };
                if let Some(rounds) = ready {
                    self.board.awake.push((i64::MAX, entry.1));
                    return Some((stage, rounds));
                }
                self.board.is_awake[stage] = false;
            }
            if !self.is_stuck() || !self.unstick() {
                return None;
            }
        }
    }

    /// Whether only the world outside, or more room, can bring about another firing.
    fn is_stuck(&self) -> bool {
        self.running == 0 && self.board.unfinished > 0 && self.error.is_none()
    }

    pub(super) fn complete(&mut self, task: Task<'a>, outcome: Result<Halt>, took: Duration) {
        self.running -= 1;
        self.busy[task.stage] += took;
        let place = (task.stage, task.first_round());
        let settled = match outcome {
            Ok(halt) => self.settle(task, halt, took),
            Err(error) => self.retry(task, error),
        };
        match settled {
            Ok(()) if self.board.may_stall() => drop(self.unstick()),
            Ok(()) => {}
            Err(error) => self.fail(error, place),
        }
    }

    fn settle(
        &mut self,
        Task { stage, work, .. }: Task<'a>,
        halt: Halt,
        took: Duration,
    ) -> Result<()> {
        self.calm += 1;
        if self.calm >= CALM_TASKS && self.retries.is_empty() {
            (self.width, self.calm) = (self.setting.resources.threads().min(self.width + 1), 0);
        }
        match (&mut self.stages[stage], work) {
            (Runner::Shared(shared), Work::Shared(round)) => {
                shared.end(round, took, &mut self.board);
                Ok(())
            }
            (Runner::Serial(serial), Work::Serial(machine)) => {
                if !serial.end(machine, (halt, took), &mut self.board) {
                    return Ok(());
                }
                let machine = serial.machine.take().expect("it has just come back");
                for (index, piece) in balance::cut(self.setting, *machine)?.into_iter().enumerate()
                {
                    let nodes: Vec<usize> = piece.cells.iter().map(|cell| cell.id).collect();
                    let runner = Runner::Serial(Serial::new(piece, false, &mut self.board));
                    self.install(
                        if index == 0 { stage } else { self.stages.len() },
                        runner,
                        &nodes,
                    );
                }
                Ok(())
            }
            _ => unreachable!("a task comes from its stage"),
        }
    }

    /// Takes back a task that ran out of memory, to be done again with fewer beside it.
    fn retry(&mut self, mut task: Task<'a>, error: Error) -> Result<()> {
        let may_pass = task.crowded && self.setting.run.may_retry(&error);
        match (&self.stages[task.stage], &mut task.work) {
            (Runner::Shared(shared), Work::Shared(round)) if may_pass && !shared.is_fine() => {
                shared.rewind(round, &self.board)?;
                (self.width, self.calm) = (self.running.clamp(1, self.width), 0);
                self.retries.push(task);
                return Ok(());
            }
            // Short tasks are left to end, so that the error of the earliest is the one reported.
            (Runner::Shared(shared), _) if shared.is_fine() => {}
            _ => self.setting.resources.cancel.cancel(),
        }
        if let Work::Serial(machine) = &mut task.work {
            self.board.note_cells(machine);
        }
        Err(error)
    }

    pub(super) fn fail(&mut self, error: Error, place: (usize, u64)) {
        let is_better = |(first, (stage, round)): &(Error, (usize, u64))| {
            first.is_cancelled() || !error.is_cancelled() && *stage == place.0 && place.1 < *round
        };
        if self.error.as_ref().is_none_or(is_better) {
            self.error = Some((error, place));
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.running == 0 && (self.board.unfinished == 0 || self.error.is_some())
    }
}

impl Task<'_> {
    fn first_round(&self) -> u64 {
        if let Work::Shared(round) = &self.work { round.rounds.start } else { 0 }
    }
}

impl Board<'_> {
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

    fn may_stall(&self) -> bool {
        self.has_quitter || self.network.may_grow
    }
}
