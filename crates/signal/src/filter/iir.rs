//! `signal.iir` and `signal.biquad`.

use std::f64::consts::TAU;

use tidemill_engine::{
    Actor, Argument, Batch, Context, Error, Given, Outputs, ParameterKind, Refinement, Result,
    Setup, Value, actor, choice,
};

use super::design::cycles;
use super::recursion::{Cascade, Section};
use super::sample_rate;
use super::taps::bad;
use crate::frame::{Frame, same_frames};

/// In one polynomial, or in a cascade. A comb with a delay of a second at 8 kHz fits.
const MOST_COEFFICIENTS: usize = 8192;

/// Filters each channel with an infinite impulse response, in double precision.
///
/// Give `b` and `a`, for `a[0] y[n] = b[0] x[n] + b[1] x[n-1] + ... - a[1] y[n-1] - ...`, or give
/// `sections`, which stay accurate at any order. A filter with a pole outside the unit circle is
/// refused.
#[actor("signal.iir", inputs(x = "The signal."), outputs(out), refine = iir_ports)]
fn iir(
    setup: &Setup<'_>,
    /// The weights of the inputs, newest first.
    b: Option<Vec<f64>>,
    /// The weights of the outputs, newest first.
    a: Option<Vec<f64>>,
    /// A list of `[b0, b1, b2, a0, a1, a2]`, or the name of a design such as `signal.butterworth`.
    sections: Option<Sections>,
) -> Result<Actor> {
    Ok(recursive(cascade(b, a, sections)?, Frame::of_input(setup, 0)?))
}

fn iir_ports(node: &mut Refinement<'_>) -> Result<()> {
    if ["b", "a", "sections"].iter().all(|name| !node.has(name) || node.constant(name).is_some()) {
        let list = |name| node.constant(name).and_then(numbers);
        let sections = node.constant("sections").cloned().and_then(Sections::from_value);
        cascade(list("b"), list("a"), sections)?;
    }
    same_frames(node)
}

fn cascade(
    b: Option<Vec<f64>>,
    a: Option<Vec<f64>>,
    sections: Option<Sections>,
) -> Result<Vec<Section>> {
    match (b, a, sections) {
        (Some(b), Some(a), None) => Ok(vec![section(&b, &a, "the filter")?]),
        (None, None, Some(Sections(rows))) => {
            let most = MOST_COEFFICIENTS / 6;
            if !(1..=most).contains(&rows.len()) {
                return Err(bad(format!("it takes 1 to {most} sections, not {}", rows.len())));
            }
            let checked = |(index, row): (usize, &Vec<f64>)| match row.len() {
                6 => section(&row[..3], &row[3..], &format!("the section at index {index}")),
                len => Err(bad(format!("the section at index {index} has {len} numbers"))
                    .help("each is `[b0, b1, b2, a0, a1, a2]`")),
            };
            rows.iter().enumerate().map(checked).collect()
        }
        _ => Err(bad("it needs both `b` and `a`, or else `sections`")
            .help("pass a design by its key, as in `signal.iir(sections: design)`")),
    }
}

fn section(b: &[f64], a: &[f64], name: &str) -> Result<Section> {
    if [b, a].iter().any(|list| !(1..=MOST_COEFFICIENTS).contains(&list.len())) {
        return Err(bad(format!("`b` and `a` must each hold 1 to {MOST_COEFFICIENTS} numbers")));
    }
    let section = Section::new(b, a);
    if !section.is_finite() {
        return Err(bad(format!("`a[0]` of {name} is {:?}, and the rest are divided by it", a[0]))
            .help("`a[0]` is the weight of the new output, usually 1"));
    }
    if !section.is_stable() {
        let message = format!("{name} is unstable: it has a pole outside the unit circle");
        return Err(Error::coded("unstable-filter", message).help(
            "check the signs: `y = x + 0.5 * y` has `a: [1, -0.5]`. Rounding alone can move the \
             poles of a high order, which `sections:` avoids",
        ));
    }
    Ok(section)
}

struct Sections(Vec<Vec<f64>>);

impl Argument for Sections {
    fn kind() -> ParameterKind {
        Vec::<Vec<f64>>::kind()
    }

