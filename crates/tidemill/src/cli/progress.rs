//! What the user sees while a graph runs: a progress bar, and printed tokens.

use std::borrow::Cow;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::Value as Json;
use tidemill::engine::{Cancel, Observer};

/// The most lines of one table on a terminal.
const MOST_LINES: usize = 42;

pub(crate) struct Progress {
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
    prints: bool,
    pipe_closed: AtomicBool,
    /// Ends the run if the pipe is closed.
    cancel: Option<Cancel>,
}

impl Progress {
    pub(crate) fn new(prints: bool, cancel: Option<Cancel>) -> Self {
        let bar =
            ProgressBar::new(0).with_style(style("{wide_bar} {human_pos}/{human_len}, {eta} left"));
        Progress { bar, prints, pipe_closed: AtomicBool::new(false), cancel }
    }

    /// Clears the bar, and says whether the reader of the printed lines went away.
    pub(crate) fn end(&self) -> bool {
        self.bar.finish_and_clear();
        self.pipe_closed.load(Ordering::Relaxed)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

impl Observer for Progress {
    fn expect(&self, firings: Option<u64>) {
        match firings {
            Some(firings) => self.bar.inc_length(firings),
            None => self.bar.set_style(style("{human_pos} in {elapsed}; Ctrl-C stops it")),
        }
    }

    fn advance(&self, firings: u64) {
        self.bar.inc(firings);
    }

    fn prints(&self) -> bool {
        self.prints
    }

    fn most_lines(&self) -> Option<usize> {
        io::stdout().is_terminal().then_some(MOST_LINES)
    }

    fn print(&self, tokens: &mut dyn Iterator<Item = Json>) -> io::Result<()> {
        let written = self.bar.suspend(|| {
            let mut out = BufWriter::new(io::stdout().lock());
            for token in tokens {
                writeln!(out, "{}", line(&token))?;
            }
            out.flush()
        });
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            self.pipe_closed.store(true, Ordering::Relaxed);
            self.cancel.iter().for_each(Cancel::cancel);
            return Ok(());
        }
        written
    }
}

/// A printed token: text as it is, and all else as JSON.
pub(crate) fn line(token: &Json) -> Cow<'_, str> {
    token.as_str().map_or_else(|| token.to_string().into(), Cow::from)
}
