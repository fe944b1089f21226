//! Dates and times as people write them.

use chrono::format::{Item, Parsed};
use chrono::{NaiveDate, NaiveTime, Timelike};

/// How to take a date that starts with two small numbers.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Order {
    /// Not at all: the year must come first, or the month must have its name.
    Evident,
    DayFirst,
    MonthFirst,
}

pub(super) struct Moment {
    /// Since 1970.
    pub days: i32,
    /// Since midnight.
    pub nanoseconds: Option<i64>,
    /// In seconds east of Greenwich.
    pub zone: Option<i32>,
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

#[derive(Clone, Copy)]
enum Part {
    /// With its count of digits.
    Number(u32, usize),
    Month(u32),
}

impl Moment {
    /// Where the user has `stated` the order, a year may have two digits.
    pub fn parse(mut text: &[u8], order: Order, stated: bool) -> Option<Self> {
        use Part::{Month, Number};
        let text = &mut text;
        let (a, gap, b, other_gap, c) =
            (part(text)?, gap(text)?, part(text)?, gap(text)?, part(text)?);
        let is_numeric = gap == other_gap && gap != b' ';
        let (year, month, day) = match (a, b, c) {
            (Number(_, 4), Number(month, ..=2), Number(day, ..=2)) if is_numeric => (a, month, day),
            (Number(_, 4), Month(month), Number(day, ..=2)) => (a, month, day),
            (Number(day, ..=2), Month(month), _) | (Month(month), Number(day, ..=2), _) => {
                (c, month, day)
            }
            (Number(one, ..=2), Number(two, ..=2), _) if is_numeric => match order {
                Order::DayFirst => (c, two, one),
                // Nobody who puts the month first writes points.
                Order::MonthFirst if gap != b'.' || stated => (c, one, two),
                _ => return None,
            },
            _ => return None,
        };
        let year = match year {
            Number(year, 4) => year,
            Number(year, 2) if stated => year + if year < 69 { 2000 } else { 1900 },
            _ => return None,
        };
        let days = NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days();
        if text.is_empty() {
            return Some(Moment { days, nanoseconds: None, zone: None });
        }
        take(text, b",");
        take(text, b"Tt ")?;
        let nanoseconds = Some(time(text)?);
        take(text, b" ");
        let zone = if text.is_empty() { None } else { Some(zone(text)?) };
        Some(Moment { days, nanoseconds, zone })
    }

    /// Reads it by a `strftime` pattern. One without a day gives the first of the month.
    pub fn parse_as(text: &[u8], pattern: &[Item<'static>]) -> Option<Self> {
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, str::from_utf8(text).ok()?, pattern.iter()).ok()?;
        if parsed.month().is_some() && parsed.day().is_none() {
            parsed.set_day(1).ok()?;
        }
        let days = parsed.to_naive_date().ok()?.to_epoch_days();
        let nanoseconds = match parsed.hour_mod_12() {
            Some(_) => {
                parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
                Some(since_midnight(parsed.to_naive_time().ok()?))
            }
            None => None,
        };
        Some(Moment { days, nanoseconds, zone: parsed.offset() })
    }

    /// Nanoseconds since 1970, in UTC if it has a zone.
    pub fn instant(&self) -> i128 {
        let seconds = i128::from(self.days) * 86_400 - i128::from(self.zone.unwrap_or(0));
        seconds * 1_000_000_000 + i128::from(self.nanoseconds.unwrap_or(0))
    }
}

fn since_midnight(time: NaiveTime) -> i64 {
    i64::from(time.num_seconds_from_midnight()) * 1_000_000_000 + i64::from(time.nanosecond())
}

fn take(text: &mut &[u8], among: &[u8]) -> Option<u8> {
    text.first().filter(|byte| among.contains(byte))?;
    text.split_off_first().copied()
}

/// Up to nine digits, and how many they are.
fn digits(text: &mut &[u8]) -> Option<(u32, usize)> {
    let count = text.iter().take(9).take_while(|byte| byte.is_ascii_digit()).count();
    let value = text.split_off(..count)?.iter().fold(0, |sum, it| sum * 10 + u32::from(it - b'0'));
    (count > 0).then_some((value, count))
}

fn two_digits(text: &mut &[u8]) -> Option<u32> {
    digits(text).filter(|(_, count)| *count == 2).map(|(value, _)| value)
}

fn part(text: &mut &[u8]) -> Option<Part> {
    if let Some((value, count)) = digits(text) {
        return Some(Part::Number(value, count));
    }
    let len = text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let word = text.split_off(..len).filter(|word| word.len() >= 3)?;
    let starts =
        |name: &&str| name.as_bytes().get(..len).is_some_and(|it| it.eq_ignore_ascii_case(word));
    Some(Part::Month(MONTHS.iter().position(starts)? as u32 + 1))
}

fn gap(text: &mut &[u8]) -> Option<u8> {
    let gap = take(text, b"-/., ")?;
    take(text, b" ");
    Some(gap)
}

fn time(text: &mut &[u8]) -> Option<i64> {
    let (mut hour, _) = digits(text)?;
    take(text, b":")?;
    let minute = two_digits(text)?;
    let second = if take(text, b":").is_some() { two_digits(text)? } else { 0 };
    let (fraction, places) = if take(text, b".,").is_some() { digits(text)? } else { (0, 0) };
    if let [b'A' | b'a' | b'P' | b'p', b'M' | b'm', rest @ ..] = text.trim_ascii_start() {
        let is_late = text.trim_ascii_start()[0].eq_ignore_ascii_case(&b'p');
        hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * u32::from(is_late))?;
        *text = rest;
    }
    let nanosecond = fraction * 10u32.pow(9 - places as u32);
    NaiveTime::from_hms_nano_opt(hour, minute, second, nanosecond).map(since_midnight)
}

fn zone(text: &mut &[u8]) -> Option<i32> {
    if matches!(*text, b"Z" | b"z" | b"UTC" | b"GMT") {
        return Some(0);
    }
    let sign = if take(text, b"+-")? == b'-' { -1 } else { 1 };
    let (hours, minutes) = match digits(text)? {
        (both, 4) => (both / 100, both % 100),
        (hours, 2) if take(text, b":").is_some() => (hours, two_digits(text)?),
        (hours, 2) => (hours, 0),
        _ => return None,
    };
    let is_sound = text.is_empty() && hours < 24 && minutes < 60;
    is_sound.then_some(sign * (hours * 3600 + minutes * 60) as i32)
}
