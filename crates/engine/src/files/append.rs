//! Files that grow for as long as a stream lasts.
//!
//! Such a file is written as `NAME.partial` and renamed when it is complete, so however a run
//! ends, even by `kill -9`, what it had written is there and cannot be taken for the whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tidemill_graph::{Bound, Diagnostic, ParameterKind};

use super::output::{create_new, in_place, replaced};
use super::{Claim, Destination, InputPath};
use crate::run::{Site, actor_name};
use crate::{Argument, Context, Error, Facts, Given, Result, Setup};

/// A parameter that names a file to which an actor with state appends its tokens.
///
/// The path may insert the facts of the [`InputPath`] that the stream comes from. Failing that, it
/// inserts those of the tokens, and so changes when they do.
#[derive(Clone)]
pub struct StreamDestination {
    destination: Destination,
    fixed: Option<PathBuf>,
}

impl Argument for StreamDestination {
    fn kind() -> ParameterKind {
        Destination::kind()
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let destination = Destination::unclaimed(given)?;
        let fixed = if destination.is_constant() {
            Some(destination.path_for(None, None)?)
        } else {
            let facts = source_of(given.setup.site).filter(|_| !destination.names_keys());
            facts.map(|facts| destination.path_for(None, Some(&facts))).transpose()?
        };
        Ok(StreamDestination { destination, fixed })
    }
}

/// The one file that is read by the nearest node upstream to read any, first inputs first.
fn source_of(site: Site<'_>) -> Option<Facts> {
    let wiring = &site.scope.wiring;
    let (mut waiting, mut seen) = (vec![site.node], vec![false; wiring.nodes.len()]);
    while let Some(node) = waiting.pop() {
        let wired = &wiring.nodes[node];
        let Some(actor) = actor_name(wired).filter(|_| !seen[node]) else { continue };
        seen[node] = true;
        let parameters = &site.run.registry.definition(actor).declaration.parameters;
        if let Some(place) = parameters.iter().position(|it| it.kind == ParameterKind::Input) {
            let Bound::Constant(path) = &wired.arguments.0[place] else { return None };
            let path =
                InputPath::from_value(path.clone()).filter(|_| parameters[place].structural)?;
            return match path.facts() {
                Err(error) if error.is_missing() => Some(path.given_facts()),
                found => found.ok(),
            };
        }
        waiting.extend(wired.inputs.iter().flatten().rev().map(|&link| wiring.links[link].from.0));
    }
    None
}

impl StreamDestination {
    /// The path, unless it depends on the tokens.
    pub fn fixed(&self) -> Option<&Path> {
        self.fixed.as_deref()
    }

    /// The path for the tokens that are firing.
    pub fn path(&self, cx: &Context<'_>) -> Result<PathBuf> {
        self.fixed.clone().map_or_else(|| self.destination.path_for(None, cx.facts()), Ok)
    }

    /// Claims the fixed path, or one that is made from it, before the run writes anything.
    pub fn claim(&self, setup: &Setup<'_>, path: &Path) -> Result<()> {
        let real = setup.site.run.claims.write(path, Claim::of(setup.site, 0, None))?;
        replaced(&real).map(drop).map_err(|error| cannot_write(path, error))
    }

    /// Starts the file at [`path`](Self::path), or at one that is made from it.
    pub fn create(&self, cx: &Context<'_>, path: &Path) -> Result<GrowingFile> {
        let firing = if self.fixed.is_some() { 0 } else { cx.firings.start };
        let real = cx.site.run.claims.write(path, Claim::of(cx.site, firing, cx.facts))?;
        let opened =
            replaced(&real).and_then(|old| match in_place(&real, old.as_ref())? {
                Some(file) if file.is_terminal() => Err(Error::new("it is a terminal")
                    .help("pipe it into another program, or name a file")),
                Some(file) => Ok((file, None)),
                None => {
                    let (file, partial) = create_partial(cx.site, &real)?;
                    if let Some(old) = old {
                        // Some file systems have no permissions to keep.
                        let _ = file.set_permissions(old.permissions());
                    }
                    Ok((file, Some(partial)))
                }
            });
        let (file, partial) = opened.map_err(|error| cannot_write(path, error))?;
        Ok(GrowingFile {
            is_rewritable: partial.is_some() || is_fresh(&file),
            file: BufWriter::with_capacity(32 << 10, file),
            path: path.to_owned(),
            real,
            partial,
            is_wanted: true,
        })
    }
}

