//! A timed graph as actors that wait for each other. A capacity is a channel the other way round,
//! whose tokens are the free room.

use num_integer::Integer;
use rustc_hash::FxHashMap;
use tidemill_graph::Digraph;

use super::Cause;
use super::time::Ticks;
use crate::{Csdf, TimedChannel};

/// A whole graph, or one of its strongly connected components.
pub(super) struct Net<'a> {
    pub actors: Vec<Actor<'a>>,
    pub waits: Vec<Wait<'a>>,
    /// How many of its own iterations make one of the whole graph.
    pub repeats: u64,
}

pub(super) struct Actor<'a> {
    /// Its index in the whole graph.
    pub index: usize,
    pub times: &'a [u64],
    /// The cycles of its phases in one iteration of its net.
    pub cycles: u64,
    /// Whether each firing waits for the one before to end, and not only to start.
    pub is_serial: bool,
}

/// The firings of `to` take what those of `from` give.
pub(super) struct Wait<'a> {
    pub cause: Cause,
    pub from: usize,
    pub to: usize,
    pub gives: Rates<'a>,
    pub takes: Rates<'a>,
    pub initial: u64,
}

/// The tokens that one end of a wait moves, phase after phase. Some phase moves some.
pub(super) struct Rates<'a> {
    pub phases: &'a [u64],
    /// What has moved by the end of each phase.
    sums: Vec<u128>,
}

/// A closed chain of firings, each of which waits for the one before.
#[derive(Clone)]
pub(super) struct Cycle {
    /// Its time per iteration; none if it never gets through one.
    pub period: Option<Ticks>,
    /// Its actors, each once.
    pub actors: Vec<usize>,
    /// Its waits, each once, and the fewest further initial tokens that break the chain there.
    pub waits: Vec<(usize, u128)>,
}

impl<'a> Net<'a> {
    pub fn new(csdf: &'a Csdf, capacity: impl Fn(&TimedChannel) -> Option<u64>) -> Self {
        let actors = csdf.actors.iter().enumerate().map(|(index, actor)| Actor {
            index,
            times: &actor.times,
            cycles: actor.firings / actor.times.len() as u64,
            is_serial: !actor.reentrant,
        });
        let mut net = Net { actors: actors.collect(), waits: Vec::new(), repeats: 1 };
        for (index, channel) in csdf.channels.iter().enumerate() {
            let TimedChannel { from, to, initial, ref produce, ref consume, .. } = *channel;
            net.add(Cause::Tokens(index), (from, produce), (to, consume), initial);
            if let Some(capacity) = capacity(channel) {
                let room = capacity.saturating_sub(initial);
                net.add(Cause::Room(index), (to, consume), (from, produce), room);
            }
        }
        net
    }

