//! `tidemill throughput` and `tidemill buffers`.

use serde_json::json;

use crate::support::{Folder, Ran};

const PIPELINE: &str = "actor A, B(time: 2), C(time: 2)\nA -[2:3]-> B -[1:2]-> C\n";

/// Its front has a thousand million points.
const VAST: &str = "actor A(time: 1000000000, reentrant: true), B\nA -> B\n";

fn ask(command: &str, graph: &str, options: &[&str]) -> Ran {
    Folder::new().put("g.flow", graph).tidemill(&[&[command, "g.flow"], options].concat())
}

#[test]
fn throughput_names_the_period_and_its_cycle() {
    let graph = "actor A(time: 3), B(time: 4), C(time: 4)\nA -> B -> C\nC -> A tokens 2";
    let found = ask("throughput", graph, &["--json"]).succeeded().json();
    assert_eq!((&found["period"], &found["latency"]), (&json!("11/2"), &json!("11")));
    assert_eq!(
        (&found["critical"].as_array().unwrap().len(), &found["overlap"]),
        (&3, &json!(false))
    );

    let expected = "period: 4 per iteration\nlatency: 8 for the first iteration\n\
        firings of one actor do not overlap\n\n\
        critical cycle: B\n  each firing of `B` waits for the one before\n";
    assert_eq!(ask("throughput", PIPELINE, &[]).succeeded().out, expected);

    let free = "actor A(reentrant: true), B(reentrant: true)\nA -> B";
    let found = ask("throughput", free, &["--json"]).succeeded().json();
    assert_eq!(
        [&found["period"], &found["critical"], &found["overlap"]],
        [&json!("0"), &json!([]), &json!(true)]
    );
}

#[test]
fn a_deadlock_has_an_endless_period() {
    let ran = ask("throughput", PIPELINE, &["--capacity", "A->B=3", "--json"]);
    let found = ran.failed(&["`A` waits for room on `A->B`", "g.flow:2"]).json();
    assert_eq!(
        (&found["period"], &found["diagnostics"][0]["code"]),
        (&json!("inf"), &json!("deadlock"))
    );
    ask("buffers", "actor A, B\nA -> B -> A", &[]).failed(&["more initial tokens"]);
}

#[test]
fn parameters_and_flags_choose_the_work() {
    let graph = "param p: 1..=8 = 2\nactor A, B, C(time: 10)\nflag b = A\n\
        A -[p:1]-> B\nB -> C when b";
    let period = |options: &[&str]| {
        ask("throughput", graph, &[options, &["--json"]].concat()).succeeded().json()["period"]
            .clone()
    };
    assert_eq!(period(&[]), "20");
    assert_eq!(period(&["--set", "p=5"]), "50");
    assert_eq!(period(&["--flag", "b=1,0,0"]), "20/3");
    assert_eq!(period(&["--flag", "b=0"]), "2");
}

#[test]
fn a_huge_iteration_goes_without_its_latency() {
    let graph = "actor A, B\nA -[1:10000000]-> B";
    assert!(ask("throughput", graph, &[]).succeeded().out.contains("latency: left out"));
    let found = ask("throughput", graph, &["--latency", "--json"]).succeeded().json();
    assert_eq!(found["latency"], "10000001");
}

#[test]
fn throughput_takes_what_buffers_prints() {
    let table = ask("buffers", PIPELINE, &[]).succeeded().out;
    assert!(table.lines().count() > 3, "{table}");
    for line in table.lines().skip(1) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let options = ["--json", "--capacity", &words[2..].join(" ")];
        assert_eq!(ask("throughput", PIPELINE, &options).succeeded().json()["period"], words[1]);
    }
}

#[test]
fn a_deadline_gets_the_least_memory() {
    let found = ask("buffers", PIPELINE, &["--period", "6.5", "--json"]).succeeded().json();
    let point = json!({"total": 8, "period": "6", "capacities": {"A->B": 6, "B->C": 2}});
    assert_eq!((&found["front"], &found["complete"]), (&json!([point]), &json!(true)));
    ask("buffers", PIPELINE, &["--period", "3"]).failed(&["no capacities give a period below 4"]);
    // A stated capacity is an upper limit.
    ask("buffers", PIPELINE, &["--period", "4", "--capacity", "A->B=4"])
        .failed(&["room on `A->B`"]);
}

