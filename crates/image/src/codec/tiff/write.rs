//! Writes one page in the machine's byte order, as deflated strips with a predictor.

use std::io::Write;
use std::ops::Range;

use adler32furious::Adler32;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tidemill_engine::{Array, Buffer, Channels, Resources, Result, RowReader, Scalar, Shape};

use super::directory::Tag;
use crate::codec::Options;
use crate::codec::bands::{self, BandEncoder};
use crate::codec::deflate::{Deflater, ZLIB_HEADER, zlib_trailer};

pub(super) const SHORT: u16 = 3;
pub(super) const LONG: u16 = 4;
const LONG8: u16 = 16;

pub(in crate::codec) fn encode(
    resources: &Resources,
    image: &Array,
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let shape = image.shape();
    let strip_rows = bands::cached_rows(shape.row_bytes()).min(shape.rows());
    let start = || {
        let residuals = resources.buffer(strip_rows * shape.row_bytes())?;
        let deflater = Deflater::new(resources, residuals.len(), options.small)?;
        let planes = resources.buffer(shape.row_bytes())?;
        Ok(Strip { shape, residuals, planes, deflater })
    };
    // The start of the file says where things are, so the strips wait until all sizes are known.
    let mut strips = Vec::new();
    bands::encode(resources, image, strip_rows, start, |blocks, checksum| {
        let trailer = zlib_trailer(checksum);
        let mut strip = resources.buffer(ZLIB_HEADER.len() + blocks.len() + trailer.len())?;
        let mut room = &mut strip[..];
        [&ZLIB_HEADER, blocks, &trailer].into_iter().try_for_each(|part| room.write_all(part))?;
        strips.push(strip);
        Ok(())
    })?;
    let sizes: Vec<u64> = strips.iter().map(|strip| strip.len() as u64).collect();
    out.write_all(&head(shape, strip_rows, &sizes))?;
    Ok(strips.iter().try_for_each(|strip| out.write_all(strip))?)
}

/// All that comes before strips of `sizes`. It is BigTIFF only if offsets need more than 32 bits.
fn head(shape: &Shape, strip_rows: usize, sizes: &[u64]) -> Vec<u8> {
    let build = |word, start| directory(word, &tags(shape, strip_rows, sizes, word, start));
    let end = build(4, 0).len() as u64 + sizes.iter().sum::<u64>();
    let word = if end <= u32::MAX.into() { 4 } else { 8 };
    build(word, build(word, 0).len() as u64)
}

/// A tag, the type of its values, and those values.
pub(super) type Entry = (Tag, u16, Vec<u64>);

fn tags(shape: &Shape, strip_rows: usize, sizes: &[u64], word: usize, start: u64) -> Vec<Entry> {
    let offsets = sizes.iter().scan(start, |at, size| Some(std::mem::replace(at, *at + size)));
    let offset_type = if word == 8 { LONG8 } else { LONG };
    let photometric = match shape.channels {
        Channels::Gray | Channels::GrayAlpha | Channels::GrayExtra => 1,
        Channels::Rgb | Channels::Rgba | Channels::RgbExtra => 2,
        Channels::Cmyk => 5,
    };
    let (predictor, format) = if shape.element == Scalar::F32 { (3, 3) } else { (2, 1) };
    let count = shape.channels.count();
    let mut tags = vec![
        (Tag::ImageWidth, LONG, vec![shape.width() as u64]),
        (Tag::ImageLength, LONG, vec![shape.rows() as u64]),
        (Tag::BitsPerSample, SHORT, vec![8 * shape.element.bytes() as u64; count]),
        (Tag::Compression, SHORT, vec![8]),
        (Tag::PhotometricInterpretation, SHORT, vec![photometric]),
        (Tag::StripOffsets, offset_type, offsets.collect()),
        (Tag::SamplesPerPixel, SHORT, vec![count as u64]),
        (Tag::RowsPerStrip, LONG, vec![strip_rows as u64]),
        (Tag::StripByteCounts, offset_type, sizes.to_vec()),
        (Tag::PlanarConfiguration, SHORT, vec![1]),
        (Tag::Predictor, SHORT, vec![predictor]),
    ];
    if shape.channels.has_alpha() || shape.channels.has_extra() {
        tags.push((Tag::ExtraSamples, SHORT, vec![if shape.channels.has_alpha() { 2 } else { 0 }]));
    }
    tags.push((Tag::SampleFormat, SHORT, vec![format; count]));
    tags
}

