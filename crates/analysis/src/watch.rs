//! Progress and interruption of long analyses.

use std::cell::Cell;
use std::fmt;
use std::time::{Duration, Instant};

/// The least time between two reports.
const INTERVAL: Duration = Duration::from_millis(200);
/// Ticks for each look at the clock.
const TICKS: u32 = 8;

type Report = dyn Fn(&str) -> bool;

/// Hears how a long analysis is going, and may stop it. The default never does.
///
/// ```
/// let watch = tidemill_analysis::Watch::new(|status| status != "enough");
/// while watch.tick(|| "enough") {}
/// assert!(watch.is_stopped());
/// ```
#[derive(Default)]
pub struct Watch {
    report: Option<Box<Report>>,
    ticks: Cell<u32>,
    last: Cell<Option<Instant>>,
    is_stopped: Cell<bool>,
}

impl Watch {
    /// A watch that calls `report` at the first tick and then a few times a second at most. Once
    /// that gives false, the analysis stops.
    pub fn new(report: impl Fn(&str) -> bool + 'static) -> Self {
        Watch { report: Some(Box::new(report)), ..Watch::default() }
    }

    /// Whether to go on. This is cheap, as `status` is called only for a report.
    pub fn tick<S: AsRef<str>>(&self, status: impl FnOnce() -> S) -> bool {
        let Some(report) = self.report.as_ref().filter(|_| !self.is_stopped()) else {
            return !self.is_stopped();
        };
        if self.ticks.replace((self.ticks.get() + 1) % TICKS) == 0
            && self.last.get().is_none_or(|last| last.elapsed() >= INTERVAL)
        {
            self.last.set(Some(Instant::now()));
            self.is_stopped.set(!report(status().as_ref()));
        }
        !self.is_stopped()
    }

    /// Whether a tick has said to stop.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped.get()
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("is_stopped", &self.is_stopped()).finish_non_exhaustive()
    }
}
