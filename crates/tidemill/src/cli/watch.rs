//! What the user sees of a long analysis, and how it is stopped.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tidemill::analysis::Watch;

use crate::signal;

/// An analysis quicker than this shows no progress.
const QUIET: Duration = Duration::from_millis(350);

/// A watch that shows progress if standard error is a terminal, and clears it when dropped. It
/// stops the analysis on Ctrl-C, or once the `budget` has passed.
pub(crate) fn terminal(budget: Option<Duration>) -> Watch {
    let start = Instant::now();
    let line = LazyCell::new(move || {
        let style = ProgressStyle::with_template("{elapsed}, Ctrl-C stops it: {wide_msg}");
        let line = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
        line.with_elapsed(start.elapsed()).with_finish(ProgressFinish::AndClear)
    });
    Watch::new(move |status| {
        let elapsed = start.elapsed();
        if elapsed >= QUIET {
            line.set_message(status.to_owned());
        }
        !signal::cancel().is_cancelled() && budget.is_none_or(|budget| elapsed < budget)
    })
}
