//! Files to write, each of which appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tidemill_expr::{ExprKind, Piece, Value};
use tidemill_graph::ParameterKind;

use super::Claim;
use crate::actor::Closure;
use crate::run::Site;
use crate::{Argument, Context, Error, Facts, Given, Result};

/// A parameter that names a file for each token, by a path that may insert the token's facts.
/// An actor that has one is fired for one token at a time.
#[derive(Clone)]
pub struct Destination(Arc<Closure>);

impl Argument for Destination {
    fn kind() -> ParameterKind {
        ParameterKind::Output(Facts::NAMES)
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let destination = Destination::unclaimed(given)?;
        given.setup.destinations.borrow_mut().push(destination.clone());
        Ok(destination)
    }
}

impl Destination {
    /// One that the engine does not claim for each token.
    pub(super) fn unclaimed(given: Given<'_>) -> Result<Self> {
        Ok(Destination(Arc::new(given.closure()?)))
    }

    /// The path for the token that is firing.
    pub fn path(&self, cx: &Context<'_>) -> Result<PathBuf> {
        self.path_for(Some(cx.firings.start), cx.facts())
    }

    /// Writes the file of the token that is firing. It appears only if `contents` succeeds.
    pub fn write(
        &self,
        cx: &Context<'_>,
        contents: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let real = self.claim(cx.site, cx.firings.start, cx.facts)?;
        let path = self.path(cx)?;
        let written = write_whole(&real, |file| contents(file).and_then(|()| cx.keep_going()));
        written.map_err(|error| error.context(format!("cannot write `{}`", path.display())))?;
        cx.site.run.claims.note_written(real);
        Ok(())
    }

    /// Whether its path is the same for every token.
    pub(crate) fn is_constant(&self) -> bool {
        self.0.open_names().next().is_none()
    }

    /// Whether its path inserts a group key.
    pub(super) fn names_keys(&self) -> bool {
        self.0.open_names().any(|name| !Facts::NAMES.contains(&&*name))
    }

    pub(crate) fn claim(
        &self,
        site: Site<'_>,
        firing: u64,
        facts: Option<&Arc<Facts>>,
    ) -> Result<PathBuf> {
        let path = self.path_for(Some(firing), facts.map(|facts| &**facts))?;
        site.run.claims.write(&path, Claim::of(site, firing, facts))
    }

    /// `firing` is left out for a file of many tokens, which then cannot be numbered by it.
    pub(super) fn path_for(&self, firing: Option<u64>, facts: Option<&Facts>) -> Result<PathBuf> {
        let is_counted = |name: &str| name == "index" && firing.is_some();
        let is_known = |name: &str| facts.is_some_and(|facts| facts.get(name).is_some());
        if let Some(fact) = self.0.open_names().find(|name| !is_counted(name) && !is_known(name)) {
            let (cause, help) = match (firing, facts.filter(|facts| facts.has_file())) {
                _ if !Facts::NAMES.contains(&&*fact) => {
                    ("this token has no such key", "write the stream that has the groups")
                }
                (Some(_), _) => ("this token came from no file", "number the files with `{index}`"),
                (None, None) => ("this stream comes from no file", "name the file outright"),
                (None, _) => ("all its tokens go to one file", "name the file by `{stem}`"),
            };
            return Err(Error::new(format!("the path inserts `{fact}`, but {cause}")).help(help));
        }
        if let ExprKind::Text(pieces) = &*self.0.expr.kind
            && let Some(facts) =
                facts.filter(|facts| facts.path.written.iter().any(|part| part == ".."))
            && pieces.iter().skip(1).any(inserts_folders)
        {
            let error =
                Error::new(format!("the `..` in {facts} would lead out of the output folder"));
            return Err(
                error.help("insert `{subdir}`, the folders below those that the pattern names")
            );
        }
        let counted =
            |name: &str| firing?.try_into().ok().filter(|_| name == "index").map(Value::Int);
        let fact = |name: &str| facts.and_then(|facts| facts.for_path(name)).or(counted(name));
        match self.0.evaluate(&fact)? {
            Value::Path(path) => Ok(super::expand_home(path).resolve()),
            other => Err(Error::new(format!("{other} is not a path"))),
        }
    }
}

fn inserts_folders(piece: &Piece) -> bool {
    let Piece::Insert { value, .. } = piece else { return false };
    value.free_names().iter().any(|(name, _)| ["path", "dir"].contains(&&**name))
}

/// Writes a file whole or not at all: beside `path`, and then renamed to it. Standard output, a
/// pipe or a device is written in place.
pub fn write_whole(
    path: &Path,
    contents: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    let fill = |file: &mut (dyn Write + Send)| {
        let mut buffered = BufWriter::with_capacity(32 << 10, file);
        contents(&mut buffered)?;
        Ok(buffered.flush()?)
    };
    let existing = replaced(path)?;
    if let Some(mut file) = in_place(path, existing.as_ref())? {
        return fill(&mut file);
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    // Opened by hand, as the library's own temporary files are private to their owner.
    let mut temporary =
        tempfile::Builder::new().prefix(".tidemill-").make_in(folder, create_new)?;
    if let Some(old) = existing {
        // Some file systems have no permissions to keep.
        let _ = temporary.as_file().set_permissions(old.permissions());
    }
    fill(temporary.as_file_mut())?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// What is at `path` now, unless it must not be written to.
pub(super) fn replaced(path: &Path) -> Result<Option<Metadata>> {
    match path.metadata().ok().filter(|_| path.as_os_str() != "-") {
        Some(old) if old.is_dir() => Err(Error::new("it is a folder")),
        Some(old) if old.permissions().readonly() => Err(Error::new("it is read-only")),
        existing => Ok(existing),
    }
}

/// Opens standard output, a pipe or a device. A regular file gives `None`.
pub(super) fn in_place(path: &Path, existing: Option<&Metadata>) -> io::Result<Option<File>> {
    if path.as_os_str() == "-" {
        // As a file, since the standard library's own would look for line ends in it.
        return same_file::Handle::stdout()?.as_file().try_clone().map(Some);
    }
    existing
        .filter(|old| !old.is_file())
        .map(|_| File::options().write(true).open(path))
        .transpose()
}

/// Makes a file that does not exist, and its folders if need be.
pub(super) fn create_new(path: &Path) -> io::Result<File> {
    match (File::create_new(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| File::create_new(path))
        }
        (created, _) => created,
    }
}
