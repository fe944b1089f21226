//! Stopping a run from outside.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::Waker;

/// A handle that stops a run promptly, from any thread.
#[derive(Clone, Default)]
pub struct Cancel {
    own: Arc<Own>,
    parent: Option<Arc<Cancel>>,
    /// Those for whose sake it outlasts its parent.
    interest: Option<Arc<Interest>>,
    live: Arc<Live>,
}

#[derive(Default)]
struct Own {
    is_cancelled: AtomicBool,
    is_superseded: AtomicBool,
    /// Each unit of the run that may write holds this, to read.
    writing: RwLock<()>,
}

/// The runs that want the result of a task.
#[derive(Default)]
pub(crate) struct Interest(Mutex<Vec<Weak<Cancel>>>);

impl Interest {
    pub(crate) fn add(&self, run: &Arc<Cancel>) {
        self.0.lock().push(Arc::downgrade(run));
    }

    fn remains(&self) -> bool {
        self.0.lock().iter().filter_map(Weak::upgrade).any(|run| !run.is_cancelled())
    }
}

/// The regions that have live sources. They may be asleep, so they must be told.
#[derive(Default)]
struct Live {
    wakers: Mutex<Vec<Weak<Waker>>>,
    /// Runs that wait for the task of another.
    waiters: Mutex<Vec<Weak<Waker>>>,
    is_draining: AtomicBool,
}

impl Cancel {
    /// Asks the run to stop.
    pub fn cancel(&self) {
        self.own.is_cancelled.store(true, Ordering::SeqCst);
        wake(&self.live.wakers);
        wake(&self.live.waiters);
    }

    /// Asks the run to stop because there is a newer version. It then leaves no half-written file
    /// behind, unless it has read a pipe, which cannot be read again.
    pub fn supersede(&self) {
        self.own.is_superseded.store(true, Ordering::SeqCst);
        self.cancel();
    }

    pub(crate) fn is_superseded(&self) -> bool {
        self.own.is_superseded.load(Ordering::SeqCst)
    }

    /// What Ctrl-C does. The first time, it ends live sources as the end of their input would, so
    /// that the graph drains. Without any, or after that, it cancels. Says whether it cancelled.
    pub fn interrupt(&self) -> bool {
        let drains = !self.live.is_draining.swap(true, Ordering::SeqCst) && wake(&self.live.wakers);
        if !drains {
            self.cancel();
        }
        !drains
    }

    /// Whether the run has been asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.own.is_cancelled.load(Ordering::SeqCst)
            || self.parent.as_ref().is_some_and(|p| p.is_cancelled()) && self.follows_parent()
    }

    /// Once it does, that is final, whoever comes to want the task later.
    #[cold]
    fn follows_parent(&self) -> bool {
        let follows = !self.interest.as_ref().is_some_and(|interest| interest.remains());
        self.own.is_cancelled.fetch_or(follows, Ordering::SeqCst);
        follows
    }

    /// Whether [`interrupt`](Self::interrupt) has been called.
    pub fn is_interrupted(&self) -> bool {
        self.live.is_draining.load(Ordering::SeqCst)
    }

    /// A handle that stops with this one, but can also stop alone.
    #[must_use]
    pub fn child(&self) -> Cancel {
        let (parent, live) = (Some(Arc::new(self.clone())), Arc::clone(&self.live));
        Cancel { own: Arc::default(), parent, interest: None, live }
    }

    /// A handle that stops with this one, but not while another run has an interest.
    pub(crate) fn unless_wanted(&self, interest: &Arc<Interest>) -> Cancel {
        Cancel { interest: Some(Arc::clone(interest)), ..self.child() }
    }

    /// Has [`await_writers`](Self::await_writers) wait until the result is dropped.
    pub(crate) fn writing(&self) -> RwLockReadGuard<'_, ()> {
        self.own.writing.read_recursive()
    }

    /// Waits until a run that has been cancelled can write nothing more.
    pub(crate) fn await_writers(&self) {
        drop(self.own.writing.write());
    }

    /// Has `waker` called on an interrupt, until the result is dropped.
    pub(crate) fn listen(&self, waker: &Waker) -> Arc<Waker> {
        let waker = Arc::new(waker.clone());
        self.live.wakers.lock().push(Arc::downgrade(&waker));
        waker.wake();
        waker
    }

    /// Has `waker` called on a cancellation, until it is dropped.
    pub(crate) fn tell(&self, waker: &Arc<Waker>) {
        let mut waiters = self.live.waiters.lock();
        waiters.retain(|waiter| waiter.strong_count() > 0);
        waiters.push(Arc::downgrade(waker));
    }
}

/// Says whether anyone was listening.
fn wake(wakers: &Mutex<Vec<Weak<Waker>>>) -> bool {
    let mut wakers = wakers.lock();
    wakers.retain(|waker| waker.upgrade().inspect(|waker| waker.wake()).is_some());
    !wakers.is_empty()
}
