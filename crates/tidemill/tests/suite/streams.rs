//! Streams and values.

use serde_json::json;
use tidemill::engine::{Batch, Definition, Error, Options, Report, Result, actor};

use crate::interpreter::{JOIN, RUNNING, hash};
use crate::support::{printed, run_with};

/// The tens and the units.
#[actor("digits", outputs(tens, units))]
fn digits(#[input] x: &i64) -> (i64, i64) {
    (x / 10, x % 10)
}

/// Adds up a stream.
#[actor("sum", aggregate = i64, finish = |_, total| Ok(*total))]
fn sum(#[state] total: &mut i64, #[input] x: &i64) {
    *total += x;
}

/// Fails on one number, by an error or a panic.
#[actor("trip")]
fn trip(#[input] x: &i64, on: i64, #[param(default = false)] panics: bool) -> Result<i64> {
    assert!(!(panics && *x == on), "tripped over {x}");
    if *x == on { Err(Error::new(format!("{x} will not do"))) } else { Ok(*x) }
}

/// Gives too many tokens.
#[actor("gush")]
fn gush(#[input] tokens: &Batch) -> Batch {
    tokens.repeat(tokens.len() + 1)
}

const ACTORS: &[fn() -> Definition] = &[JOIN, RUNNING, DIGITS, SUM, TRIP, GUSH];

fn run(text: &str) -> Report {
    run_with(ACTORS, text, 2, Options::default())
}

#[track_caller]
fn fails(text: &str, line: usize, said: &str) {
    let report = run(text);
    let error = report.diagnostics.last().unwrap();
    assert!(!report.finished && error.message.contains(said), "{error:?}");
    assert_eq!(text[..error.labels[0].span.start as usize].split('\n').count(), line);
}

#[test]
fn a_value_is_computed_once_and_read_by_edges_and_arguments() {
    let report =
        run("total = sum()\nrange(4) -> total\nall = print()\nonce = print()\ntwice = print()
        [range(total - 3), total] -> join(1, 1, 1) -> all
        total -> once
        repeat(total, count: 2) -> twice");
    let all: Vec<i64> = (0..3).map(|x| hash([x, 6])).collect();
    assert_eq!(printed(&report), json!({"all": all, "once": 6, "twice": [6, 6]}));
    assert_eq!(report.computed, ["total"]);
    assert_eq!(report.to_json()["firings"]["total"], 4);
}

#[test]
fn a_pure_node_of_values_is_a_value() {
    let report = run(
        "d = digits()\nrange(10) -> sum() -> d\nt = print()\nu = print()\nd.tens -> t\nd.units -> u",
    );
    assert_eq!(printed(&report), json!({"t": 4, "u": 5}));
}

#[test]
fn lists_become_streams_and_streams_lists() {
    let report = run("all = collect()\np = print()\nq = print()\nr = print()
        items([1, 2.5]) -> all\nitems(all) -> p\nall -> q\nrange(0) -> collect() -> r");
    assert_eq!(printed(&report), json!({"p": [1.0, 2.5], "q": [1.0, 2.5], "r": []}));
}

#[test]
fn an_endless_source_ends_with_its_readers_or_the_iterations() {
    let report = run("p = print()\nones = repeat(1)\n[range(2), ones] -> join(1, 3, 1) -> p");
    assert_eq!(printed(&report)["p"], json!([hash([0, 1, 1, 1]), hash([1, 1, 1, 1])]));
    assert_eq!(report.to_json()["firings"]["ones"], 6);

    let text = "p = print()\nj = join(2, 1, 1)\nrepeat(1) -> j.a\nj -> j.b init [5]\nj -> p";
    let report = run_with(ACTORS, text, 2, Options { iterations: Some(2), ..Options::default() });
    assert_eq!(printed(&report)["p"], json!([hash([1, 1, 5]), hash([1, 1, hash([1, 1, 5])])]));
    fails("repeat(1)\n -> collect() -> print()", 2, "a stream that has none");
}

#[test]
fn an_error_or_a_panic_ends_the_run_with_the_nodes_name_and_line() {
    fails(
        "\nfussy = trip(5000)\nrange(9000) -> fussy -> discard()",
        2,
        "`fussy`: 5000 will not do",
    );
    fails(
        "\n\nfrail = trip(3, panics: true)\nrange(9) -> frail -> discard()",
        3,
        "`frail`: panicked: tripped over 3",
    );
    fails("repeat(1) -> discard()\nrange(9) -> trip(3) -> discard()", 2, "3 will not do");
    fails("range(1) -> gush() -> discard()", 1, "gave 2 tokens on `out`, where its rate says 1");
    fails("n = sum()\nrange(3) -> n\nrange(n - 4) -> discard()", 3, "`count`");
}

#[test]
fn a_long_chain_runs_without_deep_recursion() {
    let text = "for i in 0..20000 {\n s[i] = if_even(i)\n}\nfor i in 1..20000 {\n s[i - 1] -> s[i]\n}
        graph if_even(i) in x out y {\n if i % 2 == 0 { x -> trip(-1) -> y } else { x -> running() -> y }\n}
        p = print()\nrange(1) -> s[0]\ns[19999] -> p";
    assert_eq!(printed(&run(text))["p"], json!([(0..10000).fold(0, |x, _| hash([0, x]))]));
}

#[test]
fn huge_rates_fit_the_memory_limit_on_any_number_of_threads() {
    let folder = crate::support::Folder::new();
    let held = "signal.noise(count: 2) -> signal.hold(20000000) -> signal.fir([1, 1]) -> discard()";
    let wide = "signal.noise(count: 9000, channels: 256) -> signal.fir([1, 1, 1]) -> signal.fft(4096) -> discard()";
    for (graph, memory) in [(held, "200MB"), (wide, "50MB")] {
        folder.run(graph, &["--threads", "2", "--memory", memory]).succeeded();
    }
}

#[test]
fn a_diamond_of_very_unequal_rates_needs_no_setting() {
    let text = "x = range(300001)\nj = join(1, 1, 1)\nx -> j.a\nwide = join(100000, 100000, 100000)
        [x, x] -> wide\nwide -> j.b\nj -> sum() -> print()";
    assert_eq!(run(text).to_json()["firings"]["j"], 300_000);
}

#[test]
fn the_plan_names_its_stages() {
    let text =
        "signal.noise(count: 99999) -> signal.fir([1, 2, 1], down: 4) -> signal.agc() -> discard()";
    let options = Options { explain: true, ..Options::default() };
    let plan = run_with(&[], text, 2, options).plan;
    for words in ["on all threads, in rounds of 4 firings of signal.noise", "window of", "in order"]
    {
        assert!(plan.contains(words), "{plan}");
    }
    let options = Options {
        explain: true,
        latency: Some(std::time::Duration::from_millis(8)),
        ..Options::default()
    };
    let plan = run_with(&[], text, 2, options).plan;
    assert!(
        plan.contains("signal.noise (batches of 48)") && !plan.contains("all threads"),
        "{plan}"
    );
}
