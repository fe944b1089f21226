//! Lists of coefficients, as arguments and as the results of designs.

use tidemill_engine::{
    Argument, Batch, Complex32, Error, Given, List, ParameterKind, Refinement, Result, Scalar, Type,
};

/// Over a minute at 48 kHz.
pub(super) const MOST_TAPS: usize = 1 << 22;

/// The impulse response of a filter. It has at least one tap, and all are finite.
pub(super) struct Taps {
    pub(super) real: Vec<f32>,
    pub(super) imaginary: Option<Vec<f32>>,
}

impl Taps {
    /// Whether the argument `taps` is complex.
    pub(super) fn are_complex(node: &Refinement<'_>) -> Result<bool> {
        let ty = node.type_of("taps");
        let item = match &ty {
            Type::Any => return Ok(false),
            Type::List(item) if **item == Type::Any => return Ok(false),
            Type::List(item) => item,
            _ => return Err(not_numbers(&ty)),
        };
        match item.signal().map(|signal| (signal.element, signal.channels)) {
            None | Some((Scalar::Bool, _)) => Err(not_numbers(&ty)),
            Some((element, 1)) => Ok(element == Scalar::C32),
            Some(_) => Err(not_numbers(&ty).help("give each channel a filter of its own")),
        }
    }

    fn of(list: &List, given: Given<'_>) -> Result<Self> {
        let count: usize = list.batches().iter().map(Batch::len).sum();
        if !(1..=MOST_TAPS).contains(&count) {
            return Err(bad(format!(
                "`taps` must hold 1 to {MOST_TAPS} numbers, but holds {count}"
            )));
        }
        let parts = list.batches().iter().map(Batch::tokens::<Complex32>);
        if let Ok(parts) = parts.collect::<Result<Vec<_>>>() {
            let (real, imaginary) = parts.concat().iter().map(|tap| (tap.re, tap.im)).unzip();
            return Ok(Taps { real, imaginary: Some(imaginary) });
        }
        let real = Vec::read(given).map_err(|_| bad("`taps` holds something that is no number"))?;
        Ok(Taps { real, imaginary: None })
    }
}

impl Argument for Taps {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        let token = Batch::read(given)?;
        let taps = Taps::of(&token.tokens::<List>()?[0], given)?;
        let mut parts = std::iter::once(&taps.real).chain(&taps.imaginary);
        match parts.find_map(|part| part.iter().position(|tap| !tap.is_finite())) {
            Some(index) => Err(bad(format!("`taps` at index {index} is no finite f32"))),
            None => Ok(taps),
        }
    }
}

fn not_numbers(ty: &Type) -> Error {
    bad(format!("`taps` must be a list of numbers, but is `{ty}`"))
        .help("write a list, or name a design such as `signal.lowpass` or a `collect()`")
}

/// An argument that makes no sense.
pub(super) fn bad(message: impl std::fmt::Display) -> Error {
    Error::coded("bad-argument", message)
}
