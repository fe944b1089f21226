//! Groups the image filters of a stage into passes.

use tidemill_graph::Wiring;

use super::{Network, Stage, Target};

/// An image stays deferred when all who read it do so by rows and in one and the same pass. Any
/// other is made whole at once, so that no row is computed twice.
pub(super) fn choose(network: &mut Network, stages: &[Stage], wiring: &Wiring) {
    for stage in stages.iter().filter(|stage| !stage.is_fine && stage.sharing.is_some()) {
        // For each node, the one that makes its rows.
        let mut passes = stage.nodes.clone();
        for (place, &at) in stage.nodes.iter().enumerate().rev() {
            let node = &network.nodes[at];
            let mut readers = node.leaving().map(|edge| {
                let Target::Input(to, input) = network.edges[edge].to else { return None };
                let later = stage.place(to).filter(|&later| later > place)?;
                let port = wiring.nodes[network.nodes[to].site].signature.inputs.get(input)?;
                port.by_rows.then_some(passes[later])
            });
            let first = readers.next().flatten();
            let shared = first.filter(|_| readers.all(move |other| other == first));
            drop(readers);
            if let Some(pass) =
                shared.filter(|_| node.outputs.len() == 1 && !node.inputs.is_empty())
            {
                let (name, label) = (&node.name, &network.nodes[pass].label);
                if label.len() < 200 {
                    network.nodes[pass].label = format!("{name} + {label}").into();
                }
                network.nodes[at].outputs[0].deferred = true;
                passes[place] = pass;
            }
        }
    }
}
