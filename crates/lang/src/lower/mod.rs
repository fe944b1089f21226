//! From a syntax tree without errors to the structures of [`ast`].

mod edges;
mod expressions;

use rowan::TextRange;
use rustc_hash::FxHashMap;
use tidemill_expr::{Expr, FileId, Span, Value};
use tidemill_graph::Diagnostic;

use crate::ast::{self, Statement, Word};
use crate::limits;
use crate::syntax::SyntaxKind::{self, *};
use crate::syntax::{self, SyntaxNode, SyntaxToken};

type Lowered<T> = Result<T, Diagnostic>;

/// Parses and lowers a file.
pub(crate) fn file(text: &str, file: FileId) -> Result<ast::File, Vec<Diagnostic>> {
    let parsed = syntax::parse(text, file);
    if !parsed.diagnostics.is_empty() {
        return Err(parsed.diagnostics);
    }
    let mut lower = Lower { file, errors: Vec::new() };
    let mut lowered = ast::File::default();
    for node in parsed.tree().children() {
        let result = match node.kind() {
            Import => lower.import(&node).map(|import| lowered.imports.push(import)),
            Param => lower.param(&node).map(|param| lowered.params.push(param)),
            Graph => lower.graph(&node).map(|graph| lowered.graphs.push(graph)),
            _ => lower.statement(&node, &mut lowered.body),
        };
        lower.note(result);
    }
    lower.note(distinct(lowered.params.iter().map(|param| &param.name), "parameter"));
    lower.note(distinct(lowered.graphs.iter().map(|graph| &graph.name), "graph"));
    if lower.errors.is_empty() { Ok(lowered) } else { Err(lower.errors) }
}

/// Parses and lowers text that stands alone, if it is one expression.
pub(crate) fn expression(text: &str) -> Option<Expr> {
    let parsed = syntax::parse_expression(text, Span::NONE.file);
    let node = parsed.tree().first_child().filter(|_| parsed.diagnostics.is_empty())?;
    Lower { file: Span::NONE.file, errors: Vec::new() }.expression(&node).ok()
}

/// The error for a name that is declared twice.
pub(crate) fn duplicate(what: &str, name: &str, again: Span, first: Span) -> Diagnostic {
    Diagnostic::error("duplicate-name", format!("there is already a {what} called `{name}`"))
        .at(again, "")
        .at(first, if first == again { "" } else { "the first one" })
}

fn distinct<'a>(names: impl IntoIterator<Item = &'a Word>, what: &str) -> Lowered<()> {
    let mut seen = FxHashMap::default();
    names.into_iter().try_for_each(|word| match seen.insert(&word.name, word.span) {
        Some(first) => Err(duplicate(what, &word.name, word.span, first)),
        None => Ok(()),
    })
}

struct Lower {
    file: FileId,
    errors: Vec<Diagnostic>,
}

impl Lower {
    fn note(&mut self, result: Lowered<()>) {
        self.errors.extend(result.err().filter(|_| self.errors.len() < limits::ERRORS));
    }

    fn block(&mut self, node: &SyntaxNode) -> Vec<Statement> {
        let mut body = Vec::new();
        for statement in node.children() {
            let result = self.statement(&statement, &mut body);
            self.note(result);
        }
        body
    }

    fn statement(&mut self, node: &SyntaxNode, body: &mut Vec<Statement>) -> Lowered<()> {
        let statement = match node.kind() {
            Definition => self.definition(node)?,
            Edges => Statement::Edges(self.edges(node)?.into()),
            Flag => Statement::Flag(self.flag(node)?.into()),
            For => {
                let range = self.range(&child(node, 0))?;
                Statement::For(self.name(node), range, self.block(&child(node, 1)))
            }
            If => self.branches(node)?,
            Actors => {
                return node
                    .children()
                    .try_for_each(|actor| self.actor(&actor).map(|a| body.push(a)));
            }
            _ => return Err(self.misplaced(node)),
        };
        body.push(statement);
        Ok(())
    }

    fn misplaced(&self, node: &SyntaxNode) -> Diagnostic {
        let keyword = first_token(node);
        let message = format!("`{}` belongs at the top level of a file", keyword.text());
        let error = Diagnostic::error("syntax", message).at(self.at(keyword.text_range()), "");
        error.help(match node.kind() {
            Param => {
                "move it out; a graph takes arguments instead, as in `graph Blur(sigma = 2.0)`"
            }
            _ => "move it out of this block",
        })
    }

