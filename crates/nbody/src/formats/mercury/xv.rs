//! `xv.out`: lines of numbers in base 224. A `6a` block lists the bodies, and a `6b` is a frame.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use tidemill_engine::Result;

use super::GAUSS_SQUARED;
use crate::formats::record::misplaced;
use crate::formats::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window, changed, damaged};
use crate::title::{CENTRAL_MASS, GRAVITY, MASS, STATE, TIME};

const LIST: &[u8] = b"\x0c6a";
const FRAME: &[u8] = b"\x0c6b";
const LIST_HEADER: usize = 68;
const FRAME_HEADER: usize = 17;
const INDEX: usize = 3;
/// Mass, spin and density end the line that names a body.
const PROPERTIES: usize = 40;

pub fn open(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    if window.up_to(0, LIST.len())? != LIST {
        return Ok(Vec::new());
    }
    let mut titles = Titles::default();
    let (time, name) = (titles.real(TIME), titles.text("name"));
    let state = STATE.map(|title| titles.real(title));
    let masses = [MASS, CENTRAL_MASS, GRAVITY].map(|title| titles.real(title));
    let output = Output { time, name, state, masses, list: None, t: 0.0, start: 0, line: 0 };
    Ok(vec![Reading::new(output, titles, 0)])
}

/// The digits as a whole number. Seven of them fit.
fn whole(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |sum, digit| sum * 224 + u64::from(digit.wrapping_sub(32)))
}

fn fraction(digits: &[u8]) -> f64 {
    digits.iter().rev().fold(0.0, |sum, &digit| (sum + f64::from(digit) - 32.0) / 224.0)
}

fn float(bytes: &[u8]) -> f64 {
    (2.0 * fraction(&bytes[..7]) - 1.0) * 10f64.powf(f64::from(bytes[7]) - 144.0)
}

/// A line without its end, which Windows writes as two bytes.
fn content(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line)
}

fn are_digits(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte >= 32)
}

/// A `6a` block.
#[derive(Clone)]
struct List {
    start: u64,
    end: u64,
    central_mass: f64,
    /// Distances are stored by their logarithm between two radii.
    inner_radius: f64,
    log_range: f64,
    /// The digits of each coordinate.
    digits: usize,
    count: u64,
    /// Where the line of the first body is, and the length of each.
    lines: (u64, usize),
    /// The name and the mass of some bodies, from the one at `known_from` on.
    known: Vec<(String, f64)>,
    known_from: u64,
}

impl List {
    /// The block at `start`, unless the file ends within it.
    fn read(window: &mut Window, start: u64) -> Result<Option<List>> {
        let Some(line) = window.whole_line(start)? else { return Ok(None) };
        let (header, first) = (content(line), start + line.len() as u64);
        let digits = match header.strip_prefix(LIST).filter(|rest| are_digits(rest)) {
            Some([.., precision @ b'1'..=b'3']) if header.len() == LIST_HEADER => {
                [2, 4, 7][usize::from(precision - b'1')]
            }
            _ => return Err(misplaced(start, "a list of bodies")),
        };
        let count = whole(&header[13..16]) + whole(&header[16..19]);
        let [central_mass, inner_radius, outer] = [19, 51, 59].map(|at| float(&header[at..]));
        let mut line = 0;
        if count > 0 {
            let Some(body) = window.whole_line(first)? else { return Ok(None) };
            line = body.len();
        }
        let end = first + count * line as u64;
        if end > window.size() {
            return unfinished(window, first, line).map(|_| None);
        }
        let (log_range, lines) = ((outer / inner_radius).ln(), (first, line));
        let (known, known_from) = (Vec::new(), 0);
        Ok(Some(List {
            start,
            end,
            central_mass,
            inner_radius,
            log_range,
            digits,
            count,
            lines,
            known,
            known_from,
        }))
    }

    /// The name and the mass of the body at this place, from 0.
    fn body(&mut self, window: &mut Window, place: u64) -> Result<&(String, f64)> {
        const KEPT: u64 = 4096;
        if !(self.known_from..self.known_from + self.known.len() as u64).contains(&place) {
            self.known.clear();
            self.known_from = place - place % KEPT;
            let (first, len) = self.lines;
            for place in self.known_from..self.count.min(self.known_from + KEPT) {
                let at = first + place * len as u64;
                let line = content(window.need(at, len)?);
                let is_sound = (INDEX + PROPERTIES..len).contains(&line.len()) && are_digits(line);
                if !is_sound || whole(&line[..INDEX]) != place + 1 {
                    return Err(misplaced(at, "the line that names a body"));
                }
                let (name, properties) = line[INDEX..].split_at(line.len() - INDEX - PROPERTIES);
                let name = String::from_utf8_lossy(name.trim_ascii()).into_owned();
                self.known.push((name, float(properties)));
            }
        }
        Ok(&self.known[(place - self.known_from) as usize])
    }
}

