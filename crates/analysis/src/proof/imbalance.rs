//! The diagnostic for rates that do not balance.

use tidemill_graph::{Diagnostic, Rate};

use super::places::{Hop, MOST_LABELS, label};
use crate::{Lowered, Step, Term, Tie};

pub(super) fn explain(lowered: &Lowered<'_>, mut cycle: Vec<Step>) -> Diagnostic {
    start_at_suspect(&mut cycle);
    let net = &lowered.net;
    let message = match cycle[0].tie {
        Tie::Channel(channel) => {
            format!("the rates of `{}` do not balance", lowered.channel_name(channel))
        }
        Tie::Flag(flag, _) => {
            format!("the values of `{}` do not balance with its users", net.flags[flag].name)
        }
    };
    let rates = cycle.iter().map(|step| (hop(lowered, step), rates(lowered, step)));
    let mut error = label(Diagnostic::error("inconsistent", message), rates);

    let walk = lowered.walk(cycle.iter().map(|step| (hop(lowered, step), step.forward)));
    let (near, far) = if cycle.len() <= MOST_LABELS {
        (product(cycle.iter().map(|step| &step.near)), product(cycle.iter().map(|step| &step.far)))
    } else {
        let (near, far) = ratio(&cycle);
        (near.to_string(), format!("{far}, once common factors are cancelled"))
    };
    error = error
        .note(format!(
            "around {walk}, these products must be equal:\n\
             the rates where each step starts: {near}\n\
             the rates where each step ends:   {far}"
        ))
        .note("as they are not, tokens would pile up without limit, or run out");

    let shows_phases = |step: &Step| {
        let Tie::Channel(channel) = step.tie else { return false };
        let channel = &net.channels[channel];
        let counted = if step.forward { [&step.near, &step.far] } else { [&step.far, &step.near] };
        let mut ends = [&channel.produce, &channel.consume].into_iter().zip(counted);
        ends.any(|(rate, counted)| !matches!(rate, Rate::Fixed(rate) if Term::of(rate) == *counted))
    };
    if cycle.iter().any(shows_phases) {
        error = error.note("an actor with phases counts the tokens of one whole cycle of them");
    }
    let unit = if shows_phases(&cycle[0]) { ", over whole cycles of phases" } else { "" };
    let help = match (cycle[0].tie, ratio(&cycle[1..])) {
        (Tie::Flag(flag, _), _) => {
            let (near, far) = ratio(&cycle);
            match (&net.flags[flag].period * &near).over(&far) {
                (period, below) if below.is_one() => format!("write `every {period}` on this flag"),
                _ => "this flag cannot change often enough: give the others longer periods".into(),
            }
        }
        _ if cycle.len() == 1 => "an edge back to its own node must take what it gives".to_owned(),
        (_, (takes, gives)) => {
            format!("to agree with the other edges, this one needs the ratio {gives}:{takes}{unit}")
        }
    };
    lowered.trace(&hop(lowered, &cycle[0]), error.help(help))
}

fn hop(lowered: &Lowered<'_>, step: &Step) -> Hop {
    match step.tie {
        Tie::Channel(channel) => lowered.channel_hop(channel),
        Tie::Flag(flag, user) => {
            let flag = &lowered.net.flags[flag];
            lowered.control_hop(&flag.name, flag.modifier, user)
        }
    }
}

fn rates(lowered: &Lowered<'_>, step: &Step) -> String {
    match step.tie {
        Tie::Channel(channel) => lowered.rates(channel),
        Tie::Flag(_, user) => {
            format!("one value for each local iteration of `{}`", lowered.net.name(user))
        }
    }
}

/// Turns the cycle to start forward over its likeliest culprit: the last edge written that
/// changes the rate.
fn start_at_suspect(cycle: &mut [Step]) {
    let suspicion = |place: &usize| (cycle[*place].near != cycle[*place].far, cycle[*place].tie);
    cycle.rotate_left((0..cycle.len()).max_by_key(suspicion).unwrap_or(0));
    if !cycle[0].forward {
        cycle[1..].reverse();
        for step in cycle {
            step.forward = !step.forward;
            std::mem::swap(&mut step.near, &mut step.far);
        }
    }
}

/// The products of the near and of the far rates, in lowest terms.
fn ratio(steps: &[Step]) -> (Term, Term) {
    let start = (Term::one(), Term::one());
    steps.iter().fold(start, |(near, far), step| (&near * &step.near).over(&(&far * &step.far)))
}

/// `2 * 3 = 6`.
fn product<'a>(factors: impl Iterator<Item = &'a Term> + Clone) -> String {
    let written: Vec<String> = factors.clone().map(Term::to_string).collect();
    match &written[..] {
        [only] => only.clone(),
        _ => format!("{} = {}", written.join(" * "), factors.fold(Term::one(), |a, b| &a * b)),
    }
}
