//! Expressions, worked out as far as their scope allows.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tidemill_expr::{
    BinaryOp, EvalError, Expr, ExprKind, Fault, FilePath, Name, OF_COLUMNS, Partial, Piece, Span,
    Value, function_names,
};
use tidemill_graph::Diagnostic;

use super::scope::{Binding, Meaning, Place, ScopeId, indexed};
use super::{Builder, Built};
use crate::limits;

/// An expression that no longer needs the scope in which it was written.
#[derive(Clone)]
pub(crate) struct Term {
    pub value: Partial,
    /// The folder that its text is relative to.
    pub base: Arc<Path>,
    /// What its free names meant where they were written.
    pub(super) links: Links,
    /// The names whose values were put in.
    pub captured: Vec<Name>,
}

pub(super) type Links = BTreeMap<Name, Link>;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Link {
    /// A node, and the output that was named.
    pub output: Option<(Place, Option<Name>)>,
    pub flag: Option<usize>,
}

impl Term {
    /// A value from outside any file, so relative to the working directory.
    pub fn given(value: Value) -> Term {
        let (value, base) = (Partial::Known(value), Path::new("").into());
        Term { value, base, links: Links::new(), captured: Vec::new() }
    }

    /// The term as a `: path` takes it. An open term keeps its base until it has a value.
    pub fn into_path(mut self, name: &str, span: Span) -> Built<Term> {
        fn convert(value: &Value, base: &Path) -> Result<Value, String> {
            match value {
                Value::Text(text) if text.contains(['\n', '\r', '\t']) => {
                    Err("text with a line break or a tab in it; write paths with `/`, not `\\`"
                        .into())
                }
                Value::Text(text) => Ok(Value::Path(FilePath::new(base, &**text))),
                Value::Path(_) => Ok(value.clone()),
                Value::List(items) => items
                    .iter()
                    .map(|item| convert(item, base))
                    .collect::<Result<_, _>>()
                    .map(Value::List),
                other => Err(other.sort().into()),
            }
        }
        if let Partial::Known(value) = &mut self.value {
            *value = convert(value, &self.base).map_err(|found| {
                bad_value(format!("`{name}` is a path, but this is {found}"), span)
            })?;
        }
        Ok(self)
    }
}

pub(super) fn bad_value(message: String, span: Span) -> Diagnostic {
    Diagnostic::error("bad-value", message).at(span, "")
}

