//! Band-limited interpolation by any ratio, with a sinc under Kaiser's window.
//!
//! Where the ratio has small terms, that is a polyphase filter. Otherwise there are too many
//! phases to list, so each tap is a piecewise cubic in the time between two samples (after Farrow).

use std::f64::consts::PI;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::convolve::{self, Convolution, Lines, Shape};
use super::design::ideal_lowpass;
use super::design::kaiser::Kaiser;

/// Past so many taps, a polyphase filter no longer fits in a core's cache.
const MOST_LISTED: usize = 1 << 18;
/// Cubics for each sample at the lower rate. They are then as exact as `f32` is.
const PIECES: f64 = 32.0;

/// The impulse response, in samples of the input.
#[derive(Clone, Copy)]
pub(super) struct Pulse {
    window: Kaiser,
    cutoff: f64,
    /// From its middle to either end.
    pub(super) reach: f64,
}

impl Pulse {
    /// It is flat up to `passband` times the lower Nyquist frequency, and from that frequency on
    /// it is `attenuation` decibels down.
    pub(super) fn new(shape: Shape, passband: f64, attenuation: f64) -> Self {
        let nyquist = 0.5 * (shape.up as f64 / shape.down as f64).min(1.0);
        // Kaiser's estimates fall short at the edge of the stopband, more so the deeper it is.
        let aim = 1.06 * attenuation + 1.0;
        let reach = Kaiser::span(aim, nyquist * (1.0 - passband)) / 2.0;
        Pulse { window: Kaiser::new(aim), cutoff: nyquist * passband.midpoint(1.0), reach }
    }

    fn at(self, time: f64) -> f64 {
        ideal_lowpass(self.cutoff, time) * self.window.at(time / self.reach)
    }
}

/// A causal resampler, which workers share.
pub(super) struct Sinc {
    shape: Shape,
    /// In frames of output.
    pub(super) delay: usize,
    method: Method,
}

enum Method {
    Listed(Box<Convolution>),
    Fitted(Cubics),
}

/// What one worker needs for itself.
pub(super) struct Scratch {
    listed: Option<convolve::Scratch>,
    plane: Lines,
}

impl Sinc {
    pub(super) fn new(shape: Shape, pulse: Pulse) -> Self {
        let Shape { up, down, .. } = shape;
        let delay =
            if up == down { 0 } else { (pulse.reach * up as f64 / down as f64).ceil() as usize };
        let middle = delay as f64 * down as f64 / up as f64;
        let method = if up == down {
            Method::Listed(Convolution::new(Level::new(), &[1.0], shape).into())
        } else if up == 1 || 2.0 * middle * up as f64 <= MOST_LISTED as f64 {
            let pulse = Pulse { reach: middle, ..pulse };
            let tap = |n: usize| pulse.at((n as f64 - (delay * down) as f64) / up as f64) as f32;
            let taps: Vec<f32> = (0..=2 * delay * down).map(tap).collect();
            Method::Listed(Convolution::new(Level::new(), &taps, shape).into())
        } else {
            Method::Fitted(Cubics::new(pulse, middle))
        };
        Sinc { shape, delay, method }
    }

    /// It gives a multiple of so many frames at a time.
    pub(super) fn grain(&self) -> usize {
        match self.method {
            Method::Listed(_) => self.shape.up,
            Method::Fitted(_) => 1,
        }
    }

    /// The frames that it needs before the one in which its first output falls.
    pub(super) fn window(&self) -> usize {
        match &self.method {
            Method::Listed(filter) => filter.window(),
            Method::Fitted(cubics) => cubics.len - 1,
        }
    }

    pub(super) fn scratch(&self) -> Scratch {
        let listed =
            if let Method::Listed(filter) = &self.method { Some(filter.scratch()) } else { None };
        Scratch { listed, plane: Lines::default() }
    }

