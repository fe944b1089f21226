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

use crate::count::{MOST_BITS, lcm};
use crate::wait::{Part, Wait};

/// Passes over a part, before its cycles are taken to push the lags up for ever.
const MOST_SWEEPS: usize = 8;

/// A steady schedule of a [`Part`].
pub(crate) struct Periodic {
    /// Each actor's lag, in ticks.
    lags: Vec<BigInt>,
    /// For each wait, the ticks in which one token passes.
    paces: Vec<BigInt>,
}

impl Periodic {
    pub fn find(part: &Part<'_>) -> Option<Self> {
        let flows: Vec<BigUint> = (0..part.waits.len()).map(|wait| part.flow(wait)).collect();
        let common =
            flows.iter().try_fold(BigUint::one(), |all, flow| lcm(&all, flow, 4 * MOST_BITS));
        // Each wait adds one tick to keep causes strictly before effects. Ticks are so fine that
        // those around a cycle, with one to spare, never add up to a token.
        let ticks = common? * (part.firings.len() + 1);
        let paces: Vec<BigInt> = flows.into_iter().map(|flow| (&ticks / flow).into()).collect();
        let gaps = part.waits.iter().zip(&paces).map(|(wait, pace)| {
            let grain = wait.queue.grain();
            (BigInt::from(trail(wait)) - BigInt::from(&wait.initial / grain * grain)) * pace + 1
        });
        let gaps: Vec<BigInt> = gaps.collect();

        let order = part.digraph.order(|wait| gaps[wait].is_positive());
        let mut lags = vec![BigInt::ZERO; order.len()];
        for _ in 0..MOST_SWEEPS {
            let mut is_settled = true;
            for &wait in order.iter().flat_map(|&actor| part.digraph.entering(actor)) {
                let (from, to) = part.digraph.arcs()[wait];
                let least = &lags[from] + &gaps[wait];
                if lags[to] < least {
                    (lags[to], is_settled) = (least, false);
                }
            }
            if is_settled {
                return Some(Periodic { lags, paces });
            }
        }
        None
    }

    /// The capacity that this schedule needs for the queue of `wait`, a wait for tokens.
    pub fn capacity(&self, part: &Part<'_>, wait: usize) -> BigUint {
        let ((from, to), queue) = (part.digraph.arcs()[wait], part.waits[wait].queue);
        let lead: BigInt = &self.lags[to] - &self.lags[from] + 1;
        let room =
            lead.div_ceil(&self.paces[wait]) + trail(&Wait::room(queue, queue.initial.into()));
        let room = room.to_biguint().unwrap_or_default();
        room.next_multiple_of(&queue.grain().into()) + queue.initial
    }
}

/// The tokens by which a steady taker must trail a steady supplier, with none to start with.
fn trail(wait: &Wait<'_>) -> u128 {
    let (gives, takes) = wait.patterns();
    (gives.swing().0 + takes.swing().1).saturating_sub(wait.queue.grain())
}
