//! `tidemill run`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::RangedU64ValueParser;
use tidemill::engine::{Cancel, Checked, Engine, Options, Report};
use tidemill::graph::Diagnostic;

use crate::check::Input;
use crate::outcome::Outcome;
use crate::progress::{Progress, line};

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
    let engine = match Engine::new(tidemill::registry(), arguments.threads, arguments.memory) {
        Ok(engine) => engine,
        Err(error) => {
            return Outcome::of(Diagnostic::error(
                "threads",
                format!("cannot start the threads: {error}"),
            ));
        }
    };
    let (checked, mut outcome) = arguments.input.check(engine.registry());
    let Some(checked) = checked.filter(Checked::is_accepted) else {
        outcome.json = Report::default().to_json();
        return outcome;
    };
    let progress = Arc::new(Progress::new(!json));
    let options = Options {
        iterations: arguments.iterations,
        trace: arguments.trace,
        protected: outcome.sources.iter().map(|source| source.path.clone()).collect(),
        standard_output: json.then_some("`--json`"),
        cancel: cancel_on_signal(),
        observer: Some(progress.clone()),
    };
    let report = engine.run(checked, options);
    if progress.end() {
        return outcome;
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

/// The first Ctrl-C stops the run and tidies up. The second is for a run that waits on a pipe.
fn cancel_on_signal() -> Cancel {
    let cancel = Cancel::default();
    let handle = cancel.clone();
    // Without the handler a signal still ends the process, and finished files are still whole.
    let _ = ctrlc::set_handler(move || {
        if handle.is_cancelled() {
            std::process::exit(1);
        }
        handle.cancel();
    });
    cancel
}

fn summary(report: &Report) -> Option<String> {
    let plural =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    if !report.finished && report.written.is_empty() {
        return None;
    }
    let ending = if report.finished { "Finished in" } else { "Stopped after" };
    let mut summary =
        format!("{ending} {:.3} s on {}", report.seconds, plural(report.threads, "thread"));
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
        summary += &format!("; {} could not be read", plural(report.holes, "item"));
    }
    Some(summary)
}
