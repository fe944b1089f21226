//! Runs of abstract graphs bear out what the prover says of them.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use tidemill::analysis::{Verdict, Witness};
use tidemill::engine::{Engine, Options, Report, Sequence};

use crate::support::{Folder, root};

#[allow(dead_code, reason = "the prover's tests use the rest")]
#[path = "../../../analysis/tests/analysis/model.rs"]
mod model;

/// Runs a graph whatever its verdict, and says which that was.
fn bears_out(engine: &Engine, text: &str, seed: u64) -> Option<Verdict> {
    let graph = tidemill::lang::load_text("test.flow".as_ref(), text, &[]).graph.unwrap();
    let mut checked = engine.registry().check(&graph);
    let proof = checked.proof.clone()?;
    let wiring = checked.wiring.clone()?;
    checked.diagnostics.clear();
    let run = |values: Vec<(_, Sequence)>, iterations| -> Report {
        let (values, iterations) = (values.into_iter().collect(), Some(iterations));
        engine.run(checked, Options { values, iterations, seed, ..Options::default() })
    };
    if let Some(Witness { params, flags }) = proof.witness {
        let params =
            params.into_iter().map(|(name, value)| (name, Arc::new(move |_| value) as Sequence));
        let flags = flags.into_iter().map(|(name, all)| {
            (name, Arc::new(move |at: u64| u64::from(all[at as usize % all.len()])) as Sequence)
        });
        let report = run(params.chain(flags).collect(), 1);
        let error = report.diagnostics.last();
        assert!(
            error.is_some_and(|error| error.code == "deadlock" && !error.notes.is_empty()),
            "{text}\n{report:?}"
        );
    } else if proof.live == Some(Verdict::Proved) {
        let value = move |most: u64, least: u64, at: u64| {
            least + (seed + at * at + most) % (most - least + 1)
        };
        let ranges = graph
            .params()
            .map(|param| (param.name.clone(), *param.range.start(), (*param.range.end()).min(9)));
        let ranges = ranges.collect::<Vec<_>>().into_iter();
        let values = ranges.clone().map(|(name, least, most)| {
            (name, Arc::new(move |at| value(most.max(least), least, at)) as Sequence)
        });
        let report = run(values.collect(), 3);
        assert!(report.is_success(), "{text}\n{:?}", report.diagnostics);
        for (count, (_, fired)) in proof.counts.iter().zip(&report.firings) {
            let at = |at| {
                ranges
                    .clone()
                    .map(|(name, least, most)| (name, value(most.max(least), least, at)))
                    .collect()
            };
            let counts = (0..3).map(|iteration| count.as_ref().unwrap().at(&at(iteration)));
            assert_eq!(counts.sum::<tidemill::analysis::BigUint>(), (*fired).into(), "{text}");
        }
        assert!(
            report.fills.iter().all(|fill| fill.peak <= fill.room),
            "{text}\n{:?}",
            report.fills
        );
        for (link, buffer) in proof.buffers.iter().enumerate() {
            let name = wiring.link_name(link);
            let fill = report.fills.iter().find(|fill| fill.edge == name).unwrap();
            let proved = &buffer.as_ref().unwrap().tokens;
            let room = wiring.links[link].edge.capacity.map_or(proved.clone(), Into::into);
            assert!(room >= fill.peak.into(), "{text}\n{fill:?} {buffer:?}");
        }
    }
    proof.live
}

#[test]
fn proved_graphs_never_stall_and_witnesses_do() {
    let engines =
        [1, 2, 16].map(|threads| Engine::new(tidemill::registry(), Some(threads), None).unwrap());
    let (mut random, mut counts) = (fastrand::Rng::with_seed(5), [0, 0]);
    for seed in 0..2000 {
        let text = model::Model::random(&mut random).text();
        let verdict = bears_out(&engines[seed as usize % 3], &text, seed);
        verdict.inspect(|verdict| counts[usize::from(*verdict == Verdict::Proved)] += 1);
    }
    assert!(counts.iter().all(|&count| count > 200), "{counts:?}");
    for entry in fs::read_dir(root().join("examples/models")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "flow") {
            bears_out(&engines[1], &fs::read_to_string(path).unwrap(), 1);
        }
    }
}

#[test]
fn a_run_counts_firings_dummies_and_peaks() {
    let graph = "actor A, B, C, D\nflag b = A\nA -[2:1]-> B when b\nA -> C when !b\nB -[1:2]-> D when b\nC -> D when !b";
    let folder = Folder::new();
    let json =
        folder.run(graph, &["--flag", "b=1,0,0", "--iterations", "6", "--json"]).succeeded().json();
    assert_eq!(json["firings"], json!({"A": 6, "B": 12, "C": 6, "D": 6}));
    assert_eq!(json["dummies"], json!({"A": 0, "B": 8, "C": 2, "D": 0}));
    assert_eq!(json["queues"]["A->B"], json!({"peak": 2, "room": 2}));

    let seeded =
        |seed: &str| folder.run(graph, &["--seed", seed, "--iterations", "999"]).succeeded().out;
    assert_eq!(seeded("1"), seeded("1"));
    assert_ne!(seeded("1"), seeded("2"));
    let ran = folder.run(graph, &["--flag", "c=1"]);
    assert!(ran.status == 2 && ran.err.contains("no flag or integer parameter `c`"), "{}", ran.err);
}
