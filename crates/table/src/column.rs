//! One column of a table.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type,
    UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrayRef, Float64Array, new_empty_array};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Field};
use serde_json::Value as Json;
use tidemill_engine::{Error, Result};

use crate::failed;

/// A name, and one value or none for each row.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its title.
    pub name: String,
    /// The type of its values. Text is always [`DataType::Utf8View`].
    pub data_type: DataType,
    /// Its values: one part for each batch of its table.
    pub parts: Vec<ArrayRef>,
}

impl Column {
    /// Its entry in a schema.
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.data_type.clone(), true)
    }

    /// All its values in one array, which takes a copy if there are several parts.
    pub fn joined(&self) -> Result<ArrayRef> {
        if self.parts.is_empty() {
            return Ok(new_empty_array(&self.data_type));
        }
        let parts: Vec<&dyn Array> = self.parts.iter().map(|part| &**part).collect();
        arrow_select::concat::concat(&parts).map_err(failed)
    }

    /// Whether it holds numbers.
    pub fn is_numeric(&self) -> bool {
        self.data_type.is_numeric()
    }

    /// Its parts as `f64`, in which true is 1. Any other type than those is an error.
    pub fn reals(&self) -> Result<Vec<Float64Array>> {
        if !self.is_numeric() && !matches!(self.data_type, DataType::Boolean | DataType::Null) {
            let message = format!("`{}` holds {}, not numbers", self.name, self.sort());
            return Err(Error::coded("type-mismatch", message));
        }
        let real = |part: &ArrayRef| {
            let cast = arrow_cast::cast(part, &DataType::Float64).map_err(failed)?;
            Ok(cast.as_primitive::<Float64Type>().clone())
        };
        self.parts.iter().map(real).collect()
    }

    /// What it holds, to follow "holds" in a message.
    pub fn sort(&self) -> String {
        sort(&self.data_type)
    }

    /// The same values in parts of these lengths.
    pub(crate) fn cut(
        name: String,
        values: &ArrayRef,
        lengths: impl Iterator<Item = usize>,
    ) -> Self {
        let parts = lengths.scan(0, |end, len| {
            *end += len;
            Some(if len == values.len() {
                Arc::clone(values)
            } else {
                values.slice(*end - len, len)
            })
        });
        Column { name, data_type: values.data_type().clone(), parts: parts.collect() }
    }
}

/// What a column of this type holds, to follow "holds" in a message.
pub(crate) fn sort(data_type: &DataType) -> String {
    match data_type {
        DataType::Boolean => "truth values".into(),
        DataType::Utf8View => "text".into(),
        DataType::Date32 | DataType::Date64 => "dates".into(),
        DataType::Timestamp(..) => "times".into(),
        numbers if numbers.is_integer() => "whole numbers".into(),
        numbers if numbers.is_numeric() => "numbers".into(),
        other => format!("values of type {other}"),
    }
}

/// One value as `print()` shows it. JSON has no number for NaN or an infinity, so those are text.
pub(crate) fn json(values: &dyn Array, row: usize) -> Json {
    macro_rules! number {
        ($ty:ty) => {
            Json::from(values.as_primitive::<$ty>().value(row))
        };
    }
    let known = match values.data_type() {
        DataType::Null => return Json::Null,
        _ if values.is_null(row) => return Json::Null,
        DataType::Boolean => values.as_boolean().value(row).into(),
        DataType::Int8 => number!(Int8Type),
        DataType::Int16 => number!(Int16Type),
        DataType::Int32 => number!(Int32Type),
        DataType::Int64 => number!(Int64Type),
        DataType::UInt8 => number!(UInt8Type),
        DataType::UInt16 => number!(UInt16Type),
        DataType::UInt32 => number!(UInt32Type),
        DataType::UInt64 => number!(UInt64Type),
        DataType::Float32 => number!(Float32Type),
        DataType::Float64 => number!(Float64Type),
        _ => Json::Null,
    };
    if known.is_null() { array_value_to_string(values, row).ok().into() } else { known }
}
