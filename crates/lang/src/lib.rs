//! The `.flow` language: a lossless parser, a formatter, and elaboration to a [`Graph`].
//! SDF3 XML is read and written here too.
//!
//! Text becomes a [`syntax`] tree, the tree is lowered to plain statements, and those are run to
//! build the graph. This crate knows no library actor: whatever is called and is not a `graph`
//! is left for the catalogue. It reads source files, and nothing else.
//!
//! ```
//! let text = "
//!     param n = 2
//!     source = read()
//!     for i in 0..n {
//!       band[i] = filter(i)
//!       source -> band[i]
//!     }";
//! let loaded = tidemill_lang::load_text("bands.flow".as_ref(), text, &[("n".into(), "3".into())]);
//! let graph = loaded.graph.unwrap();
//! assert!(graph.find("band[2]").is_some());
//! assert_eq!(graph.edges().count(), 3);
//! ```

mod ast;
mod convert;
mod elaborate;
mod files;
mod format;
mod limits;
mod lower;
mod program;
mod sdf3;
pub mod syntax;

use std::path::Path;

use tidemill_graph::{Diagnostic, Graph, Sources};

pub use convert::{Converted, to_flow, to_xml};
pub use files::{Disk, Files, read_source};
pub use format::format;
use program::Program;
pub use sdf3::is_xml;

/// A graph, the text it was built from, and what is wrong with it.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// `None` if any diagnostic is an error.
    pub graph: Option<Graph>,
    /// The main file, as `FileId(0)`, and the files it imports.
    pub sources: Sources,
    /// Errors and warnings, in the order of their places.
    pub diagnostics: Vec<Diagnostic>,
}

/// Builds the graph in a file, `.flow` or SDF3 XML. Each setting is the name of a `param` and its
/// value as typed after `--set`; a fault in one has the code `bad-setting`.
pub fn load(path: &Path, settings: &[(String, String)]) -> Loaded {
    load_from(path, settings, &Disk)
}

/// As [`load`], with imports read from `files`.
pub fn load_from(path: &Path, settings: &[(String, String)], files: &dyn Files) -> Loaded {
    match read_source(path) {
        Ok(text) => load_with(path, &text, settings, files),
        Err(cause) => {
            let diagnostics = vec![program::unreadable(path, &cause)];
            Loaded { graph: None, sources: Sources::default(), diagnostics }
        }
    }
}

/// As [`load`], with `text` in the place of the file's contents.
pub fn load_text(path: &Path, text: &str, settings: &[(String, String)]) -> Loaded {
    load_with(path, text, settings, &Disk)
}

/// As [`load_text`], with imports read from `files`.
pub fn load_with(
    path: &Path,
    text: &str,
    settings: &[(String, String)],
    files: &dyn Files,
) -> Loaded {
    let mut sources = Sources::default();
    let (graph, mut diagnostics) = if !sdf3::is_xml(path, text) {
        match Program::load(path, text, files, &mut sources) {
            Ok(program) => elaborate::elaborate(program, settings),
            Err(errors) => (None, errors),
        }
    } else if let Some((name, _)) = settings.first() {
        (None, vec![elaborate::unknown_setting(name, &[])])
    } else {
        sdf3::read(text, sources.add(path, text))
    };
    diagnostics.sort_by_key(|diagnostic| diagnostic.labels.first().map(|label| label.span));
    Loaded { graph, sources, diagnostics }
}
