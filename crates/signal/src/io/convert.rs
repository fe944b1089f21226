//! Between stored samples and floats whose full scale is 1.
//!
//! Whole numbers of `b` bits are scaled by `2^(b-1)` both ways, which is exact, so all that fit
//! in an `f32` come back as they were. The companding laws are those of ITU-T G.711.

use std::ops::AddAssign;

use super::encoding::{Encoding, Kind};
use crate::frame::vectorised;

/// Evaluates `$body` with `$bytes` as the constant `N`.
macro_rules! with_width {
    ($bytes:expr, $body:expr) => {
        with_width!($bytes, $body, 1 2 3 4 5 6 7 8)
    };
    ($bytes:expr, $body:expr, $($width:literal)*) => {
        match $bytes {
            $($width => {
                const N: usize = $width;
                $body
            })*
            _ => unreachable!("no encoding is so wide"),
        }
    };
}

/// Fills `floats` from as many stored numbers.
pub(super) fn decode(encoding: Encoding, bytes: &[u8], floats: &mut [f32]) {
    debug_assert_eq!(bytes.len(), floats.len() * encoding.bytes);
    let job = (bytes, floats, encoding.is_big_endian);
    match encoding.kind {
        Kind::Float if encoding.bytes == 4 => load::<4>(job, |word| f32::from_bits(word as u32)),
        Kind::Float => load::<8>(job, |word| f64::from_bits(word) as f32),
        Kind::MuLaw => load::<1>(job, |word| fraction::<2>(expand_mu(word as u32) as u64)),
        Kind::ALaw => load::<1>(job, |word| fraction::<2>(expand_a(word as u32) as u64)),
        Kind::Signed | Kind::Unsigned => {
            let offset = offset(encoding);
            with_width!(encoding.bytes, load::<N>(job, move |word| fraction::<N>(word ^ offset)));
        }
    }
}

/// Stores `floats` in `bytes`, rounded to nearest, and counts those that it cannot store.
pub(super) fn encode(encoding: Encoding, floats: &[f32], bytes: &mut [u8]) -> Damage {
    debug_assert_eq!(bytes.len(), floats.len() * encoding.bytes);
    let job = (floats, bytes, encoding.is_big_endian);
    match encoding.kind {
        Kind::Float if encoding.bytes == 4 => store::<4>(job, |x| x.to_bits().into()),
        Kind::Float => store::<8>(job, |x| f64::from(x).to_bits()),
        Kind::MuLaw => store::<1>(job, |x| compress_mu(whole::<2>(x) as i16).into()),
        Kind::ALaw => store::<1>(job, |x| compress_a(whole::<2>(x) as i16).into()),
        Kind::Signed | Kind::Unsigned => {
            let offset = offset(encoding);
            with_width!(encoding.bytes, store::<N>(job, move |x| whole::<N>(x) ^ offset));
        }
    }
    Damage::of(encoding, floats)
}

/// The samples that a file does not hold as a signal should.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Damage {
    /// Past full scale; in a file of floats, infinite.
    pub beyond: u64,
    pub nan: u64,
    /// The largest size of any, if some are `beyond`.
    pub peak: f32,
}

impl Damage {
    pub fn of(encoding: Encoding, floats: &[f32]) -> Damage {
        let limit = if encoding.kind == Kind::Float { f32::MAX } else { 1.0 };
        // Sizes are ordered as their bits are, with NaN above all, so one quick pass clears most.
        let largest = vectorised(
            #[inline(always)]
            || floats.iter().fold(0, |largest, x| x.abs().to_bits().max(largest)),
        );
        if largest <= limit.to_bits() {
            return Damage::default();
        }
        Damage {
            beyond: floats.iter().filter(|x| x.abs() > limit).count() as u64,
            nan: floats.iter().filter(|x| x.is_nan()).count() as u64,
            peak: floats.iter().fold(0.0, |peak, x| x.abs().max(peak)),
        }
    }
}

impl AddAssign for Damage {
    fn add_assign(&mut self, more: Damage) {
        self.beyond += more.beyond;
        self.nan += more.nan;
        self.peak = self.peak.max(more.peak);
    }
}

