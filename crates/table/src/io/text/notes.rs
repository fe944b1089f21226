//! Errors and warnings about a place in a text, which is told by its line.

use tidemill_engine::{Error, Result};

use super::column::{Findings, Sighting};
use super::date::{Moment, Order};
use super::reading::Reading;
use crate::io::reader::Warning;
use crate::io::source::Source;

/// An error whose line has not been counted, as it may be only that of a wrong guess.
pub(super) enum Flaw {
    At(u64, String, &'static str),
    Other(Error),
}

impl Flaw {
    /// `message` follows "line 12".
    pub fn at(place: u64, message: String, help: &'static str) -> Self {
        Flaw::At(place, message, help)
    }

    pub fn not_utf8(place: u64) -> Self {
        let help = "name its encoding, as in `encoding: \"windows-1252\"`";
        Flaw::at(place, "is not UTF-8".into(), help)
    }

    pub fn explained(self, source: &Source) -> Error {
        match self {
            Flaw::Other(error) => error,
            Flaw::At(place, message, help) => match Lines::default().of(source, place) {
                Ok(line) => Error::unreadable(format!("line {line} {message}")).help(help),
                Err(error) => error,
            },
        }
    }
}

impl From<Error> for Flaw {
    fn from(error: Error) -> Self {
        Flaw::Other(error)
    }
}

/// Counts lines up to places that come in order.
#[derive(Default)]
struct Lines {
    place: u64,
    ends: usize,
    is_after_return: bool,
}

impl Lines {
    fn of(&mut self, source: &Source, place: u64) -> Result<usize> {
        while self.place < place.min(source.size()) {
            let bytes = source.bytes(self.place, (place - self.place).min(1 << 18) as usize)?;
            let pairs = memchr::memmem::find_iter(&bytes, b"\r\n").count();
            let is_split = self.is_after_return && bytes[0] == b'\n';
            let [feeds, returns] =
                [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, &bytes).count());
            self.ends += feeds + returns - pairs - usize::from(is_split);
            self.is_after_return = bytes.ends_with(b"\r");
            self.place += bytes.len() as u64;
        }
        Ok(self.ends + 1)
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The warnings about one file.
#[derive(Default)]
pub(super) struct Notes(Vec<(u64, Warning)>);

impl Notes {
    /// `message` follows "line 12".
    pub fn add(&mut self, code: &'static str, place: u64, message: String, help: &str) {
        self.0.push((place, Warning { code, message, help: help.into() }));
    }

    /// Says why a column is text though it looks like more, or what was dropped from it.
    pub fn on_column(
        &mut self,
        name: &str,
        reading: Reading,
        expected: Option<Reading>,
        found: &Findings,
    ) {
        let Some(Sighting { at, text }) = &found.stray else { return };
        let (code, outcome, help) = match (reading, expected) {
            (Reading::ForcedWhole | Reading::ForcedReal, _) => (
                "cells-dropped",
                format!(
                    "no number; `{name}` has {} like it, now missing",
                    counted(found.dropped, "cell")
                ),
                "name them with `missing`, or give `decimal` if they have another decimal mark"
                    .into(),
            ),
            (Reading::Digits, _) => (
                "kept-as-text",
                format!("too long for a whole number, so `{name}` is text"),
                format!("give `numbers: [{name:?}]` to round them, or `text: [{name:?}]`"),
            ),
            (_, Some(Reading::Real(_))) => (
                "kept-as-text",
                format!("no plain number, so `{name}` is text"),
                format!(
                    "give `numbers: [{name:?}]` to have what is no number missing, or `text: [{name:?}]`"
                ),
            ),
            _ => (
                "dates-kept-as-text",
                format!("{}, so `{name}` is text", fault_of_date(text)),
                format!(
                    "{DATES_HELP}; name other cells with `missing`; or give `text: [{name:?}]`"
                ),
            ),
        };
        self.add(code, *at, format!("has `{text}`, which is {outcome}"), &help);
    }

    pub fn explained(&mut self, source: &Source) -> Result<Vec<Warning>> {
        let mut lines = Lines::default();
        self.0.sort_by_key(|(place, _)| *place);
        let explain = |(place, warning): (u64, Warning)| {
            let message = format!("line {} {}", lines.of(source, place)?, warning.message);
            Ok(Warning { message, ..warning })
        };
        self.0.drain(..).map(explain).collect()
    }
}

fn fault_of_date(text: &str) -> &'static str {
    let fits = |order| Moment::parse(text.as_bytes(), order, true).is_some();
    if fits(Order::DayFirst) || fits(Order::MonthFirst) {
        "a date whose century, order or zone is in doubt"
    } else {
        "no date"
    }
}

pub(super) const DATES_HELP: &str = "give `dates: \"day-first\"` or `dates: \"month-first\"`";
