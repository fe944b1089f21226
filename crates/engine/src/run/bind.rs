//! Binds a checked graph to its files: makes the actors, plans, and claims the outputs.
//!
//! All this happens before anything is written, except for a node with an argument that names a
//! value. That node, and the plan of its unit, wait until the value is there; if it names files,
//! that value is computed before all else.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem::take;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tidemill_analysis::{Verdict, Waiting};
use tidemill_graph::{Bound, Firing, NodeKind, Rate, Role, WiredNode};

use super::{Address, Run, Scope, Site, Values, lone, preflight};
use crate::actor::{Closure, supply};
use crate::files::{Reads, Sighting};
use crate::plan::{ENDLESS, Model, OutputId, Plan};
use crate::resources::guarded;
use crate::{
    Actor, Batch, Checked, Context, Destination, Error, Extent, Facts, Outputs, Resources, Result,
    Setup,
};

/// A graph that is ready to run, any number of times.
pub(crate) struct BoundGraph {
    pub(crate) scope: Scope,
    /// The outputs whose tokens `run` returns.
    pub(crate) outputs: Vec<OutputId>,
    /// Each node's firings in one iteration, where 64 bits can count them.
    pub(crate) repetitions: Vec<Option<u64>>,
    pub(crate) model: Model,
    pub(crate) is_proved: bool,
    /// The room that the proof needs on each link.
    pub(crate) bounds: Vec<Option<u64>>,
    /// And for the values of each flag or parameter on their way to a node, as in `b~>A`.
    pub(crate) waiting: HashMap<String, u64>,
    pub(crate) iterations: Option<u64>,
    /// The unit of the wiring that each node is in.
    pub(super) regions: Vec<usize>,
    /// For each unit, those whose values it reads.
    pub(super) needs: Vec<Vec<usize>>,
    /// For each unit, the nodes that some sink or output depends on. The others never fire.
    pub(super) wanted: Vec<Vec<usize>>,
    /// The unit that may never end.
    pub(super) lasting: Option<usize>,
    /// For each node, whether its results may be remembered. Empty if none can be.
    pub(super) is_keyed: Vec<bool>,
    /// The facts of each token on an output, where they are known before the run.
    pub(crate) foreseen: Mutex<HashMap<OutputId, Arc<[Arc<Facts>]>>>,
    actors: Vec<OnceLock<Made>>,
    plans: Vec<OnceLock<Option<Plan>>>,
}

/// One node's actor, and what the planner needs to know of it.
pub(crate) struct Made {
    pub(crate) actor: Arc<Actor>,
    /// The arguments that name integer parameters, by place.
    pub(crate) varying: Vec<(usize, Closure)>,
    pub(crate) destinations: Vec<Destination>,
    /// The files that it reads, if its results may be remembered.
    files: Vec<Sighting>,
}

