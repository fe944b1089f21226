//! What the linear and the nonlinear fit share: the values and their weights, and the results.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array, Int64Array, StringViewArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Resources, Result, Term};

use super::points::Points;
use super::squares::Triangle;
use super::warn_of_left_out;
use crate::{Column, Table, formula};

/// The most coefficients of one fit.
const MOST: usize = 1000;

/// The values that a model is fitted to.
pub struct Observed<'a> {
    pub table: &'a Table,
    pub values: Column,
    /// The root of each row's weight, which is missing for a weight of 0.
    pub roots: Option<Column>,
    weightless: usize,
    /// Whether the weights are one over known variances, and not just relative.
    is_absolute: bool,
}

/// A model at its best.
pub struct Fitted {
    pub names: Vec<String>,
    pub coefficients: Vec<f64>,
    /// The standard errors, if that of each weighted value is 1.
    pub errors: Vec<f64>,
    /// The rows that were used.
    pub rows: usize,
    /// The length of the weighted residuals.
    pub residual: f64,
    /// The same for the simplest model, against which this one is judged.
    pub total: f64,
    pub values: Column,
}

impl<'a> Observed<'a> {
    pub fn new(
        cx: &Context<'_>,
        table: &'a Table,
        values: &Term,
        weight: Option<&Term>,
        sigma: Option<&Term>,
    ) -> Result<Self> {
        if let (Some(_), Some(sigma)) = (weight, sigma) {
            let error = Error::coded("bad-argument", "give `weight` or `sigma`, not both");
            return Err(error.at(sigma.span));
        }
        let values = formula::column(cx, table, values)?;
        let is_absolute = sigma.is_some();
        let mut observed = Observed { table, values, roots: None, weightless: 0, is_absolute };
        let Some(term) = weight.or(sigma) else { return Ok(observed) };
        let given =
            formula::column(cx, table, term)?.reals().map_err(|error| error.at(term.span))?;
        for (row, number) in given.iter().flatten().enumerate() {
            let Some(number) = number.filter(|number| *number <= 0.0) else { continue };
            if is_absolute || number < 0.0 {
                let rule = if is_absolute {
                    "`sigma` must be above 0"
                } else {
                    "`weight` must be 0 or more"
                };
                let message = format!("{rule}, but is {number} in row {row}");
                return Err(Error::coded("bad-weight", message).at(term.span));
            }
            observed.weightless += 1;
        }
        let root = |x: f64| if is_absolute { x.recip() } else { x.sqrt() };
        let roots = given.iter().map(|part| part.unary_opt(|x| Some(root(x)).filter(|x| *x > 0.0)));
        observed.roots = Some(column_of("weight", roots));
        Ok(observed)
    }

    /// The usable rows of `columns`, followed by the roots of their weights.
    pub fn points(&self, resources: &Resources, mut columns: Vec<Column>) -> Result<Points> {
        columns.extend(self.roots.clone());
        Points::new(resources, &columns)
    }

    pub fn factor(&self, cx: &Resources, points: &Points, has_intercept: bool) -> Result<Triangle> {
        Triangle::of(cx, points, has_intercept, self.roots.is_some())
    }

    /// Fails unless `rows` are enough for so many coefficients, and warns of the other rows.
    pub fn admit(&self, cx: &Context<'_>, rows: usize, coefficients: usize) -> Result<()> {
        let left_out = self.table.rows() - rows;
        if !(1..=MOST).contains(&coefficients) {
            let message =
                format!("a fit has 1 to {MOST} coefficients, but this has {coefficients}");
            return Err(Error::coded("bad-argument", message));
        }
        if rows < coefficients {
            let message = format!("cannot fit {coefficients} coefficients to {rows} rows");
            let note =
                format!("{left_out} more have no weight, or a missing, NaN or infinite value");
            let error = Error::coded("too-few-rows", message);
            return Err(if left_out > 0 { error.note(note) } else { error });
        }
        warn_of_left_out(cx, left_out - self.weightless, self.table);
        Ok(())
    }

    /// The values less those of a model.
    pub fn residuals(&self, model: &Column) -> Result<Column> {
        let parts = self.values.reals()?.into_iter().zip(model.reals()?).map(|(values, model)| {
            let rest = values.values().iter().zip(model.values()).map(|(y, model)| y - model);
            Float64Array::new(rest.collect(), NullBuffer::union(values.nulls(), model.nulls()))
        });
        Ok(column_of("residual", parts))
    }

    /// The tables of the coefficients, of the quality of the fit, and of the rows.
    pub fn report(&self, resources: &Resources, fit: Fitted) -> Result<(Table, Table, Table)> {
        if !fit.coefficients.iter().all(|number| number.is_finite()) {
            let error = Error::coded("singular-fit", "a coefficient is too large for a number");
            return Err(error.help("fit in units that bring the columns nearer to 1"));
        }
        let reals =
            |numbers: Vec<Option<f64>>| -> ArrayRef { Arc::new(Float64Array::from(numbers)) };
        let count = |count: usize| -> ArrayRef { Arc::new(Int64Array::from(vec![count as i64])) };
        let freedom = fit.rows - fit.names.len();
        let sd = (freedom > 0).then(|| fit.residual / (freedom as f64).sqrt());
        let unit = if self.is_absolute { Some(1.0) } else { sd };
        let coefficients = [
            ("term", Arc::new(StringViewArray::from_iter_values(&fit.names)) as ArrayRef),
            ("value", Arc::new(Float64Array::from(fit.coefficients))),
            ("error", reals(fit.errors.iter().map(|error| Some(error * unit?)).collect())),
        ];
        let explained = (fit.total > 0.0).then(|| 1.0 - (fit.residual / fit.total).powi(2));
        let quality = [
            ("rows", count(fit.rows)),
            ("freedom", count(freedom)),
            ("chi_square", reals(vec![Some(fit.residual.powi(2))])),
            ("residual_sd", reals(vec![sd])),
            ("r_squared", reals(vec![explained])),
        ];
        let residuals = self.residuals(&fit.values)?;
        Ok((
            Table::from_arrays(resources, coefficients)?,
            Table::from_arrays(resources, quality)?,
            self.table
                .with(resources, [Column { name: "fitted".into(), ..fit.values }, residuals])?,
        ))
    }
}

/// The length of the weighted values about their mean, from their factor with an intercept. Values
/// that are all alike give exactly 0.
pub fn scatter(factor: &Triangle) -> f64 {
    let (about_mean, whole) = (factor.length(factor.terms(), 1), factor.length(factor.terms(), 0));
    if about_mean > 64.0 * f64::EPSILON * whole { about_mean } else { 0.0 }
}

pub fn column_of(name: &str, parts: impl IntoIterator<Item = Float64Array>) -> Column {
    let parts = parts.into_iter().map(|part| Arc::new(part) as ArrayRef).collect();
    Column { name: name.into(), data_type: DataType::Float64, parts }
}
