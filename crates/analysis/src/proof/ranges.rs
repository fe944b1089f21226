//! Integer parameters whose whole range a proof cannot cover.

use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, Wiring};

/// A library node's signature is known at the current values only, so none may depend on a
/// parameter that has others.
pub(super) fn check_covered(wiring: &Wiring) -> Result<(), Diagnostic> {
    let varies = |name: &Name| {
        wiring.graph.param(name).is_some_and(|param| param.range.start() < param.range.end())
    };
    for wired in wiring.nodes.iter().filter(|wired| wired.role != tidemill_graph::Role::Value) {
        if let Some((name, span)) = wired.shaped_by.iter().find(|(name, _)| varies(name)) {
            let message =
                format!("`{}` cannot be proved over the range of `{name}`", wired.node.name);
            let error = Diagnostic::error("unsupported", message)
                .at(*span, "this decides a rate or a type")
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
            if let Some(name) = written.params().find(|name| *written != own.rate && varies(name)) {
                let (node, rate) = (&wiring.nodes[node].node, &own.rate);
                let message =
                    format!("the rate of `{}` is {rate}, whatever `{name}` is", node.name);
                let error = Diagnostic::error("wrong-rate", message)
                    .at(link.edge.span, format!("this says {written}"))
                    .help("a library actor brings its own rate: write that, or a plain `->`");
                return Err(node.trace(error));
            }
        }
    }
    Ok(())
}
