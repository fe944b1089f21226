//! Turns the cells of one column into an array.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::StringViewBuilder;
use arrow_array::types::{
    Float64Type, Int64Type, TimestampMicrosecondType, TimestampNanosecondType, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Date32Array, NullArray, PrimitiveArray,
};
use arrow_buffer::{BooleanBufferBuilder, Buffer, NullBuffer};
use arrow_schema::{DataType, TimeUnit};

use super::cells::{Cell, trim};
use super::number::plain_real;
use super::quick;
use super::reading::{Read, Reading, Rules};
use crate::io::escape;

/// A cell to name in a message.
#[derive(Clone)]
pub(super) struct Sighting {
    /// Its place in the file.
    pub at: u64,
    pub text: String,
}

/// What some rows of a column hold that the user may need to know.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// The first cell that is not what the others lead one to expect.
    pub stray: Option<Sighting>,
    pub dropped: usize,
    /// The first cell to which the rival reading gives another value.
    pub doubtful: Option<Sighting>,
    pub refutes_rival: bool,
}

impl Findings {
    /// Adds those of later rows.
    pub fn add(&mut self, later: &Findings) {
        self.stray = self.stray.take().or_else(|| later.stray.clone());
        self.doubtful = self.doubtful.take().or_else(|| later.doubtful.clone());
        self.dropped += later.dropped;
        self.refutes_rival |= later.refutes_rival;
    }
}

/// One column's cells in some rows.
#[derive(Clone, Copy)]
pub(super) struct Strip<'a> {
    /// The text that the cells point into, and its place in the file.
    pub text: &'a str,
    pub offset: u64,
    /// From this column's first cell on, row after row.
    pub cells: &'a [Cell],
    pub width: usize,
}

impl Strip<'_> {
    #[inline]
    fn cells(&self) -> impl Iterator<Item = (Cell, &[u8])> {
        self.cells.iter().step_by(self.width).map(|&it| (it, &self.text.as_bytes()[it.range()]))
    }

    fn sighting(&self, cell: Cell) -> Sighting {
        let text = self.text[cell.range()].trim().chars().take(40).collect();
        Sighting { at: self.offset + cell.range().start as u64, text }
    }
}

pub(super) struct Builder<'a> {
    rules: &'a Rules,
    pub rung: usize,
    reading: Reading,
    expected: Option<Reading>,
    words: Vec<u64>,
    missing: Vec<u32>,
    text: Option<StringViewBuilder>,
    findings: Findings,
}

impl<'a> Builder<'a> {
    pub fn new(rules: &'a Rules, rung: usize, expected: Option<Reading>, rows: usize) -> Self {
        let reading = rules.ladder[rung];
        let is_text = reading.data_type() == DataType::Utf8View;
        Builder {
            rules,
            rung,
            reading,
            expected,
            words: Vec::with_capacity(if is_text { 0 } else { rows }),
            missing: Vec::new(),
            text: is_text.then(|| StringViewBuilder::with_capacity(rows)),
            findings: Findings::default(),
        }
    }

    /// Takes more cells. If one refuses its reading, it fails with the next rung to try.
    pub fn add(&mut self, strip: Strip<'_>) -> Result<(), usize> {
        let (text, options) = (strip.text.as_bytes(), &self.rules.options);
        let added = match self.reading {
            _ if self.text.is_some() => self.add_text(strip),
            Reading::Whole | Reading::ForcedWhole => {
                self.add_values(strip, |cell| quick::whole(text, cell).map(|whole| whole as u64))
            }
            Reading::Real(notation) => self.add_values(strip, |cell| {
                let plain = || (notation.mark == b'.').then(|| plain_real(&text[cell.clone()]))?;
                quick::real(text, cell.clone(), notation.mark).or_else(plain).map(f64::to_bits)
            }),
            Reading::Date(_) if options.dates.is_none() && options.missing.words.is_empty() => {
                self.add_values(strip, |cell| quick::date(text, cell).map(|days| days as u64))
            }
            _ => self.add_values(strip, |_| None),
        };
        let Err(cell) = added else {
            self.try_rival(strip);
            return Ok(());
        };
        let bytes = &strip.text.as_bytes()[cell.range()];
        let fits = |&rung: &usize| {
            self.rules.read(self.rules.ladder[rung], bytes, cell.is_quoted()) != Read::Refused
        };
        Err((self.rung + 1..).find(fits).expect("the last readings refuse nothing"))
    }

