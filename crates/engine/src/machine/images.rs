//! What a firing does for images before and after the actor's own code.

use tidemill_expr::Type;

use crate::plan::Node;
use crate::{Array, Batch, Context, Error, Outputs, Result};

/// Makes each image whole, unless its readers are to run its kernel.
pub(super) fn settle(
    cx: &Context<'_>,
    node: &Node,
    inputs: &mut [Batch],
    given: &mut Outputs,
) -> Result<()> {
    if node.actor.is_router {
        return Ok(());
    }
    if given.progress.is_none() {
        inputs.fill(Batch::default());
    }
    for (port, batch) in &mut given.batches {
        match batch.downcast::<Array>() {
            Some(images) if node.outputs[*port].deferred => {
                images.iter().for_each(|image| image.made_by(node.site));
            }
            _ => make_whole(cx, node.site, batch)?,
        }
    }
    Ok(())
}

/// Computes the rows of any images in `batch`, which `maker` has given.
pub(crate) fn make_whole(cx: &Context<'_>, maker: usize, batch: &mut Batch) -> Result<()> {
    let Some(images) = batch.downcast::<Array>() else { return Ok(()) };
    images.iter().for_each(|image| image.made_by(maker));
    let whole = images.iter().map(|image| image.settle(cx)).collect::<Result<Vec<_>>>()?;
    let facts = batch.facts.take();
    *batch = Batch::new(whole);
    batch.facts = facts;
    Ok(())
}

/// Turns an initial token on an image edge, which is a number, into a flat image like the others.
pub(super) fn flatten_numbers(cx: &Context<'_>, inputs: &mut [Batch]) -> Result<()> {
    for (index, port) in cx.site.wired().signature.inputs.iter().enumerate() {
        let (Type::Image { .. }, Some(levels)) = (&port.ty, inputs[index].downcast::<f64>()) else {
            continue;
        };
        let Some([model, ..]) = inputs.iter().find_map(Batch::downcast::<Array>) else {
            let error = Error::new(format!("the initial token on `{}` has no size", port.name));
            return Err(
                error.help("initial tokens must lead straight to a node that also takes an image")
            );
        };
        let flat = |level: &f64| Array::flat(cx, model.shape().clone(), *level);
        inputs[index] = Batch::new(levels.iter().map(flat).collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}
