//! Formulas on images, as row kernels.

use std::sync::Arc;

use smallvec::SmallVec;
use tidemill_expr::{BinaryOp, Expr, ExprKind, Number, Overflow, Scalar, Sort, Span, Type, Value};
use tidemill_formula::{Circuit, Frame, Runner, Target};

use super::formula::{call, mistake};
use super::{Formula, Operand, Shared, blame, numbers_of, unfit};
use crate::{Array, Batch, Channels, Context, Error, Result, Shape, Window};

/// What the checker can tell of the result, where some of `types` are images.
pub(super) fn result_type(formula: &Formula, types: &[&Type]) -> Result<Type> {
    let mut operands = Vec::new();
    for (ty, port) in types.iter().zip(&formula.ports) {
        operands.push(match **ty {
            Type::Any => None,
            Type::Image { element, .. } => element
                .map(|element| Operand::Stream(Frame { element, channels: 1, has_opacity: false })),
            _ => Some(Operand::Number(beside_images(port, ty)?.1)),
        });
    }
    let operands: Option<Vec<Operand>> = operands.into_iter().collect();
    let circuit = operands.map(|operands| circuit(formula, &operands)).transpose()?;
    let counts = types.iter().filter(|ty| ty.signal().is_none()).map(|ty| match ty {
        Type::Image { channels, .. } => *channels,
        _ => None,
    });
    Ok(Type::Image {
        element: circuit.map(|circuit| circuit.members[0].frame.element),
        channels: counts.reduce(|one, other| one.filter(|_| one == other)).flatten(),
    })
}

/// The image of the firing `at` this place in `inputs`. `values` are those of the parameters.
pub(super) fn map(
    cx: &Context<'_>,
    shared: &Shared,
    values: &[Number],
    inputs: &[Batch],
    at: usize,
) -> Result<Array> {
    let (mut values, mut operands, mut images) = (values.to_vec(), Vec::new(), Vec::new());
    for (batch, port) in inputs.iter().zip(&shared.formula.ports) {
        operands.push(if let Some(all) = batch.downcast::<Array>() {
            let Shape { channels, element, .. } = *all[at].shape();
            images.push((&**port, &all[at]));
            let has_opacity = channels.has_alpha();
            Operand::Stream(Frame {
                element,
                channels: channels.count() - usize::from(has_opacity),
                has_opacity,
            })
        } else {
            let (element, sort) = beside_images(port, &batch.token_type())?;
            let number = numbers_of(batch, element)?.nth(at).expect("one for each firing");
            values.push(number.cast(sort.scalar(), Overflow::Fail).map_err(Error::new)?);
            Operand::Number(sort)
        });
    }
    let (shape, form) = (common_shape(&images)?, shared.form(&operands, circuit)?);
    let shape = Shape { element: form.circuit().members[0].frame.element, ..shape };
    let (width, images): (_, Vec<&Array>) =
        (shape.width(), images.iter().map(|(_, image)| *image).collect());
    Array::try_from_rows(cx, shape, &images, 0, move || {
        let mut runner = Runner::new(Arc::clone(&form));
        runner.set(&values);
        Box::new(move |windows: &[Window<'_>], row: &mut [u8]| {
            let rows: SmallVec<[&[u8]; 4]> = windows.iter().map(|window| window.row(0)).collect();
            runner.run(0, width, &rows, &mut [Target::Bytes(row)]).map_err(|failure| {
                let place = format!("in column {} of row {}", failure.firing, windows[0].y());
                blame(runner.compiled(), &failure, &place)
            })
        })
    })
}

/// The type of a number that meets images, and its sort there. It adapts to them as a literal
/// does, so that a gain from a value node leaves an image `f32`.
fn beside_images(port: &str, ty: &Type) -> Result<(Scalar, Sort)> {
    match (ty.scalar(), ty.signal()) {
        (Some(fixed @ (Scalar::Bool | Scalar::C32)), _) => Ok((fixed, Sort::Of(fixed))),
        (Some(real @ (Scalar::F32 | Scalar::F64)), _) => Ok((real, Sort::Real)),
        (Some(whole), _) => Ok((whole, Sort::Whole)),
        (None, Some(_)) => {
            let message = format!("`{port}` is `{ty}`, but only a single number can meet an image");
            Err(Error::coded("type-mismatch", message))
        }
        (None, None) => Err(unfit(port, ty)),
    }
}

/// As [`Formula::circuit`], but a truth value is white or black, and opacity is kept.
fn circuit(formula: &Formula, operands: &[Operand]) -> Result<Circuit> {
    let mut circuit = formula.circuit(operands)?;
    let (member, first) = (&mut circuit.members[0], circuit.inputs[0].element);
    match member.frame.element {
        Scalar::C32 => {
            let error = mistake("an image cannot hold complex numbers".into(), formula.expr.span);
            return Err(error.help("take `re`, `im`, `abs` or `arg` of the result"));
        }
        Scalar::Bool => {
            let [white, black] =
                [full(first), Number::from_bits(first, 0)].map(|level| Value::from(level).into());
            member.typed = Expr::new(ExprKind::If(member.typed.clone(), white, black), Span::NONE);
            member.frame.element = first;
        }
        _ => {}
    }
    if let Some(input) = circuit.inputs.iter().position(|frame| frame.has_opacity) {
        member.opacity =
            Some((input, rescaling(circuit.inputs[input].element, member.frame.element)));
        member.frame.has_opacity = true;
    }
    Ok(circuit)
}

/// White, and full opacity.
fn full(element: Scalar) -> Number {
    element.range().map_or(Number::real(element, 1.0), |(_, most)| Number::whole(element, most))
}

/// The typed formula that turns an opacity into the same one in another type.
fn rescaling(from: Scalar, to: Scalar) -> Expr {
    let opacity = Expr::new(ExprKind::Name("opacity".into()), Span::NONE);
    if from == to {
        return opacity;
    }
    let [from_full, to_full] =
        [from, to].map(|element| call("f64", Value::from(full(element)).into()));
    let binary = |op, a, b| Expr::new(ExprKind::Binary(op, a, b), Span::NONE);
    let share = binary(BinaryOp::Divide, call("f64", opacity), from_full);
    let scaled = binary(BinaryOp::Multiply, share, to_full);
    call("saturate", call(to, if to.range().is_some() { call("round", scaled) } else { scaled }))
}

/// The size of all `images`, and channels that lose nothing of any.
fn common_shape(images: &[(&str, &Array)]) -> Result<Shape> {
    use Channels::*;
    let (first, model) = (images[0].0, images[0].1.shape());
    images.iter().try_fold(model.clone(), |all, (port, image)| {
        let shape = image.shape();
        let unlike = |what| {
            Error::new(format!(
                "the images differ in {what}: `{first}` is {model}, but `{port}` is {shape}"
            ))
        };
        let channels = match (all.channels, shape.channels) {
            _ if shape.extents != all.extents => return Err(unlike("size")),
            (one, other) if one == other => one,
            (Gray, other) | (other, Gray) => other,
            (GrayAlpha | Rgb | Rgba, GrayAlpha | Rgb | Rgba) => Rgba,
            _ => return Err(unlike("channels")),
        };
        Ok(Shape { channels, ..all })
    })
}
