//! Guards as ordered decision trees, in which equal meanings have equal shapes (Bryant, 1986).

use std::sync::Arc;

use tidemill_expr::{BinaryOp, Expr, ExprKind, UnaryOp, Value};

/// The most decisions that joining two guards may take.
const MOST_DECISIONS: usize = 4096;

/// When a channel is on. Flags are known by their indices in the net.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    flags: Vec<usize>,
    decision: Decision,
}

/// A truth function of flags.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Decision {
    /// The same whatever the flags.
    Always(bool),
    /// A flag, and what remains if it is false and if it is true. The two differ, and test only
    /// later flags.
    On(usize, Arc<[Decision; 2]>),
}

impl Guard {
    /// The guard `expr`, whose names `flag` numbers. `None` if it is not made of flags, logical
    /// operators and `if`, or is too intricate.
    pub fn new(expr: &Expr, flag: &dyn Fn(&str) -> Option<usize>) -> Option<Guard> {
        let flags: Option<_> = expr.free_names().iter().map(|(name, _)| flag(name)).collect();
        Some(Guard::naming(flags?, Decision::new(expr, flag)?))
    }

    /// The guard that names only the flags which `decision` tests, unless it always holds.
    pub fn unless_true(decision: Decision) -> Option<Guard> {
        (decision != Decision::Always(true)).then(|| Guard::naming(decision.flags(), decision))
    }

    fn naming(mut flags: Vec<usize>, decision: Decision) -> Guard {
        flags.sort_unstable();
        Guard { flags, decision }
    }

    /// The flags that it names, in order, even those that make no difference.
    pub fn flags(&self) -> &[usize] {
        &self.flags
    }

    /// What it means.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// Whether it holds for these values of the flags.
    pub fn holds(&self, value: impl Fn(usize) -> bool) -> bool {
        self.decision.holds(value)
    }
}

impl Decision {
    fn new(expr: &Expr, flag: &dyn Fn(&str) -> Option<usize>) -> Option<Decision> {
        match &*expr.kind {
            ExprKind::Constant(Value::Bool(holds)) => Some(Decision::Always(*holds)),
            ExprKind::Name(name) | ExprKind::Quoted(name) => {
                Some(Decision::on(flag(name)?, [false, true].map(Decision::Always)))
            }
            ExprKind::Unary(UnaryOp::Not, operand) => Some(Decision::new(operand, flag)?.negated()),
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (Decision::new(left, flag)?, Decision::new(right, flag)?);
                match op {
                    BinaryOp::And | BinaryOp::BitAnd => left.and(&right),
                    BinaryOp::Or | BinaryOp::BitOr => left.or(&right),
                    BinaryOp::Equal => left.choose(&right, &right.negated()),
                    BinaryOp::NotEqual | BinaryOp::BitXor => left.choose(&right.negated(), &right),
                    _ => None,
                }
            }
            ExprKind::If(condition, then, otherwise) => Decision::new(condition, flag)?
                .choose(&Decision::new(then, flag)?, &Decision::new(otherwise, flag)?),
            _ => None,
        }
    }

    /// `then` where this holds and `otherwise` where it does not, unless that is too intricate.
    fn choose(&self, then: &Decision, otherwise: &Decision) -> Option<Decision> {
        self.and(then)?.or(&self.negated().and(otherwise)?)
    }

    fn on(flag: usize, cases: [Decision; 2]) -> Decision {
        if cases[0] == cases[1] { cases[0].clone() } else { Decision::On(flag, Arc::new(cases)) }
    }

    /// Whether it holds for these values of the flags.
    pub fn holds(&self, value: impl Fn(usize) -> bool) -> bool {
        let mut decision = self;
        loop {
            match decision {
                Decision::Always(holds) => return *holds,
                Decision::On(flag, cases) => decision = &cases[usize::from(value(*flag))],
            }
        }
    }

    /// The flags that make a difference, in order.
    pub fn flags(&self) -> Vec<usize> {
        let (mut flags, mut open, mut first) = (Vec::new(), Vec::new(), Some(self));
        while let Some(decision) = first.take().or_else(|| open.pop()) {
            if let Decision::On(flag, cases) = decision {
                flags.push(*flag);
                open.extend(cases.iter());
            }
        }
        flags.sort_unstable();
        flags.dedup();
        flags
    }

    /// How many decisions it holds.
    pub(crate) fn size(&self) -> usize {
        match self {
            Decision::Always(_) => 0,
            Decision::On(_, cases) => 1 + cases[0].size() + cases[1].size(),
        }
    }

    /// What remains once the flags that `value` knows have those values.
    pub fn given(&self, value: &impl Fn(usize) -> Option<bool>) -> Decision {
        let Decision::On(flag, cases) = self else { return self.clone() };
        match value(*flag) {
            Some(on) => cases[usize::from(on)].given(value),
            None => Decision::on(*flag, cases.each_ref().map(|case| case.given(value))),
        }
    }

    /// Its opposite.
    pub fn negated(&self) -> Decision {
        match self {
            Decision::Always(holds) => Decision::Always(!holds),
            Decision::On(flag, cases) => Decision::on(*flag, cases.each_ref().map(Self::negated)),
        }
    }

    /// Both, unless that is too intricate.
    pub fn and(&self, other: &Decision) -> Option<Decision> {
        self.join(other, false, &mut { MOST_DECISIONS })
    }

    /// Either, unless that is too intricate.
    pub fn or(&self, other: &Decision) -> Option<Decision> {
        self.join(other, true, &mut { MOST_DECISIONS })
    }

    /// Whether some values of the flags that are not `kept` make it hold, unless that is too
    /// intricate.
    pub(crate) fn possible(&self, kept: &impl Fn(usize) -> bool) -> Option<Decision> {
        let Decision::On(flag, cases) = self else { return Some(self.clone()) };
        let (off, on) = (cases[0].possible(kept)?, cases[1].possible(kept)?);
        if kept(*flag) { Some(Decision::on(*flag, [off, on])) } else { off.or(&on) }
    }

    /// Values for some flags that make it hold, if there are any.
    pub fn example(&self) -> Option<Vec<(usize, bool)>> {
        let (mut decision, mut values) = (self, Vec::new());
        while let Decision::On(flag, cases) = decision {
            let on = cases[1] != Decision::Always(false);
            values.push((*flag, on));
            decision = &cases[usize::from(on)];
        }
        (*decision == Decision::Always(true)).then_some(values)
    }

    /// The two joined by the operator that `decisive` settles at once: false for `&&`.
    fn join(&self, other: &Decision, decisive: bool, fuel: &mut usize) -> Option<Decision> {
        *fuel = fuel.checked_sub(1)?;
        let first = match (self, other) {
            (Decision::Always(holds), _) | (_, Decision::Always(holds)) if *holds == decisive => {
                return Some(Decision::Always(decisive));
            }
            (Decision::Always(holds), Decision::Always(_)) => {
                return Some(Decision::Always(*holds));
            }
            (Decision::On(a, _), Decision::On(b, _)) => *a.min(b),
            (Decision::On(flag, _), _) | (_, Decision::On(flag, _)) => *flag,
        };
        let mut case = |on| self.case(first, on).join(other.case(first, on), decisive, fuel);
        Some(Decision::on(first, [case(0)?, case(1)?]))
    }

    fn case(&self, first: usize, on: usize) -> &Decision {
        match self {
            Decision::On(flag, cases) if *flag == first => &cases[on],
            _ => self,
        }
    }
}
