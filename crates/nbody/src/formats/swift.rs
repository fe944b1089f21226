//! The `bin.dat` of Swift, SyMBA and Swifter.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use tidemill_engine::Result;

use super::record::Number::{F32, F64, I16, I32, Packed};
use super::record::{Number, Order, Record, misplaced};
use super::{Decoder, Found, Frame, Hints, Place, Reading, overlap};
use crate::input::{Sheet, Titles, Window, damaged};
use crate::title::{ELEMENTS, GRAVITY, MASS, STATE, TIME};

/// What stands around records: Fortran's lengths, or nothing as in XDR.
#[derive(Clone, Copy)]
pub struct Container {
    pub order: Order,
    pub width: usize,
}

pub const CONTAINERS: [Container; 5] = [
    Container { order: Order::Little, width: 4 },
    Container { order: Order::Big, width: 4 },
    Container { order: Order::Little, width: 8 },
    Container { order: Order::Big, width: 8 },
    Container { order: Order::Big, width: 0 },
];

impl Container {
    pub fn is_xdr(self) -> bool {
        self.width == 0
    }

    /// XDR puts a count before an array.
    fn array(self, record: Record, len: i32) -> Record {
        if self.is_xdr() { record.mark(len) } else { record }
    }
}

/// The largest number of the packed form.
const SCALE: f64 = 32767.0;

/// A frame's first record: a time, and then an array of counts.
#[derive(Clone)]
struct Header {
    record: Record,
    /// Each with its place. The time of the packed form is three numbers.
    time: (usize, Number),
    counts: (usize, Number),
}

impl Header {
    fn new(container: Container, time: Number, count: Number, counts: usize) -> Self {
        let time_size = if matches!(time, I16) { 6 } else { time.size() };
        let record = container.array(Record::new(container.order).skip(time_size), counts as i32);
        Header {
            time: (container.width, time),
            counts: (container.width + record.size, count),
            record: record.skip(counts * count.size()).fenced(container.width),
        }
    }

    /// The first header of a file, if that starts with one of this kind.
    fn first<'a>(&self, window: &'a mut Window) -> Result<Option<&'a [u8]>> {
        Ok(window.get(0, self.record.size)?.filter(|bytes| self.record.fits(bytes)))
    }

    fn time(&self, bytes: &[u8]) -> f64 {
        let (at, number) = self.time;
        let part = |part: usize| number.read(self.record.order, bytes, at + 2 * part);
        match number {
            I16 => (part(0) * SCALE * SCALE + part(1) * SCALE + part(2)) / 100.0,
            _ => part(0),
        }
    }

    fn count(&self, bytes: &[u8], which: usize) -> i64 {
        let (at, number) = self.counts;
        number.read(self.record.order, bytes, at + which * number.size()) as i64
    }
}

pub fn swift(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for container in CONTAINERS {
        let variants = [(F32, I32), (F32, I16), (F64, I16), (I16, I16)];
        for &(real, whole) in &variants[..if container.is_xdr() { 1 } else { 4 }] {
            let header = Header::new(container, real, whole, 2);
            if header.first(window)?.is_none() {
                continue;
            }
            let mut titles = Titles::default();
            let time = titles.real(TIME);
            let id = Record::new(container.order).with(&mut titles, whole, &["id"]);
            let body = match real {
                I16 => id
                    .with(&mut titles, Packed(|k| 10f64.powf(6.0 * k / SCALE)), &ELEMENTS[..1])
                    .with(&mut titles, Packed(|k| 10f64.powf(3.0 * k / SCALE)), &ELEMENTS[1..2])
                    .with(&mut titles, Packed(|k| TAU * k / SCALE), &ELEMENTS[2..]),
                _ => container.array(id, 6).with(&mut titles, real, &ELEMENTS),
            };
            let body = body.fenced(container.width);
            let layout = Layout { header, bodies: [body.clone(), body], time, swifter: None };
            readings.push(Reading::new(Bodies::new(layout), titles, 0));
        }
    }
    Ok(readings)
}

