//! Reads and writes PNG, JPEG and TIFF.
//!
//! This module knows streams of bytes and arrays, but no paths and no actors.
//! `docs/image-formats.md` lists what each format supports.

mod bands;
mod deflate;
mod jpeg;
mod orientation;
mod png;
#[cfg(test)]
mod tests;
mod tiff;

use std::fmt::Display;
use std::io::{self, Read, Seek, SeekFrom, Write};

use fearless_simd::Level;
use tidemill_engine::{Array, Buffer, Error, Resources, Result, Scalar};

/// The most pixels that an image may have: 32,768 by 32,768, for example.
pub const MAX_PIXELS: u64 = 1 << 30;

/// The most pixels along one side. The codecs hold several rows at a time.
pub const MAX_SIDE: u64 = 1 << 22;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Lossless, for u8 and u16.
    Png,
    /// Lossy, for u8 without alpha.
    Jpeg,
    /// Lossless, for every image.
    Tiff,
}

/// Where an image is in its file. The default is the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Page(u64);

/// How to write a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// JPEG quality, from 1 to 100. The default is 90.
    pub quality: u8,
    /// Whether to spend much more time on a smaller file of the same quality.
    pub small: bool,
}

/// The images in a file, found without reading pixels. Only TIFF can have more than one.
///
/// If a TIFF file breaks off, the last page is one that [`decode`] fails on, with the cause.
pub fn pages(mut input: impl Read + Seek + Send) -> Result<Vec<Page>> {
    match Format::of(&mut input)? {
        Format::Png | Format::Jpeg => Ok(vec![Page::default()]),
        Format::Tiff => tiff::pages(&mut input),
    }
}

/// Reads one image, upright. The format is told by the content.
///
/// With `prefer_gray`, a YCbCr JPEG gives only its Y plane; other files are not affected. Every
/// fault of the file is an [`Error::unreadable`]. `input` need not be buffered.
pub fn decode(
    resources: &Resources,
    mut input: impl Read + Seek + Send,
    page: Page,
    prefer_gray: bool,
) -> Result<Array> {
    let input: &mut dyn Source = &mut input;
    let (stored, orientation) = match Format::of(input)? {
        Format::Png => png::decode(resources, &mut read_all(resources, input, &[])?)?,
        Format::Jpeg => {
            jpeg::decode(resources, &read_all(resources, input, &jpeg::END_OF_IMAGE)?, prefer_gray)?
        }
        Format::Tiff => tiff::decode(resources, input, page)?,
    };
    Ok(orientation.apply(resources, stored)?.into())
}

/// Writes an image. The bytes depend only on its pixels and on `options`.
///
/// A deferred image is made as it is written. If the format cannot hold the image, nothing is
/// written. `out` need not be buffered, and is not flushed.
pub fn encode(
    resources: &Resources,
    image: &Array,
    format: Format,
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let shape = image.shape();
    if shape.extents.len() != 2 {
        return Err(Error::new(format_args!("{shape} is not a two-dimensional image")));
    }
    if !matches!(shape.element, Scalar::U8 | Scalar::U16 | Scalar::F32) {
        let error = cannot_hold("an image file", format_args!("{} samples", shape.element));
        return Err(error.help("put `image.cast` first, with \"u8\", \"u16\" or \"f32\""));
    }
    check_size(shape.width() as u64, shape.rows() as u64).map_err(Error::new)?;
    match format {
        Format::Png => png::encode(resources, image, options, out),
        Format::Jpeg => jpeg::encode(resources, Level::new(), image, options, out),
        Format::Tiff => tiff::encode(resources, image, options, out),
    }
}

impl Format {
    /// The format that files with this extension have. It has no dot, and any letter case.
    pub fn from_extension(extension: &str) -> Option<Format> {
        match extension.to_ascii_lowercase().as_str() {
            "png" => Some(Format::Png),
            "jpg" | "jpeg" | "jpe" | "jfif" => Some(Format::Jpeg),
            "tif" | "tiff" => Some(Format::Tiff),
            _ => None,
        }
    }

