//! List scheduling by dynamic levels (Sih and Lee, "A compile-time scheduling heuristic for
//! interconnection-constrained heterogeneous processor architectures", 1993).
//!
//! A firing's static level is the longest path from its start to the end. Its dynamic level on a
//! processor is that, less the time at which it could start there. Each step places the pair with
//! the highest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Plan, Problem};

/// Each step looks at so many of the ready firings, those with the highest static levels.
const LOOKAHEAD: usize = 64;

/// When a firing's inputs are there. Only the processor that sends the last of them can have them
/// sooner than any other.
#[derive(Clone, Copy)]
struct Arrival {
    home: usize,
    at_home: i128,
    elsewhere: i128,
}

impl Problem<'_> {
    /// Plans that heed the arcs that `binds`, all of which lead forward in `order`. Their periods
    /// are not set. Where messages cost time, levels may count them or not, and fewer processors
    /// may do better.
    pub(super) fn list_schedules(
        &self,
        order: &[usize],
        binds: &impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = Plan> {
        let is_free = self.costs.iter().all(|&cost| cost == 0);
        let all = self.processors;
        let trials = [(all, false), (all, true), (all / 2, false), (all / 4, false)];
        let trials = trials.into_iter().take(if is_free { 1 } else { 4 }).filter(|it| it.0 > 1);
        trials.map_while(move |(processors, with_costs)| {
            self.list_schedule(&self.levels(order, binds, with_costs), binds, processors)
        })
    }

    pub(super) fn levels(
        &self,
        order: &[usize],
        binds: &impl Fn(usize) -> bool,
        with_costs: bool,
    ) -> Vec<i128> {
        let (digraph, mut levels) = (&self.precedence.digraph, self.times.clone());
        for &firing in order.iter().rev() {
            for &arc in digraph.leaving(firing).iter().filter(|&&arc| binds(arc)) {
                let step = self.lag(arc) + if with_costs { self.costs[arc] } else { 0 };
                levels[firing] = levels[firing].max(step + levels[digraph.arcs()[arc].1]);
            }
        }
        levels
    }

    /// `None` if it is interrupted.
    fn list_schedule(
        &self,
        levels: &[i128],
        binds: &impl Fn(usize) -> bool,
        processors: usize,
    ) -> Option<Plan> {
        let (digraph, count) = (&self.precedence.digraph, levels.len());
        let inputs = |firing| digraph.entering(firing).iter().copied().filter(|&arc| binds(arc));
        let mut plan = Plan { processors: vec![0; count], starts: vec![0; count], period: 0 };
        let entry = |plan: &Plan, firing: usize| {
            ((Reverse(levels[firing]), firing), self.arrival(plan, inputs(firing)))
        };
        let mut waiting = Vec::from_iter((0..count).map(|firing| inputs(firing).count()));
        let sources = (0..count).filter(|&firing| waiting[firing] == 0);
        let mut ready = BTreeMap::from_iter(sources.map(|firing| entry(&plan, firing)));
        let mut free_at = vec![0; processors];
        let mut by_time = BTreeSet::from_iter((0..processors).map(|it| (0, Reverse(it))));
        for placed in 0..count {
            if !self.watch.tick(|| format!("mapping: {placed} of {count} firings placed")) {
                return None;
            }
            let soonest = by_time.first()?.0;
            let mut best: Option<(i128, usize, i128, Option<usize>)> = None;
            for (&(Reverse(level), firing), &arrival) in ready.iter().take(LOOKAHEAD) {
                let to_beat = best.map_or(i128::MIN, |(dynamic, ..)| dynamic);
                if level - soonest <= to_beat {
                    break;
                }
                let at_home = arrival.at_home.max(free_at[arrival.home]);
                let start = at_home.min(arrival.elsewhere.max(soonest));
                if level - start > to_beat {
                    best = Some((
                        level - start,
                        firing,
                        start,
                        (start == at_home).then_some(arrival.home),
                    ));
                }
            }
            let (_, firing, start, home) = best?;
            // The processor that would idle least leaves the earlier gaps for others.
            let snuggest = || Some(by_time.range(..=(start, Reverse(0))).next_back()?.1.0);
            let processor = home.or_else(snuggest)?;
            by_time.remove(&(free_at[processor], Reverse(processor)));
            free_at[processor] = start + self.times[firing];
            by_time.insert((free_at[processor], Reverse(processor)));
            (plan.processors[firing], plan.starts[firing]) = (processor, start);
            ready.remove(&(Reverse(levels[firing]), firing));
            for &arc in digraph.leaving(firing).iter().filter(|&&arc| binds(arc)) {
                let next = digraph.arcs()[arc].1;
                waiting[next] -= 1;
                ready.extend((waiting[next] == 0).then(|| entry(&plan, next)));
            }
        }
        Some(plan)
    }

    fn arrival(&self, plan: &Plan, arcs: impl Iterator<Item = usize> + Clone) -> Arrival {
        let sent = arcs.map(|arc| {
            let from = self.precedence.digraph.arcs()[arc].0;
            (plan.starts[from] + self.lag(arc), self.costs[arc], plan.processors[from])
        });
        let last = sent.clone().map(|(time, cost, sender)| (time + cost, sender)).max();
        let (elsewhere, home) = last.unwrap_or_default();
        let at_home =
            sent.map(|(time, cost, sender)| if sender == home { time } else { time + cost });
        Arrival { home, at_home: at_home.fold(0, i128::max), elsewhere }
    }
}
