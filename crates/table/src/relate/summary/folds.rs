//! Aggregates that keep a few numbers for each group.

use std::f64::consts::TAU;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, UInt64Array};
use arrow_schema::DataType;
use tidemill_engine::{Error, Resources, Result};

use super::accumulators::{Accumulator, States};
use super::moments::{Spread, Sum};
use super::plan::Function;
use crate::relate::keys::{Coding, Keys, Values, cast, restore};

/// `step` takes the bits of each value, as one of type `reads`, into the state of its group.
struct Fold<S, Step, End> {
    states: States<S>,
    reads: DataType,
    step: Step,
    end: End,
}

fn fold<S: Copy + Default + Send + 'static>(
    reads: DataType,
    step: impl Fn(&mut S, u64) + Send + 'static,
    end: impl Fn(&[S]) -> Result<ArrayRef> + Send + 'static,
) -> Box<dyn Accumulator> {
    Box::new(Fold { states: States::default(), reads, step, end })
}

fn of_reals<S: Copy + Default + Send + 'static>(
    step: impl Fn(&mut S, f64) + Send + 'static,
    end: impl Fn(S) -> Option<f64> + Send + 'static,
) -> Box<dyn Accumulator> {
    let end = move |states: &[S]| -> Result<ArrayRef> {
        Ok(Arc::new(states.iter().map(|&state| end(state)).collect::<Float64Array>()))
    };
    fold(DataType::Float64, move |state, bits| step(state, f64::from_bits(bits)), end)
}

impl<S, Step, End> Accumulator for Fold<S, Step, End>
where
    S: Copy + Default + Send,
    Step: Fn(&mut S, u64) + Send,
    End: Fn(&[S]) -> Result<ArrayRef> + Send,
{
    fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()> {
        self.states.grow(resources, groups)
    }

    fn add(&mut self, _: &Resources, groups: Option<&[u32]>, values: &ArrayRef) -> Result<()> {
        let Values::Words(bits, _) = Keys::of(&cast(values, &self.reads)?)?.values else {
            unreachable!("it reads a type of 64 bits")
        };
        let states = &mut self.states.all[..];
        let Some(groups) = groups else {
            let mut state = states[0];
            bits.iter().for_each(|&bits| (self.step)(&mut state, bits));
            states[0] = state;
            return Ok(());
        };
        for (&group, &bits) in groups.iter().zip(&bits) {
            if let Some(state) = states.get_mut(group as usize) {
                (self.step)(state, bits);
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Resources) -> Result<ArrayRef> {
        (self.end)(&self.states.all)
    }
}

/// Whole numbers are summed in 128 bits, which cannot overflow. Only the result must fit in 64.
pub(super) fn sum(data_type: &DataType) -> Box<dyn Accumulator> {
    fn fitted<T: TryFrom<i128>>(sums: &[i128]) -> Result<Vec<T>> {
        let refusal = |sum| {
            Error::coded("overflow", format!("the sum {sum} does not fit in 64 bits"))
                .help("sum real numbers, as in `sum(f64(x))`")
        };
        sums.iter().map(|&sum| T::try_from(sum).map_err(|_| refusal(sum))).collect()
    }
    match Coding::of(data_type) {
        Some(Coding::Signed) => fold(
            DataType::Int64,
            |sum: &mut i128, bits| *sum += i128::from(bits as i64),
            |sums| Ok(Arc::new(Int64Array::from(fitted::<i64>(sums)?))),
        ),
        Some(Coding::Unsigned) => fold(
            DataType::UInt64,
            |sum: &mut i128, bits| *sum += i128::from(bits),
            |sums| Ok(Arc::new(UInt64Array::from(fitted::<u64>(sums)?))),
        ),
        _ => of_reals(Sum::add, |sum| Some(sum.value())),
    }
}

pub(super) fn mean() -> Box<dyn Accumulator> {
    let step = |(sum, count): &mut (Sum, u64), value| {
        sum.add(value);
        *count += 1;
    };
    of_reals(step, |(sum, count)| (count > 0).then(|| sum.value() / count as f64))
}

pub(super) fn spread(is_root: bool) -> Box<dyn Accumulator> {
    of_reals(Spread::add, move |spread| {
        spread.variance().map(|v| if is_root { v.sqrt() } else { v })
    })
}

/// The direction of the sum of unit vectors, from 0 up to `turn`. It has none if they cancel.
pub(super) fn circular_mean(turn: f64) -> Box<dyn Accumulator> {
    const CANCELLED: f64 = 1e-14;
    let scale = TAU / turn;
    let step = move |(across, up, count): &mut (Sum, Sum, f64), angle: f64| {
        let (sin, cos) = (angle * scale).sin_cos();
        across.add(cos);
        up.add(sin);
        *count += 1.0;
    };
    of_reals(step, move |(across, up, count)| {
        let (across, up) = (across.value(), up.value());
        let angle = (up.atan2(across) / scale).rem_euclid(turn);
        // A tiny negative angle is rounded to a whole turn.
        let angle = if angle == turn { 0.0 } else { angle };
        (angle.is_nan() || across.hypot(up) > CANCELLED * count).then_some(angle)
    })
}

/// The least, greatest, first or last value, of the column's own type.
pub(super) fn pick(
    function: Function,
    coding: Coding,
    data_type: &DataType,
) -> Box<dyn Accumulator> {
    fn keeping(
        data_type: &DataType,
        is_better: impl Fn(u64, u64) -> bool + Send + 'static,
    ) -> Box<dyn Accumulator> {
        let step = move |(kept, is_some): &mut (u64, bool), bits| {
            *kept =
                std::hint::select_unpredictable(!*is_some | is_better(bits, *kept), bits, *kept);
            *is_some = true;
        };
        let own = data_type.clone();
        fold(data_type.clone(), step, move |states| {
            let present = states.iter().map(|state| state.1).collect();
            restore(states.iter().map(|state| state.0).collect(), Some(present), &own)
        })
    }
    let real = f64::from_bits;
    let flip = if coding == Coding::Signed { Coding::Signed.word(0) } else { 0 };
    match (function, coding) {
        (Function::Min, Coding::Real) => keeping(data_type, move |new, old| real(new) < real(old)),
        (Function::Max, Coding::Real) => keeping(data_type, move |new, old| real(new) > real(old)),
        (Function::Min | Function::Max, _) => {
            let flip = if function == Function::Max { !flip } else { flip };
            keeping(data_type, move |new, old| new ^ flip < old ^ flip)
        }
        _ => keeping(data_type, move |_, _| function == Function::Last),
    }
}