/// Checks that all the rest of the file is lines of `len` bytes, as it is if no count is damaged.
fn unfinished(window: &mut Window, mut at: u64, len: usize) -> Result<Found> {
    while let Some(line) = window.whole_line(at)? {
        if line.len() != len || !are_digits(content(line)) {
            return Err(misplaced(at, "the line of a body"));
        }
        at += len as u64;
    }
    Ok(Found::Unfinished)
}

#[derive(Clone)]
struct Output {
    time: usize,
    name: usize,
    state: [usize; 6],
    masses: [usize; 3],
    list: Option<List>,
    t: f64,
    /// Where the frame's first body is, and the length of each line.
    start: u64,
    line: usize,
}

/// The context of a place is the start of the list that holds there.
impl Decoder for Output {
    fn seek(&mut self, window: &mut Window, Place { mut at, context }: Place) -> Result<Found> {
        let mut list = self.list.take().filter(|list| list.start == context);
        while window.up_to(at, LIST.len())? == LIST {
            let Some(new) = List::read(window, at)? else { return Ok(Found::Unfinished) };
            at = list.insert(new).end;
        }
        let list = match list {
            Some(list) => self.list.insert(list),
            None => self.list.insert(List::read(window, context)?.ok_or_else(changed)?),
        };
        let line = window.line(at)?;
        let header = content(line);
        if !line.ends_with(b"\n") && line.len() <= FRAME_HEADER + 1 {
            return Ok(Found::Unfinished);
        }
        if header.len() != FRAME_HEADER || !header.strip_prefix(FRAME).is_some_and(are_digits) {
            return Err(misplaced(at, "a frame"));
        }
        let rows = whole(&header[11..14]) + whole(&header[14..17]);
        self.t = float(&header[3..]);
        self.start = at + line.len() as u64;
        self.line = INDEX + 6 * list.digits + line.len() - header.len();
        let next = Place { at: self.start + rows * self.line as u64, context: list.start };
        if next.at > window.size() {
            return unfinished(window, self.start, self.line);
        }
        Ok(Found::Frame(Frame { t: Some(self.t), rows: rows as usize, next }))
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let list = self.list.as_mut().expect("a frame has been found");
        let [mass, central_mass, gravity] = self.masses;
        let (digits, central) = (list.digits, list.central_mass);
        sheet.fill(self.time, self.t, rows.len());
        sheet.fill(central_mass, central, rows.len());
        sheet.fill(gravity, GAUSS_SQUARED, rows.len());
        for row in rows.clone() {
            let at = self.start + row as u64 * self.line as u64;
            let line = content(window.need(at, self.line)?);
            if line.len() != INDEX + 6 * digits || !are_digits(line) {
                return Err(misplaced(at, "the line of a body"));
            }
            let index = whole(&line[..INDEX]);
            if !(1..=list.count).contains(&index) {
                return Err(damaged(at, format!("body {index} is not among {}", list.count)));
            }
            let parts: [f64; 6] =
                std::array::from_fn(|part| fraction(&line[INDEX + part * digits..][..digits]));
            let distance = list.inner_radius * (list.log_range * parts[0]).exp();
            let (name, own) = list.body(window, index - 1)?;
            // The kinetic energy as a part of the potential.
            let kinetic = ((1.0 / parts[3] - 1.0) / 2.0).sqrt();
            let speed = (2.0 * kinetic * GAUSS_SQUARED * (central + own) / distance).sqrt();
            let state = [vector(distance, parts[1], parts[2]), vector(speed, parts[4], parts[5])];
            for (&column, &value) in self.state.iter().zip(state.as_flattened()) {
                sheet.reals(column).push(value);
            }
            sheet.reals(mass).push(*own);
            sheet.label(self.name, name, 1);
        }
        sheet.advance(rows.len());
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}

/// From a length, and from the polar angle and the azimuth as parts of their ranges.
fn vector(length: f64, polar: f64, azimuth: f64) -> [f64; 3] {
    let ((across, up), (sin, cos)) = ((PI * polar).sin_cos(), (TAU * azimuth).sin_cos());
    [length * across * cos, length * across * sin, length * up]
}
