//! Text with inserts, and their formats.

use std::ffi::OsString;
use std::path::{self, Path};
use std::sync::Arc;

use crate::{FilePath, MAX_SIZE, Value, evaluate};

/// The greatest width or precision in a format.
const MAX_WIDTH: usize = 1000;

/// Joins pieces into text, or into a path if the first piece is one.
#[derive(Default)]
pub(crate) struct Builder {
    written: OsString,
    base: Option<Arc<Path>>,
    started: bool,
}

impl Builder {
    pub(crate) fn push(&mut self, value: &Value, format: &str) -> Result<(), String> {
        let formatted;
        let piece = match value.as_os_str() {
            Some(plain) if format.is_empty() => plain,
            _ => {
                formatted = Format::parse(format)?.apply(value)?;
                formatted.as_ref()
            }
        };
        let rooted =
            piece.as_encoded_bytes().first().is_some_and(|&b| path::is_separator(b.into()));
        if self.base.is_some() && self.written.is_empty() && rooted {
            return Err("this starts with an empty path and a `/`, so it would point at the root \
                        of the file system; use \".\" for the current folder"
                .into());
        }
        if self.written.len() + piece.len() > MAX_SIZE {
            return Err(evaluate::too_large());
        }
        if let (Value::Path(path), false) = (value, self.started) {
            self.base = Some(path.base.clone());
        }
        self.started = true;
        self.written.push(piece);
        Ok(())
    }

    /// Holds the place of an insert whose value is not known yet.
    pub(crate) fn push_unknown(&mut self, format: &str) -> Result<(), String> {
        Format::parse(format)?;
        self.push(&Value::Int(0), "")
    }

    pub(crate) fn finish(self) -> Value {
        match self.base {
            Some(base) => Value::Path(FilePath { base, written: Path::new(&self.written).into() }),
            None => Value::Text(self.written.to_string_lossy().into()),
        }
    }
}

/// `[[fill]align][+][0][width][.precision][style]`, as in Rust.
struct Format<'a> {
    written: &'a str,
    fill: char,
    align: Option<char>,
    plus: bool,
    zeros: bool,
    width: usize,
    precision: Option<usize>,
    style: &'a str,
}

impl<'a> Format<'a> {
    fn parse(written: &'a str) -> Result<Self, String> {
        let is_align = |c: &char| matches!(c, '<' | '^' | '>');
        let mut chars = written.chars();
        let (first, second) = (chars.next(), chars.next());
        let (fill, align, rest) = match (first, second.filter(is_align)) {
            (Some(fill), Some(align)) => (fill, Some(align), chars.as_str()),
            _ if first.as_ref().is_some_and(is_align) => (' ', first, &written[1..]),
            _ => (' ', None, written),
        };
        let (plus, rest) = rest.strip_prefix('+').map_or((false, rest), |rest| (true, rest));
        let numbers = rest.trim_end_matches(char::is_alphabetic);
        let style = &rest[numbers.len()..];
        let (width, precision) = numbers.split_once('.').unzip();
        let width = width.unwrap_or(numbers);
        let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        let known = ["", "x", "X", "b", "o", "e", "d", "f"].contains(&style);
        if !known || !digits(width) || precision.is_some_and(|p| p.is_empty() || !digits(p)) {
            return Err(format!(
                "`{written}` is not a format; some formats are `04`, `.2`, `8.3`, `>10` and `x`"
            ));
        }
        let bounded = |part: &str| {
            let number = if part.is_empty() { Some(0) } else { part.parse().ok() };
            let fault = || format!("the format `{written}` is wider than the limit of {MAX_WIDTH}");
            number.filter(|&number| number <= MAX_WIDTH).ok_or_else(fault)
        };
        let (zeros, precision) = (width.starts_with('0'), precision.map(bounded).transpose()?);
        Ok(Format { written, fill, align, plus, zeros, width: bounded(width)?, precision, style })
    }

