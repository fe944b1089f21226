//! Exact times.

use std::fmt;
use std::str::FromStr;

use num_bigint::BigUint;
use num_rational::Ratio;
use num_traits::{ToPrimitive, Zero};

use crate::Csdf;

/// A number of ticks, the unit in which a [`Csdf`] counts time.
pub(super) type Ticks = Ratio<BigUint>;

/// A time in a graph's own unit, as an exact fraction.
///
/// ```
/// let time: tidemill_analysis::timing::Time = "6.5".parse().unwrap();
/// assert_eq!(time.to_string(), "13/2");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Ratio<BigUint>);

impl Time {
    pub(super) fn of_ticks(ticks: u64, csdf: &Csdf) -> Self {
        Time(Ratio::new(ticks.into(), power_of_ten(csdf.decimals)))
    }

    /// The share of one iteration in `period`, which covers all of `csdf`.
    pub(super) fn per_iteration(period: Ticks, csdf: &Csdf) -> Self {
        Time(period / (power_of_ten(csdf.decimals) * csdf.iterations))
    }

    /// Whether it is no time at all.
    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    /// Whether it is a whole number.
    pub fn is_whole(&self) -> bool {
        self.0.is_integer()
    }

    /// It in units of `10^-decimals`, rounded up.
    pub(crate) fn ceiling(&self, decimals: u32) -> BigUint {
        (&self.0 * power_of_ten(decimals)).ceil().to_integer()
    }

    /// Its rough value, for a chart.
    pub fn to_f64(&self) -> f64 {
        let rough = |number: &BigUint| number.to_f64().unwrap_or(f64::INFINITY);
        rough(self.0.numer()) / rough(self.0.denom())
    }
}

fn power_of_ten(exponent: u32) -> BigUint {
    BigUint::from(10u8).pow(exponent)
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let whole = |digits: &str| {
            digits.parse::<BigUint>().ok().filter(|_| digits.bytes().all(|b| b.is_ascii_digit()))
        };
        let parts = match (text.split_once('/'), text.split_once('.')) {
            (Some((above, below)), _) => whole(above).zip(whole(below)),
            (_, Some((units, decimals))) => whole(&[units, decimals].concat())
                .zip(decimals.len().try_into().ok().map(power_of_ten)),
            _ => whole(text).zip(Some(1u8.into())),
        };
        let parts = parts.filter(|(_, below)| !below.is_zero());
        let (above, below) = parts.ok_or("write a time such as 960, 6.5 or 13/2")?;
        Ok(Time(Ratio::new(above, below)))
    }
}
