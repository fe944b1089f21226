//! Seeded random graphs with parameters and flags, against brute force.

use std::collections::BTreeMap;

use tidemill_analysis::{BigUint, Fault, Lowered, Method, Proof, Stuck, Verdict, analyse, check};
use tidemill_graph::Wiring;

use crate::catalog::wired;
use crate::model::{Model, PARAMS};

const GRAPHS: usize = 2500;
/// The most values of all flags in one iteration, so that every sequence can be tried.
const MOST_VALUES: u64 = 9;

#[test]
fn graphs_agree_with_brute_force() {
    agree(1);
}

#[test]
fn more_graphs_agree_with_brute_force() {
    agree(2);
}

fn agree(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let is_small = |model: &Model| {
        model
            .valuations()
            .all(|values| model.frequencies(values).iter().sum::<u64>() <= MOST_VALUES)
    };
    let mut seen: BTreeMap<String, usize> = BTreeMap::new();
    let mut note = |what: &str| *seen.entry(what.to_owned()).or_default() += 1;
    let models = std::iter::repeat_with(|| Model::random(&mut rng)).filter(is_small);
    let models: Vec<Model> = models.take(GRAPHS).collect();
    let brinks = models.iter().flat_map(|model| model.on_the_brink(&mut rng));
    for model in models.iter().cloned().chain(brinks) {
        let text = model.text();
        let (wiring, _) = wired(&text);
        let proof = check(&wiring);
        let counts = proof.counts.iter().flatten().map(ToString::to_string);
        assert!(counts.eq(model.firings.iter().map(|firings| firings.text())), "{text}");
        assert_eq!(proof.period_safe, Some(model.is_period_safe()), "{text}");
        if !model.is_period_safe() {
            assert_period_mends(&model, &proof);
            note("unsafe");
        } else if model.is_live() {
            assert_eq!(proof.live, Some(Verdict::Proved), "{text}");
            assert_bounds_suffice(&model, &proof);
            note("live");
            proof.methods.keys().for_each(|method| note(&format!("{method:?}")));
        } else {
            assert_eq!(proof.live, Some(Verdict::Deadlock), "{text}");
            note(assert_witness_replays(&model, &wiring, &proof));
            note(assert_cure_works(&model, &wiring, &proof));
        }
    }
    println!("{seen:#?}");
    use Method::*;
    let methods = [
        Bridge, Saturation, Pair, Periodic, Phased, Execution, Clusters, WorstFlag, FalseCycle,
        Sequences, Ranges, Values,
    ];
    let others = ["live", "unsafe", "changing flags", "other values", "cured"].map(str::to_owned);
    for what in methods.map(|method| format!("{method:?}")).into_iter().chain(others) {
        assert!(seen.get(&what).is_some_and(|&graphs| graphs >= 10), "{what} is rare: {seen:#?}");
    }
}

fn small(number: &BigUint) -> u64 {
    number.try_into().unwrap()
}

/// The text between the first two backticks after `before`.
fn quoted<'a>(text: &'a str, before: &str) -> Option<&'a str> {
    text.split_once(before)?.1.split('`').nth(1)
}

/// With the period that the diagnostic gives, that flag draws no complaint.
fn assert_period_mends(model: &Model, proof: &Proof) {
    let error = &proof.diagnostics[0];
    let flag = quoted(&error.message, "the flag").unwrap();
    let period = &quoted(error.help.as_ref().unwrap(), "write").unwrap()["every ".len()..];
    let mended = check(&wired(&model.with_period(flag[1..].parse().unwrap(), period)).0);
    let mut blamed = mended.diagnostics.iter().filter(|error| error.code == "unsafe-period");
    assert!(
        blamed.all(|error| quoted(&error.message, "the flag") != Some(flag)),
        "{}",
        model.text()
    );
}

