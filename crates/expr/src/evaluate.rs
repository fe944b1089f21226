//! The reference evaluator. One walk serves both full and partial evaluation.

use smallvec::SmallVec;

use crate::{
    BinaryOp, EvalError, Expr, ExprKind, Fault, Name, Operation, Overflow, Piece, Span, Value,
    operators, text,
};

/// The greatest [`Value::size`] that an expression may build.
pub const MAX_SIZE: usize = 1_000_000;

/// How deeply lists may nest.
pub const MAX_LIST_DEPTH: usize = 32;

impl Expr {
    /// Its value, given the values of its free names.
    ///
    /// ```
    /// use tidemill_expr::{BinaryOp, Expr, ExprKind, Span, Value};
    ///
    /// let n = Expr::new(ExprKind::Name("n".into()), Span::NONE);
    /// let half = ExprKind::Binary(BinaryOp::Divide, n, Value::Int(2).into());
    /// let half = Expr::new(half, Span::NONE);
    /// assert_eq!(half.evaluate(&|_| Some(Value::Int(7))), Ok(Value::Real(3.5)));
    /// assert_eq!(half.evaluate(&|_| None).unwrap_err().unknown_name(), Some("n"));
    /// ```
    pub fn evaluate(&self, names: &dyn Fn(&str) -> Option<Value>) -> Result<Value, EvalError> {
        let names = &mut |name: &Name, _| names(name).map(Partial::Known);
        match Walk::whole(self, names, true, &mut 0)? {
            Partial::Known(value) => Ok(value),
            Partial::Open(_) => unreachable!("a complete walk fails at the first unknown name"),
        }
    }

    /// Puts in the names that are known, works out all that follows, and leaves the rest open.
    ///
    /// Names in backticks are never put in. A fault in a part that may never be reached, such as
    /// a branch of an open `if`, is left for [`evaluate`](Self::evaluate) to find.
    pub fn simplify(&self, names: &dyn Fn(&str) -> Option<Value>) -> Result<Expr, EvalError> {
        let partial = self.substitute(&mut |name, _| names(name).map(Partial::Known), &mut 0)?;
        Ok(partial.into_expr(self.span))
    }

    /// As [`simplify`](Self::simplify), but a name may stand for another expression, whose own
    /// names stay as they are. Adds the steps taken to `work`, so that a caller can bound them.
    pub fn substitute(
        &self,
        names: &mut dyn FnMut(&Name, Span) -> Option<Partial>,
        work: &mut u64,
    ) -> Result<Partial, EvalError> {
        Walk::whole(self, names, false, work)
    }
}

/// An expression that has been worked out as far as it can be.
#[derive(Clone, Debug, PartialEq)]
pub enum Partial {
    /// All the way.
    Known(Value),
    /// Free names remain.
    Open(Expr),
}

impl Partial {
    /// The same as an expression. A known value is put at `span`.
    pub fn into_expr(self, span: Span) -> Expr {
        match self {
            Partial::Known(value) => Expr::new(ExprKind::Constant(value), span),
            Partial::Open(expr) => expr,
        }
    }

    /// The value, if it is known.
    pub fn known(&self) -> Option<&Value> {
        match self {
            Partial::Known(value) => Some(value),
            Partial::Open(_) => None,
        }
    }
}

type Names<'a> = &'a mut dyn FnMut(&Name, Span) -> Option<Partial>;

struct Walk<'a> {
    names: Names<'a>,
    /// Whether an unknown name is a fault.
    complete: bool,
    /// Whether the part in hand is reached whatever the open names turn out to be.
    certain: bool,
    overflow: Overflow,
    work: &'a mut u64,
}

type Folded = Result<Partial, EvalError>;

impl<'a> Walk<'a> {
    /// A number's type ends with the expression that gave it one.
    fn whole(expr: &Expr, names: Names<'a>, complete: bool, work: &'a mut u64) -> Folded {
        let mut walk = Walk { names, complete, certain: true, overflow: Overflow::Fail, work };
        Ok(match walk.fold(expr)? {
            Partial::Known(value) => Partial::Known(value.plain()),
            open => open,
        })
    }

