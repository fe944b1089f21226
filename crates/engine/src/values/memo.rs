//! The results that an engine holds, and those that its runs are computing.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::store::Store;
use super::{Cache, Entry, Key, key_of};
use crate::cancel::Interest;
use crate::files::{Stamp, digest};
use crate::{Cancel, Decoder, Encoder, Registry, Reservation, Resources, Result, Waker};

/// A smaller file is hashed sooner than its digest is looked up on disk.
const LARGE_FILE: u64 = 4 << 20;

pub(crate) struct Memo {
    /// Stands for the code of every actor.
    pub(crate) version: Key,
    in_memory: bool,
    store: Option<Store>,
    state: Mutex<State>,
    /// The digests of large files.
    digests: Mutex<HashMap<Stamp, Key>>,
}

#[derive(Default)]
struct State {
    kept: HashMap<Key, Kept>,
    /// The same keys, by when each was last used.
    uses: BTreeMap<u64, Key>,
    clock: u64,
    running: HashMap<Key, Running>,
}

struct Kept {
    entry: Entry,
    used: u64,
    _memory: Reservation,
}

#[derive(Default)]
struct Running {
    interest: Arc<Interest>,
    waiters: Vec<Waker>,
}

pub(crate) enum Lookup<'a> {
    Found(Entry),
    /// Another task is at it. This is woken when that ends, with a result or without.
    Running(Waker),
    /// Nobody has it, and others now wait for the caller.
    Vacant(Flight<'a>),
}

/// The duty to compute one result. Dropping it wakes those who wait.
pub(crate) struct Flight<'a> {
    memo: &'a Memo,
    key: Key,
    /// The other runs that want the result.
    pub(crate) interest: Arc<Interest>,
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let running = self.memo.state.lock().running.remove(&self.key);
        running.iter().flat_map(|running| &running.waiters).for_each(Waker::wake);
    }
}

impl Memo {
    pub(crate) fn new(cache: Cache, resources: &Resources) -> io::Result<Self> {
        let store = cache.folder.map(|folder| Store::open(&folder, cache.folder_limit));
        let mut memo = Memo {
            version: key_of(()),
            in_memory: cache.in_memory,
            store: store.transpose()?,
            state: Mutex::default(),
            digests: Mutex::default(),
        };
        // The program itself says when an actor has changed, so no author can forget to.
        if memo.store.is_some() {
            let program = std::env::current_exe()?;
            let build = memo.digest(&program, Stamp::of(&program), resources);
            let build = build.ok_or_else(|| io::Error::other("this program cannot be read"))?;
            memo.version = key_of((env!("CARGO_PKG_VERSION"), build));
        }
        Ok(memo)
    }

    pub(crate) fn folder(&self) -> Option<&Path> {
        self.store.as_ref().map(Store::folder)
    }

    /// Whether a result is likely to be there when it is asked for.
    pub(crate) fn has(&self, key: Key, or_running: bool) -> bool {
        let state = self.state.lock();
        let has = state.kept.contains_key(&key) || or_running && state.running.contains_key(&key);
        drop(state);
        has || self.store.as_ref().is_some_and(|store| store.has(key))
    }

    pub(crate) fn look_up(&self, key: Key, resources: &Resources) -> Lookup<'_> {
        let state = &mut *self.state.lock();
        if let Some(kept) = state.kept.get_mut(&key) {
            state.clock += 1;
            state.uses.remove(&std::mem::replace(&mut kept.used, state.clock));
            state.uses.insert(state.clock, key);
            return Lookup::Found(kept.entry.clone());
        }
        if let Some(running) = state.running.get_mut(&key) {
            let waker = Waker::new(resources);
            running.waiters.push(waker.clone());
            return Lookup::Running(waker);
        }
        let interest = Arc::clone(&state.running.entry(key).or_default().interest);
        Lookup::Vacant(Flight { memo: self, key, interest })
    }

    /// Keeps the task for `key` going, if one is running, for as long as `run` is.
    pub(crate) fn want(&self, key: Key, run: &Arc<Cancel>) {
        if let Some(running) = self.state.lock().running.get(&key) {
            running.interest.add(run);
        }
    }

    /// Holds a result in memory, if there is room.
    pub(crate) fn keep(&self, key: Key, entry: &Entry, resources: &Resources) {
        if self.in_memory
            && let Ok(_memory) = resources.reserve(entry.overhead())
        {
            let state = &mut *self.state.lock();
            state.clock += 1;
            let kept = Kept { entry: entry.clone(), used: state.clock, _memory };
            state.uses.insert(kept.used, key);
            if let Some(twin) = state.kept.insert(key, kept) {
                state.uses.remove(&twin.used);
            }
        }
    }

    /// Lets go of the result that has gone unused for longest. Says whether there was one.
    pub(crate) fn evict(&self) -> bool {
        let mut state = self.state.lock();
        let evicted = state.uses.pop_first().and_then(|(_, key)| state.kept.remove(&key));
        drop(state);
        evicted.is_some()
    }

    pub(crate) fn load(
        &self,
        key: Key,
        registry: &Registry,
        resources: &Resources,
    ) -> Result<Option<Entry>> {
        let Some(store) = &self.store else { return Ok(None) };
        store.read(key, resources, |input| {
            Entry::decode(&mut Decoder::new(input, registry, resources))
        })
    }

    pub(crate) fn save(&self, key: Key, entry: &Entry, resources: &Resources) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        store.write(key, resources, |out| entry.encode(&mut Encoder::new(out, resources)))
    }

    /// Holds the folder to its limit, counting what other processes have added.
    pub(crate) fn trim(&self) {
        self.store.iter().for_each(Store::trim);
    }

    /// A hash of what is at `path`, unless that is a pipe, is unreadable, or no longer has `stamp`.
    pub(crate) fn digest(&self, path: &Path, stamp: Stamp, resources: &Resources) -> Option<Key> {
        let hash = || digest(path, stamp, resources);
        if !stamp.is_conclusive() || stamp.size() < LARGE_FILE {
            return hash();
        }
        if let Some(&known) = self.digests.lock().get(&stamp) {
            return Some(known);
        }
        let (name, store) = (key_of(("digest", self.version, stamp)), self.store.as_ref());
        let read = |input: &mut dyn Read| {
            let mut bytes = [0; blake3::OUT_LEN];
            input.read_exact(&mut bytes)?;
            Ok(Key::from(bytes))
        };
        let stored = store.and_then(|store| store.read(name, resources, read).ok()?);
        let known = stored.or_else(hash)?;
        if let Some(store) = store.filter(|_| stored.is_none()) {
            let write = |out: &mut dyn Write| Ok(out.write_all(known.as_bytes())?);
            // Without this note the next process hashes the file again, and nothing worse.
            let _ = store.write(name, resources, write);
        }
        self.digests.lock().insert(stamp, known);
        Some(known)
    }
}
