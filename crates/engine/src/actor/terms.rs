//! Formulas over columns, and the edges and parameters that their other names stand for.

use std::sync::Arc;

use tidemill_expr::{Expr, Name, Type, Value};
use tidemill_graph::{Arguments, Bound, ParameterKind, PortSpec, Signature, Term};

use crate::{Actor, Argument, Batch, Context, Error, Given, Outputs, Result, Tuning, Worker};

/// A parameter that takes any number of formulas, with keys of the user's choice or without.
#[derive(Clone, Debug, Default)]
pub struct Terms(pub Vec<Term>);

impl Argument for Terms {
    fn kind() -> ParameterKind {
        ParameterKind::Terms
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let Bound::Terms(terms) = given.bound else { return Err(given.mismatch()) };
        Ok(Terms(terms.clone()))
    }
}

impl Argument for Term {
    fn kind() -> ParameterKind {
        ParameterKind::Term
    }

    fn read(given: Given<'_>) -> Result<Self> {
        Ok(Terms::read(given)?.0.remove(0))
    }
}

impl Context<'_> {
    /// A formula as it stands in this firing: only columns are left as its free names.
    pub fn formula(&self, term: &Term) -> Result<Expr> {
        let value = |name: &str| {
            let supplied = self.supplied.iter().find(|(known, _)| **known == *name);
            let current = term.parameters.iter().find(|(known, _)| **known == *name);
            let current = || current.and_then(|(_, value)| whole(*value));
            supplied.map(|(_, value)| value.clone()).or_else(current)
        };
        let formula = term.expr.simplify(&value);
        formula.map_err(|error| Error::coded("bad-formula", error.message).at(error.span))
    }
}

fn whole(value: u64) -> Option<Value> {
    value.try_into().ok().map(Value::Int)
}

/// Adds an input for each name in a formula to which an edge leads.
pub(super) fn add_inputs(signature: &mut Signature, arguments: &Arguments) {
    for name in arguments.terms().flat_map(|term| &term.wired) {
        if signature.inputs.iter().all(|port| port.name != *name) {
            let docs = "A name in a formula.";
            signature.inputs.push(PortSpec { docs, ..PortSpec::new(name, Type::Any) });
        }
    }
}

/// Has an actor see only its `declared` inputs, and the others through [`Context::formula`].
pub(crate) fn supply(
    actor: Actor,
    declared: usize,
    signature: &Signature,
    arguments: &Arguments,
) -> Actor {
    let parameters = arguments.terms().flat_map(|term| &term.parameters);
    let parameters: Arc<[Name]> = parameters.map(|(name, _)| name.clone()).collect();
    if parameters.is_empty() && arguments.terms().all(|term| term.wired.is_empty()) {
        return actor;
    }
    let ports: Arc<[Name]> = signature.inputs[declared..].iter().map(|p| p.name.clone()).collect();
    let inner = actor.start;
    let start = move || -> Box<dyn Worker> {
        let (ports, parameters) = (Arc::clone(&ports), Arc::clone(&parameters));
        Box::new(Supplied { inner: inner(), ports, parameters, values: Vec::new() })
    };
    Actor { start: Box::new(start), ..actor }
}

struct Supplied {
    inner: Box<dyn Worker>,
    ports: Arc<[Name]>,
    parameters: Arc<[Name]>,
    values: Vec<(Name, Value)>,
}

fn set(values: &mut Vec<(Name, Value)>, name: &Name, value: Value) {
    values.retain(|(known, _)| known != name);
    values.push((name.clone(), value));
}

/// Tables have no fixed size, so a call is one firing.
impl Worker for Supplied {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let (own, wired) = inputs.split_at_mut(inputs.len() - self.ports.len());
        for (name, token) in self.ports.iter().zip(wired) {
            let message =
                || format!("the edge to `{name}` brings no number, text or list of those");
            let value = token.value(0).ok_or_else(|| Error::coded("type-mismatch", message()))?;
            set(&mut self.values, name, value);
        }
        self.inner.fire(&cx.supplying(&self.values), own)
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        self.inner.finish(&cx.supplying(&self.values))
    }

    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        for name in self.parameters.iter() {
            if let Some(value) = tuning.parameter(name).and_then(whole) {
                set(&mut self.values, name, value);
            }
        }
        if tuning.arguments.is_empty() { Ok(()) } else { self.inner.tune(tuning) }
    }
}
