//! Turns an image upright.

use std::io::Cursor;

use tidemill_engine::{Dense, Resources, Result, Shape};

use super::tiff;

/// A turned image is made in bands of this many rows, so that each cache line read is used whole.
const BAND_ROWS: usize = 64;

/// How stored pixels are to be shown: the value of the EXIF and TIFF tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Orientation(u8);

impl Orientation {
    pub(super) const UPRIGHT: Orientation = Orientation(1);

    /// Viewers take a value outside 1 to 8 for upright, and so do we.
    pub(super) fn from_tag(value: u64) -> Self {
        if (1..=8).contains(&value) { Orientation(value as u8) } else { Orientation::UPRIGHT }
    }

    /// Damaged metadata is no reason to refuse the pixels.
    pub(super) fn from_exif(exif: &[u8]) -> Self {
        let exif = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
        tiff::orientation(&mut Cursor::new(exif)).unwrap_or(Orientation::UPRIGHT)
    }

    pub(super) fn apply(self, resources: &Resources, stored: Dense) -> Result<Dense> {
        if self == Orientation::UPRIGHT {
            return Ok(stored);
        }
        let shape = stored.shape();
        let turn = match shape.channels.count() * shape.element.bytes() {
            1 => Self::turn::<1>,
            2 => Self::turn::<2>,
            3 => Self::turn::<3>,
            4 => Self::turn::<4>,
            6 => Self::turn::<6>,
            8 => Self::turn::<8>,
            12 => Self::turn::<12>,
            _ => Self::turn::<16>,
        };
        turn(self, resources, &stored)
    }

    /// For pixels of `N` bytes.
    fn turn<const N: usize>(self, resources: &Resources, stored: &Dense) -> Result<Dense> {
        let Shape { channels, element, .. } = *stored.shape();
        let (columns, rows) = (stored.shape().width(), stored.shape().rows());
        let transposed = self.0 >= 5;
        let (width, height) = if transposed { (rows, columns) } else { (columns, rows) };
        let from_right = matches!(self.0, 2 | 3 | 7 | 8);
        let from_bottom = matches!(self.0, 3 | 4 | 6 | 7);
        let pixels = stored.bytes().as_chunks::<N>().0;
        let stored_row = |y: usize| {
            let y = if from_bottom { rows - 1 - y } else { y };
            &pixels[y * columns..][..columns]
        };
        let mut upright = Dense::new(resources, Shape::image(width, height, channels, element))?;
        let bands = upright.bytes_mut().as_chunks_mut::<N>().0.chunks_mut(BAND_ROWS * width);
        resources.split((0..).step_by(BAND_ROWS).zip(bands), |(top, band)| {
            if !transposed {
                for (y, row) in (top..).zip(band.chunks_mut(width)) {
                    row.copy_from_slice(stored_row(y));
                    if from_right {
                        row.reverse();
                    }
                }
                return Ok(());
            }
            for left in (0..width).step_by(16) {
                let sources: [_; 16] = std::array::from_fn(|x| stored_row((left + x) % width));
                for (y, row) in (top..).zip(band.chunks_mut(width)) {
                    let column = if from_right { columns - 1 - y } else { y };
                    row[left..].iter_mut().zip(sources).for_each(|(to, from)| *to = from[column]);
                }
            }
            Ok(())
        })?;
        Ok(upright)
    }
}
