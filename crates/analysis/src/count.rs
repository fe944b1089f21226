//! Exact counts, and the limits on their size and on the work spent.

use num_bigint::BigUint;
use num_traits::Zero;

/// The most bits in a count of firings.
pub const MOST_BITS: u64 = 1024;

/// Euclid's algorithm. Counts in one graph tend to be small multiples of each other, which it
/// settles in a few divisions, while the binary algorithm of `num-integer` takes a step per bit.
pub(crate) fn gcd(a: &BigUint, b: &BigUint) -> BigUint {
    let (mut a, mut b) = (a.clone(), b.clone());
    while !b.is_zero() {
        a %= &b;
        std::mem::swap(&mut a, &mut b);
    }
    a
}

/// The least common multiple, unless it has more than `bits`. No number may be zero.
pub(crate) fn lcm(a: &BigUint, b: &BigUint, bits: u64) -> Option<BigUint> {
    Some(a * (b / gcd(a, b))).filter(|multiple| multiple.bits() <= bits)
}

/// The steps that a search may still take. Counting steps, not time, gives every machine the
/// same verdict.
pub(crate) struct Budget(pub u64);

/// A [`Budget`] ran out.
pub(crate) struct Exhausted;

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.checked_sub(steps as u64);
        self.0 = left.unwrap_or(0);
        left.map(|_| ()).ok_or(Exhausted)
    }

    /// Adds enough for a few passes over `waits`, so that neither size alone nor a costly
    /// neighbour leaves an easy part undecided.
    pub fn allow_for(&mut self, waits: usize) {
        self.0 += 16 * waits as u64;
    }
}
