//! All that can be proved of a net, step by step.

use std::collections::BTreeMap;
use std::fmt;

use num_bigint::BigUint;
use tidemill_expr::Name;

use crate::count::{Exhausted, Meter};
use crate::liveness::{Deadlock, Prover, cure};
use crate::wait::{Scope, Wait};
use crate::{Control, Cure, Iteration, Method, Net, Step, Stuck, UnsafePeriod, Values, Watch};
use crate::{balance, bounds, periods, queue};

/// The steps that the search for a deadlock may take, beyond a few for each channel.
pub const LIVENESS_STEPS: u64 = 20_000_000;
/// The steps for bringing a witness nearer to the current values of the parameters.
const WITNESS_STEPS: u64 = 1_000_000;

/// What [`analyse`] found.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    /// The iteration, if the rates balance. Each connected part has its own least solution.
    pub iteration: Option<Iteration>,
    /// Each actor's firings in that iteration, at the current values of the parameters.
    pub repetitions: Option<Vec<BigUint>>,
    /// The waits for the values of flags and parameters, if all periods are safe.
    pub controls: Option<Vec<Control>>,
    /// Whether an iteration can complete; `None` if an earlier step has failed.
    pub verdict: Option<Verdict>,
    /// For each channel a capacity, initial tokens included and never above the stated one, that
    /// together cause no deadlock; `None` if there is a fault. A dynamic channel has what one
    /// firing of its static end needs, and may come to need more.
    pub bounds: Option<Vec<BigUint>>,
    /// For each of those, the room that it needs in terms of the parameters, where that is known.
    pub formulas: Vec<Option<String>>,
    /// For each control, the values that may have to wait on it, along with those bounds.
    pub waiting: Vec<BigUint>,
    /// How often each method served in the search for a deadlock.
    pub methods: BTreeMap<Method, u64>,
    /// Why the net cannot run, if it cannot.
    pub fault: Option<Fault>,
}

/// Whether an iteration can complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It can, for all values of the parameters and flags, and so can every later one.
    Proved,
    /// For some values it cannot, in any order of firing.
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
    /// The watch said to stop.
    Interrupted,
}

/// Settings that replay a deadlock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Witness {
    /// The value of each integer parameter.
    pub params: Values,
    /// The values of flags, in turn. A sequence shorter than an iteration's repeats.
    pub flags: BTreeMap<Name, Vec<bool>>,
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
        cure: Option<Box<Cure>>,
        /// When it happens. Flags that are left out may have any values.
        witness: Witness,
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
    let mut analysis = Analysis::of_rates(net);
    analysis.complete(net, &Watch::default());
    analysis
}

impl Analysis {
    /// The quick steps: balance and period safety.
    pub(crate) fn of_rates(net: &Net) -> Analysis {
        let mut analysis = Analysis::default();
        let controls = balance::solve(net).and_then(|iteration| {
            let (iteration, values) = (analysis.iteration.insert(iteration), net.values());
            let firings = (0..net.actors.len()).map(|actor| iteration.firings(actor).at(&values));
            analysis.repetitions = Some(firings.collect());
            periods::controls(net, iteration)
        });
        match controls {
            Ok(controls) => analysis.controls = Some(controls),
            Err(fault) => analysis.fault = Some(fault),
        }
        analysis
    }

    /// Adds liveness and bounds, if the quick steps have passed.
    pub(crate) fn complete(&mut self, net: &Net, watch: &Watch) {
        let (Some(iteration), Some(controls)) = (&self.iteration, &self.controls) else { return };
        let scope = Scope { iteration, values: &net.maxima(), is_exact: false };
        let queues = queue::queues(net, iteration, controls, scope.values);
        let waits = || queues.iter().flat_map(Wait::all).collect::<Vec<_>>();
        let budget = |steps| Meter::new(steps, watch, "searching for a deadlock");

        let mut prover = Prover::new(net, budget(LIVENESS_STEPS));
        let outcome = prover.decide(waits(), scope);
        self.methods = prover.methods;
        let verdict = match outcome {
            Ok(Some(deadlock)) => {
                let (mut prover, waits) = (Prover::new(net, budget(WITNESS_STEPS)), waits());
                let Deadlock { cycle, params, flags } = prover.nearest(&waits, scope, deadlock);
                let cure = cure::find(net, &waits, &cycle, scope, watch).map(Box::new);
                let flags =
                    flags.into_iter().map(|(flag, all)| (net.flags[flag].name.clone(), all));
                let witness = Witness { params, flags: flags.collect() };
                self.verdict = Some(Verdict::Deadlock);
                self.fault = Some(Fault::Deadlock { cycle, cure, witness });
                return;
            }
            Ok(None) if (0..net.channels.len()).all(|c| net.is_static(c)) => Verdict::Proved,
            Ok(None) => Verdict::Unknown(Reason::DynamicRates),
            Err(Exhausted) => Verdict::Unknown(Reason::Budget),
        };
        let mut bounds = bounds::find(net, controls.len(), &queues, scope, watch);
        self.waiting = bounds.drain(net.channels.len()..).map(|bound| bound.tokens).collect();
        let (tokens, formulas) = bounds.into_iter().map(|b| (b.tokens, b.formula)).unzip();
        (self.bounds, self.formulas) = (Some(tokens), formulas);
        self.verdict =
            Some(if watch.is_stopped() { Verdict::Unknown(Reason::Interrupted) } else { verdict });
    }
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
            Reason::Interrupted => "the check was interrupted",
        })
    }
}
