//! Which values a parameter takes, and how a manual says so.

use std::fmt;
use std::path::Path;

use tidemill_expr::{FilePath, Value};

use crate::words::listed;
use crate::{ParameterKind, closest};

impl ParameterKind {
    /// `value` in the form that an actor expects: a whole number becomes real where a real is
    /// wanted, and text becomes a path relative to `base` where a file is.
    ///
    /// # Errors
    ///
    /// If its sort or range is wrong. The message reads on from the parameter's name.
    ///
    /// ```
    /// # use {std::path::Path, tidemill_expr::Value, tidemill_graph::ParameterKind};
    /// let admit = |whole| ParameterKind::Real(0.0, 100.0).admit(Value::Int(whole), Path::new(""));
    /// assert_eq!(admit(95), Ok(Value::Real(95.0)));
    /// assert_eq!(admit(120).unwrap_err(), "must be a number from 0 to 100, but is 120");
    /// ```
    pub fn admit(&self, value: Value, base: &Path) -> Result<Value, String> {
        use ParameterKind::*;
        let admitted = match (self, &value) {
            (Any | Formula | Term | Terms, _) | (Bool, Value::Bool(_)) | (Text, Value::Text(_)) => {
                return Ok(value);
            }
            (Integer(least, most), Value::Int(whole)) => {
                (least..=most).contains(&whole).then(|| value.clone())
            }
            (Real(least, most), _) => {
                let fits = |real: &f64| real.is_finite() && (least..=most).contains(&real);
                value.as_real().filter(fits).map(Value::Real)
            }
            // Text that begins with an inserted path has become a path on its way here.
            (Text, Value::Path(path)) => Some(Value::Text(path.written.to_string_lossy().into())),
            (Choice(words), Value::Text(word)) => words.contains(&&**word).then(|| value.clone()),
            (List(kind), Value::List(items)) => {
                let admit = |(index, item): (usize, &Value)| {
                    let admitted = kind.admit(item.clone(), base);
                    admitted.map_err(|cause| format!("at index {index} {cause}"))
                };
                let items: Result<_, _> = items.iter().enumerate().map(admit).collect();
                Some(Value::List(items?))
            }
            (Input | Output(_), Value::Text(text)) => Some(file(FilePath::new(base, &**text))?),
            (Input | Output(_), Value::Path(path)) => Some(file(path.clone())?),
            _ => None,
        };
        admitted.ok_or_else(|| self.refusal(&value))
    }

    fn refusal(&self, value: &Value) -> String {
        let hint = match (self, value) {
            (ParameterKind::Choice(words), Value::Text(word)) => {
                closest(word, words.iter().copied()).map(|word| format!("; did you mean {word:?}?"))
            }
            (ParameterKind::Integer(..), Value::Real(real)) if real.fract() == 0.0 => {
                Some(", a real number (`/` always gives one; `//` is whole division)".to_owned())
            }
            _ => None,
        };
        format!("must be {self}, but is {}{}", brief(value), hint.unwrap_or_default())
    }
}

fn file(path: FilePath) -> Result<Value, String> {
    if path.written.as_os_str().is_empty() {
        return Err("must name a file, but is empty".to_owned());
    }
    Ok(Value::Path(path))
}

/// The value as it would be typed, or only its sort if that would fill the screen.
pub(crate) fn brief(value: &Value) -> String {
    const LONGEST: usize = 60;
    let typed = value.to_string();
    if typed.len() <= LONGEST { typed } else { value.sort().to_owned() }
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ParameterKind::Bool => f.write_str("true or false"),
            ParameterKind::Integer(least, most) => {
                let bound = |end: i64| (end != i64::MIN && end != i64::MAX).then_some(end);
                range(f, "a whole number", bound(*least), bound(*most))
            }
            ParameterKind::Real(least, most) => {
                let bound = |end: f64| (end.abs() < f64::MAX).then_some(end);
                range(f, "a number", bound(*least), bound(*most))
            }
            ParameterKind::Text => f.write_str("text"),
            ParameterKind::Choice(words) => {
                f.write_str(&listed(words.iter().map(|word| format!("{word:?}")), "or"))
            }
            ParameterKind::List(kind) => write!(f, "a list, each item {kind}"),
            ParameterKind::Input => f.write_str("a path to read"),
            ParameterKind::Output(_) => f.write_str("a path to write"),
            ParameterKind::Formula => f.write_str("a formula"),
            ParameterKind::Term => f.write_str("a column or a formula of columns"),
            ParameterKind::Terms => f.write_str("any number of columns or formulas of columns"),
            ParameterKind::Graph => f.write_str("a graph"),
            ParameterKind::Any => f.write_str("any value"),
        }
    }
}

fn range<T: fmt::Display>(
    f: &mut fmt::Formatter<'_>,
    sort: &str,
    least: Option<T>,
    most: Option<T>,
) -> fmt::Result {
    match (least, most) {
        (Some(least), Some(most)) => write!(f, "{sort} from {least} to {most}"),
        (Some(least), None) => write!(f, "{sort} of at least {least}"),
        (None, Some(most)) => write!(f, "{sort} of at most {most}"),
        (None, None) => f.write_str(sort),
    }
}
