//! The bins of one axis.

use arrow_array::{Array, Float64Array};
use tidemill_engine::{Context, Error, Reservation, Result};

use super::request::{Cut, Request};
use crate::relate::each;
use crate::relate::keys::NONE;

/// The most bins of all axes together.
pub(super) const MOST_BINS: usize = 100_000_000;

pub(super) fn too_many(bins: f64) -> Error {
    Error::coded("limit", format!("that makes {bins:.0} bins, and the limit is {MOST_BINS}"))
        .help("make them wider, or give a narrower `range`")
}

pub(super) struct Axis {
    /// At least two, rising.
    edges: Vec<f64>,
    is_log: bool,
    /// Whether arithmetic finds a value's bin, or one beside it.
    is_even: bool,
    _memory: Option<Reservation>,
}

/// The least and the greatest finite value, and for a logarithm only of those above 0.
fn extent(cx: &Context<'_>, parts: &[Float64Array], is_log: bool) -> Result<Option<(f64, f64)>> {
    let none = (f64::INFINITY, f64::NEG_INFINITY);
    let floor = if is_log { 0.0 } else { f64::NEG_INFINITY };
    let ends = each(cx, parts, |part| {
        let ((mut low, mut high), mut is_lost) = (none, false);
        let meet = |value: f64| {
            is_lost |= is_log & (value <= floor);
            low = if value < low && value > floor { value } else { low };
            high = if value > high && value < f64::INFINITY { value } else { high };
        };
        match part.nulls() {
            None => part.values().iter().copied().for_each(meet),
            Some(_) => part.iter().flatten().for_each(meet),
        }
        Ok((low, high, is_lost))
    })?;
    if ends.iter().any(|ends| ends.2) {
        let help = "give a `range` or filter them out, if that is meant";
        cx.warn("not-binned", "leaves out values of 0 or less, which have no logarithm", help);
    }
    let (low, high) =
        ends.iter().fold(none, |(low, high), ends| (low.min(ends.0), high.max(ends.1)));
    // Adding 0 turns -0 into 0.
    Ok((low <= high).then_some((low + 0.0, high + 0.0)))
}

impl Axis {
    pub fn new(cx: &Context<'_>, request: &Request, values: &[Float64Array]) -> Result<Self> {
        let &Request { ref cut, range, is_log } = request;
        if let Cut::Edges(edges) = cut {
            return Ok(Axis { edges: edges.clone(), is_log, is_even: false, _memory: None });
        }
        let scaled = |value: f64| if is_log { value.log10() } else { value };
        let plain = |value: f64| if is_log { 10f64.powf(value) } else { value };
        let (low, high) = match range {
            Some(range) => range,
            None => extent(cx, values, is_log)?.unwrap_or((plain(0.0), plain(1.0))),
        };
        let (from, to) = (scaled(low), scaled(high));
        // Edge `i` is at `origin + (first + i) * step`, but for the outer ones where they are given.
        let (origin, first, step, count, ends) = match (cut, range) {
            (&Cut::Width(width), Some(_)) => {
                let exact = (to - from) / width;
                let fits = (exact - exact.round()).abs() < 1e-9 * exact;
                let count = if fits { exact.round() } else { exact.ceil().max(1.0) };
                (from, 0.0, width, count, (Some(low), fits.then_some(high)))
            }
            (&Cut::Width(width), None) => {
                let bin = |value: f64| {
                    let near = (scaled(value) / width).round();
                    if plain(near * width) <= value { near } else { near - 1.0 }
                };
                (0.0, bin(low), width, bin(high) - bin(low) + 1.0, (None, None))
            }
            (&Cut::Count(count), _) if low == high => {
                (from - 0.5, 0.0, 1.0 / count as f64, count as f64, (None, Some(plain(to + 0.5))))
            }
            (&Cut::Count(count), _) => {
                (from, 0.0, (to - from) / count as f64, count as f64, (Some(low), Some(high)))
            }
            (Cut::Edges(_), _) => unreachable!("they need no range"),
        };
        if count.is_nan() || count > MOST_BINS as f64 {
            return Err(too_many(count));
        }
        let (count, _memory) = (count as usize, Some(cx.reserve(8 * count as usize)?));
        let mut edges: Vec<f64> =
            (0..=count).map(|at| plain((first + at as f64) * step + origin)).collect();
        (edges[0], edges[count]) = (ends.0.unwrap_or(edges[0]), ends.1.unwrap_or(edges[count]));
        if !edges.is_sorted_by(|one, next| one < next) {
            let message = format!("{count} bins from {low:?} to {high:?} cannot be told apart");
            return Err(
                Error::coded("bad-argument", message).help("give fewer, or another `range`")
            );
        }
        Ok(Axis { edges, is_log, is_even: true, _memory })
    }

    pub fn bins(&self) -> usize {
        self.edges.len() - 1
    }

    /// A bin's centre, lower edge and upper edge.
    pub fn describe(&self, bin: usize) -> [f64; 3] {
        let (low, high) = (self.edges[bin], self.edges[bin + 1]);
        [if self.is_log { low.sqrt() * high.sqrt() } else { low.midpoint(high) }, low, high]
    }

    /// Adds this axis to each row's cell, which becomes [`NONE`] if its value is in no bin.
    pub fn place(&self, values: &Float64Array, cells: &mut [u32]) {
        let (edges, last) = (&self.edges[..], self.bins() - 1);
        let (low, high) = (edges[0], edges[last + 1]);
        let scaled = |value: f64| if self.is_log { value.ln() } else { value };
        let (from, density) = (scaled(low), self.bins() as f64 / (scaled(high) - scaled(low)));
        for (cell, &value) in cells.iter_mut().zip(values.values()) {
            if *cell == NONE || !(low..=high).contains(&value) {
                *cell = NONE;
                continue;
            }
            let guess = if self.is_even { (scaled(value) - from) * density } else { 0.0 };
            let mut bin = (guess as u32 as usize).min(last);
            // The edges decide, whatever rounding did to the guess.
            if !self.is_even || !(edges[bin]..edges[bin + 1]).contains(&value) {
                bin = edges[1..=last].partition_point(|&edge| edge <= value);
            }
            *cell = *cell * self.bins() as u32 + bin as u32;
        }
        if let Some(nulls) = values.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| cells[row] = NONE);
        }
    }
}
