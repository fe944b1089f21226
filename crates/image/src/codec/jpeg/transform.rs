//! From pixels to quantised coefficients, for 16 blocks at a time, one to a lane.
//!
//! Floats are only added and multiplied, never fused, so every SIMD level gives the same result.

use std::f32::consts::{FRAC_1_SQRT_2, SQRT_2};

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

pub(super) const LANES: usize = 16;

/// One component of a tile of `LANES` units side by side, centred on zero.
pub(super) type Plane = [[f32; 16 * LANES]; 16];

/// The coefficients of `LANES` blocks, in the order of the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Blocks {
    pub(super) dc: [i32; LANES],
    /// Bit `k` is set if coefficient `k` is not zero. Coefficients from 32 on are in the second.
    pub(super) nonzero: [[u32; LANES]; 2],
    /// The size of each coefficient in bits, shifted up by 16, and those bits.
    pub(super) ac: [[[u32; LANES]; 32]; 2],
}

/// Where each coefficient goes in the file, and the factor that quantises it. By row, then column.
pub(super) type Quantiser = [(usize, f32); 64];

/// For the `steps` of a quantisation table, which are in zigzag order.
pub(super) fn quantiser(steps: &[u8]) -> Quantiser {
    // The gain of each output of `dct`: the square root of 2, times the cosine of k pi / 16.
    const GAINS: [f32; 8] =
        [1.0, 1.387_039_8, 1.306_563, 1.175_875_6, 1.0, 0.785_694_96, 0.541_196_1, 0.275_899_38];
    let mut zigzag: [(usize, usize); 64] = std::array::from_fn(|index| (index / 8, index % 8));
    zigzag.sort_by_key(|&(v, u)| (v + u, if (v + u) % 2 == 1 { v } else { u }));
    let mut quantiser = [(0, 0.0); 64];
    for (rank, (v, u)) in zigzag.into_iter().enumerate() {
        quantiser[8 * v + u] = (rank, 0.125 / (f32::from(steps[rank]) * GAINS[v] * GAINS[u]));
    }
    quantiser
}

/// Fills row `y` of the planes from `pixels` of `N` samples, repeating the last up to `width`.
#[inline(always)]
pub(super) fn separate<const N: usize>(
    pixels: &[u8],
    planes: &mut [Plane],
    y: usize,
    width: usize,
) {
    let pixels = pixels.as_chunks::<N>().0;
    let pixels = &pixels[..pixels.len().min(16 * LANES)];
    let planes: &mut [Plane; N] = planes.try_into().expect("a plane for each sample");
    let rows = planes.each_mut().map(|plane| &mut plane[y]);
    for (x, pixel) in pixels.iter().enumerate() {
        let mut samples = pixel.map(f32::from);
        match &mut samples[..] {
            [red, green, blue] => {
                let luma = 0.299 * *red + 0.587 * *green + 0.114 * *blue;
                (*red, *green, *blue) =
                    (luma - 128.0, (*blue - luma) * (1.0 / 1.772), (*red - luma) * (1.0 / 1.402));
            }
            [gray] => *gray -= 128.0,
            inks => inks.iter_mut().for_each(|ink| *ink = 127.0 - *ink),
        }
        for channel in 0..N {
            rows[channel][x] = samples[channel];
        }
    }
    for row in rows {
        let last = row[pixels.len() - 1];
        row[pixels.len()..width].fill(last);
    }
}

