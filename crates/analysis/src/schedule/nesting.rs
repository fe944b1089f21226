//! The single-appearance schedule with the least buffers.
//!
//! Following Bhattacharyya, Murthy and Lee (*Software Synthesis from Dataflow Graphs*, 1996), such
//! a schedule is `(L R)^g`, where `L` and `R` are single-appearance schedules of two parts of the
//! graph. A queue from `L` to `R` must hold one pass's tokens. A queue from `R` to `L` must start
//! with them, which the book calls subindependence; where no cut has that, there is no schedule.
//!
//! Dynamic programming over the cuts covers every topological order at once. Leaving actors out
//! of a schedule keeps it valid and its peaks as they were, and three short cuts follow. Any one
//! cut will do to show that a schedule exists. Only cuts into two connected parts need be tried.
//! And a cut whose queues have the least peaks that they could ever have is as good as any.

use std::rc::Rc;

use num_integer::Integer;
use rustc_hash::FxHashMap;
use tidemill_graph::words::abridged;
use tidemill_graph::{Diagnostic, Digraph};

use super::cuts::{Breadth, Cuts, Peaks};
use super::effort::{Effort, SEARCH_STEPS, too_large};
use super::queues::{Queue, Queues, phases};
use super::{Best, Looped, Schedule};
use crate::count::Exhausted;
use crate::{Csdf, Watch};

/// Dynamic programming goes one call deeper for each actor, and is tried up to this many.
const MOST_ACTORS: usize = 400;

/// The schedule of `graph` that names each actor once and has the least sum of peaks, or the best
/// that was found before the steps ran out or `watch` stopped the search.
pub fn single_appearance(graph: &Csdf, watch: &Watch) -> Result<Best, Diagnostic> {
    let queues = Queues::new(graph)?;
    let spent = |_| too_large(format!("no loops were found within {SEARCH_STEPS} steps"));
    let mut search = Search::new(&queues).map_err(spent)?;
    let actors = Vec::from_iter(0..graph.actors.len());
    let whole = Part { actors, queues: Vec::from_iter(0..queues.queues.len()) };
    let mut best = match search.best(&whole, 1).map_err(spent)? {
        Some(nest) => nest,
        None => return Err(none_exists(graph, &search.knot)),
    };
    let mut is_least = best.excess == 0;
    for breadth in [Breadth::AllOrders, Breadth::OneOrder] {
        if !is_least && whole.actors.len() <= MOST_ACTORS {
            search.effort = Effort::watched(watch, "searching for the best loops");
            search.breadth = breadth;
            search.known.clear();
            if let Ok(Some(nest)) = search.best(&whole, 1) {
                is_least = breadth == Breadth::AllOrders || nest.excess == 0;
                best = std::cmp::min_by_key(nest, best, |nest| nest.excess);
            }
        }
    }
    let mut peaks = queues.floors.clone();
    let order = best.write(&queues, 1, &mut peaks);
    let schedule = Schedule::new(graph, &order, &peaks);
    let cost = schedule.buffer();
    let lower_bound = &cost - if is_least { 0 } else { best.excess.unsigned_abs() };
    Ok(Best { schedule, cost, lower_bound })
}

fn none_exists(graph: &Csdf, knot: &[usize]) -> Diagnostic {
    let actors = knot.iter().map(|&actor| &graph.actors[actor]).filter(|it| it.node.is_some());
    let names = abridged(actors.map(|actor| format!("`{}`", actor.name)), ", ");
    Diagnostic::error("no-single-appearance", "this graph has no single-appearance schedule")
        .note(format!("{names} wait for each other, and no loop lets each fire just in one place"))
        .help("add initial tokens or capacity on their cycle, or ask for the fewest activations")
}

/// Some actors, in order of their indices, and the queues among them.
struct Part {
    actors: Vec<usize>,
    queues: Vec<usize>,
}

impl Part {
    /// The places in `actors` of each queue's ends.
    fn ends(&self, all: &Queues) -> Vec<(usize, usize)> {
        let place = |actor| self.actors.partition_point(|&before| before < actor);
        let waits = self.queues.iter().map(|&queue| &all.queues[queue].tokens);
        waits.map(|wait| (place(wait.from), place(wait.to))).collect()
    }

