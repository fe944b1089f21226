//! Reads delimited and space-aligned text. Threads share it by ranges of bytes.
//!
//! A first pass reads every piece, each column as the pieces before have shown it to be. A piece
//! is read again only for the columns whose type changed after it.

mod cells;
mod column;
mod date;
mod ends;
mod layout;
mod notes;
mod number;
mod piece;
mod quick;
mod reading;
mod sample;
mod titles;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
pub(super) use cells::{Separator, trim};
use column::{Findings, Sighting};
pub(super) use date::Order;
use layout::Layout;
use notes::{DATES_HELP, Flaw, Notes, counted};
use parking_lot::Mutex;
use piece::{Part, Piece, Scratch, Task};
use reading::Reading;
pub(super) use reading::passes_for_other;
use tidemill_engine::{Context, Error, Resources, Result};

use super::options::TextOptions;
use super::ordered::{gathered, in_order};
use super::reader::{Reader, Wanted, Warning};
use super::source::Source;
use crate::Table;

pub(super) struct Text {
    layout: Layout,
    notes: Notes,
    /// For each column, the first rung that no piece so far has refused.
    rungs: Vec<usize>,
    pieces: Vec<Piece>,
    /// `None` until the first pass.
    schema: Option<SchemaRef>,
    /// The pieces that have been given as chunks.
    given: usize,
    scratch: Scratch,
}

impl Text {
    pub fn open(
        resources: &Resources,
        source: Source,
        options: &TextOptions,
        wanted: &Wanted,
        named_csv: bool,
    ) -> Result<Self> {
        let mut notes = Notes::default();
        let layout =
            Layout::find(resources, source.clone(), options, wanted, named_csv, &mut notes);
        let layout = layout.map_err(|flaw| flaw.explained(&source))?;
        let rungs = layout.columns.iter().map(|column| column.rung).collect();
        let scratch = Scratch::default();
        Ok(Text { layout, notes, rungs, pieces: Vec::new(), schema: None, given: 0, scratch })
    }

    fn task<'a>(&'a self, resources: &'a Resources, range: std::ops::Range<u64>) -> Task<'a> {
        Task { resources, layout: &self.layout, scratch: &self.scratch, range, is_exact: true }
    }

    fn read(&self, task: Task<'_>, parts: Vec<Part>) -> Result<Piece> {
        task.read(parts).map_err(|flaw| flaw.explained(&self.layout.source))
    }

    /// Finds where the pieces meet. Their values are dropped at once unless it `keeps` them.
    fn first_pass(&mut self, resources: &Resources, keeps: bool) -> Result<()> {
        let body = self.layout.body.clone();
        let (len, room) = (body.end - body.start, resources.memory_limit() as u64 / 256);
        let least = (64 * self.layout.row_bytes as u64).max(64 << 10);
        let step = (len / 16).min(2 << 20).max(least).min(room.clamp(4 << 10, 64 << 20));
        let end_of = |at: usize| (body.start + (at as u64 + 1) * step).min(body.end);
        let rungs = Mutex::new(self.rungs.clone());
        let parts = || rungs.lock().iter().map(|&rung| Part::at(rung)).collect();
        let guess = |at: usize| {
            let task = self.task(resources, body.start + at as u64 * step..end_of(at));
            let guessed = Task { is_exact: at == 0, ..task }.read(parts());
            Ok(guessed.map(|piece| if keeps { piece } else { emptied(piece) }))
        };
        let (mut pieces, mut next) = (Vec::new(), body.start);
        in_order(resources, len.div_ceil(step) as usize, guess, |guessed| {
            let piece = match guessed {
                Ok(piece) if piece.range.start == next => piece,
                _ => self.read(self.task(resources, next..end_of(pieces.len())), parts())?,
            };
            climb(&mut rungs.lock(), &piece);
            next = piece.range.end;
            pieces.push(if keeps { piece } else { emptied(piece) });
            Ok(())
        })?;
        pieces.retain(|piece| piece.rows > 0);
        (self.rungs, self.pieces) = (rungs.into_inner(), pieces);
        Ok(())
    }

    /// Reads pieces again until each has every column on the same rung.
    fn agree(&mut self, resources: &Resources, keeps: bool) -> Result<()> {
        loop {
            let is_stale = |piece: &Piece| !piece.parts.iter().map(|it| &it.rung).eq(&self.rungs);
            let stale: Vec<usize> =
                (0..self.pieces.len()).filter(|&at| is_stale(&self.pieces[at])).collect();
            if stale.is_empty() {
                return Ok(());
            }
            for &at in &stale {
                let parts = self.pieces[at].parts.iter_mut().zip(&self.rungs);
                parts
                    .filter(|(part, rung)| part.rung != **rung)
                    .for_each(|(part, &rung)| *part = Part::at(rung));
            }
            let fresh = gathered(resources, stale.len(), |at| {
                let piece = self.again(resources, stale[at])?;
                Ok(if keeps { piece } else { emptied(piece) })
            })?;
            for (at, piece) in stale.into_iter().zip(fresh) {
                climb(&mut self.rungs, &piece);
                self.pieces[at] = piece;
            }
        }
    }

