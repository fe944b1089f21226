//! Types the arithmetic of a formula as `map` does, and cuts it into kernels.

use arrow_schema::DataType;
use tidemill_engine::{Result, Scalar};
use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Operation, Sort, UnaryOp};

use super::arrays::{scalar_of, single, type_of};
use super::interval::Interval;
use super::kernel::Kernel;
use super::mistake;
use super::node::{Form, Node, Operands, place_of, slot};
use super::plan::{Part, Planner};

/// What a name in arithmetic stands for.
pub(super) struct Leaf {
    sort: Sort,
    /// `None` for the condition of an `if` that stands for `coalesce`, which is typed alike.
    node: Option<Node>,
    written: String,
}

/// Whether values of this type can take part in arithmetic.
pub(super) fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || matches!(data_type, DataType::Boolean | DataType::Null)
}

impl Planner<'_> {
    /// The operands of `expr` as arithmetic.
    pub fn numbers(&mut self, expr: &Expr, parts: Vec<Part>) -> Result<Vec<Expr>> {
        let is_logic = matches!(
            *expr.kind,
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) | ExprKind::Unary(UnaryOp::Not, _)
        );
        self.beside(parts, expr.children(), is_logic)
    }

    /// The same for parts that meet in one type. One that is always missing takes the others'.
    pub fn beside<'e>(
        &mut self,
        parts: Vec<Part>,
        written: impl Iterator<Item = &'e Expr>,
        is_logic: bool,
    ) -> Result<Vec<Expr>> {
        let is_void =
            |part: &Part| matches!(part, Part::Node(node) if node.data_type == DataType::Null);
        let is_truth = |part: &Part| match part {
            Part::Node(node) => node.data_type == DataType::Boolean,
            Part::Numbers(expr) => self.typed(expr).is_ok_and(|(_, result)| result == Scalar::Bool),
        };
        let is_truth = is_logic || parts.iter().any(is_void) && parts.iter().any(is_truth);
        parts
            .into_iter()
            .zip(written)
            .map(|(part, written)| self.number(part, written, is_truth))
            .collect()
    }

    /// One part as arithmetic. `is_truth` gives its type if it is always missing.
    pub fn number(&mut self, part: Part, written: &Expr, is_truth: bool) -> Result<Expr> {
        let node = match part {
            Part::Numbers(expr) => return Ok(expr),
            Part::Node(node) => node,
        };
        let scalar = match &node.data_type {
            DataType::Null => is_truth.then_some(Scalar::Bool),
            DataType::Float16 => Some(Scalar::F32),
            other => scalar_of(other).or(Some(Scalar::F64)),
        };
        let node = node.cast(&type_of(scalar.unwrap_or(Scalar::I64)))?;
        Ok(self.leaf(scalar.map_or(Sort::Whole, Sort::Of), Some(node), written))
    }

    /// `coalesce` of two numbers.
    pub fn first_present(&mut self, expr: &Expr, mut choices: Vec<Expr>) -> Expr {
        let marker = self.leaf(Sort::Of(Scalar::Bool), None, expr);
        Expr::new(ExprKind::If(marker, choices.remove(0), choices.remove(0)), expr.span)
    }

    fn leaf(&mut self, sort: Sort, node: Option<Node>, written: &Expr) -> Expr {
        self.leaves.push(Leaf { sort, node, written: written.to_string() });
        Expr::new(ExprKind::Name(slot(self.leaves.len() - 1)), written.span)
    }

    fn typed(&self, expr: &Expr) -> Result<(Expr, Scalar)> {
        let typed = expr.typed(&|name| Some(self.leaves[place_of(name)?].sort));
        typed.map_err(|error| mistake(error.message, error.span))
    }

    /// The node for arithmetic that meets no more numbers.
    pub fn compile(&mut self, expr: &Expr) -> Result<Node> {
        let (typed, result) = self.typed(expr)?;
        if result == Scalar::C32 {
            return Err(mistake("a column cannot hold complex numbers", expr.span)
                .help("take `re`, `im`, `abs` or `arg` of this"));
        }
        self.cut(&typed, self.within.clone())
    }

    /// `within` is the `wrap` or `saturate` that rules `typed`.
    fn cut(&mut self, typed: &Expr, within: Option<Name>) -> Result<Node> {
        let mut cut = |part: &Expr| self.cut(part, within.clone());
        match &*typed.kind {
            ExprKind::Constant(value) => {
                Ok(Node::constant(single(value.as_number().expect("it is typed"))?))
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                Ok(logic(*op == BinaryOp::Or, [cut(left)?, cut(right)?]))
            }
            ExprKind::If(condition, yes, no) => {
                let (yes, no) = (cut(yes)?, cut(no)?);
                let data_type = yes.data_type.clone();
                let form = match self.leaf_of(condition) {
                    Some(Leaf { node: None, .. }) => Form::Coalesce(Box::new([yes, no])),
                    _ => Form::If(Box::new([self.cut(condition, within)?, yes, no])),
                };
                Ok(Node { data_type, form })
            }
            ExprKind::Name(name) => {
                let leaf = &mut self.leaves[place_of(name).expect("it is a leaf")];
                Ok(leaf.node.take().expect("a leaf is used once"))
            }
            _ => match self.interval(typed) {
                Some(node) => Ok(node),
                None => self.kernel(typed, within),
            },
        }
    }

    fn leaf_of(&self, expr: &Expr) -> Option<&Leaf> {
        let ExprKind::Name(name) = &*expr.kind else { return None };
        self.leaves.get(place_of(name)?)
    }

    fn interval(&self, typed: &Expr) -> Option<Node> {
        use BinaryOp::*;
        let ExprKind::Binary(op, left, right) = &*typed.kind else { return None };
        let (op, column, bound) = match (*op, left.as_constant()) {
            (op, None) => (op, left, right),
            (Less, _) => (Greater, right, left),
            (LessOrEqual, _) => (GreaterOrEqual, right, left),
            (Greater, _) => (Less, right, left),
            (GreaterOrEqual, _) => (LessOrEqual, right, left),
            (op, _) => (op, right, left),
        };
        let Form::Column(place) = self.leaf_of(column)?.node.as_ref()?.form else { return None };
        let interval = Interval::of(op, bound.as_constant()?.as_number()?)?;
        Some(Node::truth(Form::Within(place, interval)))
    }

    fn kernel(&mut self, typed: &Expr, within: Option<Name>) -> Result<Node> {
        let mut operands = Operands::default();
        let mut body = self.gather(typed, &within, &mut operands)?;
        if let Some(within) = within {
            body = Expr::new(ExprKind::Call(within, vec![body]), typed.span);
        }
        let is_void = operands.nodes().any(|node| matches!(node.form, Form::Missing));
        let kernel = Kernel::new(body, operands)?;
        let data_type = type_of(kernel.result);
        Ok(Node {
            data_type,
            form: if is_void { Form::Missing } else { Form::Kernel(Box::new(kernel)) },
        })
    }

    /// `typed` with a slot of `operands` for each part that may not need all its own.
    fn gather(
        &mut self,
        typed: &Expr,
        within: &Option<Name>,
        operands: &mut Operands,
    ) -> Result<Expr> {
        let written = match (&*typed.kind, self.leaf_of(typed)) {
            (_, Some(leaf)) => leaf.written.clone(),
            (ExprKind::If(condition, ..), _) => match self.leaf_of(condition) {
                Some(Leaf { node: None, written, .. }) => written.clone(),
                _ => "the `if`".into(),
            },
            (ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), ..), _) => {
                format!("the `{}`", op.symbol())
            }
            _ => {
                let within = match typed.operation() {
                    Ok(Some(inner @ Operation::Within(_))) => Some(inner.name().into()),
                    _ => within.clone(),
                };
                let children = typed.children().map(|child| self.gather(child, &within, operands));
                return Ok(typed.with_children(children.collect::<Result<Vec<_>>>()?));
            }
        };
        let node = self.cut(typed, within.clone())?;
        Ok(Expr::new(ExprKind::Name(operands.add(node, written)), typed.span))
    }
}

fn logic(decisive: bool, sides: [Node; 2]) -> Node {
    Node::truth(match (&sides[0].form, &sides[1].form) {
        (&Form::Within(place, one), &Form::Within(same, other)) if place == same && !decisive => {
            Form::Within(place, one.meet(other))
        }
        _ => Form::Logic(decisive, Box::new(sides)),
    })
}
