//! Schedules in which every actor fires at a steady pace, after a lag of its own.
//!
//! If an actor fires `q` times in an iteration, let its firing `k` happen at `k / q + lag`. Each
//! wait then asks only that the difference of two lags exceed a constant, so longest paths give
//! a schedule whose cost does not depend on the counts. Finding one proves the part live and
//! bounds its queues; finding none proves nothing. An acyclic part always has one.
//!
//! In `A -[2:3]-> B`, firing `m` of `B` needs firing `n` of `A` with `2n - 3m <= 1`, so `B` must
//! trail by the time in which one token passes.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use num_traits::{One, Signed};
use tidemill_graph::Digraph;

use super::{Method, phased};
use crate::count::{MOST_BITS, Meter, lcm};
use crate::wait::{Part, Wait};

/// Passes over a part, before its cycles are taken to push the lags up for ever.
pub(super) const MOST_SWEEPS: usize = 8;

/// A steady schedule of a [`Part`], with all its waits on.
pub(crate) struct Schedule {
    pub(super) method: Method,
    pub(super) clock: Clock,
    /// The lags of each actor, in ticks: one, or one for each phase.
    pub(super) lags: Vec<Vec<BigInt>>,
}

/// A schedule with a lag for each actor, or failing that for each phase.
pub(crate) fn find(part: &Part<'_>, budget: &mut Meter<'_>) -> Option<Schedule> {
    let clock = Clock::new(part, part.firings.len())?;
    let gaps = part.waits.iter().enumerate().map(|(index, wait)| {
        let grain = wait.queue.grain();
        let slack = BigInt::from(&wait.initial / grain * grain) * &clock.paces[index];
        clock.trail(part, index, wait) - slack + 1
    });
    match settle(&part.digraph, &gaps.collect::<Vec<_>>(), MOST_SWEEPS) {
        Some(lags) => {
            let lags = lags.into_iter().map(|lag| vec![lag]).collect();
            Some(Schedule { method: Method::Periodic, clock, lags })
        }
        None => phased::find(part, budget),
    }
}

impl Schedule {
    /// The capacity that this schedule needs for the queue of `wait`, a wait for tokens.
    pub fn capacity(&self, part: &Part<'_>, wait: usize) -> BigUint {
        let ((from, to), queue) = (part.digraph.arcs()[wait], part.waits[wait].queue);
        let room = if self.method == Method::Phased {
            phased::room(self, part, wait)
        } else {
            let trail = self.clock.trail(part, wait, &Wait::room(queue, queue.initial.into()));
            let lead: BigInt = &self.lags[to][0] - &self.lags[from][0] + trail + 1;
            lead.div_ceil(&self.clock.paces[wait])
        };
        let room = room.to_biguint().unwrap_or_default();
        room.next_multiple_of(&queue.grain().into()) + queue.initial
    }
}

/// Time in whole ticks.
///
/// Each wait adds one tick to keep causes strictly before effects. Ticks are so fine that those
/// around a cycle, with one to spare, never add up to a token.
pub(super) struct Clock {
    /// The ticks in one iteration.
    pub iteration: BigInt,
    /// For each wait, the ticks in which one token passes.
    pub paces: Vec<BigInt>,
}

impl Clock {
    /// A clock for cycles of up to so many `lags`, unless its numbers would be too long.
    pub fn new(part: &Part<'_>, lags: usize) -> Option<Self> {
        let flows: Vec<BigUint> = (0..part.waits.len()).map(|wait| part.flow(wait)).collect();
        let controls = part.waits.iter().zip(part.digraph.arcs());
        let controls = controls.filter(|(wait, _)| wait.queue.frequency.is_some());
        let firings =
            controls.flat_map(|(_, &(from, to))| [&part.firings[from], &part.firings[to]]);
        let mut counts = flows.iter().chain(firings);
        let ticks =
            counts.try_fold(BigUint::one(), |all, n| lcm(&all, n, 4 * MOST_BITS))? * (lags + 1);
        let paces = flows.iter().map(|flow| (&ticks / flow).into()).collect();
        Some(Clock { iteration: ticks.into(), paces })
    }

    /// The ticks by which a steady taker must trail a steady supplier, with nothing to start with.
    /// `wait` is either wait of the queue of the part's wait `index`.
    fn trail(&self, part: &Part<'_>, index: usize, wait: &Wait<'_>) -> BigInt {
        if wait.queue.frequency.is_some() {
            // A value passes from the first firing of a period to the first that sees it.
            let (from, to) = part.digraph.arcs()[index];
            let firing = |actor: usize| &self.iteration / BigInt::from(part.firings[actor].clone());
            let lead = firing(from) - firing(to);
            return if wait.want == part.waits[index].want { lead } else { -lead };
        }
        let (gives, takes) = wait.patterns();
        (gives.swing().0 + takes.swing().1).saturating_sub(wait.queue.grain()) * &self.paces[index]
    }
}

/// The least lags that keep the ends of each arc its gap apart, if so many `sweeps` find them.
pub(super) fn settle(digraph: &Digraph, gaps: &[BigInt], sweeps: usize) -> Option<Vec<BigInt>> {
    let order = digraph.order(|arc| gaps[arc].is_positive());
    let mut lags = vec![BigInt::ZERO; order.len()];
    for _ in 0..sweeps {
        let mut is_settled = true;
        for &arc in order.iter().flat_map(|&vertex| digraph.entering(vertex)) {
            let (from, to) = digraph.arcs()[arc];
            let least = &lags[from] + &gaps[arc];
            if lags[to] < least {
                (lags[to], is_settled) = (least, false);
            }
        }
        if is_settled {
            return Some(lags);
        }
    }
    None
}
