//! The list of a file's frames, in which each time comes once.

use std::ops::Range;

use tidemill_engine::{Error, Reservation, Resources, Result};
use tidemill_table::Source;

use super::{Sheet, Window, changed, damaged};
use crate::formats::{Decoder, Found, Frame, Place, Reading, seek};

/// Each step back moves a part of the list, so very many would take long.
const MOST_RESTARTS: usize = 10_000;

/// A decoder at work on a file.
pub struct Cursor {
    window: Window,
    decoder: Box<dyn Decoder>,
}

impl Cursor {
    pub fn new(source: &Source, decoder: &dyn Decoder) -> Self {
        Cursor { window: Window::new(source), decoder: decoder.fork() }
    }

    /// Goes to one of the frames of `run`.
    pub fn go(&mut self, run: &Run, frame: u64) -> Result<Frame> {
        match seek(&mut *self.decoder, &mut self.window, run.place_of(frame))? {
            Found::Frame(frame) if frame.rows as u64 == run.rows => Ok(frame),
            _ => Err(changed()),
        }
    }

    /// Adds some rows of that frame to `sheet`.
    pub fn decode(&mut self, rows: Range<usize>, sheet: &mut Sheet) -> Result<()> {
        self.decoder.decode(&mut self.window, rows, sheet)
    }

    fn time(&mut self, run: &Run, frame: u64) -> Result<f64> {
        self.go(run, frame)?.t.ok_or_else(changed)
    }
}

/// Frames of one size that follow each other. Most files have few runs, however long they are.
#[derive(Clone, Copy)]
pub struct Run {
    place: Place,
    stride: u64,
    /// The time of the first.
    t: f64,
    pub frames: u64,
    /// In each frame.
    pub rows: u64,
    /// The frames and the rows of all earlier runs.
    pub first_frame: u64,
    pub first_row: u64,
}

impl Run {
    fn place_of(&self, frame: u64) -> Place {
        Place { at: self.place.at + frame * self.stride, ..self.place }
    }

    pub fn end_row(&self) -> u64 {
        self.first_row + self.frames * self.rows
    }
}

#[derive(Default)]
pub struct Index {
    pub runs: Vec<Run>,
    /// Whether its frames are times, and not the parts of one.
    pub is_timed: bool,
    /// The start of a last frame that is not all there.
    pub unfinished: Option<u64>,
    /// How many frames later ones have replaced, and the time of the first restart.
    pub replaced: Option<(u64, f64)>,
    /// The first time whose coordinates are from the middle of a step.
    pub unsynchronised: Option<f64>,
    _memory: Option<Reservation>,
}

/// Frames whose times go on without a step back.
struct Stretch {
    runs: Vec<Run>,
    last: f64,
}

impl Index {
    /// Reads the header of each frame. Unless `keeps_repeats`, a stretch after a restart takes the
    /// place of the earlier frames within its span of time.
    pub fn scan(
        resources: &Resources,
        source: &Source,
        reading: &Reading,
        keeps_repeats: bool,
    ) -> Result<Self> {
        let [mut cursor, mut probe] = [(); 2].map(|()| Cursor::new(source, &*reading.decoder));
        let (mut index, mut place) = (Index::default(), reading.first);
        let mut stretch = Stretch { runs: Vec::new(), last: 0.0 };
        // A run may go backwards in time. Its first step tells.
        let (mut direction, mut restarts, mut first_restart, mut all) = (0.0, 0, None, 0);
        loop {
            if all % 64 == 0 {
                resources.keep_going()?;
            }
            let frame = match seek(&mut *cursor.decoder, &mut cursor.window, place)? {
                Found::Frame(frame) => frame,
                Found::Unfinished => break index.unfinished = Some(place.at),
                Found::End => break,
            };
            let t = frame.t.unwrap_or(0.0);
            if !t.is_finite() {
                return Err(damaged(place.at, format!("a frame has the time {t}")));
            }
            index.is_timed = frame.t.is_some();
            if index.unsynchronised.is_none() && cursor.decoder.is_unsynchronised() {
                index.unsynchronised = Some(t);
            }
            if index.is_timed && !keeps_repeats && all > 0 {
                if direction == 0.0 && t != stretch.last {
                    direction = (t - stretch.last).signum();
                }
                if (t - stretch.last) * direction <= 0.0 {
                    restarts += usize::from(t != stretch.last);
                    if restarts > MOST_RESTARTS {
                        let message = format!("its time turns back over {MOST_RESTARTS} times");
                        return Err(Error::unreadable(message)
                            .help("`repeats: true` reads every frame as it comes"));
                    }
                    first_restart.get_or_insert(t);
                    index.merge(&mut stretch, direction, &mut probe)?;
                }
            }
            stretch.push(place, &frame, t);
            (place, all) = (frame.next, all + 1);
        }
        index.merge(&mut stretch, direction, &mut probe)?;
        let (mut frames, mut rows) = (0, 0);
        for run in &mut index.runs {
            (run.first_frame, run.first_row) = (frames, rows);
            (frames, rows) = (frames + run.frames, run.end_row());
        }
        index.replaced = first_restart.filter(|_| all > frames).map(|t| (all - frames, t));
        index._memory = Some(resources.reserve(size_of_val(&index.runs[..]))?);
        Ok(index)
    }

    /// Takes the frames out of `stretch`, and puts them where its span of time is.
    fn merge(&mut self, stretch: &mut Stretch, direction: f64, probe: &mut Cursor) -> Result<()> {
        let Some(&Run { t: first, .. }) = stretch.runs.first() else { return Ok(()) };
        let start = self.cut(probe, &|t| (t - first) * direction < 0.0)?;
        let end = self.cut(probe, &|t| (t - stretch.last) * direction <= 0.0)?;
        self.runs.splice(start..end, stretch.runs.drain(..));
        Ok(())
    }

    /// Has a run start with the first frame that is not early, and gives its place.
    fn cut(&mut self, probe: &mut Cursor, is_early: &dyn Fn(f64) -> bool) -> Result<usize> {
        let place = self.runs.partition_point(|run| is_early(run.t));
        let Some(run) = self.runs[..place].last_mut() else { return Ok(place) };
        let (mut early, mut late) = (1, run.frames);
        while early < late {
            let middle = early.midpoint(late);
            if is_early(probe.time(run, middle)?) { early = middle + 1 } else { late = middle }
        }
        if late < run.frames {
            let (t, frames) = (probe.time(run, late)?, run.frames - late);
            let rest = Run { place: run.place_of(late), t, frames, ..*run };
            run.frames = late;
            self.runs.insert(place, rest);
        }
        Ok(place)
    }

    pub fn rows(&self) -> u64 {
        self.runs.last().map_or(0, Run::end_row)
    }

    pub fn frames(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.first_frame + run.frames)
    }

    /// The run that has this row, which must be one of the file's.
    pub fn run_of_row(&self, row: u64) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.end_row() <= row)]
    }

    /// The run that has this frame, if any does.
    pub fn run_of_frame(&self, frame: u64) -> Option<&Run> {
        self.runs.get(self.runs.partition_point(|run| run.first_frame + run.frames <= frame))
    }
}

impl Stretch {
    fn push(&mut self, place: Place, frame: &Frame, t: f64) {
        let rows = frame.rows as u64;
        self.last = t;
        match self.runs.last_mut() {
            Some(run) if run.rows == rows && run.place_of(run.frames) == place => run.frames += 1,
            _ => {
                let stride = frame.next.at - place.at;
                let (first_frame, first_row) = (0, 0);
                self.runs.push(Run { place, stride, t, frames: 1, rows, first_frame, first_row });
            }
        }
    }
}
