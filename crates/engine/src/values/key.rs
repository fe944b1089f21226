//! The key of a unit: a hash of all that its results depend on, and of no name or place.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::path::Path;

use tidemill_expr::{Expr, ExprKind, Name, Piece, Value};
use tidemill_graph::{Bound, Endpoint, Initial, Link, PortSpec, Role, Term};

use crate::plan::OutputId;
use crate::run::{BoundGraph, actor_name};

pub(crate) type Key = blake3::Hash;

/// Makes a key of anything that can be hashed. Keys hold for one build of the program only.
#[derive(Default)]
struct KeyHasher(blake3::Hasher);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is wider than that")
    }
}

pub(crate) fn key_of(parts: impl Hash) -> Key {
    let mut hasher = KeyHasher::default();
    parts.hash(&mut hasher);
    hasher.0.finalize()
}

/// Hashes one unit. Every list goes in after its length, so that no two units give the same bytes.
pub(crate) struct Recipe<'a> {
    graph: &'a BoundGraph,
    /// The place of each of the unit's nodes.
    places: HashMap<usize, usize>,
    /// The key of a value from another unit.
    upstream: &'a dyn Fn(OutputId) -> Option<Key>,
    hasher: KeyHasher,
}

impl<'a> Recipe<'a> {
    /// There is no key if the unit reads a pipe, or a value that has none.
    pub(crate) fn key(
        version: Key,
        graph: &'a BoundGraph,
        nodes: &[usize],
        upstream: &'a dyn Fn(OutputId) -> Option<Key>,
    ) -> Option<Key> {
        let places = nodes.iter().copied().zip(0..).collect();
        let mut recipe = Recipe { graph, places, upstream, hasher: KeyHasher::default() };
        recipe.put((version, nodes.len()));
        nodes.iter().try_for_each(|&node| recipe.node(node))?;
        Some(recipe.hasher.0.finalize())
    }

    fn put(&mut self, part: impl Hash) {
        part.hash(&mut self.hasher);
    }

    fn node(&mut self, node: usize) -> Option<()> {
        let wiring = &self.graph.scope.wiring;
        let wired = &wiring.nodes[node];
        self.put((actor_name(wired)?, discriminant(&wired.role), wired.arguments.0.len()));
        wired.arguments.0.iter().try_for_each(|argument| self.argument(argument))?;
        if wired.role != Role::Value {
            self.put((self.graph.iterations, self.graph.repetitions[node]));
            self.put(wired.arguments.1.len());
            for varying in &wired.arguments.1 {
                self.put(varying.place);
                self.expr(&varying.expr, &[])?;
                varying.parameters.iter().try_for_each(|name| self.control(name))?;
            }
            let mut named = wired.arguments.terms().flat_map(|term| &term.parameters);
            named.try_for_each(|(name, _)| self.control(name))?;
        }
        for ports in [&wired.signature.inputs, &wired.signature.outputs] {
            self.put(ports.len());
            ports.iter().try_for_each(|port| self.port(port))?;
        }
        for links in &wired.inputs {
            self.put(links.len());
            links.iter().try_for_each(|&link| self.link(&wiring.links[link]))?;
        }
        let files = self.graph.files_of(node);
        self.put(files.len());
        for file in files {
            self.path(&file.path);
            self.put(file.digest?);
        }
        Some(())
    }

    fn port(&mut self, port: &PortSpec) -> Option<()> {
        self.put((&port.name, &port.ty, &port.rate));
        port.rate.params().try_for_each(|name| self.control(name))
    }

    fn link(&mut self, link: &Link) -> Option<()> {
        self.source(link.from)?;
        let edge = &link.edge;
        self.put((edge.capacity, discriminant(&edge.initial), edge.initial.count()));
        if let Initial::Values(values) = &edge.initial {
            values.iter().for_each(|value| self.value(value));
        }
        self.put(edge.guard.is_some());
        if let Some(guard) = &edge.guard {
            self.expr(guard, &[])?;
            guard.free_names().iter().try_for_each(|(name, _)| self.control(name))?;
        }
        Some(())
    }

