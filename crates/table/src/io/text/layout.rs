//! Finds from the two ends of a file where its rows are, and what its columns are called.

use std::collections::HashSet;
use std::ops::Range;

use tidemill_engine::{Error, Resources};

use super::cells::{Cell, Dialect, Separator, trim};
use super::ends::{self, Head};
use super::notes::{Flaw, Notes, counted};
use super::reading::{Reading, Rules};
use super::sample::{Row, Sample};
use super::titles::{Top, aligned};
use crate::io::escape::unescaped;
use crate::io::options::TextOptions;
use crate::io::reader::Wanted;
use crate::io::source::Source;

pub(super) struct Layout {
    pub source: Source,
    pub dialect: Dialect,
    pub rules: Rules,
    /// The bytes that hold the rows of data.
    pub body: Range<u64>,
    /// The cells in a row, and how many of those it may not leave out unremarked.
    pub width: usize,
    pub least_cells: usize,
    /// Whether a line that starts with `#` and has another width is a comment.
    pub has_remarks: bool,
    /// About the length of a row.
    pub row_bytes: usize,
    /// Those that are read.
    pub columns: Vec<Planned>,
}

pub(super) struct Planned {
    pub name: String,
    pub place: usize,
    /// Where on the ladder it starts.
    pub rung: usize,
    pub expected: Option<Reading>,
    /// Whether it may be only what follows a separator at the end of each line.
    pub is_trailing: bool,
}

impl Layout {
    pub fn find(
        resources: &Resources,
        source: Source,
        options: &TextOptions,
        wanted: &Wanted,
        named_csv: bool,
        notes: &mut Notes,
    ) -> Result<Self, Flaw> {
        let end = ends::before_footer(&source, options.footer)?;
        let head = Head::read(resources, &source, end, options)?;
        let dialect = |separator| head.dialect(separator, options);
        let with = |it| Sample::new(&head.bytes, head.rows_start, head.is_last, &dialect(it));
        let mut sample = match options.separator.or(head.separator) {
            Some(separator) => with(separator),
            None => Sample::best(named_csv, with),
        };
        let Some(first) = sample.rows.first().map(|row| row.start as u64) else {
            return Err(Error::unreadable("it has no rows and no titles")
                .help("if its rows start with `#`, give `comment: \"\"`")
                .into());
        };
        if options.separator.is_none() && options.header.is_none() && sample.may_be_one_column() {
            let help = "give `separator: \";\"` for one column, or `separator: \",\"` for two";
            let message = "may be one number with a comma in it, or two numbers";
            return Err(Flaw::at(sample.rows[1].start as u64, message.into(), help));
        }
        let dialect = dialect(sample.separator);
        let top = match options.header {
            Some(true) => Top { titles: Some(0), data: 1, ..Top::default() },
            Some(false) => Top::default(),
            None => Top::find(&sample),
        };
        let is_delimited = matches!(sample.separator, Separator::Byte(_));
        let commented =
            (top.titles.is_none() || top.is_all_text && is_delimited) && options.header.is_none();
        let commented =
            commented.then(|| head.titles(&sample, &dialect, top.is_all_text)).flatten();
        let top = if commented.is_some() && top.is_all_text { Top::default() } else { top };
        remark_on(&top, &sample, first, options.names.is_some() || commented.is_some(), notes);

        // Lines with stray quotes are not in the sample, and must not be passed over.
        let start = top.data.checked_sub(1).map_or(head.rows_start, |at| sample.rows[at].end);
        let above: Vec<Row> = sample.rows.drain(..top.data).collect();
        let title_row = top.titles.map(|at| &above[at]);
        let titles = title_row.map(|row| titles_of(&sample, row)).or(commented).unwrap_or_default();
        let is_bare =
            |row: &Row| row.cells.iter().any(|it| !it.is_quoted() && !it.is_blank(&head.bytes));
        let heeds_quotes = title_row.is_some_and(is_bare) && sample.rows.iter().any(is_bare);

        let usual = if sample.rows.is_empty() { 1 } else { sample.usual_width().0 };
        let is_sure = 2 * sample.usual_width().1 > sample.rows.len() || titles.is_empty();
        let width = if is_sure { usual.max(titles.len()) } else { titles.len() };
        let filled = |row: &Row| row.cells.iter().rposition(|it| !it.is_blank(&head.bytes));
        let used =
            sample.rows.iter().filter_map(filled).max().map_or(0, |last| last + 1).min(width);
        if let Some(row) = title_row.filter(|_| titles.len() < used && options.names.is_none()) {
            let message = format!(
                "has {}, but the rows have {used} cells, so the titles may not be above their columns",
                counted(titles.len(), "title")
            );
            notes.add("too-few-titles", row.start as u64, message, "name all columns with `names`");
        }
        let named = titles.iter().rposition(|title| !title.is_empty()).map_or(0, |last| last + 1);
        let names = match &options.names {
            Some(names)
                if (used.max(1)..=width).contains(&names.len()) || sample.rows.is_empty() =>
            {
                names.clone()
            }
            Some(names) => {
                let (given, has) = (counted(names.len(), "name"), counted(width, "column"));
                return Err(
                    Error::unreadable(format!("it has {has}, but `names` gives {given}")).into()
                );
            }
            None => {
                let at = title_row.map_or(first, |row| row.start as u64);
                names_of(titles, width, at, notes)?
            }
        };
        let width = if options.names.is_some() { names.len() } else { width };
        let least_cells = if named == 0 { used } else { named.min(width) };
        ends::remark_on_totals(&source, start as u64..end, &dialect, notes)?;

        let rules = Rules::new(options, &sample, heeds_quotes);
        let plan = |place: usize| {
            let name: String = names[place].clone();
            let cells = sample.rows.iter().filter_map(|row| row.cells.get(place));
            let cells = cells.filter(|cell| !(heeds_quotes && cell.is_quoted()));
            let cells: Vec<_> = cells.map(|&cell| sample.text(cell)).collect();
            let (rung, expected) = match () {
                () if options.text.contains(&name) => (rules.rung(Reading::Text), None),
                () if options.numbers.contains(&name) => (rules.rung(Reading::ForcedWhole), None),
                () => (0, rules.expected(&cells[..cells.len().min(32)])),
            };
            let is_last = place + 1 == width && place > 0 && options.names.is_none();
            let is_trailing = is_last && (named == place || named == 0 && used == place);
            Planned { name, place, rung, expected, is_trailing }
        };
        let columns =
            wanted.among(names.iter().map(String::as_str)).into_iter().map(plan).collect();
        let lengths = sample.rows.iter().map(|row| row.end - row.start + 1);
        let row_bytes = lengths.sum::<usize>() / sample.rows.len().max(1);
        let (body, has_remarks) = (start as u64..end, options.comment.is_none());
        Ok(Layout {
            source,
            dialect,
            rules,
            body,
            width,
            least_cells,
            has_remarks,
            row_bytes,
            columns,
        })
    }
}

