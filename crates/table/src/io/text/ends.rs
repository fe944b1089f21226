//! What stands before a file's rows and after them.

use std::ops::Range;

use tidemill_engine::{Error, Resources, Result};

use super::cells::{Dialect, Separator, is_line_end, trim};
use super::layout::titles_of;
use super::notes::Notes;
use super::reading::is_value;
use super::sample::{SAMPLE_ROWS, Sample};
use super::titles::aligned;
use crate::io::options::TextOptions;
use crate::io::source::Source;

const BOM: &[u8] = "\u{FEFF}".as_bytes();
/// What a table that was copied from Markdown has before and after it.
const FENCE: &[u8] = b"```";

/// The first bytes of a file.
pub(super) struct Head {
    pub bytes: Vec<u8>,
    pub is_last: bool,
    /// The place after the lines that are skipped, and the comments that follow those.
    pub rows_start: usize,
    comments: Vec<Range<usize>>,
    /// What a spreadsheet's `sep=` line says.
    pub separator: Option<Separator>,
}

/// The lines from `start` on, without their ends.
fn lines(bytes: &[u8], mut start: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let rest = bytes.get(start..).filter(|rest| !rest.is_empty())?;
        let line = start..start + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        start = line.end + if bytes[line.end..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(line)
    })
}

impl Head {
    pub fn read(
        resources: &Resources,
        source: &Source,
        end: u64,
        options: &TextOptions,
    ) -> Result<Self> {
        let mut len = 16 << 10;
        loop {
            let _memory = resources.reserve(source.within(0, len))?;
            let head = Head::of(source.bytes(0, len.min(end as usize))?, end, options);
            let is_control = |byte: &&u8| matches!(byte, 0..=8 | 14..=26);
            if head.bytes.iter().filter(is_control).count() > head.bytes.len() / 16 + 2 {
                return Err(Error::unreadable("it is not text, Parquet or Arrow IPC").help(
                    "describe binary records with `fields`; save a spreadsheet as CSV; \
                     for text that is not UTF-8, give `encoding`",
                ));
            }
            let enough = if len < 1 << 20 { SAMPLE_ROWS / 2 } else { 3 };
            if head.is_last || lines(&head.bytes, head.rows_start).nth(enough).is_some() {
                return Ok(head);
            }
            if len >= 256 << 20 {
                return Err(Error::unreadable("its first 256 MiB hold too few lines for a table"));
            }
            len *= 4;
        }
    }