    fn add(
        &mut self,
        cause: Cause,
        (from, gives): (usize, &'a [u64]),
        (to, takes): (usize, &'a [u64]),
        initial: u64,
    ) {
        let Some(&rate) = takes.iter().find(|&&rate| rate > 0) else { return };
        if from == to && initial / rate == 1 && gives.iter().chain(takes).all(|&n| n == rate) {
            // This is how SDF3 says that firings do not overlap.
            self.actors[to].is_serial = true;
        } else {
            let (gives, takes) = (Rates::new(gives), Rates::new(takes));
            self.waits.push(Wait { cause, from, to, gives, takes, initial });
        }
    }

    pub fn digraph(&self) -> Digraph {
        Digraph::new(self.actors.len(), self.waits.iter().map(|wait| (wait.from, wait.to)))
    }

    /// Its strongly connected components, each with its own least iteration.
    pub fn components(self) -> Vec<Self> {
        let found = self.digraph().components();
        let empty = |_| Net { actors: Vec::new(), waits: Vec::new(), repeats: 0 };
        let mut parts: Vec<Self> = found.members.iter().map(empty).collect();
        let mut places = Vec::with_capacity(self.actors.len());
        for (actor, &part) in self.actors.into_iter().zip(&found.of) {
            places.push(parts[part].actors.len());
            parts[part].repeats = parts[part].repeats.gcd(&actor.cycles);
            parts[part].actors.push(actor);
        }
        for wait in self.waits.into_iter().filter(|wait| found.of[wait.from] == found.of[wait.to]) {
            let (part, from, to) = (found.of[wait.to], places[wait.from], places[wait.to]);
            parts[part].waits.push(Wait { from, to, ..wait });
        }
        for part in &mut parts {
            part.actors.iter_mut().for_each(|actor| actor.cycles /= part.repeats);
        }
        parts
    }

    /// The size of one iteration: its firings, each once and once more for every input.
    pub fn steps(&self) -> u128 {
        let takers = self.waits.iter().map(|wait| &self.actors[wait.to]);
        self.actors.iter().chain(takers).map(|actor| u128::from(actor.firings())).sum()
    }

    /// The tokens that pass through `wait` in one iteration.
    pub fn flow(&self, wait: &Wait<'_>) -> u128 {
        wait.gives.before(self.actors[wait.from].firings())
    }

    /// The slowest of the cycles that each actor's own firings form: its time and its actor.
    pub fn busiest(&self) -> (u128, usize) {
        let held = |actor: &Actor<'_>| if actor.is_serial { actor.work() } else { 0 };
        let loads = self.actors.iter().map(held).zip(0..);
        loads.reduce(|most, next| if next.0 > most.0 { next } else { most }).unwrap_or_default()
    }
}

impl Actor<'_> {
    pub fn firings(&self) -> u64 {
        self.cycles * self.times.len() as u64
    }

    /// The time of all its firings in one iteration.
    fn work(&self) -> u128 {
        self.times.iter().map(|&time| u128::from(time)).sum::<u128>() * u128::from(self.cycles)
    }

    pub fn time(&self, firing: usize) -> u64 {
        self.times[firing % self.times.len()]
    }

    /// The least time from the start of `firing` to the start of the next.
    pub fn gap(&self, firing: usize) -> u64 {
        if self.is_serial { self.time(firing) } else { 0 }
    }
}

impl<'a> Rates<'a> {
    pub fn new(phases: &'a [u64]) -> Self {
        let mut sum = 0;
        let sums = phases.iter().map(|&rate| {
            sum += u128::from(rate);
            sum
        });
        Rates { phases, sums: sums.collect() }
    }

    /// What `firing` moves.
    pub fn at(&self, firing: usize) -> u64 {
        self.phases[firing % self.phases.len()]
    }

    /// What one cycle of the phases moves.
    pub fn sum(&self) -> u128 {
        self.sums[self.sums.len() - 1]
    }

    /// What the firings before `firing` move.
    pub fn before(&self, firing: u64) -> u128 {
        let (cycles, phase) = firing.div_rem(&(self.phases.len() as u64));
        let within = self.sums[phase as usize] - u128::from(self.phases[phase as usize]);
        u128::from(cycles) * self.sum() + within
    }

    /// The fewest firings that move at least `tokens`, which are at most an iteration's.
    pub fn firings_for(&self, tokens: u128) -> u64 {
        let Some(last) = tokens.checked_sub(1) else { return 0 };
        let (cycles, within) = last.div_rem(&self.sum());
        let phase = self.sums.partition_point(|&sum| sum <= within);
        cycles as u64 * self.phases.len() as u64 + phase as u64 + 1
    }
}

impl Cycle {
    /// The cycle through `waits`, in their order and with repeats. If there are none, it is that
    /// of the firings of `actor`.
    pub fn new(
        net: &Net<'_>,
        period: Option<Ticks>,
        actor: usize,
        waits: impl IntoIterator<Item = (usize, u128)>,
    ) -> Self {
        let mut cycle = Cycle { period, actors: Vec::new(), waits: Vec::new() };
        let (mut places, mut is_met) = (FxHashMap::default(), vec![false; net.actors.len()]);
        for (wait, relief) in waits {
            let place = *places.entry(wait).or_insert(cycle.waits.len());
            match cycle.waits.get_mut(place) {
                Some((_, least)) => *least = relief.min(*least),
                None => cycle.waits.push((wait, relief)),
            }
            if !std::mem::replace(&mut is_met[net.waits[wait].from], true) {
                cycle.actors.push(net.waits[wait].from);
            }
        }
        if cycle.actors.is_empty() {
            cycle.actors.push(actor);
        }
        cycle
    }
}