/// The bit that tells an unsigned number from the signed one of the same meaning.
fn offset(encoding: Encoding) -> u64 {
    u64::from(encoding.kind == Kind::Unsigned) << (8 * encoding.bytes - 1)
}

fn load<const N: usize>(
    (bytes, floats, is_big_endian): (&[u8], &mut [f32], bool),
    meaning: impl Fn(u64) -> f32,
) {
    let word = |stored: &[u8; N]| {
        // Three bytes are put in vectors only if they are loaded one by one.
        if let [low, middle, high] = stored[..] {
            return (u32::from(low) | u32::from(middle) << 8 | u32::from(high) << 16).into();
        }
        let mut word = [0; 8];
        word[..N].copy_from_slice(stored);
        u64::from_le_bytes(word)
    };
    vectorised(
        #[inline(always)]
        move || {
            let pairs = floats.iter_mut().zip(bytes.as_chunks::<N>().0);
            if is_big_endian {
                for (float, stored) in pairs {
                    *float = meaning(word(stored).swap_bytes() >> (64 - 8 * N));
                }
            } else {
                for (float, stored) in pairs {
                    *float = meaning(word(stored));
                }
            }
        },
    );
}

fn store<const N: usize>(
    (floats, bytes, is_big_endian): (&[f32], &mut [u8], bool),
    word: impl Fn(f32) -> u64,
) {
    let put = |word: u64, stored: &mut [u8; N]| match &mut stored[..] {
        [low, middle, high] => [*low, *middle, *high, _] = (word as u32).to_le_bytes(),
        stored => stored.copy_from_slice(&word.to_le_bytes()[..N]),
    };
    vectorised(
        #[inline(always)]
        move || {
            let pairs = floats.iter().zip(bytes.as_chunks_mut::<N>().0);
            if is_big_endian {
                for (&float, stored) in pairs {
                    put(word(float).swap_bytes() >> (64 - 8 * N), stored);
                }
            } else {
                for (&float, stored) in pairs {
                    put(word(float), stored);
                }
            }
        },
    );
}

/// The signed number in the low `N` bytes of `word`, as a part of full scale.
#[inline(always)]
fn fraction<const N: usize>(word: u64) -> f32 {
    if N <= 4 {
        ((word as i32) << (32 - 8 * N)) as f32 / (1u64 << 31) as f32
    } else {
        ((word as i64) << (64 - 8 * N)) as f32 / (1u64 << 63) as f32
    }
}

/// The reverse, clipped, and 0 for NaN. The other bytes hold nothing of use.
#[inline(always)]
fn whole<const N: usize>(x: f32) -> u64 {
    let top = 1u64 << (8 * N - 1);
    let x = if x.is_nan() { 0.0 } else { x };
    // Adding 1.5 times the first power of two that has no fraction bits rounds, and leaves the
    // result in the low bits. Unlike a cast, that is done in vectors.
    if N <= 2 {
        let scaled = (x * top as f32).clamp(-(top as f32), (top - 1) as f32);
        (scaled + (3 << 22) as f32).to_bits().into()
    } else if N <= 6 {
        let scaled = (f64::from(x) * top as f64).clamp(-(top as f64), (top - 1) as f64);
        (scaled + (3u64 << 51) as f64).to_bits()
    } else {
        let scaled = (f64::from(x) * top as f64).round_ties_even() as i64;
        scaled.clamp((top as i64).wrapping_neg(), (top - 1) as i64) as u64
    }
}

/// Puts each segment's start on a power of two.
const MU_BIAS: u32 = 0x84;
/// The bits that A-law inverts.
const A_MASK: u32 = 0x55;

#[inline(always)]
fn expand_mu(code: u32) -> i32 {
    let (segment, step) = (!code >> 4 & 7, !code & 15);
    let size = ((((step << 3) + MU_BIAS) << segment) - MU_BIAS) as i32;
    if code & 0x80 == 0 { -size } else { size }
}

