//! The bytes of one input, which any number of threads read at once.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tidemill_engine::{Error, Facts, Reservation, Resources, Result};

/// A file, or all that came from a pipe. Clones share it.
#[derive(Clone)]
pub struct Source {
    store: Arc<Store>,
    len: u64,
}

enum Store {
    Named { path: PathBuf, open: Mutex<Option<Arc<File>>> },
    Held { bytes: Vec<u8>, _memory: Reservation },
    Spilled(File),
}

impl Source {
    /// Opens a file, or reads a pipe to its end. A failure leaves a hole.
    pub fn open(resources: &Resources, file: &Facts) -> Result<Self> {
        if file.path.is_standard() {
            if io::stdin().is_terminal() {
                return Err(Error::unreadable("it is a terminal; pipe a table into the run"));
            }
            return Source::drain(resources, &mut io::stdin().lock());
        }
        let path = file.path.resolve();
        let mut opened = File::open(&path).map_err(Error::unreadable)?;
        let kind = opened.metadata().map_err(Error::unreadable)?;
        if !kind.is_file() {
            return Source::drain(resources, &mut opened);
        }
        let open = Mutex::new(Some(Arc::new(opened)));
        Ok(Source { store: Arc::new(Store::Named { path, open }), len: kind.len() })
    }

    /// Keeps all that `pipe` gives: a little in memory, and more in a temporary file.
    pub fn drain(resources: &Resources, pipe: &mut dyn Read) -> Result<Self> {
        let step = (resources.memory_limit() / 16).clamp(1 << 12, 16 << 20);
        let mut bytes = Vec::new();
        let mut fill = |bytes: &mut Vec<u8>| {
            resources.keep_going()?;
            bytes.clear();
            (&mut *pipe).take(step as u64).read_to_end(bytes).map_err(Error::unreadable)
        };
        let mut len = fill(&mut bytes)? as u64;
        let _memory = resources.reserve(bytes.len())?;
        if bytes.len() < step {
            return Ok(Source { store: Arc::new(Store::Held { bytes, _memory }), len });
        }
        let no_room = |error: io::Error| {
            Error::new(format!("cannot keep the input in a temporary file: {error}"))
                .help("set `TMPDIR` to a folder with room for it")
        };
        let mut file = tempfile::tempfile().map_err(no_room)?;
        while !bytes.is_empty() {
            file.write_all(&bytes).map_err(no_room)?;
            len += fill(&mut bytes)? as u64;
        }
        Ok(Source { store: Arc::new(Store::Spilled(file)), len })
    }

    /// Its length when it was opened.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Whether it cannot be opened a second time.
    pub fn is_pipe(&self) -> bool {
        !matches!(*self.store, Store::Named { .. })
    }

    /// Closes its file until the next read, as a pattern may match more than can be open at once.
    pub fn rest(&self) {
        if let Store::Named { open, .. } = &*self.store {
            *open.lock() = None;
        }
    }

    /// `len` bytes from `start` on, or as many as there are.
    pub fn bytes(&self, start: u64, len: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.within(start, len)];
        self.fill(start, &mut bytes).map_err(Error::unreadable)?;
        Ok(bytes)
    }

    /// How many of `len` bytes from `start` on it has.
    pub fn within(&self, start: u64, len: usize) -> usize {
        self.len.saturating_sub(start).min(len as u64) as usize
    }

    /// Fills `bytes` with those from `start` on.
    pub fn fill(&self, start: u64, bytes: &mut [u8]) -> io::Result<()> {
        if self.within(start, bytes.len()) < bytes.len() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "it ends too early"));
        }
        match &*self.store {
            _ if bytes.is_empty() => Ok(()),
            Store::Held { bytes: held, .. } => (&held[start as usize..]).read_exact(bytes),
            Store::Spilled(file) => read_at(file, start, bytes),
            Store::Named { path, open } => {
                let file = match &mut *open.lock() {
                    Some(file) => Arc::clone(file),
                    closed => Arc::clone(closed.insert(Arc::new(File::open(path)?))),
                };
                read_at(&file, start, bytes)
            }
        }
    }

    /// Reads it in order from `start` on.
    pub fn cursor(&self, start: u64) -> Cursor {
        Cursor { source: self.clone(), position: start }
    }
}

/// Reads a [`Source`] in order.
pub struct Cursor {
    source: Source,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let len = self.source.within(self.position, bytes.len());
        self.source.fill(self.position, &mut bytes[..len])?;
        self.position += len as u64;
        Ok(len)
    }
}

#[cfg(unix)]
fn read_at(file: &File, start: u64, bytes: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)
}

#[cfg(windows)]
fn read_at(file: &File, mut start: u64, mut bytes: &mut [u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, bytes, start)? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            read => (start, bytes) = (start + read as u64, &mut bytes[read..]),
        }
    }
    Ok(())
}