pub fn swifter(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for container in CONTAINERS {
        for real in [F32, F64] {
            let header = Header::new(container, real, I32, 3);
            let form = header.first(window)?.map(|bytes| header.count(bytes, 2));
            let Some(form @ 1..=3) = form else { continue };
            let coordinates = if form == 1 { ELEMENTS } else { STATE };
            let mut titles = Titles::default();
            let time = titles.real(TIME);
            let id = Record::new(container.order).with(&mut titles, I32, &["id"]);
            let particle = container.array(id.clone(), 6).with(&mut titles, real, &coordinates);
            let planet = container.array(id.with(&mut titles, real, &[MASS, "radius"]), 6);
            let planet = planet.with(&mut titles, real, &coordinates);
            let bodies = [planet, particle].map(|body| body.fenced(container.width));
            let swifter = Some(Swifter { form, gravity: titles.real(GRAVITY) });
            let layout = Layout { header, bodies, time, swifter };
            readings.push(Reading::new(Bodies::new(layout), titles, 0));
        }
    }
    Ok(readings)
}

struct Layout {
    header: Header,
    /// Planets, and test particles.
    bodies: [Record; 2],
    /// The column of times.
    time: usize,
    swifter: Option<Swifter>,
}

struct Swifter {
    /// Which coordinates the first frame has.
    form: i64,
    /// Its masses include the constant of gravity, so this column is 1.
    gravity: usize,
}

#[derive(Clone)]
struct Bodies {
    layout: Arc<Layout>,
    t: f64,
    /// Where the planets and the test particles start, and their rows.
    parts: [(u64, Range<usize>); 2],
}

impl Bodies {
    fn new(layout: Layout) -> Self {
        Bodies { layout: Arc::new(layout), t: 0.0, parts: Default::default() }
    }
}

impl Decoder for Bodies {
    fn seek(&mut self, window: &mut Window, Place { at, .. }: Place) -> Result<Found> {
        let Layout { header, bodies, swifter, .. } = &*self.layout;
        let bytes = window.up_to(at, header.record.size)?;
        if !header.record.fits(bytes) {
            return Err(misplaced(at, "a frame"));
        } else if bytes.len() < header.record.size {
            return Ok(Found::Unfinished);
        }
        match swifter.as_ref().map(|swifter| (swifter.form, header.count(bytes, 2))) {
            Some((_, 3)) => return Err(damaged(at, "the output is filtered, and has no bodies")),
            Some((first, form)) if form != first => {
                return Err(damaged(at, "the kind of coordinates changes"));
            }
            _ => {}
        }
        // The central body is counted, but not written.
        let (planets, particles) = (header.count(bytes, 0) - 1, header.count(bytes, 1));
        if planets < 0 || particles < 0 {
            return Err(damaged(at, "a frame has a negative number of bodies"));
        }
        self.t = header.time(bytes);
        let (mut end, mut rows) = (at + header.record.size as u64, 0);
        for ((part, body), count) in self.parts.iter_mut().zip(bodies).zip([planets, particles]) {
            *part = (end, rows..rows + count as usize);
            (end, rows) = (end + count as u64 * body.size as u64, part.1.end);
        }
        // A count that is too large runs into the next frame, which an unfinished one does not.
        if end > window.size() || at == 0 {
            for ((start, rows), body) in self.parts.iter().zip(bodies) {
                let count = if end > window.size() { rows.len() } else { rows.len().min(1) };
                body.check(window, *start, count)?;
            }
        }
        let frame = Frame { t: Some(self.t), rows, next: end.into() };
        Ok(if end > window.size() { Found::Unfinished } else { Found::Frame(frame) })
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let Layout { bodies, time, swifter, .. } = &*self.layout;
        sheet.fill(*time, self.t, rows.len());
        if let Some(swifter) = swifter {
            sheet.fill(swifter.gravity, 1.0, rows.len());
        }
        for ((start, part), body) in self.parts.iter().zip(bodies) {
            let rows = overlap(&rows, part.clone());
            body.decode(window, *start, rows.clone(), sheet)?;
            sheet.advance(rows.len());
        }
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
