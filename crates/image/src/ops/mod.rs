//! The actors that turn images into images, or measure them.

pub(crate) mod arithmetic;
pub(crate) mod convert;
pub(crate) mod gaussian;
mod percentile;
pub(crate) mod sharpness;
pub(crate) mod threshold;

use tidemill_engine::{Refinement, Result, Scalar, Type};

/// What is known of the image on an input: its element, and how many channels it has.
fn known(node: &Refinement<'_>, input: usize) -> (Option<Scalar>, Option<u8>) {
    if let Type::Image { element, channels } = node.input(input) {
        (*element, *channels)
    } else {
        (None, None)
    }
}

/// The signature of an actor whose result is of its input's type.
fn same_type(node: &mut Refinement<'_>) -> Result<()> {
    retype(node, Some)
}

/// The signature of an actor that changes only the number of channels.
fn retype(node: &mut Refinement<'_>, change: fn(u8) -> Option<u8>) -> Result<()> {
    let (element, channels) = known(node, 0);
    node.signature.outputs[0].ty = Type::Image { element, channels: channels.and_then(change) };
    Ok(())
}