/// Both as numbers, and with each formula in the place of its number.
fn assert_bounds_suffice(model: &Model, proof: &Proof) {
    let mut bounded = model.clone();
    let index = |name: &str| name[1..].parse().unwrap();
    let waiting =
        proof.waiting.iter().map(|w| (index(&w.name), index(&w.user), small(&w.buffer.tokens)));
    bounded.waiting = waiting.collect();
    let buffers: Vec<_> = proof.buffers.iter().flatten().collect();
    assert_eq!(buffers.len(), model.edges.len());
    for (edge, bound) in bounded.edges.iter_mut().zip(buffers.iter().map(|b| small(&b.tokens))) {
        assert!(
            (edge.initial..=edge.capacity.unwrap_or(bound)).contains(&bound),
            "{}",
            model.text()
        );
        edge.capacity = Some(bound);
    }
    assert!(bounded.is_live(), "{}{:?}", bounded.text(), bounded.waiting);
    for values in model.valuations().filter(|_| buffers.iter().any(|b| b.formula.is_some())) {
        for (edge, buffer) in bounded.edges.iter_mut().zip(&buffers) {
            edge.capacity =
                buffer.formula.as_ref().map(|text| evaluate(text, values)).or(edge.capacity);
            assert!(edge.capacity <= Some(small(&buffer.tokens)), "{}", model.text());
        }
        assert!(bounded.is_live_at(values), "{values:?}\n{}", bounded.text());
    }
}

fn evaluate(formula: &str, values: [u64; 2]) -> u64 {
    let factor = |text: &str| match PARAMS.iter().position(|name| *name == text) {
        Some(param) => values[param] as i64,
        None => text.parse().unwrap(),
    };
    let formula = formula.replace(" - ", " + -1*");
    formula.split(" + ").map(|term| term.split('*').map(factor).product::<i64>()).sum::<i64>()
        as u64
}

fn assert_witness_replays(model: &Model, wiring: &Wiring, proof: &Proof) -> &'static str {
    let witness = proof.witness.as_ref().unwrap();
    let values = PARAMS.map(|name| witness.params.get(name).copied().unwrap_or(1));
    let flags: Vec<Vec<bool>> = witness.flags.values().cloned().collect();
    assert!(model.valuations().any(|allowed| allowed == values), "{}", model.text());
    assert!(
        flags.iter().map(|all| all.len() as u64).eq(model.frequencies(values)),
        "{}",
        model.text()
    );
    let reached = model.stops_at(values, &flags);
    let reached = reached.unwrap_or_else(|| panic!("{witness:?}\n{}", model.text()));
    let fault = analyse(&Lowered::new(wiring).unwrap().net).fault;
    let Some(Fault::Deadlock { cycle, .. }) = fault else { panic!("{}", model.text()) };
    for Stuck { actor, fired, has, needs, .. } in cycle {
        assert!(reached[actor] <= small(&fired) && has < needs, "{}", model.text());
    }
    match () {
        _ if flags.iter().any(|all| all.contains(&true) && all.contains(&false)) => {
            "changing flags"
        }
        _ if values != [1, 1] => "other values",
        _ => "plain deadlock",
    }
}

/// A cure for the whole graph makes it live, and one token or one place fewer does not.
fn assert_cure_works(model: &Model, wiring: &Wiring, proof: &Proof) -> &'static str {
    let error = &proof.diagnostics[0];
    let help = error.help.as_deref().unwrap();
    let is_partial = error.notes.iter().any(|note| note.contains("may need more"));
    let Some(cure) = quoted(help, "write").filter(|_| !is_partial) else { return "not cured" };
    let link =
        (0..wiring.links.len()).find(|&l| Some(&*wiring.link_name(l)) == quoted(help, "` on"));
    let number = |word| Some(cure.split_once(word)?.1.split(' ').nth(1)?.parse::<u64>().unwrap());
    let is_live = |initial: u64, capacity: Option<u64>| {
        let mut changed = model.clone();
        let edge = &mut changed.edges[link.unwrap()];
        (edge.initial, edge.capacity) = (initial, capacity);
        capacity.is_none_or(|room| initial <= room) && changed.is_live()
    };
    let (edge, text) = (&model.edges[link.unwrap()], model.text());
    let initial = number("tokens").unwrap_or(edge.initial);
    assert!(is_live(initial, number("capacity").or(edge.capacity)), "{help}\n{text}");
    assert!(number("tokens").is_none_or(|n| !is_live(n - 1, None)), "{help}\n{text}");
    assert!(number("capacity").is_none_or(|n| !is_live(initial, Some(n - 1))), "{help}\n{text}");
    "cured"
}
