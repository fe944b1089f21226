//! The diagnostic for a deadlock.

use num_traits::Zero;
use tidemill_graph::words::counted;
use tidemill_graph::{Diagnostic, Initial};

use super::places::label;
use crate::{Cure, Lowered, Stuck, Want};

pub(super) fn explain(
    lowered: &Lowered<'_>,
    mut cycle: Vec<Stuck>,
    cure: Option<Cure>,
) -> Diagnostic {
    // Of a channel that is on the cycle twice, the wait for room comes first.
    let cured = cycle.iter().enumerate();
    let cured =
        cured.filter(|(_, stuck)| cure.as_ref().is_some_and(|c| c.channel == stuck.channel));
    let first = cured.min_by_key(|(_, stuck)| stuck.want).map_or(0, |(place, _)| place);
    cycle.rotate_left(first);

    let (message, help) = match &cure {
        Some(cure) => prescribe(lowered, cure),
        None => (
            "the actors of this loop wait for each other".to_owned(),
            "put initial tokens on an edge that lacks them, or raise a capacity".to_owned(),
        ),
    };
    let lacks =
        cycle.iter().map(|stuck| (lowered.channel_hop(stuck.channel), lack(lowered, stuck)));
    let mut error = label(Diagnostic::error("deadlock", message).help(help), lacks);
    let walk = lowered.walk(
        cycle.iter().map(|stuck| (lowered.channel_hop(stuck.channel), stuck.want == Want::Tokens)),
    );
    error = error.note(format!("in {walk}, each actor waits for the one before it"));
    if cure.is_some_and(|cure| !cure.is_complete) {
        error = error.note("the cure below frees this loop, but the graph may need more");
    }
    lowered.trace(&lowered.channel_hop(cycle[0].channel), error)
}

fn lack(lowered: &Lowered<'_>, Stuck { actor, fired, want, has, needs, .. }: &Stuck) -> String {
    let (name, needs) = (lowered.net.name(*actor), counted(needs, "token"));
    let when = if fired.is_zero() {
        String::new()
    } else {
        format!("after {}, ", counted(fired, "firing"))
    };
    let has = if has.is_zero() { "none".to_owned() } else { has.to_string() };
    match want {
        Want::Tokens => format!("{when}`{name}` waits for {needs} and has {has}"),
        Want::Room => format!("{when}`{name}` waits to give {needs} and has room for {has}"),
    }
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
        (Initial::Zeros(_), None) => format!("write `tokens {tokens}` on `{name}`"),
        (Initial::Zeros(_), Some(room)) => format!("write `tokens {tokens} {room}` on `{name}`"),
        (Initial::Values(_), room) => {
            let room = room.map(|room| format!(", and write `{room}`")).unwrap_or_default();
            format!("give the `init` of `{name}` {}{room}", counted(tokens, "value"))
        }
    };
    (format!("this loop needs {more}"), help)
}
