//! The file formats, and how to tell them apart.

mod hnbody;
mod mercury;
mod rebound;
mod record;
mod snapshot;
mod swift;
mod symba;
mod text;

use std::ops::Range;
use std::sync::Arc;

use tidemill_engine::{Error, Result, choice};

use crate::input::{Sheet, Titles, Window};

choice! {
    /// A kind of simulation file.
    pub enum Format {
        Swift = "swift",
        SymbaMass = "symba-mass",
        Swifter = "swifter",
        MercuryXv = "mercury-xv",
        MercuryAei = "mercury-aei",
        MercuryIn = "mercury-in",
        Pkdgrav = "pkdgrav",
        PkdgravText = "pkdgrav-text",
        Tipsy = "tipsy",
        CartAndRad = "cartandrad",
        Rebound = "rebound",
        Hnbody = "hnbody",
    }
}

/// Gives each way in which a file could be of one format, to judge by its first bytes.
type Open = fn(&mut Window, &Hints<'_>) -> Result<Vec<Reading>>;

const FORMATS: [(Format, &str, Open); 12] = [
    (Format::Swift, "Swift output", swift::swift),
    (Format::SymbaMass, "SyMBA masses", symba::open),
    (Format::Swifter, "Swifter output", swift::swifter),
    (Format::MercuryXv, "Mercury's `xv.out`", mercury::xv::open),
    (Format::MercuryAei, "Mercury's `.aei`", mercury::aei::open),
    (Format::MercuryIn, "Mercury's input", mercury::bodies::open),
    (Format::Pkdgrav, "PKDGRAV's `ss`", snapshot::pkdgrav),
    (Format::PkdgravText, "PKDGRAV's `.bt`", text::pkdgrav),
    (Format::Tipsy, "tipsy", snapshot::tipsy),
    (Format::CartAndRad, "CartAndRad", snapshot::cart_and_rad),
    (Format::Rebound, "a REBOUND archive", rebound::open),
    (Format::Hnbody, "HNBody output", hnbody::open),
];

/// What is known of a file besides its bytes.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    pub format: Option<Format>,
    pub file_name: &'a str,
    /// The titles of its columns, if it has none of its own.
    pub titles: Option<&'a [Arc<str>]>,
}

/// Where a frame starts.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Place {
    pub at: u64,
    /// What else its decoder needs in order to start there.
    pub context: u64,
}

impl From<u64> for Place {
    fn from(at: u64) -> Self {
        Place { at, context: 0 }
    }
}

/// The bodies at one time, all of whose bytes are in the file.
#[derive(Clone, Copy)]
pub struct Frame {
    /// `None` for a part of a file that is one frame as a whole.
    pub t: Option<f64>,
    pub rows: usize,
    pub next: Place,
}

/// What is at a place.
pub enum Found {
    Frame(Frame),
    /// The start of a frame, within which the file ends.
    Unfinished,
    /// Nothing but blanks.
    End,
}

/// Reads one format. Each thread has a copy of its own.
pub trait Decoder: Send + Sync {
    /// Goes to the frame at `place`, which is before the end of the file.
    fn seek(&mut self, window: &mut Window, place: Place) -> Result<Found>;

    /// Adds some rows of that frame to `sheet`.
    fn decode(&mut self, window: &mut Window, rows: Range<usize>, sheet: &mut Sheet) -> Result<()>;

    fn fork(&self) -> Box<dyn Decoder>;

    /// Whether it has met coordinates that an integrator left in the middle of a step.
    fn is_unsynchronised(&self) -> bool {
        false
    }
}

/// One way to read a file.
pub struct Reading {
    pub decoder: Box<dyn Decoder>,
    pub titles: Titles,
    pub first: Place,
    /// Whether nothing but the file's size speaks for it. Another file may be cut to that size.
    is_by_size: bool,
}

impl Reading {
    fn new(decoder: impl Decoder + 'static, titles: Titles, first: u64) -> Self {
        Reading { decoder: Box::new(decoder), titles, first: first.into(), is_by_size: false }
    }

    /// How well it fits: by the frames that it reads, and best if they end with the file.
    fn fit(&self, window: &mut Window) -> usize {
        const TRIED: usize = 3;
        let (mut decoder, mut place) = (self.decoder.fork(), self.first);
        for frames in 0..TRIED {
            match seek(&mut *decoder, window, place) {
                Ok(Found::Frame(frame)) => place = frame.next,
                Ok(Found::End) if frames > 0 => break,
                Ok(_) => return 2 * frames + 1,
                Err(_) => return 2 * frames,
            }
        }
        2 * TRIED
    }
}

/// As [`Decoder::seek`], at any place.
pub fn seek(decoder: &mut dyn Decoder, window: &mut Window, place: Place) -> Result<Found> {
    if place.at < window.size() { decoder.seek(window, place) } else { Ok(Found::End) }
}

/// Tells how to read a file.
pub fn recognise(window: &mut Window, hints: &Hints<'_>) -> Result<(Format, Reading)> {
    let mut fits = Vec::new();
    for (format, _, open) in FORMATS {
        if hints.format.is_none_or(|wanted| wanted == format) {
            let readings = open(window, hints).map_err(|error| format.blame(error))?;
            fits.extend(readings.into_iter().map(|reading| (0, format, reading)));
        }
    }
    if fits.len() > 1 {
        fits.iter_mut().for_each(|(fit, _, reading)| *fit = reading.fit(window));
        if fits.iter().any(|(fit, _, reading)| *fit > 0 && !reading.is_by_size) {
            fits.retain(|(.., reading)| !reading.is_by_size);
        }
        fits.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
    }
    let mut fits = fits.into_iter();
    let Some((best, format, reading)) = fits.next() else {
        return Err(match hints.format {
            Some(format) => Error::unreadable(format!("it does not start as {format} does"))
                .help("leave `format` out, and the contents will tell"),
            None => Error::unreadable("its contents are of no known simulation format").help(
                "if its start is unusual, name its `format`; read other text with `table.read`, \
                 and other binary records with `table.read(path, fields: ...)`",
            ),
        });
    };
    match fits.find(|(fit, other, _)| *fit == best && *other != format) {
        Some((2.., other, _)) => Err(Error::unreadable(format!("it could be {format} or {other}"))
            .help("say which with `format`")),
        _ => Ok((format, reading)),
    }
}

impl Format {
    /// Adds to a decoder's error what the file was taken for.
    pub fn blame(self, error: Error) -> Error {
        if error.is_unreadable() { error.note(format!("it was read as {self}")) } else { error }
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let known = FORMATS.iter().find(|(format, ..)| format == self);
        f.write_str(known.expect("every format is listed").1)
    }
}

/// Those of `rows` that are in `part`, counted from its start.
fn overlap(rows: &Range<usize>, part: Range<usize>) -> Range<usize> {
    let within = |row: usize| row.clamp(part.start, part.end) - part.start;
    within(rows.start)..within(rows.end)
}
