//! Runs the nodes of one stage on one thread. It knows no lock and no other thread.
//!
//! A machine sweeps over its nodes, producers first, and fires each for one batch. A node waits
//! for a quarter of a batch as long as anything else can fire, and then takes what there is, so batching
//! neither loses a token nor holds one back. Room on an edge is claimed when its producer starts
//! and freed when its consumer ends, as the proof assumes.

mod call;
mod cell;
mod firing;
mod images;
mod lane;
mod queue;
mod route;
mod stopwatch;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub(crate) use call::broken_rate;
pub(crate) use cell::{Cell, Wait};
pub(crate) use images::make_whole;
pub(crate) use queue::Queue;
use route::Masks;

use crate::plan::{ENDLESS, Kind, Network};
use crate::resources::guarded;
use crate::run::{BoundGraph, Run, Values};
use crate::{Batch, Outputs, Resources, Result, Waker, Worker};

/// Batches grow from small until a call takes this long, so that slow actors still take turns.
const CALL: Duration = Duration::from_micros(20);
const FIRST_SHIFT: u32 = 12;
/// Once in so many sweeps no node waits for more, lest a busy part starve a slow one.
const LAZY_SWEEPS: u32 = 64;
/// A cycle, or a node that halts at each new value of a flag or a parameter, has at most so many
/// turns before the rest of the stage has one.
const TURNS: usize = 1024;

/// What all the machines of a region share.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) graph: &'a BoundGraph,
    pub(crate) run: &'a Run,
    pub(crate) network: &'a Network,
    pub(crate) values: &'a Values,
    pub(crate) resources: &'a Resources,
    pub(crate) waker: &'a Waker,
    /// Whether a flag has had a hole for a value, so that branches lack tokens.
    pub(crate) has_blind_flag: &'a AtomicBool,
}

impl<'a> Setting<'a> {
    /// These nodes, before their first firings.
    pub(crate) fn start(self, nodes: &[usize]) -> Result<Vec<(Cell<'a>, Box<dyn Worker>)>> {
        let start = |&id: &usize| {
            let cell = Cell::new(self, id);
            let worker = guarded(|| Ok((cell.node.actor.start)()));
            let worker = worker.map_err(|error| call::site(self, &cell).locate(error, None))?;
            Ok((cell, worker))
        };
        nodes.iter().map(start).collect()
    }
}

/// An edge, or the end of one, as a machine sees it.
pub(crate) struct Pipe {
    pub(crate) edge: usize,
    pub(crate) queue: Queue,
    pub(crate) capacity: u64,
    /// The tokens of an outgoing edge that have left, and still take up room.
    pub(crate) elsewhere: u64,
    /// No more tokens will be taken.
    pub(crate) abandoned: bool,
    /// The most tokens that the edge has been seen to hold.
    pub(crate) peak: u64,
}

impl Pipe {
    pub(crate) fn new(edge: usize, capacity: u64) -> Self {
        Pipe { edge, queue: Queue::default(), capacity, elsewhere: 0, abandoned: false, peak: 0 }
    }

    fn abandon(&mut self) {
        self.abandoned = true;
        self.queue.reset(0, 0);
    }

    #[inline]
    pub(crate) fn room(&self) -> u64 {
        let fill = self.queue.available() + self.elsewhere;
        if self.abandoned { ENDLESS } else { self.capacity.saturating_sub(fill) }
    }
}

/// How much a machine times its nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    None,
    /// Each node, with the lanes taken apart.
    Nodes,
    /// Each lane as a whole.
    Lanes,
}

pub(crate) struct Machine<'a> {
    setting: Setting<'a>,
    pub(crate) cells: Vec<Cell<'a>>,
    /// Beside the cells, so that those of a lane form a slice.
    pub(crate) workers: Vec<Box<dyn Worker>>,
    pub(crate) pipes: Vec<Pipe>,
    /// The pipes that other stages fill, and those that they empty.
    pub(crate) inlets: Vec<usize>,
    pub(crate) outlets: Vec<usize>,
    /// Each cycle, and each other lane or node.
    pub(crate) blocks: Vec<Range<usize>>,
    pub(crate) timing: Timing,
    /// Batches are their planned size, halved so many times.
    pub(crate) shift: u32,
    pub(crate) is_fine: bool,
    unfinished: usize,
    /// The cells that have finished since this was last emptied.
    pub(crate) finished: Vec<usize>,
    calls: u32,
    sweeps: u32,
    masks: Masks,
}

/// Why a machine returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Halt {
    /// Nothing can fire.
    Blocked,
    /// It has had its time, or has a parcel for another stage.
    Yielded,
}

