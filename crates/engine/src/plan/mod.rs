//! The planner: turns one unit of a proved graph into stages, and sizes the queues between them.

mod bounds;
mod control;
mod explain;
mod formulas;
mod hidden;
mod limits;
mod lower;
mod network;
mod pace;
mod passes;
mod size;
mod stages;

use std::collections::HashMap;

pub(crate) use explain::explain;
pub(crate) use hidden::within;
pub(crate) use limits::needed;
pub(crate) use lower::{Model, is_fine};
pub(crate) use network::{Control, Edge, Feed, Input, Kind, Network, Node, Subject, Target};
pub(crate) use pace::{Pace, product};
pub(crate) use stages::{Sharing, Stage};

use crate::run::{BoundGraph, Run};
use crate::{Reservation, Resources, Result};

/// A node of the wiring, and one of its outputs.
pub(crate) type OutputId = (usize, usize);

/// Stands for a count without end.
pub(crate) const ENDLESS: u64 = u64::MAX;

pub(crate) struct Plan {
    pub(crate) network: Network,
    /// Upstream before downstream, but for feedback.
    pub(crate) stages: Vec<Stage>,
    _memory: Vec<Reservation>,
}

impl Plan {
    /// Plans `nodes`, whose actors have been made.
    pub(crate) fn new(
        graph: &BoundGraph,
        run: &Run,
        nodes: &[usize],
        resources: &Resources,
    ) -> Result<Plan> {
        let mut memory = Vec::new();
        let mut network = lower::lower(graph, run, nodes, resources, &mut memory)?;
        control::connect(&mut network, graph, run);
        network.tidy();
        formulas::fuse(&mut network, graph)?;
        network.tidy();
        limits::limit_firings(&mut network, graph.iterations);

        // Sharing a stage's work makes it wait for whole rounds, which a live stream must not.
        let shares = resources.threads() > 1 && run.options.latency.is_none() && !network.is_live();
        let mut stages =
            stages::group(&network, if shares { size::task_bytes(resources) } else { 0 });
        if !bounds::bound(&mut network, &stages, graph) && shares {
            stages = stages::group(&network, 0);
            bounds::bound(&mut network, &stages, graph);
        }
        passes::choose(&mut network, &stages, &graph.scope.wiring);
        size::batch(&mut network, &mut stages, &run.options, resources);
        memory.extend(bounds::reserve(&network, graph, run, resources)?);
        Ok(Plan { network, stages, _memory: memory })
    }

    /// How often each node of the wiring fires at most; `None` for ever.
    pub(crate) fn limits(&self) -> HashMap<usize, Option<u64>> {
        let limit = |node: &Node| (node.limit != ENDLESS).then_some(node.limit);
        let nodes = self.network.nodes.iter();
        nodes.flat_map(|node| node.members.iter().map(move |&at| (at, limit(node)))).collect()
    }
}
