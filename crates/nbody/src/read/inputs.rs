//! The files of one node.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tidemill_engine::{Context, Error, Facts, Resources, Result, Setup};
use tidemill_table::stack::with_file;
use tidemill_table::{Files, Table, gathered};

use super::warnings::{self, Warn};
use crate::input::{Options, Simulation};

pub struct Inputs {
    pub files: Files,
    /// For each, the file beside it that would have its masses.
    companions: Vec<Option<Facts>>,
    /// Of the column of paths.
    title: Option<String>,
    options: Options,
}

impl Inputs {
    pub fn new(
        setup: &Setup<'_>,
        files: Files,
        title: Option<Arc<str>>,
        wants_masses: bool,
        options: Options,
    ) -> Result<Self> {
        let names = options.names.as_deref().unwrap_or_default();
        if let Some(at) = (0..names.len()).find(|&at| names[..at].contains(&names[at])) {
            return Err(Error::coded("bad-argument", format!("`names` has `{}` twice", names[at])));
        }
        let companion = |file| if wants_masses { companion_of(setup, file) } else { Ok(None) };
        let companions = files.iter().map(companion).collect::<Result<_>>()?;
        let title = files.title(title.as_deref()).map(String::from);
        Ok(Inputs { files, companions, title, options })
    }

    /// Lists the frames of each file, or says why that one cannot be read.
    pub fn open(&self, resources: &Resources, warn: Warn<'_>) -> Result<Vec<Result<Simulation>>> {
        let mut opened = gathered(resources, self.files.len(), |at| {
            let companion = self.companions[at].as_ref();
            match Simulation::open(resources, &self.files[at], companion, &self.options) {
                Err(error) if !error.is_unreadable() => Err(error),
                own => Ok(own),
            }
        })?;
        if opened.iter().all(|own| own.as_ref().is_ok_and(Simulation::is_just_begun)) {
            let error = Error::unreadable("it ends before its first frame is complete")
                .help("it is still being written, or was cut short");
            opened.iter_mut().for_each(|own| *own = Err(error.clone()));
        }
        warnings::report(&self.files, &opened, warn);
        Ok(opened)
    }

    /// Some rows of the file at this place.
    pub fn read(
        &self,
        cx: &Context<'_>,
        at: usize,
        own: &Simulation,
        rows: Range<u64>,
    ) -> Result<Table> {
        let table = own.read(cx, rows)?;
        if own.has_overflow.load(Ordering::Relaxed) {
            let message = "met numbers that were written as asterisks, and left them missing";
            cx.warn("overflow", message, "give them wider fields in `element.in`");
        }
        self.labelled(cx, at, table)
    }

    /// Those with the column of paths, if there is one.
    pub fn labelled(&self, resources: &Resources, at: usize, table: Table) -> Result<Table> {
        match &self.title {
            Some(title) => with_file(resources, &table, title, &self.files[at]),
            None => Ok(table),
        }
    }
}

/// SyMBA puts `mass.` before the name of its output.
fn companion_of(setup: &Setup<'_>, file: &Facts) -> Result<Option<Facts>> {
    let mut name = OsString::from("mass.");
    name.push(file.path.written.file_name().unwrap_or_default());
    let mut path = file.path.clone();
    path.written = path.written.with_file_name(name).into();
    let place = path.resolve();
    let is_there = place.is_file();
    if file.path.is_standard() || !is_there && place.exists() {
        return Ok(None);
    }
    // The engine then knows that the result depends on it, also on its absence.
    match setup.opener().open(&place) {
        Err(error) if !error.is_unreadable() => Err(error),
        _ => Ok(is_there.then(|| Facts::of(path))),
    }
}
