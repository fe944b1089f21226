//! `big.in`, `small.in` and their dumps: bodies as text, each with a line of settings and then nine
//! numbers.

use std::ops::Range;

use tidemill_engine::Result;

use super::GAUSS_SQUARED;
use crate::formats::text::{BLOCK, first_lines, no_number, real};
use crate::formats::{Decoder, Found, Frame, Hints, Place, Reading};
use crate::input::{Sheet, Titles, Window, changed};
use crate::title::{GRAVITY, MASS, PERI_TIME, PERICENTRE, STATE, TIME};

/// The start of each style's name, and the titles of its coordinates.
const STYLES: [(&str, [&str; 6]); 3] = [
    ("car", STATE),
    ("ast", ["a", "e", "inc", "peri", "node", "mean_anomaly"]),
    ("com", [PERICENTRE, "e", "inc", "peri", "node", PERI_TIME]),
];

/// Each with its title and its default.
const SETTINGS: [(&str, &str, f64); 7] = [
    ("m", MASS, 0.0),
    ("r", "encounter_radius", 1.0),
    ("d", "density", 1.0),
    ("a1", "a1", 0.0),
    ("a2", "a2", 0.0),
    ("a3", "a3", 0.0),
    ("b", "b", 0.0),
];

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = line.split(|&byte| byte.is_ascii_whitespace() || matches!(byte, b'=' | b','));
    parts.filter(|word| !word.is_empty())
}

fn has_content(line: &[u8]) -> bool {
    !line.starts_with(b")") && words(line).next().is_some()
}

fn starts_with(word: &[u8], start: &str) -> bool {
    word.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
}

/// The next line from `at` on that has content. `at` is moved to its start.
fn next_line<'a>(window: &'a mut Window, at: &mut u64) -> Result<Option<&'a [u8]>> {
    loop {
        let line = window.line(*at)?;
        if line.is_empty() {
            return Ok(None);
        } else if has_content(line) {
            return window.line(*at).map(Some);
        }
        *at += line.len() as u64;
    }
}

pub fn open(window: &mut Window, _: &Hints<'_>) -> Result<Vec<Reading>> {
    let mut at = 0;
    let lines = first_lines(window)?.inspect(|line| at += line.len() as u64);
    let Some(first) = { lines }.find(|line| has_content(line)) else { return Ok(Vec::new()) };
    let name = words(first).last().unwrap_or_default();
    let is_style = words(first).any(|word| starts_with(word, "style"))
        || ["cartesian", "asteroidal", "cometary"].iter().any(|whole| starts_with(name, whole));
    let style = STYLES.iter().find(|(start, _)| is_style && starts_with(name, start));
    let Some((_, coordinates)) = style else { return Ok(Vec::new()) };

    // Only big bodies share an epoch.
    let mut epoch = None;
    let is_epoch = |line: &&[u8]| {
        let mut words = words(line);
        words.next().is_some_and(|word| starts_with(word, "epoch") || real(word).is_some())
            && (starts_with(line.trim_ascii(), "epoch") || words.next().is_none())
    };
    let mut second = at;
    if let Some(line) = next_line(window, &mut second)?.filter(is_epoch) {
        let (word, len) = (words(line).last().unwrap_or_default(), line.len());
        let value = real(word).ok_or_else(|| no_number(word));
        epoch = Some(value.map_err(|what| window.bad_line(second, what))?);
        at = second + len as u64;
    }
    let mut titles = Titles::default();
    let (time, name) = (titles.real(TIME), titles.text("name"));
    titles.real(MASS);
    let numbers = coordinates.iter().chain(&["spin_x", "spin_y", "spin_z"]);
    let is_angle = |title: &str| ["inc", "peri", "node", "mean_anomaly"].contains(&title);
    let numbers = numbers.map(|title| (titles.real(title), is_angle(title))).collect();
    let settings = SETTINGS.map(|(_, title, _)| titles.real(title));
    let gravity = titles.real(GRAVITY);
    let bodies = Bodies { epoch, time, name, numbers, settings, gravity, start: at };
    Ok(vec![Reading::new(bodies, titles, at)])
}

