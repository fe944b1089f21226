//! Tidemill's image actors, for 1 to 4 channels of u8, u16 and f32.
//!
//! They use only the engine's public API, and know nothing of scheduling: a filter says how to
//! make one row, and the engine fuses and splits the work.

pub mod codec;
mod io;
mod ops;
mod pointwise;
mod sample;
mod separable;

use ops::{arithmetic, convert, gaussian, sharpness, threshold};
use tidemill_engine::Definition;

/// The actors named `image.*`, to add to a registry.
pub const ACTORS: &[fn() -> Definition] = &[
    io::READ,
    io::LOAD,
    io::WRITE,
    convert::GRAY,
    convert::RGB,
    convert::FLATTEN,
    convert::CAST,
    gaussian::GAUSSIAN,
    arithmetic::ADD,
    arithmetic::SUBTRACT,
    arithmetic::BLEND,
    arithmetic::INVERT,
    threshold::THRESHOLD,
    sharpness::SHARPNESS,
];
