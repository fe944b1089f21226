//! Work that threads share, and whose results are used in order.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tidemill_engine::{Resources, Result};

/// Calls `work` on each piece, and `take` on each result as soon as those before it are taken.
pub(super) fn in_order<R: Send>(
    resources: &Resources,
    count: usize,
    work: impl Fn(usize) -> Result<R> + Sync,
    take: impl FnMut(R) -> Result<()> + Send,
) -> Result<()> {
    let queue = Mutex::new((0, BTreeMap::new(), take));
    share(resources, count, &|piece| {
        let result = work(piece)?;
        let (next, waiting, take) = &mut *queue.lock();
        waiting.insert(piece, result);
        while let Some(result) = waiting.remove(next) {
            take(result)?;
            *next += 1;
        }
        Ok(())
    })
}

/// The results of `work` on each piece.
pub fn gathered<R: Send>(
    resources: &Resources,
    count: usize,
    work: impl Fn(usize) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let results: Vec<_> = (0..count).map(|_| Mutex::new(None)).collect();
    share(resources, count, &|piece| work(piece).map(|done| *results[piece].lock() = Some(done)))?;
    Ok(results.into_iter().filter_map(Mutex::into_inner).collect())
}

/// One copy of the pool's code serves all callers.
pub(crate) fn share(
    resources: &Resources,
    count: usize,
    work: &(dyn Fn(usize) -> Result<()> + Sync),
) -> Result<()> {
    resources.split(0..count, work)
}
