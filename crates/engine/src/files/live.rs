//! Pipes, read without ever blocking a worker.
//!
//! Each has a thread that only waits for input. It adds what comes to a bounded backlog and wakes
//! the node; while the backlog is full it waits too, and so holds back the writer at the far end.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Context, Error, Result, Waker};

/// Nearly a second of a 2.4 MS/s radio. A header must fit, too.
const BACKLOG: usize = 4 << 20;
/// What a pipe holds on Linux.
const STEP: usize = 64 << 10;

/// The pipes that have been opened. Each can be read only once, so the look at its header and the
/// run that follows must share it.
#[derive(Clone, Default)]
pub(crate) struct Pipes {
    /// Whether a header may be read before the run.
    pub(crate) may_peek: bool,
    open: Arc<Mutex<HashMap<PathBuf, Arc<Pipe>>>>,
}

impl Pipes {
    pub(super) fn open(&self, path: &Path, is_running: bool) -> LiveInput {
        let mut open = self.open.lock();
        open.retain(|_, pipe| pipe.backlog.lock().stage != Stage::Closed);
        let new = || Arc::new(Pipe { path: path.to_owned(), ..Pipe::default() });
        let pipe = Arc::clone(open.entry(path.to_owned()).or_insert_with(new));
        LiveInput { pipe, may_peek: is_running || self.may_peek }
    }
}

/// A pipe, a device or standard input.
pub struct LiveInput {
    pipe: Arc<Pipe>,
    may_peek: bool,
}

impl LiveInput {
    /// Its one reader, for the worker of an [`Extent::Live`](crate::Extent::Live) source.
    pub fn reader(&self) -> LiveReader {
        LiveReader(Arc::clone(&self.pipe))
    }

    pub(super) fn peek(&self, position: u64, bytes: &mut [u8]) -> Result<bool> {
        if !self.may_peek {
            return Err(Error::missing("a pipe is not read before the run"));
        }
        let end = position.saturating_add(bytes.len() as u64);
        if end > BACKLOG as u64 {
            let limit = BACKLOG >> 20;
            return Err(Error::unreadable(format!("a pipe's header may not pass {limit} MiB")));
        }
        let mut backlog = self.pipe.started()?;
        while backlog.waiting().len() < end as usize && !backlog.has_ended()? {
            self.pipe.changed.wait(&mut backlog);
        }
        let found = backlog.waiting().get(position as usize..end as usize);
        Ok(found.map(|found| bytes.copy_from_slice(found)).is_some())
    }
}

/// Takes what has come from a [`LiveInput`], which is closed when this is dropped.
pub struct LiveReader(Arc<Pipe>);

impl LiveReader {
    /// What has come and has not been taken. It never waits for more.
    pub fn arrived(&mut self) -> Result<Arrived<'_>> {
        Ok(Arrived { backlog: self.0.started()?, changed: &self.0.changed })
    }
}

impl Drop for LiveReader {
    fn drop(&mut self) {
        self.0.backlog.lock().stage = Stage::Closed;
        self.0.changed.notify_all();
    }
}

/// The bytes that are waiting. No more come while this lives.
pub struct Arrived<'a> {
    backlog: MutexGuard<'a, Backlog>,
    changed: &'a Condvar,
}

impl Arrived<'_> {
    /// The bytes.
    pub fn bytes(&self) -> &[u8] {
        self.backlog.waiting()
    }

    /// Drops so many from the front.
    pub fn take(&mut self, count: usize) {
        assert!(count <= self.bytes().len());
        self.backlog.taken += count;
        self.changed.notify_all();
    }

    /// Whether no more will come. It fails if that is because a read did.
    pub fn has_ended(&self) -> Result<bool> {
        self.backlog.has_ended()
    }

    /// Has the node woken when more come, or the end does.
    pub fn wake_for_more(&mut self, cx: &Context<'_>) {
        self.backlog.waker = Some(cx.waker());
    }
}

#[derive(Default)]
struct Pipe {
    path: PathBuf,
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

#[derive(Default)]
struct Backlog {
    stage: Stage,
    bytes: Vec<u8>,
    taken: usize,
    end: Option<Result<()>>,
    waker: Option<Waker>,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Untouched,
    Reading,
    Closed,
}

impl Backlog {
    fn waiting(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    fn has_ended(&self) -> Result<bool> {
        Ok(self.end.clone().transpose()?.is_some())
    }

    /// What waits is moved to the front only when more than that was taken, so on average no
    /// byte moves twice.
    fn push(&mut self, more: &[u8]) {
        if self.taken >= self.waiting().len() {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        self.bytes.extend_from_slice(more);
    }
}

impl Pipe {
    fn started(self: &Arc<Self>) -> Result<MutexGuard<'_, Backlog>> {
        let mut backlog = self.backlog.lock();
        if backlog.stage == Stage::Untouched {
            let pipe = Arc::clone(self);
            std::thread::Builder::new().name("tidemill-input".into()).spawn(move || {
                let end = pipe.listen().map_err(Error::unreadable);
                pipe.announce(|backlog| backlog.end = Some(end));
            })?;
            backlog.stage = Stage::Reading;
        }
        Ok(backlog)
    }

    /// Opening a named pipe waits for its writer, so that too is done here.
    fn listen(&self) -> io::Result<()> {
        let mut source: Box<dyn Read> = match self.path.to_str() {
            Some("-") if io::stdin().is_terminal() => {
                return Err(io::Error::other("it is a terminal; pipe something into the run"));
            }
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(&self.path)?),
        };
        let mut step = vec![0; STEP];
        while self.wait_for_room() {
            match source.read(&mut step) {
                Ok(0) => break,
                Ok(count) => self.announce(|backlog| backlog.push(&step[..count])),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Says whether anyone still reads.
    fn wait_for_room(&self) -> bool {
        let mut backlog = self.backlog.lock();
        let is_open = |backlog: &Backlog| backlog.stage != Stage::Closed;
        self.changed.wait_while(&mut backlog, |it| is_open(it) && it.waiting().len() >= BACKLOG);
        is_open(&backlog)
    }

    fn announce(&self, change: impl FnOnce(&mut Backlog)) {
        let mut backlog = self.backlog.lock();
        change(&mut backlog);
        let waker = backlog.waker.take();
        drop(backlog);
        self.changed.notify_all();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
