//! Integer parameters whose whole range a proof cannot cover.

use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, IntegerParam, Rate, Wiring};

/// A library node's signature is known at the current values only, so none may depend on a
/// parameter that has others, unless its rates name that parameter.
pub(super) fn check_covered(wiring: &Wiring) -> Result<(), Diagnostic> {
    let varies = |name: &Name| wiring.graph.param(name).is_some_and(IntegerParam::varies);
    for wired in wiring.nodes.iter().filter(|wired| wired.role != tidemill_graph::Role::Value) {
        let ports = || wired.signature.inputs.iter().chain(&wired.signature.outputs);
        let is_covered = |name: &Name| {
            !varies(name) || ports().any(|port| port.rate.params().any(|named| named == name))
        };
        if let Some((name, span)) = wired.shaped_by.iter().find(|(name, _)| !is_covered(name)) {
            let message =
                format!("`{}` cannot be proved over the range of `{name}`", wired.node.name);
            let error = Diagnostic::error("unsupported", message)
                .at(*span, "this decides a rate or a type")
                .note(
                    "a range is covered if the argument is a product, like `2*p`, and only a rate",
                )
                .help(format!(
                    "make it a plain `param {name} = ...`, which is proved at its value"
                ));
            return Err(wired.node.trace(error));
        }
    }
    for (index, link) in wiring.links.iter().enumerate() {
        let (Some((produce, consume)), (output, input)) =
            (&link.edge.rates, wiring.link_ports(index))
        else {
            continue;
        };
        for (node, written, own) in [(link.from.0, produce, output), (link.to.0, consume, input)] {
            let (node, rate) = (&wiring.nodes[node].node, &own.rate);
            let power = |rate: &Rate, name: &Name| rate.params().filter(|p| *p == name).count();
            let differs = |name: &&Name| varies(name) && power(written, name) != power(rate, name);
            if let Some(name) = written.params().chain(rate.params()).find(differs) {
                let message = match power(rate, name) {
                    0 => format!("the rate of `{}` is {rate}, whatever `{name}` is", node.name),
                    _ => format!("the rate of `{}` is {rate}, which follows `{name}`", node.name),
                };
                let error = Diagnostic::error("wrong-rate", message)
                    .at(link.edge.span, format!("this says {written}"))
                    .help("a library actor brings its own rate: write that, or a plain `->`");
                return Err(node.trace(error));
            }
        }
    }
    Ok(())
}
