//! `tidemill draw`.

use std::path::PathBuf;

use tidemill::graph::Diagnostic;

use super::diagram::diagram;
use super::{emit, extension, title};
use crate::check::Input;
use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The .svg or .dot file to write [default: standard output]
    #[arg(long, short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// What to write [default: as OUT's extension says, or else svg]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A finished picture
    Svg,
    /// For Graphviz to lay out
    Dot,
}

pub(crate) fn draw(Arguments { input, output, format }: &Arguments) -> Outcome {
    let output = output.as_deref();
    let format = match (format, extension(output).as_deref()) {
        (Some(format), _) => *format,
        (None, None | Some("svg")) => Format::Svg,
        (None, Some("dot" | "gv")) => Format::Dot,
        (None, Some(other)) => {
            let error = Diagnostic::error("usage", format!("cannot draw a graph as `.{other}`"));
            return Outcome::of(error.help("name a .svg or .dot file, or give `--format`"));
        }
    };
    let (proved, mut outcome) = input.prove();
    let Some((wiring, proof)) = proved else { return outcome };
    let diagram = diagram(title(&input.file), &wiring, &proof);
    match format {
        Format::Dot => emit(&mut outcome, output, "dot", diagram.to_dot()),
        Format::Svg => match diagram.picture() {
            Ok(picture) => emit(&mut outcome, output, "svg", picture.to_svg()),
            Err(cause) => {
                let message = format!("this graph is too large to lay out: {cause}");
                let help = "`--format dot` has no limit, and Graphviz's `sfdp` draws large graphs";
                outcome.diagnostics.push(Diagnostic::error("limit", message).help(help));
            }
        },
    }
    outcome
}
