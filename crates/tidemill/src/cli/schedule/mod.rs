//! `tidemill schedule`.

mod processors;
mod sequential;
mod slots;

use std::path::PathBuf;

use serde_json::Value as Json;
use tidemill::analysis::Csdf;
use tidemill::draw::Gantt;
use tidemill::graph::{Diagnostic, Wiring};

use crate::check::Input;
use crate::flags::Flags;
use crate::outcome::Outcome;

/// The most firings that a chart shows.
const MOST_BARS: usize = 50_000;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find an order of firings for one processor, or a mapping onto several
    Schedule(Arguments),
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// What to find
    #[arg(long, value_enum, default_value_t = Kind::QuasiStatic)]
    kind: Kind,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    platform: processors::Options,
    /// Draw slots or processors as a Gantt chart
    #[arg(long, value_name = "FILE.svg", value_parser = crate::timing::svg)]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Kind {
    /// The least memory
    MinBuffer,
    /// Each actor named once, and then the least memory
    SingleAppearance,
    /// The fewest switches between actors
    FewestActivations,
    /// One schedule for all values of the parameters and flags
    QuasiStatic,
    /// As soon as possible, with a processor for each actor
    Slots,
    /// A mapping onto --count processors
    Processors,
}

type Errors = Vec<Diagnostic>;

pub(crate) fn run(Command::Schedule(arguments): Command, _json: bool) -> Outcome {
    let (proved, mut outcome) = match arguments.mistake() {
        Some(mistake) => (None, Outcome::of(Diagnostic::error("usage", mistake))),
        None => arguments.input.prove(),
    };
    outcome.json = arguments.kind.keys().iter().map(|&key| (key.into(), Json::Null)).collect();
    let is_sound = !outcome.diagnostics.iter().any(Diagnostic::is_error);
    if let Some((wiring, proof)) = proved.filter(|_| is_sound) {
        let found = match arguments.kind {
            Kind::Slots => slots::report(&arguments, &wiring, &mut outcome),
            Kind::Processors => processors::report(&arguments, &wiring, &mut outcome),
            _ => sequential::report(&arguments, &wiring, &proof, &mut outcome),
        };
        outcome.diagnostics.extend(found.err().unwrap_or_default());
    }
    outcome
}

impl Kind {
    /// The keys that its JSON has, also where it fails.
    fn keys(self) -> &'static [&'static str] {
        const ORDER: &[&str] =
            &["schedule", "buffer", "peaks", "least", "lower_bound", "iterations", "activations"];
        match self {
            Kind::QuasiStatic => &ORDER[..3],
            Kind::MinBuffer | Kind::SingleAppearance => &ORDER[..6],
            Kind::FewestActivations => ORDER,
            Kind::Slots => &["slots", "sequences", "closed_forms", "checked", "iterations"],
            Kind::Processors => &["makespan", "period", "lower_bound", "processors", "iterations"],
        }
    }
}

impl Arguments {
    /// An option that its kind lacks, or has no use for.
    fn mistake(&self) -> Option<&'static str> {
        let is_mapping = self.kind == Kind::Processors;
        if is_mapping && self.platform.count.is_none() {
            Some("`--kind processors` needs `--count N`, the number of processors")
        } else if !is_mapping && self.platform != processors::Options::default() {
            Some("`--count`, `--optimize` and the times of messages go with `--kind processors`")
        } else if self.plot.is_some() && !is_mapping && self.kind != Kind::Slots {
            Some("`--plot` goes with `--kind slots` or `--kind processors`")
        } else if self.kind == Kind::QuasiStatic && !self.flags.values().is_empty() {
            Some("a quasi-static schedule holds for all flag values, so it takes no `--flag`")
        } else {
            None
        }
    }

    fn csdf(&self, wiring: &Wiring) -> Result<Csdf, Errors> {
        Csdf::new(wiring, &self.flags.values())
    }

    /// Draws `chart`, if a plot was asked for.
    fn plot(&self, graph: &Csdf, outcome: &mut Outcome, chart: impl FnOnce() -> Gantt) {
        let Some(path) = &self.plot else { return };
        let shown = graph.actors.iter().filter(|actor| actor.node.is_some());
        let bars: u64 = shown.map(|actor| actor.firings).sum();
        if bars > MOST_BARS as u64 {
            let message =
                format!("a chart shows at most {MOST_BARS} firings, and there are {bars}");
            return outcome.diagnostics.push(Diagnostic::error("too-large", message));
        }
        outcome.save(path, &chart().to_svg());
    }
}

/// Says so where the flags' sequences make a result cover several iterations.
fn note_iterations(graph: &Csdf, outcome: &mut Outcome) {
    outcome.json.insert("iterations".into(), graph.iterations.into());
    if graph.iterations > 1 {
        outcome.text += &format!("this covers the {} iterations of the flags\n", graph.iterations);
    }
}

/// A JSON number, or a string where a number would lose digits.
fn number(exact: impl ToString) -> Json {
    let text = exact.to_string();
    let number = text.parse::<serde_json::Number>().ok().filter(|it| it.to_string() == text);
    number.map_or(Json::String(text), Json::Number)
}
