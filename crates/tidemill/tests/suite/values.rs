//! What an engine with a cache computes, and what it does not.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use tidemill::engine::{
    Actor, Array, Batch, Cache, Channels, Context, Definition, Dense, Engine, Error, Input,
    InputPath, Options, Outputs, Report, Result, Scalar, Setup, Shape, actor,
};

use crate::interpreter::hash;
use crate::support::{Folder, printed};

/// Gives its argument.
#[actor("number", value)]
fn number(n: i64) -> i64 {
    n
}

/// Hashes its input with `salt`.
#[actor("step")]
fn step(#[input] x: &i64, #[param(default = 0)] salt: i64) -> i64 {
    hash([*x, salt])
}

/// Hashes its inputs.
#[actor("mix")]
fn mix(#[input] all: &[Batch]) -> Result<Batch> {
    let numbers = all.iter().map(|input| Ok(input.tokens::<i64>()?[0]));
    let numbers = numbers.collect::<Result<Vec<_>>>()?;
    Ok(Batch::new(vec![numbers.into_iter().fold(0, |sum, x| hash([sum, x]))]))
}

/// Adds up a stream.
#[actor("sum", aggregate = i64, finish = |_, total| Ok(*total))]
fn sum(#[state] total: &mut i64, #[input] x: &i64) {
    *total = total.wrapping_add(*x);
}

/// Passes its input on, with a warning.
#[actor("grumble")]
fn grumble(cx: &Context<'_>, #[input] x: &i64) -> i64 {
    cx.warn("grumble", "does not like it", "ignore it");
    *x
}

/// An image of a million bytes.
#[actor("large", value)]
fn large(cx: &Context<'_>, level: u8) -> Result<Array> {
    let mut dense = Dense::new(cx, Shape::image(1000, 1000, Channels::Gray, Scalar::U8))?;
    dense.bytes_mut().fill(level);
    Ok(dense.into())
}

/// The first byte of a file, plus that of its `.dat` if there is one. It writes `scribble` over the
/// file just before it reads.
#[actor("first_byte", value, outputs(out))]
fn first_byte(setup: &Setup<'_>, path: InputPath, scribble: Option<Arc<str>>) -> Result<Actor> {
    let (path, opener) = (path.find()?, setup.opener());
    let companion = opener.open(&path.with_extension("dat")).ok();
    let files: Arc<[Input]> = [opener.open(&path)?].into_iter().chain(companion).collect();
    Ok(Actor::new(move || {
        let (path, files, scribble) = (path.clone(), Arc::clone(&files), scribble.clone());
        move |_: &Context<'_>, _: &mut [Batch]| {
            scribble.iter().try_for_each(|text| std::fs::write(&path, &**text))?;
            let mut total = 0;
            for file in files.iter() {
                let mut byte = [0];
                file.peek(0, &mut byte)?.then_some(()).ok_or(Error::unreadable("it is empty"))?;
                total += i64::from(byte[0]);
            }
            Ok(Outputs::from([Batch::new(vec![total])]))
        }
    }))
}

pub const ACTORS: &[fn() -> Definition] = &[NUMBER, STEP, MIX, SUM, GRUMBLE, LARGE, FIRST_BYTE];

pub fn engine(more: &[fn() -> Definition], threads: usize, memory: Option<usize>) -> Engine {
    Engine::new(tidemill::registry().with(ACTORS).with(more), Some(threads), memory).unwrap()
}

pub fn run(engine: &Engine, text: &str, options: Options) -> Report {
    let loaded = tidemill::lang::load_text("test.flow".as_ref(), text, &[]);
    let graph = loaded.graph.unwrap_or_else(|| panic!("{:?}\n{text}", loaded.diagnostics));
    engine.run(engine.registry().check(&graph), options)
}

fn remembering(memory: Option<usize>) -> impl Fn(&str) -> Report {
    let engine = engine(&[], 2, memory).with_cache(Cache::default()).unwrap();
    move |text| run(&engine, text, Options::default())
}

fn fresh(text: &str) -> Report {
    run(&engine(&[], 2, None), text, Options::default())
}

fn names(list: &[String]) -> BTreeSet<&str> {
    list.iter().map(String::as_str).collect()
}

fn quoted(folder: &Folder, name: &str) -> String {
    format!("r\"{}\"", folder.path(name).display())
}

