//! The least change to one channel that ends a deadlock.
//!
//! More tokens or more room never stop an actor, so the least amount is found by bisection, and
//! each probe is a fresh proof, for all values of the parameters and the flags.

use std::cmp::Reverse;
use std::collections::HashSet;

use num_bigint::BigUint;

use super::{Prover, Stuck};
use crate::count::{Exhausted, Meter};
use crate::wait::{Scope, Wait, Want};
use crate::{Net, Watch};

/// Channels of the cycle that are tried.
const MOST_CANDIDATES: usize = 8;
/// Steps for curing the whole net, and as many again for its cycle alone.
const STEPS: u64 = 12_000_000;

/// What to write on one channel. No smaller number there would do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cure {
    /// The channel.
    pub channel: usize,
    /// Its initial tokens, if they must grow.
    pub tokens: Option<BigUint>,
    /// Its capacity, if that must grow.
    pub capacity: Option<BigUint>,
    /// Whether this is proved to end every deadlock, and not only that of its cycle.
    pub is_complete: bool,
}

/// A cure for `cycle`, among `waits` that are in the order of their channels.
pub(crate) fn find(
    net: &Net,
    waits: &[Wait<'_>],
    cycle: &[Stuck],
    scope: Scope<'_>,
    watch: &Watch,
) -> Option<Cure> {
    let queue = |stuck: &Stuck| {
        waits[waits.partition_point(|wait| wait.queue.channel < stuck.channel)].queue
    };
    // Room changes no result, so it is the best cure. After it come the channels that have
    // tokens already, and then the last written, which is the one that closes the loop.
    let is_written =
        |stuck: &&Stuck| stuck.channel < net.channels.len() && !net.hidden.contains(&stuck.channel);
    let mut candidates: Vec<&Stuck> = cycle.iter().filter(is_written).collect();
    candidates.sort_by_cached_key(|stuck| {
        let is_bare = stuck.want == Want::Tokens && queue(stuck).initial == 0;
        (stuck.want, is_bare, &stuck.needs - &stuck.has, Reverse(stuck.channel))
    });
    candidates.truncate(MOST_CANDIDATES);

    let on_cycle: HashSet<_> = cycle.iter().map(|stuck| (stuck.channel, stuck.want)).collect();
    [true, false].into_iter().find_map(|is_complete| {
        let prover = Prover::new(net, Meter::new(STEPS, watch, "seeking a cure"));
        let mut search = Search { scope, prover };
        let counts =
            |wait: &&Wait<'_>| is_complete || on_cycle.contains(&(wait.queue.channel, wait.want));
        let attempts = candidates.iter().map_while(|stuck| {
            let is_own = |wait: &&Wait<'_>| wait.queue.channel == stuck.channel;
            let (own, others): (Vec<_>, Vec<_>) = waits.iter().partition(is_own);
            search.cure(stuck, &own, others.into_iter().filter(counts).cloned().collect()).ok()
        });
        attempts.flatten().next().map(|cure| Cure { is_complete, ..cure })
    })
}

struct Search<'a> {
    scope: Scope<'a>,
    prover: Prover<'a>,
}

impl<'a> Search<'a> {
    /// What the channel of `stuck`, whose waits are `own`, needs in order to be live among `others`.
    fn cure(
        &mut self,
        stuck: &Stuck,
        own: &[&Wait<'a>],
        mut others: Vec<Wait<'a>>,
    ) -> Result<Option<Cure>, Exhausted> {
        let own = |want: Want| own.iter().copied().find(|wait| wait.want == want).cloned();
        let lack = &stuck.needs - &stuck.has;
        let mut cure =
            Cure { channel: stuck.channel, tokens: None, capacity: None, is_complete: false };

        let mut tokens = own(Want::Tokens);
        if let Some(wait) = tokens.as_mut().filter(|_| stuck.want == Want::Tokens) {
            // This search lifts the capacity, which may have been part of the cycle.
            wait.initial += if wait.queue.capacity.is_some() { 1u8.into() } else { lack.clone() };
            cure.tokens = self.least(&others, wait)?;
            let Some(least) = &cure.tokens else { return Ok(None) };
            wait.initial = least.clone();
        }
        others.extend(tokens);
        if let Some(mut room) = own(Want::Room) {
            let held = cure.tokens.clone().unwrap_or_else(|| room.queue.initial.into());
            let stated = &room.initial + room.queue.initial;
            room.initial = match stuck.want {
                Want::Room => room.initial + lack,
                Want::Tokens => (&stated).max(&held) - &held,
            };
            let Some(least) = self.least(&others, &room)? else { return Ok(None) };
            cure.capacity = Some(least + held).filter(|capacity| *capacity > stated);
        }
        Ok(Some(cure))
    }

    /// The least that `wait` must start with, no less than it does, to be live among `others`.
    fn least(
        &mut self,
        others: &[Wait<'a>],
        wait: &Wait<'a>,
    ) -> Result<Option<BigUint>, Exhausted> {
        let Search { scope, prover } = self;
        let mut is_live = |initial: &BigUint| {
            let changed = Wait { initial: initial.clone(), ..wait.clone() };
            let waits = others.iter().cloned().chain([changed]).collect();
            Ok(prover.prove(waits, *scope)?.is_none())
        };
        let mut failing = wait.initial.clone();
        if is_live(&failing)? {
            return Ok(Some(failing));
        }
        let firings = scope.iteration.firings(wait.ends().0).at(scope.values);
        let mut enough = wait.patterns().0.tokens(&firings);
        if enough <= failing || !is_live(&enough)? {
            return Ok(None);
        }
        while &failing + 1u8 < enough {
            // The answer is most often near the low end of a very wide range.
            let middle = ((&failing + &enough) / 2u8).min(&failing * 2u8 + 1u8);
            *(if is_live(&middle)? { &mut enough } else { &mut failing }) = middle.clone();
        }
        Ok(Some(enough))
    }
}
