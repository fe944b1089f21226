//! Large graphs load, and those past a limit are refused, all on a small stack.

use std::time::Instant;

use tidemill_lang::{Loaded, format};

use crate::support::{load, rendered, sound};

/// Half of what a spawned thread gets by default.
const STACK: usize = 1 << 20;

fn on_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    })
}

/// Prints the time, which `--nocapture` shows.
fn timed(text: &str) -> Loaded {
    let start = Instant::now();
    let loaded = on_small_stack(|| load(text));
    println!("{:7.3} s  {:?}", start.elapsed().as_secs_f64(), &text[..text.len().min(80)]);
    loaded
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

#[test]
fn a_hundred_thousand_nodes_load_however_they_are_written() {
    const N: usize = 100_000;
    for text in [
        format!("for i in 0..{N} {{ s[i] = gain(i / 2) }}\nfor i in 1..{N} {{ s[i - 1] -> s[i] }}"),
        lines(N, |i| format!("s{i} = gain({i})"))
            + &lines(N - 1, |i| format!("s{i} -> s{}", i + 1)),
        vec!["gain(2)"; N].join(" -> "),
        format!("[{}] -> sum()", vec!["f()"; N - 1].join(", ")),
        format!("graph G() in x out y {{ x -> f() -> y }}\nf(){}", "\n-> G()".repeat(N - 1)),
    ] {
        let graph = sound(timed(&text));
        assert_eq!((graph.nodes().len(), graph.edges().len()), (N, N - 1));
    }
}

#[test]
fn long_chains_of_other_things_need_no_stack() {
    for text in [
        lines(50_000, |i| format!("param p{i} = p{} + 1", i + 1)) + "param p50000 = 0\nf(p0)",
        format!("{} {{ f() }}", "if false {} else ".repeat(50_000)),
        "graph G(n) { if n > 1 { G(n - 1) } else { f() } }\nG(1000)".into(),
        format!("f({})", vec!["x"; 250].join(" + ")),
        format!(
            "{}f({}x{}){}",
            "if true {\n".repeat(64),
            "abs(".repeat(250),
            ")".repeat(250),
            "\n}".repeat(64)
        ),
    ] {
        assert_eq!(sound(timed(&text)).nodes().len(), 1);
        assert!(on_small_stack(|| format(&text)).is_ok());
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let deep =
        |open: &str, close: &str| format!("f({}x{})", open.repeat(100_000), close.repeat(100_000));
    let doubling = |first: &str, next: &str| format!("graph G(a) {{ G({next}) }}\nG({first})");
    for (text, phrase) in [
        ("for i in 0..1_000_000_000_000 { f() }".into(), "passes"),
        ("for i in -9223372036854775807 - 1..=9223372036854775807 {}".into(), "passes"),
        ("for i in 0..100 {\n".repeat(6) + &"}".repeat(6), "passes"),
        ("for i in 0..100 {\n".repeat(6) + "f(i)" + &"}".repeat(6), "nodes"),
        ("for i in 0..2000 { for j in 0..900 { m[i][j] = f() } }".into(), "nodes"),
        ("for i in 0..1500 { for j in 0..i { m[i][j] = f() } }".into(), "nodes"),
        ("for i in 0..1500000 { local = f() }".into(), "nodes"),
        (format!("a = f()\nfor i in 0..1000000 {{ a{} }}", " -> a".repeat(50)), "edges"),
        ("graph G() { G() }\nG()".into(), "inside each other"),
        ("graph A() { B()\nB() }\ngraph B() { A()\nA() }\nA()".into(), "inside each other"),
        ("graph G(n) { if n > 0 { G(n - 1)\nG(n - 1) } }\nG(100)".into(), "uses of graphs"),
        (doubling("\"ab\"", "a + a"), "too large"),
        (doubling("\"ab\"", "\"{a}{a}\""), "too large"),
        (doubling("[1]", "a + a"), "too large"),
        (doubling("1", "[a, a]"), "too large"),
        (doubling("1", "[a]"), "nested 32 deep"),
        (doubling("x", "a + a"), "parts in one formula"),
        (doubling("x", "a + 1"), "on top of each other"),
        (
            format!("param a = \"{}\"\nfor i in 0..9999 {{ f(a + a) }}", "x".repeat(400_000)),
            "steps",
        ),
        (format!("for i in 0..1000000 {{ {} }}", "if i < 0 {}\n".repeat(1000)), "steps"),
        (format!("param a = [{}]\nfor i in 0..999999 {{ f(a + a) }}", "1,".repeat(9999)), "steps"),
        (deep("(", ")"), "on top of each other"),
        (deep("[", "]"), "on top of each other"),
        (deep("!", ""), "on top of each other"),
        (deep("", " + 1"), "on top of each other"),
        (deep("", ".a"), "on top of each other"),
        (deep("if a { 1 } else ", ""), "on top of each other"),
        (deep("\"{", "}\""), "never closed"),
        ("if true {\n".repeat(100_000) + &"}".repeat(100_000), "blocks inside"),
        ("a".repeat(300) + "()", "bytes in a name"),
        ("\n".repeat(40 << 20), "bytes of source"),
    ] {
        let loaded = timed(&text);
        assert_eq!(loaded.diagnostics.len(), 1, "{}", &text[..text.len().min(80)]);
        assert!(loaded.diagnostics[0].message.contains(phrase), "{}", rendered(&loaded));
    }
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    for text in [
        "a => b\n".repeat(100_000),
        "f(\n".repeat(100_000),
        lines(50_000, |i| format!("node{i} = f()\nnode{i} -> nod{i}")),
    ] {
        assert!((1..=100).contains(&timed(&text).diagnostics.len()));
    }
}