#[test]
fn an_unfinished_front_says_so() {
    let found = ask("buffers", VAST, &["--budget", "0.1", "--json"]).succeeded().json();
    assert_eq!(
        (&found["complete"], &found["diagnostics"][0]["code"]),
        (&json!(false), &json!("incomplete"))
    );

    let free = "actor A(reentrant: true), B(reentrant: true)\nA -> B";
    let found = ask("buffers", free, &["--json"]).succeeded().json();
    assert_eq!((&found["complete"], &found["front"][15]["period"]), (&json!(false), &json!("1/8")));
    ask("buffers", free, &["--period", "0"]).failed(&["never to nothing"]);
}

#[test]
fn the_front_is_plotted() {
    let folder = Folder::new();
    folder.put("g.flow", PIPELINE).tidemill(&["buffers", "g.flow", "--plot", "f.svg"]).succeeded();
    assert!(String::from_utf8(folder.get("f.svg")).unwrap().contains("total capacity (tokens)"));
}

#[test]
fn wrong_options_are_explained() {
    let graph = "actor A, B\nA -> B tokens 2";
    for (command, options, said) in [
        ("throughput", ["--capacity", "A->C=4"], "did you mean `A->B`?"),
        ("throughput", ["--capacity", "A->B=1"], "cannot hold the 2 initial tokens"),
        ("throughput", ["--capacity", "A->B=x"], "not a number of tokens"),
        ("throughput", ["--capacity", "A-"], "EDGE=N"),
        ("throughput", ["--flag", "b=1"], "no flag `b`"),
        ("buffers", ["--period", "1/0"], "such as 960"),
        ("buffers", ["--budget", "nan"], "number of seconds"),
        ("buffers", ["--plot", "f.png"], "must end in .svg"),
    ] {
        let ran = ask(command, graph, &options);
        assert!(ran.status == 2 && ran.err.contains(said), "{options:?}: {}", ran.err);
    }
}

#[test]
fn hidden_stretches_are_sized() {
    let graph = "actor W, M\nflag b = M\nsrc = range(10)\nsrc -[1:1000]-> W -> M\n\
        src -> print() when b";
    let least = ask("buffers", graph, &["--json"]).succeeded().json()["front"][0].clone();
    let schedule = ask("schedule", graph, &["--kind", "min-buffer", "--json"]).succeeded().json();
    assert_eq!([&least["total"], &schedule["buffer"]], [2002, 2002]);

    let hidden = "src->gate(src->print)";
    assert_eq!(least["capacities"][hidden], 1000);
    assert!(ask("check", graph, &[]).succeeded().out.contains(hidden));
    ask("throughput", graph, &["--capacity", &format!("{hidden}=1000")]).succeeded();
    ask("throughput", graph, &["--capacity", &format!("{hidden}=999")])
        .failed(&[&format!("room on `{hidden}`"), "5 | src -> print()"]);
}

#[test]
fn an_edge_may_have_an_equals_sign_in_its_name() {
    let xml = r#"<sdf3 type="sdf" version="1.0"><applicationGraph name="g"><sdf name="g" type="g">
        <actor name="A" type="A"><port name="o" type="out" rate="2"/></actor>
        <actor name="B" type="B"><port name="i" type="in" rate="1"/></actor>
        <channel name="x=y" srcActor="A" srcPort="o" dstActor="B" dstPort="i"/>
        </sdf></applicationGraph></sdf3>"#;
    let folder = Folder::new();
    folder.put("g.xml", xml);
    let ran = folder.tidemill(&["throughput", "g.xml", "--capacity", "x=y=2, x=y=1"]);
    ran.failed(&["room on `x=y`"]);
}

#[test]
fn a_stated_capacity_that_deadlocks_is_an_upper_limit() {
    let ran = ask("buffers", "actor A, B\nA -[3:2]-> B capacity 2", &[]).failed(&["upper limits"]);
    assert!(!ran.err.contains("tidemill buffers"), "{}", ran.err);
}

#[test]
fn a_latency_that_overflows_says_so() {
    let graph = "actor A(time: 4000000000000000), B\nA -[1:1000]-> B";
    let said = ask("throughput", graph, &[]).succeeded().out;
    assert!(said.contains("left out, as a time stamp"), "{said}");
}
