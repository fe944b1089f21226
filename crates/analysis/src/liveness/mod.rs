//! Whether an iteration can complete, for every value of the parameters and of the flags.
//!
//! A deadlock is a cycle of firings, each of which waits for the one before. Three facts shorten
//! the search for one (after Bebelis, Fradet, Girault and Lavigueur, 2013, section 3.3):
//!
//! - No firing waits for a later iteration of its [`Part`], so the cycle lies within one.
//! - A guard that fails only moves a wait to an earlier firing, or removes it. So what is live
//!   with all its waits on is live.
//! - A parameter that scales both ends of a wait alike only makes its initial tokens count for
//!   less. So unless it changes the part's counts, its greatest value is the worst.
//!
//! Each piece meets the cheap proofs first, and a proof that fails only hands it on. Nothing but
//! an execution, at definite values, ever finds a deadlock.

mod cases;
mod clusters;
pub(crate) mod cure;
pub(crate) mod execution;
mod pair;
pub(crate) mod periodic;
mod phased;
mod ranges;
mod sequences;

use std::collections::BTreeMap;
use std::rc::Rc;

use num_bigint::BigUint;

use crate::count::{Exhausted, Meter};
use crate::queue::Queue;
use crate::wait::{Part, Scope, Wait, Want, knots};
use crate::{Decision, Net, Values};
use execution::{Blocked, Execution};
use pair::Fate;

/// An actor of a deadlock, and what it lacks once every actor has fired as often as it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stuck {
    /// The actor.
    pub actor: usize,
    /// It fires no more often than this.
    pub fired: BigUint,
    /// Where it waits. The numbers after those of the net's channels stand for its controls.
    pub channel: usize,
    /// What for.
    pub want: Want,
    /// How much is there.
    pub has: BigUint,
    /// How much its next firing takes.
    pub needs: BigUint,
}

/// A way to settle a piece of a net, or to make it simpler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Method {
    /// One channel on no cycle has room enough.
    Bridge,
    /// A wait starts with all that the piece's iteration takes from it.
    Saturation,
    /// Two actors at constant rates have tokens enough between them.
    Pair,
    /// Every actor can fire at a steady pace.
    Periodic,
    /// Every phase of every actor can.
    Phased,
    /// An iteration completes with all guards on.
    Execution,
    /// An iteration completes when loops that run a parametric number of times fire as one.
    Clusters,
    /// A flag only ever turns waits on, so one value is the worst.
    WorstFlag,
    /// A flag keeps its value throughout the piece's iteration, so there are two cases.
    FalseCycle,
    /// Every sequence of flag values was tried.
    Sequences,
    /// Every actor can fire at a steady pace throughout a box of parameter values.
    Ranges,
    /// Every value of the parameters was tried, singly or in such boxes.
    Values,
}

/// A deadlock, and the settings that lead to it.
pub(crate) struct Deadlock {
    /// Each waits for the one before it, and the first for the last.
    pub cycle: Vec<Stuck>,
    pub params: Values,
    /// The values of the flags that matter. Each sequence repeats.
    pub flags: BTreeMap<usize, Vec<bool>>,
}

/// A deadlock, or `None` if there can be none.
pub(crate) type Outcome = Result<Option<Deadlock>, Exhausted>;

/// Some waits, under values of flags that hold throughout.
type Case<'a> = (Vec<Wait<'a>>, Vec<(usize, bool)>);

enum Finding<'a> {
    Live(Method),
    Dead(Deadlock),
    /// The piece is live if and only if all these are.
    Simpler(Method, Vec<Case<'a>>),
}

/// A search for deadlocks, with its budget.
pub(crate) struct Prover<'a> {
    net: &'a Net,
    pub budget: Meter<'a>,
    /// How often each method has served.
    pub methods: BTreeMap<Method, u64>,
}

impl<'a> Prover<'a> {
    pub fn new(net: &'a Net, budget: Meter<'a>) -> Self {
        Prover { net, budget, methods: BTreeMap::new() }
    }

    /// As [`prove`](Self::prove), but each piece brings a few steps of its own, so that neither
    /// size alone nor a costly neighbour leaves an easy one undecided.
    pub fn decide(&mut self, waits: Vec<Wait<'_>>, scope: Scope<'_>) -> Outcome {
        let mut outcome = Ok(None);
        for knot in knots(waits) {
            self.budget.allow_for(knot.len());
            match self.prove_knots(vec![knot], scope) {
                Ok(None) => {}
                Err(exhausted) => outcome = Err(exhausted),
                found => return found,
            }
        }
        outcome
    }

    /// Searches `waits`, whose queues have the values of `scope`.
    pub fn prove(&mut self, waits: Vec<Wait<'_>>, scope: Scope<'_>) -> Outcome {
        self.budget.spend(waits.len())?;
        self.prove_knots(knots(waits), scope)
    }

