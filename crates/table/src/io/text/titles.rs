//! Tells a file's titles from its data, and from what stands above both.

use std::ops::Range;

use super::cells::{Cell, Separator};
use super::reading::{is_placeholder, is_value};
use super::sample::{Row, Sample};

/// What the rows at the top of a sample are, by their places in it.
#[derive(Default)]
pub(super) struct Top {
    pub titles: Option<usize>,
    pub units: Option<usize>,
    /// The first row of data.
    pub data: usize,
    /// Whether the first row may be either titles or data.
    pub is_doubtful: bool,
    /// Whether no column holds values that titles would stand out from.
    pub is_all_text: bool,
}

struct Judge<'a> {
    sample: &'a Sample<'a>,
    width: usize,
    /// Whether values stand without quotes here, so that one with quotes is a word.
    has_bare_values: bool,
    /// For each column, whether most of its later cells are values.
    is_typed: Vec<bool>,
}

impl Top {
    pub fn find(sample: &Sample<'_>) -> Self {
        let (rows, (width, _)) = (&sample.rows, sample.usual_width());
        let body: Vec<&Row> = rows.iter().filter(|row| row.cells.len() == width).collect();
        let later = &body[body.len() / 2..];
        let later = &later[later.len().saturating_sub(16)..];
        let is_bare_value = |&cell: &Cell| !cell.is_quoted() && is_value(sample.text(cell));
        let has_bare_values = later.iter().flat_map(|row| &row.cells).any(is_bare_value);
        let mut judge = Judge { sample, width, has_bare_values, is_typed: Vec::new() };
        let is_typed = |place: usize| {
            let (values, words) = judge.count(later.iter().map(|row| row.cells[place]));
            values > 0 && values >= words
        };
        judge.is_typed = (0..width).map(is_typed).collect();
        let usual = later.iter().map(|row| sample.filled(row)).min().unwrap_or(0);
        let is_full = |row: &Row| 2 * sample.filled(row) > usual;
        if !judge.is_typed.contains(&true) {
            let titles = rows.iter().position(is_full).unwrap_or(0);
            return Top {
                titles: Some(titles),
                data: titles + 1,
                is_all_text: true,
                ..Top::default()
            };
        }

        let is_data = |row: &Row| row.cells.len() == width && is_full(row) && judge.is_data(row);
        let first = rows.iter().position(is_data).unwrap_or(0);
        let fitness = |row: &Row| match sample.separator {
            Separator::Spaces if row.cells.len() == width => usize::MAX,
            Separator::Spaces if phrases(&sample.bytes[row.start..row.end]).len() > 1 => width,
            Separator::Spaces if row.cells.len() + 1 != width => 0,
            _ => sample.filled(row),
        };
        let may_title = |(_, row): &(usize, &Row)| {
            fitness(row) >= usual.div_ceil(2).max(1)
                && 2 * row.cells.len() > width
                && !judge.is_data(row)
                && judge.count(row.cells.iter().copied()).1 > 0
        };
        let above = rows[..first].iter().enumerate().filter(may_title);
        if let Some((titles, _)) = above.rev().max_by_key(|(_, row)| fitness(row)) {
            let units = Some(titles + 1).filter(|&at| at < first && judge.is_units(&rows[at]));
            let data = units.unwrap_or(titles) + 1;
            return Top { titles: Some(titles), units, data, ..Top::default() };
        }
        let has_word = judge.typed(&rows[first]).1 > 0;
        if rows.len() > first + 1 && (has_word || judge.is_series(&rows[first])) {
            let (titles, data) = (Some(first), first + 1);
            return Top { titles, data, is_doubtful: has_word, ..Top::default() };
        }
        let is_row = |row: &Row| {
            row.cells.len() == width
                && judge.typed(row).1 == 0
                && (judge.is_data(row) || judge.count(row.cells.iter().copied()).1 == 0)
        };
        let data = rows[..first].iter().position(is_row).unwrap_or(first);
        let is_doubtful = judge.count(rows[data].cells.iter().copied()).1 > 0;
        Top { data, is_doubtful, ..Top::default() }
    }
}

