//! `signal.fir`, on top of convolution with real taps.

use std::sync::Arc;

use fearless_simd::Level;
use tidemill_engine::{
    Actor, Batch, Context, Outputs, Refinement, Result, Setup, Value, Worker, actor,
};

use super::convolve::{Convolution, Lines, Scratch, Shape, gcd};
use super::taps::Taps;
use crate::frame::{Frame, give_frames};

/// Filters each channel with a finite impulse response, and may change the sample rate.
///
/// Output `m` is the sum of `x[n] * taps[m * down - n * up]`, with silence before the first sample,
/// and `n` samples give `floor(n * up / down)`. The taps are not scaled. A long filter works by FFT,
/// with no added delay.
#[actor("signal.fir", inputs(x = "The signal."), outputs(out), refine = fir_ports)]
fn fir(
    setup: &Setup<'_>,
    /// A list of real or complex numbers, or the name of a design or of a `collect()`.
    taps: Taps,
    /// Raises the rate by this factor before filtering, with zeros between the samples.
    #[param(min = 1, max = 1_000_000, default = 1, structural)]
    up: usize,
    /// Keeps one filtered sample of so many.
    #[param(min = 1, max = 1_000_000, default = 1, structural)]
    down: usize,
) -> Result<Actor> {
    Ok(Fir::new(&taps, up, down, Frame::of_input(setup, 0)?).into_actor())
}

fn fir_ports(node: &mut Refinement<'_>) -> Result<()> {
    let factor = |name| match node.constant(name) {
        Some(&Value::Int(factor)) => factor as usize,
        _ => 1,
    };
    let (up, down, is_complex) = (factor("up"), factor("down"), Taps::are_complex(node)?);
    set_rates(node, up / gcd(up, down), down / gcd(up, down));
    give_frames(node, |frame| Ok(if is_complex { frame.complex() } else { frame }))
}

pub(super) fn set_rates(node: &mut Refinement<'_>, up: usize, down: usize) {
    node.signature.inputs[0].rate = (down as u64).into();
    node.signature.outputs[0].rate = (up as u64).into();
}

struct Fir {
    frame: Frame,
    shape: Shape,
    real: Convolution,
    imaginary: Option<Convolution>,
}

impl Fir {
    fn new(taps: &Taps, up: usize, down: usize, frame: Frame) -> Self {
        // With a common factor, only one tap in so many ever meets a sample.
        let common = gcd(up, down);
        let shape = Shape { up: up / common, down: down / common, width: frame.width() };
        let part = |taps: &[f32]| {
            let used: Vec<f32> = taps.iter().copied().step_by(common).collect();
            Convolution::new(Level::new(), &used, shape)
        };
        Fir { frame, shape, real: part(&taps.real), imaginary: taps.imaginary.as_deref().map(part) }
    }

    fn into_actor(self) -> Actor {
        let (window, is_positional) = (self.real.window(), self.real.is_positional());
        let (down, fir) = (self.shape.down, Arc::new(self));
        let mut actor = Actor::new(move || FirWorker {
            scratch: [fir.real.scratch(), fir.real.scratch()],
            parts: Default::default(),
            padded: Lines::default(),
            fir: Arc::clone(&fir),
        });
        if down > 1 {
            actor = actor.takes_short_firing();
        }
        if is_positional { actor } else { actor.ignores_position() }.window(0, window)
    }
}

struct FirWorker {
    fir: Arc<Fir>,
    /// For the real and the imaginary parts of the taps.
    scratch: [Scratch; 2],
    /// The output of each of those.
    parts: [Lines; 2],
    padded: Lines,
}

impl Worker for FirWorker {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let FirWorker { fir, scratch: [scratch, other_scratch], parts, padded } = self;
        let Fir { frame, shape, ref real, ref imaginary } = **fir;
        let first = cx.firings().start;
        let filter = |x: &[f32], given: usize| {
            let Some(imaginary) = imaginary else {
                return frame.make(given, |y| real.apply(first, x, y, scratch));
            };
            let [a, b] = parts.each_mut().map(|part| part.first(given * shape.width));
            real.apply(first, x, a, scratch);
            imaginary.apply(first, x, b, other_scratch);
            frame.complex().make(given, |y| combine(frame, a, b, y))
        };
        Ok(in_firings(cx, frame.floats(&inputs[0])?, shape, real.window(), padded, filter))
    }
}

/// Has `filter` turn whole firings into so many frames. A short firing is filled up with silence,
/// and gives only its share.
#[inline]
pub(super) fn in_firings(
    cx: &Context<'_>,
    x: &[f32],
    Shape { up, down, width }: Shape,
    window: usize,
    padded: &mut Lines,
    filter: impl FnOnce(&[f32], usize) -> Batch,
) -> Outputs {
    let whole = (window + cx.count() * down) * width;
    if x.len() == whole {
        return [filter(x, cx.count() * up)].into();
    }
    let share = (x.len() / width - window) * up / down;
    [filter(padded.padded(x, whole), cx.count() * up).part(0..share)].into()
}

/// Fills `y` with `a + i b`, whose samples are those of `frame`.
fn combine(frame: Frame, a: &[f32], b: &[f32], y: &mut [f32]) {
    let y = y.as_chunks_mut::<2>().0.iter_mut();
    if frame.is_complex {
        let pairs = a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0);
        y.zip(pairs).for_each(|(y, (a, b))| *y = [a[0] - b[1], a[1] + b[0]]);
    } else {
        y.zip(a.iter().zip(b)).for_each(|(y, (a, b))| *y = [*a, *b]);
    }
}
