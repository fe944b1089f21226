//! A stable radix sort of 64-bit words, most significant digits first.
//!
//! Digits are taken from the span that the words really have, so the bits that they share cost
//! nothing.

use bytemuck::{Pod, Zeroable};
use tidemill_engine::{Resources, Result};

use crate::relate::each;

/// So few items are sorted by insertion.
const FEW: usize = 24;
/// So many fit in a core's cache, with room to sort them.
const BUCKET: usize = 1 << 13;
/// More places than this cannot be written to at full speed.
const MOST_BUCKETS: usize = 512;
/// The span is cut into so many cells, of which neighbours make buckets of about equal size.
const CELLS: usize = 1 << 16;

/// A row and the word that it is sorted by.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed(4))]
pub(super) struct Item {
    word: u64,
    pub row: u32,
}

impl Item {
    #[inline(always)]
    pub fn word(&self) -> u64 {
        self.word
    }

    #[inline(always)]
    pub fn set(&mut self, word: u64) {
        self.word = word;
    }
}

/// Sorts on one thread. `spare` is as long as `items`, and `counts` is left as it was.
#[inline]
pub(super) fn sort(items: &mut [Item], spare: &mut [Item], counts: &mut Vec<u32>) {
    if items.len() <= FEW {
        insertion_sort(items);
    } else if !items.is_sorted_by_key(Item::word) {
        spare.copy_from_slice(items);
        sort_into(spare, items, counts);
    }
}

/// Moves `from` to `to` in order, and leaves anything in `from`.
fn sort_into(from: &mut [Item], to: &mut [Item], counts: &mut Vec<u32>) {
    let widen = |(low, high): (u64, u64), item: &Item| (low.min(item.word), high.max(item.word));
    let (low, high) = from.iter().fold((u64::MAX, 0), widen);
    if low >= high {
        return to.copy_from_slice(from);
    }
    let bits = if from.len() > 8 * BUCKET { 8 } else { from.len().ilog2() + 1 };
    let shift = ((high - low).ilog2() + 1).saturating_sub(bits);
    let digit = |item: &Item| ((item.word - low) >> shift) as usize;
    let (base, digits) = (counts.len(), ((high - low) >> shift) as usize + 1);
    counts.resize(base + digits, 0);
    let places = &mut counts[base..];
    from.iter().for_each(|item| places[digit(item)] += 1);
    let (mut start, mut most) = (0, 0);
    for place in places.iter_mut() {
        most = most.max(*place);
        start += std::mem::replace(place, start);
    }
    for item in from.iter() {
        let place = &mut places[digit(item)];
        to[*place as usize] = *item;
        *place += 1;
    }
    if shift > 0 {
        if most as usize > FEW {
            let mut start = 0;
            for at in base..base + digits {
                let end = counts[at] as usize;
                if end - start > FEW {
                    sort(&mut to[start..end], &mut from[start..end], counts);
                }
                start = end;
            }
        }
        insertion_sort(to);
    }
    counts.truncate(base);
}

fn insertion_sort(items: &mut [Item]) {
    for next in 1..items.len() {
        let (item, mut at) = (items[next], next);
        if items[at - 1].word() > item.word() {
            while at > 0 && items[at - 1].word() > item.word() {
                items[at] = items[at - 1];
                at -= 1;
            }
            items[at] = item;
        }
    }
}

/// Tells which bucket a word belongs in. Greater words never belong in earlier ones.
struct Buckets {
    low: u64,
    shift: u32,
    of_cell: Box<[u16; CELLS]>,
    count: usize,
}

