//! How fast a timed graph runs, and how much memory that takes.
//!
//! Execution is self-timed: every firing starts as soon as its tokens and its room are there, on
//! as many processors as that takes. Firings of one actor start in order, and tokens keep theirs.
//! [`throughput`] gives the time per iteration in the long run, [`latency`] the time of the first
//! iteration, and [`buffers`] the least capacities for each period. Every result is exact.

mod buffers;
mod clauses;
mod component;
mod estimate;
mod execution;
mod howard;
mod net;
mod periodic;
mod sizing;
mod time;

pub use buffers::{Front, Gap, Shortfall, buffers};
pub use component::Method;
pub use sizing::Point;
pub use time::Time;

use crate::{Csdf, Watch};
use net::Net;

/// The long-run pace of a graph, and the cycle that sets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Throughput {
    /// The time per iteration: zero if no cycle limits it, and none if the graph deadlocks.
    pub period: Option<Time>,
    /// The actors of a cycle that sets the period or deadlocks, each once, in the order that the
    /// cycle first reaches them. There are none if the period is zero.
    pub actors: Vec<usize>,
    /// What those actors wait for. An actor that is held up only by its own last firing waits for
    /// nothing.
    pub waits: Vec<Cause>,
}

/// Why one actor waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The consumer of this channel needs tokens.
    Tokens(usize),
    /// The producer of this channel needs room.
    Room(usize),
}

/// Why an analysis has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// Its [`Watch`] stopped it.
    Stopped,
    /// It would take too much memory, or numbers too long.
    TooLarge,
}

/// Called now and then by a long computation, which ends if it fails.
type Pulse<'a> = &'a dyn Fn() -> Result<(), Halt>;

fn pulse(watch: &Watch, status: impl Fn() -> String) -> impl Fn() -> Result<(), Halt> {
    move || if watch.tick(&status) { Ok(()) } else { Err(Halt::Stopped) }
}

/// The period of `csdf`. Where its parts iterate independently, it is that of the slowest.
///
/// No capacity may be less than its channel's initial tokens.
pub fn throughput(csdf: &Csdf, method: Method, watch: &Watch) -> Result<Throughput, Halt> {
    let parts = Net::new(csdf, |channel| channel.capacity).components();
    let pulse = pulse(watch, || "searching for the critical cycle".into());
    let critical = component::slowest(&parts, method, &pulse)?;
    let period = critical.period.map(|period| Time::per_iteration(period, csdf));
    let waits = critical.waits.into_iter().map(|(cause, _)| cause).collect();
    Ok(Throughput { period, actors: critical.actors, waits })
}

/// When the last firing of the first iteration ends, if all initial tokens are there at time zero.
/// There is none if the graph deadlocks.
///
/// A graph whose [`latency_steps`] exceed `most_steps` is [`Halt::TooLarge`], and so is one with
/// too many firings to hold, or with a rate or a time stamp that reaches 2^61.
pub fn latency(csdf: &Csdf, most_steps: u64, watch: &Watch) -> Result<Option<Time>, Halt> {
    let net = Net::new(csdf, |channel| channel.capacity);
    if net.steps() > most_steps.into() {
        return Err(Halt::TooLarge);
    }
    let pulse = pulse(watch, || "timing the first iteration".into());
    let firings = csdf.actors.iter().map(|actor| (actor.firings / csdf.iterations) as usize);
    let end = execution::makespan(&net, firings, &pulse)?;
    Ok(end.map(|end| Time::of_ticks(end, csdf)))
}

/// The work of finding the [`latency`]: a step for each firing, and one for each of its inputs.
pub fn latency_steps(csdf: &Csdf) -> u128 {
    Net::new(csdf, |channel| channel.capacity).steps()
}
