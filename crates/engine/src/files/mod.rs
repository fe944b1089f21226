//! The rules that keep users' files safe.

mod claims;
mod input;
mod output;
mod pattern;

pub(crate) use claims::{Claim, Claims};
pub use input::{InputFile, InputFiles, InputPaths};
pub use output::Destination;
pub use output::write_whole;
use tidemill_expr::FilePath;

/// A pattern is quoted to keep it from the shell, which then leaves its `~` alone too.
fn expand_home(path: FilePath) -> FilePath {
    match path.written.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => FilePath::new("", home.join(rest)),
        None => path,
    }
}
