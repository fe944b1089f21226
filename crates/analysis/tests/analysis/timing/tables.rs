//! The graphs that SDF3 and Kiter come with, and their known answers.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use tidemill_analysis::timing::{Method, buffers};
use tidemill_analysis::{Csdf, Watch};
use tidemill_graph::{Diagnostic, Wiring};

use super::{period, sized};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../../../shared/data/sdf3", name].iter().collect()
}

/// The rows of a table, without its header.
fn rows(table: &str) -> Vec<Vec<String>> {
    let Ok(text) = fs::read_to_string(path(table)) else {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", path(table).display());
        eprintln!("SKIPPED: {} is missing", path(table).display());
        return Vec::new();
    };
    text.lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

fn load(name: &str) -> Result<Csdf, Vec<Diagnostic>> {
    let graph = tidemill_lang::load(&path(name), &[]).graph.unwrap();
    let wiring = Wiring::new(&graph, &crate::catalog::Toys::new()).0.unwrap();
    Csdf::new(&wiring, &BTreeMap::new())
}

#[test]
fn periods_are_the_known_ones() {
    for row in rows("expected.tsv") {
        let found = match load(&row[0]) {
            Ok(csdf) => period(&csdf, Method::Cheapest),
            Err(errors) if errors[0].code == "inconsistent" => "-".into(),
            Err(errors) => panic!("{}: {errors:?}", row[0]),
        };
        assert_eq!(found, row[7], "{}", row[0]);
    }
}

#[test]
fn fronts_are_the_known_ones() {
    for rows in rows("pareto.tsv").chunk_by(|a, b| a[0] == b[0]) {
        let csdf = load(&rows[0][0]).unwrap();
        let front = buffers(&csdf, None, &Watch::default()).unwrap();
        let found = front.points.iter().map(|point| format!("{} {}", point.total, point.period));
        let known = rows.iter().map(|row| row[1..3].join(" "));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(known), "{}", rows[0][0]);
        assert_eq!(front.gap, None);

        for (row, point) in rows.iter().zip(&front.points) {
            let known: BTreeMap<_, _> = row[5].split(' ').flat_map(|c| c.split_once('=')).collect();
            let names = front.channels.iter().map(|&channel| &*csdf.channels[channel].name);
            let known = Vec::from_iter(names.map(|name| known[name].parse().unwrap()));
            for capacities in [&known, &point.capacities] {
                let sized = sized(&csdf, &front.channels, capacities);
                assert_eq!(period(&sized, Method::Periodic), row[2], "{row:?}");
            }
        }
    }
}
