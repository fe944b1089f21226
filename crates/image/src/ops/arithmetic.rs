//! Sample-by-sample arithmetic.

use tidemill_engine::{Array, Channels, Context, Error, Refinement, Result, Scalar, Type, actor};

use super::convert::with_channels;
use super::{known, same_type};
use crate::pointwise::{Alpha, map_colour, zip};
use crate::sample::{Sample, Weight, for_sample};

/// Adds two images. Whole-number samples stop at their maximum.
///
/// The images must have the same size and type of sample. Where only one has colour or opacity,
/// the result has it too. Opacity is that of `a`.
#[actor("image.add", refine = paired_type)]
fn add(
    cx: &Context<'_>,
    #[input(by_rows)] a: &Array,
    #[input(by_rows)] b: &Array,
) -> Result<Array> {
    let [a, b] = &pair(cx, a, b)?;
    for_sample!(a.shape().element, T => zip(cx, [a, b], Alpha::Kept, T::plus))
}

/// Subtracts `b` from `a`. Whole-number samples stop at zero; cast to f32 to keep the sign.
///
/// The images must have the same size and type of sample. Where only one has colour or opacity,
/// the result has it too. Opacity is that of `a`.
#[actor("image.subtract", refine = paired_type)]
fn subtract(
    cx: &Context<'_>,
    #[input(by_rows)] a: &Array,
    #[input(by_rows)] b: &Array,
) -> Result<Array> {
    let [a, b] = &pair(cx, a, b)?;
    for_sample!(a.shape().element, T => zip(cx, [a, b], Alpha::Kept, T::minus))
}

/// Mixes two images: `(1 - weight) * a + weight * b`, rounded.
///
/// The images must have the same size and type of sample. Where only one has colour or opacity,
/// the result has it too. Opacity is mixed like any channel.
#[actor("image.blend", refine = paired_type)]
fn blend(
    cx: &Context<'_>,
    #[input(by_rows)] a: &Array,
    #[input(by_rows)] b: &Array,
    /// The share of `b`.
    #[param(min = 0.0, max = 1.0, default = 0.5)]
    weight: f64,
) -> Result<Array> {
    let ([a, b], weight) = (&pair(cx, a, b)?, Weight::new(weight));
    for_sample!(a.shape().element, T => zip(cx, [a, b], Alpha::Mapped, move |a: T, b| a.mix(b, weight)))
}

/// Takes each sample from its maximum: 255, 65535, or 1.0 for f32. Opacity is kept.
#[actor("image.invert", refine = same_type)]
fn invert(cx: &Context<'_>, #[input(by_rows)] image: &Array) -> Result<Array> {
    for_sample!(image.shape().element, T => map_colour(cx, image, |sample| T::FULL.minus(sample)))
}

/// Gives two images the same channels, with nothing lost from either.
fn pair(cx: &Context<'_>, a: &Array, b: &Array) -> Result<[Array; 2]> {
    let (one, other) = (a.shape(), b.shape());
    let describe =
        || format!("`{}` gives {one}, but `{}` gives {other}", cx.feeder(0), cx.feeder(1));
    if one.extents != other.extents {
        return Err(Error::new(format!("the images differ in size: {}", describe())));
    }
    if one.element != other.element {
        return Err(unlike_samples(describe(), one.element, other.element));
    }
    let both = [one.channels, other.channels];
    let has_colour = both.iter().any(|channels| channels.count() > 2);
    let channels = match (has_colour, both.iter().any(|channels| channels.has_alpha())) {
        _ if one.channels == other.channels => one.channels,
        _ if both.iter().any(|channels| channels.has_extra()) => match both {
            [Channels::Gray, extra] | [extra, Channels::Gray] => extra,
            _ => return Err(Error::new(format!("the images differ in channels: {}", describe()))),
        },
        (true, true) => Channels::Rgba,
        (true, false) => Channels::Rgb,
        (false, _) => Channels::GrayAlpha,
    };
    Ok([with_channels(cx, a, channels)?, with_channels(cx, b, channels)?])
}

fn paired_type(node: &mut Refinement<'_>) -> Result<()> {
    let ((one, channels), (other, other_channels)) = (known(node, 0), known(node, 1));
    if let Some((one, other)) = one.zip(other).filter(|(one, other)| one != other) {
        return Err(unlike_samples(format!("`a` is {one}, but `b` is {other}"), one, other));
    }
    let channels = channels
        .filter(|_| channels == other_channels && channels.is_some_and(|count| count % 2 == 1));
    node.signature.outputs[0].ty = Type::Image { element: one.or(other), channels };
    Ok(())
}

fn unlike_samples(description: String, one: Scalar, other: Scalar) -> Error {
    let wider = if one.bytes() > other.bytes() { one } else { other };
    let error = Error::new(format!("the images differ in type of sample: {description}"));
    error.help(format!("pass the narrower one through `image.cast(\"{wider}\")`"))
}
