//! SDF3 XML, the format of Stuijk, Geilen and Basten's tools and of Kiter.
//!
//! [`xml`] yields tags, [`document`] collects what they declare, and [`link`] resolves the names
//! into a graph. Until that last step, a name or a number is only a place in the file.

mod document;
mod index;
mod link;
mod numbers;
pub(crate) mod stand_ins;
mod xml;

use std::path::Path;

use tidemill_expr::{FileId, Span};
use tidemill_graph::{Diagnostic, Graph};

use crate::limits;

type Read<T = ()> = Result<T, Diagnostic>;

/// Builds the graph in `text`. It is `None` if any diagnostic is an error.
pub(crate) fn read(text: &str, file: FileId) -> (Option<Graph>, Vec<Diagnostic>) {
    let mut source = xml::Source::new(text, file);
    let admitted = limits::XML_BYTES.check(text.len() as u64, Span::NONE);
    match admitted.and_then(|()| document::Document::read(&mut source)) {
        Ok(document) => link::link(&document, &source),
        Err(error) => (None, vec![error]),
    }
}

/// Whether a file's name says that it is XML.
pub(crate) fn is_named(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("xml"))
}

/// Whether a file is XML, by its name or by a start that no `.flow` file can have.
pub fn is_xml(path: &Path, text: &str) -> bool {
    is_named(path) || text.trim_start_matches('\u{feff}').trim_start().starts_with('<')
}
