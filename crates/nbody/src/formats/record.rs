//! Binary records of one size: their numbers, and the words in them that never change.

use std::ops::Range;

use tidemill_engine::{Error, Result};

use crate::input::{Sheet, Titles, WINDOW, Window, damaged};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Little,
    Big,
}

impl Order {
    pub const BOTH: [Order; 2] = [Order::Little, Order::Big];

    /// The `N` bytes at `at`, least significant first.
    #[inline(always)]
    pub fn take<const N: usize>(self, bytes: &[u8], at: usize) -> [u8; N] {
        let mut word: [u8; N] = bytes[at..at + N].try_into().expect("they are N");
        if self == Order::Big {
            word.reverse();
        }
        word
    }

    #[inline(always)]
    pub fn i16(self, bytes: &[u8], at: usize) -> i16 {
        i16::from_le_bytes(self.take(bytes, at))
    }

    #[inline(always)]
    pub fn i32(self, bytes: &[u8], at: usize) -> i32 {
        i32::from_le_bytes(self.take(bytes, at))
    }

    #[inline(always)]
    pub fn u64(self, bytes: &[u8], at: usize) -> u64 {
        u64::from_le_bytes(self.take(bytes, at))
    }

    #[inline(always)]
    pub fn f32(self, bytes: &[u8], at: usize) -> f32 {
        f32::from_le_bytes(self.take(bytes, at))
    }

    #[inline(always)]
    pub fn f64(self, bytes: &[u8], at: usize) -> f64 {
        f64::from_bits(self.u64(bytes, at))
    }
}

/// How a number is stored.
#[derive(Clone, Copy)]
pub enum Number {
    I16,
    I32,
    F32,
    F64,
    /// An `i16`, and what it stands for.
    Packed(fn(f64) -> f64),
}

impl Number {
    pub fn size(self) -> usize {
        match self {
            Number::I16 | Number::Packed(_) => 2,
            Number::I32 | Number::F32 => 4,
            Number::F64 => 8,
        }
    }

    #[inline]
    pub fn read(self, order: Order, bytes: &[u8], at: usize) -> f64 {
        match self {
            Number::I16 => order.i16(bytes, at).into(),
            Number::I32 => order.i32(bytes, at).into(),
            Number::F32 => order.f32(bytes, at).into(),
            Number::F64 => order.f64(bytes, at),
            Number::Packed(meaning) => meaning(order.i16(bytes, at).into()),
        }
    }
}

#[derive(Clone)]
pub struct Record {
    pub order: Order,
    pub size: usize,
    /// Each with its place in the record, and its column.
    fields: Vec<(usize, Number, usize)>,
    /// Lengths and counts, each with its place.
    marks: Vec<(usize, i32)>,
}

impl Record {
    pub fn new(order: Order) -> Self {
        Record { order, size: 0, fields: Vec::new(), marks: Vec::new() }
    }

    /// Goes on with one number for each of `names`.
    pub fn with(mut self, titles: &mut Titles, number: Number, names: &[&str]) -> Self {
        for name in names {
            let is_whole = matches!(number, Number::I16 | Number::I32);
            let column = if is_whole { titles.whole(name) } else { titles.real(name) };
            self.fields.push((self.size, number, column));
            self.size += number.size();
        }
        self
    }

    /// Goes on with bytes that make no column.
    pub fn skip(self, bytes: usize) -> Self {
        Record { size: self.size + bytes, ..self }
    }

    /// Goes on with an `i32` that is always `value`.
    pub fn mark(mut self, value: i32) -> Self {
        self.marks.push((self.size, value));
        self.skip(4)
    }

    /// Puts its length before and after it, in `width` bytes, as Fortran does.
    pub fn fenced(mut self, width: usize) -> Self {
        self.fields.iter_mut().for_each(|(at, ..)| *at += width);
        self.marks.iter_mut().for_each(|(at, _)| *at += width);
        let low = if self.order == Order::Big { width.saturating_sub(4) } else { 0 };
        for word in (0..width).step_by(4) {
            let value = if word == low { self.size as i32 } else { 0 };
            self.marks.extend([(word, value), (width + self.size + word, value)]);
        }
        self.skip(2 * width)
    }

    /// Whether `bytes` start with such a record, as far as they go.
    pub fn fits(&self, bytes: &[u8]) -> bool {
        let holds = |&(at, value): &(usize, i32)| {
            at + 4 > bytes.len() || self.order.i32(bytes, at) == value
        };
        self.marks.iter().all(holds)
    }

    /// Checks `count` records from `at` on, or as many as the file has.
    pub fn check(&self, window: &mut Window, at: u64, count: usize) -> Result<()> {
        let count = (count as u64).min(window.size().saturating_sub(at) / self.size as u64);
        self.blocks(window, at, 0..count as usize, |_, _| {})
    }

    /// Adds some of the records that start at `at` to their columns.
    pub fn decode(
        &self,
        window: &mut Window,
        at: u64,
        rows: Range<usize>,
        sheet: &mut Sheet,
    ) -> Result<()> {
        self.blocks(window, at, rows, |block, count| match self.order {
            Order::Little => self.scatter(Order::Little, block, count, sheet),
            Order::Big => self.scatter(Order::Big, block, count, sheet),
        })
    }

    #[inline(always)]
    fn blocks(
        &self,
        window: &mut Window,
        at: u64,
        mut rows: Range<usize>,
        mut take: impl FnMut(&[u8], usize),
    ) -> Result<()> {
        while !rows.is_empty() {
            // Small frames are common, and a division costs as much as several of their rows.
            let is_small = rows.len() <= WINDOW && rows.len() * self.size <= WINDOW;
            let count = if is_small { rows.len() } else { WINDOW / self.size };
            let start = at + rows.start as u64 * self.size as u64;
            let block = window.need(start, count * self.size)?;
            let differs = |&(at, value): &(usize, i32)| {
                let word = i32::from_le_bytes(self.order.take(&value.to_le_bytes(), 0));
                let difference = |row: usize| Order::Little.i32(block, row * self.size + at) ^ word;
                (0..count).fold(0, |all, row| all | difference(row)) != 0
            };
            if self.marks.iter().any(differs) {
                let mut records = block.chunks_exact(self.size);
                let row = records.position(|record| !self.fits(record)).unwrap_or(0);
                return Err(misplaced(start + (row * self.size) as u64, "the record of a body"));
            }
            take(block, count);
            rows.start += count;
        }
        Ok(())
    }

    /// Inlined for each order, so that no loop asks for it.
    #[inline(always)]
    fn scatter(&self, order: Order, block: &[u8], count: usize, sheet: &mut Sheet) {
        for &(at, number, column) in &self.fields {
            let size = self.size;
            macro_rules! gather {
                ($cells:ident, $read:ident, $convert:expr) => {{
                    let value = move |row: usize| $convert(order.$read(block, row * size + at));
                    sheet.$cells(column).extend((0..count).map(value))
                }};
            }
            match number {
                Number::I16 => gather!(wholes, i16, i64::from),
                Number::I32 => gather!(wholes, i32, i64::from),
                Number::F32 => gather!(reals, f32, f64::from),
                Number::F64 => gather!(reals, f64, f64::from),
                Number::Packed(meaning) => gather!(reals, i16, |k| meaning(f64::from(k))),
            }
        }
    }
}

/// The error where something else is in the place of `expected`.
#[cold]
pub fn misplaced(at: u64, expected: &str) -> Error {
    damaged(at, format!("{expected} should start, but does not")).help(format!(
        "the file is damaged, or a run was stopped within a frame and then restarted; \
         `head -c {at}` copies what comes before"
    ))
}
