//! What is known of a sampled signal before the run.

use std::fmt;

use crate::{Scalar, Type};

/// The type of one frame of a signal: a sample of each channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signal {
    /// The type of a sample.
    pub element: Scalar,
    /// Samples in a frame.
    pub channels: u16,
    /// Frames in a second, if the source says.
    pub rate: Option<Hertz>,
    /// How its file stored a sample, by the name that a writer knows.
    pub encoding: Option<&'static str>,
}

impl Signal {
    /// One channel, at no particular rate.
    pub fn of(element: Scalar) -> Self {
        Signal { element, channels: 1, rate: None, encoding: None }
    }

    /// All that both say, unless they disagree. Encodings never do: the first counts.
    pub(crate) fn meet(self, other: Signal) -> Option<Signal> {
        let same_rate = self.rate.zip(other.rate).is_none_or(|(one, other)| one == other);
        let agree = same_rate && (self.element, self.channels) == (other.element, other.channels);
        let (rate, encoding) = (self.rate.or(other.rate), self.encoding.or(other.encoding));
        agree.then_some(Signal { rate, encoding, ..self })
    }
}

/// A plain number, where that says as much.
impl From<Signal> for Type {
    fn from(signal: Signal) -> Type {
        let is_plain = signal == Signal::of(signal.element);
        if is_plain { Type::Scalar(signal.element) } else { Type::Signal(signal) }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.channels != 1 {
            write!(f, "{}-channel ", self.channels)?;
        }
        write!(f, "{}", self.element)?;
        self.rate.map_or(Ok(()), |rate| write!(f, " at {rate}"))
    }
}

/// A sample rate. It is an exact fraction, so that a chain of rate changers loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hertz {
    frames: u64,
    seconds: u64,
}

impl Hertz {
    /// So many frames in so many seconds, unless either is 0 or the fraction outgrows 64 bits.
    pub fn new(frames: u128, seconds: u128) -> Option<Self> {
        let (mut common, mut rest) = (frames, seconds);
        while rest > 0 {
            (common, rest) = (rest, common % rest);
        }
        let reduced = |part: u128| u64::try_from(part.checked_div(common)?).ok().filter(|&n| n > 0);
        Some(Hertz { frames: reduced(frames)?, seconds: reduced(seconds)? })
    }

    /// The nearest rate in whole microhertz, if `hertz` is above 0 and below 10^13.
    pub fn from_real(hertz: f64) -> Option<Self> {
        let micro =
            hertz.trunc() as u64 as u128 * 1_000_000 + (hertz.fract() * 1e6).round() as u128;
        Hertz::new(micro, 1_000_000).filter(|_| hertz < 1e13)
    }

    /// The rate of a stream with `up` frames for every `down` of this one.
    pub fn scaled(self, up: u64, down: u64) -> Option<Self> {
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        Hertz::new(product(self.frames, up), product(self.seconds, down))
    }

    /// Frames and seconds, in lowest terms.
    pub fn fraction(self) -> (u64, u64) {
        (self.frames, self.seconds)
    }

    /// Frames in a second.
    pub fn as_real(self) -> f64 {
        self.frames as f64 / self.seconds as f64
    }
}

impl fmt::Display for Hertz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Hz", self.as_real())
    }
}
