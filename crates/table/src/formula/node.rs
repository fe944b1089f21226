//! A formula that is ready to run, a batch at a time.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BooleanArray, Datum, Int64Array, Scalar, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_ord::cmp;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Result};
use tidemill_expr::{BinaryOp, EvalError, Expr, Name};

use super::arrays::{blend, present, repeated, rows_with};
use super::interval::Interval;
use super::kernel::Kernel;
use super::position::Surroundings;
use super::text;
use crate::failed;

/// A part of a formula.
pub(super) struct Node {
    pub data_type: DataType,
    pub form: Form,
}

pub(super) enum Form {
    /// The column at this place.
    Column(usize),
    /// The same, so many rows further on.
    Offset(usize, i64),
    Row,
    /// An array of one value.
    Constant(ArrayRef),
    Missing,
    Cast(Box<Node>),
    Kernel(Box<Kernel>),
    /// Whether the column at this place lies in the interval.
    Within(usize, Interval),
    /// A comparison of two of one type, which is no number.
    Compare(BinaryOp, Box<[Node; 2]>),
    /// `||` if true, and else `&&`: that value on either side decides.
    Logic(bool, Box<[Node; 2]>),
    If(Box<[Node; 3]>),
    Coalesce(Box<[Node; 2]>),
    IsMissing(Box<Node>),
    /// What the reference evaluator does row by row, as it involves text.
    Text(Expr, Operands),
}

/// One batch of a table.
pub(super) struct Rows<'a> {
    pub cx: &'a Context<'a>,
    pub columns: &'a [ArrayRef],
    /// The number of its first row in the whole table.
    pub first: usize,
    pub len: usize,
    pub around: &'a Surroundings<'a>,
}

impl Node {
    pub fn truth(form: Form) -> Self {
        Node { data_type: DataType::Boolean, form }
    }

    pub fn constant(one: ArrayRef) -> Self {
        Node { data_type: one.data_type().clone(), form: Form::Constant(one) }
    }

    pub fn missing(data_type: DataType) -> Self {
        Node { data_type, form: Form::Missing }
    }

    /// It as another type.
    pub fn cast(self, to: &DataType) -> Result<Self> {
        Ok(match &self.form {
            _ if self.data_type == *to => self,
            _ if self.data_type == DataType::Null => Node::missing(to.clone()),
            Form::Constant(one) => Node::constant(convert(one, to)?),
            _ => Node { data_type: to.clone(), form: Form::Cast(Box::new(self)) },
        })
    }

    /// Whether it matters which rows are needed.
    fn can_fail(&self) -> bool {
        match &self.form {
            Form::Cast(inner) | Form::IsMissing(inner) => inner.can_fail(),
            Form::Kernel(kernel) => {
                kernel.can_fail() || kernel.operands.nodes().any(Node::can_fail)
            }
            Form::Compare(_, both) | Form::Logic(_, both) | Form::Coalesce(both) => {
                both.iter().any(Node::can_fail)
            }
            Form::If(parts) => parts.iter().any(Node::can_fail),
            Form::Text(..) => true,
            _ => false,
        }
    }

    /// Its value in `rows`. A row that is not `needed` may get any value, and cannot fail.
    pub fn evaluate(&self, rows: &Rows<'_>, needed: Option<&BooleanBuffer>) -> Result<ArrayRef> {
        let only = |node: &Node, these: &BooleanBuffer| {
            node.evaluate(rows, both(needed, Some(these)).as_ref())
        };
        Ok(match &self.form {
            Form::Column(place) => Arc::clone(&rows.columns[*place]),
            Form::Offset(place, by) => rows.around.shifted(*place, rows.first, rows.len, *by)?,
            Form::Row => {
                let first = rows.first as i64;
                Arc::new(Int64Array::from_iter_values(first..first + rows.len as i64))
            }
            Form::Constant(one) => repeated(one, rows.len)?,
            Form::Missing => new_null_array(&self.data_type, rows.len),
            Form::Cast(inner) => convert(&inner.evaluate(rows, needed)?, &self.data_type)?,
            Form::Kernel(kernel) => kernel.run(rows, needed)?,
            Form::Within(place, interval) => {
                let values = &rows.columns[*place];
                Arc::new(BooleanArray::new(interval.holds(values), values.nulls().cloned()))
            }
            Form::Compare(op, sides) => compare(*op, sides, rows, needed)?,
            Form::Logic(decisive, sides) => {
                let left = sides[0].evaluate(rows, needed)?;
                let early = rows_with(&left, *decisive);
                let right = only(&sides[1], &!&early)?;
                let decided = &early | &rows_with(&right, *decisive);
                let nulls = NullBuffer::union(left.nulls(), right.nulls());
                let nulls = nulls.map(|nulls| NullBuffer::new(nulls.inner() | &decided));
                Arc::new(BooleanArray::new(if *decisive { decided } else { !&decided }, nulls))
            }
            Form::If(parts) => {
                let condition = parts[0].evaluate(rows, needed)?;
                let (holds, fails) = (rows_with(&condition, true), rows_with(&condition, false));
                let (yes, no) = (only(&parts[1], &holds)?, only(&parts[2], &fails)?);
                blend(&holds, [&yes, &no], &(&holds & &present(&yes)) | &(&fails & &present(&no)))?
            }
            Form::Coalesce(choices) => {
                let first = choices[0].evaluate(rows, needed)?;
                if first.logical_null_count() == 0 {
                    return Ok(first);
                }
                let has_first = present(&first);
                let second = only(&choices[1], &!&has_first)?;
                blend(&has_first, [&first, &second], &has_first | &present(&second))?
            }
            Form::IsMissing(inner) => {
                Arc::new(BooleanArray::new(!&present(&inner.evaluate(rows, needed)?), None))
            }
            Form::Text(expr, operands) => {
                text::evaluate(expr, operands, &self.data_type, rows, needed)?
            }
        })
    }
}

