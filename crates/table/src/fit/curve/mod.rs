//! `table.fit_curve`, by the method of Levenberg and Marquardt.

mod model;
mod slope;

use tidemill_engine::{Context, Error, Result, Term, Terms, actor};

use self::model::{Model, Trial};
use super::observed::{Fitted, Observed, scatter};
use super::squares::Triangle;
use crate::Table;

/// It has converged when the derivatives can account for no more than this share of the residuals.
const CONVERGED: f64 = 1e-8;
/// Where no step helps, as at a kink, it has converged if the linear fit's best is within this many
/// standard errors.
const NEAR: f64 = 0.3;
/// The share of a number that rounding in a formula may well spoil.
const ROUNDING: f64 = 1e-13;

/// Finds the unknowns with which a formula fits `y` with the least sum of squares. The outputs are
/// those of `table.fit`.
#[actor("table.fit_curve", outputs(coefficients, quality, rows))]
#[allow(clippy::too_many_arguments, reason = "they are the actor's parameters")]
fn fit_curve(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The column or formula to fit.
    y: &Term,
    /// A formula of columns and unknowns, as in `a * exp(-t / tau)`.
    model: &Term,
    /// Each unknown with its starting value, as in `a: 1, tau: 10`.
    unknowns: &Terms,
    /// How much each row counts, relative to the others.
    weight: &Option<Term>,
    /// The known standard error of each `y`, from which those of the unknowns then follow.
    sigma: &Option<Term>,
    /// The most steps. A fit that needs more is an error.
    #[param(min = 1, default = 500)]
    iterations: usize,
) -> Result<(Table, Table, Table)> {
    let observed = Observed::new(cx, table, y, weight.as_ref(), sigma.as_ref())?;
    let (model, start) = Model::new(cx, &observed, model, &unknowns.0)?;
    let values = observed.factor(cx, &model.values(cx)?, true)?;
    let (best, factor) = descend(cx, &model, start, values.length(1, 0), iterations)?;
    let fitted = Fitted {
        names: model.names,
        coefficients: best.unknowns,
        errors: factor.errors(),
        rows: model.rows,
        residual: best.residual,
        total: scatter(&values),
        values: best.values,
    };
    observed.report(cx, fitted)
}

/// The trial at a minimum, and the linear fit there. `size` is the length of the weighted values.
fn descend(
    cx: &Context<'_>,
    model: &Model<'_>,
    mut best: Trial,
    size: f64,
    iterations: usize,
) -> Result<(Trial, Triangle)> {
    let mut damping = Damping { strength: 1e-3, scales: vec![0.0; model.names.len()] };
    let mut steps = 0;
    let factor = loop {
        let factor = model.linearise(cx, &best)?;
        if factor.explained() <= CONVERGED * best.residual {
            break factor;
        }
        if steps == iterations {
            let message = format!("the fit has not converged in {iterations} iterations");
            let help = "start nearer the answer, or raise `iterations`";
            return Err(failure("not-converged", message, model, &best).help(help));
        }
        match damping.step(cx, model, &best, &factor)? {
            Some(better) => (best, steps) = (better, steps + 1),
            None => break factor,
        }
    };
    if let Some(at) = factor.dependent() {
        let cause = match factor.length(at, 0) {
            0.0 => "has no effect on the model",
            _ => "cannot be told apart from the unknowns before it",
        };
        let message = format!("the unknown `{}` {cause}", model.names[at]);
        let help = "put a number in its place, or start nearer the answer";
        return Err(failure("singular-fit", message, model, &best).help(help));
    }
    let shares = best.unknowns.iter().enumerate().map(|(at, x)| x.abs() * factor.length(at, 0));
    let sd = best.residual / ((model.rows - model.names.len()).max(1) as f64).sqrt();
    if factor.explained() > NEAR * sd + ROUNDING * (size + shares.sum::<f64>()) {
        let message = "the fit has stopped short of a minimum, as no step improves it".into();
        let help = "start nearer the answer, or use a model without jumps";
        return Err(failure("not-converged", message, model, &best).help(help));
    }
    Ok((best, factor))
}

fn failure(code: &'static str, message: String, model: &Model<'_>, at: &Trial) -> Error {
    let values = model.names.iter().zip(&at.unknowns).map(|(name, x)| format!("{name}: {x:?}"));
    Error::coded(code, message)
        .note(format!("it ended at {}", values.collect::<Vec<_>>().join(", ")))
}

/// How far a step is held back from that of the linear fit.
struct Damping {
    strength: f64,
    /// The greatest length that each derivative has had, which makes steps independent of units.
    scales: Vec<f64>,
}

impl Damping {
    /// A trial that is better than `from`, if there is one that rounding does not hide.
    fn step(
        &mut self,
        cx: &Context<'_>,
        model: &Model<'_>,
        from: &Trial,
        factor: &Triangle,
    ) -> Result<Option<Trial>> {
        for (at, scale) in self.scales.iter_mut().enumerate() {
            *scale = scale.max(factor.length(at, 0));
        }
        let mut growth = 2.0;
        while self.strength < 1e60 {
            // An unknown without effect stays where it is under any pull.
            let pull = |scale: &f64| if *scale > 0.0 { scale * self.strength.sqrt() } else { 1.0 };
            let step = factor.damped(self.scales.iter().map(pull)).solve();
            let held = step.iter().zip(&self.scales).map(|(x, scale)| x * pull(scale));
            // The share of the sum of squares that the linear fit expects this step to remove.
            let expected = (factor.length_of(&step) / from.residual).powi(2)
                + 2.0 * held.map(|x| (x / from.residual).powi(2)).sum::<f64>();
            let unknowns: Vec<f64> = from.unknowns.iter().zip(&step).map(|(x, d)| x + d).collect();
            if expected < f64::EPSILON || unknowns == from.unknowns {
                break;
            }
            let trial = model.trial(cx, unknowns)?;
            if trial.residual < from.residual {
                let gain = (1.0 - (trial.residual / from.residual).powi(2)) / expected;
                let change = (1.0 - (2.0 * gain - 1.0).powi(3)).max(0.1);
                self.strength = (self.strength * change).max(1e-40);
                return Ok(Some(trial));
            }
            (self.strength, growth) = (self.strength * growth, 2.0 * growth);
        }
        Ok(None)
    }
}