/// The header, one directory, and the values that do not fit in it. Offsets take `word` bytes.
pub(super) fn directory(word: usize, entries: &[Entry]) -> Vec<u8> {
    let mut head = if cfg!(target_endian = "big") { b"MM" } else { b"II" }.to_vec();
    let (magic, count_bytes): (&[u64], _) = if word == 8 { (&[43, 8, 0], 8) } else { (&[42], 2) };
    push(&mut head, magic, 2);
    push(&mut head, &[2 * word as u64], word);
    push(&mut head, &[entries.len() as u64], count_bytes);
    let end = head.len() + entries.len() * (4 + 2 * word) + word;
    let mut overflow = Vec::new();
    for (tag, kind, values) in entries {
        push(&mut head, &[*tag as u64, u64::from(*kind)], 2);
        push(&mut head, &[values.len() as u64], word);
        let size = match *kind {
            SHORT => 2,
            LONG => 4,
            _ => 8,
        };
        if values.len() * size <= word {
            push(&mut head, values, size);
            head.resize(head.len() + word - values.len() * size, 0);
        } else {
            push(&mut head, &[(end + overflow.len()) as u64], word);
            push(&mut overflow, values, size);
        }
    }
    push(&mut head, &[0], word);
    [head, overflow].concat()
}

/// Appends integers of `size` bytes.
fn push(bytes: &mut Vec<u8>, values: &[u64], size: usize) {
    let low = if cfg!(target_endian = "big") { 8 - size } else { 0 };
    values.iter().for_each(|value| bytes.extend(&value.to_ne_bytes()[low..][..size]));
}

struct Strip<'a> {
    shape: &'a Shape,
    residuals: Buffer,
    /// A row of floats, as the highest byte of each, then the next, and so on.
    planes: Buffer,
    deflater: Deflater,
}

impl BandEncoder for Strip<'_> {
    type Note = Adler32;

    fn encode(
        &mut self,
        reader: &mut RowReader<'_>,
        rows: Range<usize>,
    ) -> Result<(&[u8], Adler32)> {
        let (row_bytes, step) = (self.shape.row_bytes(), self.shape.channels.count());
        let strip = &mut self.residuals[..rows.len() * row_bytes];
        for (y, out) in rows.zip(strip.chunks_mut(row_bytes)) {
            let row = reader.row(y)?;
            match self.shape.element {
                Scalar::U8 => differences(row, out, step, u8::wrapping_sub),
                Scalar::U16 => differences(row, out, step, u16::wrapping_sub),
                _ => {
                    for (rank, plane) in self.planes.chunks_mut(row_bytes / 4).enumerate() {
                        let floats = plane.iter_mut().zip(cast_slice::<u8, u32>(row));
                        floats.for_each(|(byte, float)| *byte = (float >> (24 - 8 * rank)) as u8);
                    }
                    differences(&self.planes, out, step, u8::wrapping_sub);
                }
            }
        }
        Ok(self.deflater.compress(&[strip]))
    }
}

/// Writes each sample of `row` less the one `step` before it.
fn differences<T: Pod>(row: &[u8], out: &mut [u8], step: usize, subtract: impl Fn(T, T) -> T) {
    let (row, out) = (cast_slice::<u8, T>(row), cast_slice_mut::<u8, T>(out));
    out[..step].copy_from_slice(&row[..step]);
    for (out, (sample, left)) in out[step..].iter_mut().zip(row[step..].iter().zip(row)) {
        *out = subtract(*sample, *left);
    }
}
