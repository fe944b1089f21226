//! One schedule for every parameter value and every sequence of flag values, after Bebelis,
//! Fradet, Girault and Lavigueur (2013, section 3.3).
//!
//! Actors whose counts share a factor share a loop. After each pass they have all done the same
//! fraction of their iteration, so every channel among them is back at its initial tokens, and a
//! pass can be scheduled as a graph of its own. In it, a channel that starts with a pass's tokens
//! binds nobody. What then remains on no cycle fires in topological order, and a [`knot`] of
//! actors that do wait for each other needs more.

mod knot;

use std::collections::{BTreeMap, BTreeSet};

use num_bigint::BigUint;
use tidemill_expr::{BinaryOp, Expr};
use tidemill_graph::words::abridged;
use tidemill_graph::{Diagnostic, Digraph, Rate, Wiring};

use super::effort::{deadlock, interrupted};
use super::looped::{both, literal};
use super::sequential::Peak;
use super::{Condition, Looped, Schedule, Step, single_appearance};
use crate::{Control, Csdf, Decision, Iteration, Lowered, Net, Term, Values, Watch};
use crate::{Proof, Stretch, Verdict};

/// The next actor is chosen from so many of those that are ready.
const LOOKAHEAD: usize = 32;

/// A schedule of `wiring` that holds for all values of its parameters and flags. So do its peaks.
///
/// `proof` is what [`check`](crate::check) gave for it, and must have found no fault. Only a graph
/// that is proved live may leave an order to run time.
pub fn quasi_static(
    wiring: &Wiring,
    proof: &Proof,
    watch: &Watch,
) -> Result<Schedule, Vec<Diagnostic>> {
    let lowered = Lowered::new(wiring)?;
    let net = &lowered.net;
    let is_plain = net.flags.is_empty() && net.params.is_empty();
    let is_static = (0..net.channels.len()).all(|channel| net.is_static(channel));
    if is_plain || !is_static {
        match Csdf::new(wiring, &BTreeMap::new()).map(|graph| single_appearance(&graph, watch)) {
            Ok(Ok(best)) => return Ok(best.schedule),
            Err(dynamic) if !is_static => return Err(dynamic),
            _ => {}
        }
    }
    let (iteration, controls) = lowered.solve()?;
    let mut planner = Planner {
        activity: activity(net),
        peaks: net.channels.iter().map(|channel| channel.initial.into()).collect(),
        params: Values::new(),
        maxima: net.maxima(),
        flags: BTreeMap::new(),
        cases_left: knot::MOST_CASES,
        bounds: bounds(&lowered, proof),
        unordered: BTreeSet::new(),
        is_plain,
        net,
        iteration,
        controls,
        watch,
    };
    planner.note_self_loops();
    let whole = Part {
        actors: Vec::from_iter(0..net.actors.len()),
        channels: Vec::from_iter(0..net.channels.len()),
        controls: Vec::from_iter(0..planner.controls.len()),
    };
    let steps = planner.nest(&whole, &Term::one());
    if watch.is_stopped() {
        return Err(vec![interrupted()]);
    }
    if !planner.unordered.is_empty() && proof.live != Some(Verdict::Proved) {
        return Err(vec![undecided(&lowered, &planner.unordered, proof)]);
    }
    let peaks = planner.peaks.into_iter().zip(&lowered.links).enumerate();
    let peaks = peaks.map(|(channel, (tokens, &(link, _)))| Peak { channel, link, tokens });
    let names = net.names().zip(&lowered.nodes).map(|(name, node)| node.map(|_| name.clone()));
    Ok(Schedule { steps, names: names.collect(), peaks: peaks.collect() })
}

/// The room that `proof` gives each channel.
fn bounds<'a>(lowered: &Lowered<'_>, proof: &'a Proof) -> Vec<Option<&'a BigUint>> {
    let mut hidden = proof.hidden.iter().map(|(_, buffer)| buffer);
    let buffers = lowered.links.iter().map(|&(link, stretch)| match stretch {
        Stretch::Main => proof.buffers[link].as_ref(),
        _ => hidden.next(),
    });
    buffers.map(|buffer| Some(&buffer?.tokens)).collect()
}

