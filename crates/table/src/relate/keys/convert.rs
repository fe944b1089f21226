//! Matching the keys of columns whose types differ.

use arrow_array::ArrayRef;
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, TimeUnit};
use tidemill_engine::{Error, Result};

use super::{Coding, Keys, Values};
use crate::Column;

/// Values can be equal only within one family.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Number,
    Truth,
    Moment,
    TimeOfDay,
    Duration,
}

/// A type's family, and its unit in that of the family, which for times is the nanosecond.
fn measure(data_type: &DataType) -> Option<(Family, i128)> {
    let tick = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    Some(match data_type {
        DataType::Boolean => (Family::Truth, 1),
        DataType::Date32 => (Family::Moment, 86_400 * tick(&TimeUnit::Second)),
        DataType::Date64 => (Family::Moment, tick(&TimeUnit::Millisecond)),
        DataType::Timestamp(unit, _) => (Family::Moment, tick(unit)),
        DataType::Time32(unit) | DataType::Time64(unit) => (Family::TimeOfDay, tick(unit)),
        DataType::Duration(unit) => (Family::Duration, tick(unit)),
        number if number.is_integer() || number.is_floating() => (Family::Number, 1),
        _ => return None,
    })
}

/// Refuses two columns whose values can never be equal.
pub(in crate::relate) fn comparable(left: &Column, right: &Column) -> Result<()> {
    super::check(left).and(super::check(right))?;
    let types = [&left.data_type, &right.data_type];
    let [one, other] = types.map(|data_type| measure(data_type).map(|(family, _)| family));
    if types[0] == types[1] || types.contains(&&DataType::Null) || one.is_some() && one == other {
        return Ok(());
    }
    let (one, other) = (left.sort(), right.sort());
    let (left, right) = (&left.name, &right.name);
    let message =
        format!("`{left}` holds {one} on the left, but `{right}` holds {other} on the right");
    Err(Error::coded("type-mismatch", message).help("keys must be of one kind to be equal"))
}

impl Keys {
    /// The keys that equal `values` in a column of the [`comparable`] type `to`. A value that no
    /// value of that type equals is missing, so nothing is matched by rounding.
    pub fn like(values: &ArrayRef, to: &DataType) -> Result<Self> {
        let from = values.data_type();
        if from == &DataType::Null || to == &DataType::Null {
            return Keys::of(&arrow_array::new_null_array(to, values.len()));
        }
        let keys = Keys::of(values)?;
        let (Values::Words(bits, coding), Some((_, unit)), Some((_, new_unit)), Some(new_coding)) =
            (&keys.values, measure(from), measure(to), Coding::of(to))
        else {
            return Ok(keys);
        };
        if (*coding, unit) == (new_coding, new_unit) {
            return Ok(keys);
        }
        let convert = |bits: u64| {
            let mut whole = match coding {
                Coding::Signed => i128::from(bits as i64),
                Coding::Unsigned => i128::from(bits),
                Coding::Real => {
                    Some(f64::from_bits(bits)).filter(|real| real.fract() == 0.0)? as i128
                }
            };
            if unit != new_unit {
                whole = Some(whole * unit).filter(|ticks| ticks % new_unit == 0)? / new_unit;
            }
            match new_coding {
                Coding::Signed => i64::try_from(whole).ok().map(i64::cast_unsigned),
                Coding::Unsigned => u64::try_from(whole).ok(),
                Coding::Real => {
                    Some(whole as f64).filter(|&r| r as i128 == whole).map(f64::to_bits)
                }
            }
        };
        let converted = bits.iter().map(|&bits| convert(bits));
        let (bits, fits): (Vec<u64>, Vec<bool>) =
            converted.map(|bits| (bits.unwrap_or(0), bits.is_some())).unzip();
        let nulls = NullBuffer::union(keys.nulls.as_ref(), Some(&fits.into()));
        Ok(Keys { values: Values::Words(bits.into(), new_coding), nulls })
    }
}
