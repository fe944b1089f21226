//! Our filters and writer against the `png` crate.

use std::io::Cursor;

use tidemill_engine::{Channels, Scalar, Shape};

use super::filter::{apply_paeth, pack_mask};
use super::unfilter::Unfilter;
use crate::codec::Format;
use crate::codec::tests::*;

fn shapes(width: usize, height: usize) -> impl Iterator<Item = Shape> {
    let layouts = CHANNELS[..4].iter().flat_map(|c| [(*c, Scalar::U8), (*c, Scalar::U16)]);
    layouts.map(move |(channels, element)| Shape::image(width, height, channels, element))
}

/// A file made by the crate around `filtered` rows, with `exif` after them.
fn wrap(shape: &Shape, filtered: &[u8], exif: &[u8]) -> Vec<u8> {
    use png::ColorType::*;
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, shape.width() as u32, shape.rows() as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][shape.channels.count() - 1]);
    encoder.set_depth(png::BitDepth::from_u8(8 * shape.element.bytes() as u8).unwrap());
    let mut writer = encoder.write_header().unwrap();
    let stream =
        sirocco::compress(sirocco::Format::Zlib, sirocco::deflate::Level::FASTEST, filtered);
    writer.write_chunk(png::chunk::IDAT, &stream).unwrap();
    writer.write_chunk(png::chunk::eXIf, exif).unwrap();
    drop(writer);
    file
}

/// The samples as the crate reads them, in the machine's byte order.
fn oracle(file: &[u8]) -> Vec<u8> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.ignore_checksums(false);
    let mut reader = decoder.read_info().unwrap();
    let mut stored = vec![0; reader.output_buffer_size().unwrap()];
    let depth = reader.next_frame(&mut stored).unwrap().bit_depth;
    reader.finish().unwrap();
    if depth == png::BitDepth::Sixteen && cfg!(target_endian = "little") {
        stored.chunks_mut(2).for_each(<[u8]>::reverse);
    }
    stored
}

#[test]
fn any_mix_of_filters_is_undone_at_every_level() {
    let (resources, mut rng) = (resources(1), fastrand::Rng::with_seed(5));
    let sizes = (1..=21).chain([63, 64, 65, 301]).map(|width| (width, 1 + width * 7 % 50));
    for shape in sizes.flat_map(|(width, height)| shapes(width, height)) {
        // Small residuals make ties, which Paeth's predictor must break in the right order.
        let spread = [3, 255][rng.usize(..2)];
        let row = |_| {
            let mut row: Vec<u8> = (0..=shape.row_bytes()).map(|_| rng.u8(..=spread)).collect();
            row[0] = rng.u8(..7).min(4);
            row
        };
        let filtered: Vec<u8> = (0..shape.rows()).flat_map(row).collect();
        let expected = oracle(&wrap(&shape, &filtered, &exif(1)));
        for level in levels() {
            let mut image = vec![0xaa; shape.bytes()];
            let mut rows = Unfilter::new(&resources, level, &shape, &mut image).unwrap();
            filtered.chunks(rng.usize(1..200)).for_each(|piece| rows.push(piece).unwrap());
            assert!(rows.is_done());
            assert!(image == expected, "{shape} at {level:?}");
        }
    }
}

#[test]
fn paeth_residuals_follow_the_definition_at_every_level() {
    let mut rng = fastrand::Rng::with_seed(6);
    for (step, pixels) in [(1, 1), (1, 64), (1, 65), (3, 22), (3, 23), (8, 5), (6, 50_000)] {
        let mut noise = || (0..step * pixels).map(|_| rng.u8(..)).collect::<Vec<u8>>();
        let (above, row) = (noise(), noise());
        let residual = |i: usize| {
            let before = |line: &[u8]| i.checked_sub(step).map_or(0, |i| line[i]);
            let [a, b, c] = [before(&row), above[i], before(&above)].map(i32::from);
            let nearest = [a, b, c].into_iter().min_by_key(|v| (a + b - c - v).abs()).unwrap();
            row[i].wrapping_sub(nearest as u8)
        };
        let expected: Vec<u8> = (0..row.len()).map(residual).collect();
        for level in levels() {
            let mut out = vec![0; row.len()];
            apply_paeth(level, step, &above, &row, &mut out);
            assert!(out == expected, "{pixels} pixels of {step} bytes at {level:?}");
        }
    }
}

#[test]
fn masks_pack_alike_at_every_level() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (width, level) in (1..200).flat_map(|width| levels().into_iter().map(move |l| (width, l))) {
        let mut row: Vec<u8> = (0..width).map(|_| 255 * rng.u8(..2)).collect();
        let pack = |eight: &[u8]| eight.iter().zip(0..).map(|(v, bit)| v & (0x80 >> bit)).sum();
        let expected: Vec<u8> = row.chunks(8).map(pack).collect();
        let mut out = vec![0xaa; expected.len()];
        assert!(pack_mask(level, &row, &mut out));
        assert_eq!(out, expected);
        row[rng.usize(..width)] = rng.u8(1..255);
        assert!(!pack_mask(level, &row, &mut out));
    }
}

#[test]
fn the_crate_reads_what_we_write() {
    for shape in shapes(613, 450) {
        let image = picture(shape.width(), shape.rows(), shape.channels, shape.element);
        assert!(oracle(&write(&image, Format::Png)) == bytes(&image), "{shape}");
    }
}

#[test]
fn every_orientation_is_turned_upright() {
    let (width, height) = (70, 131);
    for shape in shapes(width, height) {
        let stored = bytes(&picture(width, height, shape.channels, shape.element));
        let filtered: Vec<u8> =
            stored.chunks(shape.row_bytes()).flat_map(|row| [&[0], row].concat()).collect();
        for orientation in 0..10 {
            let file = wrap(&shape, &filtered, &exif(orientation));
            let (stored, upright) = (oracle(&file), read(&file).unwrap());
            let (across, size) = (upright.shape().width(), shape.row_bytes() / width);
            assert_eq!(across, if (5..=8).contains(&orientation) { height } else { width });
            for (index, pixel) in bytes(&upright).chunks(size).enumerate() {
                let (x, y) = (index % across, index / across);
                let (x, y) = match orientation {
                    2 => (width - 1 - x, y),
                    3 => (width - 1 - x, height - 1 - y),
                    4 => (x, height - 1 - y),
                    5 => (y, x),
                    6 => (y, height - 1 - x),
                    7 => (width - 1 - y, height - 1 - x),
                    8 => (width - 1 - y, x),
                    _ => (x, y),
                };
                assert_eq!(pixel, &stored[(y * width + x) * size..][..size], "{orientation}");
            }
        }
    }
}

#[test]
fn faults_in_the_data_are_named() {
    let shape = Shape::image(9, 20, Channels::Gray, Scalar::U8);
    let file = |filtered: &[u8]| wrap(&shape, filtered, &exif(1));
    assert_eq!(refusal(&file(&[0; 199])), "the PNG file is truncated");
    assert_eq!(refusal(&file(&[5; 200])), "the PNG file is damaged: unknown filter type 5");
    assert_eq!(bytes(&read(&file(&vec![0; 1 << 20])).unwrap()), [0; 180]);
    // In the header, then in the pixels.
    for at in [20, 45] {
        let mut flipped = file(&[0; 200]);
        flipped[at + 3] ^= 1;
        assert_eq!(refusal(&flipped), "the PNG file is damaged: bad checksum");
    }
}
