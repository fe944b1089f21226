//! Bit masks, by which batches part and rejoin with no jump for each token.

use fearless_simd::{Level, dispatch, mask32x16, prelude::*, u8x64, u32x16};

use super::Token;

/// A row of truth values, 64 to a word.
#[derive(Debug, Default)]
pub struct Mask {
    /// The bits past `len` are clear.
    words: Vec<u64>,
    len: usize,
    count: usize,
}

impl Mask {
    /// Becomes these values.
    pub fn pack(&mut self, values: &[bool]) {
        let (whole, rest) = bytemuck::cast_slice::<bool, u8>(values).as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.words.resize(whole.len() + 1, 0);
        dispatch!(Level::new(), simd => {
            let word = |values: &[u8; 64]| !u8x64::from_slice(simd, values).simd_eq(0).to_bitmask();
            self.words.iter_mut().zip(whole).for_each(|(packed, values)| *packed = word(values));
            self.words[whole.len()] = word(&last);
        });
        self.truncate(values.len());
    }

    /// Becomes `len` values, given the word at each place.
    pub(crate) fn fill(&mut self, len: usize, word: impl FnMut(usize) -> u64) {
        self.words.clear();
        self.words.extend((0..len.div_ceil(64)).map(word));
        self.truncate(len);
    }

    /// Becomes the opposite of `other`.
    pub(crate) fn oppose(&mut self, other: &Mask) {
        self.fill(other.len, |at| !other.words[at]);
    }

    pub(crate) fn word(&self, at: usize) -> u64 {
        self.words[at]
    }

    /// Keeps the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.len = len;
        self.words.truncate(len.div_ceil(64));
        if let Some(last) = self.words.last_mut() {
            *last &= u64::MAX >> (len.wrapping_neg() % 64);
        }
        let words = self.words.iter();
        self.count =
            dispatch!(Level::new(), _simd => words.map(|word| word.count_ones() as usize).sum());
    }

    /// Turns every value round.
    pub fn invert(&mut self) {
        self.words.iter_mut().for_each(|word| *word = !*word);
        self.truncate(self.len);
    }

    /// How many values there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many are true.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The length of the longest start of it that has no more than `most` true values.
    pub fn reach(&self, mut most: usize) -> usize {
        if most >= self.count {
            return self.len;
        }
        for (at, &word) in self.words.iter().enumerate() {
            match most.checked_sub(word.count_ones() as usize) {
                Some(left) => most = left,
                None => {
                    let rest = (0..most).fold(word, |word, _| word & (word - 1));
                    return at * 64 + rest.trailing_zeros() as usize;
                }
            }
        }
        self.len
    }

    /// Copies the runs of `from` whose value is true to `to`, side by side.
    pub(super) fn pick<T: Token>(&self, from: &[T], to: &mut [T], run: usize) {
        let done =
            in_lanes(from, to, run).map_or(0, |(from, to, lanes)| self.compress(from, to, lanes));
        self.moves(done, run, |spread, packed, len| {
            to[packed..packed + len].clone_from_slice(&from[spread..spread + len]);
        });
    }

    /// The reverse of `pick`.
    pub(super) fn place<T: Token>(&self, from: &[T], to: &mut [T], run: usize) {
        let done =
            in_lanes(from, to, run).map_or(0, |(from, to, lanes)| self.expand(from, to, lanes));
        self.moves(done, run, |spread, packed, len| {
            to[spread..spread + len].clone_from_slice(&from[packed..packed + len]);
        });
    }

    /// Calls `copy` with the place of each true run among all runs and among the true ones, and
    /// its length, after `done` words. Single tokens get a loop in which a copy is one move.
    #[inline(always)]
    fn moves(&self, done: usize, run: usize, mut copy: impl FnMut(usize, usize, usize)) {
        #[inline(always)]
        fn walk(
            words: &[u64],
            done: usize,
            run: usize,
            copy: &mut impl FnMut(usize, usize, usize),
        ) {
            let before: usize = words[..done].iter().map(|word| word.count_ones() as usize).sum();
            let mut packed = before * run;
            for (at, &(mut word)) in words.iter().enumerate().skip(done) {
                if word == u64::MAX {
                    copy(at * 64 * run, packed, 64 * run);
                    packed += 64 * run;
                    continue;
                }
                while word != 0 {
                    copy((at * 64 + word.trailing_zeros() as usize) * run, packed, run);
                    packed += run;
                    word &= word - 1;
                }
            }
        }
        match run {
            1 => walk(&self.words, done, 1, &mut copy),
            2 => walk(&self.words, done, 2, &mut copy),
            _ => walk(&self.words, done, run, &mut copy),
        }
    }

    /// `pick` for runs of 1, 2 or 4 lanes. Returns the words that it has done.
    fn compress(&self, from: &[u32], to: &mut [u32], lanes: usize) -> usize {
        dispatch!(Level::new(), simd => self.vectors(lanes, to.len(), |spread, packed, picks| {
            let tokens = u32x16::from_slice(simd, &from[spread..spread + 16]);
            let picked = tokens.compress(mask32x16::from_bitmask(simd, picks));
            picked.store_slice(&mut to[packed..packed + 16]);
        }))
    }

    /// The same for `place`.
    fn expand(&self, from: &[u32], to: &mut [u32], lanes: usize) -> usize {
        dispatch!(Level::new(), simd => self.vectors(lanes, from.len(), |spread, packed, picks| {
            let (tokens, out) = (&from[packed..packed + 16], &mut to[spread..spread + 16]);
            let (picks, others) = (mask32x16::from_bitmask(simd, picks), u32x16::from_slice(simd, out));
            u32x16::from_slice(simd, tokens).expand_merge(picks, others).store_slice(out);
        }))
    }

    /// Calls `shift` for each 16 lanes with their place among all, that among the `picked` ones,
    /// and their mask. It stops before a vector could pass the end. Returns the words done.
    #[inline(always)]
    fn vectors(
        &self,
        lanes: usize,
        picked: usize,
        mut shift: impl FnMut(usize, usize, u64),
    ) -> usize {
        let (mut spread, mut packed) = (0, 0);
        for (at, &(mut word)) in self.words[..self.len / 64].iter().enumerate() {
            if packed + word.count_ones() as usize * lanes + 16 > picked {
                return at;
            }
            for _ in 0..4 * lanes {
                let picks = match lanes {
                    1 => word & 0xffff,
                    2 => TWICE[word as u8 as usize].into(),
                    _ => TWICE[TWICE[word as usize & 15] as u8 as usize].into(),
                };
                shift(spread, packed, picks);
                word >>= 16 / lanes;
                (spread, packed) = (spread + 16, packed + picks.count_ones() as usize);
            }
        }
        self.len / 64
    }
}

