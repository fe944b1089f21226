//! `map` in whole graphs, joined into loops and not.

use std::fmt::Write;
use std::path::Path;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::{
    Actor, Array, Batch, Channels, Context, Dense, Engine, Extent, Options, Outputs, Refinement,
    Registry, Report, Result, Scalar, Shape, Signal, Window, actor,
};

/// Frames of whole numbers from 0, the channels counting on from each other.
#[actor("frames", outputs(out), source, refine = frame_type)]
fn frames(#[param(structural)] channels: usize, count: u64) -> Result<Actor> {
    let fire = move |cx: &Context<'_>, _: &mut [Batch]| {
        let samples = cx.firings().start * channels as u64..cx.firings().end * channels as u64;
        Ok(Outputs::from([Batch::new(samples.map(|n| n as f32).collect()).in_frames(channels)]))
    };
    Ok(Actor::new(move || fire).extent(Extent::Count(count)))
}

fn frame_type(node: &mut Refinement<'_>) -> Result<()> {
    let channels = node.rate("channels")?.as_constant().unwrap() as u16;
    node.signature.outputs[0].ty = Signal { channels, ..Signal::of(Scalar::F32) }.into();
    Ok(())
}

/// A value.
#[actor("seven", value)]
fn seven() -> u8 {
    7
}

/// An image of one row.
#[actor("picture", value)]
#[allow(clippy::ptr_arg, reason = "a list argument is a `Vec`")]
fn picture(cx: &Context<'_>, channels: usize, samples: &Vec<u8>) -> Result<Array> {
    let layout = [Channels::Gray, Channels::GrayAlpha, Channels::Rgb, Channels::Rgba][channels - 1];
    let mut dense = Dense::new(cx, Shape::image(samples.len() / channels, 1, layout, Scalar::U8))?;
    dense.bytes_mut().copy_from_slice(samples);
    Ok(dense.into())
}

/// An image as text. Its rows pass through one more kernel.
#[actor("show")]
fn show(cx: &Context<'_>, #[input(by_rows)] image: &Array) -> Result<std::sync::Arc<str>> {
    let shape = image.shape();
    let copy = Array::try_from_rows(cx, shape.clone(), &[image], 0, || {
        Box::new(|windows: &[Window<'_>], row: &mut [u8]| {
            row.copy_from_slice(windows[0].row(0));
            Ok(())
        })
    })?;
    let dense = copy.dense(cx)?;
    let samples =
        (0..shape.row_samples()).map(|at| super::Number::read(shape.element, dense.bytes(), at));
    Ok(samples.fold(format!("{shape}:"), |text, sample| format!("{text} {sample}")).into())
}

fn run_with(text: &str, threads: usize, options: Options) -> Report {
    let loaded = tidemill_lang::load_text(Path::new("test.flow"), text, &[]);
    let graph = loaded.graph.unwrap_or_else(|| panic!("{text}\n{:?}", loaded.diagnostics));
    let registry = Registry::default().with(&[FRAMES, PICTURE, SEVEN, SHOW]);
    let engine = Engine::new(registry, Some(threads), None).unwrap();
    engine.run(engine.registry().check(&graph), Options { explain: true, ..options })
}

fn printed(report: &Report) -> Json {
    assert!(report.is_success(), "{:?}", report.diagnostics);
    report.printed.iter().map(|printed| Json::from(printed.tokens.clone())).collect()
}

/// What its one `print` received.
fn run(text: &str) -> Json {
    printed(&run_with(text, 2, Options::default()))[0].take()
}

/// The first error, after the text that it points at.
fn error(text: &str) -> String {
    let report = run_with(text, 2, Options::default());
    let error = report.diagnostics.iter().find(|found| found.is_error()).expect("an error");
    let span = error.labels[0].span;
    format!("{} | {}", &text[span.start as usize..span.end as usize], error.message)
}

fn is_one_loop(report: &Report) -> bool {
    report.plan.contains("one compiled loop")
}

#[test]
fn names_are_ports_in_order_of_appearance() {
    let text = "[range(3), repeat(10)] -> map(b - a + b) -> print()";
    assert_eq!(run(text), json!([-10, -8, -6]));
}

#[test]
fn values_are_mapped_once_and_meet_streams() {
    assert_eq!(run("seven() -> map(x > 1) -> print()"), json!([true]));
    let text = "twice = map(2 * x)\nseven() -> twice\n[twice, range(3)] -> map(a * b) -> map(x + 1) -> print()";
    assert_eq!(run(text), json!([1, 15, 29]));
}

#[test]
fn one_channel_spreads_over_several() {
    let text = "[frames(3, 2), frames(1, 2)] -> map(x + 10 * y) -> print()";
    assert_eq!(run(text), json!([[0.0, 1.0, 2.0], [13.0, 14.0, 15.0]]));
    let text = "[frames(3, 2), frames(2, 2)] -> map(x + y) -> print()";
    assert!(error(text).ends_with("`x` has 3 channels, but `y` has 2"));
}

