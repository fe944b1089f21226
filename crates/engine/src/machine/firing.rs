//! One turn of one node: how many firings it can do, what they take, and where their tokens go.

use std::ops::ControlFlow::{self, Break, Continue};

use super::cell::{Cell, Firing, Origin};
use super::{Machine, Wait, call};
use crate::plan::{Kind, Subject};
use crate::{Pause, Result};

/// A live source that is being drained gets so many more firings for what it holds already.
const LAST_FIRINGS: u64 = 1 << 23;

/// Why a node does not fire now.
pub(super) enum Hold {
    /// It lacks so many tokens in this pipe, or so much room.
    Tokens(usize, u64),
    Room(usize, u64),
    /// It would rather have a fuller batch.
    Lazy,
    /// Its next firing fails, and it is not known yet whether a sink needs that.
    Failed,
    /// It never will again.
    Spent,
}

impl Machine<'_> {
    /// Does one batch of a node's firings, or finishes it. Says whether anything changed.
    #[inline]
    pub(super) fn step(&mut self, at: usize, is_eager: bool) -> Result<bool> {
        if self.cells[at].node.kind == Kind::Route && self.route(at)? {
            self.calls += 1;
            return Ok(true);
        }
        let moved = self.prepare(at, is_eager)?;
        if self.cells[at].firing.is_none() {
            return Ok(moved);
        }
        self.calls += 1;
        if !self.cells[at].lane.is_empty() {
            self.pass(at)?;
            return Ok(true);
        }
        call::fire(self.setting, &mut self.cells[at], &mut *self.workers[at])?;
        self.deliver(at)
    }

    /// Takes the tokens for a node's next firings, or finishes it. Says whether anything changed.
    #[inline]
    pub(super) fn prepare(&mut self, at: usize, is_eager: bool) -> Result<bool> {
        let (planned, has_new_values) = match self.see_values(at)? {
            Continue(are_new) => (self.measure(at, is_eager), are_new),
            Break(hold) => (Break(hold), false),
        };
        let wait = |pipe: usize, tokens, is_for_room| {
            Some(Wait { edge: self.pipes[pipe].edge, pipe, tokens, is_for_room })
        };
        self.cells[at].wait = match planned {
            Continue(firing) => return self.take(at, firing).map(|()| true),
            Break(Hold::Spent) => return self.finish(at).map(|()| true),
            Break(Hold::Tokens(pipe, tokens)) => wait(pipe, tokens, false),
            Break(Hold::Room(pipe, tokens)) => wait(pipe, tokens, true),
            Break(Hold::Lazy | Hold::Failed) => None,
        };
        // Taking a value has made room for its setter.
        Ok(has_new_values)
    }

    /// Takes the values of the flags and parameters that its next firing sees, and says whether it
    /// had to.
    #[inline]
    pub(super) fn see_values(&mut self, at: usize) -> Result<ControlFlow<Hold, bool>> {
        let tail = self.tail(at);
        let is_unread = || tail.outlets().all(|outlet| self.pipes[outlet.pipe].abandoned);
        if self.cells[at].fired >= self.cells[at].limit || !tail.node.is_sink && is_unread() {
            return Ok(Break(Hold::Spent));
        }
        let cell = &mut self.cells[at];
        if cell.failure.is_some() {
            return Ok(Break(Hold::Failed));
        }
        if cell.controls.iter().all(|seen| seen.left > 0) {
            return Ok(Continue(false));
        }
        let due = cell.controls.iter().filter(|seen| seen.left == 0).map(|seen| seen.pipe);
        if let Some(pipe) = due.into_iter().find(|&pipe| self.pipes[pipe].queue.available() == 0) {
            let is_closed = self.pipes[pipe].queue.closed;
            return Ok(Break(if is_closed { Hold::Spent } else { Hold::Tokens(pipe, 1) }));
        }
        let mut is_new = false;
        for seen in cell.controls.iter_mut().filter(|seen| seen.left == 0) {
            let differs = seen.load(&mut self.pipes[seen.pipe].queue);
            is_new |= (differs || cell.fired == 0) && seen.control.subject == Subject::Parameter;
        }
        if is_new {
            cell.apply_parameters(self.setting, Some(&mut *self.workers[at]))?;
        }
        let loaded = cell.controls.iter_mut().filter(|seen| seen.left == 0);
        loaded.for_each(|seen| seen.left = seen.reads);
        cell.apply_guards();
        Ok(Continue(true))
    }

    /// The node whose outputs a node's firings go to: the last of its lane, or else itself.
    #[inline]
    fn tail(&self, at: usize) -> &Cell<'_> {
        &self.cells[if self.cells[at].lane.is_empty() { at } else { self.cells[at].tail }]
    }

    /// The firings that its values, its tokens and its room allow.
    #[inline]
    fn measure(&self, at: usize, is_eager: bool) -> ControlFlow<Hold, Firing> {
        let cell = &self.cells[at];
        let most = (cell.node.batch >> self.shift).max(1);
        // `count` is what can be done in one call, and `backlog` what could be done at all.
        let mut count = most.min(cell.limit - cell.fired);
        count = if cell.set.is_empty() { count } else { 1 };
        for seen in &cell.controls {
            count = count.min(seen.span(&self.pipes[seen.pipe].queue, count));
        }
        let (wanted, mut backlog, mut is_short) = (count, most, false);
        for (index, input) in cell.inputs.iter().enumerate().filter(|(_, input)| input.is_on) {
            let Origin::Pipe(pipe) = input.from else { continue };
            let queue = &self.pipes[pipe].queue;
            let available = queue.available();
            if input.pace.is_dynamic() {
                let wanted = cell.wants.filter(|(input, _)| *input == index).map_or(0, |w| w.1);
                if available < wanted && !queue.closed {
                    return Break(Hold::Tokens(pipe, wanted));
                }
                count = if queue.is_plain() { count } else { 1 };
                continue;
            }
            let least = input.pace.tokens(cell.fired, 1);
            if available >= least {
                let reach = queue.reach(least, input.pace.tokens(cell.fired, wanted));
                count = count.min(input.pace.firings(cell.fired, reach));
                if !queue.closed {
                    backlog = backlog.min(input.pace.firings(cell.fired, available));
                }
            } else if !queue.closed {
                return Break(Hold::Tokens(pipe, least));
            } else if available > 0 && cell.node.actor.takes_short {
                (count, is_short) = (1, true);
            } else {
                return Break(Hold::Spent);
            }
        }
        for output in &self.tail(at).outputs {
            for outlet in output.outlets.iter().filter(|outlet| outlet.is_on) {
                let pipe = &self.pipes[outlet.pipe];
                let fits = output.pace.firings(cell.fired, pipe.room());
                // To fire for part of a batch would copy it, and the proof never needs that room.
                let least = if self.setting.network.edges[pipe.edge].is_roomy { count } else { 1 };
                if fits < least {
                    return Break(Hold::Room(outlet.pipe, output.pace.tokens(cell.fired, least)));
                }
                count = count.min(fits);
            }
        }
        if !is_eager && backlog < most / 4 && !cell.is_abstract() {
            return Break(Hold::Lazy);
        }
        let is_dummy = !cell.controls.is_empty() && {
            let mut ports = cell.inputs.iter().zip(&cell.node.inputs);
            let streams = cell.inputs.iter().filter(|input| matches!(input.from, Origin::Pipe(_)));
            let mut edges = streams.map(|input| input.is_on).chain(cell.outlets().map(|o| o.is_on));
            let first = edges.next();
            ports.any(|(input, port)| !input.is_on && !port.optional)
                || first == Some(false) && !edges.any(|is_on| is_on)
        };
        Continue(Firing { count, is_short, is_dummy })
    }

    #[inline]
    fn take(&mut self, at: usize, firing: Firing) -> Result<()> {
        let cell = &mut self.cells[at];
        for (index, input) in cell.inputs.iter().enumerate().filter(|(_, input)| input.is_on) {
            let tokens = input.pace.tokens(cell.fired, firing.count);
            cell.taken[index] = match input.from {
                Origin::Value((node, output)) => {
                    self.setting.values.get(node, output).repeat(tokens as usize)
                }
                // How many it takes is known only afterwards.
                Origin::Pipe(pipe) if cell.may_stop => {
                    let queue = &mut self.pipes[pipe].queue;
                    let wanted = cell.wants.filter(|(input, _)| *input == index).map_or(1, |w| w.1);
                    let most = cell.node.batch.max(wanted);
                    let shown =
                        if input.pace.is_dynamic() { queue.reach(wanted, most) } else { tokens };
                    cell.last[index] = queue.closed && shown == queue.available();
                    queue.peek(shown.min(queue.available()))?
                }
                Origin::Pipe(pipe) => {
                    let queue = &mut self.pipes[pipe].queue;
                    queue.take(tokens.min(queue.available()))?
                }
            };
        }
        for (due, output) in cell.due.iter_mut().zip(&cell.outputs) {
            let tokens = output.pace.tokens(cell.fired, firing.count) as usize;
            *due = if output.pace.is_dynamic() { 0 } else { tokens };
        }
        (cell.firing, cell.wait) = (Some(firing), None);
        Ok(())
    }

    /// Settles the firings that a node has done. Says whether anything changed.
    #[inline]
    pub(super) fn deliver(&mut self, at: usize) -> Result<bool> {
        let cell = &mut self.cells[at];
        let firing = cell.firing.take().expect("it has fired");
        let progress = cell.given.progress.take();
        let count = progress.as_ref().map_or(firing.count, |progress| progress.fired as u64);
        let mut moved = count > 0;
        if cell.may_stop {
            let mut taken = progress.iter().flat_map(|progress| &progress.taken);
            for input in cell.inputs.iter().filter(|input| input.is_on) {
                let Origin::Pipe(pipe) = input.from else { continue };
                let tokens = match input.pace.is_dynamic() {
                    true => taken.next().map_or(0, |&tokens| tokens as u64),
                    false => input.pace.tokens(cell.fired, count),
                };
                let queue = &mut self.pipes[pipe].queue;
                queue.skip(tokens.min(queue.available()));
                moved |= tokens > 0;
            }
        }
        for seen in &mut cell.controls {
            seen.advance(&mut self.pipes[seen.pipe].queue, count);
        }
        cell.fired += count;
        cell.real += if firing.is_dummy { 0 } else { count };
        let before = cell.wants.take();
        let is_draining = cell.node.is_live() && self.setting.resources.cancel.is_interrupted();
        if is_draining && cell.limit == cell.node.limit {
            cell.limit = cell.fired.saturating_add(LAST_FIRINGS).min(cell.limit - 1);
        }
        let mut is_over = false;
        match progress.and_then(|progress| progress.pause) {
            Some(Pause::Waits { input, tokens }) => {
                cell.wants = Some((input, tokens as u64));
                is_over = cell.last[input];
                moved |= cell.wants != before;
            }
            Some(Pause::Idle) => is_over = is_draining,
            Some(Pause::Ended) => is_over = true,
            None => {}
        }
        if cell.failure.is_some() {
            cell.entering().for_each(|pipe| self.pipes[pipe].abandon());
            moved = true;
        }
        self.send(at);
        if is_over {
            self.finish(at)?;
        }
        Ok(moved || is_over)
    }

    /// Puts what a node has given on its edges.
    #[inline]
    pub(super) fn send(&mut self, at: usize) {
        let cell = &mut self.cells[at];
        for (port, batch) in cell.given.batches.drain(..) {
            let outlets = cell.outputs[port].outlets.iter().filter(|outlet| outlet.is_on);
            let copies = outlets.clone().count();
            for (outlet, batch) in outlets.zip(std::iter::repeat_n(batch, copies)) {
                let pipe = &mut self.pipes[outlet.pipe];
                if !pipe.abandoned {
                    pipe.queue.push(batch);
                    pipe.peak = pipe.peak.max(pipe.queue.available() + pipe.elsewhere);
                }
            }
        }
    }

    fn finish(&mut self, at: usize) -> Result<()> {
        let cell = &mut self.cells[at];
        if cell.node.actor.has_state {
            call::finish(self.setting, cell, &mut *self.workers[at])?;
            self.send(at);
        }
        let cell = &mut self.cells[at];
        cell.entering().for_each(|pipe| self.pipes[pipe].abandon());
        cell.outlets().for_each(|outlet| self.pipes[outlet.pipe].queue.closed = true);
        (cell.finished, cell.wait, cell.failure) = (true, None, None);
        self.unfinished -= 1;
        self.finished.push(at);
        Ok(())
    }
}
