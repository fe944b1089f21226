//! The kernels against `f64` arithmetic. `tests/oracle/test_signals.py` runs the actors.

use std::f64::consts::TAU;

use tidemill_engine::{Complex32, Hertz};
use tidemill_expr::Expr;

use super::maths::{angle, length, ln, phasor};
use super::modulation::turns;
use super::number::{Parts, Symbol, name};
use super::sources::Distribution;
use super::units::Rotation;

fn random_samples(count: usize) -> Vec<Complex32> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut part = || (random.f32() - 0.5) * 10f32.powi(random.i32(-2..=2));
    (0..count).map(|_| Complex32::new(part(), part())).collect()
}

#[test]
fn phasors_lie_on_the_circle() {
    for phase in (0..=u32::MAX).step_by(10_007).chain([u32::MAX]) {
        let (sin, cos) = (f64::from(phase) * TAU / 2f64.powi(32)).sin_cos();
        let z = phasor(phase);
        assert!((f64::from(z.re) - cos).abs().max((f64::from(z.im) - sin).abs()) < 2e-7, "{phase}");
    }
    let quarters = [0, 1, 2, 3].map(|quarter| phasor(quarter << 30));
    assert_eq!(quarters, [Complex32::ONE, Complex32::I, -Complex32::ONE, -Complex32::I]);
}

#[test]
fn angles_are_right_in_every_octant() {
    let axes = [(1.0, 0.0), (-1.0, 0.0), (0.0, 2.0), (0.0, -2.0), (3e38, 3e38), (-1e-44, 1e-44)];
    for z in random_samples(200_000).into_iter().chain(axes.map(|(re, im)| Complex32::new(re, im)))
    {
        let exact = f64::from(z.im).atan2(z.re.into());
        assert!((f64::from(angle(z)) - exact).abs() < 4e-7, "{z}");
    }
    assert_eq!(angle(Complex32::new(-0.0, -0.0)), 0.0);
    assert!(angle(Complex32::new(f32::NAN, 0.0)).is_nan());
    assert!(angle(Complex32::new(0.0, f32::NAN)).is_nan());
}

#[test]
fn lengths_neither_overflow_nor_vanish() {
    for scale in [2f32.powi(-120), 1.0, 2f32.powi(120)] {
        assert_eq!(length(Complex32::new(3.0 * scale, -4.0 * scale)), 5.0 * scale);
    }
}

#[test]
fn logarithms_are_right_down_to_the_least_draw() {
    for bits in (2f32.powi(-33).to_bits()..=1f32.to_bits()).rev().step_by(1009) {
        let x = f32::from_bits(bits);
        let exact = f64::from(x).ln();
        assert!((f64::from(ln(x)) - exact).abs() <= 3e-7 * exact.abs(), "{x}");
    }
}

#[test]
fn a_phase_is_right_after_a_million_million_frames() {
    for (frequency, frames, seconds) in [(440, 44_100, 1), (-100_001, 2_400_000, 1), (7, 1000, 3)] {
        let rate = Hertz::new(frames, seconds);
        let rotation = Rotation::new(frequency as f64, 0.0, rate).unwrap();
        for frame in [0, 1, 12_345, 1_000_000_000_007] {
            let cycles = frequency * seconds as i128 * i128::from(frame);
            let exact = ((cycles.rem_euclid(frames as i128) << 32) / frames as i128) as u32;
            // Never behind, and ahead by less than 2^-24 turns.
            assert!(rotation.at(frame).wrapping_sub(exact) < 256, "{frequency} Hz at {frame}");
        }
    }
}

#[test]
fn no_bit_depends_on_where_a_batch_starts() {
    let samples = random_samples(201);
    type Kernel<'a> = &'a dyn Fn(usize, &mut [f32]);
    let kernels: [Kernel<'_>; 3] = [
        &|start, out| turns(&samples[start..], 1, 0.7, out),
        &|start, out| Distribution::Gaussian.fill(3, 0.7, start as u64, out),
        &|start, out| Distribution::Uniform.fill(3, 0.7, start as u64, out),
    ];
    for kernel in kernels {
        let (mut whole, mut parts) = ([0.0; 200], [0.0; 200]);
        kernel(0, &mut whole);
        for size in 1..70 {
            parts.chunks_mut(size).enumerate().for_each(|(at, out)| kernel(at * size, out));
            assert_eq!(parts.map(f32::to_bits), whole.map(f32::to_bits));
        }
    }
}

#[test]
fn symbols_spell_out_their_arithmetic() {
    let (z, x) = (|| Symbol::new(name("z"), true), || Symbol::new(name("x"), false));
    let spelt = |symbol: Symbol| Expr::from(symbol).to_string();
    assert_eq!(spelt(x() + x() * 0.5), "x + x * f32(0.5)");
    assert_eq!(spelt(z() * x() + x()), "complex(re(z) * x + x, im(z) * x)");
    assert_eq!(
        spelt(z() * z().conjugate()),
        "complex(re(z) * re(z) - im(z) * -im(z), re(z) * -im(z) + im(z) * re(z))"
    );
}
