//! Reads the usual spellings of numbers and dates eight bytes at a time, with few branches.
//!
//! Each function may give up, and never disagrees with the general readers that then take over.

use std::ops::Range;

use chrono::NaiveDate;

const ONES: u64 = u64::from_le_bytes([1; 8]);
const MOST_DIGITS: usize = 19;

/// For each power of ten: itself, `2^127` over it with its top bit set, and the shift to that.
const POWERS: [(u64, u64, u32); MOST_DIGITS + 1] = {
    let mut powers = [(0, 0, 0); MOST_DIGITS + 1];
    let mut at = 0;
    while at < powers.len() {
        let power = 10u64.pow(at as u32);
        let shift = power.leading_zeros();
        powers[at] = (power, ((u128::MAX >> 1) / (power << shift) as u128) as u64, shift);
        at += 1;
    }
    powers
};

#[inline(always)]
fn word(bytes: &[u8], start: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(start..)?.first_chunk()?))
}

/// The value of up to eight digits that end at `end`.
#[inline(always)]
fn eight(bytes: &[u8], end: usize, count: usize) -> Option<u64> {
    let kept = !u64::MAX.unbounded_shr(8 * count as u32);
    let digits = (word(bytes, end.checked_sub(8)?)? ^ (ONES * 0x30)) & kept;
    if (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80) != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_FFFF_0000_FFFF;
    Some(fours.wrapping_mul(10_000).wrapping_add(fours >> 32) & 0xFFFF_FFFF)
}

/// The same for up to [`MOST_DIGITS`].
#[inline(always)]
fn digits(bytes: &[u8], end: usize, count: usize) -> Option<u64> {
    let low = eight(bytes, end, count)?;
    if count <= 8 {
        return Some(low);
    }
    let middle = eight(bytes, end - 8, count - 8)?;
    let high = eight(bytes, end - 16, count.saturating_sub(16))?;
    Some((high * 100_000_000 + middle) * 100_000_000 + low)
}

/// A whole number without leading zeros.
#[inline(always)]
pub(super) fn whole(bytes: &[u8], cell: Range<usize>) -> Option<i64> {
    let is_negative = *bytes.get(cell.start)? == b'-';
    let start = cell.start + usize::from(is_negative);
    let count = cell.end.wrapping_sub(start);
    if !(1..MOST_DIGITS).contains(&count) || (bytes[start] == b'0') & (count > 1) {
        return None;
    }
    let size = digits(bytes, cell.end, count)? as i64;
    Some(if is_negative { -size } else { size })
}

/// A number with digits on both sides of its `mark`, and no exponent.
#[inline(always)]
pub(super) fn real(bytes: &[u8], cell: Range<usize>, mark: u8) -> Option<f64> {
    let is_negative = *bytes.get(cell.start)? == b'-';
    let start = cell.start + usize::from(is_negative);
    let first = word(bytes, start)?;
    let others = first ^ (ONES * u64::from(mark));
    let before =
        (others.wrapping_sub(ONES) & !others & (ONES * 0x80)).trailing_zeros() as usize / 8;
    let after = cell.end.wrapping_sub(start + before + 1);
    let is_padded = (first as u8 == b'0') & (before > 1);
    if !(1..8).contains(&before) || !(1..=MOST_DIGITS).contains(&after) || is_padded {
        return None;
    }
    let (power, inverse, power_shift) = POWERS[after];
    let whole = eight(bytes, start + before, before)?.checked_mul(power)?;
    let all = whole.checked_add(digits(bytes, cell.end, after)?)?;
    // The exact quotient, scaled, lies between `least` and 2 more. If both round to one float, so
    // does it.
    let shift = all.leading_zeros() % 64;
    let least = ((u128::from(all << shift) * u128::from(inverse)) >> 65) as i64;
    let scale = u64::from(is_negative) << 63 | u64::from(1023 - 62 + power_shift - shift) << 52;
    (least as f64 == (least + 2) as f64).then(|| least as f64 * f64::from_bits(scale))
}

/// The days from 1970 to a date written as `2024-01-31`.
#[inline(always)]
pub(super) fn date(bytes: &[u8], cell: Range<usize>) -> Option<i32> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = bytes[cell.clone()] else { return None };
    let part = |end: usize, count| eight(bytes, cell.start + end, count).map(|part| part as u32);
    Some(NaiveDate::from_ymd_opt(part(4, 4)? as i32, part(7, 2)?, part(10, 2)?)?.to_epoch_days())
}
