//! Good capacities without a proof that they are the least, for a search that may not finish.

use super::sizing::Sizing;
use super::{Halt, Point, Pulse, Time};

/// Doubles all buffers until the period is at most `goal`, then shrinks them one by one as far as
/// it stays so. Every choice on the way that does not deadlock is shown to `found`.
pub(super) fn estimate(
    sizing: &mut Sizing<'_>,
    goal: &Time,
    pulse: Pulse<'_>,
    mut found: impl FnMut(Point),
) -> Result<(), Halt> {
    let (floors, ceilings) = (sizing.floors.clone(), sizing.ceilings.clone());
    // Gives the clause that stands between a choice and the goal.
    let mut obstacle = |capacities: &[u64]| {
        let trial = match sizing.trial(capacities, pulse) {
            // Tight buffers are the hardest to time, so any more room may help.
            Err(Halt::TooLarge) => {
                let growing = (0..floors.len()).filter(|&b| capacities[b] < ceilings[b]);
                return Ok(Some(growing.map(|buffer| (buffer, capacities[buffer] + 1)).collect()));
            }
            trial => trial?,
        };
        let is_met = trial.point.as_ref().is_some_and(|point| point.period <= *goal);
        trial.point.map(&mut found);
        Ok((!is_met).then_some(trial.clause))
    };
    let mut capacities = floors.clone();
    while let Some(clause) = obstacle(&capacities)? {
        if clause.is_empty() {
            return Err(Halt::TooLarge);
        }
        for (capacity, &ceiling) in capacities.iter_mut().zip(&ceilings) {
            *capacity = capacity.saturating_mul(2).min(ceiling);
        }
    }

    let mut order: Vec<usize> = (0..floors.len()).collect();
    order.sort_by_key(|&buffer| std::cmp::Reverse(capacities[buffer] - floors[buffer]));
    for buffer in order {
        // Most buffers do with their floor, so that is tried before any bisection.
        let (mut low, mut enough, mut next) = (floors[buffer], capacities[buffer], floors[buffer]);
        while low < enough {
            capacities[buffer] = next;
            match obstacle(&capacities)? {
                None => enough = next,
                Some(clause) => {
                    low = clause.iter().find(|way| way.0 == buffer).map_or(enough, |way| way.1);
                }
            }
            next = low.midpoint(enough);
        }
        capacities[buffer] = enough;
    }
    Ok(())
}
