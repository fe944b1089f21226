//! Periods, latencies and buffer fronts, against brute force and published answers.

mod extremes;
mod random;
mod simulator;
mod tables;

use tidemill_analysis::timing::{Method, throughput};
use tidemill_analysis::{Csdf, Watch};

/// The graph in `text`, with every flag always true.
fn timed(text: &str) -> Csdf {
    Csdf::new(&crate::catalog::wired(text).0, &Default::default()).unwrap()
}

/// The period as the command line prints it.
fn period(csdf: &Csdf, method: Method) -> String {
    let found = throughput(csdf, method, &Watch::default()).unwrap();
    found.period.map_or("inf".into(), |period| period.to_string())
}

/// `csdf` with these capacities on these channels.
fn sized(csdf: &Csdf, channels: &[usize], capacities: &[u64]) -> Csdf {
    let mut sized = csdf.clone();
    for (&channel, &capacity) in channels.iter().zip(capacities) {
        sized.channels[channel].capacity = Some(capacity);
    }
    sized
}
