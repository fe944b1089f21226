//! `nbody.cartesian` and `nbody.elements`.

use std::f64::consts::TAU;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Float64Array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Result, actor};
use tidemill_table::{Column, Table, gathered, shape};

use super::kepler::{self, Orbit};
use super::{Numbers, has, numbers, numbers_if_any, states};
use crate::title::{self, CENTRAL_MASS, GRAVITY, MASS, PERI_TIME, PERICENTRE, STATE, TIME};

/// Adds `x`, `y`, `z`, `vx`, `vy` and `vz`, from the orbital elements of each row.
///
/// It reads `a`, `e`, `inc`, `node`, `peri` and `mean_anomaly`. `q` may stand in for `a`, and
/// `peri_time` with `t` for the anomaly. Without `mu`, that is `gravity * (central_mass + mass)`.
#[actor("nbody.cartesian", refine = shape::by_rows)]
fn cartesian(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The constant of gravity times the mass of both bodies, for every row.
    mu: Option<f64>,
    /// The central body's mass, in the unit of `mass`. Without it, the column of this name.
    central_mass: Option<f64>,
    /// The constant of gravity in the table's units. Without it, the column of this name.
    gravity: Option<f64>,
    /// Whether the angles are in degrees. Those of `nbody.read` are in radians.
    #[param(default = false)]
    degrees: bool,
) -> Result<Table> {
    let has_pericentre = !has(table, title::ELEMENTS[0]) && has(table, PERICENTRE);
    let has_time = !has(table, title::ELEMENTS[5]) && has(table, PERI_TIME);
    let mut titles = title::ELEMENTS.to_vec();
    if has_pericentre {
        titles[0] = PERICENTRE;
    }
    if has_time {
        titles.splice(5.., [PERI_TIME, TIME]);
    }
    let inputs = titles.iter().map(|title| numbers(table, title)).collect::<Result<Vec<_>>>()?;
    let attraction = Attraction::of(table, mu, central_mass, gravity)?;
    let unit = if degrees { 1f64.to_radians() } else { 1.0 };
    let help = "pass `degrees: true` if they are in degrees";
    let too_large = cx.alarm("large-angles", "took angles of more than 2π for radians", help);
    convert(cx, table, &attraction, &inputs, STATE, &|mu, row| {
        let [size, e, inc, node, peri, phase, t] = row;
        if !degrees && inc.max(node).max(peri) > 1.01 * TAU && !too_large.is_raised() {
            too_large.raise();
        }
        let q = if has_pericentre { size } else { kepler::pericentre(size, e) };
        let orbit = Orbit { q, e, inc: inc * unit, node: node * unit, peri: peri * unit };
        orbit.state(mu, if has_time { orbit.mean_motion(mu) * (t - phase) } else { phase * unit })
    })
}

/// Adds `a`, `e`, `inc`, `node`, `peri` and `mean_anomaly`: each row's orbit about the origin.
///
/// It reads `x`, `y`, `z`, `vx`, `vy` and `vz`. A hyperbola has a negative `a`. Without `mu`, that
/// is `gravity * (central_mass + mass)`.
#[actor("nbody.elements", refine = shape::by_rows)]
fn elements(
    cx: &Context<'_>,
    #[input] table: &Table,
    /// The constant of gravity times the mass of both bodies, for every row.
    mu: Option<f64>,
    /// The central body's mass, in the unit of `mass`. Without it, the column of this name.
    central_mass: Option<f64>,
    /// The constant of gravity in the table's units. Without it, the column of this name.
    gravity: Option<f64>,
    /// Whether to give the angles in degrees.
    #[param(default = false)]
    degrees: bool,
) -> Result<Table> {
    let inputs = states(table)?;
    let attraction = Attraction::of(table, mu, central_mass, gravity)?;
    convert(cx, table, &attraction, &inputs, title::ELEMENTS, &|mu, [state @ .., _]| {
        let mut elements = kepler::elements(mu, state);
        if degrees {
            elements[2..].iter_mut().for_each(|angle| *angle = angle.to_degrees());
        }
        elements
    })
}

/// A number from an argument, or else from a column.
enum Quantity {
    Given(f64),
    Column(Numbers),
}

impl Quantity {
    fn given(name: &str, value: f64) -> Result<Self> {
        if value > 0.0 && value.is_finite() {
            return Ok(Quantity::Given(value));
        }
        Err(Error::coded("bad-argument", format!("`{name}` must be above 0, not {value}")))
    }

