//! Slots and mappings.

use std::collections::BTreeMap;

use fastrand::Rng;
use tidemill_analysis::schedule::{Goal, Mapping, Platform, activities, closed_forms, map, slots};
use tidemill_analysis::{Csdf, Watch};

use super::simulator::Simulator;
use super::{for_live_graphs, settings};

/// The firing, over any number of iterations, that moves a token.
fn mover(moved: &[u64], token: u64) -> u64 {
    let (firings, all) = (moved.len() as u64 - 1, moved[moved.len() - 1]);
    token / all * firings + moved.partition_point(|&before| before <= token % all) as u64 - 1
}

/// Slot by slot, each actor fires if what earlier slots did allows it.
fn slots_by_steps(graph: &mut Simulator) -> Vec<Vec<(u64, bool)>> {
    graph.queues.iter_mut().for_each(|queue| queue.capacity = None);
    let mut slots = vec![Vec::new(); graph.firings.len()];
    for slot in 1..=graph.firings.iter().sum() {
        let fired = Vec::from_iter(slots.iter().map(|slots| slots.len() as u64));
        for actor in (0..fired.len()).filter(|&actor| graph.attempt(&fired, actor).is_some()) {
            slots[actor].push((slot, graph.is_dummy(actor, fired[actor])));
        }
    }
    slots
}

#[test]
fn slots_and_their_closed_forms_match_a_simulation() {
    let (mut rng, mut graphs, mut forms) = (Rng::with_seed(1), 0, 0);
    for_live_graphs(11, 1500, |wiring| {
        graphs += 1;
        let closed = (graphs % 25 == 0).then(|| closed_forms(wiring, &Watch::default())).flatten();
        for values in settings(wiring) {
            let mut graph = Simulator::new(wiring, &values, &mut rng);
            let found = slots(&graph.csdf()).unwrap();
            let covers =
                |(name, value)| closed.as_ref().is_some_and(|it| it.ranges[name].contains(value));
            let closed = closed.as_ref().filter(|_| values.iter().all(covers));
            for (actor, expected) in slots_by_steps(&mut graph).into_iter().enumerate() {
                let symbolic = closed.and_then(|closed| closed.forms[actor].clone());
                forms += usize::from(symbolic.is_some());
                for form in symbolic.into_iter().chain([activities(&found[actor])]) {
                    let mut spelt = Vec::new();
                    graph.spell(&form, &mut 0, &mut spelt);
                    assert_eq!(spelt, expected, "{form}");
                }
            }
        }
    });
    assert!(forms > 100, "{forms}");
}

#[test]
fn mappings_respect_precedence_costs_and_processors() {
    let (mut rng, mut pipelined) = (Rng::with_seed(2), 0);
    for_live_graphs(12, 2000, |wiring| {
        let graph = Simulator::new(wiring, &rng.choice(settings(wiring)).unwrap(), &mut rng);
        let mut csdf = graph.csdf();
        for actor in &mut csdf.actors {
            actor.reentrant = rng.u8(..3) == 0;
            actor.times.iter_mut().for_each(|time| *time *= rng.u64(..6));
        }
        let [message_time, token_time] = [rng.u64(..3), rng.u64(..2)];
        let platform =
            Platform { processors: rng.usize(1..=4), message_time, token_time, decimals: 0 };
        let [quick, steady] = [Goal::Latency, Goal::Throughput].map(|goal| {
            let mapping = map(&csdf, platform, goal, &Watch::default()).unwrap();
            assert_feasible(&graph, &csdf, platform, &mapping);
            mapping
        });
        assert!(quick.lower_bound <= quick.makespan.min(steady.makespan));
        assert!(steady.lower_bound <= steady.period && steady.period <= quick.period);
        pipelined += usize::from(steady.period < quick.makespan);
    });
    assert!(pipelined > 200, "{pipelined}");
}

/// Follows every token and every piece of room through a few iterations.
pub fn assert_feasible(graph: &Simulator, csdf: &Csdf, platform: Platform, mapping: &Mapping) {
    const ITERATIONS: u64 = 4;
    let at = |actor: usize, firing: u64| {
        let placed = mapping.firings[actor][(firing % graph.firings[actor]) as usize];
        let shift = u128::from(firing / graph.firings[actor]) * mapping.period;
        (placed.processor, placed.start + shift, placed.end + shift)
    };
    let follows = |(from, _, end), (to, start, _), tokens: u64| {
        let cost =
            if from == to { 0 } else { platform.message_time + tokens * platform.token_time };
        assert!(end + u128::from(cost) <= start, "{mapping:?}");
    };
    let mut busy = Vec::new();
    for (actor, timed) in csdf.actors.iter().enumerate() {
        for (firing, &time) in (0..ITERATIONS * timed.firings).zip(timed.times.iter().cycle()) {
            let (this, next) = (at(actor, firing), at(actor, firing + 1));
            assert!(
                this.0 < platform.processors && this.2 - this.1 == time.into() && this.1 <= next.1
            );
            assert!(firing >= timed.firings || this.2 <= mapping.makespan);
            if !timed.reentrant {
                follows(this, next, 0);
            }
            for &(modifier, sets) in graph.sees[actor].get(firing as usize).into_iter().flatten() {
                follows(at(modifier, sets), this, 0);
            }
            busy.push(this);
        }
    }
    busy.sort();
    assert!(busy.windows(2).all(|pair| pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1));
    for queue in &graph.queues {
        let ([gives, takes], mut messages) = (&queue.moved, BTreeMap::new());
        for token in 0..ITERATIONS * gives[gives.len() - 1] {
            let maker = mover(gives, token);
            *messages.entry((maker, mover(takes, token + queue.initial))).or_insert(0) += 1;
            if let Some(freed) =
                queue.capacity.and_then(|it| (token + queue.initial).checked_sub(it))
            {
                follows(at(queue.to, mover(takes, freed)), at(queue.from, maker), 0);
            }
        }
        for ((maker, taker), tokens) in messages {
            follows(at(queue.from, maker), at(queue.to, taker), tokens);
        }
    }
}
