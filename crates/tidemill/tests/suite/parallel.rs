//! Each kind of parallelism, shown by work that can only end if two threads meet in it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use tidemill::engine::{
    Array, Channels, Context, Definition, Dense, Extent, Options, Result, Scalar, Shape, Window,
    actor,
};

use crate::support::run_with;

/// Returns when a second thread has come to the same place.
fn rendezvous(place: i64) {
    static ARRIVED: Mutex<BTreeMap<i64, usize>> = Mutex::new(BTreeMap::new());
    static CHANGED: Condvar = Condvar::new();
    let mut arrived = ARRIVED.lock().unwrap();
    *arrived.entry(place).or_default() += 1;
    CHANGED.notify_all();
    let waited =
        CHANGED.wait_timeout_while(arrived, Duration::from_secs(30), |arrived| arrived[&place] < 2);
    let timed_out = waited.unwrap().1.timed_out();
    assert!(!timed_out, "no other thread came");
}

/// Blank images.
#[actor("blank", source = Extent::Count(_count))]
fn blank(cx: &Context<'_>, _count: u64, #[param(default = 1)] side: usize) -> Result<Array> {
    let mut dense = Dense::new(cx, Shape::image(side, side, Channels::Gray, Scalar::U8))?;
    dense.bytes_mut().fill(0);
    Ok(dense.into())
}

/// Meets another thread in every firing.
#[actor("meet")]
fn meet(#[input] image: &Array, place: i64) -> Array {
    rendezvous(place);
    image.clone()
}

/// Has state, and meets another thread in one firing.
#[actor("meet_in")]
fn meet_in(#[state] fired: &mut u64, #[input] image: &Array, firing: u64, place: i64) -> Array {
    if *fired == firing {
        rendezvous(place);
    }
    *fired += 1;
    image.clone()
}

/// A filter whose kernel meets another thread, or panics, or counts its rows.
#[actor("filter")]
fn filter(cx: &Context<'_>, #[input(by_rows)] image: &Array, place: i64) -> Result<Array> {
    Array::from_rows(cx, image.shape().clone(), &[image], 0, move || {
        if place > 0 {
            rendezvous(place);
        }
        move |windows: &[Window<'_>], row: &mut [u8]| {
            assert!(place >= 0, "a bad row");
            ROWS.fetch_add(usize::from(place == 0), SeqCst);
            row.copy_from_slice(windows[0].row(0));
        }
    })
}

/// Counts the threads that are busy in it at once.
#[actor("crowd")]
fn crowd(cx: &Context<'_>, #[input] _image: &Array) -> Result<()> {
    cx.split(0..8, |_| {
        MOST_BUSY.fetch_max(BUSY.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_micros(200));
        BUSY.fetch_sub(1, SeqCst);
        Ok(())
    })
}

static ROWS: AtomicUsize = AtomicUsize::new(0);
static BUSY: AtomicUsize = AtomicUsize::new(0);
static MOST_BUSY: AtomicUsize = AtomicUsize::new(0);
const ACTORS: &[fn() -> Definition] = &[BLANK, MEET, MEET_IN, FILTER, CROWD];

#[track_caller]
fn finishes(text: &str, threads: usize) -> usize {
    let report = run_with(ACTORS, text, threads, Options::default());
    assert!(report.is_success(), "{:?}", report.diagnostics);
    report.peak_memory
}

#[test]
fn tokens_of_one_stream_run_side_by_side() {
    finishes("blank(2) -> meet(1) -> discard()", 2);
}

#[test]
fn nodes_with_state_form_a_pipeline() {
    finishes("blank(2) -> meet_in(1, 2) -> meet_in(0, 2) -> discard()", 2);
}

#[test]
fn branches_of_one_token_run_side_by_side() {
    finishes("one = blank(1)\none -> meet(3) -> discard()\none -> meet(3) -> discard()", 2);
}

#[test]
fn separate_regions_run_side_by_side() {
    finishes("blank(1) -> meet(4) -> discard()\nblank(1) -> meet(4) -> discard()", 2);
}

#[test]
fn a_lone_image_is_shared_among_threads() {
    finishes("blank(1, side: 2000) -> filter(5) -> image.invert() -> discard()", 2);
}

#[test]
fn no_more_threads_are_busy_than_were_asked_for() {
    finishes("many = blank(20)\nmany -> crowd()\nmany -> crowd()\nblank(9) -> crowd()", 3);
    assert!((1..=3).contains(&MOST_BUSY.load(SeqCst)));
}

#[test]
fn a_chain_of_filters_holds_no_intermediate_image() {
    let chain =
        "image.gaussian(2) -> image.invert() -> image.gaussian(3) -> image.threshold(level: 9)";
    let peak = finishes(&format!("blank(1, side: 2000) -> {chain} -> discard()"), 1);
    assert!(peak < 8_400_000, "{peak}");
}

#[test]
fn rows_that_several_nodes_read_are_made_once() {
    let shared = "f = filter(0)\nblank(1, side: 100) -> f\n";
    finishes(
        &format!("{shared}f -> image.invert() -> discard()\nf -> image.gaussian(1) -> discard()"),
        1,
    );
    finishes(
        &format!(
            "{shared}s = image.add()\nf -> s.a\nf -> image.gaussian(2) -> s.b\ns -> discard()"
        ),
        1,
    );
    assert_eq!(ROWS.load(SeqCst), 200);
}

#[test]
fn memory_does_not_grow_with_the_stream() {
    let peak =
        finishes("blank(500, side: 100) -> image.invert() -> meet_in(999, 0) -> discard()", 2);
    assert!(peak <= 10 * 100 * 100, "{peak}");
}

#[test]
fn a_panic_in_a_fused_kernel_names_the_node_that_made_it() {
    let report = run_with(
        ACTORS,
        "blank(1) -> filter(-1) -> image.invert() -> discard()",
        2,
        Options::default(),
    );
    assert_eq!(report.diagnostics[0].message, "`filter`: panicked: a bad row");
}
