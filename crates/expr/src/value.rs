//! What an expression evaluates to.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{MAX_LIST_DEPTH, MAX_SIZE, Number, Scalar, Sort};

/// The result of an expression. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// `true` or `false`.
    Bool(bool),
    /// A whole number. Arithmetic on it never wraps.
    Int(i64),
    /// A real number.
    Real(f64),
    /// A number with a type. It is the result of a whole expression only where it is complex,
    /// or too large for an `Int`.
    Number(Number),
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
            Value::Number(number) if number.scalar() != Scalar::C32 => Some(number.parts()[0]),
            _ => None,
        }
    }

    /// The number or truth value with its type, which for a literal is `i64` or `f64`.
    pub fn as_number(&self) -> Option<Number> {
        match *self {
            Value::Bool(truth) => Some(truth.into()),
            Value::Int(whole) => Some(Number::whole(Scalar::I64, whole.into())),
            Value::Real(real) => Some(Number::real(Scalar::F64, real)),
            Value::Number(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn number_sort(&self) -> Option<Sort> {
        match self {
            Value::Int(_) => Some(Sort::Whole),
            Value::Real(_) => Some(Sort::Real),
            _ => self.as_number().map(|number| Sort::Of(number.scalar())),
        }
    }

    /// The same without a type, where it can do without.
    pub(crate) fn plain(self) -> Value {
        if let Value::Number(number) = self { number.plain() } else { self }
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
            Value::Number(number) if number.scalar() == Scalar::C32 => "a complex number",
            Value::Number(number) if number.as_whole().is_some() => "a whole number",
            Value::Number(_) => "a real number",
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