#[inline(always)]
fn compress_mu(sample: i16) -> u32 {
    let biased = (u32::from(sample.unsigned_abs()) + MU_BIAS).min(0x7fff);
    !(u32::from(sample < 0) << 7 | segment_and_step(biased))
}

#[inline(always)]
fn expand_a(code: u32) -> i32 {
    let (segment, step) = ((code ^ A_MASK) >> 4 & 7, (code ^ A_MASK) & 15);
    let size = if segment == 0 { step << 4 | 8 } else { (step << 3 | 0x84) << segment } as i32;
    if code & 0x80 == 0 { -size } else { size }
}

#[inline(always)]
fn compress_a(sample: i16) -> u32 {
    let size = u32::from(sample.unsigned_abs()).min(0x7fff);
    let code = if size < 0x100 { size >> 4 } else { segment_and_step(size) };
    (u32::from(sample >= 0) << 7 | code) ^ A_MASK
}

/// Both laws are small floats: the place of the top bit above bit 7, and the next four bits.
#[inline(always)]
fn segment_and_step(size: u32) -> u32 {
    ((size as i32 as f32).to_bits() >> 19) - ((127 + 7) << 4)
}

#[cfg(test)]
mod tests {
    use super::super::encoding::all;
    use super::*;

    fn encoded(encoding: Encoding, floats: &[f32]) -> (Vec<u8>, Damage) {
        let mut bytes = vec![0; floats.len() * encoding.bytes];
        let damage = encode(encoding, floats, &mut bytes);
        (bytes, damage)
    }

    fn decoded(encoding: Encoding, bytes: &[u8]) -> Vec<f32> {
        let mut floats = vec![0.0; bytes.len() / encoding.bytes];
        decode(encoding, bytes, &mut floats);
        floats
    }

    #[test]
    fn whole_numbers_are_rounded_and_clipped_as_in_exact_arithmetic() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut floats = vec![0.0, 1.0, -1.0, 0.5 / 128.0, 1.5 / 32768.0, 1e30, f32::NEG_INFINITY];
        floats
            .extend((0..1000).map(|_| (random.f32() * 2.4 - 1.2) / (1 << random.u32(..30)) as f32));
        for encoding in all().filter(|it| matches!(it.kind, Kind::Signed | Kind::Unsigned)) {
            let top = 1i128 << (8 * encoding.bytes - 1);
            let (bytes, _) = encoded(encoding, &floats);
            let back = decoded(encoding, &bytes);
            for ((x, stored), back) in floats.iter().zip(bytes.chunks(encoding.bytes)).zip(back) {
                let exact = (f64::from(*x) * top as f64).round_ties_even() as i128;
                let exact = exact.clamp(-top, top - 1);
                let shifted = exact + if encoding.kind == Kind::Unsigned { top } else { 0 };
                let mut expected = shifted.to_le_bytes()[..encoding.bytes].to_vec();
                if encoding.is_big_endian {
                    expected.reverse();
                }
                assert_eq!(stored, expected, "{x} as {encoding}");
                assert_eq!(back, exact as f32 / top as f32, "{x} as {encoding}");
            }
        }
    }

    #[test]
    fn every_code_of_a_law_comes_back() {
        for name in ["ulaw", "alaw"] {
            let (encoding, codes) = (Encoding::named(name).unwrap(), Vec::from_iter(0..=255));
            let floats = decoded(encoding, &codes);
            // By value, as mu-law has two zeros.
            assert_eq!(decoded(encoding, &encoded(encoding, &floats).0), floats);
        }
    }

    #[test]
    fn full_scale_is_not_clipping() {
        let floats = [1.0, -1.0, 1.5, f32::NAN, -3.0];
        let (bytes, damage) = encoded(Encoding::named("s8").unwrap(), &floats);
        assert_eq!(bytes, [127, 128, 127, 0, 128]);
        assert_eq!(damage, Damage { beyond: 2, nan: 1, peak: 3.0 });
        assert_eq!(Damage::of(Encoding::F32, &floats).beyond, 0);
    }
}
