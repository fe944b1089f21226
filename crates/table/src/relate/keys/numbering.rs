//! Numbers for the distinct keys of one or more columns.

use tidemill_engine::{Reservation, Resources, Result};

use super::dictionary::Dictionary;
use super::{Coding, Keys, NONE, Values};
use crate::Column;
use crate::relate::each;

/// Numbers keys from 0, in order of first appearance.
///
/// Each column has numbers of its own. The number for the columns so far and that for the next
/// make a pair, which is numbered in turn.
pub(in crate::relate) struct Numbering {
    columns: Vec<Dictionary>,
    pairs: Vec<Dictionary>,
    /// Whether most of the last rows brought new keys, so that looking them up first is in vain.
    is_mostly_new: bool,
}

/// What [`Numbering::add`] found, part by part.
pub(in crate::relate) struct Numbered {
    /// The number of each row's key.
    pub numbers: Vec<Vec<u32>>,
    /// The rows in which a key appears for the first time.
    pub firsts: Vec<Vec<u32>>,
    _memory: Reservation,
}

/// Szudzik's pairing, which keeps small numbers close enough together to serve as an index. A key
/// that was not found makes a pair that was never added.
fn paired(first: &[u32], second: &[u32]) -> Keys {
    let pair = |(&a, &b): (&u32, &u32)| {
        u64::from(a.max(b)).pow(2) + u64::from(a) + u64::from(if a >= b { b } else { 0 })
    };
    let pairs = first.iter().zip(second).map(pair).collect();
    Keys { values: Values::Words(pairs, Coding::Unsigned), nulls: None }
}

impl Numbering {
    /// For keys of so many columns, at least one.
    pub fn new(columns: usize) -> Self {
        let empty = |count| (0..count).map(|_| Dictionary::default()).collect();
        Numbering { columns: empty(columns), pairs: empty(columns - 1), is_mostly_new: true }
    }

    /// How many keys it knows.
    pub fn len(&self) -> usize {
        self.pairs.last().unwrap_or(&self.columns[0]).len as usize
    }

    /// The number of each row's key, or [`NONE`].
    pub fn find(&self, keys: &[Keys]) -> Vec<u32> {
        let rest = self.columns.iter().zip(keys).skip(1).zip(&self.pairs);
        rest.fold(self.columns[0].find(&keys[0]), |numbers, ((column, keys), pairs)| {
            pairs.find(&paired(&numbers, &column.find(keys)))
        })
    }

    /// Numbers all rows. Threads look up a few parts side by side, and then one goes through the
    /// rows that were not found, so that new keys are met in order.
    pub fn add(&mut self, resources: &Resources, columns: &[Column]) -> Result<Numbered> {
        columns.iter().try_for_each(super::check)?;
        let parts = &columns[0].parts;
        let _memory = resources.reserve(4 * parts.iter().map(|part| part.len()).sum::<usize>())?;
        let mut all = Numbered { numbers: Vec::new(), firsts: Vec::new(), _memory };
        while all.numbers.len() < parts.len() {
            let (start, known, is_mostly_new) = (all.numbers.len(), self.len(), self.is_mostly_new);
            let end =
                parts.len().min(start + if is_mostly_new { 1 } else { 4 * resources.threads() });
            let looked_up = each(resources, start..end, |part| {
                let keys = Keys::of_part(columns, part)?;
                let numbers =
                    if is_mostly_new { vec![NONE; keys[0].len()] } else { self.find(&keys) };
                let mut unknown = Vec::new();
                for (block, first) in numbers.chunks(32).zip((0..).step_by(32)) {
                    if block.iter().fold(false, |any, &number| any | (number == NONE)) {
                        let rows = (first..).zip(block).filter(|(_, number)| **number == NONE);
                        unknown.extend(rows.map(|(row, _)| row));
                    }
                }
                Ok((keys, numbers, unknown))
            })?;
            let mut rows = 0;
            for (keys, mut numbers, unknown) in looked_up {
                let (mut next, mut firsts) = (self.len() as u32, Vec::new());
                for (&row, number) in unknown.iter().zip(self.learn(resources, &keys, &unknown)?) {
                    numbers[row as usize] = number;
                    if number == next {
                        firsts.push(row);
                        next += 1;
                    }
                }
                rows += numbers.len();
                all.numbers.push(numbers);
                all.firsts.push(firsts);
            }
            self.is_mostly_new = 2 * (self.len() - known) > rows;
        }
        Ok(all)
    }

    fn learn(&mut self, resources: &Resources, keys: &[Keys], rows: &[u32]) -> Result<Vec<u32>> {
        let mut numbers = self.columns[0].add(resources, &keys[0], rows)?;
        for ((column, keys), pairs) in
            self.columns.iter_mut().zip(keys).skip(1).zip(&mut self.pairs)
        {
            let keys = paired(&numbers, &column.add(resources, keys, rows)?);
            numbers = pairs.add(resources, &keys, &Vec::from_iter(0..rows.len() as u32))?;
        }
        Ok(numbers)
    }
}
