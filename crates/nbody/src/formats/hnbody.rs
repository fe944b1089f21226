//! HNBody's text output, as far as its manual describes it. Its codes for columns are not known.

use tidemill_engine::{Error, Result};

use super::text::{Lines, first_lines, is_row, real, whole, words};
use super::{Format, Hints, Reading};
use crate::input::{Titles, Window};

const MOST_COLUMNS: i64 = 256;

pub fn open(window: &mut Window, hints: &Hints<'_>) -> Result<Vec<Reading>> {
    let lines: Vec<&[u8]> = first_lines(window)?.collect();
    let (count, start) = match header(&lines) {
        Some((kind, ..)) if kind / 10 % 10 != 0 => {
            return Err(Error::unreadable("it is binary, but only HNBody's text is read")
                .help("read rows of plain numbers with `table.read(path, fields: ...)`"));
        }
        Some((_, count, start)) => (count, start),
        None if hints.format == Some(Format::Hnbody) => {
            let Some(first) = lines.iter().find(|line| is_row(line)) else { return Ok(Vec::new()) };
            (words(first).count(), 0)
        }
        None => return Ok(Vec::new()),
    };
    let mut titles = Titles::default();
    let columns: Vec<usize> = match hints.titles {
        Some(given) if given.len() == count => given.iter().map(|own| titles.real(own)).collect(),
        given => {
            let message = match given {
                Some(given) => format!("it has {count} columns, but `names` has {}", given.len()),
                None => format!("nothing that can be read says what its {count} columns are"),
            };
            return Err(Error::unreadable(message)
                .help("list them in their order, as in `names: [\"t\", \"a\", \"e\"]`"));
        }
    };
    let columns = columns.into_iter().map(|column| (column, false)).collect();
    Ok(vec![Reading::new(Lines::new(columns), titles, start as u64)])
}

/// The type of the file, its number of columns, and where the comments that end its header start.
fn header(lines: &[&[u8]]) -> Option<(i64, usize, usize)> {
    let kind = whole(words(lines.first()?).nth(1)?).filter(|kind| (100..400).contains(kind))?;
    let second: Vec<&[u8]> = words(lines.get(1)?).take(5).collect();
    let [start, step, _interval, count, digits] = second[..] else { return None };
    real(start).and(real(step)).and(whole(digits))?;
    let count = whole(count).filter(|count| (1..=MOST_COLUMNS).contains(count))?;
    let comments = 2 + lines[2..].iter().position(|line| line.starts_with(b"#"))?;
    Some((kind, count as usize, lines[..comments].iter().map(|line| line.len()).sum()))
}