    /// The same deadlock or another, with as many parameters as will do at their current values.
    pub fn nearest(
        &mut self,
        waits: &[Wait<'_>],
        scope: Scope<'_>,
        mut found: Deadlock,
    ) -> Deadlock {
        let current = self.net.values();
        let singly = current.iter().map(|(name, value)| [(name.clone(), *value)].into());
        for changes in [current.clone()].into_iter().chain(singly) {
            if changes.iter().any(|(name, value)| found.params[name] != *value) {
                let values = found.params.clone().into_iter().chain(changes).collect();
                match self.prove_at(waits, scope, &values) {
                    Ok(nearer) => found = nearer.unwrap_or(found),
                    Err(Exhausted) => break,
                }
            }
        }
        found
    }

    fn prove_knots(&mut self, first: Vec<Vec<Wait<'_>>>, scope: Scope<'_>) -> Outcome {
        let none: Rc<[(usize, bool)]> = Rc::default();
        let mut pending = Vec::from_iter(first.into_iter().rev().map(|knot| (knot, none.clone())));
        while let Some((waits, assumed)) = pending.pop() {
            let (method, cases) = match self.examine(waits, scope)? {
                Finding::Live(method) => (method, Vec::new()),
                Finding::Simpler(method, cases) => (method, cases),
                Finding::Dead(mut deadlock) => {
                    deadlock.flags.extend(assumed.iter().map(|&(flag, on)| (flag, vec![on])));
                    return Ok(Some(deadlock));
                }
            };
            self.count(method);
            for (waits, more) in cases {
                self.budget.spend(assumed.len() + more.len())?;
                let assumed: Rc<[_]> = [&assumed[..], &more].concat().into();
                pending.extend(knots(waits).into_iter().rev().map(|knot| (knot, assumed.clone())));
            }
        }
        Ok(None)
    }

    fn examine<'w>(
        &mut self,
        waits: Vec<Wait<'w>>,
        scope: Scope<'_>,
    ) -> Result<Finding<'w>, Exhausted> {
        if is_roomy_bridge(&waits, scope.values) {
            return Ok(Finding::Live(Method::Bridge));
        }
        self.budget.spend_pass(waits.len())?;
        self.budget.spend(waits.iter().map(Wait::intricacy).sum())?;
        let part = Part::new(waits, scope);
        let is_tight = |&wait: &usize| part.waits[wait].initial < part.flow(wait);
        let tight: Vec<usize> = (0..part.waits.len()).filter(is_tight).collect();
        if tight.len() < part.waits.len() {
            let tight = tight.into_iter().map(|wait| part.waits[wait].clone()).collect();
            return Ok(Finding::Simpler(Method::Saturation, vec![(tight, Vec::new())]));
        }

        // The flags worth a case each: those of a cycle that is in doubt, if one is known.
        let suspects = if part.is_uniform() {
            let cycle = match self.all_on(&part)? {
                Ok(method) => return Ok(Finding::Live(method)),
                Err(cycle) => cycle,
            };
            let waits = || cycle.iter().map(|blocked| &part.waits[blocked.wait]);
            let together = waits().try_fold(Decision::Always(true), |all, w| all.and(&w.condition));
            if let Some(values) = together.and_then(|together| together.example()) {
                let flags = values.into_iter().map(|(flag, on)| (flag, vec![on])).collect();
                return Ok(Finding::Dead(deadlock(&part, cycle, scope, flags)));
            }
            cases::open_flags(waits())
        } else if let Some(finding) = self.cluster(&part, scope)? {
            return Ok(finding);
        } else {
            cases::open_flags(&part.waits)
        };
        if let Some(finding) = cases::simplify(&part, &suspects, scope) {
            return Ok(finding);
        }

        let flags = cases::open_flags(&part.waits);
        let part = Part::aligned(part.waits, scope, &flags);
        let (method, found) = if part.is_uniform() {
            (Method::Sequences, sequences::search(&part, scope, &mut self.budget)?)
        } else {
            (Method::Values, self.try_ranges(&part, scope)?)
        };
        Ok(found.map_or(Finding::Live(method), Finding::Dead))
    }

    /// How `part` is proved live with all its waits on, or else where it stops.
    fn all_on(&mut self, part: &Part<'_>) -> Result<Result<Method, Vec<Blocked>>, Exhausted> {
        let known = match pair::fate(part) {
            Some(Fate::Live) => return Ok(Ok(Method::Pair)),
            Some(Fate::StopsAfter(firings)) => firings,
            None => match periodic::find(part, &mut self.budget) {
                Some(schedule) => return Ok(Ok(schedule.method)),
                None => 0,
            },
        };
        let mut execution = Execution::new(part);
        execution.skip(0, known.into());
        Ok(execution.run(&mut self.budget)?.map_or(Ok(Method::Execution), Err))
    }

    fn count(&mut self, method: Method) {
        *self.methods.entry(method).or_default() += 1;
    }

    /// Searches `waits` at just these values.
    fn prove_at(&mut self, waits: &[Wait<'_>], scope: Scope<'_>, values: &Values) -> Outcome {
        self.budget
            .spend(waits.iter().map(|wait| 8 + wait.queue.size()).sum::<usize>() + values.len())?;
        let queues: Vec<Queue> = waits.iter().map(|wait| wait.queue.at(values)).collect();
        let waits = waits.iter().zip(&queues).map(|(wait, queue)| Wait { queue, ..wait.clone() });
        self.prove(waits.collect(), Scope { values, is_exact: true, ..scope })
    }
}

/// Whether these are just the two waits of one plain queue, with room enough.
fn is_roomy_bridge(waits: &[Wait<'_>], values: &Values) -> bool {
    let [tokens, room] = waits else { return false };
    let queue = tokens.queue;
    (queue.channel, tokens.want) == (room.queue.channel, Want::Tokens)
        && queue.is_plain()
        && tokens.initial == queue.initial.into()
        && &room.initial + queue.initial >= queue.ample_capacity(values).into()
}

fn deadlock(
    part: &Part<'_>,
    cycle: Vec<Blocked>,
    scope: Scope<'_>,
    flags: BTreeMap<usize, Vec<bool>>,
) -> Deadlock {
    let stuck = |Blocked { wait, fired, has, needs }| {
        let wait = &part.waits[wait];
        let (actor, channel, want) = (wait.ends().1, wait.queue.channel, wait.want);
        Stuck { actor, fired, channel, want, has, needs }
    };
    Deadlock { cycle: cycle.into_iter().map(stuck).collect(), params: scope.values.clone(), flags }
}
