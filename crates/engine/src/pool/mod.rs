//! The one pool, which owns every thread.
//!
//! All parallelism is a [`Job`]: the units of a graph, the firings of a region, the bands of an
//! image. The thread that has a job lends it to the pool and works on it too.
//!
//! - An idle worker takes from the *oldest* job that has work. So a batch of images gives each
//!   worker an image, and workers share the bands of one only when no other is to be had.
//! - An owner that must wait helps only jobs *newer* than its own, which bounds its stack. No
//!   waits can form a cycle: a piece waits only for pieces that began after it, and is buried
//!   only under pieces that began after it.

#[cfg(test)]
mod model;
mod protocol;

pub(crate) use protocol::{Job, Pool};

/// The locks and threads of `protocol`. `model` compiles the same file with others.
mod sync {
    pub(super) use std::thread::{Builder, JoinHandle};

    pub(super) use parking_lot::{Condvar, Mutex, MutexGuard};
}
