//! `tidemill fmt`.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value as Json};
use tidemill::engine::write_whole;
use tidemill::graph::Diagnostic;

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The .flow files, or - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Rewrite the files instead of printing them
    #[arg(long, short)]
    write: bool,
    /// Print nothing, but fail if a file is not in the standard layout
    #[arg(long, conflicts_with = "write")]
    check: bool,
}

pub(crate) fn fmt(arguments: &Arguments) -> Outcome {
    let mut outcome = Outcome::default();
    let mut texts = Map::new();
    for path in &arguments.files {
        match fmt_file(arguments, path, &mut outcome) {
            Ok(Some(text)) => {
                outcome.text += &text;
                texts.insert(path.to_string_lossy().into(), text.into());
            }
            Ok(None) => {}
            Err(diagnostics) => outcome.diagnostics.extend(diagnostics),
        }
    }
    outcome.json.insert("formatted".into(), Json::Object(texts));
    outcome
}

/// Returns the text to print, if any.
fn fmt_file(
    arguments: &Arguments,
    path: &Path,
    outcome: &mut Outcome,
) -> Result<Option<String>, Vec<Diagnostic>> {
    let fail = |code, message| vec![Diagnostic::error(code, message)];
    let (is_stdin, name) = (path.as_os_str() == "-", path.display());
    let text =
        if is_stdin { io::read_to_string(io::stdin()) } else { tidemill::lang::read_source(path) };
    let text = text.map_err(|error| fail("no-input", format!("cannot read `{name}`: {error}")))?;
    let file = outcome.sources.add(path, text.as_str());
    let formatted = tidemill::lang::format(&text).map_err(|mut diagnostics| {
        let labels = diagnostics.iter_mut().flat_map(|diagnostic| &mut diagnostic.labels);
        labels.for_each(|label| label.span.file = file);
        diagnostics
    })?;
    if !arguments.check && (is_stdin || !arguments.write) {
        return Ok(Some(formatted));
    }
    if formatted == text {
        return Ok(None);
    }
    if arguments.check {
        let error =
            Diagnostic::error("unformatted", format!("`{name}` is not in the standard layout"));
        return Err(vec![error.help("`tidemill fmt --write` rewrites it")]);
    }
    let real = path.canonicalize().map_err(Into::into);
    let written =
        real.and_then(|real| write_whole(&real, |file| Ok(file.write_all(formatted.as_bytes())?)));
    written
        .map(|()| None)
        .map_err(|error| fail("output", format!("cannot write `{name}`: {error}")))
}
