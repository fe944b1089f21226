//! A view that moves over a file, so that decoders see slices.

use std::fmt::Display;

use tidemill_engine::{Error, Result};
use tidemill_table::Source;

/// What is read after a jump, where only a header may be wanted.
const LEAST: usize = 4 << 10;
/// The most that decoders ask for at once. It stays in the cache while each column is taken out.
pub const MOST: usize = 128 << 10;
const LONGEST_LINE: usize = 64 << 10;

pub struct Window {
    source: Source,
    size: u64,
    buffer: Vec<u8>,
    /// The part of the file that `buffer` starts with.
    start: u64,
    end: u64,
}

impl Window {
    pub fn new(source: &Source) -> Self {
        Window { source: source.clone(), size: source.size(), buffer: Vec::new(), start: 0, end: 0 }
    }

    /// The length of the file when it was opened.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `len` bytes from `at` on, or as many as there are.
    #[inline]
    pub fn up_to(&mut self, at: u64, len: usize) -> Result<&[u8]> {
        let len = self.size.saturating_sub(at).min(len as u64) as usize;
        if len == 0 {
            return Ok(&[]);
        }
        if at < self.start || at + len as u64 > self.end {
            self.load(at, len)?;
        }
        Ok(&self.buffer[(at - self.start) as usize..][..len])
    }

    /// The same, or `None` if the file ends first.
    #[inline]
    pub fn get(&mut self, at: u64, len: usize) -> Result<Option<&[u8]>> {
        Ok(Some(self.up_to(at, len)?).filter(|bytes| bytes.len() == len))
    }

    /// The same, for bytes that were there when the frames were listed.
    #[inline]
    pub fn need(&mut self, at: u64, len: usize) -> Result<&[u8]> {
        self.get(at, len)?.ok_or_else(changed)
    }

    /// Reads further ahead for as long as it is moved in short steps.
    fn load(&mut self, at: u64, len: usize) -> Result<()> {
        let is_near = (self.start..self.end + 2 * LEAST as u64).contains(&at);
        let ahead = if is_near { 2 * (self.end - self.start) as usize } else { 0 };
        let len = self.source.within(at, ahead.clamp(LEAST, MOST).max(len));
        self.buffer.resize(len.max(self.buffer.len()), 0);
        (self.start, self.end) = (at, at);
        self.source.fill(at, &mut self.buffer[..len]).map_err(Error::unreadable)?;
        self.end += len as u64;
        Ok(())
    }

    /// The line at `at` with its line feed, which a last line may lack. It is empty at the end.
    pub fn line(&mut self, at: u64) -> Result<&[u8]> {
        for reach in [512, LONGEST_LINE] {
            let bytes = self.up_to(at, reach)?;
            let last = (bytes.len() < reach).then_some(bytes.len());
            if let Some(len) = memchr::memchr(b'\n', bytes).map(|feed| feed + 1).or(last) {
                return self.up_to(at, len);
            }
        }
        Err(damaged(at, format!("a line is longer than {LONGEST_LINE} bytes")))
    }

    /// The same, if its writer has finished it.
    pub fn whole_line(&mut self, at: u64) -> Result<Option<&[u8]>> {
        Ok(Some(self.line(at)?).filter(|line| line.ends_with(b"\n")))
    }

    /// An error in the line of text that holds the byte `at`.
    pub fn bad_line(&mut self, at: u64, what: impl Display) -> Error {
        let mut line = 1;
        for start in (0..at).step_by(MOST) {
            match self.up_to(start, (at - start).min(MOST as u64) as usize) {
                Ok(bytes) => line += memchr::memchr_iter(b'\n', bytes).count(),
                Err(error) => return error,
            }
        }
        Error::unreadable(format!("in line {line}, {what}"))
    }
}

/// An error at the byte `at` of a binary file.
#[cold]
pub fn damaged(at: u64, what: impl Display) -> Error {
    Error::unreadable(format!("at byte {at}, {what}"))
}

#[cold]
pub fn changed() -> Error {
    Error::unreadable("it was rewritten while it was read")
}
