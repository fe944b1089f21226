//! Codes bands of rows as the data of a baseline scan (ITU-T T.81, annex F).

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};
use tidemill_engine::{Buffer, Resources, Result, RowReader, Shape};

use super::transform::{Blocks, LANES, Plane, Quantiser, halve, separate, transform};
use crate::codec::bands::BandEncoder;

/// The most bytes that a block can take: 64 codes of 16 bits, each with 11 more.
const MAX_BLOCK_BYTES: usize = 64 * 27 / 8;

/// The bits and length of each symbol's code.
pub(super) type Code = [(u32, u32); 256];

/// The code that the body of a Huffman table stands for: 16 counts, then the symbols.
pub(super) fn code(table: &[u8]) -> Code {
    let (counts, mut symbols) = (&table[..16], table[16..].iter());
    let (mut code, mut next) = ([(0, 0); 256], 0);
    for (length, count) in (1..).zip(counts) {
        for symbol in symbols.by_ref().take(usize::from(*count)) {
            code[usize::from(*symbol)] = (next, length);
            next += 1;
        }
        next <<= 1;
    }
    code
}

/// The tables of one component.
pub(super) struct Component {
    pub(super) quantiser: Quantiser,
    pub(super) dc: Code,
    pub(super) ac: Code,
}

/// Codes each band as a restart interval, a tile of `LANES` units at a time.
pub(super) struct Scan<'a> {
    level: Level,
    shape: &'a Shape,
    components: &'a [Component],
    /// The side of the square of pixels that is coded together: 16 if colour is subsampled.
    unit: usize,
    rows: Buffer,
    planes: Vec<Plane>,
    blocks: Vec<Blocks>,
    /// A tile's bytes, before a zero is put after each 0xff.
    unstuffed: Vec<u8>,
    output: Vec<u8>,
}

impl<'a> Scan<'a> {
    pub(super) fn new(
        resources: &Resources,
        level: Level,
        shape: &'a Shape,
        components: &'a [Component],
        unit: usize,
    ) -> Result<Self> {
        let blocks_in_unit = if unit == 16 { 6 } else { components.len() };
        Ok(Scan {
            level,
            shape,
            components,
            unit,
            rows: resources.buffer(unit * shape.row_bytes())?,
            planes: vec![[[0.0; _]; _]; components.len()],
            blocks: vec![Blocks::default(); blocks_in_unit],
            unstuffed: vec![0; blocks_in_unit * LANES * MAX_BLOCK_BYTES + 16],
            output: Vec::new(),
        })
    }

    /// Codes the `height` rows that have been read.
    #[inline(always)]
    fn code_rows<S: Simd>(&mut self, simd: S, height: usize, state: &mut State) {
        for left in (0..self.shape.width()).step_by(self.unit * LANES) {
            let width = (self.shape.width() - left).min(self.unit * LANES);
            self.transform_tile(simd, left, width, height);
            let mut coder = Coder { bytes: &mut self.unstuffed, len: 0, state: *state };
            for unit in 0..width.div_ceil(self.unit) {
                for index in 0..self.blocks.len() {
                    let (component, blocks, lane) = match (self.unit, index) {
                        (16, ..4) => (0, index / 2 * 2 + unit / 8, 2 * unit % LANES + index % 2),
                        (16, _) => (index - 3, index, unit),
                        _ => (index, index, unit),
                    };
                    coder.block(&self.components[component], component, &self.blocks[blocks], lane);
                }
            }
            *state = coder.state;
            stuff(&coder.bytes[..coder.len], &mut self.output);
        }
    }

