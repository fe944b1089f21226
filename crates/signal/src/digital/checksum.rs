//! Cyclic redundancy checks, by their usual names.

use std::sync::Arc;

use crc::{Algorithm, Crc, Table};
use tidemill_engine::{Argument, Given, ParameterKind, Result, Value, Writer, actor};

use super::deframer::{Fault, Tally};
use super::packet::Packet;

/// Adds a CRC to the end of each packet.
#[actor("digital.crc_append", light)]
fn crc_append(
    #[input] packet: &Packet,
    /// Which CRC.
    crc: &Checksum,
    /// Whether its bytes come in the other order than usual.
    #[param(default = false)]
    swap: bool,
) -> Packet {
    packet.iter().copied().chain(crc.of(packet, swap)).collect()
}

/// Passes on the packets that end in the right CRC, without it. The others are counted.
#[actor("digital.crc_check", finish = |cx, tally| tally.report(cx), light)]
fn crc_check(
    #[state] tally: &mut Tally,
    #[input] packet: &Packet,
    #[output] out: &mut Writer<Packet>,
    /// Which CRC.
    crc: &Checksum,
    /// Whether its bytes come in the other order than usual.
    #[param(default = false)]
    swap: bool,
) {
    let checked = crc.strip(packet, swap).map(Packet::from).ok_or(Fault::Checksum);
    out.give_all(tally.count(checked));
}

/// A CRC, or none, which takes no bytes and is always right.
#[derive(Clone)]
pub(super) struct Checksum(Option<Arc<Crc<u32, Table<16>>>>);

impl Checksum {
    /// The bytes that it takes.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |crc| usize::from(crc.algorithm.width / 8))
    }

    /// The bytes to send after `data`. A reflected CRC goes low byte first, and any other high
    /// byte first: that is the order in which a shift register gives them.
    pub fn of(&self, data: &[u8], swap: bool) -> impl Iterator<Item = u8> + use<> {
        let (sum, is_reflected) =
            self.0.as_ref().map_or((0, false), |crc| (crc.checksum(data), crc.algorithm.refout));
        let len = self.len();
        let place = move |at| if is_reflected != swap { at } else { len - 1 - at };
        (0..len).map(move |at| sum.to_le_bytes()[place(at)])
    }

    /// A frame without its checksum, if that is right.
    pub fn strip<'a>(&self, frame: &'a [u8], swap: bool) -> Option<&'a [u8]> {
        let (data, sum) = frame.split_at(frame.len().checked_sub(self.len())?);
        self.of(data, swap).eq(sum.iter().copied()).then_some(data)
    }
}

impl Argument for Checksum {
    fn kind() -> ParameterKind {
        ParameterKind::Choice(NAMES)
    }

    fn read(given: Given<'_>) -> Result<Self> {
        given.convert(|value| match value {
            Value::Text(name) => {
                Some(Checksum(named(&name).map(Crc::<u32, Table<16>>::new).map(Arc::new)))
            }
            _ => None,
        })
    }
}

/// Widens each algorithm of the catalogue to 32 bits, so that one type serves them all.
macro_rules! catalogue {
    ($($name:literal = $known:ident,)*) => {
        const NAMES: &[&str] = &["none", $($name),*];

        #[allow(clippy::unnecessary_cast, reason = "some are of 32 bits already")]
        fn named(name: &str) -> Option<&'static Algorithm<u32>> {
            match name {
                $($name => Some(&const {
                    let Algorithm { width, poly, init, refin, refout, xorout, check, residue } = crc::$known;
                    let (poly, init, xorout) = (poly as u32, init as u32, xorout as u32);
                    let (check, residue) = (check as u32, residue as u32);
                    Algorithm { width, poly, init, refin, refout, xorout, check, residue }
                }),)*
                _ => None,
            }
        }
    };
}

catalogue! {
    "crc-8" = CRC_8_SMBUS,
    "crc-8/maxim" = CRC_8_MAXIM_DOW,
    "crc-16/arc" = CRC_16_ARC,
    "crc-16/ccitt-false" = CRC_16_IBM_3740,
    "crc-16/cms" = CRC_16_CMS,
    "crc-16/kermit" = CRC_16_KERMIT,
    "crc-16/modbus" = CRC_16_MODBUS,
    "crc-16/x-25" = CRC_16_IBM_SDLC,
    "crc-16/xmodem" = CRC_16_XMODEM,
    "crc-24/openpgp" = CRC_24_OPENPGP,
    "crc-32" = CRC_32_ISO_HDLC,
    "crc-32/bzip2" = CRC_32_BZIP2,
    "crc-32/mpeg-2" = CRC_32_MPEG_2,
    "crc-32c" = CRC_32_ISCSI,
}
