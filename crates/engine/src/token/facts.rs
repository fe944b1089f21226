//! Where a token came from.

use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;

use serde_json::Value as Json;
use tidemill_expr::{FilePath, Name, Value};

/// Where a token came from. What an actor makes inherits the facts of its first input.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    /// Its file, which is empty if it has none.
    pub path: FilePath,
    /// How many leading parts of `path` are folders that its pattern named outright.
    pub root: usize,
    /// Its place in its source's stream, from 0. Without one, whoever asks counts its own firings.
    pub index: Option<u64>,
    /// Its page, from 0, if the file has several.
    pub page: Option<u64>,
    /// The reader's own note of where in the file it is.
    pub locator: u64,
    /// The keys of its group, each with a value unless that is missing. They hide other facts.
    pub keys: Vec<(Name, Option<Value>)>,
}

impl Facts {
    /// The names that an output path may insert, besides group keys.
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
            keys: Vec::new(),
        }
    }

    /// Whether it came from a file.
    pub fn has_file(&self) -> bool {
        !self.path.written.as_os_str().is_empty()
    }

    /// The group key with this name, if it has one.
    pub fn key(&self, name: &str) -> Option<&Option<Value>> {
        self.keys.iter().find(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    /// As [`get`](Self::get), but the text of a key cannot lead to another folder.
    pub(crate) fn for_path(&self, name: &str) -> Option<Value> {
        match self.key(name) {
            Some(Some(Value::Text(text))) => Some(Value::Text(component(text).into())),
            _ => self.get(name),
        }
    }

    /// The fact with this name.
    pub fn get(&self, name: &str) -> Option<Value> {
        if let Some(key) = self.key(name) {
            return Some(key.clone().unwrap_or_else(|| Value::Text("missing".into())));
        }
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
            "index" => Value::Int(self.index?.try_into().ok()?),
            _ if !self.has_file() => return None,
            "path" => Value::Path(self.path.clone()),
            "dir" => folder(0),
            "subdir" => folder(self.root),
            "stem" => text(written.file_stem()),
            "ext" => text(written.extension()),
            "page" => Value::Int(self.page.unwrap_or(0).try_into().ok()?),
            _ => return None,
        })
    }

    pub(crate) fn json(&self) -> impl Iterator<Item = (String, Json)> {
        let path = ("path".to_owned(), self.path.resolve().to_string_lossy().into());
        let path = self.has_file().then_some(path);
        path.into_iter().chain(self.page.map(|page| ("page".to_owned(), page.into())))
    }
}

/// Text as one plain part of a path, in which `/` becomes `%2F`.
fn component(text: &str) -> String {
    let mut part = String::new();
    for (at, letter) in text.char_indices() {
        let is_special = letter.is_ascii_control()
            || matches!(letter, '/' | '\\')
            || at == 0 && matches!(letter, '.' | '~')
            || text == "-"
            || cfg!(windows) && "<>:\"|?*".contains(letter);
        if is_special {
            part += &format!("%{:02X}", u32::from(letter));
        } else {
            part.push(letter);
        }
    }
    if part.is_empty() { "empty".into() } else { part }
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
        for (at, (key, value)) in self.keys.iter().enumerate() {
            let value = value.as_ref().map_or_else(|| "missing".into(), Value::to_string);
            write!(f, "{}{key} = {value}", if at == 0 { "the group " } else { ", " })?;
        }
        if !self.keys.is_empty() {
            if !self.has_file() {
                return Ok(());
            }
            f.write_str(" of ")?;
        }
        if let Some(page) = self.page {
            write!(f, "page {page} of ")?;
        }
        if self.path.is_standard() {
            return f.write_str("standard input");
        }
        write!(f, "`{}`", self.path.resolve().display())
    }
}
