//! Rates as numbers.

use tidemill_analysis::Term;
use tidemill_graph::{Monomial, Rate};

/// A rate at given values of the parameters. A count that would outgrow 64 bits is endless.
#[derive(Clone)]
pub(crate) enum Pace {
    Fixed(u64),
    /// The tokens of the first phase, of the first two, and so on.
    Phases(Vec<u64>),
    Dynamic,
}

impl Pace {
    pub(crate) fn new(rate: &Rate, value: &dyn Fn(&str) -> u64) -> Self {
        let mut pace = match rate {
            Rate::Fixed(_) => Pace::Fixed(0),
            Rate::Phases(phases) => Pace::Phases(vec![0; phases.len()]),
            Rate::Dynamic => Pace::Dynamic,
        };
        pace.update(rate, value);
        pace
    }

    /// Follows a change in the parameters of its `rate`.
    pub(crate) fn update(&mut self, rate: &Rate, value: &dyn Fn(&str) -> u64) {
        let ends = match self {
            Pace::Fixed(tokens) => std::slice::from_mut(tokens),
            Pace::Phases(ends) => ends,
            Pace::Dynamic => return,
        };
        let mut sum = 0u64;
        for (end, Monomial { factor, params }) in ends.iter_mut().zip(rate.phases().unwrap_or(&[]))
        {
            let tokens = params.iter().fold(*factor, |n, name| n.saturating_mul(value(name)));
            sum = sum.saturating_add(tokens);
            *end = sum;
        }
    }

    /// The tokens of `count` firings from firing `first` on. A dynamic rate counts as 1.
    #[inline]
    pub(crate) fn tokens(&self, first: u64, count: u64) -> u64 {
        match self {
            Pace::Fixed(tokens) => count.saturating_mul(*tokens),
            Pace::Phases(ends) => {
                let first = first % ends.len() as u64;
                let all = before(ends, u128::from(first) + u128::from(count));
                (all - before(ends, first.into())).try_into().unwrap_or(u64::MAX)
            }
            Pace::Dynamic => count,
        }
    }

    /// The most firings from `first` on that move no more than `tokens`.
    #[inline]
    pub(crate) fn firings(&self, first: u64, tokens: u64) -> u64 {
        match self {
            Pace::Fixed(1) | Pace::Dynamic => tokens,
            Pace::Fixed(each) => tokens.checked_div(*each).unwrap_or(u64::MAX),
            Pace::Phases(ends) => {
                let (first, cycle) = (first % ends.len() as u64, u128::from(ends[ends.len() - 1]));
                let all = before(ends, first.into()) + u128::from(tokens);
                let Some(cycles) = all.checked_div(cycle) else { return u64::MAX };
                let rest = ends.partition_point(|&end| u128::from(end) <= all % cycle);
                let firings = cycles * ends.len() as u128 + rest as u128 - u128::from(first);
                firings.try_into().unwrap_or(u64::MAX)
            }
        }
    }

    /// The most tokens of any one firing.
    pub(crate) fn peak(&self) -> u64 {
        let phases = if let Pace::Phases(ends) = self { ends.len() as u64 } else { 1 };
        (0..phases).map(|phase| self.tokens(phase, 1)).fold(1, u64::max)
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        matches!(self, Pace::Dynamic)
    }
}

fn before(ends: &[u64], firing: u128) -> u128 {
    let (cycles, phase) = (firing / ends.len() as u128, (firing % ends.len() as u128) as usize);
    let whole = cycles.saturating_mul(ends[ends.len() - 1].into());
    whole.saturating_add(phase.checked_sub(1).map_or(0, |last| ends[last].into()))
}

/// A count at given values of the parameters, without allocating.
pub(crate) fn product(term: &Term, value: &dyn Fn(&str) -> u64) -> u64 {
    let factor = term.factor().try_into().unwrap_or(u64::MAX);
    let powers = term.powers().iter().map(|(name, power)| value(name).saturating_pow(*power));
    powers.fold(factor, u64::saturating_mul)
}
