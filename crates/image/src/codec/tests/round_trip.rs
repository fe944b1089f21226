//! What is written can be read back, and does not depend on the threads.

use tidemill_engine::Window;

use super::*;

const FORMATS: [Format; 3] = [Format::Png, Format::Jpeg, Format::Tiff];

fn holds(format: Format, channels: Channels, element: Scalar) -> bool {
    match format {
        Format::Png => channels != Channels::Cmyk && element != Scalar::F32,
        Format::Jpeg => !channels.has_alpha() && element == Scalar::U8,
        Format::Tiff => true,
    }
}

fn check_layout(image: &Array, format: Format, options: &Options, pools: &[Resources]) {
    let mut files = pools.iter().map(|resources| {
        let mut file = Vec::new();
        (encode(resources, image, format, options, &mut file), file)
    });
    let (outcome, file) = files.next().unwrap();
    if !holds(format, image.shape().channels, image.shape().element) {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains("cannot hold") && !error.is_unreadable());
        return assert!(file.is_empty());
    }
    outcome.unwrap();
    assert!(files.all(|(_, other)| other == file), "{image:?} as {format:?}");
    let back = decode(&pools[pools.len() - 1], Cursor::new(file), Page::default(), false).unwrap();
    if format == Format::Jpeg { assert_close(&back, image) } else { assert_same(&back, image) }
}

#[test]
fn every_layout_comes_back_or_is_refused() {
    let pools = [1, 2, 5].map(resources);
    let sizes = [(1, 1, true), (1, 70, false), (67, 1, false), (150, 131, true), (699, 803, false)];
    for (width, height, small) in sizes {
        for channels in CHANNELS {
            for element in [Scalar::U8, Scalar::U16, Scalar::F32] {
                let image = picture(width, height, channels, element);
                for format in FORMATS {
                    check_layout(&image, format, &Options { small, ..Options::default() }, &pools);
                }
            }
        }
    }
}

#[test]
fn a_deferred_image_is_written_alike_and_never_held() {
    let source = picture(1000, 3000, Channels::Rgb, Scalar::U8);
    let kernel =
        || |windows: &[Window<'_>], row: &mut [u8]| row.copy_from_slice(windows[0].row::<u8>(-1));
    let shape = source.shape().clone();
    let deferred = Array::from_rows(&resources(1), shape, &[&source], 1, kernel).unwrap();
    let dense = deferred.settle(&resources(1)).unwrap();
    for format in [Format::Png, Format::Jpeg] {
        let (mut file, tight) = (Vec::new(), Resources::new(1, 2 << 20).unwrap());
        encode(&tight, &deferred, format, &Options::default(), &mut file).unwrap();
        assert!(file == write(&dense, format));
        check_layout(&deferred, format, &Options::default(), &[1, 3].map(resources));
    }
}

#[test]
fn a_mask_takes_one_bit_unless_any_sample_is_gray() {
    const DEPTH: usize = 24;
    let mut rng = fastrand::Rng::with_seed(2);
    for (width, height) in [(1, 1), (63, 5), (64, 5), (1001, 1500)] {
        let shape = Shape::image(width, height, Channels::Gray, Scalar::U8);
        let mut samples: Vec<u8> = (0..width * height).map(|_| 255 * rng.u8(0..2)).collect();
        for depth in [1, 8] {
            let image = from_bytes(shape.clone(), &samples);
            assert_eq!(write(&image, Format::Png)[DEPTH], depth);
            check_layout(&image, Format::Png, &Options::default(), &[1, 3].map(resources));
            samples[width * height - 1] = 254;
        }
    }
}

#[test]
fn flat_areas_and_repeats_are_not_bloated() {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut ink = |_| [0, 0, 128, 240, 240, 240][rng.usize(..6)];
    let glyphs: [[u8; 144]; 30] = std::array::from_fn(|_| std::array::from_fn(&mut ink));
    let text: Vec<usize> = (0..100 * 40).map(|_| rng.usize(..30)).collect();
    let pixel = |x: usize, y: usize| match x < 700 && y % 20 < 12 {
        true => [glyphs[text[y / 20 * 100 + x / 12]][y % 20 * 12 + x % 12]; 3],
        false => [250, 245, 240],
    };
    let samples: Vec<u8> = (0..1200 * 800).flat_map(|i| pixel(i % 1200, i / 1200)).collect();
    let page = from_bytes(Shape::image(1200, 800, Channels::Rgb, Scalar::U8), &samples);
    let mut theirs = Vec::new();
    let mut encoder = ::png::Encoder::new(&mut theirs, 1200, 800);
    encoder.set_color(::png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&samples).unwrap();
    let ours = write(&page, Format::Png);
    assert!(ours.len() < theirs.len() * 3 / 2, "{} against {}", ours.len(), theirs.len());
    assert_same(&read(&ours).unwrap(), &page);
}

#[test]
fn a_full_disk_is_an_error() {
    let image = picture(700, 800, Channels::Rgb, Scalar::U8);
    for format in FORMATS {
        let mut disk = &mut [0; 20_000][..];
        assert!(encode(&resources(2), &image, format, &Options::default(), &mut disk).is_err());
    }
}
