//! Gates and rejoins on small tokens, for many values of their flags at once.

use tidemill_analysis::Decision;

use super::Machine;
use super::cell::{Origin, Seen};
use crate::plan::Subject;
use crate::{Batch, Mask, Result};

/// From this many tokens for each value on, runs of equal values are as quick and copy nothing.
const LONG_RUN: u64 = 256;

/// Kept from one batch to the next, for their memory.
#[derive(Default)]
pub(super) struct Masks {
    /// By control, and then by edge: the inputs and last the output.
    flags: Vec<Mask>,
    edges: Vec<Mask>,
}

impl Machine<'_> {
    /// Routes the tokens for many values of the quickest flags, if it stands at the start of one.
    /// Slower flags stay as they are meanwhile. Says whether it routed any.
    pub(super) fn route(&mut self, at: usize) -> Result<bool> {
        let cell = &mut self.cells[at];
        let run = cell.controls.iter().map(|seen| seen.reads).min().unwrap_or(u64::MAX);
        let is_quick =
            |seen: &Seen<'_>| seen.reads == run && seen.control.subject != Subject::Parameter;
        let is_ready =
            |seen: &Seen<'_>| if is_quick(seen) { seen.left == 0 } else { seen.value.is_some() };
        let [outlet] = &cell.outputs[0].outlets[..] else { return Ok(false) };
        if run >= LONG_RUN
            || !cell.controls.iter().all(is_ready)
            || !cell.entering().all(|pipe| self.pipes[pipe].queue.is_plain())
            || self.pipes[outlet.pipe].abandoned
        {
            return Ok(false);
        }
        let most = (cell.node.batch >> self.shift).min(cell.limit.saturating_sub(cell.fired)) / run;
        let known = cell.controls.iter().map(|seen| match is_quick(seen) {
            true => self.pipes[seen.pipe].queue.reach(1, most),
            false => seen.left / run,
        });
        let mut values = known.fold(most, u64::min) as usize;
        if values < 2 {
            return Ok(false);
        }

        let Masks { flags, edges } = &mut self.masks;
        flags.resize_with(flags.len().max(cell.controls.len()), Mask::default);
        edges.resize_with(edges.len().max(cell.inputs.len() + 1), Mask::default);
        for (seen, mask) in cell.controls.iter().zip(flags.iter_mut()) {
            match is_quick(seen) {
                true => mask.pack(self.pipes[seen.pipe].queue.peek(values as u64)?.tokens()?),
                false => mask.fill(values, |_| if seen.value == Some(1) { u64::MAX } else { 0 }),
            }
        }
        let flag = |flag: usize| {
            let place =
                cell.controls.iter().position(|seen| seen.control.subject == Subject::Flag(flag));
            &flags[place.expect("a node sees the flags of its guards")]
        };
        let pipe = |origin| if let Origin::Pipe(pipe) = origin { pipe } else { unreachable!() };
        let inputs = cell.inputs.iter().map(|input| {
            let queue = &self.pipes[pipe(input.from)].queue;
            (
                input.guard,
                if cell.inputs.len() == 1 {
                    queue.reach(run, most * run)
                } else {
                    queue.available()
                },
            )
        });
        let limits = inputs.chain([(outlet.guard, self.pipes[outlet.pipe].room())]);
        for ((guard, tokens), mask) in limits.zip(edges.iter_mut()) {
            match guard {
                None => mask.fill(values, |_| u64::MAX),
                // Most guards are one flag or its opposite.
                Some(Decision::On(index, cases))
                    if let [Decision::Always(off), Decision::Always(_)] = **cases =>
                {
                    let (values_of, flip) = (flag(*index), u64::from(off).wrapping_neg());
                    mask.fill(values, |at| values_of.word(at) ^ flip);
                }
                Some(guard) => mask.fill(values, |at| word(guard, at, &flag)),
            }
            values = mask.reach((tokens / run).try_into().unwrap_or(usize::MAX));
        }
        if values == 0 {
            return Ok(false);
        }

        edges[..=cell.inputs.len()].iter_mut().for_each(|mask| mask.truncate(values));
        for ((input, taken), mask) in cell.inputs.iter().zip(&mut cell.taken).zip(edges.iter()) {
            *taken = self.pipes[pipe(input.from)].queue.take(mask.count() as u64 * run)?;
        }
        let whole = Batch::interleave(cell.taken.iter().zip(edges.iter()), run as usize)?;
        cell.taken.fill(Batch::default());
        if !whole.is_empty() {
            cell.given.give(0, whole.pick(&edges[cell.inputs.len()], run as usize));
        }
        let firings = values as u64 * run;
        for seen in &mut cell.controls {
            seen.advance(&mut self.pipes[seen.pipe].queue, firings);
        }
        (cell.fired, cell.wait) = (cell.fired + firings, None);
        cell.outputs[0].outlets[0].is_on = true;
        self.send(at);
        Ok(true)
    }
}

/// Whether a guard holds for each of the 64 values in the word at this place.
#[inline]
fn word<'a>(guard: &Decision, at: usize, flag: &impl Fn(usize) -> &'a Mask) -> u64 {
    match guard {
        Decision::Always(holds) => u64::from(*holds).wrapping_neg(),
        Decision::On(index, cases) => {
            let on = flag(*index).word(at);
            !on & word(&cases[0], at, flag) | on & word(&cases[1], at, flag)
        }
    }
}
