//! Capacities under which a live net runs for ever, whatever its parameters and flags.
//!
//! The least total is NP-hard to find, so this takes the smaller of two cheap answers for each
//! block: what a steady schedule needs, and what is left after starting from too little and
//! growing a queue only to end a deadlock (Parks, 1995). Both see every guard on and every
//! parameter at its greatest. Where that is not the worst case, the answer goes to the prover,
//! and grows until it is proved. What always suffices is a whole iteration of the block.

use num_bigint::BigUint;
use num_traits::Zero;

use crate::count::Meter;
use crate::liveness::execution::Execution;
use crate::liveness::{Prover, periodic};
use crate::queue::{Pattern, Queue};
use crate::wait::{Part, Scope, Wait, Want, blocks};
use crate::{Net, Watch};

/// Steps for growing queues, over all blocks.
const GROWING_STEPS: u64 = 2_000_000;
/// Steps for proving that they have grown enough.
const PROVING_STEPS: u64 = 300_000;
/// A block that has a steady schedule is executed only if no actor fires more often than this.
const FEW_FIRINGS: u32 = 4096;
/// After so many deadlocks, a queue doubles each time that it grows.
const CAREFUL_ROUNDS: usize = 32;

/// The room that a channel or a control needs.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    /// For every value of the parameters.
    pub tokens: BigUint,
    /// For given values, where they make a difference that is known.
    pub formula: Option<String>,
}

/// A bound for each channel of `net`, and then for so many `controls`. The `queues` are those
/// with static rates.
pub(crate) fn find(
    net: &Net,
    controls: usize,
    queues: &[Queue],
    scope: Scope<'_>,
    watch: &Watch,
) -> Vec<Bound> {
    let one_firing = net.channels.iter().map(|channel| {
        let peak = |rate| Pattern::new(rate, scope.values).map_or(1, |pattern| pattern.peak());
        peak(&channel.produce).max(peak(&channel.consume)).max(channel.initial.into())
    });
    let bound = |tokens: u128| Bound { tokens: tokens.into(), formula: None };
    let mut bounds: Vec<Bound> = one_firing.chain(vec![1; controls]).map(bound).collect();

    let budget = |steps| Meter::new(steps, watch, "sizing buffers");
    let prover = Prover::new(net, budget(PROVING_STEPS));
    let mut sizer = Sizer { scope, budget: budget(GROWING_STEPS), prover };
    for block in blocks(queues.iter().map(|queue| (queue.from, queue.to))) {
        let block: Vec<&Queue> = block.into_iter().map(|queue| &queues[queue]).collect();
        for (queue, bound) in block.iter().zip(sizer.size(&block)) {
            bounds[queue.channel] = bound;
        }
    }
    for (bound, channel) in bounds.iter_mut().zip(&net.channels) {
        if let Some(stated) = channel.capacity.map(BigUint::from).filter(|n| *n < bound.tokens) {
            *bound = Bound { tokens: stated, formula: None };
        }
    }
    bounds
}

struct Sizer<'a> {
    scope: Scope<'a>,
    budget: Meter<'a>,
    prover: Prover<'a>,
}

impl Sizer<'_> {
    fn size(&mut self, block: &[&Queue]) -> Vec<Bound> {
        if let [bridge] = block
            && bridge.is_plain()
        {
            let tokens = bridge.ample_capacity(self.scope.values).into();
            return vec![Bound { formula: of_bridge(bridge, &tokens), tokens }];
        }
        let waits = || block.iter().flat_map(|queue| Wait::all(queue)).collect();
        let part = Part::new(waits(), self.scope);
        let whole: Vec<Bound> =
            for_tokens(&part).map(|wait| whole_iteration(&part, wait, self.scope)).collect();
        let most: Vec<BigUint> = whole.iter().map(|bound| bound.tokens.clone()).collect();

        let is_uniform = part.is_uniform();
        let found = if is_uniform {
            let is_guarded = block.iter().any(|queue| queue.guard.is_some());
            match self.all_on(block, &part, &most, self.scope) {
                None if is_guarded => self.proved(block, least(block), &most),
                found => found,
            }
        } else {
            let corner = Scope { is_exact: true, ..self.scope };
            let guess = self.all_on(block, &Part::new(waits(), corner), &most, corner);
            // Rates may have a common factor at their greatest values that they lack at others.
            let guess = guess.unwrap_or_else(|| least(block)).into_iter().zip(block).zip(&most);
            let guess = guess.map(|((guess, queue), most)| match queue.is_plain() {
                true => guess.max(most.clone().min(queue.ample_capacity(self.scope.values).into())),
                false => guess,
            });
            self.proved(block, guess.collect(), &most)
        };
        let Some(found) = found else { return whole };
        let bounds = block.iter().zip(found).map(|(queue, tokens)| {
            let scales = is_uniform && queue.initial == 0;
            Bound { formula: scales.then(|| scaled(queue, &tokens)).flatten(), tokens }
        });
        bounds.collect()
    }

    /// Capacities up to `most` under which the block, `part`, is live with every guard on.
    fn all_on(
        &mut self,
        block: &[&Queue],
        part: &Part<'_>,
        most: &[BigUint],
        scope: Scope<'_>,
    ) -> Option<Vec<BigUint>> {
        self.budget.allow_for(part.waits.len());
        let capped = |found: Vec<BigUint>| {
            found.into_iter().zip(most).map(|(n, most)| n.min(most.clone())).collect()
        };
        let steady: Option<Vec<BigUint>> = periodic::find(part, &mut self.budget)
            .map(|schedule| capped(for_tokens(part).map(|w| schedule.capacity(part, w)).collect()));
        let is_long = part.firings.iter().any(|firings| *firings > FEW_FIRINGS.into());
        if steady.as_ref().is_some_and(|steady| is_long || *steady == least(block)) {
            return steady;
        }
        let grown = self.grown(block, scope).map(capped);
        steady.into_iter().chain(grown).min_by_key(|found| found.iter().sum::<BigUint>())
    }

    /// `None` if the budget runs out, or if the block is not live with every guard on.
    fn grown(&mut self, block: &[&Queue], scope: Scope<'_>) -> Option<Vec<BigUint>> {
        let mut capacities = least(block);
        let part = Part::new(limited(block, &capacities), scope);
        let mut execution = Execution::new(&part);
        while let Some(cycle) = execution.run(&mut self.budget).ok()? {
            let rooms = cycle.into_iter().filter_map(|blocked| {
                Some((blocked.needs - blocked.has, blocked.wait.checked_sub(block.len())?))
            });
            let (lack, queue) = cheapest(block, &capacities, rooms)?;
            capacities[queue] += &lack;
            execution.grant(block.len() + queue, lack);
        }
        Some(capacities)
    }

    /// `capacities`, grown until the prover finds no deadlock. `None` if the budget runs out.
    fn proved(
        &mut self,
        block: &[&Queue],
        mut capacities: Vec<BigUint>,
        most: &[BigUint],
    ) -> Option<Vec<BigUint>> {
        self.prover.budget.allow_for(2 * block.len());
        let mut rounds = 0;
        while let Some(deadlock) =
            self.prover.prove(limited(block, &capacities), self.scope).ok()?
        {
            let rooms = deadlock.cycle.into_iter().filter(|stuck| stuck.want == Want::Room);
            let rooms = rooms.map(|stuck| {
                (stuck.needs - stuck.has, block.partition_point(|q| q.channel < stuck.channel))
            });
            let (lack, queue) = cheapest(block, &capacities, rooms)?;
            rounds += 1;
            let doubled =
                if rounds > CAREFUL_ROUNDS { &capacities[queue] * 2u8 } else { BigUint::ZERO };
            capacities[queue] = doubled.min(most[queue].clone()).max(lack + &capacities[queue]);
        }
        Some(capacities)
    }
}

