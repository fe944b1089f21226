//! `each`: a graph for every file.

use std::sync::Arc;

use tidemill_expr::{FilePath, Name, Value};
use tidemill_graph::{
    Bound, Declaration, Firing, PortSpec, Rate, Role, Signature, Template, Wiring,
};

use crate::actor::{Nested, parameter};
use crate::error::Cause;
use crate::plan::OutputId;
use crate::run::{BoundGraph, Place, Site};
use crate::{
    Actor, Batch, Checked, Context, Definition, Error, Extent, Facts, Foreseen, InputPaths,
    Outputs, Refinement, Resources, Result, Setup, Worker,
};

const DOCS: &str = "\
Runs a graph once for each file or folder that matches, with fresh state.

The graph's first argument is the path. Its outputs become this node's: a value gives one token for
each file, and a stream gives all its tokens, file after file. Files run side by side, and one whose
run fails costs only itself: it leaves a hole.";

/// Also stops a graph that passes itself to `each`.
const MAX_DEPTH: usize = 4;

pub(super) fn definition() -> Definition {
    let parameters = vec![
        parameter::<InputPaths>("pattern", "The files or folders.", [None, None], None, false),
        parameter::<Arc<dyn Template>>(
            "graph",
            "A graph without inputs.",
            [None, None],
            None,
            true,
        ),
    ];
    let signature = Signature { inputs: Vec::new(), outputs: Vec::new(), firing: Firing::Source };
    Definition {
        declaration: Declaration { name: "each", docs: DOCS, parameters, signature },
        refine: Box::new(refine),
        create: Box::new(create),
    }
}

/// Checks the graph with a stand-in path, and takes on its outputs.
fn refine(node: &mut Refinement<'_>) -> Result<()> {
    let Bound::Graph(template) = node.bound("graph") else { return Ok(()) };
    let (checked, outputs) =
        build(&**template, &FilePath::new("", "folder/file.png"), node.catalog)?;
    let Some(wiring) = checked.wiring.as_ref().filter(|_| checked.is_accepted()) else {
        return Err(Error::rejected(checked.diagnostics));
    };
    for (name, (inner, output)) in outputs {
        let inner = &wiring.nodes[inner];
        let rate = if inner.role == Role::Stream { Rate::Dynamic } else { Rate::from(1) };
        let port = PortSpec::new(&name, inner.signature.outputs[output].ty.clone());
        let keys = wiring.nodes.iter().flat_map(|node| node.keys()).cloned().collect();
        node.signature.outputs.push(PortSpec { rate, keys, ..port });
    }
    Ok(())
}

fn build(
    template: &dyn Template,
    path: &FilePath,
    outer: Nested<'_>,
) -> Result<(Checked, Vec<(Name, OutputId)>)> {
    if outer.depth == MAX_DEPTH {
        let message =
            format!("`each` is nested more than {MAX_DEPTH} deep, in `{}`", template.name());
        return Err(Error::coded("limit", message));
    }
    let inner = template.instantiate(&[Value::Path(path.clone())]).map_err(Error::rejected)?;
    if let Some((input, _)) = inner.inputs.first() {
        let message =
            format!("`{}` has the input `{input}`, which `each` cannot feed", template.name());
        return Err(Error::coded("bad-argument", message));
    }
    let (wired, diagnostics) =
        Wiring::of_subgraph(&inner, &Nested { depth: outer.depth + 1, ..outer });
    let (wiring, outputs) = wired.unzip();
    let names = inner.outputs.into_iter().map(|(name, _)| name);
    Ok((Checked::prove(wiring, diagnostics), names.zip(outputs.into_iter().flatten()).collect()))
}

/// Binds the graph of every file once now, so that all their files are known before any is
/// written. Keeping them all would take memory for each, so a firing binds its own again.
fn create(setup: &Setup<'_>) -> Result<Actor> {
    let paths: InputPaths = setup.argument(0)?;
    let each = Each { files: paths.to_vec().into(), template: setup.argument(1)? };
    let mut foreseen = vec![Some(Vec::new()); setup.site.wired().signature.outputs.len()];
    for (firing, file) in paths.iter().enumerate() {
        let bound = each.bind(Place::Rehearsal, setup.site, setup.resources, firing);
        let graph = match bound.map_err(|error| each.confine(error, firing, setup.resources)) {
            Err(error) if !error.is_unreadable() => return Err(error),
            bound => bound.ok(),
        };
        for (port, all) in foreseen.iter_mut().enumerate() {
            let own = match &graph {
                Some(graph) => graph.foreseen.lock().get(&graph.outputs[port]).cloned(),
                None => Some([Arc::new(file.clone())].into()),
            };
            match all.as_mut().zip(own) {
                Some((all, own)) => all.extend(own.iter().map(unnumbered)),
                None => *all = None,
            }
        }
    }
    let known =
        |all: Option<Vec<_>>| all.map_or(Foreseen::Unknown, |all| Foreseen::These(all.into()));
    let (extent, foreseen) = (Extent::items(paths.to_vec()), foreseen.into_iter().map(known));
    Ok(Actor::new(move || each.clone()).extent(extent).foreseen(foreseen.collect()))
}

/// An index within one file's run would repeat in the next.
fn unnumbered(facts: &Arc<Facts>) -> Arc<Facts> {
    Arc::new(Facts { index: None, ..Facts::clone(facts) })
}

#[derive(Clone)]
struct Each {
    files: Arc<[Facts]>,
    template: Arc<dyn Template>,
}

impl Each {
    fn bind<'a>(
        &self,
        place: fn(Site<'a>, u64) -> Place<'a>,
        site: Site<'a>,
        resources: &Resources,
        firing: usize,
    ) -> Result<BoundGraph> {
        let path = &self.files[firing].path;
        let (checked, outputs) =
            build(&*self.template, path, site.run.registry.at_depth(site.scope.depth()))?;
        let outputs = outputs.into_iter().map(|(_, output)| output).collect();
        BoundGraph::new(site.run, resources, checked, outputs, place(site, firing as u64))
    }

    /// Names the file whose run has failed, and makes the failure a hole. A clash between files
    /// concerns all runs, and so does a lack of memory while others have some.
    fn confine(&self, mut error: Error, firing: usize, resources: &Resources) -> Error {
        let place = format!("in the run for `{}`", self.files[firing].path.resolve().display());
        let is_clash = matches!(error.code(), "output-twice" | "output-is-input" | "pipe-twice");
        let is_crowded = error.is_memory() && resources.threads() > 1;
        if error.is_unreadable() || error.is_cancelled() || is_clash || is_crowded {
            return error.note(place);
        }
        error.0.diagnostic.message = format!("{place}, {error}");
        error.0.cause = Cause::Unreadable;
        error
    }
}

impl Worker for Each {
    fn fire(&mut self, cx: &Context<'_>, _: &mut [Batch]) -> Result<Outputs> {
        let firing = cx.firings.start as usize;
        let bound = self.bind(Place::Within, cx.site, cx, firing);
        let given = bound.and_then(|graph| graph.run(cx.site.run, cx));
        let given = given.map_err(|error| self.confine(error, firing, cx))?;
        let mut outputs = Outputs::default();
        for (port, batches) in given.into_iter().enumerate() {
            for mut batch in batches {
                batch.facts = batch.facts.as_ref().or(cx.facts).map(unnumbered);
                outputs.give(port, batch);
            }
        }
        Ok(outputs)
    }
}
