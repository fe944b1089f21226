//! Runs a checked graph: binds it to its files, then runs each unit once its values are ready.

mod account;
mod balance;
mod bind;
mod board;
mod line;
mod lone;
mod obtain;
mod preflight;
mod recall;
mod region;
mod report;
mod schedule;
mod serial;
mod shared;
mod site;
mod stall;
mod units;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub(crate) use bind::{BoundGraph, Place, actor_name};
use parking_lot::Mutex;
pub(crate) use preflight::fact_givers;
pub(crate) use report::Note;
use report::Rank;
pub use report::{Fill, Printed, Report};
use serde_json::Value as Json;
pub(crate) use site::{Address, Scope, Site};
use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, Graph};
pub(crate) use units::Values;

use crate::files::{Claim, Claims, write_whole};
use crate::trace::Trace;
use crate::values::Memo;
use crate::{Alarm, Cache, Cancel, Checked, Error, Registry, Resources, Result, Watched};

/// Actors, and the threads and memory to run them with. Several threads may each run a graph on it.
pub struct Engine {
    registry: Arc<Registry>,
    resources: Resources,
    memo: Option<Arc<Memo>>,
}

/// The values of a flag or an integer parameter, by their place from 0. A flag is true unless 0.
/// It may be asked for a value ahead of time, and more than once.
pub type Sequence = Arc<dyn Fn(u64) -> u64 + Send + Sync>;

/// How to run a graph.
#[derive(Default)]
pub struct Options {
    /// Stops each stream after this many iterations. A graph with abstract actors has 1 by default.
    pub iterations: Option<u64>,
    /// Values for flags, one for each period, and for integer parameters, one for each iteration.
    /// They stand in for those that a node sets.
    pub values: BTreeMap<Name, Sequence>,
    /// Seeds the other values that abstract actors set.
    pub seed: u64,
    /// Keeps batches and queues so short that they hold about this much of a stream.
    pub latency: Option<Duration>,
    /// The firings in a batch of small tokens, in place of the planner's choice.
    pub batch: Option<u64>,
    /// Whether the report describes the plan.
    pub explain: bool,
    /// Writes a timeline for Perfetto here.
    pub trace: Option<PathBuf>,
    /// Files that the run must not overwrite, such as the graph's own.
    pub protected: Vec<PathBuf>,
    /// Says what else uses standard output, if the graph may not write a file to it.
    pub standard_output: Option<&'static str>,
    /// Stops the run from another thread.
    pub cancel: Cancel,
    /// The runs of earlier versions of the graph. They are cancelled, but for the values that this
    /// run wants too, and it writes nothing until they have stopped writing.
    pub replaces: Vec<Cancel>,
    /// Told of every file and pattern that the run reads.
    pub watched: Option<Watched>,
    /// Told how the run is going.
    pub observer: Option<Arc<dyn Observer>>,
}

/// Follows a run. It is called from the threads that do the work, so it should be quick.
pub trait Observer: Send + Sync {
    /// The graph's sources will fire this many more times; `None` for ever.
    fn expect(&self, _firings: Option<u64>) {}

    /// They have fired this many more times.
    fn advance(&self, _firings: u64) {}

    /// Whether it takes the tokens of a graph's only `print()` as they come. Those of several
    /// always wait for the report, so that their order does not depend on timing.
    fn prints(&self) -> bool {
        false
    }

    /// The most lines that one printed token should take. An observer that [prints](Self::prints)
    /// gets [text](crate::Token::to_text) for the tokens that have it, in the report too.
    fn most_lines(&self) -> Option<usize> {
        None
    }

    /// Takes such tokens. An error ends the run.
    fn print(&self, _tokens: &mut dyn Iterator<Item = Json>) -> std::io::Result<()> {
        Ok(())
    }
}

/// What all the parts of one run share.
pub(crate) struct Run {
    pub(crate) registry: Arc<Registry>,
    pub(crate) options: Options,
    pub(crate) claims: Claims,
    memo: Option<Arc<Memo>>,
    has_complained: AtomicBool,
    pub(crate) trace: Option<Arc<Trace>>,
    /// Whether the observer takes the tokens of the graph's `print()`.
    pub(crate) prints_at_once: bool,
    pub(crate) has_printed: AtomicBool,
    /// By address, so that neither timing nor a retry changes the report.
    notes: Mutex<BTreeMap<(Address, Rank), Note>>,
}

impl Engine {
    /// An engine with `threads` threads, by default one for each physical core that the process
    /// may use, and `memory` bytes for tokens, by default three quarters of what it may use.
    pub fn new(
        registry: Registry,
        threads: Option<usize>,
        memory: Option<usize>,
    ) -> std::io::Result<Self> {
        let threads = threads.unwrap_or_else(crate::host::cores);
        let resources =
            Resources::new(threads, memory.unwrap_or_else(|| crate::host::memory() / 4 * 3))?;
        Ok(Engine { registry: Arc::new(registry), resources, memo: None })
    }

    /// This engine, remembering values from one run to the next and sharing them between runs.
    pub fn with_cache(self, cache: Cache) -> std::io::Result<Self> {
        let memo = Arc::new(Memo::new(cache, &self.resources)?);
        self.resources.memory.evict_from(&memo);
        Ok(Engine { memo: Some(memo), ..self })
    }

