//! From a formula and the types of a table's columns to a [`Node`].

use std::sync::Arc;

use arrow_array::StringViewArray;
use arrow_schema::{DataType, Field};
use tidemill_engine::{Error, Result, Value};
use tidemill_expr::{BinaryOp, Expr, ExprKind, Name, Operation};

use super::mistake;
use super::node::{Form, Node};
use super::numbers::{Leaf, is_number};
use super::times;
use crate::column::sort;
use crate::table::unknown;

/// Plans the parts of one formula.
pub(super) struct Planner<'a> {
    pub fields: &'a [Field],
    /// What the names in a [`Part::Numbers`] stand for.
    pub leaves: Vec<Leaf>,
    /// The innermost `wrap` or `saturate` around the part in hand.
    pub within: Option<Name>,
}

/// A part of a formula.
pub(super) enum Part {
    /// Arithmetic. It has no types yet, as its literals take those of what they meet.
    Numbers(Expr),
    Node(Node),
}

/// The node for a whole formula.
pub(super) fn plan(formula: &Expr, fields: &[Field]) -> Result<Node> {
    Planner { fields, leaves: Vec::new(), within: None }.node(formula)
}

impl Planner<'_> {
    pub fn node(&mut self, expr: &Expr) -> Result<Node> {
        let part = self.part(expr)?;
        self.settle(part)
    }

    pub fn settle(&mut self, part: Part) -> Result<Node> {
        match part {
            Part::Numbers(expr) => self.compile(&expr),
            Part::Node(node) => Ok(node),
        }
    }

    pub fn part(&mut self, expr: &Expr) -> Result<Part> {
        let node = match &*expr.kind {
            ExprKind::Constant(value) => match value.as_os_str() {
                Some(text) => Node::constant(Arc::new(StringViewArray::from_iter_values([
                    text.to_string_lossy()
                ]))),
                None => return Ok(Part::Numbers(expr.clone())),
            },
            ExprKind::Name(name) | ExprKind::Quoted(name) => {
                self.column(name, expr, Form::Column)?
            }
            ExprKind::Index(column, by) if column.as_constant().is_none() => {
                self.offset(column, by)?
            }
            ExprKind::Index(list, _) if holds_text(list) => {
                let parts = self.parts(expr)?;
                self.by_evaluator(expr, parts, DataType::Utf8View)?
            }
            ExprKind::Text(_) => {
                let parts = self.parts(expr)?;
                self.by_evaluator(expr, parts, DataType::Utf8View)?
            }
            ExprKind::If(condition, yes, no) => return self.choice(expr, [condition, yes, no]),
            ExprKind::Call(name, arguments) => return self.call(expr, name, arguments),
            _ => return self.operation(expr),
        };
        Ok(Part::Node(node))
    }

    fn parts(&mut self, expr: &Expr) -> Result<Vec<Part>> {
        expr.children().map(|child| self.part(child)).collect()
    }

    fn column(&self, name: &str, expr: &Expr, form: impl FnOnce(usize) -> Form) -> Result<Node> {
        let names = || self.fields.iter().map(|field| field.name().as_str());
        let Some(place) = names().position(|own| own == name) else {
            let error = unknown(name, names()).at(expr.span);
            let has_word = |own: &&str| {
                own.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
            };
            return Err(match names().find(has_word) {
                Some(own) => error
                    .help(format!("for the column {own:?}, write its name in backticks: `{own}`")),
                None => error,
            });
        };
        Ok(Node { data_type: self.fields[place].data_type().clone(), form: form(place) })
    }

    fn offset(&self, column: &Expr, by: &Expr) -> Result<Node> {
        let (ExprKind::Name(name) | ExprKind::Quoted(name)) = &*column.kind else {
            return Err(mistake("only a column takes an offset, as in `x[-1]`", column.span)
                .help("make this a column first, with `table.derive`"));
        };
        match by.as_constant() {
            Some(&Value::Int(by)) => self.column(name, column, |place| Form::Offset(place, by)),
            _ => self.column(name, column, Form::Column).and_then(|_| {
                Err(mistake("an offset is a constant whole number, as in `x[-1]`", by.span))
            }),
        }
    }

    fn call(&mut self, expr: &Expr, name: &Name, arguments: &[Expr]) -> Result<Part> {
        let takes = |what: &str| {
            mistake(format!("`{name}` takes {what}, but got {}", arguments.len()), expr.span)
        };
        let node = match (&**name, arguments) {
            ("row", []) => Node { data_type: DataType::Int64, form: Form::Row },
            ("missing", []) => Node::missing(DataType::Null),
            ("row" | "missing", _) => return Err(takes("no arguments")),
            ("is_missing", [inner]) => {
                let inner = match inner.as_constant() {
                    Some(Value::Text(name)) => {
                        Expr::new(ExprKind::Quoted(name.clone()), inner.span)
                    }
                    _ => inner.clone(),
                };
                Node::truth(Form::IsMissing(Box::new(self.node(&inner)?)))
            }
            ("is_missing", _) => return Err(takes("1 argument")),
            ("coalesce", [_, _, ..]) => return self.coalesce(expr, arguments),
            ("coalesce", _) => return Err(takes("2 or more arguments")),
            ("sum" | "min" | "max", [one]) if !matches!(*one.kind, ExprKind::List(_)) => {
                return Err(not_of_rows(name, expr));
            }
            (
                "count" | "mean" | "sd" | "variance" | "median" | "quantile" | "first" | "last"
                | "distinct" | "circular_mean",
                _,
            ) => {
                return Err(not_of_rows(name, expr));
            }
            _ => return self.operation(expr),
        };
        Ok(Part::Node(node))
    }

    /// An operation that needs all its operands, or `&&` or `||`.
    fn operation(&mut self, expr: &Expr) -> Result<Part> {
        let operation = expr.operation().map_err(|error| mistake(error.message, error.span))?;
        let outer = self.within.clone();
        if let Some(within @ Operation::Within(_)) = operation {
            self.within = Some(within.name().into());
        }
        let parts = self.parts(expr);
        self.within = outer;
        let mut parts = parts?;
        let Some(other) = parts.iter().find_map(other_type) else {
            let numbers = self.numbers(expr, parts)?;
            return Ok(Part::Numbers(expr.with_children(numbers)));
        };
        let is_text = parts.iter().all(|part| matches!(part, Part::Node(node) if matches!(node.data_type, DataType::Utf8View | DataType::Null)));
        Ok(Part::Node(match operation {
            Some(Operation::Within(_)) => return Ok(parts.remove(0)),
            Some(Operation::Binary(op)) if op.is_comparison() => {
                Node::truth(Form::Compare(op, Box::new(self.alike(expr, parts)?)))
            }
            Some(Operation::Binary(BinaryOp::Subtract)) if times::is_instant(&other) => {
                let sides = self.alike(expr, parts)?;
                return self.difference(expr, sides);
            }
            Some(Operation::Binary(BinaryOp::Add)) if is_text => {
                self.by_evaluator(expr, parts, other)?
            }
            Some(Operation::Len) if is_text => self.by_evaluator(expr, parts, DataType::Int64)?,
            _ => {
                let name = operation.map_or("[...]", Operation::name);
                return Err(mistake(format!("`{name}` cannot take {}", sort(&other)), expr.span));
            }
        }))
    }

    fn choice(&mut self, expr: &Expr, [condition, yes, no]: [&Expr; 3]) -> Result<Part> {
        let (test, branches) = (self.part(condition)?, vec![self.part(yes)?, self.part(no)?]);
        if other_type(&test).is_none() && branches.iter().all(|part| other_type(part).is_none()) {
            let test = self.number(test, condition, true)?;
            let branches = self.beside(branches, [yes, no].into_iter(), false)?;
            return Ok(Part::Numbers(expr.with_children([test].into_iter().chain(branches))));
        }
        let test = truth(self.settle(test)?, "`if`", condition)?;
        let [yes, no] = self.alike(expr, branches)?;
        Ok(Part::Node(Node {
            data_type: yes.data_type.clone(),
            form: Form::If(Box::new([test, yes, no])),
        }))
    }

    fn coalesce(&mut self, expr: &Expr, choices: &[Expr]) -> Result<Part> {
        let first = self.part(&choices[0])?;
        let rest = match &choices[1..] {
            [last] => self.part(last)?,
            more => self.coalesce(expr, more)?,
        };
        let parts = vec![first, rest];
        if parts.iter().all(|part| other_type(part).is_none()) {
            let numbers = self.beside(parts, choices.iter(), false)?;
            return Ok(Part::Numbers(self.first_present(expr, numbers)));
        }
        let choices = Box::new(self.alike(expr, parts)?);
        Ok(Part::Node(Node {
            data_type: choices[0].data_type.clone(),
            form: Form::Coalesce(choices),
        }))
    }

    /// Two parts in one type, where not both are numbers.
    fn alike(&mut self, expr: &Expr, mut parts: Vec<Part>) -> Result<[Node; 2]> {
        let (a, b) = (self.settle(parts.remove(0))?, self.settle(parts.remove(0))?);
        let place = |error: Error| error.at(expr.span);
        let a = times::read_as(a, &b.data_type).map_err(place)?;
        let b = times::read_as(b, &a.data_type).map_err(place)?;
        let common = match (&a.data_type, &b.data_type) {
            (DataType::Null, known) | (known, DataType::Null) => known.clone(),
            (one, other) if one == other => one.clone(),
            (one, other) => times::common(one, other).ok_or_else(|| {
                mistake(
                    format!("one side gives {} and the other {}", sort(one), sort(other)),
                    expr.span,
                )
            })?,
        };
        Ok([a.cast(&common).map_err(place)?, b.cast(&common).map_err(place)?])
    }
}

/// `node`, if it can be the condition of `user`.
pub(super) fn truth(node: Node, user: &str, written: &Expr) -> Result<Node> {
    if matches!(node.data_type, DataType::Boolean | DataType::Null) {
        return node.cast(&DataType::Boolean);
    }
    let message = format!("{user} needs true or false, but this gives {}", sort(&node.data_type));
    Err(mistake(message, written.span).help("compare first, as in `x != 0`"))
}

/// Its type, unless it can take part in arithmetic.
fn other_type(part: &Part) -> Option<DataType> {
    match part {
        Part::Node(node) if !is_number(&node.data_type) => Some(node.data_type.clone()),
        _ => None,
    }
}

fn holds_text(list: &Expr) -> bool {
    let is_text = |item: &Value| item.as_os_str().is_some();
    matches!(list.as_constant(), Some(Value::List(items)) if items.iter().any(is_text))
}

fn not_of_rows(name: &str, expr: &Expr) -> Error {
    mistake(format!("`{name}` sums up a whole column, but this formula sees one row"), expr.span)
        .help("work it out with `table.group`, and wire `table.value` of that to a name here")
}
