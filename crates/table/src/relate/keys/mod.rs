//! The values of a column as keys, which can be ordered and told apart.
//!
//! -0 equals 0. All NaNs are equal, and greater than any other number.

mod convert;
mod dictionary;
mod map;
mod numbering;
mod texts;

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
pub(super) use convert::comparable;
pub(super) use numbering::{Numbered, Numbering};
use tidemill_engine::{Error, Result};

use crate::{Column, failed};

/// The number of no row and of no group.
pub(super) const NONE: u32 = u32::MAX;

const SIGN: u64 = 1 << 63;

/// The keys of some rows.
pub(super) struct Keys {
    pub values: Values,
    /// `None` if none is missing.
    pub nulls: Option<NullBuffer>,
}

pub(super) enum Values {
    /// Numbers, truth values, dates and times, in 64 bits each.
    Words(ScalarBuffer<u64>, Coding),
    /// Text and the like, ordered byte by byte.
    Bytes(BinaryViewArray),
}

/// What 64 bits stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coding {
    Signed,
    Unsigned,
    Real,
}

impl Coding {
    /// That of a type whose values fit in 64 bits.
    pub fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        match data_type {
            UInt64 => Some(Coding::Unsigned),
            Null | Boolean | Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..)
            | Duration(_) => Some(Coding::Signed),
            Dictionary(_, values) => Coding::of(values),
            whole if whole.is_integer() => Some(Coding::Signed),
            real => real.is_floating().then_some(Coding::Real),
        }
    }

    /// A number that is equal and ordered as the value with these bits is.
    #[inline(always)]
    pub fn word(self, bits: u64) -> u64 {
        match self {
            Coding::Signed => bits ^ SIGN,
            Coding::Unsigned => bits,
            Coding::Real => {
                // Adding 0 turns -0 into 0.
                let real = f64::from_bits(bits) + 0.0;
                let bits = if real.is_nan() { f64::INFINITY.to_bits() + 1 } else { real.to_bits() };
                bits ^ (((bits as i64 >> 63) as u64) | SIGN)
            }
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Coding::Signed => DataType::Int64,
            Coding::Unsigned => DataType::UInt64,
            Coding::Real => DataType::Float64,
        }
    }
}

/// Refuses a column whose values have no order, such as lists.
pub(super) fn check(column: &Column) -> Result<()> {
    let none = arrow_array::new_empty_array(&column.data_type);
    if column.data_type.is_nested() || Keys::of(&none).is_err() {
        let message = format!("`{}` holds {}, which have no order", column.name, column.sort());
        return Err(Error::coded("type-mismatch", message));
    }
    Ok(())
}

/// A cast that fails where a value does not fit.
pub(super) fn cast(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let options = arrow_cast::CastOptions { safe: false, ..Default::default() };
    arrow_cast::cast_with_options(values, to, &options).map_err(failed)
}

impl Keys {
    /// Takes no copy of text, or of numbers that have 64 bits.
    pub fn of(values: &ArrayRef) -> Result<Self> {
        let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let values = match (Coding::of(values.data_type()), values.data_type()) {
            (_, DataType::Dictionary(_, plain)) => return Keys::of(&cast(values, plain)?),
            (Some(coding), _) => {
                let wide = cast(values, &coding.data_type())?;
                let bits = match coding {
                    Coding::Signed => wide.as_primitive::<Int64Type>().values().inner(),
                    Coding::Unsigned => wide.as_primitive::<UInt64Type>().values().inner(),
                    Coding::Real => wide.as_primitive::<Float64Type>().values().inner(),
                };
                Values::Words(bits.clone().into(), coding)
            }
            (_, DataType::Utf8View) => {
                Values::Bytes(values.as_string_view().clone().to_binary_view())
            }
            (_, &DataType::Decimal32(digits, scale) | &DataType::Decimal64(digits, scale)) => {
                return Keys::of(&cast(values, &DataType::Decimal128(digits, scale))?);
            }
            (_, DataType::Decimal128(..)) => {
                let digits = values.as_primitive::<Decimal128Type>().values().iter();
                let bytes = digits.map(|digits| (digits ^ i128::MIN).to_be_bytes());
                Values::Bytes(BinaryViewArray::from_iter_values(bytes))
            }
            _ => Values::Bytes(cast(values, &DataType::BinaryView)?.as_binary_view().clone()),
        };
        Ok(Keys { values, nulls })
    }

    /// The keys of one part of each column.
    pub fn of_part(columns: &[Column], part: usize) -> Result<Vec<Self>> {
        columns.iter().map(|column| Keys::of(&column.parts[part])).collect()
    }

    pub fn len(&self) -> usize {
        match &self.values {
            Values::Words(bits, _) => bits.len(),
            Values::Bytes(bytes) => bytes.len(),
        }
    }

    #[inline]
    pub fn is_missing(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Sets the number of each row whose key is missing.
    pub fn mark_missing(&self, numbers: &mut [u32], mark: u32) {
        if let Some(nulls) = &self.nulls {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = mark);
        }
    }
}

/// Values of `data_type` again, from the bits that [`Keys::of`] found.
pub(super) fn restore(
    bits: ScalarBuffer<u64>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    use arrow_array::{Float64Array, Int64Array, UInt64Array, new_null_array};
    let bits = bits.into_inner();
    let wide: ArrayRef = match Coding::of(data_type) {
        Some(Coding::Real) => Arc::new(Float64Array::new(bits.into(), nulls)),
        Some(Coding::Unsigned) => Arc::new(UInt64Array::new(bits.into(), nulls)),
        _ => Arc::new(Int64Array::new(bits.into(), nulls)),
    };
    match data_type {
        DataType::Null => Ok(new_null_array(data_type, wide.len())),
        DataType::Time32(_) => cast(&cast(&wide, &DataType::Int32)?, data_type),
        _ => cast(&wide, data_type),
    }
}
