//! The tokens that wait on an edge.

use std::collections::VecDeque;

use crate::{Batch, Result};

/// Past so many batches, small ones are joined, so that a few tokens do not each hold a chunk.
const LONG: usize = 4;
const SMALL_BYTES: usize = 4 << 10;

/// Batches in order. They start with a *history* of tokens that have been taken, or that stand
/// for those, and that the reader is shown again.
#[derive(Clone, Default)]
pub(crate) struct Queue {
    batches: VecDeque<Batch>,
    /// History included.
    len: u64,
    history: u64,
    /// How many batches have facts or holes.
    marked: usize,
    /// Tokens yet to come that nobody wants.
    unwanted: u64,
    /// No more tokens will come.
    pub(crate) closed: bool,
}

impl Queue {
    /// Empties it. It will keep `history` tokens, and drop the first `unwanted` that come.
    pub(crate) fn reset(&mut self, history: u64, unwanted: u64) {
        self.batches.clear();
        (self.len, self.marked, self.closed) = (0, 0, false);
        (self.history, self.unwanted) = (history, unwanted);
    }

    /// The tokens that can be taken.
    #[inline]
    pub(crate) fn available(&self) -> u64 {
        self.len.saturating_sub(self.history)
    }

    /// Whether no token has facts or is a hole.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        self.marked == 0
    }

    pub(crate) fn front(&self) -> Option<&Batch> {
        self.batches.front()
    }

    #[inline]
    pub(crate) fn push(&mut self, mut batch: Batch) {
        if self.unwanted > 0 {
            let dropped = self.unwanted.min(batch.len() as u64);
            batch.advance(dropped as usize);
            self.unwanted -= dropped;
        }
        if batch.is_empty() {
            return;
        }
        self.len += batch.len() as u64;
        self.marked += usize::from(!batch.is_plain());
        if self.batches.len() >= LONG && self.is_plain() && batch.bytes() <= SMALL_BYTES {
            if self.batches.back_mut().is_some_and(|last| last.append(&batch)) {
                return;
            }
            batch.detach();
        }
        self.batches.push_back(batch);
    }

    /// How many tokens are best taken at once: at least `least` and about `most`, if they are
    /// there. It ends where a batch does, so that little is copied and all share their facts.
    #[inline]
    pub(crate) fn reach(&self, least: u64, most: u64) -> u64 {
        if self.batches.len() == 1 {
            return self.available();
        }
        let has_holes = || self.batches.iter().any(Batch::is_hole);
        let enough = self.history + if self.is_plain() { least.max(most / 4).max(1) } else { 1 };
        let mut end = 0;
        for len in self.batches.iter().map(|batch| batch.len() as u64) {
            // Small batches cost less to copy than to take one by one.
            let is_small = self.is_plain() && len < most / 4 && end + len <= self.history + most;
            if end >= enough && !is_small {
                break;
            }
            end += len;
        }
        let end = end.saturating_sub(self.history);
        let is_spoiled = !self.is_plain() && self.history > 0 && has_holes();
        if is_spoiled { least } else { end.max(least) }.min(self.available())
    }

    /// The history and the next `count` tokens, as one batch.
    #[inline]
    pub(crate) fn peek(&mut self, count: u64) -> Result<Batch> {
        let total = (self.history + count) as usize;
        match self.batches.front() {
            Some(front) if front.len() >= total => Ok(front.part(0..total)),
            _ if total == 0 || !self.is_plain() => Batch::join(self.parts(total)),
            _ => self.gather(total).map(|()| self.batches[0].part(0..total)),
        }
    }

    /// As `peek`, and then `skip`. The caller is the only owner of the batch where that can be.
    #[inline]
    pub(crate) fn take(&mut self, count: u64) -> Result<Batch> {
        let is_whole = |front: &mut Batch| self.history == 0 && front.len() as u64 == count;
        if let Some(front) = self.batches.pop_front_if(is_whole) {
            self.len -= count;
            self.marked -= usize::from(!front.is_plain());
            return Ok(front);
        }
        self.peek(count).inspect(|_| self.skip(count))
    }

    #[inline]
    pub(crate) fn skip(&mut self, count: u64) {
        self.len -= count;
        let mut left = count as usize;
        while let Some(front) = self.batches.pop_front_if(|front| front.len() <= left) {
            left -= front.len();
            self.marked -= usize::from(!front.is_plain());
        }
        if left > 0 {
            self.batches[0].advance(left);
        }
    }

    /// Gives `other` the history and the next `count` tokens, and then skips those.
    pub(crate) fn lend(&mut self, count: u64, other: &mut Queue) {
        self.parts((self.history + count) as usize).for_each(|part| other.push(part));
        self.skip(count);
    }

    /// Takes all its batches.
    pub(crate) fn drain(&mut self) -> impl Iterator<Item = Batch> {
        (self.len, self.marked) = (0, 0);
        self.batches.drain(..)
    }

    fn parts(&self, total: usize) -> impl Iterator<Item = Batch> + Clone {
        self.batches.iter().scan(total, |left, batch| {
            let taken = batch.len().min(*left);
            *left -= taken;
            (taken > 0).then(|| batch.part(0..taken))
        })
    }

    /// Makes the first batch hold at least `total` tokens. Mostly a few are left over from one
    /// batch, and fit in the room before the next.
    fn gather(&mut self, total: usize) -> Result<()> {
        if let Some(first) = self.batches.pop_front() {
            let second = &mut self.batches[0];
            if first.len() + second.len() >= total && second.prepend(&first) {
                return Ok(());
            }
            self.batches.push_front(first);
        }
        let joined = Batch::join(self.parts(total))?;
        self.skip(total as u64);
        self.len += total as u64;
        self.batches.push_front(joined);
        Ok(())
    }
}
