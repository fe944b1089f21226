//! Value nodes that design filters.

pub(super) mod finite;
pub(super) mod kaiser;
pub(super) mod sections;

use std::f64::consts::PI;

use tidemill_engine::Result;

use super::taps::bad;

/// The argument `key`, which is in hertz, in cycles a sample.
pub(super) fn cycles(key: &str, frequency: f64, rate: f64) -> Result<f64> {
    if frequency > 0.0 && frequency < rate / 2.0 {
        return Ok(frequency / rate);
    }
    let half = rate / 2.0;
    Err(bad(format!("`{key}` must lie between 0 and {half} Hz, but is {frequency}"))
        .help(format!("a signal at {rate} Hz holds only frequencies below half of that")))
}

/// The edges of a band, in cycles a sample.
fn band(low: f64, high: f64, rate: f64) -> Result<(f64, f64)> {
    ascending(low, high)?;
    Ok((cycles("low", low, rate)?, cycles("high", high, rate)?))
}

fn ascending(low: f64, high: f64) -> Result<()> {
    match low < high {
        true => Ok(()),
        false => Err(bad(format!("the band from {low} Hz to {high} Hz is empty"))
            .help("give its lower edge first")),
    }
}

/// The response, `time` samples from its middle, of the ideal filter that passes all below `cutoff`.
pub(super) fn ideal_lowpass(cutoff: f64, time: f64) -> f64 {
    if time == 0.0 { 2.0 * cutoff } else { (2.0 * PI * cutoff * time).sin() / (PI * time) }
}
