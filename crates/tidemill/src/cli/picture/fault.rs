//! Marking in a drawing what the prover objects to.

use tidemill::analysis::{Fault, Lowered, Tie, analyse};
use tidemill::draw::{Arrow, Colour, Diagram, Label};
use tidemill::graph::Wiring;

/// Marks the fault of a rejected graph, whose links are the first arrows of `diagram`.
///
/// Diagnostics point at only the first few edges of a cycle, and the passes of a `for` share their
/// places, so this asks the analysis itself.
pub(super) fn mark(diagram: &mut Diagram, wiring: &Wiring) {
    let Ok(lowered) = Lowered::new(wiring) else { return };
    let analysis = analyse(&lowered.net);
    let of_channel = |channel: usize| Part::Link(lowered.links[channel].0);
    let parts = match analysis.fault {
        Some(Fault::Imbalance(cycle)) => Vec::from_iter(cycle.iter().map(|step| match step.tie {
            Tie::Channel(channel) => of_channel(channel),
            Tie::Flag(flag, user) => {
                let flag = &lowered.net.flags()[flag];
                Part::Wait(&flag.name, [flag.modifier, user])
            }
        })),
        Some(Fault::Deadlock { cycle, .. }) => Vec::from_iter(cycle.iter().map(|stuck| {
            let control = stuck.channel.checked_sub(lowered.links.len());
            match control.zip(analysis.controls.as_ref()).map(|(index, all)| &all[index]) {
                Some(control) => Part::Wait(&control.name, [control.from, control.to]),
                None => of_channel(stuck.channel),
            }
        })),
        Some(Fault::UnsafePeriod(fault)) => vec![of_channel(fault.channel)],
        Some(
            Fault::Idle { channel } | Fault::MixedPhases { channel } | Fault::HugeRate { channel },
        ) => {
            vec![of_channel(channel)]
        }
        _ => Vec::new(),
    };
    for part in parts {
        let index = match part {
            Part::Link(link) => link,
            Part::Wait(name, actors) => {
                // A hidden gate has no box for an arrow to end at.
                let [Some(from), Some(to)] = actors.map(|actor| lowered.nodes[actor]) else {
                    continue;
                };
                let (labels, hint) =
                    (vec![Label(name.into(), Colour::RED)], format!("the values of {name}"));
                diagram.arrows.push(Arrow {
                    from,
                    to,
                    labels,
                    dashed: true,
                    hint,
                    ..Arrow::default()
                });
                diagram.arrows.len() - 1
            }
        };
        let arrow = &mut diagram.arrows[index];
        arrow.marked = true;
        [arrow.from, arrow.to].into_iter().for_each(|node| diagram.blocks[node].marked = true);
    }
}

/// A step of a faulty cycle.
enum Part<'a> {
    Link(usize),
    /// From the actor that sets a flag or a parameter to one that uses it.
    Wait(&'a str, [usize; 2]),
}
