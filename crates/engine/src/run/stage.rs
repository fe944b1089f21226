//! Performs some firings of one stage.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tidemill_expr::Type;
use tidemill_graph::{Firing, Link, PortSpec, Wiring};

use super::{BoundGraph, Note, Run, Site, Values};
use crate::plan::{Feed, Stage, Step};
use crate::resources::guarded;
use crate::{Array, Batch, Context, Error, Extent, Outputs, Resources, Result, Waker, Worker};

/// The tokens of each slot of a stage; none where they stayed inside it.
pub(super) type Yield = Vec<SmallVec<[Batch; 1]>>;

/// A stage with all that its firings need.
#[derive(Clone, Copy)]
pub(super) struct Firer<'a> {
    pub(super) graph: &'a BoundGraph,
    pub(super) run: &'a Run,
    pub(super) stage: &'a Stage,
    pub(super) values: &'a Values,
}

/// The state of a stage's one node.
pub(super) struct Memo {
    state: Box<dyn Worker>,
    /// Whether it has been passed a hole.
    spoiled: bool,
}

impl Firer<'_> {
    pub(super) fn memo(&self) -> Option<Memo> {
        let actor = &self.graph.made(self.stage.steps[0].node).actor;
        let state = actor.has_state.then(&actor.start)?;
        Some(Memo { state, spoiled: false })
    }

    /// Fires each step. `queued` holds the tokens of these firings from each input queue.
    pub(super) fn fire(
        &self,
        resources: &Resources,
        firings: Range<u64>,
        queued: &[Batch],
        memo: Option<&mut Memo>,
    ) -> Result<Yield> {
        let Stage { steps, slots, order, is_fine, .. } = self.stage;
        let count = (firings.end - firings.start) as usize;
        let tokens: Yield = vec![SmallVec::new(); slots.len()];
        let readers: Vec<usize> = slots.iter().map(|slot| slot.readers).collect();
        let (shelf, memo) = (Mutex::new((tokens, readers)), Mutex::new(memo));
        let fire_step = |index: usize| {
            let step = &steps[index];
            let ports = &self.site(step).wired().signature.inputs;
            let fetch = |(feed, port): (&Feed, &PortSpec)| match *feed {
                Feed::Queue(queue) => queued[queue].clone(),
                Feed::Value((node, output)) => self
                    .values
                    .get(node, output)
                    .repeat(count * port.rate.as_constant().unwrap_or(1) as usize),
                // The last reader takes the tokens, so that they are freed as early as can be.
                Feed::Slot(slot) => {
                    let (tokens, readers) = &mut *shelf.lock();
                    readers[slot] -= 1;
                    let last = readers[slot] == 0 && !slots[slot].leaves_stage();
                    if last { tokens[slot].remove(0) } else { tokens[slot][0].clone() }
                }
            };
            let inputs = step.inputs.iter().zip(ports).map(fetch).collect();
            let memo = memo.lock().take();
            let made = self.fire_step(resources, step, firings.clone(), inputs, memo)?;
            let tokens = &mut shelf.lock().0;
            for (slot, batches) in (step.slot..).zip(made) {
                if slots[slot].readers > 0 || slots[slot].leaves_stage() {
                    tokens[slot] = batches;
                }
            }
            Ok(())
        };
        if *is_fine {
            (0..steps.len()).try_for_each(fire_step)?;
        } else {
            order.run(resources, fire_step)?;
        }
        Ok(shelf.into_inner().0)
    }

    /// Tells a node with state that it has had its last firing.
    pub(super) fn finish(
        &self,
        resources: &Resources,
        fired: u64,
        memo: &mut Memo,
    ) -> Result<Yield> {
        let step = &self.stage.steps[0];
        let site = self.site(step);
        let cx = Context {
            site,
            resources,
            firings: fired..fired,
            facts: None,
            due: &[],
            last: &[],
            waker: &Waker::default(),
        };
        let is_aggregate = site.wired().signature.firing == Firing::Aggregate;
        if is_aggregate && memo.spoiled {
            let error = Error::coded("incomplete", "it has no result, as its input has a hole");
            site.note(Note::Problem(site.locate(error, None).0.diagnostic));
            return Ok(vec![SmallVec::from([Batch::holes(1)]); self.stage.slots.len()]);
        }
        let made =
            guarded(|| self.sort(&cx, step, memo.state.finish(&cx)?, is_aggregate.then_some(1)));
        made.map_err(|error| site.locate(error, None))
    }

    fn site(&self, step: &Step) -> Site<'_> {
        self.graph.site(self.run, step.node)
    }

    fn fire_step(
        &self,
        resources: &Resources,
        step: &Step,
        firings: Range<u64>,
        mut inputs: SmallVec<[Batch; 4]>,
        memo: Option<&mut Memo>,
    ) -> Result<Yield> {
        resources.keep_going()?;
        let (site, made) = (self.site(step), self.graph.made(step.node));
        let facts = match &made.extent {
            Some(Extent::Items(items)) => Some(Arc::clone(&items[firings.start as usize])),
            _ => fact_givers(&site.scope.wiring, step.node)
                .find_map(|(input, _)| inputs[input].facts.clone()),
        };
        let traced = self.run.trace.as_ref().map(|trace| {
            let item = facts
                .as_ref()
                .map_or_else(|| format!("firings {firings:?}"), |facts| facts.to_string());
            let resources = Resources {
                trace: Some((Arc::clone(trace), step.label.clone())),
                ..resources.clone()
            };
            (resources, trace.span(&step.label, "node", Some(item)))
        });
        let resources = traced.as_ref().map_or(resources, |(resources, _)| resources);
        let rates =
            site.wired().signature.outputs.iter().map(|port| port.rate.as_constant().unwrap_or(1));
        let due: Vec<usize> =
            rates.map(|rate| (rate * (firings.end - firings.start)) as usize).collect();
        let cx = Context {
            site,
            resources,
            firings,
            facts: facts.as_ref(),
            due: &due,
            last: &[],
            waker: &Waker::default(),
        };
        // An aggregate gives nothing until it is finished.
        let is_aggregate = site.wired().signature.firing == Firing::Aggregate;
        let count = (!is_aggregate).then(|| cx.count());
        let holes = || {
            let hole = |port| SmallVec::from_iter(count.map(|_| Batch::holes(cx.due(port))));
            Ok((0..site.wired().outputs.len()).map(hole).collect())
        };
        if inputs.iter().any(Batch::is_hole) {
            if let Some(memo) = memo {
                memo.spoiled = true;
            }
            if !made.destinations.is_empty() {
                self.run.note(site.address(cx.firings.start), Note::Skipped);
            }
            return holes();
        }
        let outcome = guarded(|| {
            flatten_numbers(&cx, &mut inputs)?;
            let outputs = match memo {
                Some(memo) => memo.state.fire(&cx, &mut inputs)?,
                None => (made.actor.start)().fire(&cx, &mut inputs)?,
            };
            drop(inputs);
            self.sort(&cx, step, outputs, count)
        });
        match outcome.map_err(|error| site.locate(error, cx.facts())) {
            // In a batch of small tokens it is not known which one was at fault.
            Err(error) if error.is_unreadable() && !self.stage.is_fine => {
                self.run.note(site.address(cx.firings.start), Note::Hole(error.0.diagnostic));
                holes()
            }
            outcome => outcome,
        }
    }

    /// Sorts what `count` firings gave by output, and holds the actor to its rates.
    fn sort(
        &self,
        cx: &Context<'_>,
        step: &Step,
        outputs: Outputs,
        count: Option<usize>,
    ) -> Result<Yield> {
        let ports = &cx.site.wired().signature.outputs;
        let mut sorted: Yield = vec![SmallVec::new(); ports.len()];
        for (port, mut batch) in outputs.batches.into_iter().filter(|(_, batch)| !batch.is_empty())
        {
            if let Some(images) = batch.downcast::<Array>() {
                images.iter().for_each(|image| image.made_by(step.node));
                if !self.stage.slots[step.slot + port].deferred {
                    let whole =
                        images.iter().map(|image| image.settle(cx)).collect::<Result<Vec<_>>>()?;
                    let facts = batch.facts.take();
                    batch = Batch::new(whole);
                    batch.facts = facts;
                }
            }
            batch.facts = batch.facts.take().or_else(|| cx.facts.cloned());
            sorted[port].push(batch);
        }
        for (port, batches) in ports.iter().zip(&mut sorted) {
            let Some(rate) = port.rate.as_constant() else { continue };
            let (given, due) =
                (batches.iter().map(Batch::len).sum::<usize>(), count.unwrap_or(0) * rate as usize);
            if given != due {
                let message =
                    format!("gave {given} tokens on `{}`, where its rate says {due}", port.name);
                return Err(Error::coded("broken-rate", message));
            }
            if batches.len() > 1 {
                *batches = SmallVec::from([Batch::join(batches.iter().cloned())?]);
            }
        }
        Ok(sorted)
    }
}

