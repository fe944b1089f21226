//! `tidemill check`, and the loading that `run` shares.

use std::path::PathBuf;

use serde_json::Value as Json;
use tidemill::engine::{Checked, Registry};

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Input {
    /// The graph: a .flow file
    file: PathBuf,
    /// Override a `param`; paths are relative to the working directory
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

impl Input {
    /// Loads and checks the graph. All diagnostics are in the outcome.
    pub(crate) fn check(&self, registry: &Registry) -> (Option<Checked>, Outcome) {
        let loaded = tidemill::lang::load(&self.file, &self.settings);
        let checked = loaded.graph.map(|graph| registry.check(&graph));
        let mut diagnostics = loaded.diagnostics;
        diagnostics.extend(checked.iter().flat_map(|checked| checked.diagnostics.iter().cloned()));
        (checked, Outcome { sources: loaded.sources, diagnostics, ..Outcome::default() })
    }
}

pub(crate) fn check(input: &Input, json: bool) -> Outcome {
    let (checked, mut outcome) = input.check(&tidemill::registry());
    match checked.and_then(|checked| checked.wiring.zip(checked.proof)) {
        Some((wiring, proof)) if json => outcome.json = proof.to_json(&wiring),
        Some((wiring, proof)) => outcome.text = proof.describe(&wiring),
        None => {
            let unreached = ["consistent", "period_safe", "live", "repetitions"];
            outcome.json = unreached.into_iter().map(|key| (key.to_owned(), Json::Null)).collect();
        }
    }
    outcome
}