impl Buckets {
    /// Buckets that a sample of `items` fills evenly.
    fn for_items(items: &[Item]) -> Self {
        const SAMPLES: usize = 16;
        let wanted = (items.len() / BUCKET).min(MOST_BUCKETS);
        let mut random = fastrand::Rng::with_seed(0);
        let draws = (0..wanted * SAMPLES).map(|_| items[random.usize(..items.len())].word);
        let mut sample: Vec<u64> = draws.collect();
        sample.sort_unstable();
        // Missing values and a few outliers must not widen the cells.
        sample.truncate(sample.partition_point(|&word| word < u64::MAX).max(1));
        let margin = sample.len() / 256;
        let (low, high) = (sample[margin], sample[sample.len() - 1 - margin]);
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(CELLS.ilog2());
        let mut buckets = Buckets { low, shift, of_cell: Box::new([0; CELLS]), count: 1 };
        let mut start = 0;
        for &word in sample.iter().step_by(SAMPLES) {
            let end = buckets.cell(word) + 1;
            if end > start {
                buckets.of_cell[start..end].fill(buckets.count as u16 - 1);
                (start, buckets.count) = (end, buckets.count + 1);
            }
        }
        buckets.of_cell[start..].fill(buckets.count as u16 - 1);
        buckets
    }

    #[inline(always)]
    fn cell(&self, word: u64) -> usize {
        (word.saturating_sub(self.low) >> self.shift).min(CELLS as u64 - 1) as usize
    }

    #[inline(always)]
    fn of(&self, item: &Item) -> usize {
        self.of_cell[self.cell(item.word)].into()
    }
}

/// What is done with a sorted part while it is in cache: where it starts, its items, and spare ones.
type Then<'a, T> = &'a (dyn Fn(usize, &mut [Item], &mut [Item]) -> Result<T> + Sync);

/// Sorts on all threads, in parts of which no two share a word.
pub(super) fn sort_shared<T: Send>(
    resources: &Resources,
    items: &mut [Item],
    spare: &mut [Item],
    then: Then<'_, T>,
) -> Result<Vec<T>> {
    let is_sorted = items.is_sorted_by_key(Item::word);
    let is_dealt = !is_sorted && items.len() >= 4 * BUCKET;
    let lengths = match is_dealt {
        true => deal(resources, items, spare)?,
        false if is_sorted => stretches(items),
        false => vec![items.len()],
    };
    let (mut items, mut spare, mut end) = (items, spare, 0);
    let parts = lengths.into_iter().map(|len| {
        end += len;
        (end - len, cut(&mut items, len), cut(&mut spare, len))
    });
    each(resources, parts, |(start, items, spare)| {
        if is_dealt {
            sort_into(spare, items, &mut Vec::new());
        } else {
            sort(items, spare, &mut Vec::new());
        }
        then(start, items, spare)
    })
}

/// The lengths of parts of sorted items that share no word.
fn stretches(mut items: &[Item]) -> Vec<usize> {
    let mut lengths = Vec::new();
    while let Some(last) = items.get(BUCKET).or(items.last()) {
        let len = items.partition_point(|item| item.word() <= last.word());
        lengths.push(len);
        items = &items[len..];
    }
    lengths
}

/// Moves `items` to buckets in `spare`, and returns their lengths.
fn deal(resources: &Resources, items: &[Item], spare: &mut [Item]) -> Result<Vec<usize>> {
    let buckets = Buckets::for_items(items);
    let stretch = items.len().div_ceil(2 * resources.threads());
    let counts = each(resources, items.chunks(stretch), |items| {
        let mut counts = vec![0; buckets.count];
        items.iter().for_each(|item| counts[buckets.of(item)] += 1);
        Ok(counts)
    })?;
    let mut rooms: Vec<Vec<_>> = counts.iter().map(|_| Vec::new()).collect();
    let mut rest = spare;
    for bucket in 0..buckets.count {
        for (rooms, counts) in rooms.iter_mut().zip(&counts) {
            rooms.push(cut(&mut rest, counts[bucket]).iter_mut());
        }
    }
    each(resources, items.chunks(stretch).zip(rooms), |(items, mut rooms)| {
        for item in items {
            *rooms[buckets.of(item)].next().expect("it was counted") = *item;
        }
        Ok(())
    })?;
    Ok((0..buckets.count).map(|bucket| counts.iter().map(|counts| counts[bucket]).sum()).collect())
}

/// Takes the first `len` items off `rest`.
pub(super) fn cut<'a>(rest: &mut &'a mut [Item], len: usize) -> &'a mut [Item] {
    rest.split_off_mut(..len).expect("the counts add up to its length")
}
