//! Chooses a direct kernel, and gives it one channel at a time where that suits it better.

use fearless_simd::Level;

use super::across::{self, Across};
use super::along::Along;
use super::rows::{FEW_ROWS, deal, gather};
use super::{Lines, Shape, lanes};

pub(super) struct Direct {
    level: Level,
    shape: Shape,
    kernel: Kernel,
    /// Whether the kernel takes one sample of each frame at a time.
    is_planar: bool,
}

enum Kernel {
    Across(Across),
    Along(Along),
}

#[derive(Default)]
pub(super) struct Scratch {
    inputs: Lines,
    outputs: Lines,
    across: across::Scratch,
}

impl Direct {
    pub(super) fn new(level: Level, taps: &[f32], shape: Shape) -> Self {
        let Shape { up, down, width } = shape;
        let (lanes, terms) = (lanes(level), taps.len().div_ceil(up));
        // For short sums, even gathering a sample at a time beats adding up lanes.
        let most_up = if terms <= 2 * lanes { 4 * FEW_ROWS } else { FEW_ROWS };
        let is_across = down <= FEW_ROWS && up <= most_up;
        let takes_frames = match (up, down) {
            // Taps share loads only if a vector holds whole frames, which matters once there are
            // enough of them.
            (1, 1) => lanes.is_multiple_of(width) || terms <= 2 * lanes || width > FEW_ROWS,
            _ => !is_across && width == 2,
        };
        let inner = Shape { width: if takes_frames { width } else { 1 }, ..shape };
        let kernel = match is_across {
            true => Kernel::Across(Across::new(level, taps, inner)),
            false => Kernel::Along(Along::new(level, taps, inner)),
        };
        Direct { level, shape, kernel, is_planar: inner.width < width }
    }

    /// The frames that it needs before the first firing's.
    pub(super) fn window(&self) -> usize {
        match &self.kernel {
            Kernel::Across(kernel) => kernel.window,
            Kernel::Along(kernel) => kernel.window,
        }
    }

    /// Fills `y` with whole firings. `x` ends with their input, and has at least the window.
    pub(super) fn apply(&self, x: &[f32], y: &mut [f32], scratch: &mut Scratch) {
        let Shape { up, down, width } = self.shape;
        let x = &x[x.len() - self.window() * width - y.len() / up * down..];
        let Scratch { inputs, outputs, across } = scratch;
        let mut apply = |x: &[f32], y: &mut [f32]| match &self.kernel {
            Kernel::Across(kernel) => kernel.apply(x, y, across),
            Kernel::Along(kernel) => kernel.apply(x, y),
        };
        if !self.is_planar {
            return apply(x, y);
        }
        let (taken, given) = (x.len() / width, y.len() / width);
        let [from, to] = [taken, given].map(|len| len.next_multiple_of(32) + 16);
        let (inputs, outputs) = (inputs.first(width * from), outputs.first(width * to));
        deal(self.level, x, width, inputs, from);
        for (x, y) in inputs.chunks_exact(from).zip(outputs.chunks_exact_mut(to)) {
            apply(&x[..taken], &mut y[..given]);
        }
        gather(self.level, outputs, to, y, width);
    }
}
