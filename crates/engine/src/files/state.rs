//! The state of the files that a node reads.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tidemill_expr::FilePath;

use super::{StoredInput, pattern};
use crate::run::Run;
use crate::values::{Key, Memo, key_of};
use crate::{Resources, Result};

/// Two writes this close together may get the same time: on most disks, and on the coarsest.
const FINE_TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_secs(2);
/// The piece of a file that one thread hashes.
const BLOCK: u64 = 512 << 10;

/// What the system says of a path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Stamp {
    Absent,
    Folder,
    Pipe,
    File { identity: (u64, u64), size: u64, modified: SystemTime, changed: SystemTime },
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Self {
        match path.metadata() {
            _ if path.as_os_str() == "-" => Stamp::Pipe,
            Ok(kind) if kind.is_file() => {
                let modified = kind.modified().unwrap_or(SystemTime::UNIX_EPOCH);
                let (identity, changed) = inode(&kind).unwrap_or(((0, 0), modified));
                Stamp::File { identity, size: kind.len(), modified, changed }
            }
            Ok(kind) if kind.is_dir() => Stamp::Folder,
            Ok(_) => Stamp::Pipe,
            Err(_) => Stamp::Absent,
        }
    }

    pub(crate) fn size(self) -> u64 {
        if let Stamp::File { size, .. } = self { size } else { 0 }
    }

    /// When the file last changed, and how finely its disk tells that.
    fn change(self) -> Option<(SystemTime, Duration)> {
        let Stamp::File { changed, .. } = self else { return None };
        let nanos = changed.duration_since(SystemTime::UNIX_EPOCH).ok()?.subsec_nanos();
        Some((changed, if nanos.is_multiple_of(10_000_000) { COARSE_TICK } else { FINE_TICK }))
    }

    /// Whether any write from now on must give another stamp. That takes a time of change which no
    /// program can set, and which is well past. Disks with coarse times, such as FAT, keep none.
    pub(crate) fn is_conclusive(self) -> bool {
        let is_past = |changed: SystemTime| changed.elapsed().is_ok_and(|age| age > COARSE_TICK);
        cfg!(unix) && self.change().is_some_and(|(at, tick)| tick == FINE_TICK && is_past(at))
    }

    /// For how long yet a write could get the time of the last.
    pub(super) fn blind_for(self) -> Option<Duration> {
        let (changed, tick) = self.change()?;
        tick.checked_sub(changed.elapsed().ok()?)
    }
}

#[cfg(unix)]
fn inode(kind: &Metadata) -> Option<((u64, u64), SystemTime)> {
    use std::os::unix::fs::MetadataExt;
    let since = Duration::new(kind.ctime().try_into().ok()?, kind.ctime_nsec().try_into().ok()?);
    Some(((kind.dev(), kind.ino()), SystemTime::UNIX_EPOCH.checked_add(since)?))
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<((u64, u64), SystemTime)> {
    None
}

/// A hash of a file's bytes or of the names in a folder, if it has `stamp` afterwards too.
pub(crate) fn digest(path: &Path, stamp: Stamp, resources: &Resources) -> Option<Key> {
    let digest = match stamp {
        Stamp::Pipe => return None,
        Stamp::Absent => key_of("absent"),
        Stamp::Folder => key_of(("folder", pattern::expand(&within(path)).ok()?.0)),
        Stamp::File { size, .. } => key_of(("file", blocks(path, size, resources).ok()?)),
    };
    (Stamp::of(path) == stamp).then_some(digest)
}

fn blocks(path: &Path, len: u64, resources: &Resources) -> Result<Vec<Key>> {
    let file = StoredInput { file: File::open(path)?, len };
    let mut hashes = vec![key_of(()); len.div_ceil(BLOCK) as usize];
    let buffer = || Ok(vec![0; BLOCK.min(len) as usize]);
    resources.split_with(
        hashes.iter_mut().zip(0..),
        buffer,
        |buffer, (hash, block): (_, u64)| {
            let bytes = &mut buffer[..BLOCK.min(len - block * BLOCK) as usize];
            file.read_at(block * BLOCK, bytes)?;
            *hash = blake3::hash(bytes);
            Ok(())
        },
    )?;
    // What the system makes up as it is read, as in `/proc`, is longer than its size.
    match file.read_at(len, &mut [0]) {
        Ok(()) => Err(crate::Error::new("it has no fixed size")),
        Err(_) => Ok(hashes),
    }
}

fn within(folder: &Path) -> FilePath {
    FilePath::new(folder, "*")
}

/// A path as it was just before a node began to read it.
pub(crate) struct Sighting {
    pub(crate) path: PathBuf,
    pub(crate) digest: Option<Key>,
    stamp: Stamp,
    is_conclusive: bool,
}

impl Sighting {
    pub(crate) fn still_holds(&self, resources: &Resources) -> bool {
        let is_same = || digest(&self.path, self.stamp, resources) == self.digest;
        Stamp::of(&self.path) == self.stamp && (self.is_conclusive || is_same())
    }
}

/// Notes the files that one node names while its actor is made, if anyone wants to know.
pub(crate) struct Reads<'a> {
    pub(crate) run: &'a Run,
    pub(crate) resources: &'a Resources,
    /// Set if the node's results may be remembered.
    pub(crate) memo: Option<&'a Memo>,
    pub(crate) files: Mutex<Vec<Sighting>>,
}

impl Reads<'_> {
    /// To be called before the pattern is expanded.
    pub(super) fn pattern(&self, pattern: &FilePath) {
        self.run.options.watched.iter().for_each(|watched| watched.add_pattern(pattern));
    }

    /// To be called before the file is opened. It need not exist.
    pub(super) fn file(&self, path: &Path) {
        self.run.options.watched.iter().for_each(|watched| watched.add(path));
        let Some(memo) = self.memo else { return };
        let stamp = Stamp::of(path);
        if stamp == Stamp::Folder {
            self.pattern(&within(path));
        }
        let is_known = |file: &Sighting| file.path == path && file.stamp == stamp;
        if !self.files.lock().last().is_some_and(is_known) {
            let is_conclusive = stamp.is_conclusive();
            let digest = memo.digest(path, stamp, self.resources);
            self.files.lock().push(Sighting { path: path.into(), digest, stamp, is_conclusive });
        }
    }
}
