//! Where a fault lies, in full. A diagnostic points at only the first few edges of a cycle.

use tidemill_expr::Name;

use crate::{Analysis, Fault, Lowered, Tie};

/// A step of a faulty cycle, or a faulty edge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Culprit {
    /// A link of the wiring.
    Link(usize),
    /// A flag or a parameter, with the node that sets it and one that uses it. The waits of
    /// hidden gates and rejoins are left out.
    Wait(Name, [usize; 2]),
}

pub(super) fn find(lowered: &Lowered<'_>, analysis: &Analysis) -> Vec<Culprit> {
    let link = |channel: usize| Some(Culprit::Link(lowered.links[channel].0));
    let wait = |name: &Name, from: usize, to: usize| {
        Some(Culprit::Wait(name.clone(), [lowered.nodes[from]?, lowered.nodes[to]?]))
    };
    match &analysis.fault {
        Some(Fault::Imbalance(cycle)) => {
            Vec::from_iter(cycle.iter().filter_map(|step| match step.tie {
                Tie::Channel(channel) => link(channel),
                Tie::Flag(flag, user) => {
                    let flag = &lowered.net.flags[flag];
                    wait(&flag.name, flag.modifier, user)
                }
            }))
        }
        Some(Fault::Deadlock { cycle, .. }) => Vec::from_iter(cycle.iter().filter_map(|stuck| {
            let Some(control) = stuck.channel.checked_sub(lowered.links.len()) else {
                return link(stuck.channel);
            };
            let control = &analysis.controls.as_ref()?[control];
            wait(&control.name, control.from, control.to)
        })),
        Some(Fault::UnsafePeriod(fault)) => Vec::from_iter(link(fault.channel)),
        Some(
            Fault::Idle { channel } | Fault::MixedPhases { channel } | Fault::HugeRate { channel },
        ) => Vec::from_iter(link(*channel)),
        Some(Fault::TooLarge { .. }) | None => Vec::new(),
    }
}
