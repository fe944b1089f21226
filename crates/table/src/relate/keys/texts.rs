//! A map from texts to numbers.

use std::hash::BuildHasher;

use arrow_array::BinaryViewArray;
use foldhash::fast::RandomState;
use tidemill_engine::{Resources, Result};

use super::NONE;
use super::map::{BLOCK, Hashed};
use crate::relate::Held;

/// Arrow keeps text of up to so many bytes within its view, padded with zeros.
const INLINE: usize = 12;

/// What a text is filed under: the view of a short one, and for a long one its length, first bytes
/// and hash. Where two long ones clash, the later counts its hash upwards.
pub(super) type Mark = (u64, u64);

#[derive(Default)]
pub(super) struct Texts {
    marks: Hashed<Mark>,
    /// The long texts, and by their numbers where they start.
    bytes: Vec<u8>,
    starts: Vec<usize>,
    hasher: RandomState,
    memory: Held,
}

impl Texts {
    /// The marks and the numbers of the texts in a block of `rows`.
    #[inline]
    pub fn find(
        &self,
        texts: &BinaryViewArray,
        rows: impl Iterator<Item = usize> + Clone,
        marks: &mut [Mark; BLOCK],
        numbers: &mut [u32],
    ) {
        let views = &texts.views()[..];
        for (mark, row) in marks.iter_mut().zip(rows.clone()) {
            *mark = (views[row] as u64, (views[row] >> 64) as u64);
            if mark.0 as u32 as usize > INLINE {
                mark.1 = self.hasher.hash_one(texts.value(row));
            }
        }
        self.marks.find(&marks[..numbers.len()], numbers);
        if self.bytes.is_empty() {
            return;
        }
        // Loads the texts to be compared, many at a time.
        let start = |&number: &u32| self.starts.get(number as usize).copied().unwrap_or(0);
        std::hint::black_box(numbers.iter().fold(0, |all, number| all ^ self.bytes[start(number)]));
        for ((number, mut mark), row) in numbers.iter_mut().zip(*marks).zip(rows) {
            while *number != NONE && !self.is(*number, texts.value(row)) {
                mark.1 = mark.1.wrapping_add(1);
                *number = self.marks.get(mark);
            }
        }
    }

    /// Whether `text` is the one with this number, given that their marks agree.
    #[inline]
    fn is(&self, number: u32, text: &[u8]) -> bool {
        text.len() <= INLINE || self.bytes[self.starts[number as usize]..].starts_with(text)
    }

    /// The number of `text`, which is `next` if it is new. There must be room.
    #[inline]
    pub fn number(&mut self, text: &[u8], mut mark: Mark, next: u32) -> u32 {
        loop {
            let number = self.marks.number(mark, next);
            if number == next && text.len() > INLINE {
                self.starts.resize(next as usize, 0);
                self.starts.push(self.bytes.len());
                self.bytes.extend_from_slice(text);
            }
            if number == next || self.is(number, text) {
                return number;
            }
            mark.1 = mark.1.wrapping_add(1);
        }
    }

    /// Makes room for a block of texts.
    pub fn make_room(&mut self, resources: &Resources) -> Result<()> {
        self.memory.cover(resources, self.bytes.capacity() + 8 * self.starts.capacity())?;
        self.marks.make_room(resources, BLOCK)
    }
}
