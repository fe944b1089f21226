//! `tidemill check` on graphs with parameters and flags.

use std::fs;

use serde_json::{Map, Value as Json, json};

use crate::support::{Folder, root};

#[test]
fn the_models_get_their_known_verdicts_and_exit_statuses() {
    let (folder, models) = (Folder::new(), root().join("examples/models"));
    let expected = fs::read_to_string(models.join("expected.json")).unwrap();
    for (name, case) in serde_json::from_str::<Map<String, Json>>(&expected).unwrap() {
        let ran = folder.tidemill(&["check", "--json", models.join(&name).to_str().unwrap()]);
        let found = ran.json();
        for (key, value) in case["check"].as_object().unwrap() {
            assert_eq!(&found[key], value, "{key} of {name}");
        }
        let is_proved = found["live"] == "proved";
        assert_eq!(ran.status == 0, is_proved, "{name}");
        assert_eq!(found["diagnostics"][0]["line"].is_null(), is_proved, "{name}");
    }
}

#[test]
fn a_setting_narrows_no_proof_but_guides_the_witness() {
    let folder = Folder::new();
    folder.put("g.flow", "param p: 1..=9 = 1\nactor A, B\nA -[p:1]-> B\nB -[1:p]-> A tokens 4");
    let witness = |setting: &str| {
        folder.tidemill(&["check", "g.flow", "--json", "--set", setting]).json()["witness"].clone()
    };
    assert_eq!(witness("p=2"), json!({"params": {"p": 9}, "flags": {}}));
    assert_eq!(witness("p=6"), json!({"params": {"p": 6}, "flags": {}}));
    folder.tidemill(&["check", "g.flow"]).failed(&["`p` is 9", "write `tokens 9` on `B->A`"]);
}

#[test]
fn library_actors_rejoin_through_hidden_gates() {
    let graph = "actor Detect\nflag sharp = Detect\nnumbers = range(8)\nout = print()
        numbers -> Detect\nnumbers -> out when sharp\nnumbers -> out when !sharp";
    let folder = Folder::new();
    let ran = folder.put("g.flow", graph).tidemill(&["check", "g.flow"]).succeeded();
    for queue in ["numbers->gate(numbers->out#2)", "rejoin(out.", "sharp~>gate(numbers->out)"] {
        assert!(ran.out.contains(queue), "{}", ran.out);
    }
}

#[test]
fn a_report_ends_with_one_newline() {
    let out = Folder::new().put("g.flow", "actor A, B\nA -> B").tidemill(&["check", "g.flow"]).out;
    assert!(out.ends_with("  A->B  1\n"), "{out:?}");
}
