//! Files made by others, against the values that libvips reads from them.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

/// The folder of test images, which lies beside the repository.
pub(super) fn folder() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/images");
    if folder.is_dir() {
        return Some(folder);
    }
    assert!(std::env::var_os("CI").is_none(), "{} is missing", folder.display());
    // Straight to the stream, since the test harness hides what `eprintln!` prints.
    writeln!(io::stderr(), "skipped: {} is missing", folder.display()).unwrap();
    None
}

/// The mean of each channel over the first `rows` and `columns`.
fn means(image: &Dense, columns: usize, rows: usize) -> Vec<f64> {
    let count = image.shape().channels.count();
    let sample = |index| match image.shape().element {
        Scalar::U8 => f64::from(image.samples::<u8>()[index]),
        _ => f64::from(image.samples::<u16>()[index]),
    };
    let mean = |channel| {
        let pixels = (0..rows * columns).map(|i| i / columns * image.shape().width() + i % columns);
        pixels.map(|pixel| sample(pixel * count + channel)).sum::<f64>() / (rows * columns) as f64
    };
    (0..count).map(mean).collect()
}

#[test]
fn every_file_has_its_expected_values() {
    let Some(folder) = folder() else { return };
    let (table, resources) =
        (fs::read_to_string(folder.join("expected.tsv")).unwrap(), resources(2));
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let (name, file) = (row[0], fs::File::open(folder.join(row[0])).unwrap());
        let image = decode(&resources, &file, pages(&file).unwrap()[0], false).expect(name);
        let (shape, image) = (image.shape(), image.dense(&resources).unwrap());
        let (width, height) = (shape.width(), shape.rows());
        let layout = [width, height, shape.channels.count(), 8 * shape.element.bytes()];
        assert_eq!(layout.map(|number| number.to_string()), row[1..5], "{name}");
        let whole = means(&image, width, height);
        let corner = means(&image, width.div_ceil(2), height.div_ceil(2));
        let tolerance = if name.ends_with(".jpg") { 0.5 } else { 0.000_501 };
        let expected = row[5].split(',').chain(row[7].split(','));
        for (actual, expected) in whole.iter().chain(&corner).zip(expected) {
            let error = actual - expected.parse::<f64>().unwrap();
            assert!(error.abs() <= tolerance, "{name}: a mean is {actual}, not {expected}");
        }
    }
}
