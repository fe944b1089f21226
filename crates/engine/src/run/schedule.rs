//! Decides what fires next. This is bookkeeping alone: it runs no actor and knows no thread.
//!
//! Room in a queue is claimed when its producer starts and freed when its consumer ends, as the
//! proof assumes. Tasks may end in any order, but their tokens enter queues in firing order. Of
//! the stages that are ready the one furthest downstream goes first, which keeps few tokens alive.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Range;

use smallvec::SmallVec;

use super::stage::{Memo, Yield};
use crate::plan::{OutputId, Plan};
use crate::{Batch, Error, Result};

/// So many tasks must fit in memory before one more is tried beside them.
const CALM_TASKS: usize = 16;

pub(super) struct Schedule<'a> {
    plan: &'a Plan,
    stages: Vec<StageState>,
    queues: Vec<QueueState>,
    /// The stages that may be ready or finished. No other is.
    awake: BTreeSet<usize>,
    unfinished: usize,
    running: usize,
    /// The most tasks at once. It shrinks when memory runs out, and slowly grows back.
    width: usize,
    threads: usize,
    /// Tasks that have ended since `width` last changed.
    calm: usize,
    retries: Vec<Task>,
    kept: HashMap<OutputId, Vec<Batch>>,
    error: Option<Error>,
}

#[derive(Default)]
struct StageState {
    /// Firings that have been handed out, and those whose tokens have entered the queues.
    started: u64,
    committed: u64,
    /// Tasks that ended before an earlier one, by first firing, with their last.
    early: BTreeMap<u64, (u64, Yield)>,
    has_state: bool,
    /// Away while a task has it.
    memo: Option<Memo>,
    finished: bool,
}

#[derive(Default)]
struct QueueState {
    batches: VecDeque<Batch>,
    len: u64,
    /// `len`, and the room that running tasks hold.
    held: u64,
    capacity: u64,
    /// No more tokens will come.
    closed: bool,
    /// No more tokens will be taken.
    abandoned: bool,
}

pub(super) struct Task {
    pub(super) stage: usize,
    pub(super) work: Work,
    /// Whether other tasks could run beside it.
    crowded: bool,
}

pub(super) enum Work {
    /// `inputs` holds the tokens from each queue, in one or more parts.
    Fire {
        firings: Range<u64>,
        inputs: Vec<SmallVec<[Batch; 1]>>,
        memo: Option<Memo>,
    },
    Finish {
        fired: u64,
        memo: Memo,
    },
}

impl Task {
    pub(super) fn may_be_retried(&self) -> bool {
        self.crowded && matches!(self.work, Work::Fire { memo: None, .. })
    }
}

