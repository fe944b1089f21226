//! One file or pipe that is read as a stream, and whose header may decide a type.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use tidemill_expr::{FilePath, Value};
use tidemill_graph::ParameterKind;

use super::input::{matching, no_match};
use super::{LiveInput, Reads};
use crate::run::Site;
use crate::{Argument, Error, Facts, Given, Refinement, Registry, Result, Setup};

/// A parameter that names one file, which the actor opens with an [`Opener`]. Mark it
/// `structural`: a [`StreamDestination`](super::StreamDestination) downstream may then insert the
/// file's facts, though small tokens carry none.
pub struct InputPath(FilePath);

impl Argument for InputPath {
    fn kind() -> ParameterKind {
        ParameterKind::Input
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let (input, reads) = (given.convert(Self::from_value)?, given.setup.reads);
        reads.pattern(&input.0);
        if reads.memo.is_some()
            && let Ok(facts) = input.facts()
        {
            reads.file(&facts.path.resolve());
        }
        Ok(input)
    }

    fn from_value(value: Value) -> Option<Self> {
        if let Value::Path(path) = value { Some(InputPath(super::expand_home(path))) } else { None }
    }
}

impl InputPath {
    /// The path as given, whether it exists or not.
    pub fn given(&self) -> PathBuf {
        self.0.resolve()
    }

    /// The file that it names. A pattern must match just one.
    pub fn find(&self) -> Result<PathBuf> {
        Ok(self.facts()?.path.resolve())
    }

    pub(super) fn facts(&self) -> Result<Facts> {
        match matching(&self.0, |path| !path.resolve().is_dir())?.as_slice() {
            [only] => Ok(only.clone()),
            [] => Err(no_match(&self.0)),
            several => {
                let (pattern, count) = (self.given(), several.len());
                let message =
                    format!("it reads one file, but `{}` matches {count}", pattern.display());
                Err(Error::coded("several-inputs", message).help(
                    "put the nodes in `graph Name(file: path) { ... }`, and run that for every \
                     file with `each(PATTERN, Name)`",
                ))
            }
        }
    }

    /// The facts of the path as given, for a reader that completes it.
    pub(super) fn given_facts(&self) -> Facts {
        Facts::of(self.0.clone())
    }
}

/// Opens the inputs of one node.
#[derive(Clone, Copy)]
pub struct Opener<'a> {
    registry: &'a Registry,
    /// `None` until the run.
    site: Option<(Site<'a>, &'a Reads<'a>)>,
}

impl<'a> Refinement<'a> {
    /// Opens files, to look at their headers.
    pub fn opener(&self) -> Opener<'a> {
        Opener { registry: self.catalog.registry, site: None }
    }
}

impl<'a> Setup<'a> {
    /// Opens files, to which the run will then not write. Each path that it is asked for counts as
    /// an input of the node, also one that does not exist.
    pub fn opener(&self) -> Opener<'a> {
        Opener { registry: &self.site.run.registry, site: Some((self.site, self.reads)) }
    }
}

impl Opener<'_> {
    /// Opens a file, a pipe or `-`. Nothing is read yet.
    pub fn open(&self, path: &Path) -> Result<Input> {
        self.registry.watched.iter().for_each(|watched| watched.add(path));
        if let Some((site, reads)) = self.site {
            site.run.claims.read(path)?;
            reads.file(path);
        }
        let refusal = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => Error::missing(format!("there is no file `{}`", path.display())),
            _ => Error::unreadable(format!("cannot open `{}`: {error}", path.display())),
        };
        if path.as_os_str() == "-" || !path.metadata().map_err(refusal)?.is_file() {
            if let Some((site, _)) = self.site {
                site.run.claims.read_pipe(path, site.address(0))?;
            }
            return Ok(Input::Live(self.registry.pipes.open(path, self.site.is_some())));
        }
        let file = File::open(path).map_err(refusal)?;
        Ok(Input::Stored(StoredInput { len: file.metadata().map_err(refusal)?.len(), file }))
    }
}

/// An open input.
pub enum Input {
    /// A regular file.
    Stored(StoredInput),
    /// A pipe, a device or standard input.
    Live(LiveInput),
}

impl Input {
    /// Fills `bytes` from a header, and says whether the input is long enough for that. A pipe is
    /// waited for, and keeps all that it has given.
    pub fn peek(&self, position: u64, bytes: &mut [u8]) -> Result<bool> {
        match self {
            Input::Stored(file) => match file.read_at(position, bytes) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
                read => read.map(|()| true).map_err(Error::unreadable),
            },
            Input::Live(pipe) => pipe.peek(position, bytes),
        }
    }

    /// Its length in bytes, unless it is a pipe.
    pub fn size(&self) -> Option<u64> {
        if let Input::Stored(file) = self { Some(file.size()) } else { None }
    }
}

/// A regular file, which any number of threads can read at once.
pub struct StoredInput {
    pub(super) file: File,
    pub(super) len: u64,
}

impl StoredInput {
    /// Its length in bytes when it was opened.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Fills `bytes` with those from `position` on.
    #[cfg(unix)]
    pub fn read_at(&self, position: u64, bytes: &mut [u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(&self.file, bytes, position)
    }

    /// Fills `bytes` with those from `position` on.
    #[cfg(windows)]
    pub fn read_at(&self, mut position: u64, mut bytes: &mut [u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match std::os::windows::fs::FileExt::seek_read(&self.file, bytes, position)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => (position, bytes) = (position + read as u64, &mut bytes[read..]),
            }
        }
        Ok(())
    }
}
