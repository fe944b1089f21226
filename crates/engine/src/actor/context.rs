//! What a firing may ask of the engine.

use std::ops::{Deref, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tidemill_graph::Diagnostic;

use crate::run::Site;
use crate::{Error, Facts, Resources, Result};

/// The firings that an actor is asked for. It also gives the run's [`Resources`].
pub struct Context<'a> {
    pub(crate) site: Site<'a>,
    pub(crate) resources: &'a Resources,
    pub(crate) firings: Range<u64>,
    pub(crate) facts: Option<&'a Arc<Facts>>,
}

impl Context<'_> {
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

    /// How many tokens these firings must give on an output.
    pub fn due(&self, output: usize) -> Result<usize> {
        let rate = self.site.wired().signature.outputs[output].rate.as_constant();
        let due = rate.and_then(|rate| usize::try_from(rate).ok()?.checked_mul(self.count()));
        due.ok_or_else(|| Error::new("the output's rate is not a number that fits in memory"))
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
