//! Reads the rows that start within one range of a file's bytes.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use parking_lot::Mutex;
use tidemill_engine::{Error, Resources};

use super::cells::{Cell, Scanner, Separator, Stop, mark};
use super::column::{Builder, Findings, Strip};
use super::layout::Layout;
use super::notes::{Flaw, counted};
use crate::{failed, memory};

/// So many cells are found before they are read, while their text is still in the cache.
const STRIP_CELLS: usize = 1 << 12;

pub(super) struct Piece {
    /// From the start of a line to the start of another.
    pub range: Range<u64>,
    pub rows: usize,
    /// The place of the first row that lacks cells, and how many it has.
    pub short: Option<(u64, usize)>,
    /// One for each column that is read.
    pub parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub rung: usize,
    /// `None` until they are read, and again when they are dropped.
    pub values: Option<ArrayRef>,
    pub bytes: usize,
    pub findings: Findings,
}

impl Part {
    pub fn at(rung: usize) -> Self {
        Part { rung, values: None, bytes: 0, findings: Findings::default() }
    }
}

/// Buffers that threads take in turn, as fresh pages cost more than reading does.
#[derive(Default)]
pub(super) struct Scratch(Mutex<Vec<(Vec<u8>, Vec<u64>)>>);

/// A request to read some rows.
pub(super) struct Task<'a> {
    pub resources: &'a Resources,
    pub layout: &'a Layout,
    pub scratch: &'a Scratch,
    pub range: Range<u64>,
    /// Whether a row is known to start where the range does. If not, the first line within it is
    /// taken for one, which is wrong where that line is inside quotes.
    pub is_exact: bool,
}

