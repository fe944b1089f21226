//! A stage that runs in order: one machine, which goes from thread to thread.

use std::time::Duration;

use super::board::Board;
use crate::machine::{Halt, Machine, Timing};

/// How long a stage is timed, node by node and then lane by lane, before it is cut.
const TIMED: Duration = Duration::from_micros(200);
/// And in so many tasks at least, so that one that was delayed is not all there is to go by.
const TIMED_TASKS: u32 = 2;

pub(super) struct Serial<'a> {
    /// Away while a task has it.
    pub(super) machine: Option<Box<Machine<'a>>>,
    /// Whether something changed while it was away.
    pub(super) was_woken: bool,
    /// The board's revision that the machine has seen.
    revision: u64,
    /// How long it has run with its present timing, if it is yet to be cut.
    trial: Option<Duration>,
}

impl<'a> Serial<'a> {
    pub(super) fn new(machine: Machine<'a>, may_be_cut: bool, board: &mut Board<'_>) -> Self {
        for pipe in machine.inlets.iter().map(|&inlet| &machine.pipes[inlet]) {
            let line = &mut board.lines[pipe.edge];
            (line.lent, line.abandoned) = (pipe.queue.available(), pipe.abandoned);
        }
        for pipe in machine.outlets.iter().map(|&outlet| &machine.pipes[outlet]) {
            board.lines[pipe.edge].queue.closed |=
                board.nodes[board.network.edges[pipe.edge].from.0].is_finished;
        }
        let trial = may_be_cut.then_some(Duration::ZERO);
        Serial { machine: Some(Box::new(machine)), was_woken: false, revision: u64::MAX, trial }
    }

    pub(super) fn is_ready(&self) -> bool {
        self.machine.as_ref().is_some_and(|machine| !machine.is_finished())
    }

    /// Hands out the machine, with the tokens and the room that there are now.
    pub(super) fn start(&mut self, board: &mut Board<'_>) -> Box<Machine<'a>> {
        let mut machine = self.machine.take().expect("it is ready");
        if std::mem::replace(&mut self.revision, board.revision) != board.revision {
            for pipe in &mut machine.pipes {
                pipe.capacity = board.lines[pipe.edge].capacity;
            }
            for cell in machine.cells.iter_mut().filter(|cell| board.nodes[cell.id].is_doomed) {
                cell.limit = 0;
            }
        }
        for &inlet in &machine.inlets {
            let pipe = &mut machine.pipes[inlet];
            let line = &mut board.lines[pipe.edge];
            line.lent += line.queue.available();
            pipe.queue.closed = line.queue.closed;
            line.queue.drain().for_each(|batch| pipe.queue.push(batch));
        }
        for &outlet in &machine.outlets {
            let pipe = &mut machine.pipes[outlet];
            let line = &board.lines[pipe.edge];
            (pipe.elsewhere, pipe.abandoned) = (line.fill(), line.abandoned);
        }
        machine
    }

    /// Takes the machine back, and tells the other stages what it did. Says whether the costs of
    /// its nodes are now known.
    pub(super) fn end(
        &mut self,
        mut machine: Box<Machine<'a>>,
        (halt, took): (Halt, Duration),
        board: &mut Board<'_>,
    ) -> bool {
        board.note_cells(&mut machine);
        for pipe in machine.inlets.iter().map(|&inlet| &machine.pipes[inlet]) {
            let line = &mut board.lines[pipe.edge];
            let has_room = pipe.queue.available() < line.lent || pipe.abandoned && !line.abandoned;
            line.lent = pipe.queue.available();
            if pipe.abandoned {
                line.abandon();
            }
            if has_room {
                board.wake_producer(pipe.edge);
            }
        }
        for &outlet in &machine.outlets {
            let pipe = &mut machine.pipes[outlet];
            let line = &mut board.lines[pipe.edge];
            let ends = pipe.queue.closed && !std::mem::replace(&mut line.queue.closed, true);
            if line.receive(pipe) || ends {
                board.wake_consumer(pipe.edge);
            }
        }
        if std::mem::take(&mut self.was_woken) || halt == Halt::Yielded {
            board.wake_node(machine.cells[0].id);
        }
        let mut is_measured = false;
        if let Some(trial) = &mut self.trial {
            *trial += took.min(TIMED / TIMED_TASKS);
            if *trial >= TIMED {
                *trial = Duration::ZERO;
                is_measured = machine.timing == Timing::Lanes;
                if !is_measured {
                    let next = usize::from(machine.timing == Timing::Nodes);
                    machine.cells.iter_mut().for_each(|cell| cell.timed_from[next] = cell.fired);
                }
                machine.timing = match machine.timing {
                    Timing::None => Timing::Nodes,
                    Timing::Nodes => Timing::Lanes,
                    Timing::Lanes => Timing::None,
                };
            }
        }
        self.trial = self.trial.filter(|_| !is_measured);
        self.machine = Some(machine);
        is_measured && self.is_ready()
    }
}