/// The refusal to leave the order of `actors` to a run that may deadlock.
fn undecided(lowered: &Lowered<'_>, actors: &BTreeSet<usize>, proof: &Proof) -> Diagnostic {
    let Some(Verdict::Unknown(reason)) = proof.live else { return deadlock() };
    let shown = actors.iter().filter(|&&actor| lowered.nodes[actor].is_some());
    let names = abridged(shown.map(|&actor| format!("`{}`", lowered.net.name(actor))), ", ");
    Diagnostic::error("undecided", format!("no order was found for {names}, which may deadlock"))
        .note(reason.to_string())
        .help("the other kinds of schedule need an order only for the values that are set")
}

/// For each actor, when its firing is no dummy.
fn activity(net: &Net) -> Vec<Decision> {
    let mut activity: Vec<Option<Decision>> = vec![None; net.actors.len()];
    for (index, channel) in net.channels.iter().enumerate() {
        for end in [channel.from, channel.to] {
            let before = activity[end].take().unwrap_or(Decision::Always(false));
            let any = net.guard(index).and_then(|guard| before.or(guard.decision()));
            activity[end] = any.or(Some(Decision::Always(true)));
        }
    }
    let modifiers = net.flags.iter().map(|flag| flag.modifier);
    for setter in modifiers.chain(net.params.values().filter_map(|param| param.setter)) {
        activity[setter] = None;
    }
    activity.into_iter().map(|it| it.unwrap_or(Decision::Always(true))).collect()
}

/// Some actors, in order of their indices, and the channels and controls among them.
#[derive(Default)]
struct Part {
    actors: Vec<usize>,
    channels: Vec<usize>,
    controls: Vec<usize>,
}

impl Part {
    fn place(&self, actor: usize) -> usize {
        self.actors.partition_point(|&before| before < actor)
    }
}

struct Planner<'a> {
    net: &'a Net,
    iteration: Iteration,
    controls: Vec<Control>,
    activity: Vec<Decision>,
    /// Whether there are no flags and no parameters.
    is_plain: bool,
    /// The parameters and the flags that the choices around this point have settled.
    params: Values,
    flags: BTreeMap<usize, bool>,
    /// The greatest value that each parameter can have here.
    maxima: Values,
    cases_left: u64,
    /// Capacities that together cause no deadlock.
    bounds: Vec<Option<&'a BigUint>>,
    /// The actors whose order is somewhere left to run time.
    unordered: BTreeSet<usize>,
    peaks: Vec<BigUint>,
    watch: &'a Watch,
}

