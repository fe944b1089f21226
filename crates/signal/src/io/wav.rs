//! The header of a WAV file: RIFF, its big-endian twin RIFX, and RF64 (EBU Tech 3306), which has
//! room for lengths past 4 GiB.

use tidemill_engine::{Error, Hertz, Result};

use super::encoding::{Encoding, Kind};
use super::layout::{Layout, Samples};

const PCM: u16 = 1;
const FLOAT: u16 = 3;
const A_LAW: u16 = 6;
const MU_LAW: u16 = 7;
/// The real tag is at the start of a GUID, which ends in `GUID_TAIL`.
const EXTENSIBLE: u16 = 0xfffe;
const GUID_TAIL: [u8; 14] = [0, 0, 0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];
/// A length that is not known, or that is in the `ds64` chunk.
const ELSEWHERE: u32 = u32::MAX;
/// Stops the search for samples in a file that is something else.
const MOST_CHUNKS: usize = 10_000;

/// Fills some bytes from a position, and says whether the file is long enough for that.
pub(super) type Peek<'a> = &'a dyn Fn(u64, &mut [u8]) -> Result<bool>;

/// The layout of a file of `size` bytes, or `None` if it does not start as a WAV file does.
pub(super) fn parse(peek: Peek<'_>, size: Option<u64>) -> Result<Option<Layout>> {
    let mut opening = [0; 12];
    let is_wave = peek(0, &mut opening)? && &opening[8..] == b"WAVE";
    let fields = match &opening[..4] {
        b"RIFF" | b"RF64" | b"BW64" if is_wave => Fields { peek, is_big_endian: false },
        b"RIFX" if is_wave => Fields { peek, is_big_endian: true },
        _ => return Ok(None),
    };
    let mut riff_len = fields.number::<4>(4)?;
    let (mut position, mut long_len, mut samples, mut data) = (12u64, None, None, None);
    for _ in 0..MOST_CHUNKS {
        let (id, mut len) = (fields.bytes::<4>(position)?, fields.number::<4>(position + 4)?);
        let body = position + 8;
        match &id {
            b"ds64" => {
                riff_len = fields.number::<8>(body)?;
                long_len = Some(fields.number::<8>(body + 8)?);
            }
            b"fmt " => samples = Some(fields.samples(body, len)?),
            b"data" => {
                len = long_len.unwrap_or(len);
                data = Some((body, len));
            }
            _ => {}
        }
        if let (Some(samples), Some((start, len))) = (samples, data) {
            let (end, data_end) = (riff_len.saturating_add(8), start.saturating_add(len));
            let footer = end.saturating_sub(data_end).max(len % 2);
            let is_borne_out = len > 0 && size == Some(end);
            return Ok(Some(if is_stand_in(len) && footer <= 1 && !is_borne_out {
                Layout { start, footer: 1, ..Layout::raw(samples) }
            } else {
                Layout { samples, start, least: len, most: len, footer }
            }));
        }
        position = body.saturating_add(len).min(i64::MAX as u64 / 2);
        // A chunk of odd length is padded, but not by every writer.
        if len % 2 == 1 && !matches!(&fields.bytes(position)?, b"data" | b"fmt " | b"LIST") {
            position += 1;
        }
    }
    Err(Error::unreadable(format!("there are no samples in its first {MOST_CHUNKS} chunks")))
}

/// Whether a length is one that recorders write when they cannot know it: nothing, or about the
/// most that a signed or an unsigned field holds.
fn is_stand_in(len: u64) -> bool {
    matches!(len, 0 | 0x7fff_0000..=0x8000_0000 | 0xffff_0000..=0xffff_ffff | 0x7fff_ffff_ffff_0000..)
}

struct Fields<'a> {
    peek: Peek<'a>,
    is_big_endian: bool,
}

