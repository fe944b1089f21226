//! Codes that a shift register makes: differential ones, and scramblers of both kinds.

use std::iter::repeat_with;
use std::mem::take;

use tidemill_engine::{
    Actor, Argument, Batch, Error, Given, ParameterKind, Refinement, Result, Setup, Token, Type,
    Value, actor, choice,
};

use super::packet::Packet;
use crate::io::format::constant;
use crate::ops::{bad_argument, not_both, pure, stateful};

/// Changes the level for each 1, or with `nrzi` for each 0. The level before the first is 0.
#[actor("digital.diff_encode", light)]
fn diff_encode(
    #[state] level: &mut bool,
    #[input] bit: &bool,
    /// Whether a 0 changes the level, as in HDLC, AX.25 and USB.
    #[param(default = false)]
    nrzi: bool,
) -> bool {
    *level ^= bit ^ nrzi;
    *level
}

/// Gives 1 where the level changes, or with `nrzi` where it stays. The polarity does not matter.
#[actor("digital.diff_decode", light)]
fn diff_decode(
    #[input(window = 1)] levels: &[bool],
    #[output(overwrites)] out: &mut [bool],
    /// Whether a change of level is a 0, as in HDLC, AX.25 and USB.
    #[param(default = false)]
    nrzi: bool,
) {
    for ((bit, before), now) in out.iter_mut().zip(levels).zip(&levels[1..]) {
        *bit = before ^ now ^ nrzi;
    }
}

/// A multiplicative scrambler: adds to each bit those that it gave so many `taps` earlier.
#[actor("digital.scramble", light)]
fn scramble(
    #[state] sent: &mut u64,
    #[input] bit: &bool,
    /// The exponents of the polynomial, from 1 to 64. G3RUH's 1 + x^12 + x^17 is `[12, 17]`.
    taps: Taps,
) -> bool {
    taps.shift(sent, *bit)
}

/// Undoes `digital.scramble`. It falls into step by itself, within the longest tap.
#[actor("digital.descramble", light)]
fn descramble(
    #[input(window = taps.longest())] bits: &[bool],
    #[output(overwrites)] out: &mut [bool],
    /// The exponents of the polynomial, from 1 to 64. G3RUH's 1 + x^12 + x^17 is `[12, 17]`.
    taps: Taps,
) {
    let longest = taps.longest();
    out.copy_from_slice(&bits[longest..]);
    for tap in (1..=longest).filter(|tap| taps.0 >> (tap - 1) & 1 == 1) {
        out.iter_mut().zip(&bits[longest - tap..]).for_each(|(bit, earlier)| *bit ^= earlier);
    }
}

/// The taps of a shift register. Bit 0 is the tap on the newest bit.
#[derive(Clone, Copy)]
struct Taps(u64);

impl Taps {
    fn longest(self) -> usize {
        self.0.checked_ilog2().map_or(0, |top| top as usize + 1)
    }

    /// Shifts in `bit` plus the tapped bits, and gives that sum.
    #[inline(always)]
    fn shift(self, register: &mut u64, bit: bool) -> bool {
        let sum = bit ^ ((*register & self.0).count_ones() % 2 == 1);
        *register = *register << 1 | u64::from(sum);
        sum
    }
}

impl Argument for Taps {
    fn kind() -> ParameterKind {
        ParameterKind::List(Box::new(ParameterKind::Integer(1, 64)))
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let taps = Vec::<u32>::read(given)?;
        Ok(Taps(taps.iter().fold(0, |mask, tap| mask | 1 << (tap - 1))))
    }
}

/// An additive scrambler: adds a pseudo-random sequence to bits or packets, which undoes itself.
///
/// The sequence starts anew with each packet, and runs on through a stream of bits. Name a
/// `sequence`, or give `taps`.
#[actor("digital.whiten", inputs(input = "Bits or packets."), outputs(out), refine = whitened)]
fn whiten(
    setup: &Setup<'_>,
    /// That of CCSDS, with a period of 255; of the CC1101 and its kin; or of DVB.
    sequence: Option<Whitening>,
    /// Each bit of the sequence is the sum of those that came so many places earlier.
    taps: Option<Taps>,
    /// With `taps`: the sequence's first bits, as many as the longest tap. By default all are 1.
    seed: Option<u64>,
) -> Result<Actor> {
    let mut sequence = match sequence {
        Some(name) => name.sequence(),
        None => Sequence::custom(taps.unwrap_or(Taps(0)), seed)?,
    };
    if setup.signature().inputs[0].ty == Packet::token_type() {
        let mut key = Key::new(Some(sequence));
        return Ok(pure(move |_, inputs| {
            let whitened = |packet: &Packet| key.added(packet.iter().copied()).collect();
            Ok(Batch::new::<Packet>(inputs[0].tokens()?.iter().map(whitened).collect()))
        }));
    }
    let (mut byte, mut place) = (0, 0);
    let actor = stateful(move |_, inputs| {
        let mut batch = take(&mut inputs[0]);
        for bit in batch.tokens_mut::<bool>()? {
            byte = if place == 0 { sequence.byte() } else { byte << 1 };
            (*bit, place) = (*bit ^ (byte >= 0x80), (place + 1) % 8);
        }
        Ok(batch)
    });
    Ok(actor)
}

