use crate::outcome::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) fn run(command: Command, _json: bool) -> Outcome {
    match command {}
}
