//! Finds the files that a pattern names.
//!
//! A part of the path that exists as written is taken as written, so `[2024]` can be a folder.
//! Otherwise `*`, `?`, `[a-z]` and one `{a,b}` match within a name, and `**` any depth of folders.
//! Wildcards pass over hidden files, and the letter case of the extension does not matter.

use std::ffi::OsStr;
use std::fs::DirEntry;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern, PatternError};
use tidemill_expr::FilePath;

use crate::{Error, Result};

/// The paths that match, in natural order: `2` before `10`. With them comes how many of the
/// pattern's leading folders have no wildcard.
pub(super) fn expand(pattern: &FilePath) -> Result<(Vec<FilePath>, usize)> {
    let base = &*pattern.base;
    let mut parts: Vec<&OsStr> = pattern.written.iter().collect();
    if parts.last().is_some_and(|last| *last == "**") {
        parts.push("*".as_ref());
    }
    let (mut found, mut root) = (vec![PathBuf::new()], parts.len().saturating_sub(1));
    for (depth, part) in parts.into_iter().enumerate() {
        let text = part.to_string_lossy();
        let mut next = Vec::new();
        for folder in found {
            if base.join(&folder).join(part).symlink_metadata().is_ok() {
                next.push(folder.join(part));
                continue;
            }
            root = root.min(depth);
            if text == "**" {
                descend(base, folder, &mut next)?;
            } else if text.contains(['*', '?', '[', '{']) {
                let matches = matcher(&text)?;
                let names = entries(base, &folder)?.into_iter().map(|entry| entry.file_name());
                next.extend(names.filter(|name| matches(name)).map(|name| folder.join(name)));
            }
        }
        found = next;
    }
    if pattern.written.as_os_str().as_encoded_bytes().ends_with(b"/") {
        found.retain(|path| base.join(path).is_dir());
    }
    found.sort_by(|a, b| {
        let parts =
            a.iter().zip(b).map(|(a, b)| alphanumeric_sort::compare_os_str(a, b).then(a.cmp(b)));
        parts.into_iter().find(|order| order.is_ne()).unwrap_or_else(|| a.cmp(b))
    });
    found.dedup();
    let path = |written: PathBuf| FilePath { base: pattern.base.clone(), written: written.into() };
    Ok((found.into_iter().map(path).collect(), root))
}

fn matcher(pattern: &str) -> Result<impl Fn(&OsStr) -> bool> {
    let fold = |name: &str| match name.rsplit_once('.') {
        Some((stem, extension)) => format!("{stem}.{}", extension.to_lowercase()),
        None => name.to_owned(),
    };
    let choices =
        pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    let (before, (choices, after)) = choices.unwrap_or((pattern, ("", "")));
    let written = choices.split(',').map(|choice| [before, choice, after].concat());
    let compiled = written.map(|text| Ok([Pattern::new(&text)?, Pattern::new(&fold(&text))?]));
    let compiled = compiled.collect::<Result<Vec<_>, PatternError>>().map_err(|error| {
        Error::coded("bad-pattern", format!("`{pattern}` is no file and no pattern: {}", error.msg))
    })?;
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    Ok(move |name: &OsStr| {
        let name = name.to_string_lossy();
        compiled.iter().any(|[exact, folded]| {
            exact.matches_with(&name, options) || folded.matches_with(&fold(&name), options)
        })
    })
}

/// Adds `folder` and every folder below it. Links are not followed, as they may form a loop.
fn descend(base: &Path, folder: PathBuf, found: &mut Vec<PathBuf>) -> Result<()> {
    let mut waiting = vec![folder];
    while let Some(folder) = waiting.pop() {
        for entry in entries(base, &folder)? {
            let name = entry.file_name();
            if entry.file_type()?.is_dir() && !name.as_encoded_bytes().starts_with(b".") {
                waiting.push(folder.join(name));
            }
        }
        found.push(folder);
    }
    Ok(())
}

fn entries(base: &Path, folder: &Path) -> Result<Vec<DirEntry>> {
    let folder = base.join(folder).join(".");
    match folder.read_dir().and_then(Iterator::collect) {
        Err(error) if matches!(error.kind(), ErrorKind::NotADirectory | ErrorKind::NotFound) => {
            Ok(Vec::new())
        }
        listed => listed.map_err(|error| {
            Error::missing(format!(
                "cannot list `{}`: {error}",
                folder.components().as_path().display()
            ))
        }),
    }
}
