//! Mappings in which iterations overlap, by decomposed software pipelining (Gasperoni and
//! Schwiegelshohn, "Generating close to optimum loop schedules on parallel processors", 1994).
//!
//! A schedule with unlimited processors deals the firings into stages, one period long each. All
//! stages run at once, each on another iteration, so only the waits within a stage bind the list
//! scheduler. A wait on no cycle binds nothing: whatever follows it can be put off by whole periods.

use num_integer::Integer;
use tidemill_graph::Components;

use super::{Plan, Problem};
use crate::Csdf;
use crate::timing::{Method, throughput};

/// The most sweeps over the firings in search of stages of one length.
const MOST_SWEEPS: usize = 24;

/// The best plan and a bound on its period.
pub(super) fn least_period(problem: &Problem<'_>, graph: &Csdf, order: &[usize]) -> (Plan, i128) {
    let mut best = problem.least_latency(order).0;
    let longest = problem.times.iter().copied().fold(0, i128::max);
    let bound =
        problem.shared(problem.times.iter().sum()).max(longest).max(recurrence(problem, graph));
    let pipeline = Pipeline { problem, cycles: problem.precedence.digraph.components() };
    // Longer stages bind more waits, but leave fewer to carry a message into the next period.
    let lengths = [bound + 1, bound + bound / 4 + 1, 2 * bound, i128::MAX];
    let mut tried = Vec::new();
    for length in lengths {
        if best.period == bound {
            break;
        }
        let Some(stages) = pipeline.stages(order, length).filter(|it| *it != tried) else {
            continue;
        };
        let binds = |arc| pipeline.distance(&stages, arc) == Some(0);
        let order = problem.precedence.order_by(binds).expect("every cycle spans a period");
        for plan in problem.list_schedules(&order, &binds) {
            let plan = pipeline.repeated(plan, &stages);
            best = std::cmp::min_by_key(best, plan, |plan| (plan.period, problem.makespan(plan)));
        }
        tried = stages;
    }
    (best, bound)
}

/// The period with unlimited processors, rounded up, or zero if it is not found.
fn recurrence(problem: &Problem<'_>, graph: &Csdf) -> i128 {
    // Counted in ticks and over all of the graph's iterations, as the plans are.
    let ticks = Csdf { decimals: 0, iterations: 1, ..graph.clone() };
    let found = throughput(&ticks, Method::default(), problem.watch).ok();
    let period = found.and_then(|found| found.period);
    period
        .and_then(|period| period.ceiling(problem.decimals - graph.decimals).try_into().ok())
        .unwrap_or(0)
}

struct Pipeline<'a> {
    problem: &'a Problem<'a>,
    /// The firings that wait for each other, over any number of iterations.
    cycles: Components,
}

impl Pipeline<'_> {
    /// Each firing's stage, by Bellman and Ford's longest paths, if they settle.
    fn stages(&self, order: &[usize], length: i128) -> Option<Vec<i128>> {
        let (digraph, needs) = (&self.problem.precedence.digraph, &self.problem.precedence.needs);
        let mut starts = vec![0; order.len()];
        for _ in 0..MOST_SWEEPS {
            let mut is_settled = true;
            for &arc in order.iter().flat_map(|&firing| digraph.leaving(firing)) {
                let (from, to) = digraph.arcs()[arc];
                let slack = length.saturating_mul(needs[arc].back.into());
                let start = starts[from] + self.problem.lag(arc) - slack;
                if self.cycles.of[from] == self.cycles.of[to] && start > starts[to] {
                    starts[to] = start;
                    is_settled &= needs[arc].back == 0;
                }
            }
            if is_settled {
                return Some(starts.into_iter().map(|start| start / length).collect());
            }
        }
        None
    }

    /// How many periods an arc spans, if it lies on a cycle.
    fn distance(&self, stages: &[i128], arc: usize) -> Option<i128> {
        let precedence = &self.problem.precedence;
        let (from, to) = precedence.digraph.arcs()[arc];
        let distance = i128::from(precedence.needs[arc].back) + stages[to] - stages[from];
        (self.cycles.of[from] == self.cycles.of[to]).then_some(distance)
    }

    /// Gives `plan` the least period at which it can repeat, and moves each firing to its stage.
    fn repeated(&self, mut plan: Plan, stages: &[i128]) -> Plan {
        let Problem { precedence, times, processors, .. } = self.problem;
        let mut opens = vec![i128::MAX; *processors];
        let placed = || plan.processors.iter().zip(&plan.starts);
        placed().for_each(|(&processor, &start)| opens[processor] = start.min(opens[processor]));
        let spans = placed().zip(times).map(|((&on, start), time)| start + time - opens[on]);
        let carried = (0..precedence.needs.len()).filter_map(|arc| {
            let distance = self.distance(stages, arc).filter(|&distance| distance > 0)?;
            Some(Integer::div_ceil(&self.problem.lateness(&plan, arc), &distance))
        });
        let period = spans.chain(carried).fold(1, i128::max);
        plan.period = period;
        for members in &self.cycles.members {
            members.iter().for_each(|&firing| plan.starts[firing] += stages[firing] * period);
            let arcs = members.iter().flat_map(|&firing| precedence.digraph.entering(firing));
            let delay = arcs.map(|&arc| {
                let late = Integer::div_ceil(&self.problem.lateness(&plan, arc), &period);
                late - i128::from(precedence.needs[arc].back)
            });
            let delay = delay.fold(0, i128::max);
            members.iter().for_each(|&firing| plan.starts[firing] += delay * period);
        }
        plan
    }
}
