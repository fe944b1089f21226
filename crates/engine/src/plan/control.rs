//! Gives flags and integer parameters their queues.
//!
//! A library node whose edges are on and off together needs no flag: it just fires when tokens
//! come. So every other guard on a library node is moved to a gate of its own. Only gates and
//! rejoins then read flags, and they do so by bit masks. Abstract actors and those with optional
//! inputs read them too, and fire a run of equal values at a time.

use std::collections::{BTreeMap, BTreeSet};

use tidemill_analysis::{Decision, Guard, Term};
use tidemill_expr::{Name, Type};
use tidemill_graph::words::counted;
use tidemill_graph::{Endpoint, Rate};

use super::hidden::{self, Relay};
use super::{Control, Edge, Kind, Network, Subject, Target, product};
use crate::run::{BoundGraph, Run};

pub(super) fn connect(network: &mut Network, graph: &BoundGraph, run: &Run) {
    if network.varying.is_empty() && graph.model.net.flags().is_empty() {
        return;
    }
    let places = network.nodes.iter().enumerate();
    let places = places.flat_map(|(at, node)| node.members.first().map(|&member| (member, at)));
    let (places, feeds) = (places.collect(), BTreeMap::new());
    let mut wirer = Wirer { network, graph, run, places, feeds };
    for node in 0..wirer.network.nodes.len() {
        wirer.move_guards(node);
    }
    // Relays are added as they are needed, and may need parameters in turn.
    let mut node = 0;
    while node < wirer.network.nodes.len() {
        wirer.add_controls(node);
        node += 1;
    }
}

struct Wirer<'a> {
    network: &'a mut Network,
    graph: &'a BoundGraph,
    run: &'a Run,
    /// The node for each of the wiring's.
    places: BTreeMap<usize, usize>,
    /// Where each flag or parameter comes from: for others, and for its own abstract setter.
    feeds: BTreeMap<(Name, bool), (usize, usize)>,
}

