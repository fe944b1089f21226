//! Stopping a run from outside.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::Waker;

/// A handle that stops a run promptly, from any thread.
#[derive(Clone, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Arc<Cancel>>,
    live: Arc<Live>,
}

/// The regions that have live sources. They may be asleep, so they must be told.
#[derive(Default)]
struct Live {
    wakers: Mutex<Vec<Weak<Waker>>>,
    is_draining: AtomicBool,
}

impl Cancel {
    /// Asks the run to stop.
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::SeqCst);
        self.wake();
    }

    /// What Ctrl-C does. The first time, it ends live sources as the end of their input would, so
    /// that the graph drains. Without any, or after that, it cancels. Says whether it cancelled.
    pub fn interrupt(&self) -> bool {
        let drains = !self.live.is_draining.swap(true, Ordering::SeqCst) && self.wake();
        if !drains {
            self.cancel();
        }
        !drains
    }

    /// Whether the run has been asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst) || self.parent.as_ref().is_some_and(|p| p.is_cancelled())
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.live.is_draining.load(Ordering::SeqCst)
    }

    /// A handle that stops with this one, but can also stop alone.
    pub(crate) fn child(&self) -> Cancel {
        let (parent, live) = (Some(Arc::new(self.clone())), Arc::clone(&self.live));
        Cancel { flag: Arc::default(), parent, live }
    }

    /// Has `waker` called on an interrupt, until the result is dropped.
    pub(crate) fn listen(&self, waker: &Waker) -> Arc<Waker> {
        let waker = Arc::new(waker.clone());
        self.live.wakers.lock().push(Arc::downgrade(&waker));
        waker.wake();
        waker
    }

    /// Says whether anyone was listening.
    fn wake(&self) -> bool {
        let mut wakers = self.live.wakers.lock();
        wakers.retain(|waker| waker.upgrade().inspect(|waker| waker.wake()).is_some());
        !wakers.is_empty()
    }
}
