//! `tidemill check`, and the loading that the other commands share.

use std::path::PathBuf;

use serde_json::Value as Json;
use tidemill::analysis::{Proof, check_watched};
use tidemill::engine::Registry;
use tidemill::graph::{Diagnostic, Wiring};
use tidemill::lang::{Disk, Files, Loaded};

use crate::outcome::Outcome;
use crate::watch;

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The graph: a .flow file, or SDF3 .xml
    pub(crate) file: PathBuf,
    /// Override a `param`; paths are relative to the working directory
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// Wires a graph, and gives no verdict. All diagnostics are in the outcome.
pub(crate) fn wire(loaded: &Loaded, registry: &Registry) -> (Option<Wiring>, Outcome) {
    let (wiring, found) =
        loaded.graph.as_ref().map(|graph| registry.wire(graph)).unwrap_or_default();
    let diagnostics = [&loaded.diagnostics[..], &found].concat();
    (wiring, Outcome { sources: loaded.sources.clone(), diagnostics, ..Outcome::default() })
}

impl Input {
    pub(crate) fn load_with(&self, imports: &dyn Files) -> Loaded {
        tidemill::lang::load_from(&self.file, &self.settings, imports)
    }

    /// Loads and [wires](wire) the graph.
    pub(crate) fn wire(&self, registry: &Registry) -> (Option<Wiring>, Outcome) {
        // The process ends with its command, sooner than a large graph can be freed.
        wire(&std::mem::ManuallyDrop::new(self.load_with(&Disk)), registry)
    }

    /// Loads, wires and proves the graph, with its progress shown.
    pub(crate) fn prove(&self) -> (Option<(Wiring, Proof)>, Outcome) {
        let (wiring, mut outcome) = self.wire(&tidemill::registry());
        let Some(wiring) = wiring else { return (None, outcome) };
        let watch = watch::terminal(None);
        let proof = check_watched(&wiring, &watch);
        outcome.diagnostics.extend(proof.diagnostics.iter().cloned());
        if watch.is_stopped() {
            // A script must not take a check that was cut short for one that passed.
            outcome.diagnostics.push(Diagnostic::error("interrupted", "the check was stopped"));
        }
        (Some((wiring, proof)), outcome)
    }
}

pub(crate) fn check(input: &Input, json: bool) -> Outcome {
    let (proved, mut outcome) = input.prove();
    match proved {
        Some((wiring, proof)) if json => outcome.json = proof.to_json(&wiring),
        Some((wiring, proof)) => outcome.text = proof.describe(&wiring) + "\n",
        None => {
            let unreached = ["consistent", "period_safe", "live", "repetitions"];
            outcome.json = unreached.into_iter().map(|key| (key.to_owned(), Json::Null)).collect();
        }
    }
    outcome
}