    fn source(&mut self, output: OutputId) -> Option<()> {
        let place = self.places.get(&output.0).copied();
        self.put(place);
        match place {
            Some(_) => self.put(output.1),
            None => self.put((self.upstream)(output)?),
        }
        Some(())
    }

    /// Where a flag or an integer parameter gets its values.
    fn control(&mut self, name: &str) -> Option<()> {
        let written = &self.graph.scope.wiring.graph;
        if let Some(flag) = written.flag(name) {
            self.put(&flag.period);
            flag.period.params.iter().try_for_each(|name| self.control(name))?;
            return self.setter(&flag.modifier);
        }
        let param = written.param(name)?;
        self.put((&param.range, param.value, param.from.is_some()));
        param.from.iter().try_for_each(|end| self.setter(end))
    }

    fn setter(&mut self, end: &Endpoint) -> Option<()> {
        let wiring = &self.graph.scope.wiring;
        let (node, port) = wiring.output(end)?;
        let (outputs, name) = (&wiring.nodes[node].signature.outputs, &port?.name);
        self.source((node, outputs.iter().position(|output| output.name == *name)?))
    }

    fn argument(&mut self, argument: &Bound) -> Option<()> {
        self.put(discriminant(argument));
        match argument {
            Bound::Absent => {}
            Bound::Constant(value) => self.value(value),
            Bound::Open { expr, base, values, ty: _ } => {
                self.path(base);
                self.expr(expr, values)?;
            }
            Bound::Terms(terms) => {
                self.put(terms.len());
                for Term { key, expr, wired, parameters, captured, span: _ } in terms {
                    self.put((key, wired, parameters, captured));
                    self.expr(expr, &[])?;
                }
            }
            Bound::Graph(_) => return None,
        }
        Some(())
    }

    /// A name among `values` stands for that node's key.
    fn expr(&mut self, expr: &Expr, values: &[(Name, usize, usize)]) -> Option<()> {
        let mut waiting = vec![expr];
        while let Some(expr) = waiting.pop() {
            self.put((discriminant(&*expr.kind), expr.children().count()));
            match &*expr.kind {
                ExprKind::Constant(value) => self.value(value),
                ExprKind::Name(name) | ExprKind::Quoted(name) => {
                    let read = values.iter().find(|(known, ..)| known == name);
                    self.put(read.is_some());
                    match read {
                        Some(&(_, node, output)) => self.source((node, output))?,
                        None => self.put(name),
                    }
                }
                ExprKind::Unary(operator, _) => self.put(operator.symbol()),
                ExprKind::Binary(operator, ..) => self.put(operator.symbol()),
                ExprKind::Call(function, _) => self.put(function),
                ExprKind::Text(pieces) => {
                    self.put(pieces.len());
                    for piece in pieces {
                        let (Piece::Literal(text) | Piece::Insert { format: text, .. }) = piece;
                        self.put((discriminant(piece), text));
                    }
                }
                ExprKind::List(_) | ExprKind::Index(..) | ExprKind::If(..) => {}
            }
            waiting.extend(expr.children());
        }
        Some(())
    }

    fn value(&mut self, value: &Value) {
        self.put(discriminant(value));
        match value {
            Value::Bool(truth) => self.put(truth),
            Value::Int(whole) => self.put(whole),
            Value::Real(real) => self.put(real.to_bits()),
            Value::Number(number) => self.put(number),
            Value::Text(text) => self.put(text),
            Value::Path(path) => [&path.base, &path.written].iter().for_each(|it| self.path(it)),
            Value::List(items) => {
                self.put(items.len());
                items.iter().for_each(|item| self.value(item));
            }
        }
    }

    /// As written: to a pattern, `runs/` is not `runs`.
    fn path(&mut self, path: &Path) {
        self.put(path.as_os_str());
    }
}