/// The shape of the rings graph, with one band set apart.
fn rings(edit: i64) -> String {
    format!(
        "source = number(1)
        for i in 0..32 {{
          band[i] = step(if i == 5 {{ i + {edit} }} else {{ i }})
          source -> band[i]
        }}
        for i in 0..16 {{
          first[i] = mix()
          [band[2 * i], band[2 * i + 1]] -> first[i]
        }}
        for i in 0..8 {{
          second[i] = mix()
          [first[2 * i], first[2 * i + 1]] -> second[i]
          [source, second[i]] -> k[i]
        }}
        for j in 0..4 {{
          [source, first[4 * j], first[4 * j + 1], first[4 * j + 2], first[4 * j + 3]] -> k[8 + j]
        }}
        source -> k[12]
        for i in 0..13 {{
          k[i] = mix()
          result[i] = print()
          k[i] -> result[i]
        }}"
    )
}

#[test]
fn an_edit_recomputes_its_descendants_and_a_rename_or_an_undo_nothing() {
    let run = remembering(None);
    let original = run(&rings(0));
    assert_eq!((original.computed.len(), original.cached.len()), (70, 0));

    let edited = run(&rings(100));
    assert_eq!(
        names(&edited.computed),
        ["band[5]", "first[2]", "second[1]", "k[1]", "k[8]"].into()
    );
    assert_eq!((edited.cached.len(), printed(&edited)), (65, printed(&fresh(&rings(100)))));

    for same in [rings(0), format!("\n# moved\n{}", rings(0).replace("first", "pair"))] {
        let report = run(&same);
        assert_eq!((report.computed.len(), printed(&report)), (0, printed(&original)));
    }
}

#[test]
fn a_key_holds_what_an_argument_means_and_not_how_it_is_written() {
    let run = remembering(None);
    run("a = number(1)\nb = number(2)\na -> step() -> step(b + 1) -> print()");
    let same = run("p = number(n: 3 - 2)\nq = number(2)\np -> step(0) -> step(q + 1) -> print()");
    assert_eq!(same.computed, [""; 0]);
    let text = "a = number(1)\nb = number(2)\nlast = step(a + 1)\na -> step() -> last -> print()";
    assert_eq!(run(text).computed, ["last"]);
    for text in ["[a, b] -> mix()", "[b, a] -> mix()", "a -> map(x * 2)", "a -> map(x * 2.0)"] {
        let text = format!("a = number(1)\nb = number(2)\n{text} -> print()");
        let report = run(&text);
        assert_eq!((report.computed.len(), printed(&report)), (1, printed(&fresh(&text))));
    }
}

#[test]
fn a_region_that_ends_in_an_aggregate_is_one_value() {
    let run = remembering(None);
    let graph = |start: i64, more: &str| {
        format!(
            "x = range(100)\nacc = map(x + y)\nx -> acc.x\nacc -> acc.y init [{start}]
            total = sum()\nacc -> total\nlast = step()\ntotal -> last -> print()\n{more}"
        )
    };
    let (first, again) = (run(&graph(0, "")), run(&graph(0, "")));
    assert_eq!(again.cached, ["total", "last"]);
    assert_eq!((&again.to_json()["firings"]["acc"], printed(&again)), (&json!(0), printed(&first)));
    assert_eq!(run(&graph(1, "")).computed, ["total", "last"]);

    // With a sink it always runs, but the same result leads to the same keys.
    run(&graph(0, "acc -> discard()"));
    let report = run(&graph(0, "acc -> discard()"));
    assert_eq!((report.computed, report.cached), (vec!["total".into()], vec!["last".into()]));
}

#[test]
fn a_warning_comes_again_under_the_new_name_though_its_node_is_not_visited() {
    let folder = Folder::new();
    let run = |name: &str| {
        let cache = Cache { folder: Some(folder.path("cache")), ..Cache::default() };
        let text = format!("{name} = grumble()\nnumber(1) -> {name} -> step() -> print()");
        run(&engine(&[], 2, None).with_cache(cache).unwrap(), &text, Options::default())
    };
    let (first, again) = (run("old"), run("new"));
    let mut expected = first.diagnostics;
    expected[0].message = "`new` does not like it".into();
    assert_eq!((again.computed.len(), again.diagnostics), (0, expected));
}