#[test]
fn each_channel_of_a_cycle_has_its_own_past() {
    let text = "sum = map(x + y)\nframes(2, 3) -> sum -> print()\nsum -> sum.y tokens 1";
    assert_eq!(run(text), json!([[0.0, 1.0], [2.0, 4.0], [6.0, 9.0]]));
}

#[test]
fn types_in_a_cycle_settle() {
    let text = "acc = map(x + 0.5 * y)\nrange(3) -> acc -> print()\nacc -> acc.y init [4]";
    assert_eq!(run(text), json!([2.0, 2.0, 3.0]));
}

#[test]
fn a_cycle_that_nothing_feeds_takes_its_type_from_its_initial_tokens() {
    let text =
        "next = map(a + b)\nnext -> next.a init [1]\nnext -> next.b init [0, 1]\nnext -> print()";
    let report = run_with(text, 2, Options { iterations: Some(6), ..Options::default() });
    assert_eq!(printed(&report), json!([[1, 2, 3, 5, 8, 13]]));
    assert!(error(text).starts_with("a + b | `next`: in firing 91, where a = 7540113804746346429"));
}

#[test]
fn a_failure_names_its_place_its_values_and_its_firing() {
    let text = "first = map(u8(n % 256))\nsecond = map(1 + x * 2)\nrange(9000) -> first -> second -> discard()";
    assert_eq!(
        error(text),
        "x * 2 | `second`: in firing 128, where x = 128: `128 * 2` does not fit in `u8`, which runs from 0 to 255"
    );
    assert!(
        error("range(9) -> map(6 // (n - 3)) -> discard()")
            .ends_with("n = 3: `6 // 0` divides by zero")
    );
    assert_eq!(run("range(3) -> map(saturate(u8(200 * n))) -> print()"), json!([0, 200, 255]));
    assert_eq!(run("range(3) -> map(wrap(u8(200 * n))) -> print()"), json!([0, 200, 144]));
}

#[test]
fn a_firing_that_no_output_needs_cannot_fail() {
    let text = |count| {
        format!(
            "add = map(u8(x) + y)\nback = map(y * 10)\nrepeat(1, count: {count}) -> add -> print()\nadd -> back\nback -> add.y init [0]"
        )
    };
    assert_eq!(run(&text(3)), json!([1, 11, 111]));
    assert!(error(&text(4)).starts_with("y * 10 | `back`: in firing 2, where y = 111"));
}

#[test]
fn mistakes_are_found_by_the_checker() {
    for (text, expected) in [
        ("range(3) -> map(f32(n) & 1) -> print()", "f32(n) & 1 | `&` cannot take `f32`"),
        ("param n = 2\nrange(3) -> map(n + 1) -> print()", "n + 1 | this formula names no input"),
        ("repeat(\"a\") -> map(x) -> print()", "but `x` is `text`"),
        (
            "param p: 1..=3 = 1\nrange(3) -> map(`p` * p) -> print()",
            "both an input and a parameter",
        ),
    ] {
        assert!(error(text).contains(expected), "{}", error(text));
    }
}

#[test]
fn a_formula_follows_a_parameter_that_changes() {
    let text = "param p: 1..=4 = 1\nframes(1, 6) -> map(if p > 1 { x * p } else { -1 }) -> print()";
    let values =
        [("p".into(), std::sync::Arc::new(|at: u64| 1 + at % 4) as crate::Sequence)].into();
    let report = run_with(text, 2, Options { values, ..Options::default() });
    assert_eq!(printed(&report), json!([[-1.0, 2.0, 6.0, 12.0, -1.0, 10.0]]));
}

#[test]
fn a_guarded_cycle_keeps_its_past_while_it_is_off() {
    let text = "n = range(6)\nodd = map(n % 2 == 1)\nflag on = odd\nn -> odd\nsum = map(x + y)\nback = map(y)\n\
                n -> sum.x when on\nsum -> back when on\nback -> sum.y init [0] when on\nsum -> print() when on";
    assert_eq!(run(text), json!([1, 4, 9]));
}

#[test]
fn images() {
    for (inputs, formula, expected) in [
        ("picture(1, [0, 128])", "x / 256", "2x1 gray f32: 0.0 0.5"),
        ("picture(1, [0, 128])", "x > 100", "2x1 gray u8: 0 255"),
        ("picture(2, [1, 255, 2, 51])", "x + 10", "2x1 gray+alpha u8: 11 255 12 51"),
        ("picture(2, [1, 255, 2, 51])", "x * 0.5", "2x1 gray+alpha f32: 0.5 1.0 1.0 0.2"),
        ("picture(2, [1, 255, 2, 51])", "u16(x)", "2x1 gray+alpha u16: 1 65535 2 13107"),
        ("[picture(3, [1, 2, 3]), picture(2, [10, 7])]", "x * y", "1x1 RGBA u8: 10 20 30 7"),
        ("[picture(3, [1, 2, 3]), repeat(0.5, count: 1)]", "x * y", "1x1 RGB f32: 0.5 1.0 1.5"),
        ("[repeat(2, count: 1), picture(1, [4])]", "x * y", "1x1 gray u8: 8"),
    ] {
        assert_eq!(
            run(&format!("{inputs} -> map({formula}) -> show() -> print()")),
            json!([expected])
        );
    }
    let failure = error("twice = map(x + x)\npicture(1, [1, 200]) -> twice -> show() -> print()");
    assert!(
        failure.starts_with("x + x | `twice`: in column 1 of row 0, where x = 200"),
        "{failure}"
    );
    let unlike = "[picture(1, [1]), picture(1, [1, 2])] -> map(x + y) -> show() -> print()";
    assert!(error(unlike).contains("differ in size"));
}

