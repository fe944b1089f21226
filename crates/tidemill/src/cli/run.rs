//! `tidemill run`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use tidemill::engine::{Cache, Checked, Engine, Options, Report, Sequence};
use tidemill::expr::Name;
use tidemill::graph::words::counted;
use tidemill::graph::{Bound, Diagnostic, WiredNode, Wiring};

use crate::check::Input;
use crate::outcome::Outcome;
use crate::progress::{Progress, line};
use crate::{flags, rerun, signal};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) input: Input,
    /// How many threads may be busy [default: one for each physical core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// The most memory for tokens, such as 500MB or 2GiB [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
    /// Run again whenever the graph or an input changes, and compute only what that touches
    #[arg(long)]
    watch: bool,
    /// Keep values in this folder, for later runs
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The most to keep in that folder [default: 10GB]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "cache")]
    cache_size: Option<usize>,
    /// Stop each stream after this many iterations
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// A flag's values in turn, such as b=1,0,1; they repeat [default: those that its node sets]
    #[arg(long = "flag", value_name = "NAME=VALUES", value_parser = flags::sequence)]
    flags: Vec<(Name, Vec<bool>)>,
    /// An integer parameter's value in each iteration, such as p=2,5,3; they repeat
    #[arg(long = "param", value_name = "NAME=VALUES", value_parser = flags::numbers)]
    params: Vec<(Name, Vec<u64>)>,
    /// Seeds the flags and parameters that abstract actors set
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Keep batches and queues this short, for a live stream, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    latency: Option<Duration>,
    /// The firings in a batch; no result depends on it [default: what fits the cache]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<u64>::new().range(1..=1 << 24))]
    batch: Option<u64>,
    /// Print the plan that ran: its stages, their batches and their queues
    #[arg(long)]
    explain: bool,
    /// Write a timeline of the run, to open in Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).map_err(|_| "write a size such as 500MB or 2GiB")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

pub(crate) fn run(arguments: &Arguments, json: bool) -> ExitCode {
    match engine(arguments) {
        Err((code, message)) => Outcome::of(Diagnostic::error(code, message)).deliver(json),
        Ok(engine) if arguments.watch => rerun::watch(&engine, arguments, json),
        Ok(engine) => {
            let wired = arguments.input.wire(engine.registry());
            let options = || Options { cancel: signal::cancel(), ..Options::default() };
            run_once(&engine, arguments, wired, options, json).deliver(json)
        }
    }
}

fn engine(arguments: &Arguments) -> Result<Engine, (&'static str, String)> {
    let registry = tidemill::registry().reading_pipes();
    let engine = Engine::new(registry, arguments.threads, arguments.memory)
        .map_err(|error| ("threads", format!("cannot start the threads: {error}")))?;
    if !arguments.watch && arguments.cache.is_none() {
        return Ok(engine);
    }
    let cache = Cache {
        in_memory: arguments.watch,
        folder: arguments.cache.clone(),
        folder_limit: arguments
            .cache_size
            .map_or(Cache::default().folder_limit, |size| size as u64),
    };
    engine.with_cache(cache).map_err(|error| {
        let folder = arguments.cache.clone().unwrap_or_default();
        ("cache", format!("cannot use `{}` as a cache: {error}", folder.display()))
    })
}

