//! The plain model that every analysis reads.

use tidemill_expr::Name;
use tidemill_graph::Rate;

/// Actors and the channels between them, with no ports, types or source text.
#[derive(Clone, Debug, Default)]
pub struct Net {
    pub(crate) actors: Vec<Actor>,
    pub(crate) channels: Vec<Channel>,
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
    /// The tokens that each firing of the producer gives. A rate that names a parameter counts
    /// as dynamic.
    pub produce: Rate,
    /// The tokens that each firing of the consumer takes.
    pub consume: Rate,
    /// The tokens on it before anything fires.
    pub initial: u64,
    /// The most tokens that it may hold. The initial ones count, and always fit.
    pub capacity: Option<u64>,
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
        assert!(channel.from.max(channel.to) < self.actors.len(), "a channel joins two actors");
        let capacity = channel.capacity.map(|capacity| capacity.max(channel.initial));
        self.channels.push(Channel { capacity, ..channel });
        self.channels.len() - 1
    }
}
