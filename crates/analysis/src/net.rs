//! The plain model that every analysis reads.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use tidemill_expr::Name;
use tidemill_graph::Rate;

use crate::{Guard, Term, Values};

/// Actors and the channels between them, with no ports, types or source text.
#[derive(Clone, Debug, Default)]
pub struct Net {
    pub(crate) actors: Vec<Actor>,
    pub(crate) channels: Vec<Channel>,
    /// One for each channel.
    pub(crate) guards: Vec<Option<Guard>>,
    pub(crate) flags: Vec<Flag>,
    pub(crate) params: BTreeMap<Name, Param>,
    /// The channels that nobody wrote, and so no cure may change.
    pub(crate) hidden: BTreeSet<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Actor {
    pub name: Name,
    /// The length of a cycle of phases that its rates may not show, such as its times.
    pub phases: usize,
}

/// A first-in, first-out queue. It may loop back to its producer, or run beside another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Channel {
    /// The producer.
    pub from: usize,
    /// The consumer.
    pub to: usize,
    /// The tokens that each firing of the producer gives. A rate that names a parameter which
    /// the net lacks counts as dynamic.
    pub produce: Rate,
    /// The tokens that each firing of the consumer takes.
    pub consume: Rate,
    /// The tokens on it before anything fires.
    pub initial: u64,
    /// The most tokens that it may hold. The initial ones count, and always fit.
    pub capacity: Option<u64>,
}

/// A boolean parameter of a net.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    /// Its name.
    pub name: Name,
    /// The actor that sets it.
    pub modifier: usize,
    /// The modifier's firings for each value.
    pub period: Term,
}

/// An integer parameter of a net.
#[derive(Clone, Debug)]
pub(crate) struct Param {
    pub range: RangeInclusive<u64>,
    pub value: u64,
    /// The actor that sets it in each iteration.
    pub setter: Option<usize>,
    /// The actors whose rates, periods or arguments name it, if it has a setter.
    pub readers: BTreeSet<usize>,
}

impl Net {
    /// Adds an actor, and gives its index.
    pub fn add_actor(&mut self, name: Name) -> usize {
        self.actors.push(Actor { name, phases: 1 });
        self.actors.len() - 1
    }

    /// Adds a channel, and gives its index.
    ///
    /// # Panics
    ///
    /// If an end is not the index of an actor.
    pub fn add_channel(&mut self, channel: Channel) -> usize {
        self.add_guarded(channel, None)
    }

    /// Adds a channel that is on only when its guard holds, if it has one.
    pub fn add_guarded(&mut self, channel: Channel, guard: Option<Guard>) -> usize {
        assert!(channel.from.max(channel.to) < self.actors.len(), "a channel joins two actors");
        let capacity = channel.capacity.map(|capacity| capacity.max(channel.initial));
        self.channels.push(Channel { capacity, ..channel });
        self.guards.push(guard);
        self.channels.len() - 1
    }

    /// A net with these flags and parameters, and other actors that have no channels yet. `home`
    /// says which of those each actor has become part of.
    pub fn regrouped(&self, names: Vec<Name>, home: impl Fn(usize) -> Option<usize>) -> Net {
        let mut net = Net { params: self.params.clone(), ..Net::default() };
        net.actors.extend(names.into_iter().map(|name| Actor { name, phases: 1 }));
        for param in net.params.values_mut() {
            param.setter = param.setter.and_then(&home);
            param.readers = param.readers.iter().filter_map(|&reader| home(reader)).collect();
        }
        for flag in &self.flags {
            let modifier = home(flag.modifier).unwrap_or_else(|| net.add_actor(flag.name.clone()));
            net.flags.push(Flag { modifier, ..flag.clone() });
        }
        net
    }

    /// The name of each actor.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.actors.iter().map(|actor| &actor.name)
    }

    /// The name of one actor.
    pub fn name(&self, actor: usize) -> &Name {
        &self.actors[actor].name
    }

    /// The channels.
    pub fn channels(&self) -> &[Channel] {
        &self.channels
    }

    /// When a channel is on, unless it always is.
    pub fn guard(&self, channel: usize) -> Option<&Guard> {
        self.guards[channel].as_ref()
    }

    /// The flags, in the order of their names.
    pub fn flags(&self) -> &[Flag] {
        &self.flags
    }

    /// The current value of each integer parameter.
    pub fn values(&self) -> Values {
        self.params.iter().map(|(name, param)| (name.clone(), param.value)).collect()
    }

    /// The greatest value of each integer parameter.
    pub fn maxima(&self) -> Values {
        self.params.iter().map(|(name, param)| (name.clone(), *param.range.end())).collect()
    }

    /// For each flag, the ends of the channels whose guards name it, in order.
    pub fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.flags.len()];
        for (channel, guard) in self.channels.iter().zip(&self.guards) {
            for &flag in guard.iter().flat_map(Guard::flags) {
                users[flag].extend([channel.from, channel.to]);
            }
        }
        for users in &mut users {
            users.sort_unstable();
            users.dedup();
        }
        users
    }

    /// Whether both rates of a channel are known before the run.
    pub fn is_static(&self, channel: usize) -> bool {
        let Channel { produce, consume, .. } = &self.channels[channel];
        [produce, consume].into_iter().all(|rate| {
            rate.phases().is_some() && rate.params().all(|name| self.params.contains_key(name))
        })
    }
}
