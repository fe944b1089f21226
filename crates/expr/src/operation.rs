//! The operators and functions on numbers, and the types that each takes and gives.

use crate::routine::ROUTINES;
use crate::{
    BinaryOp, EvalError, Expr, ExprKind, Fault, Overflow, Routine, Scalar, Sort, UnaryOp, Value,
};

/// An operator or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the functions of the same names")]
pub enum Operation {
    Unary(UnaryOp),
    Binary(BinaryOp),
    Cast(Scalar),
    /// `wrap(...)` or `saturate(...)`, which rule all that is inside them.
    Within(Overflow),
    Routine(&'static Routine),
    Abs,
    Arg,
    Ceil,
    Clamp,
    Complex,
    Conj,
    Exp,
    Floor,
    Im,
    IsFinite,
    IsNan,
    Len,
    Max,
    Min,
    Pow,
    Re,
    Round,
    Sign,
    Sqrt,
    Sum,
    Trunc,
}

const FUNCTIONS: &[(&str, Operation)] = &[
    ("abs", Operation::Abs),
    ("arg", Operation::Arg),
    ("bool", Operation::Cast(Scalar::Bool)),
    ("c32", Operation::Cast(Scalar::C32)),
    ("ceil", Operation::Ceil),
    ("clamp", Operation::Clamp),
    ("complex", Operation::Complex),
    ("conj", Operation::Conj),
    ("exp", Operation::Exp),
    ("f32", Operation::Cast(Scalar::F32)),
    ("f64", Operation::Cast(Scalar::F64)),
    ("floor", Operation::Floor),
    ("i16", Operation::Cast(Scalar::I16)),
    ("i32", Operation::Cast(Scalar::I32)),
    ("i64", Operation::Cast(Scalar::I64)),
    ("i8", Operation::Cast(Scalar::I8)),
    ("im", Operation::Im),
    ("is_finite", Operation::IsFinite),
    ("is_nan", Operation::IsNan),
    ("len", Operation::Len),
    ("max", Operation::Max),
    ("min", Operation::Min),
    ("pow", Operation::Pow),
    ("re", Operation::Re),
    ("round", Operation::Round),
    ("saturate", Operation::Within(Overflow::Saturate)),
    ("sign", Operation::Sign),
    ("sqrt", Operation::Sqrt),
    ("sum", Operation::Sum),
    ("trunc", Operation::Trunc),
    ("u16", Operation::Cast(Scalar::U16)),
    ("u32", Operation::Cast(Scalar::U32)),
    ("u64", Operation::Cast(Scalar::U64)),
    ("u8", Operation::Cast(Scalar::U8)),
    ("wrap", Operation::Within(Overflow::Wrap)),
];

fn functions() -> impl Iterator<Item = (&'static str, Operation)> {
    let routines = ROUTINES.iter().map(|routine| (routine.name, Operation::Routine(routine)));
    FUNCTIONS
        .iter()
        .copied()
        .chain(routines.filter(|(name, _)| name.starts_with(char::is_lowercase)))
}

/// The functions that only the actors of tables work out, as they need a column.
pub const OF_COLUMNS: &[&str] = &[
    "circular_mean",
    "coalesce",
    "count",
    "distinct",
    "first",
    "is_missing",
    "last",
    "mean",
    "median",
    "missing",
    "quantile",
    "row",
    "sd",
    "variance",
];

/// The name of every function and cast.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    functions().map(|(name, _)| name)
}

impl Expr {
    pub(crate) fn needs_columns(&self) -> bool {
        matches!(&*self.kind, ExprKind::Call(name, _) if OF_COLUMNS.contains(&&**name))
    }

    /// Its operator or function, if it is that sort of expression. A call is checked as far as it
    /// can be before its arguments are known.
    pub fn operation(&self) -> Result<Option<Operation>, EvalError> {
        use Operation::*;
        let (name, given) = match &*self.kind {
            ExprKind::Unary(op, _) => return Ok(Some(Unary(*op))),
            ExprKind::Binary(op, ..) => return Ok(Some(Binary(*op))),
            ExprKind::Call(name, arguments) => (name, arguments.len()),
            _ => return Ok(None),
        };
        if self.needs_columns() {
            let message = format!("`{name}` works only on the columns of a table");
            return Err(EvalError::invalid(message, self.span));
        }
        let Some((_, function)) = functions().find(|(known, _)| *known == &**name) else {
            let message = format!("there is no function called `{name}`");
            let fault = Fault::UnknownFunction(name.clone());
            return Err(EvalError { message, span: self.span, fault });
        };
        let (fits, wanted) = match function {
            Min | Max | Sum => (given > 0, "a list or several numbers"),
            Routine(crate::Routine { arity: 2, .. }) | Pow | Complex => (given == 2, "2 arguments"),
            Clamp => (given == 3, "3 arguments"),
            _ => (given == 1, "1 argument"),
        };
        let fault = || format!("`{name}` takes {wanted}, but got {given}");
        fits.then_some(Some(function)).ok_or_else(|| EvalError::invalid(fault(), self.span))
    }
}

