//! Writes JPEG, with `jpeg-encoder`.
//!
//! Each band of rows is encoded as a picture of its own. All use the same tables, so their scans
//! join into one with a restart marker at each seam.

use std::io::Write;
use std::ops::Range;

use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use tidemill_engine::{
    Array, Buffer, Channels, Error, Resources, Result, RowReader, Scalar, Shape,
};

use super::END_OF_IMAGE;
use crate::codec::bands::{self, BandEncoder};
use crate::codec::{Options, cannot_hold};

/// The format allows 65,535, but libjpeg reads no more than this.
const MAX_SIDE: usize = 65_500;
/// Above this quality, colour is kept at full resolution.
const MAX_SUBSAMPLED_QUALITY: u8 = 90;

const START_OF_FRAME: u8 = 0xc0;
const FIRST_RESTART: u8 = 0xd0;
const START_OF_SCAN: u8 = 0xda;
const RESTART_INTERVAL: u8 = 0xdd;

pub(in crate::codec) fn encode(
    resources: &Resources,
    image: &Array,
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let shape = image.shape();
    let settings = Settings::new(shape, options)?;
    if options.small {
        // Fitted tables need the statistics of the whole picture.
        let dense = image.dense(resources)?;
        let _coefficients = resources.reserve(shape.bytes().saturating_mul(3))?;
        let mut file = Vec::new();
        settings.encode(dense.bytes(), shape.rows(), &mut file)?;
        return Ok(out.write_all(&file)?);
    }
    let band_rows = bands::cached_rows(shape.row_bytes()).min(1024).next_multiple_of(16);
    let interval = shape.width().div_ceil(settings.unit) * (band_rows / settings.unit);
    let interval = u16::try_from(interval).expect("a band has few blocks");
    let start = || {
        let pixels = resources.buffer(band_rows.min(shape.rows()) * shape.row_bytes())?;
        Ok(Band { settings, row_bytes: shape.row_bytes(), pixels, picture: Vec::new() })
    };
    let mut seams = None;
    bands::encode(resources, image, band_rows, start, |picture, ()| {
        let scan = find_segment(picture, START_OF_SCAN);
        let (glue, from) = match seams {
            None => (header(&picture[..scan.start], shape.rows() as u16, interval), scan.start),
            Some(seam) => (vec![0xff, FIRST_RESTART + seam], scan.end),
        };
        seams = Some(seams.map_or(0, |seam| (seam + 1) % 8));
        out.write_all(&glue)?;
        Ok(out.write_all(&picture[from..picture.len() - END_OF_IMAGE.len()])?)
    })?;
    Ok(out.write_all(&END_OF_IMAGE)?)
}

/// The first band's segments before its scan, changed to describe the whole picture.
fn header(segments: &[u8], height: u16, interval: u16) -> Vec<u8> {
    let mut header = segments.to_vec();
    let frame = find_segment(segments, START_OF_FRAME);
    header[frame.start + 5..][..2].copy_from_slice(&height.to_be_bytes());
    header.extend([0xff, RESTART_INTERVAL, 0, 4]);
    header.extend(interval.to_be_bytes());
    header
}

/// Where a segment is in a picture that the encoder made.
fn find_segment(picture: &[u8], marker: u8) -> Range<usize> {
    let mut start = 2;
    loop {
        let len = u16::from_be_bytes([picture[start + 2], picture[start + 3]]);
        let end = start + 2 + usize::from(len);
        if picture[start + 1] == marker {
            return start..end;
        }
        start = end;
    }
}

#[derive(Clone, Copy)]
struct Settings {
    width: u16,
    colour: ColorType,
    /// The side of the square of pixels that is coded together: 16 if colour is subsampled.
    unit: usize,
    options: Options,
}

impl Settings {
    fn new(shape: &Shape, options: &Options) -> Result<Self> {
        if shape.element != Scalar::U8 {
            let error = cannot_hold("JPEG", format_args!("{} samples", shape.element));
            return Err(error.help("put `image.cast(\"u8\")` first, or write a .tif file"));
        }
        let other_format = "write a .png or .tif file";
        if shape.width().max(shape.rows()) > MAX_SIDE {
            let what = format_args!("{shape}: a side may have {MAX_SIDE} pixels");
            return Err(cannot_hold("JPEG", what).help(other_format));
        }
        if !(1..=100).contains(&options.quality) {
            let error = Error::new(format_args!("{} is not a JPEG quality", options.quality));
            return Err(error.help("choose one from 1 to 100"));
        }
        let (colour, unit) = match shape.channels {
            Channels::Gray => (ColorType::Luma, 8),
            Channels::Rgb if options.quality <= MAX_SUBSAMPLED_QUALITY => (ColorType::Rgb, 16),
            Channels::Rgb => (ColorType::Rgb, 8),
            Channels::Cmyk => (ColorType::Cmyk, 8),
            Channels::GrayAlpha | Channels::Rgba => {
                return Err(cannot_hold("JPEG", "an alpha channel").help(other_format));
            }
        };
        Ok(Settings { width: shape.width() as u16, colour, unit, options: *options })
    }

    fn encode(&self, pixels: &[u8], rows: usize, picture: &mut Vec<u8>) -> Result<()> {
        let mut encoder = Encoder::new(picture, self.options.quality);
        let sampling = if self.unit == 16 { SamplingFactor::F_2_2 } else { SamplingFactor::F_1_1 };
        encoder.set_sampling_factor(sampling);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        encoder.set_optimized_huffman_tables(self.options.small);
        encoder.encode(pixels, self.width, rows as u16, self.colour).map_err(Error::new)
    }
}

struct Band {
    settings: Settings,
    row_bytes: usize,
    pixels: Buffer,
    picture: Vec<u8>,
}

impl BandEncoder for Band {
    type Note = ();

    fn encode(&mut self, reader: &mut RowReader<'_>, rows: Range<usize>) -> Result<(&[u8], ())> {
        for (y, row) in rows.clone().zip(self.pixels.chunks_mut(self.row_bytes)) {
            reader.read_into(y, row)?;
        }
        self.picture.clear();
        self.settings.encode(&self.pixels, rows.len(), &mut self.picture)?;
        Ok((&self.picture, ()))
    }
}
