//! Files that are cut short, corrupt, or not what they claim.

use jpeg_encoder::{ColorType, SamplingFactor};

use super::*;

/// Small files that take each path through the readers.
fn specimens() -> Vec<Vec<u8>> {
    let rgb = picture(37, 35, Channels::Rgb, Scalar::U8);
    let gray = picture(37, 35, Channels::Gray, Scalar::U8);
    let mut files = Vec::from([Format::Png, Format::Jpeg, Format::Tiff].map(|f| write(&rgb, f)));
    files.extend([
        write(&picture(21, 9, Channels::GrayAlpha, Scalar::U16), Format::Png),
        write(&picture(21, 9, Channels::Rgba, Scalar::F32), Format::Tiff),
        write(&gray, Format::Jpeg),
        jpeg_with(&rgb, ColorType::Rgb, |encoder| encoder.set_progressive(true)),
        jpeg_with(&gray, ColorType::Luma, |encoder| encoder.set_progressive(true)),
        jpeg_with(&rgb, ColorType::Rgb, |encoder| encoder.set_optimized_huffman_tables(true)),
        jpeg_with(&rgb, ColorType::Rgb, |encoder| {
            encoder.set_sampling_factor(SamplingFactor::F_2_1);
            encoder.set_restart_interval(3);
        }),
    ]);
    files
}

/// The specimens, and files from other encoders where those are at hand.
fn all_files() -> Vec<Vec<u8>> {
    let names = [
        "jpeg/progressive.jpg",
        "jpeg/restart_markers.jpg",
        "jpeg/cmyk.jpg",
        "pngsuite/basi3p04.png",
        "pngsuite/oi9n2c16.png",
        "pngsuite/exif2c08.png",
        "tiff/gray16_tiled.tiff",
        "tiff/hpredict.tiff",
        "tiff/hpredict_packbits.tiff",
        "tiff/l1.tiff",
    ];
    let paths = corpus::folder().map(|folder| names.map(|name| folder.join(name)));
    let others = paths.into_iter().flatten().map(|path| std::fs::read(path).unwrap());
    specimens().into_iter().chain(others).collect()
}

#[test]
fn a_cut_file_is_refused_unless_every_pixel_is_there() {
    let resources = resources(1);
    for (index, file) in all_files().into_iter().enumerate() {
        let whole = bytes(&read(&file).unwrap());
        // Every byte of a small file; of a large one a sample, the end, and around each marker.
        let marker = |cut: usize| file[cut.saturating_sub(2)..].iter().take(4).any(|b| *b == 0xff);
        let cuts = (4..file.len()).filter(|cut| {
            file.len() < 8000
                || cut % 997 == 0
                || cut + 40 > file.len()
                || marker(*cut) && cut % 7 == 0
        });
        for cut in cuts {
            match decode(&resources, Cursor::new(&file[..cut]), Page::default(), false) {
                Ok(image) => assert!(bytes(&image) == whole, "file {index} cut at {cut}"),
                Err(error) => {
                    let named = error.is_unreadable() && error.to_string().contains("truncated");
                    assert!(named, "file {index} cut at {cut} of {}: {error}", file.len());
                }
            }
        }
    }
}

#[test]
fn corruption_gives_an_image_or_a_refusal() {
    let mut rng = fastrand::Rng::with_seed(4);
    let resources = resources(2);
    for file in all_files() {
        for _ in 0..if file.len() < 8000 { 1500 } else { 100 } {
            let mut file = file.clone();
            for _ in 0..rng.usize(1..5) {
                let reach = if rng.bool() { file.len() } else { file.len().min(250) };
                file[rng.usize(..reach)] = [rng.u8(..), rng.u8(..17), 0xff][rng.usize(..3)];
            }
            let prefer_gray = rng.bool();
            let outcome = pages(Cursor::new(&file))
                .and_then(|pages| decode(&resources, Cursor::new(&file), pages[0], prefer_gray));
            assert!(outcome.as_ref().err().is_none_or(Error::is_unreadable), "{outcome:?}");
        }
    }
}

#[test]
fn other_files_are_named() {
    assert_eq!(refusal(b""), "the file is empty");
    assert_eq!(refusal(b"hello"), "the file is not PNG, JPEG or TIFF");
    assert_eq!(refusal(b"GIF89a"), "the file is GIF, not PNG, JPEG or TIFF");
    assert!(refusal(b"RIFF\0\0\0\0WEBPVP8 ").contains("WebP"));
    assert!(refusal(b"\0\0\0\x18ftypheic").contains("HEIC"));
    assert!(refusal(b"BM\x36\0\0\0").contains("BMP"));
}

/// A small file in each format whose header claims a square of `side` pixels.
fn boastful_files(side: u16) -> [Vec<u8>; 3] {
    let image = picture(20, 20, Channels::Rgb, Scalar::U8);
    let [mut png, mut jpeg, mut tiff] =
        [Format::Png, Format::Jpeg, Format::Tiff].map(|format| write(&image, format));
    png[16..24].copy_from_slice(&u32::from(side).to_be_bytes().repeat(2));
    let checksum = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&checksum.to_be_bytes());
    let frame = jpeg.windows(2).position(|pair| pair == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..][..4].copy_from_slice(&side.to_be_bytes().repeat(2));
    // The width, the height and the rows in a strip.
    for entry in [0, 1, 7] {
        tiff[18 + 12 * entry..][..4].copy_from_slice(&u32::from(side).to_ne_bytes());
    }
    [png, jpeg, tiff]
}

#[test]
fn a_claim_of_too_many_pixels_is_refused() {
    for file in boastful_files(40_000) {
        let expected = "the size is 40000x40000 pixels, but the limit is 1073741824 in all";
        assert_eq!(refusal(&file), expected);
    }
}

#[test]
fn a_tiny_file_does_not_get_the_memory_that_it_claims() {
    for file in boastful_files(20_000) {
        assert!(refusal(&file).contains("truncated"));
    }
}

#[test]
fn a_lack_of_memory_is_not_the_fault_of_the_file() {
    let tight = Resources::new(1, 100_000).unwrap();
    let flat = from_bytes(Shape::image(300, 300, Channels::Rgb, Scalar::U8), &[9; 270_000]);
    for format in [Format::Png, Format::Jpeg, Format::Tiff] {
        let file = Cursor::new(write(&flat, format));
        let error = decode(&tight, file, Page::default(), false).unwrap_err();
        assert!(!error.is_unreadable() && error.to_string().contains("limit"), "{error}");
    }
}