struct Body {
    name: String,
    epoch: Option<f64>,
    settings: [f64; SETTINGS.len()],
    numbers: [f64; 9],
}

impl Body {
    /// The body at `at`, which is moved past it.
    fn read(window: &mut Window, at: &mut u64) -> Result<Option<Body>> {
        let Some(line) = next_line(window, at)? else { return Ok(None) };
        let (first, len) = (*at, line.len());
        let mut body = Body::named(line).map_err(|what| window.bad_line(first, what))?;
        *at += len as u64;
        let mut count = 0;
        while count < body.numbers.len() {
            let Some(line) = next_line(window, at)? else {
                let what = format!("`{}` has only {count} of its 9 numbers", body.name);
                return Err(window.bad_line(first, what));
            };
            let len = line.len();
            let read =
                body.numbers[count..].iter_mut().zip(words(line)).try_for_each(|(to, word)| {
                    count += 1;
                    real(word).map(|value| *to = value).ok_or_else(|| no_number(word))
                });
            read.map_err(|what| window.bad_line(*at, what))?;
            *at += len as u64;
        }
        Ok(Some(body))
    }

    fn named(line: &[u8]) -> Result<Body, String> {
        let mut words = words(line);
        let name = String::from_utf8_lossy(words.next().unwrap_or_default()).into_owned();
        let settings = SETTINGS.map(|(.., default)| default);
        let mut body = Body { name, epoch: None, settings, numbers: [0.0; 9] };
        while let Some(key) = words.next() {
            let shown = key[..key.len().min(40)].escape_ascii();
            let setting = SETTINGS.iter().position(|(start, ..)| starts_with(key, start));
            let to = match setting {
                Some(setting) => &mut body.settings[setting],
                None if starts_with(key, "ep") => body.epoch.insert(0.0),
                None => return Err(format!("`{shown}` is no setting of a body")),
            };
            let word = words.next().ok_or_else(|| format!("`{shown}` has no value"))?;
            *to = real(word).ok_or_else(|| no_number(word))?;
        }
        Ok(body)
    }
}

#[derive(Clone)]
struct Bodies {
    epoch: Option<f64>,
    time: usize,
    name: usize,
    /// Each column, and whether the file has it in degrees.
    numbers: Vec<(usize, bool)>,
    settings: [usize; SETTINGS.len()],
    gravity: usize,
    start: u64,
}

impl Decoder for Bodies {
    fn seek(&mut self, window: &mut Window, Place { mut at, .. }: Place) -> Result<Found> {
        self.start = at;
        let mut rows = 0;
        while rows < BLOCK && Body::read(window, &mut at)?.is_some() {
            rows += 1;
        }
        let frame = Frame { t: None, rows, next: at.into() };
        Ok(if rows == 0 { Found::End } else { Found::Frame(frame) })
    }

    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        let mut at = self.start;
        for row in 0..rows.end {
            let body = Body::read(window, &mut at)?.ok_or_else(changed)?;
            if row < rows.start {
                continue;
            }
            sheet.reals(self.time).extend(body.epoch.or(self.epoch));
            sheet.label(self.name, &body.name, 1);
            for (&(column, is_angle), value) in self.numbers.iter().zip(body.numbers) {
                sheet.reals(column).push(if is_angle { value.to_radians() } else { value });
            }
            for (&column, value) in self.settings.iter().zip(body.settings) {
                sheet.reals(column).push(value);
            }
            sheet.fill(self.gravity, GAUSS_SQUARED, 1);
            sheet.advance(1);
        }
        Ok(())
    }

    fn fork(&self) -> Box<dyn Decoder> {
        Box::new(self.clone())
    }
}
