//! Library actors under flags, parameters that nodes set, and graphs at given values.

use std::collections::BTreeMap;

use serde_json::json;
use tidemill_analysis::{Csdf, check};

use crate::catalog::wired;
use crate::proofs::{json, shown};

const SQUELCH: &str = "audio = noise()
actor Detect
out = print()
flag open = Detect
audio -> decimate(480) -> Detect
audio -> decimate(1) -> out when open
audio -> decimate(1) -> out when !open";

#[test]
fn a_source_may_feed_a_detector_and_its_branches() {
    insta::assert_snapshot!(shown(&[SQUELCH]));
}

#[test]
fn a_gate_decides_only_the_flags_that_its_producer_does_not_see() {
    let text =
        "actor M, N\nflag a = M\nflag b = N\ns = noise()\nw = decimate(1)\ns -> M\nw -> N when a
        s -> w when a\nw -> print() when a && b";
    let proof = check(&wired(text).0);
    let waits = proof.waiting.iter().map(|waiting| format!("{} {}", waiting.name, waiting.user));
    let expected = [
        "a N",
        "a w",
        "a print",
        "a gate(s->w)",
        "a gate(w->print)",
        "b print",
        "b gate(w->print)",
    ];
    assert_eq!(Vec::from_iter(waits), expected);
}

#[test]
fn an_optional_input_may_be_off() {
    let text = "actor M\nflag b = M\nm = subtract()\nread(\"a\") -> m.a\nread(\"b\") -> m.b when b\nm -> M";
    let (mut wiring, _) = wired(&text.replace("m -> M", "m -> print()"));
    assert_eq!(check(&wiring).diagnostics[0].code, "input-off");
    let node = wiring.nodes.iter_mut().find(|wired| &*wired.node.name == "m").unwrap();
    node.signature.inputs[1].optional = true;
    assert_eq!(check(&wiring).diagnostics, []);
}

#[test]
fn a_node_may_set_a_parameter_for_those_after_it() {
    let text = "param p: 1..=64 from Header\nactor Source, Header, Body, Sink
        Source -> Header -[p:1]-> Body -[1:p]-> Sink";
    let found = json(text);
    assert_eq!([&found["live"], &found["repetitions"]["Body"]], ["proved", "p"]);
    assert_eq!(found["waiting"], json!([{"name": "p", "user": "Sink", "values": "1"}]));
}

#[test]
fn a_loop_back_to_a_setter_is_blamed_on_the_reader_that_feeds_it() {
    let text =
        "param p: 1..=4 from H\nactor S, H, B, K\nS -> H -[p:1]-> B -[1:p]-> K\nK -> S tokens 1";
    assert!(shown(&[text]).contains("`K` uses `p`, and leads to `H`: K -> S -> H"));
}

#[test]
fn branches_rejoin_under_every_logical_operator() {
    for (one, other) in
        [("b != c", "b == c"), ("b ^ c", "b & c | !(b | c)"), ("if b { c } else { !c }", "b ^ c")]
    {
        let text = format!(
            "actor M\nflag b = M\nflag c = M\ns = noise()\nout = print()\ns -> M
            s -> out when {one}\ns -> out when {other}"
        );
        let proof = check(&wired(&text).0);
        assert_eq!(proof.diagnostics, [], "{text}");
        // One branch is always on, so what follows the rejoin needs no flag.
        assert!(proof.waiting.iter().all(|waiting| &*waiting.user != "out"), "{text}");
    }
}

#[test]
fn the_wait_for_a_parameter_can_deadlock() {
    let text = "param p: 1..=4 from Header\nactor Source, Header, Body, Sink
        Source -[1:2]-> Header\nSource -> Body capacity 1\nBody -[p:1]-> Sink";
    assert_eq!(json(text)["live"], "deadlock");
    assert_eq!(json(&text.replace("from Header", "= 2"))["live"], "proved");
}

#[test]
fn a_parameter_may_shape_a_library_node_only_at_one_value() {
    assert_eq!(json("param p: 3..=3 = 3\nnoise() -> decimate(p) -> print()")["live"], "proved");
    let elsewhere = "param p: 1..=8 = 1\nread(\"a\") -> image.blur(p) -> print()";
    assert_eq!(json(elsewhere)["live"], "proved");
}

