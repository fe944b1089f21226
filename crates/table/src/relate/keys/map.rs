//! Maps from keys to numbers, which look up a block of keys at a time.
//!
//! A large map misses the cache on nearly every key. So each look-up starts with a loop that has
//! no branch, in which the processor has many loads under way at once.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::RandomState;
use tidemill_engine::{Reservation, Resources, Result};

use super::NONE;

/// The most keys in one look-up.
pub(super) const BLOCK: usize = 512;

/// Open addressing with linear probing, at most five eighths full.
#[derive(Default)]
pub(super) struct Hashed<K: Copy> {
    /// Their count is 0 or a power of two.
    slots: Vec<Slot<K>>,
    len: usize,
    hasher: RandomState,
    _memory: Option<Reservation>,
}

/// A key and its number, which is [`NONE`] in an empty slot.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot<K: Copy>(K, u32);

impl<K: Copy + Default + Eq + Hash> Hashed<K> {
    #[inline(always)]
    fn home(&self, key: &K) -> usize {
        self.hasher.hash_one(key) as usize & (self.slots.len() - 1)
    }

    /// The slot that has `key`, or else the empty one where it belongs.
    #[inline(always)]
    fn seek(&self, key: &K, mut at: usize) -> usize {
        while self.slots[at].1 != NONE && { self.slots[at].0 } != *key {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    pub fn find(&self, keys: &[K], numbers: &mut [u32]) {
        if self.len == 0 {
            return numbers.fill(NONE);
        }
        let mut homes = [0; BLOCK];
        homes.iter_mut().zip(keys).for_each(|(home, key)| *home = self.home(key));
        numbers.iter_mut().zip(&homes).for_each(|(number, &home)| *number = self.slots[home].1);
        let (mut displaced, mut count) = ([0u16; BLOCK], 0);
        for (at, ((key, &home), &number)) in keys.iter().zip(&homes).zip(&*numbers).enumerate() {
            displaced[count % BLOCK] = at as u16;
            count += usize::from(({ self.slots[home].0 } != *key) & (number != NONE));
        }
        for at in displaced[..count].iter().map(|&at| usize::from(at)) {
            numbers[at] = self.slots[self.seek(&keys[at], homes[at])].1;
        }
    }

    #[inline]
    pub fn get(&self, key: K) -> u32 {
        self.slots[self.seek(&key, self.home(&key))].1
    }

    /// The number of `key`, which is `next` if it is new. There must be room.
    #[inline]
    pub fn number(&mut self, key: K, next: u32) -> u32 {
        let at = self.seek(&key, self.home(&key));
        if self.slots[at].1 == NONE {
            self.slots[at] = Slot(key, next);
            self.len += 1;
        }
        self.slots[at].1
    }

    pub fn make_room(&mut self, resources: &Resources, more: usize) -> Result<()> {
        let needed = (self.len + more) * 8 / 5;
        if needed <= self.slots.len() {
            return Ok(());
        }
        let size = needed.next_power_of_two();
        let memory = resources.reserve(size * size_of::<Slot<K>>())?;
        let old = std::mem::replace(&mut self.slots, vec![Slot(K::default(), NONE); size]);
        // Homes are the low bits of the hash, so this writes in order at a few places.
        for Slot(key, number) in old.into_iter().filter(|slot| slot.1 != NONE) {
            let at = self.seek(&key, self.home(&key));
            self.slots[at] = Slot(key, number);
        }
        self._memory = Some(memory);
        Ok(())
    }
}

/// A map of 64-bit keys. While they lie close together, a key is its own index.
pub(super) struct Words {
    form: Form,
    len: usize,
    /// The least and the greatest key that it has made room for.
    bounds: (u64, u64),
}

enum Form {
    Dense { base: u64, numbers: Vec<u32>, _memory: Option<Reservation> },
    Hashed(Hashed<u64>),
}

impl Default for Words {
    fn default() -> Self {
        let form = Form::Dense { base: 0, numbers: Vec::new(), _memory: None };
        Words { form, len: 0, bounds: (u64::MAX, 0) }
    }
}

impl Words {
    pub fn find(&self, keys: &[u64], found: &mut [u32]) {
        match &self.form {
            Form::Hashed(map) => map.find(keys, found),
            Form::Dense { numbers, .. } if numbers.is_empty() => found.fill(NONE),
            Form::Dense { base, numbers, .. } => {
                // The last entry stays empty, and stands for all keys outside.
                let last = numbers.len() as u64 - 1;
                for (number, key) in found.iter_mut().zip(keys) {
                    *number = numbers[key.wrapping_sub(*base).min(last) as usize];
                }
            }
        }
    }

    /// The number of `key`, which is `next` if it is new. There must be room.
    #[inline]
    pub fn number(&mut self, key: u64, next: u32) -> u32 {
        let number = match &mut self.form {
            Form::Hashed(map) => map.number(key, next),
            Form::Dense { base, numbers, .. } => {
                let number = &mut numbers[(key - *base) as usize];
                *number = next.min(*number);
                *number
            }
        };
        self.len += usize::from(number == next);
        number
    }

    /// Makes room for `keys`, which are among some `coming` that are about to be added.
    pub fn make_room(
        &mut self,
        resources: &Resources,
        keys: impl Iterator<Item = u64>,
        coming: usize,
    ) -> Result<()> {
        let (low, high) = keys.fold(self.bounds, |(low, high), key| (low.min(key), high.max(key)));
        self.bounds = (low, high);
        let Some(span) = high.checked_sub(low) else { return Ok(()) };
        // An index of 16 places for each key is no larger than a hash table can be.
        let worth = 16 * self.len + (16 * coming).min(resources.memory_limit() / 256) + 256;
        let is_close = span < worth as u64;
        let form = match &mut self.form {
            Form::Dense { base, numbers, .. }
                if *base <= low && high - *base < (numbers.len() as u64).saturating_sub(1) =>
            {
                return Ok(());
            }
            // Half the span, so that keys on the border do not change the form again and again.
            Form::Hashed(map) if span >= worth as u64 / 2 => {
                return map.make_room(resources, BLOCK);
            }
            _ if is_close => {
                let margin = span / 4 + 1;
                let (base, end) = (low.saturating_sub(margin), high.saturating_add(margin));
                let size = (end - base) as usize + 2;
                let _memory = Some(resources.reserve(4 * size)?);
                Form::Dense { base, numbers: vec![NONE; size], _memory }
            }
            _ => {
                let mut map = Hashed::default();
                map.make_room(resources, self.len + BLOCK)?;
                Form::Hashed(map)
            }
        };
        let old = std::mem::replace(&mut self.form, form);
        self.len = 0;
        let keep = |(key, number): (u64, u32)| {
            if number != NONE {
                self.number(key, number);
            }
        };
        match old {
            Form::Hashed(map) => map.slots.into_iter().map(|slot| (slot.0, slot.1)).for_each(keep),
            Form::Dense { base, numbers, .. } => {
                (0..).map(|at| base.wrapping_add(at)).zip(numbers).for_each(keep);
            }
        }
        Ok(())
    }
}
