//! How many tokens a firing takes or gives.

use std::fmt;

use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Value};

/// A whole number times integer parameters, such as `2*p*q`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Monomial {
    /// The whole number.
    pub factor: u64,
    /// The parameters, sorted, each as often as its power.
    pub params: Vec<Name>,
}

impl Monomial {
    /// `expr`, if it is a product of names and whole numbers above zero.
    pub(crate) fn of(expr: &Expr) -> Option<Self> {
        match &*expr.kind {
            &ExprKind::Constant(Value::Int(factor @ 1..)) => Some(factor.unsigned_abs().into()),
            ExprKind::Name(name) => Some(Monomial { factor: 1, params: vec![name.clone()] }),
            ExprKind::Binary(BinaryOp::Multiply, left, right) => {
                let (left, right) = (Monomial::of(left)?, Monomial::of(right)?);
                let mut params = [left.params, right.params].concat();
                params.sort();
                Some(Monomial { factor: left.factor.checked_mul(right.factor)?, params })
            }
            _ => None,
        }
    }

    /// The number, if no parameter takes part.
    pub fn as_constant(&self) -> Option<u64> {
        self.params.is_empty().then_some(self.factor)
    }
}

impl From<u64> for Monomial {
    fn from(factor: u64) -> Self {
        Monomial { factor, params: Vec::new() }
    }
}

impl fmt::Display for Monomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = (self.factor != 1 || self.params.is_empty()).then(|| self.factor.to_string());
        let parts: Vec<&str> =
            number.as_deref().into_iter().chain(self.params.iter().map(|name| &**name)).collect();
        f.write_str(&parts.join("*"))
    }
}

/// The tokens that one end of an edge takes or gives in each firing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rate {
    /// The same in every firing.
    Fixed(Monomial),
    /// Cyclo-static: one entry for each phase, in turn.
    Phases(Vec<Monomial>),
    /// Known only at run time.
    Dynamic,
}

impl Rate {
    /// The number of tokens, if it is the same plain number in every firing.
    pub fn as_constant(&self) -> Option<u64> {
        match self {
            Rate::Fixed(tokens) => tokens.as_constant(),
            _ => None,
        }
    }

    /// The tokens in each phase, a fixed rate having one phase; `None` if it is dynamic.
    pub fn phases(&self) -> Option<&[Monomial]> {
        match self {
            Rate::Fixed(tokens) => Some(std::slice::from_ref(tokens)),
            Rate::Phases(phases) => Some(phases),
            Rate::Dynamic => None,
        }
    }

    /// The integer parameters that it names, perhaps more than once.
    pub fn params(&self) -> impl Iterator<Item = &Name> {
        self.phases().into_iter().flatten().flat_map(|phase| &phase.params)
    }
}

impl From<u64> for Rate {
    fn from(tokens: u64) -> Self {
        Rate::Fixed(tokens.into())
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Rate::Fixed(tokens) => write!(f, "{tokens}"),
            Rate::Phases(phases) => {
                let phases: Vec<String> = phases.iter().map(Monomial::to_string).collect();
                write!(f, "[{}]", phases.join(", "))
            }
            Rate::Dynamic => f.write_str("*"),
        }
    }
}
