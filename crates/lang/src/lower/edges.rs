//! Nodes and chains of edges, which the parser reads as expressions.

use tidemill_graph::Diagnostic;

use super::{Lower, Lowered, child, distinct, first_token, tokens};
use crate::ast::{self, End, Stage, Statement, Target, Word};
use crate::syntax::SyntaxKind::{self, Clause, Dynamic, Field, Index, List, Name, Quoted, Rates};
use crate::syntax::{SyntaxNode, slashes_for_comment};

impl Lower {
    pub(super) fn definition(&self, node: &SyntaxNode) -> Lowered<Statement> {
        let (name, value) = (self.reference(&child(node, 0))?, child(node, 1));
        if value.kind() == SyntaxKind::Call {
            return Ok(Statement::Node(name, self.call(&value)?));
        }
        if let Some(slashes) = tokens(&value, SyntaxKind::Symbol).find(|op| op.text() == "//")
            && child(&value, 0).kind() == SyntaxKind::Call
        {
            return Err(slashes_for_comment(self.at(slashes.text_range())));
        }
        let error = self.misfit(&value, "an actor and its arguments, such as `image.invert()`");
        Err(error.help(match dotted(&value) {
            Some(kind) => format!("for a node, write `{kind}()`; for an edge, use `->`"),
            None => format!("to name a value, write `param {} = ...`", name.name.name),
        }))
    }

    /// An abstract actor. Its call is its own name and its arguments, if it has any.
    pub(super) fn actor(&self, node: &SyntaxNode) -> Lowered<Statement> {
        let is_call = node.kind() == SyntaxKind::Call;
        let name = self.reference(&if is_call { child(node, 0) } else { node.clone() })?;
        let arguments = if is_call { self.arguments(node)? } else { Vec::new() };
        let call = ast::Call { kind: name.name.clone(), arguments, span: self.span(node) };
        Ok(Statement::Actor(name, call))
    }

    pub(super) fn edges(&self, node: &SyntaxNode) -> Lowered<ast::Edges> {
        let (stages, span) = (Vec::new(), self.span(node));
        let mut edges =
            ast::Edges { stages, tokens: None, init: None, capacity: None, guard: None, span };
        let mut rates = None;
        for part in node.children() {
            match part.kind() {
                Clause => self.edge_clause(&part, &mut edges)?,
                Rates => rates = Some(Box::new([self.rate(&part, 0)?, self.rate(&part, 1)?])),
                List if edges.stages.last().is_some_and(|stage| stage.is_list) => {
                    let error = self.misfit(&part, "one node, since the other end is a list");
                    return Err(error.help("write a statement for each node of one list"));
                }
                List if part.first_child().is_some() => {
                    let ends = part.children().map(|end| self.end(&end)).collect::<Lowered<_>>()?;
                    edges.stages.push(Stage { rates: rates.take(), ends, is_list: true });
                }
                _ => {
                    let ends = vec![self.end(&part)?];
                    edges.stages.push(Stage { rates: rates.take(), ends, is_list: false });
                }
            }
        }
        let idle = |end: &End| end.port.is_some() || matches!(end.target, Target::Named(_));
        if edges.stages.len() == 1 && edges.ends().any(idle) {
            return Err(self.misfit(node, "an edge or a new node, but this does nothing"));
        }
        Ok(edges)
    }

    fn edge_clause(&self, clause: &SyntaxNode, edges: &mut ast::Edges) -> Lowered<()> {
        let (word, count) = (first_token(clause), edges.count());
        let fault =
            |message: String| Diagnostic::error("bad-edge", message).at(self.span(clause), "");
        let has_initial = edges.tokens.is_some() || edges.init.is_some();
        let (slot, taken, what) = match word.text() {
            "when" => {
                return self.expression(&child(clause, 0)).map(|when| edges.guard = Some(when));
            }
            "tokens" => (&mut edges.tokens, has_initial, "initial tokens"),
            "init" => (&mut edges.init, has_initial, "initial tokens"),
            _ => {
                let taken = edges.capacity.is_some();
                (&mut edges.capacity, taken, "a capacity")
            }
        };
        if taken {
            return Err(fault(format!("this edge already has {what}")));
        }
        if count != 1 {
            let word = word.text();
            return Err(fault(format!("`{word}` is for one edge, but this statement has {count}"))
                .help("give that edge a statement of its own"));
        }
        self.expression(&child(clause, 0)).map(|value| *slot = Some(value))
    }

