//! The three types of sample, and the arithmetic of each.
//!
//! Whole-number samples use whole-number arithmetic, so every processor gives the same bytes.

use tidemill_engine::{Element, Error, Scalar};

/// A type of sample. Black is zero.
pub(crate) trait Sample: Element + Default + std::fmt::Debug {
    /// White, full ink, or full opacity.
    const FULL: Self;

    /// Saturates, for whole numbers.
    fn plus(self, other: Self) -> Self;

    /// Saturates, for whole numbers.
    fn minus(self, other: Self) -> Self;

    /// `self * other / FULL`.
    fn times(self, other: Self) -> Self;

    /// `(1 - weight) * self + weight * other`.
    fn mix(self, other: Self, weight: Weight) -> Self;

    /// The brightness of a colour, by the weights of ITU-R BT.601.
    fn luma(rgb: [Self; 3]) -> Self;

    fn to_real(self) -> f32;

    /// The nearest sample, with halves rounded up. NaN gives zero.
    fn from_real(real: f32) -> Self;

    /// A sample that just those samples exceed that exceed `level`; `None` if all do.
    fn cutoff(level: f64) -> Option<Self>;
}

/// A number from 0 to 1, in the forms that samples are multiplied by.
#[derive(Clone, Copy)]
pub(crate) struct Weight {
    real: f32,
    /// In units of 2^-16.
    fixed: u32,
}

impl Weight {
    pub(crate) fn new(weight: f64) -> Self {
        Weight { real: weight as f32, fixed: (weight * 65536.0).round() as u32 }
    }
}

macro_rules! whole_sample {
    ($rust:ty, |$r:ident, $g:ident, $b:ident| $luma:expr) => {
        impl Sample for $rust {
            const FULL: Self = <$rust>::MAX;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.saturating_add(other)
            }

            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.saturating_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                let full = u32::from(Self::FULL);
                ((u32::from(self) * u32::from(other) + full / 2) / full) as Self
            }

            #[inline(always)]
            fn mix(self, other: Self, Weight { fixed, .. }: Weight) -> Self {
                ((u32::from(self) * (65536 - fixed) + u32::from(other) * fixed + 32768) >> 16)
                    as Self
            }

            #[inline(always)]
            fn luma([$r, $g, $b]: [Self; 3]) -> Self {
                let ($r, $g, $b) = (u32::from($r), u32::from($g), u32::from($b));
                $luma as Self
            }

            #[inline(always)]
            fn to_real(self) -> f32 {
                self.into()
            }

            #[inline(always)]
            fn from_real(real: f32) -> Self {
                // Unlike `as`, this vectorises: adding 2^23 leaves the number in the low bits.
                let within = if real > 0.0 { real.min(Self::FULL.into()) } else { 0.0 };
                let even = (within + 8_388_608.0).to_bits() as Self;
                even + Self::from(within - f32::from(even) >= 0.5)
            }

            fn cutoff(level: f64) -> Option<Self> {
                (level >= 0.0).then_some(level as Self)
            }
        }
    };
}

// The weights times 2^22, rounded up: for 8 bits that gives just what dividing by 1000 does.
whole_sample!(u8, |r, g, b| (r * 1_254_097 + g * 2_462_057 + b * 478_151 + (1 << 21)) >> 22);
whole_sample!(u16, |r, g, b| (r * 299 + g * 587 + b * 114 + 500) / 1000);

impl Sample for f32 {
    const FULL: Self = 1.0;

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        self - other
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        self * other
    }

    #[inline(always)]
    fn mix(self, other: Self, Weight { real, .. }: Weight) -> Self {
        (1.0 - real) * self + real * other
    }

    #[inline(always)]
    fn luma([r, g, b]: [Self; 3]) -> Self {
        0.299 * r + 0.587 * g + 0.114 * b
    }

    #[inline(always)]
    fn to_real(self) -> f32 {
        self
    }

    #[inline(always)]
    fn from_real(real: f32) -> Self {
        real
    }

    fn cutoff(level: f64) -> Option<Self> {
        Some(level as f32)
    }
}

/// Evaluates `$body`, a `Result`, with `$T` as the type of sample that `$element` names.
macro_rules! for_sample {
    ($element:expr, $T:ident => $body:expr) => {
        match $element {
            tidemill_engine::Scalar::U8 => {
                type $T = u8;
                $body
            }
            tidemill_engine::Scalar::U16 => {
                type $T = u16;
                $body
            }
            tidemill_engine::Scalar::F32 => {
                type $T = f32;
                $body
            }
            other => Err($crate::sample::unsupported(other)),
        }
    };
}
pub(crate) use for_sample;

pub(crate) fn unsupported(element: Scalar) -> Error {
    Error::new(format!("an image is of u8, u16 or f32, not {element}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn eight_bit_luma_is_exact_for_every_colour() {
        for colour in 0..1u32 << 24 {
            let [r, g, b, _] = colour.to_le_bytes();
            let exact = (299 * u32::from(r) + 587 * u32::from(g) + 114 * u32::from(b) + 500) / 1000;
            assert_eq!(u32::from(u8::luma([r, g, b])), exact);
        }
    }

    #[test]
    fn reals_round_half_up_and_saturate() {
        let reals = [f32::NAN, f32::NEG_INFINITY, -1.0, 0.499_999_97, 0.5, 1.5, 2.5, 254.5, 1e30];
        assert_eq!(reals.map(u8::from_real), [0, 0, 0, 0, 1, 2, 3, 255, 255]);
        assert_eq!([65_534.5, 65_535.4, f32::INFINITY].map(u16::from_real), [u16::MAX; 3]);
    }
}
