//! Seeded graphs with phases, zero rates, zero times, overlap, capacities and several parts.

use fastrand::Rng;
use num_integer::Integer;
use tidemill_analysis::timing::{Cause, Method, Shortfall, Time, buffers, latency, throughput};
use tidemill_analysis::{Csdf, TimedActor, TimedChannel, Watch};

use super::{period, simulator, sized};

fn graph(seed: u64, most_actors: usize, most_channels: usize, most_cycles: u64) -> Csdf {
    let mut rng = Rng::with_seed(seed);
    let (least_time, most_phases) = (rng.u64(0..=1), rng.usize(1..=3));
    let actors = (0..rng.usize(2..=most_actors)).map(|index| {
        let phases = rng.usize(1..=most_phases);
        TimedActor {
            name: format!("A{index}").into(),
            node: Some(index),
            times: (0..phases).map(|_| rng.u64(least_time..=4)).collect(),
            dummy: vec![false; phases],
            reentrant: rng.bool(),
            firings: rng.u64(1..=most_cycles) * phases as u64,
        }
    });
    let actors: Vec<TimedActor> = actors.collect();
    let cycles = |actor: usize| actors[actor].firings / actors[actor].times.len() as u64;
    let channels = (0..rng.usize(1..=most_channels)).map(|index| {
        let (from, to) = (rng.usize(..actors.len()), rng.usize(..actors.len()));
        let times = if rng.u8(..30) == 0 { 0 } else { rng.u64(1..=3) };
        let flow = cycles(from).lcm(&cycles(to)) * times;
        let [produce, consume] = [from, to].map(|actor| {
            let mut rates = vec![0; actors[actor].times.len()];
            for _ in 0..flow / cycles(actor) {
                rates[rng.usize(..actors[actor].times.len())] += 1;
            }
            rates
        });
        let initial = if from < to && rng.bool() { 0 } else { rng.u64(flow / 3..=2 * flow) };
        let capacity = (rng.u8(..4) == 0).then(|| initial + rng.u64(flow / 3..=2 * flow));
        let (name, link) = (format!("c{index}").into(), Some(index));
        TimedChannel { name, link, part_of: link, from, to, produce, consume, initial, capacity }
    });
    let channels = channels.collect();
    Csdf { actors, channels, decimals: 0, iterations: 1 }
}

#[test]
fn every_method_agrees_with_the_simulator() {
    let (mut dead, mut free, mut fractional) = (0, 0, 0);
    for seed in 0..6000 {
        let csdf = graph(seed, 5, 7, 4);
        let expected = simulator::period(&csdf);
        for method in [Method::Cheapest, Method::Periodic, Method::Execution] {
            assert_eq!(period(&csdf, method), expected, "{method:?}, seed {seed}: {csdf:?}");
        }
        let first = latency(&csdf, u64::MAX, &Watch::default()).unwrap();
        let end = simulator::ends(&csdf, 1).map(|ends| ends[0].to_string());
        assert_eq!(first.map(|time| time.to_string()), end, "seed {seed}: {csdf:?}");
        dead += usize::from(expected == "inf");
        free += usize::from(expected == "0");
        fractional += usize::from(expected.contains('/'));
    }
    assert!(
        (500..3000).contains(&dead) && free > 50 && fractional > 50,
        "{dead} {free} {fractional}"
    );
}

#[test]
fn the_methods_agree_on_long_iterations() {
    for seed in 0..1500 {
        let csdf = graph(seed, 8, 14, 60);
        let expected = period(&csdf, Method::Execution);
        assert_eq!(period(&csdf, Method::Periodic), expected, "seed {seed}");
        assert_eq!(period(&csdf, Method::Cheapest), expected, "seed {seed}");
    }
}

