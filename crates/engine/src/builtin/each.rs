//! `each`: a graph for every file.

use std::sync::Arc;

use tidemill_expr::{FilePath, Name, Value};
use tidemill_graph::{
    Bound, Declaration, Firing, PortSpec, Rate, Role, Signature, Template, Wiring,
};

use crate::actor::{Nested, parameter};
use crate::plan::OutputId;
use crate::run::BoundGraph;
use crate::{
    Actor, Batch, Checked, Context, Definition, Error, Extent, Facts, InputPaths, Outputs,
    Refinement, Result, Setup, State,
};

const DOCS: &str = "\
Runs a graph once for each file or folder that matches, with fresh state.

The graph's first argument is the path. Its outputs become this node's: a value gives one token for
each file, and a stream gives all its tokens, file after file. Files run side by side, and one whose
inputs are missing or unreadable costs only itself.";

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
        refine,
        create,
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
        node.signature.outputs.push(PortSpec { rate, ..port });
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

/// Binds the graph of every file now, so that all their files are known before any is written.
fn create(setup: &Setup<'_>) -> Result<Box<dyn Actor>> {
    let (paths, template): (InputPaths, Arc<dyn Template>) =
        (setup.argument(0)?, setup.argument(1)?);
    let site = setup.site;
    let ports = &site.wired().signature.outputs;
    let mut graphs = Vec::new();
    for (firing, path) in (0..).zip(paths.iter()) {
        let bound = build(&*template, path, site.run.registry.at_depth(site.scope.depth()))
            .and_then(|(checked, outputs)| {
                let outputs = outputs.into_iter().map(|(_, output)| output).collect::<Vec<_>>();
                assert_eq!(
                    outputs.len(),
                    ports.len(),
                    "a graph's ports do not depend on its arguments"
                );
                BoundGraph::new(site.run, setup.resources, checked, outputs, Some((site, firing)))
            });
        graphs.push(match bound.map_err(|error| for_file(error, path)) {
            Err(error) if !error.is_unreadable() => return Err(error),
            bound => bound,
        });
    }
    Ok(Box::new(Each { extent: Extent::items(paths.iter().cloned().map(Facts::of)), graphs }))
}

fn for_file(mut error: Error, path: &FilePath) -> Error {
    if !error.is_cancelled() {
        error.0.diagnostic.notes.push(format!("in the run for `{}`", path.resolve().display()));
    }
    error
}

struct Each {
    extent: Extent,
    graphs: Vec<Result<BoundGraph>>,
}

impl Actor for Each {
    fn extent(&self) -> Result<Option<Extent>> {
        Ok(Some(self.extent.clone()))
    }

    fn fire(&self, cx: &Context<'_>, _: Option<&mut State>, _: &[Batch]) -> Result<Outputs> {
        let graph = self.graphs[cx.firings.start as usize].as_ref().map_err(Error::clone)?;
        let ports = graph.run(cx.site.run, cx)?.into_iter().enumerate();
        Ok(Outputs(
            ports
                .flat_map(|(port, batches)| batches.into_iter().map(move |batch| (port, batch)))
                .collect(),
        ))
    }
}