fn convert(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })
        .map_err(failed)
}

fn compare(
    op: BinaryOp,
    sides: &[Node; 2],
    rows: &Rows<'_>,
    needed: Option<&BooleanBuffer>,
) -> Result<ArrayRef> {
    let left = sides[0].evaluate(rows, needed)?;
    let right: Box<dyn Datum> = match &sides[1].form {
        Form::Constant(one) => Box::new(Scalar::new(Arc::clone(one))),
        _ => Box::new(
            sides[1].evaluate(rows, both(needed, left.nulls().map(NullBuffer::inner)).as_ref())?,
        ),
    };
    let kernel = match op {
        BinaryOp::Equal => cmp::eq,
        BinaryOp::NotEqual => cmp::neq,
        BinaryOp::Less => cmp::lt,
        BinaryOp::LessOrEqual => cmp::lt_eq,
        BinaryOp::Greater => cmp::gt,
        _ => cmp::gt_eq,
    };
    Ok(Arc::new(kernel(&left, &*right).map_err(failed)?))
}

/// The rows that are in both, where `None` is all.
pub(super) fn both(a: Option<&BooleanBuffer>, b: Option<&BooleanBuffer>) -> Option<BooleanBuffer> {
    a.zip(b).map(|(a, b)| a & b).or_else(|| a.or(b).cloned())
}

/// The name by which an expression knows the operand at this place.
pub(super) fn slot(place: usize) -> Name {
    format!("#{place}").into()
}

/// The reverse of [`slot`].
pub(super) fn place_of(slot: &str) -> Option<usize> {
    slot.strip_prefix('#')?.parse().ok()
}

/// The operands of an operation that needs them all, each with how it was written.
#[derive(Default)]
pub(super) struct Operands(pub Vec<(Node, String)>);

impl Operands {
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.0.iter().map(|(node, _)| node)
    }

    /// Adds one, unless it is a column that is there already, and gives its [`slot`].
    pub fn add(&mut self, node: Node, written: String) -> Name {
        let is_same = |own: &Node| matches!((&own.form, &node.form), (Form::Column(a), Form::Column(b)) if a == b);
        let place = self.nodes().position(is_same);
        slot(place.unwrap_or_else(|| {
            self.0.push((node, written));
            self.0.len() - 1
        }))
    }

    /// Their values, and the rows in which all have one. Those that can fail come last, and are not
    /// needed where another is missing.
    pub fn evaluate(
        &self,
        rows: &Rows<'_>,
        needed: Option<&BooleanBuffer>,
    ) -> Result<(Vec<ArrayRef>, Option<NullBuffer>)> {
        let mut order: Vec<_> =
            self.nodes().enumerate().map(|(at, node)| (node.can_fail(), at)).collect();
        order.sort_unstable();
        let (mut arrays, mut nulls) = (vec![None; order.len()], None::<NullBuffer>);
        for (can_fail, at) in order {
            let needed = can_fail.then(|| both(needed, nulls.as_ref().map(NullBuffer::inner)));
            let array = self.0[at].0.evaluate(rows, needed.flatten().as_ref())?;
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
            arrays[at] = Some(array);
        }
        Ok((arrays.into_iter().flatten().collect(), nulls))
    }

    /// Says what failed in `row`, where they have these `values`.
    pub fn blame(
        &self,
        row: usize,
        values: impl Iterator<Item = String>,
        error: &EvalError,
    ) -> Error {
        let values =
            self.0.iter().zip(values).map(|((_, written), value)| format!("{written} = {value}"));
        let values = values.collect::<Vec<_>>().join(" and ");
        let values = if values.is_empty() { values } else { format!(", where {values}") };
        Error::coded("formula-failed", format!("in row {row}{values}: {error}")).at(error.span)
    }
}
