//! Steady schedules with a lag for each phase (Benazouz, Munier-Kordon, Hujsa and Bodin, 2013).
//!
//! They exist for tight cyclo-static loops whose phases cannot be evenly spaced. The price is an
//! arc for every pair of phases at the two ends of a wait, so they are sought only where an
//! execution would cost more.

use num_bigint::{BigInt, BigUint};
use num_integer::Integer;
use tidemill_graph::Digraph;

use super::Method;
use super::periodic::{Clock, Schedule, settle};
use crate::count::Meter;
use crate::queue::Pattern;
use crate::wait::Part;

const MOST_SWEEPS: usize = 32;
const MOST_ARCS: usize = 1 << 17;

pub(super) fn find(part: &Part<'_>, budget: &mut Meter<'_>) -> Option<Schedule> {
    let mut phases = vec![1usize; part.actors.len()];
    for (wait, &(from, to)) in part.waits.iter().zip(part.digraph.arcs()) {
        let (gives, takes) = wait.patterns();
        for (actor, pattern) in [(from, gives), (to, takes)] {
            phases[actor] = Some(phases[actor].lcm(&pattern.len())).filter(|&n| n <= MOST_ARCS)?;
        }
    }
    let mut pairs = part.digraph.arcs().iter().map(|&(from, to)| phases[from] * phases[to]);
    let pairs =
        pairs.try_fold(0, |all, pairs| Some(all + pairs).filter(|&all| all <= MOST_ARCS))?;
    let is_long = part.firings.iter().sum::<BigUint>() > pairs.into();
    let has_controls = part.waits.iter().any(|wait| wait.queue.frequency.is_some());
    if pairs == part.waits.len() || !is_long || has_controls {
        return None;
    }
    budget.spend(4 * pairs).ok()?;

    let mut starts = vec![0];
    phases.iter().for_each(|phases| starts.push(starts[starts.len() - 1] + phases));
    let clock = Clock::new(part, starts[phases.len()])?;
    let mut arcs: Vec<((usize, usize), BigInt)> = Vec::new();
    for (actor, range) in starts.windows(2).enumerate() {
        let cycle = &clock.iteration / BigInt::from(&part.firings[actor] / phases[actor]);
        arcs.extend((range[0] + 1..range[1]).map(|phase| ((phase - 1, phase), 1.into())));
        arcs.push(((range[1] - 1, range[0]), 1 - cycle));
    }
    for (index, (wait, &(from, to))) in part.waits.iter().zip(part.digraph.arcs()).enumerate() {
        let (gives, takes) = wait.patterns();
        let (given, taken) = (moved(gives, phases[from]), moved(takes, phases[to]));
        let step = given[phases[from]].gcd(&taken[phases[to]]);
        let initial = BigInt::from(wait.initial.clone());
        for (i, j) in (0..phases[from]).flat_map(|i| (0..phases[to]).map(move |j| (i, j))) {
            // Phase `j` needs phase `i` of every cycle that starts at most this many tokens later.
            let lead: BigInt = &taken[j + 1] - &given[i] - &initial - 1;
            let gap = lead.prev_multiple_of(&step) * &clock.paces[index] + 1;
            arcs.push(((starts[from] + i, starts[to] + j), gap));
        }
    }
    let (arcs, gaps): (Vec<_>, Vec<_>) = arcs.into_iter().unzip();
    let lags = settle(&Digraph::new(starts[phases.len()], arcs), &gaps, MOST_SWEEPS)?;
    let lags = starts.windows(2).map(|range| lags[range[0]..range[1]].to_vec()).collect();
    Some(Schedule { method: Method::Phased, clock, lags })
}

/// The room that `schedule` needs on the queue of `wait`, a wait for tokens.
pub(super) fn room(schedule: &Schedule, part: &Part<'_>, wait: usize) -> BigInt {
    let ((from, to), (gives, takes)) = (part.digraph.arcs()[wait], part.waits[wait].patterns());
    let (producer, consumer) = (&schedule.lags[from], &schedule.lags[to]);
    let (given, taken) = (moved(gives, producer.len()), moved(takes, consumer.len()));
    let step = given[producer.len()].gcd(&taken[consumer.len()]);
    let pairs = (0..producer.len()).flat_map(|i| (0..consumer.len()).map(move |j| (i, j)));
    let needed = pairs.map(|(i, j)| {
        let lead: BigInt = &producer[i] - &consumer[j] - 1;
        let lead = lead.div_floor(&schedule.clock.paces[wait]).prev_multiple_of(&step);
        &given[i + 1] - &taken[j] - lead - &step
    });
    needed.max().unwrap_or_default()
}

/// The tokens moved before each of so many `phases`, and then in them all.
fn moved(pattern: &Pattern, phases: usize) -> Vec<BigInt> {
    (0..=phases).map(|firings| pattern.tokens(&firings.into()).into()).collect()
}
