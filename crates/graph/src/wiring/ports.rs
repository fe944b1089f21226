//! Finding the port at each end of each edge.

use std::collections::{HashMap, HashSet};

use tidemill_expr::Type;

use super::draft::{Draft, Known};
use crate::words::{counted, quoted};
use crate::{Diagnostic, Endpoint, Link, Port, PortIndex, PortSpec, Rate, WiredNode};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Input,
    Output,
}

impl Draft<'_> {
    /// Turns edges into links, and checks that every input is fed, and fed once.
    pub(super) fn connect_edges(&mut self) {
        let mut fed = HashSet::new();
        let mut misaimed = vec![false; self.nodes.len()];
        let mut between: HashMap<(usize, usize), usize> =
            HashMap::with_capacity(self.graph.edges().len());
        for (id, edge) in self.graph.edges() {
            let (produce, consume) = edge.rates.as_ref().map(|(p, c)| (p, c)).unzip();
            let from = self.attach(&edge.from, Side::Output, produce);
            let to = self.attach(&edge.to, Side::Input, consume);
            if let (Some(from), Some(to)) = (from, to) {
                let parallel = between.entry((from.0, to.0)).or_default();
                *parallel += 1;
                self.nodes[from.0].outputs[from.1].push(self.links.len());
                self.nodes[to.0].inputs[to.1].push(self.links.len());
                let (edge, ordinal) = (edge.clone(), *parallel);
                self.links.push(Link { id, edge, from, to, streams: true, ordinal });
            } else if let Some(node) = self.position(edge.to.node) {
                self.is_cut_off[node] = true;
                misaimed[node] |= to.is_none();
                fed.extend(to);
            }
        }
        for node in (0..self.nodes.len()).filter(|&node| !misaimed[node]) {
            self.check_fed(node, &fed);
        }
    }

    /// The output that a flag, a parameter, an argument or an outer graph reads.
    pub(super) fn output(&mut self, end: &Endpoint) -> Option<PortIndex> {
        self.attach(end, Side::Output, None)
    }

    /// The port that `end` picks. An abstract actor and a variadic input grow one for it.
    fn attach(&mut self, end: &Endpoint, side: Side, rate: Option<&Rate>) -> Option<PortIndex> {
        let index = self.index(end)?;
        self.is_read[index] |= side == Side::Output;
        if self.known[index] == Known::Nothing {
            return None;
        }
        let node = &mut self.nodes[index];
        let port = if node.is_abstract() {
            let name = match &end.port {
                Port::Named(name) => name.to_string(),
                _ => format!("{}{}", side.noun(), side.ports(node).len()),
            };
            let rate = rate.cloned().unwrap_or_else(|| 1.into());
            side.grow(node, PortSpec { rate, ..PortSpec::new(&name, Type::Any) })
        } else {
            let Some(port) = pick(side.ports(node), &end.port) else {
                let error = no_such_port(node, end, side);
                self.blame(index, error);
                return None;
            };
            let spec = &side.ports(node)[port];
            if side == Side::Input && spec.variadic && node.variadic_is_taken() {
                side.grow(node, spec.clone())
            } else {
                port
            }
        };
        Some((index, port))
    }

    fn check_fed(&mut self, index: usize, fed_in_vain: &HashSet<PortIndex>) {
        let node = &self.nodes[index];
        let ports = node.signature.inputs.iter().zip(&node.inputs).enumerate();
        let unfed: Vec<&PortSpec> = ports
            .filter(|(port, (_, links))| links.is_empty() && !fed_in_vain.contains(&(index, *port)))
            .map(|(_, (spec, _))| spec)
            .collect();
        let Some(first) = unfed.first() else { return };
        let (name, ports) = (&node.node.name, quoted(unfed.iter().map(|spec| &spec.name)));
        let noun = if unfed.len() == 1 { "input" } else { "inputs" };
        let message = format!("no edge leads to the {noun} {ports} of `{name}`");
        let help = match node.inputs.len() {
            1 => "lead an edge to it with `->`".to_owned(),
            _ => {
                format!("lead an edge to each input: `-> NODE.{}`, or `[x, y] -> NODE`", first.name)
            }
        };
        let error = Diagnostic::error("unconnected-input", message).at(node.node.span, "");
        self.is_cut_off[index] = true;
        self.blame(index, error.help(help));
    }
}

impl WiredNode {
    /// Whether the last input already stands for an edge.
    fn variadic_is_taken(&self) -> bool {
        self.inputs.last().is_some_and(|links| !links.is_empty())
    }
}

pub(super) fn pick(ports: &[PortSpec], port: &Port) -> Option<usize> {
    let picked = match port {
        Port::First => (!ports.is_empty()).then_some(0),
        Port::Named(name) => ports.iter().position(|spec| spec.name == *name),
        Port::Position(place) if *place < ports.len() => Some(*place),
        Port::Position(_) => ports.last().filter(|spec| spec.variadic).map(|_| ports.len() - 1),
    };
    picked.map(|port| if ports[port].variadic { ports.len() - 1 } else { port })
}

fn no_such_port(node: &WiredNode, end: &Endpoint, side: Side) -> Diagnostic {
    let (name, noun) = (&node.node.name, side.noun());
    let mut names: Vec<&str> = side.ports(node).iter().map(|spec| &*spec.name).collect();
    names.dedup();
    let error = |message| Diagnostic::error("unknown-port", message).at(end.span, "");
    let has = format!("`{name}` has {}: {}", counted(names.len(), noun), quoted(&names));
    match &end.port {
        Port::Named(port) if pick(side.other().ports(node), &end.port).is_some() => {
            let other = side.other().noun();
            let error = error(format!("`{port}` is an {other} of `{name}`, not an {noun}"));
            let error = error.help("an edge leads from an output to an input");
            if names.is_empty() { error } else { error.note(has) }
        }
        _ if names.is_empty() => error(format!("`{name}` has no {noun}s")).help(match side {
            Side::Input => "it can only start a chain; is the arrow the wrong way round?",
            Side::Output => "it can only end a chain; read the node before it instead",
        }),
        Port::Named(port) => {
            error(format!("`{name}` has no {noun} `{port}`")).note(has).suggest(port, names)
        }
        _ => error(format!("`{name}` has no {noun} left for this edge")).note(has),
    }
}

impl Side {
    fn noun(self) -> &'static str {
        if self == Side::Input { "input" } else { "output" }
    }

    fn other(self) -> Side {
        if self == Side::Input { Side::Output } else { Side::Input }
    }

    fn ports(self, node: &WiredNode) -> &[PortSpec] {
        if self == Side::Input { &node.signature.inputs } else { &node.signature.outputs }
    }

    fn grow(self, node: &mut WiredNode, spec: PortSpec) -> usize {
        let (specs, links) = match self {
            Side::Input => (&mut node.signature.inputs, &mut node.inputs),
            Side::Output => (&mut node.signature.outputs, &mut node.outputs),
        };
        specs.push(spec);
        links.push(Vec::new());
        specs.len() - 1
    }
}