fn whitened(node: &mut Refinement<'_>) -> Result<()> {
    not_both(node, "sequence", "taps")?;
    not_both(node, "sequence", "seed")?;
    if !node.has("sequence") && !node.has("taps") {
        return Err(bad_argument("it needs a `sequence`, such as \"ccsds\", or `taps`".into()));
    }
    if let Some(Value::List(taps)) = node.constant("taps")
        && let Some(longest) = taps.iter().cloned().filter_map(u32::from_value).max()
    {
        Sequence::custom(Taps(1 << (longest - 1)), constant(node, "seed"))?;
    }
    let ty = node.input(0).clone();
    if ty != Type::Any && ty != Packet::token_type() && ty.meet(&bool::token_type()).is_none() {
        let message = format!("it takes bits or packets, but gets `{ty}`");
        return Err(Error::coded("type-mismatch", message));
    }
    node.signature.outputs[0].ty = ty;
    Ok(())
}

choice! {
    /// A well-known pseudo-random sequence.
    pub(super) enum Whitening { Ccsds = "ccsds", Pn9 = "pn9", Dvb = "dvb" }
}

impl Whitening {
    pub fn sequence(self) -> Sequence {
        let (taps, coming) = match self {
            Whitening::Ccsds => (0b1001_0101, 0xff),
            Whitening::Pn9 => (0b1_0000_1000, 0x1ff),
            Whitening::Dvb => (0b110_0000_0000_0000, 0x01fb),
        };
        Sequence { taps: Taps(taps), coming, is_mirrored: self == Whitening::Pn9 }
    }
}

/// What a linear-feedback shift register gives.
#[derive(Clone)]
pub(super) struct Sequence {
    taps: Taps,
    /// Its next bits, the first at the longest tap.
    coming: u64,
    /// Whether it fills each byte from the least significant bit.
    is_mirrored: bool,
}

impl Sequence {
    fn custom(taps: Taps, seed: Option<u64>) -> Result<Self> {
        let longest = taps.longest();
        let Some(ones) = u64::MAX.checked_shr(64 - longest as u32) else {
            return Err(bad_argument("`taps` is empty".into()));
        };
        match seed.unwrap_or(ones) {
            coming if (1..=ones).contains(&coming) => {
                Ok(Sequence { taps, coming, is_mirrored: false })
            }
            seed => Err(bad_argument(format!(
                "with a longest tap of {longest}, `seed` must be from 1 to {ones}, not {seed}"
            ))),
        }
    }

    fn byte(&mut self) -> u8 {
        let oldest = self.taps.longest() - 1;
        let byte = (0..8).fold(0u8, |byte, _| {
            let bit = (self.coming >> oldest & 1) as u8;
            self.taps.shift(&mut self.coming, false);
            byte << 1 | bit
        });
        if self.is_mirrored { byte.reverse_bits() } else { byte }
    }
}

/// The start of a sequence, kept as far as any packet has needed it. Without one, it is zeros.
#[derive(Clone)]
pub(super) struct Key {
    known: Vec<u8>,
    rest: Option<Sequence>,
}

impl Key {
    pub fn new(sequence: Option<Sequence>) -> Self {
        Key { known: Vec::new(), rest: sequence }
    }

    /// The bytes of a packet, each plus that of the sequence.
    pub fn added(&mut self, bytes: impl ExactSizeIterator<Item = u8>) -> impl Iterator<Item = u8> {
        let lacking = bytes.len().saturating_sub(self.known.len());
        let more = repeat_with(|| self.rest.as_mut().map_or(0, Sequence::byte));
        self.known.extend(more.take(lacking));
        bytes.zip(&self.known).map(|(byte, key)| byte ^ key)
    }
}
