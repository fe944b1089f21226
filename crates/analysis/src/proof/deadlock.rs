//! The diagnostic for a deadlock.

use std::collections::BTreeSet;

use num_traits::Zero;
use tidemill_graph::words::{abridged, counted, listed};
use tidemill_graph::{Diagnostic, Initial};

use super::places::label;
use crate::{Control, Cure, Guard, Iteration, Lowered, Net, Stuck, Want, Witness};

pub(super) fn explain(
    lowered: &Lowered<'_>,
    iteration: &Iteration,
    controls: &[Control],
    mut cycle: Vec<Stuck>,
    cure: Option<&Cure>,
    witness: &Witness,
) -> Diagnostic {
    let control = |stuck: &Stuck| controls.get(stuck.channel.checked_sub(lowered.links.len())?);
    let hop = |stuck: &Stuck| match control(stuck) {
        Some(control) => lowered.control_hop(&control.name, control.from, control.to),
        None => lowered.channel_hop(stuck.channel),
    };
    // Of a channel that is on the cycle twice, the wait for room comes first.
    let cured = cycle.iter().enumerate();
    let cured = cured.filter(|(_, stuck)| cure.is_some_and(|c| c.channel == stuck.channel));
    let first = cured.min_by_key(|(_, stuck)| stuck.want).map_or(0, |(place, _)| place);
    cycle.rotate_left(first);

    let (message, help) = match cure {
        Some(cure) => prescribe(lowered, cure),
        None if cycle.iter().all(|stuck| control(stuck).is_some()) => (
            "the actors of this loop wait for each other's values".to_owned(),
            "let a node that does not depend on the others set one of them".to_owned(),
        ),
        None => (
            "the actors of this loop wait for each other".to_owned(),
            "put initial tokens on an edge that lacks them, or raise a capacity".to_owned(),
        ),
    };
    let lacks = cycle.iter().map(|stuck| (hop(stuck), lack(lowered, stuck, control(stuck))));
    let mut error = label(Diagnostic::error("deadlock", message).help(help), lacks);
    let walk = lowered.walk(cycle.iter().map(|stuck| (hop(stuck), stuck.want == Want::Tokens)));
    error = error.note(format!("in {walk}, each actor waits for the one before it"));
    error.notes.extend(settings(&relevant(witness, &lowered.net, iteration, controls, &cycle)));
    if cure.is_some_and(|cure| !cure.is_complete) {
        error = error.note("the cure below frees this loop, but the graph may need more");
    }
    lowered.trace(&hop(&cycle[0]), error)
}

fn lack(lowered: &Lowered<'_>, stuck: &Stuck, control: Option<&Control>) -> String {
    let Stuck { actor, fired, want, has, needs, .. } = stuck;
    let (name, needs) = (lowered.net.name(*actor), counted(needs, "token"));
    let when = if fired.is_zero() {
        String::new()
    } else {
        format!("after {}, ", counted(fired, "firing"))
    };
    let has = if has.is_zero() { "none".to_owned() } else { has.to_string() };
    match (control, want) {
        (Some(control), _) => format!("{when}`{name}` waits for a value of `{}`", control.name),
        (_, Want::Tokens) => format!("{when}`{name}` waits for {needs} and has {has}"),
        (_, Want::Room) => format!("{when}`{name}` waits to give {needs} and has room for {has}"),
    }
}

/// The part of `witness` that the waits of `cycle` depend on.
fn relevant(
    witness: &Witness,
    net: &Net,
    iteration: &Iteration,
    controls: &[Control],
    cycle: &[Stuck],
) -> Witness {
    let (mut names, mut counts) = (BTreeSet::new(), Vec::new());
    for stuck in cycle {
        let Some(channel) = net.channels.get(stuck.channel) else {
            // The wait for a first value is the same whatever the period.
            if !stuck.fired.is_zero() {
                let Control { period, reads, .. } = &controls[stuck.channel - net.channels.len()];
                counts.extend([period.clone(), reads.clone()]);
            }
            continue;
        };
        names.extend(channel.produce.params().chain(channel.consume.params()));
        for &flag in net.guard(stuck.channel).into_iter().flat_map(Guard::flags) {
            let name = &net.flags[flag].name;
            names.insert(name);
            if witness.flags.get(name).is_some_and(|all| all.iter().any(|on| *on != all[0])) {
                let ends = [channel.from, channel.to];
                counts.extend(ends.map(|user| iteration.firings_per_value(user, flag)));
            }
        }
    }
    names.extend(counts.iter().flat_map(|count| count.params()));
    let mut witness = witness.clone();
    witness.params.retain(|name, _| names.contains(name));
    witness.flags.retain(|name, _| names.contains(name));
    witness
}

/// When the deadlock happens, unless it always does.
fn settings(Witness { params, flags }: &Witness) -> Option<String> {
    let params = params.iter().map(|(name, value)| format!("`{name}` is {value}"));
    let flags = flags.iter().map(|(name, values)| match &values[..] {
        [first, rest @ ..] if rest.iter().all(|on| on == first) => {
            format!("`{name}` stays {first}")
        }
        _ => format!("`{name}` is in turn {}", abridged(values, ", ")),
    });
    let settings = listed(params.chain(flags), "and");
    (!settings.is_empty()).then(|| format!("this happens when {settings}"))
}

/// What is lacking, and what to write.
fn prescribe(
    lowered: &Lowered<'_>,
    Cure { channel, tokens, capacity, .. }: &Cure,
) -> (String, String) {
    let (name, edge) = (lowered.channel_name(*channel), lowered.edge(*channel));
    let room = capacity.as_ref().map(|capacity| format!("capacity {capacity}"));
    let Some(tokens) = tokens else {
        let more = capacity.clone().unwrap_or_default() - edge.capacity.unwrap_or(0);
        let message = format!("`{name}` needs room for {}", counted(more, "more token"));
        return (message, format!("write `{}` on `{name}`", room.unwrap_or_default()));
    };
    let more = counted(tokens - edge.initial.count(), "more initial token");
    let help = match (&edge.initial, room) {
        // Only an edge from XML has a name of its own.
        (_, None) if edge.name.is_some() => {
            format!("write `initialTokens=\"{tokens}\"` on `{name}`")
        }
        (Initial::Zeros(_), None) => format!("write `tokens {tokens}` on `{name}`"),
        (Initial::Zeros(_), Some(room)) => format!("write `tokens {tokens} {room}` on `{name}`"),
        (Initial::Values(_), room) => {
            let room = room.map(|room| format!(", and write `{room}`")).unwrap_or_default();
            format!("give the `init` of `{name}` {}{room}", counted(tokens, "value"))
        }
    };
    (format!("this loop needs {more}"), help)
}
