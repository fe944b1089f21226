//! Finding the order of rows.
//!
//! Rows are sorted by 64 bits of their keys at a time. Each run of rows that are still tied is then
//! sorted by the next 64: more of a text, or the next column.

use std::ops::Range;

use arrow_array::{ArrayRef, UInt32Array};
use tidemill_engine::{Resources, Result};

use super::radix::{self, Item};
use crate::relate::each;
use crate::relate::gather::Whole;
use crate::relate::keys::{Coding, Keys, Values};
use crate::{BATCH_ROWS, Column};

/// A run of more rows than this is shared among the threads.
const LONG: usize = 1 << 17;

/// The numbers of the rows in their new order, in batches.
pub(super) fn order(
    resources: &Resources,
    mut columns: Vec<Column>,
    directions: Vec<bool>,
) -> Result<Vec<UInt32Array>> {
    let first = columns[0].parts.clone();
    // Once it has been read in order, such a key has no more to tell.
    let is_one_word = Coding::of(&columns[0].data_type).is_some();
    if is_one_word && first.iter().all(|part| part.logical_null_count() == 0) {
        columns[0].parts.clear();
    }
    let wholes = Whole::all(resources, &columns)?;
    let key = |(whole, is_descending): (&Whole, bool)| {
        Ok(Key { keys: Keys::of(&whole.values)?, flip: if is_descending { u64::MAX } else { 0 } })
    };
    Sorter(wholes.iter().zip(directions).map(key).collect::<Result<_>>()?).order(resources, &first)
}

struct Key {
    keys: Keys,
    /// All ones for a descending key.
    flip: u64,
}

/// Which 64 bits of the keys are looked at.
#[derive(Clone, Copy)]
struct Step {
    key: usize,
    /// The bytes of a text that are known to be equal.
    depth: usize,
    /// Whether it parts missing values from the greatest, which have the same word.
    parts_missing: bool,
}

impl Step {
    fn at(key: usize) -> Self {
        Step { key, depth: 0, parts_missing: false }
    }
}

/// The bytes of text in one word. Its last byte says how many there are, and 8 that more follow.
const STRIDE: usize = 7;

fn text_word(text: &[u8], depth: usize) -> u64 {
    let rest = text.get(depth..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(bytes) => u64::from_be_bytes(*bytes) & !0xFF,
        None => rest.iter().zip((0..8).rev()).map(|(&byte, at)| u64::from(byte) << (8 * at)).sum(),
    };
    word | rest.len().min(STRIDE + 1) as u64
}

struct Sorter(Vec<Key>);

impl Sorter {
    /// `first` has the parts of the first key.
    fn order(&self, resources: &Resources, first: &[ArrayRef]) -> Result<Vec<UInt32Array>> {
        let rows: usize = first.iter().map(|part| part.len()).sum();
        let _memory = resources.reserve(2 * rows * size_of::<Item>())?;
        // From the allocator, so that the sorted columns can reuse the pages.
        let zeros = || vec![0u32; rows * size_of::<Item>() / 4];
        let (mut items, mut spare) = (zeros(), zeros());
        let items: &mut [Item] = bytemuck::cast_slice_mut(&mut items);
        let spare: &mut [Item] = bytemuck::cast_slice_mut(&mut spare);
        let (mut rest, mut end) = (&mut *items, 0);
        let parts = first.iter().map(|part| {
            end += part.len();
            (part, (end - part.len()) as u32, radix::cut(&mut rest, part.len()))
        });
        each(resources, parts, |(part, start, items)| {
            items.iter_mut().zip(start..).for_each(|(item, row)| item.row = row);
            Key { keys: Keys::of(part)?, flip: self.0[0].flip }.fill(items, start, Step::at(0));
            Ok(())
        })?;
        let (mut waiting, mut is_first) = (vec![(0..rows, Step::at(0))], true);
        while let Some((run, step)) = waiting.pop() {
            let (items, spare) = (&mut items[run.clone()], &mut spare[run.clone()]);
            if !std::mem::take(&mut is_first) {
                each(resources, items.chunks_mut(BATCH_ROWS), |items| {
                    self.0[step.key].fill(items, 0, step);
                    Ok(())
                })?;
            }
            let left = radix::sort_shared(resources, items, spare, &|start, items, spare| {
                self.untie(resources, run.start + start, items, spare, step)
            })?;
            waiting.extend(left.into_iter().flatten());
        }
        each(resources, items.chunks(BATCH_ROWS), |items| {
            Ok(UInt32Array::from_iter_values(items.iter().map(|item| item.row)))
        })
    }

