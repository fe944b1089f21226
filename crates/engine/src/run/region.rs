//! Runs one plan: hands the firings that are ready to the threads of the pool.

use std::collections::HashMap;

use parking_lot::Mutex;
use tidemill_graph::{Diagnostic, Initial, Role};

use super::schedule::{Schedule, Task, Work};
use super::stage::{Firer, Yield};
use super::{BoundGraph, Note, Run, Values};
use crate::plan::{OutputId, Plan, Stage, needed};
use crate::pool::Job;
use crate::resources::guarded;
use crate::token::{token_of, zero_of};
use crate::{Batch, Extent, Reservation, Resources, Result};

/// Runs a plan to its end, and returns the tokens of the outputs that it keeps.
pub(super) fn run(
    graph: &BoundGraph,
    run: &Run,
    plan: &Plan,
    values: &Values,
    resources: &Resources,
) -> Result<HashMap<OutputId, Vec<Batch>>> {
    let firers: Vec<Firer<'_>> =
        plan.stages.iter().map(|stage| Firer { graph, run, stage, values }).collect();
    let mut memory = Vec::new();
    let initial = plan.queues.iter().map(|queue| {
        let consumer = graph.site(run, graph.scope.wiring.links[queue.link].to.0);
        initial_tokens(graph, queue.link, resources, &mut memory)
            .map_err(|error| consumer.locate(error, None))
    });
    let initial = initial.collect::<Result<_>>()?;
    let schedule =
        Schedule::new(plan, initial, firers.iter().map(Firer::memo).collect(), resources.threads());
    let region = Region { firers, resources: resources.child(), schedule: Mutex::new(schedule) };
    let is_lone_firing = matches!(&plan.stages[..], [] | [Stage { limit: Some(0..=1), .. }]);
    if is_lone_firing || resources.threads() == 1 {
        while region.step() {}
    } else {
        resources.pool.drive(&region);
    }

    // Beside a dynamic rate a source may have read ahead, by an amount that depends on timing.
    // Only what was used is reported.
    let schedule = region.schedule.into_inner();
    let mut fired: Vec<u128> =
        (0..plan.stages.len()).map(|stage| schedule.fired(stage).into()).collect();
    let outcome = schedule.into_result();
    if outcome.is_ok() && plan.is_dynamic() {
        fired = needed(plan, &fired);
    }
    for (stage, count) in plan.stages.iter().zip(fired.into_iter().map(|count| count as u64)) {
        for site in stage.steps.iter().map(|step| graph.site(run, step.node)) {
            let computed = site.wired().role != Role::Stream && outcome.is_ok();
            site.note(Note::Fired { node: site.name(), count, computed });
            if outcome.is_ok() {
                run.retract(site.address(count), site.address(u64::MAX));
            }
        }
        if outcome.is_ok() && run.options.iterations.is_none() {
            warn_of_unused_input(graph, run, stage.steps[0].node, count);
        }
    }
    outcome
}

fn initial_tokens(
    graph: &BoundGraph,
    link: usize,
    resources: &Resources,
    memory: &mut Vec<Reservation>,
) -> Result<Vec<Batch>> {
    let wiring = &graph.scope.wiring;
    let link = &wiring.links[link];
    let ty = &wiring.nodes[link.to.0].signature.inputs[link.to.1].ty;
    match &link.edge.initial {
        Initial::Zeros(0) => Ok(Vec::new()),
        Initial::Zeros(count) => {
            let (zero, count) = (zero_of(ty)?, usize::try_from(*count).unwrap_or(usize::MAX));
            memory.push(resources.reserve(zero.bytes().saturating_mul(count))?);
            Ok(vec![zero.repeat(count)])
        }
        Initial::Values(values) => values.iter().map(|value| token_of(value, ty)).collect(),
    }
}

fn warn_of_unused_input(graph: &BoundGraph, run: &Run, node: usize, fired: u64) {
    if let Some(Extent::Items(items)) = &graph.made(node).extent
        && let Some(first) = items.get(fired as usize)
    {
        let (site, total) = (graph.site(run, node), items.len());
        let message = format!(
            "`{}` left {} of its {total} items unused",
            site.name(),
            total - fired as usize
        );
        let warning = Diagnostic::warning("unused-input", message)
            .note(format!("the first of them is {first}"));
        site.note(Note::Problem(site.point(warning, "its readers finished first".into())));
    }
}

struct Region<'a> {
    firers: Vec<Firer<'a>>,
    /// Cancelled when a firing fails, so that the others stop too.
    resources: Resources,
    schedule: Mutex<Schedule<'a>>,
}

impl Region<'_> {
    fn perform(&self, task: &mut Task) -> Result<Yield> {
        let firer = &self.firers[task.stage];
        match &mut task.work {
            Work::Fire { firings, inputs, memo } => {
                let inputs = inputs
                    .iter()
                    .map(|parts| Batch::join(parts.iter().cloned()))
                    .collect::<Result<Vec<_>>>()?;
                let made = firer.fire(&self.resources, firings.clone(), &inputs, memo.as_mut())?;
                if let Some(observer) = firer.graph.observer(firer.run, firer.stage.steps[0].node) {
                    observer.advance(firings.end - firings.start);
                }
                Ok(made)
            }
            Work::Finish { fired, memo } => firer.finish(&self.resources, *fired, memo),
        }
    }
}

impl Job for Region<'_> {
    fn step(&self) -> bool {
        let (task, has_ended) = {
            let mut schedule = self.schedule.lock();
            let was_over = schedule.is_over();
            (schedule.next(), !was_over && schedule.is_over())
        };
        let Some(mut task) = task else {
            if has_ended {
                self.resources.pool.notify();
            }
            return false;
        };
        let outcome = guarded(|| self.perform(&mut task));
        let mut schedule = self.schedule.lock();
        match outcome {
            Ok(made) => schedule.complete(task, made),
            Err(error)
                if self.firers[task.stage].run.may_retry(&error) && task.may_be_retried() =>
            {
                schedule.retry(task);
            }
            Err(error) => {
                schedule.fail(error);
                self.resources.cancel.cancel();
            }
        }
        drop(schedule);
        self.resources.pool.notify();
        true
    }

    fn exhausted(&self) -> bool {
        self.schedule.lock().is_over()
    }
}
