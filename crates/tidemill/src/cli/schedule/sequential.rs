//! The kinds of schedule for one processor.

use std::collections::BTreeMap;

use serde_json::Value as Json;
use tidemill::analysis::schedule::{self, Schedule};
use tidemill::analysis::{BigUint, Proof, Watch};
use tidemill::graph::words::counted;
use tidemill::graph::{Diagnostic, Wiring};

use super::{Arguments, Errors, Kind, note_iterations, number};
use crate::outcome::Outcome;
use crate::watch;

pub(super) fn report(
    arguments: &Arguments,
    wiring: &Wiring,
    proof: &Proof,
    outcome: &mut Outcome,
) -> Result<(), Errors> {
    let watch = watch::terminal(None);
    let (search, objective): (fn(&_, &Watch) -> _, _) = match arguments.kind {
        Kind::MinBuffer => (schedule::min_buffer, "buffer"),
        Kind::SingleAppearance => (schedule::single_appearance, "buffer"),
        Kind::FewestActivations => (schedule::fewest_activations, "activations"),
        _ => {
            describe(&schedule::quasi_static(wiring, proof, &watch)?, wiring, outcome);
            let is_open = wiring.graph.params().count() + wiring.graph.flags().count() > 0;
            outcome.text += if is_open { ", for all parameter and flag values\n" } else { "\n" };
            return Ok(());
        }
    };
    let graph = arguments.csdf(wiring).map_err(|errors| {
        let hint = |error: Diagnostic| match error.code {
            "too-large" => error.note("`--kind quasi-static` takes counts of any size"),
            _ => error,
        };
        Vec::from_iter(errors.into_iter().map(hint))
    })?;
    let best = search(&graph, &watch).map_err(|error| vec![error])?;
    describe(&best.schedule, wiring, outcome);
    if objective != "buffer" {
        outcome.text += &format!("\n{objective}: {}", best.cost);
        outcome.json.insert(objective.into(), number(&best.cost));
    }
    outcome.text += &match (best.is_least(), watch.is_stopped()) {
        (true, _) => ", proved least\n".to_owned(),
        (false, false) => format!(", not proved least; at least {}\n", best.lower_bound),
        (false, true) => format!(", the best when stopped; at least {}\n", best.lower_bound),
    };
    outcome.json.insert("least".into(), best.is_least().into());
    outcome.json.insert("lower_bound".into(), number(&best.lower_bound));
    note_iterations(&graph, outcome);
    Ok(())
}

/// Leaves the line about the buffer open.
fn describe(schedule: &Schedule, wiring: &Wiring, outcome: &mut Outcome) {
    let mut peaks = BTreeMap::<usize, BigUint>::new();
    schedule.peaks.iter().for_each(|peak| *peaks.entry(peak.link).or_default() += &peak.tokens);
    let peaks = peaks.into_iter().map(|(link, tokens)| (wiring.link_name(link), number(tokens)));
    let (text, buffer) = (schedule.to_string(), schedule.buffer());
    outcome.text = format!("{text}\n\nbuffer: {}", counted(&buffer, "token"));
    outcome.json.insert("schedule".into(), text.into());
    outcome.json.insert("buffer".into(), number(buffer));
    outcome.json.insert("peaks".into(), Json::Object(peaks.collect()));
}