impl Fields<'_> {
    fn bytes<const N: usize>(&self, position: u64) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        if !(self.peek)(position, &mut bytes)? {
            return Err(Error::unreadable("it is truncated: it ends within its header"));
        }
        Ok(bytes)
    }

    fn number<const N: usize>(&self, position: u64) -> Result<u64> {
        let mut bytes = self.bytes::<N>(position)?;
        if !self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes.into_iter().fold(0, |number, byte| number << 8 | u64::from(byte)))
    }

    /// Reads the `fmt ` chunk. Samples with fewer bits than their bytes hold have them at the top,
    /// so only the bytes matter.
    fn samples(&self, body: u64, len: u64) -> Result<Samples> {
        let short = |offset: u64| self.number::<2>(body + offset).map(|number| number as u16);
        let mut tag = short(0)?;
        if len < if tag == EXTENSIBLE { 40 } else { 16 } {
            return Err(Error::unreadable(format!("its format chunk has only {len} bytes")));
        }
        if tag == EXTENSIBLE {
            // In RIFX some writers swap 16 bits of the GUID, and others 32.
            tag = short(24)? | short(26)?;
        }
        let (channels, frame_bytes, bits) = (short(2)?, short(12)?, short(14)?);
        let bytes = frame_bytes.checked_div(channels).unwrap_or(0);
        let kind = match tag {
            PCM if bytes == 1 => Kind::Unsigned,
            PCM => Kind::Signed,
            FLOAT => Kind::Float,
            A_LAW => Kind::ALaw,
            MU_LAW => Kind::MuLaw,
            _ => {
                let error = Error::unreadable(format!("it is compressed, with codec {tag:#06x}"));
                return Err(error.help("decode it first, with `sox` or `ffmpeg`"));
            }
        };
        let adds_up = bytes * channels == frame_bytes && bits.div_ceil(8) <= bytes;
        let Some(encoding) = Encoding::new(kind, bytes.into()).filter(|_| adds_up) else {
            return Err(Error::unreadable(format!(
                "its header is damaged: it gives frames of {frame_bytes} bytes for {channels} \
                 channels of {bits} bits"
            )));
        };
        let encoding = Encoding { is_big_endian: self.is_big_endian, ..encoding };
        Ok(Samples { encoding, channels, rate: Hertz::new(self.number::<4>(body + 4)?.into(), 1) })
    }
}

/// The encoding of the same size and kind that a WAV file can hold.
pub(super) fn nearest(encoding: Encoding) -> Encoding {
    let kind = match encoding.kind {
        Kind::Signed | Kind::Unsigned if encoding.bytes == 1 => Kind::Unsigned,
        Kind::Unsigned => Kind::Signed,
        kind => kind,
    };
    Encoding { kind, is_big_endian: false, ..encoding }
}

/// The header of a file to write. A complex channel is two: I, then Q.
#[derive(Clone, Debug)]
pub(super) struct Header {
    format: Vec<u8>,
    frame_bytes: u16,
    is_pcm: bool,
    /// The rate that it states, which is a whole number.
    pub rate: u32,
}

impl Header {
    pub fn new(samples: Samples) -> Result<Header> {
        let Some(exact) = samples.rate else {
            let error = Error::new("a WAV file needs a sample rate, and this signal has none");
            return Err(error.help("give `rate` here or to its source, or write raw samples"));
        };
        let Ok(rate @ 1..) = u32::try_from(exact.as_real().round() as u64) else {
            let error = Error::new(format!("a WAV file cannot have a rate of {exact}"));
            return Err(error.help("write SigMF, or give another `rate`"));
        };
        let (width, bytes) = (samples.frame().width(), samples.frame_bytes());
        let frame_bytes = u16::try_from(bytes).map_err(|_| {
            Error::new(format!("a WAV file cannot have frames of {bytes} bytes"))
                .help("write SigMF")
        })?;
        let tag = match samples.encoding.kind {
            Kind::Signed | Kind::Unsigned => PCM,
            Kind::Float => FLOAT,
            Kind::ALaw => A_LAW,
            Kind::MuLaw => MU_LAW,
        };
        // More programs read the plain form, so it is used wherever it is enough.
        let is_extensible = width > 2;
        let bits = (8 * samples.encoding.bytes as u16).to_le_bytes();
        let mut format = Vec::from(if is_extensible { EXTENSIBLE } else { tag }.to_le_bytes());
        format.extend((width as u16).to_le_bytes());
        format.extend(rate.to_le_bytes());
        format.extend(rate.saturating_mul(frame_bytes.into()).to_le_bytes());
        format.extend(frame_bytes.to_le_bytes());
        format.extend(bits);
        if is_extensible {
            let (extra, speakers) = (22u16.to_le_bytes(), [0; 4]);
            format.extend([&extra[..], &bits, &speakers, &tag.to_le_bytes(), &GUID_TAIL].concat());
        } else if tag != PCM {
            format.extend(0u16.to_le_bytes());
        }
        Ok(Header { format, frame_bytes, is_pcm: tag == PCM, rate })
    }