/// Each byte with every bit doubled.
const TWICE: [u16; 256] = {
    let (mut table, mut byte) = ([0; 256], 1);
    while byte < 256 {
        table[byte] = (table[byte / 2] << 2) | ((byte as u16 & 1) * 3);
        byte += 1;
    }
    table
};

/// Both as lanes of 32 bits, and the lanes in a run, where one instruction can move those.
fn in_lanes<'a, T: Token>(
    from: &'a [T],
    to: &'a mut [T],
    run: usize,
) -> Option<(&'a [u32], &'a mut [u32], usize)> {
    #[cfg(target_arch = "x86_64")]
    let is_quick = Level::new().as_avx512().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    let is_quick = false;
    let bytes =
        Some(run * size_of::<T>()).filter(|bytes| is_quick && [4, 8, 16].contains(bytes))?;
    let from = bytemuck::try_cast_slice(T::bytes(from)?).ok()?;
    Some((from, bytemuck::try_cast_slice_mut(T::as_bytes(to)?).ok()?, bytes / 4))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_agree_with_lists_of_truth_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (odds, run) = (random.u8(..=4), random.usize(1..5));
            let values: Vec<bool> =
                (0..random.usize(..300)).map(|_| random.u8(..4) < odds).collect();
            let mut mask = Mask::default();
            mask.pack(&values);
            let all: Vec<u32> = (0..(values.len() * run) as u32).collect();
            let wanted: Vec<u32> =
                all.iter().copied().filter(|&at| values[at as usize / run]).collect();
            let mut picked = vec![0; mask.count() * run];
            mask.pick(&all, &mut picked, run);
            assert_eq!(picked, wanted);

            let mut placed: Vec<_> =
                all.iter().map(|&at| at * u32::from(!values[at as usize / run])).collect();
            mask.place(&picked, &mut placed, run);
            assert_eq!(placed, all);

            let most = random.usize(..200);
            let reach = wanted.get(most * run).map_or(values.len(), |&at| at as usize / run);
            assert_eq!(mask.reach(most), reach);
            mask.invert();
            assert_eq!(mask.count(), values.len() - wanted.len() / run);
        }
    }
}
