//! From nodes to formulas, and from their circuit to an actor.

use std::sync::Arc;

use tidemill_expr::Name;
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

/// The formula of a node that has one.
pub(super) fn formula_of(node: &Node, graph: &BoundGraph) -> Formula {
    let inputs = &graph.scope.wiring.nodes[node.site].signature.inputs;
    let ports: Vec<Name> = inputs.iter().map(|port| port.name.clone()).collect();
    let expr = node.actor.formula.clone().expect("it has one");
    let names = expr.free_names().into_iter().map(|(name, _)| name);
    let parameters = names.filter(|name| !ports.contains(name)).collect();
    Formula { expr, ports, parameters }
}

/// `sites` has the node of the wiring for each member. A loop that no stream feeds is a source.
pub(super) fn actor(compiled: Compiled, sites: Vec<usize>, is_fed: bool) -> Actor {
    let (has_state, is_in_place) =
        (!compiled.circuit().delays.is_empty(), works_in_place(&compiled));
    let (may_fail, compiled) = (compiled.can_fail(), Arc::new(compiled));
    let start = move || Looped { runner: Runner::new(Arc::clone(&compiled)), sites: sites.clone() };
    let actor = match has_state {
        true if is_fed => Actor::with_state(start),
        true => Actor::with_state(start).extent(Extent::Endless),
        false if is_in_place => Actor::new(start).ignores_position().in_place(),
        false => Actor::new(start).ignores_position(),
    };
    Actor { may_fail, ..actor }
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
