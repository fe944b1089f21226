//! Where a token came from.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use serde_json::Value as Json;
use tidemill_expr::{FilePath, Value};

/// Where a token came from. What an actor makes inherits the facts of its first input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// Its file.
    pub path: FilePath,
    /// How many leading parts of `path` are folders that its pattern named outright.
    pub root: usize,
    /// Its place in its source's stream, from 0. Without one, whoever asks counts its own firings.
    pub index: Option<u64>,
    /// Its page, from 0, if the file has several.
    pub page: Option<u64>,
    /// The reader's own note of where in the file it is.
    pub locator: u64,
}

impl Facts {
    /// The names that an output path may insert.
    pub const NAMES: &'static [&'static str] =
        &["path", "dir", "subdir", "stem", "ext", "index", "page"];

    /// The facts of a whole file that was named outright.
    pub fn of(path: FilePath) -> Self {
        Facts {
            root: path.written.iter().count().saturating_sub(1),
            path,
            index: None,
            page: None,
            locator: 0,
        }
    }

    /// The fact with this name.
    pub fn get(&self, name: &str) -> Option<Value> {
        let FilePath { base, written } = &self.path;
        let text = |part: Option<&OsStr>| Value::Text(escaped(part.unwrap_or_default()).into());
        let folder = |skipped: usize| {
            let dir: PathBuf =
                written.parent().iter().flat_map(|dir| dir.iter().skip(skipped)).collect();
            Value::Path(FilePath::new(
                base,
                if dir.as_os_str().is_empty() { ".".into() } else { dir },
            ))
        };
        Some(match name {
            "path" => Value::Path(self.path.clone()),
            "dir" => folder(0),
            "subdir" => folder(self.root),
            "stem" => text(written.file_stem()),
            "ext" => text(written.extension()),
            "index" => Value::Int(self.index?.try_into().ok()?),
            "page" => Value::Int(self.page.unwrap_or(0).try_into().ok()?),
            _ => return None,
        })
    }

    pub(crate) fn json(&self) -> impl Iterator<Item = (String, Json)> {
        let path = ("path".to_owned(), self.path.resolve().to_string_lossy().into());
        std::iter::once(path).chain(self.page.map(|page| ("page".to_owned(), page.into())))
    }
}

/// A name as text. A byte that is not UTF-8 becomes `%E9`, so that different names stay different.
fn escaped(name: &OsStr) -> String {
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
    }
    text
}

/// Names the item for a message.
impl fmt::Display for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(page) = self.page {
            write!(f, "page {page} of ")?;
        }
        if self.path.is_standard() {
            return f.write_str("standard input");
        }
        write!(f, "`{}`", self.path.resolve().display())
    }
}
