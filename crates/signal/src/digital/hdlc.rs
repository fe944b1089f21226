//! HDLC frames, as in AX.25 and AIS.
//!
//! Frames lie between flags, `01111110`. Within one, a 0 is stuffed in after any five 1s, so that
//! no flag can appear. Seven 1s abort it. Bytes go least significant bit first.

use tidemill_engine::{Actor, Refinement, Result, Writer, actor};

use super::bits::First;
use super::checksum::Checksum;
use super::deframer::{Fault, Search, Tally, bits_to_packets, deframer};
use super::packet::{LONGEST, Packet};
use crate::ops::{bad_argument, real_constant};

const FLAG: u8 = 0x7e;

/// Gives the bits of an HDLC frame for each packet: flags, the stuffed bytes and CRC, and flags.
#[actor("digital.hdlc_frame")]
fn hdlc_frame(
    #[input] packet: &Packet,
    #[output] out: &mut Writer<bool>,
    /// The frame check sequence.
    #[param(default = "crc-16/x-25")]
    crc: &Checksum,
    /// Flags before each frame, on which a receiver can lock.
    #[param(min = 1, max = 100_000, default = 1)]
    preamble: usize,
    /// Flags after each frame.
    #[param(min = 1, max = 100_000, default = 1)]
    tail: usize,
) {
    let flags = |count| (0..count).flat_map(|_| First::Lsb.bits(FLAG));
    out.give_all(flags(preamble));
    let (bytes, mut ones) = (packet.iter().copied().chain(crc.of(packet, false)), 0);
    for bit in bytes.flat_map(|byte| First::Lsb.bits(byte)) {
        out.give(bit);
        ones = (ones + 1) * u8::from(bit);
        if ones == 5 {
            out.give(false);
            ones = 0;
        }
    }
    out.give_all(flags(tail));
}

/// Finds HDLC frames among bits, and gives each good one as a packet, without its CRC.
///
/// Bad frames are counted, and reported at the end.
#[actor("digital.hdlc_deframe", inputs(bits), outputs(out), refine = bounded_frames)]
fn hdlc_deframe(
    /// The frame check sequence.
    #[param(default = "crc-16/x-25")]
    crc: Checksum,
    /// The fewest bytes in a packet.
    #[param(min = 1, max = LONGEST, default = 1)]
    min: usize,
    /// The most bytes in a packet.
    #[param(min = 1, max = LONGEST, default = 4096)]
    max: usize,
) -> Actor {
    let (held, bytes) = (Vec::new(), Vec::new());
    deframer(Hdlc { crc, min, max, recent: u8::MAX, state: State::Hunting, held, bytes })
}

fn bounded_frames(node: &mut Refinement<'_>) -> Result<()> {
    match (real_constant(node, "min"), real_constant(node, "max")) {
        (Some(min), Some(max)) if min > max => {
            Err(bad_argument(format!("`min` is {min}, which is above `max`, {max}")))
        }
        _ => bits_to_packets(node),
    }
}

#[derive(Clone)]
struct Hdlc {
    crc: Checksum,
    min: usize,
    max: usize,
    /// The last eight bits, with the newest lowest.
    recent: u8,
    state: State,
    /// The bits since the last flag, without stuffing.
    held: Vec<bool>,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// No frame is open.
    Hunting,
    /// After a lone flag, such as noise makes once in 256 bits.
    Doubting,
    /// After a flag that followed another one, or a good frame.
    Expecting,
}

/// The bits of a flag that are held before it shows itself to be one.
const FLAG_START: usize = 6;

impl Search for Hdlc {
    fn next(
        &mut self,
        bits: &mut &[bool],
        is_last: bool,
        tally: &mut Tally,
    ) -> Result<Packet, usize> {
        loop {
            let plain = plain_bits(bits, &mut self.recent);
            self.hold(&bits[..plain], tally);
            let Some(rest) = bits.get(plain + 1..) else { break };
            *bits = rest;
            if self.recent == FLAG {
                if let Some(packet) = self.close(tally) {
                    return Ok(packet);
                }
            } else if self.recent & 0x7f == 0x7f {
                self.held.truncate(self.held.len().saturating_sub(FLAG_START - 1));
                self.abandon(Fault::Broken, tally);
            }
        }
        *bits = &[];
        if is_last {
            self.abandon(Fault::CutOff, tally);
        }
        Err(1)
    }
}

/// How many bits come before the first that follows five 1s, and so is no data. `recent` takes in
/// that one too.
fn plain_bits(bits: &[bool], recent: &mut u8) -> usize {
    let mut plain = 0;
    // Up to 56 at a time, with the newest lowest, beneath those that came before.
    for bits in bits.chunks(56) {
        let (bytes, rest) = (First::Msb.bytes(bits), bits.as_chunks::<8>().1);
        let word = bytes.fold(u64::from(*recent), |word, byte| word << 8 | u64::from(byte));
        let word = rest.iter().fold(word, |word, &bit| word << 1 | u64::from(bit));
        let after_five = (1..=5).fold((1 << bits.len()) - 1, |found, back| found & word >> back);
        let place = after_five.checked_ilog2();
        *recent = (word >> place.unwrap_or(0)) as u8;
        match place {
            Some(place) => return plain + bits.len() - 1 - place as usize,
            None => plain += bits.len(),
        }
    }
    plain
}

impl Hdlc {
    fn hold(&mut self, bits: &[bool], tally: &mut Tally) {
        if self.state != State::Hunting {
            let room = 8 * (self.max + self.crc.len()) + FLAG_START - self.held.len();
            self.held.extend(&bits[..bits.len().min(room)]);
            if bits.len() > room {
                self.abandon(Fault::Long, tally);
            }
        }
    }

    /// Takes in a flag.
    fn close(&mut self, tally: &mut Tally) -> Option<Packet> {
        self.held.truncate(self.held.len().saturating_sub(FLAG_START));
        let is_idle = self.state != State::Hunting && self.held.is_empty();
        let packet = self.could_be_frame().then(|| self.frame()).and_then(|it| tally.count(it));
        self.state = if is_idle || packet.is_some() { State::Expecting } else { State::Doubting };
        self.held.clear();
        packet
    }

    fn frame(&mut self) -> Result<Packet, Fault> {
        if !self.held.len().is_multiple_of(8) {
            return Err(self.blame(Fault::Broken));
        }
        self.bytes.clear();
        self.bytes.extend(First::Lsb.bytes(&self.held));
        match self.crc.strip(&self.bytes, false) {
            Some(data) if data.len() < self.min => Err(Fault::Short),
            Some(data) => Ok(data.into()),
            None => Err(self.blame(Fault::Checksum)),
        }
    }

    fn abandon(&mut self, fault: Fault, tally: &mut Tally) {
        if self.could_be_frame() {
            tally.count(Err(self.blame(fault)));
        }
        self.state = State::Hunting;
        self.held.clear();
    }

    /// Whether it holds a byte and a checksum. Anything less is just a gap between frames.
    fn could_be_frame(&self) -> bool {
        self.held.len() / 8 > self.crc.len()
    }

    fn blame(&self, fault: Fault) -> Fault {
        if self.state == State::Expecting { fault } else { Fault::Noise }
    }
}
