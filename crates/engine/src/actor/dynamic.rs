//! Inputs whose rate is known only at run time.
//!
//! A read blocks, as in Kahn's networks (1974): nothing tells a firing whether a token has yet
//! to come, so no result can depend on timing. A firing that would block is undone, and done again
//! when the tokens are there.

use crate::{Batch, Context, Error, Pause, Result, Token, Writer};

/// The result of one firing of an actor that has a [`Reader`] or may end of its own accord.
pub type Step = Result<(), Stop>;

/// Why a firing did not simply complete.
#[derive(Debug)]
pub enum Stop {
    /// A read must wait. What the firing took and gave is undone, but changes to its state are
    /// not, so it should read before it makes any.
    Blocked(Pause),
    /// This firing is the node's last. What it gave stands.
    End,
    /// The run fails.
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Failed(error)
    }
}

/// An input with a dynamic rate: a firing takes any number of its tokens.
pub struct Reader<'a, T> {
    tokens: &'a [T],
    taken: usize,
    /// What earlier firings took.
    settled: usize,
    input: usize,
    is_last: bool,
}

impl<'a, T: Token> Reader<'a, T> {
    /// Reads the batch that a worker was handed for `input`.
    pub fn new(cx: &Context<'_>, input: usize, batch: &'a Batch) -> Result<Self> {
        let (tokens, is_last) = (batch.tokens()?, cx.is_last(input));
        Ok(Reader { tokens, taken: 0, settled: 0, input, is_last })
    }

    /// Takes the next token.
    #[inline(always)]
    pub fn take(&mut self) -> Result<&'a T, Stop> {
        Ok(&self.take_many(1)?[0])
    }

    /// Takes the next `count` tokens.
    #[inline(always)]
    pub fn take_many(&mut self, count: usize) -> Result<&'a [T], Stop> {
        self.peek(count).inspect(|_| self.taken += count)
    }

    /// The next `count` tokens, which stay where they are.
    #[inline(always)]
    pub fn peek(&self, count: usize) -> Result<&'a [T], Stop> {
        self.tokens[self.taken..].get(..count).ok_or_else(|| {
            let tokens = (self.taken - self.settled).saturating_add(count);
            Stop::Blocked(Pause::Waits { input: self.input, tokens })
        })
    }

    /// Whether the stream has no more tokens. It waits until that is known.
    #[inline(always)]
    pub fn has_ended(&self) -> Result<bool, Stop> {
        if self.is_last { Ok(self.taken == self.tokens.len()) } else { self.peek(1).map(|_| false) }
    }
}

/// How the code from [`macro@crate::actor`] undoes a firing.
pub trait Mark {
    /// The tokens that have been moved, which can no longer be undone.
    fn mark(&mut self) -> usize;

    /// Goes back to a mark.
    fn undo(&mut self, mark: usize);
}

impl<T> Mark for Reader<'_, T> {
    #[inline(always)]
    fn mark(&mut self) -> usize {
        self.settled = self.taken;
        self.taken
    }

    fn undo(&mut self, mark: usize) {
        self.taken = mark;
    }
}

impl<T> Mark for Writer<T> {
    #[inline(always)]
    fn mark(&mut self) -> usize {
        self.tokens.len()
    }

    fn undo(&mut self, mark: usize) {
        self.tokens.truncate(mark);
    }
}
