//! The SDF3 and Kiter benchmarks, against their table of known answers.

use std::path::Path;

use tidemill_analysis::{BigUint, Channel, Lowered, Net, Verdict, analyse, check};
use tidemill_graph::Wiring;

use crate::catalog::Toys;

#[test]
fn benchmarks_have_their_known_verdicts() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/sdf3");
    let Ok(table) = std::fs::read_to_string(folder.join("expected.tsv")) else {
        assert!(std::env::var_os("CI").is_none(), "the benchmarks are not in {folder:?}");
        return eprintln!("SKIPPED: the benchmarks are not in {folder:?}");
    };
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let [file, _, _, _, consistent, live, firings, ..] = row[..] else { panic!("{row:?}") };
        let graph = tidemill_lang::load(&folder.join(file), &[]).graph.unwrap();
        let wiring = Wiring::new(&graph, &Toys::new()).0.unwrap();
        let proof = check(&wiring);
        assert_eq!(proof.consistent, Some(consistent == "yes"), "{file}");
        if consistent == "yes" {
            let total: BigUint = proof.repetitions.iter().flatten().sum();
            let verdict = if live == "yes" { Verdict::Proved } else { Verdict::Deadlock };
            assert_eq!((&*total.to_string(), proof.live), (firings, Some(verdict)), "{file}");
        }
        if live == "yes" {
            let (free, mut bounded) = (Lowered::new(&wiring).unwrap().net, Net::default());
            free.names().for_each(|name| _ = bounded.add_actor(name.clone()));
            for (channel, buffer) in free.channels().iter().zip(proof.buffers.iter().flatten()) {
                let capacity = Some((&buffer.tokens).try_into().unwrap());
                bounded.add_channel(Channel { capacity, ..channel.clone() });
            }
            assert_eq!(analyse(&bounded).verdict, Some(Verdict::Proved), "{file} in its buffers");
        }
    }
}
