//! The graph that is timed, and how findings are put in its own names.

use std::collections::HashMap;

use tidemill::analysis::Csdf;
use tidemill::analysis::timing::{Cause, Halt, Throughput};
use tidemill::expr::Span;
use tidemill::graph::words::{abridged, counted};
use tidemill::graph::{Diagnostic, Wiring};

use crate::check::Input;
use crate::flags::Flags;
use crate::outcome::Outcome;

/// The most waits of a cycle to show.
pub(super) const MOST_WAITS: usize = 12;

#[derive(clap::Args)]
pub(super) struct Source {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    flags: Flags,
    /// Limit edges, in place of their stated capacities, such as 'A->B=4 B->C=2'
    #[arg(long = "capacity", value_name = "EDGE=N", value_parser = capacities)]
    capacities: Vec<Capacities>,
}

#[derive(Clone)]
struct Capacities(Vec<(String, u64)>);

/// An edge's name may hold spaces, commas and `=`, so only a number ends a pair.
fn capacities(mut text: &str) -> Result<Capacities, String> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let mut pairs = Vec::new();
    while pairs.is_empty() || !text.is_empty() {
        let mut splits = text.match_indices('=').map(|(place, _)| {
            let rest = &text[place + 1..];
            (&text[..place], rest.split_once(is_separator).unwrap_or((rest, "")))
        });
        let first = splits.clone().find(|(_, (number, _))| number.parse::<u64>().is_ok());
        let (name, (number, rest)) =
            first.or(splits.next_back()).ok_or("write it as EDGE=N, such as 'A->B=4'")?;
        let tokens = number.parse().map_err(|_| format!("`{number}` is not a number of tokens"))?;
        pairs.push((name.trim().to_owned(), tokens));
        text = rest.trim_start_matches(is_separator);
    }
    Ok(Capacities(pairs))
}

pub(super) struct Subject {
    wiring: Wiring,
    pub csdf: Csdf,
}

impl Source {
    /// All diagnostics are in the outcome.
    pub fn load(&self) -> (Option<&'static Subject>, Outcome) {
        let (wiring, mut outcome) = self.input.wire(&tidemill::registry());
        let subject = wiring.map(|wiring| {
            let mut csdf = Csdf::new(&wiring, &self.flags.values())?;
            self.limit(&mut csdf).map_err(|error| vec![error])?;
            // The process is about to end, and freeing a wide graph takes longer than timing it.
            Ok(&*Box::leak(Box::new(Subject { wiring, csdf })))
        });
        let subject = subject.transpose().unwrap_or_else(|errors: Vec<Diagnostic>| {
            outcome.diagnostics.extend(errors);
            None
        });
        (subject, outcome)
    }

    fn limit(&self, csdf: &mut Csdf) -> Result<(), Diagnostic> {
        if self.capacities.is_empty() {
            return Ok(());
        }
        let edges = csdf.channels.iter_mut().filter(|channel| channel.part_of.is_some());
        let mut edges: HashMap<_, _> = edges.map(|edge| (edge.name.clone(), edge)).collect();
        for (name, tokens) in self.capacities.iter().flat_map(|given| &given.0) {
            let Some(edge) = edges.get_mut(name.as_str()) else {
                let error = Diagnostic::error("usage", format!("the graph has no edge `{name}`"))
                    .help("`tidemill check` lists the edges");
                return Err(error.suggest(name, edges.keys().map(|name| &**name)));
            };
            if *tokens < edge.initial {
                let initial = counted(edge.initial, "initial token");
                let message =
                    format!("a capacity of {tokens} cannot hold the {initial} of `{name}`");
                return Err(Diagnostic::error("usage", message));
            }
            edge.capacity = Some(*tokens);
        }
        Ok(())
    }
}

impl Subject {
    /// Whether any actor of the user's may start a firing before its last one has ended.
    pub fn overlaps(&self) -> bool {
        self.csdf.actors.iter().any(|actor| actor.reentrant && actor.node.is_some())
    }

    /// The actors of a cycle, without hidden gates.
    pub fn names(&self, cycle: &Throughput) -> Vec<&str> {
        let actors = cycle.actors.iter().map(|&actor| &self.csdf.actors[actor]);
        actors.filter(|actor| actor.node.is_some()).map(|actor| &*actor.name).collect()
    }

    /// Who waits for what, and the edge where that is written.
    pub fn wait(&self, cause: Cause) -> (String, Span) {
        let (Cause::Tokens(channel) | Cause::Room(channel)) = cause;
        let channel = &self.csdf.channels[channel];
        let (actor, what) = match cause {
            Cause::Room(_) => (channel.from, "room on "),
            Cause::Tokens(_) => {
                (channel.to, if channel.part_of.is_some() { "tokens on " } else { "" })
            }
        };
        let span = channel.part_of.map_or(Span::NONE, |link| self.wiring.links[link].edge.span);
        (format!("`{}` waits for {what}`{}`", self.csdf.actors[actor].name, channel.name), span)
    }

    /// Marks the waits of `cycle` in the source.
    pub fn mark(&self, diagnostic: Diagnostic, cycle: &Throughput) -> Diagnostic {
        let waits = cycle.waits.iter().take(MOST_WAITS).map(|&cause| self.wait(cause));
        waits.fold(diagnostic, |diagnostic, (text, span)| match span {
            Span::NONE => diagnostic.note(text),
            span => diagnostic.at(span, text),
        })
    }

    /// The error for `cycle`, with `advice` for the case that it lacks room.
    pub fn deadlock(&self, cycle: &Throughput, advice: &str) -> Diagnostic {
        let names = abridged(self.names(cycle).iter().map(|name| format!("`{name}`")), ", ");
        let message = format!("the graph deadlocks in the cycle through {names}");
        let lacks_room = cycle.waits.iter().any(|cause| matches!(cause, Cause::Room(_)));
        self.mark(Diagnostic::error("deadlock", message), cycle).help(if lacks_room {
            advice
        } else {
            "this cycle needs more initial tokens; `tidemill check` says how many"
        })
    }
}

/// The error for an analysis that has nothing to show.
pub(super) fn halted(halt: Halt) -> Diagnostic {
    match halt {
        Halt::Stopped => Diagnostic::error("stopped", "the analysis was stopped before an answer"),
        Halt::TooLarge => Diagnostic::error("too-large", "this graph is too large to time exactly")
            .note("a tight cycle has too many firings in an iteration, or its numbers are too long")
            .help("use smaller rates or times, or give the cycle more tokens or room"),
    }
}