/// A node's inputs, in the order in which it takes its facts from them: streams, then streams
/// that initial tokens put out of step, then values.
pub(super) fn fact_givers(wiring: &Wiring, node: usize) -> impl Iterator<Item = (usize, &Link)> {
    let rank = |link: &Link| if link.streams { link.edge.initial.count().min(1) } else { 2 };
    let links = wiring.nodes[node].inputs.iter().map(|links| &wiring.links[links[0]]).enumerate();
    (0..3).flat_map(move |turn| links.clone().filter(move |(_, link)| rank(link) == turn))
}

/// Turns an initial token on an image edge, which is a number, into a flat image like the others.
fn flatten_numbers(cx: &Context<'_>, inputs: &mut [Batch]) -> Result<()> {
    for (index, port) in cx.site.wired().signature.inputs.iter().enumerate() {
        let (Type::Image { .. }, Some(levels)) = (&port.ty, inputs[index].downcast::<f64>()) else {
            continue;
        };
        let Some([model, ..]) = inputs.iter().find_map(Batch::downcast::<Array>) else {
            let error = Error::new(format!("the initial token on `{}` has no size", port.name));
            return Err(
                error.help("initial tokens must lead straight to a node that also takes an image")
            );
        };
        let flat = |level: &f64| Array::flat(cx, model.shape().clone(), *level);
        inputs[index] = Batch::new(levels.iter().map(flat).collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}