    /// The `count` parts that `side` deals the actors to. A queue between two of them is in none.
    fn deal(&self, ends: &[(usize, usize)], count: usize, side: &[usize]) -> Vec<Part> {
        let mut parts = Vec::from_iter((0..count).map(|_| Part { actors: vec![], queues: vec![] }));
        self.actors.iter().zip(side).for_each(|(&actor, &side)| parts[side].actors.push(actor));
        for (&queue, &(from, to)) in self.queues.iter().zip(ends) {
            parts[side[from]].queues.extend((side[from] == side[to]).then_some(queue));
        }
        parts
    }
}

/// A schedule of a part.
#[derive(Default)]
struct Nest {
    /// How far its peaks lie above the least that each could be.
    excess: i128,
    /// How often its body runs in a whole iteration.
    passes: u64,
    /// Its body is one actor, or else its parts.
    actor: Option<usize>,
    parts: Vec<Rc<Nest>>,
    /// The queues between its parts, and their peaks.
    peaks: Vec<(usize, i128)>,
}

impl Nest {
    fn write(&self, queues: &Queues, outer: u64, peaks: &mut [i128]) -> Looped<usize> {
        self.peaks.iter().for_each(|&(queue, peak)| peaks[queues.queues[queue].channel] = peak);
        let parts = self.parts.iter().map(|part| part.write(queues, self.passes, peaks));
        let body = self.actor.map_or_else(|| Looped::sequence(parts), Looped::Item);
        body.times(self.passes / outer)
    }
}

struct Search<'a> {
    all: &'a Queues,
    phases: Vec<u64>,
    /// For each queue, its least peak in any single-appearance schedule.
    floors: Vec<i128>,
    breadth: Breadth,
    effort: Effort<'a>,
    known: FxHashMap<(Vec<usize>, u64), Option<Rc<Nest>>>,
    /// The first part found to have no schedule.
    knot: Vec<usize>,
}

impl<'a> Search<'a> {
    fn new(all: &'a Queues) -> Result<Self, Exhausted> {
        let mut search = Search {
            phases: phases(all.firings.len(), all.queues.iter().map(|queue| &queue.tokens)),
            floors: Vec::new(),
            breadth: Breadth::Greedy,
            effort: Effort::unwatched(),
            known: FxHashMap::default(),
            knot: Vec::new(),
            all,
        };
        for queue in &all.queues {
            let mut peaks = Vec::new();
            for passes in search.passes(&[queue.tokens.from, queue.tokens.to], 1)? {
                peaks.extend(search.peaks(queue, passes)?.into_iter().flatten());
            }
            search.floors.push(peaks.into_iter().min().unwrap_or(0));
        }
        Ok(search)
    }

    /// The best schedule of `part` inside loops that make `outer` passes in all.
    fn best(&mut self, part: &Part, outer: u64) -> Result<Option<Rc<Nest>>, Exhausted> {
        if let [actor] = part.actors[..] {
            let passes = self.all.firings[actor];
            return Ok(Some(Rc::new(Nest { passes, actor: Some(actor), ..Nest::default() })));
        }
        let choices = self.passes(&part.actors, outer)?;
        let key = (part.actors.clone(), choices[choices.len() - 1]);
        self.effort.spend(16 + part.actors.len())?;
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        self.effort.spend(32 + 4 * (part.actors.len() + part.queues.len()))?;
        let ends = part.ends(self.all);
        let pieces = Digraph::undirected(part.actors.len(), ends.iter().copied()).components();
        let best = if pieces.members.len() == 1 {
            self.best_cut(part, &ends, &choices)?
        } else {
            let pieces = part.deal(&ends, pieces.members.len(), &pieces.of);
            self.joined(Nest { passes: key.1, ..Nest::default() }, &pieces)?
        };
        let best = best.map(Rc::new);
        self.known.insert(key, best.clone());
        Ok(best)
    }

    /// `nest`, with the best schedules of `parts` for its body.
    fn joined(&mut self, mut nest: Nest, parts: &[Part]) -> Result<Option<Nest>, Exhausted> {
        for part in parts {
            let Some(inner) = self.best(part, nest.passes)? else { return Ok(None) };
            nest.excess += inner.excess;
            nest.parts.push(inner);
        }
        Ok(Some(nest))
    }

