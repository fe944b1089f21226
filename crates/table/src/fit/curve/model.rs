//! A formula with unknowns, and the rows that it is fitted to.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::NullBuffer;
use tidemill_engine::{Context, Error, Result, Term, Value};

use super::slope::slope;
use crate::fit::observed::{Observed, column_of};
use crate::fit::points::Points;
use crate::fit::squares::Triangle;
use crate::{Column, Table, formula};

pub struct Model<'a> {
    pub observed: &'a Observed<'a>,
    pub names: Vec<String>,
    /// How many rows are used.
    pub rows: usize,
    /// Which of each batch those are, unless they are all.
    used: Option<Vec<NullBuffer>>,
    formula: Term,
    slopes: Vec<Term>,
}

/// The model with some values for its unknowns.
pub struct Trial {
    pub unknowns: Vec<f64>,
    pub values: Column,
    /// The length of the weighted residuals. It is infinite if the model is no number in some row.
    pub residual: f64,
    residuals: Column,
    /// The input with a column for each unknown, so that one compiled formula serves all trials.
    table: Table,
}

impl<'a> Model<'a> {
    /// The model, and its trial with the starting values.
    pub fn new(
        cx: &Context<'_>,
        observed: &'a Observed<'a>,
        formula: &Term,
        unknowns: &[Term],
    ) -> Result<(Self, Trial)> {
        let (table, expr) = (observed.table, cx.formula(formula)?);
        let (mut names, mut slopes) = (Vec::new(), Vec::new());
        for unknown in unknowns {
            let refusal = |message: String| Error::coded("bad-argument", message).at(unknown.span);
            let Some(name) = unknown.key.as_deref() else {
                return Err(refusal(
                    "an unknown needs a name and a starting value, as in `a: 1`".into(),
                ));
            };
            if table.names().chain(names.iter().map(String::as_str)).any(|own| own == name) {
                let message =
                    format!("the unknown `{name}` has the name of a column or another unknown");
                return Err(refusal(message).help("give it another name"));
            }
            let Some(slope) = slope(&expr, name)? else {
                let error =
                    refusal(format!("the model does not vary smoothly with the unknown `{name}`"));
                let error = error.note("a parameter or an option of the same name would hide it");
                return Err(error.suggest(name, ["weight", "sigma", "iterations"]));
            };
            names.push(name.to_string());
            slopes.push(Term { expr: slope, ..formula.clone() });
        }
        let mut model =
            Model { observed, names, rows: 0, used: None, formula: formula.clone(), slopes };
        // A row is left out for what is in the table, never for what the unknowns make of it.
        let read = expr.free_names().into_iter().filter_map(|(name, _)| table.column(&name).ok());
        let floats: Vec<Column> = read.filter(|column| column.data_type.is_floating()).collect();
        let start = unknowns.iter().map(|unknown| starting_value(cx, unknown));
        let start = start.collect::<Result<Vec<f64>>>()?;
        let values = model.formula_at(cx, &start)?.1.reals()?;
        let present = values.iter().map(|part| part.unary(|_| 0.0));
        let mut needed = vec![observed.values.clone(), column_of("model", present)];
        needed.extend(floats.iter().map(without_nulls).collect::<Result<Vec<_>>>()?);
        let points = observed.points(cx, needed)?;
        observed.admit(cx, points.rows, model.names.len())?;
        model.rows = points.rows;
        model.used = points.kept.map(|kept| {
            let kept: ArrayRef = Arc::new(kept);
            let parts = table.align("", &kept).parts;
            parts.iter().map(|part| NullBuffer::new(part.as_boolean().values().clone())).collect()
        });
        let trial = model.trial(cx, start)?;
        if trial.residual.is_infinite() {
            let residuals = trial.residuals.reals()?;
            let row = residuals.iter().flatten().position(|x| x.is_some_and(|x| !x.is_finite()));
            let place = row.map_or_else(String::new, |row| format!(" in row {row}"));
            let message = format!("with the starting values, the model is NaN or infinite{place}");
            let error = Error::coded("bad-start", message).at(formula.span);
            return Err(error.help("start from other values, or filter out such rows"));
        }
        Ok((model, trial))
    }

