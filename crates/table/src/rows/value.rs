//! `table.value`, and columns as tokens.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;
use tidemill_engine::{
    Actor, Batch, Context, Error, Refinement, Result, Scalar, Term, Token, Type, Value, actor,
    choice,
};

use super::the_table;
use crate::{Column, Table, failed, formula};

choice! {
    /// The type of the tokens that cells become.
    pub(super) enum Element { F32 = "f32", F64 = "f64", I64 = "i64", Bool = "bool", Text = "text" }
}

impl Element {
    /// In `refine`: the one that the parameter `type` names.
    pub(super) fn named(node: &Refinement<'_>) -> Option<Self> {
        if let Value::Text(word) = node.constant("type")? { Element::from_word(word) } else { None }
    }

    fn natural(column: &Column) -> Self {
        match &column.data_type {
            DataType::Boolean => Element::Bool,
            whole if whole.is_integer() => Element::I64,
            real if real.is_numeric() => Element::F64,
            _ => Element::Text,
        }
    }

    pub(super) fn scalar(self) -> Option<Scalar> {
        match self {
            Element::F32 => Some(Scalar::F32),
            Element::F64 => Some(Scalar::F64),
            Element::I64 => Some(Scalar::I64),
            Element::Bool => Some(Scalar::Bool),
            Element::Text => None,
        }
    }

    /// A frame for each row of `columns`, of which the first has the number `first`.
    pub(super) fn frames(self, columns: &[Column], first: usize) -> Result<Batch> {
        let arrays =
            columns.iter().map(|column| self.convert(column, first)).collect::<Result<Vec<_>>>()?;
        Ok(match self {
            Element::F32 => {
                weave(&arrays, |array| array.as_primitive::<Float32Type>().values().iter().copied())
            }
            Element::F64 => {
                weave(&arrays, |array| array.as_primitive::<Float64Type>().values().iter().copied())
            }
            Element::I64 => {
                weave(&arrays, |array| array.as_primitive::<Int64Type>().values().iter().copied())
            }
            Element::Bool => weave(&arrays, |array| array.as_boolean().values().iter()),
            Element::Text => weave(&arrays, |array| {
                array.as_string_view().iter().flatten().map(Arc::<str>::from)
            }),
        })
    }

    fn convert(self, column: &Column, first: usize) -> Result<ArrayRef> {
        let values = column.joined()?;
        if let Some(row) = values
            .logical_nulls()
            .filter(|nulls| nulls.null_count() > 0)
            .and_then(|nulls| nulls.iter().position(|has| !has))
        {
            let message = format!("`{}` is missing in row {}", column.name, first + row);
            return Err(Error::coded("missing-value", message)
                .help("fill the gaps, as in `coalesce(x, 0)`, or filter those rows out"));
        }
        let suits = match (self, Element::natural(column)) {
            (Element::Text, _) | (Element::F32 | Element::F64, Element::F64) => true,
            (Element::Bool, own) => own == Element::Bool,
            (_, own) => matches!(own, Element::I64 | Element::Bool),
        };
        if let Some(scalar) = self.scalar().filter(|_| !suits && !values.is_empty()) {
            let message =
                format!("`{}` holds {}, which are no `{scalar}`", column.name, column.sort());
            return Err(Error::coded("type-mismatch", message)
                .help("cast it in the formula, or change `type`"));
        }
        let to = self.scalar().map_or(DataType::Utf8View, formula::type_of);
        cast_with_options(&values, &to, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(failed)
    }
}

fn weave<'a, T: Token + Default, I: Iterator<Item = T>>(
    arrays: &'a [ArrayRef],
    items: impl Fn(&'a ArrayRef) -> I,
) -> Batch {
    let batch = Batch::make::<T>(arrays[0].len() * arrays.len(), |frames| {
        for (channel, array) in arrays.iter().enumerate() {
            frames
                .chunks_exact_mut(arrays.len())
                .zip(items(array))
                .for_each(|(frame, item)| frame[channel] = item);
        }
    });
    batch.in_frames(arrays.len())
}

/// Gives one cell of a table as a number, a truth value or text.
///
/// That can be wired to a name in a formula, be named in an argument, or set a flag.
#[actor("table.value", inputs(table = "A table."), outputs(out), refine = refine)]
fn value(
    /// A column or a formula.
    column: Term,
    /// The row, from 0; -1 is the last. Without it the table must have just one.
    row: Option<i64>,
    /// `"f64"`, `"f32"`, `"i64"`, `"bool"` or `"text"`. Without it the cell decides, when the graph runs.
    #[param(structural)]
    r#type: Option<Element>,
) -> Actor {
    Actor::new(move || {
        let term = column.clone();
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let table = the_table(&inputs[0])?;
            let row = place(row, table.rows())?;
            // No other row can fail, unless the formula may need it.
            let (table, within) = match formula::is_positional(&term) {
                true => (table.clone(), row),
                false => (table.slice(row..row + 1).numbered_from(row), 0),
            };
            let column = formula::column(cx, &table, &term)?;
            let cell = Column { parts: vec![column.joined()?.slice(within, 1)], ..column };
            Ok([r#type.unwrap_or(Element::natural(&cell)).frames(&[cell], row)?].into())
        }
    })
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].ty = Table::token_type();
    let named =
        Element::named(node).map(|element| element.scalar().map_or(Type::Text, Type::Scalar));
    node.signature.outputs[0].ty = named.unwrap_or(Type::Any);
    Ok(())
}

fn place(row: Option<i64>, rows: usize) -> Result<usize> {
    let Some(row) = row else {
        let error = || {
            Error::coded("bad-argument", format!("the table has {rows} rows, not one"))
                .help("choose one with `row`")
        };
        return (rows == 1).then_some(0).ok_or_else(error);
    };
    let place = usize::try_from(if row < 0 { row + rows as i64 } else { row })
        .ok()
        .filter(|&place| place < rows);
    place.ok_or_else(|| {
        Error::coded("bad-argument", format!("there is no row {row}: the table has {rows}"))
    })
}
