//! Frames that start with a sync word, as CCSDS and most packet radio chips send them.
//!
//! After the word come a length field unless the length is fixed, the packet, and a CRC of both.
//! All but the word may be whitened. Bytes go most significant bit first.

use std::sync::Arc;

use tidemill_engine::{Actor, Error, Rate, Refinement, Result, Token, Writer, actor};

use super::bits::First;
use super::checksum::Checksum;
use super::deframer::{Fault, Search, Tally, bits_to_packets, deframer};
use super::packet::{LONGEST, Packet};
use super::scrambler::{Key, Whitening};
use super::sync_word::SyncWord;
use crate::io::format::constant;
use crate::ops::{not_both, pure};

/// Gives the bits of a frame for each packet: a sync word, the length, the bytes and a CRC.
#[actor("digital.sync_frame", inputs(packet), outputs(out), refine = packets_to_bits)]
fn sync_frame(
    /// Up to 64 bits in the order sent, as `"0x1acffc1d"` or `"11100010010"`.
    sync: Arc<str>,
    /// The checksum of the length field and the packet.
    crc: Checksum,
    /// The bytes in every packet. With it, there is no length field.
    #[param(min = 1, max = LONGEST)]
    length: Option<usize>,
    /// The bytes of the length field, high byte first. It is 1 unless given.
    #[param(min = 1, max = 4)]
    length_bytes: Option<usize>,
    /// What the length field says beyond the packet's length, such as 2 if it counts a CRC-16.
    #[param(min = -1024, max = 1024)]
    length_extra: Option<i64>,
    /// The sequence that is added to all but the sync word.
    whitening: Option<Whitening>,
    /// Bits of 1010... before each frame, on which a receiver can lock.
    #[param(max = 1_000_000, default = 0)]
    preamble: usize,
) -> Result<Actor> {
    let (word, length) =
        (SyncWord::new(&sync, 0)?, Length::new(length, length_bytes, length_extra));
    let mut key = Key::new(whitening.map(Whitening::sequence));
    Ok(pure(move |_, inputs| {
        let mut bits = Writer::new(0);
        for packet in inputs[0].tokens::<Packet>()? {
            let mut frame = length.field(packet.len())?;
            frame.extend(packet.iter());
            frame.extend(crc.of(&frame, false));
            bits.give_all((0..preamble).map(|at| at % 2 == 0).chain(word.bits()));
            bits.give_all(key.added(frame.into_iter()).flat_map(|byte| First::Msb.bits(byte)));
        }
        Ok(bits.into())
    }))
}

fn packets_to_bits(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].ty = Packet::token_type();
    let output = &mut node.signature.outputs[0];
    (output.ty, output.rate) = (bool::token_type(), Rate::Dynamic);
    check_format(node, None)
}

/// Finds the frames that `digital.sync_frame` describes, and gives each good one as a packet.
///
/// Bad frames are counted, and reported at the end. The search goes on from just after their
/// start, so a sync word that noise has made hides no frame.
#[actor("digital.sync_deframe", inputs(bits), outputs(out), refine = found_packets)]
#[allow(clippy::too_many_arguments, reason = "they are the actor's parameters")]
fn sync_deframe(
    /// Up to 64 bits in the order sent, as `"0x1acffc1d"` or `"11100010010"`.
    sync: Arc<str>,
    /// The checksum of the length field and the packet.
    crc: Checksum,
    /// How many bits of the sync word may be wrong.
    #[param(default = 0)]
    errors: u32,
    /// The most bytes in a packet that has a length field.
    #[param(min = 1, max = LONGEST, default = 4096)]
    max: usize,
    /// The bytes in every packet, where there is no length field.
    #[param(min = 1, max = LONGEST)]
    length: Option<usize>,
    /// The bytes of the length field, high byte first. It is 1 unless given.
    #[param(min = 1, max = 4)]
    length_bytes: Option<usize>,
    /// What the length field says beyond the packet's length, such as 2 if it counts a CRC-16.
    #[param(min = -1024, max = 1024)]
    length_extra: Option<i64>,
    /// The sequence that was added to all but the sync word.
    whitening: Option<Whitening>,
    /// Whether a frame may come with every bit inverted, as from a Costas loop.
    #[param(default = false)]
    either_polarity: bool,
) -> Result<Actor> {
    Ok(deframer(SyncFrames {
        word: SyncWord::new(&sync, errors)?,
        either_polarity,
        length: Length::new(length, length_bytes, length_extra),
        max,
        crc,
        key: Key::new(whitening.map(Whitening::sequence)),
        bytes: Vec::new(),
    }))
}

