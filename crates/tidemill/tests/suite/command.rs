//! The command line's contract: streams, exit statuses and JSON.

use serde_json::{Value as Json, json};

use crate::support::Folder;

#[test]
fn check_reports_verdicts_and_places() {
    let folder = Folder::new();
    let graph = "actor A, B, C\nA -[4:1]-> B -[1:2]-> C\nC -[1:2]-> A tokens 2\n";
    let json =
        folder.put("g.flow", graph).tidemill(&["check", "g.flow", "--json"]).succeeded().json();
    assert_eq!(
        (&json["live"], &json["repetitions"]),
        (&json!("proved"), &json!({"A": "1", "B": "4", "C": "2"}))
    );
    assert!(folder.tidemill(&["run", "g.flow"]).succeeded().out.contains("B: 4 firings"));

    folder.put("g.flow", graph.replace("tokens 2", "tokens 1"));
    let json =
        folder.tidemill(&["check", "g.flow", "--json"]).failed(&["1 more initial token"]).json();
    assert_eq!(
        (&json["live"], &json["diagnostics"][0]["severity"]),
        (&json!("deadlock"), &json!("error"))
    );

    let json = folder
        .put("g.flow", "\né = = 1")
        .tidemill(&["check", "g.flow", "--json"])
        .failed(&[])
        .json();
    let error = &json["diagnostics"][0];
    assert_eq!(
        (&json["consistent"], &error["line"], &error["column"]),
        (&Json::Null, &json!(2), &json!(5))
    );
}

#[test]
fn wrong_usage_is_status_two_and_json_comes_all_the_same() {
    let folder = Folder::new();
    folder.put("g.flow", "param n = 2\nrange(n) -> print()");
    for wrong in [
        ["--threads", "0"],
        ["--memory", "lots"],
        ["--set", "m=1"],
        ["--set", "n=x"],
        ["--set", "n"],
    ] {
        let ran = folder.tidemill(&[&["run", "g.flow", "--json"], &wrong[..]].concat());
        assert_eq!(
            (ran.status, &ran.json()["diagnostics"][0]["severity"]),
            (2, &json!("error")),
            "{wrong:?}"
        );
    }
    let json = folder.tidemill(&["run", "none.flow", "--json"]).failed(&["none.flow"]).json();
    assert_eq!(json["firings"], json!({}));
}

#[test]
fn results_go_to_standard_output_and_the_summary_to_standard_error() {
    let folder = Folder::new();
    let ran = folder.run("param n = 2\nrange(n) -> print()", &["--set", "n=3"]).succeeded();
    assert!(ran.out == "0\n1\n2\n" && ran.err.starts_with("Finished in"), "{}", ran.err);
    let ran =
        folder.run("a = print()\nb = print()\nitems([\"x\", \"y\"]) -> [a, b]", &[]).succeeded();
    assert_eq!(ran.out, "a: x\na: y\nb: x\nb: y\n");
}

#[test]
fn paths_in_a_file_follow_the_file_and_settings_the_working_directory() {
    let folder = Folder::new();
    let graph = "param output: path = \"out\"\nimage.read(\"*.png\") -> image.write(\"{output}/{stem}.png\")";
    folder.put("job [1]/g.flow", graph).put_flat("job [1]/a.png", 1);
    folder.tidemill(&["run", "job [1]/g.flow"]).succeeded();
    folder.tidemill(&["run", "job [1]/g.flow", "--set", "output=here"]).succeeded();
    assert_eq!([folder.list("job [1]/out"), folder.list("here")], [["a.png"], ["a.png"]]);
}

#[test]
fn a_graph_saved_on_windows_works() {
    let ran =
        Folder::new().run("\u{feff}# Counts.\r\nrange(2)\r\n  -> print()\r\n", &[]).succeeded();
    assert_eq!(ran.out, "0\n1\n");
}

#[test]
fn fmt_prints_checks_and_rewrites() {
    let folder = Folder::new();
    let tidy = "range(2) -> print()  # two\n";
    let tidy = folder.put("g.flow", tidy).tidemill(&["fmt", "g.flow"]).succeeded().out;
    assert!(tidy.starts_with("range(2) -> print() ") && tidy.ends_with("# two\n"), "{tidy}");
    folder
        .put("g.flow", tidy.replace("(2) ->", "( 2 )->"))
        .tidemill(&["fmt", "--check", "g.flow"])
        .failed(&["g.flow"]);
    folder
        .put("bad.flow", "a = (")
        .tidemill(&["fmt", "--write", "g.flow", "bad.flow"])
        .failed(&["bad.flow:1"]);
    assert_eq!((folder.get("g.flow"), folder.get("bad.flow")), (tidy.into(), b"a = (".into()));
    folder.tidemill(&["fmt", "--check", "g.flow"]).succeeded();
}

#[test]
fn actors_lists_and_explains() {
    let folder = Folder::new();
    let list = folder.tidemill(&["actors"]).succeeded().out;
    assert_eq!(list.lines().count(), tidemill::registry().declarations().count());
    let page = folder.tidemill(&["actors", "image.blend"]).succeeded().out;
    assert!(
        page.starts_with("image.blend(weight: 0.5)") && page.contains("The share of `b`."),
        "{page}"
    );
    folder.tidemill(&["actors", "gaussian"]).failed(&["did you mean `image.gaussian`"]);
}

#[test]
fn the_trace_shows_each_pass_of_each_image() {
    let folder = Folder::new();
    folder.put_flat("a.png", 1).put_flat("b.png", 1);
    folder
        .run(
            "image.read(\"*.png\") -> image.gaussian(1) -> image.invert() -> discard()",
            &["--trace", "t.json"],
        )
        .succeeded();
    let trace: Json = serde_json::from_slice(&folder.get("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let passes = events
        .filter(|event| event["cat"] == "node" && event["name"] == "image.gaussian + image.invert");
    assert_eq!(
        passes.filter(|event| event["ph"] == "X" && event["dur"].as_f64().unwrap() > 0.0).count(),
        2
    );
}
