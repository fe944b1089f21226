//! K-periodic schedules, refined until exact: K-Iter (Bodin, Munier-Kordon and de Dinechin, 2016).
//!
//! Let each actor repeat a pattern of start times every `K` cycles of its phases. The best such
//! schedule is a cycle-ratio problem with a vertex for each firing in a pattern, and its period is
//! no less than the true one. It is the true one if the patterns on its critical cycle each span
//! whole iterations of that cycle. If they do not, they are lengthened until they do.

use num_bigint::BigUint;
use num_integer::Integer;

use super::howard::{self, Arc};
use super::net::{Cycle, Net};
use super::time::Ticks;
use super::{Halt, Pulse};

/// The most arcs in one problem, which then takes some 700 MB.
const MOST_ARCS: u128 = 1 << 23;

pub(super) struct Refinement<'a> {
    net: &'a Net<'a>,
    /// For each actor, the cycles of its phases in its pattern.
    spans: Vec<u64>,
    /// The arcs of all problems so far.
    spent: u128,
}

/// The constraints on a K-periodic schedule.
struct Problem {
    /// The first vertex of each actor, and then the number of vertices.
    firsts: Vec<usize>,
    /// The height of one iteration.
    unit: i128,
    /// Arc `v` joins vertex `v` to the next firing of its actor. Those of the waits follow.
    arcs: Vec<Arc>,
    /// For each arc of a wait, that wait and the further tokens that would remove the arc.
    reliefs: Vec<(usize, u128)>,
    most_arcs: usize,
}

impl<'a> Refinement<'a> {
    pub fn new(net: &'a Net<'a>) -> Self {
        Refinement { net, spans: vec![1; net.actors.len()], spent: 0 }
    }

    /// The critical cycle, unless that takes more than `budget` arcs in all. A later call goes on
    /// from where this one gave up.
    pub fn run(&mut self, budget: u128, pulse: Pulse<'_>) -> Result<Cycle, Halt> {
        let actors = &self.net.actors;
        loop {
            if self.spent > self.net.steps() / 4 && self.net.steps() <= budget.min(MOST_ARCS) {
                // Whole iterations are exact at once, and by now they are no great further cost.
                self.spans = actors.iter().map(|actor| actor.cycles).collect();
            }
            let problem = self.problem(budget.saturating_sub(self.spent).min(MOST_ARCS), pulse)?;
            self.spent += problem.arcs.len() as u128;
            let cycle = problem.solve(self.net, pulse)?;
            let shared = cycle.actors.iter().fold(0, |all, &actor| actors[actor].cycles.gcd(&all));
            let mut is_exact = true;
            for &actor in &cycle.actors {
                let span = self.spans[actor].lcm(&(actors[actor].cycles / shared));
                is_exact &= std::mem::replace(&mut self.spans[actor], span) == span;
            }
            if is_exact {
                return Ok(cycle);
            }
        }
    }

    fn problem(&self, most_arcs: u128, pulse: Pulse<'_>) -> Result<Problem, Halt> {
        let Refinement { net, spans, .. } = self;
        let length = |actor: usize| spans[actor] * net.actors[actor].times.len() as u64;
        let takers = net.waits.iter().map(|wait| wait.to);
        if (0..spans.len()).chain(takers).map(|a| u128::from(length(a))).sum::<u128>() > most_arcs {
            return Err(Halt::TooLarge);
        }
        let patterns = || net.actors.iter().zip(spans).map(|(a, span)| i128::from(a.cycles / span));
        let unit =
            patterns().try_fold(1i128, |all, count| all.checked_mul(count / count.gcd(&all)));
        let mut problem = Problem {
            firsts: vec![0],
            unit: unit.ok_or(Halt::TooLarge)?,
            arcs: Vec::new(),
            reliefs: Vec::new(),
            most_arcs: most_arcs as usize,
        };
        for ((index, actor), patterns) in net.actors.iter().enumerate().zip(patterns()) {
            let (first, length) = (problem.arcs.len(), length(index) as usize);
            problem.arcs.extend((0..length).map(|firing| Arc {
                from: first + firing,
                to: first + (firing + 1) % length,
                length: actor.gap(firing),
                height: if firing + 1 == length { problem.unit / patterns } else { 0 },
            }));
            problem.firsts.push(first + length);
        }
        for wait in 0..net.waits.len() {
            pulse()?;
            problem.add_wait(net, wait, pulse)?;
        }
        Ok(problem)
    }
}

