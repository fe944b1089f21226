//! The choices of capacities that meet a growing set of clauses, smallest total first.
//!
//! This is best-first branch and bound. A region is a box of choices. If its lowest corner breaks
//! a clause, it is split into one part for each way to meet that clause, and each part rules out
//! the ways before it, so that no choice is ever seen twice.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::sizing::total;
use super::{Halt, Pulse};

/// At least one of these buffers must have at least this capacity.
pub(super) type Clause = Vec<(usize, u64)>;

/// The most limits in all open regions together, which then take some 300 MB.
const MOST_LIMITS: usize = 1 << 23;

pub(super) struct Search {
    floors: Vec<u64>,
    ceilings: Vec<u64>,
    clauses: Vec<Clause>,
    open: BinaryHeap<Region>,
    limits: usize,
    /// The regions made so far.
    pub regions: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Region {
    /// No choice in it that meets the clauses has a smaller total.
    bound: Reverse<u128>,
    /// Of equal regions the newest is nearest to an answer.
    serial: u64,
    /// The buffers whose range is narrowed, each with its least and its most.
    limits: Vec<(usize, u64, u64)>,
}

impl Search {
    pub fn new(floors: Vec<u64>, ceilings: Vec<u64>) -> Self {
        let whole = Region { bound: Reverse(total(&floors)), serial: 0, limits: Vec::new() };
        Search {
            floors,
            ceilings,
            clauses: Vec::new(),
            open: [whole].into(),
            limits: 0,
            regions: 0,
        }
    }

    /// No choice that meets the clauses has a smaller total.
    pub fn bound(&self) -> u128 {
        self.open.peek().map_or(u128::MAX, |region| region.bound.0)
    }

    pub fn require(&mut self, clause: Clause) {
        let implies = |old: &Clause| {
            clause.iter().all(|new| old.iter().any(|old| old.0 == new.0 && old.1 <= new.1))
        };
        self.clauses.retain(|old| !implies(old));
        self.clauses.push(clause);
    }

    /// Works on the lowest region. Gives a choice once it has the least total of all that meet the
    /// clauses, and goes on giving it until a clause rules it out.
    pub fn step(&mut self, pulse: Pulse<'_>) -> Result<Option<Vec<u64>>, Halt> {
        pulse()?;
        if self.limits > MOST_LIMITS {
            return Err(Halt::TooLarge);
        }
        // The ceilings themselves would do, unless they are only those of the type.
        let Region { bound: Reverse(old), limits, .. } = self.open.pop().ok_or(Halt::TooLarge)?;
        self.limits -= limits.len();
        let (mut lows, mut highs) = (self.floors.clone(), self.ceilings.clone());
        limits.iter().for_each(|&(buffer, low, high)| (lows[buffer], highs[buffer]) = (low, high));
        let Some(broken) = self.propagate(&mut lows, &highs) else { return Ok(None) };

        let bound = old.max(total(&lows) + least_growth(&broken, &lows));
        let shortest = broken.iter().min_by_key(|ways| ways.len());
        let Some(ways) = shortest.filter(|_| bound == old) else {
            self.push(bound, &lows, &highs);
            return Ok((bound == old).then_some(lows));
        };
        for &(buffer, least) in ways {
            let low = std::mem::replace(&mut lows[buffer], least);
            self.push(bound.max(total(&lows)), &lows, &highs);
            (lows[buffer], highs[buffer]) = (low, least - 1);
        }
        Ok(None)
    }

    /// Raises `lows` wherever a clause can be met in only one way. Gives the ways left for each
    /// clause that is still broken, or nothing if some clause has none.
    fn propagate(&self, lows: &mut [u64], highs: &[u64]) -> Option<Vec<Clause>> {
        loop {
            let (mut broken, mut is_raised) = (Vec::new(), false);
            for clause in self.clauses.iter().rev() {
                if clause.iter().all(|&(buffer, least)| lows[buffer] < least) {
                    let ways = clause.iter().filter(|&&(buffer, least)| least <= highs[buffer]);
                    let ways: Clause = ways.copied().collect();
                    match ways[..] {
                        [] => return None,
                        [(buffer, least)] => (lows[buffer], is_raised) = (least, true),
                        _ => broken.push(ways),
                    }
                }
            }
            if !is_raised {
                return Some(broken);
            }
        }
    }

    fn push(&mut self, bound: u128, lows: &[u64], highs: &[u64]) {
        let limits = (0..lows.len()).map(|buffer| (buffer, lows[buffer], highs[buffer]));
        let limits =
            limits.filter(|&(b, low, high)| (low, high) != (self.floors[b], self.ceilings[b]));
        let limits: Vec<_> = limits.collect();
        (self.limits, self.regions) = (self.limits + limits.len(), self.regions + 1);
        self.open.push(Region { bound: Reverse(bound), serial: self.regions, limits });
    }
}

/// A bound on what must be added to `lows` to meet the `broken` clauses. Each clause in turn is
/// charged its cheapest way, less what earlier ones have been charged on that same buffer.
fn least_growth(broken: &[Clause], lows: &[u64]) -> u128 {
    let (mut paid, mut growth) = (lows.to_vec(), 0);
    for ways in broken {
        let costs = ways.iter().map(|&(buffer, least)| least.saturating_sub(paid[buffer]));
        let cost = costs.min().unwrap_or(0);
        ways.iter().for_each(|&(buffer, _)| paid[buffer] += cost);
        growth += u128::from(cost);
    }
    growth
}
