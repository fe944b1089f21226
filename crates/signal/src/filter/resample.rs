//! `signal.resample`.

use std::sync::Arc;

use tidemill_engine::{
    Actor, Batch, Context, Hertz, Outputs, Rate, Refinement, Result, Setup, Signal, Value, Worker,
    actor,
};

use super::convolve::{Lines, Shape};
use super::fir::{in_firings, set_rates};
use super::sinc::{Pulse, Scratch, Sinc};
use super::taps::{MOST_TAPS, bad};
use super::{hertz, sample_rate};
use crate::frame::Frame;

/// The most by which one node may raise or lower a rate.
const STEEPEST: u64 = 10_000;
/// The most frames that a firing with fixed rates may take or give.
const LARGEST_FIRING: usize = 1_000_000;

/// Changes the sample rate, by any ratio.
///
/// The output lines up with the input and lasts as long: `n` frames give `ceil(n * to / from)`. To
/// do so it holds frames back until later ones have come, which makes its rate dynamic.
#[actor("signal.resample", inputs(x = "The signal."), outputs(out), refine = resample_ports)]
fn resample(
    setup: &Setup<'_>,
    /// The new sample rate in hertz.
    #[param(min = 1e-6, structural)]
    to: f64,
    /// The old one, for a stream that does not carry its own.
    #[param(min = 1e-6, structural)]
    from: Option<f64>,
    /// The share of the lower rate's bandwidth that passes unchanged.
    #[param(min = 0.5, max = 0.999, default = 0.91)]
    passband: f64,
    /// How far down everything past that bandwidth is, in decibels.
    #[param(min = 60.0, max = 140.0, default = 120.0)]
    attenuation: f64,
    /// Whether it leaves the filter's delay in, as `signal.fir` does. Its rates are then fixed, so
    /// that `check` can prove the graph, and `n` frames give `floor(n * to / from)`.
    #[param(default = false, structural)]
    causal: bool,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let shape = ratio(frame, sample_rate(frame, from, "from")?, hertz("to", to)?)?;
    let pulse = Pulse::new(shape, passband, attenuation);
    if 2.0 * pulse.reach > MOST_TAPS as f64 {
        return Err(bad(format!("its filter would need over {MOST_TAPS} taps"))
            .help("lower `passband`, or resample in two steps"));
    }
    let sinc = Arc::new(Sinc::new(shape, pulse));
    if causal {
        return Ok(delayed(sinc, frame, shape));
    }
    let start = move || Aligned {
        frame,
        shape,
        scratch: sinc.scratch(),
        held: vec![0.0; sinc.window() * shape.width],
        taken: 0,
        made: 0,
        sinc: Arc::clone(&sinc),
    };
    Ok(Actor::with_state(start).ignores_position())
}

fn resample_ports(node: &mut Refinement<'_>) -> Result<()> {
    let is_causal = node.constant("causal") == Some(&Value::Bool(true));
    if !is_causal {
        node.signature.outputs[0].rate = Rate::Dynamic;
    }
    let real = |name| node.constant(name).and_then(Value::as_real);
    let (from, Some(to), arriving) = (real("from"), real("to"), Frame::arriving(node, 0)?) else {
        return Ok(());
    };
    let (to, frame) = (hertz("to", to)?, arriving.unwrap_or(UNKNOWN));
    if arriving.is_some() || from.is_some() {
        let Shape { up, down, .. } = ratio(frame, sample_rate(frame, from, "from")?, to)?;
        if is_causal && up.max(down) > LARGEST_FIRING {
            return Err(bad(format!("with `causal`, a firing would turn {down} frames into {up}"))
                .help("leave `causal` out, or round the rates"));
        } else if is_causal {
            set_rates(node, up, down);
        }
    }
    node.sets_sample_rates = true;
    if let Some(signal) = node.input(0).signal() {
        node.signature.outputs[0].ty = Signal { rate: Some(to), ..signal }.into();
    }
    Ok(())
}

/// Stands in for an input of which nothing is known yet.
const UNKNOWN: Frame = Frame { is_complex: false, channels: 1, rate: None };

fn ratio(frame: Frame, from: Hertz, to: Hertz) -> Result<Shape> {
    let (frames, seconds) = from.fraction();
    let terms = to.scaled(seconds, frames).map(Hertz::fraction);
    let Some((up, down)) = terms.filter(|&(up, down)| up.max(down) < 1 << 62) else {
        return Err(bad(format!("the ratio of {to} to {from} is too fine")).help("round the rates"));
    };
    if up.max(down).div_ceil(up.min(down)) > STEEPEST {
        return Err(bad(format!("{from} and {to} are over {STEEPEST} times apart"))
            .help("resample in two steps"));
    }
    Ok(Shape { up: up as usize, down: down as usize, width: frame.width() })
}

fn delayed(sinc: Arc<Sinc>, frame: Frame, shape: Shape) -> Actor {
    let window = sinc.window();
    let start = move || {
        let (sinc, mut scratch, mut padded) = (Arc::clone(&sinc), sinc.scratch(), Lines::default());
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let first = u128::from(cx.firings().start) * shape.up as u128;
            let filter =
                |x: &[f32], given| frame.make(given, |y| sinc.apply(first, x, y, &mut scratch));
            Ok(in_firings(cx, frame.floats(&inputs[0])?, shape, window, &mut padded, filter))
        }
    };
    Actor::new(start).window(0, window).takes_short_firing()
}

/// Drops the filter's delay from the start of its output, and feeds it silence at the end.
struct Aligned {
    frame: Frame,
    shape: Shape,
    sinc: Arc<Sinc>,
    scratch: Scratch,
    /// The window of the next output, and all input since.
    held: Vec<f32>,
    /// Frames of input.
    taken: u128,
    /// Frames from the filter, with those that were dropped.
    made: u128,
}

impl Aligned {
    /// Runs the filter until it has made `end` frames, and gives none from `last` on.
    fn advance(&mut self, end: u128, last: u128) -> Outputs {
        let (up, down, start) = (self.shape.up as u128, self.shape.down as u128, self.made);
        let fill = |y: &mut [f32]| self.sinc.apply(start, &self.held, y, &mut self.scratch);
        let made = self.frame.make((end - start) as usize, fill);
        self.held.drain(..(end * down / up - start * down / up) as usize * self.shape.width);
        self.made = end;
        let within = |place: u128| (place.clamp(start, end) - start) as usize;
        [made.part(within(self.sinc.delay as u128)..within(last))].into()
    }
}

impl Worker for Aligned {
    fn fire(&mut self, _: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        self.held.extend_from_slice(self.frame.floats(&inputs[0])?);
        self.taken += inputs[0].len() as u128;
        let possible = self.taken * self.shape.up as u128 / self.shape.down as u128;
        let end = possible - possible % self.sinc.grain() as u128;
        Ok(if end > self.made { self.advance(end, end) } else { Outputs::default() })
    }

    fn finish(&mut self, _: &Context<'_>) -> Result<Outputs> {
        let (up, down) = (self.shape.up as u128, self.shape.down as u128);
        let last = (self.taken * up).div_ceil(down) + self.sinc.delay as u128;
        let end = last.next_multiple_of(self.sinc.grain() as u128);
        let silence = ((end * down).div_ceil(up) - self.taken) as usize;
        self.held.resize(self.held.len() + silence * self.shape.width, 0.0);
        Ok(self.advance(end, last))
    }
}
