//! Taking frames apart and putting them together.

use tidemill_engine::{Actor, Batch, Context, Error, Outputs, Refinement, Result, Setup, actor};

use super::complex::promote;
use super::{pure, whole_constant};
use crate::frame::Frame;

/// Gives each channel an output of its own: `channel0`, `channel1` and so on.
#[actor("signal.split", inputs(input), outputs(channel0, channel1), refine = split_ports, light)]
fn split(
    setup: &Setup<'_>,
    /// How many channels the signal has.
    #[param(min = 1, max = 65535, default = 2, structural)]
    channels: usize,
) -> Result<Actor> {
    let frame = Frame::of_input(setup, 0)?;
    let mono = Frame { channels: 1, ..frame };
    let fire = move |cx: &Context<'_>, inputs: &mut [Batch]| -> Result<Outputs> {
        let floats = frame.floats(&inputs[0])?;
        let channel = |at| mono.make(cx.count(), |out| gather(floats, frame, at, out));
        Ok((0..channels).map(channel).collect())
    };
    Ok(Actor::new(move || fire).ignores_position())
}

fn split_ports(node: &mut Refinement<'_>) -> Result<()> {
    let channels = whole_constant(node, "channels").unwrap_or(2);
    let mut port = node.signature.outputs[0].clone();
    if let Some(frame) = Frame::arriving(node, 0)? {
        if frame.channels != channels {
            let has = frame.channels;
            let message = format!("it splits {channels} channels, but the signal has {has}");
            return Err(
                Error::coded("type-mismatch", message).help(format!("write `signal.split({has})`"))
            );
        }
        port.ty = Frame { channels: 1, ..frame }.signal().into();
    }
    let named = |channel| {
        port.name = format!("channel{channel}").into();
        port.clone()
    };
    node.signature.outputs = (0..channels).map(named).collect();
    Ok(())
}

/// Makes one signal of the channels of several, in the order of their edges.
///
/// It is complex if any of them is.
#[actor("signal.join", inputs(inputs), outputs(out), refine = joined_frame, light)]
fn join(setup: &Setup<'_>) -> Result<Actor> {
    let (frames, out) = (all_inputs(setup)?, Frame::of_output(setup, 0)?);
    Ok(pure(move |cx, inputs| {
        let mut joined = out.make(cx.count(), |_| {});
        let (floats, mut start) = (out.floats_mut(&mut joined)?, 0);
        for (input, &frame) in inputs.iter_mut().zip(&frames) {
            let input = std::mem::take(input);
            let input = if out.is_complex { promote(input, frame)? } else { input };
            let width = frame.channels * out.parts();
            place(out.floats(&input)?, width, floats, out.width(), start);
            start += width;
        }
        Ok(joined)
    }))
}

fn joined_frame(node: &mut Refinement<'_>) -> Result<()> {
    let frames: Option<Vec<Frame>> = all_arriving(node)?.into_iter().collect();
    let Some(frames) = frames.filter(|frames| !frames.is_empty()) else { return Ok(()) };
    let channels = frames.iter().map(|frame| frame.channels).sum();
    if channels > u16::MAX.into() {
        return Err(Error::coded(
            "type-mismatch",
            format!("{channels} channels are more than the 65535 that a frame holds"),
        ));
    }
    let is_complex = frames.iter().any(|frame| frame.is_complex);
    node.signature.outputs[0].ty = Frame { is_complex, channels, rate: None }.signal().into();
    Ok(())
}

/// In `refine`: makes the one input take any number of edges, and says what reaches each.
pub(super) fn all_arriving(node: &mut Refinement<'_>) -> Result<Vec<Option<Frame>>> {
    let (edges, ports) = (node.input_count(), &mut node.signature.inputs);
    ports[0].variadic = true;
    // Formulas and messages tell the edges apart by name.
    for edge in 1..edges {
        ports.push(ports[0].clone());
        ports[edge].name = format!("{}[{edge}]", ports[0].name).into();
    }
    (0..edges).map(|edge| Frame::arriving(node, edge)).collect()
}

/// What reaches each input.
pub(super) fn all_inputs(setup: &Setup<'_>) -> Result<Vec<Frame>> {
    (0..setup.signature().inputs.len()).map(|input| Frame::of_input(setup, input)).collect()
}

/// `batch` as frames like `frame`. It has those already, or one channel, which is then repeated.
pub(super) fn spread(batch: Batch, frame: Frame) -> Result<Batch> {
    if batch.channels() == frame.channels {
        return Ok(batch);
    }
    let floats = frame.floats(&batch)?;
    Ok(frame.make(batch.len(), |out| repeat(floats, frame.parts(), out)))
}

/// Calls `$function`, with its last argument as a constant if that is a small and common size.
/// Copies and loops of such a size are then unrolled.
macro_rules! by_size {
    ($function:ident($($argument:expr),*; $size:expr)) => {
        match $size {
            1 => $function($($argument,)* 1),
            2 => $function($($argument,)* 2),
            3 => $function($($argument,)* 3),
            4 => $function($($argument,)* 4),
            6 => $function($($argument,)* 6),
            size => $function($($argument,)* size),
        }
    };
}

/// Fills `out` by repeating each run of `width` floats equally often.
pub(super) fn repeat(floats: &[f32], width: usize, out: &mut [f32]) {
    #[inline(always)]
    fn repeat(floats: &[f32], out: &mut [f32], width: usize, times: usize) {
        for (all, run) in out.chunks_exact_mut(times * width).zip(floats.chunks_exact(width)) {
            for copy in 0..times {
                all[copy * width..][..width].copy_from_slice(run);
            }
        }
    }
    match (width, out.len() / floats.len()) {
        (1, times) => by_size!(repeat(floats, out, 1; times)),
        (2, times) => by_size!(repeat(floats, out, 2; times)),
        (_, times) => repeat(floats, out, width, times),
    }
}

/// Copies a run of `width` floats out of every `stride`, the first of them at `start`.
pub(super) fn pick(floats: &[f32], stride: usize, start: usize, out: &mut [f32], width: usize) {
    #[inline(always)]
    fn pick(floats: &[f32], stride: usize, start: usize, out: &mut [f32], width: usize) {
        for (all, out) in floats.chunks_exact(stride).zip(out.chunks_exact_mut(width)) {
            out.copy_from_slice(&all[start..start + width]);
        }
    }
    by_size!(pick(floats, stride, start, out; width));
}

/// The reverse of [`pick`], which leaves the rest of `out` as it is.
pub(super) fn place(floats: &[f32], width: usize, out: &mut [f32], stride: usize, start: usize) {
    #[inline(always)]
    fn place(floats: &[f32], out: &mut [f32], stride: usize, start: usize, width: usize) {
        for (all, run) in out.chunks_exact_mut(stride).zip(floats.chunks_exact(width)) {
            all[start..start + width].copy_from_slice(run);
        }
    }
    by_size!(place(floats, out, stride, start; width));
}

/// One channel of some frames.
pub(super) fn gather(floats: &[f32], frame: Frame, channel: usize, out: &mut [f32]) {
    if frame.channels == 1 {
        return out.copy_from_slice(floats);
    }
    pick(floats, frame.width(), channel * frame.parts(), out, frame.parts());
}
