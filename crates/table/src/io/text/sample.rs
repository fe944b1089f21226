//! The first rows of a file, and the separator that they show.

use std::collections::BTreeMap;

use super::cells::{Cell, Dialect, Scanner, Separator, Stop, mark};
use super::number::{Notation, Number};

/// The most rows that decide a file's separator and titles.
pub(super) const SAMPLE_ROWS: usize = 128;

pub(super) struct Row {
    pub start: usize,
    pub end: usize,
    pub cells: Vec<Cell>,
}

/// Rows that are neither blank nor comments.
pub(super) struct Sample<'a> {
    pub bytes: &'a [u8],
    pub separator: Separator,
    pub rows: Vec<Row>,
}

impl<'a> Sample<'a> {
    /// The first rows from `start` on. A line with a stray quote is left for the reader to judge.
    pub fn new(bytes: &'a [u8], start: usize, is_last: bool, dialect: &Dialect) -> Self {
        let (mut marks, mut rows) = (Vec::new(), Vec::new());
        mark(bytes, dialect.separator, &mut marks);
        let mut scanner = Scanner::new(bytes, &marks, dialect, is_last);
        scanner.at = start;
        while rows.len() < SAMPLE_ROWS && matches!(scanner.seek_row(usize::MAX), Ok(true)) {
            let (start, mut cells) = (scanner.at, Vec::new());
            match scanner.row(&mut cells) {
                Ok(()) if cells.iter().all(|cell| cell.is_blank(bytes)) => {}
                Ok(()) => rows.push(Row { start, end: scanner.at, cells }),
                Err(Stop::OpenQuote(_)) if scanner.skip_line().is_ok() => {}
                Err(_) => break,
            }
        }
        Sample { bytes, separator: dialect.separator, rows }
    }

    pub fn text(&self, cell: Cell) -> &'a [u8] {
        cell.trimmed(self.bytes)
    }

    /// The text of every cell.
    pub fn texts(&self) -> impl Iterator<Item = &'a [u8]> {
        self.rows.iter().flat_map(|row| &row.cells).map(|&cell| self.text(cell))
    }

    /// How many cells of a row hold something.
    pub fn filled(&self, row: &Row) -> usize {
        row.cells.iter().filter(|&&cell| !self.text(cell).is_empty()).count()
    }

    /// The commonest number of cells in a row, and how many rows have it. Rows of one cell are
    /// left out while there are others, as titles and notes are such rows.
    pub fn usual_width(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for (at, row) in self.rows.iter().enumerate() {
            counts.entry(row.cells.len()).or_insert((0, at)).0 += 1;
        }
        // Of two as common, a later row may have a stray separator, and a title may have spaces.
        let is_spaced = self.separator == Separator::Spaces;
        let best = counts.into_iter().max_by_key(|&(width, (count, first))| {
            (width > 1, count, if is_spaced { first } else { usize::MAX - first })
        });
        best.map_or((1, 0), |(width, (count, _))| (width, count))
    }

    /// How many rows show that its separator is the file's. None do unless it splits at least half
    /// of those from the first that it splits, and more than a stray one.
    fn support(&self) -> usize {
        let (width, count) = self.usual_width();
        let first = self.rows.iter().position(|row| row.cells.len() > 1).unwrap_or(0);
        let split = self.rows.iter().filter(|row| row.cells.len() > 1).count();
        let is_common =
            2 * split > self.rows.len() - first || first == 0 && 2 * split >= self.rows.len();
        if width > 1 && is_common && (split > 1 || first == 0) { count } else { 0 }
    }

    /// How many cells of the last row of the usual width are numbers.
    fn numbers(&self) -> usize {
        let width = self.usual_width().0;
        let row = self.rows.iter().rfind(|row| row.cells.len() == width);
        row.iter().flat_map(|row| &row.cells).filter(|&&cell| is_number(self.text(cell))).count()
    }

    /// The sample of the separator that cuts the most rows alike. A file that is `named_csv` needs
    /// more to show that spaces do.
    pub fn best(named_csv: bool, with: impl Fn(Separator) -> Self) -> Self {
        // The last of equals wins: commas are the likeliest to be a part of cells.
        let delimited = b",|;\t".map(|byte| with(Separator::Byte(byte)));
        let delimited = delimited.into_iter().max_by_key(Sample::support).expect("there are four");
        let spaced = with(Separator::Spaces);
        let (width, count) = spaced.usual_width();
        let is_numeric = spaced.numbers() == width;
        if delimited.support() > 0 {
            let is_split = delimited.numbers() == delimited.usual_width().0;
            let is_better = match delimited.separator {
                Separator::Byte(b',') => !is_split && spaced.support() >= delimited.support(),
                _ => spaced.support() > delimited.support() && delimited.numbers() < width,
            };
            return if is_numeric && is_better { spaced } else { delimited };
        }
        let is_even = count == spaced.rows.len() && count > 1;
        let is_aligned = match spaced.numbers() {
            0 => is_even && !named_csv,
            _ => is_even || is_numeric || !named_csv,
        };
        if spaced.support() > 0 && is_aligned { spaced } else { with(Separator::NONE) }
    }

    /// Whether it may as well be one column of numbers with decimal commas, below a title.
    pub fn may_be_one_column(&self) -> bool {
        let [title, rest @ ..] = &self.rows[..] else { return false };
        self.separator == Separator::Byte(b',')
            && title.cells.len() == 1
            && !rest.is_empty()
            && rest.iter().all(|row| is_number(&self.bytes[row.start..row.end]))
    }
}

pub(super) fn is_number(text: &[u8]) -> bool {
    [Notation::POINT, Notation::COMMA].into_iter().any(|it| Number::parse(text, it).is_some())
}
