//! `.aei`: one body's history as text, with the columns that its user chose.

use std::ops::Range;
use std::sync::Arc;

use tidemill_engine::Result;

use super::GAUSS_SQUARED;
use crate::formats::text::{count_words, first_lines, no_number, real, words};
use crate::formats::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window};
use crate::title::{GRAVITY, TIME};

const DATE: [&str; 3] = ["year", "month", "day"];

pub fn open(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut end = 0;
    let lines = first_lines(window)?.inspect(|line| end += line.len() as u64);
    let lines: Vec<&[u8]> =
        lines.map(<[u8]>::trim_ascii).filter(|l| !l.is_empty()).take(2).collect();
    let [name, heading] = lines[..] else { return Ok(Vec::new()) };
    let starts = [("Time (days)", false), ("Time (years)", false), ("Year/Month/Day", true)];
    let rest =
        |(start, is_dated): (&str, bool)| Some((heading.strip_prefix(start.as_bytes())?, is_dated));
    let Some((heading, is_dated)) = starts.into_iter().find_map(rest) else {
        return Ok(Vec::new());
    };
    let mut titles = Titles::default();
    let (time, label) = (titles.real(TIME), titles.text("name"));
    let times = if is_dated { &DATE[..] } else { &[TIME] };
    let mut uses: Vec<Use> = times.iter().map(|title| Use::of(title, &mut titles)).collect();
    let mut seen = vec![TIME, "name", GRAVITY, "inc", "mean_anomaly"];
    seen.extend(DATE);
    let heading = String::from_utf8_lossy(heading);
    for title in heading.split_ascii_whitespace() {
        // A quantity may be asked for twice, in two widths.
        let is_new = !seen.contains(&title);
        seen.push(title);
        uses.push(if is_new { Use::of(title, &mut titles) } else { Use::default() });
    }
    let name = String::from_utf8_lossy(name).into_owned();
    let layout = Layout { name, label, time, is_dated, uses, gravity: titles.real(GRAVITY) };
    let history = History { layout: Arc::new(layout), at: 0, t: 0.0 };
    Ok(vec![Reading::new(history, titles, end)])
}

/// The columns that get one of a line's numbers: as it is, and turned from degrees into radians.
#[derive(Clone, Copy, Default)]
struct Use {
    plain: Option<usize>,
    radians: Option<usize>,
}

impl Use {
    /// The angles that conversions read have the same titles and unit in every format.
    fn of(title: &str, titles: &mut Titles) -> Self {
        let (plain, radians) = match title {
            "i" => (Some(title), Some("inc")),
            "M" => (Some(title), Some("mean_anomaly")),
            "node" | "peri" => (None, Some(title)),
            _ => (Some(title), None),
        };
        let [plain, radians] = [plain, radians].map(|title| title.map(|title| titles.real(title)));
        Use { plain, radians }
    }
}

struct Layout {
    name: String,
    label: usize,
    time: usize,
    is_dated: bool,
    uses: Vec<Use>,
    gravity: usize,
}

impl Layout {
    fn time(&self, line: &[u8]) -> Result<f64, String> {
        let mut words = words(line);
        let mut next = || {
            let word = words.next().ok_or("the date is incomplete")?;
            real(word).ok_or_else(|| no_number(word))
        };
        Ok(if self.is_dated { julian_date(next()?, next()?, next()?) } else { next()? })
    }

    fn add(&self, line: &[u8], sheet: &mut Sheet) -> Result<(), String> {
        count_words(line, self.uses.len())?;
        for (word, columns) in words(line).zip(&self.uses) {
            match real(word) {
                Some(value) => {
                    columns.plain.inspect(|&column| sheet.reals(column).push(value));
                    columns.radians.inspect(|&column| sheet.reals(column).push(value.to_radians()));
                }
                None if word.iter().all(|&byte| byte == b'*') => sheet.has_overflow = true,
                None => return Err(no_number(word)),
            }
        }
        Ok(())
    }
}

/// The calendar is Julian before 15 October 1582, and Gregorian from then on.
fn julian_date(year: f64, month: f64, day: f64) -> f64 {
    let is_gregorian = (year, month, day) >= (1582.0, 10.0, 15.0);
    // A year that starts in March has its leap day last.
    let (year, month) = if month > 2.0 { (year, month - 3.0) } else { (year - 1.0, month + 9.0) };
    let skipped = (year / 100.0).floor() - (year / 400.0).floor() - 2.0;
    let days = (365.25 * year).floor() + ((153.0 * month + 2.0) / 5.0).floor();
    1_721_116.5 + days - if is_gregorian { skipped } else { 0.0 } + day
}

/// Each line is a frame.
#[derive(Clone)]
struct History {
    layout: Arc<Layout>,
    at: u64,
    t: f64,
}

impl Decoder for History {
    fn seek(&mut self, window: &mut Window, Place { mut at, .. }: Place) -> Result<Found> {
        loop {
            let line = window.line(at)?;
            let next = at + line.len() as u64;
            if line.is_empty() {
                return Ok(Found::End);
            } else if !line.ends_with(b"\n") {
                return Ok(Found::Unfinished);
            } else if !line.trim_ascii().is_empty() {
                self.t = self.layout.time(line).map_err(|what| window.bad_line(at, what))?;
                self.at = at;
                return Ok(Found::Frame(Frame { t: Some(self.t), rows: 1, next: next.into() }));
            }
            at = next;
        }
    }

    fn decode(&mut self, window: &mut Window, _: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let layout = &*self.layout;
        layout.add(window.line(self.at)?, sheet).map_err(|what| window.bad_line(self.at, what))?;
        if layout.is_dated {
            sheet.fill(layout.time, self.t, 1);
        }
        sheet.label(layout.label, &layout.name, 1);
        sheet.fill(layout.gravity, GAUSS_SQUARED, 1);
        sheet.advance(1);
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
