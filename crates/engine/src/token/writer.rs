//! Batches that are made a token at a time.

use std::sync::Arc;

use super::chunk::Chunk;
use super::{Batch, Token};

/// An output with a dynamic rate: a firing gives it any number of tokens.
pub struct Writer<T> {
    pub(crate) tokens: Vec<T>,
    /// Where `tokens` came from, and goes back to.
    home: Arc<Chunk<T>>,
}

impl<T: Token> Writer<T> {
    /// An empty one in reused memory, for about `expected` tokens.
    pub fn new(expected: usize) -> Self {
        let mut home = Chunk::obtain(expected);
        let mut tokens = std::mem::take(Self::storage(&mut home));
        tokens.clear();
        Writer { tokens, home }
    }

    /// Gives one token.
    #[inline(always)]
    pub fn give(&mut self, token: T) {
        self.tokens.push(token);
    }

    /// Gives several.
    #[inline(always)]
    pub fn give_all(&mut self, tokens: impl IntoIterator<Item = T>) {
        self.tokens.extend(tokens);
    }

    fn storage(home: &mut Arc<Chunk<T>>) -> &mut Vec<T> {
        &mut Arc::get_mut(home).expect("a spare chunk has one owner").items
    }
}

impl<T: Token> From<Writer<T>> for Batch {
    fn from(Writer { tokens, mut home }: Writer<T>) -> Batch {
        let len = tokens.len();
        *Writer::storage(&mut home) = tokens;
        Batch::of(home, 0, len)
    }
}
