//! The diagnostic for rates that do not balance.

use num_bigint::BigUint;
use num_traits::One;
use tidemill_graph::{Diagnostic, Rate};

use super::streams::{MOST_LABELS, Streams};
use crate::Step;
use crate::count::reduced;

pub(super) fn explain(streams: &Streams<'_>, mut cycle: Vec<Step>) -> Diagnostic {
    start_at_suspect(&mut cycle);
    let suspect = cycle[0].channel;
    let message = format!("the rates of `{}` do not balance", streams.edge_name(suspect));
    let rates = cycle.iter().map(|step| (step.channel, streams.rates(step.channel)));
    let mut error = streams.label(Diagnostic::error("inconsistent", message), rates);

    let walk = streams.walk(cycle.iter().map(|step| (step.channel, step.forward)));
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
        let channel = &streams.net.channels[step.channel];
        let counted = if step.forward { [&step.near, &step.far] } else { [&step.far, &step.near] };
        let written = [&channel.produce, &channel.consume].map(Rate::as_constant);
        written.into_iter().zip(counted).any(|(rate, n)| rate.is_none_or(|rate| *n != rate.into()))
    };
    if cycle.iter().any(shows_phases) {
        error = error.note("an actor with phases counts the tokens of one whole cycle of them");
    }
    let unit = if shows_phases(&cycle[0]) { ", over whole cycles of phases" } else { "" };
    let help = match ratio(&cycle[1..]) {
        _ if cycle.len() == 1 => "an edge back to its own node must take what it gives".to_owned(),
        (takes, gives) => {
            format!("to agree with the other edges, this one needs the ratio {gives}:{takes}{unit}")
        }
    };
    streams.trace(suspect, error.help(help))
}

/// Turns the cycle to start forward over its likeliest culprit: the last edge written that
/// changes the rate.
fn start_at_suspect(cycle: &mut [Step]) {
    let suspicion =
        |place: &usize| (cycle[*place].near != cycle[*place].far, cycle[*place].channel);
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
fn ratio(steps: &[Step]) -> (BigUint, BigUint) {
    let start = (BigUint::one(), BigUint::one());
    steps.iter().fold(start, |(near, far), step| reduced(near * &step.near, far * &step.far))
}

/// `2 * 3 = 6`.
fn product<'a>(factors: impl Iterator<Item = &'a BigUint> + Clone) -> String {
    let written: Vec<String> = factors.clone().map(BigUint::to_string).collect();
    match &written[..] {
        [only] => only.clone(),
        _ => format!("{} = {}", written.join(" * "), factors.product::<BigUint>()),
    }
}
