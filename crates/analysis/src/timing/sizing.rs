//! The channels whose capacities are to be chosen, and the period of any choice.

use num_integer::Integer;

use super::clauses::Clause;
use super::component::{self, Method};
use super::net::{Net, Rates};
use super::{Cause, Halt, Pulse, Time};
use crate::{Csdf, TimedChannel};

/// A choice of capacities, and its period.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Point {
    /// The sum of the capacities.
    pub total: u128,
    /// The time per iteration.
    pub period: Time,
    /// The capacity of each of [`Front::channels`](super::Front::channels).
    pub capacities: Vec<u64>,
}

/// A graph with a capacity on every channel that is a buffer. Those are known by their place in
/// `channels`.
pub(super) struct Sizing<'a> {
    csdf: &'a Csdf,
    parts: Vec<Net<'a>>,
    pub channels: Vec<usize>,
    /// With less than this, a buffer deadlocks.
    pub floors: Vec<u64>,
    /// The most that each may have.
    pub ceilings: Vec<u64>,
}

/// What is learnt by trying a choice of capacities.
pub(super) struct Trial {
    /// None for a deadlock.
    pub point: Option<Point>,
    /// What any choice must meet to do better.
    pub clause: Clause,
}

impl<'a> Sizing<'a> {
    pub fn new(csdf: &'a Csdf) -> Result<Self, Halt> {
        let is_buffer =
            |channel: &TimedChannel| channel.part_of.is_some() && channel.from != channel.to;
        let all = 0..csdf.channels.len();
        let channels: Vec<usize> = all.filter(|&index| is_buffer(&csdf.channels[index])).collect();
        let buffers = || channels.iter().map(|&index| &csdf.channels[index]);
        let floors = buffers().map(|channel| u64::try_from(floor(channel)).or(Err(Halt::TooLarge)));
        let floors = floors.collect::<Result<_, _>>()?;
        let ceilings = buffers().map(|channel| channel.capacity.unwrap_or(u64::MAX)).collect();
        let net = Net::new(csdf, |channel| channel.capacity.or(is_buffer(channel).then_some(0)));
        Ok(Sizing { csdf, parts: net.components(), channels, floors, ceilings })
    }

    /// About what a trial costs at most.
    pub fn steps(&self) -> u128 {
        self.parts.iter().map(Net::steps).sum()
    }

    pub fn trial(&mut self, capacities: &[u64], pulse: Pulse<'_>) -> Result<Trial, Halt> {
        pulse()?;
        let buffer = |cause| match cause {
            Cause::Room(channel) => self.channels.binary_search(&channel).ok(),
            Cause::Tokens(_) => None,
        };
        for wait in self.parts.iter_mut().flat_map(|part| &mut part.waits) {
            if let Some(buffer) = buffer(wait.cause) {
                wait.initial =
                    capacities[buffer] - self.csdf.channels[self.channels[buffer]].initial;
            }
        }
        let critical = component::slowest(&self.parts, Method::Cheapest, pulse)?;
        let clause = critical.waits.iter().filter_map(|&(cause, relief)| {
            let buffer = buffer(cause)?;
            let least = u64::try_from(relief).ok()?.checked_add(capacities[buffer])?;
            (least <= self.ceilings[buffer]).then_some((buffer, least))
        });
        let point = critical.period.map(|period| Point {
            total: total(capacities),
            period: Time::per_iteration(period, self.csdf),
            capacities: capacities.to_vec(),
        });
        Ok(Trial { point, clause: clause.collect() })
    }

    /// A capacity below which `buffer` misses `goal` however much room the others have, where `low`
    /// is known to be one. It is the greatest, unless a choice on the way is too large to time.
    pub fn least_for(
        &mut self,
        goal: &Time,
        (buffer, mut low): (usize, u64),
        pulse: Pulse<'_>,
    ) -> Result<u64, Halt> {
        let (mut capacities, mut enough) = (self.ceilings.clone(), self.ceilings[buffer]);
        while low < enough {
            // The ceiling may be far off, so the steps double before they halve.
            let doubled = low.saturating_add(low - self.floors[buffer]);
            capacities[buffer] = low.midpoint(enough).min(doubled);
            let trial = match self.trial(&capacities, pulse) {
                Err(Halt::TooLarge) => break,
                trial => trial?,
            };
            if trial.point.is_some_and(|point| point.period <= *goal) {
                enough = capacities[buffer];
            } else {
                low = trial.clause.first().map_or(enough, |&(_, least)| least);
            }
        }
        Ok(low)
    }
}

pub(super) fn total(capacities: &[u64]) -> u128 {
    capacities.iter().map(|&capacity| u128::from(capacity)).sum()
}

/// Sooner or later each phase of the producer meets each phase of the consumer with as many tokens
/// on the channel as still leave the consumer short. The producer must then fit.
fn floor(channel: &TimedChannel) -> u128 {
    /// Any pairs of phases give a bound, so long lists need not be paired in full.
    const PHASES: usize = 64;
    let (gives, takes) = (Rates::new(&channel.produce), Rates::new(&channel.consume));
    let (grain, initial) = (gives.sum().gcd(&takes.sum()), u128::from(channel.initial));
    let active = |rates: &Rates<'_>| -> Vec<(u128, u128)> {
        let phases = rates.phases.iter().zip(0..).filter(|&(&rate, _)| rate > 0).take(PHASES);
        phases.map(|(&rate, phase)| (rate.into(), rates.before(phase) % grain)).collect()
    };
    let peaks = channel.produce.iter().chain(&channel.consume).map(|&rate| rate.into());
    let (mut floor, takers) = (peaks.fold(initial, u128::max), active(&takes));
    for (give, given) in active(&gives) {
        for &(take, taken) in &takers {
            let lack = (taken + take + 2 * grain - given - initial % grain - 1) % grain + 1;
            floor = floor.max((give + take).saturating_sub(lack));
        }
    }
    floor
}
