//! A graph at given parameter and flag values: plain numbers, for the analyses that need times.

use tidemill_expr::Name;

/// A timed cyclo-static graph.
///
/// A flag's values become phases: a firing that sees an edge off has a rate of zero there, and
/// its wait for the value is a control channel from the modifier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Csdf {
    /// Its actors.
    pub actors: Vec<TimedActor>,
    /// Its channels.
    pub channels: Vec<TimedChannel>,
    /// Times count in units of `10^-decimals` of the graph's own, so that all are whole.
    pub decimals: u32,
}

/// An actor that goes through its phases in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedActor {
    /// Its name.
    pub name: Name,
    /// Its index in the wiring; none for a hidden gate.
    pub node: Option<usize>,
    /// How long each phase takes. There is at least one, and a dummy takes no time.
    pub times: Vec<u64>,
    /// For each phase, whether it is a dummy firing.
    pub dummy: Vec<bool>,
    /// Whether its firings may overlap. They start in order all the same.
    pub reentrant: bool,
    /// Its firings in one iteration of this graph: a whole number of cycles of its phases.
    pub firings: u64,
}

/// A first-in, first-out queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedChannel {
    /// Its edge's name, or its flag's.
    pub name: Name,
    /// Its index in the wiring; none for a control channel, which is no buffer of the user's.
    pub link: Option<usize>,
    /// The producer.
    pub from: usize,
    /// The consumer.
    pub to: usize,
    /// The tokens given at the end of each of the producer's phases. All may be zero.
    pub produce: Vec<u64>,
    /// The tokens taken at the start of each of the consumer's phases. All may be zero.
    pub consume: Vec<u64>,
    /// The tokens on it before anything fires.
    pub initial: u64,
    /// The most tokens that it may hold. Room is claimed when the producer starts and freed when
    /// the consumer ends.
    pub capacity: Option<u64>,
}
