//! Letting types flow along the links.

use std::collections::BTreeSet;

use tidemill_expr::{ExprKind, Scalar, Type, Value};

use super::draft::{Draft, Known};
use crate::admit::brief;
use crate::{Bound, Diagnostic, Digraph, Initial, Link, NodeKind, ParameterKind, PortSpec};

/// How often a node's outputs may change. Each change adds to what is known, and few types have
/// that much to know, so more means a loop that nests its own lists for ever.
const MOST_CHANGES: u8 = 16;

impl Draft<'_> {
    /// Settles the type of every port. `order` puts producers first wherever it can, so only the
    /// nodes of a cycle are visited twice.
    pub(super) fn flow_types(&mut self, order: &[usize]) {
        if self.nodes.iter().all(|node| node.is_abstract()) {
            return;
        }
        let rank = super::units::ranks(order);
        let accepts: Vec<Vec<Type>> =
            self.nodes.iter().map(|node| types(&node.signature.inputs)).collect();
        self.seed_closed_loops();
        let mut changes = vec![0; order.len()];
        let mut waiting = BTreeSet::from_iter(0..order.len());
        while let Some(node) = waiting.pop_first().map(|place| order[place]) {
            let before = types(&self.nodes[node].signature.outputs);
            if let Err(errors) = self.retype(node, &accepts[node]) {
                self.report.add_all(&self.nodes[node].node, errors);
                self.known[node] = Known::Ports;
                let outputs = &mut self.nodes[node].signature.outputs;
                outputs.iter_mut().for_each(|output| output.ty = Type::Any);
            }
            if types(&self.nodes[node].signature.outputs) == before {
                continue;
            }
            changes[node] += 1;
            if changes[node] <= MOST_CHANGES {
                let links = self.nodes[node].outputs.iter().flatten();
                waiting.extend(links.map(|&link| rank[self.links[link].to.0]));
            } else {
                let message = format!("the type that `{}` gives never settles", self.name(node));
                let error = Diagnostic::error("endless-type", message)
                    .at(self.nodes[node].node.span, "")
                    .help("a loop must hand back tokens of the type that it was given");
                self.blame(node, error);
            }
        }
        for link in 0..self.links.len() {
            if let Some(error) = self.misfit(&self.links[link]) {
                self.blame(self.links[link].to.0, error);
            }
        }
    }

    /// A formula has the type of what it is given, so in a loop that nothing enters, only the
    /// initial tokens can tell.
    fn seed_closed_loops(&mut self) {
        let arcs = self.links.iter().map(|link| (link.from.0, link.to.0));
        let sources = (0..self.nodes.len()).filter(|&node| self.nodes[node].inputs.is_empty());
        let is_fed = Digraph::new(self.nodes.len(), arcs).reached(sources);
        for link in self.links.iter().filter(|link| !is_fed[link.to.0]) {
            let NodeKind::Library { actor, .. } = &self.nodes[link.to.0].node.kind else {
                continue;
            };
            let mut parameters =
                self.catalog.declaration(actor).into_iter().flat_map(|actor| &actor.parameters);
            if let Initial::Values(values) = &link.edge.initial
                && let Some(first) = values.first().and_then(Value::as_number)
                && parameters.any(|parameter| parameter.kind == ParameterKind::Formula)
                && let given @ Type::Any =
                    &mut self.nodes[link.from.0].signature.outputs[link.from.1].ty
            {
                *given = Type::Scalar(first.scalar());
            }
        }
    }

    /// Asks the catalogue again, with the types that now reach `index`.
    fn retype(&mut self, index: usize, accepts: &[Type]) -> Result<(), Vec<Diagnostic>> {
        let arriving = self.arriving(index, accepts)?;
        let names_types = self.type_arguments(index);
        let node = &self.nodes[index];
        // With nothing known of the inputs, the catalogue has already answered.
        if let NodeKind::Library { actor, .. } = &node.node.kind
            && self.known[index] == Known::All
            && (names_types || arriving.iter().any(|ty| *ty != Type::Any))
        {
            let mut signature = self.catalog.signature(actor, &node.arguments, &arriving)?;
            if let Some(variadic) = signature.inputs.last().filter(|last| last.variadic).cloned() {
                signature.inputs.resize(arriving.len(), variadic);
            }
            self.arriving(index, &types(&signature.inputs))?;
            self.nodes[index].signature = signature;
        }
        for (port, ty) in self.nodes[index].signature.inputs.iter_mut().zip(arriving) {
            port.ty = port.ty.meet(&ty).unwrap_or(ty);
        }
        Ok(())
    }

    /// Gives each argument that is just the name of a value node its type, and says if any was.
    fn type_arguments(&mut self, index: usize) -> bool {
        let mut arguments = std::mem::take(&mut self.nodes[index].arguments);
        let mut any = false;
        for argument in &mut arguments.0 {
            if let Bound::Open { expr, values, ty, .. } = argument
                && let (ExprKind::Name(_), &[(_, node, output)]) = (&*expr.kind, &values[..])
                && let Some(port) = self.nodes[node].signature.outputs.get(output)
            {
                *ty = port.ty.clone();
                any = true;
            }
        }
        self.nodes[index].arguments = arguments;
        any
    }

    /// The type that reaches each input of `node`, if it `accepts` them all.
    fn arriving(&self, node: usize, accepts: &[Type]) -> Result<Vec<Type>, Vec<Diagnostic>> {
        let mut errors = Vec::new();
        let mut at_port = |(links, accepts): (&Vec<usize>, &Type)| {
            let mut all: Option<Type> = None;
            for link in links.iter().map(|&link| &self.links[link]) {
                let given = &self.nodes[link.from.0].signature.outputs[link.from.1].ty;
                let joined = all.as_ref().map_or(Some(given.clone()), |all| either(all, given));
                match (given.meet(accepts), joined) {
                    (Some(_), Some(joined)) => all = Some(joined),
                    (None, _) => errors.push(self.mismatch(link, given, accepts)),
                    (_, None) => errors.extend(all.iter().map(|all| {
                        self.mismatch(link, given, all).note("that is what its other edges bring")
                    })),
                }
            }
            all.unwrap_or(Type::Any)
        };
        let arriving = self.nodes[node].inputs.iter().zip(accepts).map(&mut at_port).collect();
        if errors.is_empty() { Ok(arriving) } else { Err(errors) }
    }

    fn mismatch(
        &self,
        Link { edge, from, to, .. }: &Link,
        given: &Type,
        wanted: &Type,
    ) -> Diagnostic {
        let (producer, consumer) = (self.name(from.0), self.name(to.0));
        let output = &self.nodes[from.0].signature.outputs[from.1].name;
        let input = &self.nodes[to.0].signature.inputs[to.1].name;
        let message = format!(
            "`{producer}.{output}` gives `{given}`, but `{consumer}.{input}` takes `{wanted}`"
        );
        let error = Diagnostic::error("type-mismatch", message)
            .at(edge.to.span, format!("takes `{wanted}`"))
            .at(edge.from.span, format!("gives `{given}`"));
        match wanted {
            Type::List(item) if item.meet(given).is_some() => {
                error.help("`collect()` gathers a stream into a list")
            }
            _ => error,
        }
    }

    fn misfit(&self, link: &Link) -> Option<Diagnostic> {
        let Initial::Values(values) = &link.edge.initial else { return None };
        let given = &self.nodes[link.from.0].signature.outputs[link.from.1].ty;
        let ty = given.meet(&self.nodes[link.to.0].signature.inputs[link.to.1].ty)?;
        let value = brief(values.iter().find(|value| !fits(value, &ty))?);
        let message = format!("this edge carries `{ty}`, so it cannot start with {value}");
        let error = Diagnostic::error("bad-init", message).at(link.edge.span, "");
        Some(match ty {
            Type::Image { .. } => {
                error.help("give a number that a sample can hold, for a flat image")
            }
            _ => error,
        })
    }
}