    fn branches(&mut self, node: &SyntaxNode) -> Lowered<Statement> {
        let (mut branches, mut condition) = (Vec::new(), None);
        for part in node.children() {
            match part.kind() {
                Block => branches.push((condition.take(), self.block(&part))),
                _ => condition = Some(self.expression(&part)?),
            }
        }
        Ok(Statement::If(branches, self.span(&child(node, 0))))
    }

    fn import(&self, node: &SyntaxNode) -> Lowered<Word> {
        let path = self.expression(&child(node, 0))?;
        match path.as_constant() {
            Some(Value::Text(name)) => Ok(Word { name: name.clone(), span: path.span }),
            _ => Err(self.misfit(&child(node, 0), "plain text, without inserts")),
        }
    }

    fn param(&self, node: &SyntaxNode) -> Lowered<ast::Param> {
        let range = node.children().find(|part| part.kind() == Range);
        Ok(ast::Param {
            name: self.name(node),
            is_path: tokens(node, Keyword).any(|keyword| keyword.text() == "path"),
            range: range.map(|range| self.range(&range)).transpose()?,
            default: self.clause(node, "=")?,
            from: clauses(node, "from").next().map(|from| self.output(&from)).transpose()?,
            span: self.span(node),
        })
    }

    fn graph(&mut self, node: &SyntaxNode) -> Lowered<ast::Graph> {
        let ports = |direction: &str| -> Vec<Word> {
            let list =
                node.children().find(|p| p.kind() == Ports && first_token(p).text() == direction);
            list.iter().flat_map(|list| tokens(list, Name)).map(|port| self.word(&port)).collect()
        };
        let (inputs, outputs) = (ports("in"), ports("out"));
        let body = self.block(&node.last_child().expect("a block"));
        let params = node.children().filter(|part| part.kind() == Parameter);
        let params: Vec<_> = params.map(|param| self.param(&param)).collect::<Lowered<_>>()?;
        distinct(inputs.iter().chain(&outputs), "port")?;
        distinct(params.iter().map(|param| &param.name), "parameter")?;
        Ok(ast::Graph { name: self.name(node), params, inputs, outputs, body })
    }

    fn flag(&self, node: &SyntaxNode) -> Lowered<ast::Flag> {
        let (modifier, period) = (self.output(&child(node, 0))?, self.clause(node, "every")?);
        Ok(ast::Flag { name: self.name(node), modifier, period, span: self.span(node) })
    }

    fn range(&self, node: &SyntaxNode) -> Lowered<ast::Range> {
        Ok(ast::Range {
            start: self.expression(&child(node, 0))?,
            end: self.expression(&child(node, 1))?,
            inclusive: tokens(node, Symbol).any(|dots| dots.text() == "..="),
            span: self.span(node),
        })
    }

    fn clause(&self, node: &SyntaxNode, word: &str) -> Lowered<Option<Expr>> {
        clauses(node, word).next().map(|value| self.expression(&value)).transpose()
    }

    /// The name that stands directly in `node`.
    fn name(&self, node: &SyntaxNode) -> Word {
        self.word(&tokens(node, Name).next().expect("the parser has read a name"))
    }

    fn word(&self, token: &SyntaxToken) -> Word {
        Word { name: token.text().trim_matches('`').into(), span: self.at(token.text_range()) }
    }

    fn misfit(&self, node: &SyntaxNode, wanted: &str) -> Diagnostic {
        Diagnostic::error("syntax", format!("expected {wanted}")).at(self.span(node), "")
    }

    fn span(&self, node: &SyntaxNode) -> Span {
        self.at(node.text_range())
    }

    fn at(&self, range: TextRange) -> Span {
        Span { file: self.file, start: range.start().into(), end: range.end().into() }
    }
}

fn child(node: &SyntaxNode, position: usize) -> SyntaxNode {
    node.children().nth(position).expect("the parser has read this part")
}

fn first_token(node: &SyntaxNode) -> SyntaxToken {
    node.first_token().expect("no node is empty")
}

/// The tokens of one kind that stand directly in `node`.
fn tokens(node: &SyntaxNode, kind: SyntaxKind) -> impl Iterator<Item = SyntaxToken> + use<> {
    let tokens = node.children_with_tokens().filter_map(|part| part.into_token());
    tokens.filter(move |token| token.kind() == kind)
}

/// The expression of each clause of `node` that starts with `word`.
fn clauses(node: &SyntaxNode, word: &str) -> impl Iterator<Item = SyntaxNode> {
    let wanted = move |part: &SyntaxNode| part.kind() == Clause && first_token(part).text() == word;
    node.children().filter(wanted).map(|clause| child(&clause, 0))
}
