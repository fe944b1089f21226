//! Who reads and who writes each file of a run. No file is both, and none has two writers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tidemill_expr::Name;
use tidemill_graph::Diagnostic;

use crate::run::{Address, Site};
use crate::{Error, Facts, Result, Watched};

const NULL_DEVICE: &str = "/dev/null";

#[derive(Default)]
pub(crate) struct Claims {
    /// By real path in lower case, since some disks do not tell letter cases apart.
    files: Mutex<HashMap<String, Vec<Use>>>,
    written: Mutex<BTreeSet<PathBuf>>,
    /// The real path of each folder that has been met.
    folders: Mutex<HashMap<PathBuf, PathBuf>>,
    pipes: AtomicBool,
    cut_off: AtomicBool,
    /// The node that streams each pipe.
    listeners: Mutex<HashMap<PathBuf, Address>>,
    /// For each file that is unfinished, its name until then, and what to say if it stays so.
    partial: Mutex<BTreeMap<PathBuf, (PathBuf, Diagnostic)>>,
    /// Told of each output.
    watched: Option<Watched>,
}

struct Use {
    real: PathBuf,
    /// `None` if the file is read.
    claim: Option<Claim>,
}

/// One firing's wish to write a file.
pub(crate) struct Claim {
    /// The same firing may claim a file again: before the run, in it, and when it is retried.
    pub(crate) firing: Address,
    pub(crate) node: Name,
    pub(crate) facts: Option<Arc<Facts>>,
}

impl Claim {
    pub(super) fn of(site: Site<'_>, firing: u64, facts: Option<&Arc<Facts>>) -> Self {
        let node = site.wired().node.name.clone();
        Claim { firing: site.address(firing), node, facts: facts.cloned() }
    }
}

impl Claims {
    pub(crate) fn new(watched: Option<Watched>) -> Self {
        Claims { watched, ..Claims::default() }
    }

    pub(crate) fn read(&self, path: &Path) -> Result<()> {
        // Standard input is not standard output, though `-` names both.
        let real = self.identify(path);
        if real.as_os_str() == "-" {
            return Ok(());
        }
        self.enter(path, &real, None)
    }

    pub(super) fn read_pipe(&self, path: &Path, node: Address) -> Result<()> {
        if *self.listeners.lock().entry(path.to_owned()).or_insert_with(|| node.clone()) == node {
            return Ok(());
        }
        let message = format!("`{}` is a pipe, and another node reads it", path.display());
        Err(Error::coded("pipe-twice", message).help("read it once, and give that node two edges"))
    }

    /// Returns the file to replace, with links followed.
    pub(crate) fn write(&self, path: &Path, claim: Claim) -> Result<PathBuf> {
        let real = self.identify(path);
        // Nothing is lost by sending many tokens to the null device.
        if real != Path::new(NULL_DEVICE) {
            self.enter(path, &real, Some(claim))?;
            self.watched.iter().for_each(|watched| watched.add_output(&real));
        }
        Ok(real)
    }

    pub(crate) fn reserve_standard_output(&self, claim: Claim) -> Result<()> {
        self.enter("-".as_ref(), "-".as_ref(), Some(claim))
    }

    fn enter(&self, path: &Path, real: &Path, claim: Option<Claim>) -> Result<()> {
        let mut files = self.files.lock();
        let alike = files.entry(real.to_string_lossy().to_lowercase()).or_default();
        let Some(earlier) = alike.iter().find(|earlier| is_same(&earlier.real, real)) else {
            alike.push(Use { real: real.to_owned(), claim });
            return Ok(());
        };
        match (&earlier.claim, &claim) {
            (None, None) => Ok(()),
            (Some(first), Some(second))
                if (&first.firing, &first.node) == (&second.firing, &second.node) =>
            {
                Ok(())
            }
            (Some(first), Some(second)) => Err(twice(path, first, second)),
            _ => Err(both(path)),
        }
    }

    pub(crate) fn note_written(&self, real: PathBuf) {
        self.written.lock().insert(real);
    }

    pub(super) fn note_partial(&self, real: &Path, partial: &Path, warning: Diagnostic) {
        self.partial.lock().insert(real.to_owned(), (partial.to_owned(), warning));
    }

    pub(super) fn forget_partial(&self, real: &Path) -> Option<PathBuf> {
        self.partial.lock().remove(real).map(|(partial, _)| partial)
    }

