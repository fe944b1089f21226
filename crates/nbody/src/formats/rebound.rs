//! REBOUND's Simulationarchive, versions 4 and 5.

use std::ops::Range;

use tidemill_engine::{Error, Result};

use super::record::{Number, Order, Record, misplaced};
use super::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window, damaged};
use crate::title::{CENTRAL_MASS, GRAVITY, MASS, STATE, TIME};

const SIGNATURE: &[u8] = b"REBOUND Binary File. Version: ";
const FIRST: u64 = 64;
const FIELD_HEADER: usize = 16;
/// After each snapshot come its index, and the lengths of it and of the next.
const TRAILER: u64 = 12;
const LONGEST_NAME: u64 = 1024;
/// A particle is a C struct. Its size depends on the version and the machine, but its start does not.
const PARTICLE_SIZES: Range<u64> = 88..257;

pub fn open(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let start = window.up_to(0, FIRST as usize + FIELD_HEADER)?;
    let Some(version) = start.strip_prefix(SIGNATURE) else { return Ok(Vec::new()) };
    let has_names = match version {
        [b'4', b'.', ..] => false,
        [b'5', b'.', ..] | [] | [_] => true,
        _ => {
            let version = version.iter().take_while(|byte| byte.is_ascii_graphic()).take(12);
            let version: String = version.map(|&byte| char::from(byte)).collect();
            let message = format!("it is from REBOUND {version}, but only 4 and 5 are read");
            return Err(Error::unreadable(message).help("have REBOUND write its particles as text"));
        }
    };
    // The first field is a small one, so the first byte of its size shows the order.
    let order = if start.get(FIRST as usize + 8) == Some(&0) { Order::Big } else { Order::Little };
    let mut titles = Titles::default();
    let (time, index) = (titles.real(TIME), titles.whole("index"));
    let particle = Record::new(order).with(&mut titles, Number::F64, &STATE).skip(24);
    let particle = particle.with(&mut titles, Number::F64, &[MASS, "radius"]);
    let columns = [time, index, titles.real(CENTRAL_MASS), titles.real(GRAVITY)];
    let (base, now) = Default::default();
    let mut archive = Archive { has_names, particle, columns, base, now };
    archive.walk(window, FIRST)?;
    archive.base = archive.now;
    Ok(vec![Reading::new(archive, titles, FIRST)])
}

/// The fields that matter here.
#[derive(Clone, Copy, Default)]
struct Snapshot {
    t: f64,
    gravity: f64,
    count: u64,
    /// How many of those are no bodies, but variations of them.
    variations: u64,
    /// Their start and their size.
    particles: (u64, u64),
    is_unsynchronised: bool,
}

#[derive(Clone)]
struct Archive {
    has_names: bool,
    particle: Record,
    columns: [usize; 4],
    /// The first snapshot. The others hold only what differs from it.
    base: Snapshot,
    now: Snapshot,
}

enum Field {
    Time,
    Gravity,
    Count,
    Variations,
    Particles,
    Synchronised,
    End,
    Other,
}

impl Archive {
    /// The field at `at`, with the start and the size of its data.
    fn field(&self, window: &mut Window, at: u64) -> Result<Option<(Field, u64, u64)>> {
        let order = self.particle.order;
        let Some(header) = window.get(at, FIELD_HEADER)? else { return Ok(None) };
        let (start, size) = (at + FIELD_HEADER as u64, order.u64(header, 8));
        if !self.has_names {
            let field = match order.i32(header, 0) {
                0 => Field::Time,
                1 => Field::Gravity,
                4 => Field::Count,
                5 => Field::Variations,
                85 => Field::Particles,
                65 | 120 | 141 | 152 | 391 => Field::Synchronised,
                9999 => Field::End,
                _ => Field::Other,
            };
            return Ok(Some((field, start, size)));
        }
        let len @ 1..=LONGEST_NAME = order.u64(header, 0) else {
            return Err(misplaced(at, "a field"));
        };
        Ok(window.get(start, len as usize)?.map(|name| {
            let field = match name {
                b"t\0" => Field::Time,
                b"G\0" => Field::Gravity,
                b"N\0" => Field::Count,
                b"particles\0" => Field::Particles,
                b"is_synchronized\0" => Field::Synchronised,
                b"end\0" => Field::End,
                _ => Field::Other,
            };
            (field, start + len, size)
        }))
    }

    /// Takes in the snapshot at `at`, and gives its end if the file has that.
    fn walk(&mut self, window: &mut Window, mut at: u64) -> Result<Option<u64>> {
        let order = self.particle.order;
        self.now = self.base;
        while let Some((field, start, size)) = self.field(window, at)? {
            if size > window.size() - start {
                break;
            }
            let mut word = |is_real: bool| match size {
                8 => Ok(order.u64(window.need(start, 8)?, 0)),
                4 if !is_real => Ok(u64::from(order.i32(window.need(start, 4)?, 0) as u32)),
                _ => Err(damaged(at, format!("a field of one number has {size} bytes"))),
            };
            match field {
                Field::Time => self.now.t = f64::from_bits(word(true)?),
                Field::Gravity => self.now.gravity = f64::from_bits(word(true)?),
                Field::Count => self.now.count = word(false)?,
                Field::Variations => self.now.variations = word(false)?,
                Field::Particles => self.now.particles = (start, size),
                Field::Synchronised if size > 0 => self.now.is_unsynchronised |= word(false)? == 0,
                Field::End => return Ok(Some(start + TRAILER).filter(|&end| end <= window.size())),
                Field::Synchronised | Field::Other => {}
            }
            at = start + size;
        }
        Ok(None)
    }
}

impl Decoder for Archive {
    fn seek(&mut self, window: &mut Window, Place { at, .. }: Place) -> Result<Found> {
        let Some(end) = self.walk(window, at)? else {
            let stated = self.particle.order.i32(window.need(at - 4, 4)?, 0);
            let is_all_there =
                at > FIRST && stated > 0 && at + stated as u64 + TRAILER <= window.size();
            return if is_all_there {
                Err(damaged(at, "a snapshot starts whose fields have no end"))
            } else {
                Ok(Found::Unfinished)
            };
        };
        let Snapshot { t, count, variations, particles: (_, size), .. } = self.now;
        if let Some(each) = size.checked_div(count) {
            if size % count != 0 || !PARTICLE_SIZES.contains(&each) || variations > count {
                return Err(damaged(
                    at,
                    format!("a snapshot has {count} particles in {size} bytes"),
                ));
            }
            self.particle.size = each as usize;
        }
        let rows = count.saturating_sub(variations) as usize;
        Ok(Found::Frame(Frame { t: Some(t), rows, next: end.into() }))
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let [time, index, central_mass, gravity] = self.columns;
        sheet.fill(time, self.now.t, rows.len());
        sheet.wholes(index).extend(rows.clone().map(|row| row as i64));
        sheet.fill(central_mass, 0.0, rows.len());
        sheet.fill(gravity, self.now.gravity, rows.len());
        self.particle.decode(window, self.now.particles.0, rows.clone(), sheet)?;
        sheet.advance(rows.len());
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }

    fn is_unsynchronised(&self) -> bool {
        self.now.is_unsynchronised
    }
}
