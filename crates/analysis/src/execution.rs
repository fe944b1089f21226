//! One iteration of a part, with each actor firing as often as it can at a stroke.
//!
//! No firing ever disables another, so every order of firing ends in the same state: the
//! iteration completes in all of them or in none.

use std::collections::{HashMap, VecDeque};

use num_bigint::BigUint;

use crate::count::{Budget, Exhausted};
use crate::wait::Part;

/// A part, some way into its iteration.
pub(crate) struct Execution<'a> {
    pub part: Part<'a>,
    fired: Vec<BigUint>,
    /// For each wait, the firings of its taker that what has been supplied allows.
    allowed: Vec<BigUint>,
    awake: VecDeque<usize>,
    is_awake: Vec<bool>,
    /// Every actor before this one has finished.
    finished: usize,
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
    pub fn new(part: Part<'a>) -> Self {
        let actors = part.firings.len();
        let allowed = part.waits.iter().map(|wait| wait.patterns().1.firings(wait.initial.clone()));
        Execution {
            fired: vec![BigUint::ZERO; actors],
            allowed: allowed.collect(),
            awake: (0..actors).collect(),
            is_awake: vec![true; actors],
            finished: 0,
            part,
        }
    }

    /// Fires until the iteration is complete, or gives a cycle of waits that stops it, in which
    /// each one's taker supplies the next.
    pub fn run(&mut self, budget: &mut Budget) -> Result<Option<Vec<Blocked>>, Exhausted> {
        while let Some(actor) = self.awake.pop_front() {
            self.is_awake[actor] = false;
            let (entering, all) = (self.part.digraph.entering(actor), &self.part.firings[actor]);
            // Long numbers cost more.
            let weight = 1 + all.bits() as usize / 16;
            budget.spend(entering.len())?;
            let most = entering.iter().map(|&wait| &self.allowed[wait]).fold(all, Ord::min);
            if *most > self.fired[actor] {
                self.fired[actor] = most.clone();
                for place in 0..self.part.digraph.leaving(actor).len() {
                    budget.spend(weight)?;
                    self.refresh(self.part.digraph.leaving(actor)[place]);
                }
            }
        }
        while self.finished < self.fired.len() {
            if self.fired[self.finished] < self.part.firings[self.finished] {
                return self.blocked_cycle(self.finished, budget).map(Some);
            }
            self.finished += 1;
        }
        Ok(None)
    }

    /// Goes on as if `wait` had started with `more`.
    pub fn grant(&mut self, wait: usize, more: BigUint) {
        self.part.waits[wait].initial += more;
        self.refresh(wait);
    }

    /// All that has been supplied over `wait`, what it started with included.
    fn supplied(&self, wait: usize) -> BigUint {
        let (supplier, wait) = (self.part.digraph.arcs()[wait].0, &self.part.waits[wait]);
        wait.patterns().0.tokens(&self.fired[supplier]) + &wait.initial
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
        budget: &mut Budget,
    ) -> Result<Vec<Blocked>, Exhausted> {
        let (mut trail, mut places) = (Vec::new(), HashMap::new());
        while !places.contains_key(&actor) {
            places.insert(actor, trail.len());
            let entering = self.part.digraph.entering(actor);
            budget.spend(entering.len() + 2)?;
            let wait = entering.iter().find(|&&wait| self.allowed[wait] == self.fired[actor]);
            let wait = *wait.expect("an actor that has stopped short lacks something");
            trail.push(wait);
            actor = self.part.digraph.arcs()[wait].0;
        }
        let blocked = |&wait: &usize| {
            let fired = self.fired[self.part.digraph.arcs()[wait].1].clone();
            let takes = self.part.waits[wait].patterns().1;
            let taken = takes.tokens(&fired);
            let needs = takes.tokens(&(&fired + 1u8)) - &taken;
            Blocked { wait, fired, has: self.supplied(wait) - taken, needs }
        };
        Ok(trail[places[&actor]..].iter().rev().map(blocked).collect())
    }
}
