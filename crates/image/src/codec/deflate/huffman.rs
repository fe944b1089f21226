//! A deflate block (RFC 1951) of literals and long runs, under a code fitted to a sample.
//!
//! This is our own because no library both fits its code to the data and skips the search for
//! matches. `fdeflate` has one fixed code, which suits neither masks nor smooth images, and its
//! streams cannot be joined.

use fearless_simd::{Level, dispatch};

/// The 256 literals, the end of the block, and 29 classes of run length.
const SYMBOLS: usize = 286;
const END: usize = 256;
/// Four codes and the 7 bits left over from earlier ones fit in a word.
const MAX_BITS: u8 = 14;
/// Data is taken in cells, each either all literals or part of a run. Finding shorter runs would
/// cost a mispredicted branch each.
const CELL: usize = 32;
const MAX_RUN_CELLS: usize = 8;
/// One cell in this many is sampled. It is prime so as not to keep step with the rows.
const SAMPLE_STEP: usize = 19;

/// The most that [`Code::write`] needs for `len` bytes.
pub(super) fn bound(len: usize) -> usize {
    len.div_ceil(8) * usize::from(MAX_BITS) + 512
}

/// A prefix code for every symbol, so it can write any data.
pub(super) struct Code {
    /// With the first bit lowest.
    bits: [u32; SYMBOLS],
    lengths: [u8; SYMBOLS],
    is_plain: bool,
}

impl Code {
    pub(super) fn fit(data: &[u8]) -> Code {
        let mut counts = [0; SYMBOLS];
        let (mut cells, mut flat) = (0u64, 0);
        for cell in data.as_chunks::<CELL>().0.iter().step_by(SAMPLE_STEP) {
            cells += 1;
            if *cell == [cell[0]; CELL] {
                flat += 1;
            } else {
                cell.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
            }
        }
        for run in 1..=MAX_RUN_CELLS {
            counts[run_symbol(run * CELL).0] = flat / 16;
        }
        let lengths = code_lengths(&counts);
        let cost: u64 = counts.iter().zip(lengths).map(|(n, bits)| n * u64::from(bits)).sum();
        let is_plain = 8 * flat >= cells || 2 * cost < 3 * cells * CELL as u64;
        Code { bits: canonical_bits(&lengths), lengths, is_plain }
    }

    /// Whether the sample was unlike a photo: an eighth of it runs, or under 1.5 bits a byte.
    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Writes a block that is not the last, padded to a byte. Returns its size.
    pub(super) fn write(&self, data: &[u8], output: &mut [u8]) -> usize {
        // For the three-operand shifts that come with AVX2.
        dispatch!(Level::new(), _ => self.write_block(data, output))
    }

    #[inline(always)]
    fn write_block(&self, data: &[u8], output: &mut [u8]) -> usize {
        let mut out = BitWriter { output, len: 0, pending: 0, count: 0 };
        self.write_header(&mut out);
        let (mut cells, tail) = data.as_chunks::<CELL>();
        let mut last = None;
        while let Some((cell, rest)) = cells.split_first() {
            let flat = [cell[CELL - 1]; CELL];
            if *cell == flat && last == Some(flat[0]) {
                let run = cells.iter().take(MAX_RUN_CELLS).take_while(|c| **c == flat).count();
                self.write_run(run * CELL, &mut out);
                cells = &cells[run..];
                continue;
            }
            for four in cell.as_chunks::<4>().0 {
                let (bits, count) = self.symbols(four.map(usize::from));
                out.put(bits, count);
            }
            (cells, last) = (rest, Some(flat[0]));
        }
        for symbol in tail.iter().map(|byte| usize::from(*byte)).chain([END]) {
            let (bits, count) = self.symbols([symbol]);
            out.put(bits, count);
        }
        // An empty stored block is the way to reach a byte boundary.
        out.put(0, 3);
        out.put(0, (8 - out.count) % 8);
        out.put(0xffff_0000, 32);
        out.len
    }

    /// The codes of `symbols` in a row, and their total length.
    #[inline(always)]
    fn symbols<const N: usize>(&self, symbols: [usize; N]) -> (u64, u32) {
        let (mut bits, mut count) = (0, 0);
        for symbol in symbols {
            bits |= u64::from(self.bits[symbol]) << count;
            count += u32::from(self.lengths[symbol]);
        }
        (bits, count)
    }

