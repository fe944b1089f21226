//! Remembers the results of value nodes, by a key that says all that they depend on.
//!
//! `run::recall` decides which results a run needs. This module keeps them.

mod entry;
mod key;
mod memo;
mod store;

use std::path::PathBuf;

pub(crate) use entry::{Entry, Warning};
pub(crate) use key::{Key, Recipe, key_of};
pub(crate) use memo::{Flight, Lookup, Memo};

/// Where an [`Engine`](crate::Engine) keeps the results of value nodes.
///
/// An actor with outputs is then taken to be a function of its arguments, its inputs, and the files
/// that it names or opens while it is made. One that is not must be
/// [added](crate::Registry::add) to its registry singly.
#[derive(Clone, Debug)]
pub struct Cache {
    /// Whether results stay in memory, until the room is needed for something else.
    pub in_memory: bool,
    /// A folder in which they outlive the process. Other processes may use it at the same time.
    pub folder: Option<PathBuf>,
    /// The most bytes to keep in that folder.
    pub folder_limit: u64,
}

/// In memory alone.
impl Default for Cache {
    fn default() -> Self {
        Cache { in_memory: true, folder: None, folder_limit: 10_000_000_000 }
    }
}
