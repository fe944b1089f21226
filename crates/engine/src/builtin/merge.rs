//! The ordered merge.

use smallvec::SmallVec;
use tidemill_expr::{Scalar, Type};

use super::routing::common;
use crate::actor::Mark;
use crate::{
    Actor, Batch, Context, Error, Outputs, Pause, Progress, Rate, Reader, Refinement, Result,
    Setup, Stop, Token, Worker, Writer, actor,
};

/// Joins streams of rising numbers into one that rises too.
///
/// Each firing waits for the next number of every stream that has not ended, and gives the least.
#[actor("merge", inputs(r#in = "Any number of streams."), outputs(out), refine = ordered, light)]
fn merge(
    node: &Setup<'_>,
    /// Whether to give equal numbers only once.
    #[param(default = false)]
    unique: bool,
) -> Result<Actor> {
    fn of<T: Token + Copy + PartialOrd>(unique: bool) -> Result<Actor> {
        Ok(Actor::with_state(move || Merge::<T> { unique, last: None }))
    }
    match node.signature().outputs[0].ty.scalar() {
        Some(Scalar::U8) => of::<u8>(unique),
        Some(Scalar::U16) => of::<u16>(unique),
        Some(Scalar::U32) => of::<u32>(unique),
        Some(Scalar::U64) => of::<u64>(unique),
        Some(Scalar::I8) => of::<i8>(unique),
        Some(Scalar::I16) => of::<i16>(unique),
        Some(Scalar::I32) => of::<i32>(unique),
        Some(Scalar::F32) => of::<f32>(unique),
        Some(Scalar::F64) => of::<f64>(unique),
        // In a loop that nothing else feeds, whole initial tokens are all that gives a type.
        _ => of::<i64>(unique),
    }
}

fn ordered(node: &mut Refinement<'_>) -> Result<()> {
    let ty = common((0..node.input_count()).map(|input| node.input(input)))?;
    if ty != Type::Any && matches!(ty.scalar(), None | Some(Scalar::Bool | Scalar::C32)) {
        return Err(Error::coded("type-mismatch", format!("`{ty}` has no order to merge by")));
    }
    let input = &mut node.signature.inputs[0];
    (input.rate, input.variadic) = (Rate::Dynamic, true);
    node.signature.outputs[0].ty = ty;
    Ok(())
}

struct Merge<T> {
    unique: bool,
    last: Option<T>,
}

impl<T: Token + Copy + PartialOrd> Merge<T> {
    /// Takes the least of the streams' next numbers. Dropping repeats may be done twice, so it
    /// needs no undoing.
    fn next(&mut self, streams: &mut [Reader<'_, T>]) -> Result<T, Stop> {
        let mut least: Option<(T, usize)> = None;
        for (at, stream) in streams.iter_mut().enumerate() {
            while !stream.has_ended()? {
                let next = stream.peek(1)?[0];
                if !(self.unique && self.last == Some(next)) {
                    least = least.filter(|(least, _)| *least <= next).or(Some((next, at)));
                    break;
                }
                stream.take()?;
                stream.mark();
            }
        }
        let (least, at) = least.ok_or(Stop::End)?;
        streams[at].take()?;
        streams[at].mark();
        self.last = Some(least);
        Ok(least)
    }
}

impl<T: Token + Copy + PartialOrd> Worker for Merge<T> {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let streams = inputs.iter().enumerate().map(|(at, batch)| Reader::new(cx, at, batch));
        let mut streams = streams.collect::<Result<SmallVec<[_; 8]>>>()?;
        let (mut merged, mut pause) = (Writer::new(cx.count()), None);
        while pause.is_none() && merged.mark() < cx.count() {
            match self.next(&mut streams) {
                Ok(least) => merged.give(least),
                Err(Stop::Blocked(why)) => pause = Some(why),
                Err(Stop::End) => pause = Some(Pause::Ended),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
        let (fired, taken) = (merged.mark(), streams.iter_mut().map(Mark::mark).collect());
        Ok(Outputs::from([merged.into()]).after(Progress { fired, taken, pause }))
    }
}
