//! The exact percentile of an image's samples, without sorting them or a histogram.
//!
//! After Floyd and Rivest (1975). A small sample gives a few pivots near the answer. Counting the
//! samples below and at a pivot is as quick as reading them, and says whether the pivot is the
//! answer, as it usually is for whole numbers. If none is, the few samples between the nearest
//! two are gathered and searched.

use std::cmp::Ordering;

use tidemill_engine::{Resources, Result};

use crate::pointwise::vectorised;
use crate::sample::Sample;

const SAMPLE: usize = 8192;
/// With more distinct values near the answer, trying each costs more than gathering.
const MAX_PIVOTS: usize = 32;
const BAND: usize = 1 << 20;

/// The least sample that at least `percent` of the samples do not exceed. NaN does not count.
pub(super) fn find<T: Sample>(resources: &Resources, samples: &[T], percent: f64) -> Result<T> {
    let total = match T::SCALAR {
        tidemill_engine::Scalar::F32 => count(resources, samples, is_number, |_| false)?[0],
        _ => samples.len(),
    };
    if total == 0 {
        return Ok(T::default());
    }
    // In whole numbers, so that 99.9% of 1000 is 999.
    let share = (percent * 1e9).round() as u128;
    let rank = (share * total as u128).div_ceil(100_000_000_000).max(1) as usize;

    let pivots = pivots(samples, percent / 100.0);
    let (mut left, mut floor, mut ceiling) = (&pivots[..], None, None);
    let (mut under_floor, mut under_ceiling) = (0, total);
    while let Some(&pivot) = left.get(left.len() / 2) {
        let [below, up_to] = count(resources, samples, move |x| x < pivot, move |x| x <= pivot)?;
        if rank <= below {
            (left, ceiling, under_ceiling) = (&left[..left.len() / 2], Some(pivot), below);
        } else if rank > up_to {
            (left, floor, under_floor) = (&left[left.len() / 2 + 1..], Some(pivot), up_to);
        } else {
            return Ok(pivot);
        }
    }

    let _memory = resources.reserve(2 * (under_ceiling - under_floor) * size_of::<T>())?;
    let (low, high) = (floor.unwrap_or_default(), ceiling.unwrap_or_default());
    let is_between =
        move |x: T| is_number(x) & (floor.is_none() | (x > low)) & (ceiling.is_none() | (x < high));
    let gather = |found: &mut Vec<T>, band: &[T]| {
        vectorised(
            #[inline(always)]
            || gather(band, is_between, found),
        );
        Ok(())
    };
    let mut between =
        resources.split_with(samples.chunks(BAND), || Ok(Vec::new()), gather)?.concat();
    Ok(*between.select_nth_unstable_by(rank - under_floor - 1, order).1)
}

/// Sorted values that very likely have the answer among or between them.
fn pivots<T: Sample>(samples: &[T], share: f64) -> Vec<T> {
    // Steps of the golden ratio never fall in with the rows or the channels.
    let place = |turn: u64| {
        (u128::from(turn.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * samples.len() as u128) >> 64
    };
    let turns = 0..SAMPLE.min(samples.len() / 16) as u64;
    let mut picked: Vec<T> =
        turns.map(|turn| samples[place(turn) as usize]).filter(|&x| is_number(x)).collect();
    let Some(last) = picked.len().checked_sub(1) else { return picked };
    let (middle, margin) =
        (share * last as f64, 4.0 * (last as f64 * share * (1.0 - share)).sqrt() + 1.0);
    let (first, last) = ((middle - margin) as usize, last.min((middle + margin) as usize));
    picked.select_nth_unstable_by(last, order);
    picked[..=last].select_nth_unstable_by(first, order);
    let mut near = picked[first..=last].to_vec();
    near.sort_unstable_by(order);
    near.dedup();
    if near.len() > MAX_PIVOTS {
        near.drain(1..near.len() - 1);
    }
    near
}

/// How many samples pass each of two tests.
fn count<T: Sample>(
    resources: &Resources,
    samples: &[T],
    one: impl Fn(T) -> bool + Copy + Sync,
    other: impl Fn(T) -> bool + Copy + Sync,
) -> Result<[usize; 2]> {
    let add = |sums: &mut [usize; 2], band: &[T]| {
        for block in band.chunks(16 << 10) {
            let [a, b] = vectorised(
                #[inline(always)]
                || count_block(block, one, other),
            );
            *sums = [sums[0] + usize::from(a), sums[1] + usize::from(b)];
        }
        Ok(())
    };
    let parts = resources.split_with(samples.chunks(BAND), || Ok([0; 2]), add)?;
    Ok([0, 1].map(|test| parts.iter().map(|sums| sums[test]).sum()))
}

#[inline(always)]
fn count_block<T: Copy>(
    block: &[T],
    one: impl Fn(T) -> bool,
    other: impl Fn(T) -> bool,
) -> [u16; 2] {
    let (mut a, mut b) = (0u16, 0u16);
    for &sample in block {
        a += u16::from(one(sample));
        b += u16::from(other(sample));
    }
    [a, b]
}

/// Tests 64 samples at a time, since few pass.
#[inline(always)]
fn gather<T: Copy>(band: &[T], test: impl Fn(T) -> bool, found: &mut Vec<T>) {
    let (blocks, rest) = band.as_chunks::<64>();
    for block in blocks {
        let mut passed = (0..64).fold(0u64, |bits, at| bits | u64::from(test(block[at])) << at);
        while passed != 0 {
            found.push(block[passed.trailing_zeros() as usize]);
            passed &= passed - 1;
        }
    }
    found.extend(rest.iter().copied().filter(|&sample| test(sample)));
}

#[inline(always)]
fn is_number<T: PartialOrd>(sample: T) -> bool {
    sample.partial_cmp(&sample).is_some()
}

fn order<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_with_sorting<T: Sample>(samples: &[T]) {
        let resources = Resources::new(2, usize::MAX).unwrap();
        let mut sorted: Vec<T> = samples.iter().copied().filter(|&x| is_number(x)).collect();
        sorted.sort_by(order);
        for tenths in [0, 1, 250, 500, 950, 999, 1000] {
            let expected = sorted[(tenths * sorted.len()).div_ceil(1000).max(1) - 1];
            assert_eq!(
                find(&resources, samples, tenths as f64 / 10.0).unwrap(),
                expected,
                "{tenths}"
            );
        }
    }

    #[test]
    fn every_spread_of_samples_agrees_with_sorting() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [1, 2, 15, 16, 1000, 70_001, BAND + 77] {
            for top in [0, 3, 255] {
                agrees_with_sorting(&(0..length).map(|_| random.u8(..=top)).collect::<Vec<_>>());
            }
            agrees_with_sorting(&(0..length).map(|_| random.u16(..)).collect::<Vec<_>>());
            let odd = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, -0.0];
            let real = |at: usize| if at % 7 == 3 { odd[at % 4] } else { random.f32() - 0.5 };
            agrees_with_sorting(&(0..length).map(real).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_sample_that_misleads_still_gives_the_answer() {
        let mut samples: Vec<u16> = (0..50_000).collect();
        for turn in 0..SAMPLE as u64 {
            samples[((u128::from(turn.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * 50_000) >> 64)
                as usize] = 20_000;
        }
        agrees_with_sorting(&samples);
    }
}
