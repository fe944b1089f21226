//! Every kind of schedule for the SDF3 and Kiter benchmarks that are small enough to replay.

use std::path::Path;

use tidemill_analysis::schedule::{
    Goal, Platform, fewest_activations, map, min_buffer, quasi_static, single_appearance, slots,
};
use tidemill_analysis::{Values, Watch, check};
use tidemill_graph::Wiring;

use super::parallel::assert_feasible;
use super::simulator::Simulator;
use crate::catalog::Toys;

#[test]
fn benchmarks_have_schedules_that_replay() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/sdf3");
    let Ok(table) = std::fs::read_to_string(folder.join("expected.tsv")) else {
        assert!(std::env::var_os("CI").is_none(), "the benchmarks are not in {folder:?}");
        return eprintln!("SKIPPED: the benchmarks are not in {folder:?}");
    };
    let (watch, mut replayed) = (Watch::default(), 0);
    for row in table.lines().map(|row| Vec::from_iter(row.split('\t'))) {
        let [file, _, _, _, _, "yes", firings, ..] = row[..] else { continue };
        if firings.parse::<u64>().unwrap() > 50_000 {
            continue;
        }
        let graph = tidemill_lang::load(&folder.join(file), &[]).graph.unwrap();
        let wiring = Wiring::new(&graph, &Toys::new()).0.unwrap();
        let graph = Simulator::new(&wiring, &Values::new(), &mut fastrand::Rng::with_seed(0));
        let csdf = graph.csdf();
        graph.replay(&quasi_static(&wiring, &check(&wiring), &watch).unwrap());
        for search in [min_buffer, fewest_activations, single_appearance] {
            match search(&csdf, &watch) {
                Ok(best) => {
                    assert_eq!(best.schedule.buffer(), graph.replay(&best.schedule).1.into())
                }
                Err(error) => assert_eq!(error.code, "no-single-appearance", "{file}"),
            }
        }
        assert!(slots(&csdf).unwrap().iter().map(|it| it.len() as u64).eq(graph.firings.clone()));
        // Mappings are followed token by token.
        if graph.queues.iter().filter_map(|it| it.moved[0].last()).sum::<u64>() < 100_000 {
            let platform = Platform { processors: 4, message_time: 2, token_time: 1, decimals: 0 };
            for goal in [Goal::Latency, Goal::Throughput] {
                assert_feasible(
                    &graph,
                    &csdf,
                    platform,
                    &map(&csdf, platform, goal, &watch).unwrap(),
                );
            }
        }
        replayed += 1;
    }
    assert!(replayed >= 30, "{replayed}");
}
