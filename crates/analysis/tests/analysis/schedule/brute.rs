//! The least cost of each kind of schedule, by trying everything.

use std::collections::{BTreeMap, BTreeSet};

use super::simulator::Simulator;

/// The best of `worth` over all orders of firing. It takes what was reached so far, the actor that
/// fires, and the room that needs.
fn over_all_orders<T: Ord + Clone>(
    graph: &Simulator,
    start: T,
    step: impl Fn(&T, usize, Vec<u64>) -> T,
) -> BTreeSet<T> {
    let mut states = BTreeMap::from([(vec![0; graph.firings.len()], BTreeSet::from([start]))]);
    loop {
        let (fired, reached) = states.pop_first().unwrap();
        if fired == graph.firings {
            return reached;
        }
        for actor in 0..fired.len() {
            let Some(rooms) = graph.attempt(&fired, actor) else { continue };
            let mut next = fired.clone();
            next[actor] += 1;
            states
                .entry(next)
                .or_default()
                .extend(reached.iter().map(|it| step(it, actor, rooms.clone())));
        }
    }
}

fn highest(peaks: &[u64], rooms: Vec<u64>) -> Vec<u64> {
    peaks.iter().zip(rooms).map(|(&peak, room)| room.max(peak)).collect()
}

pub fn least_buffer(graph: &Simulator) -> u64 {
    let all = over_all_orders(graph, vec![0; graph.queues.len()], |peaks, _, rooms| {
        highest(peaks, rooms)
    });
    all.iter().map(|peaks| peaks.iter().sum()).min().unwrap()
}

pub fn fewest_activations(graph: &Simulator) -> u64 {
    let step = |&(count, last): &(u64, usize), actor, _| (count + u64::from(last != actor), actor);
    over_all_orders(graph, (0, usize::MAX), step).first().unwrap().0
}

pub fn least_single_appearance(graph: &Simulator) -> Option<u64> {
    let buffer = |order: Vec<usize>| {
        let (mut fired, mut peaks) = (vec![0; graph.firings.len()], vec![0; graph.queues.len()]);
        for actor in order {
            peaks = highest(&peaks, graph.attempt(&fired, actor)?);
            fired[actor] += 1;
        }
        Some(peaks.iter().sum())
    };
    let counts = Vec::from_iter(graph.firings.iter().copied().enumerate());
    single_appearances(&counts).into_iter().filter_map(buffer).min()
}

/// The firings of every single-appearance schedule with these counts.
fn single_appearances(counts: &[(usize, u64)]) -> BTreeSet<Vec<usize>> {
    if let [(actor, count)] = *counts {
        return BTreeSet::from([vec![actor; count as usize]]);
    }
    let mut all = BTreeSet::new();
    for passes in (1..=counts[0].1).filter(|passes| counts.iter().all(|it| it.1 % passes == 0)) {
        for cut in 1..(1 << counts.len()) - 1 {
            let [first, second] = [0, 1].map(|side| {
                let part = counts.iter().enumerate().filter(|(place, _)| cut >> place & 1 == side);
                single_appearances(&Vec::from_iter(part.map(|(_, it)| (it.0, it.1 / passes))))
            });
            for first in &first {
                all.extend(
                    second.iter().map(|it| [&first[..], it].concat().repeat(passes as usize)),
                );
            }
        }
    }
    all
}
