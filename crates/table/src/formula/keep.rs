//! Copies the rows that a bit mask picks.

use arrow_array::{RecordBatch, UInt32Array};
use arrow_buffer::BooleanBuffer;
use fearless_simd::{Level, dispatch};
use tidemill_engine::{Resources, Result};

use crate::{Table, failed};

/// These rows of `batch`. One list of their places serves all columns.
pub(crate) fn keep(
    resources: &Resources,
    batch: &RecordBatch,
    rows: &BooleanBuffer,
) -> Result<RecordBatch> {
    let count = rows.count_set_bits();
    if count == batch.num_rows() {
        return Ok(batch.clone());
    }
    if count == 0 {
        return Ok(RecordBatch::new_empty(batch.schema()));
    }
    let places = UInt32Array::from(places(rows, count));
    let columns =
        arrow_select::take::take_arrays(batch.columns(), &places, None).map_err(failed)?;
    Table::batch(resources, batch.schema_ref(), columns, count)
}

/// The places of the `count` set bits. Each word writes a few at a time, whether it has so many or
/// not, which spares a jump that could not be foreseen.
fn places(bits: &BooleanBuffer, count: usize) -> Vec<u32> {
    const AT_ONCE: usize = 6;
    let (mut places, mut done) = (vec![0; count + AT_ONCE], 0);
    let words = bits.bit_chunks();
    dispatch!(Level::new(), _simd => {
        let mut first = 0;
        for mut word in words.iter_padded() {
            let end = done + word.count_ones() as usize;
            while done < end {
                for place in &mut places[done..done + AT_ONCE] {
                    *place = first + word.trailing_zeros();
                    word &= word.wrapping_sub(1);
                }
                done += AT_ONCE;
            }
            (done, first) = (end, first + 64);
        }
    });
    places.truncate(count);
    places
}