impl Builder<'_> {
    /// What an argument or a default passes: a graph, or a term.
    pub(super) fn binding(&mut self, expr: &Expr, scope: ScopeId) -> Built<Binding> {
        if let ExprKind::Name(name) = &*expr.kind
            && let None | Some(Meaning::Bound(Binding::Graph(_))) = self.scopes.value(name, scope)
            && let Some(graph) = self.scopes.graph(name, scope)
        {
            self.mentioned.insert(graph);
            return Ok(Binding::Graph(graph));
        }
        let mut captured = Vec::new();
        let (value, links) = self.fold(expr, scope, &mut captured)?;
        captured.sort_unstable();
        captured.dedup();
        let base =
            self.origin(expr, scope).unwrap_or_else(|| self.scopes.module(scope).base.clone());
        Ok(Binding::Term(Term { value, base, links, captured }))
    }

    /// The value of an expression that must be known now. `user` is what needs it.
    pub(super) fn constant(&mut self, expr: &Expr, scope: ScopeId, user: &str) -> Built<Value> {
        match self.fold(expr, scope, &mut Vec::new())?.0 {
            Partial::Known(value) => Ok(value),
            Partial::Open(open) => {
                let (name, span) = open.free_names().swap_remove(0);
                Err(self.not_constant(&name, span, &open, scope, user))
            }
        }
    }

    pub(super) fn whole(&mut self, expr: &Expr, scope: ScopeId, user: &str) -> Built<i64> {
        match self.constant(expr, scope, user)? {
            Value::Int(whole) => Ok(whole),
            other => Err(not_whole(&other, expr.span, user)),
        }
    }

    pub(super) fn natural(&mut self, expr: &Expr, scope: ScopeId, user: &str) -> Built<u64> {
        natural(&self.constant(expr, scope, user)?, expr.span, user)
    }

    /// Puts in parameters, arguments and loop variables, and notes what the other names mean.
    pub(super) fn fold(
        &mut self,
        expr: &Expr,
        scope: ScopeId,
        captured: &mut Vec<Name>,
    ) -> Built<(Partial, Links)> {
        let (mut links, mut work, mut copied) = (Links::new(), 0, 0);
        let mut names = |name: &Name, span| {
            let value = match self.scopes.value(name, scope) {
                Some(Meaning::Counter(value)) => Partial::Known(Value::Int(value)),
                Some(Meaning::Bound(Binding::Term(term))) => match &term.value {
                    Partial::Open(_) if copied > limits::FORMULA_PARTS.most => return None,
                    Partial::Open(open) => {
                        copied += parts(open) + term.captured.len() as u64;
                        captured.extend_from_slice(&term.captured);
                        let mut adopt =
                            |name: &Name| Some(link(&mut links, name, term.links.get(name)?));
                        Partial::Open(rename(open, &mut adopt))
                    }
                    known => known.clone(),
                },
                Some(Meaning::Bound(_)) => return None,
                None => {
                    let output = self.scopes.place(name, scope).map(|place| (place, None));
                    let meant = Link { output, flag: self.scopes.flag(name, scope) };
                    if &**name == "pi" && meant == Link::default() {
                        captured.push(name.clone());
                    }
                    let free =
                        (meant != Link::default()).then(|| link(&mut links, name, &meant))?;
                    return Some(Partial::Open(Expr::new(ExprKind::Name(free), span)));
                }
            };
            captured.push(name.clone());
            Some(value)
        };
        let folded = expr.substitute(&mut names, &mut work);
        limits::FORMULA_PARTS.check(copied, expr.span)?;
        self.charge((work + copied) as usize + captured.len(), expr.span)?;
        match folded.map_err(|fault| self.fault(fault, scope))? {
            Partial::Open(open) => {
                check_size(&open, expr.span)?;
                Ok((Partial::Open(self.name_outputs(&open, scope, &mut links)?), links))
            }
            known => Ok((known, links)),
        }
    }

    /// Turns each `stage[2]` and `k.centres` into one free name.
    fn name_outputs(&self, expr: &Expr, scope: ScopeId, links: &mut Links) -> Built<Expr> {
        let (mut root, mut indices, mut port) = (expr, Vec::new(), None);
        while let ExprKind::Index(inner, index) = &*root.kind {
            match index.as_constant() {
                Some(Value::Text(name)) if std::ptr::eq(root, expr) => port = Some(name.clone()),
                Some(Value::Int(index)) => indices.insert(0, *index),
                _ => break,
            }
            root = inner;
        }
        if let ExprKind::Name(name) = &*root.kind {
            let place = match links.get(name).and_then(|link| link.output.clone()) {
                Some((place, None)) if indices.is_empty() && port.is_some() => Some(place),
                Some(_) => None,
                None if indices.is_empty() && port.is_none() => None,
                None if port.is_none() && self.scopes.family(name, scope).is_none() => None,
                // The last index may pick an item of the member's value instead.
                None if port.is_none() && indices.len() > 1 => {
                    self.scopes.member(name, &indices, scope)
                }
                None => Some(self.find_place(name, &indices, expr.span, scope)?),
            };
            if let Some(place) = place {
                let written = indexed(name, &indices);
                let written = port.iter().fold(written, |node, port| format!("{node}.{port}"));
                let meant = Link { output: Some((place, port)), flag: None };
                return Ok(Expr::new(
                    ExprKind::Name(link(links, &written.into(), &meant)),
                    expr.span,
                ));
            }
        }
        let children = expr.children().map(|child| self.name_outputs(child, scope, links));
        Ok(expr.with_children(children.collect::<Built<Vec<_>>>()?))
    }

    /// The base of the parameter or argument whose text the expression starts with.
    fn origin(&mut self, expr: &Expr, scope: ScopeId) -> Option<Arc<Path>> {
        let first = match &*expr.kind {
            ExprKind::Name(name) => {
                let Meaning::Bound(Binding::Term(term)) = self.scopes.value(name, scope)? else {
                    return None;
                };
                return term
                    .value
                    .known()
                    .and_then(Value::as_real)
                    .is_none()
                    .then(|| term.base.clone());
            }
            ExprKind::Text(pieces) if matches!(pieces[0], Piece::Literal(_)) => return None,
            ExprKind::If(test, yes, no) => match self.fold(test, scope, &mut Vec::new()).ok()?.0 {
                Partial::Known(Value::Bool(false)) => no,
                _ => yes,
            },
            _ => expr.children().next()?,
        };
        self.origin(first, scope)
    }

    fn fault(&self, fault: EvalError, scope: ScopeId) -> Diagnostic {
        let Fault::UnknownFunction(name) = &fault.fault else {
            return bad_value(fault.message, fault.span);
        };
        let error = Diagnostic::error("unknown-function", &fault.message).at(fault.span, "");
        match self.scopes.graph(name, scope) {
            Some(_) => error.help(format!("to pass the graph, write `{name}` without brackets")),
            None => error
                .help("an actor goes on a line of its own or in a chain; pass its node by name")
                .suggest(
                    name,
                    function_names().chain(OF_COLUMNS.iter().copied()).collect::<Vec<_>>(),
                ),
        }
    }

    /// Says why the free name of `open` has no value for `user`.
    pub(super) fn not_constant(
        &self,
        name: &str,
        span: Span,
        open: &Expr,
        scope: ScopeId,
        user: &str,
    ) -> Diagnostic {
        let node = name.split(['.', '[']).next().unwrap_or(name);
        let (what, help) = if self.program.is_integer(name) {
            (
                "an integer parameter",
                "a range makes it symbolic; for a constant, leave the range out",
            )
        } else if self.scopes.flag(name, scope).is_some() {
            ("a flag", "to switch edges during the run, put `when` after them")
        } else if self.scopes.place(node, scope).is_some()
            || self.scopes.family(node, scope).is_some()
        {
            ("a node", "a node has no result until the run; use a `param`")
        } else if self.scopes.graph(name, scope).is_some() {
            ("a graph", "a graph can only be used, or passed whole as an argument")
        } else {
            let help = match divides_by(open, span) {
                true => "`//` is whole division; a comment starts with `#`".into(),
                false => {
                    format!("declare it as `param {name} = ...`, or for text write \"{name}\"")
                }
            };
            return Diagnostic::error(
                "unknown-name",
                format!("there is no parameter called `{name}`"),
            )
            .at(span, "")
            .help(help)
            .suggest(name, self.scopes.value_names(scope).into_iter().chain(["true", "false"]));
        };
        Diagnostic::error(
            "not-constant",
            format!("{user} cannot depend on `{name}`, which is {what}"),
        )
        .at(span, "")
        .help(help)
    }
}

