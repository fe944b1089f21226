//! Versions of a graph that run at once on one engine.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{scope, sleep};
use std::time::Duration;

use tidemill::engine::{Cache, Cancel, Context, Engine, Error, Options, Result, actor};

use crate::interpreter::hash;
use crate::support::{Folder, printed, wait_until};
use crate::values::{engine, run};

struct Gate {
    entered: AtomicUsize,
    is_open: AtomicBool,
}

/// One for each test, as tests run side by side.
static GATES: [Gate; 8] =
    [const { Gate { entered: AtomicUsize::new(0), is_open: AtomicBool::new(false) } }; 8];

/// Waits until its gate is open. With `trips`, the first to pass fails.
#[actor("held", value)]
fn held(cx: &Context<'_>, gate: usize, #[param(default = false)] trips: bool) -> Result<i64> {
    let turn = GATES[gate].entered.fetch_add(1, SeqCst);
    while !GATES[gate].is_open.load(SeqCst) {
        cx.keep_going()?;
        sleep(Duration::from_millis(1));
    }
    if trips && turn == 0 { Err(Error::new("tripped")) } else { Ok(7) }
}

/// As `step`, but it takes a while, and asks other threads for help.
#[actor("slow")]
fn slow(cx: &Context<'_>, #[input] a: &i64, #[input] b: &i64, salt: i64) -> Result<i64> {
    cx.split(0..3, |_| {
        sleep(Duration::from_micros(salt.unsigned_abs() * 50));
        Ok(())
    })?;
    Ok(hash([*a, *b, salt]))
}

fn shared(threads: usize) -> Engine {
    engine(&[HELD, SLOW], threads, None).with_cache(Cache::default()).unwrap()
}

fn version(cancel: &Cancel, replaces: &[Cancel]) -> Options {
    Options { cancel: cancel.clone(), replaces: replaces.to_vec(), ..Options::default() }
}

fn graph(held: &str, salt: i64) -> String {
    format!("held({held}) -> step({salt}) -> print()")
}

#[test]
fn a_running_task_outlives_its_run_if_the_next_version_wants_it() {
    for (gate, threads) in [(0, 1), (1, 3)] {
        let (engine, old) = (shared(threads), Cancel::default());
        let graph = |salt| graph(&gate.to_string(), salt);
        scope(|scope| {
            let first = scope.spawn(|| run(&engine, &graph(1), version(&old, &[])));
            wait_until(|| GATES[gate].entered.load(SeqCst) == 1);
            let options = version(&Cancel::default(), std::slice::from_ref(&old));
            let second = scope.spawn(|| run(&engine, &graph(2), options));
            wait_until(|| old.is_cancelled());
            sleep(Duration::from_millis(20));
            GATES[gate].is_open.store(true, SeqCst);
            let (first, second) = (first.join().unwrap(), second.join().unwrap());
            assert!(!first.finished);
            assert_eq!(printed(&second)["print"], hash([7, 2]));
            assert_eq!(second.cached, ["held"]);
        });
        assert_eq!(GATES[gate].entered.load(SeqCst), 1);
    }
}

#[test]
fn a_task_that_nobody_wants_is_cancelled() {
    let (engine, old) = (shared(2), Cancel::default());
    scope(|scope| {
        let first = scope.spawn(|| run(&engine, &graph("2", 1), version(&old, &[])));
        wait_until(|| GATES[2].entered.load(SeqCst) == 1);
        let options = version(&Cancel::default(), std::slice::from_ref(&old));
        assert!(run(&engine, "number(1) -> print()", options).is_success());
        assert_eq!(first.join().unwrap().diagnostics[0].code, "interrupted");
    });
}

#[test]
fn a_waiter_can_be_cancelled_and_another_takes_over_a_task_that_fails() {
    let (engine, cancels) = (shared(2), [(); 3].map(|()| Cancel::default()));
    let text = graph("3, trips: true", 1);
    scope(|scope| {
        let start = |at: usize| {
            let (engine, text, options) = (&engine, &text, version(&cancels[at], &[]));
            scope.spawn(move || run(engine, text, options))
        };
        let owner = start(0);
        wait_until(|| GATES[3].entered.load(SeqCst) == 1);
        let (quitter, heir) = (start(1), start(2));
        sleep(Duration::from_millis(50));
        cancels[1].cancel();
        assert!(!quitter.join().unwrap().finished);
        GATES[3].is_open.store(true, SeqCst);
        assert!(!owner.join().unwrap().finished);
        assert_eq!(printed(&heir.join().unwrap())["print"], hash([7, 1]));
    });
    assert_eq!(GATES[3].entered.load(SeqCst), 2);
}

