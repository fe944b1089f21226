//! Reads JPEG, with `zune-jpeg`.

use tidemill_engine::{Channels, Dense, Error, Resources, Result, Scalar, Shape};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::markers::lacks_scans;
use super::restarts::Restarts;
use crate::codec::orientation::Orientation;
use crate::codec::{check_size, damaged, truncated, unsupported};

pub(in crate::codec) const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

/// The least work that is worth reading the headers again for.
const BAND_PIXELS: usize = 1 << 19;

/// Decodes a file that is followed, in `padded`, by an extra [`END_OF_IMAGE`].
pub(in crate::codec) fn decode(
    resources: &Resources,
    padded: &[u8],
    prefer_gray: bool,
) -> Result<(Dense, Orientation)> {
    let file = &padded[..padded.len() - END_OF_IMAGE.len()];
    let mut jpeg = Jpeg::open(file)?;
    // Some cameras leave the end marker out. Supplying it is safe where there is one scan, since
    // a gap in that is noticed, unless the gap has been filled with zeros.
    if !jpeg.has_many_scans() && !file.ends_with(&END_OF_IMAGE) && !file.ends_with(&[0; 2]) {
        jpeg = Jpeg::open(padded)?;
    }
    if jpeg.has_many_scans() && lacks_scans(file) {
        return Err(truncated("JPEG"));
    }
    let exif = jpeg.decoder.exif();
    let orientation = exif.map_or(Orientation::UPRIGHT, |exif| Orientation::from_exif(exif));
    let space = match jpeg.stored {
        ColorSpace::YCbCr if prefer_gray => ColorSpace::Luma,
        ColorSpace::YCbCr => ColorSpace::RGB,
        ColorSpace::YCCK => ColorSpace::CMYK,
        stored => stored,
    };
    let mut image = match jpeg.decode_in_bands(resources, space) {
        Some(Ok(image)) => image,
        // Decoding it whole says what is wrong with it, whatever the threads.
        _ => jpeg.decode(resources, space)?,
    };
    // Files follow Adobe in storing 255 for no ink.
    if space == ColorSpace::CMYK {
        image.bytes_mut().iter_mut().for_each(|ink| *ink = !*ink);
    }
    Ok((image, orientation))
}

/// Decodes a strip or tile of a TIFF file, whose directory says whether it is YCbCr.
pub(in crate::codec) fn decode_tile(
    resources: &Resources,
    stream: &[u8],
    is_ycbcr: bool,
) -> Result<Dense> {
    let jpeg = Jpeg::open(stream)?;
    let space = if is_ycbcr { ColorSpace::RGB } else { jpeg.stored };
    jpeg.decode(resources, space)
}

/// A stream whose headers have been read.
struct Jpeg<'a> {
    decoder: JpegDecoder<ZCursor<&'a [u8]>>,
    stream: &'a [u8],
    width: usize,
    height: usize,
    stored: ColorSpace,
}

impl<'a> Jpeg<'a> {
    fn open(stream: &'a [u8]) -> Result<Self> {
        // Lenient so far, since stray bytes between headers do no harm.
        let options = DecoderOptions::default().set_strict_mode(false);
        let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(ZCursor::new(stream), options);
        decoder.decode_headers().map_err(fault)?;
        let known = decoder.info().zip(decoder.input_colorspace());
        let (info, stored) = known.expect("the headers have been read");
        let (width, height) = check_size(info.width.into(), info.height.into())?;
        // The field is misnamed: it holds the precision.
        if info.pixel_density != 8 {
            return Err(unsupported("JPEG", format_args!("{}-bit samples", info.pixel_density)));
        }
        // Every block of 64 samples takes at least one bit.
        if stream.len() < width * height / (64 * 8) {
            return Err(truncated("JPEG"));
        }
        Ok(Jpeg { decoder, stream, width, height, stored })
    }

    fn has_many_scans(&self) -> bool {
        self.decoder.buffers_all_coefficients() == Some(true)
    }

    fn shape(&self, space: ColorSpace) -> Result<Shape> {
        let channels = match space.num_components() {
            1 => Channels::Gray,
            3 => Channels::Rgb,
            4 => Channels::Cmyk,
            count => return Err(unsupported("JPEG", format_args!("{count} components"))),
        };
        Ok(Shape::image(self.width, self.height, channels, Scalar::U8))
    }

    /// Shares the work with idle threads, if there are any and the file has restart markers.
    fn decode_in_bands(&self, resources: &Resources, space: ColorSpace) -> Option<Result<Dense>> {
        if self.width * self.height < 2 * BAND_PIXELS
            || self.has_many_scans()
            || !resources.has_idle_threads()
        {
            return None;
        }
        let restarts = Restarts::find(self.stream, self.width, self.height)?;
        // Colour is interpolated across rows, so a band is decoded with a margin.
        let margin = if space == ColorSpace::Luma { 0 } else { restarts.step_rows };
        let band_rows =
            (BAND_PIXELS / self.width).max(24 * margin).max(1).next_multiple_of(restarts.step_rows);
        Some(self.shape(space).and_then(|shape| {
            let row_bytes = shape.row_bytes();
            let mut image = Dense::new(resources, shape)?;
            let bands = image.bytes_mut().chunks_mut(band_rows * row_bytes);
            resources.split((0..).step_by(band_rows).zip(bands), |(top, band): (usize, _)| {
                let rows = top.saturating_sub(margin)..self.height.min(top + band_rows + margin);
                let part = Jpeg::open(&restarts.cut(resources, rows.clone())?)?
                    .decode(resources, space)?;
                band.copy_from_slice(&part.bytes()[(top - rows.start) * row_bytes..][..band.len()]);
                Ok(())
            })?;
            Ok(image)
        }))
    }

    fn decode(mut self, resources: &Resources, space: ColorSpace) -> Result<Dense> {
        let shape = self.shape(space)?;
        let samples = (self.width * self.height).saturating_mul(self.stored.num_components());
        let held = if self.has_many_scans() { samples.saturating_mul(size_of::<i16>()) } else { 0 };
        let _coefficients = resources.reserve(held)?;
        let mut image = Dense::new(resources, shape)?;
        // Strict from here on, or missing data would become gray pixels.
        let options = self.decoder.options().set_strict_mode(true);
        self.decoder.set_options(options.jpeg_set_out_colorspace(space));
        let run = resources.clone();
        self.decoder.set_cancel(move || run.keep_going().is_err());
        let outcome = self.decoder.decode_into(image.bytes_mut());
        resources.keep_going()?;
        outcome.map_err(fault)?;
        Ok(image)
    }
}

fn fault(error: DecodeErrors) -> Error {
    match error {
        DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => truncated("JPEG"),
        DecodeErrors::Unsupported(_) => unsupported("JPEG", "arithmetic coding"),
        DecodeErrors::Format(cause) => damaged("JPEG", cause),
        DecodeErrors::FormatStatic(cause) => damaged("JPEG", cause),
        error => damaged("JPEG", error),
    }
}
