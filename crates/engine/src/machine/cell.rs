//! Where one node has got to.

use std::collections::HashMap;
use std::ops::Range;

use tidemill_analysis::Decision;
use tidemill_expr::Value;

use super::stopwatch::Stopwatch;
use super::{Queue, Setting};
use crate::plan::{Control, Feed, Kind, Node, OutputId, Pace, Subject, product};
use crate::resources::guarded;
use crate::{Batch, Error, Outputs, Result, Tuning, Worker};

pub(crate) struct Cell<'a> {
    pub(crate) id: usize,
    pub(crate) node: &'a Node,
    /// Its firings so far, and those of them that ran code.
    pub(crate) fired: u64,
    pub(crate) real: u64,
    pub(crate) limit: u64,
    pub(crate) finished: bool,
    /// Why it last could not fire.
    pub(crate) wait: Option<Wait>,
    /// The error of its next firing. It counts once a sink waits for that firing.
    pub(crate) failure: Option<Error>,
    /// What it took alone, and with its lane, while it was timed.
    pub(crate) own_time: Stopwatch,
    pub(crate) lane_time: Stopwatch,
    /// Its firings before each of those.
    pub(crate) timed_from: [u64; 2],
    pub(super) inputs: Vec<Input<'a>>,
    pub(super) outputs: Vec<Output<'a>>,
    pub(super) controls: Vec<Seen<'a>>,
    /// The values of the parameters that it sets.
    pub(super) set: Vec<u64>,
    pub(super) may_stop: bool,
    /// Whether it has been passed a hole.
    pub(super) spoiled: bool,
    /// The input with a dynamic rate, and the tokens there, that its next firing needs.
    pub(super) wants: Option<(usize, u64)>,
    /// Whether it is part of the lane before it.
    pub(crate) follows: bool,
    /// The last cell of the lane that it starts.
    pub(super) tail: usize,
    /// The parts of that lane, each with whether its nodes take turns on strips.
    pub(super) lane: Vec<(Range<usize>, bool)>,
    /// The firings in hand, and what they take and give.
    pub(super) firing: Option<Firing>,
    pub(super) taken: Vec<Batch>,
    pub(super) last: Vec<bool>,
    pub(super) due: Vec<usize>,
    pub(super) given: Outputs,
}

pub(super) struct Input<'a> {
    pub(super) from: Origin,
    pub(super) pace: Pace,
    pub(super) guard: Option<&'a Decision>,
    pub(super) is_on: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Pipe(usize),
    Value(OutputId),
}

pub(super) struct Output<'a> {
    pub(super) pace: Pace,
    pub(super) outlets: Vec<Outlet<'a>>,
}

pub(super) struct Outlet<'a> {
    pub(super) pipe: usize,
    pub(super) guard: Option<&'a Decision>,
    pub(super) is_on: bool,
}

/// The value of a flag or a parameter that a node sees now.
pub(super) struct Seen<'a> {
    pub(super) control: &'a Control,
    pub(super) pipe: usize,
    /// `None` for a hole, which counts as false.
    pub(super) value: Option<u64>,
    /// The firings for each value, and those left for this one.
    pub(super) reads: u64,
    pub(super) left: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Firing {
    pub(super) count: u64,
    pub(super) is_short: bool,
    /// Whether it runs no code, as its edges are off.
    pub(super) is_dummy: bool,
}

/// What keeps a node from firing.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub(crate) edge: usize,
    /// The machine's own end of that edge.
    pub(crate) pipe: usize,
    /// The tokens that it needs there, or the room.
    pub(crate) tokens: u64,
    pub(crate) is_for_room: bool,
}

