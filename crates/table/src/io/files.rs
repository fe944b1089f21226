//! The files that together are one table.

use std::ops::Deref;
use std::sync::Arc;

use tidemill_engine::{Argument, Extent, Facts, Given, InputFiles, ParameterKind, Result, Value};

/// A parameter that names files by a path or a pattern, and knows which of the two it is.
pub struct Files {
    list: InputFiles,
    is_pattern: bool,
}

impl Argument for Files {
    fn kind() -> ParameterKind {
        InputFiles::kind()
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let list = InputFiles::read(given)?;
        let is_pattern = matches!(given.value()?, Value::Path(path)
            if path.written != list[0].path.written
                && path.written.to_string_lossy().contains(['*', '?', '[', '{']));
        Ok(Files { list, is_pattern })
    }
}

impl Deref for Files {
    type Target = [Facts];

    fn deref(&self) -> &[Facts] {
        &self.list
    }
}

impl Files {
    /// The title of the column of paths, given the actor's `file` argument. A pattern has the
    /// column however many files it matches.
    pub fn title<'a>(&self, asked: Option<&'a str>) -> Option<&'a str> {
        asked.or(self.is_pattern.then_some("file")).filter(|title| !title.is_empty())
    }

    /// The one firing of a value that reads them all. It has the facts of a file that is named
    /// outright, which the engine then names in any error. A pattern has none, whatever it matches.
    pub fn as_one_value(&self) -> Extent {
        match &**self {
            [only] if !self.is_pattern => Extent::Items([Arc::new(only.clone())].into()),
            _ => Extent::Count(1),
        }
    }
}