impl Planner<'_> {
    /// What `part` does in one pass of loops that make `outer` passes in all.
    fn nest(&mut self, part: &Part, outer: &Term) -> Looped<Step> {
        let outer = self.settled(outer);
        if let [actor] = part.actors[..] {
            return self.firing(actor).times(&self.firings(actor) / &outer);
        }
        if part.actors.is_empty() || !self.watch.tick(|| "nesting loops") {
            return Looped::EMPTY;
        }
        let passes = self.common(part.actors.iter().copied());
        let groups = self.groups(part, &passes);
        let body = if groups.len() == 1 {
            self.untie(part, &passes)
        } else {
            let parts = self.deal(part, &groups, &passes);
            let bodies = Vec::from_iter(parts.iter().map(|part| self.nest(part, &passes)));
            self.merged(bodies, &passes)
        };
        body.times(&passes / &outer)
    }

    /// The actors of `part` in the order in which they fire, with those that share a further loop
    /// or wait for each other together.
    fn groups(&self, part: &Part, passes: &Term) -> Vec<Vec<usize>> {
        let mut arcs = Vec::new();
        for &index in part.channels.iter().filter(|&&index| !self.is_off(index)) {
            let (channel, flow) = (&self.net.channels[index], self.flow(index, passes));
            let is_tight = |start: u64| flow > start.into();
            let lacks_room = channel.capacity.is_some_and(|all| is_tight(all - channel.initial));
            arcs.extend(is_tight(channel.initial).then_some((channel.from, channel.to)));
            arcs.extend(lacks_room.then_some((channel.to, channel.from)));
        }
        arcs.extend(part.controls.iter().map(|&it| (self.controls[it].from, self.controls[it].to)));
        // A loop cannot start before its count is known.
        for (name, param) in &self.net.params {
            let Some(setter) = param.setter.filter(|it| part.actors.contains(it)) else { continue };
            let counts = |&&actor: &&usize| self.firings(actor).params().any(|it| it == name);
            arcs.extend(part.actors.iter().filter(counts).map(|&actor| (setter, actor)));
        }
        let arcs = arcs.into_iter().map(|(from, to)| (part.place(from), part.place(to)));
        let digraph = Digraph::new(part.actors.len(), arcs);
        let knots = digraph.components();
        let actors = |knot: usize| knots.members[knot].iter().map(|&place| part.actors[place]);
        let counts = Vec::from_iter((0..knots.members.len()).map(|knot| self.common(actors(knot))));

        let mut waiting = vec![0; counts.len()];
        for &(from, to) in digraph.arcs() {
            waiting[knots.of[to]] += usize::from(knots.of[from] != knots.of[to]);
        }
        let mut ready = BTreeSet::from_iter((0..counts.len()).filter(|&knot| waiting[knot] == 0));
        let (mut groups, mut shared) = (Vec::<Vec<usize>>::new(), passes.clone());
        while let Some(&first) = ready.first() {
            let joins = |&knot: &usize| self.is_worth_a_loop(&shared.gcd(&counts[knot]), passes);
            let joining = ready.iter().copied().take(LOOKAHEAD).find(joins);
            let knot = joining.unwrap_or(first);
            if let Some(group) = groups.last_mut().filter(|_| joining.is_some()) {
                group.extend(actors(knot));
                shared = shared.gcd(&counts[knot]);
            } else {
                groups.push(actors(knot).collect());
                shared = counts[knot].clone();
            }
            ready.remove(&knot);
            for &arc in knots.members[knot].iter().flat_map(|&place| digraph.leaving(place)) {
                let next = knots.of[digraph.arcs()[arc].1];
                if next != knot {
                    waiting[next] -= 1;
                    ready.extend((waiting[next] == 0).then_some(next));
                }
            }
        }
        groups
    }

    /// Whether a loop with `inner` passes in all gains enough over one with `outer`. A parameter
    /// keeps buffers small, and a pass for each value of a flag keeps its values from queueing.
    fn is_worth_a_loop(&self, inner: &Term, outer: &Term) -> bool {
        let follows = |flag| !self.is_steady(flag, outer) && self.is_steady(flag, inner);
        inner != outer
            && (self.is_plain
                || (inner / outer).as_constant().is_none()
                || (0..self.net.flags.len()).any(follows))
    }

    /// The part of each group. A channel between two of them is in none, and has its peak here.
    fn deal(&mut self, part: &Part, groups: &[Vec<usize>], passes: &Term) -> Vec<Part> {
        let mut places = vec![0; part.actors.len()];
        for (place, group) in groups.iter().enumerate() {
            group.iter().for_each(|&actor| places[part.place(actor)] = place);
        }
        let group = |actor| places[part.place(actor)];
        let mut parts = Vec::from_iter(groups.iter().map(|_| Part::default()));
        part.actors.iter().for_each(|&actor| parts[group(actor)].actors.push(actor));
        for &index in &part.channels {
            let (from, to) = (self.net.channels[index].from, self.net.channels[index].to);
            if group(from) == group(to) {
                parts[group(from)].channels.push(index);
            } else if group(from) < group(to) {
                self.note_rise(index, self.flow(index, passes));
            }
        }
        for &index in &part.controls {
            let Control { from, to, .. } = self.controls[index];
            parts[group(from)].controls.extend((group(from) == group(to)).then_some(index));
        }
        parts
    }

    /// `bodies` in turn, with neighbours that test the same flag values under one test.
    fn merged(&self, bodies: Vec<Looped<Step>>, passes: &Term) -> Looped<Step> {
        let is_steady = |test: &Expr| {
            let flag = |name| self.net.flags.iter().position(|flag| flag.name == name);
            let mut flags = test.free_names().into_iter().map(|(name, _)| flag(name));
            flags.all(|flag| flag.is_some_and(|flag| self.is_steady(flag, passes)))
        };
        let mut merged = Vec::new();
        for body in bodies {
            match (merged.last_mut(), body) {
                (Some(Looped::Choice(first, before)), Looped::Choice(second, after))
                    if first.test == second.test && is_steady(&first.test) =>
                {
                    for (before, after) in before.iter_mut().zip(*after) {
                        *before =
                            Looped::sequence([std::mem::replace(before, Looped::EMPTY), after]);
                    }
                }
                (_, body) => merged.push(body),
            }
        }
        Looped::sequence(merged)
    }

    /// One firing of `actor`, which is skipped where it is a dummy.
    fn firing(&self, actor: usize) -> Looped<Step> {
        let [fire, skip] = [Step::Fire(actor), Step::Skip(actor)].map(Looped::Item);
        match self.activity[actor].given(&|flag| self.flags.get(&flag).copied()) {
            Decision::Always(true) => fire,
            Decision::Always(false) => skip,
            open => Looped::choice(Condition { test: self.test(&open), reader: actor }, fire, skip),
        }
    }

    fn test(&self, decision: &Decision) -> Expr {
        let Decision::On(flag, cases) = decision else { unreachable!("a test names a flag") };
        let is = |on| literal(&self.net.flags[*flag].name, on);
        let join = |op, on, rest| both(op, is(on), self.test(rest));
        match &**cases {
            [Decision::Always(_), Decision::Always(on)] => is(*on),
            [Decision::Always(false), rest] => join(BinaryOp::And, true, rest),
            [rest, Decision::Always(false)] => join(BinaryOp::And, false, rest),
            [Decision::Always(true), rest] => join(BinaryOp::Or, false, rest),
            [rest, Decision::Always(true)] => join(BinaryOp::Or, true, rest),
            [off, on] => {
                both(BinaryOp::Or, join(BinaryOp::And, true, on), join(BinaryOp::And, false, off))
            }
        }
    }

    fn note_self_loops(&mut self) {
        for (index, channel) in self.net.channels.iter().enumerate() {
            if channel.from == channel.to {
                let [gives, takes] = [&channel.produce, &channel.consume].map(|it| self.rates(it));
                let phases = num_integer::lcm(gives.len(), takes.len());
                let (mut level, mut rise) = (0i128, 0);
                for (&gives, &takes) in gives.iter().cycle().zip(takes.iter().cycle()).take(phases)
                {
                    rise = rise.max(level + i128::from(gives));
                    level += i128::from(gives) - i128::from(takes);
                }
                self.note_rise(index, rise.unsigned_abs().into());
            }
        }
    }

    /// Notes that a channel may come to hold `rise` more than it starts with.
    fn note_rise(&mut self, index: usize, rise: BigUint) {
        let channel = &self.net.channels[index];
        if !self.is_off(index) {
            let most = rise + channel.initial;
            let most = channel.capacity.map(BigUint::from).into_iter().fold(most, Ord::min);
            self.peaks[index] = most.max(self.peaks[index].clone());
        }
    }

    fn is_off(&self, channel: usize) -> bool {
        let known = |flag| self.flags.get(&flag).copied();
        let guard = self.net.guard(channel);
        guard.is_some_and(|guard| guard.decision().given(&known) == Decision::Always(false))
    }

    /// Whether `flag` keeps one value through each of `passes`.
    fn is_steady(&self, flag: usize, passes: &Term) -> bool {
        self.settled(&self.iteration.frequencies[flag]).divides(passes)
    }

    /// The most tokens that a channel carries in one of `passes`.
    fn flow(&self, channel: usize, passes: &Term) -> BigUint {
        let channel = &self.net.channels[channel];
        let rates = self.rates(&channel.produce);
        let cycles = (&self.firings(channel.from) / passes).at(&self.maxima) / rates.len();
        cycles * rates.into_iter().sum::<BigUint>()
    }

    /// The most tokens that `rate` moves in each phase.
    fn rates(&self, rate: &Rate) -> Vec<u64> {
        let phases = rate.phases().unwrap_or_default().iter();
        let tokens = phases.map(|phase| u64::try_from(Term::of(phase).at(&self.maxima)));
        tokens.map(|tokens| tokens.expect("balance refuses larger rates")).collect()
    }

    /// The most passes in which all these actors do whole cycles of their phases.
    fn common(&self, actors: impl Iterator<Item = usize>) -> Term {
        let cycles = actors.map(|actor| self.settled(&self.iteration.cycles[actor]));
        cycles.fold(0u8.into(), |common, cycles| common.gcd(&cycles))
    }

    fn firings(&self, actor: usize) -> Term {
        self.settled(&self.iteration.firings(actor))
    }

    /// `term` with the values of the settled parameters put in.
    fn settled(&self, term: &Term) -> Term {
        let names = term.powers().iter().flat_map(|(name, power)| (0..*power).map(move |_| name));
        let factors = names.map(|name| match self.params.get(name) {
            Some(&value) => value.into(),
            None => Term::param(name.clone()),
        });
        factors.fold(term.factor().clone().into(), |product, factor| &product * &factor)
    }
}
