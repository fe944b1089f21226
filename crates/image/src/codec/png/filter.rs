//! PNG's filters, which predict each byte from the pixels to its left and above.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

/// The filter types, numbered as in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Filter {
    None,
    Sub,
    Up,
    Average,
    Paeth,
}

/// Whichever of its arguments is nearest to `left + above - corner`, the earlier one on a tie.
///
/// That is the greater of `left` and `above` if `corner` is at most a third of the way up between
/// them, the lesser if it is at least two thirds, and otherwise `corner`. This form needs no
/// more than eight bits.
#[inline(always)]
pub(super) fn paeth<S: Simd>(left: u8x64<S>, above: u8x64<S>, corner: u8x64<S>) -> u8x64<S> {
    let (low, high) = (left.min(above), left.max(above));
    let (under, over) = (corner.saturating_sub(low), high.saturating_sub(corner));
    let lesser = over.simd_le(under.saturating_sub(over)).select(low, corner);
    under.simd_le(over.saturating_sub(under)).select(high, lesser)
}

/// Writes a filter type and its residuals for a `row` of pixels of `step` bytes. The type is the
/// one `wanted` if that is Up or Paeth and there is a row `above`, and otherwise Sub.
pub(super) fn apply(wanted: Filter, step: usize, above: Option<&[u8]>, row: &[u8], out: &mut [u8]) {
    let (kind, residuals) = out.split_at_mut(1);
    kind[0] = wanted as u8;
    match (wanted, above) {
        (Filter::Paeth, Some(above)) => apply_paeth(Level::new(), step, above, row, residuals),
        (Filter::Up, Some(above)) => subtract(row, above, residuals),
        _ => {
            kind[0] = Filter::Sub as u8;
            residuals[..step].copy_from_slice(&row[..step]);
            subtract(&row[step..], row, &mut residuals[step..]);
        }
    }
}

/// Writes the residuals of the Paeth filter for a `row` of pixels of `step` bytes.
pub(super) fn apply_paeth(level: Level, step: usize, above: &[u8], row: &[u8], out: &mut [u8]) {
    subtract(&row[..step], &above[..step], &mut out[..step]);
    let len = row.len() - step;
    let inputs = [&row[step..], &row[..len], &above[step..], &above[..len]];
    dispatch!(level, simd => paeth_residuals(simd, inputs, &mut out[step..]));
}

#[inline(always)]
fn paeth_residuals<S: Simd>(simd: S, inputs: [&[u8]; 4], out: &mut [u8]) {
    let Some(last) = out.len().checked_sub(64) else {
        let mut padded = [[0; 64]; 4];
        padded.iter_mut().zip(inputs).for_each(|(to, from)| to[..from.len()].copy_from_slice(from));
        let residuals = paeth_vector(simd, padded.each_ref().map(|input| &input[..]), 0);
        return out.copy_from_slice(&residuals.as_slice()[..out.len()]);
    };
    for at in (0..last).step_by(64) {
        paeth_vector(simd, inputs, at).store_slice(&mut out[at..at + 64]);
    }
    paeth_vector(simd, inputs, last).store_slice(&mut out[last..]);
}

#[inline(always)]
fn paeth_vector<S: Simd>(simd: S, [row, left, above, corner]: [&[u8]; 4], at: usize) -> u8x64<S> {
    let prediction = paeth(
        u8x64::from_slice(simd, &left[at..at + 64]),
        u8x64::from_slice(simd, &above[at..at + 64]),
        u8x64::from_slice(simd, &corner[at..at + 64]),
    );
    u8x64::from_slice(simd, &row[at..at + 64]) - prediction
}

/// Writes `row - prediction`.
fn subtract(row: &[u8], prediction: &[u8], out: &mut [u8]) {
    for (out, (byte, prediction)) in out.iter_mut().zip(row.iter().zip(prediction)) {
        *out = byte.wrapping_sub(*prediction);
    }
}

/// Packs a row of 0 and 255 into bits, the first highest. False if it holds another value.
pub(super) fn pack_mask(level: Level, row: &[u8], out: &mut [u8]) -> bool {
    dispatch!(level, simd => pack(simd, row, out))
}

#[inline(always)]
fn pack<S: Simd>(simd: S, row: &[u8], out: &mut [u8]) -> bool {
    let (whole, rest) = row.as_chunks::<64>();
    let (words, tail) = out.split_at_mut(8 * whole.len());
    // Adding one takes 0 and 255, and nothing else, to 1 and 0.
    let mut seen = u8x64::splat(simd, 0);
    for (samples, word) in whole.iter().zip(words.as_chunks_mut().0) {
        *word = pack_word(simd, samples, &mut seen);
    }
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    tail.copy_from_slice(&pack_word(simd, &padded, &mut seen)[..tail.len()]);
    seen.reduce_max() <= 1
}

#[inline(always)]
fn pack_word<S: Simd>(simd: S, samples: &[u8; 64], seen: &mut u8x64<S>) -> [u8; 8] {
    let samples = u8x64::from_slice(simd, samples);
    *seen |= samples + 1;
    let backwards = u8x64::from_fn(simd, |lane| (lane % 16) as u8 ^ 7);
    samples.swizzle_dyn_within_blocks(backwards).simd_eq(255).to_bitmask().to_le_bytes()
}