/// Proves a wired graph and runs it. `options` gives what the command line does not.
pub(crate) fn run_once(
    engine: &Engine,
    arguments: &Arguments,
    (wiring, mut outcome): (Option<Wiring>, Outcome),
    options: impl FnOnce() -> Options,
    json: bool,
) -> Outcome {
    let checked = Checked::prove(wiring, Vec::new());
    outcome.diagnostics.extend(checked.diagnostics.iter().cloned());
    if !checked.is_accepted() {
        outcome.json = Report::default().to_json();
        return outcome;
    }
    let graph = checked.wiring.as_ref().map(|wiring| &wiring.graph);
    let is_flag = |name: &Name| graph.is_some_and(|graph| graph.flag(name).is_some());
    let is_param = |name: &Name| graph.is_some_and(|graph| graph.param(name).is_some());
    let flag = arguments.params.iter().find(|(name, _)| is_flag(name)).map(|(n, _)| (n, "--flag"));
    let param =
        arguments.flags.iter().find(|(name, _)| is_param(name)).map(|(n, _)| (n, "--param"));
    if let Some((name, option)) = flag.or(param) {
        return Outcome::of(Diagnostic::error("usage", format!("`{name}` is set with `{option}`")));
    }
    let options = options();
    // When nobody reads the printed lines any more, the run goes on only for its other results.
    let nodes = checked.wiring.iter().flat_map(|wiring| &wiring.nodes);
    let has_graph =
        |node: &WiredNode| node.arguments.0.iter().any(|given| matches!(given, Bound::Graph(_)));
    let only_prints = nodes.filter(|node| node.outputs.is_empty() || has_graph(node)).count() == 1;
    let progress = Arc::new(Progress::new(!json, only_prints.then(|| options.cancel.clone())));
    let is_abstract =
        checked.wiring.iter().flat_map(|wiring| &wiring.nodes).any(WiredNode::is_abstract);
    let flags = arguments.flags.iter();
    let flags = flags.map(|(name, all)| (name.clone(), all.iter().map(|&on| on.into()).collect()));
    let options = Options {
        values: flags
            .chain(arguments.params.clone())
            .map(|(name, all)| (name, repeating(all)))
            .collect(),
        seed: arguments.seed,
        latency: arguments.latency,
        batch: arguments.batch,
        explain: arguments.explain,
        iterations: arguments.iterations,
        trace: arguments.trace.clone(),
        protected: outcome.sources.iter().map(|source| source.path.clone()).collect(),
        standard_output: json.then_some("`--json`"),
        observer: Some(progress.clone()),
        ..options
    };
    let mut report = engine.run(checked, options);
    if progress.end() && only_prints {
        report.diagnostics.retain(|diagnostic| diagnostic.code != "interrupted");
    }
    if json {
        outcome.json = report.to_json();
    } else {
        for printed in &report.printed {
            for token in &printed.tokens {
                let shown = line(token);
                let gap = if shown.contains('\n') { '\n' } else { ' ' };
                let _ = writeln!(outcome.text, "{}:{gap}{shown}", printed.name);
            }
        }
        if is_abstract && report.finished {
            outcome.text += &counts(&report);
        }
        eprint!("{}", report.plan);
        outcome.summary = summary(&report);
    }
    outcome.diagnostics.extend(report.diagnostics);
    outcome
}

fn repeating(values: Vec<u64>) -> Sequence {
    Arc::new(move |place| values[(place % values.len() as u64) as usize])
}

/// What an abstract graph has to show for its run.
fn counts(report: &Report) -> String {
    let nodes = report.firings.iter().zip(&report.dummies).map(|((node, count), &dummies)| {
        let dummies = (dummies > 0).then(|| format!(", {dummies} of them dummies"));
        format!("{node}: {}{}\n", counted(count, "firing"), dummies.unwrap_or_default())
    });
    let fills = report.fills.iter();
    let fills = fills.map(|fill| format!("{}: peak {} of {}\n", fill.edge, fill.peak, fill.room));
    nodes.chain(fills).collect()
}

fn summary(report: &Report) -> Option<String> {
    if !report.finished && report.written.is_empty() {
        return None;
    }
    let ending = if report.finished { "Finished in" } else { "Stopped after" };
    let mut summary =
        format!("{ending} {:.3} s on {}", report.seconds, counted(report.threads, "thread"));
    if let [first, others @ ..] = &report.written[..] {
        let shared =
            first.ancestors().find(|folder| others.iter().all(|path| path.starts_with(folder)));
        let here = Path::new(".").canonicalize().unwrap_or_default();
        let place = shared.map_or(&**first, |shared| shared.strip_prefix(here).unwrap_or(shared));
        let place = if place.as_os_str().is_empty() { Path::new(".") } else { place };
        summary += &match others.len() {
            0 => format!(": wrote {place:?}"),
            more => format!(": wrote {} files in {place:?}", more + 1),
        };
    }
    if !report.cached.is_empty() {
        let (computed, cached) = (counted(report.computed.len(), "value"), report.cached.len());
        summary += &format!("; computed {computed} and reused {cached}");
    }
    if report.holes > 0 {
        let is_fault = |code| !matches!(code, "unreadable" | "no-input" | "incomplete");
        let has_fault = report.diagnostics.iter().any(|it| it.is_error() && is_fault(it.code));
        let fate = if has_fault && report.finished { "failed" } else { "could not be read" };
        summary += &format!("; {} {fate}", counted(report.holes, "item"));
    }
    if report.skipped > 0 {
        summary += &format!(", so {} could not be made", counted(report.skipped, "file"));
    }
    Some(summary)
}