fn found_packets(node: &mut Refinement<'_>) -> Result<()> {
    check_format(node, constant(node, "errors"))?;
    bits_to_packets(node)
}

fn check_format(node: &Refinement<'_>, errors: Option<u32>) -> Result<()> {
    not_both(node, "length", "length_bytes")?;
    not_both(node, "length", "length_extra")?;
    SyncWord::check(node, errors)
}

/// How a frame says how long its packet is.
#[derive(Clone, Copy)]
enum Length {
    Fixed(usize),
    Field { bytes: usize, extra: i64 },
}

impl Length {
    fn new(fixed: Option<usize>, bytes: Option<usize>, extra: Option<i64>) -> Self {
        let field = Length::Field { bytes: bytes.unwrap_or(1), extra: extra.unwrap_or(0) };
        fixed.map_or(field, Length::Fixed)
    }

    /// The bytes of the field.
    fn size(self) -> usize {
        if let Length::Field { bytes, .. } = self { bytes } else { 0 }
    }

    /// The field for a packet of `len` bytes.
    fn field(self, len: usize) -> Result<Vec<u8>> {
        match self {
            Length::Fixed(fixed) if fixed == len => Ok(Vec::new()),
            Length::Fixed(fixed) => {
                Err(Error::new(format!("a packet has {len} bytes, but `length` is {fixed}")))
            }
            Length::Field { bytes, extra } => match len as i64 + extra {
                said if said >> (8 * bytes) == 0 => Ok(said.to_be_bytes()[8 - bytes..].to_vec()),
                said => {
                    let message = format!("a length field of {} bits cannot say {said}", 8 * bytes);
                    Err(Error::new(message).help("raise `length_bytes`"))
                }
            },
        }
    }

    /// The length of the packet after this field.
    fn read(self, field: &[u8], max: usize) -> Result<usize, Fault> {
        let said = field.iter().fold(0, |said, &byte| said << 8 | i64::from(byte));
        match self {
            Length::Fixed(len) => Ok(len),
            Length::Field { extra, .. } if said < extra => Err(Fault::Short),
            Length::Field { extra, .. } if said - extra > max as i64 => Err(Fault::Long),
            Length::Field { extra, .. } => Ok((said - extra) as usize),
        }
    }
}

/// It holds no bits: those of a frame stay on the edge until the whole of it is there.
#[derive(Clone)]
struct SyncFrames {
    word: SyncWord,
    either_polarity: bool,
    length: Length,
    max: usize,
    crc: Checksum,
    key: Key,
    bytes: Vec<u8>,
}

impl Search for SyncFrames {
    fn next(
        &mut self,
        bits: &mut &[bool],
        is_last: bool,
        tally: &mut Tally,
    ) -> Result<Packet, usize> {
        while let Some((start, is_inverted)) = self.word.find(bits, self.either_polarity) {
            *bits = &bits[start..];
            let (frame, bytes) = self.frame(&bits[self.word.len..], is_inverted);
            let span = self.word.len + 8 * bytes;
            if span > bits.len() && !is_last {
                return Err(span);
            }
            if let Some(packet) = tally.count(frame) {
                *bits = &bits[span..];
                return Ok(packet);
            }
            *bits = &bits[1..];
        }
        *bits = &bits[bits.len().saturating_sub(self.word.len - 1)..];
        Err(self.word.len)
    }
}

impl SyncFrames {
    /// What follows a sync word, and the bytes that it takes to know that.
    fn frame(&mut self, bits: &[bool], is_inverted: bool) -> (Result<Packet, Fault>, usize) {
        let header = self.length.size();
        let len = self.decode(bits, header, is_inverted);
        let span = match len.and_then(|()| self.length.read(&self.bytes, self.max)) {
            Ok(len) => header + len + self.crc.len(),
            Err(fault) => return (Err(fault), header),
        };
        let packet = self.decode(bits, span, is_inverted).and_then(|()| {
            Ok(self.crc.strip(&self.bytes, false).ok_or(Fault::Checksum)?[header..].into())
        });
        (packet, span)
    }

    /// Puts the first `count` bytes in `self.bytes`, as they were before whitening.
    fn decode(&mut self, bits: &[bool], count: usize, is_inverted: bool) -> Result<(), Fault> {
        let sent = First::Msb.bytes(bits.get(..8 * count).ok_or(Fault::CutOff)?);
        self.bytes.clear();
        self.bytes.extend(self.key.added(sent.map(|byte| if is_inverted { !byte } else { byte })));
        Ok(())
    }
}
