//! Binds a checked graph to its files: makes the actors, plans, and claims the outputs.
//!
//! All this happens before anything is written, except for a node with an argument that names a
//! value. That node, and the plan of its unit, wait until the value is there; if it names files,
//! that value is computed before all else.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tidemill_analysis::Verdict;
use tidemill_graph::{Bound, Diagnostic, NodeKind, WiredNode, Wiring};

use super::{Address, Run, Scope, Site, Values, preflight};
use crate::plan::{OutputId, Plan};
use crate::resources::guarded;
use crate::{Actor, Checked, Destination, Error, Extent, Facts, Resources, Result, Setup};

/// A graph that is ready to run, any number of times.
pub(crate) struct BoundGraph {
    pub(crate) scope: Scope,
    /// The outputs whose tokens `run` returns.
    pub(crate) outputs: Vec<OutputId>,
    /// Each node's firings in one iteration, where 64 bits can count them.
    pub(crate) repetitions: Vec<Option<u64>>,
    /// Whether queues may have to grow, as no proof bounds them.
    pub(crate) may_grow: bool,
    /// For each unit, the nodes that some sink or output depends on. The others never fire.
    pub(super) wanted: Vec<Vec<usize>>,
    /// The facts of each token on an output, where they are known before the run.
    pub(crate) foreseen: Mutex<HashMap<OutputId, Arc<[Arc<Facts>]>>>,
    actors: Vec<OnceLock<Made>>,
    plans: Vec<OnceLock<Plan>>,
}

/// One node's actor, and what the planner needs to know of it.
pub(crate) struct Made {
    pub(crate) actor: Actor,
    pub(crate) stateful: bool,
    pub(crate) extent: Option<Extent>,
    pub(crate) destinations: Vec<Destination>,
}

