//! How threads find work, sleep and wake.
//!
//! Nobody spins. A thread notes `epoch`, looks for work, and sleeps only if `epoch` is still the
//! same under the lock. Whatever makes work available or ends a job moves `epoch` afterwards, so
//! no wake-up is lost. For one more piece only one sleeper is woken: the last to have gone to sleep
//! of those that may do it. More threads than cores then cost little, as the others stay asleep.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::sync::{Builder, Condvar, JoinHandle, Mutex, MutexGuard};

/// Work that several threads can share.
pub(crate) trait Job: Sync {
    /// Does one piece, if one is ready, and says whether it did. It must not unwind.
    fn step(&self) -> bool;

    /// Whether there will never be another piece to start.
    fn exhausted(&self) -> bool;
}

pub(crate) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    loans: Vec<Loan>,
    loans_made: u64,
    epoch: u64,
    /// Threads that have found no work, or have yet to look.
    idle: usize,
    /// Those that nobody has woken yet, latest last, each with the job after which it may help.
    sleepers: Vec<(u64, Arc<Condvar>)>,
    closing: bool,
}

struct Loan {
    id: u64,
    job: &'static dyn Job,
    /// Threads other than the owner that are inside `job`.
    helpers: usize,
    /// Whether helpers may still enter.
    open: bool,
}

/// Deep enough for graphs that nest as far as the language allows.
const STACK_BYTES: usize = 16 << 20;

impl Pool {
    /// A pool of `threads`, counting the one that calls [`drive`](Self::drive).
    pub(crate) fn new(threads: usize) -> std::io::Result<Self> {
        let mut pool = Pool { shared: Arc::default(), workers: Vec::new() };
        for number in 1..threads {
            let shared = Arc::clone(&pool.shared);
            let builder = Builder::new().name(format!("worker {number}"));
            shared.state.lock().idle += 1;
            let work = move || {
                let mut state = shared.state.lock();
                state.idle -= 1;
                shared.work_until(state, None, 0, |state| state.closing);
            };
            pool.workers.push(builder.stack_size(STACK_BYTES).spawn(work)?);
        }
        Ok(pool)
    }

    pub(crate) fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// Whether some worker has nothing to do just now.
    pub(crate) fn has_idle(&self) -> bool {
        self.shared.state.lock().idle > 0
    }

    /// Tells sleepers that a job has new work, or is exhausted.
    pub(crate) fn notify(&self) {
        self.shared.state.lock().advance();
    }

    /// Tells one sleeper that `job` has a piece ready. If it has others, whoever takes that one
    /// must say so in turn.
    pub(crate) fn nudge(&self, job: &dyn Job) {
        let mut state = self.shared.state.lock();
        state.epoch += 1;
        let loan = state.loans.iter().find(|loan| std::ptr::addr_eq(loan.job, job));
        let sleeper = loan.and_then(|loan| state.sleepers.iter().rposition(|s| s.0 <= loan.id));
        if let Some((_, woken)) = sleeper.map(|at| state.sleepers.remove(at)) {
            drop(state);
            woken.notify_all();
        }
    }

    /// Works on `job`, with any thread that is free, until all its pieces have ended.
    pub(crate) fn drive(&self, job: &dyn Job) {
        #[allow(unsafe_code)]
        // SAFETY: only the lifetime changes. The reference leaves `loans` only for a thread that
        // is counted in `helpers` while it holds it, and `Recall`, which also runs on unwinding,
        // waits for that count to reach zero and removes the loan before this borrow ends.
        let lent = unsafe { std::mem::transmute::<&dyn Job, &'static dyn Job>(job) };
        let mut state = self.shared.state.lock();
        state.loans_made += 1;
        let id = state.loans_made;
        state.loans.push(Loan { id, job: lent, helpers: 0, open: true });
        let _recall = Recall { shared: &self.shared, id };
        state.advance();
        self.shared.work_until(state, Some(job), id, |_| false);
    }
}

/// Takes a job back from the pool.
struct Recall<'a> {
    shared: &'a Shared,
    id: u64,
}

impl Drop for Recall<'_> {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.loan(self.id).open = false;
        self.shared.work_until(state, None, self.id, |state| state.loan(self.id).helpers == 0);
        self.shared.state.lock().loans.retain(|loan| loan.id != self.id);
    }
}

impl State {
    fn advance(&mut self) {
        self.epoch += 1;
        for (_, woken) in self.sleepers.drain(..) {
            woken.notify_all();
        }
    }

    fn loan(&mut self, id: u64) -> &mut Loan {
        self.loans.iter_mut().find(|loan| loan.id == id).expect("a loan outlives its users")
    }
}

impl Shared {
    /// Works on `own` and on the jobs newer than `after`, until `own` is exhausted or `done`.
    fn work_until(
        &self,
        mut state: MutexGuard<'_, State>,
        own: Option<&dyn Job>,
        after: u64,
        done: impl Fn(&mut State) -> bool,
    ) {
        let mut woken: Option<Arc<Condvar>> = None;
        while !done(&mut state) {
            let epoch = state.epoch;
            if let Some(job) = own {
                let exhausted = MutexGuard::unlocked(&mut state, || {
                    while job.step() {}
                    job.exhausted()
                });
                if exhausted {
                    return;
                }
            }
            if !self.help(&mut state, after) && state.epoch == epoch {
                let woken = woken.get_or_insert_default();
                state.sleepers.push((after, Arc::clone(woken)));
                state.idle += 1;
                woken.wait(&mut state);
                // A wake-up that was meant for an earlier sleep may come late.
                state.sleepers.retain(|(_, other)| !Arc::ptr_eq(other, woken));
                state.idle -= 1;
            }
        }
    }

    /// Does one piece of the oldest job newer than `after` that has one.
    fn help(&self, state: &mut MutexGuard<'_, State>, mut after: u64) -> bool {
        while let Some(loan) = state.loans.iter_mut().find(|loan| loan.open && loan.id > after) {
            loan.helpers += 1;
            after = loan.id;
            let job = loan.job;
            let worked = MutexGuard::unlocked(state, move || {
                // Actors' panics are caught further in. One of our own would leave the owner
                // waiting for ever, with the job in no known state.
                catch_unwind(AssertUnwindSafe(|| job.step()))
                    .unwrap_or_else(|_| std::process::abort())
            });
            let loan = state.loan(after);
            loan.helpers -= 1;
            if !loan.open && loan.helpers == 0 {
                state.advance();
            }
            if worked {
                return true;
            }
        }
        false
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.state.lock().closing = true;
        self.notify();
        for worker in self.workers.drain(..) {
            // Jobs do not unwind, so there is no panic to pass on.
            let _ = worker.join();
        }
    }
}
