//! `tidemill throughput` and `tidemill buffers`.

mod buffers;
mod subject;
mod throughput;

use std::path::PathBuf;

use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Find the exact time per iteration, and the cycle that sets it
    Throughput(throughput::Arguments),
    /// Find the least buffer memory for each period
    Buffers(buffers::Arguments),
}

pub(crate) fn run(command: Command, json: bool) -> Outcome {
    match command {
        Command::Throughput(arguments) => throughput::run(&arguments),
        Command::Buffers(arguments) => buffers::run(&arguments, json),
    }
}

/// Reads the file name of a `--plot`.
pub(crate) fn svg(text: &str) -> Result<PathBuf, &'static str> {
    let is_svg = text.to_ascii_lowercase().ends_with(".svg");
    is_svg.then(|| text.into()).ok_or("the plot is SVG, so its name must end in .svg")
}
