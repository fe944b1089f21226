//! What can be done with tokens without knowing their type. Counts here are of items, of which a
//! frame of several channels has several.

use std::any::Any;
use std::ops::Range;

use serde_json::Value as Json;
use tidemill_expr::{Type, Value};

use super::chunk::{Chunk, Class};
use super::{Batch, Encoder, Mask, Token};
use crate::Result;

pub(super) trait Column: Any + Send + Sync {
    fn class(&self) -> Option<Class>;
    fn item_type(&self) -> Type;
    fn item_bytes(&self) -> usize;
    fn json(&self, at: usize) -> Json;
    fn text(&self, at: usize, most_lines: Option<usize>) -> Option<String>;
    fn encode(&self, items: Range<usize>, out: &mut Encoder<'_>) -> Result<()>;
    fn value(&self, at: usize) -> Option<Value>;
    fn bytes_mut(&mut self, items: Range<usize>) -> Option<&mut [u8]>;
    fn repeat(&self, items: Range<usize>, count: usize) -> Batch;
    fn join(&self, parts: &mut dyn Iterator<Item = Batch>, items: usize) -> Result<Batch>;
    /// Puts a copy of `from` at this place, if it is of this type and there is room.
    fn put(&mut self, at: usize, from: &Batch) -> bool;
    /// Of the runs of `run` items, those that `mask` picks.
    fn pick(&self, items: Range<usize>, mask: &Mask, run: usize) -> Batch;
    /// Puts the runs of `from` at the places that `mask` picks.
    fn place(&mut self, items: Range<usize>, from: &Batch, mask: &Mask, run: usize) -> Result<()>;
    fn blank(&self, like: usize, items: usize) -> Batch;
}

impl<T: Token> Column for Chunk<T> {
    fn class(&self) -> Option<Class> {
        self.class
    }

    fn item_type(&self) -> Type {
        T::token_type()
    }

    fn item_bytes(&self) -> usize {
        size_of::<T>()
    }

    fn json(&self, at: usize) -> Json {
        self.items[at].to_json()
    }

    fn text(&self, at: usize, most_lines: Option<usize>) -> Option<String> {
        self.items[at].to_text(most_lines)
    }

    fn encode(&self, items: Range<usize>, out: &mut Encoder<'_>) -> Result<()> {
        T::encode(&self.items[items], out)
    }

    fn value(&self, at: usize) -> Option<Value> {
        self.items[at].to_value()
    }

    fn bytes_mut(&mut self, items: Range<usize>) -> Option<&mut [u8]> {
        T::as_bytes(&mut self.items[items])
    }

    fn repeat(&self, items: Range<usize>, count: usize) -> Batch {
        let token = &self.items[items];
        Batch::filled(token.len() * count, &token[0], |out| match token {
            [item] => out.fill(item.clone()),
            _ => out.chunks_exact_mut(token.len()).for_each(|out| out.clone_from_slice(token)),
        })
    }

    fn join(&self, parts: &mut dyn Iterator<Item = Batch>, items: usize) -> Result<Batch> {
        let mut outcome = Ok(());
        let joined = Batch::filled(items, &self.items[0], |mut rest| {
            for part in parts {
                match part.tokens::<T>() {
                    Ok(part) => rest.split_off_mut(..part.len()).unwrap().clone_from_slice(part),
                    Err(error) => outcome = Err(error),
                }
            }
        });
        outcome.map(|()| joined)
    }

    fn put(&mut self, at: usize, from: &Batch) -> bool {
        let fits = |from: &&[T]| at + from.len() <= self.items.capacity();
        let Some(from) = from.downcast::<T>().filter(fits) else { return false };
        let (over, past) = from.split_at(from.len().min(self.items.len() - at));
        self.items[at..at + over.len()].clone_from_slice(over);
        self.items.extend_from_slice(past);
        true
    }

    fn pick(&self, items: Range<usize>, mask: &Mask, run: usize) -> Batch {
        let from = &self.items[items];
        Batch::filled(mask.count() * run, &from[0], |out| mask.pick(from, out, run))
    }

    fn place(&mut self, items: Range<usize>, from: &Batch, mask: &Mask, run: usize) -> Result<()> {
        mask.place(from.tokens::<T>()?, &mut self.items[items], run);
        Ok(())
    }

    fn blank(&self, like: usize, items: usize) -> Batch {
        Batch::filled(items, &self.items[like], |_| {})
    }
}
