//! Counts, times, and lists of them such as `0,0,18*32`.

use std::num::{IntErrorKind, ParseIntError};

use tidemill_graph::{Diagnostic, Monomial, Rate};

use super::Read;
use super::xml::{Source, Value};
use crate::limits;

/// An attribute's value that holds numbers. A list adds its length to `listed`, the count for the
/// whole file.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a>(pub &'a Source<'a>, pub Value);

impl<'a> Numbers<'a> {
    pub fn rate(self, listed: &mut u64) -> Read<Rate> {
        let rate = match self.text().parse::<u64>() {
            Ok(tokens) => tokens.into(),
            Err(_) => {
                let phase = |item: &str| self.whole(item, "a rate").map(Monomial::from);
                let mut list = self.list(listed, phase)?;
                if list.len() == 1 { Rate::Fixed(list.remove(0)) } else { Rate::Phases(list) }
            }
        };
        if rate.phases().into_iter().flatten().all(|phase| phase.factor == 0) {
            let error = self.fault("this rate never moves a token".into(), self.text());
            return Err(error.help("make some phase 1 or more, or remove the channel"));
        }
        Ok(rate)
    }

    pub fn times(self, listed: &mut u64) -> Read<Vec<f64>> {
        self.list(listed, |item| self.time(item))
    }

    pub fn tokens(self) -> Read<u64> {
        self.whole(self.text(), "`initialTokens`")
    }

    fn text(self) -> &'a str {
        self.0.text(self.1)
    }

    fn list<T: Clone>(self, listed: &mut u64, read: impl Fn(&str) -> Read<T>) -> Read<Vec<T>> {
        let (text, span) = (self.text(), self.0.span(self.1));
        let entries = 1 + text.bytes().filter(|&byte| byte == b',').count();
        limits::PHASES.add(listed, entries as u64, span)?;
        let mut items = Vec::with_capacity(entries);
        let (mut start, mut star) = (0, None);
        for (at, byte) in text.bytes().chain([b',']).enumerate() {
            if byte == b'*' {
                star = star.or(Some(at));
            } else if byte == b',' {
                if let Some(star) = star.take() {
                    let repeats = self.repeats(&text[start..star])?;
                    limits::PHASES.add(listed, repeats - 1, span)?;
                    items.resize(items.len() + repeats as usize, read(&text[star + 1..at])?);
                } else {
                    items.push(read(&text[start..at])?);
                }
                start = at + 1;
            }
        }
        Ok(items)
    }

    fn repeats(self, text: &str) -> Read<u64> {
        match self.whole(text, "a repeat count")? {
            0 => Err(self.fault("a repeat count cannot be 0".into(), text)),
            repeats => Ok(repeats),
        }
    }

    #[inline]
    fn whole(self, text: &str, what: &str) -> Read<u64> {
        text.parse().or_else(|_| self.untidy_whole(text.trim_ascii(), what))
    }

    #[cold]
    fn untidy_whole(self, text: &str, what: &str) -> Read<u64> {
        // Programs that keep all numbers as reals write `2.0`. But `2.000` may be two thousand.
        let digits = text.strip_suffix(".0").unwrap_or(text);
        digits.parse().map_err(|fault: ParseIntError| match fault.kind() {
            IntErrorKind::PosOverflow => self.fault(format!("{what} must fit in 64 bits"), text),
            _ => self.not_a_number(what, "a whole number", text),
        })
    }

    fn time(self, text: &str) -> Read<f64> {
        let text = text.trim_ascii();
        let time = text.parse().ok().filter(|time: &f64| time.is_finite() && *time >= 0.0);
        let time = time.ok_or_else(|| self.not_a_number("a time", "a number", text))?;
        // Analyses take a time as its shortest decimal, which must be the number that was written.
        if (text.len() > f64::DIGITS as usize || !time.is_normal())
            && digits(text) != digits(&format!("{time:e}"))
        {
            let error = self.fault("this time cannot be kept exactly".into(), text);
            return Err(error.help("round it to 15 significant digits"));
        }
        Ok(time.abs())
    }

    fn not_a_number(self, what: &str, sort: &str, text: &str) -> Diagnostic {
        if text.parse().is_ok_and(|number: f64| number < 0.0) {
            return self.fault(format!("{what} cannot be negative"), text);
        }
        let error = match text {
            "" => self.fault(format!("{what} is missing here"), text),
            _ => self.fault(format!("{what} must be {sort}"), text),
        };
        error.note("a number is written in plain digits, and a list of phases as in `1,0,18*32`")
    }

    fn fault(self, message: String, text: &str) -> Diagnostic {
        Diagnostic::error("bad-value", message).at(self.0.span_in(self.1, text), "")
    }
}

/// The significant digits of a decimal.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.replace(['.', '+', '-'], "").trim_matches('0').to_owned()
}
