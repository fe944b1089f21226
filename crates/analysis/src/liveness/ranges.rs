//! Every value of the parameters that change the counts of a part, by branch and bound.
//!
//! A box of values is settled at once if a [steady schedule](super::periodic) survives the worst
//! gap that each wait has anywhere in it. Otherwise it is halved, down to single values. In
//! `A -[p:q]-> B`, with `d` tokens on the way back, the gaps add up to less than `p + q - 1 - d`
//! tokens' time, so one look settles all ranges if `d` covers the greatest values.

use num_bigint::{BigInt, BigUint};
use num_traits::Signed;

use super::periodic::{MOST_SWEEPS, settle};
use super::{Method, Outcome, Prover};
use crate::count::MOST_BITS;
use crate::wait::{Part, Scope};
use crate::{Term, Values};

impl Prover<'_> {
    /// Searches `part` at the current values, at the greatest, and then from the least up. Any
    /// parameter that leaves its counts alone stays at its greatest, which is the worst.
    pub(super) fn try_ranges(&mut self, part: &Part<'_>, scope: Scope<'_>) -> Outcome {
        let (mut least, mut current) = (scope.values.clone(), scope.values.clone());
        for name in part.counts.iter().flat_map(Term::params) {
            let param = &self.net.params[name];
            least.insert(name.clone(), *param.range.start());
            current.insert(name.clone(), param.value);
        }
        let gaps = Gaps::new(part, scope);
        let corners = [scope.values.clone(), current].map(|values| (values.clone(), values));
        let mut boxes = Vec::from_iter([(least, scope.values.clone())].into_iter().chain(corners));
        while let Some((low, high)) = boxes.pop() {
            let open = low.iter().filter(|&(name, value)| *value < high[name]);
            let widest = open.max_by_key(|&(name, value)| high[name] - value);
            let Some((name, &start)) = widest else {
                match self.prove_at(&part.waits, scope, &low)? {
                    None => continue,
                    found => return Ok(found),
                }
            };
            self.budget.spend_pass(part.waits.len() + low.len())?;
            if gaps.as_ref().is_some_and(|gaps| gaps.are_steady(part, &low, &high)) {
                self.count(Method::Ranges);
                continue;
            }
            let middle = start.midpoint(high[name]);
            let with = |values: &Values, n| {
                values.clone().into_iter().chain([(name.clone(), n)]).collect()
            };
            boxes.extend([
                (with(&low, middle + 1), high.clone()),
                (low.clone(), with(&high, middle)),
            ]);
        }
        Ok(None)
    }
}

/// For each wait, the least time by which its taker must trail its supplier, in ticks so fine
/// that a token passes in a monomial number of them.
struct Gaps(Vec<Gap>);

enum Gap {
    /// So many tokens, at `pace` ticks each: the sum of `swings`, less `grain` and less the whole
    /// grains that the wait starts with.
    Tokens { pace: Term, swings: [Term; 2], grain: Term },
    /// The ticks of one firing of the supplier, less those of one of the taker.
    Value([Term; 2]),
}

impl Gaps {
    /// `None` if the numbers would be too long.
    fn new(part: &Part<'_>, scope: Scope<'_>) -> Option<Self> {
        let firings = |actor: usize| {
            &part.counts[actor] * &scope.iteration.phases[part.actors[actor]].clone().into()
        };
        let flow = |wait: usize| {
            let (gives, supplier) = (part.waits[wait].patterns().0, part.digraph.arcs()[wait].0);
            &(&firings(supplier) / &gives.len().into()) * &gives.term()
        };
        let mut counts = (0..part.waits.len()).map(flow).chain((0..part.actors.len()).map(firings));
        let ticks = counts.try_fold(Term::one(), |all, count| {
            Some(all.lcm(&count)).filter(|all| all.at(scope.values).bits() <= MOST_BITS)
        })?;
        let gaps = part.waits.iter().zip(part.digraph.arcs()).enumerate();
        let gaps = gaps.map(|(index, (wait, &(from, to)))| {
            if wait.queue.frequency.is_some() {
                return Gap::Value([from, to].map(|actor| &ticks / &firings(actor)));
            }
            let (gives, takes) = wait.patterns();
            let (giving, taking) = (gives.unscaled(), takes.unscaled());
            let scaled = |unit: &Term, tokens: u128| unit * &tokens.into();
            Gap::Tokens {
                pace: &ticks / &flow(index),
                swings: [
                    scaled(gives.unit(), giving.swing().0),
                    scaled(takes.unit(), taking.swing().1),
                ],
                grain: scaled(gives.unit(), giving.grain())
                    .gcd(&scaled(takes.unit(), taking.grain())),
            }
        });
        Some(Gaps(gaps.collect()))
    }

    /// Whether `part` has a steady schedule at all values from `low` to `high`.
    fn are_steady(&self, part: &Part<'_>, low: &Values, high: &Values) -> bool {
        let [least, most] = [low, high].map(|values| |term: &Term| BigInt::from(term.at(values)));
        let gaps = self.0.iter().zip(&part.waits).map(|(gap, wait)| match gap {
            Gap::Value([supplier, taker]) if supplier.divides(taker) => BigInt::ZERO,
            Gap::Value([supplier, taker]) => most(supplier) - least(taker),
            Gap::Tokens { pace, swings, grain } => {
                // The grain's parameters divide both swings, so the difference grows with each
                // parameter wherever it is positive.
                let swing = most(&swings[0]) + most(&swings[1]);
                let bare = (&swing - most(grain)).max(BigInt::ZERO);
                // Whatever the true grain, one grain and the whole ones among the initial tokens
                // come to a multiple of `step` that exceeds those tokens.
                let step: &BigUint = grain.factor();
                let tokens = bare.min(swing - BigInt::from((&wait.initial / step + 1u8) * step));
                (if tokens.is_positive() { most(pace) } else { least(pace) }) * tokens
            }
        });
        let gaps: Vec<BigInt> = gaps.map(|gap| gap * (part.actors.len() + 1) + 1).collect();
        settle(&part.digraph, &gaps, MOST_SWEEPS).is_some()
    }
}
