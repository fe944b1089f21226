//! Sample rates follow from token rates, so no actor has to pass them on.

use tidemill_expr::{Signal, Type};
use tidemill_graph::{Firing, Signature};

use crate::{Error, Result};

/// Checks that the inputs keep time with each other, and gives the outputs their rates.
pub(super) fn carry(signature: &mut Signature, arriving: &[Type]) -> Result<()> {
    let Signature { inputs, outputs, firing } = signature;
    let ports = inputs.iter().chain(inputs.last().into_iter().cycle());
    let mut timed = ports.zip(arriving).filter_map(|(port, ty)| {
        let signal = ty.signal()?;
        Some((port, signal.rate?, signal.rate?.scaled(1, port.rate.as_constant()?)?))
    });
    let Some((first, rate, firings)) = timed.next() else { return Ok(()) };
    if let Some((port, other, _)) = timed.find(|(.., other)| *other != firings) {
        let message = if port.name == first.name {
            format!("its inputs come at {rate} and at {other}")
        } else {
            format!("`{}` comes at {rate}, but `{}` at {other}", first.name, port.name)
        };
        let help = "bring them to one rate first, with `signal.resample(to: ...)`";
        return Err(Error::coded("unequal-rates", message).help(help));
    }
    let encoding = arriving.iter().find_map(|ty| ty.signal()?.encoding);
    for port in outputs.iter_mut().filter(|_| *firing != Firing::Aggregate) {
        if let (Some(signal), Some(tokens)) = (port.ty.signal(), port.rate.as_constant()) {
            let (rate, encoding) = (firings.scaled(tokens, 1), signal.encoding.or(encoding));
            port.ty = Signal { rate, encoding, ..signal }.into();
        }
    }
    Ok(())
}
