//! Whether an iteration can complete.

use num_bigint::BigUint;

use crate::balance::Iteration;
use crate::count::{Budget, Exhausted};
use crate::execution::{Blocked, Execution};
use crate::periodic::Periodic;
use crate::wait::{Part, Wait, Want, knots};

/// An actor of a deadlock, and what it lacks once every actor has fired as often as it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stuck {
    /// The actor.
    pub actor: usize,
    /// It fires no more often than this.
    pub fired: BigUint,
    /// Where it waits.
    pub channel: usize,
    /// What for.
    pub want: Want,
    /// How much is there.
    pub has: BigUint,
    /// How much its next firing takes.
    pub needs: BigUint,
}

/// A cycle of actors that each wait for the one before, or `None` if there can be none.
///
/// Each piece meets the cheap proofs first. Only execution ever finds a deadlock.
pub(crate) fn find_deadlock(
    waits: Vec<Wait<'_>>,
    iteration: &Iteration,
    budget: &mut Budget,
) -> Result<Option<Vec<Stuck>>, Exhausted> {
    let mut outcome = Ok(None);
    let mut pending = knots(waits);
    pending.reverse();
    while let Some(waits) = pending.pop() {
        if is_roomy_bridge(&waits) {
            continue;
        }
        let part = Part::new(waits, iteration);
        // A wait that starts with a whole iteration's supply holds up nobody.
        let tight = (0..part.waits.len()).filter(|&w| part.waits[w].initial < part.flow(w));
        let tight: Vec<usize> = tight.collect();
        if tight.len() < part.waits.len() {
            pending.extend(knots(tight.into_iter().map(|w| part.waits[w].clone()).collect()));
        } else if Periodic::find(&part).is_none() {
            budget.allow_for(part.waits.len());
            let mut execution = Execution::new(part);
            match execution.run(budget) {
                Ok(Some(cycle)) => {
                    let name = |blocked| stuck(&execution.part, blocked);
                    return Ok(Some(cycle.into_iter().map(name).collect()));
                }
                Ok(None) => {}
                Err(exhausted) => outcome = Err(exhausted),
            }
        }
    }
    outcome
}

/// Whether these are just the two waits of one plain queue, with room enough.
fn is_roomy_bridge(waits: &[Wait<'_>]) -> bool {
    let [tokens, room] = waits else { return false };
    let queue = tokens.queue;
    queue.channel == room.queue.channel
        && queue.is_plain()
        && tokens.initial == queue.initial.into()
        && &room.initial + queue.initial >= queue.least_capacity().into()
}

fn stuck(part: &Part<'_>, Blocked { wait, fired, has, needs }: Blocked) -> Stuck {
    let wait = &part.waits[wait];
    Stuck { actor: wait.ends().1, fired, channel: wait.queue.channel, want: wait.want, has, needs }
}