    #[inline(never)]
    fn add_values(
        &mut self,
        strip: Strip<'_>,
        quick: impl Fn(Range<usize>) -> Option<u64>,
    ) -> Result<(), Cell> {
        let (rules, reading) = (self.rules, self.reading);
        let names_numbers = !rules.options.missing.numbers.is_empty();
        for &cell in strip.cells.iter().step_by(strip.width) {
            let read = match quick(cell.range()) {
                Some(bits) if !names_numbers => Read::Value(bits),
                Some(bits) => rules.unless_missing(reading, bits),
                None => rules.read(reading, &strip.text.as_bytes()[cell.range()], cell.is_quoted()),
            };
            match read {
                Read::Value(bits) => {
                    self.words.push(bits);
                    continue;
                }
                Read::Refused => return Err(cell),
                Read::Missing => {}
                Read::Dropped => {
                    self.findings.stray.get_or_insert_with(|| strip.sighting(cell));
                    self.findings.dropped += 1;
                }
            }
            self.missing.push(self.words.len() as u32);
            self.words.push(0);
        }
        Ok(())
    }

    fn add_text(&mut self, strip: Strip<'_>) -> Result<(), Cell> {
        let (rules, reading) = (self.rules, self.reading);
        let builder = self.text.as_mut().expect("it is a column of text");
        for (cell, bytes) in strip.cells() {
            let read = |reading| rules.read(reading, bytes, cell.is_quoted());
            if reading != Reading::Text && read(reading) == Read::Refused {
                return Err(cell);
            }
            let is_stray = match (reading, self.expected) {
                (_, None) => false,
                _ if self.findings.stray.is_some() => false,
                (Reading::Digits, _) => bytes.len() > 18 && bytes[0] != b'0',
                (Reading::Text, Some(expected)) => read(expected) == Read::Refused,
                _ => false,
            };
            if is_stray {
                self.findings.stray = Some(strip.sighting(cell));
            }
            // Spaces before a bare cell were passed over, unless they are unusual ones.
            let kept = if cell.is_quoted() { bytes } else { trim(bytes) };
            let start = cell.range().start + (kept.as_ptr().addr() - bytes.as_ptr().addr());
            let text = escape::unescaped(&strip.text[start..start + kept.len()]);
            let is_meant = cell.is_quoted() && rules.heeds_quotes;
            if kept.is_empty() && !is_meant || rules.is_named_missing(kept) {
                builder.append_null();
            } else if cell.is_quoted() && kept.contains(&b'"') {
                builder.append_value(text.replace("\"\"", "\""));
            } else {
                builder.append_value(text);
            }
        }
        Ok(())
    }

    fn try_rival(&mut self, strip: Strip<'_>) {
        let Some(rival) = self.rules.rival(self.reading) else { return };
        for (cell, bytes) in strip.cells() {
            if self.findings.refutes_rival {
                return;
            }
            let read = |reading| self.rules.read(reading, bytes, cell.is_quoted());
            match read(rival) {
                Read::Refused => self.findings.refutes_rival = true,
                other if self.findings.doubtful.is_none() && other != read(self.reading) => {
                    self.findings.doubtful = Some(strip.sighting(cell));
                }
                _ => {}
            }
        }
    }

    pub fn finish(mut self) -> (ArrayRef, Findings) {
        let (mut words, data_type) = (self.words, self.reading.data_type());
        let nulls = (!self.missing.is_empty()).then(|| {
            let mut present = BooleanBufferBuilder::new(words.len());
            present.append_n(words.len(), true);
            self.missing.iter().for_each(|&row| present.set_bit(row as usize, false));
            NullBuffer::new(present.finish())
        });
        words.shrink_to_fit();
        let values: ArrayRef = match data_type {
            DataType::Null => Arc::new(NullArray::new(words.len())),
            DataType::Boolean => {
                Arc::new(BooleanArray::new(words.iter().map(|&it| it == 1).collect(), nulls))
            }
            DataType::Date32 => {
                Arc::new(Date32Array::new(words.iter().map(|&it| it as i32).collect(), nulls))
            }
            DataType::Int64 => wide::<Int64Type>(words, nulls, data_type),
            DataType::UInt64 => wide::<UInt64Type>(words, nulls, data_type),
            DataType::Float64 => wide::<Float64Type>(words, nulls, data_type),
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                wide::<TimestampNanosecondType>(words, nulls, data_type)
            }
            DataType::Timestamp(..) => wide::<TimestampMicrosecondType>(words, nulls, data_type),
            _ => Arc::new(self.text.take().expect("it is a column of text").finish()),
        };
        (values, self.findings)
    }
}

fn wide<T: ArrowPrimitiveType>(
    words: Vec<u64>,
    nulls: Option<NullBuffer>,
    ty: DataType,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(Buffer::from_vec(words).into(), nulls).with_data_type(ty))
}