impl Task<'_> {
    /// Fills in the `parts` that have no values, each on its rung or the first after it that fits.
    pub fn read(&self, parts: Vec<Part>) -> Result<Piece, Flaw> {
        let Range { start, end } = self.range;
        let mut piece = Piece { range: start..start, rows: 0, short: None, parts };
        let (mut bytes, mut marks) = self.scratch.0.lock().pop().unwrap_or_default();
        let offset = start - u64::from(!self.is_exact);
        let longest = (self.resources.memory_limit() / 8).clamp(1 << 16, 256 << 20);
        let mut slack = (4 * self.layout.row_bytes).clamp(1 << 12, longest);
        loop {
            let len = (end.max(start) + slack as u64).min(self.layout.body.end) - offset;
            let _memory = self.resources.reserve(len as usize * 9 / 8)?;
            bytes.resize(len as usize, 0);
            self.layout.source.fill(offset, &mut bytes).map_err(Error::unreadable)?;
            mark(&bytes, self.layout.dialect.separator, &mut marks);
            match self.passes(&mut piece, &bytes, &marks, offset) {
                Ok(()) => break,
                Err(Halt::Flaw(flaw)) => return Err(flaw),
                Err(Halt::Cut(_)) if self.is_exact && slack < longest => slack *= 8,
                Err(Halt::Cut(row)) => {
                    let message = format!("starts a row of more than {longest} bytes");
                    return Err(Flaw::at(offset + row as u64, message, QUOTE_HELP));
                }
            }
            slack = slack.min(longest);
        }
        self.scratch.0.lock().push((bytes, marks));
        Ok(piece)
    }

    fn passes(
        &self,
        piece: &mut Piece,
        bytes: &[u8],
        marks: &[u64],
        offset: u64,
    ) -> Result<(), Halt> {
        let Layout { dialect, body, rules, .. } = self.layout;
        let limit = self.range.end.saturating_sub(offset) as usize;
        let is_last = offset + bytes.len() as u64 == body.end;
        let mut scanner = Scanner::new(bytes, marks, dialect, is_last);
        if !self.is_exact {
            scanner.skip_line().and_then(|()| scanner.seek_row(0)).map_err(|_| Halt::Cut(0))?;
        }
        let first = scanner.at;
        // The last byte before a guessed line may be the middle of a letter.
        let text = &bytes[first..];
        let text = str::from_utf8(text).unwrap_or_else(|error| {
            str::from_utf8(&text[..error.valid_up_to()]).expect("it is valid up to there")
        });
        let lines = memchr::memchr_iter(b'\n', &bytes[first..limit.clamp(first, bytes.len())]);
        let rows = (lines.count() + 1).min(bytes.len() / self.layout.width + 1);
        let start =
            |at: usize, rung| Builder::new(rules, rung, self.layout.columns[at].expected, rows);
        let mut cells = Vec::new();
        while piece.parts.iter().any(|part| part.values.is_none()) {
            let waiting = piece.parts.iter().enumerate().filter(|(_, part)| part.values.is_none());
            let mut builders: Vec<_> =
                waiting.map(|(at, part)| (at, start(at, part.rung))).collect();
            (scanner.at, piece.rows, piece.short) = (first, 0, None);
            loop {
                let found = self.strip(&mut scanner, (bytes, offset), first, &mut cells, piece)?;
                if scanner.at > first + text.len() {
                    return Err(Halt::Flaw(Flaw::not_utf8(offset + (first + text.len()) as u64)));
                }
                if found == 0 {
                    break;
                }
                builders.retain_mut(|(at, builder)| {
                    let (cells, width) =
                        (&cells[self.layout.columns[*at].place..], self.layout.width);
                    let strip = Strip { text, offset: offset + first as u64, cells, width };
                    while let Err(rung) = builder.add(strip) {
                        piece.parts[*at].rung = rung;
                        if piece.rows > 0 {
                            return false;
                        }
                        *builder = start(*at, rung);
                    }
                    true
                });
                piece.rows += found;
            }
            for (at, builder) in builders {
                let (rung, (values, findings)) = (builder.rung, builder.finish());
                let alone = RecordBatch::try_from_iter([("", values.clone())]).map_err(failed)?;
                memory::claim(self.resources, &alone)?;
                let bytes = values.get_buffer_memory_size();
                piece.parts[at] = Part { rung, values: Some(values), bytes, findings };
            }
        }
        piece.range = offset + first as u64..offset + scanner.at as u64;
        Ok(())
    }

    /// Finds the cells of the next rows, counted from `first`, and says how many rows those are.
    fn strip(
        &self,
        scanner: &mut Scanner<'_>,
        (bytes, offset): (&[u8], u64),
        first: usize,
        cells: &mut Vec<Cell>,
        piece: &mut Piece,
    ) -> Result<usize, Halt> {
        let (width, limit) = (self.layout.width, self.range.end.saturating_sub(offset) as usize);
        cells.clear();
        while cells.len() < STRIP_CELLS.max(16 * width) {
            let before = scanner.at;
            if !scanner.seek_row(limit).map_err(|_| Halt::Cut(before))? {
                break;
            }
            let (row, known) = (scanner.at, cells.len());
            let at = offset + row as u64;
            scanner.row(cells).map_err(|stop| match stop {
                Stop::Cut => Halt::Cut(row),
                Stop::OpenQuote(quote) => {
                    let message = "has a quote that is not closed at the end of a cell";
                    Halt::Flaw(Flaw::at(offset + quote as u64, message.into(), QUOTE_HELP))
                }
            })?;
            let found = &cells[known..];
            if found.len() == width && bytes[row].is_ascii_graphic() && !found[0].range().is_empty()
            {
                continue;
            }
            let is_remark = bytes[row] == b'#' && found.len() != width && self.layout.has_remarks;
            if is_remark || found.iter().all(|cell| cell.is_blank(bytes)) {
                cells.truncate(known);
                continue;
            }
            let is_aligned = self.layout.dialect.separator == Separator::Spaces;
            let mut extra = found.iter().skip(width).map(|cell| cell.trimmed(bytes));
            let is_long = match extra.find(|text| !text.is_empty()) {
                Some([b'#', ..]) => !(is_aligned && self.layout.has_remarks),
                extra => extra.is_some(),
            };
            if is_long || is_aligned && found.len() < width {
                let has = counted(found.len(), "cell");
                let message = format!("has {has}, but the table has {}", counted(width, "column"));
                return Err(Halt::Flaw(Flaw::at(at, message, WIDTH_HELP)));
            }
            if found.len() < self.layout.least_cells {
                piece.short.get_or_insert((at, found.len()));
            }
            cells.resize(known + width, Cell::empty(row));
        }
        if first > 0 {
            cells.iter_mut().for_each(|cell| cell.count_from(first));
        }
        Ok(cells.len() / width)
    }
}

const QUOTE_HELP: &str =
    "close the quote, or give `quotes: false` if quotes are ordinary text here";
const WIDTH_HELP: &str = "put quotes around a cell that holds the separator, or give `separator`; \
                          leave out other lines with `skip`, `footer` or `comment`";

enum Halt {
    /// The row at this place goes on past the bytes that were read.
    Cut(usize),
    Flaw(Flaw),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Flaw(error.into())
    }
}