    /// Its bytes before `len` bytes of samples, and a byte of padding if that is odd. There are
    /// as many for every length, known or not, so the header can be put right at the end.
    pub fn bytes(&self, len: Option<u64>) -> Vec<u8> {
        const DS64: usize = 28;
        let fact = if self.is_pcm { 0 } else { 12 };
        let rest = (4 + 8 + DS64 + 8 + self.format.len() + fact + 8) as u64;
        let lengths = len.map(|len| [rest + len + len % 2, len, len / u64::from(self.frame_bytes)]);
        let long = lengths.filter(|[riff, ..]| *riff >= u64::from(ELSEWHERE));
        let [riff, data, frames] = match lengths {
            Some(lengths) if long.is_none() => lengths.map(|length| length as u32),
            _ => [ELSEWHERE; 3],
        };
        let mut ds64 = long.unwrap_or_default().map(u64::to_le_bytes).concat();
        ds64.resize(DS64, 0);

        let mut bytes = Vec::new();
        let mut chunk = |id: &[u8; 4], len: u32, body: &[u8]| {
            bytes.extend([id, &len.to_le_bytes(), body].concat());
        };
        chunk(if long.is_some() { b"RF64" } else { b"RIFF" }, riff, b"WAVE");
        chunk(if long.is_some() { b"ds64" } else { b"JUNK" }, DS64 as u32, &ds64);
        chunk(b"fmt ", self.format.len() as u32, &self.format);
        if !self.is_pcm {
            chunk(b"fact", 4, &frames.to_le_bytes());
        }
        chunk(b"data", data, &[]);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(bytes: &[u8], size: Option<u64>) -> Result<Option<Layout>> {
        let peek = |position: u64, into: &mut [u8]| {
            let found = bytes.get(position as usize..).and_then(|rest| rest.get(..into.len()));
            Ok(found.map(|found| into.copy_from_slice(found)).is_some())
        };
        parse(&peek, size)
    }

    fn samples(encoding: &str, channels: u16) -> Samples {
        let encoding = Encoding::named(encoding).unwrap();
        Samples { encoding, channels, rate: Hertz::new(48000, 1) }
    }

    #[test]
    fn a_header_turns_to_rf64_just_where_32_bits_end() {
        for samples in [samples("u8", 1), samples("s24", 2), samples("f32", 6)] {
            let header = Header::new(samples).unwrap();
            let start = header.bytes(None).len() as u64;
            for len in (0..200).chain((1 << 32) - 200..(1 << 32) + 2).chain([1 << 31, 5 << 40]) {
                let (bytes, size) = (header.bytes(Some(len)), start + len + len % 2);
                assert_eq!(bytes.starts_with(b"RF64"), size - 8 > u64::from(u32::MAX), "{len}");
                let layout = parsed(&bytes, Some(size)).unwrap().unwrap();
                assert_eq!((layout.samples, layout.start, layout.least), (samples, start, len));
                assert_eq!(layout.frames(size), len / samples.frame_bytes() as u64);
            }
        }
    }

    #[test]
    fn an_unknown_length_lasts_past_4_gib() {
        let bytes = Header::new(samples("s16", 2)).unwrap().bytes(None);
        let (layout, size) =
            (parsed(&bytes, None).unwrap().unwrap(), bytes.len() as u64 + (8 << 30));
        assert_eq!(layout.frames(size), 2 << 30);
        assert!(layout.flaw("it", size).is_none());
    }

    #[test]
    fn a_damaged_header_is_refused_or_leaves_frames_within_the_file() {
        let mut random = fastrand::Rng::with_seed(2);
        let header = Header::new(samples("f32", 3)).unwrap();
        for round in 0..20_000 {
            let mut bytes = header.bytes(Some(if round % 2 == 0 { 120 } else { 5 << 30 }));
            for _ in 0..3 {
                let (at, byte) = (random.usize(..bytes.len()), [0, 255, random.u8(..)][round % 3]);
                bytes[at..].iter_mut().take(random.usize(1..9)).for_each(|old| *old = byte);
            }
            if let Ok(Some(layout)) = parsed(&bytes, Some(300)) {
                let frame_bytes = layout.samples.frame_bytes() as u64;
                assert!(layout.start + layout.frames(300) * frame_bytes <= 300);
                layout.flaw("it", 300);
            }
        }
    }
}
