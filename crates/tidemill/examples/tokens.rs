//! Ten small nodes with state, each of which handles one token at a time.
//!
//! `cargo run --release --example tokens -- tokens|branch|closures [ITEMS] [THREADS]` prints the
//! time and a checksum. `bench/streams/README.md` defines the workloads.

use std::error::Error;
use std::ops::Range;

use tidemill::engine::{Context, Extent};
use tidemill::{Flow, Settings, Stream, actor};

/// Streams the numbers from 0.
#[actor("count", source = Extent::Count(_items), light)]
fn count(cx: &Context<'_>, #[output(overwrites)] out: &mut [u64], _items: u64) {
    for (token, firing) in out.iter_mut().zip(cx.firings()) {
        *token = firing;
    }
}

/// Mixes a token with all that came before it.
#[actor("mix")]
fn mix(#[input] x: &u64, #[state(init = _seed)] state: &mut u64, _seed: u64) -> u64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(*x);
    x ^ (*state >> 29)
}

/// Chooses a way for each pair.
#[actor("route")]
fn route(#[input(rate = 2)] tokens: &[u64], #[output(overwrites)] ways: &mut [bool]) {
    for (way, [a, b]) in ways.iter_mut().zip(tokens.as_chunks().0) {
        *way = (a ^ b) >> 20 & 1 == 1;
    }
}

fn mixed(x: Stream<'_, u64>, nodes: Range<u64>) -> Stream<'_, u64> {
    nodes.fold(x, |x, node| x.through(MIX.arg(node + 1)))
}

/// Each pair of tokens takes one of two ways.
fn branch(x: Stream<'_, u64>) -> Stream<'_, u64> {
    let x = mixed(x, 0..3);
    let way = x.through(ROUTE).flag("way", 1);
    mixed(mixed(x.when(way), 3..5).rejoin(mixed(x.when(!way), 5..7)), 7..10)
}

/// Each closure has a type of its own, so no two can share a loop.
fn closures(x: Stream<'_, u64>) -> Stream<'_, u64> {
    macro_rules! seeded {
        ($($seed:literal)*) => { x$(.scan($seed, |state, x| mix(&x, state, $seed)))* };
    }
    seeded!(1 2 3 4 5 6 7 8 9 10)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let workload = arguments.next().unwrap_or_default();
    let items: u64 = arguments.next().map_or(Ok(10_000_000), |items| items.parse())?;
    let threads = arguments.next().map(|threads| threads.parse()).transpose()?;

    let flow = Flow::new();
    let x = flow.add(COUNT.arg(items), ());
    let y = match workload.as_str() {
        "tokens" => mixed(x, 0..10),
        "branch" => branch(x),
        "closures" => closures(x),
        _ => return Err("usage: tokens tokens|branch|closures [ITEMS] [THREADS]".into()),
    };
    let checksum = y.fold(0u64, |sum, y| sum.wrapping_mul(31).wrapping_add(y));

    let seconds = flow.run_with(Settings { threads, ..Settings::default() })?.seconds;
    println!(r#"{{"seconds":{seconds},"checksum":"{:016x}"}}"#, checksum.take());
    Ok(())
}
