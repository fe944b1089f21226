//! What the stored samples of a page mean, and their conversion to an array's.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tidemill_engine::{Channels, Result, Scalar};

use super::directory::{Directory, File, Tag};
use crate::codec::{damaged, unsupported};

pub(super) struct Samples {
    pub(super) channels: Channels,
    pub(super) element: Scalar,
    pub(super) bits: usize,
    /// 1, or the number of channels if each is stored apart.
    pub(super) planes: usize,
    pub(super) is_ycbcr: bool,
    /// Stored samples in a pixel of one plane.
    step: usize,
    encoding: Encoding,
    big_endian: bool,
    white_is_zero: bool,
    premultiplied: bool,
}

enum Encoding {
    /// As the array holds them.
    Plain,
    I8,
    I16,
    F16,
    /// Packed integers, each an index to the bytes that it stands for.
    Table(Vec<u8>),
}

impl Samples {
    pub(super) fn read(file: &mut File<'_>, directory: &Directory) -> Result<Samples> {
        let depths = file.numbers(directory, Tag::BitsPerSample)?;
        let bits = depths.first().copied().unwrap_or(1);
        if depths.iter().any(|depth| *depth != bits) {
            return Err(unsupported("TIFF", "channels of different depths"));
        }
        let mut number = |tag, default| file.number(directory, tag).map(|n| n.unwrap_or(default));
        let count = number(Tag::SamplesPerPixel, 1)?;
        let photometric = number(Tag::PhotometricInterpretation, 1)?;
        let planar = number(Tag::PlanarConfiguration, 1)? == 2;
        // Many programs leave this tag out of RGBA, but one that says 0 means no opacity.
        let extra = number(Tag::ExtraSamples, if photometric == 2 { 2 } else { 0 })?;
        let format = number(Tag::SampleFormat, 1)?;
        let channels = channels(photometric, count, extra == 0)?;
        let (element, encoding) = match (format, bits) {
            (1 | 4, 1..=16) if photometric == 3 => {
                palette(&file.numbers(directory, Tag::ColorMap)?, bits)?
            }
            _ if photometric == 3 => return Err(damaged("TIFF", "invalid palette indices")),
            _ => encoding(format, bits)?,
        };
        if photometric == 0 && element == Scalar::F32 {
            return Err(unsupported("TIFF", "signed or float samples where white is zero"));
        }
        let (planes, step) = if planar { (count as usize, 1) } else { (1, count as usize) };
        Ok(Samples {
            channels,
            element,
            bits: bits as usize,
            planes,
            is_ycbcr: photometric == 6,
            step,
            encoding,
            big_endian: file.big_endian,
            white_is_zero: photometric == 0,
            premultiplied: extra == 1 && channels.has_alpha(),
        })
    }

    /// Bytes that `pixels` take in a row of one plane.
    pub(super) fn stored_bytes(&self, pixels: usize) -> usize {
        (pixels * self.step * self.bits).div_ceil(8)
    }

    /// Brings a stored row to the machine's byte order and undoes the predictor.
    pub(super) fn restore(&self, predictor: u64, row: &mut [u8], scratch: &mut [u8]) -> Result<()> {
        let size = self.bits / 8;
        if predictor == 3 && matches!(self.bits, 16 | 32) {
            // The row holds the highest byte of every sample, then the next, and so on.
            accumulate(row, self.step, u8::wrapping_add);
            scratch[..row.len()].copy_from_slice(row);
            for (rank, bytes) in scratch[..row.len()].chunks(row.len() / size).enumerate() {
                let place = if cfg!(target_endian = "big") { rank } else { size - 1 - rank };
                row.chunks_exact_mut(size).zip(bytes).for_each(|(to, from)| to[place] = *from);
            }
            return Ok(());
        }
        if self.big_endian != cfg!(target_endian = "big") {
            match self.bits {
                16 => row.as_chunks_mut::<2>().0.iter_mut().for_each(|sample| sample.reverse()),
                32 => row.as_chunks_mut::<4>().0.iter_mut().for_each(|sample| sample.reverse()),
                _ => {}
            }
        }
        match (predictor, self.bits) {
            (1, _) => {}
            (2, 8) => accumulate(row, self.step, u8::wrapping_add),
            (2, 16) => accumulate(cast_slice_mut(row), self.step, u16::wrapping_add),
            (2, 32) => accumulate(cast_slice_mut(row), self.step, u32::wrapping_add),
            (_, bits) => {
                return Err(unsupported("TIFF", format!("predictor {predictor} at {bits} bits")));
            }
        }
        Ok(())
    }

