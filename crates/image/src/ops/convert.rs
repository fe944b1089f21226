//! Changes of channels and of the type of sample.

use tidemill_engine::Channels::{self, Cmyk, Gray, GrayAlpha, GrayExtra, Rgb, RgbExtra, Rgba};
use tidemill_engine::{
    Array, Context, Element, Refinement, Resources, Result, Scalar, Type, Value, actor, choice,
};

use super::{known, retype};
use crate::pointwise::{map, map_pixels, watch};
use crate::sample::{Sample, for_sample};

/// Turns colour into brightness: `0.299 R + 0.587 G + 0.114 B`, rounded.
///
/// Opacity is kept. A TIFF's extra channel is dropped.
#[actor("image.gray", refine = |node| retype(node, |channels| (channels % 2 == 1).then_some(1)))]
pub(crate) fn gray(cx: &Context<'_>, #[input(by_rows)] image: &Array) -> Result<Array> {
    with_channels(cx, image, if image.shape().channels.has_alpha() { GrayAlpha } else { Gray })
}

/// Turns gray or CMYK into RGB. No colour profile is applied.
///
/// Opacity is kept. A TIFF's extra channel is dropped.
#[actor("image.rgb", refine = |node| retype(node, |channels| (channels % 2 == 1).then_some(3)))]
fn rgb(cx: &Context<'_>, #[input(by_rows)] image: &Array) -> Result<Array> {
    with_channels(cx, image, if image.shape().channels.has_alpha() { Rgba } else { Rgb })
}

/// Removes opacity by laying the image over a gray background.
#[actor("image.flatten", refine = |node| retype(node, |channels| (channels % 2 == 1).then_some(channels)))]
fn flatten(
    cx: &Context<'_>,
    #[input(by_rows)] image: &Array,
    /// From 0, black, to 1, white.
    #[param(min = 0.0, max = 1.0, default = 1.0)]
    background: f32,
) -> Result<Array> {
    for_sample!(image.shape().element, T => {
        let back = T::from_real(background * T::FULL.to_real());
        let over = move |sample: T, alpha| sample.times(alpha).plus(back.times(T::FULL.minus(alpha)));
        match image.shape().channels {
            GrayAlpha => map_pixels(cx, image, Gray, move |[y, a]| [over(y, a)]),
            Rgba => map_pixels(cx, image, Rgb, move |[r, g, b, a]| [over(r, a), over(g, a), over(b, a)]),
            _ => Ok(image.clone()),
        }
    })
}

choice! {
    /// A type of sample.
    enum Depth { U8 = "u8", U16 = "u16", F32 = "f32" }
}

impl Depth {
    fn scalar(self) -> Scalar {
        match self {
            Depth::U8 => Scalar::U8,
            Depth::U16 => Scalar::U16,
            Depth::F32 => Scalar::F32,
        }
    }
}

/// Changes the type of sample. Whole numbers are rounded.
///
/// Samples that the new type cannot hold stop at zero or its maximum, with a warning.
#[actor("image.cast", refine = cast_type)]
fn cast(
    cx: &Context<'_>,
    #[input(by_rows)] image: &Array,
    /// The new type.
    #[param(structural)]
    to: Depth,
    /// Whether white stays white: 255, 65535 or 1.0. If not, numbers stay as they are.
    #[param(default = true)]
    scale: bool,
) -> Result<Array> {
    if image.shape().element == to.scalar() {
        return Ok(image.clone());
    }
    for_sample!(image.shape().element, A => for_sample!(to.scalar(), B => {
        let (from, to) = if scale { (A::FULL.to_real(), B::FULL.to_real()) } else { (1.0, 1.0) };
        // One of these is 1 and the other whole, so each result is rounded only once.
        let (times, over) = ((to / from).max(1.0), (from / to).max(1.0));
        let scaled = move |sample: A| sample.to_real() * times / over;
        if B::SCALAR == Scalar::F32 || A::SCALAR == Scalar::U8 || A::SCALAR == Scalar::U16 && scale {
            return map(cx, image, move |sample| B::from_real(scaled(sample)));
        }
        let help = if scale {
            "white in f32 is 1.0; `scale: false` keeps the numbers as they are"
        } else {
            "without `scale: false`, white stays white"
        };
        let alarm = cx.alarm("clipped", &format!("clipped samples that {} cannot hold", B::SCALAR), help);
        let fits = move |sample| (scaled(sample) >= -0.5) & (scaled(sample) < B::FULL.to_real() + 0.5);
        map(cx, &watch(cx, image, fits, alarm)?, move |sample| B::from_real(scaled(sample)))
    }))
}

fn cast_type(node: &mut Refinement<'_>) -> Result<()> {
    let Some(Value::Text(word)) = node.constant("to") else { return Ok(()) };
    let element = Depth::from_word(word).map(Depth::scalar);
    node.signature.outputs[0].ty = Type::Image { element, channels: known(node, 0).1 };
    Ok(())
}

/// The image with other channels, which are not CMYK, and have an extra one only from gray.
/// Opacity or an extra channel that has no place is dropped.
pub(super) fn with_channels(resources: &Resources, image: &Array, to: Channels) -> Result<Array> {
    let next = for_sample!(image.shape().element, T => match (image.shape().channels, to) {
        (from, to) if from == to => return Ok(image.clone()),
        (Cmyk, _) => map_pixels(resources, image, Rgb, |[c, m, y, k]: [T; 4]| {
            let light = |ink| T::FULL.minus(ink).times(T::FULL.minus(k));
            [light(c), light(m), light(y)]
        }),
        (Gray, GrayExtra) => map_pixels(resources, image, to, |[y]: [T; 1]| [y, y]),
        (Gray, RgbExtra) => map_pixels(resources, image, to, |[y]: [T; 1]| [y, y, y, y]),
        (Gray, GrayAlpha) => map_pixels(resources, image, to, |[y]: [T; 1]| [y, T::FULL]),
        (Gray, _) => map_pixels(resources, image, Rgb, |[y]: [T; 1]| [y, y, y]),
        (GrayAlpha, Gray) | (GrayExtra, _) => map_pixels(resources, image, Gray, |[y, _]: [T; 2]| [y]),
        (GrayAlpha, _) => map_pixels(resources, image, Rgba, |[y, a]: [T; 2]| [y, y, y, a]),
        (Rgb, Rgba) => map_pixels(resources, image, to, |[r, g, b]: [T; 3]| [r, g, b, T::FULL]),
        (Rgb, _) => map_pixels(resources, image, Gray, |rgb: [T; 3]| [T::luma(rgb)]),
        (Rgba, Rgb) | (RgbExtra, _) => map_pixels(resources, image, Rgb, |[r, g, b, _]: [T; 4]| [r, g, b]),
        (Rgba, _) => map_pixels(resources, image, GrayAlpha, |[r, g, b, a]: [T; 4]| [T::luma([r, g, b]), a]),
    })?;
    with_channels(resources, &next, to)
}
