//! A plan in words.

use std::fmt::Write;

use tidemill_graph::words::{abridged, counted};

use super::{Kind, Network, Stage};

/// Describes the `stages` that ran, given the time that each took and the room of each edge.
pub(crate) fn explain(network: &Network, stages: &[(Stage, f64)], room: &[u64]) -> String {
    let mut text = String::new();
    let mut homes = vec![0; network.nodes.len()];
    for (number, (stage, seconds)) in (1..).zip(stages) {
        stage.nodes.iter().for_each(|&node| homes[node] = number);
        let (head, overlap) = (&network.nodes[stage.nodes[0]], stage.overlap(network));
        let how = match &stage.sharing {
            None => "in order, on one thread at a time".to_owned(),
            Some(_) if !stage.is_fine => "on all threads, a token to a task".to_owned(),
            Some(sharing) => {
                let (round, name) = (counted(sharing.round[0], "firing"), &head.name);
                let again = (overlap > 0).then(|| format!(", each task redoing {overlap}"));
                format!(
                    "on all threads, in rounds of {round} of {name}{}",
                    again.unwrap_or_default()
                )
            }
        };
        let _ = writeln!(text, "stage {number}: {how}; busy {:.3} ms", seconds * 1e3);
        for lane in
            stage.nodes.chunk_by(|&one, &next| next == one + 1 && network.nodes[next].in_lane)
        {
            let node = &network.nodes[lane[0]];
            if node.outputs.first().is_some_and(|output| output.deferred) {
                continue;
            }
            let names = lane.iter().map(|&node| &network.nodes[node].label);
            let mut traits = Vec::new();
            traits.extend((stage.is_fine).then(|| format!("batches of {}", node.batch)));
            traits.extend(network.works_in_place(lane[0]).then(|| "in place".to_owned()));
            traits.extend((node.members.len() > 1).then(|| "one compiled loop".to_owned()));
            traits.extend(node.cycle.map(|_| "on a cycle".to_owned()));
            let windows = node.actor.windows.iter().filter(|&&window| window > 0);
            traits.extend(windows.map(|window| format!("window of {window}")));
            let sees = node.controls.iter().filter(|_| node.kind != Kind::Relay);
            traits.extend(sees.map(|control| format!("sees {}", control.name)));
            let traits = (!traits.is_empty()).then(|| format!(" ({})", traits.join(", ")));
            let _ = writeln!(text, "  {}{}", abridged(names, " -> "), traits.unwrap_or_default());
        }
    }
    for (edge, room) in network.edges.iter().zip(room) {
        let (from, Some(to)) = (homes[edge.from.0], edge.consumer().map(|to| homes[to])) else {
            continue;
        };
        if from != to {
            let (room, name, bound) = (counted(*room, "token"), &edge.name, edge.bound);
            let why =
                if edge.grows { "it may grow".into() } else { format!("the proof needs {bound}") };
            let _ = writeln!(text, "queue {name}: stage {from} to {to}, room for {room}; {why}");
        }
    }
    text
}
