//! A signal against a level, as most flags and masks are made.
//!
//! Narrowing four vectors of 128 bits to one of truth values costs compiled code several times
//! what the comparison does. The machine's widest vectors need no such step.

use fearless_simd::{Level, dispatch};
use tidemill_expr::Scalar;

use crate::Target;
use crate::program::{Binary, Program, Step};

/// A program that is one comparison of its `f32` input with a constant.
#[derive(Clone, Copy)]
pub(crate) struct Threshold {
    level: f32,
    is_below: bool,
    or_equal: bool,
}

impl Threshold {
    pub fn of(program: &Program) -> Option<Self> {
        let ([input], &[(_, result)]) = (&program.inputs[..], &program.stores[..]) else {
            return None;
        };
        let Step::Binary(op @ (Binary::Less | Binary::LessOrEqual), a, b) = program.steps[result].0
        else {
            return None;
        };
        let (level, is_below) = match (program.steps[a].0, program.steps[b].0) {
            (Step::Input(_), Step::Constant(level)) => (level, true),
            (Step::Constant(level), Step::Input(_)) => (level, false),
            _ => return None,
        };
        let is_alone = program.updates.is_empty() && !program.can_fail();
        (is_alone && input.part == Scalar::F32 && input.parts == 1).then(|| Threshold {
            level: f32::from_bits(level.bits() as u32),
            is_below,
            or_equal: op == Binary::LessOrEqual,
        })
    }

    /// Compares `count` samples, if they are aligned and bound for truth values.
    pub fn run(self, count: usize, input: &[u8], output: &mut Target<'_>) -> Option<()> {
        #[inline(always)]
        fn each(samples: &[f32], truths: &mut [bool], holds: impl Fn(f32) -> bool) {
            truths.iter_mut().zip(samples).for_each(|(truth, &sample)| *truth = holds(sample));
        }
        let (Target::Truths(truths), level) = (output, self.level) else { return None };
        let (samples, truths) =
            (&bytemuck::try_cast_slice(input).ok()?[..count], &mut truths[..count]);
        dispatch!(Level::new(), _simd => match (self.is_below, self.or_equal) {
            (true, false) => each(samples, truths, |sample| sample < level),
            (true, true) => each(samples, truths, |sample| sample <= level),
            (false, false) => each(samples, truths, |sample| sample > level),
            (false, true) => each(samples, truths, |sample| sample >= level),
        });
        Some(())
    }
}
