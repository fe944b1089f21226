//! Colour models, and the quirks of cameras.

use std::io::Cursor;

use jpeg_encoder::ColorType;
use tidemill_engine::{Channels, Scalar, Shape};

use crate::codec::tests::*;
use crate::codec::{Format, Options, Page, decode, encode};

fn position(file: &[u8], marker: u8) -> usize {
    file.windows(2).position(|pair| pair == [0xff, marker]).unwrap()
}

#[test]
fn harmless_quirks_change_nothing() {
    let image = picture(50, 40, Channels::Rgb, Scalar::U8);
    let file = jpeg_with(&image, ColorType::Rgb, |encoder| encoder.set_restart_interval(4));
    let insert = |at: usize, extra: &[u8]| [&file[..at], extra, &file[at..]].concat();
    let mut zero_band = file.clone();
    zero_band[position(&file, 0xda) + 12] = 0;
    let quirks = [
        ("a trailer", insert(file.len(), b"vendor data")),
        ("padding", insert(file.len(), &[0; 500])),
        ("a second picture", insert(file.len(), &file)),
        ("no end marker", file[..file.len() - 2].to_vec()),
        ("bytes before the end marker", insert(file.len() - 2, &[0; 30])),
        ("bytes between headers", insert(position(&file, 0xdb), &[0; 9])),
        ("fill before a restart marker", insert(position(&file, 0xd1), &[0xff; 3])),
        ("bytes before a restart marker", insert(position(&file, 0xd1), &[0; 2])),
        ("a band of 0 to 0 in a sequential scan", zero_band),
        ("broken EXIF", insert(2, b"\xff\xe1\0\x0cExif\0\0MM\0*")),
    ];
    let expected = bytes(&read(&file).unwrap());
    for (quirk, file) in quirks {
        assert!(bytes(&read(&file).expect(quirk)) == expected, "{quirk}");
    }
}

#[test]
fn a_cut_is_noticed_whatever_follows_it() {
    let file = write(&picture(50, 40, Channels::Rgb, Scalar::U8), Format::Jpeg);
    for cut in position(&file, 0xda) + 14..file.len() - 3 {
        for rest in [&[0xff, 0xd9][..], &[0; 4000]] {
            assert!(refusal(&[&file[..cut], rest].concat()).starts_with("the JPEG file is"));
        }
    }
}

#[test]
fn ycck_becomes_cmyk() {
    let inks = picture(50, 40, Channels::Cmyk, Scalar::U8);
    assert_close(&read(&jpeg_with(&inks, ColorType::CmykAsYcck, |_| {})).unwrap(), &inks);
}

#[test]
fn gray_is_the_y_plane() {
    let gray = |file| decode(&resources(1), Cursor::new(file), Page::default(), true).unwrap();
    let colour = picture(51, 43, Channels::Rgb, Scalar::U8);
    let luma =
        |rgb: &[u8]| rgb.iter().zip([0.299, 0.587, 0.114]).map(|(v, w)| f32::from(*v) * w).sum();
    let luma: Vec<u8> = bytes(&colour).chunks(3).map(|rgb| f32::round(luma(rgb)) as u8).collect();
    let expected = from_bytes(Shape::image(51, 43, Channels::Gray, Scalar::U8), &luma);
    assert_close(&gray(write(&colour, Format::Jpeg)), &expected);
    let inks = picture(51, 43, Channels::Cmyk, Scalar::U8);
    assert_close(&gray(write(&inks, Format::Jpeg)), &inks);
}

#[test]
fn deep_samples_are_not_narrowed() {
    let mut file = write(&picture(8, 8, Channels::Gray, Scalar::U8), Format::Jpeg);
    let frame = position(&file, 0xc0);
    (file[frame + 1], file[frame + 4]) = (0xc1, 12);
    assert_eq!(refusal(&file), "JPEG with 12-bit samples is not supported");
}

#[test]
fn the_longest_sides_are_written() {
    for (width, height) in [(65_500, 17), (3, 65_500)] {
        let image = picture(width, height, Channels::Gray, Scalar::U8);
        assert_close(&read(&write(&image, Format::Jpeg)).unwrap(), &image);
    }
    let wide = picture(65_501, 1, Channels::Gray, Scalar::U8);
    let outcome = encode(&resources(1), &wide, Format::Jpeg, &Options::default(), &mut Vec::new());
    assert!(outcome.unwrap_err().to_string().contains("65500"));
}

#[test]
fn our_scan_is_as_good_as_the_library_and_alike_at_every_level() {
    let mut rng = fastrand::Rng::with_seed(8);
    for channels in [Channels::Gray, Channels::Rgb, Channels::Cmyk] {
        // Black and white noise makes the largest coefficients and the longest blocks.
        let shape = Shape::image(277, 45, channels, Scalar::U8);
        let noise: Vec<u8> = (0..shape.bytes()).map(|_| 255 * rng.u8(..2)).collect();
        let images = [from_bytes(shape, &noise), picture(277, 45, channels, Scalar::U8)];
        for (image, quality) in images.iter().flat_map(|image| [1, 50, 90, 100].map(|q| (image, q)))
        {
            let write = |level, small| {
                let (mut file, options) = (Vec::new(), Options { quality, small });
                super::encode(&resources(1), level, image, &options, &mut file).unwrap();
                file
            };
            let error = |file: &[u8]| -> f64 {
                let pairs = bytes(&read(file).unwrap()).into_iter().zip(bytes(image));
                pairs.map(|(a, b)| f64::from(a.abs_diff(b)).powi(2)).sum()
            };
            let ours = write(levels()[0], false);
            assert!(levels().into_iter().all(|level| write(level, false) == ours));
            // Rounding to whole coefficients alone adds a twelfth to each sample's squared error.
            let allowed =
                1.05 * error(&write(levels()[0], true)) + image.shape().bytes() as f64 / 24.0;
            assert!(error(&ours) < allowed, "{image:?} at quality {quality}");
        }
    }
}
