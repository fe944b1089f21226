//! The rules that keep users' files safe.

mod claims;
mod input;
mod output;
mod pattern;

pub(crate) use claims::{Claim, Claims};
pub use input::{InputFile, InputFiles, InputPaths};
pub use output::Destination;
pub use output::write_whole;
