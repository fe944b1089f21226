//! `tidemill schedule`.

use std::fs;

use serde_json::{Value as Json, json};

use crate::support::{Folder, Ran, root};

fn model(name: &str, options: &str) -> Ran {
    let path = root().join("examples/models").join(name);
    let words = ["schedule", path.to_str().unwrap()].into_iter().chain(options.split_whitespace());
    Folder::new().tidemill(&Vec::from_iter(words))
}

fn graph(text: &str, options: &str) -> Ran {
    let words = ["schedule", "g.flow"].into_iter().chain(options.split_whitespace());
    Folder::new().put("g.flow", text).tidemill(&Vec::from_iter(words))
}

#[test]
fn models_have_their_known_slots_and_buffers() {
    let table = fs::read_to_string(root().join("examples/models/expected.json")).unwrap();
    let (table, mut tried): (Json, _) = (serde_json::from_str(&table).unwrap(), 0);
    for (name, expected) in table.as_object().unwrap() {
        for (kind, buffer) in expected["buffer"].as_object().into_iter().flatten() {
            let found = model(name, &format!("--json --kind {kind}")).succeeded().json();
            assert_eq!((&found["buffer"], &found["least"]), (buffer, &json!(true)), "{kind}");
            tried += 1;
        }
        for run in expected["slots"].as_array().into_iter().flatten() {
            let mut options = "--json --kind slots".to_owned();
            for (key, option) in [("set", "--set"), ("flags", "--flag")] {
                let values = run[key].as_object().unwrap().iter();
                options.extend(values.map(|(name, value)| format!(" {option} {name}={value}")));
            }
            assert_eq!(model(name, &options).succeeded().json()["slots"], run["slots"], "{name}");
            tried += 1;
        }
    }
    assert_eq!(tried, 7);
}

#[test]
fn the_schedules_of_the_paper_come_out() {
    for (name, schedule) in [
        ("bpdf-basic.flow", "A^2 (B^2 (b ? C) D^2 E^2)^p"),
        ("cycle-one-token.flow", "A (B C)^(2*p)"),
        ("cycle-false.flow", "A (b ? B C : C B)^(2*p)"),
    ] {
        let found = model(name, "--json --kind quasi-static").succeeded().json();
        assert_eq!(found["schedule"], schedule);
    }
    let found = model("bpdf-basic.flow", "--json --kind slots").succeeded().json();
    assert_eq!(found["checked"], json!({"p": [1, 6]}));
    let forms = json!({
        "A": "F^2", "B": "E F^(2*p)", "C": "E^2 (b ? E F : Φ E)^p", "D": "E^2 F^(2*p)", "E": null
    });
    assert_eq!(found["closed_forms"], forms);
}

#[test]
fn a_mapping_weighs_messages_against_parallel_work() {
    let fork = "actor A, B(time: 4), C(time: 4), D\nA -> [B, C] -> D";
    for (options, key, found, bound) in [
        ("", "makespan", json!(6), 6),
        ("--message-time 0.5 --token-time 0.25", "makespan", json!(6.75), 6),
        ("--message-time 100", "makespan", json!(10), 6),
        ("--optimize throughput", "period", json!("5"), 5),
    ] {
        let ran = graph(fork, &format!("--json --kind processors --count 2 {options}"));
        let mapping = ran.succeeded().json();
        assert_eq!((&mapping[key], &mapping["lower_bound"]), (&found, &json!(bound)), "{options}");
    }
}

#[test]
fn charts_are_written() {
    let folder = Folder::new();
    folder.put("g.flow", "actor Source, Sink\nSource -[2:3]-> Sink");
    for kind in [&["slots"][..], &["processors", "--count", "2"]] {
        let words = [&["schedule", "g.flow", "--plot", "g.svg", "--kind"], kind].concat();
        folder.tidemill(&words).succeeded();
        let chart = String::from_utf8(folder.get("g.svg")).unwrap();
        assert!(chart.contains("<svg") && chart.contains("Source"), "{chart}");
    }
}

#[test]
fn hidden_gates_stay_hidden() {
    let text = "actor M\nflag b = M\nnumbers = range(10)\nnumbers -> M\nnumbers -> print() when b";
    for kind in KINDS {
        for json in ["", "--json"] {
            let ran = graph(text, &format!("--kind {kind} {json}")).succeeded();
            assert!(ran.out.contains("numbers") && !ran.out.contains("gate"), "{}", ran.out);
        }
    }
    assert_eq!(graph(text, "--json --kind slots").json()["slots"]["print"], json!([3]));
}

const KINDS: [&str; 6] = [
    "min-buffer",
    "single-appearance",
    "fewest-activations",
    "quasi-static",
    "slots",
    "processors --count 2",
];

#[test]
fn what_has_no_schedule_is_explained() {
    for kind in KINDS {
        for (name, code) in
            [("sdf-starved.flow", "deadlock"), ("sdf-inconsistent.flow", "inconsistent")]
        {
            let found = model(name, &format!("--json --kind {kind}")).failed(&[]).json();
            assert_eq!(found["diagnostics"][0]["code"], code);
        }
    }
    let tight = "actor A, B\nA -[2:3]-> B\nB -[3:2]-> A tokens 4";
    graph(tight, "--kind single-appearance").failed(&["no single-appearance schedule", "`A`, `B`"]);
    let huge = "actor A, B\nA -[1000000000000:1]-> B";
    graph(huge, "--kind slots").failed(&["1000000000001 firings", "at most 1000000"]);
    graph(huge, "--kind processors --count 2").failed(&["at most 1000000"]);
    assert!(graph(huge, "--kind min-buffer").succeeded().out.starts_with("A B^1000000000000\n"));
}

#[test]
fn options_must_suit_the_kind() {
    for options in [
        "--kind processors",
        "--kind processors --count 0",
        "--kind processors --count 2 --token-time fast",
        "--kind slots --count 2",
        "--kind slots --flag c=1",
        "--kind min-buffer --plot g.svg",
        "--kind slots --plot g.png",
        "--kind quasi-static --flag b=1",
    ] {
        assert_eq!(model("bpdf-basic.flow", options).status, 2, "{options}");
    }
}

#[test]
fn a_failure_keeps_its_keys() {
    for kind in KINDS {
        let [found, failed] = ["bpdf-basic.flow", "sdf-starved.flow"]
            .map(|name| model(name, &format!("--json --kind {kind}")).json());
        for key in found.as_object().unwrap().keys().filter(|key| *key != "diagnostics") {
            assert!(!found[key].is_null() && failed.get(key) == Some(&Json::Null), "{kind} {key}");
        }
    }
}

#[test]
fn every_kind_writes_its_dummy_firings() {
    for kind in ["min-buffer", "single-appearance", "fewest-activations", "processors --count 1"] {
        let said = model("bpdf-basic.flow", &format!("--kind {kind} --flag b=0")).succeeded().out;
        assert!(said.contains("Φ(C)") && !said.replace("Φ(C)", "").contains('C'), "{said}");
    }
    let found = model("bpdf-basic.flow", "--json --kind processors --count 1 --flag b=1,0").json();
    let firings = found["processors"][0].as_array().unwrap().iter();
    let dummies = firings.filter(|it| it["actor"] == "C").map(|it| &it["dummy"]);
    assert_eq!(Vec::from_iter(dummies), [false, true]);

    let text = "actor A, B, C, D\nflag b = A\nA -> [B, C]\nB -> D -> C when b\nC -> B when !b";
    assert_eq!(graph(text, "--json").succeeded().json()["schedule"], "A (b ? B D C : C B Φ(D))");
}
