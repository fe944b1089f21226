use std::sync::Arc;
use std::sync::mpsc::channel;

use tidemill_analysis::Verdict;
use tidemill_engine::{Options, Reader, Refinement, Result, Step, Token, Type, Writer};

use crate::{Failure, Flow, Formula, Json, Node, Pending, Settings, Stream, actor};

/// Sums each group of `size` numbers.
#[actor("sum")]
fn sum(
    #[input(rate = size)] input: &[i64],
    #[output] output: &mut [i64],
    #[param(min = 1, max = 64)] size: usize,
) {
    for (sum, group) in output.iter_mut().zip(input.chunks_exact(size)) {
        *sum = group.iter().sum();
    }
}

/// Has a rate that its `refine` also looks at.
#[actor("picky", refine = looks_at_size)]
fn picky(#[input(rate = _size)] _input: &[i64], _size: usize) {}

fn looks_at_size(node: &mut Refinement<'_>) -> Result<()> {
    assert!(node.constant("size").is_some());
    Ok(())
}

/// Adds `extra` where there is one.
#[actor("top_up")]
fn top_up(#[input] x: &i64, #[input] extra: Option<&i64>) -> i64 {
    x + extra.unwrap_or(&0)
}

/// Reads a count and then a value, and gives the value so many times.
#[actor("expand")]
fn expand(#[input] pairs: &mut Reader<i64>, #[output] out: &mut Writer<i64>) -> Step {
    let (&count, &value) = (pairs.take()?, pairs.take()?);
    out.give_all((0..count).map(|_| value));
    Ok(())
}

/// Checks that `result` is `expected` after each of several runs, with other threads and batches.
#[track_caller]
fn always<T: PartialEq + std::fmt::Debug>(flow: &Flow, result: &Pending<T>, expected: &T) {
    for (threads, batch) in [(1, None), (2, Some(1)), (3, Some(7)), (16, None)] {
        let options = Options { batch, ..Options::default() };
        flow.run_with(Settings { threads: Some(threads), memory: None, options }).unwrap();
        assert!(result.take() == *expected, "{threads} threads, batches of {batch:?}");
    }
}

fn numbers(flow: &Flow, count: i64) -> Stream<'_, i64> {
    flow.items(Vec::from_iter(0..count))
}

/// The code of the first error, and the line that it points at.
fn blamed(failure: Failure) -> (&'static str, u32) {
    let error = failure.diagnostics.iter().find(|found| found.is_error()).unwrap();
    let place = failure.location(error.labels[0].span).unwrap();
    assert_eq!(place.file(), file!());
    (error.code, place.line())
}

#[test]
fn closures_give_what_iterators_do() {
    fn step(state: &mut i64, x: i64) -> i64 {
        *state = state.wrapping_mul(31).wrapping_add(x);
        x ^ *state >> 7
    }
    for count in [0, 1, 10_007] {
        let flow = Flow::new();
        let mut stream = numbers(&flow, count);
        let mut expected = Vec::from_iter(0..count);
        for seed in 0..7 {
            stream = stream.scan(seed, step);
            expected = expected.into_iter().scan(seed, |state, x| Some(step(state, x))).collect();
        }
        for shift in 0..7 {
            stream = stream.map(move |x| x.rotate_left(shift));
            expected.iter_mut().for_each(|x| *x = x.rotate_left(shift));
        }
        let found = stream.map(|x| x as u32).fold(0u32, |sum, x| sum.rotate_left(1) ^ x);
        always(&flow, &found, &expected.iter().fold(0u32, |sum, &x| sum.rotate_left(1) ^ x as u32));
    }
}

#[test]
fn slices_have_their_rates_and_windows() {
    let flow = Flow::new();
    let swapped = numbers(&flow, 9).chunks(2, 3, |x, y: &mut [i64]| (y[0], y[1]) = (x[1], x[0]));
    let totals = swapped.scan_chunks(0, 3, 1, |total, x, y| {
        *total += x[0];
        y[0] = *total;
    });
    let found = totals.windows(2, |pair: &[i64]| 100 * pair[0] + pair[1]).collect();
    always(&flow, &found, &vec![1, 104, 409, 916]);
}

#[test]
fn an_endless_iterator_ends_with_its_reader_and_serves_one_run() {
    let (flow, (sender, received)) = (Flow::new(), channel());
    let (line, endless) = (line!(), flow.iter(10i64..));
    endless.zip(numbers(&flow, 3), |a, b| a * b).for_each(move |x| sender.send(x).unwrap());
    flow.run().unwrap();
    assert_eq!(Vec::from_iter(received.try_iter()), [0, 11, 24]);
    assert_eq!(blamed(flow.run().unwrap_err()), ("actor-failed", line));
}

