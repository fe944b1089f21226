//! PNG.

mod filter;
mod read;
#[cfg(test)]
mod tests;
mod unfilter;
mod write;

pub(super) use read::decode;
pub(super) use write::encode;

pub(super) const SIGNATURE: &[u8; 8] = b"\x89PNG\r\n\x1a\n";

/// Copies samples of `size` bytes between the machine's byte order and PNG's.
fn copy_big_endian(from: &[u8], to: &mut [u8], size: usize) {
    if size == 1 {
        return to.copy_from_slice(from);
    }
    for (from, to) in from.as_chunks().0.iter().zip(to.as_chunks_mut().0) {
        *to = u16::from_be_bytes(*from).to_ne_bytes();
    }
}