/// What an earlier run left may be a recording, so it stays, and this one gets a number.
fn create_partial(site: Site<'_>, real: &Path) -> io::Result<(File, PathBuf)> {
    // The run is doing this part over, with less beside it.
    if let Some(abandoned) = site.run.claims.forget_partial(real) {
        fs::remove_file(abandoned)?;
    }
    let mut partial = real.with_added_extension("partial");
    let mut number = 1u64;
    let file = loop {
        match create_new(&partial) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            created => break created?,
        }
        partial = real.with_added_extension(format!("{number}.partial"));
    };
    let message = format!("what `{}` had written is kept as `{}`", site.name(), partial.display());
    let warning = site.point(Diagnostic::warning("partial-output", message), String::new());
    site.run.claims.note_partial(real, &partial, warning);
    Ok((file, partial))
}

/// Whether standard output leads to the start of a file of its own, as after `>` but not `>>`.
#[cfg(unix)]
fn is_fresh(file: &File) -> bool {
    use rustix::fs::{OFlags, fcntl_getfl};
    file.metadata().is_ok_and(|kind| kind.is_file() && kind.len() == 0)
        && fcntl_getfl(file).is_ok_and(|flags| !flags.contains(OFlags::APPEND))
}

#[cfg(not(unix))]
fn is_fresh(_: &File) -> bool {
    false
}

fn cannot_write(path: &Path, error: impl Into<Error>) -> Error {
    error.into().context(match path.to_str() {
        Some("-") => "cannot write to standard output".to_owned(),
        _ => format!("cannot write `{}`", path.display()),
    })
}

/// An output that is being appended to. If it is dropped before it is finished, it stays as
/// `NAME.partial`, and the user is told.
pub struct GrowingFile {
    file: BufWriter<File>,
    path: PathBuf,
    real: PathBuf,
    /// `None` for what is written in place.
    partial: Option<PathBuf>,
    is_rewritable: bool,
    is_wanted: bool,
}

impl GrowingFile {
    /// Adds bytes. A pipe gets them at once.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        let mut written = self.file.write_all(bytes);
        if !self.is_rewritable {
            written = written.and_then(|()| self.file.flush());
        }
        self.judge(written)
    }

    /// Whether anyone still reads it. Once the far end of a pipe has closed, the writer should
    /// end, and that is no error.
    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// Whether [`rewrite_start`](Self::rewrite_start) will work, which on a pipe it cannot.
    pub fn is_rewritable(&self) -> bool {
        self.is_rewritable
    }

    /// Replaces its first bytes, for a header that holds a length.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        let file = &mut self.file;
        let written = file.rewind().and_then(|()| file.write_all(bytes));
        let written = written.and_then(|()| file.seek(SeekFrom::End(0)).map(drop));
        self.judge(written)
    }

    /// Gives it its name.
    pub fn finish(&mut self, cx: &Context<'_>) -> Result<()> {
        let mut written = self.file.flush();
        if let Some(partial) = &self.partial {
            written = written.and_then(|()| fs::rename(partial, &self.real));
        }
        self.judge(written)?;
        if !self.is_wanted {
            cx.site.run.claims.note_cut_off();
        }
        cx.site.run.claims.forget_partial(&self.real);
        cx.site.run.claims.note_written(self.real.clone());
        Ok(())
    }

    fn judge(&mut self, outcome: io::Result<()>) -> Result<()> {
        match outcome {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.is_wanted = false,
            outcome => outcome.map_err(|error| cannot_write(&self.path, error))?,
        }
        Ok(())
    }
}
