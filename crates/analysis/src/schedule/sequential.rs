//! Schedules for one processor.

use std::fmt;

use num_bigint::BigUint;
use tidemill_expr::Name;
use tidemill_graph::Diagnostic;

use super::Looped;
use super::effort::{Effort, SEARCH_STEPS, deadlock, too_large};
use super::fold::{Folder, MOST_APPEARANCES};
use super::machine::Machine;
use super::queues::{Queue, Queues};
use crate::Csdf;

/// One iteration on one processor, and the memory that it needs.
///
/// It displays as the user sees it, with every firing but those of hidden gates.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    /// The firings in order, those of hidden gates too.
    pub steps: Looped<Step>,
    /// For each actor of the graph, its name, unless it is a hidden gate.
    pub names: Vec<Option<Name>>,
    /// The room that each channel needs, other than a control.
    pub peaks: Vec<Peak>,
}

/// What a [`Schedule`] does next. Actors are known by their indices in the graph.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The actor fires once. The flags' values may yet make that a dummy firing.
    Fire(usize),
    /// The actor has a dummy firing: it counts, and nothing runs.
    Skip(usize),
    /// No fixed order was found for these loops of one actor each. Until all have ended, any actor
    /// fires that has its tokens, its room and its flags' values.
    AsReady(Vec<Looped<Step>>),
}

/// The room that one channel needs. It is claimed when the producer starts and freed when the
/// consumer ends, so it would do as a capacity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peak {
    /// Its index in the graph.
    pub channel: usize,
    /// Its edge's index in the wiring. A hidden gate cuts an edge into several channels.
    pub link: usize,
    /// In tokens, the initial ones included.
    pub tokens: BigUint,
}

/// The best schedule that a search found.
#[derive(Clone, Debug, PartialEq)]
pub struct Best {
    /// The schedule.
    pub schedule: Schedule,
    /// What the search made small: tokens of buffer, or activations.
    pub cost: BigUint,
    /// No schedule of its kind costs less.
    pub lower_bound: BigUint,
}

impl Best {
    /// Whether it is proved that no schedule of its kind costs less.
    pub fn is_least(&self) -> bool {
        self.cost == self.lower_bound
    }
}

impl Schedule {
    /// The sum of the peaks.
    pub fn buffer(&self) -> BigUint {
        self.peaks.iter().map(|peak| &peak.tokens).sum()
    }

    /// `peaks` has an entry for each channel.
    pub(super) fn new(graph: &Csdf, order: &Looped<usize>, peaks: &[i128]) -> Self {
        let peaks =
            graph.channels.iter().map(|channel| channel.part_of).zip(peaks).enumerate().filter_map(
                |(channel, (link, peak))| {
                    Some(Peak { channel, link: link?, tokens: peak.unsigned_abs().into() })
                },
            );
        let is_idle = Vec::from_iter(graph.actors.iter().map(|it| !it.dummy.contains(&false)));
        let step =
            |actor: usize| if is_idle[actor] { Step::Skip(actor) } else { Step::Fire(actor) };
        Schedule {
            steps: order.flat_map(&|&actor| Looped::Item(step(actor))),
            names: graph
                .actors
                .iter()
                .map(|actor| actor.node.map(|_| actor.name.clone()))
                .collect(),
            peaks: peaks.collect(),
        }
    }

    /// Some schedule that keeps each queue within `capacity`, in long activations.
    pub(super) fn within(
        graph: &Csdf,
        queues: &Queues,
        capacity: impl Fn(&Queue) -> Option<i128>,
        effort: &mut Effort<'_>,
    ) -> Result<Self, Diagnostic> {
        let (mut machine, mut folder) = (queues.machine(&capacity), Folder::default());
        match machine.run(&mut folder, effort) {
            Ok(None) => {}
            Ok(Some(_)) => return Err(deadlock()),
            Err(_) => return Err(too_long()),
        }
        let mut other = Folder::default();
        if queues.machine(&capacity).reversed().run(&mut other, effort).is_ok() {
            folder = std::cmp::min_by_key(folder, other, Folder::size);
        }
        Schedule::measured(graph, queues, &folder)
    }

    /// The schedule in `folder`, which must be a valid one.
    pub(super) fn measured(
        graph: &Csdf,
        queues: &Queues,
        folder: &Folder,
    ) -> Result<Self, Diagnostic> {
        // With no room to start with, a wait for room falls as far as its queue rises.
        let rooms = queues.queues.iter().map(|queue| queue.tokens.for_room(0));
        let mut machine = Machine::new(queues.firings.clone(), rooms.collect());
        let lows = machine.lows(folder, &mut Effort::unwatched()).map_err(|_| too_long())?;
        let mut peaks = queues.floors.clone();
        for (queue, low) in lows {
            peaks[queues.queues[queue].channel] -= low.min(0);
        }
        Ok(Schedule::new(graph, &folder.looped(), &peaks))
    }

    /// `steps` as they are written, or as they would be if all `are_dummies`.
    fn shown(&self, steps: &Looped<Step>, are_dummies: bool) -> Looped<String> {
        let shown = |steps: &Looped<Step>| self.shown(steps, are_dummies);
        match steps {
            Looped::Item(step @ (Step::Fire(actor) | Step::Skip(actor))) => {
                let is_dummy = are_dummies || matches!(step, Step::Skip(_));
                let name = self.names[*actor].as_ref();
                name.map_or(Looped::EMPTY, |name| Looped::Item(firing_name(name, is_dummy)))
            }
            Looped::Item(Step::AsReady(loops)) => {
                let loops = loops.iter().map(shown).filter(|steps| !steps.is_empty());
                let loops = Vec::from_iter(loops.map(|steps| steps.to_string()));
                Looped::Item(format!("{{{}}}", loops.join(" | ")))
            }
            Looped::Sequence(parts) => Looped::sequence(parts.iter().map(shown)),
            Looped::Repeat(count, body) => shown(body).times(count.clone()),
            Looped::Choice(condition, branches) => {
                let mut texts = branches.each_ref().map(shown);
                // A branch goes without saying if it is just the other's firings as dummies.
                let is_implied = |&it: &usize| texts[it] == self.shown(&branches[1 - it], true);
                if texts[0] != texts[1]
                    && let Some(implied) = (0..2).find(is_implied)
                {
                    texts[implied] = Looped::EMPTY;
                }
                let [then, otherwise] = texts;
                Looped::choice(condition.clone(), then, otherwise)
            }
        }
    }
}

/// How a firing of `actor` is written: `A`, or `Φ(A)` for a dummy.
pub fn firing_name(actor: &str, is_dummy: bool) -> String {
    if is_dummy { format!("Φ({actor})") } else { actor.to_owned() }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown(&self.steps, false).fmt(f)
    }
}

impl Queues {
    /// The machine in which each queue has `capacity`.
    pub(super) fn machine(&self, capacity: impl Fn(&Queue) -> Option<i128>) -> Machine {
        let tokens = self.queues.iter().map(|queue| queue.tokens.clone());
        let room = |queue: &Queue| Some(queue.tokens.for_room(capacity(queue)?));
        Machine::new(
            self.firings.clone(),
            tokens.chain(self.queues.iter().filter_map(room)).collect(),
        )
    }
}

fn too_long() -> Diagnostic {
    too_large("no schedule was found that is short enough to write")
        .note(format!(
            "a schedule may hold {MOST_APPEARANCES} names, and take {SEARCH_STEPS} steps to find"
        ))
        .help("more initial tokens, or larger capacities, let the actors of a loop fire in batches")
}
