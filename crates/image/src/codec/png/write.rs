//! Writes PNG, one `IDAT` chunk for each band of rows.

use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use adler32furious::Adler32;
use fearless_simd::Level;
use tidemill_engine::{
    Array, Buffer, Channels, Error, Resources, Result, RowReader, Scalar, Shape,
};

use super::filter::{self, Filter};
use super::{SIGNATURE, copy_big_endian};
use crate::codec::bands::{self, BandEncoder};
use crate::codec::deflate::{Deflater, ZLIB_HEADER, zlib_trailer};
use crate::codec::{Options, cannot_hold, no_room_for_extra};

pub(in crate::codec) fn encode(
    resources: &Resources,
    image: &Array,
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let shape = image.shape();
    let colour_type = match shape.channels {
        Channels::Gray => 0,
        Channels::Rgb => 2,
        Channels::GrayAlpha => 4,
        Channels::Rgba => 6,
        Channels::GrayExtra | Channels::RgbExtra => return Err(no_room_for_extra("PNG")),
        Channels::Cmyk => {
            return Err(cannot_hold("PNG", "CMYK")
                .help("put `image.rgb()` first, or write a .tif or .jpg file"));
        }
    };
    if shape.element == Scalar::F32 {
        let help = "put `image.cast(\"u8\")` or `image.cast(\"u16\")` first, or write a .tif file";
        return Err(cannot_hold("PNG", "f32 samples").help(help));
    }
    let writer = Writer { resources, image, colour_type, small: options.small };
    if (shape.channels, shape.element) == (Channels::Gray, Scalar::U8) && writer.try_mask(out)? {
        return Ok(());
    }
    let band_rows = bands::cached_rows(shape.row_bytes()).max(8).min(shape.rows());
    let start = || Samples::new(resources, shape, band_rows, options.small);
    writer.write(8 * shape.element.bytes() as u8, band_rows, start, out)
}

struct Writer<'a> {
    resources: &'a Resources,
    image: &'a Array,
    colour_type: u8,
    small: bool,
}

/// The checksum and length of a band before it was compressed.
type Inflated = (Adler32, u64);

impl Writer<'_> {
    /// Writes one bit for each pixel, or nothing if that would lose some value.
    fn try_mask(&self, out: &mut dyn Write) -> Result<bool> {
        let shape = self.image.shape();
        let stride = 1 + shape.width().div_ceil(8);
        let band_rows = bands::cached_rows(4 * stride).min(shape.rows());
        let other_value = &AtomicBool::new(false);
        let start = || {
            let packed = self.resources.buffer(band_rows * stride)?;
            let deflater = Deflater::new(self.resources, packed.len(), self.small)?;
            Ok(Mask { stride, packed, deflater, other_value })
        };
        // The header says the depth, so nothing can go out before the last row has been seen.
        let _counted = self.resources.reserve(stride * shape.rows())?;
        let mut file = Vec::new();
        match self.write(1, band_rows, start, &mut file) {
            Ok(()) => Ok(out.write_all(&file).map(|()| true)?),
            Err(_) if other_value.load(Ordering::Relaxed) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn write<E: BandEncoder<Note = Inflated>>(
        &self,
        depth: u8,
        band_rows: usize,
        start: impl Fn() -> Result<E> + Sync,
        out: &mut (dyn Write + Send),
    ) -> Result<()> {
        let shape = self.image.shape();
        let [width, height] = [shape.width(), shape.rows()].map(|n| (n as u32).to_be_bytes());
        let mut pending = SIGNATURE.to_vec();
        push_chunk(&mut pending, b"IHDR", &[&width, &height, &[depth, self.colour_type, 0, 0, 0]]);
        let (count, mut joined) = (shape.rows().div_ceil(band_rows), 0);
        let mut checksum = Adler32::new();
        bands::encode(self.resources, self.image, band_rows, start, |bytes, (band, len)| {
            checksum.combine(band, len);
            joined += 1;
            let head = if joined == 1 { &ZLIB_HEADER[..] } else { &[] };
            let tail = if joined == count { &zlib_trailer(checksum)[..] } else { &[] };
            push_chunk(&mut pending, b"IDAT", &[head, bytes, tail]);
            if joined == count {
                push_chunk(&mut pending, b"IEND", &[]);
            }
            out.write_all(&pending)?;
            pending.clear();
            Ok(())
        })
    }
}

fn push_chunk(file: &mut Vec<u8>, kind: &[u8; 4], parts: &[&[u8]]) {
    let len: usize = parts.iter().map(|part| part.len()).sum();
    file.extend((len as u32).to_be_bytes());
    let start = file.len();
    file.extend(kind);
    parts.iter().for_each(|part| file.extend_from_slice(part));
    file.extend(crc32fast::hash(&file[start..]).to_be_bytes());
}

fn compress<'a>(deflater: &'a mut Deflater, forms: &[&[u8]]) -> (&'a [u8], Inflated) {
    let (blocks, checksum) = deflater.compress(forms);
    (blocks, (checksum, forms[0].len() as u64))
}

