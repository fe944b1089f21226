//! Dynamic rates: Kahn's meaning, in bounded memory wherever that can be.

use serde_json::json;
use tidemill::engine::{Engine, Options, Reader, Report, Step, Stop, Writer, actor};

use crate::interpreter;
use crate::support::{printed, run_with};

/// Whether a number is below `limit`.
#[actor("below")]
fn below(#[input] x: &i64, limit: i64) -> bool {
    *x < limit
}

/// A multiple.
#[actor("times")]
fn times(#[input] x: &i64, factor: i64) -> i64 {
    x.checked_mul(factor).expect("no number is computed that nobody needs")
}

/// Reads a length, and gives the sum of so many tokens. A length of 0 ends it.
#[actor("frames")]
fn frames(#[input] x: &mut Reader<i64>, #[output] sums: &mut Writer<i64>) -> Step {
    let length = *x.take()? as usize;
    sums.give(x.take_many(length)?.iter().sum());
    if length == 0 { Err(Stop::End) } else { Ok(()) }
}

fn actors() -> Vec<fn() -> tidemill::engine::Definition> {
    [interpreter::ACTORS, &[BELOW, TIMES, FRAMES]].concat()
}

/// The same tokens at any thread count and batch size.
#[track_caller]
fn gives(text: &str, expected: impl IntoIterator<Item = i64>) -> Report {
    let (text, expected) = (format!("out = print()\n{text}"), json!(Vec::from_iter(expected)));
    let reports = [(1, None), (2, None), (16, Some(3)), (2, Some(1))].map(|(threads, batch)| {
        let report = run_with(&actors(), &text, threads, Options { batch, ..Options::default() });
        assert!(
            printed(&report)["out"] == expected,
            "{threads} threads: {:.200}",
            printed(&report).to_string()
        );
        report
    });
    reports.into_iter().last().unwrap()
}

/// And in batches of one, no queue has had to grow.
#[track_caller]
fn gives_in_little_room(text: &str, expected: impl IntoIterator<Item = i64>) {
    let report = gives(text, expected);
    assert!(report.fills.iter().all(|fill| fill.room < 10), "{:?}", report.fills);
}

#[test]
fn keep_switch_and_select_steer_by_a_stream() {
    let is_kept = |x: &i64| interpreter::hash([*x]) / 8 % 4 < 2;
    let start = "x = range(9001)\nc = decide(1, 2)\nx -> c\n";
    gives(
        &format!("{start}[x, c] -> keep() -> times(2) -> out"),
        (0..9001).filter(is_kept).map(|x| 2 * x),
    );
    let both = "s = switch()\nj = select()\n[x, c] -> s\nc -> j.control\ns.true -> times(-1) -> j.true\ns.false -> j.false\nj -> out";
    gives(&format!("{start}{both}"), (0..9001).map(|x| if is_kept(&x) { -x } else { x }));
}

#[test]
fn an_actor_reads_as_much_as_it_likes() {
    gives("items([2, 5, 6, 1, 9, 3, 1]) -> frames() -> out", [11, 9]);
    gives("items([1, 4, 0, 1, 8]) -> frames() -> out", [4, 0]);
    gives("repeat(20000) -> frames() -> take(2) -> out", [400_000_000; 2]);
}

#[test]
fn merge_keeps_order_to_the_end_of_its_longest_input() {
    let inputs = "[items([1, 3, 3, 9]), range(0), items([2, 3, 11, 12])]";
    gives(&format!("{inputs} -> merge() -> out"), [1, 2, 3, 3, 3, 9, 11, 12]);
    gives(&format!("{inputs} -> merge(unique: true) -> out"), [1, 2, 3, 9, 11, 12]);
}

#[test]
fn hamming_numbers_need_queues_that_grow() {
    let powers = |base: i64| (0..).map_while(move |n| base.checked_pow(n));
    let products = powers(2).flat_map(|a| {
        powers(3).flat_map(move |b| powers(5).filter_map(move |c| a.checked_mul(b)?.checked_mul(c)))
    });
    let mut all: Vec<i64> = products.collect();
    all.sort_unstable();
    let text = "h = times(1)\nm = merge(unique: true)\nm -> h init [1]\nh -> take(5000) -> out
        h -> times(2) -> m\nh -> times(3) -> m\nh -> times(5) -> m";
    gives(text, all.into_iter().take(5000));
}

#[test]
fn a_source_into_an_input_that_is_never_read_rests() {
    let text = "j = select()\nrange(9000) -> j.true\nrepeat(5) -> j.false\nrepeat(true) -> j.control\nj -> out";
    gives_in_little_room(text, 0..9000);
}

#[test]
fn a_sink_on_the_idle_side_of_a_switch_draws_nothing() {
    let text =
        "s = switch()\n[range(9000), repeat(true)] -> s\ns.true -> out\ns.false -> discard()";
    gives_in_little_room(text, 0..9000);
}

#[test]
fn a_switch_in_a_loop_of_one_token_keeps_going() {
    let text = "s = switch()\nturn = times(1)\ns.true -> turn init [7]\nturn -> s\nrepeat(true, count: 9000) -> s.control
        s.false -> discard()\nturn -> out";
    gives_in_little_room(text, [7; 9001]);
}