impl<'a> Machine<'a> {
    /// A machine for these nodes. `is_inner` says which edges between them it has to itself, and
    /// `pipe` gives the consumer's end of an edge.
    pub(crate) fn new(
        setting: Setting<'a>,
        nodes: Vec<(Cell<'a>, Box<dyn Worker>)>,
        is_inner: impl Fn(usize) -> bool,
        mut pipe: impl FnMut(usize) -> Result<Pipe>,
    ) -> Result<Self> {
        let (mut cells, workers): (Vec<_>, Vec<_>) = nodes.into_iter().unzip();
        let (mut pipes, mut places) = (Vec::new(), HashMap::new());
        let (mut inlets, mut outlets) = (Vec::new(), Vec::new());
        for edge in cells.iter().flat_map(|cell| cell.node.entering()) {
            inlets.extend((!is_inner(edge)).then_some(pipes.len()));
            places.insert(edge, pipes.len());
            pipes.push(pipe(edge)?);
        }
        for cell in &mut cells {
            cell.connect(&places, |edge| match places.get(&edge).filter(|_| is_inner(edge)) {
                Some(&place) => place,
                None => {
                    outlets.push(pipes.len());
                    pipes.push(Pipe::new(edge, ENDLESS));
                    pipes.len() - 1
                }
            });
        }
        lane::arrange(&mut cells, &workers, setting.network);
        let mut end = 0;
        let together = |one: &Cell<'_>, next: &Cell<'_>| {
            next.follows || one.node.cycle.is_some() && one.node.cycle == next.node.cycle
        };
        let blocks = cells.chunk_by(together).map(|block| {
            end += block.len();
            end - block.len()..end
        });
        let is_exact = setting.run.options.batch.is_some() || cells.iter().any(Cell::is_abstract);
        Ok(Machine {
            blocks: blocks.collect(),
            timing: Timing::None,
            shift: if is_exact { 0 } else { FIRST_SHIFT },
            is_fine: cells.iter().all(|cell| cell.node.is_fine),
            unfinished: cells.iter().filter(|cell| !cell.finished).count(),
            finished: Vec::new(),
            calls: 0,
            sweeps: 0,
            masks: Masks::default(),
            setting,
            cells,
            workers,
            pipes,
            inlets,
            outlets,
        })
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.unfinished == 0
    }

    /// Has every node start afresh, at the firing that its cell has been set to.
    pub(crate) fn restart(&mut self) {
        for cell in &mut self.cells {
            // A task that failed may have left firings in hand.
            (cell.finished, cell.firing, cell.given) = (false, None, Outputs::default());
            cell.taken.fill(Batch::default());
            cell.failure = None;
        }
        self.unfinished = self.cells.len();
        self.finished.clear();
        self.shift = 0;
    }

    /// Fires until nothing can. With a `slice` it also returns after that long, or when it has
    /// something for another stage.
    pub(crate) fn run(&mut self, slice: Option<Duration>) -> Result<Halt> {
        let start = slice.map(|slice| (Instant::now(), slice));
        let mut swept = Duration::ZERO;
        loop {
            self.calls = 0;
            self.sweeps = (self.sweeps + 1) % LAZY_SWEEPS;
            let is_lazy = self.is_fine && self.sweeps > 0 && self.sweep(false)?;
            if self.is_finished() || !is_lazy && !self.sweep(true)? {
                return Ok(Halt::Blocked);
            }
            let Some((start, slice)) = start else { continue };
            let (before, now) = (swept, start.elapsed());
            swept = now;
            if now - before < CALL * self.calls {
                self.shift = self.shift.saturating_sub(2);
            }
            let has_parcel = |&outlet: &usize| {
                let pipe = &self.pipes[outlet];
                pipe.queue.available() >= self.setting.network.edges[pipe.edge].parcel
            };
            if now >= slice || self.outlets.iter().any(has_parcel) {
                return Ok(Halt::Yielded);
            }
        }
    }

    /// Gives each node a turn, and says whether any fired or finished.
    fn sweep(&mut self, is_eager: bool) -> Result<bool> {
        if !self.is_fine && self.cells.len() > 1 && self.setting.resources.has_idle_threads() {
            return self.wave();
        }
        let mut moved = false;
        for block in 0..self.blocks.len() {
            let block = self.blocks[block].clone();
            let node = self.cells[block.start].node;
            let is_cycle = self.is_fine && node.cycle.is_some();
            let is_halting =
                self.is_fine && node.kind == Kind::Library && !node.controls.is_empty();
            for _ in 0..if is_cycle || is_halting { TURNS } else { 1 } {
                let mut turned = false;
                for cell in block.clone() {
                    turned |= self.turn(cell, is_eager || is_cycle)?;
                }
                moved |= turned;
                if !turned {
                    break;
                }
            }
        }
        Ok(moved)
    }

    #[inline]
    fn turn(&mut self, cell: usize, is_eager: bool) -> Result<bool> {
        if self.is_passed_over(cell) {
            return Ok(false);
        }
        if self.timing == Timing::None {
            return self.step(cell, is_eager);
        }
        let (start, before) = (Instant::now(), self.cells[cell].fired);
        let moved = self.step(cell, is_eager)?;
        if moved && self.timing == Timing::Lanes {
            let cell = &mut self.cells[cell];
            cell.lane_time.add(start.elapsed(), cell.fired - before);
        }
        Ok(moved)
    }

    /// The first node of a lane acts for the others, until it has finished.
    #[inline]
    fn is_passed_over(&self, cell: usize) -> bool {
        self.cells[cell].finished || self.cells[cell].follows && !self.cells[cell - 1].finished
    }

    /// Fires all the nodes that are ready side by side, so that the branches of one large token
    /// use threads that have nothing else to do.
    fn wave(&mut self) -> Result<bool> {
        let mut moved = false;
        for cell in 0..self.cells.len() {
            // Leaving an image deferred takes no time.
            let is_quick = self.cells[cell].node.outputs.iter().any(|output| output.deferred);
            moved |= match self.is_passed_over(cell) {
                true => false,
                false if is_quick || self.cells[cell].is_in_lane() => self.step(cell, true)?,
                false => self.prepare(cell, true)?,
            };
        }
        let setting = self.setting;
        let ready = self.cells.iter_mut().zip(&mut self.workers);
        let ready: Vec<_> = ready.filter(|(cell, _)| cell.firing.is_some()).collect();
        setting
            .resources
            .split(ready, |(cell, worker)| call::fire(setting, cell, &mut **worker))?;
        for cell in 0..self.cells.len() {
            if self.cells[cell].firing.is_some() {
                self.deliver(cell)?;
            }
        }
        Ok(moved)
    }
}