    #[inline(always)]
    fn transform_tile<S: Simd>(&mut self, simd: S, left: usize, width: usize, height: usize) {
        let (count, padded) = (self.planes.len(), width.next_multiple_of(self.unit));
        for y in 0..self.unit {
            let start = y.min(height - 1) * self.shape.row_bytes() + left * count;
            let pixels = &self.rows[start..][..width * count];
            match count {
                1 => separate::<1>(pixels, &mut self.planes, y, padded),
                3 => separate::<3>(pixels, &mut self.planes, y, padded),
                _ => separate::<4>(pixels, &mut self.planes, y, padded),
            }
        }
        if self.unit == 16 {
            halve(simd, &mut self.planes[1]);
            halve(simd, &mut self.planes[2]);
        }
        for (index, blocks) in self.blocks.iter_mut().enumerate() {
            let (component, top, left) = match (self.unit, index) {
                (16, ..4) => (0, index / 2 * 8, index % 2 * 8 * LANES),
                (16, _) => (index - 3, 0, 0),
                _ => (index, 0, 0),
            };
            let quantiser = &self.components[component].quantiser;
            transform(simd, &self.planes[component][top..], left, quantiser, blocks);
        }
    }
}

impl BandEncoder for Scan<'_> {
    type Note = ();

    fn encode(&mut self, reader: &mut RowReader<'_>, rows: Range<usize>) -> Result<(&[u8], ())> {
        let mut state = State::default();
        self.output.clear();
        for top in rows.clone().step_by(self.unit) {
            for (y, row) in (top..rows.end).zip(self.rows.chunks_mut(self.shape.row_bytes())) {
                reader.read_into(y, row)?;
            }
            let height = self.unit.min(rows.end - top);
            dispatch!(self.level, simd => self.code_rows(simd, height, &mut state));
        }
        if state.count > 0 {
            // The last byte is filled with ones.
            stuff(&[!(!state.pending << (8 - state.count)) as u8], &mut self.output);
        }
        Ok((&self.output, ()))
    }
}

/// Appends `bytes` so that none looks like a marker.
fn stuff(bytes: &[u8], output: &mut Vec<u8>) {
    for piece in bytes.split_inclusive(|byte| *byte == 0xff) {
        output.extend_from_slice(piece);
        if piece.ends_with(&[0xff]) {
            output.push(0);
        }
    }
}

/// What carries over from one tile to the next.
#[derive(Clone, Copy, Default)]
struct State {
    /// Its lowest `count` bits do not yet fill a byte.
    pending: u64,
    count: u32,
    last_dc: [i32; 4],
}

struct Coder<'a> {
    bytes: &'a mut [u8],
    len: usize,
    state: State,
}

impl Coder<'_> {
    #[inline(always)]
    fn block(&mut self, tables: &Component, component: usize, blocks: &Blocks, lane: usize) {
        const END_OF_BLOCK: usize = 0x00;
        const SIXTEEN_ZEROS: usize = 0xf0;
        let dc = blocks.dc[lane];
        let change = dc - std::mem::replace(&mut self.state.last_dc[component], dc);
        let size = 32 - change.unsigned_abs().leading_zeros();
        self.put(tables.dc[size as usize], (change + (change >> 31)) as u32 & !(!0 << size), size);
        let mut left =
            u64::from(blocks.nonzero[1][lane]) << 32 | u64::from(blocks.nonzero[0][lane]);
        let mut next = 1;
        while left != 0 {
            let rank = left.trailing_zeros() as usize;
            let (entry, zeros) = (blocks.ac.as_flattened()[rank][lane], rank - next);
            for _ in 0..zeros / 16 {
                self.put(tables.ac[SIXTEEN_ZEROS], 0, 0);
            }
            let size = entry >> 16 & 15;
            self.put(tables.ac[zeros % 16 * 16 + size as usize], entry & 0xffff, size);
            (left, next) = (left & (left - 1), rank + 1);
        }
        if next < 64 {
            self.put(tables.ac[END_OF_BLOCK], 0, 0);
        }
    }

    /// Appends a code and `size` more `bits`. A whole word is stored, which avoids a branch.
    #[inline(always)]
    fn put(&mut self, (code, length): (u32, u32), bits: u32, size: u32) {
        let State { pending, count, .. } = &mut self.state;
        *pending = *pending << (length + size) | u64::from(code << size | bits);
        *count += length + size;
        self.bytes[self.len..self.len + 8]
            .copy_from_slice(&(*pending << (64 - *count)).to_be_bytes());
        self.len += *count as usize / 8;
        *count %= 8;
    }
}
