//! The columns that a decoder fills.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringViewBuilder};
use arrow_array::{ArrayRef, Float64Array, Int64Array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

/// The titles and types of a file's columns. Each method gives the place of a column, and adds the
/// column if it is new.
#[derive(Clone, Default)]
pub struct Titles(Vec<Field>);

impl Titles {
    pub fn real(&mut self, title: &str) -> usize {
        self.place(title, DataType::Float64)
    }

    pub fn whole(&mut self, title: &str) -> usize {
        self.place(title, DataType::Int64)
    }

    pub fn text(&mut self, title: &str) -> usize {
        self.place(title, DataType::Utf8View)
    }

    fn place(&mut self, title: &str, data_type: DataType) -> usize {
        self.0.iter().position(|field| field.name() == title).unwrap_or_else(|| {
            self.0.push(Field::new(title, data_type, true));
            self.0.len() - 1
        })
    }

    pub fn schema(self) -> SchemaRef {
        Arc::new(Schema::new(self.0))
    }
}

/// Rows that are being decoded. What a decoder leaves out of a column is missing.
pub struct Sheet {
    /// Each column's values, and the rows among them that are missing.
    columns: Vec<(Cells, Vec<Range<usize>>)>,
    rows: usize,
    /// Whether a number was too wide for its field, and was written as asterisks.
    pub has_overflow: bool,
}

enum Cells {
    Reals(Vec<f64>),
    Wholes(Vec<i64>),
    Texts(Box<StringViewBuilder>),
}

impl Sheet {
    pub fn new(schema: &Schema, capacity: usize) -> Self {
        let cells = |field: &Arc<Field>| match field.data_type() {
            DataType::Float64 => Cells::Reals(Vec::with_capacity(capacity)),
            DataType::Int64 => Cells::Wholes(Vec::with_capacity(capacity)),
            _ => Cells::Texts(Box::new(StringViewBuilder::with_capacity(capacity))),
        };
        let columns = schema.fields().iter().map(|field| (cells(field), Vec::new())).collect();
        Sheet { columns, rows: 0, has_overflow: false }
    }

    #[inline]
    pub fn reals(&mut self, column: usize) -> &mut Vec<f64> {
        let Cells::Reals(values) = &mut self.columns[column].0 else { unreachable!("no reals") };
        values
    }

    #[inline]
    pub fn wholes(&mut self, column: usize) -> &mut Vec<i64> {
        let Cells::Wholes(values) = &mut self.columns[column].0 else { unreachable!("no wholes") };
        values
    }

    /// Adds one number to so many rows.
    #[inline]
    pub fn fill(&mut self, column: usize, value: f64, rows: usize) {
        self.reals(column).extend(repeat_n(value, rows));
    }

    /// Adds one text to so many rows.
    pub fn label(&mut self, column: usize, text: &str, rows: usize) {
        let Cells::Texts(texts) = &mut self.columns[column].0 else { unreachable!("no texts") };
        (0..rows).for_each(|_| texts.append_value(text));
    }

    /// Ends so many rows.
    pub fn advance(&mut self, rows: usize) {
        self.rows += rows;
        for (cells, gaps) in &mut self.columns {
            let len = match cells {
                Cells::Reals(values) => values.len(),
                Cells::Wholes(values) => values.len(),
                Cells::Texts(texts) => texts.len(),
            };
            if len < self.rows {
                match cells {
                    Cells::Reals(values) => values.resize(self.rows, 0.0),
                    Cells::Wholes(values) => values.resize(self.rows, 0),
                    Cells::Texts(texts) => (len..self.rows).for_each(|_| texts.append_null()),
                }
                match gaps.last_mut().filter(|gap| gap.end == len) {
                    Some(gap) => gap.end = self.rows,
                    None => gaps.push(len..self.rows),
                }
            }
        }
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        let array = |(cells, gaps): (Cells, Vec<Range<usize>>)| -> ArrayRef {
            let mut nulls = NullBufferBuilder::new(self.rows);
            for gap in gaps {
                nulls.append_n_non_nulls(gap.start - nulls.len());
                nulls.append_n_nulls(gap.len());
            }
            nulls.append_n_non_nulls(self.rows - nulls.len());
            match cells {
                Cells::Reals(values) => Arc::new(Float64Array::new(values.into(), nulls.build())),
                Cells::Wholes(values) => Arc::new(Int64Array::new(values.into(), nulls.build())),
                Cells::Texts(mut texts) => Arc::new(texts.finish()),
            }
        };
        self.columns.into_iter().map(array).collect()
    }
}
