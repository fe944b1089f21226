//! Flags and integer parameters on library actors.

use std::sync::Arc;

use serde_json::json;
use tidemill::engine::{Array, Context, Definition, Options, Report, Result, Writer, actor};

use crate::interpreter::{self, hash};
use crate::support::{Folder, printed, run_with};

/// Whether a number is odd, and the number.
#[actor("odd", outputs(is_odd, number))]
fn odd(#[input] x: &i64) -> (bool, i64) {
    (x % 2 == 1, *x)
}

/// Gives each number, and then that many tokens, and `extra` more.
#[actor("header")]
fn header(
    #[input] x: &i64,
    #[output] count: &mut Writer<i64>,
    #[output(rate = _size)] body: &mut Writer<i64>,
    _size: usize,
    #[param(default = 0)] extra: i64,
) {
    count.give(*x);
    body.give_all(0..x + extra);
}

/// A truth value, with or without a second input.
#[actor("lone")]
fn lone(#[input] _x: &i64, #[input] y: Option<&i64>) -> bool {
    y.is_some()
}

/// Whether an image's first sample is above 100.
#[actor("bright")]
fn bright(cx: &Context<'_>, #[input] image: &Array) -> Result<bool> {
    Ok(image.dense(cx)?.bytes()[0] > 100)
}

fn run(text: &str, options: Options) -> Report {
    let sized: fn() -> Definition = || {
        let mut definition = HEADER();
        definition.declaration.signature.outputs[0].rate = 1.into();
        definition
    };
    run_with(&[interpreter::ACTORS, &[ODD, sized, LONE, BRIGHT]].concat(), text, 2, options)
}

#[track_caller]
fn fails(text: &str, options: Options, said: &str) {
    let report = run(text, options);
    let error = report.diagnostics.last().expect("it fails");
    assert!(
        !report.finished && error.message.contains(said) && !error.labels.is_empty(),
        "{error:?}"
    );
}

#[test]
fn a_node_may_guard_its_outputs_by_its_own_flag() {
    let text = "m = odd()\nflag b = m.is_odd\nrange(7) -> m\nodds = print()\nevens = print()
        m.number -> odds when b\nm.number -> evens when !b";
    let report = run(text, Options::default());
    assert_eq!(printed(&report), json!({"odds": [1, 3, 5], "evens": [0, 2, 4, 6]}));
    let json = report.to_json();
    assert_eq!((&json["firings"]["odds"], &json["dummies"]["odds"]), (&json!(7), &json!(4)));
}

#[test]
fn a_flag_may_not_guard_its_own_source_s_input() {
    let required = "m = odd()\nflag b = m\nrange(5) -> m when b";
    fails(required, Options::default(), "`m` would have to set a value while its input `x` is off");
    let optional = "n = range(5)\nm = lone()\nflag b = m\nn -> m\nn -> m.y when b";
    fails(optional, Options::default(), "`m` sets `b`, so that flag cannot guard its input");
}

#[test]
fn a_setter_s_own_rate_may_follow_its_value() {
    let text = "param p: 1..=4 from h.count\nh = header(p, extra: EXTRA)\nitems(LIST) -> h
        out = print()\nh.body -> look(p, 1, 0) -> out";
    let with = |list: &str, extra: &str| text.replace("LIST", list).replace("EXTRA", extra);
    let expected = [2, 1, 4].map(|count| hash(0..count));
    assert_eq!(printed(&run(&with("[2, 1, 4]", "0"), Options::default()))["out"], json!(expected));
    fails(&with("[2, 5]", "0"), Options::default(), "`h`: `p` gets 5, but its range is 1..=4");
    fails(
        &with("[2]", "1"),
        Options::default(),
        "`h`: gave 3 tokens on `body`, where its rate says 2",
    );
}

#[test]
fn the_host_sets_a_parameter_for_each_iteration() {
    let text = "param p: 1..=4 = 1\nout = print()\nrange(99) -> look(p, 1, 0) -> salted(p) -> out";
    let options = |values: [u64; 3]| {
        let values = [("p".into(), Arc::new(move |at: u64| values[at as usize % 3]) as _)].into();
        Options { values, iterations: Some(4), ..Options::default() }
    };
    let expected =
        [(2, 0..2), (2, 2..4), (3, 4..7), (2, 7..9)].map(|(p, read)| hash([p, hash(read)]));
    assert_eq!(printed(&run(text, options([2, 2, 3])))["out"], json!(expected));
    fails(text, options([2, 9, 3]), "`p` gets 9, but its range is 1..=4");
    fails(&text.replace("(p, 1, 0)", "(1, 1, p)"), options([2, 2, 3]), "`back` cannot change");
}

#[test]
fn images_are_routed_with_their_facts_and_holes() {
    let folder = Folder::new();
    folder
        .put_flat("in/a.png", 200)
        .put_flat("in/b.png", 10)
        .put("in/c.png", "no")
        .put_flat("in/d.png", 150);
    let root = folder.path("");
    let text = "photo = image.read(\"ROOT/in/*\")\nm = bright()\nflag b = m\nphoto -> m
        out = image.write(\"ROOT/all/{stem}.png\")
        photo -> image.write(\"ROOT/bright/{stem}.png\") when b
        photo -> image.invert() -> out when b\nphoto -> out when !b";
    let report = run(&text.replace("ROOT", root.to_str().unwrap()), Options::default());
    assert!(report.finished && (report.holes, report.skipped) == (1, 1), "{report:?}");
    assert_eq!(folder.list("bright"), ["a.png", "d.png"]);
    assert_eq!(["a", "b", "d"].map(|name| folder.level(&format!("all/{name}.png"))), [55, 10, 105]);
}

#[test]
fn holes_in_flags_and_parameters_cost_their_own_items_and_spoil_aggregates() {
    let folder = Folder::new();
    folder.put_flat("in/a.png", 200).put("in/b.png", "no").put_flat("in/c.png", 150);
    let start = "x = image.read(\"in/*\")\ns = image.sharpness()\nx -> s\n";
    let collected =
        "d = map(v >= 0)\ns -> d\nflag b = d\nall = collect()\ns -> all when b\nall -> print()";
    let ran = folder.run(&format!("{start}{collected}"), &[]).failed(&["`all`: it has no result"]);
    assert_eq!(ran.out, "");
    let tuned = "q = map(i64(v) + 2)\ns -> q\nparam p: 1..=3 from q
        x -> image.gaussian(p) -> image.write(\"out/{stem}.png\")";
    folder.run(&format!("{start}{tuned}"), &[]).failed(&["1 item could not be read"]);
    assert_eq!(folder.list("out"), ["a.png", "c.png"]);
}

#[test]
fn a_flag_past_a_dynamic_rate_draws_a_warning() {
    let text = "x = range(24)\nk = keep()\n[x, repeat(true)] -> k\nd = map(s % 8 == 0)\nx -> d
        flag f = d every 4\nk -> print() when f";
    assert_eq!(run(text, Options::default()).diagnostics[0].code, "flag-adrift");
}