#[test]
fn a_superseded_run_leaves_no_half_written_file() {
    let (engine, old, folder) = (shared(2), Cancel::default(), Folder::new());
    let path = folder.path("x.f32");
    let graph = |count: &str| {
        format!("repeat(1.0{count}) -> map(f32(x)) -> signal.write(r\"{}\")", path.display())
    };
    scope(|scope| {
        scope.spawn(|| run(&engine, &graph(""), version(&old, &[])));
        wait_until(|| !folder.list("").is_empty());
        let options = version(&Cancel::default(), std::slice::from_ref(&old));
        assert!(run(&engine, &graph(", count: 3"), options).is_success());
    });
    assert_eq!((folder.list(""), folder.get("x.f32").len()), (vec!["x.f32".into()], 12));
}

/// For each node after the first: its kind, its two inputs and its salt.
type Shape = Vec<[usize; 4]>;

fn text(shape: &Shape, prefix: &str) -> String {
    let mut text = format!("{prefix}0 = number(1)\n");
    for (&[kind, a, b, salt], at) in shape.iter().zip(1..) {
        let [a, b, own] = [a, b, at].map(|node| format!("{prefix}{node}"));
        text += &match kind {
            0 => format!("{own} = sum()\nrepeat({a}, count: {salt} + 1) -> step({b}) -> {own}\n"),
            1 => format!(
                "{own} = sum()\nr{at} = repeat({a}, count: 2)\nr{at} -> [{own}, discard()]\n"
            ),
            _ => format!("{own} = slow({salt})\n[{a}, {b}] -> {own}\n"),
        };
        if at % 3 == 0 {
            text += &format!("shown{at} = print()\n{own} -> shown{at}\n");
        }
    }
    text
}

#[test]
fn after_any_edits_made_while_it_runs_results_equal_those_of_a_fresh_run() {
    let plain = engine(&[SLOW], 1, None);
    let (mut finished, mut cut_short, mut reused) = (0, 0, 0);
    for seed in 0..48 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), Folder::new());
        let node = |random: &mut fastrand::Rng, at: usize| {
            [random.usize(..8), random.usize(..=at), random.usize(..=at), random.usize(..3)]
        };
        let mut history: Vec<Shape> = vec![(0..15).map(|at| node(&mut random, at)).collect()];
        let cache = Cache {
            in_memory: seed % 4 != 3,
            folder: (seed % 4 >= 2).then(|| folder.path("cache")),
            folder_limit: 60_000,
        };
        let memory = (seed % 4 == 1).then_some(12_000);
        let engine = engine(&[SLOW], random.usize(1..5), memory).with_cache(cache).unwrap();
        let reports = scope(|scope| {
            let (mut runs, mut older) = (Vec::new(), Vec::new());
            for _ in 0..10 {
                let undoes = random.u8(..4) == 0;
                let mut shape = history[if undoes { 0 } else { history.len() - 1 }].clone();
                let at = random.usize(..shape.len());
                shape[at] = node(&mut random, at);
                let text = text(&shape, ["n", "m"][random.usize(..2)]);
                history.push(shape);
                let (engine, cancel) = (&engine, Cancel::default());
                let options = version(&cancel, if random.bool() { &older } else { &[] });
                older.push(cancel);
                runs.push(scope.spawn(move || (run(engine, &text, options), text)));
                sleep(Duration::from_micros(random.u64(..1500)));
            }
            runs.into_iter().map(|run| run.join().unwrap()).collect::<Vec<_>>()
        });
        for (at, (report, text)) in reports.iter().enumerate() {
            if report.finished || at == reports.len() - 1 {
                let expected = printed(&run(&plain, text, Options::default()));
                assert_eq!(printed(report), expected, "seed {seed}\n{text}");
                (finished, reused) = (finished + 1, reused + report.cached.len());
            } else {
                assert_eq!(report.diagnostics.last().unwrap().code, "interrupted", "seed {seed}");
                cut_short += 1;
            }
        }
    }
    assert!(finished >= 48 && cut_short > 0 && reused > 0);
}
