//! Reads binary records of one length, whose fields the user describes.

use std::sync::Arc;

use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, RecordBatch, StringViewArray,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tidemill_engine::{Context, Error, Resources, Result};

use super::options::bad;
use super::ordered::gathered;
use super::reader::{Reader, Wanted, Warning};
use super::source::Source;
use super::text::trim;
use crate::{BATCH_ROWS, Table};

const MOST_COLUMNS: usize = 1 << 16;
const LONGEST_RECORD: usize = 1 << 26;

/// The layout of a file of records.
#[derive(Clone)]
pub(super) struct Description {
    slots: Vec<Slot>,
    /// The length of the fields of one record.
    len: usize,
    is_big: bool,
    /// The bytes before the first record.
    offset: u64,
    /// The length of the Fortran marker before each record, and of the one after it.
    marker: usize,
}

#[derive(Clone)]
struct Slot {
    name: String,
    ty: DataType,
    /// Within the fields of a record.
    start: usize,
    len: usize,
}

impl Description {
    pub fn new(fields: &[String], is_big: bool, offset: u64, marker: usize) -> Result<Self> {
        if ![0, 4, 8].contains(&marker) {
            return Err(bad(format!("`markers` must be 4 or 8 bytes, but is {marker}")));
        }
        let mut described = Description { slots: Vec::new(), len: 0, is_big, offset, marker };
        for field in fields.iter().flat_map(|text| text.split(',')).map(str::trim) {
            described.add(field).ok_or_else(|| {
                bad(format!("`{field}` describes no field")).help(
                    "write `name: TYPE` or `name: TYPE[COUNT]`, with i8 to i64, u8 to u64, f32, \
                     f64 or bool; `name: text[BYTES]`; or `pad[BYTES]`",
                )
            })?;
            if described.slots.len() > MOST_COLUMNS || described.len > LONGEST_RECORD {
                return Err(bad(format!("a record may have {MOST_COLUMNS} columns and 64 MiB")));
            }
        }
        if described.slots.is_empty() {
            Err(bad("`fields` has only padding"))
        } else {
            Ok(described)
        }
    }

    fn add(&mut self, field: &str) -> Option<()> {
        use DataType::*;
        let (name, ty) = field.rsplit_once(':').unwrap_or(("", field));
        let (ty, count) = match ty.trim().strip_suffix(']').and_then(|it| it.split_once('[')) {
            Some((ty, count)) => (ty, Some(count.trim().parse::<u32>().ok().filter(|&it| it > 0)?)),
            None => (ty, None),
        };
        let (name, count) = (name.trim(), count.map(|count| count as usize));
        let words = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "bool"];
        let types =
            [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Boolean];
        let (ty, len, count) = match ty.trim() {
            "pad" => {
                self.len += count?;
                return Some(());
            }
            _ if name.is_empty() => return None,
            "text" => (Utf8View, count?, None),
            word => {
                let ty = types[words.iter().position(|own| *own == word)?].clone();
                (ty.clone(), ty.primitive_width().unwrap_or(1), count)
            }
        };
        for number in 1..=count.unwrap_or(1).min(MOST_COLUMNS + 1) {
            let name = if count.is_some() { format!("{name}_{number}") } else { name.to_owned() };
            self.slots.push(Slot { name, ty: ty.clone(), start: self.len, len });
            self.len += len;
        }
        Some(())
    }

    fn stride(&self) -> usize {
        self.len + 2 * self.marker
    }
}

pub(super) struct Records {
    source: Source,
    described: Description,
    places: Vec<usize>,
    schema: SchemaRef,
    count: u64,
    done: u64,
}

impl Records {
    pub fn open(source: Source, described: &Description, wanted: &Wanted) -> Result<Self> {
        let Some(len) = source.size().checked_sub(described.offset) else {
            let message = format!("it has {} bytes, fewer than `offset`", source.size());
            return Err(Error::unreadable(message));
        };
        let fields = described.slots.iter().map(|it| Field::new(&it.name, it.ty.clone(), true));
        let (places, schema) = wanted.of(&Schema::new(fields.collect::<Vec<_>>()));
        let count = len / described.stride() as u64;
        Ok(Records { source, described: described.clone(), places, schema, count, done: 0 })
    }

