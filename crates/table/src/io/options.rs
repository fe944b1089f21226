//! The arguments that say how to read a file.

use std::sync::Arc;

use chrono::format::{Item, StrftimeItems};
use encoding_rs::Encoding;
use tidemill_engine::{Argument, Error, Given, ParameterKind, Result, Value};

use super::records::Description;
use super::text::{Order, Separator};

/// A reading node's arguments, but for the path.
pub(super) struct Options {
    pub columns: Option<Vec<String>>,
    pub file: Option<Arc<str>>,
    pub text: TextOptions,
    pub records: Option<Description>,
}

#[derive(Clone)]
pub(super) struct TextOptions {
    pub separator: Option<Separator>,
    pub decimal: Option<u8>,
    pub header: Option<bool>,
    pub skip: usize,
    pub footer: usize,
    pub names: Option<Vec<String>>,
    pub missing: Missing,
    pub text: Vec<String>,
    pub numbers: Vec<String>,
    pub dates: Option<Dates>,
    pub comment: Option<Arc<str>>,
    pub quotes: bool,
    pub encoding: Option<&'static Encoding>,
}

pub(super) fn bad(message: impl std::fmt::Display) -> Error {
    Error::coded("bad-argument", message)
}

/// The items of a list, or else the one value.
fn items(value: Value) -> Vec<Value> {
    if let Value::List(items) = value { items.to_vec() } else { vec![value] }
}

/// A text, or a list of them.
pub(super) struct Names(pub Vec<String>);

impl Argument for Names {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let name = |value| match value {
            Value::Text(text) => Ok(text.to_string()),
            other => Err(bad(format!("a column is named by text, and not by {other}"))),
        };
        let names = items(given.value()?).into_iter().map(name).collect::<Result<Vec<_>>>()?;
        if names.is_empty() { Err(bad("a list of columns is empty")) } else { Ok(Names(names)) }
    }
}

/// The cells that the user has named as missing.
#[derive(Clone, Default)]
pub(super) struct Missing {
    pub words: Vec<String>,
    /// These match however they are spelled.
    pub numbers: Vec<f64>,
}

impl Argument for Missing {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let mut missing = Missing::default();
        for item in items(given.value()?) {
            let word = match (&item, item.as_real()) {
                (Value::Text(text), _) => text.trim().to_owned(),
                (_, Some(number)) => number.to_string(),
                _ => return Err(bad(format!("`missing` takes text and numbers, and not {item}"))),
            };
            missing.numbers.extend(word.parse::<f64>());
            missing.words.push(word);
        }
        Ok(missing)
    }
}

#[derive(Clone)]
pub(super) enum Dates {
    Order(Order),
    Pattern(Arc<[Item<'static>]>),
}

pub(super) fn dates(text: &str) -> Result<Dates> {
    let pattern = StrftimeItems::new(text).parse_to_owned().ok().filter(|_| text.contains('%'));
    match (text, pattern) {
        ("day-first", _) => Ok(Dates::Order(Order::DayFirst)),
        ("month-first", _) => Ok(Dates::Order(Order::MonthFirst)),
        (_, Some(items)) => Ok(Dates::Pattern(items.into())),
        _ => Err(bad(format!("`dates` cannot be {text:?}"))
            .help("give \"day-first\", \"month-first\", or a pattern such as \"%d.%m.%y %H:%M\"")),
    }
}

pub(super) fn separator(text: &str) -> Result<Separator> {
    match *text.as_bytes() {
        [b' '] => Ok(Separator::Spaces),
        [byte] if byte != b'"' && byte != b'\n' && byte != b'\r' => Ok(Separator::Byte(byte)),
        _ => Err(bad(format!("`separator` cannot be {text:?}")).help(
            "give one ASCII character, such as \";\" or \"\\t\", or \" \" for any run of spaces",
        )),
    }
}

pub(super) fn encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        bad(format!("no encoding is named {label:?}"))
            .help("common ones are \"windows-1252\", \"utf-16le\", \"shift_jis\" and \"gbk\"")
    })
}
