//! Schedules of seeded random graphs, replayed by a simulator and compared with brute force.

mod benchmarks;
mod brute;
mod parallel;
mod simulator;

use std::collections::BTreeMap;

use fastrand::Rng;
use simulator::Simulator;
use tidemill_analysis::schedule::{
    fewest_activations, min_buffer, quasi_static, single_appearance,
};
use tidemill_analysis::{BigUint, Csdf, Proof, Reason, Values, Verdict, Watch, check};
use tidemill_graph::Wiring;

use crate::catalog::wired;
use crate::model::Model;

/// Tries `count` live SDF, CSDF and BPDF graphs, many of them with barely enough tokens.
fn for_live_graphs(seed: u64, count: usize, mut test: impl FnMut(&Wiring)) {
    /// Names the graph of a test that fails.
    struct Culprit(String);
    impl Drop for Culprit {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("{}", self.0);
            }
        }
    }
    let mut rng = Rng::with_seed(seed);
    let models = std::iter::repeat_with(|| {
        let mut model = Model::random(&mut rng);
        if rng.u8(..4) == 0 {
            model.edges.retain(|edge| edge.ends[0].actor < edge.ends[1].actor);
        }
        let is_small = model.valuations().all(|it| model.frequencies(it).iter().sum::<u64>() <= 4);
        let brink =
            if is_small && rng.u8(..8) == 0 { model.on_the_brink(&mut rng).pop() } else { None };
        brink.unwrap_or(model).text()
    });
    let graphs = models.map(|text| (wired(&text).0, Culprit(text)));
    let live = graphs.filter(|(wiring, _)| check(wiring).live == Some(Verdict::Proved));
    live.take(count).for_each(|(wiring, _culprit)| test(&wiring));
}

/// Every value of every parameter.
fn settings(wiring: &Wiring) -> Vec<Values> {
    wiring.graph.params().fold(vec![Values::new()], |all, param| {
        let with = |values: &Values, value| {
            values.clone().into_iter().chain([(param.name.clone(), value)]).collect()
        };
        all.iter().flat_map(|it| param.range.clone().map(move |value| with(it, value))).collect()
    })
}

#[test]
fn sequential_schedules_replay_and_are_least() {
    let (mut rng, watch) = (Rng::with_seed(1), Watch::default());
    let (mut compared, mut without) = (0, 0);
    for_live_graphs(1, 3000, |wiring| {
        let graph = Simulator::new(wiring, &rng.choice(settings(wiring)).unwrap(), &mut rng);
        let csdf = graph.csdf();
        let [least, fewest] = [min_buffer, fewest_activations].map(|it| it(&csdf, &watch).unwrap());
        let nested = single_appearance(&csdf, &watch).ok();
        for best in [&least].into_iter().chain(&nested) {
            assert_eq!(best.cost, graph.replay(&best.schedule).1.into(), "{}", best.schedule);
            assert!(best.is_least());
        }
        let (order, buffer) = graph.replay(&fewest.schedule);
        assert_eq!(fewest.schedule.buffer(), buffer.into());
        assert_eq!(fewest.cost, order.chunk_by(|a, b| a == b).count().into());
        assert!(fewest.is_least());
        assert!(
            nested
                .iter()
                .all(|it| it.schedule.to_string().matches('N').count() == csdf.actors.len())
        );
        if csdf.actors.len() <= 5 && graph.firings.iter().map(|it| it + 1).product::<u64>() <= 400 {
            assert_eq!(least.cost, brute::least_buffer(&graph).into());
            assert_eq!(fewest.cost, brute::fewest_activations(&graph).into());
            without += usize::from(nested.is_none());
            assert_eq!(
                nested.map(|it| it.cost),
                brute::least_single_appearance(&graph).map(BigUint::from)
            );
            compared += 1;
        }
    });
    assert!(compared > 1000 && without > 30, "{compared} {without}");
}

#[test]
fn quasi_static_schedules_replay_for_all_values() {
    let (mut rng, mut chosen, mut open) = (Rng::with_seed(2), 0, 0);
    for_live_graphs(2, 3000, |wiring| {
        let schedule = quasi_static(wiring, &check(wiring), &Watch::default()).unwrap();
        chosen += usize::from(schedule.to_string().contains(':'));
        open += usize::from(schedule.to_string().contains('{'));
        let courses = if wiring.graph.flags().count() > 0 { 8 } else { 1 };
        for values in settings(wiring) {
            (0..courses)
                .for_each(|_| _ = Simulator::new(wiring, &values, &mut rng).replay(&schedule));
        }
    });
    assert!(chosen > 30 && open < 300, "{chosen} {open}");
}

