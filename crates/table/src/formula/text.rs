//! Formulas that make or measure text. The reference evaluator does them, row by row.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, StringViewBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use tidemill_engine::{Result, Scalar, Value};
use tidemill_expr::{Expr, ExprKind, Number};

use super::arrays::{bytes, scalar_of};
use super::mistake;
use super::node::{Form, Node, Operands, Rows, both, place_of};
use super::numbers::is_number;
use super::plan::{Part, Planner};
use crate::failed;

impl Planner<'_> {
    /// The node for `expr`, whose operands are `parts`, and which gives text or an `i64`.
    pub fn by_evaluator(&mut self, expr: &Expr, parts: Vec<Part>, gives: DataType) -> Result<Node> {
        let (mut operands, mut children) = (Operands::default(), Vec::new());
        for (part, child) in parts.into_iter().zip(expr.children()) {
            if child.as_constant().is_some() {
                children.push(child.clone());
                continue;
            }
            let name = operands.add(self.settle(part)?, child.to_string());
            children.push(Expr::new(ExprKind::Name(name), child.span));
        }
        Ok(Node { data_type: gives, form: Form::Text(expr.with_children(children), operands) })
    }
}

pub(super) fn evaluate(
    expr: &Expr,
    operands: &Operands,
    gives: &DataType,
    rows: &Rows<'_>,
    needed: Option<&BooleanBuffer>,
) -> Result<ArrayRef> {
    let (arrays, nulls) = operands.evaluate(rows, needed)?;
    let needed = both(needed, nulls.as_ref().map(NullBuffer::inner));
    let sources: Vec<Source<'_>> = arrays.iter().map(|array| Source::of(array)).collect();
    let (mut texts, mut counts, mut values) =
        (StringViewBuilder::new(), Int64Builder::new(), Vec::new());
    for row in 0..rows.len {
        if needed.as_ref().is_some_and(|needed| !needed.value(row)) {
            texts.append_null();
            counts.append_null();
            continue;
        }
        rows.cx.keep_going()?;
        values.clear();
        for source in &sources {
            values.push(source.value(row)?);
        }
        let result = expr.evaluate(&|name| Some(values[place_of(name)?].clone()));
        let blame =
            |error| operands.blame(rows.first + row, values.iter().map(Value::to_string), &error);
        match result.map_err(blame)? {
            Value::Int(count) if *gives == DataType::Int64 => counts.append_value(count),
            other => {
                let mixed = || mistake("a list that holds text must hold only text", expr.span);
                texts.append_value(other.as_os_str().ok_or_else(mixed)?.to_string_lossy());
            }
        }
    }
    Ok(if *gives == DataType::Int64 { Arc::new(counts.finish()) } else { Arc::new(texts.finish()) })
}

/// An operand, to be read a value at a time.
enum Source<'a> {
    Numbers(Scalar, Buffer),
    Other(&'a dyn Array),
}

impl<'a> Source<'a> {
    fn of(array: &'a dyn Array) -> Self {
        match scalar_of(array.data_type()).filter(|_| is_number(array.data_type())) {
            Some(scalar) => Source::Numbers(scalar, bytes(array)),
            None => Source::Other(array),
        }
    }

    fn value(&self, row: usize) -> Result<Value> {
        Ok(match self {
            Source::Numbers(scalar, bytes) => {
                let number = Number::read(*scalar, bytes, row);
                match number.plain() {
                    // Widening would bring out digits that the number does not have.
                    Value::Real(real) if *scalar == Scalar::F32 => {
                        Value::Real(number.to_string().parse().unwrap_or(real))
                    }
                    Value::Number(_) => Value::Text(number.to_string().into()),
                    plain => plain,
                }
            }
            Source::Other(array) => Value::Text(match array.as_string_view_opt() {
                Some(texts) => texts.value(row).into(),
                None => array_value_to_string(*array, row).map_err(failed)?.into(),
            }),
        })
    }
}
