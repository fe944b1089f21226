//! What a command has to say, and how it is said.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use serde_json::{Map, Value as Json, json};
use tidemill::engine::write_whole;
use tidemill::graph::{Diagnostic, Source, Sources};

/// A command's results. Its exit status follows from its diagnostics.
#[derive(Default)]
pub(crate) struct Outcome {
    /// For standard output.
    pub(crate) text: String,
    /// For standard output, with `--json`.
    pub(crate) json: Map<String, Json>,
    pub(crate) sources: Sources,
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The last line on standard error.
    pub(crate) summary: Option<String>,
}

impl Outcome {
    pub(crate) fn of(diagnostic: Diagnostic) -> Self {
        Outcome { diagnostics: vec![diagnostic], ..Outcome::default() }
    }

    /// Writes a file whole or not at all, and never over one of the sources. `-` stands for
    /// standard output. A failure becomes a diagnostic.
    pub(crate) fn save(&mut self, path: &Path, text: &str) {
        if path.as_os_str() == "-" {
            self.text += text;
            return;
        }
        let refusal = |cause: &dyn std::fmt::Display| {
            Diagnostic::error("output", format!("cannot write `{}`: {cause}", path.display()))
        };
        let real = path.canonicalize().ok();
        let is_this = |source: &Source| source.path.canonicalize().ok() == real;
        if real.is_some() && self.sources.iter().any(is_this) {
            let error = refusal(&"the graph was read from it");
            self.diagnostics.push(error.help("choose another name for the output"));
        } else if let Err(cause) = write_whole(path, |file| Ok(file.write_all(text.as_bytes())?)) {
            self.diagnostics.push(refusal(&cause));
        }
    }

    pub(crate) fn deliver(mut self, json: bool) -> ExitCode {
        if json {
            let diagnostics =
                self.diagnostics.iter().map(|diagnostic| self.to_json(diagnostic)).collect();
            self.json.insert("diagnostics".into(), diagnostics);
            self.text = format!("{}\n", Json::Object(std::mem::take(&mut self.json)));
        }
        let mut out = io::stdout().lock();
        match out.write_all(self.text.as_bytes()).and_then(|()| out.flush()) {
            // A reader such as `head` has had all it wants.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                self.diagnostics
                    .push(Diagnostic::error("output", format!("cannot write the result: {error}")));
            }
            _ => {}
        }
        // With standard error closed there is nowhere left to complain.
        let _ = self.explain();
        let mut errors = self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        match errors.next().map(|error| error.code) {
            None => ExitCode::SUCCESS,
            Some("usage" | "bad-setting") => ExitCode::from(2),
            Some(_) => ExitCode::FAILURE,
        }
    }

    fn explain(&self) -> io::Result<()> {
        let colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        let mut out = anstream::stderr().lock();
        let mut shown = HashSet::new();
        for diagnostic in &self.diagnostics {
            // A folder of bad files needs the reader's line only once.
            let place = diagnostic.labels.first().map(|label| label.span);
            if diagnostic.code == "unreadable" && !shown.insert(place) {
                let brief = Diagnostic { labels: Vec::new(), ..diagnostic.clone() };
                writeln!(out, "{}", brief.render(&self.sources, colour).trim_end())?;
            } else {
                writeln!(out, "{}\n", diagnostic.render(&self.sources, colour).trim_end())?;
            }
        }
        self.summary.iter().try_for_each(|summary| writeln!(out, "{summary}"))
    }

    fn to_json(&self, diagnostic: &Diagnostic) -> Json {
        let span = diagnostic.labels.first().map(|label| label.span);
        let (line, column) = span.and_then(|span| self.sources.position(span)).unzip();
        let file = span.and_then(|span| self.sources.get(span.file));
        json!({
            "severity": if diagnostic.is_error() { "error" } else { "warning" },
            "code": diagnostic.code,
            "message": diagnostic.message,
            "file": file.map(|file| file.path.to_string_lossy()),
            "line": line,
            "column": column,
            "notes": diagnostic.notes,
            "help": diagnostic.help,
        })
    }
}
