//! The size and layout of an array.

use std::fmt;

use smallvec::SmallVec;
use tidemill_expr::Scalar;

/// A Rust type that arrays can hold.
pub trait Element: bytemuck::Pod + PartialOrd + Send + Sync {
    /// Its name in a graph.
    const SCALAR: Scalar;
}

macro_rules! elements {
    ($($rust:ty => $scalar:ident),*) => {
        $(impl Element for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        })*
    };
}
elements!(u8 => U8, u16 => U16, u32 => U32, u64 => U64, f32 => F32, f64 => F64);
elements!(i8 => I8, i16 => I16, i32 => I32, i64 => I64);

/// What the samples of one pixel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    /// One sample.
    Gray,
    /// Gray, then opacity, not premultiplied.
    GrayAlpha,
    /// Red, green, blue.
    Rgb,
    /// Red, green, blue, then opacity, not premultiplied.
    Rgba,
    /// Gray, then a sample that is no opacity, such as a second stain.
    GrayExtra,
    /// Red, green, blue, then such a sample.
    RgbExtra,
    /// Four inks, with 0 meaning none.
    Cmyk,
}

impl Channels {
    /// Samples in each pixel.
    pub fn count(self) -> usize {
        match self {
            Channels::Gray => 1,
            Channels::GrayAlpha | Channels::GrayExtra => 2,
            Channels::Rgb => 3,
            Channels::Rgba | Channels::RgbExtra | Channels::Cmyk => 4,
        }
    }

    /// Whether the last sample is opacity.
    pub fn has_alpha(self) -> bool {
        matches!(self, Channels::GrayAlpha | Channels::Rgba)
    }

    /// Whether the last sample is neither colour nor opacity.
    pub fn has_extra(self) -> bool {
        matches!(self, Channels::GrayExtra | Channels::RgbExtra)
    }
}

impl fmt::Display for Channels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Channels::Gray => "gray",
            Channels::GrayAlpha => "gray+alpha",
            Channels::Rgb => "RGB",
            Channels::Rgba => "RGBA",
            Channels::GrayExtra => "gray+extra",
            Channels::RgbExtra => "RGB+extra",
            Channels::Cmyk => "CMYK",
        })
    }
}

/// The size and layout of an array: rows of pixels with no gaps, a pixel's samples side by side.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Pixels along each axis, the slowest first: `[height, width]` for an image.
    pub extents: SmallVec<[usize; 4]>,
    /// The samples of one pixel.
    pub channels: Channels,
    /// The type of a sample.
    pub element: Scalar,
}

impl Shape {
    /// The shape of a two-dimensional image.
    pub fn image(width: usize, height: usize, channels: Channels, element: Scalar) -> Self {
        Shape { extents: [height, width].into_iter().collect(), channels, element }
    }

    /// The same pixels with other samples.
    #[must_use]
    pub fn with(&self, channels: Channels, element: Scalar) -> Self {
        Shape { extents: self.extents.clone(), channels, element }
    }

    /// Pixels in a row.
    pub fn width(&self) -> usize {
        self.extents.last().copied().unwrap_or(1)
    }

    /// Rows, over all axes but the last.
    pub fn rows(&self) -> usize {
        self.extents.iter().rev().skip(1).fold(1, |rows, extent| rows.saturating_mul(*extent))
    }

    /// Samples in a row.
    pub fn row_samples(&self) -> usize {
        self.width().saturating_mul(self.channels.count())
    }

    /// Bytes in a row.
    pub fn row_bytes(&self) -> usize {
        self.row_samples().saturating_mul(self.element.bytes())
    }

    /// Bytes in all. A size too great to count is `usize::MAX`, which no memory limit admits.
    pub fn bytes(&self) -> usize {
        self.row_bytes().saturating_mul(self.rows())
    }
}

/// Writes `640x480 RGB u8`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents: Vec<String> = self.extents.iter().rev().map(usize::to_string).collect();
        write!(f, "{} {} {}", extents.join("x"), self.channels, self.element)
    }
}