    fn rate(&self, rates: &SyntaxNode, position: usize) -> Lowered<Option<tidemill_expr::Expr>> {
        let rate = child(rates, position);
        (rate.kind() != Dynamic).then(|| self.expression(&rate)).transpose()
    }

    fn end(&self, node: &SyntaxNode) -> Lowered<End> {
        let (inner, port) = self.without_port(node);
        let target = match inner.kind() {
            SyntaxKind::Call => Target::InPlace(self.call(&inner)?),
            _ => Target::Named(self.reference(&inner)?),
        };
        Ok(End { target, port, span: self.span(node) })
    }

    pub(super) fn output(&self, node: &SyntaxNode) -> Lowered<ast::Output> {
        let (inner, port) = self.without_port(node);
        Ok(ast::Output { node: self.reference(&inner)?, port, span: self.span(node) })
    }

    fn without_port(&self, node: &SyntaxNode) -> (SyntaxNode, Option<tidemill_expr::Name>) {
        match node.kind() {
            Field => (child(node, 0), Some(self.name(node).name)),
            _ => (node.clone(), None),
        }
    }

    fn reference(&self, node: &SyntaxNode) -> Lowered<ast::Reference> {
        let span = self.span(node);
        match node.kind() {
            Index => {
                let mut family = self.reference(&child(node, 0))?;
                family.indices.push(self.expression(&child(node, 1))?);
                Ok(ast::Reference { span, ..family })
            }
            SyntaxKind::Reference if first_token(node).kind() == Name => Ok(ast::Reference {
                name: self.word(&first_token(node)),
                indices: Vec::new(),
                span,
            }),
            _ => Err(self.misfit(node, "a node's name, such as `blur` or `band[i]`")),
        }
    }

    fn call(&self, node: &SyntaxNode) -> Lowered<ast::Call> {
        let callee = child(node, 0);
        let name = dotted(&callee).ok_or_else(|| self.misfit(&callee, "an actor's name"))?;
        let kind = Word { name: name.into(), span: self.span(&callee) };
        Ok(ast::Call { kind, arguments: self.arguments(node)?, span: self.span(node) })
    }

    pub(super) fn arguments(&self, call: &SyntaxNode) -> Lowered<Vec<ast::Argument>> {
        let mut arguments: Vec<ast::Argument> = Vec::new();
        for node in call.children().skip(1) {
            let key = node.first_child_or_token().and_then(|first| first.into_token());
            let key =
                key.filter(|key| matches!(key.kind(), Name | Quoted)).map(|key| self.word(&key));
            if let (None, Some(ast::Argument { key: Some(last), .. })) = (&key, arguments.last()) {
                let message = "an argument without a key cannot follow one with a key";
                return Err(Diagnostic::error("bad-argument", message)
                    .at(self.span(&node), "")
                    .help(format!("give it a key, or move it before `{}`", last.name)));
            }
            let value = self.expression(&child(&node, 0))?;
            arguments.push(ast::Argument { key, value, span: self.span(&node) });
        }
        distinct(arguments.iter().filter_map(|argument| argument.key.as_ref()), "key")?;
        Ok(arguments)
    }
}

/// `image.gaussian`, if `node` is nothing but names and dots.
pub(super) fn dotted(node: &SyntaxNode) -> Option<String> {
    let last = node.last_token().filter(|last| last.kind() == Name)?;
    match node.kind() {
        SyntaxKind::Reference => Some(last.text().into()),
        Field => Some(format!("{}.{}", dotted(&child(node, 0))?, last.text())),
        _ => None,
    }
}
