//! Runs a tree of row kernels as one pass.
//!
//! Each kernel writes into a ring of rows. To give row `y`, a kernel whose readers look `reach`
//! rows away, in all, is brought up to row `y + reach`. Its ring of `2 * reach + 1` rows then
//! holds all that they will ask for. A kernel that several others read runs once.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Array, Deferred, Dense, Element, Kernel, Source};
use crate::resources::guarded;
use crate::{Buffer, Resources, Result};

/// The rows of an input around the row being made.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    bytes: &'a [u8],
    /// Row `y` starts at `(y % slots) * stride`.
    slots: usize,
    stride: usize,
    row_bytes: usize,
    y: usize,
    last: usize,
}

impl<'a> Window<'a> {
    /// The row `offset` below the one being made, within the declared halo. Past an edge of the
    /// array it is the edge's row.
    #[inline]
    pub fn row<T: Element>(&self, offset: isize) -> &'a [T] {
        let y = self.y.saturating_add_signed(offset).min(self.last);
        let slot = if y < self.slots { y } else { y % self.slots };
        bytemuck::cast_slice(&self.bytes[slot * self.stride..][..self.row_bytes])
    }

    /// The number of the row being made.
    pub(crate) fn y(&self) -> usize {
        self.y
    }

    fn on(dense: &'a Dense, y: usize) -> Self {
        let (slots, row_bytes) = (dense.shape.rows(), dense.shape.row_bytes());
        Window { bytes: &dense.buffer, slots, stride: row_bytes, row_bytes, y, last: slots - 1 }
    }
}

/// Gives the rows of an array, making them if it is deferred.
pub struct RowReader<'a> {
    array: &'a Array,
    /// Inputs before their readers, and the array itself last. Empty if it is dense.
    steps: Vec<Step<'a>>,
    rows: usize,
    /// The row that follows the last one given.
    expected: usize,
}

struct Step<'a> {
    deferred: &'a Deferred,
    kernel: Kernel,
    inputs: SmallVec<[Input<'a>; 2]>,
    reach: usize,
    ring: Buffer,
    slots: usize,
    stride: usize,
    row_bytes: usize,
    /// The next row to make.
    next: usize,
}

enum Input<'a> {
    Dense(&'a Dense),
    Step(usize),
}

type Tree<'a> = Vec<(&'a Arc<Deferred>, SmallVec<[Input<'a>; 2]>)>;

/// Adds the kernels under `array` to `tree`, each once.
fn visit<'a>(array: &'a Array, tree: &mut Tree<'a>) -> Input<'a> {
    let deferred = match &array.0 {
        Source::Dense(dense) => return Input::Dense(dense),
        Source::Deferred(deferred) => deferred,
    };
    let seen = tree.iter().position(|(other, _)| Arc::ptr_eq(other, deferred));
    Input::Step(seen.unwrap_or_else(|| {
        let inputs = deferred.inputs.iter().map(|input| visit(input, tree)).collect();
        tree.push((deferred, inputs));
        tree.len() - 1
    }))
}

impl<'a> RowReader<'a> {
    pub(super) fn new(array: &'a Array, resources: &Resources) -> Result<Self> {
        let mut tree = Tree::new();
        visit(array, &mut tree);
        let mut reaches = vec![0; tree.len()];
        for (index, (deferred, inputs)) in tree.iter().enumerate().rev() {
            for input in inputs {
                if let Input::Step(input) = *input {
                    reaches[input] = reaches[input].max(reaches[index] + deferred.halo);
                }
            }
        }
        let rows = array.shape().rows();
        let mut steps = Vec::with_capacity(tree.len());
        for ((deferred, inputs), reach) in tree.into_iter().zip(reaches) {
            let (slots, row_bytes) = (rows.min(2 * reach + 1), deferred.shape.row_bytes());
            let stride = row_bytes.next_multiple_of(64);
            let ring = resources.buffer(slots * stride)?;
            let kernel = blame(deferred, || Ok((deferred.kernel)()))?;
            let next = 0;
            steps.push(Step {
                deferred,
                kernel,
                inputs,
                reach,
                ring,
                slots,
                stride,
                row_bytes,
                next,
            });
        }
        Ok(RowReader { array, steps, rows, expected: 0 })
    }

    /// The bytes of row `y`, aligned for its samples.
    pub fn row(&mut self, y: usize) -> Result<&[u8]> {
        if let Source::Dense(dense) = &self.array.0 {
            assert!(y < self.rows, "row {y} of {}", self.rows);
            return Ok(Window::on(dense, y).row(0));
        }
        self.advance(y, None)?;
        Ok(self.steps[self.steps.len() - 1].window(y, self.rows).row(0))
    }

    /// Writes row `y` into `row`, which must be aligned for its samples.
    pub fn read_into(&mut self, y: usize, row: &mut [u8]) -> Result<()> {
        if self.steps.is_empty() {
            row.copy_from_slice(self.row(y)?);
            return Ok(());
        }
        self.advance(y, Some(row))
    }

    /// Makes row `y`, in `target` or else in the last ring.
    fn advance(&mut self, y: usize, mut target: Option<&mut [u8]>) -> Result<()> {
        assert!(y < self.rows, "row {y} of {}", self.rows);
        let (rows, count) = (self.rows, self.steps.len());
        for index in 0..count {
            let (earlier, later) = self.steps.split_at_mut(index);
            let step = &mut later[0];
            let oldest = y.saturating_sub(step.reach);
            step.next = if y < self.expected { oldest } else { step.next.max(oldest) };
            while step.next < rows.min(y + step.reach + 1) {
                let mut windows = SmallVec::<[Window<'_>; 4]>::new();
                for input in &step.inputs {
                    windows.push(match *input {
                        Input::Dense(dense) => {
                            prefetch(
                                Window::on(dense, step.next).row(step.deferred.halo as isize + 1),
                            );
                            Window::on(dense, step.next)
                        }
                        Input::Step(input) => earlier[input].window(step.next, rows),
                    });
                }
                let row = match target.take_if(|_| index + 1 == count) {
                    Some(row) => row,
                    None => {
                        &mut step.ring[step.next % step.slots * step.stride..][..step.row_bytes]
                    }
                };
                blame(step.deferred, || (step.kernel)(&windows, row))?;
                step.next += 1;
            }
        }
        self.expected = y + 1;
        Ok(())
    }
}

impl Step<'_> {
    fn window(&self, y: usize, rows: usize) -> Window<'_> {
        let Step { slots, stride, row_bytes, .. } = *self;
        Window { bytes: &self.ring, slots, stride, row_bytes, y, last: rows - 1 }
    }
}

/// A kernel runs on behalf of whoever reads its rows, but a failure in it is its maker's.
fn blame<T>(deferred: &Deferred, code: impl FnOnce() -> Result<T>) -> Result<T> {
    guarded(code).map_err(|mut error| {
        error.0.culprit = deferred.maker.get().copied();
        error
    })
}

/// Asks for a row that will be used next. The processor's own guesses stop at each page, and a
/// filter that walks a dozen rows at once looks like no pattern to it.
pub(super) fn prefetch(row: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in row.chunks(64).take(128) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        #[allow(unsafe_code)]
        // SAFETY: it needs SSE, which every x86-64 processor has, and it accesses nothing.
        unsafe {
            _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast());
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = row;
}
