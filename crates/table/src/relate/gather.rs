//! Picking rows by their numbers.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use tidemill_engine::{Error, Reservation, Resources, Result};

use super::each;
use super::keys::NONE;
use crate::{Column, Table, failed};

/// Text that is spread over more buffers than this is copied when rows are picked. Otherwise each
/// batch would list all the buffers of its source, and a chain of sorts would multiply them.
const MOST_BUFFERS: usize = 16;

/// How many rows there are, if 32 bits can number them.
pub(super) fn countable(rows: usize) -> Result<u32> {
    let refusal = || Error::coded("limit", format!("it takes fewer than {NONE} rows at once"));
    u32::try_from(rows).ok().filter(|&rows| rows < NONE).ok_or_else(refusal)
}

/// Numbers of rows, among which [`NONE`] picks a missing value.
pub(super) fn picks(rows: Vec<u32>) -> UInt32Array {
    let has_none = rows.iter().fold(false, |found, &row| found | (row == NONE));
    let present = || BooleanBuffer::collect_bool(rows.len(), |at| rows[at] != NONE);
    let nulls = has_none.then(|| NullBuffer::new(present()));
    UInt32Array::new(rows.into(), nulls)
}

/// The values in these rows.
pub(super) fn take(values: &ArrayRef, rows: &UInt32Array) -> Result<ArrayRef> {
    if values.is_empty() {
        return Ok(arrow_array::new_null_array(values.data_type(), rows.len()));
    }
    let taken = arrow_select::take::take(values, rows, None).map_err(failed)?;
    let is_spread =
        taken.as_string_view_opt().is_some_and(|text| text.data_buffers().len() > MOST_BUFFERS);
    Ok(if is_spread { detached(taken) } else { taken })
}

/// The same values, holding on to no text but their own.
pub(super) fn detached(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Utf8View => Arc::new(values.as_string_view().gc()),
        DataType::BinaryView => Arc::new(values.as_binary_view().gc()),
        _ => values,
    }
}

/// The least that one value of this type takes in a column.
pub(super) fn width(data_type: &DataType) -> usize {
    match data_type {
        DataType::Null | DataType::Boolean => 0,
        DataType::Utf8View | DataType::BinaryView => 16,
        other => other.primitive_width().unwrap_or(4),
    }
}

/// A column in one piece, from which any row can be picked.
pub(super) struct Whole {
    pub name: String,
    pub values: ArrayRef,
    _memory: Reservation,
}

impl Whole {
    pub fn of(resources: &Resources, column: &Column) -> Result<Self> {
        let rows = column.parts.iter().map(|part| part.len()).sum();
        countable(rows)?;
        let copied = if column.parts.len() > 1 { rows } else { 0 };
        let _memory = resources.reserve(copied * width(&column.data_type))?;
        Ok(Whole { name: column.name.clone(), values: column.joined()?, _memory })
    }

    pub fn all(resources: &Resources, columns: &[Column]) -> Result<Vec<Self>> {
        each(resources, columns, |column| Whole::of(resources, column))
    }

    /// A column with a part for each of `rows`, as a table so that its memory is counted.
    pub fn pick(&self, resources: &Resources, rows: &[UInt32Array]) -> Result<Table> {
        let data_type = self.values.data_type().clone();
        let count: usize = rows.iter().map(UInt32Array::len).sum();
        let room = resources.reserve(count * width(&data_type))?;
        let parts = each(resources, rows, |rows| take(&self.values, rows))?;
        drop(room);
        Table::from_columns(resources, &[Column { name: self.name.clone(), data_type, parts }])
    }
}

/// Tables with equal batches, side by side.
pub(super) fn beside(resources: &Resources, tables: &[Table]) -> Result<Table> {
    Table::from_columns(resources, &tables.iter().flat_map(Table::columns).collect::<Vec<_>>())
}

/// The rows of each group, in order.
pub(super) struct Members {
    /// Where each group starts in `rows`, and where the last ends.
    starts: Vec<u32>,
    rows: Vec<u32>,
    _memory: Reservation,
}

impl Members {
    /// `numbers` gives the group of each row, or [`NONE`].
    pub fn new(resources: &Resources, groups: usize, numbers: &[Vec<u32>]) -> Result<Self> {
        let count = countable(numbers.iter().map(Vec::len).sum())? as usize;
        let _memory = resources.reserve(4 * (groups + count))?;
        let mut starts = vec![0; groups + 1];
        let mut rows = vec![0; count];
        by_group(&mut starts, numbers, |place, part_start, _, row| {
            rows[place] = (part_start + row) as u32;
        });
        Ok(Members { starts, rows, _memory })
    }

    /// The rows of a group. [`NONE`] has none.
    #[inline]
    pub fn of(&self, group: u32) -> &[u32] {
        match self.starts.get(group as usize..) {
            Some(&[start, end, ..]) => &self.rows[start as usize..end as usize],
            _ => &[],
        }
    }
}

/// A counting sort. It calls `put` with each row's new place, the first row of its part, the part,
/// and the row within that. `starts` begins as zeros, one more than there are groups.
pub(super) fn by_group(
    starts: &mut [u32],
    numbers: &[Vec<u32>],
    mut put: impl FnMut(usize, usize, usize, usize),
) {
    let next = &mut starts[1..];
    for part in numbers {
        part.iter().filter(|&&group| group != NONE).for_each(|&group| next[group as usize] += 1);
    }
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut part_start = 0;
    for (part, groups) in numbers.iter().enumerate() {
        for (row, &group) in groups.iter().enumerate() {
            if let Some(place) = next.get_mut(group as usize) {
                put(*place as usize, part_start, part, row);
                *place += 1;
            }
        }
        part_start += groups.len();
    }
}
