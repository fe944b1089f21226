//! Runs one plan: hands the tasks that are ready to the threads of the pool.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::schedule::{Schedule, Work};
use super::{BoundGraph, Run, Values, account};
use crate::machine::Setting;
use crate::plan::{OutputId, Plan};
use crate::pool::Job;
use crate::resources::guarded;
use crate::{Batch, Error, Resources, Result, Waker};

/// A stage that runs in order gives up its thread after this long, if not sooner.
const SLICE: Duration = Duration::from_micros(200);
/// A thread asks the pool for other work after this long.
const STAY: Duration = Duration::from_millis(10);

/// Runs a plan to its end, and returns the tokens of the outputs that it keeps.
pub(super) fn run(
    graph: &BoundGraph,
    run: &Run,
    plan: &Plan,
    values: &Values,
    resources: &Resources,
) -> Result<HashMap<OutputId, Vec<Batch>>> {
    // Cancelled when a firing fails, so that the others stop too.
    let resources = &resources.child();
    let waker = &Waker::new(resources);
    let (network, is_live) = (&plan.network, plan.network.is_live());
    let _listening = is_live.then(|| resources.cancel.listen(waker));
    let has_blind_flag = &AtomicBool::new(false);
    let setting = Setting { graph, run, network, values, resources, waker, has_blind_flag };
    let region = Region { setting, is_live, schedule: Mutex::new(Schedule::new(setting, plan)?) };
    let is_lone_firing = plan.stages.len() <= 1 && network.nodes.iter().all(|node| node.limit <= 1);
    if !is_live && (is_lone_firing || resources.threads() == 1) {
        while region.step() {}
    } else {
        resources.pool.drive(&region);
    }
    account::close(region.schedule.into_inner(), plan)
}

struct Region<'a> {
    setting: Setting<'a>,
    is_live: bool,
    schedule: Mutex<Schedule<'a>>,
}

impl Job for Region<'_> {
    fn step(&self) -> bool {
        let Setting { graph, run, resources, .. } = self.setting;
        let mut schedule = self.schedule.lock();
        let (was_over, came) = (schedule.is_over(), Instant::now());
        let mut worked = false;
        self.hear(&mut schedule);
        while let Some(mut task) = schedule.next() {
            let has_more = schedule.has_work();
            let advance = std::mem::take(&mut schedule.board.advance);
            let (outcome, began, ended) = MutexGuard::unlocked(&mut schedule, || {
                if has_more {
                    resources.pool.nudge(self);
                }
                graph.observer(run).inspect(|observer| observer.advance(advance));
                let began = Instant::now();
                let outcome = guarded(|| match &mut task.work {
                    Work::Serial(machine) => machine.run(Some(SLICE)),
                    Work::Shared(round) => round.run(),
                });
                (outcome, began, Instant::now())
            });
            schedule.complete(task, outcome, ended - began);
            worked = true;
            self.hear(&mut schedule);
            if ended - came >= STAY {
                break;
            }
        }
        let has_work = schedule.has_work();
        if !has_work
            && schedule.running == 0
            && !schedule.is_over()
            && !self.awaits_input(&schedule)
        {
            let error = Error::coded("deadlock", "no node can fire, though some have not finished");
            schedule.fail(error, (usize::MAX, 0));
        }
        let has_ended = !was_over && schedule.is_over();
        drop(schedule);
        if has_ended {
            resources.pool.notify();
        } else if has_work {
            resources.pool.nudge(self);
        }
        worked || has_work
    }

    fn exhausted(&self) -> bool {
        self.schedule.lock().is_over()
    }
}

impl Region<'_> {
    /// Has the live sources tried again if one has news, or if the run has been interrupted.
    fn hear(&self, schedule: &mut Schedule<'_>) {
        if self.is_live && self.setting.waker.is_woken.swap(false, Ordering::SeqCst) {
            let nodes = self.setting.network.nodes.iter().enumerate();
            nodes
                .filter(|(_, node)| node.is_live())
                .for_each(|(at, _)| schedule.board.wake_node(at));
            if let Err(error) = self.setting.resources.keep_going() {
                schedule.fail(error, (usize::MAX, 0));
            }
        }
    }

    fn awaits_input(&self, schedule: &Schedule<'_>) -> bool {
        let mut nodes = self.setting.network.nodes.iter().zip(&schedule.board.nodes);
        nodes.any(|(node, standing)| node.is_live() && !standing.is_finished)
    }
}
