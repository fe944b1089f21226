//! Exact counts, and the limits on their size and on the work spent.

use num_bigint::BigUint;
use num_traits::Zero;

use crate::Watch;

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

/// A [`Budget`] ran out, or a watch said to stop.
pub(crate) struct Exhausted;

impl Budget {
    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        let left = self.0.checked_sub(steps as u64);
        self.0 = left.unwrap_or(0);
        left.map(|_| ()).ok_or(Exhausted)
    }
}

/// A budget for one task of a proof, which reports to a watch as it is spent.
pub(crate) struct Meter<'a> {
    left: Budget,
    spent: u64,
    watch: &'a Watch,
    task: &'static str,
}

impl<'a> Meter<'a> {
    /// The steps that one pass of the cheap proofs takes for each wait.
    const PASS: usize = 32;
    /// The steps between two ticks of the watch.
    const TICK: u64 = 1 << 14;

    pub fn new(steps: u64, watch: &'a Watch, task: &'static str) -> Self {
        Meter { left: Budget(steps), spent: 0, watch, task }
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.left.spend(steps)?;
        self.spent += steps as u64;
        if self.spent % Self::TICK < steps as u64 {
            let percent = 100 * self.spent / (self.spent + self.left.0);
            self.watch.tick(|| format!("{}: {percent}% of the step budget", self.task));
        }
        if self.watch.is_stopped() { Err(Exhausted) } else { Ok(()) }
    }

    /// Pays for one pass over so many `waits`.
    pub fn spend_pass(&mut self, waits: usize) -> Result<(), Exhausted> {
        self.spend(Self::PASS * waits)
    }

    /// Adds enough for a few passes over so many `waits`.
    pub fn allow_for(&mut self, waits: usize) {
        self.left.0 += (8 * Self::PASS * waits) as u64;
    }
}
