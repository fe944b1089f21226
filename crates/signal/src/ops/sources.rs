//! Signals that are a function of the frame's number, so that any core can make any stretch.

use std::f32::consts::FRAC_1_SQRT_2;

use tidemill_engine::{Actor, Extent, Hertz, Refinement, Result, Setup, Signal, actor, choice};

use super::channels::spread;
use super::maths::{QUARTER_TURN, ln, phasor};
use super::units::{Rotation, length};
use super::{is_set, not_both, positional, real_constant, whole_constant};
use crate::frame::{Frame, vectorised};

/// Declares a source with the parameters that all have, after its own. The body gives an actor
/// for frames like `$frame`.
macro_rules! source {
    ($(#[$docs:meta])* $actor:literal, $refine:ident, fn $name:ident($frame:ident, $($own:tt)*) $body:block) => {
        $(#[$docs])*
        #[actor($actor, source, outputs(out), refine = $refine)]
        #[allow(clippy::too_many_arguments, reason = "they are its parameters")]
        fn $name(
            setup: &Setup<'_>,
            $($own)*
            /// How many frames. Without it or `seconds`, as many as anything reads.
            count: Option<u64>,
            /// How long it lasts, in place of `count`. It needs `rate`.
            #[param(min = 0.0)]
            seconds: Option<f64>,
            /// Frames in a second.
            #[param(min = 1e-6, max = 1e12, structural)]
            _rate: Option<f64>,
            /// Samples in a frame.
            #[param(min = 1, max = 65535, default = 1, structural)]
            _channels: usize,
            /// Whether the samples are complex.
            #[param(default = false, structural)]
            _complex: bool,
        ) -> Result<Actor> {
            let $frame = Frame::of_output(setup, 0)?;
            let count = length(count, seconds, $frame.rate)?;
            let actor: Actor = $body;
            Ok(actor.extent(count.map_or(Extent::Endless, Extent::Count)))
        }
    };
}

source! {
    /// Streams one number.
    "signal.constant", source_type,
    fn constant(
        frame,
        /// The value of every sample. A complex one has no imaginary part.
        value: f32,
    ) {
        let sample = [value, if frame.is_complex { 0.0 } else { value }];
        let fill = move |out: &mut [f32]| {
            let (pairs, odd) = out.as_chunks_mut();
            vectorised(#[inline(always)] || pairs.fill(sample));
            odd.fill(value);
        };
        super::pure(move |cx, _| Ok(frame.make(cx.count(), fill))).light()
    }
}

source! {
    /// Streams a periodic wave, the same in each channel. Its phase never drifts.
    ///
    /// The shapes are those of `scipy.signal`, and are not band-limited. The imaginary part of a
    /// complex wave is a quarter cycle behind the real one, and a complex sine or cosine is
    /// `exp(j * angle)`.
    "signal.oscillator", oscillator_type,
    fn oscillator(
        frame,
        /// In hertz, up to half of `rate`. Without a rate, in cycles per frame.
        frequency: f64,
        /// The shape of a cycle.
        #[param(default = "sine")]
        shape: Shape,
        /// Its peak.
        #[param(default = 1.0)]
        amplitude: f32,
        /// Where in its cycle it starts, in radians.
        #[param(default = 0.0)]
        phase: f64,
    ) {
        let wave = Wave { shape, amplitude, rotation: Rotation::new(frequency, phase, frame.rate)? };
        let mono = Frame { channels: 1, ..frame };
        positional(move |cx, _| {
            let fill = |out: &mut [f32]| wave.fill(cx.firings().start, frame.is_complex, out);
            spread(mono.make(cx.count(), fill), frame)
        })
    }
}

source! {
    /// Streams white noise, independent in each channel. One seed always gives the same samples.
    "signal.noise", source_type,
    fn noise(
        frame,
        /// The RMS of Gaussian noise, real or complex. The peak of each part of uniform noise.
        #[param(default = 1.0)]
        amplitude: f32,
        /// How the samples are distributed.
        #[param(default = "gaussian")]
        distribution: Distribution,
        /// Which noise. Give each source its own, or they are alike.
        #[param(default = 0)]
        seed: u64,
    ) {
        let is_shared = frame.is_complex && distribution == Distribution::Gaussian;
        let scale = if is_shared { amplitude * FRAC_1_SQRT_2 } else { amplitude };
        positional(move |cx, _| {
            let first = cx.firings().start.wrapping_mul(frame.width() as u64);
            Ok(frame.make(cx.count(), |out| distribution.fill(seed, scale, first, out)))
        })
    }
}

fn source_type(node: &mut Refinement<'_>) -> Result<()> {
    not_both(node, "count", "seconds")?;
    let rate = stated_rate(node);
    length(None, real_constant(node, "seconds"), rate)?;
    let channels = whole_constant(node, "channels").unwrap_or(1);
    let frame = Frame { is_complex: is_set(node, "complex"), channels, rate };
    node.signature.outputs[0].ty = Signal { rate, ..frame.signal() }.into();
    Ok(())
}

fn oscillator_type(node: &mut Refinement<'_>) -> Result<()> {
    Rotation::new(real_constant(node, "frequency").unwrap_or(0.0), 0.0, stated_rate(node))?;
    source_type(node)
}

pub(super) fn stated_rate(node: &Refinement<'_>) -> Option<Hertz> {
    real_constant(node, "rate").and_then(Hertz::from_real)
}

choice! {
    /// The shape of a cycle.
    pub(super) enum Shape {
        Sine = "sine",
        Cosine = "cosine",
        Square = "square",
        Triangle = "triangle",
        Sawtooth = "sawtooth",
    }
}

#[derive(Clone, Copy)]
struct Wave {
    shape: Shape,
    amplitude: f32,
    rotation: Rotation,
}

impl Wave {
    /// One channel, from the frame `first` on.
    fn fill(self, first: u64, is_complex: bool, out: &mut [f32]) {
        /// From -1 up to 1 in a turn.
        #[inline(always)]
        fn ramp(phase: u32) -> f32 {
            (phase ^ (2 * QUARTER_TURN)).cast_signed() as f32 / (2 * QUARTER_TURN) as f32
        }
        let span = (first, is_complex, out);
        match self.shape {
            Shape::Sine if !is_complex => self.trace(
                span,
                #[inline(always)]
                |phase| phasor(phase).im,
            ),
            Shape::Sine | Shape::Cosine => self.trace(
                span,
                #[inline(always)]
                |phase| phasor(phase).re,
            ),
            Shape::Square => {
                self.trace(span, |phase| if phase < 2 * QUARTER_TURN { 1.0 } else { -1.0 })
            }
            Shape::Triangle => self.trace(span, |phase| 1.0 - 2.0 * ramp(phase).abs()),
            Shape::Sawtooth => self.trace(span, ramp),
        }
    }

    fn trace(self, (first, is_complex, out): (u64, bool, &mut [f32]), height: impl Fn(u32) -> f32) {
        let Wave { amplitude, rotation, .. } = self;
        vectorised(
            #[inline(always)]
            move || {
                if is_complex {
                    for (at, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
                        let phase = rotation.at(first + at as u64);
                        let behind = phase.wrapping_sub(QUARTER_TURN);
                        *out = [amplitude * height(phase), amplitude * height(behind)];
                    }
                } else {
                    for (at, out) in out.iter_mut().enumerate() {
                        *out = amplitude * height(rotation.at(first + at as u64));
                    }
                }
            },
        );
    }
}

choice! {
    /// How the samples of noise are distributed.
    pub(super) enum Distribution { Gaussian = "gaussian", Uniform = "uniform" }
}

impl Distribution {
    /// The floats of the noise `seed`, from the one numbered `first` on.
    pub(super) fn fill(self, seed: u64, scale: f32, first: u64, out: &mut [f32]) {
        let key = random(0, seed);
        vectorised(
            #[inline(always)]
            move || {
                for (at, out) in out.iter_mut().enumerate() {
                    *out = scale * self.draw(random(key, first.wrapping_add(at as u64)));
                }
            },
        );
    }

    #[inline(always)]
    fn draw(self, bits: u64) -> f32 {
        const UNIT: f32 = 1.0 / (1u64 << 31) as f32;
        let (high, low) = ((bits >> 32) as u32, bits as u32);
        match self {
            // Odd numbers of 25 bits, which are exact and lie evenly about zero.
            Distribution::Uniform => (high.cast_signed() >> 7 | 1) as f32 * (128.0 * UNIT),
            // Box and Muller's transform. The tails reach 6.7 standard deviations.
            Distribution::Gaussian => {
                (-2.0 * ln((high as f32 + 0.5) * (UNIT / 2.0))).sqrt() * phasor(low).re
            }
        }
    }
}

/// The output numbered `index` of the SplitMix64 generator that starts from `key`.
#[inline(always)]
fn random(key: u64, index: u64) -> u64 {
    let bits = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
