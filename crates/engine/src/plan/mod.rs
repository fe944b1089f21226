//! The planner: turns one unit of a proved graph into stages and the queues between them.
//!
//! A *stage* is a group of nodes that fire together as one task, so a token passes through all
//! of them on one core. Firings of a stage without state run side by side. Stages form a pipeline.

mod fuse;
mod size;

use std::collections::HashMap;

pub(crate) use size::needed;
use tidemill_expr::Name;

use crate::dag::Dag;
use crate::run::BoundGraph;
use crate::{Resources, Result};

/// A node, and one of its outputs.
pub(crate) type OutputId = (usize, usize);

pub(crate) struct Plan {
    /// Upstream before downstream, but for feedback.
    pub(crate) stages: Vec<Stage>,
    pub(crate) queues: Vec<Queue>,
}

#[derive(Default)]
pub(crate) struct Stage {
    /// Only the first reads queues; each of the others reads earlier steps.
    pub(crate) steps: Vec<Step>,
    pub(crate) order: Dag,
    /// One for each output of each step.
    pub(crate) slots: Vec<Slot>,
    pub(crate) inputs: Vec<usize>,
    pub(crate) outputs: Vec<usize>,
    /// Whether it must fire even if nobody reads its queues: it has a sink, a kept output, or a
    /// dynamic one, of which there is no telling beforehand how much is needed.
    pub(crate) is_sink: bool,
    /// Whether its tokens are so small that a task should be many firings.
    pub(crate) is_fine: bool,
    /// The most firings in one task.
    pub(crate) batch: u64,
    /// How often it fires; only an upper limit downstream of a dynamic rate.
    pub(crate) limit: Option<u64>,
}

pub(crate) struct Step {
    pub(crate) node: usize,
    pub(crate) inputs: Vec<Feed>,
    /// The slot of its first output. The others follow.
    pub(crate) slot: usize,
    /// Its name in a trace, after those of the nodes whose rows it makes.
    pub(crate) label: Name,
}

/// Where an input's tokens come from.
#[derive(Clone, Copy)]
pub(crate) enum Feed {
    /// This one of the stage's input queues.
    Queue(usize),
    Slot(usize),
    Value(OutputId),
}

/// Holds one output's tokens during a firing of a stage.
pub(crate) struct Slot {
    pub(crate) output: OutputId,
    /// How many inputs in the stage read it.
    pub(crate) readers: usize,
    pub(crate) queues: Vec<usize>,
    /// Whether its tokens outlive the unit: a value, or an output of a subgraph.
    pub(crate) kept: bool,
    /// Whether an image here is left as a row kernel, for its readers to run.
    pub(crate) deferred: bool,
}

pub(crate) struct Queue {
    pub(crate) link: usize,
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// `None` for a dynamic rate.
    pub(crate) produce: Option<u64>,
    pub(crate) consume: u64,
    pub(crate) initial: u64,
    /// The most tokens it holds, counting those being made and those being read.
    pub(crate) capacity: u64,
    /// Whether the user or a proof set the capacity, so that it never grows.
    pub(crate) fixed: bool,
}

impl Slot {
    pub(crate) fn leaves_stage(&self) -> bool {
        self.kept || !self.queues.is_empty()
    }
}

impl Plan {
    /// Plans `nodes`, whose actors have been made.
    pub(crate) fn new(
        graph: &BoundGraph,
        nodes: &[usize],
        resources: &Resources,
        iterations: Option<u64>,
    ) -> Result<Plan> {
        let mut plan = fuse::group(graph, nodes)?;
        size::limit_firings(&mut plan, graph, iterations);
        size::size_queues(&mut plan, graph, resources.threads() as u64);
        Ok(plan)
    }

    pub(crate) fn is_dynamic(&self) -> bool {
        self.queues.iter().any(|queue| queue.produce.is_none())
    }

    /// How often each node fires at most; `None` for ever.
    pub(crate) fn limits(&self) -> HashMap<usize, Option<u64>> {
        let stages = self.stages.iter();
        stages.flat_map(|stage| stage.steps.iter().map(|step| (step.node, stage.limit))).collect()
    }
}
