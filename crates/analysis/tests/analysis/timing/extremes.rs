//! Huge numbers, long chains and searches that are cut short.

use tidemill_analysis::Watch;
use tidemill_analysis::timing::{Halt, Method, buffers, latency, throughput};

use super::{period, sized, timed};

#[test]
fn periods_past_64_bits_are_exact() {
    let graph = "actor A(time: 4000000000000), B(time: 3)\nA -[1:5000000000000]-> B";
    assert_eq!(period(&timed(graph), Method::Cheapest), "20000000000000000000000000");
    let tight = timed(&format!("{graph}\nB -[5000000000000:1]-> A tokens 5000000000000"));
    let found = throughput(&tight, Method::Cheapest, &Watch::default());
    assert_eq!(found.unwrap_err(), Halt::TooLarge);
    assert_eq!(latency(&tight, u64::MAX, &Watch::default()), Err(Halt::TooLarge));

    let starved = timed(&format!("{graph} capacity 4999999999999"));
    assert_eq!(period(&starved, Method::Cheapest), "inf");

    let mut slow = timed("actor A, B\nA -[2:1]-> B\nB -[1:2]-> A tokens 2");
    slow.actors.iter_mut().for_each(|actor| actor.times = vec![u64::MAX]);
    assert_eq!(period(&slow, Method::Cheapest), (3 * u128::from(u64::MAX)).to_string());
}

#[test]
fn a_huge_iteration_with_slack_needs_no_expansion() {
    let graph = "actor A(time: 2), B, C\nA -[100003:100019]-> B capacity 900000
        B -[100043:100049]-> C capacity 900000";
    assert_eq!(period(&timed(graph), Method::Cheapest), (2 * 100019 * 100049u64).to_string());
}

#[test]
fn a_long_ring_takes_no_stack() {
    let mut ring = timed("actor A, B\nA -> B capacity 1");
    let (actor, channel) = (ring.actors[0].clone(), ring.channels[0].clone());
    const LENGTH: usize = 30_000;
    ring.actors = vec![actor; LENGTH];
    ring.channels = vec![channel; LENGTH];
    for (index, channel) in ring.channels.iter_mut().enumerate() {
        (channel.from, channel.to) = (index, (index + 1) % LENGTH);
        channel.initial = u64::from(index < 7);
    }
    for method in [Method::Periodic, Method::Execution] {
        assert_eq!(period(&ring, method), "30000/7");
    }
}

#[test]
fn times_keep_their_unit() {
    let csdf = timed("actor A(time: 0.25), B(time: 1.5)\nA -> B\nB -> A tokens 1");
    assert_eq!(period(&csdf, Method::Cheapest), "7/4");
    assert_eq!(latency(&csdf, 4, &Watch::default()).unwrap().unwrap().to_string(), "7/4");
    assert_eq!(latency(&csdf, 3, &Watch::default()), Err(Halt::TooLarge));
}

#[test]
fn a_stopped_search_is_honest() {
    // With room for `n` tokens the period is `1000000001 / n`, down to 1.
    let csdf = timed("actor A(time: 1000000000, reentrant: true), B\nA -> B");
    let watch = Watch::new(|status| !status.ends_with("has 1000000001"));
    let front = buffers(&csdf, None, &watch).unwrap();
    let gap = front.gap.unwrap();
    assert_eq!(gap.halt, Some(Halt::Stopped));
    let exact = front.points.iter().map(|point| point.total).filter(|&n| n < gap.exact_below);
    assert!(exact.eq(1..gap.exact_below));
    assert_eq!(front.limit.as_ref(), front.points.last().map(|point| &point.period));
    for point in front.points.iter().rev().take(100) {
        let sized = sized(&csdf, &front.channels, &point.capacities);
        assert_eq!(period(&sized, Method::Cheapest), point.period.to_string());
    }

    let ring = timed("actor A, B\nA -> B\nB -> A tokens 1");
    for method in [Method::Periodic, Method::Execution] {
        assert_eq!(throughput(&ring, method, &Watch::new(|_| false)), Err(Halt::Stopped));
    }
}

#[test]
fn a_far_deadline_is_bisected() {
    // A buffer's room is held for the times of both its ends, and a period of 1 fills it.
    let csdf = timed("actor A(time: 1000000000000, reentrant: true), B, C\nA -> [B, C]");
    let front = buffers(&csdf, Some(&"1".parse().unwrap()), &Watch::default()).unwrap();
    assert_eq!((&front.points[0].capacities[..], front.gap), (&[1000000000001; 2][..], None));
}