    fn apply(&self, value: &Value) -> Result<String, String> {
        let misfit = || format!("the format `{}` does not suit {}", self.written, value.sort());
        if value.as_real().is_none() {
            if self.plus || self.zeros || !self.style.is_empty() {
                return Err(misfit());
            }
            let text =
                value.as_os_str().map_or_else(|| value.to_string(), |t| t.display().to_string());
            let kept: String = text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
            return Ok(self.pad(&kept, '<'));
        }
        let (negative, digits) = self.digits(value).ok_or_else(misfit)?;
        let sign = if negative {
            "-"
        } else if self.plus {
            "+"
        } else {
            ""
        };
        let width = if self.zeros { self.width.saturating_sub(sign.len()) } else { 0 };
        Ok(self.pad(&format!("{sign}{digits:0>width$}"), '>'))
    }

    /// Whether the number is negative, and its magnitude.
    fn digits(&self, number: &Value) -> Option<(bool, String)> {
        let real = number.as_real()?;
        let size = real.abs();
        let digits = match (number, self.style, self.precision) {
            (Value::Int(n), "" | "d", None) => n.unsigned_abs().to_string(),
            (Value::Int(n), "x", None) => format!("{:x}", n.unsigned_abs()),
            (Value::Int(n), "X", None) => format!("{:X}", n.unsigned_abs()),
            (Value::Int(n), "b", None) => format!("{:b}", n.unsigned_abs()),
            (Value::Int(n), "o", None) => format!("{:o}", n.unsigned_abs()),
            (_, "" | "f", None) => size.to_string(),
            (_, "" | "f", Some(places)) => format!("{size:.places$}"),
            (_, "e", None) => format!("{size:e}"),
            (_, "e", Some(places)) => format!("{size:.places$e}"),
            _ => return None,
        };
        Some((real.is_sign_negative() && !real.is_nan(), digits))
    }

    fn pad(&self, text: &str, usual: char) -> String {
        let room = self.width.saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(usual) {
            '<' => 0,
            '^' => room / 2,
            _ => room,
        };
        let fill = |count| self.fill.to_string().repeat(count);
        format!("{}{text}{}", fill(before), fill(room - before))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(base: &str, written: impl AsRef<Path>) -> Value {
        Value::Path(FilePath::new(base, written))
    }

    fn join(pieces: &[Value]) -> Result<Value, String> {
        let mut text = Builder::default();
        pieces.iter().try_for_each(|piece| text.push(piece, ""))?;
        Ok(text.finish())
    }

    #[test]
    fn only_a_first_path_gives_its_base() {
        let (slash, empty) = (Value::Text("/".into()), Value::Text("".into()));
        assert_eq!(join(&[path("a", "x"), slash, path("b", "y")]), Ok(path("a", "x/y")));
        assert_eq!(join(&[empty, path("b", "y")]), Ok(Value::Text("y".into())));
    }

    #[test]
    fn an_empty_path_never_becomes_the_root() {
        assert!(join(&[path("a", ""), Value::Text("".into()), Value::Text("/x".into())]).is_err());
        assert_eq!(join(&[path("a", ""), Value::Text("x".into())]), Ok(path("a", "x")));
    }

    #[cfg(unix)]
    #[test]
    fn a_path_keeps_bytes_that_are_not_text() {
        use std::os::unix::ffi::OsStringExt;
        let raw = |bytes: &[u8]| path("", OsString::from_vec(bytes.into()));
        assert_eq!(join(&[raw(b"\xff/"), raw(b"\xfe"), Value::Int(1)]), Ok(raw(b"\xff/\xfe1")));
    }

    #[test]
    fn formats_agree_with_rust() {
        macro_rules! agree {
            ($numbers:expr, $value:path, $($format:literal)*) => {$(
                for number in $numbers {
                    let ours = Format::parse($format).unwrap().apply(&$value(number));
                    assert_eq!(ours, Ok(format!(concat!("{:", $format, "}"), number)));
                }
            )*};
        }
        agree!([0, 7, -7, i64::MIN], Value::Int, "" "4" "04" "+05" "<4" "é^6" "<04");
        agree!([0, 255, i64::MAX], Value::Int, "x" "04X" "b" ">6o");
        agree!([0.0, -0.0, 2.5, -1e-7, 1e21], Value::Real, "" ".0" "8.3" "+08.2" "^9.1" "e" ".2e");
    }
}
