//! `nbody.barycentric` and `nbody.heliocentric`.
//!
//! Either the central body is at the origin, has no row, and has its mass in `central_mass`; or
//! every body has a row, and `central_mass` is 0. So neither actor can shift a table twice.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, UInt64Array};
use arrow_schema::DataType;
use arrow_select::take::take;
use tidemill_engine::{Context, Error, Result, Term, actor};
use tidemill_table::{Table, failed, formula, gathered};

use super::kepler::State;
use super::systems::Systems;
use super::{Numbers, has, numbers, numbers_if_any, states};
use crate::title::{CENTRAL_MASS, GRAVITY, MASS, STATE, TIME};

/// The bytes for each row that are used on the way.
const SCRATCH: usize = 64;

/// Puts the origin at the centre of mass of the bodies at each time.
///
/// A central body that was at the origin gets a row, before the others of its time. Every body that
/// has a mass must be among the rows.
#[actor("nbody.barycentric")]
fn barycentric(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The mass of the body at the origin, or 0 if every body has a row. Without it, the column of
    /// this name.
    #[param(min = 0.0)]
    central_mass: Option<f64>,
    /// The columns that are the same for the bodies of one system. Without it, `file` and `t`.
    by: &Option<Term>,
) -> Result<Table> {
    let _room = cx.reserve(table.rows() * SCRATCH)?;
    let (states, systems) = (states(table)?, Systems::find(cx, table, by.as_ref())?);
    let masses = flat(&numbers(table, MASS)?, 0.0);
    let central = match central_mass {
        Some(mass) => vec![mass; systems.first_rows.len()],
        None => central_masses(table, &systems)?.ok_or_else(|| {
            Error::coded("unknown-mass", "the table does not tell the mass of the central body")
                .help("pass `central_mass` in the unit of `mass`, or 0 if every body has a row")
        })?,
    };
    let mut totals = central.clone();
    systems.of_row.iter().zip(&masses).for_each(|(&system, mass)| totals[system] += mass);
    let mut origins = vec![[0.0; 6]; totals.len()];
    for (axis, values) in states.iter().enumerate() {
        cx.keep_going()?;
        let bodies = systems.of_row.iter().zip(&masses).zip(flat(values, f64::NAN));
        for ((&system, mass), value) in bodies.filter(|((_, mass), _)| **mass != 0.0) {
            origins[system][axis] += mass * value;
        }
        origins.iter_mut().zip(&totals).for_each(|(origin, total)| origin[axis] /= total);
    }
    let mut rows = Vec::with_capacity(table.rows() + central.len());
    for (row, &system) in systems.of_row.iter().enumerate() {
        if systems.first_rows[system] == row && central[system] > 0.0 {
            rows.push(Row::Central(system));
        }
        rows.push(Row::Own(row));
    }
    // What is unknown stays so.
    let after = central.iter().map(|&mass| if mass.is_nan() { mass } else { 0.0 }).collect();
    Shift { systems, rows, origins, before: central, after }.apply(cx, table)
}

/// Puts the origin at the central body at each time.
///
/// That body's row is taken out, and its mass goes into the column `central_mass`. A table that has
/// such a mass already stays as it is.
#[actor("nbody.heliocentric")]
fn heliocentric(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// What holds for the central body alone, such as `index == 0`. Without it, the heaviest is
    /// taken, if `central_mass` is 0.
    central: &Option<Term>,
    /// The columns that are the same for the bodies of one system. Without it, `file` and `t`.
    by: &Option<Term>,
) -> Result<Table> {
    let _room = cx.reserve(table.rows() * SCRATCH)?;
    let (states, systems) = (states(table)?, Systems::find(cx, table, by.as_ref())?);
    let count = systems.first_rows.len();
    let before = match central_masses(table, &systems)? {
        Some(masses) => masses,
        None if central.is_some() => vec![0.0; count],
        None => {
            let message = "the table does not tell whether the central body is among its rows";
            return Err(Error::coded("unknown-centre", message).help(
                "if it is, say which, as in `central: mass > 0.5`; Swift, Swifter and Mercury \
                 write heliocentric coordinates already",
            ));
        }
    };
    let masses = numbers_if_any(table, MASS)?.map(|masses| flat(&masses, f64::NAN));
    let centres = match central {
        Some(_) if before.iter().any(|&mass| mass > 0.0) => {
            return Err(Error::coded("unknown-centre", "a body without a row is at the origin")
                .help("`nbody.barycentric()` gives it one, so that another can take its place"));
        }
        Some(term) => chosen(cx, table, &systems, term)?,
        None => heaviest(&systems, &before, &flat(&numbers(table, MASS)?, 0.0)),
    };
    let mut origins = vec![[0.0; 6]; count];
    for (axis, values) in states.iter().enumerate() {
        cx.keep_going()?;
        let values = flat(values, f64::NAN);
        for (origin, centre) in origins.iter_mut().zip(&centres) {
            origin[axis] = centre.map_or(0.0, |row| values[row]);
        }
    }
    let mass = |row: usize| masses.as_ref().map_or(f64::NAN, |masses| masses[row]);
    let after = centres.iter().zip(&before).map(|(row, old)| row.map_or(*old, mass)).collect();
    let stays = |&row: &usize| centres[systems.of_row[row]] != Some(row);
    let rows = (0..table.rows()).filter(stays).map(Row::Own).collect();
    Shift { systems, rows, origins, before, after }.apply(cx, table)
}

