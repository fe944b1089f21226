//! `signal.read`: finds what a file holds, and hands it to the reader for its kind of input.

mod live;
mod stored;

use std::path::Path;
use std::sync::Arc;

use tidemill_engine::{
    Actor, Error, Input, InputPath, Opener, Refinement, Result, Setup, Type, actor,
};

use super::encoding::Encoding;
use super::format::{self, Format, constant, hertz};
use super::layout::{Layout, Samples};
use super::sigmf::{Metadata, Pair};
use super::wav;

/// Streams the frames of a WAV file, a SigMF recording or a file of raw samples.
///
/// Samples come as `f32` or `c32`, with a full scale of 1. `-` is standard input; it and a named
/// pipe are read as they come, and Ctrl-C ends them as their end would.
#[actor("signal.read", source, outputs(out), refine = settle_type)]
fn read(
    setup: &Setup<'_>,
    /// One file. For SigMF, either file of the pair or their stem.
    #[param(structural)]
    path: &InputPath,
    /// `"wav"`, `"sigmf"`, or the encoding of raw samples, such as `"s16"` or `"cu8"`. Without it,
    /// the extension or the header tells.
    #[param(structural)]
    format: Option<Arc<str>>,
    /// Frames in a second, in place of what a header says.
    #[param(structural)]
    rate: Option<f64>,
    /// The channels that raw samples interleave; 1 if left out.
    #[param(min = 1, max = 65535, structural)]
    channels: Option<u32>,
    /// Whether each two channels are the I and Q of one complex channel.
    #[param(default = false, structural)]
    iq: bool,
) -> Result<Actor> {
    let request = Request { path, format: format.as_deref(), rate, channels, iq };
    let recording = request.open(setup.opener())?;
    let (checked, found) = (&setup.signature().outputs[0].ty, recording.layout.samples.signal());
    if *checked != Type::from(found) {
        let name = &recording.name;
        let error =
            Error::new(format!("{name} holds {found}, but the graph was checked for {checked}"));
        return Err(error.help(match recording.input {
            Input::Stored(_) => "it has just changed, so run the graph again",
            Input::Live(_) => "check it with a registry that is `reading_pipes()`",
        }));
    }
    let Recording { name, input, layout } = recording;
    Ok(match input {
        Input::Stored(file) => stored::actor(setup, file, name, layout),
        Input::Live(pipe) => live::actor(pipe, name, layout),
    })
}

fn settle_type(node: &mut Refinement<'_>) -> Result<()> {
    let Some(path) = constant::<InputPath>(node, "path") else { return Ok(()) };
    let format = constant::<Arc<str>>(node, "format");
    let request = Request {
        path: &path,
        format: format.as_deref(),
        rate: constant(node, "rate"),
        channels: constant(node, "channels"),
        iq: constant(node, "iq") == Some(true),
    };
    let samples = match request.open(node.opener()) {
        Ok(recording) => recording.layout.samples,
        // Raw samples need no file to show their type.
        Err(error) if error.is_missing() => match request.format(&path.given())? {
            Some(Format::Raw(encoding)) => request.adjust(request.raw(encoding))?,
            _ => return Ok(()),
        },
        Err(error) => return Err(error),
    };
    node.signature.outputs[0].ty = samples.signal().into();
    Ok(())
}

/// A node's arguments.
struct Request<'a> {
    path: &'a InputPath,
    format: Option<&'a str>,
    rate: Option<f64>,
    channels: Option<u32>,
    iq: bool,
}

/// An input whose header has been read.
struct Recording {
    /// For messages.
    name: Arc<str>,
    input: Input,
    layout: Layout,
}

impl Request<'_> {
    fn open(&self, opener: Opener<'_>) -> Result<Recording> {
        self.rate.map(hertz).transpose()?;
        let given = self.path.given();
        let (path, format) = match self.path.find() {
            Err(error) if error.is_missing() && Pair::of(&given).meta.is_file() => {
                (given.clone(), self.format(&given)?.or(Some(Format::SigMf)))
            }
            found => found.and_then(|path| self.format(&path).map(|format| (path, format)))?,
        };
        let mut recording = match format {
            Some(Format::SigMf) => open_sigmf(opener, &path)?,
            Some(Format::Raw(encoding)) => {
                let layout = Layout::raw(self.raw(encoding));
                Recording { name: name_of(&path), input: opener.open(&path)?, layout }
            }
            Some(Format::Wav) | None => open_wav(opener, &path, format.is_some())?,
        };
        recording.layout.samples = self.adjust(recording.layout.samples)?;
        Ok(recording)
    }

    fn format(&self, path: &Path) -> Result<Option<Format>> {
        Ok(self.format.map(Format::named).transpose()?.or_else(|| Format::of(path)))
    }

    fn raw(&self, encoding: Encoding) -> Samples {
        Samples { encoding, channels: self.channels.unwrap_or(1) as u16, rate: None }
    }

    /// What a header says, with the other arguments applied.
    fn adjust(&self, mut samples: Samples) -> Result<Samples> {
        let found = samples.channels;
        if let Some(channels) = self.channels.filter(|&channels| channels != u32::from(found)) {
            let message = format!("`channels` is {channels}, but the header says {found}");
            return Err(Error::coded("bad-argument", message).help("leave `channels` out"));
        }
        if self.iq && !samples.encoding.is_complex {
            if found % 2 == 1 {
                let message = format!("`iq` needs channels in pairs, but the file has {found}");
                return Err(Error::coded("bad-argument", message));
            }
            (samples.encoding.is_complex, samples.channels) = (true, found / 2);
        }
        Ok(Samples { rate: self.rate.map(hertz).transpose()?.or(samples.rate), ..samples })
    }
}

fn open_wav(opener: Opener<'_>, path: &Path, is_named_wav: bool) -> Result<Recording> {
    let input = opener.open(path)?;
    let layout = wav::parse(&|position, bytes| input.peek(position, bytes), input.size());
    let layout = layout.and_then(|layout| match layout {
        Some(layout) => Ok(layout),
        None if !input.peek(0, &mut [0])? => Err(Error::unreadable("it is empty")),
        None if is_named_wav => Err(Error::unreadable("it does not start as a WAV file does")
            .help("convert it with `sox` or `ffmpeg`; for raw samples, give their `format`")),
        None => Err(Error::unreadable("it is no WAV file, and its name shows no other format")
            .help(format::HELP)),
    });
    Ok(Recording { layout: layout.map_err(cannot_read(path))?, name: name_of(path), input })
}

fn open_sigmf(opener: Opener<'_>, path: &Path) -> Result<Recording> {
    let Pair { meta, data } = Pair::of(path);
    // Samples without their metadata are not a recording that is yet to be made.
    if (path.exists() || path.as_os_str() == "-") && !meta.exists() {
        let error = Error::unreadable(format!("there is no {}", name_of(&meta)));
        let help = "unpack an archive with `tar xf`; for samples alone, give their `format`";
        return Err(cannot_read(path)(error.help(help)));
    }
    let metadata = Metadata::read(&opener.open(&meta)?).map_err(cannot_read(&meta))?;
    let data = metadata.dataset.as_ref().map_or(data, |name| meta.with_file_name(name));
    let input = opener.open(&data)?;
    Ok(Recording { name: name_of(&data), layout: metadata.layout(input.size()), input })
}

fn cannot_read(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.context(format!("cannot read {}", name_of(path)))
}

fn name_of(path: &Path) -> Arc<str> {
    match path.to_str() {
        Some("-") => "standard input".into(),
        _ => format!("`{}`", path.display()).into(),
    }
}
