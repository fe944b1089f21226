//! Elementary functions without branches or calls, so that loops over them use vectors.
//!
//! Each is the same sequence of correctly rounded operations for every lane and in a loop's tail,
//! which keeps a result the same wherever a batch starts. The polynomials are minimax fits.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2, PI, TAU};

use tidemill_engine::Complex32;

/// A quarter of the 2^32 units in a turn.
pub(super) const QUARTER_TURN: u32 = 1 << 30;

/// The point of the unit circle at `phase`, in 2^-32 turns. Each part is good to 2e-7.
#[inline(always)]
pub(crate) fn phasor(phase: u32) -> Complex32 {
    let quarters = phase.wrapping_add(QUARTER_TURN / 2) >> 30;
    let angle =
        phase.wrapping_sub(quarters << 30).cast_signed() as f32 * (TAU / (1u64 << 32) as f32);
    let square = angle * angle;
    let sin =
        angle + angle * square * polynomial(square, [-0.166_666_51, 8.331_979e-3, -1.949_563_6e-4]);
    let cos = polynomial(square, [1.0, -0.5, 4.166_662_3e-2, -1.388_672_2e-3, 2.438_715_8e-5]);
    let (re, im) = if quarters & 1 == 0 { (cos, sin) } else { (-sin, cos) };
    if quarters & 2 == 0 { Complex32::new(re, im) } else { Complex32::new(-re, -im) }
}

/// The angle of `z`, from -pi to pi and good to 4e-7. That of zero is 0, whatever its signs.
#[inline(always)]
pub(crate) fn angle(z: Complex32) -> f32 {
    const ARCTANGENT: [f32; 7] = [
        -0.333_316_6,
        0.199_627_04,
        -0.139_765_81,
        0.097_942_33,
        -0.057_773_56,
        0.023_040_112,
        -0.004_355_398,
    ];
    let (across, up) = (z.re.abs(), z.im.abs());
    let is_steep = up > across;
    let (less, more) = if is_steep { (across, up) } else { (up, across) };
    let slope = less / if more == 0.0 { 1.0 } else { more };
    let square = slope * slope;
    let eighth = slope + slope * square * polynomial(square, ARCTANGENT);
    let quarter = if is_steep { FRAC_PI_2 - eighth } else { eighth };
    let half = if z.re < 0.0 { PI - quarter } else { quarter };
    half.copysign(z.im)
}

/// The length of `z`. Its squares are taken in `f64`, where they neither overflow nor vanish.
#[inline(always)]
pub(super) fn length(z: Complex32) -> f32 {
    power(z).sqrt() as f32
}

/// The square of the length of `z`.
#[inline(always)]
pub(super) fn power(z: Complex32) -> f64 {
    let (re, im) = (f64::from(z.re), f64::from(z.im));
    re * re + im * im
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
pub(super) fn ln(x: f32) -> f32 {
    // With `x` as 2^exponent times a number near 1, a short series for `atanh` does the rest.
    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let near_one = f32::from_bits(x.to_bits().wrapping_add_signed(-exponent << 23));
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series = polynomial(ratio * ratio, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    exponent as f32 * LN_2 + ratio * series
}

/// By Horner's rule, from the constant term up.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, terms: [f32; N]) -> f32 {
    let mut sum = terms[N - 1];
    for at in (0..N - 1).rev() {
        sum = sum * x + terms[at];
    }
    sum
}