impl<'a> Schedule<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        initial: Vec<Vec<Batch>>,
        memos: Vec<Option<Memo>>,
        threads: usize,
    ) -> Self {
        let stage = |memo: Option<Memo>| StageState {
            has_state: memo.is_some(),
            memo,
            ..StageState::default()
        };
        let queues = plan.queues.iter().zip(initial).map(|(queue, batches)| {
            let (len, capacity) = (queue.initial, queue.capacity);
            QueueState {
                batches: batches.into(),
                len,
                held: len,
                capacity,
                ..QueueState::default()
            }
        });
        let slots = plan.stages.iter().flat_map(|stage| &stage.slots);
        Schedule {
            plan,
            stages: memos.into_iter().map(stage).collect(),
            queues: queues.collect(),
            awake: (0..plan.stages.len()).collect(),
            unfinished: plan.stages.len(),
            running: 0,
            width: threads,
            threads,
            calm: 0,
            retries: Vec::new(),
            kept: slots.filter(|slot| slot.kept).map(|slot| (slot.output, Vec::new())).collect(),
            error: None,
        }
    }

    /// The next task, if one is ready. It must come back through `complete`, `retry` or `fail`.
    pub(super) fn next(&mut self) -> Option<Task> {
        if self.error.is_some() || self.running >= self.width {
            return None;
        }
        let (stage, work) = match self.retries.pop() {
            Some(task) => (task.stage, task.work),
            None => self.find_work()?,
        };
        self.running += 1;
        Some(Task { stage, work, crowded: self.width > 1 })
    }

    pub(super) fn complete(&mut self, task: Task, made: Yield) {
        self.running -= 1;
        self.calm += 1;
        if self.calm >= CALM_TASKS && self.retries.is_empty() {
            (self.width, self.calm) = (self.threads.min(self.width + 1), 0);
        }
        let (plan, stage) = (self.plan, task.stage);
        self.awake.insert(stage);
        let Work::Fire { firings, memo, .. } = task.work else {
            self.deliver(stage, 0, made);
            return self.finish(stage);
        };
        for &queue in &plan.stages[stage].inputs {
            self.queues[queue].held -= (firings.end - firings.start) * plan.queues[queue].consume;
            self.awake.insert(plan.queues[queue].from);
        }
        self.stages[stage].memo = memo;
        self.stages[stage].early.insert(firings.start, (firings.end, made));
        loop {
            let state = &mut self.stages[stage];
            let Some((end, made)) = state.early.remove(&state.committed) else { break };
            let count = end - std::mem::replace(&mut state.committed, end);
            self.deliver(stage, count, made);
        }
    }

    /// Takes back a task that ran out of memory, to be done again with fewer beside it.
    pub(super) fn retry(&mut self, task: Task) {
        self.running -= 1;
        (self.width, self.calm) = (self.running.clamp(1, self.width), 0);
        self.retries.push(task);
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.running -= 1;
        error.keep_in(&mut self.error);
    }

    pub(super) fn is_over(&self) -> bool {
        self.running == 0 && (self.unfinished == 0 || self.error.is_some())
    }

    pub(super) fn fired(&self, stage: usize) -> u64 {
        self.stages[stage].committed
    }

    pub(super) fn into_result(self) -> Result<HashMap<OutputId, Vec<Batch>>> {
        self.error.map_or(Ok(self.kept), Err)
    }

    fn find_work(&mut self) -> Option<(usize, Work)> {
        loop {
            while let Some(stage) = self.awake.pop_last() {
                if let Some(work) = self.advance(stage) {
                    self.awake.insert(stage);
                    return Some((stage, work));
                }
            }
            if self.running > 0 || self.unfinished == 0 {
                return None;
            }
            if !self.grow() {
                self.error = Some(Error::coded(
                    "deadlock",
                    "no node can fire, though some have not finished",
                ));
                return None;
            }
        }
    }

    /// Starts what `stage` can do now, or finishes it if it will never fire again.
    fn advance(&mut self, stage: usize) -> Option<Work> {
        let state = &self.stages[stage];
        if state.finished || (state.has_state && state.memo.is_none()) {
            return None;
        }
        if self.is_spent(stage) {
            if state.committed == state.started {
                let fired = state.committed;
                match self.stages[stage].memo.take() {
                    Some(memo) => return Some(Work::Finish { fired, memo }),
                    None => self.finish(stage),
                }
            }
            return None;
        }
        let planned = &self.plan.stages[stage];
        let room = planned.outputs.iter().map(|&queue| self.room(queue)).fold(u64::MAX, u64::min);
        let count = self.possible(stage).min(room);
        if count == 0 {
            return None;
        }
        for &queue in &planned.outputs {
            self.queues[queue].held += count * self.plan.queues[queue].produce.unwrap_or(1);
        }
        let take =
            |&queue: &usize| self.queues[queue].take(count * self.plan.queues[queue].consume);
        let inputs = planned.inputs.iter().map(take).collect();
        let state = &mut self.stages[stage];
        state.started += count;
        Some(Work::Fire {
            firings: state.started - count..state.started,
            inputs,
            memo: state.memo.take(),
        })
    }

    fn is_spent(&self, stage: usize) -> bool {
        let planned = &self.plan.stages[stage];
        let is_dry = |&queue: &usize| {
            self.queues[queue].closed && self.queues[queue].len < self.plan.queues[queue].consume
        };
        planned.limit == Some(self.stages[stage].started)
            || planned.inputs.iter().any(is_dry)
            || !planned.is_sink && planned.outputs.iter().all(|&queue| self.queues[queue].abandoned)
    }

    /// The firings that the tokens allow in one task. It stops where a batch does, so that no
    /// token is copied and all its firings have the same facts and holes.
    fn possible(&self, stage: usize) -> u64 {
        let planned = &self.plan.stages[stage];
        let left = planned.limit.map_or(u64::MAX, |limit| limit - self.stages[stage].started);
        planned.inputs.iter().fold(planned.batch.min(left), |count, &queue| {
            let (state, rate) = (&self.queues[queue], self.plan.queues[queue].consume);
            let front = state.batches.front().map_or(0, Batch::len) as u64;
            count.min(state.len / rate).min((front / rate).max(1))
        })
    }

    /// The firings that a queue has room for. A dynamic rate claims one token, and may overshoot.
    fn room(&self, queue: usize) -> u64 {
        let state = &self.queues[queue];
        let rate = self.plan.queues[queue].produce.unwrap_or(1);
        if state.abandoned {
            u64::MAX
        } else {
            state.capacity.saturating_sub(state.held) / rate.max(1)
        }
    }

    /// Parks' rule for an artificial deadlock: the smallest queue that holds a stage back grows.
    fn grow(&mut self) -> bool {
        let blocks = |&queue: &usize| {
            let planned = &self.plan.queues[queue];
            let is_waiting = !self.stages[planned.from].finished && self.possible(planned.from) > 0;
            !planned.fixed && is_waiting && self.room(queue) == 0
        };
        let smallest =
            (0..self.queues.len()).filter(blocks).min_by_key(|&queue| self.queues[queue].capacity);
        let Some(queue) = smallest else { return false };
        let (state, planned) = (&mut self.queues[queue], &self.plan.queues[queue]);
        state.capacity = state.held.saturating_add(planned.produce.unwrap_or(1));
        self.awake.insert(planned.from);
        true
    }

    /// Puts the tokens of `count` firings into the queues.
    fn deliver(&mut self, stage: usize, count: u64, made: Yield) {
        for (slot, batches) in self.plan.stages[stage].slots.iter().zip(made) {
            let given: u64 = batches.iter().map(|batch| batch.len() as u64).sum();
            for &queue in &slot.queues {
                let (state, planned) = (&mut self.queues[queue], &self.plan.queues[queue]);
                state.held -= count * planned.produce.unwrap_or(1);
                if !state.abandoned {
                    state.batches.extend(batches.iter().cloned());
                    state.len += given;
                    state.held += given;
                    self.awake.insert(planned.to);
                }
            }
            if let Some(kept) = self.kept.get_mut(&slot.output).filter(|_| slot.kept) {
                kept.extend(batches);
            }
        }
    }

    fn finish(&mut self, stage: usize) {
        self.stages[stage].finished = true;
        self.unfinished -= 1;
        for &queue in &self.plan.stages[stage].inputs {
            self.queues[queue].abandoned = true;
            self.queues[queue].batches.clear();
            self.awake.insert(self.plan.queues[queue].from);
        }
        for &queue in &self.plan.stages[stage].outputs {
            self.queues[queue].closed = true;
            self.awake.insert(self.plan.queues[queue].to);
        }
    }
}

impl QueueState {
    fn take(&mut self, tokens: u64) -> SmallVec<[Batch; 1]> {
        self.len -= tokens;
        let (mut parts, mut wanted) = (SmallVec::new(), tokens as usize);
        while wanted > 0 {
            let front = self.batches.pop_front().expect("the tokens were counted");
            let taken = wanted.min(front.len());
            if taken < front.len() {
                self.batches.push_front(front.part(taken..front.len()));
            }
            parts.push(front.part(0..taken));
            wanted -= taken;
        }
        parts
    }
}