fn for_tokens<'a>(part: &'a Part<'_>) -> impl Iterator<Item = usize> + 'a {
    (0..part.waits.len()).filter(|&wait| part.waits[wait].want == Want::Tokens)
}

fn least(block: &[&Queue]) -> Vec<BigUint> {
    let least =
        |queue: &&Queue| queue.least_capacity().min(queue.capacity.map_or(u128::MAX, u128::from));
    block.iter().map(least).map(BigUint::from).collect()
}

/// The waits for tokens of `block`, and then those for room within both these `capacities` and the
/// stated ones.
fn limited<'a>(block: &[&'a Queue], capacities: &[BigUint]) -> Vec<Wait<'a>> {
    let rooms = block.iter().zip(capacities).map(|(queue, capacity)| {
        Wait::room(
            queue,
            queue.capacity.map(BigUint::from).into_iter().fold(capacity.clone(), Ord::min),
        )
    });
    block.iter().map(|queue| Wait::tokens(queue)).chain(rooms).collect()
}

/// The least of the `lacks` of room, each with its queue, that a stated capacity allows to mend.
fn cheapest(
    block: &[&Queue],
    capacities: &[BigUint],
    lacks: impl Iterator<Item = (BigUint, usize)>,
) -> Option<(BigUint, usize)> {
    let may_grow = |(lack, queue): &(BigUint, usize)| {
        block[*queue].capacity.is_none_or(|stated| lack + &capacities[*queue] <= stated.into())
    };
    lacks.filter(may_grow).min()
}

/// With this much room, a producer waits only for the block's previous iteration.
fn whole_iteration(part: &Part<'_>, wait: usize, scope: Scope<'_>) -> Bound {
    let (queue, flow) = (part.waits[wait].queue, part.flow(wait));
    let supplier = part.digraph.arcs()[wait].0;
    let unit = &part.counts[supplier].symbolic_part() * queue.produce.unit();
    let formula = (queue.frequency.is_none() && !unit.is_one()).then(|| {
        let flow = &unit * &(&flow / unit.at(scope.values)).into();
        if queue.initial == 0 { flow.to_string() } else { format!("{flow} + {}", queue.initial) }
    });
    Bound { tokens: flow + queue.initial, formula }
}

/// `tokens` as a multiple of the parameters that scale both rates of `queue`, if there are any.
fn scaled(queue: &Queue, tokens: &BigUint) -> Option<String> {
    let (unit, scale) = (queue.produce.unit(), queue.produce.scale());
    let is_multiple = !unit.is_one() && (tokens % scale).is_zero();
    is_multiple.then(|| (unit * &(tokens / scale).into()).to_string())
}

/// The `tokens` of [`Queue::ample_capacity`], in terms of the parameters.
fn of_bridge(queue: &Queue, tokens: &BigUint) -> Option<String> {
    if queue.initial > 0 {
        return None;
    }
    if queue.produce.unit() == queue.consume.unit() {
        return scaled(queue, tokens);
    }
    let (gives, takes) = (queue.produce.term(), queue.consume.term());
    Some(match gives.gcd(&takes) {
        common if common == takes => gives.to_string(),
        common if common == gives => takes.to_string(),
        common => match [(&gives, &takes), (&takes, &gives)]
            .into_iter()
            .find(|(_, other)| other.powers() == common.powers())
        {
            Some((one, other)) => {
                format!(
                    "{one} + {}",
                    &common.symbolic_part() * &(other.factor() - common.factor()).into()
                )
            }
            None => format!("{gives} + {takes} - {common}"),
        },
    })
}
