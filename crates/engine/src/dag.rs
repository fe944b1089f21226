//! Task parallelism: does each of a set of tasks once, after the tasks that it needs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::{Mutex, MutexGuard};

use crate::pool::Job;
use crate::resources::guarded;
use crate::{Error, Resources, Result, Waker};

/// Tasks, each numbered higher than all that it needs.
#[derive(Default)]
pub(crate) struct Dag {
    needs: Vec<usize>,
    followers: Vec<Vec<usize>>,
    /// Whether any two tasks could run at once.
    branches: bool,
}

impl Dag {
    pub(crate) fn add(&mut self, needs: &[usize]) {
        let task = self.needs.len();
        self.branches |= task > 0 && !needs.contains(&(task - 1));
        self.needs.push(needs.len());
        self.followers.push(Vec::new());
        for &need in needs {
            self.followers[need].push(task);
        }
    }

    /// Does every task, on this thread and any that is idle. After an error no more start.
    pub(crate) fn run(
        &self,
        resources: &Resources,
        work: impl Fn(usize) -> Result<()> + Sync,
    ) -> Result<()> {
        if !self.branches || resources.threads() == 1 {
            return (0..self.needs.len()).try_for_each(work);
        }
        self.walk(resources, |task| work(task).map(|()| None))
    }

    /// As [`run`](Self::run), but a task may return a waker. It then holds no thread, and is tried
    /// again when that is woken, or when the work is cancelled.
    pub(crate) fn run_waiting(
        &self,
        resources: &Resources,
        work: impl Fn(usize) -> Result<Option<Waker>> + Sync,
    ) -> Result<()> {
        let waker = Arc::new(Waker::new(resources));
        resources.cancel.tell(&waker);
        self.walk(resources, work)
    }

    fn walk(
        &self,
        resources: &Resources,
        work: impl Fn(usize) -> Result<Option<Waker>> + Sync,
    ) -> Result<()> {
        let ready = (0..self.needs.len()).filter(|&task| self.needs[task] == 0).collect();
        let state = Mutex::new(State { needs: self.needs.clone(), ready, ..State::default() });
        let walk = Walk { dag: self, resources, state, work };
        resources.pool.drive(&walk);
        walk.state.into_inner().error.map_or(Ok(()), Err)
    }
}

struct Walk<'a, W> {
    dag: &'a Dag,
    resources: &'a Resources,
    state: Mutex<State>,
    work: W,
}

#[derive(Default)]
struct State {
    needs: Vec<usize>,
    ready: BTreeSet<usize>,
    waiting: Vec<(usize, Waker)>,
    running: usize,
    error: Option<Error>,
}

impl State {
    fn next(&mut self, resources: &Resources) -> Option<usize> {
        let is_due = |(_, waker): &mut (usize, Waker)| {
            waker.is_woken.load(Ordering::SeqCst) || resources.cancel.is_cancelled()
        };
        self.ready.extend(self.waiting.extract_if(.., is_due).map(|(task, _)| task));
        self.ready.pop_first()
    }
}

impl<W: Fn(usize) -> Result<Option<Waker>> + Sync> Job for Walk<'_, W> {
    /// A thread goes on to a task that its last one freed, as it has that one's result in cache.
    fn step(&self) -> bool {
        let mut state = self.state.lock();
        let mut worked = false;
        while let Some(task) = state.next(self.resources) {
            if worked && !state.ready.is_empty() {
                self.resources.pool.notify();
            }
            worked = true;
            state.running += 1;
            let outcome = MutexGuard::unlocked(&mut state, || guarded(|| (self.work)(task)));
            state.running -= 1;
            match outcome {
                Err(error) => error.keep_in(&mut state.error),
                Ok(Some(waker)) => state.waiting.push((task, waker)),
                Ok(None) => {
                    for &follower in &self.dag.followers[task] {
                        state.needs[follower] -= 1;
                        if state.needs[follower] == 0 {
                            state.ready.insert(follower);
                        }
                    }
                }
            }
            if state.error.is_some() {
                state.ready.clear();
                state.waiting.clear();
            }
        }
        if worked && state.running == 0 {
            self.resources.pool.notify();
        }
        worked
    }

    fn exhausted(&self) -> bool {
        let state = self.state.lock();
        state.running == 0 && state.ready.is_empty() && state.waiting.is_empty()
    }
}
