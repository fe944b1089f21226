//! Channels and controls at given values of the parameters, and the arithmetic of their phases.

use num_bigint::BigUint;
use num_integer::Integer;
use num_traits::ToPrimitive;
use tidemill_graph::Rate;

use crate::{Channel, Control, Decision, Iteration, Net, Term, Values};

/// A channel or a control, with numbers for its rates.
#[derive(Debug)]
pub(crate) struct Queue {
    /// Its index in the net. Controls are numbered after the channels.
    pub channel: usize,
    pub from: usize,
    pub to: usize,
    pub produce: Pattern,
    pub consume: Pattern,
    pub initial: u64,
    pub capacity: Option<u64>,
    pub guard: Option<Decision>,
    /// The values in one iteration, if it is a control.
    pub frequency: Option<Term>,
}

/// The queues of a net that balances: its static channels that move tokens, then its controls.
pub(crate) fn queues(
    net: &Net,
    iteration: &Iteration,
    controls: &[Control],
    values: &Values,
) -> Vec<Queue> {
    let channels = net.channels.iter().enumerate().filter_map(|(index, channel)| {
        let Channel { from, to, initial, capacity, .. } = *channel;
        let produce = Pattern::new(&channel.produce, values).filter(|rate| rate.sum() > 0)?;
        let bare =
            Queue::bare(index, (from, produce), (to, Pattern::new(&channel.consume, values)?));
        let guard = net.guard(index).map(|guard| guard.decision().clone());
        Some(Queue { initial, capacity, guard, ..bare })
    });
    let controls = controls.iter().zip(net.channels.len()..).map(|(control, index)| {
        let Control { from, to, period, reads, .. } = control;
        let end = |actor: &usize, every| (*actor, Pattern::pulse(every, values));
        let frequency = Some(&iteration.firings(*from) / period);
        Queue { frequency, ..Queue::bare(index, end(from, period), end(to, reads)) }
    });
    channels.chain(controls).collect()
}

impl Queue {
    /// A queue that is empty, unlimited and always on.
    pub fn bare(
        channel: usize,
        (from, produce): (usize, Pattern),
        (to, consume): (usize, Pattern),
    ) -> Self {
        let (initial, capacity, guard, frequency) = (0, None, None, None);
        Queue { channel, from, to, produce, consume, initial, capacity, guard, frequency }
    }

    /// The same at other values.
    pub fn at(&self, values: &Values) -> Queue {
        let (produce, consume) = (self.produce.at(values), self.consume.at(values));
        let (guard, frequency) = (self.guard.clone(), self.frequency.clone());
        Queue { produce, consume, guard, frequency, ..*self }
    }

    /// The phases of its two rates.
    pub fn size(&self) -> usize {
        self.produce.len() + self.consume.len()
    }

    /// Tokens come and go in multiples of this.
    pub fn grain(&self) -> u128 {
        self.produce.grain().gcd(&self.consume.grain())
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

    /// A capacity that is enough for a plain queue on no cycle, at its `values` of the parameters
    /// and at all smaller ones, where the grain is never finer than the rates' common term.
    pub fn ample_capacity(&self, values: &Values) -> u128 {
        let (gives, takes) = (&self.produce, &self.consume);
        if gives.unit.is_one() && takes.unit.is_one() {
            return self.least_capacity();
        }
        let common = gives.term().gcd(&takes.term()).at(values).to_u128().expect("within a rate");
        let initial = u128::from(self.initial);
        let spare = common.saturating_sub(initial).max(1);
        (gives.sum() + takes.sum() - spare).max(initial)
    }
}

/// The tokens that one end of a queue moves, phase after phase.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// The tokens moved before each phase, and then in a whole cycle.
    before: Vec<u128>,
    /// The parameters that every phase is a multiple of.
    unit: Term,
    /// Their value.
    scale: u128,
    /// For a control, the firings of which only the first moves a value: in general, and here.
    stride: Option<Box<(Term, BigUint)>>,
}

impl Pattern {
    /// `None` if the rate is dynamic, or a phase is past 64 bits.
    pub fn new(rate: &Rate, values: &Values) -> Option<Self> {
        let phases =
            rate.phases().filter(|_| rate.params().all(|name| values.contains_key(name)))?;
        let moving = phases.iter().find(|phase| phase.factor > 0);
        let unit = moving.map_or_else(Term::one, |phase| Term::of(phase).symbolic_part());
        let scale = unit.at(values).to_u64()?;
        let mut before = Vec::with_capacity(phases.len() + 1);
        before.push(0);
        for (index, phase) in phases.iter().enumerate() {
            before.push(before[index] + u128::from(phase.factor.checked_mul(scale)?));
        }
        before.resize(before.len().max(2), 0);
        Some(Pattern { before, unit, scale: scale.into(), stride: None })
    }

    /// So many `tokens` in every firing.
    pub fn fixed(tokens: u64) -> Self {
        Pattern { before: vec![0, tokens.into()], unit: Term::one(), scale: 1, stride: None }
    }

    /// One token in the first of `every` so many firings.
    fn pulse(every: &Term, values: &Values) -> Self {
        let stride = Box::new((every.clone(), every.at(values)));
        Pattern { stride: Some(stride), ..Pattern::fixed(1) }
    }

    fn at(&self, values: &Values) -> Self {
        if let Some(stride) = &self.stride {
            return Pattern::pulse(&stride.0, values);
        }
        self.scaled(self.unit.at(values).to_u128().expect("no more than at the greatest values"))
    }

    /// The same with every parameter at 1.
    pub fn unscaled(&self) -> Self {
        self.scaled(1)
    }

    fn scaled(&self, scale: u128) -> Self {
        let before = self.before.iter().map(|moved| moved / self.scale * scale).collect();
        Pattern { before, unit: self.unit.clone(), scale, stride: None }
    }

    /// The parameters that every phase is a multiple of.
    pub fn unit(&self) -> &Term {
        &self.unit
    }

    /// The value of [`unit`](Self::unit).
    pub fn scale(&self) -> u128 {
        self.scale
    }

    /// The tokens in one cycle, in general.
    pub fn term(&self) -> Term {
        &self.unit * &(self.sum() / self.scale).into()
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

    /// Every phase is a multiple of this.
    pub fn grain(&self) -> u128 {
        self.phases().fold(0, |grain, tokens| tokens.gcd(&grain))
    }

    fn phases(&self) -> impl Iterator<Item = u128> {
        self.before.windows(2).map(|pair| pair[1] - pair[0])
    }

    /// The tokens moved by the first `firings`.
    pub fn tokens(&self, firings: &BigUint) -> BigUint {
        if let Some(stride) = &self.stride {
            return firings.div_ceil(&stride.1);
        }
        if self.len() == 1 {
            return firings * self.sum();
        }
        let (cycles, phase) = firings.div_rem(&self.len().into());
        cycles * self.sum() + self.before[phase.to_usize().expect("a remainder of a usize")]
    }

    /// The most firings that move no more than `tokens`. The sum must not be zero.
    pub fn firings(&self, tokens: BigUint) -> BigUint {
        if let Some(stride) = &self.stride {
            return tokens * &stride.1;
        }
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
