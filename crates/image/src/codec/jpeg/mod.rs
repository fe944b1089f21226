//! JPEG.

mod markers;
mod read;
mod restarts;
mod scan;
#[cfg(test)]
mod tests;
mod transform;
mod write;

pub(super) use read::{END_OF_IMAGE, decode, decode_tile};
pub(super) use write::encode;
