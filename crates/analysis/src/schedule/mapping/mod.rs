//! One iteration's firings, placed on a number of equal processors.

mod levels;
mod pipeline;

use tidemill_graph::Diagnostic;

use super::effort::too_large;
use super::precedence::Precedence;
use crate::{Csdf, Watch};

/// An iteration's times and communication costs sum to less than two to this power.
const TIME_BITS: u32 = 80;

/// Equal processors that can all reach each other at once.
///
/// A firing that waits for one on another processor waits longer, by the time of a message and of
/// each token in it. Room, a flag's value and an actor's state are messages without tokens. No
/// processor is kept busy by a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Platform {
    /// How many there are: at least one.
    pub processors: usize,
    /// The time of a message.
    pub message_time: u64,
    /// The time of each token in a message.
    pub token_time: u64,
    /// Those two count in units of `10^-decimals` of the graph's own.
    pub decimals: u32,
}

/// What a mapping makes small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The time that one iteration takes.
    Latency,
    /// The time between iterations, which may overlap.
    Throughput,
}

/// Where and when each firing runs. Iteration `k` does the same, `k` periods later.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// For each actor, hidden gates too, its firings in order.
    pub firings: Vec<Vec<Placement>>,
    /// When the last firing of the first iteration ends.
    pub makespan: u128,
    /// The time from one iteration to the next.
    pub period: u128,
    /// No mapping that treats all iterations alike has a lesser makespan, or a lesser period if
    /// the goal was throughput.
    pub lower_bound: u128,
    /// Times count in units of `10^-decimals` of the graph's own.
    pub decimals: u32,
}

/// Where and when one firing runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Counted from 0.
    pub processor: usize,
    /// When it starts.
    pub start: u128,
    /// When it ends.
    pub end: u128,
}

/// Maps `graph` onto `platform`, within its capacities. Several heuristics are tried, until one
/// meets the lower bound or `watch` stops them, and the best result is kept.
pub fn map(
    graph: &Csdf,
    platform: Platform,
    goal: Goal,
    watch: &Watch,
) -> Result<Mapping, Diagnostic> {
    if platform.processors == 0 {
        return Err(Diagnostic::error("usage", "a mapping needs at least one processor"));
    }
    let problem = Problem::new(graph, platform, watch)?;
    let order = problem.precedence.order()?;
    let (plan, lower_bound) = match goal {
        Goal::Latency => problem.least_latency(&order),
        Goal::Throughput => pipeline::least_period(&problem, graph, &order),
    };
    let placement = |firing: usize| Placement {
        processor: plan.processors[firing],
        start: plan.starts[firing].unsigned_abs(),
        end: (plan.starts[firing] + problem.times[firing]).unsigned_abs(),
    };
    let firings = problem.precedence.firsts.windows(2);
    Ok(Mapping {
        firings: firings.map(|range| (range[0]..range[1]).map(placement).collect()).collect(),
        makespan: problem.makespan(&plan).unsigned_abs(),
        period: plan.period.unsigned_abs(),
        lower_bound: lower_bound.unsigned_abs(),
        decimals: problem.decimals,
    })
}

struct Problem<'a> {
    precedence: Precedence,
    /// How long each firing takes.
    times: Vec<i128>,
    /// For each arc, what it costs to cross from one processor to another.
    costs: Vec<i128>,
    processors: usize,
    decimals: u32,
    watch: &'a Watch,
}

/// A mapping, by the numbers of the firings.
struct Plan {
    processors: Vec<usize>,
    starts: Vec<i128>,
    period: i128,
}

