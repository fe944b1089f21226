//! Black and white by a level or a percentile.

use tidemill_engine::{Array, Channels, Context, Error, Refinement, Result, actor};

use super::convert::with_channels;
use super::{percentile, same_type};
use crate::pointwise::map_colour;
use crate::sample::{Sample, for_sample};

/// Makes each sample white if it is above a cutoff, and black if not. Opacity is kept.
///
/// Give one of `level` and `percentile`. The result has the input's type of sample.
#[actor("image.threshold", refine = one_cutoff)]
fn threshold(
    cx: &Context<'_>,
    #[input(by_rows)] image: &Array,
    /// The cutoff, in the units that the samples are stored in.
    level: Option<f64>,
    /// The cutoff is the least sample that this share of an image's samples do not exceed.
    #[param(min = 0.0, max = 100.0)]
    percentile: Option<f64>,
) -> Result<Array> {
    for_sample!(image.shape().element, T => {
        let cutoff = match percentile {
            Some(percent) => {
                let opaque = match image.shape().channels {
                    Channels::GrayAlpha => Channels::Gray,
                    Channels::Rgba => Channels::Rgb,
                    other => other,
                };
                let colours = with_channels(cx, image, opaque)?.dense(cx)?;
                Some(percentile::find::<T>(cx, colours.samples(), percent)?)
            }
            None => level.and_then(T::cutoff),
        };
        let (all, cutoff) = (cutoff.is_none(), cutoff.unwrap_or_default());
        map_colour(cx, image, move |sample: T| if all | (sample > cutoff) { T::FULL } else { T::default() })
    })
}

fn one_cutoff(node: &mut Refinement<'_>) -> Result<()> {
    if node.has("level") == node.has("percentile") {
        let error = Error::new("`image.threshold` takes one of `level` and `percentile`");
        return Err(
            error.help("write `image.threshold(level: 128)` or `image.threshold(percentile: 95)`")
        );
    }
    node.signature.inputs[0].by_rows = node.has("level");
    same_type(node)
}
