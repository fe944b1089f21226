//! Sources, arithmetic, measurements and demodulators.

mod arithmetic;
mod channels;
mod complex;
mod fourier;
mod level;
pub(crate) mod maths;
mod modulation;
mod number;
mod sources;
mod spectrum;
#[cfg(test)]
mod tests;
mod timing;
pub(crate) mod units;

use tidemill_engine::{
    Actor, Batch, Context, Definition, Error, Outputs, Refinement, Result, Tuning, Worker,
};

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    arithmetic::ADD,
    arithmetic::GAIN,
    arithmetic::MIX,
    arithmetic::MULTIPLY,
    channels::JOIN,
    channels::SPLIT,
    complex::COMPLEX,
    complex::CONJUGATE,
    complex::IMAGINARY,
    complex::MAGNITUDE,
    complex::PHASE,
    complex::REAL,
    fourier::FFT,
    fourier::IFFT,
    fourier::WINDOW,
    level::AGC,
    level::RMS,
    modulation::AM_DEMOD,
    modulation::FM_DEMOD,
    modulation::FM_MOD,
    modulation::SHIFT,
    sources::CONSTANT,
    sources::NOISE,
    sources::OSCILLATOR,
    spectrum::SPECTRUM,
    timing::DELAY,
    timing::DOWNSAMPLE,
    timing::HOLD,
    timing::SET_RATE,
    timing::UPSAMPLE,
];

/// What an actor with one output makes of a batch of firings. Each worker starts from a copy.
pub(crate) trait Kernel:
    FnMut(&Context<'_>, &mut [Batch]) -> Result<Batch> + Clone + Send + Sync + 'static
{
}

impl<F> Kernel for F where
    F: FnMut(&Context<'_>, &mut [Batch]) -> Result<Batch> + Clone + Send + Sync + 'static
{
}

#[derive(Clone)]
struct KernelWorker<K> {
    kernel: K,
    /// The places of the parameters that may change without its being told.
    free: &'static [usize],
}

impl<K: Kernel> Worker for KernelWorker<K> {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        Ok([(self.kernel)(cx, inputs)?].into())
    }

    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        tuning.only(self.free)
    }
}

/// An actor whose output follows from its inputs and their position in the stream.
fn positional(kernel: impl Kernel) -> Actor {
    Actor::new(move || KernelWorker { kernel: kernel.clone(), free: &[] })
}

/// An actor whose output follows from its inputs alone.
pub(crate) fn pure(kernel: impl Kernel) -> Actor {
    positional(kernel).ignores_position()
}

/// A pure actor whose first parameter is a rate. The kernel reads that off the lengths of its
/// batches, and so follows it when it changes.
fn multirate(kernel: impl Kernel) -> Actor {
    Actor::new(move || KernelWorker { kernel: kernel.clone(), free: &[0] }).ignores_position()
}

/// An actor whose state is what the kernel has captured.
pub(crate) fn stateful(kernel: impl Kernel) -> Actor {
    Actor::with_state(move || KernelWorker { kernel: kernel.clone(), free: &[] }).ignores_position()
}

/// A number that is known when the graph is checked.
pub(crate) fn real_constant(node: &Refinement<'_>, parameter: &str) -> Option<f64> {
    node.constant(parameter)?.as_real()
}

/// The same, for a count.
fn whole_constant(node: &Refinement<'_>, parameter: &str) -> Option<usize> {
    real_constant(node, parameter).map(|real| real as usize)
}

fn is_set(node: &Refinement<'_>, parameter: &str) -> bool {
    node.constant(parameter) == Some(&tidemill_engine::Value::Bool(true))
}

/// Refuses two arguments that say the same thing in different units.
pub(crate) fn not_both(node: &Refinement<'_>, one: &str, other: &str) -> Result<()> {
    if node.has(one) && node.has(other) {
        return Err(bad_argument(format!("it takes `{one}` or `{other}`, but not both")));
    }
    Ok(())
}

pub(crate) fn bad_argument(message: String) -> Error {
    Error::coded("bad-argument", message)
}
