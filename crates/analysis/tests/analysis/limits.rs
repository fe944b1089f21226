//! Huge counts, huge nets and dynamic rates.

use tidemill_analysis::{BigUint, Channel, Fault, Reason, Verdict};
use tidemill_graph::Rate;

use crate::oracle::{Toy, channel, rate};

const LONG: usize = 100_000;

fn chain(actors: usize, rates: impl Fn(usize) -> (u64, u64)) -> Toy {
    let link = |to| channel(to - 1, to, rates(to).0, rates(to).1, 0);
    Toy { actors, channels: (1..actors).map(link).collect() }
}

fn numbers(numbers: &[u64]) -> Option<Vec<BigUint>> {
    Some(numbers.iter().map(|&number| number.into()).collect())
}

#[test]
fn counts_are_exact_past_128_bits() {
    let analysis = chain(201, |_| (2, 3)).analyse();
    let counts = analysis.repetitions.unwrap();
    assert_eq!(counts[0], BigUint::from(3u8).pow(200));
    assert_eq!(counts[200], BigUint::from(2u8).pow(200));
    assert_eq!(analysis.bounds, numbers(&[4; 200]));
}

#[test]
fn counts_past_the_limit_are_refused() {
    for rates in [(2, 3), (2, 1), (1, 2)] {
        let analysis = chain(LONG, |_| rates).analyse();
        assert!(matches!(analysis.fault, Some(Fault::TooLarge { .. })));
        assert_eq!((analysis.verdict, analysis.repetitions), (None, None));
    }
}

#[test]
fn a_ring_with_huge_counts_is_decided_in_bulk() {
    let mut ring = chain(401, |to| if to <= 200 { (2, 1) } else { (1, 2) });
    ring.channels.push(channel(400, 0, 1, 1, 0));
    let Some(Fault::Deadlock { cure: Some(cure), .. }) = ring.analyse().fault else { panic!() };
    assert_eq!((cure.channel, cure.tokens), (400, Some(1u8.into())));
    assert_eq!(ring.with(400, 1, None).analyse().verdict, Some(Verdict::Proved));
}

#[test]
fn branches_with_huge_counts_get_tight_bounds() {
    const HUGE: u64 = 1 << 60;
    let channels =
        vec![channel(0, 1, 1, HUGE, 0), channel(1, 2, HUGE, 1, 0), channel(0, 2, 1, 1, 0)];
    assert_eq!(Toy { actors: 3, channels }.analyse().bounds, numbers(&[HUGE; 3]));
}

#[test]
fn a_tight_loop_inside_a_slow_one_needs_no_execution() {
    const HUGE: u64 = 1 << 50;
    let channels = vec![
        channel(0, 1, HUGE, 1, 0),
        channel(1, 2, 1, 1, 0),
        channel(2, 1, 1, 1, 1),
        channel(2, 0, 1, HUGE, HUGE),
    ];
    let analysis = Toy { actors: 3, channels }.analyse();
    assert_eq!(analysis.verdict, Some(Verdict::Proved));
    assert_eq!(analysis.bounds, numbers(&[HUGE, 1, 1, HUGE]));
}

#[test]
fn two_actors_are_decided_and_cured_at_any_rates() {
    // Neighbouring Fibonacci numbers take Euclid's algorithm the longest.
    let rates = [(100_000_007, 100_000_037), (1_000_000_009, 1_000_000_007), (6 << 40, 10 << 40)];
    for (p, c) in rates.into_iter().chain([(7_540_113_804_746_346_429, 4_660_046_610_375_530_309)])
    {
        let least: u64 = p + c - num_integer::gcd(p, c);
        let edge = Toy { actors: 2, channels: vec![channel(0, 1, p, c, 0)] };
        let pair =
            Toy { actors: 2, channels: vec![channel(0, 1, p, c, 0), channel(1, 0, c, p, 0)] };
        let with = |n| [edge.with(0, 0, Some(n)), pair.with(1, n, None)];
        for (enough, short) in with(least).into_iter().zip(with(least - 1)) {
            assert_eq!(enough.analyse().verdict, Some(Verdict::Proved));
            let Some(Fault::Deadlock { cycle, cure: Some(cure), .. }) = short.analyse().fault
            else {
                panic!("{short:?}")
            };
            assert!(cycle.len() == 2 && cycle.iter().all(|stuck| stuck.has < stuck.needs));
            assert_eq!(cure.tokens.xor(cure.capacity), Some(least.into()));
        }
    }
}

