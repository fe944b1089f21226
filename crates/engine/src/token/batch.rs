//! Runs of tokens, the unit in which they move.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value as Json;
use tidemill_expr::{Signal, Type, Value};

use super::chunk::{Chunk, recycle};
use super::column::Column;
use super::{Encoder, Facts, Mask, Token};
use crate::{Error, Result};

/// Consecutive tokens of one type that share their facts, or consecutive holes. A clone or a
/// part shares the tokens. Large tokens travel one to a batch.
///
/// A frame of several channels is one token, stored as that many *items* side by side.
#[derive(Clone)]
pub struct Batch {
    /// `None` for holes.
    column: Option<Arc<dyn Column>>,
    /// In items.
    start: usize,
    len: usize,
    channels: usize,
    pub(crate) facts: Option<Arc<Facts>>,
}

/// No tokens, of any type.
impl Default for Batch {
    fn default() -> Self {
        Batch::holes(0)
    }
}

impl Drop for Batch {
    #[inline]
    fn drop(&mut self) {
        if let Some(column) = self.column.take_if(|column| Arc::strong_count(column) == 1)
            && let Some(class) = column.class()
        {
            recycle(class, column);
        }
    }
}

impl Batch {
    /// These tokens, without facts.
    pub fn new<T: Token>(tokens: Vec<T>) -> Self {
        let len = tokens.len();
        Batch::of(Arc::new(Chunk { items: tokens, class: None }), 0, len)
    }

    /// `len` items that `fill` must all overwrite, in reused memory. They start on a cache line.
    #[inline(always)]
    pub fn make<T: Token + Default>(len: usize, fill: impl FnOnce(&mut [T])) -> Self {
        Batch::filled(len, &T::default(), fill)
    }

    /// `len` items of no particular value, to be overwritten through
    /// [`tokens_mut`](Self::tokens_mut).
    pub fn blank<T: Token + Default>(len: usize) -> Self {
        Batch::make::<T>(len, |_| {})
    }

    #[inline(always)]
    pub(super) fn filled<T: Token>(len: usize, filler: &T, fill: impl FnOnce(&mut [T])) -> Self {
        let mut chunk = Chunk::<T>::obtain(len);
        let own = Arc::get_mut(&mut chunk).expect("a spare chunk has one owner");
        let start = own.span(len, filler);
        fill(&mut own.items[start..start + len]);
        Batch::of(chunk, start, len)
    }

    pub(super) fn of<T: Token>(chunk: Arc<Chunk<T>>, start: usize, len: usize) -> Self {
        Batch { column: Some(chunk), start, len, channels: 1, facts: None }
    }

    pub(crate) fn holes(count: usize) -> Self {
        Batch { column: None, start: 0, len: count, channels: 1, facts: None }
    }

    /// The same items as frames of so many channels. Panics if they leave a frame incomplete.
    #[must_use]
    pub fn in_frames(mut self, channels: usize) -> Self {
        if channels != self.channels {
            let items = self.len * self.channels;
            assert!(items.is_multiple_of(channels), "{items} samples in {channels} channels");
            (self.len, self.channels) = (items / channels, channels);
        }
        self
    }

    /// How many tokens there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The items in a token.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The items, or an error if they are not of type `T`.
    #[inline]
    pub fn tokens<T: Token>(&self) -> Result<&[T]> {
        self.downcast().or(self.is_empty().then_some(&[])).ok_or_else(|| self.mismatch::<T>())
    }

    /// The items, to change in place. They are copied first if another batch shares them.
    pub fn tokens_mut<T: Token>(&mut self) -> Result<&mut [T]> {
        if self.tokens::<T>()?.is_empty() {
            return Ok(&mut []);
        }
        let (column, items) = self.own();
        let column: &mut dyn Any = column;
        Ok(&mut column.downcast_mut::<Chunk<T>>().expect("the type was checked").items[items])
    }