fn types(ports: &[PortSpec]) -> Vec<Type> {
    ports.iter().map(|port| port.ty.clone()).collect()
}

/// What is known of a token that has one type or the other, if one port can take both.
fn either(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        (Type::Any, _) | (_, Type::Any) => Some(Type::Any),
        (Type::List(a), Type::List(b)) => Some(Type::List(either(a, b)?.into())),
        (Type::Image { element: a, channels: m }, Type::Image { element: b, channels: n }) => {
            Some(Type::Image { element: a.filter(|_| a == b), channels: m.filter(|_| m == n) })
        }
        _ => a.meet(b),
    }
}

fn fits(value: &Value, ty: &Type) -> bool {
    match (ty, value) {
        (Type::Any, _) | (Type::Text, Value::Text(_) | Value::Path(_)) => true,
        (Type::List(ty), Value::List(items)) => items.iter().all(|item| fits(item, ty)),
        (Type::Scalar(scalar), _) => holds(*scalar, value),
        (Type::Signal(signal), _) => holds(signal.element, value),
        (Type::Image { element, .. }, _) => holds(element.unwrap_or(Scalar::F64), value),
        _ => false,
    }
}

fn holds(scalar: Scalar, value: &Value) -> bool {
    let whole = match *value {
        Value::Int(whole) => Some(i128::from(whole)),
        Value::Number(number) => number.as_whole(),
        Value::Real(real) if real.fract() == 0.0 => Some(real as i128),
        _ => None,
    };
    let count = 1i128 << (8 * scalar.bytes());
    let range = match scalar {
        Scalar::Bool => return matches!(value, Value::Bool(_)),
        Scalar::C32 if matches!(value, Value::Number(_)) => return true,
        Scalar::F32 | Scalar::F64 | Scalar::C32 => return value.as_real().is_some(),
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => 0..count,
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => -count / 2..count / 2,
    };
    whole.is_some_and(|whole| range.contains(&whole))
}
