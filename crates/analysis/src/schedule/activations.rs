//! The schedule that switches least often from one actor to another.
//!
//! Ritz, Pankert and Meyr ("Optimum vectorization of scalable synchronous dataflow graphs", 1993)
//! call an unbroken run of one actor's firings an activation. Firing an actor as often as it can
//! never costs one, so only the order is open. It is found by A*, over the few choices that
//! [`Machine::next`] leaves at each step.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use num_bigint::BigUint;
use rustc_hash::FxHashMap;
use tidemill_graph::{Diagnostic, Digraph};

use super::effort::Effort;
use super::fold::Folder;
use super::machine::{Machine, Next};
use super::queues::Queues;
use super::{Best, Looped, Schedule, Step, single_appearance};
use crate::count::Exhausted;
use crate::{Csdf, Watch};

/// The schedule of `graph` with the fewest activations, or the best that was found before the
/// steps ran out or `watch` stopped the search.
pub fn fewest_activations(graph: &Csdf, watch: &Watch) -> Result<Best, Diagnostic> {
    let queues = Queues::new(graph)?;
    let greedy = Schedule::within(graph, &queues, |it| it.capacity, &mut Effort::unwatched());
    let nested = |error| single_appearance(graph, watch).map(|best| best.schedule).or(Err(error));
    let mut schedule = greedy.or_else(nested)?;
    let mut effort = Effort::watched(watch, "searching for fewer activations");
    let mut machine = queues.machine(|queue| queue.capacity);
    let batches = effort.share(2, |effort| largest_batches(&machine, effort));
    let mut bound = 0;
    let found = runs(&schedule.steps, &|_| true).map_or(0, |runs| runs.count);
    if let Ok(Some(fewer)) = search(&mut machine, &batches, found, &mut bound, &mut effort) {
        schedule = Schedule::measured(graph, &queues, &fewer)?;
    }
    let is_shown = |actor: usize| graph.actors[actor].node.is_some();
    let shown = (0..graph.actors.len()).filter(|&actor| is_shown(actor)).count();
    // The search counts hidden gates, so with them its bound says nothing of what is shown.
    let lower_bound = if shown < graph.actors.len() { shown as u128 } else { bound };
    let cost = runs(&schedule.steps, &is_shown).map_or(0, |runs| runs.count);
    Ok(Best { schedule, cost: cost.into(), lower_bound: BigUint::from(lower_bound) })
}

/// The activations of a schedule that is not empty.
struct Runs {
    first: usize,
    last: usize,
    count: u128,
}

fn runs(steps: &Looped<Step>, counts: &impl Fn(usize) -> bool) -> Option<Runs> {
    match *steps {
        Looped::Item(Step::Fire(actor) | Step::Skip(actor)) => {
            counts(actor).then_some(Runs { first: actor, last: actor, count: 1 })
        }
        Looped::Sequence(ref parts) => {
            parts.iter().filter_map(|part| runs(part, counts)).reduce(|a, b| {
                let count = a.count + b.count - u128::from(a.last == b.first);
                Runs { first: a.first, last: b.last, count }
            })
        }
        Looped::Repeat(ref times, ref body) => {
            let (once, times) = (runs(body, counts)?, u128::try_from(times.factor()).ok()?);
            let joins = u128::from(once.first == once.last);
            Some(Runs { count: (once.count - joins) * times + joins, ..once })
        }
        _ => None,
    }
}

/// For each actor, a number of firings that no activation exceeds.
///
/// Measured in iterations, a wait lets its taker get only so far ahead of its supplier. Around a
/// cycle these leads add up to the most that one actor can do while the others stand still, and
/// Dijkstra's algorithm finds the tightest cycle.
fn largest_batches(machine: &Machine, effort: &mut Effort<'_>) -> Vec<u64> {
    const BITS: u64 = 64;
    let Machine { waits, firings, .. } = machine;
    let tight = Vec::from_iter(waits.iter().filter(|wait| wait.initial < wait.total(firings)));
    let digraph = Digraph::new(firings.len(), tight.iter().map(|wait| (wait.from, wait.to)));
    let cycles = digraph.components().of;
    let leads = Vec::from_iter(tight.iter().map(|wait| {
        let tokens = (wait.initial + wait.gives.swing().0 + wait.takes.swing().1).unsigned_abs();
        let lead = (BigUint::from(tokens) << BITS) / wait.total(firings).unsigned_abs() + 1u8;
        u128::try_from(lead).unwrap_or(u128::MAX)
    }));
    let mut largest = |start: usize| {
        let mut reached = FxHashMap::default();
        let mut frontier = BinaryHeap::from([Reverse((0u128, start))]);
        while let Some(Reverse((lead, actor))) = frontier.pop().filter(|it| it.0.0 >> BITS == 0) {
            if actor == start && lead > 0 {
                return Some(((lead * u128::from(firings[start])) >> BITS) as u64);
            }
            if reached.insert(actor, ()).is_none() {
                effort.spend(4 * digraph.leaving(actor).len()).ok()?;
                let arcs = digraph.leaving(actor).iter().map(|&arc| (leads[arc], tight[arc].to));
                let inside = arcs.filter(|&(_, next)| cycles[next] == cycles[start]);
                frontier.extend(inside.map(|(more, to)| Reverse((lead.saturating_add(more), to))));
            }
        }
        None
    };
    (0..firings.len()).map(|actor| largest(actor).unwrap_or(firings[actor]).max(1)).collect()
}

/// A schedule with fewer activations than `found`, if there is one. However it ends, no schedule
/// has fewer than `bound`.
fn search(
    machine: &mut Machine,
    batches: &[u64],
    found: u128,
    bound: &mut u128,
    effort: &mut Effort<'_>,
) -> Result<Option<Folder>, Exhausted> {
    let firings = machine.firings.clone();
    let still_needed = |fired: &[u64]| -> u128 {
        let left = firings.iter().zip(fired).zip(batches);
        left.map(|((all, fired), &batch)| u128::from((all - fired).div_ceil(batch))).sum()
    };
    let start = machine.fired.clone();
    // Each step on a path: the one before it, the actor, and its firings.
    let mut steps: Vec<(Option<usize>, usize, u64)> = Vec::new();
    let mut depths = FxHashMap::default();
    let mut open = BinaryHeap::from([(Reverse(still_needed(&start)), 0u64, None, start)]);
    while let Some((Reverse(least), depth, step, fired)) = open.pop() {
        *bound = least.max(*bound).min(found);
        if *bound == found {
            break;
        }
        effort.spend(machine.waits.len())?;
        machine.restore(&fired);
        let Next::Fire(choices) = machine.next(effort)? else {
            let path = Vec::from_iter(std::iter::successors(step, |&step: &usize| steps[step].0));
            let mut folder = Folder::default();
            path.iter().rev().for_each(|&step| folder.append(steps[step].1, steps[step].2));
            return Ok(Some(folder));
        };
        for (actor, count) in choices {
            effort.spend(64 + 6 * fired.len())?;
            let mut next = fired.clone();
            next[actor] += count;
            let least = u128::from(depth + 1) + still_needed(&next);
            if least < found && depths.get(&next).is_none_or(|&known| known > depth) {
                depths.insert(next.clone(), depth);
                open.push((Reverse(least), depth + 1, Some(steps.len()), next));
                steps.push((step, actor, count));
            }
        }
    }
    *bound = found;
    Ok(None)
}
