//! The ways to read a column of cells.
//!
//! They stand on a ladder, and a column gets the first that none of its cells refuses. So its type
//! depends on all its rows, and not on the order in which threads meet them.

use arrow_schema::{DataType, TimeUnit};

use super::cells::{Separator, trim};
use super::date::{Moment, Order};
use super::number::{Notation, Number, plain_real};
use super::sample::Sample;
use crate::io::options::{Dates, TextOptions};
use crate::io::reader::UTC;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Empty,
    /// Text, as every cell has quotes that it would not need as a number.
    Quoted,
    Truth,
    Whole,
    Unsigned,
    /// Text, as some of its whole numbers have leading zeros or pass 64 bits.
    Digits,
    Real(Notation),
    Date(Order),
    Time {
        order: Order,
        is_fine: bool,
        has_zone: bool,
    },
    Text,
    /// The user has said that these are numbers, and all else is missing.
    ForcedWhole,
    ForcedReal,
}

impl Reading {
    pub fn data_type(self) -> DataType {
        match self {
            Reading::Empty => DataType::Null,
            Reading::Quoted | Reading::Digits | Reading::Text => DataType::Utf8View,
            Reading::Truth => DataType::Boolean,
            Reading::Whole | Reading::ForcedWhole => DataType::Int64,
            Reading::Unsigned => DataType::UInt64,
            Reading::Real(_) | Reading::ForcedReal => DataType::Float64,
            Reading::Date(_) => DataType::Date32,
            Reading::Time { is_fine, has_zone, .. } => {
                let unit = if is_fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
                DataType::Timestamp(unit, has_zone.then(|| UTC.into()))
            }
        }
    }
}

/// What a reading makes of a cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Read {
    /// The bits of its value, unless it is text.
    Value(u64),
    Missing,
    /// Missing, though the cell held something.
    Dropped,
    Refused,
}

