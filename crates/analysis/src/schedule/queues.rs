//! A graph's channels, in the form that counting tokens needs.

use std::rc::Rc;

use num_integer::Integer;
use tidemill_graph::Diagnostic;

use super::effort::{deadlock, too_large};
use crate::{Csdf, TimedChannel};

/// One iteration moves fewer than two to this power of tokens over a channel, so that no sum over
/// the channels can overflow.
const TOKEN_BITS: u32 = 96;

/// The tokens that one end of a channel moves: those before each phase, then those of a cycle.
#[derive(Clone, Debug)]
pub(super) struct Flow(Rc<[i128]>);

impl Flow {
    pub fn new(rates: &[u64]) -> Self {
        let is_even = rates.iter().all(|&rate| rate == rates[0]);
        let rates = if is_even { &rates[..1] } else { rates };
        let sums = rates.iter().scan(0, |sum, &rate| {
            *sum += i128::from(rate);
            Some(*sum)
        });
        Flow([0].into_iter().chain(sums).collect())
    }

    pub fn phases(&self) -> u64 {
        self.0.len() as u64 - 1
    }

    /// The most that one firing moves.
    pub fn peak(&self) -> i128 {
        self.0.windows(2).map(|pair| pair[1] - pair[0]).fold(0, i128::max)
    }

    /// What the first `firings` move.
    pub fn tokens(&self, firings: u64) -> i128 {
        let (cycles, phase) = firings.div_rem(&self.phases());
        i128::from(cycles).saturating_mul(self.cycle()).saturating_add(self.0[phase as usize])
    }

    /// The most firings that move no more than `tokens`. Some phase must move a token.
    pub fn firings(&self, tokens: i128) -> u64 {
        let (cycles, rest) = tokens.div_rem(&self.cycle());
        let phases = self.0.partition_point(|&before| before <= rest) as u64 - 1;
        let cycles = u64::try_from(cycles).unwrap_or(u64::MAX);
        cycles.saturating_mul(self.phases()).saturating_add(phases)
    }

    /// How far it gets ahead of a steady flow, and how far behind, in tokens rounded up.
    pub fn swing(&self) -> (i128, i128) {
        let (phases, cycle) = (i128::from(self.phases()), self.cycle());
        let leads = || (0..).zip(&*self.0).map(|(phase, moved)| moved * phases - phase * cycle);
        let most = |sign: i128| leads().map(|lead| sign * lead).fold(0, i128::max);
        (Integer::div_ceil(&most(1), &phases), Integer::div_ceil(&most(-1), &phases))
    }

    fn cycle(&self) -> i128 {
        self.0[self.0.len() - 1]
    }
}

/// What one actor must supply before another can fire: tokens, or room for them.
#[derive(Clone, Debug)]
pub(super) struct Wait {
    pub from: usize,
    pub to: usize,
    pub gives: Flow,
    pub takes: Flow,
    pub initial: i128,
}

impl Wait {
    /// The wait of `channel`'s consumer.
    pub fn for_tokens(channel: &TimedChannel) -> Self {
        let (gives, takes) = (Flow::new(&channel.produce), Flow::new(&channel.consume));
        Wait { from: channel.from, to: channel.to, gives, takes, initial: channel.initial.into() }
    }

    /// The producer's wait for room, where this is the consumer's wait for tokens.
    pub fn for_room(&self, capacity: i128) -> Self {
        let (gives, takes) = (self.takes.clone(), self.gives.clone());
        let initial = (capacity - self.initial).max(0);
        Wait { from: self.to, to: self.from, gives, takes, initial }
    }

    /// What is there once the supplier has fired `given` times, and the taker `taken` times.
    pub fn level(&self, given: u64, taken: u64) -> i128 {
        self.initial + self.gives.tokens(given) - self.takes.tokens(taken)
    }

    /// What passes in one iteration.
    pub fn total(&self, firings: &[u64]) -> i128 {
        self.gives.tokens(firings[self.from])
    }

    /// Refuses an iteration whose tokens cannot be counted.
    pub fn admit(&self, firings: &[u64], name: &str) -> Result<(), Diagnostic> {
        if self.total(firings) >> TOKEN_BITS == 0 {
            return Ok(());
        }
        Err(too_large(format!("one iteration moves 2^{TOKEN_BITS} tokens or more over `{name}`")))
    }
}

/// A channel that moves tokens between two actors.
#[derive(Clone, Debug)]
pub(super) struct Queue {
    /// Its index in the graph.
    pub channel: usize,
    pub tokens: Wait,
    pub capacity: Option<i128>,
    /// Whether it counts as memory, which a flag's values do not.
    pub is_buffer: bool,
}

/// All that bears on the order of firings on one processor.
pub(super) struct Queues {
    pub firings: Vec<u64>,
    pub queues: Vec<Queue>,
    /// For each channel, the room that it needs in any order. That is all that is needed by one
    /// that loops back to its producer or never moves a token, and those are not in `queues`.
    pub floors: Vec<i128>,
}

impl Queues {
    pub fn new(graph: &Csdf) -> Result<Self, Diagnostic> {
        let firings = Vec::from_iter(graph.actors.iter().map(|actor| actor.firings));
        let (mut queues, mut floors) = (Vec::new(), Vec::new());
        for (index, channel) in graph.channels.iter().enumerate() {
            let tokens = Wait::for_tokens(channel);
            tokens.admit(&firings, &channel.name)?;
            let capacity = channel.capacity.map(|room| i128::from(room.max(channel.initial)));
            let mut floor = tokens.initial;
            if tokens.from == tokens.to {
                for fired in 0..tokens.gives.phases().lcm(&tokens.takes.phases()) {
                    floor = floor.max(tokens.level(fired + 1, fired));
                    if tokens.level(fired, fired + 1) < 0 || floor > capacity.unwrap_or(floor) {
                        return Err(deadlock());
                    }
                }
            } else if tokens.total(&firings) > 0 {
                let is_buffer = graph.channels[index].part_of.is_some();
                queues.push(Queue { channel: index, tokens, capacity, is_buffer });
            }
            floors.push(floor);
        }
        Ok(Queues { firings, queues, floors })
    }
}

/// For each actor, the firings after which all its rates repeat.
pub(super) fn phases<'a>(actors: usize, waits: impl IntoIterator<Item = &'a Wait>) -> Vec<u64> {
    let mut phases = vec![1; actors];
    for wait in waits {
        phases[wait.from] = phases[wait.from].lcm(&wait.gives.phases());
        phases[wait.to] = phases[wait.to].lcm(&wait.takes.phases());
    }
    phases
}