#[test]
fn crossed_branches_grow_only_as_far_as_they_must() {
    let crossed = "s = switch()\nj = select()\n[x, c] -> s\nc -> j.control\ns.true -> j.false\ns.false -> j.true\nj -> out";
    let even =
        "x = range(9000)\nc = below(1)\nturn = times(-1)\nturn -> turn init [1]\nturn -> c\n";
    gives_in_little_room(&format!("{even}{crossed}"), (0..9000).map(|x| x ^ 1));
    let late = "x = range(60000)\nc = below(30000)\nx -> c\n";
    gives(&format!("{late}{crossed}"), (30000..60000).chain(0..30000));
}

#[test]
fn an_artificial_deadlock_ends_while_another_part_runs_for_ever() {
    let crossed =
        "x = range(60000)\nc = below(30000)\nx -> c\ns = switch()\nj = select()\n[x, c] -> s
        c -> j.control\ns.true -> j.false\ns.false -> j.true\nj -> trip()\n";
    /// Fails the run when the last token comes, as nothing else would end it.
    #[actor("trip")]
    fn trip(#[input] x: &i64) -> tidemill::engine::Result<()> {
        if *x == 29999 { Err(tidemill::engine::Error::new("all there")) } else { Ok(()) }
    }
    let apart = "repeat(1) -> running() -> discard()";
    let joined =
        "e = select()\nrepeat(1) -> e.true\nrepeat(true) -> e.control\ne -> running() -> discard()
        k = keep()\n[x, repeat(false)] -> k\nk -> e.false";
    for (endless, threads) in [(apart, 1), (apart, 2), (joined, 1), (joined, 16)] {
        let text = format!("{endless}\n{crossed}");
        let report =
            run_with(&[&actors()[..], &[TRIP]].concat(), &text, threads, Options::default());
        assert_eq!(report.diagnostics[0].message, "`trip`: all there");
    }
}

#[test]
fn a_true_deadlock_says_who_waits_for_whom() {
    let text = "s = switch()\nturn = times(1)\ns.true -> turn init [7]\nturn -> s\nrange(99) -> below(5) -> s.control
        s.false -> discard()\nrepeat(1) -> discard()";
    for threads in [1, 2] {
        let report = run_with(&actors(), text, threads, Options::default());
        let error = &report.diagnostics[0];
        assert_eq!(error.code, "deadlock");
        assert!(
            error.notes.contains(&"`s` waits for 1 token from `turn` on `turn->s`".into()),
            "{error:?}"
        );
        assert!(
            error.notes.contains(&"`turn` waits for 1 token from `s` on `s->turn`".into()),
            "{error:?}"
        );
    }
}

#[test]
fn growth_past_the_memory_limit_names_the_edge() {
    let text =
        "s = switch()\nj = select()\n[repeat(1), repeat(true)] -> s\nrepeat(true) -> j.control
        s.true -> j.false\ns.false -> j.true\nj -> discard()";
    let graph = tidemill::lang::load_text("test.flow".as_ref(), text, &[]).graph.unwrap();
    let engine = Engine::new(tidemill::registry(), Some(2), Some(4_000_000)).unwrap();
    let report = engine.run(engine.registry().check(&graph), Options::default());
    let error = &report.diagnostics[0];
    assert!(
        error.code == "out-of-memory" && error.message.contains("the edge `s->j`"),
        "{error:?}"
    );
}

#[test]
fn a_dynamic_actor_in_a_branch_takes_all_its_tokens() {
    let start =
        "x = map(n % 23)\nrange(40) -> x\nc = map(n % 3 < 2)\nx -> c\nflag f = c\nm = merge()
        m -> out when f\nx -> m when f\n";
    let kept = |range: std::ops::Range<i64>| range.filter(|x| x % 3 < 2).flat_map(|x| [x, x]);
    let text = start.replace("% 23", "% 99");
    gives(&format!("{text}x -> m capacity 4 when f"), kept(0..40));
}

#[test]
fn nodes_that_are_stuck_do_not_stop_a_sink_that_needs_nothing_of_them() {
    let text = "x = range(50000)\nm = map(a + b)\nk = keep()\nj = select()\nx -> m.a\nm -> k
        repeat(false) -> k.when\nk -> m.b init [0]\nm -> j.false\nx -> j.true
        repeat(true) -> j.control\nj -> out";
    gives(text, 0..50000);
}

#[test]
fn a_formula_fails_only_in_a_firing_that_is_needed() {
    let text = "x = range(1000)\nc = map(n % 2 == 0)\nx -> c\nflag f = c\no = map(i64(n))
        x -> map(u8(n)) -> o when f\nx -> map(u8(n % 2)) -> o when !f\no -> take(COUNT) -> out";
    gives(&text.replace("COUNT", "256"), (0..256).map(|n| if n % 2 == 0 { n } else { 1 }));
    let text = format!("out = print()\n{}", text.replace("COUNT", "257"));
    let report = run_with(&[], &text, 2, Options::default());
    assert!(report.diagnostics[0].message.contains("256 does not fit"), "{report:?}");
}

#[test]
fn a_queue_of_text_counts_against_the_memory_limit() {
    let text = "x = repeat(\"hello\")\nj = select()\nx -> j.true\nx -> j.false
        repeat(true) -> j.control\nj -> discard()";
    let ran = crate::support::Folder::new().run(text, &["--memory", "1MB"]);
    ran.failed(&["the edge `x->j#2`"]);
}
