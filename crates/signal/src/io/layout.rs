//! Where a file's samples are, and what is wrong when it is not as long as its header says.

use tidemill_engine::{Error, Hertz, Signal};

use super::encoding::Encoding;
use crate::frame::Frame;

/// How the frames of a file are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Samples {
    pub encoding: Encoding,
    pub channels: u16,
    pub rate: Option<Hertz>,
}

impl Samples {
    pub fn frame(self) -> Frame {
        let (is_complex, channels) = (self.encoding.is_complex, self.channels.into());
        Frame { is_complex, channels, rate: self.rate }
    }

    pub fn frame_bytes(self) -> usize {
        self.frame().width() * self.encoding.bytes
    }

    pub fn signal(self) -> Signal {
        Signal { rate: self.rate, encoding: Some(self.encoding.name()), ..self.frame().signal() }
    }
}

/// All that a header says. Lengths are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    pub samples: Samples,
    /// Where the first frame is.
    pub start: u64,
    /// The frames take at least so much, or the file is truncated.
    pub least: u64,
    /// They take at most so much. Short of that, they last until the file ends.
    pub most: u64,
    /// What the format allows to follow the frames.
    pub footer: u64,
}

/// How a file's length differs from what its layout says.
#[derive(Debug)]
pub(super) enum Flaw {
    Truncated(Error),
    /// A warning, and its help.
    Trailing(String, &'static str),
}

impl Layout {
    /// A file that is frames from start to end.
    pub fn raw(samples: Samples) -> Layout {
        Layout { samples, start: 0, least: 0, most: u64::MAX, footer: 0 }
    }

    /// The whole frames in the first `size` bytes.
    pub fn frames(&self, size: u64) -> u64 {
        size.saturating_sub(self.start).min(self.most) / self.samples.frame_bytes() as u64
    }

    /// What is wrong with the file `name`, if it ends after `size` bytes.
    pub fn flaw(&self, name: &str, size: u64) -> Option<Flaw> {
        let (frames, frame_bytes) = (self.frames(size), self.samples.frame_bytes() as u64);
        let promised = self.least / frame_bytes;
        if frames < promised {
            let message =
                format!("{name} is truncated: it ends after {frames} of its {promised} frames");
            let error = Error::coded("truncated", message);
            return Some(Flaw::Truncated(error.help("the frames that it has are still read")));
        }
        let present = size.saturating_sub(self.start);
        let (stray, cause, help) = match present.checked_sub(self.most.saturating_add(self.footer))
        {
            Some(stray @ 1..) => (
                stray,
                "past the end that its header gives".to_owned(),
                "if they are samples, the header is wrong",
            ),
            _ => (
                present.min(self.most) % frame_bytes,
                format!("short of a frame of {frame_bytes}"),
                "it was cut off, or its format or channels are not as given",
            ),
        };
        // A WAV file of unknown length is padded to an even one, too.
        let is_unknown = (self.most, self.footer) == (u64::MAX, 1);
        let is_padding = is_unknown && stray == 1 && present.is_multiple_of(2);
        let bytes = if stray == 1 { "byte" } else { "bytes" };
        let message = format!("left out {stray} trailing {bytes} of {name}, {cause}");
        (stray > 0 && !is_padding).then_some(Flaw::Trailing(message, help))
    }
}