/// What stands for a missing value in a column that is not text.
pub(super) fn is_placeholder(text: &[u8]) -> bool {
    const WORDS: [&str; 15] = [
        "", "-", "--", "–", "—", ".", "..", "...", "?", "na", "n/a", "#n/a", "null", "none", "\\n",
    ];
    WORDS.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

fn truth(text: &[u8]) -> Option<bool> {
    [false, true]
        .into_iter()
        .zip([&b"false"[..], b"true"])
        .find_map(|(value, word)| text.eq_ignore_ascii_case(word).then_some(value))
}

/// Whether some reading takes a cell for more than text.
pub(super) fn is_value(text: &[u8]) -> bool {
    let is_number = |notation| Number::parse(text, notation).is_some();
    let is_date = |order| Moment::parse(text, order, true).is_some();
    truth(text).is_some()
        || [Notation::POINT, Notation::COMMA].into_iter().any(is_number)
        || [Order::DayFirst, Order::MonthFirst].into_iter().any(is_date)
}

/// Whether text needs quotes to be read as text.
pub(in crate::io) fn passes_for_other(text: &[u8]) -> bool {
    let letters = text.iter().take(10).take_while(|byte| byte.is_ascii_alphabetic()).count();
    let may_pass = match text.get(letters) {
        _ if letters == 0 => true,
        None => b"ntfi".contains(&text[0].to_ascii_lowercase()),
        // As after the name of a month, or in `N/A`.
        Some(next) => b"-/., ".contains(next),
    };
    may_pass && (is_placeholder(text) || is_value(text))
}

/// How the cells of one file are read.
pub(super) struct Rules {
    pub ladder: Vec<Reading>,
    pub options: TextOptions,
    /// The notation to try first.
    pub notation: Notation,
    /// Whether `1.234` may be a thousand and more.
    doubts_point: bool,
    /// Whether the file has quotes only where they mean something. `""` is then empty text.
    pub heeds_quotes: bool,
    separator: Separator,
}

impl Rules {
    /// `sample` holds the first rows of data.
    pub fn new(options: &TextOptions, sample: &Sample<'_>, heeds_quotes: bool) -> Self {
        let shows = |notation: Notation| {
            let fits = |text, notation| Number::parse(text, notation).is_some();
            sample.texts().any(|text| fits(text, notation) && !fits(text, notation.other()))
        };
        let (point, comma) = (shows(Notation::POINT), shows(Notation::COMMA));
        let has_semicolons = sample.separator == Separator::Byte(b';');
        let notation = match options.decimal {
            Some(mark) => Notation { mark, has_groups: true },
            None if point && !comma => Notation::POINT,
            None if comma && !point && has_semicolons => Notation::COMMA,
            None => Notation::PLAIN,
        };
        let mut ladder = vec![Reading::Empty];
        ladder.extend(heeds_quotes.then_some(Reading::Quoted));
        let moments = |order| {
            let time = |(has_zone, is_fine)| Reading::Time { order, is_fine, has_zone };
            let times = [(false, false), (false, true), (true, false), (true, true)].map(time);
            std::iter::once(Reading::Date(order)).chain(times)
        };
        if let Some(Dates::Pattern(_)) = options.dates {
            ladder.extend(moments(Order::DayFirst));
        }
        ladder.extend([Reading::Truth, Reading::Whole, Reading::Unsigned, Reading::Digits]);
        ladder.push(Reading::Real(notation));
        if options.decimal.is_none() {
            ladder.push(Reading::Real(notation.other()));
            ladder.extend((notation == Notation::PLAIN).then_some(Reading::Real(Notation::POINT)));
        }
        let orders = match options.dates {
            None => vec![Order::Evident, Order::DayFirst, Order::MonthFirst],
            Some(Dates::Order(order)) => vec![order],
            Some(Dates::Pattern(_)) => vec![Order::Evident],
        };
        ladder.extend(orders.into_iter().flat_map(moments));
        ladder.extend([Reading::Text, Reading::ForcedWhole, Reading::ForcedReal]);
        let (options, separator) = (options.clone(), sample.separator);
        let doubts_point = has_semicolons || comma;
        Rules { ladder, options, notation, doubts_point, heeds_quotes, separator }
    }

    pub fn rung(&self, reading: Reading) -> usize {
        self.ladder.iter().position(|own| *own == reading).expect("it is on every ladder")
    }

    /// The reading that makes a column ambiguous if it fits as well, and gives other values.
    pub fn rival(&self, reading: Reading) -> Option<Reading> {
        let (is_unsure, order) = (self.notation == Notation::PLAIN, Order::MonthFirst);
        match reading {
            Reading::Real(Notation::PLAIN) if self.doubts_point => {
                Some(Reading::Real(Notation::COMMA))
            }
            Reading::Real(Notation::COMMA) if is_unsure => Some(Reading::Real(Notation::POINT)),
            _ if self.options.dates.is_some() => None,
            Reading::Date(Order::DayFirst) => Some(Reading::Date(order)),
            Reading::Time { order: Order::DayFirst, is_fine, has_zone } => {
                Some(Reading::Time { order, is_fine, has_zone })
            }
            _ => None,
        }
    }

    /// Whether the user has named this cell as a missing value.
    pub fn is_named_missing(&self, text: &[u8]) -> bool {
        self.options.missing.words.iter().any(|word| word.as_bytes() == text)
    }

    pub fn read(&self, reading: Reading, cell: &[u8], is_quoted: bool) -> Read {
        let text = trim(cell);
        let is_meant = is_quoted && self.heeds_quotes;
        if text.is_empty() && !is_meant || self.is_named_missing(text) {
            return Read::Missing;
        }
        let number = |notation| Number::parse(text, notation).filter(|it| !it.is_padded);
        let whole = || number(self.notation)?.whole();
        let loose = || Number::parse_loosely(text, self.notation);
        let value = match reading {
            Reading::Empty if is_meant => return Read::Refused,
            Reading::Empty => None,
            Reading::Text => Some(0),
            Reading::Quoted => {
                let is_needed = matches!(self.separator, Separator::Byte(it) if cell.contains(&it));
                return if is_quoted && !is_needed { Read::Value(0) } else { Read::Refused };
            }
            Reading::Truth => truth(text).map(u64::from),
            Reading::Whole => whole().and_then(|it| i64::try_from(it).ok()).map(|it| it as u64),
            Reading::Unsigned => whole().and_then(|it| it.try_into().ok()),
            Reading::Digits => {
                Number::parse(text, self.notation).filter(|it| it.is_whole).map(|_| 0)
            }
            Reading::Real(notation) => {
                let quick = || (notation.mark == b'.').then(|| plain_real(text))?;
                quick().or_else(|| number(notation)?.real()).map(f64::to_bits)
            }
            Reading::Date(order) => {
                let date = self.moment(text, order).filter(|it| it.nanoseconds.is_none());
                date.map(|date| date.days as u64)
            }
            Reading::Time { order, is_fine, has_zone } => {
                let moment = self.moment(text, order).filter(|it| it.zone.is_some() == has_zone);
                let instant = moment.map(|moment| moment.instant());
                let ticks = instant.filter(|it| is_fine || it % 1000 == 0);
                let ticks = ticks.map(|it| if is_fine { it } else { it / 1000 });
                ticks.and_then(|it| i64::try_from(it).ok()).map(|it| it as u64)
            }
            Reading::ForcedWhole => match loose().map(|it| i64::try_from(it.whole()?).ok()) {
                Some(None) => return Read::Refused,
                whole => whole.flatten().map(|it| it as u64),
            },
            Reading::ForcedReal => loose().and_then(|it| it.real()).map(f64::to_bits),
        };
        match value {
            Some(bits) => self.unless_missing(reading, bits),
            None if is_placeholder(text) => Read::Missing,
            None if matches!(reading, Reading::ForcedWhole | Reading::ForcedReal) => Read::Dropped,
            None => Read::Refused,
        }
    }

    /// A value, unless it is a number that the user has named as missing.
    #[inline]
    pub fn unless_missing(&self, reading: Reading, bits: u64) -> Read {
        let is_named = |&named: &f64| match reading {
            Reading::Whole | Reading::ForcedWhole => named == bits as i64 as f64,
            Reading::Real(_) | Reading::ForcedReal => named == f64::from_bits(bits),
            _ => false,
        };
        if self.options.missing.numbers.iter().any(is_named) {
            Read::Missing
        } else {
            Read::Value(bits)
        }
    }

    fn moment(&self, text: &[u8], order: Order) -> Option<Moment> {
        match &self.options.dates {
            Some(Dates::Pattern(items)) if order != Order::Evident => Moment::parse_as(text, items),
            dates => Moment::parse(text, order, matches!(dates, Some(Dates::Order(_)))),
        }
    }

    /// The reading that most of a column's first cells lead one to expect, if that is not text.
    pub fn expected(&self, cells: &[&[u8]]) -> Option<Reading> {
        let cells: Vec<_> = cells.iter().filter(|text| !is_placeholder(text)).collect();
        let count = |fits: &dyn Fn(&[u8]) -> bool| cells.iter().filter(|text| fits(text)).count();
        let numbers = count(&|text| {
            let fits = |notation| Number::parse_loosely(text, notation).is_some();
            fits(Notation::POINT) || fits(Notation::COMMA)
        });
        let dates = |order| {
            let fitting = count(&|text| Moment::parse(text, order, true).is_some());
            (fitting, Reading::Time { order, is_fine: false, has_zone: false })
        };
        let numbers = (numbers, Reading::Real(self.notation));
        let readings = [dates(Order::MonthFirst), dates(Order::DayFirst), numbers];
        let (count, reading) = readings.into_iter().max_by_key(|(count, _)| *count)?;
        (count > 0 && 2 * count >= cells.len()).then_some(reading)
    }
}