impl Wirer<'_> {
    /// Makes all the edges of a library node be on together, where that can be done.
    fn move_guards(&mut self, at: usize) {
        let (node, edges) = (&self.network.nodes[at], &self.network.edges);
        if node.kind != Kind::Library || self.flags_of(at).is_empty() {
            return;
        }
        let mut own = self.flags_of(at);
        own.retain(|&flag| {
            self.setter(&self.flag_name(flag)).is_some_and(|(setter, _)| setter == at)
        });
        let is_own = |flag: &usize| own.contains(flag);
        let flags = |edge: usize| edges[edge].guard.iter().flat_map(Guard::flags);
        let decision = |edge: usize| {
            edges[edge].guard.as_ref().map_or(Decision::Always(true), |g| g.decision().clone())
        };
        let always = Decision::Always(true);
        let active = (node.streams()).try_fold(always.clone(), |all, (_, e)| all.and(&decision(e)));
        let leader = node.streams().find(|&(_, edge)| edges[edge].initial.is_empty());
        let needs_no_flag = |active: &Decision| {
            // It has to be told which inputs are on.
            let has_options = node.inputs.iter().any(|input| input.optional);
            // No gate can keep step with an input of which a firing takes any number of tokens.
            let is_uneven = node.inputs.iter().any(|input| input.rate == Rate::Dynamic)
                && node.streams().any(|(_, edge)| decision(edge) != *active);
            // Only its dummy firings tell it when an iteration ends, or when to leave its initial
            // tokens alone.
            let needs_dummies = !self.parameters_of(at, &[]).is_empty() || leader.is_none();
            !has_options && !is_uneven && (*active == always || !needs_dummies)
        };
        let Some(active) = active.filter(needs_no_flag) else {
            let own: Vec<usize> = node.leaving().filter(|&edge| flags(edge).any(is_own)).collect();
            own.into_iter().for_each(|edge| self.gate_output(edge, None));
            return;
        };
        let differs = |edge: &usize| decision(*edge) != active || flags(*edge).any(is_own);
        let inputs: Vec<_> = node.entering().filter(differs).collect();
        let outputs = node.leaving().filter(|&edge| edges[edge].consumer().is_some());
        let outputs: Vec<_> = outputs.filter(differs).collect();
        let active = Guard::unless_true(active);
        self.network.nodes[at].led_by = active.as_ref().and(leader).map(|(input, _)| input);
        inputs.into_iter().for_each(|edge| self.gate_input(edge, active.clone()));
        outputs.into_iter().for_each(|edge| self.gate_output(edge, active.clone()));
    }

    /// Puts a gate at the start of an edge. Its producer then gives tokens whenever `guard` holds.
    fn gate_output(&mut self, edge: usize, guard: Option<Guard>) {
        let (from, count) = (self.network.edges[edge].from, self.tokens(edge));
        let gate = self.add_gate(edge, count);
        self.network.nodes[from.0].outputs[from.1].edges.retain(|&other| other != edge);
        self.network.nodes[gate].outputs[0].edges.push(edge);
        self.network.edges[edge].from = (gate, 0);
        self.join(from, Target::Input(gate, 0), edge, guard);
    }

    /// Puts a gate at the end of an edge. Its consumer then gets tokens only when `guard` holds.
    fn gate_input(&mut self, edge: usize, guard: Option<Guard>) {
        let (to, count) = (self.network.edges[edge].to, self.tokens(edge));
        let gate = self.add_gate(edge, count);
        self.network.nodes[gate].inputs[0].feed = super::Feed::Edge(edge);
        self.network.edges[edge].to = Target::Input(gate, 0);
        self.join((gate, 0), to, edge, guard);
    }

    fn add_gate(&mut self, edge: usize, count: Term) -> usize {
        let edge = &self.network.edges[edge];
        let site = self.network.nodes[edge.from.0].site;
        let mut gate = hidden::route(format!("gate({})", edge.name).into(), site, &edge.ty);
        gate.add_input(1.into(), true);
        gate.count = count;
        self.network.add_node(gate)
    }

    fn join(&mut self, from: (usize, usize), to: Target, like: usize, guard: Option<Guard>) {
        let mut edge = Edge::new(String::new(), from, to, self.network.edges[like].ty.clone());
        let name = |node: usize| &self.network.nodes[node].name;
        edge.name = format!("{}->{}", name(from.0), name(edge.consumer().unwrap_or(from.0)));
        self.network.add_edge(Edge { guard, ..edge });
    }

    /// The tokens that pass along an edge in one iteration, if it is always on.
    fn tokens(&self, edge: usize) -> Term {
        let network = &*self.network;
        let (from, to) = (network.edges[edge].from.0, network.edges[edge].consumer());
        let ends = [(Some(from), network.produce(edge)), (to, network.consume(edge))];
        let known = ends.into_iter().find_map(|(node, rate)| {
            let phases = rate.phases()?;
            let each = Term::of(phases.iter().find(|phase| phase.factor > 0)?).symbolic_part();
            let sum: u128 = phases.iter().map(|phase| u128::from(phase.factor)).sum();
            let cycles = &network.nodes[node?].count / &phases.len().into();
            Some(&(&cycles * &each) * &tidemill_analysis::BigUint::from(sum).into())
        });
        known.unwrap_or_else(Term::one)
    }

    fn add_controls(&mut self, at: usize) {
        let node = &self.network.nodes[at];
        let flags = if node.led_by.is_some() { BTreeSet::new() } else { self.flags_of(at) };
        let flags = flags.into_iter().map(|flag| {
            // Where dynamic rates part it from the setter, it sees one value in each iteration.
            let frequency = &self.graph.model.iteration.frequencies[flag];
            let is_tied = frequency.divides(&node.count)
                && node.proved_as.iter().all(|&a| !self.graph.model.iteration.is_adrift(a, flag));
            if !is_tied {
                let message = format!(
                    "is parted from the setter of `{}` by a dynamic rate, so `{}` takes a value for every {}",
                    self.flag_name(flag),
                    node.name,
                    counted(&node.count, "firing"),
                );
                let help = "put the guard before the dynamic rate, or set the flag after it";
                self.graph.site(self.run, node.site).warn("flag-adrift", &message, help);
            }
            let reads = if is_tied { &node.count / frequency } else { node.count.clone() };
            (self.flag_name(flag), Subject::Flag(flag), reads)
        });
        let flags: Vec<_> = flags.collect();
        let reads: Vec<_> = flags.iter().map(|(.., reads)| reads).collect();
        let mut controls = Vec::new();
        for name in self.parameters_of(at, &reads) {
            match self.setter(&name) {
                Some((setter, port)) if setter == at && self.is_library(at) => {
                    self.network.nodes[at].sets.push((name, port));
                }
                _ => {
                    controls.push((name, Subject::Parameter, self.network.nodes[at].count.clone()))
                }
            }
        }
        if self.is_library(at) {
            let (made, node) =
                (self.graph.made(self.network.nodes[at].site), &mut self.network.nodes[at]);
            let is_read = |name: &Name| controls.iter().any(|(known, ..)| known == name);
            let changing = made.varying.iter().filter(|(_, closure)| {
                closure.expr.free_names().iter().any(|(name, _)| is_read(name))
            });
            let changing: Vec<_> = changing.cloned().collect();
            let arguments = changing.iter().filter(|(_, closure)| !closure.is_formula()).cloned();
            node.tuned = (!changing.is_empty()).then(|| arguments.collect());
        }
        for (name, subject, reads) in controls.into_iter().chain(flags) {
            let from = self.feed(&name, subject, at);
            let node = &mut self.network.nodes[at];
            let (to, label) =
                (Target::Control(at, node.controls.len()), format!("{name}~>{}", node.name));
            node.controls.push(Control { name, subject, reads, edge: usize::MAX });
            let ty = self.network.nodes[from.0].outputs[from.1].ty.clone();
            self.network.add_edge(Edge::new(label, from, to, ty));
        }
    }

    /// The flags that the guards on a node's edges name.
    fn flags_of(&self, node: usize) -> BTreeSet<usize> {
        let node = &self.network.nodes[node];
        let edges = node.entering().chain(node.leaving());
        let guards = edges.filter_map(|edge| self.network.edges[edge].guard.as_ref());
        guards.flat_map(Guard::flags).copied().collect()
    }

    /// The changing parameters that a node must see. To tell when one changes it has to count its
    /// firings, which may take others.
    fn parameters_of(&self, at: usize, reads: &[&Term]) -> BTreeSet<Name> {
        let node = &self.network.nodes[at];
        let mut names: BTreeSet<Name> = node.rates().flat_map(Rate::params).cloned().collect();
        names.extend(reads.iter().flat_map(|reads| reads.params()).cloned());
        if self.is_library(at) {
            let arguments = self.graph.made(node.site).varying.iter();
            names.extend(arguments.flat_map(|(_, a)| a.expr.free_names()).map(|(name, _)| name));
        }
        names.retain(|name| self.network.varying.contains_key(name));
        let is_counted = self.graph.iterations.is_some() && !node.members.is_empty();
        if !names.is_empty()
            || node.tuned.is_some()
            || is_counted && node.led_by.is_none() && !self.is_gated(at)
        {
            names.extend(
                node.count
                    .params()
                    .filter(|name| self.network.varying.contains_key(*name))
                    .cloned(),
            );
        }
        names
    }

    fn is_gated(&self, node: usize) -> bool {
        let is_guarded = |edge: usize| self.network.edges[edge].guard.is_some();
        self.is_library(node) && self.network.nodes[node].entering().any(is_guarded)
    }

    /// The output that gives `user` the values of a flag or a parameter.
    fn feed(&mut self, name: &Name, subject: Subject, user: usize) -> (usize, usize) {
        let setter = self.setter(name);
        let is_own = setter.is_some_and(|(setter, _)| setter == user);
        if let Some(&known) = self.feeds.get(&(name.clone(), is_own)) {
            return known;
        }
        let (written, options) = (&self.graph.scope.wiring.graph, &self.run.options);
        let (range, period) = match subject {
            Subject::Flag(flag) => (None, self.graph.model.net.flags()[flag].period.clone()),
            Subject::Parameter => (written.param(name).map(|p| p.range.clone()), Term::one()),
        };
        let is_abstract = setter.is_some_and(|(setter, _)| !self.is_library(setter));
        let seeded = || hidden::seeded(options.seed, name, range.clone().unwrap_or(0..=1));
        let given = options.values.get(name).filter(|_| self.graph.scope.depth() == 0).cloned();
        let given = given.or_else(|| is_abstract.then(seeded));
        let setter = setter.filter(|_| !is_own);
        let feed = match setter {
            Some(port) if given.is_none() && range.is_none() && period.is_one() => port,
            _ => {
                let period = if setter.is_some() { period } else { Term::one() };
                let first = product(&period, &|name| self.network.values[name]);
                let site = self.network.nodes[setter.map_or(user, |(setter, _)| setter)].site;
                let relay = Relay { name: name.clone(), range, period, given };
                let is_parameter = relay.range.is_some();
                let relay = self.network.add_node(relay.node(site, setter.is_some(), first));
                match setter {
                    Some(setter) => self.add_timing(setter, relay),
                    None if is_parameter => {
                        self.network.nodes[relay].limit = self.graph.iterations.unwrap_or(u64::MAX);
                    }
                    None => {}
                }
                (relay, 0)
            }
        };
        *self.feeds.entry((name.clone(), is_own)).or_insert(feed)
    }

    /// Leads a token from each firing of a setter to its relay.
    fn add_timing(&mut self, (setter, mut port): (usize, usize), relay: usize) {
        let node = &mut self.network.nodes[setter];
        if node.kind == Kind::Abstract {
            port = node.add_output(1.into(), hidden::NOTHING);
            hidden::give_behaviour(node).expect("it had a behaviour before");
        }
        let (count, ty): (Term, Type) = (node.count.clone(), node.outputs[port].ty.clone());
        let relay_node = &mut self.network.nodes[relay];
        (relay_node.count, relay_node.is_fine) = (count, true);
        let name =
            format!("{}->{}", self.network.nodes[setter].name, self.network.nodes[relay].name);
        self.network.add_edge(Edge::new(name, (setter, port), Target::Input(relay, 0), ty));
    }

    /// The node that sets a flag or a parameter, and its output. An abstract one has none yet.
    fn setter(&self, name: &str) -> Option<(usize, usize)> {
        let wiring = &self.graph.scope.wiring;
        let end: &Endpoint = match wiring.graph.flag(name) {
            Some(flag) => &flag.modifier,
            None => wiring.graph.param(name)?.from.as_ref()?,
        };
        let (node, port) = wiring.output(end)?;
        let outputs = &wiring.nodes[node].signature.outputs;
        let port = port.and_then(|port| outputs.iter().position(|other| other.name == port.name));
        Some((*self.places.get(&node)?, port.unwrap_or(0)))
    }

    fn flag_name(&self, flag: usize) -> Name {
        self.graph.model.net.flags()[flag].name.clone()
    }

    fn is_library(&self, node: usize) -> bool {
        self.network.nodes[node].kind == Kind::Library
    }
}
