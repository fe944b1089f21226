//! Seeded random graphs give the interpreter's tokens, whatever the threads and batches.

use std::fmt::Write;

use fastrand::Rng;
use serde_json::json;
use tidemill::engine::Options;

use crate::interpreter::{ACTORS, Edge, Guard, Kind, Model, Node};
use crate::support::{printed, run_with};

#[test]
fn multirate_graphs_with_windows_phases_and_cycles() {
    agree(0..300, false);
}

#[test]
fn graphs_with_flags_and_a_parameter() {
    agree(1000..1300, true);
}

fn agree(seeds: std::ops::Range<u64>, is_steered: bool) {
    let mut accepted = 0;
    for seed in seeds.clone() {
        let random = &mut Rng::with_seed(seed);
        let model = if is_steered { steered(random) } else { plain(random) };
        let text = written(&model, random);
        let expected = model.interpret();
        let mut firings = None;
        for threads in [1, 2, 3, 16] {
            let batch =
                [None, None, Some(1), Some(7), Some(96), Some(97), Some(98)][random.usize(..7)];
            let report = run_with(ACTORS, &text, threads, Options { batch, ..Options::default() });
            // A random loop or period may be one that the prover refuses.
            if report.firings.is_empty() && threads == 1 {
                break;
            }
            let case = format!("seed {seed}, {threads} threads, batch {batch:?}:\n{text}");
            assert!(report.is_success(), "{case}{:?}", report.diagnostics);
            let printed = printed(&report);
            for at in (0..expected.len()).filter(|&at| model.nodes[at].kind == Kind::Print) {
                let (got, wanted) = (&printed[format!("n{at}")], json!(expected[at]));
                assert!(
                    *got == wanted,
                    "n{at}, {case}{:.300}\n{:.300}",
                    got.to_string(),
                    wanted.to_string()
                );
            }
            assert!(
                report.fills.iter().all(|fill| fill.peak <= fill.room),
                "{case}{:?}",
                report.fills
            );
            assert!(
                is_steered || *firings.get_or_insert(report.firings.clone()) == report.firings,
                "{case}"
            );
            accepted += u64::from(threads == 1);
        }
    }
    assert!(accepted > (seeds.end - seeds.start) * 2 / 3, "{accepted}");
}

fn edge(from: usize, guard: &Guard, initial: usize) -> Edge {
    Edge { from, guard: guard.clone(), initial }
}

fn rate(random: &mut Rng) -> usize {
    [1, 1, 2, 3, 6][random.usize(..5)]
}

fn single(random: &mut Rng) -> Kind {
    [Kind::Running, Kind::Running, Kind::Trailing, Kind::Salted(false)][random.usize(..4)]
}

fn plain(random: &mut Rng) -> Model {
    let (size, none) = (random.usize(2..12), &Guard::new());
    let mut nodes: Vec<Node> = Vec::new();
    for at in 0..size {
        let before = if random.bool() { at.saturating_sub(1) } else { random.usize(..at.max(1)) };
        let mut inputs = vec![vec![edge(before, none, [0, 0, 0, 0, 0, 2][random.usize(..6)])]];
        let (kind, rate) = match if at == 0 { 0 } else { random.u8(..14) } {
            0 => {
                inputs.clear();
                (Kind::Range([0, 1, 97, 97, 4095, 4097, 9001][random.usize(..7)]), 1)
            }
            1..=4 => (single(random), 1),
            5..=7 => (Kind::Look([1, 5, 40, 700][random.usize(..4)]), rate(random)),
            8 => (Kind::Blocks, rate(random)),
            9 => (Kind::Phased, 1),
            _ => {
                let other = random.usize(..size);
                let initial = if other >= at { random.usize(6..20) } else { 0 };
                inputs.push(vec![edge(other, none, initial)]);
                (Kind::Join, rate(random))
            }
        };
        nodes.push(Node { kind, rate, is_scaled: false, inputs });
    }
    for at in (0..size).filter(|&at| at == size - 1 || random.u8(..4) == 0) {
        let inputs = vec![vec![edge(at, none, 0)]];
        nodes.push(Node { kind: Kind::Print, rate: 1, is_scaled: false, inputs });
    }
    Model { nodes, has_parameter: false }
}

