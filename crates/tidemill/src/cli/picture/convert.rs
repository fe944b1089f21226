//! `tidemill convert`.

use std::path::PathBuf;

use tidemill::analysis::Lowered;
use tidemill::graph::{Diagnostic, Wiring, words};
use tidemill::lang::{self, Converted};

use super::{emit, extension, title};
use crate::check::Input;
use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The .xml or .flow file to write [default: the other format, on standard output]
    out: Option<PathBuf>,
    /// The same as OUT
    #[arg(long, short, value_name = "OUT", conflicts_with = "out")]
    output: Option<PathBuf>,
}

pub(crate) fn convert(Arguments { input, out, output }: &Arguments) -> Outcome {
    let output = out.as_deref().or(output.as_deref());
    let asked = extension(output);
    if let Some(other) = asked.as_deref().filter(|asked| !["xml", "flow"].contains(asked)) {
        let error = Diagnostic::error("usage", format!("cannot convert a graph to `.{other}`"));
        return Outcome::of(
            error.help("name a .xml or .flow file; `tidemill draw` makes pictures"),
        );
    }
    let (wiring, mut outcome) = input.wire(&tidemill::registry());
    let Some(wiring) = wiring else { return outcome };
    let is_xml = outcome.sources.iter().take(1).any(|main| lang::is_xml(&main.path, &main.text));
    let format = asked.as_deref().unwrap_or(if is_xml { "flow" } else { "xml" });
    let Converted { text, diagnostics } = match format {
        "xml" => lang::to_xml(&wiring, &title(&input.file)),
        _ if is_xml => lang::to_flow(&wiring),
        _ => {
            let error = Diagnostic::error("usage", "this graph is a .flow file already");
            return Outcome::of(error.help("name a .xml file; `tidemill fmt` tidies a .flow file"));
        }
    };
    outcome.diagnostics.extend(diagnostics);
    if let Some(text) = text {
        outcome.diagnostics.extend(shorter_iteration(&wiring));
        emit(&mut outcome, output, format, text);
    }
    outcome
}

/// The warning that fixing the parameters has given the counts a common factor.
fn shorter_iteration(wiring: &Wiring) -> Option<Diagnostic> {
    let mut params = wiring.graph.params().peekable();
    params.peek()?;
    let lowered = Lowered::new(wiring).ok()?;
    let (net, (iteration, _)) = (&lowered.net, lowered.solve().ok()?);
    let repeats = iteration.repeats(&net.values());
    let (_, times) = repeats.first_key_value()?;
    let counted = Vec::from_iter(iteration.cycles.iter().flat_map(|cycles| cycles.params()));
    let param = params.find(|param| counted.contains(&&param.name))?;
    let message = format!("one iteration here is {times} iterations of the XML");
    let parts = repeats.iter().map(|(&actor, n)| format!("{n} for that of `{}`", net.name(actor)));
    let parts = words::abridged(parts, ", ");
    let warning = Diagnostic::warning("converted", message)
        .at(param.span, "at this value, the counts of firings have a common factor")
        .note(format!("each connected part has its own factor: {parts}"))
        .help("multiply the XML's period by it to compare the two");
    Some(warning)
}
