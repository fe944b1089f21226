//! Capacities under which a live net runs for ever.
//!
//! The least total is NP-hard to find, so this takes the smaller of two cheap answers for each
//! block: what a steady schedule needs, and what is left after starting from too little and
//! growing a queue only to end a deadlock (Parks, 1995).

use num_bigint::BigUint;

use crate::Channel;
use crate::balance::Iteration;
use crate::count::Budget;
use crate::execution::Execution;
use crate::periodic::Periodic;
use crate::queue::{Pattern, Queue};
use crate::wait::{Part, Wait, Want, blocks};

/// Steps for growing queues, over all blocks.
const STEPS: u64 = 1_000_000;
/// A block that has a steady schedule is executed only if no actor fires more often than this.
const FEW_FIRINGS: u32 = 4096;

/// A capacity for each of `channels`, of which `queues` are those with constant rates.
pub(crate) fn find(channels: &[Channel], queues: &[Queue], iteration: &Iteration) -> Vec<BigUint> {
    let mut bounds: Vec<BigUint> = channels.iter().map(one_firing).collect();
    let mut budget = Budget(STEPS);
    for block in blocks(queues.iter().map(|queue| (queue.from, queue.to))) {
        let block: Vec<&Queue> = block.into_iter().map(|queue| &queues[queue]).collect();
        for (queue, bound) in block.iter().zip(of_block(&block, iteration, &mut budget)) {
            bounds[queue.channel] = bound;
        }
    }
    for (bound, channel) in bounds.iter_mut().zip(channels) {
        if let Some(stated) = channel.capacity.map(BigUint::from).filter(|stated| stated < bound) {
            *bound = stated;
        }
    }
    bounds
}

/// The room that one firing of either end needs, so far as that is known.
fn one_firing(channel: &Channel) -> BigUint {
    let peak = |rate| Pattern::new(rate).map_or(1, |pattern| pattern.peak());
    peak(&channel.produce).max(peak(&channel.consume)).max(channel.initial.into()).into()
}

fn of_block(block: &[&Queue], iteration: &Iteration, budget: &mut Budget) -> Vec<BigUint> {
    let least: Vec<BigUint> = block.iter().map(|queue| queue.least_capacity().into()).collect();
    if matches!(block, [bridge] if bridge.is_plain()) {
        return least;
    }
    let part = Part::new(block.iter().flat_map(|queue| Wait::all(queue)).collect(), iteration);
    let periodic = Periodic::find(&part);
    let for_tokens = (0..part.waits.len()).filter(|&wait| part.waits[wait].want == Want::Tokens);
    let safe = for_tokens.map(|wait| {
        // No schedule of one iteration can exceed all that the iteration gives.
        let all = part.flow(wait) + &part.waits[wait].initial;
        periodic.iter().map(|periodic| periodic.capacity(&part, wait)).fold(all, Ord::min)
    });
    let safe: Vec<BigUint> = safe.collect();
    let is_long = part.firings.iter().any(|firings| *firings > FEW_FIRINGS.into());
    if safe == least || periodic.is_some() && is_long {
        return safe;
    }
    let total = |bounds: &Vec<BigUint>| bounds.iter().sum::<BigUint>();
    grown(block, iteration, budget).filter(|grown| total(grown) < total(&safe)).unwrap_or(safe)
}

/// `None` if the budget runs out, or if the block is not live after all.
fn grown(block: &[&Queue], iteration: &Iteration, budget: &mut Budget) -> Option<Vec<BigUint>> {
    let start =
        |queue: &Queue| queue.least_capacity().min(queue.capacity.map_or(u128::MAX, u128::from));
    let tokens = block.iter().map(|queue| Wait::tokens(queue));
    let waits = tokens.chain(block.iter().map(|queue| Wait::room(queue, start(queue))));
    let mut execution = Execution::new(Part::new(waits.collect(), iteration));
    budget.allow_for(2 * block.len());
    while let Some(cycle) = execution.run(budget).ok()? {
        let lacks = cycle.into_iter().map(|blocked| (blocked.needs - blocked.has, blocked.wait));
        let may_grow = |(lack, wait): &(BigUint, usize)| {
            let Wait { queue, want, initial } = &execution.part.waits[*wait];
            let fits = |stated: u64| initial + lack + queue.initial <= stated.into();
            *want == Want::Room && queue.capacity.is_none_or(fits)
        };
        let (lack, wait) = lacks.filter(may_grow).min()?;
        execution.grant(wait, lack);
    }
    let rooms = &execution.part.waits[block.len()..];
    Some(rooms.iter().map(|room| &room.initial + room.queue.initial).collect())
}
