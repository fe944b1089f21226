//! Expressions.

use tidemill_expr::{BinaryOp, Expr, ExprKind, Piece, UnaryOp, Value};

use super::{Lower, Lowered, child, edges, first_token, tokens};
use crate::syntax::SyntaxKind::*;
use crate::syntax::{SyntaxNode, literal};

impl Lower {
    pub(super) fn expression(&self, node: &SyntaxNode) -> Lowered<Expr> {
        let part = |position| self.expression(&child(node, position));
        let kind = match node.kind() {
            Group => return part(0),
            Literal => ExprKind::Constant(constant(node)),
            Reference => match first_token(node) {
                name if name.kind() == Quoted => ExprKind::Quoted(self.word(&name).name),
                name => ExprKind::Name(name.text().into()),
            },
            Text => self.text(node)?,
            List => ExprKind::List(
                node.children().map(|item| self.expression(&item)).collect::<Lowered<_>>()?,
            ),
            Index => ExprKind::Index(part(0)?, part(1)?),
            Field => {
                let port = self.name(node);
                let port = Expr::new(ExprKind::Constant(Value::Text(port.name)), port.span);
                ExprKind::Index(part(0)?, port)
            }
            Call => self.function(node)?,
            Unary if first_token(node).text() == "-" => ExprKind::Unary(UnaryOp::Negate, part(0)?),
            Unary => ExprKind::Unary(UnaryOp::Not, part(0)?),
            Binary => {
                let op = tokens(node, Symbol).find_map(|op| BinaryOp::from_symbol(op.text()));
                ExprKind::Binary(op.expect("the parser has read an operator"), part(0)?, part(1)?)
            }
            Conditional => ExprKind::If(part(0)?, part(1)?, part(2)?),
            other => unreachable!("{other:?} is no expression"),
        };
        Ok(Expr::new(kind, self.span(node)))
    }

    fn function(&self, node: &SyntaxNode) -> Lowered<ExprKind> {
        let callee = child(node, 0);
        let name =
            edges::dotted(&callee).ok_or_else(|| self.misfit(&callee, "a function's name"))?;
        let arguments = self.arguments(node)?;
        if name.contains('.') || arguments.iter().any(|argument| argument.key.is_some()) {
            return Err(self.misfit(node, "a value, but this looks like a node").help(format!(
                "name the node on a line of its own, as in `x = {name}(...)`, and write `x` here"
            )));
        }
        Ok(ExprKind::Call(name.into(), arguments.into_iter().map(|given| given.value).collect()))
    }

    fn text(&self, node: &SyntaxNode) -> Lowered<ExprKind> {
        let (mut pieces, mut run) = (Vec::new(), String::new());
        let ended = |run: &mut String| {
            (!run.is_empty()).then(|| Piece::Literal(std::mem::take(run).into()))
        };
        for part in node.children_with_tokens() {
            match part {
                rowan::NodeOrToken::Token(token) => match token.kind() {
                    Characters => run += token.text(),
                    _ => run.extend(literal::escape(token.text()).map(|(escaped, _)| escaped)),
                },
                rowan::NodeOrToken::Node(insert) => {
                    let format = tokens(&insert, InsertFormat).next();
                    let format = format.as_ref().map_or("", |format| &format.text()[1..]).into();
                    pieces.extend(ended(&mut run));
                    pieces.push(Piece::Insert {
                        value: self.expression(&child(&insert, 0))?,
                        format,
                    });
                }
            }
        }
        if pieces.is_empty() {
            return Ok(ExprKind::Constant(Value::Text(run.into())));
        }
        pieces.extend(ended(&mut run));
        Ok(ExprKind::Text(pieces))
    }
}

fn constant(node: &SyntaxNode) -> Value {
    let token = first_token(node);
    let text = token.text();
    match token.kind() {
        Number => literal::number(text).expect("the lexer has checked it"),
        RawText => Value::Text(text[2..text.len() - 1].into()),
        _ => Value::Bool(text == "true"),
    }
}