    /// Its actors.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Runs a graph that [`Registry::check`] accepted. The calling thread works too.
    pub fn run(&self, graph: Checked, options: Options) -> Report {
        let start = Instant::now();
        let resources = Resources { cancel: options.cancel.clone(), ..self.resources.clone() };
        let nodes = graph.wiring.iter().flat_map(|wiring| &wiring.nodes);
        let printers = nodes.filter(|node| bind::actor_name(node) == Some("print")).count();
        let run = Run {
            registry: Arc::clone(&self.registry),
            claims: Claims::new(options.watched.clone()),
            memo: self.memo.clone(),
            has_complained: AtomicBool::new(false),
            trace: options.trace.as_ref().map(|_| Arc::new(Trace::new())),
            prints_at_once: printers == 1 && options.observer.as_ref().is_some_and(|o| o.prints()),
            has_printed: AtomicBool::new(false),
            notes: Mutex::default(),
            options,
        };
        if let Some((watched, memo)) = run.options.watched.as_ref().zip(self.memo.as_ref()) {
            memo.folder().into_iter().for_each(|folder| watched.add_output(folder));
        }
        let mut seconds = 0.0;
        let known = graph.wiring.as_ref().map_or(Ok(()), |wiring| run.check_values(&wiring.graph));
        let outcome =
            known.and_then(|()| run.claim_own_files(printers > 0)).and_then(|trace_file| {
                let graph = BoundGraph::new(&run, &resources, graph, Vec::new(), Place::Top)?;
                let outcome = graph.run(&run, &resources).map(drop);
                seconds = start.elapsed().as_secs_f64();
                // The trace of a failed run is the one that is most wanted.
                let traced = run.trace.as_ref().zip(trace_file).map_or(Ok(()), |(trace, path)| {
                    let written = write_whole(&path, |file| Ok(trace.write(file)?));
                    written.map_err(|error| {
                        error.context(format!("cannot write `{}`", path.display()))
                    })
                });
                outcome.and(traced)
            });
        run.options.replaces.iter().for_each(Cancel::supersede);
        if run.options.cancel.is_superseded() && !run.claims.has_pipes() {
            run.claims.remove_unfinished();
        }
        self.memo.iter().for_each(|memo| memo.trim());
        let unfinished = run.claims.unfinished().into_iter().map(Note::Problem);
        let notes = run.notes.into_inner().into_values().chain(unfinished);
        let written = run.claims.into_written();
        Report::new(notes, outcome, seconds, written, &resources)
    }
}

impl Run {
    pub(crate) fn note(&self, address: Address, note: Note) {
        self.notes.lock().insert((address, note.rank()), note);
    }

    /// Forgets the holes of firings whose tokens nobody took.
    fn retract(&self, from: Address, to: Address) {
        self.notes
            .lock()
            .extract_if((from, (0, ""))..(to, (0, "")), |_, note| matches!(note, Note::Hole(_)))
            .for_each(drop);
    }

    pub(crate) fn alarm(&self, address: Address, warning: impl FnOnce() -> Diagnostic) -> Alarm {
        let mut notes = self.notes.lock();
        let new = || Note::Alarm(Alarm::default(), warning());
        match notes.entry((address, (Note::ALARM, ""))).or_insert_with(new) {
            Note::Alarm(alarm, _) => alarm.clone(),
            _ => unreachable!("only alarms have that rank"),
        }
    }

    /// Whether `error` may pass if the work that met it is done again with less beside it.
    fn may_retry(&self, error: &Error) -> bool {
        error.is_memory() && !self.claims.has_pipes()
    }

    /// Does `work`, and if memory runs out, what is left of it on one thread.
    fn attempt(
        &self,
        resources: &Resources,
        mut work: impl FnMut(&Resources) -> Result<()>,
    ) -> Result<()> {
        let may_restart =
            |error: &Error| self.may_retry(error) && !self.has_printed.load(Ordering::Relaxed);
        match work(&resources.child()) {
            Err(error) if may_restart(&error) && resources.threads() > 1 => {
                work(&Resources { alone: true, ..resources.child() })
            }
            outcome => outcome,
        }
    }

    fn replace_others(&self) {
        self.options.replaces.iter().for_each(Cancel::supersede);
        self.options.replaces.iter().for_each(Cancel::await_writers);
    }

    fn is_first_complaint(&self) -> bool {
        !self.has_complained.swap(true, Ordering::Relaxed)
    }

    fn check_values(&self, graph: &Graph) -> Result<()> {
        let is_unknown = |name: &&Name| graph.flag(name).is_none() && graph.param(name).is_none();
        let Some(name) = self.options.values.keys().find(is_unknown) else { return Ok(()) };
        let message = format!("the graph has no flag or integer parameter `{name}`");
        let names = graph.flags().map(|flag| &*flag.name).chain(graph.params().map(|p| &*p.name));
        Err(Error::rejected(vec![Diagnostic::error("usage", message).suggest(name, names)]))
    }

    /// Claims the files that are not the graph's own business. Returns the trace's.
    fn claim_own_files(&self, prints: bool) -> Result<Option<PathBuf>> {
        let claim = |node: &str| Claim { firing: Address::new(), node: node.into(), facts: None };
        for path in &self.options.protected {
            self.claims.read(path)?;
        }
        let observed = self.options.observer.as_ref().is_some_and(|observer| observer.prints());
        if let Some(user) =
            self.options.standard_output.or((prints && observed).then_some("`print()`"))
        {
            self.claims.reserve_standard_output(claim(user))?;
        }
        self.options
            .trace
            .as_ref()
            .map(|path| self.claims.write(path, claim("the trace")))
            .transpose()
    }
}
