//! Seeded random nets against the brute-force oracle.

use tidemill_analysis::{BigUint, Cure, Fault, Stuck, Tie, Verdict, Want};

use crate::oracle::{Toy, channel, moved};

fn small(number: &BigUint) -> u64 {
    number.try_into().unwrap()
}

#[test]
fn synchronous_nets_agree_with_the_oracle() {
    agree(1, 1);
}

#[test]
fn cyclo_static_nets_agree_with_the_oracle() {
    agree(2, 3);
}

fn agree(seed: u64, most_phases: usize) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut live, mut cured, mut eased) = (0, 0, 0);
    for _ in 0..10_000 {
        let toy = Toy::random(&mut rng, most_phases);
        let analysis = toy.analyse();
        let counts = analysis.repetitions.as_ref().map(|all| all.iter().map(small).collect());
        assert_eq!(counts, toy.repetitions(u64::MAX), "{toy:?}");
        let verdict = if toy.is_live() { Verdict::Proved } else { Verdict::Deadlock };
        assert_eq!(analysis.verdict, Some(verdict), "{toy:?}");
        if let Some(Fault::Deadlock { cycle, cure, .. }) = &analysis.fault {
            assert_stuck(&toy, cycle);
            let cure = cure.as_ref().unwrap_or_else(|| panic!("no cure for {toy:?}"));
            assert_cures(&toy, cycle, cure);
            *(if cure.is_complete { &mut cured } else { &mut eased }) += 1;
        } else {
            assert_suffice(&toy, &analysis.bounds.unwrap());
            live += 1;
        }
    }
    assert!(live > 1000 && cured > 1000 && eased > 1000, "{live} {cured} {eased}");
}

fn assert_suffice(toy: &Toy, bounds: &[BigUint]) {
    let mut bounded = toy.clone();
    for (channel, bound) in bounded.channels.iter_mut().zip(bounds.iter().map(small)) {
        assert!((channel.initial..=channel.capacity.unwrap_or(bound)).contains(&bound), "{toy:?}");
        channel.capacity = Some(bound);
    }
    assert!(bounded.is_live(), "{bounded:?}");
}

/// The cycle closes, and its numbers are what the named firings leave on each channel.
fn assert_stuck(toy: &Toy, cycle: &[Stuck]) {
    let reached = toy.run(&vec![500; toy.actors]);
    for (before, stuck) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
        let channel = &toy.channels[stuck.channel];
        let (producer, consumer) =
            if stuck.want == Want::Tokens { (before, stuck) } else { (stuck, before) };
        assert_eq!((producer.actor, consumer.actor), (channel.from, channel.to), "{toy:?}");
        let held = channel.initial + moved(&channel.produce, small(&producer.fired))
            - moved(&channel.consume, small(&consumer.fired));
        let has = if stuck.want == Want::Tokens { held } else { channel.capacity.unwrap() - held };
        assert!(stuck.has == has.into() && stuck.has < stuck.needs, "{toy:?}");
        assert!(reached[stuck.actor] <= small(&stuck.fired), "{toy:?}");
    }
}

fn assert_cures(toy: &Toy, cycle: &[Stuck], cure: &Cure) {
    const PLENTY: u64 = 10_000;
    let mut toy = toy.clone();
    if !cure.is_complete {
        // Every wait but those of the cycle and of the cured channel gets more than it can use.
        for (index, channel) in toy.channels.iter_mut().enumerate() {
            let waits = |want| {
                index == cure.channel || cycle.iter().any(|s| (s.channel, s.want) == (index, want))
            };
            let extra = if waits(Want::Tokens) { 0 } else { PLENTY };
            channel.initial += extra;
            channel.capacity = channel.capacity.filter(|_| waits(Want::Room)).map(|n| n + extra);
        }
    }
    let channel = &toy.channels[cure.channel];
    let tokens = cure.tokens.as_ref().map_or(channel.initial, small);
    let capacity = cure.capacity.as_ref().map(small).or(channel.capacity);
    assert!(toy.with(cure.channel, tokens, capacity).is_live(), "{toy:?} {cure:?}");
    if cure.tokens.is_some() {
        assert!(!toy.with(cure.channel, tokens - 1, None).is_live(), "{toy:?} {cure:?}");
    }
    if let Some(less) = cure.capacity.as_ref().and(capacity).map(|capacity| capacity - 1) {
        let suffices = less >= tokens && toy.with(cure.channel, tokens, Some(less)).is_live();
        assert!(!suffices, "{toy:?} {cure:?}");
    }
}

