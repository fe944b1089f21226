//! Runs a graph on an engine that remembers values.
//!
//! First each unit gets its key. Then a *pass* works back from the units that are wanted, stops at
//! each result that is remembered, and runs the rest. A result that has gone by the time it is
//! fetched is computed by a further pass.
//!
//! A unit that is no function of what a key can hold is *opaque*: it always runs, and its readers
//! know it by a hash of its results.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tidemill_graph::{Bound, ParameterKind, Role};

use super::bind::{actor_name, values_named};
use super::report::Origin;
use super::{BoundGraph, Note, Run, Values};
use crate::dag::Dag;
use crate::plan::OutputId;
use crate::values::{Key, Memo, Recipe, Warning, key_of};
use crate::{Cancel, Encoder, Resources, Result};

pub(super) struct Recall<'a> {
    pub(super) graph: &'a BoundGraph,
    pub(super) run: &'a Run,
    pub(super) memo: &'a Memo,
    pub(super) values: &'a Values,
    pub(super) identities: Vec<Identity>,
    pub(super) standings: Mutex<Vec<Standing>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Identity {
    /// It waits for some value.
    Unknown,
    Keyed(Key),
    Opaque,
    /// It is opaque and has run. Its results have this hash, if they can be encoded.
    Seen(Option<Key>),
}

#[derive(Clone, Default)]
pub(super) struct Standing {
    /// Whether its results are among the run's values.
    pub(super) is_held: bool,
    pub(super) origin: Option<Origin>,
    /// Whether it was looked for in vain.
    pub(super) is_missing: bool,
    /// Whether a hole, an error or a changing file has touched it.
    pub(super) is_spoiled: bool,
    pub(super) warnings: Vec<Warning>,
    /// The units of this pass that have yet to read it.
    readers: usize,
}

impl<'a> Recall<'a> {
    pub(super) fn run(
        graph: &'a BoundGraph,
        run: &'a Run,
        memo: &'a Memo,
        values: &'a Values,
        resources: &Resources,
    ) -> Result<()> {
        let units = graph.wanted.len();
        let standings = Mutex::new(vec![Standing::default(); units]);
        let identities = vec![Identity::Unknown; units];
        let mut recall = Recall { graph, run, memo, values, identities, standings };
        let outcome = run.attempt(resources, |resources| recall.attempt(resources));
        recall.report(outcome.is_ok());
        outcome
    }

    fn attempt(&mut self, resources: &Resources) -> Result<()> {
        let (graph, wish) = (self.graph, Arc::new(resources.cancel.clone()));
        let (late, early) = graph.units_with_late_paths(self.run);
        let units = || (0..graph.wanted.len()).filter(|&unit| !graph.wanted[unit].is_empty());
        let mut is_read = vec![false; graph.wanted.len()];
        units().flat_map(|unit| self.needs(unit)).for_each(|need| is_read[need] = true);
        loop {
            let mut first = Vec::new();
            for unit in units() {
                self.identify(unit, late.contains(&unit), &mut first, resources)?;
            }
            self.take_over(&wish);
            // All files are claimed before anything writes that need not.
            let is_claiming = late.iter().any(|&unit| self.identities[unit] == Identity::Unknown);
            let is_due = |&unit: &usize| {
                self.identities[unit] == Identity::Opaque
                    && is_read[unit]
                    && (early[unit] || !is_claiming)
            };
            let opaque: Vec<usize> = units().filter(is_due).collect();
            first.extend(&opaque);
            if first.is_empty() {
                break;
            }
            self.obtain_all(&first, resources)?;
            for unit in opaque {
                self.identities[unit] = Identity::Seen(self.hash_results(unit, resources));
            }
        }
        // A pass ends only when all its units have, so what may never end comes last.
        let given = graph.outputs.iter().map(|(node, _)| graph.regions[*node]);
        let ends = units().filter(|&unit| !is_read[unit]).chain(given);
        let finite = ends.filter(|&unit| Some(unit) != graph.lasting);
        let inputs = graph.lasting.iter().flat_map(|&unit| self.needs(unit));
        let finite = finite.filter(|&unit| !graph.wanted[unit].is_empty());
        self.obtain_all(&finite.chain(inputs).collect::<Vec<_>>(), resources)?;
        self.obtain_all(graph.lasting.as_slice(), resources)
    }