#[test]
fn tokens_may_be_of_any_type() {
    #[derive(Clone)]
    struct Word(Arc<str>);

    impl Token for Word {
        fn token_type() -> Type {
            Type::Named("word")
        }

        fn to_json(&self) -> Json {
            Json::from(&*self.0)
        }
    }

    let flow = Flow::new();
    let words = flow.items(&[3u8, 1, 2][..]).map(|len| Word("a".repeat(len.into()).into()));
    let text = words.fold(String::new(), |text, word| text + &word.0 + ".");
    always(&flow, &text, &"aaa.a.aa.".to_owned());
}

#[test]
fn it_builds_the_graph_that_a_file_would() {
    let text = "add = map(x + y)\nrange(5) -> add.x\nadd -> add.y init [100]\nadd -> print()";
    let written = crate::lang::load_text("g.flow".as_ref(), text, &[]).graph.unwrap();
    let written = crate::registry().check(&written);

    let flow = Flow::new();
    let (y, feedback) = flow.feedback();
    let x = flow.add(Node::library("range").arg(5).gives::<i64>(), ());
    let add = Node::library("map").arg(Formula("x + y")).named("add").gives::<i64>();
    let add = flow.add(add, (x, y.init([100i64])));
    feedback.close(add);
    add.through(Node::library("print"));

    let [written, built] = [written, flow.check().unwrap()].map(|checked| {
        let wiring = checked.wiring.unwrap();
        let links = wiring.links.iter().enumerate().map(|(index, link)| {
            let (output, input) = wiring.link_ports(index);
            format!("{} {output:?} {input:?} {:?}", wiring.link_name(index), link.edge.initial)
        });
        links.collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!(written, built);
    assert_eq!(flow.run().unwrap().printed[0].tokens, [100, 101, 103, 106, 110]);
}

#[test]
fn initial_tokens_stack_up_and_follow_a_rejoin() {
    let flow = Flow::new();
    let x = numbers(&flow, 3);
    let odd = x.map(|x| x % 2 == 1).flag("odd", 1);
    let whole = x.when(odd).map(|x| -x).rejoin(x.when(!odd));
    always(&flow, &whole.init([7, 8]).tokens(1).collect(), &vec![0, 7, 8, 0, -1, 2]);
}

#[test]
fn branches_nest_and_only_they_wait_for_flags() {
    let flow = Flow::new();
    let x = numbers(&flow, 1000);
    let [fizz, buzz] = [3, 5].map(|n| x.map(move |x| x % n == 0).flag(&format!("by{n}"), 1));
    let counted = x.when(fizz & buzz).scan(0, |count, _| std::mem::replace(count, *count + 1));
    let either = counted.rejoin(x.when(fizz ^ buzz).map(|x| -x)).map(|x| 2 * x);
    let found = either.rejoin(x.when(!(fizz | buzz))).map(|x| x + 1).named("after").collect();

    let proof = flow.check().unwrap().proof.unwrap();
    assert_eq!(proof.live, Some(Verdict::Proved));
    assert!(proof.waiting.iter().all(|waiting| &*waiting.user != "after"));
    let expected = (0..1000).map(|x| match (x % 3, x % 5) {
        (0, 0) => 2 * (x / 15) + 1,
        (0, _) | (_, 0) => -2 * x + 1,
        _ => x + 1,
    });
    always(&flow, &found, &expected.collect());
}

#[test]
fn an_optional_input_does_not_guard_what_follows() {
    let flow = Flow::new();
    let x = numbers(&flow, 6);
    let late = x.map(|x| x >= 2).flag("late", 2);
    always(&flow, &flow.add(TOP_UP, (x, x.when(late))).collect(), &vec![0, 1, 4, 6, 8, 10]);
}

#[test]
fn ports_may_be_dynamic() {
    let flow = Flow::new();
    let pairs = numbers(&flow, 6).filter(|x| x % 2 == 1).flat_map(|x| [x / 2, x]);
    always(&flow, &pairs.through(EXPAND).collect(), &vec![3, 5, 5]);
}

#[test]
fn a_rate_is_proved_over_the_range_of_its_parameter() {
    let flow = Flow::new();
    flow.param("p", 1..=32, 2);
    let found = numbers(&flow, 8).through(SUM.arg(Formula("2 * p"))).collect();
    let checked = flow.check().unwrap();
    let proof = checked.proof.unwrap();
    assert_eq!(proof.counts[0].as_ref().unwrap().to_string(), "2*p");
    assert_eq!(proof.buffers[0].as_ref().unwrap().tokens, 64u32.into());
    let wiring = checked.wiring.unwrap();
    let varying = wiring.nodes[1].varying().map(|(place, expr)| (place, expr.to_string()));
    assert_eq!(Vec::from_iter(varying), [(0, "2 * p".to_owned())]);
    always(&flow, &found, &vec![6, 22]);
}

#[test]
fn a_loop_that_is_live_at_one_value_only_is_a_deadlock() {
    let flow = Flow::new();
    let p = flow.param("p", 1..=5, 4);
    let (back, feedback) = flow.feedback();
    feedback.close(back.tokens(4).through(SUM.arg(p)).chunks(1, p, |x, y| y.fill(x[0])));
    assert!(flow.check().unwrap_err().to_string().contains("when `p` is 5"));
}

#[test]
fn a_stream_sets_a_parameter_for_each_iteration() {
    let flow = Flow::new();
    let size = flow.items([1u8, 4, 2]).param("size", 1..=4);
    let found = numbers(&flow, 7).through(SUM.arg(size)).collect();
    assert_eq!(flow.check().unwrap().diagnostics, []);
    always(&flow, &found, &vec![0, 10, 11]);
}

#[test]
fn mistakes_point_at_their_lines() {
    macro_rules! check {
        ($code:literal, |$flow:pat_param, $x:pat_param| $mistake:expr) => {
            let flow = Flow::new();
            let ($flow, $x) = (&flow, numbers(&flow, 4));
            flow.param("p", 1..=40, 2);
            let _ = $mistake;
            assert_eq!(blamed(flow.run().unwrap_err()), ($code, line!()));
        };
    }
    check!("unknown-actor", |_, x| x.through(Node::library("prnt")));
    check!("missing-argument", |_, x| x.through(SUM).collect());
    check!("bad-argument", |_, x| x.through(SUM.arg(0)).collect());
    check!("bad-argument", |_, x| x.through(SUM.arg(u64::MAX)).collect());
    check!("bad-argument", |_, x| x.through(SUM.arg(Formula("2 *"))).collect());
    check!("bad-argument", |_, x| x.through(SUM.arg(Formula("2 * p"))).collect());
    check!("unsupported", |_, x| x.through(SUM.arg(Formula("p + 1"))).collect());
    check!("unsupported", |_, x| x.through(PICKY.arg(Formula("p"))));
    check!("inconsistent", |_, x| x.zip(x.through(SUM.arg(2)), |a, b| a + b).collect());
    check!("crowded-input", |_, x| x.rejoin(x).collect());
    check!("repeated-name", |flow, _| flow.param("p", 1..=2, 1));
    check!("open-loop", |flow, _| flow.feedback::<u8>().0.collect());
    check!("bad-init", |flow, _| flow.items([0]).init([u64::MAX]).collect());
    check!("actor-panicked", |_, x| x.map(|x| 1 / x).collect());
    let range = || Node::library("range").arg(1).gives::<f32>();
    check!("type-mismatch", |flow, _| flow.add(range(), ()).collect());
}

#[test]
fn a_failure_prints_its_place_and_its_way_out() {
    let flow = Flow::new();
    let line = line!() + 1;
    numbers(&flow, 4).through(Node::library("prnt"));
    let expected = format!(
        "error[unknown-actor]: there is no actor `prnt`
 --> {}:{line}:23
  = help: did you mean `print`?",
        file!()
    );
    assert_eq!(format!("{:?}", flow.check().unwrap_err()), expected);
}

#[test]
fn an_endless_collection_stops_at_the_memory_limit() {
    let flow = Flow::new();
    let _all = flow.add(Node::library("repeat").arg(1).gives::<i64>(), ()).collect();
    let failure = flow.run_with(Settings { memory: Some(8 << 20), ..Settings::default() });
    assert!(failure.unwrap_err().to_string().contains("memory"));
}

#[test]
fn an_actor_can_serve_flow_files_too() {
    let graph = crate::lang::load_text("g.flow".as_ref(), "range(4) -> sum(2) -> print()", &[]);
    assert!(SUM.register(crate::registry()).check(&graph.graph.unwrap()).is_accepted());
}
