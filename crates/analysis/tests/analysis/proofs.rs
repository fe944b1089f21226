//! Graphs as text, and what `check` says of them.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use tidemill_analysis::check;

use crate::catalog::wired;

fn json(text: &str) -> Value {
    let (wiring, _) = wired(text);
    check(&wiring).to_json(&wiring).into()
}

/// All that a person is shown for each graph.
fn shown(texts: &[&str]) -> String {
    let show = |text: &&str| {
        let (wiring, sources) = wired(text);
        let proof = check(&wiring);
        let rendered = proof.diagnostics.iter().map(|found| found.render(&sources, false));
        Vec::from_iter(rendered.chain([proof.describe(&wiring)])).join("\n")
    };
    Vec::from_iter(texts.iter().map(show)).join("\n\n========\n\n")
}

#[test]
fn cases_have_their_known_answers() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/analysis/cases");
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let cases: Map<String, Value> = serde_json::from_str(&read("expected.json")).unwrap();
    assert_eq!(cases.len() + 1, folder.read_dir().unwrap().count());
    for (name, expected) in &cases {
        let found = json(&read(name));
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&found[key], value, "{key} of {name}");
        }
    }
    // The known least memory of this converter.
    assert!(shown(&[&read("cd2dat.flow")]).contains("buffers: 32 tokens"));
}

#[test]
fn json_covers_the_streams_alone() {
    let expected = json!({
        "consistent": true, "period_safe": true, "live": "proved", "reason": null,
        "repetitions": {"noise": "3", "decimate": "1", "collect": "1"},
        "witness": null,
        "buffers": [
            {"edge": "noise->decimate", "tokens": "3", "bytes": "12"},
            {"edge": "decimate->collect", "tokens": "1", "bytes": "4"},
        ],
    });
    assert_eq!(json("noise() -> decimate(3) -> collect() -> print()"), expected);
}

#[test]
fn a_deadlock_has_a_witness_and_an_unknown_a_reason() {
    assert_eq!(json("actor A\nA -> A")["witness"], json!({"params": {}, "flags": {}}));
    let dynamic = json("actor A, B\nA -[*:1]-> B");
    assert_eq!([&dynamic["live"], &dynamic["reason"]], ["unknown", "dynamic-rates"]);
}

#[test]
fn an_iteration_holds_whole_cycles_of_times() {
    assert_eq!(
        json("actor A(time: [1, 2]), B\nA -> B")["repetitions"],
        json!({"A": "2", "B": "2"})
    );
}

#[test]
fn flags_and_parametric_rates_get_no_verdict() {
    for text in [
        "actor A, B\nflag b = A\nA -> B when b",
        "actor A, B\nparam p: 1..=8 = 1\nA -[p:1]-> B",
        "actor A\nparam p: 1..=8 from A",
        "param p: 1..=8 = 1\nnoise() -> decimate(p) -> print()",
    ] {
        let codes = check(&wired(text).0).diagnostics.into_iter().map(|error| error.code);
        assert_eq!(Vec::from_iter(codes), ["unsupported"]);
        assert!(json(text).as_object().unwrap().values().all(Value::is_null));
    }
    let elsewhere = "param p: 1..=8 = 1\nread(\"a\") -> image.blur(p) -> print()";
    assert_eq!(json(elsewhere)["live"], "proved");
}

#[test]
fn imbalances() {
    insta::assert_snapshot!(shown(&[
        include_str!("cases/sdf-inconsistent.flow"),
        "actor A, B\nA -[[1, 2]:2]-> B\nB -> A tokens 4",
        "actor A\nA -[2:1]-> A tokens 4",
        "s = noise()\nm = map(x + y)\ns -> decimate(4) -> m.x\ns -> m.y\nm -> print()",
        "for i in 0..30 { n[i] = decimate(1) }\nfor i in 1..30 { n[i - 1] -> n[i] }\nlast = decimate(2)\nn[29] -> last\nlast -> n[0] tokens 1",
    ]));
}

#[test]
fn deadlocks() {
    insta::assert_snapshot!(shown(&[
        include_str!("cases/sdf-starved.flow"),
        include_str!("cases/saturated-but-full.flow"),
        "actor A, B\nA -[2:3]-> B capacity 3",
        "actor A, B\nA -[2:3]-> B\nB -[3:2]-> A tokens 1 capacity 3\nA -> A",
        "actor A, B\nA -[1:3]-> B\nB -[3:1]-> A tokens 1 capacity 3",
        "add = map(x + y)\nslow = decimate(1)\nactor Up\nnoise() -> add -> decimate(3) -> Up\nUp -[3:1]-> slow\nslow -> add.y init [0.5]",
    ]));
}

#[test]
fn reports() {
    insta::assert_snapshot!(shown(&[
        "actor A, B\nA -[2:3]-> B\nnoise() -> decimate(480) -> print()",
        "design() -> print()",
        "actor A, B\nA -[*:4]-> B",
        "for i in 0..20 { n[i] = decimate(2) }\nfor i in 1..20 { n[i - 1] -> n[i] }\nnoise() -> n[0]\nn[19] -> print()",
        "actor A, B\nparam p: 1..=8 = 1\nA -[p:1]-> B",
    ]));
}