#[test]
fn a_critical_cycle_alone_gives_the_period() {
    for (seed, method) in (0..3000).zip([Method::Periodic, Method::Execution].into_iter().cycle()) {
        let csdf = graph(seed, 5, 7, 4);
        let found = throughput(&csdf, method, &Watch::default()).unwrap();
        let mut alone = csdf.clone();
        for (index, channel) in alone.channels.iter_mut().enumerate() {
            // A loop that only keeps firings apart counts as part of its actor.
            let is_own = channel.from == channel.to && found.actors.contains(&channel.from);
            let room = channel.capacity.map(|capacity| capacity - channel.initial);
            if !is_own && !found.waits.contains(&Cause::Tokens(index)) {
                channel.initial = 1 << 40;
            }
            let has_room = is_own || found.waits.contains(&Cause::Room(index));
            channel.capacity = room.filter(|_| has_room).map(|room| room + channel.initial);
        }
        for (index, actor) in alone.actors.iter_mut().enumerate() {
            actor.reentrant |= !found.actors.contains(&index);
        }
        assert_eq!(simulator::period(&alone), period(&csdf, method), "seed {seed}: {found:?}");
    }
}

/// The front of all choices whose total is at most `most`.
fn enumerated(csdf: &Csdf, channels: &[usize], most: u64) -> Vec<(u128, Time)> {
    let mut choices = vec![Vec::new()];
    for channel in channels.iter().map(|&channel| &csdf.channels[channel]) {
        let grow = |choice: &Vec<u64>| {
            let left = most - choice.iter().sum::<u64>();
            let range = channel.initial..=left.min(channel.capacity.unwrap_or(left));
            Vec::from_iter(range.map(|capacity| [&choice[..], &[capacity]].concat()))
        };
        choices = choices.iter().flat_map(grow).collect();
    }
    let tried = choices.iter().filter_map(|choice| {
        let found = throughput(&sized(csdf, channels, choice), Method::Cheapest, &Watch::default());
        Some((choice.iter().sum::<u64>().into(), found.unwrap().period?))
    });
    let mut front = Vec::from_iter(tried);
    front.sort();
    front.dedup_by(|next, kept| next.1 >= kept.1);
    front
}

#[test]
fn fronts_agree_with_enumeration() {
    let (mut compared, mut long, mut endless) = (0, 0, 0);
    for seed in 0..4000 {
        let csdf = graph(seed, 4, 4, 3);
        let front = match buffers(&csdf, None, &Watch::default()) {
            Ok(front) => front,
            Err(shortfall) => {
                assert!(matches!(shortfall, Shortfall::Limited(found) if found.period.is_none()));
                assert_eq!(simulator::period(&csdf), "inf", "seed {seed}");
                continue;
            }
        };
        let (first, last) = (&front.points[0], front.points.last().unwrap());
        match front.gap {
            None => assert_eq!(last.period.to_string(), simulator::period(&csdf), "seed {seed}"),
            Some(gap) => {
                assert_eq!((gap.halt, &*simulator::period(&csdf)), (None, "0"), "seed {seed}");
                endless += 1;
            }
        }
        for point in [first, last] {
            let simulated = simulator::period(&sized(&csdf, &front.channels, &point.capacities));
            assert_eq!(point.period.to_string(), simulated, "seed {seed}");
        }
        let initial: u64 = front.channels.iter().map(|&c| csdf.channels[c].initial).sum();
        let most = last.total.min(u128::from(initial) + [0, 60, 30, 16, 11][front.channels.len()]);
        let within = front.points.iter().filter(|point| point.total <= most);
        let found = Vec::from_iter(within.map(|point| (point.total, point.period.clone())));
        assert_eq!(found, enumerated(&csdf, &front.channels, most as u64), "seed {seed}: {csdf:?}");
        compared += usize::from(!found.is_empty());
        long += usize::from(found.len() > 2);

        for point in [&front.points[front.points.len() / 2], last] {
            let least = buffers(&csdf, Some(&point.period), &Watch::default()).unwrap();
            assert_eq!((least.points[0].total, least.gap), (point.total, None), "seed {seed}");
            assert!(least.points[0].period <= point.period);
        }
    }
    assert!(compared > 2000 && long > 500 && endless > 20, "{compared} {long} {endless}");
}
