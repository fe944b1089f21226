//! A graph that is passed to an actor, and built when the actor asks.

use std::fmt;
use std::sync::Arc;

use tidemill_expr::{Span, Value};
use tidemill_graph::{Diagnostic, Instance, Subgraph, Template};

use super::scope::{Binding, Place, ScopeId};
use super::term::Term;
use super::{Builder, Built, unroll};
use crate::program::{GraphId, Program};

/// The parameters are settled and the syntax is lowered, so a copy costs only its own statements.
pub(super) struct GraphTemplate {
    pub program: Arc<Program>,
    pub id: GraphId,
    /// Where it was passed.
    pub span: Span,
}

impl Template for GraphTemplate {
    fn name(&self) -> &str {
        &self.program.graph(self.id).name.name
    }

    fn instantiate(&self, arguments: &[Value]) -> Result<Subgraph, Vec<Diagnostic>> {
        let graph = self.program.graph(self.id);
        let mut builder = Builder::new(&self.program);
        let root = self.enter(&mut builder, arguments).map_err(|error| vec![error])?;
        // The junctions of the outermost graph come first.
        for input in &mut builder.junctions[..graph.inputs.len()] {
            input.readers = Some(Vec::new());
        }
        builder.build(&graph.body, root);

        let mut outputs = Vec::new();
        builder.stopped |= !builder.is_sound();
        for (junction, port) in (graph.inputs.len()..).zip(&graph.outputs) {
            builder.attempt(port.span, root, |builder| {
                let pin = builder.output_pin(Place::Junction(junction), None, port.span)?;
                let user = "the output of a graph that is passed to an actor";
                outputs.push((port.name.clone(), builder.only_producer(pin, user)?));
                Ok(())
            });
        }
        if !builder.is_sound() {
            builder.warn_of_slips();
            return Err(builder.diagnostics);
        }
        let inputs = builder.junctions.into_iter();
        let inputs =
            inputs.map_while(|input| Some((input.port.name.clone(), input.readers?))).collect();
        Ok(Subgraph { graph: builder.graph, inputs, outputs })
    }
}

impl GraphTemplate {
    fn enter(&self, builder: &mut Builder, arguments: &[Value]) -> Built<ScopeId> {
        let graph = self.program.graph(self.id);
        if arguments.len() > graph.params.len() {
            return Err(unroll::too_many(graph, self.span));
        }
        let mut given = vec![None; graph.params.len()];
        for ((slot, param), value) in given.iter_mut().zip(&graph.params).zip(arguments) {
            let term = Term::given(value.clone());
            let term =
                if param.is_path { term.into_path(&param.name.name, self.span)? } else { term };
            *slot = Some(Binding::Term(term));
        }
        let root = builder.enter(self.id, given, self.span)?;
        let instance = Instance { graph: graph.name.name.clone(), span: self.span, parent: None };
        builder.scopes.frame_mut(root).instance = Some(instance.into());
        Ok(root)
    }
}

impl fmt::Debug for GraphTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "graph {}", self.name())
    }
}
