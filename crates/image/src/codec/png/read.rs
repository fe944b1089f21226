//! Reads PNG.
//!
//! The `png` crate reads the headers, and the pixels of palette, low-depth, colour-keyed and
//! interlaced files. Other files, photos among them, are inflated a cacheful at a time into our
//! own [`Unfilter`].

use std::io::Cursor;
use std::ops::Range;

use fearless_simd::Level;
use png::{BitDepth, ColorType, DecodingError, Transformations};
use sirocco::inflate;
use tidemill_engine::{Buffer, Channels, Dense, Error, Resources, Result, Scalar, Shape};

use super::SIGNATURE;
use super::unfilter::{MAX_ROWS, Unfilter};
use crate::codec::orientation::Orientation;
use crate::codec::{check_size, damaged, deflate, truncated};

/// Deflate cannot shrink data by more than this.
const MAX_RATIO: usize = 1032;
/// Inflated data is handled in pieces of this size, 32 KiB of which are history.
const WINDOW: usize = 256 << 10;

/// The same where two threads share the work, and must meet after each piece.
const SHARED_WINDOW: usize = 1 << 20;

/// Decodes `file`, which is left scrambled.
pub(in crate::codec) fn decode(
    resources: &Resources,
    file: &mut [u8],
) -> Result<(Dense, Orientation)> {
    let mut decoder = png::Decoder::new(Cursor::new(&*file));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.ignore_checksums(false);
    let header = decoder.read_header_info().map_err(fault)?;
    let (width, height) = check_size(header.width.into(), header.height.into())?;
    let least = (header.raw_row_length() / MAX_RATIO).saturating_mul(height);
    let chunks = Chunks::find(file)?;
    if chunks.data.iter().map(Range::len).sum::<usize>() < least {
        return Err(truncated("PNG"));
    }
    let mut reader = decoder.read_info().map_err(fault)?;
    let (colour, depth) = reader.output_color_type();
    let channels = match colour {
        ColorType::Grayscale => Channels::Gray,
        ColorType::GrayscaleAlpha => Channels::GrayAlpha,
        ColorType::Rgb | ColorType::Indexed => Channels::Rgb,
        ColorType::Rgba => Channels::Rgba,
    };
    let element = if depth == BitDepth::Sixteen { Scalar::U16 } else { Scalar::U8 };
    let mut image = Dense::new(resources, Shape::image(width, height, channels, element))?;
    let info = reader.info();
    let plain = (info.color_type, info.bit_depth) == (colour, depth) && !info.interlaced;
    if plain && height >= MAX_ROWS {
        drop(reader);
        decode_plain(resources, join(file, &chunks.data), &mut image)?;
    } else {
        reader.next_frame(image.bytes_mut()).map_err(fault)?;
        if element == Scalar::U16 {
            image
                .samples_mut::<u16>()
                .iter_mut()
                .for_each(|sample| *sample = u16::from_be(*sample));
        }
    }
    Ok((image, chunks.orientation))
}

/// What a walk over the whole file finds.
struct Chunks {
    /// Where the pieces of the zlib stream are.
    data: Vec<Range<usize>>,
    orientation: Orientation,
}

impl Chunks {
    fn find(file: &[u8]) -> Result<Chunks> {
        let mut chunks = Chunks { data: Vec::new(), orientation: Orientation::UPRIGHT };
        let mut at = SIGNATURE.len();
        // A file that ends early is at fault only if pixels are missing, which inflating shows.
        while let Some(&[a, b, c, d, ref kind @ ..]) = file[at..].first_chunk::<8>() {
            let body = at + 8..(at + 8).saturating_add(u32::from_be_bytes([a, b, c, d]) as usize);
            let checksum = file.get(body.end..).and_then(<[u8]>::first_chunk);
            match (kind, checksum) {
                (b"IDAT", None) => return Err(truncated("PNG")),
                (b"IEND", _) | (_, None) => break,
                (b"IDAT", Some(checksum)) => {
                    if crc32fast::hash(&file[at + 4..body.end]).to_be_bytes() != *checksum {
                        return Err(damaged("PNG", "bad checksum"));
                    }
                    chunks.data.push(body.clone());
                }
                (b"eXIf", _) => chunks.orientation = Orientation::from_exif(&file[body.clone()]),
                _ => {}
            }
            at = body.end + 4;
        }
        Ok(chunks)
    }
}

/// Moves `pieces` together, which costs less than stopping the inflater at the end of each.
fn join<'a>(file: &'a mut [u8], pieces: &[Range<usize>]) -> &'a [u8] {
    let mut len = 0;
    for piece in pieces {
        file.copy_within(piece.clone(), len);
        len += piece.len();
    }
    &file[..len]
}

fn decode_plain(resources: &Resources, stream: &[u8], image: &mut Dense) -> Result<()> {
    let shape = image.shape().clone();
    let is_shared = shape.bytes() > 2 * SHARED_WINDOW && resources.has_idle_threads();
    let size = if is_shared { SHARED_WINDOW } else { WINDOW.min(shape.bytes() + (64 << 10)) };
    let decoder = Box::new(inflate::Decoder::new(sirocco::Format::Zlib));
    let mut inflater = Inflater { decoder, stream, window: resources.buffer(size)?, done: false };
    let mut rows = Unfilter::new(resources, Level::new(), &shape, image.bytes_mut())?;
    // Like libpng, allow data after the last row, but do not follow it for ever.
    let mut left = (shape.row_bytes() + 1) * shape.rows();
    let mut next = |take: &mut dyn FnMut(&[u8]) -> Result<()>| {
        let had_all = left == 0;
        left = left.saturating_sub(inflater.next(take)?);
        Ok::<_, Error>(!inflater.done && !had_all)
    };
    if is_shared {
        // One thread inflates each piece while another unfilters the one before.
        let (mut ahead, mut behind) = ((resources.buffer(size)?, 0), (resources.buffer(size)?, 0));
        let mut more = true;
        while more {
            let mut unfilter = || rows.push(&behind.0[..behind.1]);
            let mut inflate = || {
                more = next(&mut |bytes| {
                    ahead.1 = bytes.len();
                    ahead.0[..bytes.len()].copy_from_slice(bytes);
                    Ok(())
                })?;
                Ok(())
            };
            let both: [&mut (dyn FnMut() -> Result<()> + Send); 2] = [&mut inflate, &mut unfilter];
            resources.split(both, |task| task())?;
            std::mem::swap(&mut ahead, &mut behind);
        }
        rows.push(&behind.0[..behind.1])?;
    } else {
        while next(&mut |bytes| resources.keep_going().and_then(|()| rows.push(bytes)))? {}
    }
    if rows.is_done() { Ok(()) } else { Err(truncated("PNG")) }
}

struct Inflater<'a> {
    decoder: Box<inflate::Decoder>,
    stream: &'a [u8],
    window: Buffer,
    done: bool,
}

impl Inflater<'_> {
    /// Gives `take` the next windowful, and returns its length.
    fn next(&mut self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<usize> {
        let progress = self.decoder.decompress(self.stream, &mut self.window, true);
        let progress = progress.map_err(|error| deflate::fault("PNG", error))?;
        take(progress.output)?;
        let len = progress.output.len();
        (self.stream, self.done) = (&self.stream[progress.consumed..], progress.done);
        self.decoder.make_room(&mut self.window);
        Ok(len)
    }
}

fn fault(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(_) => truncated("PNG"),
        // The crate keeps the kinds of format error private.
        error if error.to_string().starts_with("CRC") => damaged("PNG", "bad checksum"),
        error => damaged("PNG", error),
    }
}
