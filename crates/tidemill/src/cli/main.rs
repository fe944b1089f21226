//! The `tidemill` command.

mod actors;
mod check;
mod flags;
mod fmt;
mod outcome;
mod picture;
mod progress;
mod rerun;
mod run;
mod schedule;
mod signal;
mod timing;
mod watch;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use outcome::Outcome;
use tidemill::graph::Diagnostic;

/// Loading a large graph is mostly small allocations and the page faults behind them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Proves that a dataflow graph cannot deadlock and fits in known memory, then runs it.
#[derive(Parser)]
#[command(name = "tidemill", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object on standard output, also on failure
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check a graph, then run it
    Run(run::Arguments),
    /// Check a graph's types, rates, liveness and buffers, without running it
    Check(check::Input),
    #[command(flatten)]
    Timing(timing::Command),
    #[command(flatten)]
    Schedule(schedule::Command),
    #[command(flatten)]
    Picture(picture::Command),
    /// Print graphs in the standard layout
    Fmt(fmt::Arguments),
    /// List the actors, or show the manual page of one
    Actors(actors::Arguments),
}

fn main() -> ExitCode {
    let Cli { command, json } = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            let text = error.to_string();
            let cause: Vec<&str> =
                text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
            let message = cause.join(" ");
            return Outcome::of(Diagnostic::error("usage", message.trim_start_matches("error: ")))
                .deliver(true);
        }
        Err(mut error) => {
            if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidArg)
                && error.kind() == ErrorKind::UnknownArgument
                && Path::new(word).exists()
            {
                let tip = "quote a pattern to keep it from the shell: --set 'input=photos/*.jpg'";
                error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            }
            error.exit()
        }
    };
    let outcome = match command {
        Command::Run(arguments) => return run::run(&arguments, json),
        Command::Check(input) => check::check(&input, json),
        Command::Timing(command) => timing::run(command, json),
        Command::Schedule(command) => schedule::run(command, json),
        Command::Picture(command) => picture::run(command, json),
        Command::Fmt(arguments) => fmt::fmt(&arguments),
        Command::Actors(arguments) => actors::actors(&arguments),
    };
    outcome.deliver(json)
}
