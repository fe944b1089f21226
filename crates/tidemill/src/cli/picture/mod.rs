//! The commands that give a graph another form.

mod convert;
mod diagram;
mod draw;
mod fault;

use std::path::Path;

use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Draw a graph, as SVG or for Graphviz
    Draw(draw::Arguments),
    /// Turn a .flow file into SDF3 XML, or the other way round
    Convert(convert::Arguments),
}

pub(crate) fn run(command: Command, _json: bool) -> Outcome {
    match command {
        Command::Draw(arguments) => draw::draw(&arguments),
        Command::Convert(arguments) => convert::convert(&arguments),
    }
}

/// The extension of a file that was asked for, in small letters.
fn extension(output: Option<&Path>) -> Option<String> {
    Some(output?.extension()?.to_string_lossy().to_lowercase())
}

/// What to call the graph in a file.
fn title(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Saves `text`, or prints it if no file was named.
fn emit(outcome: &mut Outcome, output: Option<&Path>, format: &str, text: String) {
    outcome.json.insert("format".into(), format.into());
    match output.filter(|path| path.as_os_str() != "-") {
        Some(path) => {
            let told = outcome.diagnostics.len();
            outcome.save(path, &text);
            let written = (outcome.diagnostics.len() == told).then(|| path.to_string_lossy());
            outcome.json.insert("written".into(), written.into());
        }
        None => {
            outcome.json.insert("text".into(), text.as_str().into());
            outcome.text = text;
        }
    }
}