/// All values of a column, with `missing` for those that are.
fn flat(parts: &Numbers, missing: f64) -> Vec<f64> {
    let mut values = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
    for part in parts {
        values.extend(part.iter().map(|value| value.unwrap_or(missing)));
    }
    values
}

/// The column's value for each system, which is NaN where it is missing.
fn central_masses(table: &Table, systems: &Systems) -> Result<Option<Vec<f64>>> {
    let column = numbers_if_any(table, CENTRAL_MASS)?.map(|column| flat(&column, f64::NAN));
    Ok(column.map(|column| systems.first_rows.iter().map(|&row| column[row]).collect()))
}

/// The first of the heaviest rows of each system that has no body at the origin.
fn heaviest(systems: &Systems, central: &[f64], masses: &[f64]) -> Vec<Option<usize>> {
    let mut best: Vec<Option<usize>> = vec![None; central.len()];
    for (row, &system) in systems.of_row.iter().enumerate() {
        if central[system] == 0.0 && best[system].is_none_or(|best| masses[row] > masses[best]) {
            best[system] = Some(row);
        }
    }
    best
}

/// The one row of each system for which `term` holds.
fn chosen(
    cx: &Context<'_>,
    table: &Table,
    systems: &Systems,
    term: &Term,
) -> Result<Vec<Option<usize>>> {
    let holds = formula::evaluate(cx, table, term)?;
    let refusal =
        |what: String| Error::coded("unknown-centre", format!("`central` {what}")).at(term.span);
    if holds.data_type != DataType::Boolean {
        return Err(refusal(format!("must be true or false, but gives {}", holds.sort())));
    }
    let mut centres = vec![None; systems.first_rows.len()];
    let holds = flat(&holds.reals()?, 0.0);
    for row in (0..holds.len()).filter(|&row| holds[row] == 1.0) {
        if let Some(other) = centres[systems.of_row[row]].replace(row) {
            return Err(refusal(format!(
                "holds for two bodies at once, in rows {other} and {row}"
            )));
        }
    }
    match centres.iter().position(Option::is_none).map(|system| systems.first_rows[system]) {
        Some(row) => Err(refusal(format!("holds for no body at the time of row {row}"))),
        None => Ok(centres),
    }
}

#[derive(Clone, Copy)]
enum Row {
    Own(usize),
    /// The body that was at the origin of this system.
    Central(usize),
}

/// A change of origin. NaN stands for what is missing.
struct Shift {
    systems: Systems,
    rows: Vec<Row>,
    /// For each system, its new origin, and the mass at the old one and at the new.
    origins: Vec<State>,
    before: Vec<f64>,
    after: Vec<f64>,
}

impl Shift {
    fn apply(&self, cx: &Context<'_>, table: &Table) -> Result<Table> {
        let mut titles: Vec<&str> = table.names().collect();
        titles.extend((!has(table, CENTRAL_MASS)).then_some(CENTRAL_MASS));
        let room = cx.reserve(self.rows.len() * titles.len() * size_of::<f64>())?;
        let columns = gathered(cx, titles.len(), |at| self.column(table, titles[at]))?;
        drop(room);
        Table::from_arrays(cx, titles.into_iter().zip(columns))
    }

    fn column(&self, table: &Table, title: &str) -> Result<ArrayRef> {
        let Systems { of_row, first_rows, keys } = &self.systems;
        let known = |value: f64| Some(value).filter(|value| !value.is_nan());
        let made = |value: &dyn Fn(Option<usize>, usize) -> f64| -> ArrayRef {
            let of = |row: &Row| match *row {
                Row::Own(row) => known(value(Some(row), of_row[row])),
                Row::Central(system) => known(value(None, system)),
            };
            Arc::new(self.rows.iter().map(of).collect::<Float64Array>())
        };
        let old = || numbers(table, title).map(|old| flat(&old, f64::NAN));
        if let Some(axis) = STATE.iter().position(|own| *own == title) {
            let old = old()?;
            Ok(made(&|row, system| row.map_or(0.0, |row| old[row]) - self.origins[system][axis]))
        } else if title == MASS {
            let old = old()?;
            Ok(made(&|row, system| row.map_or(self.before[system], |row| old[row])))
        } else if title == CENTRAL_MASS {
            Ok(made(&|_, system| self.after[system]))
        } else {
            let is_shared = [TIME, GRAVITY].contains(&title) || keys.iter().any(|key| key == title);
            let source = |row: &Row| match *row {
                Row::Own(row) => Some(row as u64),
                Row::Central(system) => is_shared.then(|| first_rows[system] as u64),
            };
            let sources: UInt64Array = self.rows.iter().map(source).collect();
            take(&table.column(title)?.joined()?, &sources, None).map_err(failed)
        }
    }
}