    fn fold(&mut self, expr: &Expr) -> Folded {
        self.charge(1);
        match &*expr.kind {
            ExprKind::Constant(value) => Ok(Partial::Known(value.clone())),
            ExprKind::Quoted(_) if !self.complete => Ok(Partial::Open(expr.clone())),
            ExprKind::Name(name) | ExprKind::Quoted(name) => self.name(expr, name),
            ExprKind::If(condition, yes, no) => self.choose(expr, condition, yes, no),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.logic(expr, *op, left, right)
            }
            _ => self.strict(expr),
        }
    }

    fn name(&mut self, expr: &Expr, name: &Name) -> Folded {
        match (self.names)(name, expr.span) {
            Some(partial) => Ok(partial),
            None if expr.is_pi() => Ok(Partial::Known(Value::Real(std::f64::consts::PI))),
            None if self.complete => Err(EvalError {
                message: format!("nothing here is called `{name}`"),
                span: expr.span,
                fault: Fault::UnknownName(name.clone()),
            }),
            None => Ok(Partial::Open(expr.clone())),
        }
    }

    fn choose(&mut self, expr: &Expr, condition: &Expr, yes: &Expr, no: &Expr) -> Folded {
        let condition = match self.fold(condition)? {
            Partial::Known(Value::Bool(truth)) => return self.fold(if truth { yes } else { no }),
            other => self.truth(other, condition, "if")?.into_expr(condition.span),
        };
        let kind = ExprKind::If(condition, self.perhaps(yes)?, self.perhaps(no)?);
        Ok(Partial::Open(Expr::new(kind, expr.span)))
    }

    fn logic(&mut self, expr: &Expr, op: BinaryOp, left: &Expr, right: &Expr) -> Folded {
        let first = match self.fold(left)? {
            Partial::Known(Value::Bool(truth)) if truth == (op == BinaryOp::Or) => {
                return Ok(Partial::Known(Value::Bool(truth)));
            }
            Partial::Known(Value::Bool(_)) => {
                let second = self.fold(right)?;
                return self.truth(second, right, op.symbol());
            }
            other => self.truth(other, left, op.symbol())?.into_expr(left.span),
        };
        Ok(Partial::Open(Expr::new(ExprKind::Binary(op, first, self.perhaps(right)?), expr.span)))
    }

    /// Lets `partial` pass if it may be true or false.
    fn truth(&self, partial: Partial, expr: &Expr, user: &str) -> Folded {
        match partial.known() {
            Some(value) if self.certain && !matches!(value, Value::Bool(_)) => {
                let message = format!("`{user}` needs true or false, but this is {}", value.sort());
                Err(EvalError::invalid(message, expr.span))
            }
            _ => Ok(partial),
        }
    }

    /// Folds a part that may never be reached.
    fn perhaps(&mut self, expr: &Expr) -> Result<Expr, EvalError> {
        let certain = std::mem::replace(&mut self.certain, false);
        let partial = self.fold(expr);
        self.certain = certain;
        Ok(partial?.into_expr(expr.span))
    }

    /// Folds a form that needs all its operands.
    fn strict(&mut self, expr: &Expr) -> Folded {
        let stays = expr.needs_columns() && !self.complete;
        let (operation, outer) = (if stays { None } else { expr.operation()? }, self.overflow);
        if let Some(Operation::Within(overflow)) = operation {
            self.overflow = overflow;
        }
        let mut operands = SmallVec::<[Partial; 2]>::new();
        for child in expr.children() {
            operands.push(self.fold(child)?);
        }
        self.overflow = outer;
        match self.apply(expr, operation, &operands) {
            Ok(Some(value)) => return Ok(Partial::Known(value)),
            Err(message) if self.certain => return Err(EvalError::invalid(message, expr.span)),
            _ => {}
        }
        let operands = operands.into_iter().zip(expr.children());
        let children = operands.map(|(operand, child)| operand.into_expr(child.span));
        Ok(Partial::Open(expr.with_children(children)))
    }

    /// The value of a strict form, or `None` if an operand is still open.
    fn apply(
        &mut self,
        expr: &Expr,
        operation: Option<Operation>,
        operands: &[Partial],
    ) -> Result<Option<Value>, String> {
        let known: Option<SmallVec<[_; 2]>> =
            operands.iter().map(|operand| operand.known().cloned()).collect();
        let value = match (&*expr.kind, operation, known) {
            (kind, Some(operation), Some(values)) => {
                if let ExprKind::Binary(..) = kind {
                    values.iter().try_for_each(|value| self.measure(value))?;
                }
                Some(operators::apply(operation, &values, self.overflow, self.work)?)
            }
            (ExprKind::Index(..), _, Some(values)) => {
                return operators::index(&values[0], &values[1].clone().plain()).map(Some);
            }
            (ExprKind::List(_), _, Some(items)) => {
                Some(Value::List(items.into_iter().map(Value::plain).collect()))
            }
            (ExprKind::Text(pieces), ..) => self.text(pieces, operands)?,
            _ => None,
        };
        value.as_ref().map(|value| self.measure(value)).transpose()?;
        Ok(value)
    }

    /// Writes out the known pieces even if others are open, so that their faults show early.
    fn text(&mut self, pieces: &[Piece], inserts: &[Partial]) -> Result<Option<Value>, String> {
        let mut text = text::Builder::default();
        let mut values = inserts.iter();
        for piece in pieces {
            match piece {
                Piece::Literal(literal) => text.push(&Value::Text(literal.clone()), "")?,
                Piece::Insert { format, .. } => match values.next().and_then(Partial::known) {
                    Some(value) => text.push(&value.clone().plain(), format)?,
                    None => text.push_unknown(format)?,
                },
            }
        }
        let value = text.finish();
        if inserts.iter().all(|insert| insert.known().is_some()) {
            return Ok(Some(value));
        }
        self.measure(&value).map(|()| None)
    }

    fn measure(&mut self, value: &Value) -> Result<(), String> {
        let size = value.size();
        // A byte of text takes far less time and memory than an item of a list.
        let for_each_step = if let Value::List(_) = value { 1 } else { 8 };
        self.charge(size.unwrap_or(MAX_SIZE) / for_each_step);
        size.map(drop).ok_or_else(too_large)
    }

    fn charge(&mut self, steps: usize) {
        *self.work = self.work.saturating_add(steps as u64);
    }
}

pub(crate) fn too_large() -> String {
    format!(
        "this value is too large: the limit is {MAX_SIZE} bytes of text or items of lists, \
         nested {MAX_LIST_DEPTH} deep"
    )
}