    fn read(given: Given<'_>) -> Result<Self> {
        given.convert(Self::from_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        let Value::List(rows) = value else { return None };
        rows.iter().map(numbers).collect::<Option<_>>().map(Sections)
    }
}

fn numbers(list: &Value) -> Option<Vec<f64>> {
    let Value::List(items) = list else { return None };
    items.iter().map(Value::as_real).collect()
}

choice! {
    /// What a biquad does.
    enum Response {
        Lowpass = "lowpass",
        Highpass = "highpass",
        Bandpass = "bandpass",
        Notch = "notch",
        Allpass = "allpass",
        Peak = "peak",
        LowShelf = "low_shelf",
        HighShelf = "high_shelf",
    }
}

/// Filters each channel with one second-order section of an audio equaliser.
#[actor("signal.biquad", inputs(x = "The signal."), outputs(out), refine = biquad_ports)]
fn biquad(
    setup: &Setup<'_>,
    /// What it does.
    shape: Response,
    /// The corner or centre, in hertz.
    frequency: f64,
    /// How sharp it is. The default gives the flattest response without a bump.
    #[param(min = 0.001, max = 1e6, default = std::f64::consts::FRAC_1_SQRT_2)]
    q: f64,
    /// For a peak or a shelf, in decibels.
    #[param(min = -120.0, max = 120.0)]
    gain: Option<f64>,
    /// The sample rate in hertz, for a stream that does not carry its own.
    #[param(min = 1e-6)]
    rate: Option<f64>,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let rate = sample_rate(frame, rate, "rate")?.as_real();
    let level = 10f64.powf(gain.unwrap_or(0.0) / 40.0);
    // Each is a filter of `s` with its corner at 1, lowest power first.
    let shelf = |level: f64| [level, level.sqrt() / q, 1.0];
    let mirrored = |[low, middle, high]: [f64; 3]| [high, middle, low];
    let resonance = [1.0, 1.0 / q, 1.0];
    let (b, a) = match shape {
        Response::Lowpass => ([1.0, 0.0, 0.0], resonance),
        Response::Highpass => ([0.0, 0.0, 1.0], resonance),
        Response::Bandpass => ([0.0, 1.0 / q, 0.0], resonance),
        Response::Notch => ([1.0, 0.0, 1.0], resonance),
        Response::Allpass => ([1.0, -1.0 / q, 1.0], resonance),
        Response::Peak => ([1.0, level / q, 1.0], [1.0, 1.0 / (level * q), 1.0]),
        Response::LowShelf => (shelf(level).map(|b| b * level), mirrored(shelf(level))),
        Response::HighShelf => (mirrored(shelf(level)).map(|b| b * level), shelf(level)),
    };
    let warp = (TAU / 2.0 * cycles("frequency", frequency, rate)?).tan();
    let bilinear = |[low, middle, high]: [f64; 3]| {
        let (low, middle) = (low * warp * warp, middle * warp);
        [low + middle + high, 2.0 * (low - high), low - middle + high]
    };
    Ok(recursive(vec![Section::new(&bilinear(b), &bilinear(a))], frame))
}

fn biquad_ports(node: &mut Refinement<'_>) -> Result<()> {
    use Response::{HighShelf, LowShelf, Peak};
    if let Some(Value::Text(shape)) = node.constant("shape") {
        match (
            matches!(Response::from_word(shape), Some(Peak | LowShelf | HighShelf)),
            node.has("gain"),
        ) {
            (true, false) => return Err(bad(format!("a {shape:?} needs a `gain`, in decibels"))),
            (false, true) => {
                return Err(
                    bad(format!("a {shape:?} has no `gain`")).help("follow it with `signal.gain`")
                );
            }
            _ => {}
        }
    }
    let real = |name| node.constant(name).and_then(Value::as_real);
    if let (Some(frame), Some(frequency)) = (Frame::arriving(node, 0)?, real("frequency"))
        && let Some(rate) = real("rate").or(frame.rate.map(|rate| rate.as_real()))
    {
        cycles("frequency", frequency, sample_rate(frame, Some(rate), "rate")?.as_real())?;
    }
    same_frames(node)
}

fn recursive(sections: Vec<Section>, frame: Frame) -> Actor {
    let start = move || {
        let mut cascade = Cascade::new(sections.clone(), frame.width());
        move |_: &Context<'_>, inputs: &mut [Batch]| {
            let mut batch = std::mem::take(&mut inputs[0]);
            cascade.apply(frame.floats_mut(&mut batch)?);
            Ok(Outputs::from([batch]))
        }
    };
    Actor::with_state(start).ignores_position()
}