impl<'a> Cell<'a> {
    pub(crate) fn new(setting: Setting<'a>, id: usize) -> Self {
        let (network, node) = (setting.network, &setting.network.nodes[id]);
        let value = &|name: &str| network.greatest(name);
        // A node that is led by its tokens sees only those for which the guards hold.
        let guard = |edge: usize| {
            let guard = network.edges[edge].guard.as_ref().filter(|_| node.led_by.is_none());
            guard.map(|guard| guard.decision())
        };
        let inputs = node.inputs.iter().map(|input| {
            let (from, guard) = match input.feed {
                Feed::Edge(edge) => (Origin::Pipe(edge), guard(edge)),
                Feed::Value(value) => (Origin::Value(value), None),
            };
            Input { from, pace: Pace::new(&input.rate, value), guard, is_on: true }
        });
        let outputs = node.outputs.iter().map(|output| {
            let outlet = |&edge: &usize| Outlet { pipe: edge, guard: guard(edge), is_on: true };
            let pace =
                if node.is_aggregate { Pace::Fixed(0) } else { Pace::new(&output.rate, value) };
            Output { pace, outlets: output.edges.iter().map(outlet).collect() }
        });
        let controls = node.controls.iter().map(|control| {
            let reads = product(&control.reads, value);
            Seen { control, pipe: control.edge, value: None, reads, left: 0 }
        });
        Cell {
            id,
            node,
            fired: 0,
            real: 0,
            limit: node.limit,
            finished: false,
            wait: None,
            failure: None,
            own_time: Stopwatch::default(),
            lane_time: Stopwatch::default(),
            timed_from: [0; 2],
            inputs: inputs.collect(),
            outputs: outputs.collect(),
            controls: controls.collect(),
            set: node.sets.iter().map(|(name, _)| value(name)).collect(),
            may_stop: node.may_stop(),
            spoiled: false,
            wants: None,
            follows: false,
            tail: 0,
            lane: Vec::new(),
            firing: None,
            taken: vec![Batch::default(); node.inputs.len()],
            last: vec![false; node.inputs.len()],
            due: vec![0; node.outputs.len()],
            given: Outputs::default(),
        }
    }

    /// Learns where its machine keeps each of its edges.
    pub(super) fn connect(
        &mut self,
        entering: &HashMap<usize, usize>,
        mut leaving: impl FnMut(usize) -> usize,
    ) {
        for (input, edge) in self.node.streams() {
            self.inputs[input].from = Origin::Pipe(entering[&edge]);
        }
        for seen in &mut self.controls {
            seen.pipe = entering[&seen.control.edge];
        }
        let outlets = self.outputs.iter_mut().flat_map(|output| &mut output.outlets);
        for (outlet, edge) in outlets.zip(self.node.leaving()) {
            outlet.pipe = leaving(edge);
        }
    }

    pub(crate) fn is_abstract(&self) -> bool {
        self.node.kind == Kind::Abstract
    }

    pub(super) fn is_in_lane(&self) -> bool {
        self.follows || !self.lane.is_empty()
    }

