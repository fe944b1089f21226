//! `table.fit`.

use arrow_array::{Array, Float64Array};
use arrow_buffer::NullBuffer;
use tidemill_engine::{Context, Error, Result, Term, Terms, actor};

use super::observed::{Fitted, Observed, column_of, scatter};
use super::variables;
use crate::{Column, Table};

/// Fits `y` by a constant plus a multiple of each term, with the least sum of squares.
/// `coefficients` has a row for each: `term`, `value` and standard `error`. `quality` has one row.
/// `rows` is the input with `fitted` and `residual`.
#[actor("table.fit", outputs(coefficients, quality, rows))]
fn fit(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The column or formula to fit.
    y: &Term,
    /// The columns or formulas to fit it by, as in `x, x * x, wave: sin(t)`.
    terms: &Option<Terms>,
    /// Whether there is a constant term.
    #[param(default = true)]
    intercept: bool,
    /// How much each row counts, relative to the others.
    weight: &Option<Term>,
    /// The known standard error of each `y`, from which those of the coefficients then follow.
    sigma: &Option<Term>,
) -> Result<(Table, Table, Table)> {
    let observed = Observed::new(cx, table, y, weight.as_ref(), sigma.as_ref())?;
    let terms = terms.as_ref().map_or(&[][..], |terms| &terms.0);
    let terms = variables(cx, table, terms, &["intercept", "weight", "sigma"])?;
    let names = terms.iter().map(|term| term.name.clone());
    let names: Vec<String> =
        intercept.then(|| "intercept".into()).into_iter().chain(names).collect();
    let points = observed.points(cx, terms.iter().chain([&observed.values]).cloned().collect())?;
    observed.admit(cx, points.rows, names.len())?;
    let factor = observed.factor(cx, &points, intercept)?;
    if let Some(at) = factor.dependent() {
        return Err(singular(&names[at], factor.length(at, 0) == 0.0));
    }
    let (coefficients, last) = (factor.solve(), factor.terms());
    let (constant, factors) = coefficients.split_at(intercept.into());
    let fitted = Fitted {
        values: combine(cx, table, constant.first().map_or(0.0, |c| *c), factors, &terms)?,
        errors: factor.errors(),
        rows: points.rows,
        residual: factor.length(last, last),
        total: if intercept { scatter(&factor) } else { factor.length(last, 0) },
        names,
        coefficients,
    };
    observed.report(cx, fitted)
}

fn singular(name: &str, is_zero: bool) -> Error {
    let error = |cause| Error::coded("singular-fit", format!("the term `{name}` is {cause}"));
    if is_zero {
        return error("0 in every row").help("leave it out");
    }
    error("a combination of the terms before it, so no one fit is best")
        .help("leave it out; or, for powers of a column far from 0, subtract its middle first")
}

fn combine(
    cx: &Context<'_>,
    table: &Table,
    constant: f64,
    factors: &[f64],
    terms: &[Column],
) -> Result<Column> {
    let terms = terms.iter().map(Column::reals).collect::<Result<Vec<_>>>()?;
    let mut parts = vec![None; table.batches().len()];
    cx.split(parts.iter_mut().enumerate(), |(at, part)| {
        let (mut sums, mut nulls) = (vec![constant; table.batches()[at].num_rows()], None);
        for (term, factor) in terms.iter().zip(factors) {
            sums.iter_mut().zip(term[at].values()).for_each(|(sum, x)| *sum += factor * x);
            nulls = NullBuffer::union(nulls.as_ref(), term[at].nulls());
        }
        *part = Some(Float64Array::new(sums.into(), nulls));
        Ok(())
    })?;
    Ok(column_of("fitted", parts.into_iter().flatten()))
}
