//! Numbers as Fortran writes them, and files with a row of numbers in each line.

use std::ops::Range;

use tidemill_engine::Result;

use super::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window, changed};
use crate::title::{MASS, STATE};

/// How many rows of a text file are listed as one part of its frame.
pub const BLOCK: usize = 1024;

pub fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The lines that start a file, without asking that it be text.
pub fn first_lines(window: &mut Window) -> Result<impl Iterator<Item = &[u8]>> {
    Ok(window.up_to(0, 4096)?.split_inclusive(|&byte| byte == b'\n'))
}

/// An exponent may have a `D` before it, or with three digits nothing but its sign.
pub fn real(word: &[u8]) -> Option<f64> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(word).ok()?;
    let exponent = match &word[len..] {
        [] => return Some(value),
        [b'd' | b'D', exponent @ ..] | exponent @ [b'+' | b'-', _, _, _] => exponent,
        _ => return None,
    };
    fast_float2::parse([&word[..len], b"e", exponent].concat()).ok()
}

pub fn whole(word: &[u8]) -> Option<i64> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// Says that `word` is not what its place needs.
pub fn no_number(word: &[u8]) -> String {
    format!("`{}` is no number", word[..word.len().min(40)].escape_ascii())
}

/// Checks that a line has `count` words.
pub fn count_words(line: &[u8], count: usize) -> Result<(), String> {
    match words(line).count() {
        found if found == count => Ok(()),
        found => Err(format!("there are {found} values in place of {count}")),
    }
}

pub fn pkdgrav(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut titles = Titles::default();
    let mut columns = vec![(titles.whole("index"), true), (titles.whole("original_index"), true)];
    let reals = [&[MASS, "radius"][..], &STATE, &["wx", "wy", "wz"]].concat();
    columns.extend(reals.iter().map(|title| (titles.real(title), false)));
    columns.push((titles.whole("color"), true));
    let first = first_lines(window)?.find(|line| is_row(line)).unwrap_or_default();
    let holds = |(word, &(_, is_whole)): (&[u8], &(usize, bool))| {
        if is_whole { whole(word).is_some() } else { real(word).is_some() }
    };
    let fits = words(first).count() == columns.len() && words(first).zip(&columns).all(holds);
    Ok(fits.then(|| Reading::new(Lines::new(columns), titles, 0)).into_iter().collect())
}

/// Whether a line is neither blank nor a comment.
pub fn is_row(line: &[u8]) -> bool {
    !matches!(line.trim_ascii_start(), [] | [b'#', ..])
}

/// A frame whose rows are lines.
#[derive(Clone)]
pub struct Lines {
    /// For each word, its column and whether that holds whole numbers.
    columns: Vec<(usize, bool)>,
    start: u64,
}

impl Lines {
    pub fn new(columns: Vec<(usize, bool)>) -> Self {
        Lines { columns, start: 0 }
    }

    fn add(&self, line: &[u8], sheet: &mut Sheet) -> Result<(), String> {
        let mut rest = words(line);
        for &(column, is_whole) in &self.columns {
            let Some(word) = rest.next() else { return count_words(line, self.columns.len()) };
            if is_whole {
                sheet.wholes(column).push(whole(word).ok_or_else(|| no_number(word))?);
            } else {
                sheet.reals(column).push(real(word).ok_or_else(|| no_number(word))?);
            }
        }
        rest.next().map_or(Ok(()), |_| count_words(line, self.columns.len()))
    }
}

impl Decoder for Lines {
    fn seek(&mut self, window: &mut Window, Place { mut at, .. }: Place) -> Result<Found> {
        self.start = at;
        let mut rows = 0;
        while rows < BLOCK
            && let Some(line) = window.whole_line(at)?
        {
            rows += usize::from(is_row(line));
            at += line.len() as u64;
        }
        Ok(match rows {
            0 if is_row(window.line(at)?) => Found::Unfinished,
            0 => Found::End,
            _ => Found::Frame(Frame { t: None, rows, next: at.into() }),
        })
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let (mut at, mut row) = (self.start, 0);
        while row < rows.end {
            let line = window.whole_line(at)?.ok_or_else(changed)?;
            let (len, is_row) = (line.len(), is_row(line));
            if is_row && row >= rows.start {
                self.add(line, sheet).map_err(|what| window.bad_line(at, what))?;
            }
            (at, row) = (at + len as u64, row + usize::from(is_row));
        }
        sheet.advance(rows.len());
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