impl BoundGraph {
    /// Binds a graph, at the top of the run or `within` a firing of a node.
    pub(crate) fn new(
        run: &Run,
        resources: &Resources,
        checked: Checked,
        outputs: Vec<OutputId>,
        within: Option<(Site<'_>, u64)>,
    ) -> Result<Self> {
        let accepted = checked.is_accepted();
        let (Some(wiring), Some(proof), true) = (checked.wiring, checked.proof, accepted) else {
            return Err(Error::rejected(checked.diagnostics));
        };
        refuse_what_cannot_run(&wiring)?;
        let (address, prefix, instance) = match within {
            Some((site, firing)) => {
                let instance =
                    format!("{}{}[{firing}].", site.scope.instance, site.wired().node.name);
                (site.address(firing), site.name() + ".", instance)
            }
            None => (Address::new(), String::new(), String::new()),
        };
        let nodes = 0..wiring.nodes.len();
        let mut graph = BoundGraph {
            repetitions: proof
                .repetitions
                .iter()
                .map(|count| count.as_ref()?.try_into().ok())
                .collect(),
            may_grow: !matches!(proof.live, Some(Verdict::Proved)),
            wanted: Vec::new(),
            foreseen: Mutex::default(),
            actors: nodes.map(|_| OnceLock::new()).collect(),
            plans: wiring.units.iter().map(|_| OnceLock::new()).collect(),
            scope: Scope { wiring, address, prefix, instance },
            outputs,
        };
        graph.find_wanted();

        // Every input is known before any output is claimed.
        let (nodes, values) = (&graph.scope.wiring.nodes, Values::default());
        let is_ready = |node: &usize| values_named(&nodes[*node]).next().is_none();
        for &node in graph.wanted.iter().flatten().filter(|node| is_ready(node)) {
            graph.make(run, resources, node, &values)?;
        }
        for unit in (0..graph.wanted.len()).filter(|&unit| graph.wanted[unit].iter().all(is_ready))
        {
            graph.plan(run, resources, unit, &values)?;
        }
        Ok(graph)
    }

    pub(crate) fn site<'a>(&'a self, run: &'a Run, node: usize) -> Site<'a> {
        Site { run, scope: &self.scope, node }
    }

    pub(crate) fn made(&self, node: usize) -> &Made {
        self.actors[node].get().expect("a unit's actors are made before it is planned")
    }

    /// The plan of a unit, given the values that it needs.
    pub(super) fn plan(
        &self,
        run: &Run,
        resources: &Resources,
        unit: usize,
        values: &Values,
    ) -> Result<&Plan> {
        if let Some(plan) = self.plans[unit].get() {
            return Ok(plan);
        }
        let nodes = &self.wanted[unit];
        for &node in nodes {
            self.make(run, resources, node, values)?;
        }
        let is_top = self.scope.depth() == 0;
        let plan = Plan::new(self, nodes, resources, run.options.iterations.filter(|_| is_top))?;
        preflight::inspect(self, run, nodes, &plan)?;
        for stage in &plan.stages {
            if let Some(observer) = self.observer(run, stage.steps[0].node) {
                observer.expect(stage.limit);
            }
        }
        Ok(self.plans[unit].get_or_init(|| plan))
    }

    /// The run's observer, if `node` is one of the sources whose firings measure progress.
    pub(super) fn observer<'a>(
        &self,
        run: &'a Run,
        node: usize,
    ) -> Option<&'a dyn super::Observer> {
        let counts = self.scope.depth() == 0 && self.made(node).extent.is_some();
        run.options.observer.as_deref().filter(|_| counts)
    }

    fn make(&self, run: &Run, resources: &Resources, node: usize, values: &Values) -> Result<()> {
        if self.actors[node].get().is_some() {
            return Ok(());
        }
        let site = self.site(run, node);
        let definition = run.registry.definition(actor_name(site.wired()).unwrap_or_default());
        let parameters = &definition.declaration.parameters;
        let setup = Setup { site, resources, parameters, values, destinations: RefCell::default() };
        let made = guarded(|| {
            resources.keep_going()?;
            let actor = (definition.create)(&setup)?;
            let (stateful, extent) = (actor.has_state, actor.extent.clone());
            Ok(Made { actor, stateful, extent, destinations: setup.destinations.take() })
        });
        let made = made.map_err(|error| site.locate(error, None))?;
        self.actors[node].get_or_init(|| made);
        Ok(())
    }

    fn find_wanted(&mut self) {
        let wiring = &self.scope.wiring;
        let mut is_wanted = vec![false; wiring.nodes.len()];
        let sinks = (0..wiring.nodes.len()).filter(|&node| wiring.nodes[node].outputs.is_empty());
        let mut waiting: Vec<usize> =
            sinks.chain(self.outputs.iter().map(|(node, _)| *node)).collect();
        while let Some(node) = waiting.pop() {
            if !std::mem::replace(&mut is_wanted[node], true) {
                let wired = &wiring.nodes[node];
                waiting
                    .extend(wired.inputs.iter().flatten().map(|&link| wiring.links[link].from.0));
                waiting.extend(values_named(wired).map(|(node, _)| node));
            }
        }
        let wanted =
            |nodes: &[usize]| nodes.iter().copied().filter(|&node| is_wanted[node]).collect();
        self.wanted = wiring.units.iter().map(|unit| wanted(&unit.nodes)).collect();
    }
}

fn refuse_what_cannot_run(wiring: &Wiring) -> Result<()> {
    let actors = wiring.nodes.iter().filter(|node| node.is_abstract());
    let actors = actors.map(|node| ("an abstract actor", node.node.span));
    let flags = wiring.graph.flags().map(|flag| ("a flag", flag.span));
    let guarded = wiring.links.iter().filter(|link| link.edge.guard.is_some());
    let guards = guarded.map(|link| ("a guard", link.edge.span));
    let params = wiring.graph.params().filter(|param| param.from.is_some());
    let params = params.map(|param| ("a parameter that a node sets", param.span));
    let Some((what, span)) = actors.chain(flags).chain(guards).chain(params).next() else {
        return Ok(());
    };
    let error = Diagnostic::error(
        "unsupported",
        format!("a graph with {what} can be checked, but not run"),
    );
    Err(Error::rejected(vec![error.at(span, "")]))
}

pub(crate) fn actor_name(node: &WiredNode) -> Option<&str> {
    if let NodeKind::Library { actor, .. } = &node.node.kind { Some(actor) } else { None }
}

/// The values that a node's arguments name.
pub(super) fn values_named(node: &WiredNode) -> impl Iterator<Item = OutputId> {
    let named = node.arguments.0.iter().flat_map(|argument| match argument {
        Bound::Open { values, .. } => &values[..],
        _ => &[],
    });
    named.map(|(_, node, output)| (*node, *output))
}
