//! Writes JPEG.
//!
//! `jpeg-encoder` writes the headers and tables, and the whole file if it is to be small.
//! Otherwise the scan is our own, because the library takes three times as long as libjpeg-turbo
//! and uses one thread. Each band of rows is a restart interval, which depends on no other.

use std::io::Write;

use fearless_simd::Level;
use jpeg_encoder::{ChromaSubsamplingMethod, ColorType, Encoder, SamplingFactor};
use tidemill_engine::{Array, Channels, Error, Resources, Result, Scalar, Shape};

use super::scan::{self, Component, Scan};
use super::{END_OF_IMAGE, transform};
use crate::codec::{Options, bands, cannot_hold, no_room_for_extra};

/// The format allows 65,535, but libjpeg reads no more than this.
const MAX_SIDE: usize = 65_500;
/// Above this quality, colour is kept at full resolution.
const MAX_SUBSAMPLED_QUALITY: u8 = 90;

const START_OF_FRAME: u8 = 0xc0;
const HUFFMAN_TABLE: u8 = 0xc4;
const FIRST_RESTART: u8 = 0xd0;
const START_OF_SCAN: u8 = 0xda;
const QUANTISATION_TABLE: u8 = 0xdb;
const RESTART_INTERVAL: u8 = 0xdd;

pub(in crate::codec) fn encode(
    resources: &Resources,
    level: Level,
    image: &Array,
    options: &Options,
    out: &mut (dyn Write + Send),
) -> Result<()> {
    let shape = image.shape();
    let settings = Settings::new(shape, options)?;
    let size = [shape.rows() as u16, shape.width() as u16];
    if options.small {
        // Fitted tables need the statistics of the whole picture.
        let dense = image.dense(resources)?;
        let _coefficients = resources.reserve(shape.bytes().saturating_mul(3))?;
        return Ok(out.write_all(&settings.encode(dense.bytes(), size)?)?);
    }
    let band_rows = bands::cached_rows(shape.row_bytes()).min(1024).next_multiple_of(16);
    let interval = shape.width().div_ceil(settings.unit) * (band_rows / settings.unit);
    let template = Template::parse(&settings.encode(&[0; 4], [1, 1])?);
    let components = template.components();
    let mut pending = template.header(size, interval.try_into().expect("a band has few blocks"));
    let mut markers = (FIRST_RESTART..FIRST_RESTART + 8).cycle();
    let start = || Scan::new(resources, level, shape, &components, settings.unit);
    bands::encode(resources, image, band_rows, start, |band, ()| {
        pending.extend_from_slice(band);
        out.write_all(&pending)?;
        pending.splice(.., [0xff].into_iter().chain(markers.next()));
        Ok(())
    })?;
    Ok(out.write_all(&END_OF_IMAGE)?)
}

/// The marker and body of each segment that the library writes for a picture of one pixel.
struct Template(Vec<(u8, Vec<u8>)>);

impl Template {
    fn parse(picture: &[u8]) -> Self {
        let (mut segments, mut rest) = (Vec::new(), &picture[2..]);
        while segments.last().is_none_or(|(marker, _)| *marker != START_OF_SCAN) {
            let end = 2 + usize::from(u16::from_be_bytes([rest[2], rest[3]]));
            segments.push((rest[1], rest[4..end].to_vec()));
            rest = &rest[end..];
        }
        Template(segments)
    }

    /// The rest of the segment that has this `marker` and `start`.
    fn find(&self, marker: u8, start: &[u8]) -> &[u8] {
        let mut bodies = self.0.iter().filter(|segment| segment.0 == marker);
        bodies.find_map(|(_, body)| body.strip_prefix(start)).expect("the library wrote it")
    }

    fn components(&self) -> Vec<Component> {
        let frame = self.find(START_OF_FRAME, &[])[6..].chunks(3);
        let scan = self.find(START_OF_SCAN, &[])[1..].chunks(2);
        let component = |(frame, scan): (&[u8], &[u8])| Component {
            quantiser: transform::quantiser(self.find(QUANTISATION_TABLE, &frame[2..])),
            dc: scan::code(self.find(HUFFMAN_TABLE, &[scan[1] >> 4])),
            ac: scan::code(self.find(HUFFMAN_TABLE, &[0x10 | scan[1] & 15])),
        };
        frame.zip(scan).map(component).collect()
    }

    /// All that precedes the data of a picture of this height and width.
    fn header(mut self, size: [u16; 2], interval: u16) -> Vec<u8> {
        self.0.insert(self.0.len() - 1, (RESTART_INTERVAL, interval.to_be_bytes().to_vec()));
        let mut header = vec![0xff, 0xd8];
        for (marker, mut body) in self.0 {
            if marker == START_OF_FRAME {
                body[1..5].copy_from_slice(size.map(u16::to_be_bytes).as_flattened());
            }
            header.extend([0xff, marker]);
            header.extend((2 + body.len() as u16).to_be_bytes());
            header.extend(body);
        }
        header
    }
}

struct Settings {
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
            Channels::GrayExtra | Channels::RgbExtra => return Err(no_room_for_extra("JPEG")),
            Channels::GrayAlpha | Channels::Rgba => {
                let error = cannot_hold("JPEG", "an alpha channel");
                return Err(error.help(format!("put `image.flatten()` first, or {other_format}")));
            }
        };
        Ok(Settings { colour, unit, options: *options })
    }

    fn encode(&self, pixels: &[u8], [height, width]: [u16; 2]) -> Result<Vec<u8>> {
        let mut picture = Vec::new();
        let mut encoder = Encoder::new(&mut picture, self.options.quality);
        let sampling = if self.unit == 16 { SamplingFactor::F_2_2 } else { SamplingFactor::F_1_1 };
        encoder.set_sampling_factor(sampling);
        encoder.set_chroma_subsampling_method(ChromaSubsamplingMethod::Average);
        encoder.set_optimized_huffman_tables(self.options.small);
        encoder.encode(pixels, width, height, self.colour).map_err(Error::new)?;
        Ok(picture)
    }
}