fn steered(random: &mut Rng) -> Model {
    let has_parameter = random.bool();
    let kind = Kind::Source([0, 1, 2, 31, 31, 350][random.usize(..6)]);
    let mut nodes = vec![Node { kind, rate: 6, is_scaled: has_parameter, inputs: Vec::new() }];
    // When each node gives numbers, unless it gives none.
    let mut actives: Vec<Option<Guard>> = vec![Some(Guard::new())];
    let mut flags = 0;
    let size = random.usize(4..14);
    for at in 1..size + 3 {
        // A node that gives whenever `guard` holds, and by choice the latest.
        let feeder = |guard: &Guard, random: &mut Rng| {
            let fits = |at: &usize| {
                actives[*at].as_ref().is_some_and(|own| own.iter().all(|flag| guard.contains(flag)))
            };
            let fitting: Vec<usize> = (0..at).rev().filter(fits).collect();
            fitting[if random.bool() { 0 } else { random.usize(..fitting.len()) }]
        };
        let mut active: Guard = (0..flags).map(|flag| (flag, random.bool())).collect();
        active.retain(|_| random.bool());
        let free = (0..flags).find(|flag| active.iter().all(|(used, _)| used != flag));
        let narrowed = |flag: usize, value: bool| [&active[..], &[(flag, value)]].concat();
        let first = match free.filter(|_| random.u8(..3) == 0) {
            Some(flag) => [true, false].map(|on| narrowed(flag, on)).to_vec(),
            None => vec![active.clone()],
        };
        let mut inputs =
            vec![first.iter().map(|guard| edge(feeder(guard, random), guard, 0)).collect()];
        let (mut is_scaled, mut rate) = (has_parameter && random.u8(..3) == 0, rate(random));
        let none = Guard::new();
        let kind = match random.u8(..10) {
            _ if at >= size => Kind::Print,
            choice if flags < 2 && (at == 1 || choice == 0) => {
                inputs = vec![vec![edge(feeder(&none, random), &none, 0)]];
                (flags, rate) = (flags + 1, [1, 2, 6, 6][random.usize(..4)]);
                Kind::Decide(
                    random.i64(0..=4).max(random.i64(0..=2)),
                    if rate < 6 { [1, 3, 6 / rate][random.usize(..3)] } else { 1 },
                )
            }
            0..=2 => single(random),
            3 => Kind::Salted(has_parameter),
            4 => Kind::Look(random.usize(1..9)),
            5 => {
                inputs.push(vec![edge(at, &active, 18)]);
                Kind::Join
            }
            6 => {
                inputs.push(vec![edge(feeder(&none, random), &none, 0)]);
                Kind::Join
            }
            7 if free.is_some() => {
                let guard = narrowed(free.unwrap(), random.bool());
                inputs.push(vec![edge(feeder(&guard, random), &guard, 0)]);
                Kind::Maybe
            }
            _ => {
                inputs.push(vec![edge(
                    feeder(&active, random),
                    &active,
                    [0, 0, 3][random.usize(..3)],
                )]);
                Kind::Join
            }
        };
        // Most of the time, a rate that every flag's period allows.
        let is_single =
            matches!(kind, Kind::Running | Kind::Trailing | Kind::Salted(_) | Kind::Print);
        if is_single
            || !matches!(kind, Kind::Decide(..))
                && random.u8(..8) > 0
                && (inputs[0].len() > 1 || flags > 0)
        {
            (rate, is_scaled) = (1, false);
        }
        actives.push((!matches!(kind, Kind::Decide(..) | Kind::Print)).then_some(active));
        nodes.push(Node { kind, rate, is_scaled, inputs });
    }
    Model { nodes, has_parameter }
}

fn written(model: &Model, random: &mut Rng) -> String {
    let (mut text, mut flags) = (String::new(), 0..);
    for (at, node) in model.nodes.iter().enumerate() {
        let rate = format!("{}{}", node.rate, if node.is_scaled { " * p" } else { "" });
        let call = match node.kind {
            Kind::Source(count) => {
                writeln!(text, "clock = range({count})\nclock -> n{at}").unwrap();
                if model.has_parameter {
                    text += "setter = choose()\nclock -> setter\nparam p: 1..=3 from setter\n";
                }
                format!("look(1, {rate}, 0)")
            }
            Kind::Range(count) => format!("range({count})"),
            Kind::Join => format!("join({rate}, {rate}, {rate})"),
            Kind::Maybe => format!("maybe({rate})"),
            Kind::Look(back) => format!("look({rate}, {rate}, {back})"),
            Kind::Blocks => format!("blocks({rate})"),
            Kind::Phased => "phased()".into(),
            Kind::Running => "running()".into(),
            Kind::Trailing => "trailing()".into(),
            Kind::Salted(by_parameter) => {
                format!("salted({})", if by_parameter { "p" } else { "5" })
            }
            Kind::Decide(odds, period) => {
                writeln!(text, "flag f{} = n{at} every {period}", flags.next().unwrap()).unwrap();
                format!("decide({rate}, {odds})")
            }
            Kind::Print => "print()".into(),
        };
        writeln!(text, "n{at} = {call}").unwrap();
        for (edges, port) in node.inputs.iter().zip(["", ".b"]) {
            for Edge { from, guard, initial } in edges {
                let capacity = if random.u8(..12) == 0 { " capacity 40" } else { "" };
                let named =
                    guard.iter().map(|(flag, on)| format!("{}f{flag}", if *on { "" } else { "!" }));
                let guard = named.collect::<Vec<_>>().join(" && ");
                let when = if guard.is_empty() { "" } else { " when " };
                writeln!(text, "n{from} -> n{at}{port} tokens {initial}{capacity}{when}{guard}")
                    .unwrap();
            }
        }
    }
    text
}