    /// Sorts the ties among `items`, which are in order as far as `step` goes. Returns the long
    /// runs that it leaves, counted from `start`.
    fn untie(
        &self,
        resources: &Resources,
        start: usize,
        items: &mut [Item],
        spare: &mut [Item],
        step: Step,
    ) -> Result<Vec<(Range<usize>, Step)>> {
        let (mut long, mut short, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        let key = &self.0[step.key].keys;
        if step.key + 1 == self.0.len()
            && key.nulls.is_none()
            && matches!(key.values, Values::Words(..))
        {
            return Ok(long);
        }
        let mut sorted = vec![(0..items.len(), step)];
        while !sorted.is_empty() {
            resources.keep_going()?;
            for (run, step) in sorted.drain(..) {
                let mut end = run.start;
                for tied in items[run].chunk_by(|one, next| one.word() == next.word()) {
                    end += tied.len();
                    match self.after(step, tied[0].word()).filter(|_| tied.len() > 1) {
                        Some(next) if tied.len() > LONG => {
                            long.push((start + end - tied.len()..start + end, next));
                        }
                        next => short.extend(next.map(|next| (end - tied.len()..end, next))),
                    }
                }
            }
            // All the loads come first, so that their misses overlap.
            short
                .iter()
                .for_each(|(run, step)| self.0[step.key].fill(&mut items[run.clone()], 0, *step));
            for (run, _) in &short {
                radix::sort(&mut items[run.clone()], &mut spare[run.clone()], &mut counts);
            }
            std::mem::swap(&mut sorted, &mut short);
        }
        Ok(long)
    }

    /// What decides among rows that all have `word` at `step`, if anything does.
    #[inline]
    fn after(&self, step: Step, word: u64) -> Option<Step> {
        let Key { keys, flip } = &self.0[step.key];
        if !step.parts_missing {
            if word == u64::MAX && keys.nulls.is_some() {
                return Some(Step { parts_missing: true, ..step });
            }
            if matches!(keys.values, Values::Bytes(_)) && (word ^ flip) & 0xFF > STRIDE as u64 {
                return Some(Step { depth: step.depth + STRIDE, ..step });
            }
        }
        (step.key + 1 < self.0.len()).then_some(Step::at(step.key + 1))
    }
}

impl Key {
    /// Gives `items` their words. The keys are those of the rows from `start` on.
    fn fill(&self, items: &mut [Item], start: u32, step: Step) {
        let Key { keys, flip } = self;
        let place = |item: &Item| (item.row - start) as usize;
        let all = items.iter_mut().map(|item| (place(item), item));
        match &keys.values {
            _ if step.parts_missing => {
                return all.for_each(|(row, item)| item.set(keys.is_missing(row).into()));
            }
            Values::Words(bits, coding) => {
                all.for_each(|(row, item)| item.set(coding.word(bits[row]) ^ flip));
            }
            Values::Bytes(text) => {
                all.for_each(|(row, item)| item.set(text_word(text.value(row), step.depth) ^ flip));
            }
        }
        if keys.nulls.is_some() && step.depth == 0 {
            let missing = items.iter_mut().filter(|item| keys.is_missing(place(item)));
            missing.for_each(|item| item.set(u64::MAX));
        }
    }
}
