//! Channels with constant rates, and the arithmetic of their phases.

use num_bigint::BigUint;
use num_integer::Integer;
use num_traits::ToPrimitive;
use tidemill_graph::Rate;

use crate::Channel;

/// A channel whose rates are known numbers.
#[derive(Debug)]
pub(crate) struct Queue {
    /// Its index in the net.
    pub channel: usize,
    pub from: usize,
    pub to: usize,
    pub produce: Pattern,
    pub consume: Pattern,
    pub initial: u64,
    pub capacity: Option<u64>,
}

impl Queue {
    /// `None` if a rate is dynamic.
    pub fn new(index: usize, channel: &Channel) -> Option<Self> {
        let Channel { from, to, initial, capacity, .. } = *channel;
        let (produce, consume) = (Pattern::new(&channel.produce)?, Pattern::new(&channel.consume)?);
        Some(Queue { channel: index, from, to, produce, consume, initial, capacity })
    }

    /// Tokens come and go in multiples of this.
    pub fn grain(&self) -> u128 {
        self.produce.phases().chain(self.consume.phases()).fold(0, |grain, n| n.gcd(&grain))
    }

    /// Whether it joins two actors at rates that never change.
    pub fn is_plain(&self) -> bool {
        self.from != self.to && self.produce.len() == 1 && self.consume.len() == 1
    }

    /// A capacity below which it deadlocks. For a plain queue on no cycle, this is also enough:
    /// the consumer may leave one grain less than it takes, and the producer must then fit.
    pub fn least_capacity(&self) -> u128 {
        let (gives, takes) = (self.produce.peak(), self.consume.peak());
        let (initial, grain) = (u128::from(self.initial), self.grain());
        let least = if self.is_plain() {
            gives + takes - grain + initial % grain
        } else {
            gives.max(takes)
        };
        least.max(initial)
    }
}

/// The tokens that one end of a queue moves, phase after phase.
#[derive(Debug)]
pub(crate) struct Pattern {
    /// The tokens moved before each phase, and then in a whole cycle.
    before: Vec<u128>,
}

impl Pattern {
    /// `None` if the rate is dynamic.
    pub fn new(rate: &Rate) -> Option<Self> {
        let phases = rate.phases()?;
        let mut before = Vec::with_capacity(phases.len() + 1);
        before.push(0);
        for (index, phase) in phases.iter().enumerate() {
            before.push(before[index] + u128::from(phase.as_constant()?));
        }
        before.resize(before.len().max(2), 0);
        Some(Pattern { before })
    }

    /// The phases in one cycle.
    pub fn len(&self) -> usize {
        self.before.len() - 1
    }

    /// The tokens in one cycle.
    pub fn sum(&self) -> u128 {
        self.before[self.len()]
    }

    /// The most tokens in one firing.
    pub fn peak(&self) -> u128 {
        self.phases().max().unwrap_or(0)
    }

    fn phases(&self) -> impl Iterator<Item = u128> {
        self.before.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The tokens moved by the first `firings`.
    pub fn tokens(&self, firings: &BigUint) -> BigUint {
        if self.len() == 1 {
            return firings * self.sum();
        }
        let (cycles, phase) = firings.div_rem(&self.len().into());
        cycles * self.sum() + self.before[phase.to_usize().expect("a remainder of a usize")]
    }

    /// The most firings that move no more than `tokens`. The sum must not be zero.
    pub fn firings(&self, tokens: BigUint) -> BigUint {
        if self.len() == 1 {
            return tokens / self.sum();
        }
        let (cycles, left) = tokens.div_rem(&self.sum().into());
        let left = left.to_u128().expect("a remainder of a u128");
        cycles * self.len() + self.before[1..].partition_point(|&moved| moved <= left)
    }

    /// How far a steady flow at the mean rate can be ahead of this pattern just before a firing
    /// moves tokens, and how far behind just after. A fixed rate `n` gives `(n, 0)`.
    pub fn swing(&self) -> (u128, u128) {
        let len = self.len() as u128;
        let moving = self.before.windows(2).zip(1..).filter(|(pair, _)| pair[0] < pair[1]);
        moving.fold((0, 0), |(ahead, behind), (pair, firings)| {
            let steady = self.sum() * firings;
            let ahead = ahead.max(steady.div_ceil(len).saturating_sub(pair[0]));
            (ahead, behind.max(pair[1].saturating_sub(steady / len)))
        })
    }
}
