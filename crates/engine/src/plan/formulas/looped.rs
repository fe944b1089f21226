//! From nodes to formulas, and from their circuit to an actor.

use std::sync::Arc;

use tidemill_expr::{Expr, ExprKind, Name};
use tidemill_formula::{Compiled, Frame, Runner};

use crate::builtin::map::{Formula, fire, frame, works_in_place};
use crate::plan::Node;
use crate::run::BoundGraph;
use crate::{Actor, Batch, Context, Extent, Outputs, Result, Worker};

/// What comes to each input of a node, if all are known to be numbers.
pub(super) fn input_frames(node: &Node, graph: &BoundGraph) -> Option<Vec<Frame>> {
    let ports = &graph.scope.wiring.nodes[node.site].signature.inputs;
    ports.iter().map(|port| frame(&port.ty)).collect()
}

/// The formula of a node that has one. Each edge into a variadic input becomes a name of its own.
pub(super) fn formula_of(node: &Node, graph: &BoundGraph) -> Formula {
    let inputs = &graph.scope.wiring.nodes[node.site].signature.inputs;
    let first_variadic = inputs.iter().position(|port| port.variadic).unwrap_or(inputs.len());
    let ports = inputs.iter().enumerate().map(|(at, port)| match at.checked_sub(first_variadic) {
        Some(edge) => format!("{}[{edge}]", port.name).into(),
        None => port.name.clone(),
    });
    let ports: Vec<Name> = ports.collect();
    let expr =
        name_edges(node.actor.formula.as_ref().expect("it has one"), &ports[first_variadic..]);
    let names = expr.free_names().into_iter().map(|(name, _)| name);
    let parameters = names.filter(|name| !ports.contains(name)).collect();
    Formula { expr, ports, parameters }
}

fn name_edges(expr: &Expr, edges: &[Name]) -> Expr {
    let written = matches!(*expr.kind, ExprKind::Index(..)).then(|| expr.to_string());
    match edges.iter().find(|edge| Some(&***edge) == written.as_deref()) {
        Some(edge) => Expr::new(ExprKind::Name(edge.clone()), expr.span),
        None => expr.with_children(expr.children().map(|child| name_edges(child, edges))),
    }
}

/// `sites` has the node of the wiring for each member. A loop that no stream feeds is a source.
pub(super) fn actor(compiled: Compiled, sites: Vec<usize>, is_fed: bool) -> Actor {
    let (has_state, is_in_place) =
        (!compiled.circuit().delays.is_empty(), works_in_place(&compiled));
    let compiled = Arc::new(compiled);
    let start = move || Looped { runner: Runner::new(Arc::clone(&compiled)), sites: sites.clone() };
    match has_state {
        true if is_fed => Actor::with_state(start),
        true => Actor::with_state(start).extent(Extent::Endless),
        false if is_in_place => Actor::new(start).ignores_position().in_place(),
        false => Actor::new(start).ignores_position(),
    }
}

struct Looped {
    runner: Runner,
    sites: Vec<usize>,
}

impl Worker for Looped {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        fire(&mut self.runner, &self.sites, cx, inputs)
    }

    fn pass(&mut self, twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
        self.runner.run_in_place(block);
        twins.iter_mut().for_each(|twin| twin.pass(&mut [], block));
    }
}
