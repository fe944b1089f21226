//! Carrier recovery for PSK.
//!
//! The loop sees only the angles of the symbols, so their level does not matter. It also leaves
//! just a few operations on whole numbers to be done in order: the angles before them and the
//! turns after them are worked out in vectors.

use std::f32::consts::TAU;
use std::mem::take;

use tidemill_engine::{Actor, Complex32, Refinement, Result, Token, actor};

use super::loop_gains;
use crate::frame::vectorised;
use crate::ops::maths::{angle, phasor};
use crate::ops::{bad_argument, real_constant, stateful};

/// A Costas loop: follows the phase and frequency of a PSK carrier, and turns the symbols back.
///
/// BPSK comes to lie on the real axis and QPSK on the diagonals, in any of `order` positions.
/// Put it after `digital.symbol_sync`.
#[actor("digital.costas", inputs(input), outputs(out), refine = complex_symbols)]
fn costas(
    /// The points of the constellation: 2, 4 or 8, or 1 for a plain carrier.
    #[param(min = 1, max = 8, default = 2, structural)]
    order: u32,
    /// The loop's noise bandwidth, as a share of the symbol rate. More locks sooner, and jitters.
    #[param(min = 0.0, max = 0.25, default = 0.03)]
    bandwidth: f64,
    /// The loop's damping factor.
    #[param(min = 0.1, max = 10.0, default = 0.707)]
    damping: f64,
    /// The greatest offset that it follows, as a share of the symbol rate.
    #[param(min = 0.0, max = 0.5, default = 0.05)]
    max_offset: f64,
) -> Actor {
    let mut carrier = Carrier {
        folds: order.ilog2(),
        first_point: if order > 2 { (1 << 31) / order } else { 0 },
        gains: loop_gains(bandwidth, damping).map(|gain| (gain * TURN) as i64),
        max_speed: (max_offset * TURN) as i64,
        phase: 0,
        speed: 0,
    };
    stateful(move |_, inputs| {
        let mut batch = take(&mut inputs[0]);
        let symbols = batch.tokens_mut()?;
        vectorised(
            #[inline(always)]
            || {
                for block in symbols.chunks_mut(BLOCK) {
                    carrier.turn_back(block);
                }
            },
        );
        Ok(batch)
    })
}

fn complex_symbols(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].ty = Complex32::token_type();
    node.signature.outputs[0].ty = Complex32::token_type();
    match real_constant(node, "order").filter(|&order| !(order as u32).is_power_of_two()) {
        Some(order) => Err(bad_argument(format!("`order` must be 1, 2, 4 or 8, not {order}"))),
        None => Ok(()),
    }
}

/// Angles count 2^-32 turns, and so do gains.
const TURN: f64 = (1u64 << 32) as f64;
const BLOCK: usize = 256;

#[derive(Clone)]
struct Carrier {
    /// The top bits of an angle, which say only which point was sent.
    folds: u32,
    first_point: u32,
    gains: [i64; 2],
    max_speed: i64,
    phase: u32,
    speed: i64,
}

impl Carrier {
    #[inline(always)]
    fn turn_back(&mut self, symbols: &mut [Complex32]) {
        let phases = &mut [0; BLOCK][..symbols.len()];
        for (phase, &symbol) in phases.iter_mut().zip(&*symbols) {
            *phase = units(angle(symbol)).wrapping_sub(self.first_point);
        }
        let Carrier { folds, gains, max_speed, mut phase, mut speed, .. } = *self;
        for seen in phases.iter_mut() {
            let error = i64::from((seen.wrapping_sub(phase) << folds).cast_signed() >> folds);
            *seen = phase;
            phase = phase.wrapping_add((speed + ((error * gains[0]) >> 32)) as u32);
            speed = (speed + ((error * gains[1]) >> 32)).max(-max_speed).min(max_speed);
        }
        (self.phase, self.speed) = (phase, speed);
        for (symbol, &phase) in symbols.iter_mut().zip(&*phases) {
            *symbol *= phasor(phase).conj();
        }
    }
}

/// An angle to the nearest 2^-22 turns, and 0 for NaN. Unlike `as`, this vectorises: adding
/// 1.5 * 2^23 leaves the number in the low bits.
#[inline(always)]
fn units(radians: f32) -> u32 {
    let rounded = radians * ((1 << 22) as f32 / TAU) + 12_582_912.0;
    if radians.is_nan() { 0 } else { rounded.to_bits() << 10 }
}
