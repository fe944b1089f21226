//! The files whose change calls for another run.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tidemill_expr::FilePath;

use super::claims::real_path;
use super::{Stamp, pattern};

/// The files and patterns that a check and a run have read, as they were then. Clones share them.
///
/// It asks the file system rather than wait for events, which a network disk does not send.
#[derive(Clone, Default)]
pub struct Watched(Arc<Lists>);

#[derive(Default)]
struct Lists {
    files: Mutex<HashMap<PathBuf, Seen>>,
    patterns: Mutex<HashMap<(PathBuf, std::ffi::OsString), BTreeSet<PathBuf>>>,
    /// The real paths of what the run writes.
    outputs: Mutex<BTreeSet<PathBuf>>,
}

struct Seen {
    stamp: Stamp,
    /// A file that had only just been written counts as changed at this time, as a further write
    /// until then may leave no trace.
    doubt: Option<Instant>,
}

impl Watched {
    /// Adds a file that is about to be read. It need not exist.
    pub fn add(&self, path: &Path) {
        self.0.files.lock().entry(path.to_owned()).or_insert_with(|| {
            let stamp = Stamp::of(path);
            Seen { stamp, doubt: stamp.blind_for().map(|time| Instant::now() + time) }
        });
    }

    /// Adds a pattern and the files that match it.
    pub(crate) fn add_pattern(&self, pattern: &FilePath) {
        let pattern = super::expand_home(pattern.clone());
        let name = (pattern.base.to_path_buf(), pattern.written.as_os_str().to_owned());
        self.0.patterns.lock().entry(name).or_insert_with(|| {
            let found = matches(&pattern);
            found.iter().for_each(|path| self.add(path));
            found
        });
    }

    pub(crate) fn add_output(&self, real: &Path) {
        self.0.outputs.lock().insert(real.to_owned());
    }

    /// Whether anything has changed since it was added, or since the last call. What the run itself
    /// writes does not count.
    pub fn take_change(&self) -> bool {
        let mut changed = Vec::new();
        for ((base, written), known) in self.0.patterns.lock().iter_mut() {
            let found = matches(&FilePath::new(base, written));
            changed.extend(found.symmetric_difference(known).cloned());
            *known = found;
        }
        for (path, seen) in self.0.files.lock().iter_mut() {
            let stamp = Stamp::of(path);
            if stamp != seen.stamp || seen.doubt.is_some_and(|until| until <= Instant::now()) {
                *seen = Seen { stamp, doubt: None };
                changed.push(path.clone());
            }
        }
        changed.iter().any(|path| !self.is_own(&real_path(path)))
    }

    /// Whether it is an output, lies in one, is a folder on the way to one, or is an unfinished one.
    fn is_own(&self, real: &Path) -> bool {
        let outputs = self.0.outputs.lock();
        let finished = real.with_extension("");
        let is_partial = real.extension().is_some_and(|extension| extension == "partial")
            && (outputs.contains(&finished) || outputs.contains(&finished.with_extension("")));
        let next = outputs.range(real.to_owned()..).next();
        is_partial
            || real.ancestors().any(|path| outputs.contains(path))
            || real.is_dir() && next.is_some_and(|output| output.starts_with(real))
    }
}

fn matches(pattern: &FilePath) -> BTreeSet<PathBuf> {
    let found = pattern::expand(pattern).map(|(paths, _)| paths).unwrap_or_default();
    found.iter().map(FilePath::resolve).collect()
}
