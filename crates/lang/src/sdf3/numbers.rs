//! Counts, times, and lists of them such as `0,0,18*32`.

use std::num::IntErrorKind;

use tidemill_graph::{Diagnostic, Monomial, Rate};

use super::Read;
use super::xml::Source;
use crate::limits;

/// Reads the numbers of one file, and keeps its lists from growing without bound.
pub(super) struct Numbers<'a> {
    source: Source<'a>,
    phases: u64,
}

impl<'a> Numbers<'a> {
    pub fn new(source: Source<'a>) -> Self {
        Numbers { source, phases: 0 }
    }

    pub fn rate(&mut self, text: &str) -> Read<Rate> {
        let rate = match text.parse::<u64>() {
            Ok(tokens) => tokens.into(),
            Err(_) => {
                let phase =
                    |numbers: &Self, item: &str| numbers.count(item, "a rate").map(Into::into);
                let mut phases: Vec<Monomial> = self.list(text, phase)?;
                if phases.len() == 1 { Rate::Fixed(phases.remove(0)) } else { Rate::Phases(phases) }
            }
        };
        if rate.phases().into_iter().flatten().all(|phase| phase.factor == 0) {
            let error = self.fault("this rate never moves a token".into(), text);
            return Err(error.help("make some phase 1 or more, or remove the channel"));
        }
        Ok(rate)
    }

    pub fn times(&mut self, text: &str) -> Read<Vec<f64>> {
        self.list(text, Self::time)
    }

    /// A whole number, for `what`.
    pub fn count(&self, text: &str, what: &str) -> Read<u64> {
        let text = text.trim_ascii();
        // Programs that keep all numbers as reals write `2.0`.
        let whole = text.parse().or_else(|fault| match text.split_once('.') {
            Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole.parse(),
            _ => Err(fault),
        });
        whole.map_err(|fault: std::num::ParseIntError| match fault.kind() {
            IntErrorKind::PosOverflow => self.fault(format!("{what} must fit in 64 bits"), text),
            _ => self.not_a_number(what, "a whole number", text),
        })
    }

    fn time(&self, text: &str) -> Read<f64> {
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

    fn list<T: Clone>(
        &mut self,
        text: &str,
        read: impl Fn(&Self, &str) -> Read<T>,
    ) -> Read<Vec<T>> {
        let mut items = Vec::with_capacity((text.len() / 2 + 1).min(1 << 10));
        for item in text.split(|letter| letter == ',') {
            let (repeats, value) = match item.bytes().position(|byte| byte == b'*') {
                Some(star) => (self.count(&item[..star], "a repeat count")?, &item[star + 1..]),
                None => (1, item),
            };
            if repeats == 0 {
                return Err(self.fault("a repeat count cannot be 0".into(), item));
            }
            limits::PHASES.add(&mut self.phases, repeats, self.source.span(item))?;
            items.resize(items.len() + repeats as usize, read(self, value)?);
        }
        Ok(items)
    }

    fn not_a_number(&self, what: &str, sort: &str, text: &str) -> Diagnostic {
        if text.parse().is_ok_and(|number: f64| number < 0.0) {
            return self.fault(format!("{what} cannot be negative"), text);
        }
        let error = match text {
            "" => self.fault(format!("{what} is missing here"), text),
            _ => self.fault(format!("{what} must be {sort}"), text),
        };
        error.note("a number is written in plain digits, and a list of phases as in `1,0,18*32`")
    }

    fn fault(&self, message: String, text: &str) -> Diagnostic {
        Diagnostic::error("bad-value", message).at(self.source.span(text), "")
    }
}

/// The significant digits of a decimal.
fn digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or(number);
    mantissa.replace(['.', '+', '-'], "").trim_matches('0').to_owned()
}
