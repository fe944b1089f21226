//! Streams and values, against an interpreter that moves one token at a time.

use std::collections::VecDeque;
use std::fmt::Write;

use serde_json::json;
use tidemill::engine::{Batch, Definition, Error, Options, Report, Result, actor};

use crate::support::{printed, run_with};

const PRIME: i64 = 1_000_003;

fn hash(tokens: impl IntoIterator<Item = i64>) -> i64 {
    tokens.into_iter().fold(7, |hash, token| (hash * 31 + token) % PRIME)
}

/// Hashes `takes` tokens and `also` tokens into `gives` tokens.
#[actor("join")]
fn join(
    #[input(rate = takes)] a: &[i64],
    #[input(rate = also)] b: &[i64],
    #[output(rate = gives)] out: &mut [i64],
    takes: usize,
    also: usize,
    gives: usize,
) {
    for ((a, b), out) in a.chunks(takes).zip(b.chunks(also)).zip(out.chunks_mut(gives)) {
        let first = hash(a.iter().chain(b).copied());
        out.iter_mut().zip(first..).for_each(|(out, token)| *out = token);
    }
}

/// A running hash.
#[actor("running")]
fn running(#[state] total: &mut i64, #[input] x: &i64) -> i64 {
    *total = hash([*total, *x]);
    *total
}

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

/// A random node: `None` for a source; its rate out; and for each input its producer, rate and
/// initial tokens.
struct Model {
    count: Option<i64>,
    gives: usize,
    inputs: Vec<(usize, usize, usize)>,
    is_printed: bool,
}

fn random_graph(random: &mut fastrand::Rng) -> (Vec<Model>, String) {
    let size = random.usize(2..8);
    // Rates follow from the firings of an iteration, so the graph is consistent.
    let pace = |random: &mut fastrand::Rng| [1, 1, 1, 2, 3, 6][random.usize(..6)];
    let paces: Vec<usize> = (0..size).map(|_| pace(random)).collect();
    let (mut nodes, mut text) = (Vec::new(), String::new());
    let kinds: Vec<u8> = (0..size).map(|at| if at == 0 { 0 } else { random.u8(..6) }).collect();
    let paces: Vec<usize> =
        paces.iter().zip(&kinds).map(|(&pace, &kind)| if kind < 2 { 6 } else { pace }).collect();
    for (node, &kind) in kinds.iter().enumerate() {
        let rate = 6 / paces[node];
        let mut inputs = Vec::new();
        let mut count = None;
        if kind == 0 {
            count = Some([0, 1, 97, 4095, 4097, 9001][random.usize(..6)]);
            writeln!(text, "n{node} = range({})", count.unwrap()).unwrap();
        } else if kind == 1 {
            inputs.push((random.usize(..node), 1, 0));
            writeln!(text, "n{node} = running()").unwrap();
        } else {
            let other = random.usize(..size);
            let initial =
                if other >= node { random.usize(6..20) } else { [0, 0, 2][random.usize(..3)] };
            inputs = vec![(random.usize(..node), rate, 0), (other, rate, initial)];
            writeln!(text, "n{node} = join({rate}, {rate}, {rate})").unwrap();
        }
        for (&(from, _, initial), port) in
            inputs.iter().zip(if kind == 1 { ["x", ""] } else { ["a", "b"] })
        {
            let capacity = if random.u8(..6) == 0 { " capacity 40" } else { "" };
            writeln!(text, "n{from} -> n{node}.{port} tokens {initial}{capacity}").unwrap();
        }
        let is_printed = node == size - 1 || random.bool();
        if is_printed {
            writeln!(text, "p{node} = print()\nn{node} -> p{node}").unwrap();
        }
        nodes.push(Model { count, gives: rate, inputs, is_printed });
    }
    (nodes, text)
}

/// Fires anything that can, with queues that have no limit. Returns each node's whole output.
fn interpret(nodes: &[Model]) -> Vec<Vec<i64>> {
    let queues =
        |node: &Model| node.inputs.iter().map(|input| VecDeque::from(vec![0; input.2])).collect();
    let mut queues: Vec<Vec<VecDeque<i64>>> = nodes.iter().map(queues).collect();
    let mut outputs = vec![Vec::new(); nodes.len()];
    let can_fire = |at: usize, queues: &[Vec<VecDeque<i64>>], outputs: &[Vec<i64>]| match nodes[at]
        .count
    {
        Some(count) => (outputs[at].len() as i64) < count,
        None => {
            nodes[at].inputs.iter().zip(&queues[at]).all(|(input, queue)| queue.len() >= input.1)
        }
    };
    while let Some(at) = (0..nodes.len()).find(|&at| can_fire(at, &queues, &outputs)) {
        let inputs = nodes[at].inputs.iter().zip(&mut queues[at]);
        let taken: Vec<i64> = inputs.flat_map(|(input, queue)| queue.drain(..input.1)).collect();
        let first = match nodes[at].inputs.len() {
            0 => outputs[at].len() as i64,
            1 => hash([outputs[at].last().copied().unwrap_or(0), taken[0]]),
            _ => hash(taken),
        };
        for token in (first..).take(nodes[at].gives) {
            outputs[at].push(token);
            for (node, queues) in nodes.iter().zip(&mut queues) {
                let fed = node.inputs.iter().zip(queues).filter(|(input, _)| input.0 == at);
                fed.for_each(|(_, queue)| queue.push_back(token));
            }
        }
    }
    outputs
}

#[test]
fn random_graphs_give_the_interpreters_tokens_at_any_thread_count() {
    for seed in 0..300 {
        let (nodes, text) = random_graph(&mut fastrand::Rng::with_seed(seed));
        let expected = interpret(&nodes);
        let reports =
            [1, 2, 16].map(|threads| run_with(ACTORS, &text, threads, Options::default()));
        for report in &reports {
            assert!(report.is_success(), "seed {seed}: {:?}\n{text}", report.diagnostics);
            let printed = printed(report);
            for at in (0..nodes.len()).filter(|&at| nodes[at].is_printed) {
                assert!(
                    printed[format!("p{at}")] == json!(expected[at]),
                    "seed {seed}, p{at}:\n{text}"
                );
            }
            assert_eq!(report.firings, reports[0].firings, "seed {seed}:\n{text}");
        }
    }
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
    assert_eq!(report.computed, ["total", "once"]);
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