    fn formula_at(&self, cx: &Context<'_>, unknowns: &[f64]) -> Result<(Table, Column)> {
        let table = self.observed.table;
        let lengths = || table.batches().iter().map(|batch| batch.num_rows());
        let columns = self.names.iter().zip(unknowns).map(|(name, value)| {
            let longest = Float64Array::from_value(*value, lengths().max().unwrap_or(0));
            column_of(name, lengths().map(|len| longest.slice(0, len)))
        });
        let table = table.with(cx, columns)?;
        let values = formula::evaluate(cx, &table, &self.formula)?;
        Ok((table, values))
    }

    pub fn trial(&self, cx: &Context<'_>, unknowns: Vec<f64>) -> Result<Trial> {
        let (table, values) = self.formula_at(cx, &unknowns)?;
        let residuals = self.only_used(&self.observed.residuals(&values)?)?;
        let points = self.observed.points(cx, vec![residuals.clone()])?;
        let residual = if points.rows == self.rows {
            self.observed.factor(cx, &points, false)?.length(0, 0)
        } else {
            f64::INFINITY
        };
        Ok(Trial { unknowns, values, residual, residuals, table })
    }

    /// The linear fit of a trial's residuals by the model's derivatives.
    pub fn linearise(&self, cx: &Context<'_>, trial: &Trial) -> Result<Triangle> {
        let mut columns = Vec::new();
        let _memory = cx.reserve(8 * trial.table.rows() * self.slopes.len())?;
        for slope in &self.slopes {
            // Where the model is a number and its derivative is not, as for `pow(0, b)`, that is
            // nearly always a product of 0 and infinity whose limit is 0.
            let finite = |part: Float64Array| {
                let or_zero = |x: Option<f64>| x.filter(|x| x.is_finite()).unwrap_or(0.0);
                let is_whole = part.null_count() == 0
                    && part.values().iter().fold(true, |all, x| all & x.is_finite());
                if is_whole {
                    part
                } else {
                    Float64Array::from_iter_values(part.iter().map(or_zero))
                }
            };
            let parts = formula::evaluate(cx, &trial.table, slope)?.reals()?;
            columns.push(column_of("slope", parts.into_iter().map(finite)));
        }
        columns.push(trial.residuals.clone());
        self.observed.factor(cx, &self.observed.points(cx, columns)?, false)
    }

    /// The observed values of the rows that are used.
    pub fn values(&self, cx: &Context<'_>) -> Result<Points> {
        self.observed.points(cx, vec![self.only_used(&self.observed.values)?])
    }

    fn only_used(&self, column: &Column) -> Result<Column> {
        let Some(used) = &self.used else { return Ok(column.clone()) };
        let parts = column.reals()?.into_iter().zip(used).map(|(part, used)| {
            // A value that has gone missing must count against a trial.
            let values = part.iter().map(|x| x.unwrap_or(f64::NAN));
            Float64Array::new(values.collect(), Some(used.clone()))
        });
        Ok(column_of(&column.name, parts))
    }
}

/// A column with 0 for its missing values: the formula says whether those make the model missing.
fn without_nulls(column: &Column) -> Result<Column> {
    let filled = |part: Float64Array| match part.null_count() {
        0 => part,
        _ => Float64Array::from_iter_values(part.iter().map(Option::unwrap_or_default)),
    };
    Ok(column_of(&column.name, column.reals()?.into_iter().map(filled)))
}

fn starting_value(cx: &Context<'_>, unknown: &Term) -> Result<f64> {
    let number = cx.formula(unknown)?.as_constant().and_then(Value::as_real);
    number.filter(|number| number.is_finite()).ok_or_else(|| {
        let help = "to take it from a table, wire `table.value` to a name that stands here";
        let error = Error::coded("bad-start", "a starting value must be one finite number");
        error.at(unknown.span).help(help)
    })
}
