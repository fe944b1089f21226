//! Writes dates and times in ISO 8601, as Arrow's formatter does but without `fmt`.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, TimeUnit};
use chrono::{Datelike, NaiveDate};

use crate::io::reader::UTC;

pub(super) enum Moments {
    Days(ScalarBuffer<i32>),
    Ticks { ticks: ScalarBuffer<i64>, per_second: i64, is_utc: bool },
}

impl Moments {
    pub fn of(values: &ArrayRef) -> Option<Self> {
        match values.data_type() {
            DataType::Date32 => {
                Some(Moments::Days(values.as_primitive::<Date32Type>().values().clone()))
            }
            DataType::Timestamp(unit, zone) if zone.as_deref().is_none_or(|zone| zone == UTC) => {
                let per_second = match unit {
                    TimeUnit::Second => 1,
                    TimeUnit::Millisecond => 1_000,
                    TimeUnit::Microsecond => 1_000_000,
                    TimeUnit::Nanosecond => 1_000_000_000,
                };
                let data = values.to_data();
                let ticks = ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len());
                Some(Moments::Ticks { ticks, per_second, is_utc: zone.is_some() })
            }
            _ => None,
        }
    }

    /// Adds one to `out`, unless its year has more than four digits.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> Option<()> {
        let (ticks, per_second, is_utc) = match self {
            Moments::Days(days) => return date(days[row], out),
            Moments::Ticks { ticks, per_second, is_utc } => (ticks[row], *per_second, *is_utc),
        };
        let seconds = ticks.div_euclid(per_second);
        date(seconds.div_euclid(86_400).try_into().ok()?, out)?;
        let second = seconds.rem_euclid(86_400) as u32;
        for (before, part) in [(b'T', second / 3600), (b':', second / 60 % 60), (b':', second % 60)]
        {
            out.push(before);
            out.extend(digits::<2>(part));
        }
        let fraction = (ticks.rem_euclid(per_second) * (1_000_000_000 / per_second)) as u32;
        if fraction > 0 {
            let zeros =
                [1_000, 1_000_000].iter().filter(|&&it| fraction.is_multiple_of(it)).count();
            out.push(b'.');
            out.extend_from_slice(&digits::<9>(fraction)[..9 - 3 * zeros]);
        }
        out.extend(is_utc.then_some(b'Z'));
        Some(())
    }
}

fn date(days: i32, out: &mut Vec<u8>) -> Option<()> {
    let date = NaiveDate::from_epoch_days(days).filter(|it| (0..=9999).contains(&it.year()))?;
    let [[a, b], [c, d]] = [date.month(), date.day()].map(digits);
    out.extend(digits::<4>(date.year() as u32));
    out.extend([b'-', a, b, b'-', c, d]);
    Some(())
}

fn digits<const COUNT: usize>(mut value: u32) -> [u8; COUNT] {
    let mut digits = [0; COUNT];
    for digit in digits.iter_mut().rev() {
        (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
    }
    digits
}
