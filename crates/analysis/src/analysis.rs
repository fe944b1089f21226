//! All that can be proved of a net, step by step.

use std::fmt;

use num_bigint::BigUint;

use crate::count::{Budget, Exhausted};
use crate::queue::Queue;
use crate::wait::Wait;
use crate::{Cure, Net, Step, Stuck, UnsafePeriod, balance, bounds, cure, liveness};

/// The steps that the search for a deadlock may take, beyond a few for each channel.
pub const LIVENESS_STEPS: u64 = 20_000_000;

/// What [`analyse`] found.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// Each actor's firings in one iteration, if the rates balance. Each connected part has its
    /// own least solution, in whole cycles of phases.
    pub repetitions: Option<Vec<BigUint>>,
    /// Whether an iteration can complete; `None` without repetitions.
    pub verdict: Option<Verdict>,
    /// For each channel a capacity, initial tokens included and never above the stated one, that
    /// together cause no deadlock; `None` if there is a fault. A dynamic channel has what one
    /// firing of its static end needs, and may come to need more.
    pub bounds: Option<Vec<BigUint>>,
    /// Why the net cannot run, if it cannot.
    pub fault: Option<Fault>,
}

/// Whether an iteration can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It can, and so can every later one.
    Proved,
    /// It cannot, in any order of firing.
    Deadlock,
    /// No deadlock was found, but none is ruled out.
    Unknown(Reason),
}

/// Why a verdict is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Some rate is known only at run time.
    DynamicRates,
    /// The search ran out of steps.
    Budget,
}

/// Why a net cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Around this cycle, the `near` rates and the `far` rates have unequal products.
    Imbalance(Vec<Step>),
    /// One end of a channel moves tokens and the other never does.
    Idle {
        /// The channel.
        channel: usize,
    },
    /// The phases of a rate name different parameters, so their sum is no monomial.
    MixedPhases {
        /// The channel.
        channel: usize,
    },
    /// A rate can outgrow 64 bits.
    HugeRate {
        /// The channel.
        channel: usize,
    },
    /// A flag changes too often for one of its users.
    UnsafePeriod(Box<UnsafePeriod>),
    /// A count would have more than [`MOST_BITS`](crate::MOST_BITS).
    TooLarge {
        /// The actor at which the limit was passed.
        actor: usize,
    },
    /// Some actors wait for each other.
    Deadlock {
        /// Each waits for the one before it, and the first for the last.
        cycle: Vec<Stuck>,
        /// The way out, unless the search for it ran out of steps.
        cure: Option<Cure>,
    },
}

/// Balances `net`, searches it for a deadlock, and bounds its channels.
///
/// ```
/// use tidemill_analysis::{Channel, Net, Verdict, analyse};
///
/// let mut net = Net::default();
/// let (from, to) = (net.add_actor("A".into()), net.add_actor("B".into()));
/// let (produce, consume) = (2.into(), 3.into());
/// net.add_channel(Channel { from, to, produce, consume, initial: 0, capacity: None });
///
/// let analysis = analyse(&net);
/// assert_eq!(analysis.verdict, Some(Verdict::Proved));
/// assert_eq!(analysis.repetitions, Some(vec![3u8.into(), 2u8.into()]));
/// assert_eq!(analysis.bounds, Some(vec![4u8.into()]));
/// ```
pub fn analyse(net: &Net) -> Analysis {
    let channels = net.channels.iter().enumerate();
    let mut queues: Vec<Queue> =
        channels.filter_map(|(i, channel)| Queue::new(i, channel)).collect();
    let is_static = queues.len() == net.channels.len();
    queues.retain(|queue| queue.produce.sum() > 0 || queue.consume.sum() > 0);

    let iteration = match balance::solve(net) {
        Ok(iteration) => iteration,
        Err(fault) => return Analysis { fault: Some(fault), ..Analysis::default() },
    };
    let repetitions = Some(
        (0..net.actors.len()).map(|actor| iteration.firings(actor).factor().clone()).collect(),
    );

    let waits = || queues.iter().flat_map(Wait::all).collect::<Vec<_>>();
    let verdict = match liveness::find_deadlock(waits(), &iteration, &mut Budget(LIVENESS_STEPS)) {
        Ok(Some(cycle)) => {
            let cure = cure::find(&waits(), &cycle, &iteration);
            let (verdict, fault) = (Some(Verdict::Deadlock), Some(Fault::Deadlock { cycle, cure }));
            return Analysis { repetitions, verdict, bounds: None, fault };
        }
        Ok(None) if is_static => Verdict::Proved,
        Ok(None) => Verdict::Unknown(Reason::DynamicRates),
        Err(Exhausted) => Verdict::Unknown(Reason::Budget),
    };
    let bounds = Some(bounds::find(&net.channels, &queues, &iteration));
    Analysis { repetitions, verdict: Some(verdict), bounds, fault: None }
}

/// `proved`, `deadlock` or `unknown`.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Verdict::Proved => "proved",
            Verdict::Deadlock => "deadlock",
            Verdict::Unknown(_) => "unknown",
        })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::DynamicRates => "some rates are known only at run time",
            Reason::Budget => "the search for a deadlock ran out of steps",
        })
    }
}