    pub(crate) fn remove_unfinished(&self) {
        self.partial.lock().retain(|_, (partial, _)| std::fs::remove_file(partial).is_err());
    }

    /// A warning for each file that was begun and not finished.
    pub(crate) fn unfinished(&self) -> Vec<Diagnostic> {
        self.partial.lock().values().map(|(_, warning)| warning.clone()).collect()
    }

    pub(crate) fn into_written(self) -> Vec<PathBuf> {
        self.written.into_inner().into_iter().collect()
    }

    /// Whether the run uses a pipe or a device, so that no firing can be done over.
    pub(crate) fn has_pipes(&self) -> bool {
        self.pipes.load(Ordering::Relaxed)
    }

    pub(super) fn note_cut_off(&self) {
        self.cut_off.store(true, Ordering::Relaxed);
    }

    /// Whether the reader of a piped output has had all it wants, so that input is left on purpose.
    pub(crate) fn is_cut_off(&self) -> bool {
        self.cut_off.load(Ordering::Relaxed)
    }

    /// The one name of a file. For most that takes one question to the system.
    fn identify(&self, path: &Path) -> PathBuf {
        let kind = path.symlink_metadata().ok();
        let is_link = kind.as_ref().is_some_and(Metadata::is_symlink);
        let kind = if is_link { path.metadata().ok() } else { kind };
        if path.as_os_str() == "-" || kind.is_some_and(|kind| !kind.is_file() && !kind.is_dir()) {
            self.pipes.fetch_or(path != Path::new(NULL_DEVICE), Ordering::Relaxed);
            return path.to_owned();
        }
        let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| !is_link) else {
            return real_path(path);
        };
        let mut folders = self.folders.lock();
        let real = folders.entry(folder.to_owned()).or_insert_with(|| real_path(folder)).join(name);
        // A folder that is yet to be made hides what lies behind its `..`.
        if path.components().any(|part| part == Component::ParentDir) && real.is_symlink() {
            return real_path(&real);
        }
        real
    }
}

fn both(path: &Path) -> Error {
    let message = format!("`{}` is an input of this run, and would be overwritten", path.display());
    Error::coded("output-is-input", message).help("write to another folder, or under another name")
}

fn twice(path: &Path, first: &Claim, second: &Claim) -> Error {
    let describe = |claim: &Claim| match &claim.facts {
        _ if claim.firing.is_empty() => claim.node.to_string(),
        _ if first.node != second.node => format!("`{}`", claim.node),
        Some(facts) => facts.to_string(),
        None => format!("token {}", claim.firing[claim.firing.len() - 1]),
    };
    let file = match path.to_str() {
        Some("-") => "standard output".to_owned(),
        _ => format!("`{}`", path.display()),
    };
    let (one, other) = (describe(first), describe(second));
    let message = format!("{file} would be written twice, for {one} and for {other}");
    let differs = |fact: &&str| match (&first.facts, &second.facts) {
        (Some(first), Some(second)) => first.for_path(fact) != second.for_path(fact),
        _ => false,
    };
    let keys = first.facts.iter().flat_map(|facts| &facts.keys).map(|(key, _)| &**key);
    let help = match keys.chain(["stem", "page", "ext", "subdir"]).find(differs) {
        fact if first.node == second.node => {
            format!("put `{{{}}}` in the path", fact.unwrap_or("index"))
        }
        _ => "give each a path of its own".to_owned(),
    };
    Error::coded("output-twice", message).help(help)
}

/// The path with no link or `..` in it, whether it exists yet or not.
pub(super) fn real_path(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut parts = path.components();
    match (parts.next_back(), parts.as_path()) {
        (Some(Component::Normal(name)), folder) => {
            let whole = real_path(folder).join(name);
            whole.canonicalize().unwrap_or(whole)
        }
        (Some(Component::ParentDir), folder) => {
            let folder = real_path(folder);
            folder.parent().unwrap_or(&folder).to_owned()
        }
        (None, _) => Path::new(".").canonicalize().unwrap_or_default(),
        _ => path.to_owned(),
    }
}

/// Whether two real paths, which differ in letter case at most, are one file. Of files that are
/// yet to be made, that is taken to hold where the usual disks have it so.
fn is_same(one: &Path, other: &Path) -> bool {
    one == other
        || one.is_file() && other.is_file() && same_file::is_same_file(one, other).unwrap_or(true)
        || cfg!(any(target_os = "macos", windows)) && !(one.exists() && other.exists())
}