    /// The same as bytes, if they are numbers.
    pub(crate) fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        let (column, items) = self.own();
        column.bytes_mut(items)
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
            Some(column) => self.like(column.repeat(self.start..self.start + self.channels, count)),
            None => Batch::holes(count),
        }
    }

    /// Some of the tokens.
    #[must_use]
    pub fn part(&self, within: Range<usize>) -> Batch {
        assert!(within.start <= within.end && within.end <= self.len);
        let mut part = self.clone();
        part.advance(within.start);
        part.len = within.len();
        part
    }

    /// Of its runs of `run` tokens, those that `mask` picks.
    #[must_use]
    pub fn pick(self, mask: &Mask, run: usize) -> Batch {
        assert_eq!(mask.len() * run, self.len);
        match (&self.column, mask.count()) {
            (_, count) if count == mask.len() => self,
            (None, count) | (_, count @ 0) => Batch::holes(count * run),
            (Some(column), _) => self.like(column.pick(self.items(), mask, run * self.channels)),
        }
    }

    /// The reverse of [`pick`](Self::pick), for masks of which each place is true in just one.
    /// All parts must be plain.
    pub(crate) fn interleave<'a>(
        parts: impl Iterator<Item = (&'a Batch, &'a Mask)>,
        run: usize,
    ) -> Result<Batch> {
        let mut whole = Batch::default();
        for (part, mask) in parts.filter(|(part, _)| !part.is_empty()) {
            let (len, run) = (mask.len() * run, run * part.channels);
            if part.len == len {
                return Ok(part.clone());
            }
            if let Some(column) = part.column.as_ref().filter(|_| whole.is_empty()) {
                whole = part.like(column.blank(part.start, len * part.channels));
            }
            let (column, items) = whole.own();
            column.place(items, part, mask, run)?;
        }
        Ok(whole)
    }

    /// Drops the first `count` tokens.
    pub(crate) fn advance(&mut self, count: usize) {
        self.start += count * self.channels;
        self.len -= count;
    }

    /// Takes in the tokens of `earlier`, if that copies only those. Both must be plain.
    pub(crate) fn prepend(&mut self, earlier: &Batch) -> bool {
        let (start, items) = (self.start, earlier.items().len());
        let column = self.column.as_mut().filter(|_| items <= start).and_then(Arc::get_mut);
        let fits = column.is_some_and(|column| column.put(start - items, earlier));
        if fits {
            (self.start, self.len) = (start - items, self.len + earlier.len);
        }
        fits
    }

    /// The same for tokens that come after its own.
    pub(crate) fn append(&mut self, later: &Batch) -> bool {
        let (end, column) = (self.items().end, self.column.as_mut().and_then(Arc::get_mut));
        let fits = column.is_some_and(|column| column.put(end, later));
        self.len += if fits { later.len } else { 0 };
        fits
    }

    /// Makes it the only owner of its tokens. It must have some.
    pub(crate) fn detach(&mut self) {
        self.own();
    }

    #[inline]
    pub(crate) fn downcast<T: Token>(&self) -> Option<&[T]> {
        let column: &dyn Any = &**self.column.as_ref()?;
        Some(&column.downcast_ref::<Chunk<T>>()?.items[self.items()])
    }

    /// The type of its tokens, without a sample rate.
    pub(crate) fn token_type(&self) -> Type {
        match self.column.as_ref().map_or(Type::Any, |column| column.item_type()) {
            Type::Scalar(element) => {
                Signal { channels: self.channels as u16, ..Signal::of(element) }.into()
            }
            other => other,
        }
    }

    pub(crate) fn is_hole(&self) -> bool {
        self.column.is_none() && self.len > 0
    }

    /// Whether it has neither facts nor holes, so that it may be joined to its neighbours.
    pub(crate) fn is_plain(&self) -> bool {
        self.facts.is_none() && !self.is_hole()
    }

    /// The size of the tokens themselves, without what they point to.
    pub(crate) fn bytes(&self) -> usize {
        self.items().len() * self.column.as_ref().map_or(0, |column| column.item_bytes())
    }

    /// A token as an argument sees it. A frame is a list.
    pub(crate) fn value(&self, at: usize) -> Option<Value> {
        let (column, first) = (self.column.as_ref()?, self.start + at * self.channels);
        if self.channels == 1 {
            return column.value(first);
        }
        let frame = (first..first + self.channels).map(|at| column.value(at));
        frame.collect::<Option<_>>().map(Value::List)
    }

    /// The tokens as `print()` shows them. One that is shown as an object also names its file.
    pub(crate) fn json(&self) -> impl Iterator<Item = Json> {
        self.column.iter().flat_map(move |column| {
            let item = move |at| match (column.json(at), self.facts()) {
                (Json::Object(fields), Some(facts)) => facts.json().chain(fields).collect(),
                (json, _) => json,
            };
            self.items().step_by(self.channels).map(move |first| match self.channels {
                1 => item(first),
                channels => (first..first + channels).map(item).collect(),
            })
        })
    }

    /// The tokens as text, if their type has a form for readers.
    pub(crate) fn texts(&self, most_lines: Option<usize>) -> Option<Vec<Json>> {
        let column = self.column.as_ref()?;
        self.items().map(|at| column.text(at, most_lines).map(Json::from)).collect()
    }

    /// Writes the type of its items, and then those. Holes cannot be written.
    pub(super) fn encode(&self, out: &mut Encoder<'_>) -> Result<()> {
        let column = self.column.as_ref().ok_or_else(super::codec::unstorable)?;
        out.text(&column.item_type().to_string())?;
        column.encode(self.items(), out)
    }

    /// One batch of all `parts`, with the facts of the first that has any. One hole spoils it all.
    pub(crate) fn join(parts: impl Iterator<Item = Batch> + Clone) -> Result<Batch> {
        let mut parts = parts.filter(|part| !part.is_empty());
        let (len, has_hole) = parts
            .clone()
            .fold((0, false), |(len, hole), part| (len + part.len, hole || part.is_hole()));
        let Some(first) = parts.clone().next() else { return Ok(Batch::default()) };
        match &first.column {
            _ if first.len == len => Ok(first),
            Some(column) if !has_hole => {
                let facts = parts.clone().find_map(|part| part.facts.clone());
                let mut joined = first.like(column.join(&mut parts, len * first.channels)?);
                joined.facts = facts;
                Ok(joined)
            }
            _ => Ok(Batch::holes(len)),
        }
    }

    fn items(&self) -> Range<usize> {
        self.start..self.start + self.len * self.channels
    }

    /// `items`, with the channels and facts of this batch.
    fn like(&self, mut items: Batch) -> Batch {
        items.facts.clone_from(&self.facts);
        items.in_frames(self.channels)
    }

    /// Its storage, which it then has to itself. It must have tokens.
    fn own(&mut self) -> (&mut dyn Column, Range<usize>) {
        let column = self.column.as_ref().expect("the batch has tokens");
        if Arc::strong_count(column) > 1 {
            let copy = column.join(&mut std::iter::once(self.clone()), self.items().len());
            *self = self.like(copy.expect("a batch is of its own type"));
        }
        let items = self.items();
        (self.column.as_mut().and_then(Arc::get_mut).expect("a copy has one owner"), items)
    }

    #[cold]
    fn mismatch<T: Token>(&self) -> Error {
        let got = self.column.as_ref().map_or(Type::Any, |column| column.item_type());
        Error::coded("type-mismatch", format!("expected {}, but got {got}", T::token_type()))
    }
}
