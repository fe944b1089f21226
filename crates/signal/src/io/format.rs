//! The kinds of signal file, by name and by extension.

use std::path::Path;

use tidemill_engine::{Argument, Error, Hertz, Refinement, Result};

use super::encoding::Encoding;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Wav,
    SigMf,
    /// Samples and nothing else.
    Raw(Encoding),
}

/// What to do about a path that shows no format.
pub(super) const HELP: &str = "give `format`: \"wav\", \"sigmf\", or the encoding of raw samples, \
                               such as \"s16\", \"f32\", \"cu8\" or \"cf32\"";

impl Format {
    /// The format that a `format` argument names.
    pub fn named(name: &str) -> Result<Format> {
        Format::from_word(name).ok_or_else(|| {
            Error::coded("bad-argument", format!("no format is named \"{name}\"")).help(HELP)
        })
    }

    /// The format that a path's extension shows.
    pub fn of(path: &Path) -> Option<Format> {
        Format::from_word(path.extension()?.to_str()?)
    }

    fn from_word(word: &str) -> Option<Format> {
        match &*word.to_ascii_lowercase() {
            "wav" | "wave" | "rf64" | "bwf" => Some(Format::Wav),
            "sigmf" | "sigmf-data" | "sigmf-meta" => Some(Format::SigMf),
            word => Encoding::named(word).map(Format::Raw),
        }
    }
}

/// A `rate` argument.
pub(super) fn hertz(rate: f64) -> Result<Hertz> {
    Hertz::from_real(rate).ok_or_else(|| {
        Error::coded("bad-argument", format!("`rate` must be from 1e-6 to 1e13 Hz, not {rate:?}"))
    })
}

/// In `refine`: an argument, unless it is left out or not known yet.
pub(crate) fn constant<T: Argument>(node: &Refinement<'_>, parameter: &str) -> Option<T> {
    node.constant(parameter).cloned().and_then(T::from_value)
}