    /// Fills `y` from output `first` on. `x` starts with the window, and may go on too long.
    pub(super) fn apply(&self, first: u128, x: &[f32], y: &mut [f32], scratch: &mut Scratch) {
        let Shape { up, down, width } = self.shape;
        match (&self.method, &mut scratch.listed) {
            (Method::Listed(filter), Some(scratch)) => {
                let x = &x[..filter.window() * width + y.len() / up * down];
                filter.apply((first / up as u128) as u64, x, y, scratch);
            }
            (Method::Fitted(cubics), _) => {
                let phase = (first % up as u128 * down as u128 % up as u128) as usize;
                for channel in 0..width {
                    let plane =
                        if width == 1 { x } else { plane(x, width, channel, &mut scratch.plane) };
                    let y = y.iter_mut().skip(channel).step_by(width);
                    dispatch!(Level::new(), simd => cubics.apply(simd, self.shape, phase, plane, y));
                }
            }
            _ => unreachable!("a scratch comes from its own resampler"),
        }
    }
}

fn plane<'a>(x: &[f32], width: usize, channel: usize, room: &'a mut Lines) -> &'a [f32] {
    let plane = room.first(x.len() / width);
    plane.iter_mut().zip(x.chunks_exact(width)).for_each(|(to, frame)| *to = frame[channel]);
    plane
}

struct Cubics {
    /// The frames that one output reads, a multiple of 16.
    len: usize,
    pieces: usize,
    /// By piece, then by 16 frames, then by power.
    table: Lines,
}

impl Cubics {
    /// For a pulse that is delayed by `middle`.
    fn new(pulse: Pulse, middle: f64) -> Self {
        let len = ((middle + pulse.reach).ceil() as usize).next_multiple_of(16);
        let pieces = (PIECES * 2.0 * pulse.cutoff).ceil() as usize;
        // Chebyshev's nodes, in a piece that runs from -1 to 1.
        let (outer, inner) = ((PI / 8.0).cos(), (3.0 * PI / 8.0).cos());
        let mut table = Lines::default();
        for (piece, rows) in table.first(pieces * 4 * len).chunks_exact_mut(4 * len).enumerate() {
            for frame in 0..len {
                let half = 0.5 / pieces as f64;
                let time = (len - 1 - frame) as f64 + (2 * piece + 1) as f64 * half - middle;
                if time.abs() > pulse.reach {
                    continue;
                }
                let parts = |node: f64| {
                    let (late, early) =
                        (pulse.at(time + node * half), pulse.at(time - node * half));
                    [(late + early) / 2.0, (late - early) / (2.0 * node)]
                };
                // The even part and the odd part are each a line in the square of the place.
                for (parity, (far, near)) in parts(outer).into_iter().zip(parts(inner)).enumerate()
                {
                    let slope = (far - near) / (outer * outer - inner * inner);
                    let at = frame / 16 * 64 + parity * 16 + frame % 16;
                    (rows[at], rows[at + 32]) =
                        ((near - slope * inner * inner) as f32, slope as f32);
                }
            }
        }
        Cubics { len, pieces, table }
    }

    /// The first output falls `phase / up` of a frame after the one that follows the window.
    #[inline(always)]
    fn apply<'a, S: Simd>(
        &self,
        simd: S,
        Shape { up, down, .. }: Shape,
        mut phase: usize,
        x: &[f32],
        y: impl Iterator<Item = &'a mut f32>,
    ) {
        let (mut frame, scale) = (0, self.pieces as f64 / up as f64);
        for y in y {
            let place = phase as f64 * scale;
            let piece = (place as usize).min(self.pieces - 1);
            let within = f32x16::splat(simd, (2.0 * (place - piece as f64) - 1.0) as f32);
            let rows =
                self.table.all()[piece * 4 * self.len..].as_chunks::<16>().0.as_chunks::<4>();
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (x, powers) in x[frame..][..self.len].as_chunks::<16>().0.iter().zip(rows.0) {
                let x = f32x16::from_slice(simd, x);
                for (sum, taps) in sums.iter_mut().zip(powers) {
                    *sum = x.mul_add(f32x16::from_slice(simd, taps), *sum);
                }
            }
            let [c0, c1, c2, c3] = sums;
            *y = c3.mul_add(within, c2).mul_add(within, c1).mul_add(within, c0).reduce_sum();
            let carry = usize::from(phase + down % up >= up);
            (frame, phase) = (frame + down / up + carry, phase + down % up - carry * up);
        }
    }
}
