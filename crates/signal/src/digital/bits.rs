//! From symbols to bits, and between bits and bytes.

use tidemill_engine::{Actor, Batch, Complex32, Refinement, Result, Setup, Token, actor, choice};

use super::one_channel;
use crate::frame::{Frame, vectorised};
use crate::ops::pure;

/// Decides binary symbols: gives true for each that is at or above `level`.
///
/// Of a complex symbol it takes the real part.
#[actor("digital.slice", inputs(input), outputs(out), refine = decisions, light)]
fn slice(
    setup: &Setup<'_>,
    /// The least value that is a 1.
    #[param(default = 0.0)]
    level: f32,
) -> Result<Actor> {
    fn of<T: Token>(is_one: impl Fn(&T) -> bool + Copy + Send + Sync + 'static) -> Actor {
        pure(move |_, inputs| {
            let symbols = inputs[0].tokens()?;
            Ok(Batch::make(symbols.len(), |bits| {
                vectorised(
                    #[inline(always)]
                    || bits.iter_mut().zip(symbols).for_each(|(bit, symbol)| *bit = is_one(symbol)),
                );
            }))
        })
    }
    Ok(match Frame::of_input(setup, 0)?.is_complex {
        true => of(move |symbol: &Complex32| symbol.re >= level),
        false => of(move |symbol: &f32| *symbol >= level),
    })
}

fn decisions(node: &mut Refinement<'_>) -> Result<()> {
    one_channel(node)?;
    node.signature.outputs[0].ty = bool::token_type();
    Ok(())
}

choice! {
    /// The bit of a byte that is sent first.
    pub(super) enum First { Msb = "msb", Lsb = "lsb" }
}

impl First {
    /// The byte of up to eight bits, with zeros for the rest.
    #[inline(always)]
    fn byte(self, bits: &[bool]) -> u8 {
        let mut spread = [0; 8];
        spread[..bits.len()].copy_from_slice(bytemuck::cast_slice(bits));
        // The product gathers the low bit of each byte in the top one.
        let gather = match self {
            First::Msb => 0x8040_2010_0804_0201,
            First::Lsb => 0x0102_0408_1020_4080,
        };
        (u64::from_le_bytes(spread).wrapping_mul(gather) >> 56) as u8
    }

    /// The whole bytes of some bits.
    pub fn bytes(self, bits: &[bool]) -> impl ExactSizeIterator<Item = u8> {
        bits.as_chunks::<8>().0.iter().map(move |bits| self.byte(bits))
    }

    /// The bits of a byte, in the order in which they are sent.
    #[inline(always)]
    pub fn bits(self, byte: u8) -> [bool; 8] {
        let byte = if self == First::Msb { byte.reverse_bits() } else { byte };
        std::array::from_fn(|at| byte >> at & 1 == 1)
    }
}

/// Gives a `u8` for every eight bits. A short last one is filled up with zeros.
#[actor("digital.pack", inputs(bits), outputs(out), refine = eight_to_one, light)]
fn pack(
    /// The bit of each byte that comes first: the most or the least significant.
    #[param(default = "msb")]
    first: First,
) -> Actor {
    let actor = pure(move |cx, inputs| {
        let bits = inputs[0].tokens()?;
        Ok(Batch::make(cx.count(), |bytes| match bits.len() {
            ..8 => bytes[0] = first.byte(bits),
            _ => bytes.iter_mut().zip(first.bytes(bits)).for_each(|(out, byte)| *out = byte),
        }))
    });
    actor.takes_short_firing()
}

fn eight_to_one(node: &mut Refinement<'_>) -> Result<()> {
    let input = &mut node.signature.inputs[0];
    (input.ty, input.rate) = (bool::token_type(), 8.into());
    node.signature.outputs[0].ty = u8::token_type();
    Ok(())
}

/// Gives the eight bits of each `u8`.
#[actor("digital.unpack", light)]
fn unpack(
    #[input] bytes: &[u8],
    #[output(rate = 8, overwrites)] out: &mut [bool],
    /// The bit of each byte that comes first: the most or the least significant.
    #[param(default = "msb")]
    first: First,
) {
    for (bits, &byte) in out.as_chunks_mut().0.iter_mut().zip(bytes) {
        *bits = first.bits(byte);
    }
}
