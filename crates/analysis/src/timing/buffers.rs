//! The trade-off between memory and throughput.
//!
//! As Stuijk, Geilen and Basten (2008) observe, a period improves only if a buffer grows whose lack
//! of room is on the critical cycle. Here each such cycle is kept as a clause: one of these buffers
//! must reach the capacity at which the cycle breaks. The next choice to try is the smallest that
//! meets every clause so far. All smaller ones are known to be no faster than one already tried, so
//! each improvement is a point of the exact front, and no cycle is ever found twice.

use super::clauses::Search;
use super::estimate::estimate;
use super::sizing::Sizing;
use super::{Halt, Method, Point, Throughput, Time, pulse, throughput};
use crate::{Csdf, Watch};

/// The points to give of a front that has no end.
const ENDLESS_POINTS: usize = 16;

/// The steps after which a search counts as long, and first makes sure of some answer.
const LONG: u128 = 1 << 22;

/// About how many steps of a trial take as long as one region of the search.
const STEPS_PER_REGION: u128 = 256;

/// How often one buffer alone may be in the way of a deadline before its need is bisected.
const CLIMBS: u64 = 6;

/// The least memory for each period.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Front {
    /// The channels that were sized: all but self-loops and control channels. The hidden stretches
    /// of a link are among them.
    pub channels: Vec<usize>,
    /// The choices, each larger and faster than the one before. For a deadline, the smallest that
    /// meets it.
    pub points: Vec<Point>,
    /// The period with the most room allowed; none if even that was not found.
    pub limit: Option<Time>,
    /// What is left open, unless the front is complete.
    pub gap: Option<Gap>,
}

/// What is known of a front that is not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// Why the search ended; none if the front has no end, because more room always helps.
    pub halt: Option<Halt>,
    /// The front is exact for all totals below this, and no choice below it meets the deadline.
    /// A point from here on has the period that it states, but a smaller choice may have it too.
    pub exact_below: u128,
}

/// Why no choice of capacities will do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shortfall {
    /// With the most room allowed, the graph still deadlocks or misses the deadline.
    Limited(Throughput),
    /// The deadline is zero, which the period approaches but never reaches.
    Endless,
}

/// The front of `csdf`, or the least memory whose period is at most `deadline`. Stated capacities
/// are upper limits. If `watch` stops the search, the result is the best so far.
pub fn buffers(csdf: &Csdf, deadline: Option<&Time>, watch: &Watch) -> Result<Front, Shortfall> {
    let halted =
        |halt| Front { gap: Some(Gap { halt: Some(halt), exact_below: 0 }), ..Front::default() };
    let limit = match throughput(csdf, Method::Cheapest, watch) {
        Ok(Throughput { period: Some(limit), .. }) if deadline.is_none_or(|d| limit <= *d) => limit,
        Ok(limited) => return Err(Shortfall::Limited(limited)),
        Err(halt) => return Ok(halted(halt)),
    };
    let mut sizing = match Sizing::new(csdf) {
        Ok(sizing) => sizing,
        Err(halt) => return Ok(Front { limit: Some(limit), ..halted(halt) }),
    };
    let mut exploration = Exploration {
        search: Search::new(sizing.floors.clone(), sizing.ceilings.clone()),
        goal: deadline.unwrap_or(&limit).clone(),
        is_deadline: deadline.is_some(),
        points: Vec::new(),
        exact_below: 0,
    };
    let end = exploration.run(&mut sizing, watch);
    let Exploration { mut points, exact_below, goal, .. } = exploration;
    if deadline.is_some() {
        if end == Ok(false) {
            return Err(Shortfall::Endless);
        }
        points = points.into_iter().find(|point| point.period <= goal).into_iter().collect();
    }
    let gap = (end != Ok(true)).then_some(Gap { halt: end.err(), exact_below });
    Ok(Front { channels: sizing.channels, points, limit: Some(limit), gap })
}

struct Exploration {
    search: Search,
    goal: Time,
    /// Whether the points that miss the goal are of no interest.
    is_deadline: bool,
    /// The best of all choices tried.
    points: Vec<Point>,
    exact_below: u128,
}

impl Exploration {
    /// Whether it reached the goal. A period that is not zero never becomes zero, since no finite
    /// room removes a cycle: a search for that ends once enough points are certain.
    fn run(&mut self, sizing: &mut Sizing<'_>, watch: &Watch) -> Result<bool, Halt> {
        let most_points = if self.is_deadline { 1 } else { ENDLESS_POINTS };
        let mut climbs = vec![0; sizing.channels.len()];
        let (trial_steps, mut steps) = (sizing.steps(), 0);
        let mut wants_estimate = !self.goal.is_zero();
        loop {
            let bound = self.search.bound();
            self.exact_below = bound;
            let certain = self.points.partition_point(|point| point.total < bound);
            if self.goal.is_zero() && certain >= most_points {
                self.points.truncate(certain);
                return Ok(false);
            }
            let last = self.points.last().map(|point| point.total);
            let pulse = pulse(watch, || match last {
                Some(last) => format!("exact below {bound} tokens; the fastest so far has {last}"),
                None => format!("at least {bound} tokens are needed"),
            });
            let spent = steps + u128::from(self.search.regions) * STEPS_PER_REGION;
            if wants_estimate && spent + trial_steps > LONG {
                wants_estimate = false;
                let found =
                    estimate(sizing, &self.goal, &pulse, |point| keep(&mut self.points, point));
                // The exact search may yet get by with smaller numbers.
                if found == Err(Halt::Stopped) {
                    return Err(Halt::Stopped);
                }
            }
            let Some(capacities) = self.search.step(&pulse)? else { continue };
            let mut trial = sizing.trial(&capacities, &pulse)?;
            steps += trial_steps;
            if let Some(point) = trial.point {
                let is_met = point.period <= self.goal;
                keep(&mut self.points, point);
                if is_met {
                    return Ok(true);
                }
            }
            if let [(buffer, least)] = &mut trial.clause[..]
                && self.is_deadline
                && !self.goal.is_zero()
            {
                climbs[*buffer] += 1;
                if climbs[*buffer] == CLIMBS {
                    *least = sizing.least_for(&self.goal, (*buffer, *least), &pulse)?;
                }
            }
            self.search.require(trial.clause);
        }
    }
}

/// Adds `point` unless one is as small and as fast, and drops those that it makes needless.
fn keep(points: &mut Vec<Point>, point: Point) {
    let no_larger = points.partition_point(|old| old.total <= point.total);
    if points[..no_larger].last().is_none_or(|old| point.period < old.period) {
        let smaller = points.partition_point(|old| old.total < point.total);
        let no_faster = points[smaller..].partition_point(|old| old.period >= point.period);
        points.splice(smaller..smaller + no_faster, [point]);
    }
}
