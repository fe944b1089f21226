//! The pool's own source, run by Shuttle under thousands of interleavings.
//!
//! No thread wakes there without a cause, so a lost wake-up is a deadlock, which Shuttle reports.

#[allow(dead_code, clippy::duplicate_mod)]
#[path = "../protocol.rs"]
mod protocol;
mod sync;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use protocol::{Job, Pool};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::Barrier;
use shuttle::{Config, Runner, thread};
use sync::Mutex;

const RUNS: usize = 1000;

/// Runs `scenario` on pools of each size, and shuts them down.
fn explore(threads: &[usize], scenario: fn(&Arc<Pool>)) {
    for &threads in threads {
        let run = move || scenario(&Arc::new(Pool::new(threads).unwrap()));
        // The second holds one thread back for long, which chance alone seldom does.
        Runner::new(RandomScheduler::new_from_seed(1, RUNS), Config::new()).run(run);
        Runner::new(PctScheduler::new_from_seed(1, 3, RUNS), Config::new()).run(run);
    }
}

#[derive(Default)]
struct Tally {
    ready: usize,
    /// Pieces that have yet to become ready.
    promised: usize,
    ended: usize,
    /// Threads that are in a call to the job.
    inside: usize,
    is_retired: bool,
    is_used_late: bool,
}

/// A job whose pieces all do `work`.
struct Pieces {
    tally: Mutex<Tally>,
    work: Box<dyn Fn(&Pieces) + Send + Sync>,
}

impl Pieces {
    fn new(ready: usize, promised: usize, work: impl Fn(&Pieces) + Send + Sync + 'static) -> Self {
        let job = Pieces { tally: Mutex::default(), work: Box::new(work) };
        *job.tally.lock() = Tally { ready, promised, ..Tally::default() };
        job
    }

    /// Makes a promised piece ready, if there is one. The last also ends the wait for more.
    fn release(&self, pool: &Pool) {
        let mut tally = self.tally.lock();
        if tally.promised > 0 {
            (tally.promised, tally.ready) = (tally.promised - 1, tally.ready + 1);
            let is_last = tally.promised == 0;
            drop(tally);
            pool.nudge(self);
            if is_last {
                pool.notify();
            }
        }
    }

    /// Drives it, and checks that `pieces` have ended by then and that the pool has let go.
    fn finish(&self, pool: &Pool, pieces: usize) {
        pool.drive(self);
        let mut tally = self.tally.lock();
        tally.is_retired = true;
        let found = (tally.ended, tally.inside);
        drop(tally);
        // Gives a thread that still held the job the chance to call it.
        pool.notify();
        thread::yield_now();
        let is_used_late = self.tally.lock().is_used_late;
        assert_eq!((found, is_used_late), ((pieces, 0), false));
    }
}

impl Job for Pieces {
    fn step(&self) -> bool {
        let mut tally = self.tally.lock();
        let taken = tally.ready.min(1);
        tally.is_used_late |= tally.is_retired;
        (tally.ready, tally.inside) = (tally.ready - taken, tally.inside + 1);
        drop(tally);
        (0..taken).for_each(|_| (self.work)(self));
        let mut tally = self.tally.lock();
        (tally.ended, tally.inside) = (tally.ended + taken, tally.inside - 1);
        taken > 0
    }

    fn exhausted(&self) -> bool {
        let tally = self.tally.lock();
        tally.ready + tally.promised == 0
    }
}

#[test]
fn a_pool_shuts_down_even_while_its_workers_start() {
    explore(&[2, 4], |pool| assert!(pool.threads() > 1));
}

#[test]
fn every_piece_ends_before_drive_returns() {
    explore(&[2, 3], |pool| (0..3).for_each(|n| Pieces::new(n, 0, |_| {}).finish(pool, n)));
}

#[test]
fn a_new_job_wakes_every_worker() {
    explore(&[2, 3], |pool| {
        for _ in 0..2 {
            let all = Barrier::new(pool.threads());
            let meet = move |_: &Pieces| _ = all.wait();
            Pieces::new(pool.threads(), 0, meet).finish(pool, pool.threads());
        }
    });
}

#[test]
fn a_piece_can_make_the_next_ready() {
    explore(&[2, 3], |pool| {
        let own = Arc::clone(pool);
        Pieces::new(1, 3, move |job| job.release(&own)).finish(pool, 4);
    });
}

#[test]
fn a_nudge_brings_a_second_thread() {
    explore(&[2, 3], |pool| {
        let (own, both, is_first) = (Arc::clone(pool), Barrier::new(2), AtomicBool::new(true));
        let meet = move |job: &Pieces| {
            // Whoever comes first lets one more piece go, and waits for a thread to take it.
            if is_first.fetch_xor(true, SeqCst) {
                job.release(&own);
            }
            if both.wait().is_leader() {
                job.release(&own);
            }
        };
        Pieces::new(1, 3, meet).finish(pool, 4);
    });
}

#[test]
fn jobs_nest() {
    fn spread(pool: &Arc<Pool>, depth: usize) {
        let own = Arc::clone(pool);
        let work = move |_: &Pieces| (0..depth.min(1)).for_each(|_| spread(&own, depth - 1));
        Pieces::new(2, 0, work).finish(pool, 2);
    }
    explore(&[2, 3], |pool| spread(pool, 2));
}

#[test]
fn a_thread_outside_the_pool_can_wake_it() {
    explore(&[1, 2, 3], |pool| {
        let job = Pieces::new(0, 2, |_| {});
        thread::scope(|scope| {
            scope.spawn(|| (0..2).for_each(|_| job.release(pool)));
            job.finish(pool, 2);
        });
    });
}

#[test]
fn two_threads_can_drive_at_once() {
    explore(&[1, 2], |pool| {
        let (own, waiting) = (Arc::clone(pool), Arc::new(Pieces::new(0, 2, |_| {})));
        let fed = Arc::clone(&waiting);
        thread::scope(|scope| {
            scope.spawn(|| Pieces::new(2, 0, move |_| fed.release(&own)).finish(pool, 2));
            waiting.finish(pool, 2);
        });
    });
}
