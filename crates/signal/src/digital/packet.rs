//! The token that holds one frame, and the ways into and out of it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use tidemill_engine::{Actor, Batch, Error, Refinement, Result, Token, Type, Writer, actor};

use crate::ops::{bad_argument, not_both, pure};

/// The most that `max`, `length` and `size` may be.
pub(super) const LONGEST: i64 = 1 << 20;

/// Some bytes that travel as one token. Clones share them.
#[derive(Clone)]
pub(super) struct Packet(Arc<[u8]>);

impl Token for Packet {
    fn token_type() -> Type {
        Type::Named("packet")
    }

    fn to_json(&self) -> Json {
        let shown = |&byte: &u8| if matches!(byte, b' '..=b'~') { byte.into() } else { '.' };
        let text: String = self.iter().map(shown).collect();
        json!({ "length": self.len(), "hex": format!("{self:x}"), "text": text })
    }
}

impl fmt::LowerHex for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digit = |nibble: u8| char::from(b"0123456789abcdef"[usize::from(nibble)]);
        let digits = self.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]);
        f.write_str(&digits.collect::<String>())
    }
}

impl Deref for Packet {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl From<&[u8]> for Packet {
    fn from(bytes: &[u8]) -> Self {
        Packet(bytes.into())
    }
}

impl FromIterator<u8> for Packet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        Packet(bytes.into_iter().collect())
    }
}

/// Makes a packet of each text, or with `size` of so many `u8`.
#[actor("digital.packet", inputs(input = "Texts, or bytes."), outputs(out), refine = packets, light)]
fn packet(
    /// Bytes in a packet. The last may be shorter.
    #[param(min = 1, max = LONGEST, structural)]
    size: Option<usize>,
    /// Whether a text spells the bytes in hexadecimal, with any spaces. If not, they are its UTF-8.
    hex: Option<bool>,
) -> Actor {
    if let Some(size) = size {
        let actor = pure(move |_, inputs| {
            Ok(Batch::new(inputs[0].tokens::<u8>()?.chunks(size).map(Packet::from).collect()))
        });
        return actor.takes_short_firing();
    }
    let read = move |text: &Arc<str>| match hex {
        Some(true) => from_hex(text),
        _ => Ok(text.as_bytes().into()),
    };
    pure(move |_, inputs| {
        Ok(Batch::new(inputs[0].tokens()?.iter().map(read).collect::<Result<_>>()?))
    })
}

fn packets(node: &mut Refinement<'_>) -> Result<()> {
    not_both(node, "size", "hex")?;
    node.signature.outputs[0].ty = Packet::token_type();
    if node.has("size") {
        node.signature.inputs[0].rate = node.rate("size")?;
        node.signature.inputs[0].ty = u8::token_type();
    } else if node.input(0).signal().is_some() {
        return Err(bad_argument("it needs a `size` to make packets of bytes".into()));
    } else if *node.input(0) != Type::Any {
        node.signature.inputs[0].ty = Type::Text;
    }
    Ok(())
}

fn from_hex(text: &str) -> Result<Packet> {
    let digits = text.chars().filter(|digit| !digit.is_whitespace());
    match digits.map(|digit| digit.to_digit(16)).collect::<Option<Vec<_>>>() {
        Some(digits) if digits.len().is_multiple_of(2) => {
            Ok(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect())
        }
        _ => Err(Error::new(format!("\"{text:.40}\" is not pairs of hexadecimal digits"))),
    }
}

/// Gives the bytes of each packet, as `u8`.
#[actor("digital.bytes", light)]
fn bytes(#[input] packet: &Packet, #[output] out: &mut Writer<u8>) {
    out.give_all(packet.iter().copied());
}
