//! Pages and layouts: against the `tiff` crate, and in files built tag by tag.

use std::io::{Cursor, Read, Seek, SeekFrom};

use bytemuck::cast_slice;
use tidemill_engine::{Array, Channels, Scalar};
use tiff::encoder::{Compression, Predictor, TiffEncoder, colortype};

use super::directory::Tag::{self, *};
use super::write::{Entry, SHORT, directory};
use crate::codec::tests::*;
use crate::codec::{Format, Page, decode, pages};

/// A page with `tags`, in which offsets count from the start of `data`. It is one strip unless
/// they say otherwise.
fn build(word: usize, size: [u64; 2], tags: &[(Tag, &[u64])], data: &[u8]) -> Vec<u8> {
    let len = [data.len() as u64];
    let defaults: [(Tag, &[u64]); 5] = [
        (ImageWidth, &size[..1]),
        (ImageLength, &size[1..]),
        (BitsPerSample, &[8]),
        (StripOffsets, &[0]),
        (StripByteCounts, &len),
    ];
    let head = |start: u64| {
        let entry = |&(tag, values): &(Tag, &[u64])| -> Entry {
            let shift = if matches!(tag, StripOffsets | TileOffsets) { start } else { 0 };
            (tag, SHORT, values.iter().map(|value| value + shift).collect())
        };
        directory(word, &tags.iter().chain(&defaults).map(entry).collect::<Vec<_>>())
    };
    [&head(head(0).len() as u64), data].concat()
}

/// The pixels of one row of `width`, which are the same from TIFF and BigTIFF.
#[track_caller]
fn row(width: u64, tags: &[(Tag, &[u64])], data: &[u8]) -> Vec<u8> {
    let [small, big] = [4, 8].map(|word| read(&build(word, [width, 1], tags, data)).unwrap());
    assert_same(&small, &big);
    bytes(&small)
}

#[test]
fn samples_are_converted() {
    assert_eq!(row(3, &[(BitsPerSample, &[2])], &[0b0001_1100]), [0, 85, 255]);
    assert_eq!(row(2, &[(BitsPerSample, &[1]), (FillOrder, &[2])], &[1]), [255, 0]);
    assert_eq!(
        row(2, &[(BitsPerSample, &[12])], &[0xab, 0xcd, 0xef]),
        cast_slice::<_, u8>(&[0xabcu16, 0xdef])
    );
    let white_is_zero = [(PhotometricInterpretation, &[0][..]), (SamplesPerPixel, &[2])];
    assert_eq!(row(1, &white_is_zero, &[10, 20]), [245, 20]);
    let associated = [(SamplesPerPixel, &[2][..]), (ExtraSamples, &[1])];
    assert_eq!(row(2, &associated, &[20, 51, 0, 0]), [100, 51, 0, 0]);
    assert_eq!(row(2, &[(SampleFormat, &[2])], &[0x80, 7]), cast_slice::<_, u8>(&[-128f32, 7.0]));
    let deep = |format, bits: u16| {
        row(1, &[(SampleFormat, &[format]), (BitsPerSample, &[16])], &bits.to_ne_bytes())
    };
    assert_eq!(deep(2, 0x8001), (-32767f32).to_ne_bytes());
    assert_eq!(deep(3, 0xbe00), (-1.5f32).to_ne_bytes());
    assert_eq!(row(3, &[(Orientation, &[2])], &[1, 2, 3]), [3, 2, 1]);
}

#[test]
fn a_palette_keeps_its_depth() {
    let colours = |map: [u64; 6]| {
        let tags = [(PhotometricInterpretation, &[3][..]), (BitsPerSample, &[1]), (ColorMap, &map)];
        row(2, &tags, &[0x80])
    };
    for scale in [1, 256, 257] {
        assert_eq!(colours([1, 2, 3, 4, 5, 255].map(|v| v * scale)), [2, 4, 255, 1, 3, 5]);
    }
    assert_eq!(colours([1, 2, 3, 4, 5, 999]), cast_slice::<_, u8>(&[2u16, 4, 999, 1, 3, 5]));
}

#[test]
fn samples_that_do_not_fit_are_refused_by_name() {
    for (format, bits, name) in [(1, 32, "u32"), (2, 32, "i32"), (3, 64, "f64")] {
        let file =
            build(4, [1, 1], &[(SampleFormat, &[format]), (BitsPerSample, &[bits])], &[0; 8]);
        assert!(refusal(&file).contains(name));
    }
}

#[test]
fn planes_of_tiles_are_assembled() {
    let image = picture(40, 21, Channels::Rgb, Scalar::U16);
    let (samples, mut data) = (bytes(&image), Vec::new());
    for index in 0..18 * 256 {
        let (tile, plane) = (index / 256 % 6, index / 256 / 6);
        let (x, y) = (tile % 3 * 16 + index % 16, tile / 3 * 16 + index / 16 % 16);
        let inside = x < 40 && y < 21;
        data.extend(if inside { &samples[((y * 40 + x) * 3 + plane) * 2..][..2] } else { &[9, 9] });
    }
    let offsets: Vec<u64> = (0..18).map(|tile| tile * 512).collect();
    let tags = [
        (BitsPerSample, &[16, 16, 16][..]),
        (SamplesPerPixel, &[3]),
        (PlanarConfiguration, &[2]),
        (TileWidth, &[16]),
        (TileLength, &[16]),
        (TileOffsets, &offsets),
        (TileByteCounts, &[512; 18]),
    ];
    assert_same(&read(&build(4, [40, 21], &tags, &data)).unwrap(), &image);
}

