//! Two actors that wait for each other at rates that never change, in closed form.
//!
//! Count each wait in grains, so that one actor moves `p` and the other `c`, with no common factor.
//! The grains around the loop then always add up to the same `m`, and the loop is live exactly if
//! `m >= p + c - 1` (Marchetti and Munier-Kordon, 2009). If it is not, the firing at which it stops
//! solves a congruence.

use num_integer::Integer;
use num_traits::ToPrimitive;

use crate::wait::{Part, Wait};

/// What becomes of a pair with all its waits on.
pub(super) enum Fate {
    Live,
    /// The part's first actor fires this often, and no more.
    StopsAfter(u128),
}

/// `None` unless `part` is such a pair.
pub(super) fn fate(part: &Part<'_>) -> Option<Fate> {
    let is_plain = |wait: &Wait<'_>| wait.queue.is_plain() && wait.queue.frequency.is_none();
    if part.actors.len() != 2 || !part.waits.iter().all(is_plain) {
        return None;
    }
    // Of the waits that go the same way, only the one with the fewest grains matters.
    let grains = |supplier: usize| {
        let waits = part.digraph.leaving(supplier).iter().map(|&wait| &part.waits[wait]);
        waits.map(|wait| &wait.initial / wait.queue.grain()).min()?.to_u128()
    };
    let (ahead, back) = (grains(0)?, grains(1)?);
    let (gives, takes) = part.waits[*part.digraph.leaving(0).first()?].patterns();
    let grain = gives.sum().gcd(&takes.sum());
    let (p, c) = (gives.sum() / grain, takes.sum() / grain);

    // The first actor is short once the second leaves so many grains, too few for it to take.
    let fatal = ahead.saturating_add(back).saturating_sub(p - 1);
    Some(match ahead % c {
        _ if fatal >= c => Fate::Live,
        left if left >= fatal => Fate::StopsAfter(0),
        left => Fate::StopsAfter(first_between(p % c, c, fatal - left, c - 1 - left)),
    })
}

/// The least `k` for which `k * step % modulus` lies in `low..=high`, by Euclid's descent. `step`
/// and `modulus` have no common factor, and `0 < low <= high < modulus < 2^64`.
fn first_between(step: u128, modulus: u128, low: u128, high: u128) -> u128 {
    let wraps = if low.next_multiple_of(step) <= high {
        0
    } else {
        first_between(modulus % step, step, step - high % step, step - low % step)
    };
    (low + wraps * modulus).div_ceil(step)
}