    /// Fills `out` with the array's samples for the start of a restored `row`.
    pub(super) fn convert(&self, row: &[u8], out: &mut [u8]) {
        match &self.encoding {
            Encoding::Plain => out.copy_from_slice(&row[..out.len()]),
            Encoding::I8 => widen::<i8>(row, out, f32::from),
            Encoding::I16 => widen::<i16>(row, out, f32::from),
            Encoding::F16 => widen(row, out, |bits| half::f16::from_bits(bits).to_f32()),
            Encoding::Table(table) => match table.len() >> self.bits {
                1 => look_up::<1>(table, self.bits, row, out),
                2 => look_up::<2>(table, self.bits, row, out),
                3 => look_up::<3>(table, self.bits, row, out),
                _ => look_up::<6>(table, self.bits, row, out),
            },
        }
    }

    /// Makes 0 black and alpha independent of colour, in whole converted pixels.
    pub(super) fn finish(&self, pixels: &mut [u8]) {
        let count = self.channels.count();
        let white = match self.element {
            Scalar::U16 if self.bits > 8 => u16::MAX >> (16 - self.bits),
            _ => 255,
        };
        match self.element {
            _ if !self.premultiplied => {}
            Scalar::U8 => divide(pixels, count, |v: u8, a| ratio(v.into(), a.into(), white) as u8),
            Scalar::U16 => divide(pixels, count, |v, a| ratio(v, a, white)),
            _ => divide(pixels, count, |v: f32, a| if a == 0.0 { 0.0 } else { v / a }),
        }
        match self.element {
            _ if !self.white_is_zero => {}
            Scalar::U8 => pixels.iter_mut().step_by(count).for_each(|gray| *gray = !*gray),
            _ => {
                let samples = cast_slice_mut::<u8, u16>(pixels);
                samples.iter_mut().step_by(count).for_each(|gray| *gray = white - *gray);
            }
        }
    }
}

fn channels(photometric: u64, count: u64, is_opaque: bool) -> Result<Channels> {
    match (photometric, count) {
        (0 | 1, 2) if is_opaque => Ok(Channels::GrayExtra),
        (1 | 2, 4) if is_opaque => Ok(Channels::RgbExtra),
        (0 | 1, 1) => Ok(Channels::Gray),
        (0 | 1, 2) => Ok(Channels::GrayAlpha),
        // Scientific programs often call every multi-channel image gray.
        (1 | 2 | 6, 3) | (3, 1) => Ok(Channels::Rgb),
        (1 | 2, 4) => Ok(Channels::Rgba),
        (5, 4) => Ok(Channels::Cmyk),
        (8..=10, _) => Err(unsupported("TIFF", "Lab colour")),
        (32803 | 34892, _) => Err(unsupported("TIFF", "raw camera data")),
        (_, 5..) => Err(unsupported("TIFF", format!("{count} channels"))),
        _ => Err(unsupported("TIFF", format!("{count} channels of colour type {photometric}"))),
    }
}

fn encoding(format: u64, bits: u64) -> Result<(Scalar, Encoding)> {
    Ok(match (format, bits) {
        (1 | 4, 8) => (Scalar::U8, Encoding::Plain),
        (1 | 4, 16) => (Scalar::U16, Encoding::Plain),
        (1 | 4, 1..8) => {
            let white = (1u32 << bits) - 1;
            let scaled = (0..=white).map(|value| ((255 * value + white / 2) / white) as u8);
            (Scalar::U8, Encoding::Table(scaled.collect()))
        }
        (1 | 4, 9..16) => {
            (Scalar::U16, Encoding::Table((0..1 << bits).flat_map(u16::to_ne_bytes).collect()))
        }
        (2, 8) => (Scalar::F32, Encoding::I8),
        (2, 16) => (Scalar::F32, Encoding::I16),
        (3, 16) => (Scalar::F32, Encoding::F16),
        (3, 32) => (Scalar::F32, Encoding::Plain),
        (1..=4, _) => {
            let letter = ["u", "i", "f", "u"][format as usize - 1];
            let what =
                format!("{letter}{bits} samples, which u8, u16 and f32 cannot hold exactly,");
            return Err(unsupported("TIFF", what));
        }
        _ => return Err(unsupported("TIFF", "complex samples")),
    })
}