/// Encodes bands at one bit for each pixel, unfiltered.
struct Mask<'a> {
    stride: usize,
    packed: Buffer,
    deflater: Deflater,
    other_value: &'a AtomicBool,
}

impl BandEncoder for Mask<'_> {
    type Note = Inflated;

    fn encode(
        &mut self,
        reader: &mut RowReader<'_>,
        rows: Range<usize>,
    ) -> Result<(&[u8], Inflated)> {
        let band = &mut self.packed[..rows.len() * self.stride];
        for (y, out) in rows.zip(band.chunks_mut(self.stride)) {
            out[0] = Filter::None as u8;
            if !filter::pack_mask(Level::new(), reader.row(y)?, &mut out[1..]) {
                self.other_value.store(true, Ordering::Relaxed);
                return Err(Error::new("the image is not a mask"));
            }
        }
        Ok(compress(&mut self.deflater, &[band]))
    }
}

/// Encodes bands at 8 or 16 bits for each sample.
struct Samples<'a> {
    shape: &'a Shape,
    /// The band under the Paeth filter, which leaves the least noise.
    paeth: Buffer,
    /// The band unfiltered, in which text and patterns repeat best.
    plain: Buffer,
    /// The band under the Up filter, if there is time to try it.
    up: Option<Buffer>,
    deflater: Deflater,
}

impl<'a> Samples<'a> {
    fn new(resources: &Resources, shape: &'a Shape, band_rows: usize, small: bool) -> Result<Self> {
        let capacity = band_rows * (1 + shape.row_bytes());
        Ok(Samples {
            shape,
            paeth: resources.buffer(capacity)?,
            plain: resources.buffer(capacity)?,
            up: small.then(|| resources.buffer(capacity)).transpose()?,
            deflater: Deflater::new(resources, capacity, small)?,
        })
    }
}

impl BandEncoder for Samples<'_> {
    type Note = Inflated;

    fn encode(
        &mut self,
        reader: &mut RowReader<'_>,
        rows: Range<usize>,
    ) -> Result<(&[u8], Inflated)> {
        let Samples { shape, paeth, plain, up, deflater } = self;
        let (stride, sample_bytes) = (1 + shape.row_bytes(), shape.element.bytes());
        let (len, step) = (rows.len() * stride, sample_bytes * shape.channels.count());
        // The row above the first belongs to another band, perhaps on another thread.
        let mut above: Option<&[u8]> = None;
        for (index, (y, line)) in rows.zip(plain.chunks_mut(stride)).enumerate() {
            line[0] = Filter::None as u8;
            let row = &mut line[1..];
            match sample_bytes {
                1 => reader.read_into(y, row)?,
                _ => copy_big_endian(reader.row(y)?, row, sample_bytes),
            }
            let at = index * stride..(index + 1) * stride;
            filter::apply(Filter::Paeth, step, above, row, &mut paeth[at.clone()]);
            if let Some(up) = up {
                filter::apply(Filter::Up, step, above, row, &mut up[at]);
            }
            above = Some(row);
        }
        let forms = [&*paeth, &*plain].into_iter().chain(&*up);
        Ok(compress(deflater, &forms.map(|band| &band[..len]).collect::<Vec<_>>()))
    }
}