/// Says which lines at the top were not taken for data, and where that was a guess.
fn remark_on(top: &Top, sample: &Sample<'_>, first: u64, has_names: bool, notes: &mut Notes) {
    let start = |row: usize| sample.rows[row].start as u64;
    let above = top.titles.unwrap_or(top.data);
    if above > 0 {
        let message = match above {
            1 => "is above the table, and was passed over".into(),
            _ => format!("is the first of {above} rows above the table, which were passed over"),
        };
        let help = "say so with `skip`, or give `header: true` if it holds the titles";
        notes.add("lines-passed-over", first, message, help);
    }
    if let Some(units) = top.units {
        let message = "seems to hold units, and was passed over".into();
        let help = "to read it as data, give `header: true`, and `skip` for lines above the titles";
        notes.add("units-passed-over", start(units), message, help);
    }
    let (row, message) = match top.titles {
        _ if !top.is_doubtful => return,
        Some(titles) => (titles, "holds values, but was taken for the titles"),
        None if has_names => return,
        None => (top.data, "holds words, but was taken for data"),
    };
    notes.add(
        "header-unsure",
        start(row),
        message.into(),
        "give `header: true` or `header: false`",
    );
}

pub(super) fn titles_of(sample: &Sample<'_>, row: &Row) -> Vec<Vec<u8>> {
    let data = sample.rows.first().filter(|data| data.cells.len() != row.cells.len());
    let data = data.filter(|_| sample.separator == Separator::Spaces);
    let by_position = data.and_then(|data| aligned(&sample.bytes[row.start..row.end], data));
    by_position.unwrap_or_else(|| {
        let title = |cell: &Cell| match &sample.bytes[cell.range()] {
            text if cell.is_quoted() => match str::from_utf8(text) {
                Ok(text) => text.replace("\"\"", "\"").into_bytes(),
                Err(_) => text.to_vec(),
            },
            text => trim(text).to_vec(),
        };
        row.cells.iter().map(title).collect()
    })
}

/// A different name for each column. One without a title is named by its number.
fn names_of(
    titles: Vec<Vec<u8>>,
    width: usize,
    at: u64,
    notes: &mut Notes,
) -> Result<Vec<String>, Flaw> {
    let titles = titles
        .into_iter()
        .map(|title| String::from_utf8(title).map(|it| unescaped(&it).to_owned()));
    let mut names = titles.collect::<Result<Vec<_>, _>>().map_err(|_| Flaw::not_utf8(at))?;
    names.resize(width, String::new());
    let (mut taken, mut seen): (HashSet<String>, _) =
        (names.iter().cloned().collect(), HashSet::new());
    for (place, name) in names.iter_mut().enumerate() {
        if name.is_empty() || !seen.insert(name.clone()) {
            let stem = if name.is_empty() { "column" } else { name.as_str() };
            let mut new = format!("{stem}_{}", place + 1);
            while !taken.insert(new.clone()) {
                new.push('_');
            }
            if !name.is_empty() {
                let message =
                    format!("repeats the title `{name}`, so that column is named `{new}`");
                notes.add("repeated-title", at, message, "name all columns with `names`");
            }
            *name = new;
        }
    }
    Ok(names)
}
