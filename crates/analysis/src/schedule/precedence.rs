//! Every firing of an iteration, and the firings that each must wait for.

use num_integer::Integer;
use tidemill_graph::{Diagnostic, Digraph};

use super::effort::{deadlock, too_large};
use super::queues::Wait;
use crate::Csdf;

/// The most firings in an iteration that is listed one firing at a time.
pub const MOST_FIRINGS: u64 = 1_000_000;

/// The most waits of one of those firings for another.
pub const MOST_PRECEDENCES: usize = 6_000_000;

/// The firings are numbered actor by actor.
pub(super) struct Precedence {
    /// Each actor's first firing, and then the number of firings.
    pub firsts: Vec<usize>,
    /// An arc leads to the firing that waits.
    pub digraph: Digraph,
    /// One for each arc.
    pub needs: Vec<Need>,
}

/// What one firing needs of another.
#[derive(Clone, Copy)]
pub(super) struct Need {
    /// The other belongs to an iteration so many earlier.
    pub back: u32,
    /// The tokens that pass; none for room, a flag's value or an actor's state.
    pub tokens: u64,
    /// Whether the other need only have started, as between firings that may overlap.
    pub only_start: bool,
}

impl Precedence {
    /// Producers wait for room only `with_capacities`.
    pub fn new(graph: &Csdf, with_capacities: bool) -> Result<Self, Diagnostic> {
        let firings = Vec::from_iter(graph.actors.iter().map(|actor| actor.firings));
        let all: u128 = firings.iter().map(|&count| u128::from(count)).sum();
        if all > MOST_FIRINGS.into() {
            return Err(unlistable(format!("{all} firings"), MOST_FIRINGS));
        }
        let (mut firsts, mut arcs, mut needs) = (vec![0], Vec::new(), Vec::new());
        for (index, actor) in graph.actors.iter().enumerate() {
            let (first, count) = (firsts[index], actor.firings as usize);
            firsts.push(first + count);
            for firing in 0..count {
                arcs.push((first + (firing + count - 1) % count, first + firing));
                let back = u32::from(firing == 0);
                needs.push(Need { back, tokens: 0, only_start: actor.reentrant });
            }
        }
        for channel in &graph.channels {
            let link = channel.part_of;
            let tokens = Wait::for_tokens(channel);
            let total = tokens.total(&firings);
            let capacity = channel.capacity.filter(|_| with_capacities);
            let room = capacity.map(|capacity| (tokens.for_room(capacity.into()), false));
            for (wait, carries) in [(tokens, link.is_some())].into_iter().chain(room) {
                for taker in 0..firings[wait.to] {
                    // Tokens are numbered from the first that this iteration makes.
                    let [mut token, end] =
                        [taker, taker + 1].map(|fired| wait.takes.tokens(fired) - wait.initial);
                    // Firings that overlap do not hand on a flag's value, so each needs it.
                    if link.is_none() && graph.actors[wait.to].reentrant {
                        token = token.min(end - 1);
                    }
                    while token < end {
                        let (iteration, place) = token.div_mod_floor(&total);
                        let maker = wait.gives.firings(place);
                        let moved = (wait.gives.tokens(maker + 1) - place).min(end - token);
                        arcs.push((
                            firsts[wait.from] + maker as usize,
                            firsts[wait.to] + taker as usize,
                        ));
                        needs.push(Need {
                            back: u32::try_from(-iteration).unwrap_or(u32::MAX),
                            tokens: if carries { moved as u64 } else { 0 },
                            only_start: false,
                        });
                        token += moved;
                    }
                }
                if arcs.len() > MOST_PRECEDENCES {
                    return Err(unlistable("too many waits between firings", MOST_PRECEDENCES));
                }
            }
        }
        Ok(Precedence { digraph: Digraph::new(all as usize, arcs), firsts, needs })
    }

    /// The actor of a firing, and its number among that actor's.
    pub fn locate(&self, firing: usize) -> (usize, usize) {
        let actor = self.firsts.partition_point(|&first| first <= firing) - 1;
        (actor, firing - self.firsts[actor])
    }

    /// The firings, each after those that it waits for in its own iteration.
    pub fn order(&self) -> Result<Vec<usize>, Diagnostic> {
        self.order_by(|arc| self.needs[arc].back == 0).ok_or_else(deadlock)
    }

    /// The firings with every arc that `binds` leading forward, unless those form a cycle.
    pub fn order_by(&self, binds: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let digraph = &self.digraph;
        let waits = |firing| digraph.entering(firing).iter().filter(|&&arc| binds(arc)).count();
        let mut waiting = Vec::from_iter((0..digraph.vertices()).map(waits));
        let mut order = Vec::from_iter((0..waiting.len()).filter(|&firing| waiting[firing] == 0));
        for place in 0..waiting.len() {
            for &arc in digraph.leaving(*order.get(place)?).iter().filter(|&&arc| binds(arc)) {
                let next = digraph.arcs()[arc].1;
                waiting[next] -= 1;
                order.extend((waiting[next] == 0).then_some(next));
            }
        }
        Some(order)
    }
}

fn unlistable(what: impl std::fmt::Display, limit: impl std::fmt::Display) -> Diagnostic {
    too_large(format!("one iteration has {what}, and at most {limit} can be listed"))
        .help("a looped schedule, such as a single-appearance one, has no such limit")
}
