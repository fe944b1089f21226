//! What a run did.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde_json::{Map, Value as Json, json};
use tidemill_graph::Diagnostic;

use crate::{Alarm, Reservation, Resources, Result};

/// What a run did, whether it succeeded or not.
#[derive(Debug, Default)]
pub struct Report {
    /// From before the first input was opened until the last output was closed.
    pub seconds: f64,
    /// How often each node fired. One inside `each` is counted over all files, as `each.node`.
    pub firings: Vec<(String, u64)>,
    /// How many of those firings ran no code, as a guard had the node's edges off.
    pub dummies: Vec<u64>,
    /// How full each queue got, but for those inside `each`.
    pub fills: Vec<Fill>,
    /// The plan in words, if [`Options::explain`](crate::Options::explain) asked for it.
    pub plan: String,
    /// The value nodes that were computed.
    pub computed: Vec<String>,
    /// Those that were not, as they were remembered, or all that reads them was. One inside `each`
    /// may be in both lists.
    pub cached: Vec<String>,
    /// What each `print()` received and the observer did not take: a stream as a list of its
    /// tokens, and a value as a list of one.
    pub printed: Vec<Printed>,
    /// Unreadable items, warnings, and last the error that ended the run, if one did.
    pub diagnostics: Vec<Diagnostic>,
    /// How many items could not be read, or had their run within `each` fail.
    pub holes: usize,
    /// How many files were not written because of them.
    pub skipped: usize,
    /// Whether the run came to its end, holes or not.
    pub finished: bool,
    /// The files that were written.
    pub written: Vec<PathBuf>,
    /// How many threads the engine has.
    pub threads: usize,
    /// The most bytes of tokens that the engine has held at once.
    pub peak_memory: usize,
}

/// How full one queue got: that of an edge, or of a flag's or a parameter's values for one node.
#[derive(Debug)]
pub struct Fill {
    /// `A->B`, or `b~>B` for a flag or a parameter.
    pub edge: String,
    /// The most tokens that it held.
    pub peak: u64,
    /// The most that the plan let it hold.
    pub room: u64,
}

/// What one `print()` received.
#[derive(Debug)]
pub struct Printed {
    /// The node's name. Inside `each` it holds the number of the file: `each[3].print`.
    pub name: String,
    /// Its tokens.
    pub tokens: Vec<Json>,
    /// Whether it read a value, and not a stream.
    pub is_value: bool,
}

/// One thing for the report.
pub(crate) enum Note {
    Fired {
        node: String,
        count: u64,
        dummies: u64,
        /// Set for a value node that has its result.
        origin: Option<Origin>,
    },
    Printed {
        printed: Printed,
        _memory: Vec<Reservation>,
    },
    Planned {
        text: String,
        fills: Vec<Fill>,
    },
    Hole(Diagnostic),
    /// A writer took a hole.
    Skipped,
    /// A warning that counts only if it has been raised.
    Alarm(Alarm, Diagnostic),
    Problem(Diagnostic),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Computed,
    Cached,
}

pub(super) type Rank = (u8, &'static str);

impl Note {
    pub(super) const ALARM: u8 = 4;

    /// Keeps apart the notes of different sorts about one node.
    pub(super) fn rank(&self) -> Rank {
        match self {
            Note::Fired { .. } => (0, ""),
            Note::Printed { .. } => (1, ""),
            Note::Planned { .. } => (1, "plan"),
            Note::Hole(_) | Note::Skipped => (2, ""),
            Note::Problem(problem) => (3, problem.code),
            Note::Alarm(..) => (Note::ALARM, ""),
        }
    }
}

impl Report {
    pub(super) fn new(
        notes: impl Iterator<Item = Note>,
        outcome: Result<()>,
        seconds: f64,
        written: Vec<PathBuf>,
        resources: &Resources,
    ) -> Self {
        let (threads, peak_memory) = (resources.threads(), resources.memory.peak());
        let finished = outcome.is_ok();
        let mut report =
            Report { seconds, finished, written, threads, peak_memory, ..Report::default() };
        let (mut places, mut named) = (HashMap::new(), HashSet::new());
        for note in notes {
            match note {
                Note::Fired { node, count, dummies, origin } => {
                    let place = *places.entry(node.clone()).or_insert_with(|| {
                        report.firings.push((node.clone(), 0));
                        report.dummies.push(0);
                        report.firings.len() - 1
                    });
                    report.firings[place].1 += count;
                    report.dummies[place] += dummies;
                    match origin.filter(|&origin| named.insert((place, origin))) {
                        Some(Origin::Computed) => report.computed.push(node),
                        Some(Origin::Cached) => report.cached.push(node),
                        None => {}
                    }
                }
                Note::Planned { text, fills } => {
                    report.plan.extend((!report.plan.is_empty()).then_some('\n'));
                    report.plan += &text;
                    report.fills.extend(fills);
                }
                Note::Printed { printed, .. } => report.printed.push(printed),
                Note::Hole(diagnostic) => {
                    report.holes += 1;
                    report.diagnostics.push(diagnostic);
                }
                Note::Skipped => report.skipped += 1,
                Note::Alarm(alarm, warning) => {
                    report.diagnostics.extend(alarm.is_raised().then_some(warning))
                }
                Note::Problem(diagnostic) => report.diagnostics.push(diagnostic),
            }
        }
        report
            .diagnostics
            .extend(outcome.err().into_iter().flat_map(|error| error.into_diagnostics()));
        report
    }

    /// Whether the run came to its end with no item left out.
    pub fn is_success(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// The keys of `tidemill run --json`, but for the diagnostics.
    pub fn to_json(&self) -> Map<String, Json> {
        let firings = self.firings.iter().map(|(node, count)| (node, *count));
        let dummies =
            self.firings.iter().zip(&self.dummies).map(|((node, _), count)| (node, *count));
        let fills = self
            .fills
            .iter()
            .map(|fill| (&fill.edge, json!({"peak": fill.peak, "room": fill.room})));
        let printed = self.printed.iter().map(|printed| match &printed.tokens[..] {
            tokens if printed.is_value => {
                (&printed.name, tokens.first().cloned().unwrap_or_default())
            }
            tokens => (&printed.name, Json::from(tokens)),
        });
        let keys = [
            ("seconds", Json::from(self.seconds)),
            ("firings", firings.collect()),
            ("dummies", dummies.collect()),
            ("queues", fills.collect()),
            ("computed", self.computed.clone().into()),
            ("cached", self.cached.clone().into()),
            ("printed", printed.collect()),
            ("holes", self.holes.into()),
            ("skipped", self.skipped.into()),
            ("written", self.written.len().into()),
            ("threads", self.threads.into()),
            ("peak_memory", self.peak_memory.into()),
        ];
        let plan = (!self.plan.is_empty()).then(|| ("plan", self.plan.clone().into()));
        keys.into_iter().chain(plan).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
