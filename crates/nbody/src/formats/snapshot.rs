//! Binary files of one frame, whose header tells their size: PKDGRAV's, tipsy and CartAndRad.

use std::ops::Range;

use tidemill_engine::Result;

use super::record::Number::{F32, F64, I32};
use super::record::{Order, Record};
use super::{Decoder, Format, Found, Frame, Hints, Place, Reading, overlap};
use crate::input::{Sheet, Titles, Window, damaged};
use crate::title::{MASS, STATE, TIME};

const SPIN: [&str; 3] = ["wx", "wy", "wz"];

pub fn pkdgrav(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    const HEADER: u64 = 16;
    const FULL: i32 = -1;
    const REDUCED: i32 = -10101;
    let size = window.size();
    let Some(header) = window.get(0, HEADER as usize)? else { return Ok(Vec::new()) };
    let reading = |order: Order| {
        let count = u64::try_from(order.i32(header, 8)).ok()?;
        let magic = order.i32(header, 12);
        let is_reduced = match magic {
            FULL => false,
            REDUCED => true,
            _ if count > 0 && size == HEADER + 96 * count => false,
            _ if count > 0 && size == HEADER + 28 * count => true,
            _ => return None,
        };
        let mut titles = Titles::default();
        let mut snapshot = Snapshot::timed(&mut titles, order.f64(header, 0), HEADER);
        let real = if is_reduced { F32 } else { F64 };
        let mut body = Record::new(order).with(&mut titles, real, &[MASS, "radius", "x", "y", "z"]);
        if !is_reduced {
            body = body.with(&mut titles, real, &STATE[3..]).with(&mut titles, real, &SPIN);
        }
        snapshot.add(count, None, [body.with(&mut titles, I32, &["color", "original_index"])]);
        let is_by_size = ![FULL, REDUCED].contains(&magic);
        Some(Reading { is_by_size, ..Reading::new(snapshot, titles, 0) })
    };
    Ok([Order::Big, Order::Little].into_iter().filter_map(reading).collect())
}

pub fn tipsy(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    const FAMILIES: [(&str, &[&str]); 3] = [
        ("gas", &["density", "temperature", "smoothing_length", "metals", "potential"]),
        ("dark", &["softening", "potential"]),
        ("star", &["metals", "formation_time", "softening", "potential"]),
    ];
    let size = window.size();
    let Some(header) = window.get(0, 32)? else { return Ok(Vec::new()) };
    let reading = |order: Order| {
        let [all, dimensions, counts @ ..] =
            [8, 12, 16, 20, 24].map(|at| u64::from(order.i32(header, at) as u32));
        if !(1..=3).contains(&dimensions) || all != counts.iter().sum::<u64>() {
            return None;
        }
        let families = FAMILIES.iter().zip(counts);
        let bytes = families.clone().map(|((_, own), count)| 4 * (7 + own.len() as u64) * count);
        // Zeros after the counts are padding, and not the first mass.
        let is_tight = size == 28 + bytes.sum::<u64>() && header[28..] != [0; 4];
        let mut titles = Titles::default();
        let start = if is_tight { 28 } else { 32 };
        let mut snapshot = Snapshot::timed(&mut titles, order.f64(header, 0), start);
        let label = titles.text("family");
        let common = Record::new(order).with(&mut titles, F32, &[MASS]);
        let common = common.with(&mut titles, F32, &STATE);
        for ((family, own), count) in families.filter(|(_, count)| *count > 0) {
            let body = common.clone().with(&mut titles, F32, own);
            snapshot.add(count, Some((label, family)), [body]);
        }
        Some(Reading::new(snapshot, titles, 0))
    };
    Ok(Order::BOTH.into_iter().filter_map(reading).collect())
}

/// Nothing but its size shows such a file. One that is not finished needs its name to tell.
pub fn cart_and_rad(window: &mut Window, hints: &Hints<'_>) -> Result<Vec<Reading>> {
    let is_named =
        hints.format == Some(Format::CartAndRad) || hints.file_name.starts_with("CartAndRad");
    let size = window.size();
    let Some(header) = window.get(0, 4)? else { return Ok(Vec::new()) };
    let reading = |order: Order| {
        let count = u64::try_from(order.i32(header, 0)).ok()?;
        if !is_named && (count == 0 || ![56, 80].map(|bytes| 4 + bytes * count).contains(&size)) {
            return None;
        }
        let arrays = [&STATE[..], &["radius"], &SPIN];
        let arrays = &arrays[..if size > 4 + 56 * count { 3 } else { 2 }];
        let mut titles = Titles::default();
        let mut snapshot = Snapshot { time: None, parts: Vec::new(), rows: 0, end: 4 };
        let records = arrays.iter().map(|names| Record::new(order).with(&mut titles, F64, names));
        snapshot.add(count, None, records);
        Some(Reading { is_by_size: !is_named, ..Reading::new(snapshot, titles, 0) })
    };
    Ok(Order::BOTH.into_iter().filter_map(reading).collect())
}

#[derive(Clone)]
struct Snapshot {
    /// A column, and its value.
    time: Option<(usize, f64)>,
    parts: Vec<Part>,
    rows: usize,
    end: u64,
}

/// Particles of one kind.
#[derive(Clone)]
struct Part {
    rows: Range<usize>,
    label: Option<(usize, &'static str)>,
    /// Each has a record for every particle, and comes with its start.
    arrays: Vec<(u64, Record)>,
}

impl Snapshot {
    fn timed(titles: &mut Titles, t: f64, start: u64) -> Self {
        Snapshot { time: Some((titles.real(TIME), t)), parts: Vec::new(), rows: 0, end: start }
    }

    fn add(
        &mut self,
        count: u64,
        label: Option<(usize, &'static str)>,
        records: impl IntoIterator<Item = Record>,
    ) {
        let mut arrays = Vec::new();
        for record in records {
            let start = self.end;
            self.end += count * record.size as u64;
            arrays.push((start, record));
        }
        let rows = self.rows..self.rows + count as usize;
        self.rows = rows.end;
        self.parts.push(Part { rows, label, arrays });
    }
}

impl Decoder for Snapshot {
    fn seek(&mut self, window: &mut Window, Place { at, .. }: Place) -> Result<Found> {
        let Snapshot { rows, end, .. } = *self;
        if at > 0 {
            let more = window.size() - at;
            Err(damaged(at, format!("{more} bytes follow the {rows} particles of its header")))
        } else if end > window.size() {
            Ok(Found::Unfinished)
        } else {
            Ok(Found::Frame(Frame { t: None, rows, next: end.into() }))
        }
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        if let Some((column, t)) = self.time {
            sheet.fill(column, t, rows.len());
        }
        for part in &self.parts {
            let rows = overlap(&rows, part.rows.clone());
            if let Some((column, label)) = part.label {
                sheet.label(column, label, rows.len());
            }
            for (start, record) in &part.arrays {
                record.decode(window, *start, rows.clone(), sheet)?;
            }
            sheet.advance(rows.len());
        }
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
