//! One iteration of a part, with each actor firing as often as it can at a stroke.
//!
//! No firing ever disables another, so every order of firing ends in the same state: the
//! iteration completes in all of them or in none.

use std::collections::{HashMap, VecDeque};

use num_bigint::{BigInt, BigUint, Sign};

use crate::count::{Exhausted, Meter};
use crate::queue::Pattern;
use crate::wait::Part;

/// A part, some way into its iteration. Every wait is on, unless [`resume`](Self::resume) says
/// otherwise.
pub(crate) struct Execution<'a> {
    part: &'a Part<'a>,
    progress: Progress,
    /// For each wait, the firings of its taker that what has been supplied allows.
    allowed: Vec<BigUint>,
    awake: VecDeque<usize>,
    is_awake: Vec<bool>,
    /// Every actor before this one has finished.
    finished: usize,
}

/// All that decides how an execution goes on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    fired: Vec<BigUint>,
    /// How far each actor may fire.
    pub limits: Vec<BigUint>,
    /// For each wait, what it started with, plus what its taker is spared and less what its
    /// supplier withholds in the firings up to their limits that see it off.
    credit: Vec<BigInt>,
    /// Whether each wait is off for its supplier, from now up to its limit.
    is_withheld: Vec<bool>,
}

/// A wait that holds up its taker.
pub(crate) struct Blocked {
    pub wait: usize,
    /// The taker's firings so far.
    pub fired: BigUint,
    /// What is there.
    pub has: BigUint,
    /// What its next firing takes.
    pub needs: BigUint,
}

impl<'a> Execution<'a> {
    pub fn new(part: &'a Part<'a>) -> Self {
        let actors = part.firings.len();
        let allowed = part.waits.iter().map(|wait| wait.patterns().1.firings(wait.initial.clone()));
        let progress = Progress {
            fired: vec![BigUint::ZERO; actors],
            limits: part.firings.clone(),
            credit: part.waits.iter().map(|wait| wait.initial.clone().into()).collect(),
            is_withheld: vec![false; part.waits.len()],
        };
        let (awake, is_awake) = ((0..actors).collect(), vec![true; actors]);
        Execution { part, progress, allowed: allowed.collect(), awake, is_awake, finished: 0 }
    }

    /// Fires until the iteration is complete, or gives a cycle of waits that stops it, in which
    /// each one's taker supplies the next. No actor may come to a pause.
    pub fn run(&mut self, budget: &mut Meter<'_>) -> Result<Option<Vec<Blocked>>, Exhausted> {
        self.advance(budget)?;
        while self.finished < self.part.firings.len() {
            if self.progress.fired[self.finished] < self.part.firings[self.finished] {
                return self.blocked_cycle(self.finished, budget).map(Some);
            }
            self.finished += 1;
        }
        Ok(None)
    }

    /// Fires all that can fire.
    pub fn advance(&mut self, budget: &mut Meter<'_>) -> Result<(), Exhausted> {
        let digraph = &self.part.digraph;
        while let Some(actor) = self.awake.pop_front() {
            self.is_awake[actor] = false;
            let (entering, limit) = (digraph.entering(actor), &self.progress.limits[actor]);
            // Long numbers cost more.
            let weight = 2 + limit.bits() as usize / 16;
            budget.spend(entering.len())?;
            let most = entering.iter().map(|&wait| &self.allowed[wait]).fold(limit, Ord::min);
            if *most > self.progress.fired[actor] {
                self.progress.fired[actor] = most.clone();
                budget.spend(weight * digraph.leaving(actor).len())?;
                digraph.leaving(actor).iter().for_each(|&wait| self.refresh(wait));
            }
        }
        Ok(())
    }

    /// Starts after so many `firings` of `actor`, which are known to be possible.
    pub fn skip(&mut self, actor: usize, firings: BigUint) {
        self.progress.fired[actor] = firings;
        self.part.digraph.leaving(actor).iter().for_each(|&wait| self.refresh(wait));
    }