#[test]
fn two_actors_stop_where_the_oracle_does() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let (p, c, scale) = (rng.u64(1..60), rng.u64(1..60), rng.u64(1..=3));
        let ahead = rng.u64(..p + c);
        let back = scale * (p + c - ahead).saturating_sub(rng.u64(..6)) + rng.u64(..scale);
        let channels = vec![channel(0, 1, p, c, ahead), channel(1, 0, scale * c, scale * p, back)];
        let toy = Toy { actors: 2, channels };
        let Some(Fault::Deadlock { cycle, .. }) = toy.analyse().fault else {
            assert!(toy.is_live(), "{toy:?}");
            continue;
        };
        let reached = toy.run(&[200; 2]);
        assert!(cycle.iter().all(|stuck| stuck.fired == reached[stuck.actor].into()), "{toy:?}");
    }
}

#[test]
fn a_deadlock_too_far_off_is_unknown() {
    let (p, c) = (1_000_000_007, 1_000_000_009);
    let channels =
        vec![channel(0, 1, p, c, 0), channel(1, 2, 1, 1, 0), channel(2, 0, c, p, p + c - 1)];
    let ring = Toy { actors: 3, channels };
    assert_eq!(ring.analyse().verdict, Some(Verdict::Proved));
    let mut short = ring.with(2, p + c - 2, None);
    assert_eq!(short.analyse().verdict, Some(Verdict::Unknown(Reason::Budget)));

    short.actors += 1;
    short.channels.push(channel(3, 3, 1, 1, 0));
    assert_eq!(short.analyse().verdict, Some(Verdict::Deadlock));
}

#[test]
fn a_long_chain_is_proved() {
    let mut chain = chain(LONG, |to| if to % 2 == 0 { (2, 3) } else { (3, 2) });
    assert_eq!(chain.analyse().bounds, numbers(&vec![4; LONG - 1]));
    chain.channels.iter_mut().for_each(|channel| channel.capacity = Some(4));
    assert_eq!(chain.analyse().verdict, Some(Verdict::Proved));
}

#[test]
fn a_long_ring_is_proved_or_cured() {
    let mut ring = chain(LONG, |_| (1, 1));
    ring.channels.push(channel(LONG - 1, 0, 1, 1, 1));
    assert_eq!(ring.analyse().bounds, numbers(&vec![1; LONG]));
    let fault = ring.with(LONG - 1, 0, None).analyse().fault;
    let Some(Fault::Deadlock { cycle, cure: Some(cure), .. }) = fault else { panic!() };
    assert_eq!((cycle.len(), cure.channel, cure.tokens), (LONG, LONG - 1, Some(1u8.into())));
}

#[test]
fn dynamic_channels_leave_the_static_rest_analysed() {
    let dynamic =
        Channel { produce: Rate::Dynamic, consume: rate(&[5, 2]), ..channel(1, 2, 1, 1, 0) };
    let mut toy = Toy { actors: 3, channels: vec![channel(0, 1, 2, 3, 0), dynamic] };
    let analysis = toy.analyse();
    assert_eq!(analysis.verdict, Some(Verdict::Unknown(Reason::DynamicRates)));
    assert_eq!((analysis.repetitions, analysis.bounds), (numbers(&[3, 2, 2]), numbers(&[4, 5])));
    toy.channels.push(channel(1, 0, 3, 2, 0));
    assert_eq!(toy.analyse().verdict, Some(Verdict::Deadlock));
}

#[test]
fn rates_of_zero_balance_only_each_other() {
    let analyse =
        |consume| Toy { actors: 2, channels: vec![channel(0, 1, 0, consume, 0)] }.analyse();
    assert_eq!(analyse(0).verdict, Some(Verdict::Proved));
    assert_eq!(analyse(1).fault, Some(Fault::Idle { channel: 0 }));
}
