//! `tidemill run`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::RangedU64ValueParser;
use tidemill::engine::{Checked, Engine, Options, Report};
use tidemill::graph::words::counted;
use tidemill::graph::{Bound, Diagnostic, WiredNode};

use crate::check::Input;
use crate::outcome::Outcome;
use crate::progress::{Progress, line};
use crate::signal;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// How many threads may be busy [default: one for each physical core]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// The most memory for tokens, such as 500MB or 2GiB [default: 3/4 of the machine's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<usize>,
    /// Stop each stream after this many iterations
    #[arg(long, value_name = "N")]
    iterations: Option<u64>,
    /// Write a timeline of the run, to open in Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn size(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).map_err(|_| "write a size such as 500MB or 2GiB")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

pub(crate) fn run(arguments: Arguments, json: bool) -> Outcome {
    let registry = tidemill::registry().reading_pipes();
    let engine = match Engine::new(registry, arguments.threads, arguments.memory) {
        Ok(engine) => engine,
        Err(error) => {
            return Outcome::of(Diagnostic::error(
                "threads",
                format!("cannot start the threads: {error}"),
            ));
        }
    };
    let (wiring, mut outcome) = arguments.input.wire(engine.registry());
    let checked = Checked::prove(wiring, Vec::new());
    outcome.diagnostics.extend(checked.diagnostics.iter().cloned());
    if !checked.is_accepted() {
        outcome.json = Report::default().to_json();
        return outcome;
    }
    // When nobody reads the printed lines any more, the run goes on only for its other results.
    let (cancel, nodes) =
        (signal::cancel(), checked.wiring.iter().flat_map(|wiring| &wiring.nodes));
    let has_graph =
        |node: &WiredNode| node.arguments.0.iter().any(|given| matches!(given, Bound::Graph(_)));
    let only_prints = nodes.filter(|node| node.outputs.is_empty() || has_graph(node)).count() == 1;
    let progress = Arc::new(Progress::new(!json, only_prints.then(|| cancel.clone())));
    let options = Options {
        iterations: arguments.iterations,
        trace: arguments.trace,
        protected: outcome.sources.iter().map(|source| source.path.clone()).collect(),
        standard_output: json.then_some("`--json`"),
        cancel,
        observer: Some(progress.clone()),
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
                let _ = writeln!(outcome.text, "{}: {}", printed.name, line(token));
            }
        }
        outcome.summary = summary(&report);
    }
    outcome.diagnostics.extend(report.diagnostics);
    outcome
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
    if report.holes > 0 {
        summary += &format!("; {} could not be read", counted(report.holes, "item"));
    }
    if report.skipped > 0 {
        summary += &format!(", so {} could not be made", counted(report.skipped, "file"));
    }
    Some(summary)
}
