//! Large buffers: counted against the memory limit, and reused.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use memmap2::MmapMut;
use parking_lot::Mutex;

use crate::error::{Cause, Error, Result};
use crate::values::Memo;

/// From this size on, a buffer is mapped and kept for reuse. Below it the allocator does as well.
const LARGE: usize = 256 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// The memory that a run may use for tokens.
pub(crate) struct Memory {
    limit: usize,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    peak: usize,
    /// Oldest first.
    spare: Vec<MmapMut>,
    /// Holds results that give way to anything else.
    memo: Weak<Memo>,
}

impl Memory {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Memory { limit, ledger: Mutex::default() })
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn peak(&self) -> usize {
        self.ledger.lock().peak
    }

    pub(crate) fn evict_from(&self, memo: &Arc<Memo>) {
        self.ledger.lock().memo = Arc::downgrade(memo);
    }

    /// Counts `bytes` against the limit until the result is dropped.
    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation> {
        loop {
            let refusal = match self.try_reserve(bytes) {
                Err(refusal) if bytes <= self.limit => refusal,
                outcome => return outcome,
            };
            let memo = self.ledger.lock().memo.upgrade();
            if !memo.ok_or(refusal)?.evict() {
                // Another thread may have made room meanwhile.
                return self.try_reserve(bytes);
            }
        }
    }

    fn try_reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation> {
        let mut ledger = self.ledger.lock();
        let Some(used) = ledger.used.checked_add(bytes).filter(|used| *used <= self.limit) else {
            let [more, used, limit] = [bytes, ledger.used, self.limit].map(megabytes);
            let message = format!("needs {more} on top of {used} in use, but the limit is {limit}");
            let error = Error::caused(Cause::Memory, "out-of-memory", message);
            return Err(error.help("raise the limit with `--memory`"));
        };
        ledger.used = used;
        ledger.peak = ledger.peak.max(used);
        Ok(Reservation { memory: Arc::clone(self), bytes })
    }

    pub(crate) fn buffer(self: &Arc<Self>, len: usize) -> Result<Buffer> {
        let reservation = self.reserve(len)?;
        let storage = if len < LARGE {
            Storage::Small(vec![Line([0; 64]); len.div_ceil(64)])
        } else {
            Storage::Large(self.map(len)?)
        };
        Ok(Buffer { storage, len, reservation })
    }

    /// Touching fresh pages costs more than most filters do, so a spare mapping is best.
    fn map(&self, len: usize) -> Result<MmapMut> {
        let granule = if len < HUGE_PAGE / 2 { LARGE } else { HUGE_PAGE };
        let size = len.next_multiple_of(granule);
        let mut ledger = self.ledger.lock();
        // The newest is the likeliest to be in cache.
        let fits = |map: &MmapMut| (size..=size + size / 4).contains(&map.len());
        if let Some(index) = ledger.spare.iter().rposition(fits) {
            return Ok(ledger.spare.remove(index));
        }
        // Spares of sizes that nobody asks for must not pile up.
        let allowed = ledger.peak.min(self.limit - ledger.used);
        let mut spare: usize = ledger.spare.iter().map(|map| map.len()).sum();
        while spare > allowed {
            spare -= ledger.spare.remove(0).len();
        }
        drop(ledger);
        let map = MmapMut::map_anon(size).map_err(|error| {
            let message = format!("the system refused {}: {error}", megabytes(size));
            Error::caused(Cause::Memory, "out-of-memory", message)
        })?;
        // Only a hint: the mapping works without it.
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(map)
    }
}

fn megabytes(bytes: usize) -> String {
    if bytes < 100_000 { format!("{bytes} B") } else { format!("{:.1} MB", bytes as f64 / 1e6) }
}

/// Bytes that count against the memory limit until this is dropped.
pub struct Reservation {
    memory: Arc<Memory>,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.memory.ledger.lock().used -= self.bytes;
    }
}

/// Bytes aligned to a cache line. They start as whatever an earlier user left in them.
pub struct Buffer {
    storage: Storage,
    len: usize,
    reservation: Reservation,
}

enum Storage {
    Small(Vec<Line>),
    Large(MmapMut),
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.storage {
            Storage::Small(lines) => &bytemuck::cast_slice(lines)[..self.len],
            Storage::Large(map) => &map[..self.len],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.storage {
            Storage::Small(lines) => &mut bytemuck::cast_slice_mut(lines)[..self.len],
            Storage::Large(map) => &mut map[..self.len],
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Storage::Large(map) =
            std::mem::replace(&mut self.storage, Storage::Small(Vec::new()))
        {
            self.reservation.memory.ledger.lock().spare.push(map);
        }
    }
}
