//! `tidemill throughput`.

use serde_json::{Value as Json, json};
use tidemill::analysis::timing::{self, Cause, Halt, Method, Throughput, Time};
use tidemill::graph::words::abridged;

use super::subject::{MOST_WAITS, Source, Subject, halted};
use crate::outcome::Outcome;

/// The largest iteration whose latency is found unasked, in some tens of milliseconds.
const LATENCY_STEPS: u64 = 1 << 23;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Find the latency also where an iteration has millions of firings
    #[arg(long)]
    latency: bool,
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let (subject, mut outcome) = arguments.source.load();
    let keys = ["period", "critical", "waits", "latency", "overlap"];
    outcome.json = keys.into_iter().map(|key| (key.to_owned(), Json::Null)).collect();
    let Some(subject) = subject else { return outcome };
    outcome.json["overlap"] = subject.overlaps().into();

    let watch = crate::watch::terminal(None);
    let found = match timing::throughput(&subject.csdf, Method::Cheapest, &watch) {
        Ok(found) => found,
        Err(halt) => {
            outcome.diagnostics.push(halted(halt));
            return outcome;
        }
    };
    let waits = found.waits.iter().map(|&cause| match cause {
        Cause::Tokens(edge) => json!({"edge": *subject.csdf.channels[edge].name, "for": "tokens"}),
        Cause::Room(edge) => json!({"edge": *subject.csdf.channels[edge].name, "for": "room"}),
    });
    outcome.json["waits"] = waits.collect();
    outcome.json["critical"] = subject.names(&found).into();
    let Some(period) = &found.period else {
        (outcome.json["period"], outcome.text) = ("inf".into(), "period: inf (deadlock)\n".into());
        let advice =
            "raise a capacity on this cycle, or drop them for `tidemill buffers` to choose";
        outcome.diagnostics.push(subject.deadlock(&found, advice));
        return outcome;
    };
    outcome.json["period"] = period.to_string().into();

    let steps = if arguments.latency { u64::MAX } else { LATENCY_STEPS };
    let latency = match timing::latency(&subject.csdf, steps, &watch) {
        Ok(latency) => {
            let latency = latency.expect("a graph with a period completes an iteration");
            outcome.json["latency"] = latency.to_string().into();
            format!("{} for the first iteration", spelt(&latency))
        }
        Err(Halt::Stopped) => "left out, as the analysis was stopped".into(),
        Err(Halt::TooLarge) if timing::latency_steps(&subject.csdf) <= LATENCY_STEPS.into() => {
            "left out, as a time stamp or a rate reaches 2^61".into()
        }
        Err(Halt::TooLarge) if arguments.latency => {
            "left out, as an iteration has too many firings, or its numbers are too long".into()
        }
        Err(Halt::TooLarge) => "left out for so large an iteration; `--latency` asks for it".into(),
    };
    let overlap = if subject.overlaps() {
        "firings of a reentrant actor overlap, unless a self-loop keeps them apart"
    } else {
        "firings of one actor do not overlap"
    };
    let (period, cycle) = (spelt(period), cycle(subject, &found));
    outcome.text =
        format!("period: {period} per iteration\nlatency: {latency}\n{overlap}\n\n{cycle}\n");
    outcome
}

/// A fraction comes with its rough value.
fn spelt(time: &Time) -> String {
    if time.is_whole() {
        return time.to_string();
    }
    let rough = time.to_f64();
    let decimals = (3.0 - rough.log10().floor()).max(1.0) as usize;
    let rough = format!("{rough:.decimals$}");
    format!("{time} (about {})", rough.trim_end_matches('0').trim_end_matches('.'))
}

fn cycle(subject: &Subject, found: &Throughput) -> String {
    let names = abridged(subject.names(found), ", ");
    if found.actors.is_empty() {
        return "no cycle limits the rate".into();
    }
    let mut text = format!("critical cycle: {names}");
    for &cause in found.waits.iter().take(MOST_WAITS) {
        text += &format!("\n  {}", subject.wait(cause).0);
    }
    match found.waits.len() {
        0 => text + &format!("\n  each firing of `{names}` waits for the one before"),
        waits if waits <= MOST_WAITS => text,
        waits => text + &format!("\n  and {} more; `--json` lists them all", waits - MOST_WAITS),
    }
}