/// A colour map lists every red, then every green, then every blue, in 16 bits.
fn palette(map: &[u64], bits: u64) -> Result<(Scalar, Encoding)> {
    let colours = 1 << bits;
    if map.len() != 3 * colours {
        return Err(damaged("TIFF", "the palette has the wrong size"));
    }
    let values = (0..map.len()).map(|index| map[index % 3 * colours + index / 3] as u16);
    // Writers store an 8-bit colour as it is, shifted, or repeated in both bytes.
    let fits = |scale: &u16| values.clone().all(|v| v % scale == 0 && v / scale < 256);
    Ok(match [1, 256, 257].into_iter().find(fits) {
        Some(scale) => (Scalar::U8, Encoding::Table(values.map(|v| (v / scale) as u8).collect())),
        None => (Scalar::U16, Encoding::Table(values.flat_map(u16::to_ne_bytes).collect())),
    })
}

/// Adds to each sample the one `step` before it.
fn accumulate<T: Pod>(row: &mut [T], step: usize, add: impl Fn(T, T) -> T) {
    fn by_pixel<T: Pod, const N: usize>(row: &mut [T], add: impl Fn(T, T) -> T) {
        let mut sum = [T::zeroed(); N];
        for pixel in row.as_chunks_mut::<N>().0 {
            sum = std::array::from_fn(|channel| add(sum[channel], pixel[channel]));
            *pixel = sum;
        }
    }
    match step {
        1 => by_pixel::<T, 1>(row, add),
        2 => by_pixel::<T, 2>(row, add),
        3 => by_pixel::<T, 3>(row, add),
        _ => by_pixel::<T, 4>(row, add),
    }
}

fn widen<T: Pod>(row: &[u8], out: &mut [u8], to_float: impl Fn(T) -> f32) {
    for (to, from) in cast_slice_mut(out).iter_mut().zip(cast_slice(row)) {
        *to = to_float(*from);
    }
}

/// Replaces each index of `bits` bits with its entry of `N` bytes.
fn look_up<const N: usize>(table: &[u8], bits: usize, row: &[u8], out: &mut [u8]) {
    let (table, out) = (table.as_chunks::<N>().0, out.as_chunks_mut::<N>().0);
    if bits == 16 {
        let indices = cast_slice::<u8, u16>(row);
        return out.iter_mut().zip(indices).for_each(|(to, i)| *to = table[usize::from(*i)]);
    }
    let (mut bytes, mut pending, mut count) = (row.iter(), 0, 0);
    for to in out {
        while count < bits {
            (pending, count) = (pending << 8 | usize::from(*bytes.next().unwrap_or(&0)), count + 8);
        }
        count -= bits;
        *to = table[pending >> count & ((1 << bits) - 1)];
    }
}

/// `part / whole` on a scale that ends at `white`, or 0 if `whole` is. It is worked in floats and
/// rounded down so as to give the very values that libvips does.
fn ratio(part: u16, whole: u16, white: u16) -> u16 {
    let factor = if whole == 0 { 0.0 } else { f32::from(white) / f32::from(whole) };
    white.min((f32::from(part) * factor) as u16)
}

/// Divides the colours of each pixel by its alpha.
fn divide<T: Pod>(pixels: &mut [u8], channels: usize, quotient: impl Fn(T, T) -> T) {
    for pixel in cast_slice_mut::<u8, T>(pixels).chunks_exact_mut(channels) {
        let alpha = pixel[channels - 1];
        pixel[..channels - 1].iter_mut().for_each(|colour| *colour = quotient(*colour, alpha));
    }
}
