//! Graphs as text, and what `check` says of them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tidemill_analysis::{Culprit, Method, Reason, Verdict, Watch, check, check_watched};

use crate::catalog::wired;

pub fn json(text: &str) -> Value {
    let (wiring, _) = wired(text);
    check(&wiring).to_json(&wiring).into()
}

/// All that a person is shown for each graph.
pub fn shown(texts: &[&str]) -> String {
    let show = |text: &&str| {
        let (wiring, sources) = wired(text);
        let proof = check(&wiring);
        let rendered = proof.diagnostics.iter().map(|found| found.render(&sources, false));
        Vec::from_iter(rendered.chain([proof.describe(&wiring)])).join("\n")
    };
    Vec::from_iter(texts.iter().map(show)).join("\n\n========\n\n")
}

fn models() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/models")
}

fn model(name: &str) -> String {
    fs::read_to_string(models().join(name)).unwrap()
}

#[test]
fn models_have_their_known_answers() {
    let cases: Map<String, Value> = serde_json::from_str(&model("expected.json")).unwrap();
    let files = models().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let graphs = files.filter(|path| path.extension().is_some_and(|found| found == "flow"));
    assert_eq!(cases.len(), graphs.count());
    for (name, expected) in &cases {
        let found = json(&model(name));
        for (key, value) in expected["check"].as_object().unwrap() {
            assert_eq!(&found[key], value, "{key} of {name}");
        }
    }
    // The known least memory of this converter.
    assert!(shown(&[&model("cd2dat.flow")]).contains("buffers: 32 tokens"));
}

#[test]
fn wide_ranges_take_no_more_work() {
    let loops = ["false", "false-two-speeds", "half-iteration", "one-token"];
    let loops = loops.map(|name| model(&format!("cycle-{name}.flow")));
    let nested = "param p: 1..=8 = 1\nparam q: 1..=6 = 1\nactor A, B, C, D, E\nflag b = B
        A -[2*p:1]-> B -[q:1]-> C\nB -[q:1]-> D\nC -> D when b\nD -> C when !b
        D -[1:q]-> B tokens 1000000\nB -[1:3*p]-> E\nE -[3:2]-> A tokens 4";
    for text in loops.iter().chain(&[model("vc1.flow"), nested.to_owned()]) {
        let widen = |line: &str| match line.split_once("1..=") {
            Some((start, _)) => format!("{start}1..=1000000 = 2"),
            None => line.to_owned(),
        };
        let proof = check(&wired(&Vec::from_iter(text.lines().map(widen)).join("\n")).0);
        assert_eq!(proof.live, Some(Verdict::Proved), "{text}");
        assert!(!proof.methods.contains_key(&Method::Values), "{text}");
        assert!(proof.methods.values().sum::<u64>() < 20, "{text}");
    }
}

#[test]
fn a_tight_loop_is_proved_over_wide_ranges_at_once() {
    let text = "param p: 1..=1000000 = 2\nparam q: 1..=1000000 = 2\nactor A, B
        A -[p:q]-> B\nB -[q:p]-> A tokens 1999999";
    let proof = check(&wired(text).0);
    assert_eq!((proof.live, proof.methods[&Method::Ranges]), (Some(Verdict::Proved), 1));
    assert_eq!(json(text)["buffers"][0]["tokens"], "1999999");
}

/// The loop is live exactly if its tokens reach `p + q - gcd(p, q)`.
#[test]
fn ranges_agree_with_the_closed_form_for_two_actors() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..300 {
        let (low, scale) = (rng.u64(1..20), rng.u64(1..=3));
        let (high, q) = (low + rng.u64(..20), rng.u64(1..=12));
        let needs = |p: u64, q: u64| scale * p + q - num_integer::gcd(scale * p, q);
        let most = (low..=high).flat_map(|p| (1..=q).map(move |q| needs(p, q))).max().unwrap();
        for (tokens, verdict) in [(most, "proved"), (most - 1, "deadlock")] {
            let text = format!(
                "param p: {low}..={high} = {low}\nparam q: 1..={q} = 1\nactor A, B
                A -[{scale}*p:q]-> B\nB -[q:{scale}*p]-> A tokens {tokens}"
            );
            assert_eq!(json(&text)["live"], verdict, "{text}");
        }
    }
}

#[test]
fn a_deadlock_at_the_top_of_a_wide_range_is_found_and_cured() {
    let text = "param p: 1..=1000000 = 2\nactor A, B\nA -[p:1]-> B\nB -[1:p]-> A tokens 999999";
    assert_eq!(json(text)["witness"]["params"]["p"], 1_000_000);
    assert!(shown(&[text]).contains("write `tokens 1000000` on `B->A`"));
}

#[test]
fn a_false_cycle_in_a_long_iteration_is_searched_without_trying_each_sequence() {
    let text = "actor A, M, B, C\nflag b = M\nA -[2000:1]-> M -> B\nB -> C when b\nC -> B when !b
        C -[1:2000]-> A tokens 2000\nB -[1:3000]-> Z\nZ -[3:2]-> A tokens 4\nactor Z";
    let proof = check(&wired(text).0);
    assert_eq!((proof.live, proof.methods[&Method::Sequences]), (Some(Verdict::Proved), 1));
}

