//! The critical cycle of each strongly connected component, by whichever method is cheapest.
//!
//! A graph is as slow as its slowest component. Two exact methods complement each other. The cost
//! of [`periodic`] schedules does not grow with the iteration, but they may need many rounds of
//! refinement. An [`execution`] visits every firing, but mostly settles in a few sweeps. So each
//! gets a budget that the cost of the other sets.

use num_bigint::BigUint;
use num_traits::{ToPrimitive, Zero};
use tidemill_graph::Rate;

use super::net::{Cycle, Net, Wait};
use super::periodic::Refinement;
use super::time::Ticks;
use super::{Cause, Halt, Pulse, execution};
use crate::{Channel, Fault, analyse};

/// About how many steps of an execution take as long as one arc of a periodic schedule.
const STEPS_PER_ARC: u128 = 64;

/// The sweeps of an execution, after which Howard's algorithm is likely to be the faster.
const PATIENCE: usize = 48;

/// How to find a period. All give the same one, so each can check the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Method {
    /// Whichever turns out cheaper, component by component.
    #[default]
    Cheapest,
    /// Periodic schedules, refined until they are exact.
    Periodic,
    /// Execution on time stamps.
    Execution,
}

/// The slowest cycle of a whole graph.
pub(super) struct Critical {
    /// Its time per iteration of the whole graph; none for a deadlock.
    pub period: Option<Ticks>,
    pub actors: Vec<usize>,
    /// As in a [`Cycle`].
    pub waits: Vec<(Cause, u128)>,
}

pub(super) fn slowest(
    parts: &[Net<'_>],
    method: Method,
    pulse: Pulse<'_>,
) -> Result<Critical, Halt> {
    let mut slowest = Critical { period: Some(Ticks::zero()), actors: vec![], waits: vec![] };
    let mut failure = None;
    for net in parts {
        let cycle = match critical_cycle(net, method, pulse) {
            Ok(cycle) => cycle,
            Err(Halt::Stopped) => return Err(Halt::Stopped),
            // A deadlock elsewhere would still be the answer.
            Err(Halt::TooLarge) => {
                failure = Some(Halt::TooLarge);
                continue;
            }
        };
        let period = cycle.period.map(|period| period * BigUint::from(net.repeats));
        if period.is_none() || period > slowest.period {
            let actors = cycle.actors.iter().map(|&actor| net.actors[actor].index);
            let waits = cycle.waits.iter().map(|&(wait, relief)| (net.waits[wait].cause, relief));
            slowest = Critical { period, actors: actors.collect(), waits: waits.collect() };
        }
        if slowest.period.is_none() {
            return Ok(slowest);
        }
    }
    failure.map_or(Ok(slowest), Err)
}

fn critical_cycle(net: &Net<'_>, method: Method, pulse: Pulse<'_>) -> Result<Cycle, Halt> {
    if net.waits.is_empty() {
        let (time, actor) = net.busiest();
        return Ok(Cycle::new(net, Some(BigUint::from(time).into()), actor, []));
    }
    let mut refinement = Refinement::new(net);
    let mut refine = |arcs| refinement.run(arcs, pulse);
    let execute = |sweeps| execution::critical_cycle(net, sweeps, pulse);
    match method {
        Method::Periodic => refine(u128::MAX),
        Method::Execution => execute(usize::MAX),
        Method::Cheapest => {
            let or_else = |found, next: &mut dyn FnMut() -> Result<Cycle, Halt>| match found {
                Err(Halt::TooLarge) => next(),
                found => found,
            };
            let found = refine(net.steps() / STEPS_PER_ARC);
            let found = or_else(found, &mut || execute(PATIENCE));
            let found = or_else(found, &mut || refine(u128::MAX));
            let found = or_else(found, &mut || execute(usize::MAX));
            or_else(found, &mut || deadlock(net).ok_or(Halt::TooLarge))
        }
    }
}

/// The prover fires in bulk, so it may find a deadlock in an iteration too large to time.
fn deadlock(net: &Net<'_>) -> Option<Cycle> {
    let mut untimed = crate::Net::default();
    for _ in &net.actors {
        untimed.add_actor("".into());
    }
    for &Wait { from, to, ref gives, ref takes, initial, .. } in &net.waits {
        let [produce, consume] = [gives, takes]
            .map(|rates| Rate::Phases(rates.phases.iter().map(|&rate| rate.into()).collect()));
        untimed.add_channel(Channel { from, to, produce, consume, initial, capacity: None });
    }
    let Fault::Deadlock { cycle, .. } = analyse(&untimed).fault? else { return None };
    let lacks =
        cycle.iter().map(|stuck| Some((stuck.channel, (&stuck.needs - &stuck.has).to_u128()?)));
    Some(Cycle::new(net, None, cycle[0].actor, lacks.collect::<Option<Vec<_>>>()?))
}
