//! What a batch of firings hands back.

use smallvec::SmallVec;

use crate::{Batch, Error};

/// The tokens that some firings gave.
#[derive(Default)]
pub struct Outputs {
    /// Each with the index of its output.
    pub(crate) batches: SmallVec<[(usize, Batch); 2]>,
    pub(crate) progress: Option<Progress>,
    pub(crate) failure: Option<Error>,
}

/// How far a worker got, for one that may stop early or has an input with a dynamic rate.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// The firings that it did.
    pub fired: usize,
    /// For each input with a dynamic rate, in order, the tokens that they took.
    pub taken: SmallVec<[usize; 4]>,
    /// Why it did no more, unless it is just to be called again.
    pub pause: Option<Pause>,
}

/// Why a worker stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Its next firing reads more than it was shown. If those tokens never come, it has finished.
    Waits {
        /// The input, which has a dynamic rate.
        input: usize,
        /// The tokens that it needs there, after those that it took.
        tokens: usize,
    },
    /// A live source has nothing just now. It rests until its [`Waker`](crate::Waker) is called.
    Idle,
    /// It will never fire again.
    Ended,
}

impl Outputs {
    /// Adds tokens to an output, after any that it has.
    pub fn give(&mut self, output: usize, tokens: Batch) {
        self.batches.push((output, tokens));
    }

    /// Says that these are not the tokens of all the firings that were asked for.
    #[must_use]
    pub fn after(self, progress: Progress) -> Self {
        Outputs { progress: Some(progress), ..self }
    }

    /// Says that these are the tokens of the first `fired` firings, and that the next fails. That
    /// ends the run once those tokens have been used, and only if a sink needs more.
    #[must_use]
    pub(crate) fn until(self, fired: usize, failure: Error) -> Self {
        Outputs { failure: Some(failure), ..self.after(Progress { fired, ..Progress::default() }) }
    }
}

/// One batch for each output, in order.
impl<const N: usize> From<[Batch; N]> for Outputs {
    #[inline]
    fn from(batches: [Batch; N]) -> Self {
        batches.into_iter().collect()
    }
}

/// One batch for each output, in order.
impl FromIterator<Batch> for Outputs {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Batch>>(batches: I) -> Self {
        Outputs { batches: batches.into_iter().enumerate().collect(), ..Outputs::default() }
    }
}