impl Operation {
    /// Its name or symbol.
    pub fn name(self) -> &'static str {
        match self {
            Operation::Unary(op) => op.symbol(),
            Operation::Binary(op) => op.symbol(),
            _ => functions().find(|(_, known)| *known == self).expect("it has a name").0,
        }
    }

    /// Whether a list may stand for its arguments.
    pub(crate) fn takes_list(self) -> bool {
        matches!(self, Operation::Min | Operation::Max | Operation::Sum)
    }

    /// The sort in which it works on operands of these `sorts`. `last` is the value of the last
    /// operand, if that is known.
    pub(crate) fn works_in(self, sorts: &[Sort], last: Option<&Value>) -> Result<Sort, String> {
        use BinaryOp::*;
        use Operation::*;
        let is_count = || last.and_then(Value::as_number).and_then(|n| n.as_whole()) >= Some(0);
        let common = sorts[1..].iter().try_fold(sorts[0], |all, sort| all.join(*sort));
        let worked = common.and_then(|sort| {
            let (is_truth, is_complex) = (sort == Sort::BOOL, sort == Sort::COMPLEX);
            let is_real = !is_truth && !is_complex;
            let (fits, sort) = match self {
                Within(_) | Binary(Equal | NotEqual) | Cast(Scalar::C32) => (true, sort),
                Cast(_) => (!is_complex, sort),
                Binary(And | Or) => (is_truth, sort),
                Unary(UnaryOp::Not) | Binary(BitAnd | BitOr | BitXor) => {
                    (is_truth || sort.is_whole(), sort)
                }
                Binary(ShiftLeft | ShiftRight) => (sort.is_whole(), sort),
                Unary(_) | Binary(Add | Subtract | Multiply) | Abs | Sum => (!is_truth, sort),
                Binary(Divide) | Exp => (!is_truth, sort.fractional()),
                Re | Im | Arg | Conj => (!is_truth, Sort::COMPLEX),
                Complex => (is_real, Sort::Of(Scalar::F32)),
                Pow if is_count() => (is_real, sort),
                Routine(_) | Pow | Sqrt | IsNan | IsFinite => (is_real, sort.fractional()),
                Binary(_) | Floor | Ceil | Round | Trunc | Sign | Min | Max | Clamp => {
                    (is_real, sort)
                }
                Len => (false, sort),
            };
            fits.then_some(sort)
        });
        worked.ok_or_else(|| self.refusal(sorts))
    }

    /// The type to which the operand at `place`, of sort `own`, is cast for work in `sort`.
    pub(crate) fn operand(self, place: usize, own: Sort, sort: Sort) -> Scalar {
        // A real factor scales both parts, which is quicker, and right for infinities.
        let scales = matches!(
            (self, place),
            (Operation::Binary(BinaryOp::Multiply), _) | (Operation::Binary(BinaryOp::Divide), 1)
        );
        if scales && sort == Sort::COMPLEX && own != sort { Scalar::F32 } else { sort.scalar() }
    }

    /// The sort of its result when it works in `sort`.
    pub(crate) fn gives(self, sort: Sort) -> Sort {
        use Operation::*;
        match self {
            Binary(op) if op.is_comparison() => Sort::BOOL,
            IsNan | IsFinite => Sort::BOOL,
            Cast(to) => Sort::Of(to),
            Complex => Sort::COMPLEX,
            Re | Im | Arg | Abs if sort == Sort::COMPLEX => Sort::Of(Scalar::F32),
            _ => sort,
        }
    }

    fn refusal(self, sorts: &[Sort]) -> String {
        let way_out = match self {
            _ if sorts.contains(&Sort::COMPLEX) => "; take `re`, `im`, `abs` or `arg` first",
            Operation::Binary(BinaryOp::And | BinaryOp::Or) => "; compare first, as in `x != 0`",
            _ if sorts.contains(&Sort::BOOL) => "; a cast such as `f32(b)` makes it 0 or 1",
            _ if sorts.iter().all(|sort| sort.is_whole()) => "; cast them to one type",
            Operation::Binary(BinaryOp::BitXor) => "; for a power, write `pow(a, b)`",
            _ => "",
        };
        let mut sorts: Vec<String> = sorts.iter().map(Sort::to_string).collect();
        sorts.dedup();
        format!("`{}` cannot take {}{way_out}", self.name(), sorts.join(" and "))
    }
}
