//! Files to read.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Deref;

use tidemill_expr::FilePath;
use tidemill_graph::ParameterKind;

use super::pattern;
use crate::{Argument, Error, Facts, Given, Reservation, Resources, Result};

/// A parameter that names files by a path or a pattern. There is at least one, they are in
/// natural order, and the run will write to none of them.
pub struct InputFiles(Vec<Facts>);

/// As [`InputFiles`], but folders match too.
pub struct InputPaths(Vec<Facts>);

impl Argument for InputFiles {
    fn kind() -> ParameterKind {
        ParameterKind::Input
    }

    fn read(given: Given<'_>) -> Result<Self> {
        list(given, |path| !path.resolve().is_dir()).map(InputFiles)
    }
}

impl Argument for InputPaths {
    fn kind() -> ParameterKind {
        ParameterKind::Input
    }

    fn read(given: Given<'_>) -> Result<Self> {
        list(given, |_| true).map(InputPaths)
    }
}

impl Deref for InputFiles {
    type Target = [Facts];

    fn deref(&self) -> &[Facts] {
        &self.0
    }
}

impl Deref for InputPaths {
    type Target = [Facts];

    fn deref(&self) -> &[Facts] {
        &self.0
    }
}

fn list(given: Given<'_>, wanted: fn(&FilePath) -> bool) -> Result<Vec<Facts>> {
    let pattern = super::expand_home(given.path()?);
    given.setup.reads.pattern(&pattern);
    let files = matching(&pattern, wanted)?;
    if files.is_empty() {
        return Err(no_match(&pattern));
    }
    for file in &files {
        let path = file.path.resolve();
        given.setup.site.run.claims.read(&path)?;
        given.setup.reads.file(&path);
    }
    Ok(files)
}

pub(super) fn matching(pattern: &FilePath, wanted: fn(&FilePath) -> bool) -> Result<Vec<Facts>> {
    let (paths, root) =
        if pattern.is_standard() { (vec![pattern.clone()], 0) } else { pattern::expand(pattern)? };
    Ok(paths.into_iter().filter(wanted).map(|path| Facts { root, ..Facts::of(path) }).collect())
}

pub(super) fn no_match(pattern: &FilePath) -> Error {
    let path = pattern.resolve();
    if path.is_dir() {
        let help = format!("name the files in it, as in `{}`", pattern.written.join("*").display());
        return Error::missing(format!("`{}` is a folder", path.display())).help(help);
    }
    let error = Error::missing(format!("no file matches `{}`", path.display()));
    if pattern.base.as_os_str().is_empty() || pattern.written.is_absolute() {
        return error;
    }
    error.help("a path in a graph is relative to the graph's file; one given with `--set` is not")
}

/// An input that can be read in any order. A pipe is held in memory for that.
pub struct InputFile(Opened);

enum Opened {
    File(File),
    Held { bytes: Cursor<Vec<u8>>, _memory: Vec<Reservation> },
}

impl InputFile {
    /// Opens a file, or reads a pipe to its end. A failure leaves a hole.
    pub fn open(resources: &Resources, path: &FilePath) -> Result<Self> {
        if path.is_standard() {
            return Self::hold(resources, io::stdin().lock());
        }
        let file = File::open(path.resolve()).map_err(Error::unreadable)?;
        if file.metadata().map_err(Error::unreadable)?.is_file() {
            Ok(InputFile(Opened::File(file)))
        } else {
            Self::hold(resources, file)
        }
    }

    /// Opens a file to look at its header. A pipe gives `None`, as it can be read only once.
    pub fn peek(path: &FilePath) -> Option<File> {
        let resolved = path.resolve();
        (!path.is_standard() && resolved.is_file()).then(|| File::open(resolved).ok())?
    }

    /// Whether it came from a pipe, which [`peek`](Self::peek) could not look at.
    pub fn is_pipe(&self) -> bool {
        matches!(self.0, Opened::Held { .. })
    }

    fn hold(resources: &Resources, mut pipe: impl Read) -> Result<Self> {
        const STEP: usize = 1 << 20;
        let (mut bytes, mut memory) = (Vec::new(), Vec::new());
        loop {
            resources.keep_going()?;
            memory.push(resources.reserve(STEP)?);
            let read = pipe.by_ref().take(STEP as u64).read_to_end(&mut bytes);
            if read.map_err(Error::unreadable)? < STEP {
                return Ok(InputFile(Opened::Held { bytes: Cursor::new(bytes), _memory: memory }));
            }
        }
    }
}

impl Read for InputFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Opened::File(file) => file.read(buffer),
            Opened::Held { bytes, .. } => bytes.read(buffer),
        }
    }
}

impl Seek for InputFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        match &mut self.0 {
            Opened::File(file) => file.seek(position),
            Opened::Held { bytes, .. } => bytes.seek(position),
        }
    }
}
