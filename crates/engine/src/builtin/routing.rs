//! Actors that steer tokens of any type by a stream of truth values, or cut a stream short.

use std::mem::take;

use tidemill_expr::Type;
use tidemill_graph::{PortSpec, Steering};

use crate::{
    Actor, Batch, Context, Error, Extent, Mask, Outputs, Pause, Progress, Rate, Refinement, Result,
    Token, actor,
};

/// Passes on the tokens for which `when` is true, and drops the others.
#[actor("keep", inputs(r#in, when = "One truth value for each token."), outputs(out), refine = steered, light)]
fn keep() -> Actor {
    steering(|mask, _, inputs| {
        let tokens = take(&mut inputs[0]);
        if inputs[1].is_hole() {
            return Ok([take(&mut inputs[1])].into());
        }
        mask.pack(inputs[1].tokens()?);
        Ok([tokens.pick(mask, 1)].into())
    })
}

/// Sends each token to `true` or to `false`, as `control` says.
#[actor("switch", inputs(r#in, control = "One truth value for each token."), outputs(r#true, r#false), refine = steered, light)]
fn switch() -> Actor {
    steering(|mask, _, inputs| {
        if inputs[1].is_hole() {
            return Ok([Batch::default(), take(&mut inputs[1])].into());
        }
        mask.pack(inputs[1].tokens()?);
        let chosen = inputs[0].clone().pick(mask, 1);
        mask.invert();
        Ok([chosen, take(&mut inputs[0]).pick(mask, 1)].into())
    })
}

fn steered(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[1].ty = bool::token_type();
    let ty = node.input(0).clone();
    node.signature.outputs.iter_mut().for_each(|output| output.ty = ty.clone());
    steer(&mut node.signature.outputs, 1);
    Ok(())
}

/// The first of `ports` moves a token when `input` brings true, and any second when it brings false.
fn steer(ports: &mut [PortSpec], input: usize) {
    for (port, when) in ports.iter_mut().zip([true, false]) {
        (port.rate, port.steering) = (Rate::Dynamic, Some(Steering { input, when }));
    }
}

/// Takes its next token from `true` or from `false`, as `control` says. The other input waits.
#[actor("select", inputs(r#true, r#false, control = "One truth value for each token."), outputs(out), refine = selected, light)]
fn select() -> Actor {
    let start = || {
        let mut masks = [Mask::default(), Mask::default()];
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let [chosen, others] = &mut masks;
            match inputs[2].is_hole() {
                true => chosen.fill(cx.count(), |_| 0),
                false => chosen.pack(inputs[2].tokens()?),
            }
            others.oppose(chosen);
            let reach = [0, 1].map(|input| masks[input].reach(inputs[input].len()));
            let fired = reach[0].min(reach[1]);
            masks.iter_mut().for_each(|mask| mask.truncate(fired));
            let taken = masks.each_ref().map(Mask::count);
            let parts = [0, 1].map(|input| inputs[input].part(0..taken[input]));
            let given = match inputs[2].is_hole() {
                true => Batch::holes(fired),
                false => Batch::interleave(parts.iter().zip(&masks), 1)?,
            };
            let input = usize::from(reach[1] < reach[0]);
            let pause = (fired < cx.count()).then_some(Pause::Waits { input, tokens: 1 });
            Ok(Outputs::from([given]).after(Progress { fired, taken: taken[..].into(), pause }))
        }
    };
    Actor::new(start).router()
}

fn selected(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = common([node.input(0), node.input(1)])?;
    steer(&mut node.signature.inputs, 2);
    node.signature.inputs[2].ty = bool::token_type();
    Ok(())
}

/// Passes on the first `count` tokens, and then ends. All that only it reads ends too.
#[actor("take", inputs(r#in), outputs(out), refine = same_type, light)]
fn take_first(
    /// How many tokens.
    count: u64,
) -> Actor {
    steering(|_, _, inputs| Ok([take(&mut inputs[0])].into())).extent(Extent::Count(count))
}

fn same_type(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = node.input(0).clone();
    Ok(())
}

/// What is known of a token that has one of these types, which must be alike.
pub(super) fn common<'a>(types: impl IntoIterator<Item = &'a Type>) -> Result<Type> {
    types.into_iter().try_fold(Type::Any, |all, ty| match (&all, ty) {
        (Type::Image { .. }, Type::Image { .. }) if all != *ty => Ok(Type::IMAGE),
        _ => all.meet(ty).ok_or_else(|| {
            Error::coded("type-mismatch", format!("one input brings `{all}`, and another `{ty}`"))
        }),
    })
}

fn steering(fire: fn(&mut Mask, &Context<'_>, &mut [Batch]) -> Result<Outputs>) -> Actor {
    let start = move || {
        let mut mask = Mask::default();
        move |cx: &Context<'_>, inputs: &mut [Batch]| fire(&mut mask, cx, inputs)
    };
    Actor::new(start).router().ignores_position()
}
