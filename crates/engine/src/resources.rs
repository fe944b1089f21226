//! The threads and memory that an actor may ask for.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use tidemill_expr::Name;

use crate::Cancel;
use crate::error::{Cause, Error, Result};
use crate::memory::{Buffer, Memory, Reservation};
use crate::pool::{Job, Pool};
use crate::trace::Trace;

/// The threads and memory of a run. Actors start no threads: they ask here to have work split.
#[derive(Clone)]
pub struct Resources {
    pub(crate) pool: Arc<Pool>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) cancel: Cancel,
    /// Whether work must stay on one thread, to need the least memory.
    pub(crate) alone: bool,
    /// Where to record the help that other threads give, and under what name.
    pub(crate) trace: Option<(Arc<Trace>, Name)>,
}

impl Resources {
    /// `threads` threads, the caller's among them, and at most `memory` bytes of tokens.
    pub fn new(threads: usize, memory: usize) -> std::io::Result<Self> {
        let pool = Arc::new(Pool::new(threads)?);
        let memory = Memory::new(memory);
        Ok(Resources { pool, memory, cancel: Cancel::default(), alone: false, trace: None })
    }

    /// The same resources, for work that can be cancelled without cancelling the rest.
    pub(crate) fn child(&self) -> Self {
        Resources { cancel: self.cancel.child(), ..self.clone() }
    }

    /// How many threads there are. No result may depend on it.
    pub fn threads(&self) -> usize {
        if self.alone { 1 } else { self.pool.threads() }
    }

    /// How many of them can run at the same moment, as far as the system says.
    pub(crate) fn cores(&self) -> usize {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(usize::MAX, usize::from));
        if self.threads() <= 2 { self.threads() } else { self.threads().min(*CORES).max(2) }
    }

    /// Whether a thread is free to help just now, for work that costs more when it is split. No
    /// result may depend on it.
    pub fn has_idle_threads(&self) -> bool {
        !self.alone && self.pool.has_idle()
    }

    /// `len` bytes of no particular value, counted against the memory limit.
    pub fn buffer(&self, len: usize) -> Result<Buffer> {
        self.memory.buffer(len)
    }

    /// Counts memory that the actor allocates itself against the limit.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        self.memory.reserve(bytes)
    }

    /// The bytes that the whole run may use.
    pub fn memory_limit(&self) -> usize {
        self.memory.limit()
    }

    /// Fails if the run is ending. Long loops call this now and then.
    pub fn keep_going(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(Error::caused(Cause::Cancelled, "interrupted", "the run was interrupted"));
        }
        Ok(())
    }

    /// Calls `work` on each piece, on this thread and on any that is idle. Pieces start in order.
    /// After an error no more start, and the error of the earliest piece is returned.
    pub fn split<P: Send>(
        &self,
        pieces: impl IntoIterator<Item = P, IntoIter: Send>,
        work: impl Fn(P) -> Result<()> + Sync,
    ) -> Result<()> {
        self.split_with(pieces, || Ok(()), |(), piece| work(piece)).map(drop)
    }

    /// As [`split`](Self::split), with a state for each thread that takes part. Returns those
    /// states. Which pieces a state saw differs from run to run.
    pub fn split_with<P: Send, S: Send>(
        &self,
        pieces: impl IntoIterator<Item = P, IntoIter: Send>,
        start: impl Fn() -> Result<S> + Sync,
        work: impl Fn(&mut S, P) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let pieces = pieces.into_iter();
        let alone = self.threads() == 1 || pieces.size_hint().1.is_some_and(|most| most <= 1);
        let work = |state: &mut Option<S>, piece: P| {
            self.keep_going()?;
            let _span = self.trace.as_ref().map(|(trace, name)| trace.span(name, "piece", None));
            match state {
                Some(state) => work(state, piece),
                None => work(state.insert(start()?), piece),
            }
        };
        let queue = Queue { pieces: Some(pieces.enumerate()), states: Vec::new(), error: None };
        let split = Split { queue: Mutex::new(queue), work };
        if alone {
            split.step();
        } else {
            self.pool.drive(&split);
        }
        let Queue { states, error, .. } = split.queue.into_inner();
        error.map_or(Ok(states), |(_, error)| Err(error))
    }
}

/// Runs an actor's code, turning a panic into an error.
pub(crate) fn guarded<T>(code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| Err(Error::from_panic(&*payload)))
}

struct Split<I, S, W> {
    queue: Mutex<Queue<I, S>>,
    work: W,
}

struct Queue<I, S> {
    pieces: Option<I>,
    states: Vec<S>,
    error: Option<(usize, Error)>,
}

impl<P, I, S, W> Job for Split<I, S, W>
where
    I: Iterator<Item = (usize, P)> + Send,
    S: Send,
    W: Fn(&mut Option<S>, P) -> Result<()> + Sync,
{
    /// A thread stays until the pieces run out, so that its state stays in its cache.
    fn step(&self) -> bool {
        let (mut state, mut last) = (None, None);
        let outcome = guarded(|| {
            loop {
                let next = self.queue.lock().pieces.as_mut().and_then(Iterator::next);
                let Some((index, piece)) = next else { return Ok(()) };
                last = Some(index);
                (self.work)(&mut state, piece)?;
            }
        });
        let mut queue = self.queue.lock();
        queue.pieces = None;
        queue.states.extend(state);
        let index = last.unwrap_or(0);
        if let Err(error) = outcome
            && queue.error.as_ref().is_none_or(|(earliest, _)| index < *earliest)
        {
            queue.error = Some((index, error));
        }
        last.is_some()
    }

    fn exhausted(&self) -> bool {
        self.queue.lock().pieces.is_none()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// A lost wake-up or a circular wait shows as a hang.
    #[test]
    fn nested_splits_do_every_piece_once() {
        fn spread(resources: &Resources, depth: usize, leaves: &AtomicUsize) -> Result<()> {
            leaves.fetch_add(usize::from(depth == 0), Ordering::Relaxed);
            resources.split(0..3 * depth.min(1), |_| spread(resources, depth - 1, leaves))
        }
        for threads in [1, 2, 3, 16] {
            let (resources, leaves) = (Resources::new(threads, 0).unwrap(), AtomicUsize::new(0));
            (0..200).for_each(|_| spread(&resources, 4, &leaves).unwrap());
            assert_eq!(leaves.into_inner(), 200 * 81);
        }
    }

    #[test]
    fn the_earliest_failure_is_the_one_returned() {
        let resources = Resources::new(4, 0).unwrap();
        for _ in 0..200 {
            let fail = |piece: usize| if piece < 5 { Ok(()) } else { Err(Error::new(piece)) };
            assert_eq!(resources.split(0..50, fail).unwrap_err().to_string(), "5");
        }
    }
}