    /// A piece with all its values.
    fn again(&self, resources: &Resources, at: usize) -> Result<Piece> {
        let old = &self.pieces[at];
        let piece = self.read(self.task(resources, old.range.clone()), old.parts.clone())?;
        if (&piece.range, piece.rows) == (&old.range, old.rows) {
            Ok(piece)
        } else {
            Err(changed())
        }
    }

    /// Settles the type of each column, and notes what the user should know of them.
    fn settle(&mut self, resources: &Resources, keeps: bool) -> Result<SchemaRef> {
        self.first_pass(resources, keeps)?;
        self.agree(resources, keeps)?;
        let Layout { rules, columns, source, least_cells, .. } = &self.layout;
        let mut fields = Vec::new();
        for (at, column) in columns.iter().enumerate() {
            let (name, reading) = (&column.name, rules.ladder[self.rungs[at]]);
            let mut found = Findings::default();
            self.pieces.iter().for_each(|piece| found.add(&piece.parts[at].findings));
            self.notes.on_column(name, reading, column.expected, &found);
            if let Some(Sighting { at: place, text }) =
                found.doubtful.filter(|_| !found.refutes_rival)
            {
                if let Reading::Real(_) = reading {
                    let message = format!(
                        "has `{text}` in `{name}`, whose mark may stand before decimals or between thousands"
                    );
                    let help = "name the decimal mark, with `decimal: \".\"` or `decimal: \",\"`";
                    return Err(Flaw::at(place, message, help).explained(source));
                }
                let message =
                    format!("has `{text}`, whose day or month may come first, so `{name}` is text");
                self.notes.add("dates-kept-as-text", place, message, DATES_HELP);
                self.rungs[at] = rules.rung(Reading::Text);
            }
            if !(column.is_trailing && reading == Reading::Empty && at > 0) {
                fields.push(Field::new(name, rules.ladder[self.rungs[at]].data_type(), true));
            }
        }
        if let Some((place, cells)) = self.pieces.iter().find_map(|piece| piece.short) {
            let message = format!(
                "has {} of {least_cells}; the rest are missing, there and in any later row like it",
                counted(cells, "cell")
            );
            let help = "if it is no row of the table, leave it out with `footer` or `comment`";
            self.notes.add("short-rows", place, message, help);
        }
        self.agree(resources, keeps)?;
        self.scratch = Scratch::default();
        Ok(Arc::clone(self.schema.insert(Arc::new(Schema::new(fields)))))
    }
}

fn climb(rungs: &mut [usize], piece: &Piece) {
    rungs.iter_mut().zip(&piece.parts).for_each(|(rung, part)| *rung = part.rung.max(*rung));
}

fn emptied(mut piece: Piece) -> Piece {
    piece.parts.iter_mut().for_each(|part| part.values = None);
    piece
}

fn changed() -> Error {
    Error::unreadable("it changed while it was being read")
}

fn batch(resources: &Resources, schema: &SchemaRef, piece: Piece) -> Result<RecordBatch> {
    let columns = piece.parts.into_iter().filter_map(|part| part.values);
    Table::batch(resources, schema, columns.take(schema.fields().len()).collect(), piece.rows)
}

impl Reader for Text {
    fn schema(&mut self, cx: &Context<'_>) -> Result<SchemaRef> {
        self.schema.clone().map_or_else(|| self.settle(cx, false), Ok)
    }

    fn next(&mut self, cx: &Context<'_>, bytes: usize) -> Result<Vec<RecordBatch>> {
        let (schema, first, mut total) = (self.schema(cx)?, self.given, 0);
        while total < bytes && self.given < self.pieces.len() {
            total += self.pieces[self.given].parts.iter().map(|part| part.bytes).sum::<usize>();
            self.given += 1;
        }
        gathered(cx, self.given - first, |at| match self.again(cx, first + at)? {
            piece if piece.parts.iter().map(|it| &it.rung).eq(&self.rungs) => {
                batch(cx, &schema, piece)
            }
            _ => Err(changed()),
        })
    }

    fn whole(&mut self, cx: &Context<'_>) -> Result<Table> {
        let schema = self.settle(cx, true)?;
        let batches = self.pieces.drain(..).map(|piece| batch(cx, &schema, piece));
        Table::new(cx, Arc::clone(&schema), batches.collect::<Result<Vec<_>>>()?)
    }

    fn warnings(&mut self) -> Result<Vec<Warning>> {
        self.notes.explained(&self.layout.source)
    }
}
