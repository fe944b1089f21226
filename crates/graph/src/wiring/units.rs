//! Gathering nodes into what runs as one, in an order that can run.

use tidemill_expr::Span;

use super::draft::Draft;
use crate::words::abridged;
use crate::{Diagnostic, Digraph, Role, Unit};

/// One node's wait for the whole result of another.
struct Need {
    from: usize,
    to: usize,
    span: Span,
}

impl Draft<'_> {
    /// The nodes, producers first; within a cycle, as if edges with initial tokens were cut.
    pub(super) fn order(&self) -> Vec<usize> {
        let arcs = self.links.iter().map(|link| (link.from.0, link.to.0));
        let arcs = arcs.chain(self.reads.iter().map(|read| (read.from, read.to)));
        Digraph::new(self.nodes.len(), arcs)
            .order(|arc| self.links.get(arc).is_none_or(|link| link.edge.initial.count() == 0))
    }

    /// The units, each after all that it needs. `is_sure` says whose roles can be relied on.
    pub(super) fn gather_units(&mut self, order: &[usize], is_sure: &[bool]) -> Vec<Unit> {
        let role = |node: usize| self.nodes[node].role;
        let edges = self.links.iter().map(|link| (link.from.0, link.to.0, link.edge.span));
        let reads = self.reads.iter().map(|read| (read.from, read.to, read.span));
        let (mut joined, mut needs) = (Vec::new(), Vec::new());
        for (from, to, span) in edges.chain(self.controls.iter().copied()) {
            if role(from) != Role::Stream {
                needs.push(Need { from, to, span });
            } else if role(to) != Role::Value {
                joined.push((from, to));
            }
        }
        needs.extend(reads.map(|(from, to, span)| Need { from, to, span }));
        needs.retain(|need| is_sure[need.from] && role(need.from) != Role::Stream);

        let regions = Digraph::undirected(self.nodes.len(), joined).components();
        let arcs = needs.iter().map(|need| (regions.of[need.from], regions.of[need.to]));
        let waits = Digraph::new(regions.members.len(), arcs);
        let stages = waits.components();

        let mut units = vec![Unit { nodes: Vec::new(), needs: Vec::new() }; stages.members.len()];
        for &node in order {
            units[stages.of[regions.of[node]]].nodes.push(node);
        }
        let mut is_blamed = vec![false; units.len()];
        for (arc, &(from, to)) in waits.arcs().iter().enumerate() {
            let stage = stages.of[to];
            if stages.of[from] != stage {
                units[stage].needs.push(stages.of[from]);
            } else if !std::mem::replace(&mut is_blamed[stage], true) {
                let back = waits.path(to, from, |arc| stages.of[waits.arcs()[arc].1] == stage);
                let cycle = [arc].into_iter().chain(back.into_iter().flatten());
                self.blame_cycle(cycle.map(|arc| &needs[arc]).collect());
            }
        }
        for unit in &mut units {
            unit.needs.sort_unstable();
            unit.needs.dedup();
        }
        units
    }

    fn blame_cycle(&mut self, mut cycle: Vec<&Need>) {
        const SHOWN: usize = 6;
        let collects = |need: &&Need| self.nodes[need.from].role == Role::Aggregate;
        let collected = cycle.iter().position(collects);
        cycle.rotate_left(collected.unwrap_or(0));
        let first = self.name(cycle[0].from);
        let mut error = if collected.is_some() {
            let message = format!("`{first}` is collected from a stream that waits for it");
            Diagnostic::error("collected-cycle", message)
                .note("nodes that streams join start together, once all the values they read exist")
                .help("collect from a second source of the same data, so that it can finish first")
        } else {
            let names = cycle.iter().map(|need| self.name(need.from)).chain([first]);
            Diagnostic::error("value-cycle", format!("the value `{first}` depends on itself"))
                .note(format!("the cycle is {}", abridged(names, " -> ")))
                .help(
                    "break the cycle; only a stream can feed back, over an edge with `init [...]`",
                )
        };
        for need in cycle.iter().take(SHOWN) {
            let text = format!("`{}` waits for `{}`", self.name(need.to), self.name(need.from));
            error = error.at(need.span, text);
        }
        self.blame(cycle[0].to, error);
    }
}

/// The place of each node in `order`.
pub(super) fn ranks(order: &[usize]) -> Vec<usize> {
    let mut ranks = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &node)| ranks[node] = place);
    ranks
}
