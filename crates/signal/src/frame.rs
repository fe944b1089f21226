//! What an actor needs to know of the signal that reaches it, and batches as plain floats.

use fearless_simd::{Level, dispatch};
use tidemill_engine::{
    Batch, Complex32, Error, Hertz, Refinement, Result, Scalar, Setup, Signal, Type,
};

/// The layout of one token of a signal, and how often one comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    pub is_complex: bool,
    pub channels: usize,
    pub rate: Option<Hertz>,
}

impl Frame {
    /// In `refine`: what reaches an input, unless that is not known yet.
    pub fn arriving(node: &Refinement<'_>, input: usize) -> Result<Option<Frame>> {
        Frame::admit(node.input(input))
    }

    /// In making an actor: what reaches an input.
    pub fn of_input(setup: &Setup<'_>, input: usize) -> Result<Frame> {
        Frame::known(&setup.signature().inputs[input].ty)
    }

    /// In making an actor: what `refine` said that an output gives.
    pub fn of_output(setup: &Setup<'_>, output: usize) -> Result<Frame> {
        Frame::known(&setup.signature().outputs[output].ty)
    }

    fn known(ty: &Type) -> Result<Frame> {
        Frame::admit(ty)?.ok_or_else(|| {
            Error::coded("type-mismatch", "nothing says what type of samples reach it")
                .help("feed it from a signal source, or through `map(f32(x))`")
        })
    }

    fn admit(ty: &Type) -> Result<Option<Frame>> {
        let refusal = || {
            Error::coded("type-mismatch", format!("it takes f32 or c32 samples, but gets `{ty}`"))
        };
        match ty.signal() {
            Some(Signal {
                element: element @ (Scalar::F32 | Scalar::C32), channels, rate, ..
            }) => {
                let is_complex = element == Scalar::C32;
                Ok(Some(Frame { is_complex, channels: channels.into(), rate }))
            }
            Some(_) => Err(refusal().help("convert them first, with `map(f32(x))`")),
            None if *ty == Type::Any => Ok(None),
            None if matches!(ty, Type::List(_)) => {
                Err(refusal().help("`items(list)` streams the items of a list"))
            }
            None => Err(refusal()),
        }
    }

    /// The same channels, with real samples.
    pub fn real(self) -> Frame {
        Frame { is_complex: false, ..self }
    }

    /// The same channels, with complex samples.
    pub fn complex(self) -> Frame {
        Frame { is_complex: true, ..self }
    }

    /// The floats in a sample.
    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    /// The floats in a frame.
    pub fn width(self) -> usize {
        self.channels * self.parts()
    }

    /// Its element and channels, which is all that `refine` says of an output: the engine works
    /// out the sample rate.
    pub fn signal(self) -> Signal {
        let element = if self.is_complex { Scalar::C32 } else { Scalar::F32 };
        let channels = self.channels.try_into().expect("channels are counted in 16 bits");
        Signal { channels, ..Signal::of(element) }
    }

    /// The floats of a batch of such frames.
    #[inline]
    pub fn floats(self, batch: &Batch) -> Result<&[f32]> {
        if self.is_complex {
            batch.tokens::<Complex32>().map(bytemuck::cast_slice)
        } else {
            batch.tokens()
        }
    }

    /// The same, to change in place.
    #[inline]
    pub fn floats_mut(self, batch: &mut Batch) -> Result<&mut [f32]> {
        if self.is_complex {
            batch.tokens_mut::<Complex32>().map(bytemuck::cast_slice_mut)
        } else {
            batch.tokens_mut()
        }
    }

    /// A batch of so many frames, all of whose floats `fill` must overwrite.
    #[inline]
    pub fn make(self, frames: usize, fill: impl FnOnce(&mut [f32])) -> Batch {
        let samples = frames * self.channels;
        let mut batch = if self.is_complex {
            Batch::blank::<Complex32>(samples)
        } else {
            Batch::blank::<f32>(samples)
        };
        fill(self.floats_mut(&mut batch).expect("it was made of such samples"));
        batch.in_frames(self.channels)
    }
}

/// The `refine` of an actor that gives frames like those that it takes.
pub(crate) fn same_frames(node: &mut Refinement<'_>) -> Result<()> {
    give_frames(node, Ok)
}

/// In `refine`: says what the first output gives, in terms of what reaches the first input.
pub(crate) fn give_frames(
    node: &mut Refinement<'_>,
    given: impl FnOnce(Frame) -> Result<Frame>,
) -> Result<()> {
    if let Some(frame) = Frame::arriving(node, 0)? {
        node.signature.outputs[0].ty = given(frame)?.signal().into();
    }
    Ok(())
}

/// Runs `code` compiled for the widest vectors that the processor has. That reaches only what is
/// inlined into it, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorised<R>(code: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _simd => code())
}
