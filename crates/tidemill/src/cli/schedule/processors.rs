//! `--kind processors`.

use std::num::NonZeroUsize;

use serde_json::{Value as Json, json};
use tidemill::analysis::Csdf;
use tidemill::analysis::schedule::{Goal, Mapping, Placement, Platform, firing_name, map};
use tidemill::draw::{Bar, Gantt, Row};
use tidemill::graph::words::{abridged, counted};
use tidemill::graph::{Diagnostic, Wiring};

use super::{Arguments, Errors, note_iterations, number};
use crate::outcome::Outcome;
use crate::watch;

/// The most iterations that a chart of a pipeline shows.
const ITERATIONS: u128 = 3;

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct Options {
    /// How many processors there are
    #[arg(long, value_name = "N")]
    pub count: Option<NonZeroUsize>,
    /// What a mapping is for [default: latency]
    #[arg(long, value_enum)]
    optimize: Option<Optimize>,
    /// The time of a message between two processors [default: 0]
    #[arg(long, value_name = "TIME", value_parser = decimal)]
    message_time: Option<Decimal>,
    /// The further time of each token in such a message [default: 0]
    #[arg(long, value_name = "TIME", value_parser = decimal)]
    token_time: Option<Decimal>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Optimize {
    /// The least time for one iteration
    Latency,
    /// The least time between iterations, which may overlap
    Throughput,
}

/// Its digits, and how many of them follow the point.
#[derive(Clone, Copy, Default, PartialEq)]
struct Decimal(u64, u32);

fn decimal(text: &str) -> Result<Decimal, &'static str> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let digits = [whole, fraction].concat().parse().ok().filter(|_| fraction.len() <= 18);
    let digits = digits.ok_or("write a time such as 2 or 0.25, with at most 18 digits")?;
    Ok(Decimal(digits, fraction.len() as u32))
}

impl Options {
    fn platform(&self) -> Option<Platform> {
        let [message, token] = [self.message_time, self.token_time].map(Option::unwrap_or_default);
        let decimals = message.1.max(token.1);
        let scaled = |Decimal(digits, own)| digits.checked_mul(10u64.pow(decimals - own));
        let (message_time, token_time) = (scaled(message)?, scaled(token)?);
        Some(Platform { processors: self.count?.get(), message_time, token_time, decimals })
    }
}

/// A firing that the user sees.
#[derive(Clone, Copy)]
struct Task {
    at: Placement,
    actor: usize,
    /// Its number among that actor's.
    firing: usize,
    is_dummy: bool,
}

pub(super) fn report(
    arguments: &Arguments,
    wiring: &Wiring,
    outcome: &mut Outcome,
) -> Result<(), Errors> {
    let unequal = || vec![Diagnostic::error("usage", "the times of messages have too many digits")];
    let platform = arguments.platform.platform().ok_or_else(unequal)?;
    let is_pipeline = arguments.platform.optimize == Some(Optimize::Throughput);
    let goal = if is_pipeline { Goal::Throughput } else { Goal::Latency };
    let graph = arguments.csdf(wiring)?;
    let mapping = map(&graph, platform, goal, &watch::terminal(None)).map_err(|it| vec![it])?;
    let time = |ticks: u128| {
        let digits = format!("{ticks:0width$}", width = mapping.decimals as usize + 1);
        let (whole, fraction) = digits.split_at(digits.len() - mapping.decimals as usize);
        format!("{whole}.{}", fraction.trim_end_matches('0')).trim_end_matches('.').to_owned()
    };
    let (measure, found) =
        if is_pipeline { ("period", mapping.period) } else { ("makespan", mapping.makespan) };
    let headline = format!(
        "{measure} {} on {}, lower bound {}",
        time(found),
        counted(platform.processors, "processor"),
        time(mapping.lower_bound)
    );
    outcome.text = format!("{headline}\n");
    if is_pipeline {
        outcome.text += &format!("one iteration takes {}\n", time(mapping.makespan));
    }
    note_iterations(&graph, outcome);
    let processors = tasks(&graph, &mapping);
    for (processor, tasks) in processors.iter().enumerate() {
        let busy = time(tasks.iter().map(|task| task.at.end - task.at.start).sum());
        let runs =
            tasks.chunk_by(|a, b| (a.actor, a.is_dummy) == (b.actor, b.is_dummy)).map(|run| {
                let name = firing_name(&graph.actors[run[0].actor].name, run[0].is_dummy);
                if run.len() == 1 { name } else { format!("{name}^{}", run.len()) }
            });
        outcome.text += &format!("  P{}, busy {busy}: {}\n", processor + 1, abridged(runs, " "));
    }
    let task = |&Task { at, actor, firing, is_dummy }: &Task| {
        let (start, end) = (number(time(at.start)), number(time(at.end)));
        let actor = &*graph.actors[actor].name;
        json!({"actor": actor, "firing": firing, "dummy": is_dummy, "start": start, "end": end})
    };
    let listed = processors.iter().map(|tasks| Json::from_iter(tasks.iter().map(task)));
    outcome.json.extend([
        ("makespan".into(), number(time(mapping.makespan))),
        ("period".into(), time(mapping.period).into()),
        ("lower_bound".into(), number(time(mapping.lower_bound))),
        ("processors".into(), listed.collect()),
    ]);
    arguments.plot(&graph, outcome, || {
        let (unit, iterations) =
            (10f64.powi(mapping.decimals as i32), if is_pipeline { ITERATIONS } else { 1 });
        let bar = |iteration: u128, &Task { at, actor, .. }: &Task| Bar {
            start: (at.start + iteration * mapping.period) as f64 / unit,
            end: (at.end + iteration * mapping.period) as f64 / unit,
            label: graph.actors[actor].name.to_string(),
            group: actor,
            hollow: iteration > 0,
        };
        let rows = processors.iter().enumerate().map(|(processor, tasks)| {
            let real = || tasks.iter().filter(|task| !task.is_dummy);
            let bars = (0..iterations).flat_map(|it| real().map(move |task| bar(it, task)));
            Row { label: format!("P{}", processor + 1), bars: bars.collect() }
        });
        let x_label = if is_pipeline { "time (later iterations are paler)" } else { "time" };
        let shown = graph.actors.iter().filter(|actor| actor.node.is_some());
        let groups = shown.map(|actor| actor.name.to_string()).collect();
        Gantt { title: headline, x_label: x_label.into(), rows: rows.collect(), groups }
    });
    Ok(())
}

/// What each processor that is used does, in order.
fn tasks(graph: &Csdf, mapping: &Mapping) -> Vec<Vec<Task>> {
    let mut tasks = Vec::new();
    for (index, actor) in graph.actors.iter().enumerate().filter(|(_, it)| it.node.is_some()) {
        let firings = mapping.firings[index].iter().zip(actor.dummy.iter().cycle()).enumerate();
        tasks.extend(firings.map(|(firing, (&at, &is_dummy))| Task {
            at,
            actor: index,
            firing,
            is_dummy,
        }));
    }
    tasks.sort_by_key(|Task { at, .. }| (at.processor, at.start, at.end));
    tasks.chunk_by(|a, b| a.at.processor == b.at.processor).map(<[Task]>::to_vec).collect()
}
