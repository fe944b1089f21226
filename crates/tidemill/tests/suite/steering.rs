//! A `switch` and a `select` that one control stream drives.

use tidemill::analysis::{Reason, Verdict};
use tidemill::engine::{Engine, Options};
use tidemill::graph::{Edge, Graph};

/// `c` is true for about a third of the tokens, in runs of uneven length.
const COMMON: &str = "n = range(300)
c = map(x * x // 7 % 3 == 0)
n -> c
s = switch()
n -> s.in
c -> s.control
m = select()
m -> print()
";

fn is_chosen(n: &i64) -> bool {
    n * n / 7 % 3 == 0
}

fn load(branches: &str) -> Graph {
    let loaded = tidemill::lang::load_text("g.flow".as_ref(), &format!("{COMMON}{branches}"), &[]);
    loaded.graph.unwrap_or_else(|| panic!("{:?}", loaded.diagnostics))
}

fn printed(graph: &Graph) -> Vec<i64> {
    let engine = Engine::new(tidemill::registry(), Some(2), None).unwrap();
    let report = engine.run(engine.registry().check(graph), Options::default());
    assert!(report.is_success(), "{:?}", report.diagnostics);
    report.printed[0].tokens.iter().map(|token| token.as_i64().unwrap()).collect()
}

/// Checks that it is proved, and gives `expected` with no more room than the proof says.
#[track_caller]
fn proved(branches: &str, expected: impl FnMut(i64) -> i64) {
    let mut graph = load(branches);
    let checked = tidemill::registry().check(&graph);
    let proof = checked.proof.unwrap_or_else(|| panic!("{:?}", checked.diagnostics));
    assert_eq!(proof.live, Some(Verdict::Proved));
    for (link, buffer) in checked.wiring.unwrap().links.iter().zip(proof.buffers) {
        let capacity = buffer.map(|buffer| buffer.tokens.try_into().unwrap());
        graph = graph.with_edge_replaced(link.id, Edge { capacity, ..Edge::clone(&link.edge) });
    }
    assert_eq!(printed(&graph), Vec::from_iter((0..300).map(expected)));
}

#[track_caller]
fn unknown(branches: &str) -> Vec<i64> {
    let graph = load(branches);
    let verdict = tidemill::registry().check(&graph).proof.unwrap().live;
    assert_eq!(verdict, Some(Verdict::Unknown(Reason::DynamicRates)));
    printed(&graph)
}

/// What `select` gives, until the input that it needs has run out.
fn selected(
    control: impl Iterator<Item = bool>,
    mut yes: impl Iterator<Item = i64>,
    mut no: impl Iterator<Item = i64>,
) -> Vec<i64> {
    control.map_while(|is_yes| if is_yes { yes.next() } else { no.next() }).collect()
}

#[test]
fn branches_that_rejoin_are_proved() {
    let plain = "c -> m.control\ns.true -> map(-x) -> m.true\ns.false -> m.false";
    proved(plain, |n| if is_chosen(&n) { -n } else { n });

    let delayed = "c -> m.control\ns.true -> m.true init [-1]\ns.false -> m.false";
    let mut last = -1;
    proved(delayed, |n| if is_chosen(&n) { std::mem::replace(&mut last, n) } else { n });

    let replaced = "c -> m.control\ns.true -> m.true\ns.false -> discard()\nrepeat(7) -> m.false";
    proved(replaced, |n| if is_chosen(&n) { n } else { 7 });
}

#[test]
fn branches_within_branches_are_proved() {
    let nested =
        "c -> m.control\ns.true -> m.true\nodd = map(x % 2 == 1)\nt = switch()\nu = select()
        s.false -> [odd, t.in]\nodd -> [t.control, u.control]
        t.true -> map(-x) -> u.true\nt.false -> u.false\nu -> m.false";
    proved(nested, |n| if !is_chosen(&n) && n % 2 == 1 { -n } else { n });
}

#[test]
fn what_a_flag_cannot_say_keeps_its_meaning() {
    let control = || (0..300).map(|n| is_chosen(&n));
    let (yes, no) = (|| (0..300).filter(is_chosen), || (0..300).filter(|n| !is_chosen(n)));

    let crossed = unknown("c -> m.control\ns.true -> m.false\ns.false -> m.true");
    assert_eq!(crossed, selected(control(), no(), yes()));

    let late = unknown("c -> m.control init [false]\ns.true -> m.true\ns.false -> m.false");
    assert_eq!(late, selected([false].into_iter().chain(control()), yes(), no()));

    let other = unknown("n -> map(x < 9) -> m.control\ns.true -> m.true\ns.false -> m.false");
    assert_eq!(other, selected((0..300).map(|n| n < 9), yes(), no()));

    let doubled = "c -> m.control\ns.false -> m.false
        s.true -> map(f32(x)) -> signal.hold(2) -> map(i64(x)) -> m.true";
    assert_eq!(unknown(doubled), selected(control(), yes().flat_map(|n| [n, n]), no()));

    let escaped =
        "c -> m.control\nadd = map(x + y)\n[s.true, n] -> add -> m.true\ns.false -> m.false";
    let sums = yes().zip(0..).map(|(x, y)| x + y);
    assert_eq!(unknown(escaped), selected(control(), sums, no()));
}