/// Averages each square of four samples into the top left quarter of the plane.
#[inline(always)]
pub(super) fn halve<S: Simd>(simd: S, plane: &mut Plane) {
    for y in 0..8 {
        for x in 0..8 {
            let left = load(simd, &plane[2 * y], 2 * x) + load(simd, &plane[2 * y + 1], 2 * x);
            let right =
                load(simd, &plane[2 * y], 2 * x + 1) + load(simd, &plane[2 * y + 1], 2 * x + 1);
            let (even, odd) = left.deinterleave(right);
            ((even + odd) * 0.25).store_slice(&mut plane[y][x * LANES..][..LANES]);
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, row: &[f32], index: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &row[index * LANES..][..LANES])
}

/// Transforms the blocks in the first 8 of `rows`, from column `left` on.
#[inline(always)]
pub(super) fn transform<S: Simd>(
    simd: S,
    rows: &[[f32; 16 * LANES]],
    left: usize,
    quantiser: &Quantiser,
    blocks: &mut Blocks,
) {
    let mut across = [[f32x16::splat(simd, 0.0); 8]; 8];
    for (row, vectors) in rows.iter().zip(&mut across) {
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = load(simd, &row[left..], index);
        }
        // Three rounds leave sample `x` of every block in vector `x`.
        *vectors = dct(unshuffle(unshuffle(unshuffle(*vectors))));
    }
    let zero = u32x16::splat(simd, 0);
    let mut nonzero = [zero; 2];
    for u in 0..8 {
        let [a, b, c, d, e, f, g, h] = &across;
        for (v, value) in dct([a[u], b[u], c[u], d[u], e[u], f[u], g[u], h[u]]).iter().enumerate() {
            let (rank, factor) = quantiser[8 * v + u];
            // Adding this leaves the nearest integer in the lowest bits.
            const ROUNDER: f32 = (3 << 22) as f32;
            let shifted = *value * factor + ROUNDER;
            let level = shifted.bitcast::<i32x16<S>>() - ROUNDER.to_bits() as i32;
            if rank == 0 {
                level.store_slice(&mut blocks.dc);
                continue;
            }
            let size = ((shifted - ROUNDER).abs().bitcast::<u32x16<S>>() >> 23).max(126) - 126;
            let bits = (level + (level >> 31)).cast_unsigned() & !(!zero << size);
            (size << 16 | bits).store_slice(&mut blocks.ac[rank / 32][rank % 32]);
            nonzero[rank / 32] |= size.min(1) << (rank % 32) as u32;
        }
    }
    nonzero[0].store_slice(&mut blocks.nonzero[0]);
    nonzero[1].store_slice(&mut blocks.nonzero[1]);
}

/// Moves the even samples to the first four vectors and the odd ones to the rest.
#[inline(always)]
fn unshuffle<S: Simd>([a, b, c, d, e, f, g, h]: [f32x16<S>; 8]) -> [f32x16<S>; 8] {
    let pairs = [a.deinterleave(b), c.deinterleave(d), e.deinterleave(f), g.deinterleave(h)];
    let [a, b, c, d] = pairs;
    [a.0, b.0, c.0, d.0, a.1, b.1, c.1, d.1]
}

/// The scaled cosine transform of Arai, Agui and Nakajima (1988), in five multiplications.
#[inline(always)]
fn dct<S: Simd>(x: [f32x16<S>; 8]) -> [f32x16<S>; 8] {
    /// The cosine of 3 pi / 8.
    const COSINE: f32 = 0.382_683_43;
    let sums = [x[0] + x[7], x[1] + x[6], x[2] + x[5], x[3] + x[4]];
    let gaps = [x[0] - x[7], x[1] - x[6], x[2] - x[5], x[3] - x[4]];
    let (outer, inner, slope) = (sums[0] + sums[3], sums[1] + sums[2], sums[0] - sums[3]);
    let tilt = (slope + sums[1] - sums[2]) * FRAC_1_SQRT_2;
    let (far, near) = (gaps[0] + gaps[1], gaps[2] + gaps[3]);
    let (middle, shared) = ((gaps[1] + gaps[2]) * FRAC_1_SQRT_2, (near - far) * COSINE);
    let far = far * (FRAC_1_SQRT_2 / (SQRT_2 * COSINE)) + shared;
    let near = near * (SQRT_2 * COSINE) + shared;
    let (plus, minus) = (gaps[0] + middle, gaps[0] - middle);
    let (even, odd) = (
        [outer + inner, slope + tilt, outer - inner, slope - tilt],
        [plus + far, minus - near, minus + near, plus - far],
    );
    [even[0], odd[0], even[1], odd[1], even[2], odd[2], even[3], odd[3]]
}