    fn of(table: &Table, title: &str, given: Option<f64>) -> Result<Option<Self>> {
        match given {
            Some(value) => Quantity::given(title, value).map(Some),
            None => Ok(numbers_if_any(table, title)?.map(Quantity::Column)),
        }
    }

    fn get(&self, batch: usize, row: usize) -> Option<f64> {
        match self {
            Quantity::Given(value) => Some(*value),
            Quantity::Column(parts) => parts[batch].is_valid(row).then(|| parts[batch].value(row)),
        }
    }
}

/// The factors of each row's gravitational parameter.
struct Attraction {
    gravity: Quantity,
    central: Quantity,
    own: Option<Quantity>,
}

impl Attraction {
    fn of(
        table: &Table,
        mu: Option<f64>,
        central: Option<f64>,
        gravity: Option<f64>,
    ) -> Result<Self> {
        if mu.is_some() && central.or(gravity).is_some() {
            return Err(Error::coded("bad-argument", "`mu` holds the masses and gravity already")
                .help("pass either `mu`, or `central_mass` and `gravity`"));
        }
        if let Some(mu) = mu {
            let central = Quantity::given("mu", mu)?;
            return Ok(Attraction { gravity: Quantity::Given(1.0), central, own: None });
        }
        let unknown = |message: &str, help: &str| Error::coded("unknown-mass", message).help(help);
        let central = Quantity::of(table, CENTRAL_MASS, central)?;
        match (central, Quantity::of(table, GRAVITY, gravity)?) {
            (Some(central), Some(gravity)) => {
                Ok(Attraction { gravity, central, own: Quantity::of(table, MASS, None)? })
            }
            (None, Some(_)) => Err(unknown(
                "the table does not tell the mass of the central body",
                "pass `central_mass` in the unit of the other masses: the Sun has 1 in Mercury, \
                 and 2.959122e-4 in a Swifter run in astronomical units and days",
            )),
            (_, None) => Err(unknown(
                "the table does not tell its units",
                "pass `mu`, or `central_mass` and `gravity`: for the Sun, `mu` is 2.959122e-4 in \
                 astronomical units and days, and 39.47693 with years",
            )),
        }
    }

    fn mu(&self, batch: usize, row: usize) -> Result<Option<f64>> {
        let central = self.central.get(batch, row);
        if central == Some(0.0) {
            let message = "`central_mass` is 0, so no body is at the origin";
            return Err(Error::coded("unknown-mass", message).help(
                "put `nbody.heliocentric()` before this, or pass `mu` for orbits about the origin",
            ));
        }
        let own = self.own.as_ref().and_then(|own| own.get(batch, row)).unwrap_or(0.0);
        Ok(central.zip(self.gravity.get(batch, row)).map(|(mass, gravity)| gravity * (mass + own)))
    }
}

/// `table` with six more columns, which `each` makes of a row's `mu` and its `inputs`. They are
/// missing where any of those is.
fn convert(
    cx: &Context<'_>,
    table: &Table,
    attraction: &Attraction,
    inputs: &[Numbers],
    titles: [&str; 6],
    each: &(dyn Fn(f64, [f64; 7]) -> [f64; 6] + Sync),
) -> Result<Table> {
    let room = cx.reserve(table.rows() * size_of::<[f64; 6]>())?;
    let batches = gathered(cx, table.batches().len(), |batch| {
        let rows = table.batches()[batch].num_rows();
        let mut outputs: [Vec<f64>; 6] = std::array::from_fn(|_| Vec::with_capacity(rows));
        let mut known = Vec::with_capacity(rows);
        for row in 0..rows {
            let is_whole = inputs.iter().all(|input| input[batch].is_valid(row));
            let mu = attraction.mu(batch, row)?.filter(|_| is_whole);
            let value = |at: usize| inputs.get(at).map_or(0.0, |input| input[batch].value(row));
            let values = mu.map_or([0.0; 6], |mu| each(mu, std::array::from_fn(value)));
            outputs.iter_mut().zip(values).for_each(|(output, value)| output.push(value));
            known.push(mu.is_some());
        }
        let nulls = known.contains(&false).then(|| NullBuffer::from(known));
        let array = |values: Vec<f64>| Float64Array::new(values.into(), nulls.clone());
        Ok(outputs.map(|values| Arc::new(array(values)) as ArrayRef))
    })?;
    drop(room);
    let column = |(at, title): (usize, &str)| Column {
        name: title.into(),
        data_type: DataType::Float64,
        parts: batches.iter().map(|parts| Arc::clone(&parts[at])).collect(),
    };
    table.with(cx, titles.into_iter().enumerate().map(column))
}
