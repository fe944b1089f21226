//! `tidemill run --watch`.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tidemill::engine::{Cancel, Engine, Options, Watched};
use tidemill::graph::Diagnostic;
use tidemill::lang::{Disk, Files};

use crate::outcome::Outcome;
use crate::run::{Arguments, run_once};
use crate::signal;

/// The time between two looks at the files, unless they are so many that a look takes long.
const PAUSE: Duration = Duration::from_millis(50);
/// How long a run waits for files to stop changing.
const PATIENCE: Duration = Duration::from_secs(1);
/// Deep enough for graphs that nest as far as the language allows.
const STACK_BYTES: usize = 16 << 20;

/// One version of the graph, and what it has read.
#[derive(Clone)]
struct Version {
    number: u64,
    sources: Watched,
    inputs: Watched,
    cancel: Cancel,
}

/// Runs the graph until Ctrl-C, and gives the status of the last run that was reported.
pub(crate) fn watch(engine: &Engine, arguments: &Arguments, json: bool) -> ExitCode {
    // The number of the newest version, which alone may report.
    let latest = &Mutex::new((0, ExitCode::SUCCESS));
    thread::scope(|scope| {
        let mut runs: Vec<(ScopedJoinHandle<'_, ()>, Cancel)> = Vec::new();
        let mut may_cut_short = true;
        loop {
            let (sources, inputs) = Default::default();
            let number = latest.lock().0;
            let version = Version { number, sources, inputs, cancel: signal::cancel().child() };
            runs.retain(|(thread, _)| !thread.is_finished());
            let (own, older) = (version.clone(), runs.iter().map(|run| run.1.clone()).collect());
            let work = move || {
                let mut outcome = own.run(engine, arguments, older, json);
                let mut latest = latest.lock();
                if latest.0 == own.number {
                    if !json && !own.cancel.is_interrupted() {
                        let summary = outcome.summary.map(|summary| summary + "\n");
                        let waiting = "Watching for changes. Ctrl-C ends it.";
                        outcome.summary = Some(summary.unwrap_or_default() + waiting);
                    }
                    latest.1 = outcome.deliver(json);
                }
            };
            let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let thread = match thread {
                Ok(thread) => thread,
                Err(error) => {
                    signal::cancel().cancel();
                    let message = format!("cannot start a thread: {error}");
                    let mut latest = latest.lock();
                    let status = Outcome::of(Diagnostic::error("threads", message)).deliver(json);
                    *latest = (number + 1, status);
                    return;
                }
            };
            let Some(is_edit) = version.await_change(|| may_cut_short || thread.is_finished())
            else {
                return;
            };
            // An input that never stops growing must not keep every run from its end.
            may_cut_short = is_edit || thread.is_finished();
            latest.lock().0 += 1;
            runs.push((thread, version.cancel.clone()));
            version.await_quiet();
        }
    });
    latest.lock().1
}

impl Version {
    fn run(
        &self,
        engine: &Engine,
        arguments: &Arguments,
        older: Vec<Cancel>,
        json: bool,
    ) -> Outcome {
        self.sources.add(&arguments.input.file);
        let loaded = arguments.input.load_with(&Imports(&self.sources));
        let registry = engine.registry().clone().telling(&self.inputs);
        let wired = crate::check::wire(&loaded, &registry);
        let options = || Options {
            cancel: self.cancel.clone(),
            replaces: older.clone(),
            watched: Some(self.inputs.clone()),
            ..Options::default()
        };
        let outcome = run_once(engine, arguments, wired, options, json);
        // A graph that was rejected has not replaced them yet.
        older.iter().for_each(Cancel::supersede);
        outcome
    }

    /// Says whether it was the graph that changed, or gives nothing if the watch is to end.
    fn await_change(&self, heeds_inputs: impl Fn() -> bool) -> Option<bool> {
        let mut next_look = Instant::now();
        loop {
            thread::sleep(PAUSE);
            if self.cancel.is_interrupted() || self.cancel.is_cancelled() {
                return None;
            }
            if self.sources.take_change() {
                return Some(true);
            }
            let now = Instant::now();
            if now >= next_look && heeds_inputs() {
                if self.inputs.take_change() {
                    return Some(false);
                }
                next_look = now + 20 * now.elapsed();
            }
        }
    }

    /// A file is often saved in several steps.
    fn await_quiet(&self) {
        let start = Instant::now();
        thread::sleep(PAUSE);
        while self.sources.take_change() | self.inputs.take_change() && start.elapsed() < PATIENCE {
            thread::sleep(PAUSE);
        }
    }
}

/// The disk, with each file watched that an `import` asks for, whether it is there or not.
struct Imports<'a>(&'a Watched);

impl Files for Imports<'_> {
    fn read(&self, path: &Path) -> io::Result<String> {
        self.0.add(path);
        Disk.read(path)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        Disk.identify(path)
    }
}
