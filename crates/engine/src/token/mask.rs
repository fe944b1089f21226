//! Bit masks, by which batches part and rejoin with no jump for each token.

/// A row of truth values, 64 to a word.
#[derive(Debug, Default)]
pub struct Mask {
    /// The bits past `len` are clear.
    words: Vec<u64>,
    len: usize,
}

impl Mask {
    /// Becomes these values.
    pub fn pack(&mut self, values: &[bool]) {
        let (whole, rest) = bytemuck::cast_slice::<bool, u8>(values).as_chunks::<64>();
        let mut last = [0; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.len = values.len();
        self.words.clear();
        self.words.extend(whole.iter().chain((!rest.is_empty()).then_some(&last)).map(pack_word));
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
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The length of the longest start of it that has no more than `most` true values.
    pub fn reach(&self, mut most: usize) -> usize {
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
    pub(super) fn pick<T: Clone>(&self, from: &[T], to: &mut [T], run: usize) {
        self.moves(run, |spread, packed, len| {
            to[packed..packed + len].clone_from_slice(&from[spread..spread + len]);
        });
    }

    /// The reverse of `pick`.
    pub(super) fn place<T: Clone>(&self, from: &[T], to: &mut [T], run: usize) {
        self.moves(run, |spread, packed, len| {
            to[spread..spread + len].clone_from_slice(&from[packed..packed + len]);
        });
    }

    /// Calls `copy` with the place of each true run among all runs and among the true ones, and
    /// its length. Short runs get loops of their own, in which a copy is one move.
    #[inline(always)]
    fn moves(&self, run: usize, mut copy: impl FnMut(usize, usize, usize)) {
        #[inline(always)]
        fn walk(words: &[u64], run: usize, copy: &mut impl FnMut(usize, usize, usize)) {
            let mut packed = 0;
            for (at, &(mut word)) in words.iter().enumerate() {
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
            1 => walk(&self.words, 1, &mut copy),
            2 => walk(&self.words, 2, &mut copy),
            _ => walk(&self.words, run, &mut copy),
        }
    }
}

/// The product moves the lowest bit of each of eight bytes into the top byte.
fn pack_word(values: &[u8; 64]) -> u64 {
    let eights = values.as_chunks::<8>().0.iter().map(|eight| u64::from_le_bytes(*eight));
    let bytes = eights.map(|eight| eight.wrapping_mul(0x0102_0408_1020_4080) >> 56);
    bytes.enumerate().fold(0, |word, (at, byte)| word | byte << (8 * at))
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
            let all: Vec<usize> = (0..values.len() * run).collect();
            let wanted: Vec<usize> = all.iter().copied().filter(|at| values[at / run]).collect();
            let mut picked = vec![0; mask.count() * run];
            mask.pick(&all, &mut picked, run);
            assert_eq!(picked, wanted);

            let mut placed: Vec<_> =
                all.iter().map(|&at| at * usize::from(!values[at / run])).collect();
            mask.place(&picked, &mut placed, run);
            assert_eq!(placed, all);

            let most = random.usize(..200);
            let reach = wanted.get(most * run).map_or(values.len(), |at| at / run);
            assert_eq!(mask.reach(most), reach);
            mask.invert();
            assert_eq!(mask.count(), values.len() - wanted.len() / run);
        }
    }
}
