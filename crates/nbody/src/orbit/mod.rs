//! Orbital elements, and changes of origin.

pub mod convert;
mod kepler;
pub mod origin;
mod systems;

use arrow_array::Float64Array;
use tidemill_engine::{Error, Result};
use tidemill_table::Table;

use crate::title::STATE;

/// A column of numbers, with a part for each batch.
type Numbers = Vec<Float64Array>;

fn has(table: &Table, title: &str) -> bool {
    table.names().any(|own| own == title)
}

fn numbers(table: &Table, title: &str) -> Result<Numbers> {
    table.column(title)?.reals()
}

fn numbers_if_any(table: &Table, title: &str) -> Result<Option<Numbers>> {
    has(table, title).then(|| numbers(table, title)).transpose()
}

/// Positions and velocities.
fn states(table: &Table) -> Result<Vec<Numbers>> {
    let explained = |error: Error| match has(table, "e") {
        true => error.help("`nbody.cartesian` makes positions and velocities of elements"),
        false => error,
    };
    STATE.iter().map(|title| numbers(table, title).map_err(explained)).collect()
}
