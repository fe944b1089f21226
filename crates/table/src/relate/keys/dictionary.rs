//! Numbers for the distinct keys of one column.

use tidemill_engine::{Resources, Result};

use super::map::{BLOCK, Words};
use super::texts::Texts;
use super::{Coding, Keys, NONE, Values};
use crate::relate::gather::countable;

/// Numbers keys from 0, in order of first appearance. A missing key is one like any other.
#[derive(Default)]
pub(super) struct Dictionary {
    pub len: u32,
    missing: Option<u32>,
    words: Words,
    texts: Texts,
}

/// The words of a block of values, with the choice of coding outside the loop.
fn encode(coding: Coding, bits: &[u64], words: &mut [u64]) {
    let pairs = words.iter_mut().zip(bits);
    match coding {
        Coding::Signed => pairs.for_each(|(word, &bits)| *word = Coding::Signed.word(bits)),
        Coding::Unsigned => pairs.for_each(|(word, &bits)| *word = bits),
        Coding::Real => pairs.for_each(|(word, &bits)| *word = Coding::Real.word(bits)),
    }
}

impl Dictionary {
    /// The number of each key, or [`NONE`].
    pub fn find(&self, keys: &Keys) -> Vec<u32> {
        let mut numbers = vec![0; keys.len()];
        let blocks = numbers.chunks_mut(BLOCK);
        match &keys.values {
            Values::Words(bits, coding) => {
                let mut words = [0; BLOCK];
                for (numbers, bits) in blocks.zip(bits.chunks(BLOCK)) {
                    encode(*coding, bits, &mut words);
                    self.words.find(&words[..bits.len()], numbers);
                }
            }
            Values::Bytes(bytes) => {
                let mut marks = [(0, 0); BLOCK];
                for (numbers, start) in blocks.zip((0..).step_by(BLOCK)) {
                    self.texts.find(bytes, start..start + numbers.len(), &mut marks, numbers);
                }
            }
        }
        keys.mark_missing(&mut numbers, self.missing.unwrap_or(NONE));
        numbers
    }

    /// The numbers of the keys in `rows`, which it learns if need be.
    pub fn add(&mut self, resources: &Resources, keys: &Keys, rows: &[u32]) -> Result<Vec<u32>> {
        countable(self.len as usize + rows.len())?;
        let mut numbers = vec![0; rows.len()];
        let (mut words, mut marks) = (Vec::new(), [(0, 0); BLOCK]);
        for (numbers, block) in numbers.chunks_mut(BLOCK).zip(rows.chunks(BLOCK)) {
            let block = block.iter().map(|&row| row as usize);
            match &keys.values {
                Values::Words(bits, coding) => {
                    words.clear();
                    words.extend(block.clone().map(|row| coding.word(bits[row])));
                    let present = block.clone().zip(&words).filter(|(at, _)| !keys.is_missing(*at));
                    self.words.make_room(resources, present.map(|(_, word)| *word), rows.len())?;
                    self.words.find(&words, numbers);
                }
                Values::Bytes(bytes) => {
                    self.texts.make_room(resources)?;
                    self.texts.find(bytes, block.clone(), &mut marks, numbers);
                }
            }
            for (at, (number, row)) in numbers.iter_mut().zip(block).enumerate() {
                *number = match &keys.values {
                    _ if keys.is_missing(row) => *self.missing.get_or_insert(self.len),
                    _ if *number != NONE => continue,
                    Values::Words(..) => self.words.number(words[at], self.len),
                    Values::Bytes(bytes) => {
                        self.texts.number(bytes.value(row), marks[at], self.len)
                    }
                };
                self.len += u32::from(*number == self.len);
            }
        }
        Ok(numbers)
    }
}
