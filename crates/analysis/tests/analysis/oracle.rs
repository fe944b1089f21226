//! The meaning of a net, by brute force: one firing at a time, with nothing clever.

use num_integer::Integer;
use tidemill_analysis::{Analysis, Channel, Net, analyse};
use tidemill_graph::Rate;

#[derive(Clone, Debug)]
pub struct Toy {
    pub actors: usize,
    pub channels: Vec<Channel>,
}

pub fn rate(phases: &[u64]) -> Rate {
    match phases {
        [tokens] => (*tokens).into(),
        _ => Rate::Phases(phases.iter().map(|&tokens| tokens.into()).collect()),
    }
}

pub fn channel(from: usize, to: usize, produce: u64, consume: u64, initial: u64) -> Channel {
    let (produce, consume) = (produce.into(), consume.into());
    Channel { from, to, produce, consume, initial, capacity: None }
}

fn at(rate: &Rate, firing: u64) -> u64 {
    let phases = rate.phases().unwrap();
    phases[firing as usize % phases.len()].factor
}

pub fn moved(rate: &Rate, firings: u64) -> u64 {
    match rate.as_constant() {
        Some(tokens) => tokens * firings,
        None => (0..firings).map(|firing| at(rate, firing)).sum(),
    }
}

impl Toy {
    /// A net that balances, with tokens and capacities near what it needs.
    pub fn random(rng: &mut fastrand::Rng, most_phases: usize) -> Toy {
        let actors = rng.usize(1..=6);
        let cycles: Vec<u64> = (0..actors).map(|_| rng.u64(1..=6)).collect();
        let phases: Vec<usize> = (0..actors).map(|_| rng.usize(1..=most_phases)).collect();
        let (is_acyclic, capacities) = (rng.u8(..4) == 0, rng.u8(..3));
        let channels = (0..rng.usize(1..=8)).map(|_| {
            let (mut from, mut to) = (rng.usize(..actors), rng.usize(..actors));
            if is_acyclic && from > to {
                (from, to) = (to, from);
            }
            let flow = cycles[from].lcm(&cycles[to]) * rng.u64(1..=3);
            let mut spread = |actor: usize| {
                let mut list = vec![0; phases[actor]];
                (0..flow / cycles[actor]).for_each(|_| list[rng.usize(..phases[actor])] += 1);
                rate(&list)
            };
            let (produce, consume) = (spread(from), spread(to));
            let enough = flow / cycles[from] + flow / cycles[to];
            let initial = if from < to && rng.bool() { 0 } else { rng.u64(..=enough + 1) };
            let capacity = (rng.u8(..4) < capacities).then(|| initial + rng.u64(..=2 * enough));
            Channel { from, to, produce, consume, initial, capacity }
        });
        Toy { actors, channels: channels.collect() }
    }

    pub fn analyse(&self) -> Analysis {
        let mut net = Net::default();
        (0..self.actors).for_each(|actor| _ = net.add_actor(format!("N{actor}").into()));
        self.channels.iter().for_each(|channel| _ = net.add_channel(channel.clone()));
        analyse(&net)
    }

    /// The least counts that balance, found by raising whichever end falls short by one cycle of
    /// phases. `None` once a count passes `limit`.
    pub fn repetitions(&self, limit: u64) -> Option<Vec<u64>> {
        let mut phases = vec![1u64; self.actors];
        for Channel { from, to, produce, consume, .. } in &self.channels {
            for (&actor, rate) in [(from, produce), (to, consume)] {
                phases[actor] = phases[actor].lcm(&(rate.phases().unwrap().len() as u64));
            }
        }
        let mut counts = phases.clone();
        while let Some(short) = self.channels.iter().find_map(|channel| {
            let given = moved(&channel.produce, counts[channel.from]);
            let taken = moved(&channel.consume, counts[channel.to]);
            (given != taken).then_some(if given < taken { channel.from } else { channel.to })
        }) {
            counts[short] += phases[short];
            if counts[short] > limit {
                return None;
            }
        }
        Some(counts)
    }

    /// How often each actor can fire, up to `most`.
    pub fn run(&self, most: &[u64]) -> Vec<u64> {
        let mut fired = vec![0; self.actors];
        let mut held: Vec<u64> = self.channels.iter().map(|channel| channel.initial).collect();
        loop {
            let moves = |channel: &Channel, actor: usize| {
                let end = |end, rate| if end == actor { at(rate, fired[actor]) } else { 0 };
                (end(channel.from, &channel.produce), end(channel.to, &channel.consume))
            };
            let can_fire = |&actor: &usize| {
                fired[actor] < most[actor]
                    && self.channels.iter().zip(&held).all(|(channel, &held)| {
                        let (gives, takes) = moves(channel, actor);
                        takes <= held && channel.capacity.is_none_or(|room| held + gives <= room)
                    })
            };
            let Some(actor) = (0..self.actors).find(can_fire) else { return fired };
            for (channel, held) in self.channels.iter().zip(&mut held) {
                let (gives, takes) = moves(channel, actor);
                *held = *held + gives - takes;
            }
            fired[actor] += 1;
        }
    }

    /// Whether it gets through three iterations.
    pub fn is_live(&self) -> bool {
        let counts: Vec<u64> = self.repetitions(u64::MAX).unwrap().iter().map(|n| 3 * n).collect();
        self.run(&counts) == counts
    }

    /// The same net with one channel changed.
    pub fn with(&self, channel: usize, initial: u64, capacity: Option<u64>) -> Toy {
        let mut toy = self.clone();
        (toy.channels[channel].initial, toy.channels[channel].capacity) = (initial, capacity);
        toy
    }
}