#[test]
fn a_lone_channel_gets_the_least_capacity() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let mut toy = Toy::random(&mut rng, 3);
        toy.channels.truncate(1);
        toy.channels[0].capacity = None;
        let Some(bounds) = toy.analyse().bounds else { continue };
        let initial = toy.channels[0].initial;
        let least = (initial..).find(|&room| toy.with(0, initial, Some(room)).is_live());
        assert_eq!(Some(small(&bounds[0])), least, "{toy:?}");
    }
}

/// A far faster actor on a cycle makes the iteration too long to execute, so these bounds come
/// from the steady schedule alone.
#[test]
fn bounds_of_long_iterations_suffice() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..150 {
        let mut toy = Toy::random(&mut rng, 2);
        let (fast, first) = (toy.actors, toy.channels[0].clone());
        let Some(counts) = toy.repetitions(u64::MAX).filter(|_| toy.is_live()) else { continue };
        let (from, to) = (counts[first.from], counts[first.to]);
        toy.actors += 1;
        toy.channels.push(channel(first.from, fast, 4100u64.div_ceil(from * to) * to, 1, 0));
        toy.channels.push(channel(fast, first.to, 1, 4100u64.div_ceil(from * to) * from, 0));
        if let Some(bounds) = toy.analyse().bounds {
            assert_suffice(&toy, &bounds);
        } else {
            assert!(!toy.is_live(), "{toy:?}");
        }
    }
}

#[test]
fn arbitrary_rates_balance_or_show_a_cycle_that_cannot() {
    let mut rng = fastrand::Rng::with_seed(5);
    let mut unbalanced = 0;
    for _ in 0..2000 {
        let actors = rng.usize(2..=5);
        let random = |_| {
            channel(rng.usize(..actors), rng.usize(..actors), rng.u64(1..=3), rng.u64(1..=3), 9)
        };
        let toy = Toy { actors, channels: (0..actors).map(random).collect() };
        let analysis = toy.analyse();
        let counts = analysis.repetitions.map(|all| all.iter().map(small).collect());
        assert_eq!(counts, toy.repetitions(100), "{toy:?}");
        let Some(Fault::Imbalance(cycle)) = analysis.fault else { continue };
        let walked = cycle.iter().map(|step| {
            let Tie::Channel(channel) = step.tie else { panic!("{toy:?}") };
            let channel = &toy.channels[channel];
            let ends = [(channel.from, &channel.produce), (channel.to, &channel.consume)];
            let [near, far] = if step.forward { ends } else { [ends[1], ends[0]] };
            assert_eq!(
                (moved(near.1, 1), moved(far.1, 1)),
                (small(step.near.factor()), small(step.far.factor()))
            );
            (near.0, far.0)
        });
        let (starts, mut ends): (Vec<usize>, Vec<usize>) = walked.unzip();
        ends.rotate_right(1);
        assert_eq!(starts, ends, "{toy:?}");
        let (near, far): (Vec<u64>, Vec<u64>) =
            cycle.iter().map(|step| (small(step.near.factor()), small(step.far.factor()))).unzip();
        assert_ne!(near.iter().product::<u64>(), far.iter().product::<u64>(), "{toy:?}");
        unbalanced += 1;
    }
    assert!((500..1950).contains(&unbalanced), "{unbalanced}");
}
