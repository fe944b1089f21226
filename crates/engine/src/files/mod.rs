//! The rules that keep users' files safe.

mod append;
mod claims;
mod input;
mod live;
mod output;
mod pattern;
mod state;
mod stream;
mod watched;

pub use append::{GrowingFile, StreamDestination};
pub(crate) use claims::{Claim, Claims};
pub use input::{InputFile, InputFiles, InputPaths};
pub(crate) use live::Pipes;
pub use live::{Arrived, LiveInput, LiveReader};
pub use output::{Destination, write_whole};
pub(crate) use state::{Reads, Sighting, Stamp, digest};
pub use stream::{Input, InputPath, Opener, StoredInput};
use tidemill_expr::FilePath;
pub use watched::Watched;

/// A pattern is quoted to keep it from the shell, which then leaves its `~` alone too.
fn expand_home(path: FilePath) -> FilePath {
    match path.written.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => FilePath::new("", home.join(rest)),
        None => path,
    }
}