    fn batch(&self, resources: &Resources, first: u64, rows: usize) -> Result<RecordBatch> {
        let (Description { slots, offset, marker, is_big, .. }, stride) =
            (&self.described, self.described.stride());
        let _memory = resources.reserve(rows * stride)?;
        let bytes = self.source.bytes(offset + first * stride as u64, rows * stride)?;
        if *marker > 0 {
            bytes
                .chunks_exact(stride)
                .zip(first + 1..)
                .try_for_each(|it| self.check_markers(it))?;
        }
        let column = |&place: &usize| -> Result<ArrayRef> {
            let Slot { name, ty, start, len } = &slots[place];
            let cells = bytes[marker + start..].chunks(stride).map(|record| &record[..*len]);
            macro_rules! numbers {
                ($($variant:ident: $arrow:ty),*) => {
                    match ty {
                        $(DataType::$variant => {
                            type Native = <$arrow as ArrowPrimitiveType>::Native;
                            let values = cells.map(|cell| {
                                let cell = cell.try_into().expect("a slot is as long as its type");
                                if *is_big { Native::from_be_bytes(cell) } else { Native::from_le_bytes(cell) }
                            });
                            Arc::new(PrimitiveArray::<$arrow>::from_iter_values(values))
                        })*
                        DataType::Boolean => Arc::new(BooleanArray::new(cells.map(|it| it[0] != 0).collect(), None)),
                        _ => Arc::new(texts(&mut cells.zip(first + 1..), name)?),
                    }
                };
            }
            Ok(numbers!(
                Int8: Int8Type, Int16: Int16Type, Int32: Int32Type, Int64: Int64Type,
                UInt8: UInt8Type, UInt16: UInt16Type, UInt32: UInt32Type, UInt64: UInt64Type,
                Float32: Float32Type, Float64: Float64Type
            ))
        };
        let columns = self.places.iter().map(column).collect::<Result<_>>()?;
        Table::batch(resources, &self.schema, columns, rows)
    }

    fn check_markers(&self, (record, number): (&[u8], u64)) -> Result<()> {
        let Description { len, marker, is_big, .. } = self.described;
        for bytes in [&record[..marker], &record[marker + len..]] {
            let add = |sum: u64, byte: &u8| sum << 8 | u64::from(*byte);
            let (big, little) = (bytes.iter().fold(0, add), bytes.iter().rfold(0, add));
            let (said, swapped) = if is_big { (big, little) } else { (little, big) };
            if said != len as u64 {
                let message = format!(
                    "a marker of record {number} says {said} bytes, but the fields take {len}"
                );
                return Err(Error::unreadable(message).help(match (swapped == len as u64, is_big) {
                    (true, true) => "it has the other byte order, so give `order: \"little\"`",
                    (true, false) => "it has the other byte order, so give `order: \"big\"`",
                    _ => "check `fields`, `markers` and `order`; `offset` passes over a header record",
                }));
            }
        }
        Ok(())
    }
}

/// Text ends at its first NUL, as in C, and has no spaces at its ends, as in Fortran.
fn texts(cells: &mut dyn Iterator<Item = (&[u8], u64)>, name: &str) -> Result<StringViewArray> {
    let text = cells.map(|(cell, number)| {
        let text = str::from_utf8(trim(&cell[..memchr::memchr(0, cell).unwrap_or(cell.len())]));
        text.map(Some)
            .map_err(|_| Error::unreadable(format!("`{name}` of record {number} is not UTF-8")))
    });
    text.collect()
}

impl Reader for Records {
    fn schema(&mut self, _: &Context<'_>) -> Result<SchemaRef> {
        Ok(Arc::clone(&self.schema))
    }

    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>> {
        let (stride, first) = (self.described.stride(), self.done);
        let rows = (self.count - first).min((bytes / stride).max(1) as u64) as usize;
        let step = ((bytes / 4).min(1 << 20) / stride).clamp(1, BATCH_ROWS);
        self.done += rows as u64;
        gathered(cx, rows.div_ceil(step), |at| {
            self.batch(cx, first + (at * step) as u64, step.min(rows - at * step))
        })
    }

    fn warnings(&mut self) -> Result<Vec<Warning>> {
        let (count, stride) = (self.count, self.described.stride());
        let rest = (self.source.size() - self.described.offset) % stride as u64;
        let warning = (rest > 0).then(|| Warning {
            code: "trailing-bytes",
            message: format!(
                "{rest} bytes follow its {count} records of {stride}, and were not read"
            ),
            help: "unless it is still being written, check `fields` and `offset`".into(),
        });
        Ok(warning.into_iter().collect())
    }
}
