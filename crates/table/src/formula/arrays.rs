//! Arrow's arrays as the numbers, bytes and bits that formulas work on.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;
use fearless_simd::{Level, dispatch, prelude::*, u8x64};
use tidemill_engine::{Result, Scalar};
use tidemill_expr::Number;

use crate::failed;

const TYPES: [(Scalar, DataType); 12] = [
    (Scalar::F64, DataType::Float64),
    (Scalar::Bool, DataType::Boolean),
    (Scalar::I64, DataType::Int64),
    (Scalar::F32, DataType::Float32),
    (Scalar::I32, DataType::Int32),
    (Scalar::I16, DataType::Int16),
    (Scalar::I8, DataType::Int8),
    (Scalar::U64, DataType::UInt64),
    (Scalar::U32, DataType::UInt32),
    (Scalar::U16, DataType::UInt16),
    (Scalar::U8, DataType::UInt8),
    // Only between two nodes: no column is complex.
    (Scalar::C32, DataType::FixedSizeBinary(8)),
];

/// The type of an array of such numbers.
pub(crate) fn type_of(scalar: Scalar) -> DataType {
    TYPES.into_iter().find(|(known, _)| *known == scalar).expect("all are listed").1
}

/// The reverse.
pub(super) fn scalar_of(data_type: &DataType) -> Option<Scalar> {
    TYPES.into_iter().find(|(_, known)| known == data_type).map(|(scalar, _)| scalar)
}

/// The values of an array of a fixed width, side by side. A truth value is a byte.
pub(super) fn bytes(array: &dyn Array) -> Buffer {
    if let Some(truths) = array.as_boolean_opt() {
        return unpack(truths.values());
    }
    let data = array.to_data();
    let width = data.data_type().primitive_width().unwrap_or(Scalar::C32.bytes());
    data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width)
}

/// The reverse.
pub(super) fn from_bytes(
    data_type: &DataType,
    len: usize,
    bytes: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    if *data_type == DataType::Boolean {
        return Ok(Arc::new(BooleanArray::new(pack(&bytes), nulls)));
    }
    let data = ArrayData::builder(data_type.clone()).len(len).add_buffer(bytes).nulls(nulls);
    data.build().map(make_array).map_err(failed)
}

/// An array of just this number.
pub(super) fn single(number: Number) -> Result<ArrayRef> {
    let bytes = Buffer::from_vec(vec![number.bits().to_le()]);
    let bytes = bytes.slice_with_length(0, number.scalar().bytes());
    from_bytes(&type_of(number.scalar()), 1, bytes, None)
}

/// The first value of `one`, `len` times.
pub(super) fn repeated(one: &dyn Array, len: usize) -> Result<ArrayRef> {
    arrow_select::take::take(one, &UInt32Array::from_value(0, len), None).map_err(failed)
}

/// A byte for each bit.
pub(super) fn unpack(bits: &BooleanBuffer) -> Buffer {
    // The product puts bit `n` of a byte at the top of byte `7 - n`.
    let spread = |byte: &u8| {
        (u64::from(*byte).wrapping_mul(0x8040_2010_0804_0201) >> 7 & 0x0101_0101_0101_0101).to_be()
    };
    let words: Vec<u64> = bits.sliced().iter().map(spread).collect();
    Buffer::from_vec(words).slice_with_length(0, bits.len())
}

fn pack(bytes: &[u8]) -> BooleanBuffer {
    dispatch!(Level::new(), simd => bits_of(
        bytes,
        #[inline(always)]
        |block| !u8x64::from_slice(simd, block).simd_eq(0).to_bitmask(),
    ))
}

/// A bit for each of `values`, which `word` gives for 64 at a time.
#[inline(always)]
pub(super) fn bits_of<T: Copy + Default>(
    values: &[T],
    word: impl Fn(&[T; 64]) -> u64,
) -> BooleanBuffer {
    let (blocks, rest) = values.as_chunks::<64>();
    let mut last = [T::default(); 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut words = vec![0; blocks.len() + 1];
    for (at, packed) in words.iter_mut().enumerate() {
        *packed = word(blocks.get(at).unwrap_or(&last)).to_le();
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

/// The rows in which an array has a value.
pub(super) fn present(array: &dyn Array) -> BooleanBuffer {
    array
        .logical_nulls()
        .map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner)
}

/// The rows in which an array of truth values has `truth`.
pub(super) fn rows_with(array: &dyn Array, truth: bool) -> BooleanBuffer {
    let values = array.as_boolean().values();
    let values = if truth { values.clone() } else { !values };
    array.nulls().map_or(values.clone(), |nulls| &values & nulls.inner())
}

/// `yes` in the rows of `picks`, and `no` in the others. Only `present` rows have a value.
pub(super) fn blend(
    picks: &BooleanBuffer,
    [yes, no]: [&ArrayRef; 2],
    present: BooleanBuffer,
) -> Result<ArrayRef> {
    let nulls = Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0);
    let values = match yes.data_type().primitive_width() {
        Some(4) => select::<u32>(picks, &bytes(yes), &bytes(no)),
        Some(8) => select::<u64>(picks, &bytes(yes), &bytes(no)),
        _ if *yes.data_type() == DataType::Boolean => {
            let (yes, no) = (yes.as_boolean().values(), no.as_boolean().values());
            return Ok(Arc::new(BooleanArray::new(&(picks & yes) | &(&!picks & no), nulls)));
        }
        _ => {
            let places = picks.iter().enumerate().map(|(row, pick)| (usize::from(!pick), row));
            let places: Vec<_> = places.collect();
            let mixed =
                arrow_select::interleave::interleave(&[yes, no], &places).map_err(failed)?;
            let Some(nulls) = nulls else { return Ok(mixed) };
            let absent = BooleanArray::new(!nulls.inner(), None);
            return arrow_select::nullif::nullif(&mixed, &absent).map_err(failed);
        }
    };
    from_bytes(yes.data_type(), picks.len(), values, nulls)
}

fn select<T: ArrowNativeType>(picks: &BooleanBuffer, yes: &Buffer, no: &Buffer) -> Buffer {
    let mut values = no.typed_data::<T>().to_vec();
    let (yes, picks) = (yes.typed_data::<T>(), unpack(picks));
    dispatch!(Level::new(), _simd => {
        for ((value, &yes), &pick) in values.iter_mut().zip(yes).zip(picks.iter()) {
            *value = std::hint::select_unpredictable(pick != 0, yes, *value);
        }
    });
    Buffer::from_vec(values)
}
