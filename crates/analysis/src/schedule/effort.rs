//! The limits on a search, and the refusals that they lead to.

use tidemill_graph::Diagnostic;

use crate::Watch;
use crate::count::{Budget, Exhausted};

/// The steps that each stage of a search may take. Counting steps, not time, gives every machine
/// the same schedule.
pub const SEARCH_STEPS: u64 = 60_000_000;

/// A budget of steps that the user may cut short.
pub(super) struct Effort<'a> {
    budget: Budget,
    watch: Option<(&'a Watch, &'static str)>,
}

impl<'a> Effort<'a> {
    /// For work that is `doing` something which can be done without.
    pub fn watched(watch: &'a Watch, doing: &'static str) -> Self {
        Effort { budget: Budget(SEARCH_STEPS), watch: Some((watch, doing)) }
    }

    /// For the work that turns the best so far into a result, also after an interruption.
    pub fn unwatched() -> Self {
        Effort { budget: Budget(SEARCH_STEPS), watch: None }
    }

    /// Runs `work` on one of `parts` equal shares of what is left.
    pub fn share<T>(&mut self, parts: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let kept = self.budget.0 - self.budget.0 / parts as u64;
        self.budget.0 -= kept;
        let result = work(self);
        self.budget.0 += kept;
        result
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Exhausted> {
        self.budget.spend(steps)?;
        let Some((watch, doing)) = self.watch else { return Ok(()) };
        let status = || format!("{doing}: {} steps left", self.budget.0);
        if watch.tick(status) { Ok(()) } else { Err(Exhausted) }
    }
}

pub(super) fn deadlock() -> Diagnostic {
    Diagnostic::error("deadlock", "this graph cannot complete an iteration, so it has no schedule")
}

pub(super) fn interrupted() -> Diagnostic {
    Diagnostic::error("interrupted", "stopped before a schedule was found")
}

pub(super) fn too_large(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("too-large", message)
}