/// Where a graph is bound, and what for.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Top,
    /// Within a firing of a node.
    Within(Site<'a>, u64),
    /// The same, only to claim its files.
    Rehearsal(Site<'a>, u64),
}

impl BoundGraph {
    pub(crate) fn new(
        run: &Run,
        resources: &Resources,
        checked: Checked,
        outputs: Vec<OutputId>,
        place: Place<'_>,
    ) -> Result<Self> {
        let accepted = checked.is_accepted();
        let (Some(wiring), Some(proof), true) = (checked.wiring, checked.proof, accepted) else {
            return Err(Error::rejected(checked.diagnostics));
        };
        let (address, prefix, instance) = match place {
            Place::Within(site, firing) | Place::Rehearsal(site, firing) => {
                let instance =
                    format!("{}{}[{firing}].", site.scope.instance, site.wired().node.name);
                (site.address(firing), site.name() + ".", instance)
            }
            Place::Top => (Address::new(), String::new(), String::new()),
        };
        let nodes = 0..wiring.nodes.len();
        let mut regions = vec![0; nodes.len()];
        for (at, unit) in wiring.units.iter().enumerate() {
            unit.nodes.iter().for_each(|&node| regions[node] = at);
        }
        let is_abstract = wiring.nodes.iter().any(WiredNode::is_abstract);
        let bounds = proof.buffers.iter().map(|buffer| (&buffer.as_ref()?.tokens).try_into().ok());
        let waiting = proof.waiting.iter().filter_map(|Waiting { name, user, buffer }| {
            Some((format!("{name}~>{user}"), (&buffer.tokens).try_into().ok()?))
        });
        let mut graph = BoundGraph {
            repetitions: proof
                .repetitions
                .iter()
                .map(|count| count.as_ref()?.try_into().ok())
                .collect(),
            model: Model::new(&wiring)?,
            is_proved: proof.live == Some(Verdict::Proved),
            bounds: bounds.collect(),
            waiting: waiting.collect(),
            iterations: run
                .options
                .iterations
                .filter(|_| matches!(place, Place::Top))
                .or(is_abstract.then_some(1)),
            regions,
            needs: wiring.units.iter().map(|unit| unit.needs.clone()).collect(),
            wanted: Vec::new(),
            lasting: None,
            is_keyed: Vec::new(),
            foreseen: Mutex::default(),
            actors: nodes.map(|_| OnceLock::new()).collect(),
            plans: wiring.units.iter().map(|_| OnceLock::new()).collect(),
            scope: Scope { wiring, address, prefix, instance },
            outputs,
        };
        graph.find_wanted();
        if run.memo.is_some() && !matches!(place, Place::Rehearsal(..)) {
            graph.is_keyed = graph.find_keyed(run);
        }

        // Every input is known before any output is claimed.
        let (nodes, values) = (&graph.scope.wiring.nodes, Values::default());
        let is_ready = |node: &usize| values_named(&nodes[*node]).next().is_none();
        for &node in graph.wanted.iter().flatten().filter(|node| is_ready(node)) {
            graph.make(run, resources, node, &values)?;
        }
        graph.join_endless();
        let is_ready =
            |&node: &usize| values_named(&graph.scope.wiring.nodes[node]).next().is_none();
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

    /// The files that a node reads. One that names any is made before its key is.
    pub(crate) fn files_of(&self, node: usize) -> &[Sighting] {
        self.actors[node].get().map_or(&[], |made| &made.files)
    }

    /// Whether a unit has a live source, as far as its actors have been made.
    pub(super) fn is_live(&self, unit: usize) -> bool {
        let mut made = self.wanted[unit].iter().filter_map(|&node| self.actors[node].get());
        made.any(|made| matches!(made.actor.extent, Some(Extent::Live)))
    }

    /// The plan of a unit, given the values that it needs. A lone value may have none.
    pub(super) fn plan(
        &self,
        run: &Run,
        resources: &Resources,
        unit: usize,
        values: &Values,
    ) -> Result<Option<&Plan>> {
        if let Some(plan) = self.plans[unit].get() {
            return Ok(plan.as_ref());
        }
        let nodes = &self.wanted[unit];
        for &node in nodes {
            self.make(run, resources, node, values)?;
        }
        if nodes.len() <= 1 && nodes.iter().all(|&node| lone::admits(self, run, node)) {
            for &node in nodes {
                preflight::foresee(self, node, Some(1));
                self.observer(run).inspect(|observer| observer.expect(Some(1)));
            }
            return Ok(self.plans[unit].get_or_init(|| None).as_ref());
        }
        let plan = Plan::new(self, run, nodes, resources)?;
        preflight::inspect(self, run, nodes, &plan)?;
        for node in plan.network.nodes.iter().filter(|node| node.is_source()) {
            self.observer(run).inspect(|o| o.expect((node.limit != ENDLESS).then_some(node.limit)));
        }
        Ok(self.plans[unit].get_or_init(|| Some(plan)).as_ref())
    }

    /// The run's observer, if this graph's sources measure the progress.
    pub(super) fn observer<'a>(&self, run: &'a Run) -> Option<&'a dyn super::Observer> {
        run.options.observer.as_deref().filter(|_| self.scope.depth() == 0)
    }

    /// Whether a node or the host sets an integer parameter in each iteration.
    pub(crate) fn varies(&self, run: &Run, parameter: &str) -> bool {
        self.scope.wiring.graph.param(parameter).is_some_and(|param| param.from.is_some())
            || self.scope.depth() == 0 && run.options.values.contains_key(parameter)
    }

    fn make(&self, run: &Run, resources: &Resources, node: usize, values: &Values) -> Result<()> {
        if self.actors[node].get().is_some() {
            return Ok(());
        }
        let site = self.site(run, node);
        let made = guarded(|| {
            resources.keep_going()?;
            // The planner gives an abstract actor its behaviour.
            let Some(actor) = actor_name(site.wired()) else {
                let idle = Actor::new(|| |_: &Context<'_>, _: &mut [Batch]| Ok(Outputs::default()));
                return Ok(Made {
                    actor: idle.into(),
                    varying: Vec::new(),
                    destinations: Vec::new(),
                    files: Vec::new(),
                });
            };
            let definition = run.registry.definition(actor);
            let (parameters, destinations) =
                (&definition.declaration.parameters, RefCell::default());
            let memo = run.memo.as_deref().filter(|_| self.is_keyed.get(node) == Some(&true));
            let reads = &Reads { run, resources, memo, files: Mutex::default() };
            let setup = Setup { site, resources, parameters, values, reads, destinations };
            let (WiredNode { signature, arguments, .. }, actor) =
                (site.wired(), (definition.create)(&setup)?);
            let declared = definition.declaration.signature.inputs.len();
            let (actor, varying) =
                (supply(actor, declared, signature, arguments).into(), setup.varying()?);
            let files = take(&mut *reads.files.lock());
            Ok(Made { actor, varying, destinations: setup.destinations.take(), files })
        });
        let made = made.map_err(|error| site.locate(error, None))?;
        self.actors[node].get_or_init(|| made);
        Ok(())
    }

    fn find_wanted(&mut self) {
        let wiring = &self.scope.wiring;
        let mut is_wanted = vec![false; wiring.nodes.len()];
        let is_sink = |node: &WiredNode| node.outputs.is_empty() || node.is_abstract();
        let sinks = (0..wiring.nodes.len()).filter(|&node| is_sink(&wiring.nodes[node]));
        let flags = wiring.graph.flags().map(|flag| &flag.modifier);
        let setters = flags.chain(wiring.graph.params().filter_map(|param| param.from.as_ref()));
        let sinks = sinks.chain(setters.filter_map(|end| Some(wiring.output(end)?.0)));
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

    /// A unit keeps a thread until it ends. So all that may not end, and that nothing waits for,
    /// become one, in which they take turns.
    fn join_endless(&mut self) {
        let wiring = &self.scope.wiring;
        let mut is_awaited = vec![false; self.needs.len()];
        self.needs.iter().flatten().for_each(|&unit| is_awaited[unit] = true);
        let may_last = |&unit: &usize| {
            let mut nodes = self.wanted[unit].iter().map(|&node| (node, &wiring.nodes[node]));
            let is_finite = |node: usize| {
                self.actors[node]
                    .get()
                    .and_then(|made| made.actor.extent.as_ref()?.count())
                    .is_some()
            };
            let mut sources =
                nodes.clone().filter(|(_, node)| node.signature.firing == Firing::Source);
            let is_fed =
                sources.clone().next().is_some() && sources.all(|(node, _)| is_finite(node));
            let is_streaming = nodes.clone().any(|(_, node)| node.role == Role::Stream);
            let is_dynamic = |(_, node): (_, &WiredNode)| {
                node.signature.inputs.iter().any(|port| port.rate == Rate::Dynamic)
            };
            !is_awaited[unit]
                && is_streaming
                && self.iterations.is_none()
                && (!is_fed || nodes.any(is_dynamic))
        };
        let lasting: Vec<usize> = (0..self.wanted.len()).filter(may_last).collect();
        let Some((&last, others)) = lasting.split_last() else { return };
        self.lasting = Some(last);
        for &unit in others {
            let (nodes, needs) = (take(&mut self.wanted[unit]), take(&mut self.needs[unit]));
            self.wanted[last].extend(nodes);
            self.needs[last].extend(needs);
        }
    }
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