impl Judge<'_> {
    /// How many of `cells` are values, and how many are words.
    fn count(&self, cells: impl Iterator<Item = Cell>) -> (usize, usize) {
        let cells = cells.filter(|&cell| !is_placeholder(self.sample.text(cell)));
        cells.fold((0, 0), |(values, words), cell| {
            let text = self.sample.text(cell);
            let is_word = self.has_bare_values && cell.is_quoted() && !text.contains(&b',');
            if !is_word && is_value(text) { (values + 1, words) } else { (values, words + 1) }
        })
    }

    /// The same for a row's cells in the columns of values.
    fn typed(&self, row: &Row) -> (usize, usize) {
        self.count(row.cells.iter().zip(&self.is_typed).filter(|it| *it.1).map(|it| *it.0))
    }

    fn is_data(&self, row: &Row) -> bool {
        let (values, words) = self.typed(row);
        values > 0 && values >= words
    }

    /// Whether a row has words above the values, and nothing of its own above the text.
    fn is_units(&self, row: &Row) -> bool {
        let texts = || row.cells.iter().map(|&cell| self.sample.text(cell));
        let is_void = |text: &[u8]| matches!(text, [] | [b'-'] | [b'(' | b'[', ..]);
        let ((values, words), has_dash) = (self.typed(row), texts().any(|text| text == b"-"));
        let is_dashes = has_dash && texts().any(<[u8]>::is_empty) && texts().all(is_void);
        self.width > 1
            && values == 0
            && (words > 0 || is_dashes)
            && texts().zip(&self.is_typed).all(|(text, &is_typed)| is_typed || is_void(text))
    }

    /// Whether a row is a word and then years, or an empty corner and then counts, at even steps.
    fn is_series(&self, row: &Row) -> bool {
        let texts = row.cells.iter().map(|&cell| self.sample.text(cell));
        let labels = texts.clone().take_while(|text| !is_value(text)).count();
        let whole = |text| str::from_utf8(text).ok()?.parse::<u32>().ok().map(i64::from);
        let Some(wholes) = texts.skip(labels).map(whole).collect::<Option<Vec<_>>>() else {
            return false;
        };
        let [first, second, ..] = wholes[..] else { return false };
        let is_corner = self.sample.text(row.cells[0]).is_empty() && second == first + 1;
        labels > 0
            && first != second
            && wholes.windows(2).all(|pair| pair[1] - pair[0] == second - first)
            && (is_corner || wholes.iter().all(|year| (1800..=2200).contains(year)))
    }
}

/// The places of a line's runs of words, between which are two spaces or more.
pub(super) fn phrases(line: &[u8]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    for (at, _) in line.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace()) {
        match found.last_mut() {
            Some(last) if matches!(line[last.end..at], [] | [b' ']) => last.end = at + 1,
            _ => found.push(at..at + 1),
        }
    }
    found
}

/// For each cell of `row`, the phrase of `line` that stands above it. There are none unless the
/// line has several, and each is above a cell of its own.
pub(super) fn aligned(line: &[u8], row: &Row) -> Option<Vec<Vec<u8>>> {
    let (phrases, mut titles) = (phrases(line), vec![Vec::new(); row.cells.len()]);
    if phrases.len() < 2 {
        return None;
    }
    let is_complete = phrases.len() == titles.len();
    for (at, phrase) in phrases.into_iter().enumerate() {
        let overlap = |&place: &usize| {
            let Range { start, end } = row.cells[place].range();
            (end - row.start).min(phrase.end).saturating_sub((start - row.start).max(phrase.start))
        };
        let above = || (0..titles.len()).max_by_key(overlap).filter(|place| overlap(place) > 0);
        let place = if is_complete { at } else { above().filter(|&it| titles[it].is_empty())? };
        titles[place] = line[phrase].to_vec();
    }
    Some(titles)
}
