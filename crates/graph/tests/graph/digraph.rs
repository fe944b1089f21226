//! Components and paths, against the transitive closure.

use tidemill_graph::Digraph;

#[test]
fn components_and_paths_agree_with_all_pairs_distances() {
    const FAR: usize = 1000;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let count = rng.usize(1..9);
        let arcs: Vec<_> =
            (0..rng.usize(..14)).map(|_| (rng.usize(..count), rng.usize(..count))).collect();
        let pairs = || (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
        let mut distance = vec![vec![FAR; count]; count];
        arcs.iter().for_each(|&(a, b)| distance[a][b] = 1);
        (0..count).for_each(|a| distance[a][a] = 0);
        for (via, (a, b)) in (0..count).flat_map(|via| pairs().map(move |pair| (via, pair))) {
            distance[a][b] = distance[a][b].min(distance[a][via] + distance[via][b]);
        }

        let digraph = Digraph::new(count, arcs.clone());
        let of = digraph.components().of;
        assert!(arcs.iter().all(|&(a, b)| of[a] <= of[b]), "{arcs:?}");
        for (a, b) in pairs() {
            assert_eq!(of[a] == of[b], distance[a][b].max(distance[b][a]) < FAR, "{arcs:?}");
            assert_eq!(digraph.path(a, b, |_| true).map_or(FAR, |path| path.len()), distance[a][b]);
            assert_eq!(digraph.reached([a])[b], distance[a][b] < FAR);
        }
    }
}
