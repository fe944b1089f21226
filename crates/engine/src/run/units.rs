//! Runs the units of a graph, each when the values that it needs are there.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;
use tidemill_graph::{Parameter, ParameterKind, Role};

use super::bind::{actor_name, values_named};
use super::recall::Recall;
use super::{BoundGraph, Run, lone, region};
use crate::dag::Dag;
use crate::plan::OutputId;
use crate::{Batch, Resources, Result};

/// The tokens of the outputs that outlive their units.
#[derive(Default)]
pub(crate) struct Values(Mutex<HashMap<OutputId, Vec<Batch>>>);

impl Values {
    /// The one token of a value that has been computed.
    pub(crate) fn get(&self, node: usize, output: usize) -> Batch {
        self.0.lock()[&(node, output)][0].clone()
    }

    /// The token on an output, if there is just one and it is no hole.
    pub(super) fn only(&self, output: OutputId) -> Option<Batch> {
        match self.0.lock().get(&output).map(Vec::as_slice) {
            Some([token]) if token.len() == 1 && !token.is_hole() => Some(token.clone()),
            _ => None,
        }
    }

    pub(super) fn extend(&self, tokens: impl IntoIterator<Item = (OutputId, Vec<Batch>)>) {
        self.0.lock().extend(tokens);
    }
}

impl BoundGraph {
    /// Runs the graph to its end, and returns the tokens of each of its outputs.
    pub(crate) fn run(&self, run: &Run, resources: &Resources) -> Result<Vec<Vec<Batch>>> {
        let values = Values::default();
        match &run.memo {
            Some(memo) => Recall::run(self, run, memo, &values, resources)?,
            None => self.run_all(run, resources, &values)?,
        }
        let kept = values.0.into_inner();
        Ok(self.outputs.iter().map(|output| kept[output].clone()).collect())
    }

    /// Runs each unit once, and frees each value after its last reader.
    fn run_all(&self, run: &Run, resources: &Resources, values: &Values) -> Result<()> {
        if self.scope.depth() == 0 {
            run.replace_others();
        }
        let units = &self.needs;
        let mut dag = Dag::default();
        let readers: Vec<AtomicUsize> = units.iter().map(|_| AtomicUsize::new(0)).collect();
        for needs in units {
            dag.add(needs);
            for &need in needs {
                readers[need].fetch_add(1, Ordering::Relaxed);
            }
        }
        let done: Vec<AtomicBool> = units.iter().map(|_| AtomicBool::new(false)).collect();
        let (late, early) = self.units_with_late_paths(run);
        let phase = |resources: &Resources, only_early: bool| {
            dag.run(resources, |unit| {
                if done[unit].load(Ordering::Relaxed) || only_early && !early[unit] {
                    return Ok(());
                }
                // A unit beside this one may be endless, so it must be told to stop.
                self.run_unit(run, resources, unit, values)
                    .inspect_err(|_| resources.cancel.cancel())?;
                done[unit].store(true, Ordering::Relaxed);
                for &need in &units[unit] {
                    if readers[need].fetch_sub(1, Ordering::AcqRel) == 1 {
                        self.forget(need, values);
                    }
                }
                Ok(())
            })
        };
        run.attempt(resources, |resources| {
            if !late.is_empty() {
                phase(resources, true)?;
            }
            for &unit in &late {
                if !done[unit].load(Ordering::Relaxed) && !self.lacks_arguments(unit, values) {
                    self.plan(run, resources, unit, values)?;
                }
            }
            phase(resources, false)
        })
    }

    pub(super) fn run_unit(
        &self,
        run: &Run,
        resources: &Resources,
        unit: usize,
        values: &Values,
    ) -> Result<()> {
        let is_keyed = self.wanted[unit].first().and_then(|&node| self.is_keyed.get(node));
        let may_write = self.scope.depth() == 0 && is_keyed != Some(&true);
        let _writing = may_write.then(|| run.options.cancel.writing());
        resources.keep_going()?;
        if self.lacks_arguments(unit, values) {
            // Without its arguments there is no actor, so the whole unit is one hole.
            values.extend(self.outputs_of(unit).map(|output| (output, vec![Batch::holes(1)])));
        } else if let Some(plan) = self.plan(run, resources, unit, values)? {
            values.extend(region::run(self, run, plan, values, resources)?);
        } else if let [node] = self.wanted[unit][..] {
            lone::run(self, self.site(run, node), values, resources)?;
        }
        Ok(())
    }

    pub(super) fn lacks_arguments(&self, unit: usize, values: &Values) -> bool {
        let mut named =
            self.wanted[unit].iter().flat_map(|&node| values_named(&self.scope.wiring.nodes[node]));
        named.any(|(node, output)| values.get(node, output).is_hole())
    }

    /// The units whose files are not known until some value is, and for each unit whether they
    /// need it. Those are run first, so that all files are claimed before the rest writes any.
    pub(super) fn units_with_late_paths(&self, run: &Run) -> (Vec<usize>, Vec<bool>) {
        let wiring = &self.scope.wiring;
        let is_path = |parameter: &Parameter| {
            matches!(parameter.kind, ParameterKind::Input | ParameterKind::Output(_))
        };
        let has_path = |&node: &usize| {
            let definition =
                actor_name(&wiring.nodes[node]).map(|name| run.registry.definition(name));
            definition.is_some_and(|known| known.declaration.parameters.iter().any(is_path))
        };
        let waits = |&node: &usize| values_named(&wiring.nodes[node]).next().is_some();
        let (mut late, mut early) = (Vec::new(), vec![false; wiring.units.len()]);
        for (unit, nodes) in self.wanted.iter().enumerate().rev() {
            let is_late = nodes.iter().any(waits) && nodes.iter().any(has_path);
            late.extend(is_late.then_some(unit));
            if is_late || early[unit] {
                self.needs[unit].iter().for_each(|&need| early[need] = true);
            }
        }
        (late, early)
    }

    pub(super) fn forget(&self, unit: usize, values: &Values) {
        for output in self.outputs_of(unit).filter(|output| !self.outputs.contains(output)) {
            // Freeing a large token takes too long to hold the lock for.
            let tokens = values.0.lock().remove(&output);
            drop(tokens);
        }
    }

    /// The outputs of a unit that are values.
    pub(super) fn values_of(&self, unit: usize) -> impl Iterator<Item = OutputId> {
        let is_value = |&(node, _): &OutputId| self.scope.wiring.nodes[node].role != Role::Stream;
        self.outputs_of(unit).filter(is_value)
    }

    fn outputs_of(&self, unit: usize) -> impl Iterator<Item = OutputId> {
        let outputs = |&node: &usize| {
            (0..self.scope.wiring.nodes[node].outputs.len()).map(move |at| (node, at))
        };
        self.wanted[unit].iter().flat_map(outputs)
    }
}
