//! What each aggregate keeps of the values that it has met.

use std::f64::consts::TAU;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{ArrayRef, BinaryViewArray, Float64Array, Int64Array, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Resources, Result, Value};

use super::folds;
use super::plan::{Call, Function};
use crate::relate::gather::{by_group, countable};
use crate::relate::keys::{self, Coding, NONE, Numbering, cast};
use crate::relate::{Held, each};
use crate::{BATCH_ROWS, Column};

pub(super) trait Accumulator: Send {
    /// Makes room for so many groups in all.
    fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()>;

    /// Takes each value into its group, unless that is [`NONE`]. No `groups` means group 0.
    fn add(
        &mut self,
        resources: &Resources,
        groups: Option<&[u32]>,
        values: &ArrayRef,
    ) -> Result<()>;

    /// A value for each group.
    fn finish(self: Box<Self>, resources: &Resources) -> Result<ArrayRef>;
}

/// The accumulator for a call on the values of `input`.
pub(super) fn start(
    cx: &Context<'_>,
    call: &Call,
    input: Option<&Column>,
) -> Result<Box<dyn Accumulator>> {
    use Function::*;
    let Some(input) = input.filter(|_| call.function != Count) else {
        return Ok(Box::<Counts>::default());
    };
    match call.function {
        Distinct | First | Last | Max | Min => keys::check(input)?,
        _ => drop(Column { parts: Vec::new(), ..input.clone() }.reals()?),
    }
    let setting = |fits: fn(&f64) -> bool, wanted: &str| {
        let read = |term| {
            let refusal =
                || Error::coded("bad-formula", format!("the second argument is {wanted}"));
            cx.formula(term)?
                .as_constant()
                .and_then(Value::as_real)
                .filter(fits)
                .ok_or_else(refusal)
        };
        call.setting.as_ref().map(read).transpose()
    };
    let data_type = &input.data_type;
    Ok(match call.function {
        Count => unreachable!("it reads no values"),
        Sum => folds::sum(data_type),
        Mean => folds::mean(),
        Sd | Variance => folds::spread(call.function == Sd),
        CircularMean => {
            let turn =
                setting(|turn| turn.is_normal() && *turn > 0.0, "a whole turn, such as 360")?;
            folds::circular_mean(turn.unwrap_or(TAU))
        }
        Median | Quantile => {
            let share = setting(|share| (0.0..=1.0).contains(share), "a number from 0 to 1")?;
            Box::new(Quantiles { share: share.unwrap_or(0.5), ..Quantiles::default() })
        }
        Distinct => Box::new(Distincts { pairs: Numbering::new(2), counts: Counts::default() }),
        function => match Coding::of(data_type) {
            Some(coding) => folds::pick(function, coding, data_type),
            None if data_type.is_numeric() => {
                folds::pick(function, Coding::Real, &DataType::Float64)
            }
            None => {
                let (data_type, (kept, bytes, memory)) = (data_type.clone(), Default::default());
                Box::new(Texts { function, data_type, kept, bytes, memory })
            }
        },
    })
}

/// One state for each group.
#[derive(Default)]
pub(super) struct States<S> {
    pub all: Vec<S>,
    memory: Held,
}

impl<S: Clone + Default> States<S> {
    pub fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()> {
        self.memory.cover(resources, groups * size_of::<S>())?;
        if groups > self.all.capacity() {
            // Pages that are never touched cost nothing, and each move touches new ones.
            let _ = self.all.try_reserve_exact(7 * self.all.len());
        }
        self.all.resize(groups, S::default());
        Ok(())
    }
}

fn listed(groups: Option<&[u32]>, values: &ArrayRef) -> Vec<u32> {
    groups.map_or_else(|| vec![0; values.len()], <[u32]>::to_vec)
}

#[derive(Default)]
struct Counts(States<i64>);

impl Counts {
    fn count(&mut self, groups: &[u32]) {
        let counts = &mut self.0.all[..];
        for &group in groups {
            if let Some(count) = counts.get_mut(group as usize) {
                *count += 1;
            }
        }
    }
}

impl Accumulator for Counts {
    fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()> {
        self.0.grow(resources, groups)
    }

    fn add(&mut self, _: &Resources, groups: Option<&[u32]>, values: &ArrayRef) -> Result<()> {
        match groups {
            Some(groups) => self.count(groups),
            None => self.0.all[0] += values.len() as i64,
        }
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Resources) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from(self.0.all.to_vec())))
    }
}

/// Counts each pair of a group and a value once.
struct Distincts {
    pairs: Numbering,
    counts: Counts,
}

impl Accumulator for Distincts {
    fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()> {
        self.counts.grow(resources, groups)
    }

