//! Decides what to write, from a path, the arguments and the signal that arrives.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tidemill_engine::{Error, Result, Scalar, Signal};

use crate::io::encoding::Encoding;
use crate::io::format::{self, Format, hertz};
use crate::io::layout::Samples;
use crate::io::sigmf::{self, Pair};
use crate::io::wav;

/// A node's arguments, but for the path.
#[derive(Clone)]
pub(super) struct Request {
    pub format: Option<Arc<str>>,
    pub encoding: Option<Arc<str>>,
    pub rate: Option<f64>,
    pub channels: Option<u32>,
}

/// One recording to write.
pub(super) struct Target {
    pub arriving: Signal,
    pub samples: Samples,
    /// The file that gets the samples.
    pub path: PathBuf,
    pub container: Container,
}

pub(super) enum Container {
    Raw,
    Wav(wav::Header),
    SigMf { meta: PathBuf },
}

impl Request {
    /// The files that `path` stands for.
    pub fn files(&self, path: &Path) -> Result<Vec<PathBuf>> {
        let Pair { meta, data } = Pair::of(path);
        let is_pair = self.format(path, false)? == Format::SigMf;
        Ok(if is_pair { vec![meta, data] } else { vec![path.to_owned()] })
    }

    pub fn target(&self, path: &Path, arriving: Signal) -> Result<Target> {
        let is_complex = arriving.element == Scalar::C32;
        let format = self.format(path, is_complex)?;
        let samples = Samples {
            encoding: self.encoding(format, is_complex, arriving.encoding)?,
            channels: self.channels(arriving.channels)?,
            rate: self.rate.map(hertz).transpose()?.or(arriving.rate),
        };
        let (path, container) = match format {
            Format::Raw(_) => (path.to_owned(), Container::Raw),
            Format::Wav => (path.to_owned(), Container::Wav(wav::Header::new(samples)?)),
            Format::SigMf => {
                let Pair { meta, data } = Pair::of(path);
                (data, Container::SigMf { meta })
            }
        };
        Ok(Target { arriving, samples, path, container })
    }

    fn format(&self, path: &Path, is_complex: bool) -> Result<Format> {
        let format = match (&self.format, path.extension()) {
            (Some(name), _) => Format::named(name)?,
            _ if path == "/dev/null" => Format::Raw(Encoding { is_complex, ..Encoding::F32 }),
            (None, None) => Format::Wav,
            (None, Some(extension)) => Format::of(path).ok_or_else(|| {
                let message = format!("`.{}` shows no format for signals", extension.display());
                bad(message).help(format::HELP)
            })?,
        };
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'*')) {
            return Err(
                bad("`*` names no file to write").help("write `{stem}` for the input's name")
            );
        }
        if format == Format::SigMf && path.as_os_str() == "-" {
            let error = bad("a SigMF recording is two files, and cannot go to standard output");
            return Err(error.help("write its samples alone, with a `format` such as \"cf32\""));
        }
        Ok(format)
    }

    fn encoding(&self, format: Format, is_complex: bool, read: Option<&str>) -> Result<Encoding> {
        let named = |name: &str| {
            Encoding::named(name).ok_or_else(|| {
                bad(format!("no encoding is named \"{name}\""))
                    .help("the usual ones are \"s16\", \"s24\" and \"f32\"")
            })
        };
        let given = self.encoding.as_deref().map(named).transpose()?;
        let (container, nearest): (_, fn(Encoding) -> Encoding) = match format {
            Format::Wav => ("WAV", wav::nearest),
            Format::SigMf => ("SigMF", sigmf::nearest),
            Format::Raw(raw) => {
                return match given
                    .filter(|&it| Encoding { is_complex: raw.is_complex, ..it } != raw)
                {
                    Some(given) => {
                        Err(bad(format!("the format is {raw}, but `encoding` is {given}"))
                            .help("raw samples need only a `format`"))
                    }
                    None => suited(raw, is_complex),
                };
            }
        };
        let Some(given) = given else {
            // The 8 bits of a radio's IQ say nothing of what the audio from it needs.
            let read = read.and_then(Encoding::named).filter(|it| it.is_complex == is_complex);
            return Ok(nearest(Encoding { is_complex, ..read.unwrap_or(Encoding::F32) }));
        };
        let given = Encoding { is_complex: given.is_complex || is_complex, ..given };
        if nearest(given) != given {
            let error = bad(format!("{container} cannot hold samples of {given}"));
            return Err(error.help(format!("the nearest that it can is \"{}\"", nearest(given))));
        }
        suited(given, is_complex)
    }

    fn channels(&self, arriving: u16) -> Result<u16> {
        match self.channels.map_or(arriving, |channels| channels as u16) {
            channels if channels == arriving || channels.min(arriving) == 1 => Ok(channels),
            channels => Err(bad(format!("it cannot make {channels} channels of {arriving}"))
                .help("choose them with `signal.split` and `signal.join`")),
        }
    }
}

fn suited(encoding: Encoding, is_complex: bool) -> Result<Encoding> {
    if encoding.is_complex == is_complex {
        return Ok(encoding);
    }
    let [signal, stored] = if is_complex { ["complex", "real"] } else { ["real", "complex"] };
    let message = format!("the signal is {signal}, but {encoding} is for {stored} samples");
    let help = format!("write it as {}", Encoding { is_complex, ..encoding });
    Err(Error::coded("type-mismatch", message).help(help))
}

fn bad(message: impl std::fmt::Display) -> Error {
    Error::coded("bad-argument", message)
}