impl<'a> Problem<'a> {
    fn new(graph: &Csdf, platform: Platform, watch: &'a Watch) -> Result<Self, Diagnostic> {
        let precedence = Precedence::new(graph, true)?;
        let decimals = graph.decimals.max(platform.decimals);
        let scaled =
            |time: u64, own: u32| 10i128.saturating_pow(decimals - own).saturating_mul(time.into());
        let times = graph.actors.iter().flat_map(|actor| {
            let times = actor.times.iter().cycle().take(actor.firings as usize);
            times.map(|&time| scaled(time, graph.decimals))
        });
        let [message, token] =
            [platform.message_time, platform.token_time].map(|it| scaled(it, platform.decimals));
        let costs = precedence.needs.iter().map(|need| {
            let cost = token.saturating_mul(need.tokens.into()).saturating_add(message);
            if need.only_start { 0 } else { cost }
        });
        let (times, costs) = (Vec::from_iter(times), Vec::from_iter(costs));
        if times.iter().chain(&costs).fold(0, |sum: i128, &it| sum.saturating_add(it)) >> TIME_BITS
            > 0
        {
            let message = format!("one iteration's times sum to 2^{TIME_BITS} units or more");
            return Err(too_large(message).help("use a larger unit of time, and fewer decimals"));
        }
        let processors = platform.processors.min(times.len().max(1));
        Ok(Problem { precedence, times, costs, processors, decimals, watch })
    }

    /// The best plan and a bound on its makespan.
    fn least_latency(&self, order: &[usize]) -> (Plan, i128) {
        let binds = |arc: usize| self.precedence.needs[arc].back == 0;
        let bound = self.latency_bound(order);
        let mut best = self.serial(order);
        for plan in self.list_schedules(order, &binds) {
            best = std::cmp::min_by_key(best, plan, |plan| self.makespan(plan));
            if self.makespan(&best) == bound {
                break;
            }
        }
        // The next iteration starts when this one has ended and its messages have arrived.
        let carried = (0..self.costs.len()).filter(|&arc| !binds(arc));
        let late = carried.map(|arc| self.lateness(&best, arc));
        best.period = late.fold(self.makespan(&best), i128::max);
        (best, bound)
    }

    /// The firings that cannot start before some time must all fit after it, and likewise those
    /// that must end some time before the last. The longest path is a bound too.
    fn latency_bound(&self, order: &[usize]) -> i128 {
        let Precedence { digraph, needs, .. } = &self.precedence;
        let binds = |arc: usize| needs[arc].back == 0;
        let mut heads = vec![0; order.len()];
        for &arc in order.iter().flat_map(|&it| digraph.leaving(it)).filter(|&&arc| binds(arc)) {
            let (from, to) = digraph.arcs()[arc];
            heads[to] = (heads[from] + self.lag(arc)).max(heads[to]);
        }
        let levels = self.levels(order, &binds, false);
        let tails = levels.iter().zip(&self.times).map(|(level, time)| level - time).collect();
        let mut bound = levels.iter().copied().fold(0, i128::max);
        for margins in [heads, tails] {
            let mut firings = Vec::from_iter(margins.into_iter().zip(&self.times));
            firings.sort_unstable();
            let mut work = 0;
            for (margin, time) in firings.into_iter().rev() {
                work += time;
                bound = bound.max(margin + self.shared(work));
            }
        }
        bound
    }

    /// Everything on one processor, which no message can slow.
    fn serial(&self, order: &[usize]) -> Plan {
        let (mut starts, mut now) = (vec![0; order.len()], 0);
        for &firing in order {
            starts[firing] = now;
            now += self.times[firing];
        }
        Plan { processors: vec![0; order.len()], starts, period: now }
    }

    /// The least that the busiest processor gets of `work`.
    fn shared(&self, work: i128) -> i128 {
        (work + self.processors as i128 - 1) / self.processors as i128
    }

    /// How long after the start of its tail the head of `arc` may start on the same processor.
    fn lag(&self, arc: usize) -> i128 {
        let from = self.precedence.digraph.arcs()[arc].0;
        if self.precedence.needs[arc].only_start { 0 } else { self.times[from] }
    }

    /// How much too early `plan` starts the head of `arc`, if both ends were in one iteration.
    fn lateness(&self, plan: &Plan, arc: usize) -> i128 {
        let (from, to) = self.precedence.digraph.arcs()[arc];
        let cost = if plan.processors[from] == plan.processors[to] { 0 } else { self.costs[arc] };
        plan.starts[from] + self.lag(arc) + cost - plan.starts[to]
    }

    fn makespan(&self, plan: &Plan) -> i128 {
        plan.starts.iter().zip(&self.times).map(|(start, time)| start + time).fold(0, i128::max)
    }
}
