//! Decides which stage runs next. This is bookkeeping alone: it runs no actor and knows no thread.

use std::time::Duration;

use super::balance;
use super::board::Board;
use super::line::{first_pipe, joins};
use super::serial::Serial;
use super::shared::{Round, Shared};
use crate::machine::{Cell, Halt, Machine, Setting};
use crate::plan::{Plan, Stage};
use crate::{Error, Reservation, Result};

/// So many tasks must fit in memory before one more is tried beside them.
const CALM_TASKS: usize = 16;
const BRISK: Duration = Duration::from_millis(10);

pub(super) struct Schedule<'a> {
    pub(super) setting: Setting<'a>,
    pub(super) stages: Vec<Runner<'a>>,
    /// The time that each stage has taken.
    pub(super) busy: Vec<Duration>,
    pub(super) board: Board<'a>,
    pub(super) running: usize,
    /// The most tasks at once. It shrinks when memory runs out, and slowly grows back.
    width: usize,
    /// Whether the last task was short. Such tasks wait for nothing, so more of them at once than
    /// there are cores would only get in each other's way.
    is_brisk: bool,
    cores: usize,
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
        let board = Board::new(&plan.network);
        let mut schedule = Schedule {
            setting,
            stages: Vec::new(),
            busy: Vec::new(),
            board,
            running: 0,
            width: setting.resources.threads(),
            is_brisk: plan.stages.iter().all(|stage| stage.is_fine),
            cores: setting.resources.cores(),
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
        } else {
            self.stages[at] = runner;
        }
        board.assign(at, nodes);
    }

    /// Whether a task could start now.
    pub(super) fn has_work(&mut self) -> bool {
        self.may_start()
            && (!self.retries.is_empty()
                || self.take_ready().inspect(|&(stage, _)| self.board.put_first(stage)).is_some())
    }

    /// The next task, if one is ready. It must come back through `complete`.
    pub(super) fn next(&mut self) -> Option<Task<'a>> {
        if !self.may_start() {
            return None;
        }
        let task = self.retries.pop().or_else(|| {
            let (stage, rounds) = self.take_ready()?;
            let work = match &mut self.stages[stage] {
                Runner::Serial(serial) => Ok(Work::Serial(serial.start(&mut self.board))),
                Runner::Shared(shared) => shared.start(rounds, &mut self.board).map(Work::Shared),
            };
            let work = work.map_err(|error| self.fail(error, (stage, 0))).ok()?;
            Some(Task { stage, work, crowded: false })
        })?;
        (self.running, self.board.tasks) = (self.running + 1, self.board.tasks + 1);
        Some(Task { crowded: self.width > 1, ..task })
    }

    fn may_start(&self) -> bool {
        let most = if self.is_brisk { self.width.min(self.cores) } else { self.width };
        self.error.is_none() && self.running < most
    }

    /// The stage that goes next, with the rounds of its task.
    fn take_ready(&mut self) -> Option<(usize, u64)> {
        loop {
            while let Some(stage) = self.board.first_awake() {
                let rounds = match &mut self.stages[stage] {
                    Runner::Serial(serial) => {
                        serial.was_woken = serial.machine.is_none();
                        serial.is_ready().then_some(0)
                    }
                    Runner::Shared(shared) => shared.ready(&mut self.board).ok(),
                };
                if let Some(rounds) = rounds {
                    return Some((stage, rounds));
                }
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
        // A forced batch size is for trying every interleaving.
        self.is_brisk = took < BRISK && task.is_fine() && self.setting.run.options.batch.is_none();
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
    fn is_fine(&self) -> bool {
        match &self.work {
            Work::Serial(machine) => machine.is_fine,
            Work::Shared(round) => round.machine.is_fine,
        }
    }

    fn first_round(&self) -> u64 {
        if let Work::Shared(round) = &self.work { round.rounds.start } else { 0 }
    }
}
