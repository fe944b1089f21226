//! A wiring under way, and the order of the passes that complete it.

use std::cell::OnceCell;
use std::collections::HashSet;

use tidemill_expr::{Name, Span};

use super::report::Report;
use crate::{Catalog, Diagnostic, Endpoint, Graph, Link, NodeId, PortIndex, WiredNode, Wiring};

/// A wiring that may still hold mistakes. Each pass notes what a mistake has left unknown, and
/// later passes say nothing that rests on it.
pub(super) struct Draft<'a> {
    pub graph: &'a Graph,
    pub catalog: &'a dyn Catalog,
    pub nodes: Vec<WiredNode>,
    /// Their ids, close together for searching.
    ids: Vec<NodeId>,
    /// How much is known of each node.
    pub known: Vec<Known>,
    /// The edges that have both their ports.
    pub links: Vec<Link>,
    /// The nodes that arguments name.
    pub reads: Vec<Read>,
    /// The names in output paths that must turn out to be group keys.
    pub inserts: Vec<Insert>,
    /// The nodes that steer others through a flag or an integer parameter, each with one user.
    pub controls: Vec<(usize, usize, Span)>,
    /// Whether anything reads each node, by any means.
    pub is_read: Vec<bool>,
    /// Whether a mistake hides some of what reaches each node.
    pub is_cut_off: Vec<bool>,
    /// The inputs that edges name, once a formula has asked.
    pub named_inputs: OnceCell<HashSet<(NodeId, Name)>>,
    pub report: Report,
}

/// How much a node's mistakes leave known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    Nothing,
    /// Its ports and how it fires, but the catalogue cannot be asked for more.
    Ports,
    All,
}

/// A node named in an argument.
pub(super) struct Read {
    pub from: usize,
    pub to: usize,
    pub end: Endpoint,
    /// Which argument of `to`, and which of its values.
    pub value: (usize, usize),
    pub span: Span,
}

/// A name in an output path that is neither a node nor one of the path's `facts`.
pub(super) struct Insert {
    pub node: usize,
    pub name: Name,
    pub span: Span,
    pub facts: &'static [&'static str],
    pub captured: Vec<Name>,
}

/// Wires `graph`, and finds the `outputs` that are read from outside it.
pub(super) fn wire(
    graph: &Graph,
    outputs: &[&Endpoint],
    catalog: &dyn Catalog,
) -> (Option<(Wiring, Vec<PortIndex>)>, Vec<Diagnostic>) {
    let count = graph.nodes().len();
    let mut draft = Draft {
        graph,
        catalog,
        nodes: graph.nodes().map(|(id, node)| WiredNode::bare(id, node)).collect(),
        ids: graph.nodes().map(|(id, _)| id).collect(),
        known: vec![Known::All; count],
        links: Vec::with_capacity(graph.edges().len()),
        reads: Vec::new(),
        inserts: Vec::new(),
        controls: Vec::new(),
        is_read: vec![false; count],
        is_cut_off: vec![false; count],
        named_inputs: OnceCell::new(),
        report: Report::default(),
    };
    draft.declare_nodes();
    draft.connect_edges();
    draft.connect_controls();
    let outputs: Vec<_> = outputs.iter().filter_map(|output| draft.output(output)).collect();
    let order = draft.order();
    draft.flow_types(&order);
    let is_sure = draft.assign_roles();
    draft.check_rates(&is_sure);
    let units = draft.gather_units(&order, &is_sure);
    draft.warn_of_unread();

    let Draft { nodes, links, report, .. } = draft;
    let wiring = Wiring { graph: graph.clone(), nodes, links, units };
    ((!report.failed).then_some((wiring, outputs)), report.finish())
}

impl Draft<'_> {
    /// Where the node that `end` names stands in the wiring. An edit may have removed it.
    pub fn index(&mut self, end: &Endpoint) -> Option<usize> {
        let found = self.position(end.node);
        if found.is_none() {
            let error = Diagnostic::error("unknown-node", "this node is no longer in the graph");
            self.report.add_untraced(error.at(end.span, ""));
        }
        found
    }

    pub fn position(&self, id: NodeId) -> Option<usize> {
        self.ids.binary_search(&id).ok()
    }

    /// Records a mistake at `node`.
    pub fn blame(&mut self, node: usize, diagnostic: Diagnostic) {
        self.report.add(&self.nodes[node].node, diagnostic);
    }

    pub fn name(&self, node: usize) -> &str {
        &self.nodes[node].node.name
    }

    fn warn_of_unread(&mut self) {
        // A mistake may be all that keeps a reader away.
        if self.report.failed {
            return;
        }
        for (node, _) in self.nodes.iter().zip(&self.is_read).filter(|(_, is_read)| !**is_read) {
            if !node.is_abstract() && !node.outputs.is_empty() {
                let message = format!("nothing reads `{}`, so it will never fire", node.node.name);
                let warning = Diagnostic::warning("unread", message)
                    .at(node.node.span, "")
                    .help("lead it to a writer, to `print()` or to `discard()`, or remove it");
                self.report.add(&node.node, warning);
            }
        }
    }
}