    fn of(bytes: Vec<u8>, end: u64, options: &TextOptions) -> Self {
        let mark = options.comment.as_deref().unwrap_or("#").as_bytes();
        let (mut rows_start, mut comments, mut separator) = (bytes.len(), Vec::new(), None);
        for line in
            lines(&bytes, if bytes.starts_with(BOM) { BOM.len() } else { 0 }).skip(options.skip)
        {
            let text = trim(&bytes[line.clone()]);
            if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte @ (b'\t' | b'!'..=b'~')] =
                bytes[line.clone()]
            {
                separator = Some(Separator::Byte(byte));
            } else if !mark.is_empty() && text.starts_with(mark) {
                comments.push(line);
            } else if !text.is_empty() && !text.starts_with(FENCE) {
                rows_start = line.start;
                break;
            }
        }
        Head { is_last: bytes.len() as u64 == end, bytes, rows_start, comments, separator }
    }

    /// A cell may start with `#`, as a colour does, so such a line is not always a comment.
    pub fn dialect(&self, separator: Separator, options: &TextOptions) -> Dialect {
        let comments: &[&[u8]] = match options.comment.as_deref() {
            Some("") => &[],
            Some(mark) => &[mark.as_bytes()],
            None if separator == Separator::Spaces => &[b"#", FENCE],
            None if self.comments.is_empty() && separator != Separator::NONE => &[FENCE],
            None => &[b"# ", b"#\n", b"#\r", FENCE],
        };
        let comments = comments.iter().map(|mark| mark.to_vec()).collect();
        Dialect { separator, has_quotes: options.quotes, comments }
    }

    /// The titles that the last comments give to the rows of `sample`. Where those rows are all
    /// text, only a comment that has no space after its mark is taken for titles.
    pub fn titles(
        &self,
        sample: &Sample<'_>,
        dialect: &Dialect,
        is_all_text: bool,
    ) -> Option<Vec<Vec<u8>>> {
        let (width, _) = sample.usual_width();
        let row = sample.rows.iter().find(|row| row.cells.len() == width)?;
        // The mark becomes spaces, so that the words stay above their columns.
        let unmarked = |line: &Range<usize>| {
            let mut line = self.bytes[line.clone()].to_vec();
            let start = line.len() - line.trim_ascii_start().len();
            let is_mark = |byte: &&mut u8| b"#%!/*".contains(byte);
            line[start..].iter_mut().take_while(is_mark).for_each(|byte| *byte = b' ');
            line
        };
        let has_words = |line: &Vec<u8>| line.iter().any(|it| it.is_ascii_alphabetic());
        let mut above = self.comments.iter().rev().map(unmarked).skip_while(|it| !has_words(it));
        let last =
            above.next().filter(|line| !is_all_text || width > 1 && !line.starts_with(b"  "))?;
        let own = Sample::new(&last, 0, true, &Dialect { comments: Vec::new(), ..dialect.clone() });
        let is_whole = own.rows.first().is_some_and(|it| it.cells.len() == width);
        if is_whole && !own.texts().any(is_value) {
            return Some(titles_of(&own, &own.rows[0]));
        }
        let mut titles = aligned(&last, row).filter(|_| sample.separator == Separator::Spaces)?;
        if let Some(upper) = above.next().and_then(|line| aligned(&line, row)) {
            let join =
                |(upper, lower): (Vec<u8>, Vec<u8>)| trim(&[upper, lower].join(&b' ')).to_vec();
            titles = upper.into_iter().zip(titles).map(join).collect();
        }
        Some(titles)
    }
}

/// The place and the start of the last line before `end` that holds more than separators.
fn last_line(source: &Source, end: u64) -> Result<(u64, Vec<u8>)> {
    let mut len = 1 << 12;
    loop {
        let start = end.saturating_sub(len);
        let bytes = source.bytes(start, (end - start) as usize)?;
        let last = bytes.iter().rposition(|byte| !b" \t\r\n,;|".contains(byte)).unwrap_or(0);
        let first = bytes[..last].iter().rposition(|&byte| is_line_end(byte)).map(|end| end + 1);
        if first.is_some() || start == 0 || len >= 1 << 24 {
            let first = first.unwrap_or(0);
            return Ok((start + first as u64, bytes[first..].to_vec()));
        }
        len *= 8;
    }
}

/// Where a file ends without so many last lines. Blank ones do not count.
pub(super) fn before_footer(source: &Source, lines: usize) -> Result<u64> {
    (0..lines).try_fold(source.size(), |end, _| Ok(last_line(source, end)?.0))
}

/// A row of totals would count twice in every sum.
pub(super) fn remark_on_totals(
    source: &Source,
    body: Range<u64>,
    dialect: &Dialect,
    notes: &mut Notes,
) -> Result<()> {
    const WORDS: [&str; 7] =
        ["total", "totals", "grand total", "sum", "summe", "gesamt", "insgesamt"];
    let (at, line) = last_line(source, body.end)?;
    let row = Sample::new(&line, 0, true, dialect);
    let first = String::from_utf8_lossy(row.texts().find(|it| !it.is_empty()).unwrap_or_default());
    let is_total = WORDS.contains(&first.trim_end_matches(':').to_lowercase().as_str());
    if at > body.start && is_total && row.texts().any(is_value) {
        let message = format!("starts with `{first}`, and was read as a row like the others");
        notes.add("totals-row", at, message, "if it holds totals, leave it out with `footer: 1`");
    }
    Ok(())
}
