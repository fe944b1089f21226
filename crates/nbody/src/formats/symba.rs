//! SyMBA's `mass.bin.dat`: for each frame, the mass of every body times the constant of gravity.

use std::ops::Range;

use tidemill_engine::Result;

use super::record::{Number, Record, misplaced};
use super::swift::{CONTAINERS, Container};
use super::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window};
use crate::title::{MASS, TIME};

pub fn open(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for container in CONTAINERS {
        if container.header(window, 0)?.is_some_and(|header| header.is_ok()) {
            let mut titles = Titles::default();
            let (time, index) = (titles.real(TIME), titles.whole("index"));
            let mass = Record::new(container.order).with(&mut titles, Number::F32, &[MASS]);
            let masses = Masses { container, mass, time, index, t: 0.0, start: 0 };
            readings.push(Reading::new(masses, titles, 0));
        }
    }
    Ok(readings)
}

impl Container {
    /// The bytes before a frame's first mass.
    fn lead(self) -> usize {
        8 + 2 * self.width + self.width.max(4)
    }

    /// Whether `bytes` start with the length of an array of `count` numbers of four bytes.
    fn announces(self, bytes: &[u8], count: u64) -> bool {
        let order = self.order;
        match self.width {
            0 => i64::from(order.i32(bytes, 0)) == count as i64,
            4 => i64::from(order.i32(bytes, 0)) == 4 * count as i64,
            _ => order.u64(bytes, 0) == 4 * count,
        }
    }

    /// The time and the count of the frame at `at`, unless the file ends first.
    fn header(self, window: &mut Window, at: u64) -> Result<Option<Result<(f64, u64)>>> {
        let Container { order, width } = self;
        Ok(window.get(at, self.lead())?.map(|bytes| {
            let count = order.i32(bytes, width + 4).max(0) as u64;
            let is_fenced =
                self.is_xdr() || self.announces(bytes, 2) && self.announces(&bytes[width + 8..], 2);
            if is_fenced && count > 0 && self.announces(&bytes[2 * width + 8..], count) {
                Ok((order.f32(bytes, width).into(), count))
            } else {
                Err(misplaced(at, "a frame"))
            }
        }))
    }
}

#[derive(Clone)]
struct Masses {
    container: Container,
    mass: Record,
    time: usize,
    index: usize,
    t: f64,
    start: u64,
}

impl Decoder for Masses {
    fn seek(&mut self, window: &mut Window, Place { at, .. }: Place) -> Result<Found> {
        let container = self.container;
        let Some(header) = container.header(window, at)? else { return Ok(Found::Unfinished) };
        let (t, count) = header?;
        (self.t, self.start) = (t, at + container.lead() as u64);
        let end = self.start + 4 * count;
        let next = end + container.width as u64;
        if next > window.size() {
            return Ok(Found::Unfinished);
        }
        if !container.is_xdr() && !container.announces(window.need(end, container.width)?, count) {
            return Err(misplaced(end, "the length of a record"));
        }
        Ok(Found::Frame(Frame { t: Some(t), rows: count as usize, next: next.into() }))
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        sheet.fill(self.time, self.t, rows.len());
        sheet.wholes(self.index).extend(rows.clone().map(|row| row as i64 + 1));
        self.mass.decode(window, self.start, rows.clone(), sheet)?;
        sheet.advance(rows.len());
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
