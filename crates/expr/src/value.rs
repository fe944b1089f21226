//! What an expression evaluates to.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

/// Writes the value as it would be typed.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(truth) => write!(f, "{truth}"),
            Value::Int(whole) => write!(f, "{whole}"),
            Value::Real(real) => write!(f, "{real:?}"),
            Value::Text(text) => write!(f, "{text:?}"),
            Value::Path(path) => write!(f, "{:?}", path.written),
            Value::List(items) => {
                let items: Vec<String> = items.iter().map(Value::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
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