    fn add(&mut self, cx: &Resources, groups: Option<&[u32]>, values: &ArrayRef) -> Result<()> {
        let groups = ScalarBuffer::from(listed(groups, values));
        let column = |part: ArrayRef| Column {
            name: String::new(),
            data_type: part.data_type().clone(),
            parts: vec![part],
        };
        let pair: [ArrayRef; 2] =
            [Arc::new(UInt32Array::new(groups.clone(), None)), Arc::clone(values)];
        let firsts = self.pairs.add(cx, &pair.map(column))?.firsts.concat();
        self.counts.count(&firsts.iter().map(|&row| groups[row as usize]).collect::<Vec<_>>());
        Ok(())
    }

    fn finish(self: Box<Self>, resources: &Resources) -> Result<ArrayRef> {
        Box::new(self.counts).finish(resources)
    }
}

/// The least, greatest, first or last text.
struct Texts {
    function: Function,
    data_type: DataType,
    kept: States<Option<Vec<u8>>>,
    bytes: usize,
    memory: Held,
}

impl Accumulator for Texts {
    fn grow(&mut self, resources: &Resources, groups: usize) -> Result<()> {
        self.kept.grow(resources, groups)
    }

    fn add(&mut self, cx: &Resources, groups: Option<&[u32]>, values: &ArrayRef) -> Result<()> {
        let texts = cast(values, &DataType::BinaryView)?;
        for (group, new) in
            listed(groups, values).into_iter().zip(texts.as_binary_view().bytes_iter())
        {
            let Some(kept) = self.kept.all.get_mut(group as usize) else { continue };
            let is_better = kept.as_deref().is_none_or(|old| match self.function {
                Function::Min => new < old,
                Function::Max => new > old,
                other => other == Function::Last,
            });
            if is_better {
                let kept = kept.get_or_insert_default();
                self.bytes -= kept.capacity();
                new.clone_into(kept);
                self.bytes += kept.capacity();
            }
        }
        self.memory.cover(cx, self.bytes)
    }

    fn finish(self: Box<Self>, _: &Resources) -> Result<ArrayRef> {
        let bytes: BinaryViewArray = self.kept.all.into_iter().collect();
        cast(&(Arc::new(bytes) as ArrayRef), &self.data_type)
    }
}

/// Holds every value, as no less will do for an exact answer.
#[derive(Default)]
struct Quantiles {
    share: f64,
    count: usize,
    groups: Vec<Vec<u32>>,
    values: Vec<Vec<f64>>,
    memory: Held,
}

impl Accumulator for Quantiles {
    fn grow(&mut self, _: &Resources, groups: usize) -> Result<()> {
        self.count = groups;
        Ok(())
    }

    fn add(&mut self, cx: &Resources, groups: Option<&[u32]>, values: &ArrayRef) -> Result<()> {
        let reals = cast(values, &DataType::Float64)?;
        let all =
            listed(groups, values).into_iter().zip(reals.as_primitive::<Float64Type>().values());
        let (mut groups, mut values): (Vec<_>, Vec<f64>) =
            all.filter(|(at, _)| *at != NONE).unzip();
        groups.shrink_to_fit();
        values.shrink_to_fit();
        // The number of its group, the value, and room to put it in order.
        self.memory.add(cx, values.len() * (4 + 8 + 8)).map_err(|error| {
            error.note("a median or a quantile holds all its values; `table.bin` holds none")
        })?;
        self.groups.push(groups);
        self.values.push(values);
        Ok(())
    }

    fn finish(mut self: Box<Self>, resources: &Resources) -> Result<ArrayRef> {
        let total = countable(self.values.iter().map(Vec::len).sum())?;
        self.memory.add(resources, self.count * 40)?;
        let (mut starts, mut all) = (vec![0; self.count + 1], vec![0.0; total as usize]);
        by_group(&mut starts, &self.groups, |place, _, part, row| {
            all[place] = self.values[part][row]
        });
        let (mut rest, mut tasks, mut load) = (&mut all[..], Vec::<Vec<_>>::new(), BATCH_ROWS);
        for len in starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize) {
            if load >= BATCH_ROWS {
                tasks.push(Vec::new());
                load = 0;
            }
            load += len + 1;
            tasks.last_mut().expect("one has been started").extend(rest.split_off_mut(..len));
        }
        let share = self.share;
        let found = each(resources, tasks, |groups| {
            Ok(groups.into_iter().map(|values| quantile(values, share)).collect::<Vec<_>>())
        })?;
        Ok(Arc::new(found.into_iter().flatten().collect::<Float64Array>()))
    }
}

/// It lies on a line between the two nearest values, which is type 7 of Hyndman and Fan.
fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let place = values.len().checked_sub(1)? as f64 * share;
    let (_, &mut low, above) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let (high, part) = (above.iter().copied().fold(f64::INFINITY, f64::min), place.fract());
    Some(match high - low {
        _ if part == 0.0 || high == low => low,
        gap if !gap.is_finite() => low * (1.0 - part) + high * part,
        gap if part < 0.5 => low + gap * part,
        gap => high - gap * (1.0 - part),
    })
}
