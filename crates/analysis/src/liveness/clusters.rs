//! A proof for all parameter values at once, by clustering and abstract execution (Bebelis,
//! Fradet, Girault and Lavigueur, 2013, section 3.3).
//!
//! In `A -[2*p:1]-> B -> C -[1:3*p]-> D`, with a loop around `B` and `C` and another around all
//! four, the inner loop is proved by itself, with every wait between its actors. It then fires as
//! one actor, `p` iterations at a stroke. That leaves counts which are plain numbers. Firing in
//! blocks only adds waits, so a deadlock among the clusters proves nothing.

use num_bigint::BigUint;
use num_traits::{One, ToPrimitive};
use tidemill_graph::Digraph;

use super::{Finding, Method, Prover};
use crate::count::{Exhausted, gcd};
use crate::queue::{Pattern, Queue};
use crate::wait::{Part, Scope, Wait};
use crate::{Iteration, Term};

impl Prover<'_> {
    /// `None` if clustering settles nothing.
    pub(super) fn cluster<'w>(
        &mut self,
        part: &Part<'w>,
        scope: Scope<'_>,
    ) -> Result<Option<Finding<'w>>, Exhausted> {
        let clusters = Clusters::new(part, scope);
        let (inner, outer): (Vec<usize>, Vec<usize>) = (0..part.waits.len()).partition(|&wait| {
            let (from, to) = part.digraph.arcs()[wait];
            clusters.of[from] == clusters.of[to]
        });
        let inner = inner.into_iter().map(|wait| part.waits[wait].clone()).collect();
        if let Some(deadlock) = self.prove(inner, scope)? {
            return Ok(Some(Finding::Dead(deadlock)));
        }
        let queues = outer.into_iter().map(|wait| clusters.queue(part, wait));
        let Some(queues) = queues.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let waits = queues
            .iter()
            .map(|(queue, initial)| Wait { initial: initial.clone(), ..Wait::tokens(queue) });
        let scope = Scope { iteration: &clusters.iteration, is_exact: true, ..scope };
        Ok(self.prove(waits.collect(), scope)?.is_none().then_some(Finding::Live(Method::Clusters)))
    }
}

struct Clusters {
    /// The cluster of each actor.
    of: Vec<usize>,
    /// How often each cluster fires.
    iteration: Iteration,
}

impl Clusters {
    /// A cluster is a loop of waits between actors whose counts share a parameter.
    fn new(part: &Part<'_>, scope: Scope<'_>) -> Self {
        let counts = &part.counts;
        let shares =
            |&(from, to): &(usize, usize)| counts[from].gcd(&counts[to]).as_constant().is_none();
        let arcs = part.digraph.arcs().iter().copied().filter(shares);
        let mut loops = Digraph::new(counts.len(), arcs).components();
        if loops.members.len() == 1 {
            loops = Digraph::new(counts.len(), []).components();
        }
        let cycles = loops.members.iter().map(|members| {
            let factors = members.iter().map(|&actor| counts[actor].factor());
            Term::from(factors.fold(BigUint::ZERO, |common, factor| gcd(factor, &common)))
        });
        // An actor with a constant count is alone, and fires phase by phase as before.
        let phases = loops.members.iter().map(|members| match counts[members[0]].as_constant() {
            Some(_) => scope.iteration.phases[part.actors[members[0]]].clone(),
            None => BigUint::one(),
        });
        let (cycles, phases) = (cycles.collect(), phases.collect());
        let iteration = Iteration { phases, cycles, ..Iteration::default() };
        Clusters { of: loops.of, iteration }
    }

    /// The queue that stands for `wait` between two clusters and what it starts with, unless its
    /// rates are too large.
    fn queue(&self, part: &Part<'_>, wait: usize) -> Option<(Queue, BigUint)> {
        let ((from, to), own) = (part.digraph.arcs()[wait], &part.waits[wait]);
        let firings = |actor: usize| self.iteration.firings(self.of[actor]).factor().clone();
        // A block need not hold whole periods, so a value passes in pieces, at an even rate.
        let is_control = own.queue.frequency.is_some();
        let pieces = if is_control { firings(from) * firings(to) } else { BigUint::one() };
        let flow = part.flow(wait) * &pieces;
        let pattern = |actor: usize, pattern: &Pattern| match part.counts[actor].as_constant() {
            Some(_) if !is_control => Some(pattern.clone()),
            _ => Some(Pattern::fixed((&flow / firings(actor)).to_u64()?)),
        };
        let (gives, takes) = own.patterns();
        let (gives, takes) = (pattern(from, gives)?, pattern(to, takes)?);
        Some((
            Queue::bare(wait, (self.of[from], gives), (self.of[to], takes)),
            &own.initial * pieces,
        ))
    }
}