    pub(super) fn outlets(&self) -> impl Iterator<Item = &Outlet<'a>> {
        self.outputs.iter().flat_map(|output| &output.outlets)
    }

    pub(super) fn entering(&self) -> impl Iterator<Item = usize> {
        let inputs = self.inputs.iter().filter_map(|input| match input.from {
            Origin::Pipe(pipe) => Some(pipe),
            Origin::Value(_) => None,
        });
        inputs.chain(self.controls.iter().map(|seen| seen.pipe))
    }

    /// Turns its edges on and off by the flags that it sees.
    pub(super) fn apply_guards(&mut self) {
        let controls = &self.controls;
        let is_set = |flag| {
            let mut seen =
                controls.iter().filter(|seen| seen.control.subject == Subject::Flag(flag));
            seen.any(|seen| seen.value == Some(1))
        };
        let holds = |guard: Option<&Decision>| guard.is_none_or(|guard| guard.holds(is_set));
        self.inputs.iter_mut().for_each(|input| input.is_on = holds(input.guard));
        let outlets = self.outputs.iter_mut().flat_map(|output| &mut output.outlets);
        outlets.for_each(|outlet| outlet.is_on = holds(outlet.guard));
    }

    /// Gives these values to the parameters that it sets.
    pub(super) fn set_own(
        &mut self,
        setting: Setting<'_>,
        value: impl Fn(&str) -> u64,
    ) -> Result<()> {
        self.set.iter_mut().zip(&self.node.sets).for_each(|(own, (name, _))| *own = value(name));
        if self.set.is_empty() { Ok(()) } else { self.apply_parameters(setting, None) }
    }

    /// Brings its rates and its worker's arguments up to date with the parameters that it sees.
    pub(super) fn apply_parameters(
        &mut self,
        setting: Setting<'_>,
        worker: Option<&mut dyn Worker>,
    ) -> Result<()> {
        let node = self.node;
        for at in 0..self.controls.len() {
            let value = |name: &str| value(setting, node, &self.controls, &self.set, name);
            self.controls[at].reads = product(&node.controls[at].reads, &|n| value(n).unwrap_or(1));
        }
        let parameters = &|name: &str| value(setting, node, &self.controls, &self.set, name);
        let known = &|name: &str| parameters(name).unwrap_or(1);
        for (input, planned) in self.inputs.iter_mut().zip(&node.inputs) {
            input.pace.update(&planned.rate, known);
        }
        for (output, planned) in self.outputs.iter_mut().zip(&node.outputs) {
            if !node.is_aggregate {
                output.pace.update(&planned.rate, known);
            }
        }
        let Some((worker, arguments)) = worker.zip(node.tuned.as_deref()) else { return Ok(()) };
        let tuned = guarded(|| worker.tune(&Tuning { arguments, parameters }));
        tuned.map_err(|error| setting.graph.site(setting.run, node.site).locate(error, None))
    }
}

fn value(
    setting: Setting<'_>,
    node: &Node,
    seen: &[Seen<'_>],
    set: &[u64],
    name: &str,
) -> Option<u64> {
    let seen = seen.iter().find(|seen| *seen.control.name == *name).and_then(|seen| seen.value);
    let set = || node.sets.iter().zip(set).find(|((own, _), _)| **own == *name).map(|(_, &n)| n);
    seen.or_else(set).or_else(|| setting.network.values.get(name).copied())
}

impl Seen<'_> {
    /// Takes the next value, which must be there, and says whether it differs from the last.
    pub(super) fn load(&mut self, queue: &mut Queue) -> bool {
        let value = queue.front().and_then(|front| match front.value(0)? {
            Value::Bool(on) => Some(on.into()),
            Value::Int(whole) => whole.try_into().ok(),
            _ => None,
        });
        queue.skip(1);
        std::mem::replace(&mut self.value, value) != value
    }

    /// For how many firings the value is known to stay as it is, up to about `most`.
    pub(super) fn span(&self, queue: &Queue, most: u64) -> u64 {
        let wanted = most.saturating_sub(self.left).div_ceil(self.reads) as usize;
        let same = queue.front().filter(|_| wanted > 0).map_or(0, |front| {
            match (front.downcast::<bool>(), front.downcast::<u64>()) {
                (Some(flags), _) => run(flags, wanted, |&on| Some(on.into()) == self.value),
                (_, Some(wholes)) => run(wholes, wanted, |&whole| Some(whole) == self.value),
                _ => 0,
            }
        });
        self.left.saturating_add(self.reads.saturating_mul(same))
    }

    /// Counts firings within that span.
    pub(super) fn advance(&mut self, queue: &mut Queue, firings: u64) {
        let values = firings.saturating_sub(self.left).div_ceil(self.reads);
        queue.skip(values);
        self.left = self.left.saturating_add(values.saturating_mul(self.reads)) - firings;
    }
}

fn run<T>(values: &[T], most: usize, is_same: impl Fn(&T) -> bool) -> u64 {
    values.iter().take(most).take_while(|value| is_same(value)).count() as u64
}
