//! A stream in its steady state allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tidemill::engine::{Context, Options, actor};

use crate::interpreter::ACTORS;
use crate::support::run_with;

thread_local!(static IS_COUNTED: Cell<bool> = const { Cell::new(false) });
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(IS_COUNTED.get().into(), Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Has its thread's allocations counted while the middle of the stream goes by.
#[actor("watch")]
fn watch(cx: &Context<'_>, #[input] token: &i64) -> i64 {
    IS_COUNTED.set((1_000_000..3_000_000).contains(&cx.firings().start));
    *token
}

#[test]
fn batches_are_reused() {
    let graphs = [
        "source -> look(3, 2, 9) -> salted(1) -> look(1, 1, 40) -> discard()",
        "source -> look(1, 1, 9) -> running() -> trailing() -> look(5, 1, 3) -> running() -> discard()",
        "loop = join(1, 1, 1)\nsource -> loop.a\nloop -> loop.b tokens 50\nloop -> discard()",
        "d = decide(2, 2)\nflag b = d\nout = discard()\nsource -> d
         source -> running() -> out when b\nsource -> salted(1) -> out when !b",
        "param p: 1..=64 = 1\nsource -> look(64 * p, 64, 2) -> salted(p) -> discard()",
        "k = keep()\nsource -> decide(1, 2) -> k.when\nsource -> k\nk -> running() -> discard()",
    ];
    for (graph, threads) in graphs.iter().flat_map(|graph| [(graph, 1), (graph, 2)]) {
        let text = format!("source = watch()\nrange(4_000_000) -> source\n{graph}");
        let mut options = Options { batch: Some(500), ..Options::default() };
        if graph.starts_with("param") {
            options.values.insert("p".into(), std::sync::Arc::new(|at| at % 5 + 1));
        }
        let report = run_with(&[ACTORS, &[WATCH]].concat(), &text, threads, options);
        IS_COUNTED.set(false);
        assert!(report.is_success(), "{:?}", report.diagnostics);
        // A queue may still reach a new length, and other tests take from the same spare chunks.
        let allocations = ALLOCATIONS.swap(0, Relaxed);
        assert!(allocations < 200, "{allocations} in 4,000 batches on {threads} threads: {graph}");
    }
}