#[test]
fn a_check_reports_and_can_be_interrupted() {
    let text = "actor A, B, C\nA -[1000000007:1000000009]-> B -> C
        C -[1000000009:1000000007]-> A tokens 2000000014";
    let (wiring, _) = wired(text);
    let proof = check_watched(&wiring, &Watch::new(|status| !status.contains("deadlock: 0%")));
    assert_eq!(proof.live, Some(Verdict::Unknown(Reason::Interrupted)));
    assert_eq!(proof.to_json(&wiring)["reason"], "interrupted");
    assert_eq!(proof.diagnostics[0].notes, ["the check was interrupted"]);
}

#[test]
fn json_covers_the_streams_alone() {
    let expected = json!({
        "consistent": true, "period_safe": true, "live": "proved", "reason": null,
        "repetitions": {"noise": "3", "decimate": "1", "collect": "1"},
        "witness": null,
        "buffers": [
            {"edge": "noise->decimate", "tokens": "3", "bytes": "12", "formula": null},
            {"edge": "decimate->collect", "tokens": "1", "bytes": "4", "formula": null},
        ],
        "waiting": [], "bytes": "16",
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
fn a_flag_alone_joins_one_period_to_a_local_iteration() {
    let text = "param p: 1..=4 = 2\nactor M, A, B, C\nflag b = M every 3
        A -[p:2]-> B when b\nB -[1:5]-> C";
    assert_eq!(json(text)["repetitions"], json!({"M": "15", "A": "10", "B": "5*p", "C": "p"}));
}

#[test]
fn a_dynamic_edge_sets_no_pace_for_a_flag() {
    let start = "actor M, A, B, C\nflag b = M\nflag c = M every 2\nM -[*:1]-> A\n";
    for (edges, verdict) in [
        ("A -> B when b && c", "unknown"),
        ("A -[2:3]-> B when c\nB -[1:5]-> C when b", "unknown"),
        ("A -> B when b\nB -[1:2]-> C -[2:1]-> A when !b", "unknown"),
        ("A -> B when b\nB -[*:*]-> M\nflag d = B\nM -> C when d", "unknown"),
        ("A -> B when b && c\nB -> A when b", "deadlock"),
    ] {
        let found = json(&format!("{start}{edges}"));
        assert_eq!(
            (&found["live"], &found["waiting"][0]),
            (&json!(verdict), &Value::Null),
            "{edges}"
        );
    }
    assert_eq!(
        json(&(start.replace("M -[*:1]-> A", "") + "A -> B when b && c"))["consistent"],
        false
    );
}

#[test]
fn a_deadlock_names_only_the_settings_that_its_loop_depends_on() {
    let start = "param p: 1..=4 = 3\nparam q: 1..=4 = 2\nactor S, A, B\nS -[p:1]-> A\n";
    assert!(!shown(&[&format!("{start}A -> B -> A")]).contains("this happens"));
    let text = format!("{start}A -[q:1]-> B\nB -[1:q]-> A tokens 1");
    assert!(shown(&[&text]).contains("this happens when `q` is 2\n"));
    assert_eq!(json(&text)["witness"]["params"], json!({"p": 3, "q": 2}));
}

#[test]
fn a_proof_keeps_the_whole_faulty_cycle() {
    let culprits = check(&wired("actor A, B, C\nflag b = B\nA -> C when b\nC -> B").0).culprits;
    assert!(culprits.contains(&Culprit::Link(1)), "{culprits:?}");
    assert!(
        culprits.iter().any(|step| matches!(step, Culprit::Wait(name, [1, _]) if &**name == "b"))
    );
    assert_eq!(check(&wired("actor A, B\nA -> B").0).culprits, []);
}

#[test]
fn unsafe_periods() {
    insta::assert_snapshot!(shown(&[
        &model("bpdf-unsafe-period.flow"),
        "actor A, B\nflag b = A\nA -[[2, 0]:1]-> B when b",
        "param p: 1..=4 = 2\nactor A, B\nflag b = A every 2\nA -[1:3*p]-> B when b",
    ]));
}

#[test]
fn imbalances() {
    insta::assert_snapshot!(shown(&[
        &model("sdf-inconsistent.flow"),
        &model("bpdf-inconsistent.flow"),
        &model("flag-only-inconsistent.flow"),
        "actor A, B\nA -[[1, 2]:2]-> B\nB -> A tokens 4",
        "actor A\nA -[2:1]-> A tokens 4",
        "s = noise()\nm = map(x + y)\ns -> decimate(4) -> m.x\ns -> m.y\nm -> print()",
        "for i in 0..30 { n[i] = decimate(1) }\nfor i in 1..30 { n[i - 1] -> n[i] }\nlast = decimate(2)\nn[29] -> last\nlast -> n[0] tokens 1",
    ]));
}

#[test]
fn deadlocks() {
    insta::assert_snapshot!(shown(&[
        &model("sdf-starved.flow"),
        &model("saturated-but-full.flow"),
        &model("deadlock-at-one-value.flow"),
        &model("deadlock-through-flag.flow"),
        &model("false-cycle-batching-actor.flow"),
        &model("flag-only-cycle.flow"),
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
        "actor A, B\nparam p: 1..=8 = 1\nA -[p:4]-> B",
        &model("bpdf-basic.flow"),
        &model("vc1.flow"),
    ]));
}
