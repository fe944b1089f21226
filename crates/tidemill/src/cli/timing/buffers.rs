//! `tidemill buffers`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value as Json, json};
use tidemill::analysis::timing::{self, Front, Gap, Halt, Point, Shortfall, Time};
use tidemill::draw::Staircase;
use tidemill::graph::Diagnostic;
use tidemill::graph::words::{abridged, counted};

use super::subject::{Source, Subject, halted};
use super::svg;
use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Find only the least memory whose period is at most T, such as 960, 6.5 or 13/2
    #[arg(long, value_name = "T")]
    period: Option<Time>,
    /// Stop after this long, with the best found so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    budget: Option<Duration>,
    /// Draw the front in an SVG file
    #[arg(long, value_name = "FILE.svg", value_parser = svg, conflicts_with = "period")]
    plot: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("write a number of seconds, such as 10 or 0.5")
}

pub(super) fn run(arguments: &Arguments, json: bool) -> Outcome {
    let (subject, mut outcome) = arguments.source.load();
    let keys = ["front", "complete", "exact_below", "limit", "overlap"];
    outcome.json = keys.into_iter().map(|key| (key.to_owned(), Json::Null)).collect();
    let Some(subject) = subject else { return outcome };
    (outcome.json["front"], outcome.json["overlap"]) = (json!([]), subject.overlaps().into());

    let (deadline, watch) = (arguments.period.as_ref(), crate::watch::terminal(arguments.budget));
    let front = match timing::buffers(&subject.csdf, deadline, &watch) {
        Ok(front) => front,
        Err(shortfall) => {
            let (limit, error) = refusal(subject, &shortfall);
            (outcome.json["complete"], outcome.json["limit"]) = (true.into(), limit.into());
            outcome.diagnostics.push(error);
            return outcome;
        }
    };
    outcome.json["complete"] = front.gap.is_none().into();
    outcome.json["exact_below"] = front.gap.map(|gap| count(gap.exact_below)).into();
    outcome.json["limit"] = front.limit.as_ref().map(Time::to_string).into();
    outcome.diagnostics.extend(front.gap.map(|gap| caveat(&front, gap, deadline)));

    let channels = front.channels.iter().map(|&channel| &*subject.csdf.channels[channel].name);
    let names: Vec<&str> = channels.collect();
    if json {
        outcome.json["front"] = front.points.iter().map(|point| to_json(point, &names)).collect();
    } else if !front.points.is_empty() {
        outcome.text = table(&front, &names);
    }
    if let Some(path) = arguments.plot.as_ref().filter(|_| !front.points.is_empty()) {
        outcome.save(path, &chart(&front).to_svg());
    }
    outcome
}

/// The best period there is, and why that will not do.
fn refusal(subject: &Subject, shortfall: &Shortfall) -> (String, Diagnostic) {
    let Shortfall::Limited(cycle) = shortfall else {
        let error = Diagnostic::error("deadline", "no capacities give a period of 0")
            .note("more room always shortens the period, but never to nothing");
        return ("0".into(), error);
    };
    let Some(limit) = &cycle.period else {
        let advice =
            "stated capacities are upper limits here, so raise or remove one on this cycle";
        return ("inf".into(), subject.deadlock(cycle, advice));
    };
    let names = abridged(subject.names(cycle), ", ");
    let error = Diagnostic::error("deadline", format!("no capacities give a period below {limit}"))
        .note(format!(
            "even with the most room allowed, the cycle through {names} takes that long"
        ));
    (limit.to_string(), subject.mark(error, cycle))
}

/// What an unfinished search has and has not shown.
fn caveat(front: &Front, gap: Gap, deadline: Option<&Time>) -> Diagnostic {
    let Some(halt) = gap.halt else {
        return Diagnostic::warning("endless", "more room always shortens this graph's period")
            .note(format!(
                "these are the first {} of the front",
                counted(front.points.len(), "point")
            ))
            .help("`--period T` finds the least memory for any period");
    };
    let below = counted(gap.exact_below, "token");
    let known = match deadline {
        Some(deadline) => format!("a period of {deadline} needs at least {below}"),
        None => format!("the front is exact below {below}; a larger total may not be the least"),
    };
    let found = if front.points.is_empty() && (deadline.is_some() || halt == Halt::TooLarge) {
        halted(halt)
    } else if halt == Halt::Stopped {
        Diagnostic::warning("incomplete", "the search was stopped before it finished")
    } else {
        Diagnostic::warning("incomplete", "the search outgrew its memory before it finished")
    };
    let limit =
        front.limit.iter().map(|limit| format!("no capacities give a period below {limit}"));
    limit.fold(found.note(known), Diagnostic::note)
}

/// A number, unless it has outgrown 64 bits.
fn count(tokens: u128) -> Json {
    u64::try_from(tokens).map_or_else(|_| tokens.to_string().into(), Json::from)
}

fn to_json(point: &Point, names: &[&str]) -> Json {
    let capacities = names.iter().zip(&point.capacities);
    let capacities: Map<_, _> = capacities.map(|(&name, &n)| (name.to_owned(), n.into())).collect();
    json!({"total": count(point.total), "period": point.period.to_string(), "capacities": capacities})
}

fn table(front: &Front, names: &[&str]) -> String {
    let rows = front.points.iter().map(|point| {
        let is_exact = front.gap.is_none_or(|gap| point.total < gap.exact_below);
        let pairs = names.iter().zip(&point.capacities).map(|(name, n)| format!("{name}={n}"));
        let total = format!("{}{}", if is_exact { "" } else { "<= " }, point.total);
        [total, point.period.to_string(), Vec::from_iter(pairs).join(" ")]
    });
    let rows = Vec::from_iter(
        [["tokens", "period", "capacities"].map(String::from)].into_iter().chain(rows),
    );
    let [totals, periods] =
        [0, 1].map(|column| rows.iter().map(|row| row[column].len()).fold(0, Ord::max));
    let line = |[total, period, pairs]: &[String; 3]| {
        format!("{total:>totals$}  {period:>periods$}  {pairs}").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn chart(front: &Front) -> Staircase {
    Staircase {
        title: match front.gap {
            Some(Gap { halt: Some(_), exact_below }) => {
                format!("Best periods found, exact below {}", counted(exact_below, "token"))
            }
            _ => "The least memory for each period".into(),
        },
        x_label: "total capacity (tokens)".into(),
        y_label: "period".into(),
        points: front.points.iter().map(|p| (p.total as f64, p.period.to_f64())).collect(),
    }
}
