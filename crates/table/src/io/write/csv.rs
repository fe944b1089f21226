//! Encodes delimited text. Threads share the rows.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch, StringViewArray};
use arrow_buffer::NullBuffer;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use tidemill_engine::{Context, Result};

use super::moment::Moments;
use super::{Encoder, Sink};
use crate::io::escape::is_escaped;
use crate::io::ordered::in_order;
use crate::io::text::{passes_for_other, trim};
use crate::{Table, failed};

/// The cells that a thread encodes at a time.
const PIECE_CELLS: usize = 1 << 15;

pub(super) struct Csv {
    separator: u8,
    owes_header: bool,
    escapes: bool,
    /// The bytes that put quotes around a cell: also those that may be taken for the separator.
    is_special: [bool; 256],
}

enum Cells<'a> {
    Real(&'a [f64]),
    Single(&'a [f32]),
    Whole(&'a [i64]),
    Unsigned(&'a [u64]),
    Truth(&'a BooleanArray),
    Text(&'a StringViewArray),
    Other(Option<Moments>, ArrayFormatter<'a>),
}

impl Csv {
    pub fn new(separator: u8, header: bool, escapes: bool) -> Self {
        let is_special = |byte| byte as u8 == separator || b"\"\n\r\t,;|".contains(&(byte as u8));
        Csv { separator, owes_header: header, escapes, is_special: std::array::from_fn(is_special) }
    }

    /// Adds text so that it is read back as the same text.
    fn text(&self, text: &str, out: &mut Vec<u8>) {
        let bytes = text.as_bytes();
        let needs_quotes = matches!(bytes, [b'#' | b'`', ..])
            || trim(bytes).len() < bytes.len()
            || passes_for_other(bytes);
        self.cell(bytes, needs_quotes, self.escapes && is_escaped(text), out);
    }

    fn cell(&self, bytes: &[u8], needs_quotes: bool, is_escaped: bool, out: &mut Vec<u8>) {
        let is_quoted = needs_quotes || bytes.iter().any(|&it| self.is_special[usize::from(it)]);
        out.extend(is_quoted.then_some(b'"'));
        out.extend(is_escaped.then_some(b'\''));
        if is_quoted {
            for part in bytes.split_inclusive(|&byte| byte == b'"') {
                out.extend_from_slice(part);
                out.extend(part.ends_with(b"\"").then_some(b'"'));
            }
            out.push(b'"');
        } else {
            out.extend_from_slice(bytes);
        }
    }

    fn rows(&self, batch: &RecordBatch) -> Result<Vec<u8>> {
        let arrays = batch.columns().iter().map(widest).collect::<Result<Vec<_>>>()?;
        let columns = arrays.iter().map(|values| Ok((cells(values)?, values.logical_nulls())));
        let columns: Vec<(Cells<'_>, Option<NullBuffer>)> = columns.collect::<Result<_>>()?;
        // A row of bare separators would be read as no row. In a column of text, `""` is a value.
        let marked = columns.iter().position(|(it, _)| !matches!(it, Cells::Text(_))).unwrap_or(0);
        let mut out = Vec::with_capacity(batch.num_rows() * columns.len() * 20);
        let (mut reals, mut wholes, mut other) =
            (zmij::Buffer::new(), itoa::Buffer::new(), String::new());
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (cells, nulls) in &columns {
                match cells {
                    _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => {
                        out.extend_from_slice(if self.separator == b' ' { b"NA" } else { b"" });
                    }
                    Cells::Real(values) => out.extend(reals.format(values[row]).as_bytes()),
                    Cells::Single(values) => out.extend(reals.format(values[row]).as_bytes()),
                    Cells::Whole(values) => out.extend(wholes.format(values[row]).as_bytes()),
                    Cells::Unsigned(values) => out.extend(wholes.format(values[row]).as_bytes()),
                    Cells::Truth(values) if values.value(row) => out.extend(b"true"),
                    Cells::Truth(_) => out.extend(b"false"),
                    Cells::Text(values) => self.text(values.value(row), &mut out),
                    Cells::Other(Some(moments), _) if moments.write(row, &mut out).is_some() => {}
                    Cells::Other(_, formatter) => {
                        other.clear();
                        formatter.value(row).write(&mut other).map_err(failed)?;
                        self.cell(other.as_bytes(), false, false, &mut out);
                    }
                }
                out.push(self.separator);
            }
            if out.len() - start == columns.len() {
                out.splice(start + marked..start + marked, *b"\"\"");
            }
            out.pop();
            out.push(b'\n');
        }
        Ok(out)
    }
}

fn widest(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        ty if ty.is_integer() && *ty != DataType::UInt64 => {
            arrow_cast::cast(values, &DataType::Int64).map_err(failed)
        }
        _ => Ok(values.clone()),
    }
}

fn cells(values: &ArrayRef) -> Result<Cells<'_>> {
    const PLAIN: FormatOptions<'static> = FormatOptions::new().with_display_error(false);
    Ok(match values.data_type() {
        DataType::Float64 => Cells::Real(values.as_primitive::<Float64Type>().values()),
        DataType::Float32 => Cells::Single(values.as_primitive::<Float32Type>().values()),
        DataType::Int64 => Cells::Whole(values.as_primitive::<Int64Type>().values()),
        DataType::UInt64 => Cells::Unsigned(values.as_primitive::<UInt64Type>().values()),
        DataType::Boolean => Cells::Truth(values.as_boolean()),
        DataType::Utf8View => Cells::Text(values.as_string_view()),
        _ => Cells::Other(
            Moments::of(values),
            ArrayFormatter::try_new(values, &PLAIN).map_err(failed)?,
        ),
    })
}

impl Encoder for Csv {
    fn add(&mut self, cx: &Context<'_>, rows: Option<&Table>, sink: Sink<'_>) -> Result<()> {
        let Some(table) = rows.filter(|table| table.names().next().is_some()) else {
            return Ok(());
        };
        let width = table.schema().fields().len();
        if width == 1 {
            // With no separator in the file, spaces would be taken for one.
            self.is_special[usize::from(b' ')] = true;
        }
        if std::mem::take(&mut self.owes_header) {
            let mut line = Vec::new();
            for (name, place) in table.names().zip(1..) {
                self.text(name, &mut line);
                line.push(if place == width { b'\n' } else { self.separator });
            }
            sink(&line)?;
        }
        let step = PIECE_CELLS.div_ceil(width);
        let pieces = table
            .batches()
            .iter()
            .flat_map(|batch| (0..batch.num_rows()).step_by(step).map(move |start| (batch, start)));
        let pieces: Vec<_> = pieces.collect();
        let encode = |at: usize| {
            let (batch, start) = pieces[at];
            self.rows(&batch.slice(start, step.min(batch.num_rows() - start)))
        };
        in_order(cx, pieces.len(), encode, |bytes| sink(&bytes))
    }

    fn is_text(&self) -> bool {
        true
    }
}
