//! `--kind slots`.

use serde_json::{Map, Value as Json, json};
use tidemill::analysis::schedule::{ClosedForms, Slot, activities, closed_forms, slots};
use tidemill::draw::{Bar, Gantt, Row};
use tidemill::graph::Wiring;
use tidemill::graph::words::{counted, listed};

use super::{Arguments, Errors, note_iterations};
use crate::outcome::Outcome;
use crate::watch;

pub(super) fn report(
    arguments: &Arguments,
    wiring: &Wiring,
    outcome: &mut Outcome,
) -> Result<(), Errors> {
    let graph = arguments.csdf(wiring)?;
    let slots = slots(&graph).map_err(|error| vec![error])?;
    let shown = (0..graph.actors.len()).filter(|&actor| graph.actors[actor].node.is_some());
    let shown = Vec::from_iter(shown.map(|actor| (actor, graph.actors[actor].name.to_string())));
    let by_name = |value: &dyn Fn(usize) -> Json| {
        Map::from_iter(shown.iter().map(|(actor, name)| (name.clone(), value(*actor))))
    };
    let numbers = by_name(&|actor| slots[actor].iter().map(|slot| slot.number).collect());
    let sequences = by_name(&|actor| activities(&slots[actor]).to_string().into());
    let last = slots.iter().flatten().map(|slot| slot.number).fold(0, u64::max);
    outcome.text = format!("{}: E idle, F firing, Φ dummy\n", counted(last, "slot"));
    outcome.text += &table(&sequences);
    note_iterations(&graph, outcome);

    let has_flags = wiring.graph.flags().count() > 0;
    let mut forms = sequences.clone();
    if has_flags || wiring.graph.params().count() > 0 {
        let found = closed_forms(wiring, &watch::terminal(None));
        let form = |actor: usize| Some(found.as_ref()?.forms[actor].as_ref()?.to_string());
        forms = by_name(&|actor| form(actor).into());
        if let Some(ClosedForms { ranges, .. }) = &found {
            let scope = ranges.iter().map(|(name, range)| format!("{name} in {range:?}"));
            let scope = scope.chain(has_flags.then(|| "all flag values".to_owned()));
            outcome.text += &format!("\nclosed forms, checked for {}\n", listed(scope, "and"));
            outcome.text += &table(&forms);
            let ends =
                ranges.iter().map(|(name, it)| (name.to_string(), json!([it.start(), it.end()])));
            outcome.json.insert("checked".into(), Json::Object(ends.collect()));
        }
    }
    for (key, value) in [("slots", numbers), ("sequences", sequences), ("closed_forms", forms)] {
        outcome.json.insert(key.into(), value.into());
    }
    arguments.plot(&graph, outcome, || {
        let row = |(actor, name): &(usize, String)| {
            let bar = |(firing, slot): (usize, &Slot)| Bar {
                start: slot.number as f64 - 0.5,
                end: slot.number as f64 + 0.5,
                label: (firing + 1).to_string(),
                group: *actor,
                hollow: slot.is_dummy,
            };
            Row { label: name.clone(), bars: slots[*actor].iter().enumerate().map(bar).collect() }
        };
        let title = format!("As soon as possible: {}", counted(last, "slot"));
        Gantt {
            title,
            x_label: "slot".into(),
            rows: shown.iter().map(row).collect(),
            groups: Vec::new(),
        }
    });
    Ok(())
}

fn table(texts: &Map<String, Json>) -> String {
    let width = texts.keys().map(|name| name.chars().count() + 1).fold(0, usize::max);
    let line = |(name, text): (&String, &Json)| {
        format!("  {:width$} {}\n", format!("{name}:"), text.as_str().unwrap_or("none found"))
    };
    texts.iter().map(line).collect()
}