#[test]
fn refusals() {
    let pairs = (0..14).map(|i| format!("(a{i} || b{i})"));
    let flags: String = (0..14).map(|i| format!("flag a{i} = A\nflag b{i} = A\n")).collect();
    let intricate =
        format!("actor A, B\n{flags}A -> B when {}", Vec::from_iter(pairs).join(" && "));
    assert_eq!(check(&wired(&intricate).0).diagnostics[0].code, "too-large");
    insta::assert_snapshot!(shown(&[
        "actor M\nflag b = M\nw = decimate(1)\nnoise() -> w when b\nw -> print()",
        "actor M, U\nflag b = M\nm = map(x)\nflag c = m\nM -> m when b\nM -> U when c",
        "s = noise()\nflag b = s\ns -> print() when b",
        "actor A, B\nv = design()\nflag b = v\nA -> B when b",
        "actor M\nflag b = M\ndesign() -> M when b",
        "param p: 1..=8 from B\nactor A, B, C\nA -[2:1]-> B -[p:1]-> C",
        "param p: 1..=8 from B\nactor A, B\nA -[1:p]-> B",
        "param p: 1..=8 from C\nactor A, B, C\nA -[p:p]-> B -> C",
        "param p: 1..=8 = 1\nnoise() -> decimate(p) -> print()",
        "param p: 1..=8 = 4\nnoise() -[1:p]-> decimate(4) -> print()",
        "param p: 1..=8 = 4\nactor A, B\nA -[[p, 1]:1]-> B",
        "param p: 1..=10000000 = 4\nactor A, B\nA -[p*p*p:1]-> B",
    ]));
}

fn csdf(text: &str, flags: &[(&str, &[bool])]) -> Result<Csdf, &'static str> {
    let flags: BTreeMap<_, _> =
        flags.iter().map(|&(name, all)| (name.into(), all.into())).collect();
    Csdf::new(&wired(text).0, &flags).map_err(|errors| errors[0].code)
}

#[test]
fn flag_values_become_phases() {
    let text = "param p: 1..=4 = 2\nactor M(time: 0.25), U(time: 3)\nflag b = M every 2\nM -[p:1]-> U when b";
    let Csdf { actors, channels, decimals, iterations } =
        csdf(text, &[("b", &[false, true])]).unwrap();
    assert_eq!((decimals, iterations, actors[0].firings, actors[1].firings), (2, 2, 4, 8));
    assert_eq!(actors[0].times, [25; 4]);
    assert_eq!(actors[1].times, [0, 0, 0, 0, 300, 300, 300, 300]);
    assert_eq!(actors[1].dummy, [[true; 4], [false; 4]].concat());
    assert_eq!(channels[0].produce, [0, 0, 2, 2]);
    assert_eq!(channels[0].consume, [0, 0, 0, 0, 1, 1, 1, 1]);
    assert_eq!((channels[1].link, &channels[1].produce[..]), (None, &[1, 0, 1, 0][..]));
    assert_eq!(channels[1].consume, [1, 0, 0, 0, 1, 0, 0, 0]);
}

#[test]
fn a_time_is_the_short_decimal_that_it_stands_for_or_is_refused() {
    let timed = csdf("actor A(time: 0.1 + 0.2), B(time: 1.1 * 1.1)", &[]).unwrap();
    assert_eq!((timed.decimals, timed.actors[0].times[0], timed.actors[1].times[0]), (2, 30, 121));
    let long = csdf("actor A(time: 0.123456789012345)", &[]).unwrap();
    assert_eq!(long.actors[0].times, [123_456_789_012_345]);

    let error = |text| Csdf::new(&wired(text).0, &BTreeMap::new()).unwrap_err().remove(0);
    for text in ["actor B(time: 2000), A(time: 1 / 3)", "actor B, A(time: 1e-30)"] {
        assert_eq!(error(text).message, "the time of `A` has too many digits to be exact");
    }
    let wide = error("actor B(time: 1e9), A(time: 1e-12)");
    assert_eq!(wide.notes, ["all times count in units of 1e-12, which `A` needs"]);
}

#[test]
fn a_graph_without_numbers_has_no_timed_form() {
    let flagged = "actor A, B\nflag b = A every 100000000\nA -> B when b";
    assert_eq!(csdf(flagged, &[("c", &[true])]), Err("usage"));
    assert_eq!(csdf(flagged, &[("b", &[])]), Err("usage"));
    assert_eq!(csdf(flagged, &[]), Err("too-large"));
    assert_eq!(csdf("actor A, B\nA -[*:1]-> B", &[]), Err("dynamic-rate"));
    assert_eq!(csdf("actor A\nA -[2:1]-> A", &[]), Err("inconsistent"));
    assert_eq!(csdf("actor A(time: 1e19), B(time: 0.5)", &[]), Err("too-large"));
}