#[test]
fn jpeg_strips_are_read() {
    let image = picture(40, 21, Channels::Rgb, Scalar::U8);
    let tags =
        [(Tag::Compression, &[7][..]), (PhotometricInterpretation, &[6]), (SamplesPerPixel, &[3])];
    let file = build(4, [40, 21], &tags, &write(&image, Format::Jpeg));
    assert_close(&read(&file).unwrap(), &image);
}

#[test]
fn fax_strips_are_read() {
    let black = |x: usize, y: usize| (x * x + y).is_multiple_of(7);
    let mut encoder = fax::encoder::Encoder::new(fax::VecWriter::new());
    for y in 0..9 {
        let line = (0..30).map(|x| if black(x, y) { fax::Color::Black } else { fax::Color::White });
        encoder.encode_line(line, 30).unwrap();
    }
    let tags =
        [(Tag::Compression, &[4][..]), (PhotometricInterpretation, &[0]), (BitsPerSample, &[1])];
    let data = encoder.finish().unwrap().finish();
    let expected: Vec<u8> = (0..270).map(|i| if black(i % 30, i / 30) { 0 } else { 255 }).collect();
    assert_eq!(bytes(&read(&build(4, [30, 9], &tags, &data)).unwrap()), expected);
    assert_eq!(refusal(&build(4, [30, 10], &tags, &data)), "the TIFF file is truncated");
}

#[test]
fn we_read_what_the_crate_writes() {
    let image = picture(700, 600, Channels::Rgb, Scalar::U16);
    let dense = image.dense(&resources(1)).unwrap();
    for (compression, predictor) in [
        (Compression::Uncompressed, Predictor::None),
        (Compression::Packbits, Predictor::None),
        (Compression::Lzw, Predictor::Horizontal),
    ] {
        let mut file = Cursor::new(Vec::new());
        let encoder = TiffEncoder::new_big(&mut file).unwrap();
        let mut encoder = encoder.with_compression(compression).with_predictor(predictor);
        encoder.write_image::<colortype::RGB16>(700, 600, dense.samples()).unwrap();
        assert_same(&decode(&resources(3), file, Page::default(), false).unwrap(), &image);
    }
}

#[test]
fn the_crate_reads_what_we_write() {
    for channels in CHANNELS {
        for element in [Scalar::U8, Scalar::U16, Scalar::F32] {
            let image = picture(613, 450, channels, element);
            let file = Cursor::new(write(&image, Format::Tiff));
            let mut samples = vec![0; image.shape().bytes()];
            tiff::decoder::Decoder::new(file).unwrap().read_image_bytes(&mut samples).unwrap();
            assert!(samples == bytes(&image), "{image:?}");
        }
    }
}

/// Pages of one pixel that holds their number, each after a thumbnail.
fn stack(count: u16) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    for number in 0..count {
        let mut thumbnail = encoder.new_image::<colortype::Gray8>(1, 1).unwrap();
        thumbnail.encoder().write_tag(tiff::tags::Tag::NewSubfileType, 1u32).unwrap();
        thumbnail.write_data(&[0]).unwrap();
        encoder.write_image::<colortype::Gray16>(1, 1, &[number]).unwrap();
    }
    file.into_inner()
}

fn number(page: &Array) -> u16 {
    bytemuck::pod_read_unaligned(&bytes(page))
}

/// Counts the bytes read.
struct Meter<'a>(Cursor<&'a [u8]>, usize);

impl Read for Meter<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(bytes).inspect(|len| self.1 += len)
    }
}

impl Seek for Meter<'_> {
    fn seek(&mut self, to: SeekFrom) -> std::io::Result<u64> {
        self.0.seek(to)
    }
}

#[test]
fn each_page_costs_only_itself() {
    let (file, resources) = (stack(5000), resources(1));
    let pages = pages(Cursor::new(&file)).unwrap();
    assert_eq!(pages.len(), 5000);
    for (expected, page) in (0..).zip(pages) {
        let mut meter = Meter(Cursor::new(&file), 0);
        let page = Page::from(u64::from(page));
        assert_eq!(number(&decode(&resources, &mut meter, page, false).unwrap()), expected);
        assert!(meter.1 < 300, "{} bytes were read", meter.1);
    }
    assert_eq!(number(&read(&file).unwrap()), 0);
}

#[test]
fn a_loop_of_pages_ends() {
    let mut file = stack(3);
    let end = file.len() - 4;
    file.copy_within(4..8, end);
    assert_eq!(pages(Cursor::new(&file)).unwrap().len(), 3);
}

#[test]
fn a_broken_chain_ends_in_a_page_that_fails() {
    let file = stack(3);
    let file = &file[..file.len() - 20];
    let decode = |page| decode(&resources(1), Cursor::new(file), page, false);
    let [first, second, broken] = pages(Cursor::new(file)).unwrap()[..] else { panic!() };
    assert_eq!([first, second].map(|page| number(&decode(page).unwrap())), [0, 1]);
    assert_eq!(decode(broken).unwrap_err().to_string(), "the TIFF file is truncated");
}