    pub(super) fn needs(&self, unit: usize) -> impl Iterator<Item = usize> + use<'a> {
        let graph = self.graph;
        graph.needs[unit].iter().copied().filter(|&need| !graph.wanted[need].is_empty())
    }

    /// Settles a unit's identity if it can be told. Values that decide its files go to `first`.
    fn identify(
        &mut self,
        unit: usize,
        is_late: bool,
        first: &mut Vec<usize>,
        resources: &Resources,
    ) -> Result<()> {
        let (graph, identities) = (self.graph, &self.identities);
        let is_open = |need| matches!(identities[need], Identity::Unknown | Identity::Opaque);
        if identities[unit] != Identity::Unknown || self.needs(unit).any(is_open) {
            return Ok(());
        }
        let nodes = &graph.wanted[unit];
        let mut is_keyed = graph.is_keyed[nodes[0]];
        if is_late {
            let named =
                nodes.iter().flat_map(|&node| values_named(&graph.scope.wiring.nodes[node]));
            let named: Vec<usize> = named.map(|(node, _)| graph.regions[node]).collect();
            if named.iter().any(|&need| !self.standings.lock()[need].is_held) {
                first.extend(named);
                return Ok(());
            }
            if graph.lacks_arguments(unit, self.values) {
                is_keyed = false;
            } else {
                graph.plan(self.run, resources, unit, self.values)?;
            }
        }
        let upstream = |output: OutputId| {
            let need = graph.regions[output.0];
            let (Identity::Keyed(key) | Identity::Seen(Some(key))) = identities[need] else {
                return None;
            };
            Some(key_of((key, graph.values_of(need).position(|own| own == output)?)))
        };
        let key = (is_keyed && !graph.is_live(unit))
            .then(|| Recipe::key(self.memo.version, graph, nodes, &upstream));
        self.identities[unit] = key.flatten().map_or(Identity::Opaque, Identity::Keyed);
        Ok(())
    }

    /// Claims a share in the running tasks that this graph has too. The runs that it replaces can
    /// then be cancelled with nothing lost.
    fn take_over(&self, wish: &Arc<Cancel>) {
        if self.graph.scope.depth() == 0 {
            for identity in &self.identities {
                if let Identity::Keyed(key) = identity {
                    self.memo.want(*key, wish);
                }
            }
            self.run.replace_others();
        }
    }

    fn hash_results(&self, unit: usize, resources: &Resources) -> Option<Key> {
        let mut hasher = std::io::BufWriter::new(blake3::Hasher::new());
        let mut out = Encoder::new(&mut hasher, resources);
        for (node, output) in self.graph.values_of(unit) {
            out.batch(&self.values.only((node, output))?).ok()?;
        }
        Some(key_of(("results", hasher.into_inner().ok()?.finalize())))
    }

    /// Whether it may leave a result to another task. A graph within `each` may not: its thread
    /// could have that very task further down its stack.
    pub(super) fn may_wait(&self, resources: &Resources) -> bool {
        self.graph.scope.depth() == 0 && !resources.alone
    }

    fn obtain_all(&self, targets: &[usize], resources: &Resources) -> Result<()> {
        while targets.iter().any(|&unit| !self.standings.lock()[unit].is_held) {
            self.pass(targets, resources)?;
        }
        Ok(())
    }

    fn pass(&self, targets: &[usize], resources: &Resources) -> Result<()> {
        let (mut standings, may_wait) = (self.standings.lock(), self.may_wait(resources));
        standings.iter_mut().for_each(|standing| standing.readers = 0);
        targets.iter().for_each(|&unit| standings[unit].readers += 1);
        // For each unit that is to be obtained, whether its inputs are too.
        let mut steps = vec![None; standings.len()];
        for unit in (0..steps.len()).rev() {
            let Standing { is_held: false, readers: 1.., is_missing, .. } = standings[unit] else {
                continue;
            };
            let is_known = |key| !is_missing && self.memo.has(key, may_wait);
            let computes = !matches!(self.identities[unit], Identity::Keyed(key) if is_known(key));
            self.needs(unit).filter(|_| computes).for_each(|need| standings[need].readers += 1);
            steps[unit] = Some(computes);
        }
        drop(standings);
        let mut dag = Dag::default();
        for (unit, step) in steps.iter().enumerate() {
            dag.add(if *step == Some(true) { &self.graph.needs[unit] } else { &[] });
        }
        let work = |unit: usize| {
            let Some(computes) = steps[unit] else { return Ok(None) };
            // A unit beside this one may be endless, so it must be told to stop.
            let wait = self
                .obtain(unit, computes, resources)
                .inspect_err(|_| resources.cancel.cancel())?;
            if computes && self.standings.lock()[unit].is_held {
                self.needs(unit).for_each(|need| self.release(need));
            }
            Ok(wait)
        };
        if may_wait {
            dag.run_waiting(resources, work)
        } else {
            dag.run(resources, |unit| work(unit).map(drop))
        }
    }

    /// An opaque unit's results stay, as it cannot be run again for a later pass.
    fn release(&self, unit: usize) {
        let mut standings = self.standings.lock();
        standings[unit].readers -= 1;
        if standings[unit].readers == 0 && matches!(self.identities[unit], Identity::Keyed(_)) {
            standings[unit].is_held = false;
            drop(standings);
            self.graph.forget(unit, self.values);
        }
    }

    /// Names the values that were not computed, and gives the warnings that they once gave.
    fn report(self, is_finished: bool) {
        let standings = self.standings.into_inner();
        let mut warnings: HashMap<_, Vec<&Warning>> = HashMap::new();
        for warning in standings.iter().flat_map(|standing| &standing.warnings) {
            warnings.entry(warning.node).or_default().push(warning);
        }
        for (unit, standing) in standings.iter().enumerate() {
            let Identity::Keyed(key) = self.identities[unit] else { continue };
            if standing.origin.or(is_finished.then_some(Origin::Cached)) != Some(Origin::Cached) {
                continue;
            }
            for (place, &node) in self.graph.wanted[unit].iter().enumerate() {
                let site = self.graph.site(self.run, node);
                let origin = site.is_value().then_some(Origin::Cached);
                site.note(Note::Fired { node: site.name(), count: 0, dummies: 0, origin });
                for warning in warnings.get(&(key, place)).into_iter().flatten() {
                    site.note(Note::Problem(warning.at(site)));
                }
            }
        }
    }
}

impl BoundGraph {
    /// For each node, whether its unit may have a key, as far as the wiring tells.
    pub(super) fn find_keyed(&self, run: &Run) -> Vec<bool> {
        let is_function = |&node: &usize| {
            let wired = &self.scope.wiring.nodes[node];
            let Some(actor) = actor_name(wired) else { return false };
            let mut parameters = run.registry.definition(actor).declaration.parameters.iter();
            // The caller's values for flags and parameters are closures.
            let is_steered = wired.role != Role::Value && !run.options.values.is_empty();
            let is_given = wired.role == Role::Stream && self.outputs.iter().any(|it| it.0 == node);
            !(wired.outputs.is_empty()
                || is_steered
                || is_given
                || run.registry.is_single(actor)
                || parameters.any(|it| matches!(it.kind, ParameterKind::Output(_)))
                || wired.arguments.0.iter().any(|given| matches!(given, Bound::Graph(_))))
        };
        let is_keyed = |unit: usize| {
            self.values_of(unit).next().is_some() && self.wanted[unit].iter().all(is_function)
        };
        let units: Vec<bool> = (0..self.wanted.len()).map(is_keyed).collect();
        self.regions.iter().map(|&unit| units[unit]).collect()
    }
}
