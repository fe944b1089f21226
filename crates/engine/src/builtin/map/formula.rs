//! A node's formula, and the circuit that it becomes once the types of its inputs are known.

use tidemill_expr::{Expr, ExprKind, Name, Number, Sort, Span, Type};
use tidemill_formula::{Circuit, Frame, Member, Source};
use tidemill_graph::{Arguments, Bound};

use super::whole;
use crate::{Error, Result};

pub(crate) struct Formula {
    pub expr: Expr,
    /// The names of the node's inputs, in order.
    pub ports: Vec<Name>,
    /// Its other names, which are integer parameters.
    pub parameters: Vec<Name>,
}

/// What comes to an input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operand {
    Stream(Frame),
    /// One number for many firings of the formula.
    Number(Sort),
}

/// The layout of a token of this type, if it is a number or a frame of a signal.
pub(crate) fn frame(ty: &Type) -> Option<Frame> {
    let signal = ty.signal()?;
    Some(Frame { element: signal.element, channels: signal.channels.into(), has_opacity: false })
}

impl Formula {
    /// That of a `map` node. Its parameters stay names, so that its ports and its types are the
    /// same for all their values.
    pub(super) fn of_map(arguments: &Arguments) -> Result<Self> {
        let (expr, mut parameters) = match (&arguments.1[..], &arguments.0[..]) {
            ([varying], _) => (varying.expr.clone(), varying.parameters.clone()),
            (_, [Bound::Open { expr, .. }]) => (expr.clone(), Vec::new()),
            _ => unreachable!("a formula is left open"),
        };
        parameters.retain(|name| find(&expr, &ExprKind::Name(name.clone())).is_some());
        for name in &parameters {
            if let Some(span) = find(&expr, &ExprKind::Quoted(name.clone())) {
                let message = format!("`{name}` is both an input and a parameter of this formula");
                return Err(mistake(message, span).help("give the input another name"));
            }
        }
        let names = expr.free_names().into_iter().map(|(name, _)| name);
        let ports: Vec<Name> = names.filter(|name| !parameters.contains(name)).collect();
        if ports.is_empty() {
            return Err(mistake("this formula names no input".into(), expr.span).help(
                "an input is a name that no parameter or loop variable has, or one in backticks; \
                 `repeat(...)` streams a constant",
            ));
        }
        Ok(Formula { expr, ports, parameters })
    }

    /// It alone, with one of `operands` at each port. The circuit's parameters are its own, and
    /// then the operands that are numbers.
    pub(crate) fn circuit(&self, operands: &[Operand]) -> Result<Circuit> {
        let mut circuit = Circuit { outputs: vec![0], ..Circuit::default() };
        circuit.parameters.resize(self.parameters.len(), whole(0));
        let source = |operand: &Operand| match *operand {
            Operand::Stream(frame) => {
                circuit.inputs.push(frame);
                Source::Input(circuit.inputs.len() - 1)
            }
            Operand::Number(sort) => {
                circuit.parameters.push(Number::from_bits(sort.scalar(), 0));
                Source::Parameter(circuit.parameters.len() - 1)
            }
        };
        let sources: Vec<Source> = operands.iter().map(source).collect();
        circuit.members.push(self.member(operands, &sources, 0)?);
        Ok(circuit)
    }

    /// It as a part of a circuit, in which its parameters start at `first_parameter`.
    pub(crate) fn member(
        &self,
        operands: &[Operand],
        sources: &[Source],
        first_parameter: usize,
    ) -> Result<Member> {
        let sort = |name: &str| match self.ports.iter().position(|port| **port == *name) {
            Some(port) => Some(match operands[port] {
                Operand::Stream(frame) => Sort::Of(frame.element),
                Operand::Number(sort) => sort,
            }),
            None => self.parameters.iter().any(|known| **known == *name).then_some(Sort::Whole),
        };
        let (typed, element) =
            self.expr.typed(&sort).map_err(|error| mistake(error.message, error.span))?;
        let frame = Frame { element, channels: self.channels(operands)?, has_opacity: false };
        let parameters = (first_parameter..).map(Source::Parameter);
        let names = self.ports.iter().chain(&self.parameters).cloned();
        let names = names.zip(sources.iter().copied().chain(parameters)).collect();
        Ok(Member { typed, names, frame, opacity: None })
    }

    fn channels(&self, operands: &[Operand]) -> Result<usize> {
        let mut wide =
            self.ports.iter().zip(operands).filter_map(|(port, operand)| match operand {
                Operand::Stream(frame) if frame.channels > 1 => Some((port, frame.channels)),
                _ => None,
            });
        let Some((first, channels)) = wide.next() else { return Ok(1) };
        match wide.find(|(_, count)| *count != channels) {
            None => Ok(channels),
            Some((other, count)) => {
                let message =
                    format!("`{first}` has {channels} channels, but `{other}` has {count}");
                Err(Error::coded("type-mismatch", message)
                    .help("only a single channel spreads over several"))
            }
        }
    }
}

fn find(expr: &Expr, kind: &ExprKind) -> Option<Span> {
    let within = || expr.children().find_map(|child| find(child, kind));
    if *expr.kind == *kind { Some(expr.span) } else { within() }
}

/// An error that points at a part of a formula.
pub(super) fn mistake(message: String, span: Span) -> Error {
    Error::coded("bad-formula", message).at(span)
}

pub(super) fn call(function: impl ToString, argument: Expr) -> Expr {
    let span = argument.span;
    Expr::new(ExprKind::Call(function.to_string().into(), vec![argument]), span)
}
