//! The balance equations (Lee and Messerschmitt, 1987; Bilsen et al., 1996, for phases).
//!
//! In `A -[2:3]-> B`, three firings of `A` give what two of `B` take. A spanning tree fixes all
//! such ratios, and every other channel either agrees or closes a cycle that cannot balance.

use std::collections::VecDeque;

use num_bigint::BigUint;
use num_traits::One;
use tidemill_graph::Digraph;

use crate::count::{MOST_BITS, lcm, reduced};
use crate::queue::Queue;
use crate::{Fault, Net};

/// The least iteration of a net.
pub(crate) struct Iteration {
    /// The phases in one cycle of each actor.
    pub phases: Vec<BigUint>,
    /// The cycles that each actor completes.
    pub cycles: Vec<BigUint>,
}

impl Iteration {
    /// How often `actor` fires.
    pub fn firings(&self, actor: usize) -> BigUint {
        &self.cycles[actor] * &self.phases[actor]
    }
}

/// One channel of a cycle that does not balance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The channel.
    pub channel: usize,
    /// Whether the walk around the cycle goes the way that the tokens do.
    pub forward: bool,
    /// The tokens moved by the actor that the walk leaves, in one cycle of its phases.
    pub near: BigUint,
    /// The same for the actor that it reaches.
    pub far: BigUint,
}

/// Solves the equations of `queues`, none of which may have two rates of zero.
pub(crate) fn solve(net: &Net, queues: &[Queue]) -> Result<Iteration, Fault> {
    if let Some(idle) = queues.iter().find(|q| q.produce.sum() == 0 || q.consume.sum() == 0) {
        return Err(Fault::Idle { channel: idle.channel });
    }
    let phases = phases(net)?;
    let digraph = Digraph::undirected(phases.len(), queues.iter().map(|q| (q.from, q.to)));
    let step = |arc: usize| {
        let (queue, forward) = (&queues[arc / 2], arc.is_multiple_of(2));
        let gives = queue.produce.tokens(&phases[queue.from]);
        let takes = queue.consume.tokens(&phases[queue.to]);
        let (near, far) = if forward { (gives, takes) } else { (takes, gives) };
        Step { channel: queue.channel, forward, near, far }
    };

    // Each actor's cycles, as a fraction of those of the first actor in its connected part.
    let mut ratios: Vec<Option<(BigUint, BigUint)>> = vec![None; phases.len()];
    let mut cycles = vec![BigUint::ZERO; phases.len()];
    let mut agreed = vec![false; queues.len()];
    for root in 0..phases.len() {
        if ratios[root].is_some() {
            continue;
        }
        ratios[root] = Some((BigUint::one(), BigUint::one()));
        let (mut part, mut scale) = (Vec::new(), BigUint::one());
        let mut waiting = VecDeque::from([root]);
        while let Some(actor) = waiting.pop_front() {
            let (above, below) = ratios[actor].clone().expect("set before it was queued");
            let too_large = || Fault::TooLarge { actor };
            scale = lcm(&scale, &below, MOST_BITS).ok_or_else(too_large)?;
            if above.bits() > MOST_BITS {
                return Err(too_large());
            }
            for &arc in digraph.leaving(actor) {
                if agreed[arc / 2] {
                    continue;
                }
                let (Step { near, far, .. }, next) = (step(arc), digraph.arcs()[arc].1);
                let ratio = reduced(&above * near, &below * far);
                if ratios[next].is_none() {
                    waiting.push_back(next);
                }
                if *ratios[next].get_or_insert_with(|| ratio.clone()) != ratio {
                    let back = digraph.path(next, actor, |arc| agreed[arc / 2]);
                    let cycle = [arc].into_iter().chain(back.into_iter().flatten());
                    return Err(Fault::Imbalance(cycle.map(step).collect()));
                }
                agreed[arc / 2] = true;
            }
            part.push((actor, above, below));
        }
        for (actor, above, below) in part {
            cycles[actor] = above * (&scale / below);
            if (&cycles[actor] * &phases[actor]).bits() > MOST_BITS {
                return Err(Fault::TooLarge { actor });
            }
        }
    }
    Ok(Iteration { phases, cycles })
}

/// The firings after which all of an actor's rates start over together.
fn phases(net: &Net) -> Result<Vec<BigUint>, Fault> {
    let mut phases: Vec<BigUint> = net.actors.iter().map(|actor| actor.phases.into()).collect();
    for channel in &net.channels {
        for (actor, rate) in [(channel.from, &channel.produce), (channel.to, &channel.consume)] {
            if let Some(list @ [_, _, ..]) = rate.phases() {
                let all = lcm(&phases[actor], &list.len().into(), MOST_BITS);
                phases[actor] = all.ok_or(Fault::TooLarge { actor })?;
            }
        }
    }
    Ok(phases)
}