/// Records what `name` means, and gives the name to use for it. An argument from another scope
/// may bring a different node of the same name, and then the later one gets a prime.
fn link(links: &mut Links, name: &Name, meant: &Link) -> Name {
    let mut name = name.clone();
    while links.entry(name.clone()).or_insert_with(|| meant.clone()) != meant {
        name = format!("{name}'").into();
    }
    name
}

/// `expr` with other free names, where `new` gives one.
pub(super) fn rename(expr: &Expr, new: &mut dyn FnMut(&Name) -> Option<Name>) -> Expr {
    match &*expr.kind {
        ExprKind::Name(name) => new(name)
            .map_or_else(|| expr.clone(), |name| Expr::new(ExprKind::Name(name), expr.span)),
        _ => expr.with_children(expr.children().map(|child| rename(child, new))),
    }
}

/// Formulas that are passed down through graphs can grow at each step.
pub(super) fn check_size(expr: &Expr, span: Span) -> Built {
    fn height(expr: &Expr) -> u64 {
        expr.children().map(|child| 1 + height(child)).max().unwrap_or(0)
    }
    limits::FORMULA_PARTS.check(parts(expr), span)?;
    limits::EXPRESSION_DEPTH.check(height(expr), span)
}

pub(super) fn parts(expr: &Expr) -> u64 {
    1 + expr.children().map(parts).sum::<u64>()
}

fn divides_by(expr: &Expr, divisor: Span) -> bool {
    matches!(&*expr.kind, ExprKind::Binary(BinaryOp::FloorDivide, _, by) if by.span == divisor)
        || expr.children().any(|child| divides_by(child, divisor))
}

pub(super) fn natural(value: &Value, span: Span, user: &str) -> Built<u64> {
    match value {
        Value::Int(whole) => u64::try_from(*whole).map_err(|_| {
            bad_value(format!("{user} cannot be negative, but this is {whole}"), span)
        }),
        other => Err(not_whole(other, span, user)),
    }
}

fn not_whole(value: &Value, span: Span, user: &str) -> Diagnostic {
    let error =
        bad_value(format!("{user} needs a whole number, but this is {}", value.sort()), span);
    match value {
        Value::Real(_) => error.help("divide with `//`, or convert with `i64(...)`"),
        _ => error,
    }
}
