//! A folder of checksummed entries, which any number of processes may share.
//!
//! An entry is written under a temporary name and renamed, and never changes after that. So no
//! reader takes a lock, and a crash leaves only a temporary file, or an entry whose checksum fails.
//! `docs/values.md` has the format.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufRead, BufReader, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::Key;
use crate::resources::guarded;
use crate::{Error, Resources, Result};

/// Another format gets another folder, and other first bytes.
const FOLDER: &str = "tidemill-values-1";
const MAGIC: &[u8] = b"TIDEMILL\x01\0\0\0";
const HEADER: u64 = (MAGIC.len() + blake3::OUT_LEN) as u64;
const CHECKSUM: u64 = blake3::OUT_LEN as u64;
/// Has backup programs pass over the folder. The convention fixes these words.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";

const BUFFER: usize = 256 << 10;
/// The least that a file takes on most disks.
const BLOCK: u64 = 4096;

pub(super) struct Store {
    folder: PathBuf,
    limit: u64,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    bytes: u64,
    /// Whether nothing has been written since they were counted.
    is_counted: bool,
}

impl Store {
    pub(super) fn open(parent: &Path, limit: u64) -> io::Result<Self> {
        let folder = parent.join(FOLDER);
        fs::create_dir_all(&folder)?;
        // A folder that can only be read is still of use.
        let _ = File::create_new(folder.join("CACHEDIR.TAG"))
            .and_then(|mut tag| tag.write_all(TAG.as_bytes()));
        let store = Store { folder: folder.canonicalize()?, limit, usage: Mutex::default() };
        store.trim();
        Ok(store)
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key}.value"))
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.path(key).is_file()
    }

    /// Shows `decode` an entry, once all of it has been checked. A damaged one is removed.
    pub(super) fn read<T>(
        &self,
        key: Key,
        resources: &Resources,
        decode: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<Option<T>> {
        let path = self.path(key);
        let file = match self.has(key).then(|| File::open(&path)) {
            None => return Ok(None),
            Some(Err(error)) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Some(opened) => opened?,
        };
        let decoded = guarded(|| decode(&mut checked(&file, key, resources)?));
        // Either may be refused, at the cost of some work in a later run.
        let _ = match &decoded {
            Err(error) if !error.is_cancelled() && !error.is_memory() => fs::remove_file(&path),
            _ => file.set_modified(SystemTime::now()),
        };
        decoded.map(Some)
    }

    pub(super) fn write(
        &self,
        key: Key,
        resources: &Resources,
        encode: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let prefix = format!("{key}.");
        let temporary = (tempfile::Builder::new().prefix(&prefix).suffix(".tmp"))
            .make_in(&self.folder, |path| File::create_new(path))?;
        // The lock tells `trim` that the writer lives. Without it, the entry may be lost.
        let _ = temporary.as_file().try_lock();
        let (file, hasher) = (temporary.as_file(), blake3::Hasher::new());
        let summing = Summing { file, hasher, limit: self.limit, resources };
        let mut out = BufWriter::with_capacity(BUFFER, summing);
        out.write_all(&header(key))?;
        guarded(|| encode(&mut out))?;
        let Summing { mut file, hasher, .. } = out.into_inner().map_err(io::Error::from)?;
        file.write_all(hasher.finalize().as_bytes())?;
        let _ = file.unlock();
        temporary.persist(self.path(key)).map_err(io::Error::from)?;

        let mut usage = self.usage.lock();
        usage.bytes += (hasher.count() + CHECKSUM).next_multiple_of(BLOCK);
        usage.is_counted = false;
        if usage.bytes > self.limit {
            self.count(&mut usage);
        }
        Ok(())
    }

    pub(super) fn trim(&self) {
        let mut usage = self.usage.lock();
        if !usage.is_counted {
            self.count(&mut usage);
        }
    }

    /// Counts the entries. If they are past the limit, those unused for longest go, and a tenth
    /// more, so that the next write need not count again.
    fn count(&self, usage: &mut Usage) {
        let listed = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut entries: Vec<_> = listed.filter_map(|file| survey(&file)).collect();
        *usage = Usage { bytes: entries.iter().map(|(_, size, _)| size).sum(), is_counted: true };
        let goal = if usage.bytes > self.limit { self.limit / 10 * 9 } else { return };
        entries.sort_unstable();
        for (_, size, path) in entries {
            if usage.bytes > goal && (fs::remove_file(&path).is_ok() || !path.exists()) {
                usage.bytes -= size;
            }
        }
    }
}

/// When an entry was last used, its size and its path. What a dead writer left is removed, and
/// any file that the store did not name is passed over.
fn survey(file: &DirEntry) -> Option<(SystemTime, u64, PathBuf)> {
    let name = file.file_name();
    let (key, rest) = name.to_str()?.split_once('.')?;
    let kind = file.metadata().ok().filter(|kind| kind.is_file() && Key::from_hex(key).is_ok())?;
    let used = kind.modified().ok()?;
    if rest.ends_with(".tmp") {
        // A writer takes its lock before it writes anything, and drops it just before it renames.
        let is_old = used.elapsed().is_ok_and(|age| age > Duration::from_secs(1));
        if is_old && File::open(file.path()).ok()?.try_lock().is_ok() {
            fs::remove_file(file.path()).ok()?;
        }
    }
    (rest == "value").then(|| (used, kind.len().next_multiple_of(BLOCK), file.path()))
}

fn header(key: Key) -> Vec<u8> {
    [MAGIC, key.as_bytes()].concat()
}

/// The contents of an entry, if it is the one for `key` and its checksum holds.
fn checked<'a>(file: &'a File, key: Key, resources: &Resources) -> Result<impl Read + use<'a>> {
    let damaged = || Error::new("it is damaged");
    let size = file.metadata()?.len().checked_sub(HEADER + CHECKSUM).ok_or_else(damaged)?;
    let mut input = BufReader::with_capacity(BUFFER.min(size as usize + 1), file);
    let (mut head, mut sum) = ([0; HEADER as usize], [0; blake3::OUT_LEN]);
    input.read_exact(&mut head)?;
    let (mut hasher, mut contents) = (blake3::Hasher::new(), input.take(size));
    hasher.update(&head);
    while let bytes @ [_, ..] = contents.fill_buf()? {
        resources.keep_going()?;
        let read = bytes.len();
        hasher.update(bytes);
        contents.consume(read);
    }
    let mut input = contents.into_inner();
    input.read_exact(&mut sum)?;
    if head[..] != header(key) || hasher.finalize() != sum {
        return Err(damaged());
    }
    input.seek(SeekFrom::Start(HEADER))?;
    Ok(input.take(size))
}

/// Writes an entry, and stops if that outgrows the whole store or is no longer wanted.
struct Summing<'a> {
    file: &'a File,
    hasher: blake3::Hasher,
    limit: u64,
    resources: &'a Resources,
}

impl Write for Summing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.resources.keep_going().map_err(io::Error::other)?;
        if self.hasher.count() + bytes.len() as u64 + CHECKSUM > self.limit / 10 * 9 {
            return Err(io::Error::other("it does not fit within `--cache-size`"));
        }
        let written = self.file.write(&bytes[..bytes.len().min(BUFFER)])?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
