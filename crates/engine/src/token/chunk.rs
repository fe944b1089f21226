//! The storage behind batches, and its reuse.
//!
//! A chunk of tokens that own nothing goes to a spare list when its last batch is dropped, so a
//! stream in its steady state allocates nothing. Each thread keeps the few that it dropped last,
//! which are still in its cache. The rest are shared, for chunks that one thread fills and another
//! empties.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Token;
use super::column::Column;

const SMALLEST: usize = 256;
const LINE: usize = 64;
/// The chunks that a thread keeps to itself, and the largest of them.
const OWN: usize = 16;
const OWN_BYTES: usize = 256 << 10;
const SHARED_BYTES: usize = 64 << 20;

pub(super) struct Chunk<T> {
    pub(super) items: Vec<T>,
    /// Set if it is to be reused.
    pub(super) class: Option<Class>,
}

/// Chunks of one class can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Class {
    bytes: usize,
    item: TypeId,
}

type Spare = (Class, Arc<dyn Column>);

thread_local!(static KEPT: RefCell<Vec<Spare>> = RefCell::new(Vec::with_capacity(OWN)));
static SHARED: Mutex<(Vec<Spare>, usize)> = Mutex::new((Vec::new(), 0));

impl<T: Token> Chunk<T> {
    /// A chunk that nobody else has, with room for `len` items. It may hold stale ones.
    pub(super) fn obtain(len: usize) -> Arc<Self> {
        if std::mem::needs_drop::<T>() || size_of::<T>() == 0 {
            return Arc::new(Chunk { items: Vec::with_capacity(len), class: None });
        }
        let bytes = (len * size_of::<T>()).max(SMALLEST).next_power_of_two();
        let class = Class { bytes, item: TypeId::of::<T>() };
        match spare(class) {
            Some(chunk) => {
                let chunk: Arc<dyn Any + Send + Sync> = chunk;
                chunk.downcast().expect("a class has one type")
            }
            None => {
                let items = Vec::with_capacity((bytes + bytes / 8 + LINE) / size_of::<T>());
                Arc::new(Chunk { items, class: Some(class) })
            }
        }
    }

    /// Makes `len` items of no particular value, and says where they start. That is on a cache
    /// line, with room before it for a reader to put the end of the previous batch.
    pub(super) fn span(&mut self, len: usize, filler: &T) -> usize {
        let start = self.class.map_or(0, |class| {
            let base = self.items.as_ptr().addr();
            ((base + class.bytes / 8).next_multiple_of(LINE) - base) / size_of::<T>()
        });
        if self.items.len() < start + len {
            self.items.resize(start + len, filler.clone());
        }
        start
    }
}

fn spare(class: Class) -> Option<Arc<dyn Column>> {
    let newest = |spares: &mut Vec<Spare>| {
        spares.iter().rposition(|spare| spare.0 == class).map(|at| spares.remove(at).1)
    };
    KEPT.try_with(|kept| newest(&mut kept.borrow_mut())).ok().flatten().or_else(|| {
        let (spares, bytes) = &mut *SHARED.lock();
        newest(spares).inspect(|_| *bytes -= class.bytes)
    })
}

/// Takes a chunk that nobody else has.
pub(super) fn recycle(class: Class, chunk: Arc<dyn Column>) {
    if class.bytes > OWN_BYTES {
        return share(std::iter::once((class, chunk)));
    }
    // A thread that is ending just frees it.
    let _ = KEPT.try_with(|kept| {
        let mut kept = kept.borrow_mut();
        if kept.len() == OWN {
            share(kept.drain(..OWN / 2));
        }
        kept.push((class, chunk));
    });
}

fn share(more: impl Iterator<Item = Spare>) {
    let (spares, bytes) = &mut *SHARED.lock();
    spares.extend(more.inspect(|spare| *bytes += spare.0.bytes));
    while *bytes > SHARED_BYTES {
        *bytes -= spares.remove(0).0.bytes;
    }
}
