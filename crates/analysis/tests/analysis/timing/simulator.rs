//! Self-timed execution by a clock, token counts and lists of running firings. It shares nothing
//! with the analyses.

use std::collections::VecDeque;

use tidemill_analysis::Csdf;
use tidemill_analysis::timing::Time;

/// Tokens, or free room.
struct Store {
    ready: u64,
    /// What running firings will add, and when. Nothing overtakes.
    coming: VecDeque<(u64, u64)>,
}

/// When each of the first `iterations` ends; none if the graph stops short.
pub fn ends(csdf: &Csdf, iterations: u64) -> Option<Vec<u64>> {
    let mut stores = Vec::new();
    // For each actor, its stores and their rates.
    let mut takes = vec![Vec::new(); csdf.actors.len()];
    let mut gives = takes.clone();
    for channel in &csdf.channels {
        let ends = [(channel.from, &channel.produce), (channel.to, &channel.consume)];
        let room = channel.capacity.map(|most| (ends[1], ends[0], most - channel.initial));
        for (giver, taker, ready) in [(ends[0], ends[1], channel.initial)].into_iter().chain(room) {
            gives[giver.0].push((stores.len(), giver.1));
            takes[taker.0].push((stores.len(), taker.1));
            stores.push(Store { ready, coming: VecDeque::new() });
        }
    }
    let (mut fired, mut free_at) = (vec![0; takes.len()], vec![0; takes.len()]);
    let (mut now, mut ends) = (0, vec![0; iterations as usize]);
    loop {
        for store in &mut stores {
            while let Some((_, tokens)) = store.coming.pop_front_if(|coming| coming.0 <= now) {
                store.ready += tokens;
            }
        }
        let mut has_fired = false;
        for (index, actor) in csdf.actors.iter().enumerate() {
            while fired[index] < actor.firings * iterations && free_at[index] <= now {
                let phase = fired[index] as usize % actor.times.len();
                if takes[index].iter().any(|(store, rates)| stores[*store].ready < rates[phase]) {
                    break;
                }
                let end = now + actor.times[phase];
                takes[index].iter().for_each(|(store, rates)| stores[*store].ready -= rates[phase]);
                for (store, rates) in gives[index].iter().filter(|(_, rates)| rates[phase] > 0) {
                    stores[*store].coming.push_back((end, rates[phase]));
                }
                let iteration = (fired[index] / actor.firings) as usize;
                ends[iteration] = end.max(ends[iteration]);
                free_at[index] = if actor.reentrant { now } else { end };
                (fired[index], has_fired) = (fired[index] + 1, true);
            }
        }
        if !has_fired {
            let arrivals = stores.iter().filter_map(|store| Some(store.coming.front()?.0));
            match arrivals.chain(free_at.iter().copied()).filter(|&time| time > now).min() {
                Some(next) => now = next,
                None => break,
            }
        }
    }
    let mut actors = csdf.actors.iter().zip(fired);
    actors.all(|(actor, fired)| fired == actor.firings * iterations).then_some(ends)
}

/// The pace at which iterations end, once it has kept to one pattern for two thirds of a long run.
pub fn period(csdf: &Csdf) -> String {
    for iterations in [150, 1500, 15_000] {
        let Some(ends) = ends(csdf, iterations) else { return "inf".into() };
        let late = &ends[ends.len() / 3..];
        for span in 1..late.len() / 4 {
            let time = late[span] - late[0];
            if late.iter().zip(&late[span..]).all(|(early, late)| late - early == time) {
                return format!("{time}/{span}").parse::<Time>().unwrap().to_string();
            }
        }
    }
    panic!("no pattern in {csdf:?}");
}
