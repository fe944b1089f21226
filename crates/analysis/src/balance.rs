//! The balance equations (Lee and Messerschmitt, 1987; Bilsen et al., 1996, for phases), solved
//! over monomials (Bebelis, Fradet, Girault and Lavigueur, 2013).
//!
//! In `A -[p:3]-> B`, three firings of `A` give what `p` of `B` take. A spanning tree fixes all
//! such ratios, and every other channel either agrees or closes a cycle that cannot balance.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use num_bigint::BigUint;
use num_traits::{One, Zero};
use tidemill_graph::{Digraph, Rate};

use crate::count::{MOST_BITS, gcd, lcm};
use crate::{Channel, Fault, Net, Term, Values};

/// The least iteration of a net that holds whole cycles of phases and whole periods of flags.
#[derive(Clone, Debug, Default)]
pub struct Iteration {
    /// The phases in one cycle of each actor.
    pub phases: Vec<BigUint>,
    /// The cycles that each actor completes.
    pub cycles: Vec<Term>,
    /// The values that each flag takes.
    pub frequencies: Vec<Term>,
    /// For each actor, the first of those that static channels join it to.
    pub(crate) groups: Vec<usize>,
    /// Each flag with the groups of its users that only dynamic channels join to its modifier.
    pub(crate) adrift: BTreeSet<(usize, usize)>,
}

impl Iteration {
    /// How often `actor` fires.
    pub fn firings(&self, actor: usize) -> Term {
        &self.cycles[actor] * &self.phases[actor].clone().into()
    }

    /// The firings of `actor` for each value of `flag`, which it must set or safely use.
    pub fn firings_per_value(&self, actor: usize, flag: usize) -> Term {
        &self.firings(actor) / &self.frequencies[flag]
    }

    /// Each group of actors whose iteration, at these `values`, repeats a shorter one: its first
    /// actor, and how many times. At `p = 2`, the counts `[2, p]` are twice `[1, 1]`.
    pub fn repeats(&self, values: &Values) -> BTreeMap<usize, BigUint> {
        let mut repeats = BTreeMap::new();
        for (cycles, &group) in self.cycles.iter().zip(&self.groups) {
            let common = repeats.entry(group).or_default();
            *common = gcd(&cycles.at(values), common);
        }
        repeats.retain(|_, times| !times.is_one());
        repeats
    }

    /// Whether dynamic rates decide how often `user` fires for each value of `flag`.
    pub fn is_adrift(&self, user: usize, flag: usize) -> bool {
        self.adrift.contains(&(flag, self.groups[user]))
    }

    /// Whether any user of `flag` is [adrift](Self::is_adrift).
    pub(crate) fn drifts(&self, flag: usize) -> bool {
        self.adrift.range((flag, 0)..(flag + 1, 0)).next().is_some()
    }
}

/// What joins two actors in a balance equation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// A channel.
    Channel(usize),
    /// A flag, and one of a group of its users that no channels join to its modifier.
    Flag(usize, usize),
}

/// One equation of a cycle that does not balance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Where it comes from.
    pub tie: Tie,
    /// Whether the walk around the cycle goes the way that the tokens do.
    pub forward: bool,
    /// The tokens moved by the actor that the walk leaves, in one cycle of its phases.
    pub near: Term,
    /// The same for the actor that it reaches.
    pub far: Term,
}

/// `cycles[from] * gives = cycles[to] * takes`.
struct Equation {
    tie: Tie,
    from: usize,
    to: usize,
    gives: Term,
    takes: Term,
}

