//! What a firing may ask of the engine.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use tidemill_expr::{Name, Value};
use tidemill_graph::Diagnostic;

use crate::pool::Pool;
use crate::run::Site;
use crate::{Error, Facts, Resources};

/// The firings that an actor is asked for. It also gives the run's [`Resources`].
pub struct Context<'a> {
    pub(crate) site: Site<'a>,
    pub(crate) resources: &'a Resources,
    pub(crate) firings: Range<u64>,
    pub(crate) facts: Option<&'a Arc<Facts>>,
    /// For each output, the tokens that these firings give; 0 if its rate is dynamic.
    pub(crate) due: &'a [usize],
    /// For each input, whether it is shown the last tokens of its stream.
    pub(crate) last: &'a [bool],
    pub(crate) waker: &'a Waker,
    /// What the names in its formulas stand for, where they are no columns.
    pub(crate) supplied: &'a [(Name, Value)],
    pub(crate) has_met_hole: bool,
}

impl Context<'_> {
    pub(super) fn supplying<'a>(&'a self, supplied: &'a [(Name, Value)]) -> Context<'a> {
        Context { supplied, firings: self.firings(), ..*self }
    }

    /// The numbers of these firings, counted from the node's first.
    pub fn firings(&self) -> Range<u64> {
        self.firings.clone()
    }

    /// How many firings these are.
    pub fn count(&self) -> usize {
        (self.firings.end - self.firings.start) as usize
    }

    /// The facts that the outputs will inherit. For a source of items, the item to read.
    pub fn facts(&self) -> Option<&Facts> {
        self.facts.map(|facts| &**facts)
    }

    /// The name of the node that feeds an input, for messages.
    pub fn feeder(&self, input: usize) -> &str {
        let wiring = &self.site.scope.wiring;
        let link = &wiring.links[self.site.wired().inputs[input][0]];
        &wiring.nodes[link.from.0].node.name
    }

    /// This node's warning, which is reported once if any firing raises it. A row kernel can
    /// raise it after the firing has returned.
    pub fn alarm(&self, code: &'static str, message: &str, help: &str) -> Alarm {
        self.site.run.alarm(self.site.address(u64::MAX), || {
            let warning = Diagnostic::warning(code, format!("`{}` {message}", self.site.name()));
            self.site.point(warning.help(help), String::new())
        })
    }

    /// Reports a warning about this node. A later one with the same `code` replaces it.
    pub fn warn(&self, code: &'static str, message: &str, help: &str) {
        self.site.warn(code, message, help);
    }

    /// Reports an error that fails the run, but lets it drain first.
    pub fn report(&self, error: Error) {
        self.site.report(error);
    }

    /// How many tokens these firings must give on an output whose rate is not dynamic. A short
    /// firing may give fewer.
    pub fn due(&self, output: usize) -> usize {
        self.due[output]
    }

    /// Whether nothing will follow the tokens that an input with a dynamic rate is shown.
    pub fn is_last(&self, input: usize) -> bool {
        self.last[input]
    }

    /// Whether a hole has kept it from any firing so far.
    pub fn has_met_hole(&self) -> bool {
        self.has_met_hole
    }

    /// What a live source calls, from any thread, when it has more to give.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }
}

/// Has the engine try a live source again.
#[derive(Clone, Default)]
pub struct Waker {
    pub(crate) is_woken: Arc<AtomicBool>,
    pub(crate) pool: Weak<Pool>,
}

impl Waker {
    pub(crate) fn new(resources: &Resources) -> Self {
        Waker { is_woken: Arc::default(), pool: Arc::downgrade(&resources.pool) }
    }

    /// Has it tried soon. A call that comes just before it pauses is not lost.
    pub fn wake(&self) {
        self.is_woken.store(true, Ordering::SeqCst);
        if let Some(pool) = self.pool.upgrade() {
            pool.notify();
        }
    }
}

impl Deref for Context<'_> {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        self.resources
    }
}

/// Raises the warning that [`Context::alarm`] describes.
#[derive(Clone, Debug, Default)]
pub struct Alarm(Arc<AtomicBool>);

impl Alarm {
    /// Has the warning reported.
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether it will be.
    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}
