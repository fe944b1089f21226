//! Loads text and describes the outcome in a form that tests can compare.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use tidemill_graph::{Argument, ArgumentValue, Endpoint, Graph, Initial, NodeKind, Port};
use tidemill_lang::{Loaded, load_text};

pub const MAIN: &str = "work/main.flow";

pub fn load(text: &str) -> Loaded {
    load_text(Path::new(MAIN), text, &[])
}

pub fn rendered(loaded: &Loaded) -> String {
    let each =
        loaded.diagnostics.iter().map(|diagnostic| diagnostic.render(&loaded.sources, false));
    each.collect::<Vec<_>>().join("\n")
}

/// The graph, which must come with no diagnostic at all.
#[track_caller]
pub fn sound(loaded: Loaded) -> Graph {
    assert!(loaded.diagnostics.is_empty(), "{}", rendered(&loaded));
    loaded.graph.expect("a graph")
}

/// Checks that `text` builds the graph that `expected` describes, a line for each part.
#[track_caller]
pub fn builds(text: &str, expected: &str) {
    let expected: Vec<_> = expected.trim().lines().map(str::trim).collect();
    assert_eq!(describe(&sound(load(text))).lines().collect::<Vec<_>>(), expected);
}

/// Checks that `marked` has one diagnostic at each `⟦place⟧`, and no other. Each, once
/// rendered, must hold the matching one of `phrases`.
#[track_caller]
pub fn reports(marked: &str, phrases: &[&str]) {
    let (mut text, mut places) = (String::new(), Vec::new());
    for (position, piece) in marked.split(['⟦', '⟧']).enumerate() {
        if position % 2 == 1 {
            places.push((text.len(), piece));
        }
        text += piece;
    }
    let loaded = load(&text);
    let spans = loaded.diagnostics.iter().map(|diagnostic| diagnostic.labels[0].span);
    let found: Vec<_> = spans
        .map(|span| (span.start as usize, &text[span.start as usize..span.end as usize]))
        .collect();
    assert_eq!(found, places, "{}", rendered(&loaded));
    assert_eq!(phrases.len(), places.len());
    for (diagnostic, phrase) in loaded.diagnostics.iter().zip(phrases) {
        let shown = diagnostic.render(&loaded.sources, false);
        assert!(shown.contains(phrase), "no {phrase:?} in\n{shown}");
    }
    assert_eq!(loaded.graph.is_none(), loaded.diagnostics.iter().any(|found| found.is_error()));
}

/// Everything in a graph but its spans.
pub fn describe(graph: &Graph) -> String {
    let mut out = String::new();
    for param in graph.params() {
        let from = param.from.iter().map(|port| format!(" from {}", end(graph, port)));
        let from: String = from.collect();
        writeln!(out, "param {}: {:?} = {}{from}", param.name, param.range, param.value).unwrap();
    }
    for flag in graph.flags() {
        let modifier = end(graph, &flag.modifier);
        writeln!(out, "flag {} = {modifier} every {}", flag.name, flag.period).unwrap();
    }
    for (_, node) in graph.nodes() {
        let kind = match &node.kind {
            NodeKind::Abstract { times, reentrant: false } if times == &[1.0] => "actor".into(),
            NodeKind::Abstract { times, reentrant } => format!("actor {times:?} {reentrant}"),
            NodeKind::Library { actor, arguments, .. } => {
                let arguments: Vec<_> =
                    arguments.iter().map(|given| argument(graph, given)).collect();
                format!("{actor}({})", arguments.join(", "))
            }
        };
        writeln!(out, "{} = {kind}", node.name).unwrap();
    }
    for (_, edge) in graph.edges() {
        let arrow =
            edge.rates.as_ref().map_or("->".into(), |(from, to)| format!("-[{from}:{to}]->"));
        out += &format!("{} {arrow} {}", end(graph, &edge.from), end(graph, &edge.to));
        match &edge.initial {
            Initial::Zeros(0) => {}
            Initial::Zeros(count) => out += &format!(" tokens {count}"),
            Initial::Values(values) => {
                out += &format!(" init {}", tidemill_expr::Value::List(values.clone()))
            }
        }
        out.extend(edge.capacity.map(|capacity| format!(" capacity {capacity}")));
        out.extend(edge.guard.as_ref().map(|guard| format!(" when {guard}")));
        out += "\n";
    }
    out
}

pub fn end(graph: &Graph, end: &Endpoint) -> String {
    let node = &graph.node(end.node).unwrap().name;
    match &end.port {
        Port::First => node.to_string(),
        Port::Named(port) => format!("{node}:{port}"),
        Port::Position(position) => format!("{node}:{position}"),
    }
}

fn argument(graph: &Graph, argument: &Argument) -> String {
    let mut out: String = argument.key.iter().map(|key| format!("{key}: ")).collect();
    match &argument.value {
        ArgumentValue::Graph(template) => out += &format!("graph {}", template.name()),
        ArgumentValue::Expr { expr, nodes, .. } => {
            out += &expr.to_string();
            out.extend(
                nodes.iter().map(|(name, port)| format!(" <{name} is {}>", end(graph, port))),
            );
        }
    }
    out
}

#[track_caller]
pub fn first_argument(graph: &Graph, node: &str) -> ArgumentValue {
    match &graph.node(graph.find(node).expect("the node")).unwrap().kind {
        NodeKind::Library { arguments, .. } => arguments[0].value.clone(),
        NodeKind::Abstract { .. } => panic!("`{node}` is abstract"),
    }
}

/// The file that a node's first argument names, when `stem` is "s".
#[track_caller]
pub fn file_of(graph: &Graph, node: &str) -> PathBuf {
    use tidemill_expr::Value;
    let ArgumentValue::Expr { expr, base, .. } = first_argument(graph, node) else {
        panic!("a graph")
    };
    match expr.evaluate(&|name| (name == "stem").then(|| Value::Text("s".into()))).unwrap() {
        Value::Path(path) => path.resolve(),
        Value::Text(text) => base.join(&*text),
        other => panic!("{other} is no path"),
    }
}

/// The name and text of each file in `tests/graphs`.
pub fn corpus() -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/graphs");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(paths.len() > 30);
    paths.into_iter().map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}
