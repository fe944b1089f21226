//! The text that spans point into.

use std::path::PathBuf;
use std::sync::Arc;

use tidemill_expr::{FileId, Span};

/// One source file.
#[derive(Clone, Debug)]
pub struct Source {
    /// Its path, as messages show it.
    pub path: PathBuf,
    /// Its text, exactly as stored.
    pub text: Arc<str>,
}

/// The files that a graph was read from.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Source>,
}

impl Sources {
    /// Adds a file.
    pub fn add(&mut self, path: impl Into<PathBuf>, text: impl Into<Arc<str>>) -> FileId {
        self.files.push(Source { path: path.into(), text: text.into() });
        FileId(self.files.len() as u32 - 1)
    }

    /// The file with this id.
    pub fn get(&self, file: FileId) -> Option<&Source> {
        self.files.get(file.0 as usize)
    }

    /// Every file.
    pub fn iter(&self) -> impl Iterator<Item = &Source> {
        self.files.iter()
    }

    /// The line and column where `span` starts, both counted from 1, the column in characters.
    pub fn position(&self, span: Span) -> Option<(usize, usize)> {
        let before = self.get(span.file)?.text.get(..span.start as usize)?;
        let before = before.trim_start_matches('\u{feff}');
        let line = before.rsplit('\n').next().unwrap_or(before);
        Some((before.matches('\n').count() + 1, line.chars().count() + 1))
    }
}
