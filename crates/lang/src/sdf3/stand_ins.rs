//! The channels that our writer puts in the place of limits, turned back into those limits.
//!
//! A mark is believed only if its channel enforces exactly that limit, so a file that was edited
//! by hand still means what it means to every other tool.

use tidemill_graph::{Edge, EdgeId, Graph, Node, NodeKind, Rate};

/// The attribute that marks such a channel.
pub(crate) const KEY: &str = "standsFor";
/// It runs against the channel before it, and holds that one's free room.
pub(crate) const CAPACITY: &str = "capacity";
/// It is a loop with one token, which keeps its actor's firings from overlapping.
pub(crate) const IN_TURN: &str = "notReentrant";

/// `graph` with the limit that `edge` stands for, if it does. `before` is the channel before it.
pub(super) fn fold(
    graph: &Graph,
    edge: &Edge,
    mark: &str,
    before: Option<EdgeId>,
) -> Option<Graph> {
    let (gives, takes) = edge.rates.as_ref()?;
    if mark == CAPACITY {
        let bounded = graph.edge(before?)?;
        let is_mirror = (bounded.from.node, bounded.to.node) == (edge.to.node, edge.from.node)
            && bounded.rates.as_ref().is_some_and(|rates| (&rates.0, &rates.1) == (takes, gives));
        let capacity = Some(bounded.initial.count().checked_add(edge.initial.count())?);
        (is_mirror && bounded.capacity.is_none())
            .then_some(graph.with_edge_replaced(before?, Edge { capacity, ..Edge::clone(bounded) }))
    } else {
        let node = graph.node(edge.from.node)?;
        let NodeKind::Abstract { times, .. } = &node.kind else { return None };
        // A loop with more phases than the times have may be all that gives the actor its phases.
        let is_one = |rate: &Rate| {
            let phases = rate.phases().unwrap_or_default();
            phases.len() <= times.len() && phases.iter().all(|phase| phase.factor == 1)
        };
        let is_turn = edge.from.node == edge.to.node && edge.initial.count() == 1;
        (mark == IN_TURN && is_turn && is_one(gives) && is_one(takes)).then(|| {
            let kind = NodeKind::Abstract { times: times.clone(), reentrant: false };
            graph.with_node_replaced(edge.from.node, Node { kind, ..Node::clone(node) })
        })
    }
}
