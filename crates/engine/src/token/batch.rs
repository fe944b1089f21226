//! Runs of tokens, the unit in which they move.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value as Json;
use tidemill_expr::{Type, Value};

use super::{Facts, Token};
use crate::{Error, Result};

/// Consecutive tokens of one type that share their facts, or consecutive holes. A clone or a
/// part shares the tokens. Large tokens travel one to a batch.
#[derive(Clone)]
pub struct Batch {
    /// `None` for holes.
    column: Option<Arc<dyn Column>>,
    range: Range<usize>,
    pub(crate) facts: Option<Arc<Facts>>,
}

/// A `Vec` of some type of token.
trait Column: Any + Send + Sync {
    fn token_type(&self) -> Type;
    fn token_bytes(&self) -> usize;
    fn json(&self, at: usize) -> Json;
    fn value(&self, at: usize) -> Option<Value>;
    fn repeat(&self, at: usize, count: usize) -> Batch;
    fn join(&self, parts: &[Batch]) -> Result<Batch>;
}

impl<T: Token> Column for Vec<T> {
    fn token_type(&self) -> Type {
        T::token_type()
    }

    fn token_bytes(&self) -> usize {
        size_of::<T>()
    }

    fn json(&self, at: usize) -> Json {
        self[at].to_json()
    }

    fn value(&self, at: usize) -> Option<Value> {
        self[at].to_value()
    }

    fn repeat(&self, at: usize, count: usize) -> Batch {
        Batch::new(vec![self[at].clone(); count])
    }

    fn join(&self, parts: &[Batch]) -> Result<Batch> {
        let slices = parts.iter().map(Batch::tokens::<T>).collect::<Result<Vec<_>>>()?;
        Ok(Batch::new(slices.concat()))
    }
}

impl Batch {
    /// These tokens, without facts.
    pub fn new<T: Token>(tokens: Vec<T>) -> Self {
        Batch { range: 0..tokens.len(), column: Some(Arc::new(tokens)), facts: None }
    }

    pub(crate) fn holes(count: usize) -> Self {
        Batch { column: None, range: 0..count, facts: None }
    }

    /// How many tokens there are.
    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.range.is_empty()
    }

    /// The tokens, or an error if they are not of type `T`.
    pub fn tokens<T: Token>(&self) -> Result<&[T]> {
        self.downcast().ok_or_else(|| {
            let got = self.column.as_ref().map_or(Type::Any, |column| column.token_type());
            Error::coded("type-mismatch", format!("expected {}, but got {got}", T::token_type()))
        })
    }

    /// Where the tokens came from.
    pub fn facts(&self) -> Option<&Facts> {
        self.facts.as_deref()
    }

    /// The first token, `count` times.
    #[must_use]
    pub fn repeat(&self, count: usize) -> Batch {
        match &self.column {
            _ if count <= 1 => self.part(0..count),
            Some(column) => {
                Batch { facts: self.facts.clone(), ..column.repeat(self.range.start, count) }
            }
            None => Batch::holes(count),
        }
    }

    /// Some of the tokens.
    #[must_use]
    pub fn part(&self, within: Range<usize>) -> Batch {
        assert!(within.start <= within.end && within.end <= self.len());
        let start = self.range.start;
        Batch { range: start + within.start..start + within.end, ..self.clone() }
    }

    pub(crate) fn downcast<T: Token>(&self) -> Option<&[T]> {
        let column: &dyn Any = &**self.column.as_ref()?;
        Some(&column.downcast_ref::<Vec<T>>()?[self.range.clone()])
    }

    pub(crate) fn is_hole(&self) -> bool {
        self.column.is_none()
    }

    /// The size of the tokens themselves, without what they point to.
    pub(crate) fn bytes(&self) -> usize {
        self.len() * self.column.as_ref().map_or(0, |column| column.token_bytes())
    }

    pub(crate) fn value(&self, at: usize) -> Option<Value> {
        self.column.as_ref()?.value(self.range.start + at)
    }

    /// The tokens as `print()` shows them. One that is shown as an object also names its file.
    pub(crate) fn json(&self) -> impl Iterator<Item = Json> {
        self.column.iter().flat_map(move |column| {
            self.range.clone().map(move |at| match (column.json(at), self.facts()) {
                (Json::Object(fields), Some(facts)) => facts.json().chain(fields).collect(),
                (json, _) => json,
            })
        })
    }

    /// One batch of all `parts`, with the facts of the first that has any. One hole spoils it all.
    pub(crate) fn join(parts: &[Batch]) -> Result<Batch> {
        if let [only] = parts {
            return Ok(only.clone());
        }
        match parts.first().and_then(|first| first.column.as_ref()) {
            Some(column) if !parts.iter().any(Batch::is_hole) => {
                let facts = parts.iter().find_map(|part| part.facts.clone());
                Ok(Batch { facts, ..column.join(parts)? })
            }
            _ => Ok(Batch::holes(parts.iter().map(Batch::len).sum())),
        }
    }
}