#[test]
fn a_file_is_known_by_its_bytes_and_its_companions() {
    let (folder, run) = (Folder::new(), remembering(None));
    let text = format!("first_byte({}) -> print()", quoted(&folder, "mass.bin"));
    let result = || {
        let report = run(&text);
        (report.computed.len(), printed(&report)["print"].as_i64().unwrap())
    };
    folder.put("mass.bin", [1]);
    assert_eq!([result(), result()], [(1, 1), (0, 1)]);
    folder.rewrite_in_secret("mass.bin", [2]);
    assert_eq!(result(), (1, 2));
    folder.put("mass.dat", [10]);
    assert_eq!(result(), (1, 12));
    folder.rewrite_in_secret("mass.dat", [20]);
    assert_eq!(result(), (1, 22));
    folder.put("mass.dat", [10]);
    assert_eq!(result(), (0, 12));
}

#[test]
fn nothing_is_kept_of_a_file_that_changed_while_it_was_read() {
    let (folder, run) = (Folder::new(), remembering(None));
    let text = format!("first_byte({}, \"b\") -> step() -> print()", quoted(&folder, "x"));
    for _ in 0..2 {
        folder.put("x", "a");
        let report = run(&text);
        assert_eq!((report.computed.len(), report.diagnostics[0].code), (2, "input-changed"));
    }
}

#[test]
fn a_value_may_decide_which_file_is_read() {
    let (folder, run) = (Folder::new(), remembering(None));
    let path = folder.path("").display().to_string().replace('\\', "/");
    let text = format!("n = number(7)\nfirst_byte(\"{path}/{{n}}.bin\") -> step() -> print()");
    for (byte, computed) in [(1, 3), (1, 0), (2, 2)] {
        folder.put("7.bin", [byte]);
        let report = run(&text);
        let expected = json!({"print": hash([byte.into(), 0])});
        assert_eq!((report.computed.len(), printed(&report)), (computed, expected));
    }
}

#[test]
fn nothing_that_a_hole_touches_is_kept() {
    let (folder, run) = (Folder::new(), remembering(None));
    folder.put("a.png", "damaged");
    let text = format!("image.load({}) -> image.invert() -> print()", quoted(&folder, "a.png"));
    for _ in 0..2 {
        let report = run(&text);
        assert_eq!((report.holes, report.cached.len()), (1, 0));
    }
}

#[test]
fn the_values_unused_for_longest_give_way_under_the_memory_limit() {
    let run = remembering(Some(3_500_000));
    let computes = |level: u8| {
        let report = run(&format!("large({level}) -> discard()"));
        assert!(report.is_success() && report.peak_memory <= 3_500_000);
        report.cached.is_empty()
    };
    let (yes, no) = (true, false);
    assert_eq!([1, 2, 3, 1, 4, 1, 3, 2].map(computes), [yes, yes, yes, no, yes, no, no, yes]);

    // What is remembered of a chain is its end, and that is enough.
    let chain = format!("large(9){} -> discard()", " -> image.invert()".repeat(8));
    assert_eq!([run(&chain).computed.len(), run(&chain).computed.len()], [9, 0]);
}

#[test]
fn an_actor_that_was_added_singly_always_runs() {
    let mut registry = tidemill::registry();
    registry.add(NUMBER());
    let engine =
        Engine::new(registry, Some(2), None).unwrap().with_cache(Cache::default()).unwrap();
    for _ in 0..2 {
        assert_eq!(run(&engine, "number(1) -> print()", Options::default()).computed, ["number"]);
    }
}

#[test]
fn values_within_each_are_remembered_file_by_file() {
    let (folder, run) = (Folder::new(), remembering(None));
    let text = format!(
        "graph One(file: path) out y {{\n x = first_byte(file)\n x -> y\n}}
        all = each({}, One)\ntotal = sum()\nlast = step()\nall -> total -> last -> print()",
        quoted(&folder, "*.bin")
    );
    folder.put("a.bin", [1]).put("b.bin", [2]).put("c.bin", [3]);
    run(&text);
    assert_eq!(run(&text).cached, ["all.x", "last"]);
    folder.put("b.bin", [5]);
    let report = run(&text);
    assert_eq!(report.to_json()["firings"]["all.x"], 1);
    assert_eq!(printed(&report), json!({"print": hash([9, 0])}));
}