/// Solves the equations of the static channels, with guards ignored, and those of the flags.
pub(crate) fn solve(net: &Net) -> Result<Iteration, Fault> {
    let (phases, maxima) = (phases(net)?, net.maxima());
    let mut equations = Vec::with_capacity(net.channels.len());
    for channel in (0..net.channels.len()).filter(|&channel| net.is_static(channel)) {
        let Channel { from, to, ref produce, ref consume, .. } = net.channels[channel];
        let moved = |rate, actor: usize| per_cycle(rate, &phases[actor], &maxima, channel);
        let (gives, takes) = (moved(produce, from)?, moved(consume, to)?);
        match (gives.factor().is_zero(), takes.factor().is_zero()) {
            (true, true) => {}
            (false, false) => {
                equations.push(Equation { tie: Tie::Channel(channel), from, to, gives, takes });
            }
            _ => return Err(Fault::Idle { channel }),
        }
    }
    let (cycles, groups) = least_solution(phases.len(), &equations, &maxima)?;
    let adrift = adrift(net, &groups);
    let mut iteration = Iteration { phases, cycles, frequencies: Vec::new(), groups, adrift };

    let joins = flag_equations(net, &iteration);
    let mut parts = iteration.groups.clone();
    if !joins.is_empty() {
        equations.extend(joins);
        (iteration.cycles, parts) = least_solution(parts.len(), &equations, &maxima)?;
    }

    let mut stretches = BTreeMap::new();
    for flag in &net.flags {
        let stretch = stretches.entry(parts[flag.modifier]).or_insert_with(Term::one);
        *stretch = stretch.lcm(&flag.period.over(&iteration.firings(flag.modifier)).0);
        within_limit(stretch, &maxima, flag.modifier)?;
    }
    for (actor, part) in parts.iter().enumerate() {
        if let Some(stretch) = stretches.get(part) {
            iteration.cycles[actor] = &iteration.cycles[actor] * stretch;
        }
        within_limit(&iteration.firings(actor), &maxima, actor)?;
    }
    let frequencies = net.flags.iter().map(|flag| &iteration.firings(flag.modifier) / &flag.period);
    iteration.frequencies = frequencies.collect();
    Ok(iteration)
}

/// The tokens that a static `rate` of `channel` moves in so many `firings`, a whole number of its
/// cycles.
fn per_cycle(
    rate: &Rate,
    firings: &BigUint,
    maxima: &Values,
    channel: usize,
) -> Result<Term, Fault> {
    let phases = rate.phases().unwrap_or_default();
    let moving = || phases.iter().filter(|phase| phase.factor > 0);
    let Some(peak) = moving().max_by_key(|phase| phase.factor) else { return Ok(0u8.into()) };
    if moving().any(|phase| phase.params != peak.params) {
        return Err(Fault::MixedPhases { channel });
    }
    let peak = Term::of(peak);
    if peak.at(maxima).bits() > u64::BITS.into() {
        return Err(Fault::HugeRate { channel });
    }
    let sum: u128 = moving().map(|phase| u128::from(phase.factor)).sum();
    Ok(&peak.symbolic_part() * &(firings / phases.len() * sum).into())
}

fn adrift(net: &Net, groups: &[usize]) -> BTreeSet<(usize, usize)> {
    let mut adrift = BTreeSet::new();
    if net.flags.is_empty() {
        return adrift;
    }
    let dynamic = net.channels.iter().enumerate().filter(|(index, _)| !net.is_static(*index));
    let joins = dynamic.map(|(_, channel)| (groups[channel.from], groups[channel.to]));
    let joined = Digraph::undirected(groups.len(), joins).components().of;
    for (index, (flag, users)) in net.flags.iter().zip(net.users()).enumerate() {
        let home = groups[flag.modifier];
        let others = users.into_iter().map(|user| groups[user]).filter(|&group| group != home);
        adrift.extend(others.filter(|&group| joined[group] == joined[home]).map(|g| (index, g)));
    }
    adrift
}

/// Users that no channels join to the modifier see one value in each of their local iterations.
fn flag_equations(net: &Net, iteration: &Iteration) -> Vec<Equation> {
    let Iteration { phases, cycles, groups, .. } = iteration;
    let mut equations = Vec::new();
    for (index, (flag, mut users)) in net.flags.iter().zip(net.users()).enumerate() {
        users.retain(|&user| {
            groups[user] != groups[flag.modifier] && !iteration.is_adrift(user, index)
        });
        users.sort_by_key(|&user| groups[user]);
        for group in users.chunk_by(|&a, &b| groups[a] == groups[b]) {
            let common = group.iter().fold(0u8.into(), |common, &user| cycles[user].gcd(&common));
            let (from, to) = (flag.modifier, group[0]);
            let gives = &(&cycles[to] / &common) * &phases[from].clone().into();
            let takes = flag.period.clone();
            equations.push(Equation { tie: Tie::Flag(index, to), from, to, gives, takes });
        }
    }
    equations
}

