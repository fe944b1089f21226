//! Numbers that know their type, and casts between types.

use std::fmt;

use crate::{Scalar, Value};

/// A number or truth value of a fixed type, such as a token or the result of a cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    scalar: Scalar,
    bits: u64,
}

/// What becomes of a result that its type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// It is an error.
    Fail,
    /// It keeps its low bits, as inside `wrap(...)`.
    Wrap,
    /// It stops at the end of the range, as inside `saturate(...)`.
    Saturate,
}

impl Number {
    /// The low bits of `whole`, as a whole number of type `scalar`.
    pub fn whole(scalar: Scalar, whole: i128) -> Self {
        Number { scalar, bits: whole as u64 & u64::MAX >> (64 - scalar.bits()) }
    }

    /// The nearest `f32` or `f64`. There is only one NaN, since processors differ in which
    /// they give.
    pub fn real(scalar: Scalar, real: f64) -> Self {
        let bits = match (scalar, real.is_nan()) {
            (Scalar::F32, true) => 0x7fc << 20,
            (Scalar::F32, false) => (real as f32).to_bits().into(),
            (_, true) => 0x7ff8 << 48,
            (_, false) => real.to_bits(),
        };
        Number { scalar, bits }
    }

    /// The nearest `c32`.
    pub fn complex(re: f64, im: f64) -> Self {
        let [re, im] = [re, im].map(|part| Number::real(Scalar::F32, part).bits);
        Number { scalar: Scalar::C32, bits: re | im << 32 }
    }

    /// Item `at` of those that `bytes` holds, in the machine's byte order.
    pub fn read(scalar: Scalar, bytes: &[u8], at: usize) -> Self {
        let item = &bytes[at * scalar.bytes()..][..scalar.bytes()];
        let bits = item.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Number::from_bits(scalar, bits)
    }

    /// The number with these [`bits`](Self::bits).
    pub fn from_bits(scalar: Scalar, bits: u64) -> Self {
        Number::whole(scalar, bits.into())
    }

    /// Its type.
    pub fn scalar(self) -> Scalar {
        self.scalar
    }

    /// Its bits, filled up with zeros. The real part of a `c32` is the low half.
    pub fn bits(self) -> u64 {
        self.bits
    }

    /// Its value, if it is a whole number. True is 1.
    pub fn as_whole(self) -> Option<i128> {
        let (_, high) = self.scalar.range()?;
        let whole = i128::from(self.bits);
        Some(if whole > high { whole - (1 << self.scalar.bits()) } else { whole })
    }

    /// Its real and imaginary parts.
    pub fn parts(self) -> [f64; 2] {
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        match self.as_whole() {
            Some(whole) => [whole as f64, 0.0],
            None if self.scalar == Scalar::F64 => [f64::from_bits(self.bits), 0.0],
            None => [single(self.bits), single(self.bits >> 32)],
        }
    }

    /// The same as another type. A fraction is dropped, and a complex number stays complex.
    pub fn cast(self, to: Scalar, overflow: Overflow) -> Result<Number, String> {
        let [real, _] = self.parts();
        match (to, self.as_whole()) {
            _ if to == self.scalar => Ok(self),
            _ if self.scalar == Scalar::C32 => Err(format!("{self} is no `{to}`")),
            (Scalar::Bool, _) => Ok((real != 0.0).into()),
            (Scalar::C32, _) => Ok(Number { scalar: to, ..self.cast(Scalar::F32, overflow)? }),
            // Going through `f64` would round twice.
            (Scalar::F32, Some(whole)) => Ok(Number::real(to, f64::from(whole as f32))),
            (Scalar::F32, _) if real.is_finite() && (real as f32).is_infinite() => match overflow {
                Overflow::Fail => Err(format!("{self} does not fit in an f32")),
                Overflow::Wrap => Ok(Number::real(to, real)),
                Overflow::Saturate => Ok(Number::real(to, f64::from(f32::MAX).copysign(real))),
            },
            (Scalar::F32 | Scalar::F64, _) => Ok(Number::real(to, real)),
            (_, Some(whole)) => Number::fit(to, whole, overflow).ok_or_else(|| misfit(self, to)),
            _ if overflow == Overflow::Wrap => {
                self.cast(Scalar::I64, Overflow::Fail)?.cast(to, overflow)
            }
            _ if overflow == Overflow::Fail && real.is_nan() => Err(misfit(self, to)),
            _ => Number::fit(to, real as i128, overflow).ok_or_else(|| misfit(self, to)),
        }
    }

    /// `exact` as a whole number of type `scalar`, unless that is an error.
    pub(crate) fn fit(scalar: Scalar, exact: i128, overflow: Overflow) -> Option<Number> {
        let (low, high) = scalar.range()?;
        let kept = match overflow {
            Overflow::Fail => (low..=high).contains(&exact).then_some(exact)?,
            Overflow::Wrap => exact,
            Overflow::Saturate => exact.clamp(low, high),
        };
        Some(Number::whole(scalar, kept))
    }

    /// The same without its type, if a plain value can hold it.
    pub fn plain(self) -> Value {
        let [re, im] = self.parts();
        match (self.scalar, self.as_whole().map(i64::try_from)) {
            (Scalar::C32, _) => Number::complex(re, im).into(),
            (Scalar::Bool, _) | (_, Some(Err(_))) => self.into(),
            (_, Some(Ok(whole))) => Value::Int(whole),
            (_, None) => Value::Real(re),
        }
    }
}

pub(crate) fn misfit(what: impl fmt::Display, to: Scalar) -> String {
    let (low, high) = to.range().expect("only whole numbers have a range");
    format!("{what} does not fit in `{to}`, which runs from {low} to {high}")
}

impl From<bool> for Number {
    fn from(truth: bool) -> Self {
        Number { scalar: Scalar::Bool, bits: truth.into() }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number.scalar {
            Scalar::Bool => Value::Bool(number.bits != 0),
            _ => Value::Number(number),
        }
    }
}

/// Writes the number as it would be typed, without its type.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [re, im] = self.parts();
        match (self.scalar, self.as_whole()) {
            (Scalar::Bool, _) => write!(f, "{}", self.bits != 0),
            (_, Some(whole)) => write!(f, "{whole}"),
            (Scalar::C32, _) => write!(f, "complex({:?}, {:?})", re as f32, im as f32),
            (Scalar::F32, _) => write!(f, "{:?}", re as f32),
            _ => write!(f, "{re:?}"),
        }
    }
}
