//! Tests of all the formats together, and what the tests of each share.

mod bad_input;
mod corpus;
mod round_trip;

use std::io::Cursor;

use tidemill_engine::{Channels, Dense, Shape};

use super::*;

pub(super) const CHANNELS: [Channels; 5] =
    [Channels::Gray, Channels::GrayAlpha, Channels::Rgb, Channels::Rgba, Channels::Cmyk];

/// Every level that this machine can run.
pub(super) fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(
        [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)].iter().flatten(),
    );
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

pub(super) fn resources(threads: usize) -> Resources {
    Resources::new(threads, 256 << 20).unwrap()
}

pub(super) fn read(file: &[u8]) -> Result<Array> {
    decode(&resources(1), Cursor::new(file), Page::default(), false)
}

/// Why `file` is unreadable.
#[track_caller]
pub(super) fn refusal(file: &[u8]) -> String {
    let error = read(file).unwrap_err();
    assert!(error.is_unreadable(), "{error}");
    error.to_string()
}

pub(super) fn write(image: &Array, format: Format) -> Vec<u8> {
    let mut file = Vec::new();
    encode(&resources(1), image, format, &Options::default(), &mut file).unwrap();
    file
}

pub(super) fn bytes(image: &Array) -> Vec<u8> {
    image.dense(&resources(1)).unwrap().bytes().to_vec()
}

pub(super) fn from_bytes(shape: Shape, bytes: &[u8]) -> Array {
    let mut dense = Dense::new(&resources(1), shape).unwrap();
    dense.bytes_mut().copy_from_slice(bytes);
    dense.into()
}

/// Smooth waves, different in each channel, with a little noise.
pub(super) fn picture(width: usize, height: usize, channels: Channels, element: Scalar) -> Array {
    let mut rng = fastrand::Rng::with_seed(width as u64);
    let mut bytes = Vec::new();
    for pixel in 0..width * height {
        for channel in 0..channels.count() {
            let phase = (pixel % width) as f32 / 31.0 + (pixel / width) as f32 / 23.0;
            let value = 0.5 + 0.4 * (phase + channel as f32).sin() + 0.02 * rng.f32();
            match element {
                Scalar::U8 => bytes.push((value * 255.0) as u8),
                Scalar::U16 => bytes.extend(((value * 65535.0) as u16).to_ne_bytes()),
                _ => bytes.extend((value - 0.5).to_ne_bytes()),
            }
        }
    }
    from_bytes(Shape::image(width, height, channels, element), &bytes)
}

#[track_caller]
pub(super) fn assert_same(actual: &Array, expected: &Array) {
    assert_eq!(actual.shape(), expected.shape());
    assert!(bytes(actual) == bytes(expected), "the pixels of {expected:?} differ");
}

/// For images of u8.
#[track_caller]
pub(super) fn assert_close(actual: &Array, expected: &Array) {
    assert_eq!(actual.shape(), expected.shape());
    let pairs = bytes(actual).into_iter().zip(bytes(expected));
    let worst = pairs.map(|(actual, expected)| actual.abs_diff(expected)).max().unwrap();
    assert!(worst <= 12, "a sample of {expected:?} is off by {worst}");
}

/// An EXIF block with only an orientation.
pub(super) fn exif(orientation: u8) -> Vec<u8> {
    let entry = [0x01, 0x12, 0, 3, 0, 0, 0, 1, 0, orientation, 0, 0];
    [&b"MM\0*\0\0\0\x08\0\x01"[..], &entry, &[0; 4]].concat()
}

/// Encodes with the `jpeg-encoder` crate alone.
pub(super) fn jpeg_with(
    image: &Array,
    colour: jpeg_encoder::ColorType,
    configure: impl Fn(&mut jpeg_encoder::Encoder<&mut Vec<u8>>),
) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = jpeg_encoder::Encoder::new(&mut file, 95);
    configure(&mut encoder);
    let (width, height) = (image.shape().width() as u16, image.shape().rows() as u16);
    encoder.encode(&bytes(image), width, height, colour).unwrap();
    file
}

#[test]
fn extensions_have_any_case() {
    assert_eq!(Format::from_extension("JPG"), Some(Format::Jpeg));
    assert_eq!(Format::from_extension("Tiff"), Some(Format::Tiff));
    assert_eq!(Format::from_extension("png"), Some(Format::Png));
    assert_eq!(Format::from_extension("gif"), None);
}
