//! Who reads and who writes each file of a run. No file is both, and none has two writers.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tidemill_expr::Name;

use crate::run::Address;
use crate::{Error, Facts, Result};

#[derive(Default)]
pub(crate) struct Claims {
    /// `None` for a file that is read.
    files: Mutex<HashMap<PathBuf, Option<Claim>>>,
    written: Mutex<BTreeSet<PathBuf>>,
    pipes: AtomicBool,
}

/// One firing's wish to write a file.
pub(crate) struct Claim {
    /// The same firing may claim a file again: before the run, in it, and when it is retried.
    pub(crate) firing: Address,
    pub(crate) node: Name,
    pub(crate) facts: Option<Arc<Facts>>,
}

impl Claims {
    pub(crate) fn read(&self, path: &Path) -> Result<()> {
        // Standard input is not standard output, though `-` names both.
        if self.note_pipe(path) && path.as_os_str() == "-" {
            return Ok(());
        }
        let key = key(&real_path(path));
        match self.files.lock().entry(key).or_insert(None) {
            Some(_) => Err(both(path)),
            None => Ok(()),
        }
    }

    /// Returns the file to replace, with links followed.
    pub(crate) fn write(&self, path: &Path, claim: Claim) -> Result<PathBuf> {
        let real = if self.note_pipe(path) { path.to_owned() } else { real_path(path) };
        // Nothing is lost by sending many tokens to the null device.
        if real == Path::new("/dev/null") {
            return Ok(real);
        }
        match self.files.lock().entry(key(&real)) {
            Entry::Vacant(entry) => drop(entry.insert(Some(claim))),
            Entry::Occupied(entry) => match entry.get() {
                None => return Err(both(path)),
                Some(first) if (&first.firing, &first.node) != (&claim.firing, &claim.node) => {
                    return Err(twice(path, first, &claim));
                }
                Some(_) => {}
            },
        }
        Ok(real)
    }

    pub(crate) fn reserve_standard_output(&self, claim: Claim) {
        self.files.lock().insert("-".into(), Some(claim));
    }

    pub(crate) fn note_written(&self, real: PathBuf) {
        self.written.lock().insert(real);
    }

    pub(crate) fn into_written(self) -> Vec<PathBuf> {
        self.written.into_inner().into_iter().collect()
    }

    /// Whether the run uses a pipe or a device, so that no firing can be done over.
    pub(crate) fn has_pipes(&self) -> bool {
        self.pipes.load(Ordering::Relaxed)
    }

    fn note_pipe(&self, path: &Path) -> bool {
        let special = |file: std::fs::Metadata| !file.is_file() && !file.is_dir();
        let is_pipe = path.as_os_str() == "-" || path.metadata().is_ok_and(special);
        self.pipes.fetch_or(is_pipe, Ordering::Relaxed);
        is_pipe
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
        (Some(first), Some(second)) => first.get(fact) != second.get(fact),
        _ => *fact == "index",
    };
    let help = match ["stem", "page", "ext", "index"].into_iter().find(differs) {
        Some(fact) if first.node == second.node => format!("put `{{{fact}}}` in the path"),
        _ => "give each a path of its own".to_owned(),
    };
    Error::coded("output-twice", message).help(help)
}

/// The one name of a file, whether it exists yet or not.
fn real_path(path: &Path) -> PathBuf {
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

/// The usual file systems of macOS and Windows do not tell letter cases apart.
fn key(real: &Path) -> PathBuf {
    if cfg!(any(target_os = "macos", windows)) {
        real.to_string_lossy().to_lowercase().into()
    } else {
        real.to_owned()
    }
}
