//! The settings of `table.bin`, axis by axis.

use tidemill_engine::{Error, Result, Value};

use super::axis::{MOST_BINS, too_many};

/// How one axis is to be cut.
pub(super) struct Request {
    pub cut: Cut,
    pub range: Option<(f64, f64)>,
    pub is_log: bool,
}

pub(super) enum Cut {
    Count(usize),
    Width(f64),
    Edges(Vec<f64>),
}

/// The arguments, in the order of their names.
pub(super) struct Settings([Option<Value>; 5]);

impl From<[Option<Value>; 5]> for Settings {
    fn from(values: [Option<Value>; 5]) -> Self {
        Settings(values)
    }
}

fn refusal(message: impl std::fmt::Display) -> Error {
    Error::coded("bad-argument", message)
}

fn rising(value: &Value) -> Option<Vec<f64>> {
    let Value::List(items) = value else { return None };
    let reals: Vec<f64> = items.iter().map(Value::as_real).collect::<Option<_>>()?;
    (reals.len() > 1 && reals.is_sorted_by(|one, next| one < next)).then_some(reals)
}

impl Settings {
    pub const NAMES: [&str; 5] = ["bins", "width", "edges", "range", "log"];

    pub fn requests(&self, axes: usize) -> Result<Vec<Request>> {
        let [bins, width, edges, range, _] = self.0.each_ref().map(Option::is_some);
        if bins && width || edges && (bins || width || range) {
            let message =
                "give `bins` or `width`, with a `range` if you like, or else only `edges`";
            return Err(refusal(message));
        }
        (0..axes).map(|axis| self.request(axis, axes)).collect()
    }

    /// What the setting `name` says of one axis. It is for all, or a list with one for each.
    fn read<T>(
        &self,
        name: &str,
        (axis, axes): (usize, usize),
        wanted: &str,
        convert: fn(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut named = Settings::NAMES.iter().zip(&self.0);
        let Some(value) = named.find_map(|(own, value)| value.as_ref().filter(|_| *own == name))
        else {
            return Ok(None);
        };
        let own = || match value {
            Value::List(items) if items.len() == axes => convert(&items[axis]),
            _ => None,
        };
        let several = if axes > 1 { ", or a list with that for each axis" } else { "" };
        let refused = || refusal(format!("`{name}` must be {wanted}{several}"));
        convert(value).or_else(own).map(Some).ok_or_else(refused)
    }

    fn request(&self, axis: usize, axes: usize) -> Result<Request> {
        let at = (axis, axes);
        let bins = self.read("bins", at, "a whole number of at least 1", |value| match value {
            &Value::Int(count @ 1..) => usize::try_from(count).ok(),
            _ => None,
        })?;
        let width = self.read("width", at, "a number above 0", |value| {
            value.as_real().filter(|width| width.is_finite() && *width > 0.0)
        })?;
        let edges = self.read("edges", at, "a list of two or more rising numbers", rising)?;
        let range =
            self.read("range", at, "`[low, high]`, finite and with low below high", |value| {
                let [low, high] = rising(value)?.try_into().ok()?;
                (high - low).is_finite().then_some((low, high))
            })?;
        let is_log = self.read("log", at, "true or false", |value| match value {
            Value::Bool(truth) => Some(*truth),
            _ => None,
        })?;
        let (is_log, count) = (is_log.unwrap_or(false), bins.unwrap_or(10));
        let low = range.map(|range| range.0).or(edges.as_ref().map(|edges| edges[0]));
        if is_log && low.is_some_and(|low| low <= 0.0) {
            return Err(refusal("with `log`, the bins must start above 0"));
        }
        if count > MOST_BINS {
            return Err(too_many(count as f64));
        }
        let cut = edges.map(Cut::Edges).or(width.map(Cut::Width)).unwrap_or(Cut::Count(count));
        Ok(Request { cut, range, is_log })
    }
}
