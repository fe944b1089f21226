//! Counts that depend on integer parameters.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Div, Mul};

use num_bigint::BigUint;
use num_traits::{One, Zero};
use tidemill_expr::Name;
use tidemill_graph::Monomial;

use crate::count::gcd;

/// A value for each integer parameter.
pub type Values = BTreeMap<Name, u64>;

/// A monomial of any size: a whole number times powers of integer parameters.
///
/// ```
/// use tidemill_analysis::Term;
///
/// let (p, q) = (Term::param("p".into()), Term::param("q".into()));
/// let (a, b) = (&(&p * &p) * &Term::from(4u8), &(&q * &p) * &Term::from(6u8));
/// assert_eq!([a.gcd(&b).to_string(), a.lcm(&b).to_string()], ["2*p", "12*p*p*q"]);
/// assert_eq!(a.at(&[("p".into(), 5)].into()), 100u8.into());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    factor: BigUint,
    /// Sorted by name, and none is zero.
    powers: Vec<(Name, u32)>,
}

impl Term {
    /// The number 1.
    pub fn one() -> Self {
        Term::from(1u8)
    }

    /// One parameter.
    pub fn param(name: Name) -> Self {
        Term { factor: BigUint::one(), powers: vec![(name, 1)] }
    }

    /// A rate's monomial.
    pub fn of(monomial: &Monomial) -> Self {
        let params = monomial.params.iter().cloned().map(Term::param);
        params.fold(monomial.factor.into(), |term, param| &term * &param)
    }

    /// The whole number.
    pub fn factor(&self) -> &BigUint {
        &self.factor
    }

    /// The parameters by name, each with its power.
    pub fn powers(&self) -> &[(Name, u32)] {
        &self.powers
    }

    /// The parameters by name, each once.
    pub fn params(&self) -> impl Iterator<Item = &Name> {
        self.powers.iter().map(|(name, _)| name)
    }

    /// The parameters without the number.
    pub fn symbolic_part(&self) -> Term {
        Term { factor: BigUint::one(), powers: self.powers.clone() }
    }

    /// The number, if no parameter takes part.
    pub fn as_constant(&self) -> Option<&BigUint> {
        self.powers.is_empty().then_some(&self.factor)
    }

    /// Whether it is 1 whatever the parameters.
    pub fn is_one(&self) -> bool {
        self.as_constant().is_some_and(One::is_one)
    }

    /// Its value.
    ///
    /// # Panics
    ///
    /// If `values` lacks one of its parameters.
    pub fn at(&self, values: &Values) -> BigUint {
        let powers = self.powers.iter().map(|(name, n)| BigUint::from(values[name]).pow(*n));
        powers.fold(self.factor.clone(), Mul::mul)
    }

    /// The greatest term that divides both. Every term divides zero.
    pub fn gcd(&self, other: &Term) -> Term {
        match (self.factor.is_zero(), other.factor.is_zero()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => self.merged(other, gcd(&self.factor, &other.factor), u32::min),
        }
    }

    /// The least term that both divide. Neither may be zero.
    pub fn lcm(&self, other: &Term) -> Term {
        self * &(other / &self.gcd(other))
    }

    /// Whether `other / self` is a whole monomial. This one may not be zero.
    pub fn divides(&self, other: &Term) -> bool {
        self.gcd(other) == *self
    }

    /// The fraction `self / below` in its lowest terms.
    pub fn over(&self, below: &Term) -> (Term, Term) {
        let common = self.gcd(below);
        (self / &common, below / &common)
    }

    fn merged(&self, other: &Term, factor: BigUint, merge: fn(u32, u32) -> u32) -> Term {
        if self.powers.is_empty() && other.powers.is_empty() {
            return factor.into();
        }
        let mut names: Vec<&Name> = self.params().chain(other.params()).collect();
        names.sort();
        names.dedup();
        let power = |term: &Term, name: &Name| {
            let place = term.powers.binary_search_by(|(known, _)| known.cmp(name));
            place.map_or(0, |place| term.powers[place].1)
        };
        let powers = names.into_iter().filter_map(|name| {
            let merged = merge(power(self, name), power(other, name));
            (merged > 0).then(|| (name.clone(), merged))
        });
        Term { factor, powers: powers.collect() }
    }
}

impl<N: Into<BigUint>> From<N> for Term {
    fn from(number: N) -> Self {
        Term { factor: number.into(), powers: Vec::new() }
    }
}

impl Mul for &Term {
    type Output = Term;

    fn mul(self, other: &Term) -> Term {
        self.merged(other, &self.factor * &other.factor, u32::strict_add)
    }
}

/// The divisor must [divide](Term::divides) the dividend.
impl Div for &Term {
    type Output = Term;

    fn div(self, other: &Term) -> Term {
        self.merged(other, &self.factor / &other.factor, u32::strict_sub)
    }
}

/// As a rate is written: `2*p*p*q`.
impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = (!self.factor.is_one() || self.powers.is_empty()).then_some(&self.factor);
        let names = self.powers.iter().flat_map(|(name, n)| (0..*n).map(|_| name.to_string()));
        let parts: Vec<String> = number.map(BigUint::to_string).into_iter().chain(names).collect();
        f.write_str(&parts.join("*"))
    }
}
