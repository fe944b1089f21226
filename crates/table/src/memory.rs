//! Counts Arrow's buffers against the memory limit, each once, for as long as it lives.

use std::fmt;

use arrow_array::RecordBatch;
use arrow_buffer::{MemoryPool, MemoryReservation};
use parking_lot::Mutex;
use tidemill_engine::{Error, Reservation, Resources, Result};

/// Counts the buffers of `batch`. An actor that makes many batches calls this on each, so that it
/// stops at the limit and not after its last.
pub(crate) fn claim(resources: &Resources, batch: &RecordBatch) -> Result<()> {
    let pool = Pool { resources, refusal: Mutex::new(None) };
    batch.claim(&pool);
    pool.refusal.into_inner().map_or(Ok(()), Err)
}

/// Arrow's pools cannot refuse, so this one keeps the refusal for later.
struct Pool<'a> {
    resources: &'a Resources,
    refusal: Mutex<Option<Error>>,
}

struct Held {
    bytes: usize,
    _reservation: Option<Reservation>,
}

impl MemoryPool for Pool<'_> {
    fn reserve(&self, bytes: usize) -> Box<dyn MemoryReservation> {
        let reserved = self.resources.reserve(bytes);
        let _reservation = reserved.map_err(|error| *self.refusal.lock() = Some(error)).ok();
        Box::new(Held { bytes, _reservation })
    }

    fn available(&self) -> isize {
        isize::MAX
    }

    fn used(&self) -> usize {
        0
    }

    fn capacity(&self) -> usize {
        self.resources.memory_limit()
    }
}

impl MemoryReservation for Held {
    fn size(&self) -> usize {
        self.bytes
    }

    /// The next table that holds the buffer counts it afresh.
    fn resize(&mut self, bytes: usize) {
        self.bytes = bytes;
    }
}

impl fmt::Debug for Pool<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the run's memory")
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes)
    }
}
