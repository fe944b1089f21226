//! An edit leaves the old graph as it was, and shares all that it did not touch.

use std::sync::Arc;

use tidemill_expr::Span;
use tidemill_graph::{Edge, Flag, Graph, IntegerParam, Node, NodeId, Wiring};

use crate::catalog::{Toys, wired};

fn chain(length: usize) -> (Graph, Vec<NodeId>) {
    let mut graph = Graph::default();
    let nodes = (0..length).map(|n| graph.add_node(Node::abstract_actor(&format!("N{n}"))));
    let nodes: Vec<NodeId> = nodes.collect();
    nodes.windows(2).for_each(|pair| _ = graph.add_edge(Edge::new(pair[0], pair[1])));
    (graph, nodes)
}

#[test]
fn no_edit_changes_the_old_graph() {
    let (graph, nodes) = chain(5);
    let (before, edge) = (format!("{graph:?}"), graph.edges().next().unwrap().0);
    let (name, span) = (Arc::<str>::from("p"), Span::NONE);
    let mut built_on = graph.clone();
    built_on.add_node(Node::abstract_actor("X"));
    let edited = [
        built_on,
        graph.with_node(Node::abstract_actor("X")).0,
        graph.with_edge(Edge::new(nodes[4], nodes[0])).0,
        graph.with_node_replaced(nodes[2], Node::abstract_actor("X")),
        graph.with_edge_replaced(edge, Edge::new(nodes[1], nodes[0])),
        graph.with_param(IntegerParam {
            name: name.clone(),
            range: 1..=2,
            value: 1,
            from: None,
            span,
        }),
        graph.with_flag(Flag { name, modifier: nodes[0].into(), period: 1.into(), span }),
        graph.without_edge(edge),
        graph.without_node(nodes[2]),
    ];
    assert_eq!(format!("{graph:?}"), before);
    assert!(edited.iter().all(|edited| format!("{edited:?}") != before));
}

#[test]
fn an_edit_copies_nothing_that_it_leaves_alone() {
    let (graph, nodes) = chain(1000);
    let edited = graph.with_node_replaced(nodes[500], Node::abstract_actor("X"));
    let is_new = |&id: &NodeId| !Arc::ptr_eq(graph.node(id).unwrap(), edited.node(id).unwrap());
    assert_eq!(nodes.iter().copied().filter(is_new).collect::<Vec<_>>(), [nodes[500]]);
    // A copy of the maps would have counted a second reference to everything in them.
    assert!(graph.nodes().all(|(_, node)| Arc::strong_count(node) == 1));
    assert!(graph.edges().all(|(_, edge)| Arc::strong_count(edge) == 1));
}

#[test]
fn a_removed_node_takes_its_edges_and_keeps_its_id() {
    let (graph, nodes) = chain(3);
    let (edited, added) = graph.without_node(nodes[2]).with_node(Node::abstract_actor("X"));
    assert_eq!(edited.edges().count(), 1);
    assert!(!nodes.contains(&added));
}

#[test]
fn an_argument_that_names_a_removed_node_is_an_error() {
    let graph = wired("d = design()\nread(\"a\") -> image.blur(d) -> print()").0.graph;
    let edited = graph.without_node(graph.find("d").unwrap());
    let (_, diagnostics) = Wiring::new(&edited, &Toys::new());
    assert_eq!(diagnostics.iter().map(|error| error.code).collect::<Vec<_>>(), ["unknown-node"]);
}

#[test]
fn a_long_chain_wires() {
    let wiring = Wiring::new(&chain(100_000).0, &Toys::new()).0.unwrap();
    assert_eq!(wiring.units[0].nodes, Vec::from_iter(0..100_000));
    assert_eq!(wiring.link_name(99_998), "N99998->N99999");
}
