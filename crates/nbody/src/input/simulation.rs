//! One simulation file whose frames have been listed.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use tidemill_engine::{Error, Facts, Resources, Result};
use tidemill_table::{BATCH_ROWS, Source, Table};

use super::index::{Cursor, Index};
use super::masses::Masses;
use super::{Sheet, Titles, Window};
use crate::formats::{Decoder, Format, Hints, recognise};

/// The arguments that say how to read a file.
pub struct Options {
    pub format: Option<Format>,
    pub names: Option<Vec<Arc<str>>>,
    pub repeats: bool,
}

pub struct Simulation {
    source: Source,
    /// `None` for a file that is still empty.
    decoder: Option<(Format, Box<dyn Decoder>)>,
    pub schema: SchemaRef,
    pub index: Index,
    masses: Option<Box<Masses>>,
    /// Whether a number has been met that was written as asterisks.
    pub has_overflow: AtomicBool,
}

impl Simulation {
    /// Lists the frames of `file`. If it is Swift's, `companion` has its masses.
    pub fn open(
        resources: &Resources,
        file: &Facts,
        companion: Option<&Facts>,
        options: &Options,
    ) -> Result<Self> {
        let source = Source::open(resources, file)?;
        let (mut decoder, mut titles, mut masses) = (None, Titles::default(), None);
        let mut index = Index::default();
        if source.size() == 0 {
            index.unfinished = Some(0);
        } else {
            let file_name = &file.path.written.file_name().unwrap_or_default().to_string_lossy();
            let hints =
                Hints { format: options.format, file_name, titles: options.names.as_deref() };
            let (format, reading) = recognise(&mut Window::new(&source), &hints)?;
            if options.names.is_some() && format != Format::Hnbody {
                return Err(Error::unreadable(format!("it is {format}, which takes no `names`")));
            }
            index = Index::scan(resources, &source, &reading, options.repeats)
                .map_err(|error| format.blame(error))?;
            (decoder, titles) = (Some((format, reading.decoder)), reading.titles);
            if let Some(companion) = companion.filter(|_| format == Format::Swift) {
                masses = Some(Box::new(Masses::open(resources, companion, options, &mut titles)?));
            }
        }
        source.rest();
        let (schema, has_overflow) = (titles.schema(), AtomicBool::new(false));
        Ok(Simulation { source, decoder, schema, index, masses, has_overflow })
    }

    /// Whether its writer has yet to finish the first frame.
    pub fn is_just_begun(&self) -> bool {
        self.index.runs.is_empty() && self.index.unfinished.is_some()
    }

    /// How many of its last frames have no masses yet.
    pub fn frames_without_masses(&self) -> u64 {
        let known = self.masses.as_ref().map_or(u64::MAX, |masses| masses.file.index.frames());
        self.index.frames().saturating_sub(known)
    }

    /// How many times it has.
    pub fn times(&self) -> u64 {
        self.index.frames().min(if self.index.is_timed { u64::MAX } else { 1 })
    }

    /// The rows at one of those.
    pub fn rows_at(&self, time: u64) -> Range<u64> {
        match self.index.run_of_frame(time).filter(|_| self.index.is_timed) {
            Some(run) => {
                let start = run.first_row + (time - run.first_frame) * run.rows;
                start..start + run.rows
            }
            None => 0..self.index.rows(),
        }
    }

    /// Cuts its rows into parts of at most `most`, and between frames unless one is larger.
    pub fn parts(&self, most: u64) -> impl Iterator<Item = Range<u64>> {
        let (all, mut start) = (self.index.rows(), 0);
        std::iter::from_fn(move || {
            let mut end = all.min(start + most);
            if end < all {
                let run = self.index.run_of_row(end);
                let frame = end - (end - run.first_row) % run.rows;
                end = if frame > start { frame } else { end };
            }
            Some(std::mem::replace(&mut start, end)..end).filter(|rows| !rows.is_empty())
        })
    }

    /// Decodes these rows, on any threads that are idle.
    pub fn read(&self, resources: &Resources, rows: Range<u64>) -> Result<Table> {
        let count = (rows.end - rows.start).div_ceil(BATCH_ROWS as u64) as usize;
        let mut batches = vec![None; count];
        let starts = rows.clone().step_by(BATCH_ROWS);
        let outcome = resources.split(batches.iter_mut().zip(starts), |(batch, start)| {
            *batch = Some(self.batch(resources, start..rows.end.min(start + BATCH_ROWS as u64))?);
            Ok(())
        });
        self.source.rest();
        self.masses.iter().for_each(|masses| masses.file.source.rest());
        outcome?;
        Table::new(resources, Arc::clone(&self.schema), batches.into_iter().flatten())
    }

    fn cursor(&self) -> Option<Cursor> {
        self.decoder.as_ref().map(|(_, decoder)| Cursor::new(&self.source, &**decoder))
    }

    fn batch(&self, resources: &Resources, mut rows: Range<u64>) -> Result<RecordBatch> {
        let count = (rows.end - rows.start) as usize;
        let room = resources.reserve(count * self.schema.fields().len() * size_of::<f64>())?;
        let mut sheet = Sheet::new(&self.schema, count);
        let (format, decoder) = self.decoder.as_ref().expect("an empty file has no rows");
        let mut cursor = Cursor::new(&self.source, &**decoder);
        let mut masses = self.masses.as_ref().and_then(|own| Some((own, own.file.cursor()?)));
        while !rows.is_empty() {
            let run = self.index.run_of_row(rows.start);
            let (mut at, mut skipped) =
                ((rows.start - run.first_row) / run.rows, (rows.start - run.first_row) % run.rows);
            while at < run.frames && !rows.is_empty() {
                let taken = (run.rows - skipped).min(rows.end - rows.start);
                let part = skipped as usize..(skipped + taken) as usize;
                let frame = cursor.go(run, at)?;
                if let Some((masses, cursor)) = &mut masses {
                    masses.add(cursor, (run.first_frame + at, &frame), part.clone(), &mut sheet)?;
                }
                cursor.decode(part, &mut sheet).map_err(|error| format.blame(error))?;
                (at, skipped, rows.start) = (at + 1, 0, rows.start + taken);
            }
        }
        self.has_overflow.fetch_or(sheet.has_overflow, Ordering::Relaxed);
        // From here on the batch counts its own memory.
        drop(room);
        Table::batch(resources, &self.schema, sheet.finish(), count)
    }
}