    /// The format that `input` has, by its first bytes.
    fn of(input: &mut dyn Source) -> Result<Format> {
        let mut start = Vec::with_capacity(16);
        input.rewind().and_then(|()| input.take(16).read_to_end(&mut start)).map_err(io_fault)?;
        let other = match start[..] {
            [] => return Err(Error::unreadable("the file is empty")),
            [0x89, b'P', b'N', b'G', ..] => return Ok(Format::Png),
            [0xff, 0xd8, ..] => return Ok(Format::Jpeg),
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => return Ok(Format::Tiff),
            _ => OTHER_FORMATS.iter().find(|(at, magic, _)| {
                start.get(*at..).is_some_and(|bytes| bytes.starts_with(magic))
            }),
        };
        Err(Error::unreadable(match other {
            Some((.., name)) => format!("the file is {name}, not PNG, JPEG or TIFF"),
            None => "the file is not PNG, JPEG or TIFF".to_string(),
        }))
    }
}

/// Formats that people mistake for ours: an offset, the bytes there, and a name.
const OTHER_FORMATS: &[(usize, &[u8], &str)] = &[
    (0, b"GIF8", "GIF"),
    (8, b"WEBP", "WebP"),
    (4, b"ftyphei", "HEIC"),
    (4, b"ftypmif1", "HEIF"),
    (4, b"ftypavi", "AVIF"),
    (0, b"BM", "BMP"),
    (4, b"jP  ", "JPEG 2000"),
    (4, b"JXL ", "JPEG XL"),
    (0, b"\xff\x0a", "JPEG XL"),
    (0, b"8BPS", "Photoshop"),
    (0, b"%PDF", "PDF"),
    (0, b"<", "HTML or XML"),
];

impl Default for Options {
    fn default() -> Self {
        Options { quality: 90, small: false }
    }
}

impl From<Page> for u64 {
    fn from(page: Page) -> u64 {
        page.0
    }
}

impl From<u64> for Page {
    fn from(locator: u64) -> Page {
        Page(locator)
    }
}

/// An open file. Idle threads may take turns with it.
trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// The whole of `input`, followed by `padding`.
fn read_all(resources: &Resources, input: &mut dyn Source, padding: &[u8]) -> Result<Buffer> {
    let len = input.seek(SeekFrom::End(0)).map_err(io_fault)?;
    let len = usize::try_from(len).unwrap_or(usize::MAX);
    let mut bytes = resources.buffer(len.saturating_add(padding.len()))?;
    input.rewind().and_then(|()| input.read_exact(&mut bytes[..len])).map_err(io_fault)?;
    bytes[len..].copy_from_slice(padding);
    Ok(bytes)
}

/// The same width and height, if they are within the limits.
fn check_size(width: u64, height: u64) -> Result<(usize, usize)> {
    let limit = match width.saturating_mul(height) {
        0 => "an image needs at least one".to_string(),
        pixels if pixels > MAX_PIXELS => format!("the limit is {MAX_PIXELS} in all"),
        _ if width.max(height) > MAX_SIDE => format!("the limit is {MAX_SIDE} on a side"),
        _ => return Ok((width as usize, height as usize)),
    };
    Err(Error::unreadable(format_args!("the size is {width}x{height} pixels, but {limit}")))
}

fn io_fault(error: io::Error) -> Error {
    Error::unreadable(error)
}

fn truncated(format: &str) -> Error {
    Error::unreadable(format_args!("the {format} file is truncated"))
}

fn damaged(format: &str, cause: impl Display) -> Error {
    Error::unreadable(format_args!("the {format} file is damaged: {cause}"))
}

fn unsupported(format: &str, feature: impl Display) -> Error {
    Error::unreadable(format_args!("{format} with {feature} is not supported"))
}

fn cannot_hold(format: &str, what: impl Display) -> Error {
    Error::new(format_args!("{format} cannot hold {what}"))
}

fn no_room_for_extra(format: &str) -> Error {
    let error = cannot_hold(format, "an extra channel that is not opacity");
    error.help("drop it with `image.gray()` or `image.rgb()`, or write a .tif file")
}