    /// Repeats the last byte. The final 0 bit is the code for a distance of one.
    #[inline(always)]
    fn write_run(&self, len: usize, out: &mut BitWriter<'_>) {
        let (symbol, extra, extra_bits) = run_symbol(len);
        let (bits, count) = self.symbols([symbol]);
        out.put(bits | extra << count, count + extra_bits + 1);
    }

    /// Lists the code lengths at a plain four bits each: packing them would save under 100 bytes.
    #[inline(always)]
    fn write_header(&self, out: &mut BitWriter<'_>) {
        const DISTANCE_LENGTHS: [u8; 2] = [1, 1];
        out.put(0b100, 3);
        out.put(SYMBOLS as u64 - 257, 5);
        out.put(DISTANCE_LENGTHS.len() as u64 - 1, 5);
        out.put(19 - 4, 4);
        // The three codes that repeat a length come first, and are unused.
        for index in 0..19 {
            out.put(if index < 3 { 0 } else { 4 }, 3);
        }
        for length in self.lengths.iter().chain(&DISTANCE_LENGTHS) {
            out.put(u64::from(length.reverse_bits() >> 4), 4);
        }
    }
}

/// The symbol for a length of 11 to 257, its extra bits, and how many they are.
fn run_symbol(len: usize) -> (usize, u64, u32) {
    let excess = len - 3;
    let extra_bits = excess.ilog2() - 2;
    let symbol = 257 + 4 * extra_bits as usize + (excess >> extra_bits);
    (symbol, (excess % (1 << extra_bits)) as u64, extra_bits)
}

/// Huffman's algorithm on two queues. Rare symbols are made likelier until no code is too long.
fn code_lengths(counts: &[u64; SYMBOLS]) -> [u8; SYMBOLS] {
    const NODES: usize = 2 * SYMBOLS - 1;
    let mut order: [usize; SYMBOLS] = std::array::from_fn(|symbol| symbol);
    order.sort_by_key(|symbol| counts[*symbol]);
    // Weights are scaled so that a symbol can be likely to occur less than once.
    let mut floor = counts.iter().sum::<u64>().max(1);
    loop {
        let (mut weights, mut parents) = ([u64::MAX; NODES], [0; NODES]);
        for (weight, symbol) in weights.iter_mut().zip(order) {
            *weight = floor.max(counts[symbol] << MAX_BITS);
        }
        let (mut leaf, mut branch) = (0, SYMBOLS);
        for node in SYMBOLS..NODES {
            let children = [(); 2].map(|()| {
                let take_leaf = leaf < SYMBOLS && weights[leaf] <= weights[branch];
                let queue = if take_leaf { &mut leaf } else { &mut branch };
                parents[*queue] = node;
                *queue += 1;
                weights[*queue - 1]
            });
            weights[node] = children[0] + children[1];
        }
        let mut depths = [0; NODES];
        for node in (0..NODES - 1).rev() {
            depths[node] = depths[parents[node]] + 1;
        }
        if depths.iter().all(|depth| *depth <= MAX_BITS) {
            let mut lengths = [0; SYMBOLS];
            order.iter().zip(depths).for_each(|(symbol, depth)| lengths[*symbol] = depth);
            return lengths;
        }
        floor *= 2;
    }
}

/// The code that a decoder derives from `lengths`.
fn canonical_bits(lengths: &[u8; SYMBOLS]) -> [u32; SYMBOLS] {
    let mut next = [0u32; MAX_BITS as usize + 2];
    lengths.iter().for_each(|length| next[usize::from(*length) + 1] += 1);
    for length in 1..next.len() {
        next[length] = (next[length - 1] + next[length]) << 1;
    }
    lengths.map(|length| {
        let code = &mut next[usize::from(length)];
        *code += 1;
        (*code - 1).reverse_bits() >> (32 - length)
    })
}

struct BitWriter<'a> {
    output: &'a mut [u8],
    len: usize,
    /// The `count` bits that do not yet fill a byte.
    pending: u64,
    count: u32,
}

impl BitWriter<'_> {
    /// Appends up to 56 bits. A whole word is stored each time, which avoids a branch.
    #[inline(always)]
    fn put(&mut self, bits: u64, count: u32) {
        self.pending |= bits << self.count;
        self.count += count;
        self.output[self.len..self.len + 8].copy_from_slice(&self.pending.to_le_bytes());
        self.len += self.count as usize / 8;
        self.pending >>= self.count & !7;
        self.count %= 8;
    }
}