    fn best_cut(
        &mut self,
        part: &Part,
        ends: &[(usize, usize)],
        choices: &[u64],
    ) -> Result<Option<Nest>, Exhausted> {
        let mut best: Option<Nest> = None;
        for &passes in choices {
            let cuts = self.cuts(part, ends, passes)?;
            for (excess, side) in cuts.worth_trying(self.breadth, &mut self.effort)? {
                if best.as_ref().is_some_and(|best| best.excess <= excess) {
                    break;
                }
                self.effort.spend(16 + side.len() + ends.len())?;
                let crossing = cuts.crossing(&side).map(|(at, peak)| (part.queues[at], peak));
                let nest = Nest { excess, passes, peaks: crossing.collect(), ..Nest::default() };
                let Some(nest) = self.joined(nest, &part.deal(ends, 2, &side))? else { break };
                best = best.into_iter().chain([nest]).min_by_key(|nest| nest.excess);
            }
            if best.is_some() && self.breadth == Breadth::Greedy {
                break;
            }
        }
        if best.is_none() && self.knot.is_empty() {
            self.knot.clone_from(&part.actors);
        }
        Ok(best)
    }

    fn cuts<'b>(
        &mut self,
        part: &Part,
        ends: &'b [(usize, usize)],
        passes: u64,
    ) -> Result<Cuts<'b>, Exhausted> {
        let (mut peaks, mut floors, mut arcs) = (Vec::new(), Vec::new(), Vec::new());
        for (&index, &(from, to)) in part.queues.iter().zip(ends) {
            let queue = &self.all.queues[index];
            let [forward, backward] = self.peaks(queue, passes)?;
            arcs.extend(backward.is_none().then_some((from, to)));
            arcs.extend(forward.is_none().then_some((to, from)));
            peaks.push([forward, backward]);
            floors.push(queue.is_buffer.then_some(self.floors[index]));
        }
        let precedes = Digraph::new(part.actors.len(), arcs);
        Ok(Cuts { ends, peaks, floors, groups: precedes.components(), precedes })
    }

    /// The passes worth trying for a loop around `actors`, most first. More passes through whole
    /// cycles of phases never do harm, but passes that divide a cycle may.
    fn passes(&mut self, actors: &[usize], outer: u64) -> Result<Vec<u64>, Exhausted> {
        let (mut most, mut cycles) = (0, 0);
        for &actor in actors {
            most = self.all.firings[actor].gcd(&most);
            cycles = (self.all.firings[actor] / self.phases[actor]).gcd(&cycles);
        }
        let mut choices = vec![outer.lcm(&cycles.max(1))];
        let (mut rest, mut prime) = (most / choices[0], 2);
        while rest > 1 {
            let others = choices.len();
            while rest % prime == 0 {
                rest /= prime;
                let start = choices.len() - others;
                choices.extend_from_within(start..);
                choices[start + others..].iter_mut().for_each(|passes| *passes *= prime);
            }
            self.effort.spend(1 + choices.len() - others)?;
            prime += 1;
        }
        choices.sort_by(|a, b| b.cmp(a));
        Ok(choices)
    }

    fn peaks(&mut self, queue: &Queue, passes: u64) -> Result<Peaks, Exhausted> {
        let wait = &queue.tokens;
        let [gives, takes] = [wait.from, wait.to].map(|actor| self.all.firings[actor] / passes);
        let period = |phases: u64, count| phases / phases.gcd(count);
        let period = period(wait.gives.phases(), &gives).lcm(&period(wait.takes.phases(), &takes));
        self.effort.spend(4 * period as usize)?;
        let mut peaks = [Some(wait.initial); 2];
        for pass in 0..period {
            let level = |ahead, behind| wait.level((pass + ahead) * gives, (pass + behind) * takes);
            let ranges = [(level(1, 1), level(1, 0)), (level(0, 1), level(1, 1))];
            for (peak, (low, high)) in peaks.iter_mut().zip(ranges) {
                let fits = low >= 0 && high <= queue.capacity.unwrap_or(high);
                *peak = peak.filter(|_| fits).map(|peak| peak.max(high));
            }
        }
        Ok(peaks)
    }
}