#[test]
fn the_live_models_have_fixed_quasi_static_orders() {
    let (mut rng, mut live) = (Rng::with_seed(3), 0);
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/models")).unwrap()
    {
        let path = Some(file.unwrap().path()).filter(|it| it.extension().unwrap() == "flow");
        let Some(text) = path.map(|path| std::fs::read_to_string(path).unwrap()) else { continue };
        let (wiring, _) = wired(&text);
        if check(&wiring).live == Some(Verdict::Proved) {
            let schedule = quasi_static(&wiring, &check(&wiring), &Watch::default()).unwrap();
            assert!(!schedule.to_string().contains('{'), "{schedule}");
            for values in settings(&wiring).iter().take(48) {
                (0..8)
                    .for_each(|_| _ = Simulator::new(&wiring, values, &mut rng).replay(&schedule));
            }
            live += 1;
        }
    }
    assert!(live >= 13, "{live}");
}

#[test]
fn loops_take_huge_counts() {
    let text = "actor A, B, C\nA -[1000000000000:1]-> B -[2:3]-> C\nC -[3:2]-> B tokens 4";
    let csdf = Csdf::new(&wired(text).0, &BTreeMap::new()).unwrap();
    for search in [min_buffer, fewest_activations] {
        let schedule = search(&csdf, &Watch::default()).unwrap().schedule;
        assert!(schedule.to_string().len() < 400, "{schedule}");
    }
    assert!(min_buffer(&csdf, &Watch::default()).unwrap().is_least());
    let (wiring, _) = wired("actor A, B, C\nA -[1000000000000:1]-> B -[1000000000000:1]-> C");
    let schedule = quasi_static(&wiring, &check(&wiring), &Watch::default()).unwrap();
    assert_eq!(schedule.to_string(), "A (B C^1000000000000)^1000000000000");
}

#[test]
fn a_stopped_search_gives_a_valid_schedule_and_a_sound_bound() {
    let mut rng = Rng::with_seed(4);
    for_live_graphs(4, 300, |wiring| {
        let graph = Simulator::new(wiring, &settings(wiring)[0], &mut rng);
        for search in [min_buffer, fewest_activations, single_appearance] {
            let Ok(least) = search(&graph.csdf(), &Watch::default()) else { continue };
            let best = search(&graph.csdf(), &Watch::new(|_| false)).unwrap();
            graph.replay(&best.schedule);
            assert!(best.lower_bound <= least.cost && least.cost <= best.cost);
        }
    });
}

#[test]
fn an_open_order_rests_on_the_proof() {
    let text = "param p: 1..=100 = 1\nparam q: 1..=100 = 1\nparam r: 1..=100 = 1\n\
        actor A, B, C\nA -[p:q]-> B -[q:r]-> C\nC -[r:p]-> A tokens 296";
    let (wiring, watch) = (wired(text).0, Watch::default());
    let proof = check(&wiring);
    let schedule = quasi_static(&wiring, &proof, &watch).unwrap();
    assert!(schedule.to_string().contains('{'), "{schedule}");
    assert_eq!(schedule.buffer(), proof.buffers.iter().flatten().map(|it| &it.tokens).sum());
    for values in [[100, 99, 97], [1, 100, 99], [99, 100, 100], [7, 5, 3]] {
        let values = ["p", "q", "r"].map(Into::into).into_iter().zip(values).collect();
        Simulator::new(&wiring, &values, &mut Rng::with_seed(5)).replay(&schedule);
    }

    let doubt = Proof { live: Some(Verdict::Unknown(Reason::Budget)), ..proof };
    let refusal = &quasi_static(&wiring, &doubt, &watch).unwrap_err()[0];
    assert_eq!(
        (refusal.code, &refusal.notes[..]),
        ("undecided", &[Reason::Budget.to_string()][..])
    );
}

#[test]
fn a_long_guarded_chain_has_one_test() {
    let names = Vec::from_iter((0..5000).map(|index| format!("A{index}")));
    let (actors, chain) = (names.join(", "), names.join(" -> "));
    let (wiring, _) = wired(&format!("actor {actors}\nflag b = A0\n{chain} when b"));
    let schedule = quasi_static(&wiring, &check(&wiring), &Watch::default()).unwrap();
    assert_eq!(schedule.to_string(), format!("A0 (b ? {})", names[1..].join(" ")));
}
