//! What an expression evaluates to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{MAX_LIST_DEPTH, MAX_SIZE};

/// The result of an expression. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number. Arithmetic on it never wraps.
    Int(i64),
    /// A real number.
    Real(f64),
    /// Text.
    Text(Arc<str>),
    /// A path that knows which folder it is relative to.
    Path(FilePath),
    /// A list.
    List(Arc<[Value]>),
}

impl Value {
    /// The number, whole or real.
    pub fn as_real(&self) -> Option<f64> {
        match *self {
            Value::Int(whole) => Some(whole as f64),
            Value::Real(real) => Some(real),
            _ => None,
        }
    }

    /// The text, or the path as written.
    pub fn as_os_str(&self) -> Option<&OsStr> {
        match self {
            Value::Text(text) => Some(OsStr::new(&**text)),
            Value::Path(path) => Some(path.written.as_os_str()),
            _ => None,
        }
    }

    /// Its bytes of text and items of lists, each counted as often as it appears. `None` past
    /// [`MAX_SIZE`] or [`MAX_LIST_DEPTH`].
    pub fn size(&self) -> Option<usize> {
        fn add(value: &Value, total: usize, depth: usize) -> Option<usize> {
            let total = match value {
                Value::List(items) => {
                    let depth = depth.checked_sub(1)?;
                    items.iter().try_fold(total, |total, item| add(item, total + 1, depth))?
                }
                _ => total + value.as_os_str().map_or(0, OsStr::len),
            };
            (total <= MAX_SIZE).then_some(total)
        }
        add(self, 0, MAX_LIST_DEPTH)
    }

    /// What sort of value this is, to follow "is" in a message.
    pub fn sort(&self) -> &'static str {
        match self {
            Value::Bool(_) => "true or false",
            Value::Int(_) => "a whole number",
            Value::Real(_) => "a real number",
            Value::Text(_) => "text",
            Value::Path(_) => "a path",
            Value::List(_) => "a list",
        }
    }
}

/// A path as it was written, and the folder that it is relative to.
///
/// Comparisons and inserts see the written form. Text that begins with an inserted path is a
/// path with the same base, so `"{output}/{stem}.png"` lands wherever `output` does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FilePath {
    /// The folder of the file that holds the path; empty for the working directory.
    pub base: Arc<Path>,
    /// The path as written.
    pub written: Arc<Path>,
}

impl FilePath {
    /// `written`, taken relative to `base`.
    pub fn new(base: impl AsRef<Path>, written: impl AsRef<Path>) -> Self {
        FilePath { base: base.as_ref().into(), written: written.as_ref().into() }
    }

    /// Whether this is `-`, which means standard input or output.
    pub fn is_standard(&self) -> bool {
        self.written.as_os_str() == "-"
    }

    /// The path to open. An empty path and `-` stay as they are.
    pub fn resolve(&self) -> PathBuf {
        if self.is_standard() || self.written.as_os_str().is_empty() {
            self.written.to_path_buf()
        } else {
            self.base.join(&self.written)
        }
    }
}
