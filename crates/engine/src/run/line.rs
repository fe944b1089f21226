//! The edges between stages.

use crate::Result;
use crate::machine::{Pipe, Queue, Wait};
use crate::plan::{Edge, Network};
use crate::token::zero_of;

/// What the stages at both ends of an edge agree on. Within a stage only its room counts.
#[derive(Default)]
pub(super) struct Line {
    /// Tokens on their way.
    pub(super) queue: Queue,
    /// Those that the consumer has, and has not finished with.
    pub(super) lent: u64,
    /// Room for those that tasks are making.
    pub(super) claimed: u64,
    pub(super) capacity: u64,
    pub(super) abandoned: bool,
    pub(super) peak: u64,
}

impl Line {
    pub(super) fn fill(&self) -> u64 {
        self.queue.available() + self.lent + self.claimed
    }

    pub(super) fn room(&self) -> u64 {
        if self.abandoned { u64::MAX } else { self.capacity.saturating_sub(self.fill()) }
    }

    /// Takes what a producer has given, and says whether its consumer has news.
    pub(super) fn receive(&mut self, outlet: &mut Pipe) -> bool {
        let has_tokens = outlet.queue.available() > 0;
        outlet.queue.drain().filter(|_| !self.abandoned).for_each(|batch| self.queue.push(batch));
        self.peak = self.peak.max(self.queue.available() + self.lent);
        has_tokens
    }

    pub(super) fn abandon(&mut self) {
        (self.abandoned, self.lent) = (true, 0);
        self.queue.drain().for_each(drop);
    }

    /// Whether a wait that began earlier still holds.
    pub(super) fn blocks(&self, wait: Wait) -> bool {
        match wait.is_for_room {
            true => self.room() < wait.tokens,
            false => self.fill() < wait.tokens && !self.queue.closed,
        }
    }
}

/// Starts the queue of an edge: zeros for its reader to look back at, and then its initial tokens.
pub(super) fn prime(queue: &mut Queue, edge: &Edge, history: u64) -> Result<()> {
    queue.reset(history, 0);
    pad(queue, edge, history)?;
    edge.initial.iter().for_each(|batch| queue.push(batch.clone()));
    Ok(())
}

pub(super) fn pad(queue: &mut Queue, edge: &Edge, zeros: u64) -> Result<()> {
    if zeros > 0 {
        queue.push(zero_of(&edge.ty)?.repeat(zeros as usize));
    }
    Ok(())
}

/// The consumer's end of an edge, before anything has fired.
pub(super) fn first_pipe(network: &Network, at: usize) -> Result<Pipe> {
    let mut pipe = Pipe::new(at, network.edges[at].near);
    prime(&mut pipe.queue, &network.edges[at], network.window(at))?;
    pipe.peak = pipe.queue.available();
    Ok(pipe)
}

/// Whether both ends of an edge are among `nodes`, which are in order.
pub(super) fn joins(network: &Network, nodes: &[usize], edge: usize) -> bool {
    let ends = [Some(network.edges[edge].from.0), network.edges[edge].consumer()];
    ends.iter().all(|end| end.is_some_and(|node| nodes.binary_search(&node).is_ok()))
}