#[test]
fn the_feedback_workload_is_one_loop_with_the_known_checksum() {
    let text = "add = map(x + echo)\nhalf = map(0.5 * y)\nrange(100_000) -> map(f32(n % 1024) / 1024) -> add.x\n\
                add -> half\nhalf -> add.echo init [0.0]\nadd -> print()";
    let report = run_with(text, 2, Options::default());
    let bits = report.printed[0].tokens.iter().map(|y| (y.as_f64().unwrap() as f32).to_bits());
    let sum = bits.fold(0u64, |sum, bits| sum.wrapping_mul(31).wrapping_add(bits.into()));
    assert_eq!(sum, 0x6d7a_7ebf_030a_bd28);
    assert!(is_one_loop(&report) && !report.plan.contains("on a cycle"), "{}", report.plan);
}

#[test]
fn an_exit_after_a_delay_keeps_its_extra_token() {
    let text = "sum = map(x + y)\ntwice = map(2 * y)\nrange(3) -> sum\nsum -> twice init [5]\n\
                twice -> sum.y\ntwice -> print()";
    let report = run_with(text, 2, Options::default());
    assert_eq!(printed(&report), json!([[10, 20, 42, 88]]));
    assert!(is_one_loop(&report), "{}", report.plan);
}

/// A graph of formulas with forks, joins and delays, and the streams that it must print.
fn random_graph(random: &mut Rng) -> (String, Json) {
    let (sources, count) = (random.usize(1..3), random.usize(2..7));
    let lengths: Vec<i64> =
        (0..sources).map(|_| random.choice([0, 1, 17, 40, 100]).unwrap()).collect();
    let mut streams: Vec<Vec<i64>> = lengths.iter().map(|&length| (0..length).collect()).collect();
    let mut text = String::new();
    (0..sources).for_each(|at| writeln!(text, "n[{at}] = range({})", lengths[at]).unwrap());
    let mut feeds: Vec<[(usize, Vec<i64>); 2]> = Vec::new();
    for at in sources..sources + count {
        writeln!(text, "n[{at}] = map((3 * a + b + {at}) % 1009)").unwrap();
        // The first input keeps every node downstream of a source.
        let from = [random.usize(at.saturating_sub(2)..at), random.usize(..sources + count)];
        feeds.push([0, 1].map(|port| {
            let delays: &[i64] = if from[port] < at { &[0, 0, 0, 1] } else { &[1, 1, 2, 3, 35] };
            let initial: Vec<i64> = (0..delays[random.usize(..delays.len())]).collect();
            let init = if initial.is_empty() { String::new() } else { format!("init {initial:?}") };
            writeln!(text, "n[{}] -> n[{at}].{} {init}", from[port], ["a", "b"][port]).unwrap();
            (from[port], initial)
        }));
    }
    streams.resize(sources + count, Vec::new());
    for at in (0..400).flat_map(|_| sources..sources + count) {
        let token = |(from, initial): &(usize, Vec<i64>)| {
            initial.iter().chain(&streams[*from]).nth(streams[at].len()).copied()
        };
        if let [Some(a), Some(b)] = feeds[at - sources].each_ref().map(token) {
            let next = (3 * a + b + at as i64) % 1009;
            streams[at].push(next);
        }
    }
    let shown =
        (sources..sources + count).filter(|&at| at + 1 == sources + count || random.u8(..5) == 0);
    let shown: Vec<usize> = shown.collect();
    shown.iter().for_each(|at| writeln!(text, "out{at} = print()\nn[{at}] -> out{at}").unwrap());
    (text, shown.iter().map(|&at| json!(streams[at])).collect())
}

#[test]
fn joining_changes_no_token_and_no_length() {
    let mut joined = 0;
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let (text, expected) = random_graph(random);
        let batch = random.choice([None, Some(1), Some(7), Some(33)]).unwrap();
        let report = run_with(&text, random.usize(1..4), Options { batch, ..Options::default() });
        assert_eq!(printed(&report), expected, "seed {seed}:\n{text}\n{}", report.plan);
        joined += usize::from(is_one_loop(&report));
    }
    assert!(joined > 200, "{joined}");
}