    /// Goes on as if `wait` had started with `more`.
    pub fn grant(&mut self, wait: usize, more: BigUint) {
        self.progress.credit[wait] += BigInt::from(more);
        self.refresh(wait);
    }

    /// Lets `actor` fire no more until it is resumed.
    pub fn pause(&mut self, actor: usize) {
        self.progress.limits[actor] = self.progress.fired[actor].clone();
    }

    /// The firings of `actor` so far, if it has reached a limit short of its iteration.
    pub fn paused_at(&self, actor: usize) -> Option<&BigUint> {
        let fired = &self.progress.fired[actor];
        (*fired == self.progress.limits[actor] && *fired < self.part.firings[actor])
            .then_some(fired)
    }

    /// Lets a paused `actor` fire up to `limit`, seeing these values of the flags.
    pub fn resume(&mut self, actor: usize, limit: BigUint, value: impl Fn(usize) -> bool) {
        let Part { waits, digraph, .. } = self.part;
        let Progress { fired, limits, credit, is_withheld } = &mut self.progress;
        let skipped = |end: &Pattern| BigInt::from(end.tokens(&limit) - end.tokens(&fired[actor]));
        for &wait in digraph.leaving(actor) {
            is_withheld[wait] = !waits[wait].condition.holds(&value);
            if is_withheld[wait] {
                credit[wait] -= skipped(waits[wait].patterns().0);
            }
        }
        for &wait in digraph.entering(actor) {
            if !waits[wait].condition.holds(&value) {
                credit[wait] += skipped(waits[wait].patterns().1);
            }
        }
        limits[actor] = limit;
        digraph.entering(actor).iter().for_each(|&wait| self.refresh(wait));
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Goes back to an earlier point.
    pub fn restore(&mut self, progress: &Progress) {
        self.progress.clone_from(progress);
        self.finished = 0;
        (0..self.allowed.len()).for_each(|wait| self.refresh(wait));
    }

    /// All that the taker of `wait` may have taken by now, were it never off.
    fn supplied(&self, wait: usize) -> BigUint {
        let Progress { fired, limits, credit, is_withheld } = &self.progress;
        let firings = if is_withheld[wait] { limits } else { fired };
        let supplier = self.part.digraph.arcs()[wait].0;
        let given = self.part.waits[wait].patterns().0.tokens(&firings[supplier]);
        match credit[wait].sign() {
            Sign::Minus => given - credit[wait].magnitude(),
            _ => given + credit[wait].magnitude(),
        }
    }

    fn refresh(&mut self, wait: usize) {
        self.allowed[wait] = self.part.waits[wait].patterns().1.firings(self.supplied(wait));
        let taker = self.part.digraph.arcs()[wait].1;
        if !std::mem::replace(&mut self.is_awake[taker], true) {
            self.awake.push_back(taker);
        }
    }

    /// A finished actor has supplied a whole iteration, so whoever holds up an unfinished one is
    /// unfinished too, and following them must come round.
    fn blocked_cycle(
        &self,
        mut actor: usize,
        budget: &mut Meter<'_>,
    ) -> Result<Vec<Blocked>, Exhausted> {
        let fired = &self.progress.fired;
        let (mut trail, mut places) = (Vec::new(), HashMap::new());
        while !places.contains_key(&actor) {
            places.insert(actor, trail.len());
            let entering = self.part.digraph.entering(actor);
            budget.spend(entering.len() + 2)?;
            let wait = entering.iter().find(|&&wait| self.allowed[wait] == fired[actor]);
            let wait = *wait.expect("an actor that has stopped short lacks something");
            trail.push(wait);
            actor = self.part.digraph.arcs()[wait].0;
        }
        let blocked = |&wait: &usize| {
            let fired = fired[self.part.digraph.arcs()[wait].1].clone();
            let takes = self.part.waits[wait].patterns().1;
            let taken = takes.tokens(&fired);
            let needs = takes.tokens(&(&fired + 1u8)) - &taken;
            Blocked { wait, fired, has: self.supplied(wait) - taken, needs }
        };
        Ok(trail[places[&actor]..].iter().rev().map(blocked).collect())
    }
}
