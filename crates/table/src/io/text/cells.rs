//! Cuts text into rows and cells.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

/// What stands between cells.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Spaces,
}

impl Separator {
    /// Each line is one cell.
    pub const NONE: Self = Separator::Byte(b'\n');
}

/// How a file marks its cells and comments.
#[derive(Clone)]
pub(super) struct Dialect {
    pub separator: Separator,
    pub has_quotes: bool,
    /// A line that starts with one of these is no row.
    pub comments: Vec<Vec<u8>>,
}

/// Where a cell is, without its quotes.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    start: u32,
    /// With [`QUOTED`].
    end: u32,
}

const QUOTED: u32 = 1 << 31;

impl Cell {
    pub fn empty(at: usize) -> Self {
        Cell { start: at as u32, end: at as u32 }
    }

    /// Has it point into the bytes from `first` on.
    #[inline]
    pub fn count_from(&mut self, first: usize) {
        (self.start, self.end) = (self.start - first as u32, self.end - first as u32);
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.end & !QUOTED) as usize
    }

    #[inline]
    pub fn is_quoted(self) -> bool {
        self.end & QUOTED != 0
    }

    /// Its bytes, without the spaces around them.
    pub fn trimmed(self, bytes: &[u8]) -> &[u8] {
        trim(&bytes[self.range()])
    }

    pub fn is_blank(self, bytes: &[u8]) -> bool {
        !self.is_quoted() && self.trimmed(bytes).is_empty()
    }
}

/// Takes off spaces, also no-break ones, and the NULs that pad fixed-width exports.
#[inline]
pub(in crate::io) fn trim(mut text: &[u8]) -> &[u8] {
    while let [0 | b' ' | b'\t', rest @ ..] | [0xC2, 0xA0, rest @ ..] = text {
        text = rest;
    }
    while let [rest @ .., 0 | b' ' | b'\t'] | [rest @ .., 0xC2, 0xA0] = text {
        text = rest;
    }
    text
}

#[inline]
pub(super) fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// Why there is no next row.
pub(super) enum Stop {
    /// It goes on past the bytes at hand.
    Cut,
    /// The quote at this place has no partner at the end of a cell.
    OpenQuote(usize),
}

/// Reads rows from bytes, of which there are fewer than 2^31.
pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    /// A bit for each byte that may end a cell, and for the end of the bytes.
    marks: &'a [u64],
    dialect: &'a Dialect,
    /// Whether the text ends where the bytes do.
    is_last: bool,
    pub at: usize,
}

/// Finds the `marks` for a [`Scanner`].
pub(super) fn mark(bytes: &[u8], separator: Separator, marks: &mut Vec<u64>) {
    let [one, other] = if let Separator::Byte(byte) = separator { [byte; 2] } else { *b" \t" };
    let (whole, rest) = bytes.as_chunks::<64>();
    let mut last = [b'\n'; 64];
    last[..rest.len()].copy_from_slice(rest);
    marks.resize(whole.len() + 1, 0);
    dispatch!(Level::new(), simd => {
        for (word, block) in marks.iter_mut().zip(whole.iter().chain([&last])) {
            let block = u8x64::from_slice(simd, block);
            let ends = block.simd_eq(b'\n') | block.simd_eq(b'\r');
            *word = (ends | block.simd_eq(one) | block.simd_eq(other)).to_bitmask();
        }
    });
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], marks: &'a [u64], dialect: &'a Dialect, is_last: bool) -> Self {
        Scanner { bytes, marks, dialect, is_last, at: 0 }
    }

    /// The first mark from `at` on.
    #[inline]
    fn next_mark(&self, at: usize) -> usize {
        let (mut word, mut bits) = (at / 64, self.marks[at / 64] & (u64::MAX << (at % 64)));
        while bits == 0 {
            word += 1;
            bits = self.marks[word];
        }
        word * 64 + bits.trailing_zeros() as usize
    }

    /// The byte at a place, where the end of the text is the end of a line.
    #[inline]
    fn byte(&self, at: usize) -> Result<u8, Stop> {
        match self.bytes.get(at) {
            Some(&byte) => Ok(byte),
            None if self.is_last => Ok(b'\n'),
            None => Err(Stop::Cut),
        }
    }

    /// Moves to the end of this line.
    pub fn skip_line(&mut self) -> Result<(), Stop> {
        let rest = &self.bytes[self.at..];
        self.at += memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        self.byte(self.at).map(drop)
    }

    /// Moves to the next line that is no comment, and says whether that starts before `limit`. It
    /// stops at the first line from `limit` on, whatever that holds.
    #[inline]
    pub fn seek_row(&mut self, limit: usize) -> Result<bool, Stop> {
        loop {
            while is_line_end(self.byte(self.at)?) {
                if self.at == self.bytes.len() {
                    return Ok(false);
                }
                self.at += 1;
            }
            if self.at >= limit {
                return Ok(false);
            }
            let mut line = &self.bytes[self.at..];
            while let [b' ', rest @ ..] = line {
                line = rest;
            }
            let starts = |mark: &Vec<u8>| line.first() == mark.first() && line.starts_with(mark);
            if !self.dialect.comments.iter().any(starts) {
                return Ok(true);
            }
            self.skip_line()?;
        }
    }

    /// Adds the cells of the row that starts here, and moves to its end.
    #[inline]
    pub fn row(&mut self, cells: &mut Vec<Cell>) -> Result<(), Stop> {
        let (separator, mut at) = (self.dialect.separator, self.at);
        loop {
            let mut first = self.byte(at)?;
            while first == b' ' || first == b'\t' && separator != Separator::Byte(b'\t') {
                at += 1;
                first = self.byte(at)?;
            }
            if separator == Separator::Spaces && is_line_end(first) {
                break;
            }
            let quoted = if first == b'"' { self.quoted(at)? } else { None };
            let (cell, end) = quoted.unwrap_or_else(|| {
                let end = self.next_mark(at);
                (Cell { start: at as u32, end: end as u32 }, end)
            });
            cells.push(cell);
            at = end;
            if is_line_end(self.byte(at)?) {
                break;
            }
            at += 1;
        }
        self.at = at;
        Ok(())
    }

    /// The cell that the quote at `open` starts, and the mark after it. There is none where the
    /// quotes are only a part of a cell, as in `"Big" Jim`.
    fn quoted(&self, open: usize) -> Result<Option<(Cell, usize)>, Stop> {
        if !self.dialect.has_quotes {
            return Ok(None);
        }
        let mut after = open + 1;
        loop {
            match memchr::memchr(b'"', &self.bytes[after..]) {
                Some(distance) => after += distance + 1,
                None if self.is_last => return Err(Stop::OpenQuote(open)),
                None => return Err(Stop::Cut),
            }
            if self.byte(after)? != b'"' {
                break;
            }
            after += 1;
        }
        let end = self.next_mark(after);
        if trim(&self.bytes[after..end]).is_empty() {
            Ok(Some((Cell { start: open as u32 + 1, end: (after as u32 - 1) | QUOTED }, end)))
        } else if self.next_mark(open) == end {
            Ok(None)
        } else {
            Err(Stop::OpenQuote(open))
        }
    }
}
