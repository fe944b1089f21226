//! Where source text comes from.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use tidemill_expr::Span;

use crate::{limits, sdf3};

/// The files that `import` may name. A closure from a path to its text is one.
pub trait Files {
    /// The text of a file.
    fn read(&self, path: &Path) -> io::Result<String>;

    /// One path for all the ways of naming a file, so that it is read only once.
    fn identify(&self, path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir && plain.file_name().is_some() {
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        plain
    }
}

impl<F: Fn(&Path) -> io::Result<String>> Files for F {
    fn read(&self, path: &Path) -> io::Result<String> {
        self(path)
    }
}

/// The file system.
#[derive(Clone, Copy, Debug)]
pub struct Disk;

impl Files for Disk {
    fn read(&self, path: &Path) -> io::Result<String> {
        // Opening a graph must not wait on a pipe or a terminal that the graph names.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a plain file"));
        }
        read_source(path)
    }

    fn identify(&self, path: &Path) -> PathBuf {
        fs::canonicalize(path).unwrap_or_else(|_| path.into())
    }
}

/// Reads a source file exactly as stored. One that is past the limit on size, or is not UTF-8, is
/// refused with an error that reads on from "cannot read FILE: ".
pub fn read_source(path: &Path) -> io::Result<String> {
    let limit = if sdf3::is_named(path) { limits::XML_BYTES } else { limits::SOURCE_BYTES };
    let admit = |bytes| {
        let refused = limit.check(bytes, Span::NONE);
        refused.map_err(|refusal| io::Error::new(io::ErrorKind::FileTooLarge, refusal.message))
    };
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    admit(size)?;
    // A pipe has no size until it has been read.
    let mut bytes = Vec::with_capacity(size as usize);
    admit(file.take(limit.most + 1).read_to_end(&mut bytes)? as u64)?;
    String::from_utf8(bytes).map_err(|fault| {
        let before = &fault.as_bytes()[..fault.utf8_error().valid_up_to()];
        let line = before.split(|&byte| byte == b'\n').count();
        let message = format!("line {line} is not UTF-8 text; save the file as UTF-8");
        io::Error::new(io::ErrorKind::InvalidData, message)
    })
}