/// The least cycles of each actor, and the first actor of its connected part.
fn least_solution(
    actors: usize,
    equations: &[Equation],
    maxima: &Values,
) -> Result<(Vec<Term>, Vec<usize>), Fault> {
    let digraph = Digraph::undirected(actors, equations.iter().map(|e| (e.from, e.to)));
    let step = |arc: usize| {
        let (Equation { tie, gives, takes, .. }, forward) =
            (&equations[arc / 2], arc.is_multiple_of(2));
        let (near, far) = if forward { (gives, takes) } else { (takes, gives) };
        Step { tie: *tie, forward, near: near.clone(), far: far.clone() }
    };

    // Each actor's cycles, as a fraction of those of the first actor in its connected part.
    let mut ratios: Vec<Option<(Term, Term)>> = vec![None; actors];
    let (mut cycles, mut roots) = (vec![Term::one(); actors], vec![0; actors]);
    let mut agreed = vec![false; equations.len()];
    for root in 0..actors {
        if ratios[root].is_some() {
            continue;
        }
        ratios[root] = Some((Term::one(), Term::one()));
        let (mut part, mut scale) = (Vec::new(), Term::one());
        let mut waiting = VecDeque::from([root]);
        while let Some(actor) = waiting.pop_front() {
            let (above, below) = ratios[actor].clone().expect("set before it was queued");
            scale = scale.lcm(&below);
            within_limit(&scale, maxima, actor)?;
            within_limit(&above, maxima, actor)?;
            for &arc in digraph.leaving(actor) {
                if agreed[arc / 2] {
                    continue;
                }
                let (Step { near, far, .. }, next) = (step(arc), digraph.arcs()[arc].1);
                let ratio = (&above * &near).over(&(&below * &far));
                if ratios[next].is_none() {
                    waiting.push_back(next);
                }
                if *ratios[next].get_or_insert_with(|| ratio.clone()) != ratio {
                    let back = digraph.path(next, actor, |arc| agreed[arc / 2]);
                    let cycle = [arc].into_iter().chain(back.into_iter().flatten());
                    return Err(Fault::Imbalance(cycle.map(step).collect()));
                }
                agreed[arc / 2] = true;
            }
            part.push((actor, above, below));
        }
        for (actor, above, below) in part {
            (cycles[actor], roots[actor]) = (&above * &(&scale / &below), root);
        }
    }
    Ok((cycles, roots))
}

/// A parameter that is always 1 adds no bits, so the degree has the same limit.
fn within_limit(count: &Term, maxima: &Values, actor: usize) -> Result<(), Fault> {
    let degree: u64 = count.powers().iter().map(|(_, power)| u64::from(*power)).sum();
    let fits = degree <= MOST_BITS && count.at(maxima).bits() <= MOST_BITS;
    fits.then_some(()).ok_or(Fault::TooLarge { actor })
}

/// The firings after which all of an actor's rates start over together.
fn phases(net: &Net) -> Result<Vec<BigUint>, Fault> {
    let mut phases: Vec<BigUint> = net.actors.iter().map(|actor| actor.phases.into()).collect();
    for channel in &net.channels {
        for (actor, rate) in [(channel.from, &channel.produce), (channel.to, &channel.consume)] {
            if let Some(list @ [_, _, ..]) = rate.phases() {
                let all = lcm(&phases[actor], &list.len().into(), MOST_BITS);
                phases[actor] = all.ok_or(Fault::TooLarge { actor })?;
            }
        }
    }
    Ok(phases)
}
