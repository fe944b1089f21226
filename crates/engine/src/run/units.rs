//! Runs the units of a graph, each when the values that it needs are there.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::bind::values_named;
use super::{BoundGraph, Run, region};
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
}

impl BoundGraph {
    /// Runs the graph to its end, and returns the tokens of each of its outputs.
    pub(crate) fn run(&self, run: &Run, resources: &Resources) -> Result<Vec<Vec<Batch>>> {
        let units = &self.scope.wiring.units;
        let mut dag = Dag::default();
        let readers: Vec<AtomicUsize> = units.iter().map(|_| AtomicUsize::new(0)).collect();
        for unit in units {
            dag.add(&unit.needs);
            for &need in &unit.needs {
                readers[need].fetch_add(1, Ordering::Relaxed);
            }
        }
        let done: Vec<AtomicBool> = units.iter().map(|_| AtomicBool::new(false)).collect();
        let values = Values::default();
        let attempt = |resources: Resources| {
            dag.run(&resources, |unit| {
                if done[unit].load(Ordering::Relaxed) {
                    return Ok(());
                }
                // A unit beside this one may be endless, so it must be told to stop.
                self.run_unit(run, &resources, unit, &values)
                    .inspect_err(|_| resources.cancel.cancel())?;
                done[unit].store(true, Ordering::Relaxed);
                for &need in &units[unit].needs {
                    if readers[need].fetch_sub(1, Ordering::AcqRel) == 1 {
                        self.forget(need, &values);
                    }
                }
                Ok(())
            })
        };
        match attempt(resources.child()) {
            Err(error) if run.may_restart(&error) && resources.threads() > 1 => {
                attempt(Resources { alone: true, ..resources.child() })?;
            }
            outcome => outcome?,
        }
        let kept = values.0.into_inner();
        Ok(self.outputs.iter().map(|output| kept[output].clone()).collect())
    }

    fn run_unit(
        &self,
        run: &Run,
        resources: &Resources,
        unit: usize,
        values: &Values,
    ) -> Result<()> {
        let nodes = &self.wanted[unit];
        let mut named = nodes.iter().flat_map(|&node| values_named(&self.scope.wiring.nodes[node]));
        let kept = if named.any(|(node, output)| values.get(node, output).is_hole()) {
            // Without its arguments there is no actor, so the whole unit is one hole.
            self.outputs_of(unit).map(|output| (output, vec![Batch::holes(1)])).collect()
        } else {
            region::run(self, run, self.plan(run, resources, unit, values)?, values, resources)?
        };
        values.0.lock().extend(kept);
        Ok(())
    }

    fn forget(&self, unit: usize, values: &Values) {
        let mut values = values.0.lock();
        for output in self.outputs_of(unit).filter(|output| !self.outputs.contains(output)) {
            values.remove(&output);
        }
    }

    fn outputs_of(&self, unit: usize) -> impl Iterator<Item = OutputId> {
        let outputs = |&node: &usize| {
            (0..self.scope.wiring.nodes[node].outputs.len()).map(move |at| (node, at))
        };
        self.wanted[unit].iter().flat_map(outputs)
    }
}