impl Problem {
    /// As the two patterns repeat, they meet at every offset that is a multiple of `grain` tokens.
    /// A taker and a giver get one arc, for the tightest offset at which the one needs the other.
    /// It is left out where an earlier taker or a later giver implies it.
    fn add_wait(&mut self, net: &Net<'_>, index: usize, pulse: Pulse<'_>) -> Result<(), Halt> {
        let wait = &net.waits[index];
        let (giver, gives, takes) = (&net.actors[wait.from], &wait.gives, &wait.takes);
        let count = |actor: usize| self.firsts[actor + 1] - self.firsts[actor];
        let (givers, takers) = (count(wait.from), count(wait.to));
        // Patterns are short, so their tokens are far from the limits of the type.
        let grain = gives.before(givers as u64).gcd(&takes.before(takers as u64)) as i128;
        let grains = i128::try_from(net.flow(wait) / grain as u128).or(Err(Halt::TooLarge))?;
        let grain_height = self.unit / grains;

        // A giver matters until the tokens begin of one that surely ends no earlier.
        let ends_in_order = giver.is_serial || giver.times.iter().all(|&t| t == giver.times[0]);
        let reach = |rate: u64| if ends_in_order { rate.into() } else { gives.sum() as i128 };
        let farthest = gives.phases.iter().map(|&rate| reach(rate)).fold(0, Ord::max).min(grain);
        let offset = |firing: usize| gives.before(firing as u64) as i128 + i128::from(wait.initial);
        let giving = (0..givers).filter(|&firing| gives.at(firing) > 0);
        let mut residues: Vec<_> = giving.map(|firing| (offset(firing) % grain, firing)).collect();
        residues.sort_unstable();

        for taker in 0..takers {
            if taker % 1024 == 1023 {
                pulse()?;
            }
            let needed = takes.before(taker as u64 + 1) as i128;
            let (residue, most) = (needed % grain, farthest.min(takes.at(taker).into()));
            let (below, above) = residues.split_at(residues.partition_point(|r| r.0 < residue));
            let below = below.iter().rev().map(|&(own, firing)| (residue - own, firing));
            let above = above.iter().rev().map(|&(own, firing)| (residue + grain - own, firing));
            for (relief, firing) in below.chain(above).take_while(|&(relief, _)| relief <= most) {
                if relief <= reach(gives.at(firing)) {
                    let ahead = (offset(firing) + relief - needed) / grain;
                    self.reliefs.push((index, relief as u128));
                    self.arcs.push(Arc {
                        from: self.firsts[wait.from] + firing,
                        to: self.firsts[wait.to] + taker,
                        length: giver.time(firing),
                        height: ahead.checked_mul(grain_height).ok_or(Halt::TooLarge)?,
                    });
                }
            }
            if self.arcs.len() > self.most_arcs {
                return Err(Halt::TooLarge);
            }
        }
        Ok(())
    }

    fn solve(mut self, net: &Net<'_>, pulse: Pulse<'_>) -> Result<Cycle, Halt> {
        let vertices = self.firsts[net.actors.len()];
        let mut found = howard::steepest(vertices, &self.arcs, pulse)?;
        if found.height > 0 && self.arcs[vertices..].iter().any(|arc| arc.length == 0) {
            // A deadlock among firings that take no time shows only if they are given some.
            self.arcs.iter_mut().for_each(|arc| arc.length = 1);
            let stretched = howard::steepest(vertices, &self.arcs, pulse)?;
            if stretched.height <= 0 {
                found = stretched;
            }
        }
        let whole = |number: i128| BigUint::from(number.unsigned_abs());
        let period = (found.height > 0)
            .then(|| Ticks::new(whole(found.length) * whole(self.unit), whole(found.height)));
        let vertex = self.arcs[found.arcs[0]].from;
        let actor = self.firsts.partition_point(|&first| first <= vertex) - 1;
        let waits = found.arcs.iter().filter_map(|arc| arc.checked_sub(vertices));
        Ok(Cycle::new(net, period, actor, waits.map(|arc| self.reliefs[arc])))
    }
}
