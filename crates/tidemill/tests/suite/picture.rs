//! `tidemill draw` and `tidemill convert`.

use std::fs;

use crate::support::{Folder, root};

const RED: &str = "#cc261e";

fn draw(graph: &str, format: &str) -> crate::support::Ran {
    Folder::new().put("g.flow", graph).tidemill(&["draw", "g.flow", "--format", format])
}

/// The hint of each marked node and edge, up to its first comma.
fn marked(graph: &str) -> Vec<String> {
    let dot = draw(graph, "dot").failed(&[]).out;
    let hints = dot
        .lines()
        .filter(|line| line.contains(RED))
        .filter_map(|line| line.split_once("tooltip=\""));
    hints.map(|(_, hint)| hint.split(',').next().unwrap().to_owned()).collect()
}

#[test]
fn the_drawing_in_the_docs_is_current() {
    let graph = root().join("examples/models/vc1.flow");
    let drawn = Folder::new().tidemill(&["draw", graph.to_str().unwrap()]).succeeded().out;
    let kept = fs::read_to_string(root().join("docs/vc1.svg")).unwrap();
    assert!(
        kept.lines().eq(drawn.lines()),
        "run `tidemill draw {} -o docs/vc1.svg`",
        graph.display()
    );
}

#[test]
fn rates_tokens_guards_and_counts_are_shown() {
    let graph = "param p: 1..=6 = 2\nactor A, B, C\nflag b = B every 2
                 A -[2*p:1]-> B tokens 7 capacity 90\nB -[1:[1, 0, 0, 0, 0]]-> C when !b";
    let svg = draw(graph, "svg").out;
    for text in ["2p", "7", "≤90", "b@2", "!b", "[1,4×0]", "×10p", "1 ≤ p ≤ 6"] {
        assert!(svg.contains(&format!(">{text}</text>")), "no {text} in {svg}");
    }
}

#[test]
fn values_are_dashed_and_library_nodes_say_what_they_are() {
    let svg = draw("all = collect()\nrange(3) -> all -> print()", "svg").succeeded().out;
    assert_eq!(svg.matches("stroke-dasharray").count(), 1);
    assert!(svg.contains(">all</text>") && svg.contains(">collect</text>"));
}

#[test]
fn a_faulty_cycle_is_marked_and_nothing_else() {
    let starved = "actor A, B, C, D\nA -[2:1]-> B -[1:2]-> C -> D\nC -[2:2]-> A tokens 1";
    assert_eq!(marked(starved), ["A", "B", "C", "A->B", "B->C", "C->A"]);
    let unbalanced = "actor A, B, C\nA -> B -> C\nA -[2:1]-> B";
    assert_eq!(marked(unbalanced), ["A", "B", "A->B", "A->B#2"]);
    let ring =
        "for i in 0..40 {\nactor k[i]\n}\nfor i in 0..39 {\nk[i] -> k[i + 1]\n}\nk[29] -> k[10]";
    assert_eq!(marked(ring).len(), 2 * 20);
}

#[test]
fn names_stay_text() {
    let name = r#"&lt;script&gt;&amp;&quot;\N"#;
    let xml = format!(
        "<sdf3><applicationGraph><sdf><actor name='{name}'/></sdf></applicationGraph></sdf3>"
    );
    assert!(draw(&xml, "svg").succeeded().out.contains(r#">&lt;script&gt;&amp;"\N</text>"#));
    let dot = draw(&xml, "dot").succeeded().out;
    assert!(dot.contains(r#"label=<&lt;script&gt;&amp;"\\N<br/>"#), "{dot}");
    assert!(dot.contains(r#"tooltip="<script>&amp;\"\\N, time 1""#), "{dot}");
}

#[test]
fn the_extension_picks_the_format() {
    let folder = Folder::new();
    folder.put("g.flow", "actor A");
    for (name, start) in [("out/g.SVG", "<svg "), ("g.dot", "digraph "), ("g.gv", "digraph ")] {
        let ran = folder.tidemill(&["draw", "g.flow", "-o", name, "--json"]).succeeded();
        assert_eq!(ran.json()["written"], name);
        assert!(folder.get(name).starts_with(start.as_bytes()));
    }
    for words in [
        ["draw", "g.flow", "-o", "g.png"],
        ["convert", "g.flow", "-o", "g.png"],
        ["convert", "g.flow", "-o", "h.flow"],
    ] {
        assert_eq!(folder.tidemill(&words).status, 2);
    }
    assert_eq!(folder.list(""), ["g.dot", "g.flow", "g.gv", "out"]);
}

#[test]
fn a_source_is_never_overwritten() {
    let folder = Folder::new();
    folder.put("g.flow", "import \"lib.flow\"\nactor A").put("lib.flow", "# nothing");
    for source in ["./g.flow", "lib.flow"] {
        let before = folder.get(source);
        folder
            .tidemill(&["draw", "g.flow", "--format", "svg", "-o", source])
            .failed(&["was read from it"]);
        assert_eq!(folder.get(source), before);
    }
}

#[test]
fn a_huge_graph_is_drawn_only_as_dot() {
    let graph = "for i in 0..5000 {\nactor k[i]\n}";
    draw(graph, "svg").failed(&["5000 nodes", "--format dot"]);
    assert_eq!(draw(graph, "dot").succeeded().out.matches("tooltip").count(), 5000);
}

#[test]
fn conversion_goes_both_ways_at_the_values_set() {
    let folder = Folder::new();
    folder.put(
        "g.flow",
        "param p: 1..=6 = 2\nactor A(time: 3), B\nA -[2*p:3]-> B tokens 1 capacity 20",
    );
    let ran = folder.tidemill(&["convert", "g.flow", "g.xml", "--set", "p=5"]).succeeded();
    assert!(ran.err.contains("`p` is fixed at 5"));
    let back = folder.tidemill(&["convert", "g.xml"]).succeeded().out;
    assert_eq!(back, "actor A(time: 3)\nactor B\n\nA -[10:3]-> B tokens 1 capacity 20\n");
    let checked = folder.tidemill(&["check", "g.xml", "--json"]).succeeded().json();
    assert_eq!(checked["repetitions"], serde_json::json!({"A": "3", "B": "10"}));
}

#[test]
fn conversion_says_when_it_shortens_the_iteration() {
    let folder = Folder::new();
    folder.put("g.flow", "param p: 1..=4 = 2\nactor A, B\nA -[p:2]-> B");
    let told = |setting| folder.tidemill(&["convert", "g.flow", "--set", setting]).succeeded().err;
    assert!(told("p=2").contains("one iteration here is 2 iterations of the XML"));
    assert!(!told("p=3").contains("one iteration"));
}

#[test]
fn a_refused_conversion_writes_nothing() {
    let folder = Folder::new();
    folder.put("g.flow", "actor A, B\nflag b = A\nA -> B when b");
    folder.tidemill(&["convert", "g.flow", "-o", "g.xml"]).failed(&["the flag `b`"]);
    assert_eq!(folder.list(""), ["g.flow"]);
}

#[test]
fn library_nodes_convert_as_their_rates() {
    let folder = Folder::new();
    folder.put("g.flow", "n = range(3)\nn -> collect() -> print()");
    let ran = folder.tidemill(&["convert", "g.flow", "g.xml"]).succeeded();
    assert!(ran.err.contains("only the rates are kept"));
    assert_eq!(
        folder.tidemill(&["convert", "g.xml"]).out,
        "actor n\nactor collect\n\nn -> collect\n"
    );
}
